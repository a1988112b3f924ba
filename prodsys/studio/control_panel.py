"""The editor's sliders and fields."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from prodsys.studio.controls import Control

ChangeHandler = Callable[[Control, str], None]
DragHandler = Callable[[bool], None]  # takes True when a drag starts, and False when it ends

_COLOR_KEYS = ("background", "ground", "sky")


class ControlPanel(ui.element):
    """One row for each control. Rows are updated in place, so that a drag or the focus survives."""

    def __init__(self, on_change: ChangeHandler, on_drag: DragHandler) -> None:
        super().__init__()
        self.classes("controls")
        self._on_change, self._on_drag = on_change, on_drag
        self._rows: dict[tuple[bool, str], _ControlRow] = {}
        self._controls: list[Control] = []
        self._is_expanded = False

    def show_controls(self, controls: list[Control], is_new_document: bool = False) -> None:
        """Display the values of `controls`."""
        has_same_shapes = {*map(_get_shape, controls)} == {*map(_get_shape, self._controls)}
        # A collapsed setting has no row, and needs one once the text sets it.
        listed_keys = {_get_key(control) for control in controls if control.group == "Settings"}
        self._controls = controls
        if is_new_document or not has_same_shapes or not listed_keys <= self._rows.keys():
            self._rebuild_rows()
        for control in controls:
            if row := self._rows.get(_get_key(control)):
                row.show_control(control)

    def _rebuild_rows(self) -> None:
        self.clear()
        self._rows.clear()
        with self:
            for group in ("Constants", "Settings", "More settings"):
                if controls := [control for control in self._controls if control.group == group]:
                    self._add_group(group, controls)

    def _add_group(self, group: str, controls: list[Control]) -> None:
        def add_rows() -> None:
            for control in controls:
                self._rows[_get_key(control)] = _ControlRow(control, self._on_change, self._on_drag)

        def expand_group(event: Any) -> None:
            self._is_expanded = event.value
            if not expansion.default_slot.children:
                with expansion:
                    add_rows()

        if group == "More settings":
            expansion = ui.expansion(group, on_value_change=expand_group).props("dense")
            expansion.value = self._is_expanded
        else:
            ui.label(group).classes("heading")
            add_rows()


def _get_key(control: Control) -> tuple[bool, str]:
    return control.group == "Constants", control.setting.key


def _get_shape(control: Control) -> tuple[object, ...]:
    return *_get_key(control), control.has_slider


class _ControlRow:
    """A control's name and field and, if it has a useful range, its slider."""

    def __init__(self, control: Control, on_change: ChangeHandler, on_drag: DragHandler) -> None:
        self._control, self._on_change, self._on_drag = control, on_change, on_drag
        self._slider: ui.slider | None = None
        self._is_dragging = self._is_updating = False
        self._field: ui.input | ui.select
        self._field_texts: tuple[str, str] | None = None  # the value and the default displayed
        key = control.setting.key
        label = key if control.group == "Constants" else key.replace("_", " ")
        with ui.element().classes("control"):
            name_label = ui.label(label).classes("control-name")
            if control.setting.description:
                name_label.tooltip(control.setting.description.replace("`", ""))
            self._add_field(control)
            if control.has_slider:
                self._add_slider(control).props["aria-label"] = label
        self._field.props["aria-label"] = label
        self.show_control(control)

    def _add_field(self, control: Control) -> None:
        choices = control.setting.choices
        if choices and not control.has_slider:
            self._field = ui.select(list(choices), clearable=True).props("options-dense")
            self._field.on("update:model-value", self._submit_field, [])
            return
        # Unlike a value change, these events come from the user alone, and not for each character.
        self._field = ui.input().props("spellcheck=false").on("change", self._submit_field, [])
        if control.setting.key in _COLOR_KEYS:
            with self._field.add_slot("append"), ui.button(icon="colorize") as button:
                ui.color_picker(on_pick=lambda event: self._on_change(self._control, event.color))
            button.props("flat dense")
            button.props["aria-label"] = f"Pick the {control.setting.key} colour"

    def _add_slider(self, control: Control) -> ui.slider:
        def submit_number() -> None:
            if not self._is_updating:
                self._on_change(self._control, f"{slider.value:.10g}")

        def set_dragging(is_dragging: bool) -> None:
            self._is_dragging = is_dragging
            self._on_drag(is_dragging)
            if not is_dragging and self._control.number == slider.value:
                self._update_slider(slider, self._control)  # extends a range whose end was reached

        low, high, step = control.compute_range()
        slider = self._slider = ui.slider(min=low, max=high, step=step).props("dense")
        slider.on_value_change(submit_number)
        # The value changes on the press, before `pan` starts. Only `pan` reports a release outside.
        slider.on("pointerdown", lambda: set_dragging(True), [])
        slider.on("pointerup", lambda: set_dragging(False), [])
        return slider.on("pan", lambda event: set_dragging(event.args == "start"), [None])

    def _submit_field(self) -> None:
        value = " ".join((self._field.value or "").split())
        self._field_texts = (value, self._control.setting.default)
        self._on_change(self._control, value)

    def show_control(self, control: Control) -> None:
        """Display the value of `control`, without reporting it as a change."""
        self._control = control
        texts, default = (control.value, control.setting.default), control.setting.default
        if isinstance(self._field, ui.select):
            self._field.props["display-value"] = control.value or default or "default"
            self._field.value = control.value if control.value in self._field.options else None
        elif texts != self._field_texts:  # otherwise the user may be typing
            self._field_texts = texts
            self._field.props["placeholder"] = default or "default"
            self._field.value = control.value
        if self._slider and not self._is_dragging:
            self._update_slider(self._slider, control)

    def _update_slider(self, slider: ui.slider, control: Control) -> None:
        self._is_updating = True
        if control.number is not None and not slider.min < control.number < slider.max:
            low, high, step = control.compute_range()
            slider.props.update(min=low, max=high, step=step)
        slider.value = control.number
        self._is_updating = False
