"""The bar with which the user steps through a run."""

from collections.abc import Callable

from nicegui import ui

from prodsys.studio.drafts import Draft
from prodsys.studio.widgets import add_icon_button

_START_LABELS = {"escape": "Pixel, as in 0.3+0.5i", "classifier": "Input", "fuzzy": "Input"}
_CHAOS_GAME_KINDS = ("ifs", "flame")  # whose picture applies every map, and whose state only one


class StepBar(ui.element):
    """A slider over the steps, with the state and the fired rules. It starts hidden."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.classes("step-bar")
        with self, ui.element().classes("toolbar"):
            add_icon_button("chevron_left", "Previous step", lambda: self._advance(-1))
            add_icon_button("chevron_right", "Next step", lambda: self._advance(1))
            self._caption = ui.label().classes("step-caption")
            self._slider = ui.slider(min=0, max=1, value=1, on_change=on_change)
            self._slider.props("dense aria-label=Step")
            self._start = ui.input(on_change=on_change).props("aria-label=Start")
        with self, ui.element().classes("step-report"):
            self._state_title = ui.label("State").classes("heading")
            ui.label("Rules that fired").classes("heading")
            self._state = ui.label().classes("code").props("aria-label=State")
            self._fired = ui.label().classes("code").props("aria-label=Fired")
        self.visible = False

    @property
    def step(self) -> int | None:
        """The selected step, or None if the bar is hidden."""
        return int(self._slider.value or 0) if self.visible else None

    @property
    def start_text(self) -> str:
        """The initial state that the user typed."""
        return self._start.value or ""

    def reset_run(self) -> None:
        """Hide the bar, and return to the first step from the system's own start."""
        self.visible, self._slider.value, self._start.value = False, 1, ""

    def show_draft(self, draft: Draft) -> None:
        """Display the step that `draft` traced."""
        self._slider.max = draft.step_count
        self._start.props["placeholder"] = _START_LABELS.get(draft.system.kind, "Start")
        self._start.visible = draft.system.kind not in ("lsystem", "cellular")
        is_chaos_game = draft.system.kind in _CHAOS_GAME_KINDS
        self._state_title.text = "One point of the chaos game" if is_chaos_game else "State"
        if draft.report:
            self._caption.text = f"Step {draft.request.step} of {draft.step_count}"
            self._state.text, self._fired.text = draft.report.state, draft.report.fired

    def _advance(self, step_count: int) -> None:
        self._slider.value = (self.step or 0) + step_count
