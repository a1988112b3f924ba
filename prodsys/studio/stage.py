"""The editor's picture, which turns pointer and key events into changes to the text."""

import math
from collections.abc import Callable
from typing import Any

from nicegui import ui

import prodsys as ps
from prodsys.studio.drafts import Draft
from prodsys.studio.map_handles import MAX_MAP_COUNT, MapHandles
from prodsys.studio.navigation import Frame, Motion, get_fit_settings
from prodsys.studio.widgets import Picture, add_icon_button

_MAX_SIDE = 2000
_KEY_STEP = 0.03  # in picture widths
_WHEEL_DELTA_PER_ZOOM = 500  # the scroll distance that zooms by a factor of e
_MAPS_MARGIN = 0.12  # leaves room for handles outside the attractor
_ARROW_KEYS = {"ArrowLeft": -1, "ArrowRight": 1, "ArrowUp": 1j, "ArrowDown": -1j}
_ZOOM_KEYS = {"+": 0.8, "=": 0.8, "-": 1.25}
_HINTS = {
    "Pan": "Drag or arrow keys: pan · Scroll or + −: zoom",
    "Orbit": "Drag or arrow keys: orbit · Shift: pan · Scroll or + −: zoom",
    "Maps": "Drag a handle, or select one with N and use the arrow keys",
}
_NO_HANDLES_NOTE = f"Map handles are for a 2D IFS of up to {MAX_MAP_COUNT} maps"
# Emits a position in the units of `navigation`. `wheelTotal` survives the throttling of events.
_EMIT_POINTER = """(event) => {
  const stage = event.target.closest('.stage'), box = stage.getBoundingClientRect();
  if (event.type == 'pointerdown' && event.button) return;  // a context menu swallows pointerup
  if (event.type == 'pointerdown') stage.setPointerCapture(event.pointerId);
  if (event.type == 'pointermove' && !event.buttons) return;
  const x = (event.clientX - box.left) / box.width - 0.5;
  const y = (box.top + box.height / 2 - event.clientY) / box.width;
  stage.wheelTotal = (stage.wheelTotal ?? 0) + (event.deltaY ?? 0);
  emit({x, y, shiftKey: event.shiftKey, wheelTotal: stage.wheelTotal});
}"""


class Stage:
    """The picture and its tools.

    Parameters
    ----------
    get_text : callable
        Returns the editor's text.
    set_text : callable
        Takes a new text and the name of the tool that made it.
    request_preview : callable
        Called when `size` or `get_render_options` changes.
    on_drag : callable
        Takes True when a drag starts, and False when it ends.
    """

    def __init__(
        self,
        get_text: Callable[[], str],
        set_text: Callable[[str, str], None],
        request_preview: Callable[[], None],
        on_drag: Callable[[bool], None],
    ) -> None:
        self._get_text, self._set_text, self._request_preview = get_text, set_text, request_preview
        self._on_drag = on_drag
        self.size: tuple[int, int] | None = None
        # Events outpace drafts, so `_motion` accumulates relative to the last current frame.
        self._frame: Frame | None = None
        self._motion = Motion()
        self._was_orbit = False
        self._expected_text = ""
        self._pointer: complex | None = None
        self._wheel_total = 0.0
        self._handles: MapHandles | None = None
        self._handle_index: int | None = None
        self._add_elements()

    def _add_elements(self) -> None:
        with ui.element().classes("stage").props("tabindex=0 role=application") as stage:
            stage.props["aria-label"] = "Picture"
            self.picture = Picture("Preview")
            self._overlay = ui.html(sanitize=False).classes("stage-overlay")  # numbers only
            ui.element("q-resize-observer").on(
                "resize",
                self._resize,
                js_handler="({width, height}) => width && emit(width, height, devicePixelRatio)",
            )
        stage.on("pointerdown", self._start_drag, js_handler=_EMIT_POINTER)
        stage.on("pointermove", self._drag, js_handler=_EMIT_POINTER, throttle=0.04)
        stage.on("pointerup", self._end_drag, js_handler=_EMIT_POINTER)
        stage.on("wheel.prevent", self._scroll, js_handler=_EMIT_POINTER, throttle=0.04)
        stage.on("keydown", self._press_key, ["key", "shiftKey", "ctrlKey", "metaKey"])
        with ui.element().classes("stage-tools toolbar") as self._tools:
            self._tool = ui.toggle(["Pan"], value="Pan").props("dense no-caps unelevated")
            self._tool.on_value_change(self._request_preview)
            add_icon_button("fit_screen", "Fit the whole picture (0)", self._fit_frame)
            ui.label().classes("muted").bind_text_from(self._tool, "value", _HINTS.get)
            self._no_handles_note = ui.label(_NO_HANDLES_NOTE).classes("muted q-ml-md")

    def get_render_options(self) -> dict[str, Any]:
        """Return the options that keep the handles in sight, and the frame still during a drag."""
        if self._tool.value != "Maps" or not self._frame:
            return {}
        if self._handles and self._pointer is not None and self._handle_index is not None:
            return {"view": self._handles.view, "margin": 0}
        has_view = ps.RulesSource(self._get_text()).find_settings(["view"])
        return {} if has_view else {"margin": _MAPS_MARGIN}

    def clear_picture(self) -> None:
        """Remove the picture, and forget its frame and the selected tool."""
        self.picture.visible = self._tools.visible = False
        self._frame = self._handles = self._handle_index = None
        self._draw_handles()

    def show_draft(self, draft: Draft) -> None:
        """Display the picture of `draft`, and offer the tools that apply to it."""
        frame, text = draft.frame, draft.request.document.text
        if frame is None:
            self.clear_picture()
            return
        self.picture.visible, self._tools.visible = True, frame.can_pan
        self.picture.set_url(draft.url)
        self._offer_tools(frame)

        # Later motions start from this frame, unless it is stale or a drag is in progress.
        if text == self._get_text() and (self._pointer is None or not self._frame):
            self._frame, self._motion, self._expected_text = frame, Motion(), text
            self._handles = MapHandles(frame, text) if self._tool.value == "Maps" else None
            self._draw_handles()

    def _offer_tools(self, frame: Frame) -> None:
        tools = ["Orbit", "Pan"] if "camera" in frame.image.info else ["Pan"]
        is_ifs = frame.system.kind == "ifs"
        if is_ifs and tools == ["Pan"] and len(frame.system.rules) <= MAX_MAP_COUNT:
            tools.append("Maps")
        self._no_handles_note.visible = is_ifs and "Maps" not in tools
        self._tool.visible = len(tools) > 1
        if tools != self._tool.options or not self._frame:
            self._tool.set_options(tools, value=tools[0])

    def _draw_handles(self) -> None:
        self._overlay.content = self._handles.to_svg(self._handle_index) if self._handles else ""

    def _resize(self, event: Any) -> None:
        width, height, pixel_ratio = event.args
        scale = min(pixel_ratio, _MAX_SIDE / max(width, height))
        if (size := (max(round(width * scale), 1), max(round(height * scale), 1))) != self.size:
            self.size = size
            self._request_preview()

    def _start_drag(self, event: Any) -> None:
        self._on_drag(True)
        self._pointer = _get_position(event)
        self._handle_index = self._handles.find_handle(self._pointer) if self._handles else None

    def _drag(self, event: Any) -> None:
        if self._pointer is not None:
            previous, self._pointer = self._pointer, _get_position(event)
            if self._pointer != previous:
                self._move_by(self._pointer - previous, event.args["shiftKey"])

    def _end_drag(self, event: Any) -> None:
        self._drag(event)
        self._pointer = None
        self._on_drag(False)
        self._request_preview()

    def _scroll(self, event: Any) -> None:
        """Zoom about the pointer."""
        total = event.args["wheelTotal"]
        delta, self._wheel_total = total - self._wheel_total, total
        scale = math.exp(min(max(delta / _WHEEL_DELTA_PER_ZOOM, -1), 1))
        self._move_frame(Motion(_get_position(event) * (1 - scale), scale))

    def _press_key(self, event: Any) -> None:
        if (key := event.args["key"]) in _ARROW_KEYS:
            self._move_by(_ARROW_KEYS[key] * _KEY_STEP, event.args["shiftKey"])
        elif event.args["ctrlKey"] or event.args["metaKey"]:
            return  # the browser's zoom
        elif key in _ZOOM_KEYS:
            self._move_frame(Motion(scale=_ZOOM_KEYS[key]))
        elif key == "0":
            self._fit_frame()
        elif key.lower() == "n" and self._handles:
            next_index = 0 if self._handle_index is None else self._handle_index + 1
            self._handle_index = next_index % self._handles.count
            self._draw_handles()

    def _move_by(self, offset: complex, is_shifted: bool) -> None:
        """Drag the selected handle by `offset` or, without one, the picture."""
        if not (self._handles and self._handle_index is not None):
            self._move_frame(Motion(-offset), self._tool.value == "Orbit" and not is_shifted)
        elif self._is_current and self._handle_index < self._handles.count:
            self._submit_text(self._handles.move_handle(self._handle_index, offset), "maps")
            self._draw_handles()

    def _move_frame(self, motion: Motion, is_orbit: bool = False) -> None:
        """Add `motion` to the accumulated one, and write the resulting settings to the text."""
        # A pan and an orbit cannot be accumulated in one motion.
        is_compatible = is_orbit == self._was_orbit or self._motion == Motion()
        if self._frame and self._frame.can_pan and self._is_current and is_compatible:
            self._was_orbit = is_orbit
            self._motion, frame = self._motion.compose(motion), self._frame
            compute = frame.compute_orbit_settings if is_orbit else frame.compute_pan_settings
            source = ps.RulesSource(self._expected_text).with_settings(compute(self._motion))
            self._submit_text(source.text, "frame")

    def _fit_frame(self) -> None:
        if self._frame:
            settings = get_fit_settings(self._frame.system.kind)
            self._set_text(ps.RulesSource(self._get_text()).with_settings(settings).text, "fit")

    @property
    def _is_current(self) -> bool:
        """Whether nothing but this stage has changed the text since `_frame` was rendered."""
        return self._expected_text == self._get_text()

    def _submit_text(self, text: str, origin: str) -> None:
        self._expected_text = text
        self._set_text(text, origin)


def _get_position(event: Any) -> complex:
    return complex(event.args["x"], event.args["y"])
