"""A dialog in which to draw a picture with the mouse or the keyboard."""

from collections.abc import Awaitable, Callable
from typing import Any

from nicegui import events, ui
from PIL import Image, ImageDraw

_SIZE = 440
_SUPERSAMPLING = 3
_PRIMARY_BUTTON = 1  # its bit in a mouse event's `buttons`
_KEY_STEP = 10  # in pixels
_KEY_DIRECTIONS = {
    "ArrowLeft": (-1, 0),
    "ArrowRight": (1, 0),
    "ArrowUp": (0, -1),
    "ArrowDown": (0, 1),
    "Home": (-1, -1),  # the diagonals of a numeric keypad
    "PageUp": (1, -1),
    "End": (-1, 1),
    "PageDown": (1, 1),
}
_KEY_HINT = "Arrow keys: move · Home, End, Page Up and Down: diagonals · Space: pen down or up"
_EMIT_KEY = """(event) => {
  if (/^(Arrow.*|Page.*|Home|End| )$/.test(event.key)) event.preventDefault(), emit(event.key);
}"""

Stroke = dict[str, Any]  # a `width`, and `points` as [x, y]


class SketchDialog:
    """An open dialog that edits `strokes` in place, and passes their picture to `on_done`."""

    def __init__(
        self, strokes: list[Stroke], on_done: Callable[[Image.Image], Awaitable[None]]
    ) -> None:
        self._strokes, self._on_done = strokes, on_done
        self._is_mouse_down = False
        # The keyboard moves a pen, which starts near the bottom.
        self._pen = [_SIZE // 2, _SIZE - 4 * _KEY_STEP]
        self._pen_stroke: Stroke | None = None
        with ui.dialog(value=True) as self._dialog, ui.card().classes("items-stretch"):
            self._add_elements()
        self._update_canvas()

    def _add_elements(self) -> None:
        ui.label("Draw a tree, a leaf or a letter").classes("title")
        with ui.element().classes("sketch").props("tabindex=0 role=application") as frame:
            frame.props["aria-label"] = "Drawing"
            frame.on("keydown", self._handle_key, js_handler=_EMIT_KEY)
            self._canvas = ui.interactive_image(
                size=(_SIZE, _SIZE),
                on_mouse=self._handle_mouse,
                events=["mousedown", "mousemove", "mouseup", "mouseleave"],
            )
        ui.label(_KEY_HINT).classes("muted sketch-hint")
        with ui.element().classes("toolbar"):
            ui.label("Brush").classes("muted q-mr-sm")
            self._brush = ui.slider(min=3, max=60, value=18).props('label aria-label="Brush"')
        with ui.element().classes("toolbar"):
            ui.button("Undo", on_click=lambda: self._remove_strokes(-1)).props("flat")
            ui.button("Clear", on_click=lambda: self._remove_strokes(0)).props("flat")
            ui.space()
            ui.button("Close", on_click=self._dialog.close).props("flat")
            self._done_button = ui.button("Use this drawing", on_click=self._submit_drawing)

    @property
    def _is_pen_down(self) -> bool:
        return bool(self._strokes) and self._strokes[-1] is self._pen_stroke

    def _start_stroke(self) -> Stroke:
        self._strokes.append({"width": self._brush.value, "points": []})
        return self._strokes[-1]

    def _handle_key(self, event: events.GenericEventArguments) -> None:
        if direction := _KEY_DIRECTIONS.get(event.args):
            moved = (old + _KEY_STEP * sign for old, sign in zip(self._pen, direction, strict=True))
            self._pen = [min(max(coordinate, 0), _SIZE) for coordinate in moved]
        else:  # the space bar
            self._pen_stroke = None if self._is_pen_down else self._start_stroke()
        if self._is_pen_down:
            self._strokes[-1]["points"].append(self._pen)
        self._update_canvas()

    def _handle_mouse(self, event: events.MouseEventArguments) -> None:
        was_down = self._is_mouse_down
        self._is_mouse_down = bool(event.buttons & _PRIMARY_BUTTON) and event.type != "mouseleave"
        if self._is_mouse_down and not was_down:
            self._start_stroke()
        if self._strokes and (self._is_mouse_down or was_down):
            self._strokes[-1]["points"].append([round(event.image_x), round(event.image_y)])
            self._update_canvas()

    def _remove_strokes(self, first_index: int) -> None:
        del self._strokes[first_index:]
        self._update_canvas()

    def _update_canvas(self) -> None:
        (x, y), fill = self._pen, "white" if self._is_pen_down else "none"
        marker = f'<circle cx="{x}" cy="{y}" r="7" fill="{fill}" />'
        self._canvas.content = "".join(map(_format_svg, self._strokes)) + marker
        self._done_button.enabled = bool(self._strokes)

    async def _submit_drawing(self) -> None:
        self._dialog.close()
        await self._on_done(render_strokes(self._strokes))


def render_strokes(strokes: list[Stroke]) -> Image.Image:
    """Draw `strokes` in black on white, with round caps and joins."""
    image = Image.new("L", (_SIZE * _SUPERSAMPLING,) * 2, "white")
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        points = [(x * _SUPERSAMPLING, y * _SUPERSAMPLING) for x, y in stroke["points"]]
        draw.line(points, "black", width := int(stroke["width"] * _SUPERSAMPLING))
        for point in points:
            draw.circle(point, width / 2, "black")
    return image.reduce(_SUPERSAMPLING)


def _format_svg(stroke: Stroke) -> str:
    points = " ".join(f"{x},{y}" for x, y in stroke["points"][:1] + stroke["points"])
    return f'<polyline points="{points}" stroke-width="{stroke["width"]:g}" />'
