"""The widgets of a long run, which Evolve and Learn share: its controls and its chart."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from prodsys.studio.runs import Run, Snapshot, active_runs, read_snapshot
from prodsys.studio.session import Session

_POLL_SECONDS = 0.25
_MAX_LISTED_RUNS = 50
# The colours of a chart's line, text and grid.
_LIGHT_COLORS = "#17795e", "#666a70", "#e9e7e1"
_DARK_COLORS = "#5fd0a8", "#989da6", "#2e3137"
_MAX_MARKED_POINTS = 11  # a longer curve has no symbols
_HIGH_PERCENTAGE = 65  # above it the axis is fixed at 100, which automatic scaling would exceed


class RunControls:
    """Start, Stop and Continue, with the progress and the list of earlier runs.

    `create_settings` returns the first snapshot of a new run of `function`. `show_snapshot` gets
    each snapshot of the current run, and an empty one if there is none.
    """

    def __init__(
        self,
        session: Session,
        screen: str,
        function: Callable[[Run], str],
        create_settings: Callable[[], Snapshot],
        show_snapshot: Callable[[Snapshot], None],
    ) -> None:
        self._session, self._state = session, session.get_state(screen)
        self._function, self._show_snapshot = function, show_snapshot
        self._titles: dict[str, str] = self._state.setdefault("run_titles", {})  # by run id
        self._run: Run | None = None
        self.snapshot: Snapshot = {}

        def toggle_run() -> None:
            if self._run and not self._run.stop_event.is_set():
                self._run.stop_event.set()
                self._update_controls()
            else:
                self._start_run(create_settings())

        with ui.element().classes("toolbar"):
            self._main_button = ui.button(on_click=toggle_run).classes("grow")
            self._continue_button = ui.button("Continue", on_click=self._continue_run)
            self._continue_button.props("outline")
        with ui.column().classes("gap-1"):
            self._progress = ui.linear_progress(show_value=False, size="4px").props("rounded")
            self._status = ui.label().classes("muted").props("role=status")
        self._error = ui.label().classes("error-text rounded-borders").props("role=alert")
        self._selector = ui.select({}, label="Runs", on_change=self._handle_selection)
        ui.timer(0, lambda: self._select_run(self._state.get("run")), once=True)
        ui.timer(_POLL_SECONDS, self._poll_run)
        self._update_controls()

    def leave_run(self) -> None:
        """Stop the current run, which stays in the list, and show none."""
        if self._run:
            self._run.stop_event.set()
        self._select_run(None)

    def _continue_run(self) -> None:
        if not self._run:
            self._titles.pop(self._state["run"], None)
            self._start_run(self.snapshot)

    def _start_run(self, snapshot: Snapshot) -> None:
        run = Run(self._session.tab_id, self._function, snapshot)
        self._titles[run.id] = snapshot["title"]
        for run_id in [*self._titles][:-_MAX_LISTED_RUNS]:  # so that their files can be pruned
            del self._titles[run_id]
        self._select_run(run.id)
        self._session.save()

    def _handle_selection(self) -> None:
        if self._selector.value != self._state.get("run"):
            self._select_run(self._selector.value)

    def _select_run(self, run_id: str | None) -> None:
        self._state["run"] = run_id
        self._selector.set_options(dict(reversed(self._titles.items())), value=run_id)
        self._run = active_runs.get((self._session.tab_id, run_id or ""))
        self._set_snapshot(self._run.snapshot if self._run else read_snapshot(run_id or ""))

    def _poll_run(self) -> None:
        if self._run and self._run.snapshot is not self.snapshot:
            self._set_snapshot(self._run.snapshot)

    def _set_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        if snapshot.get("is_finished"):
            self._run = None
        self._update_controls()
        self._show_snapshot(snapshot)

    def _update_controls(self) -> None:
        snapshot = self.snapshot
        is_stopping = bool(self._run and self._run.stop_event.is_set())
        is_running = bool(self._run) and not is_stopping
        self._main_button.text = "Stop" if is_running else "Start"
        self._main_button.icon = "stop" if is_running else "play_arrow"
        self._continue_button.visible = not self._run and snapshot.get("can_continue", False)
        self._progress.value, self._progress.visible = snapshot.get("progress", 0), bool(self._run)
        self._status.text = "Stopping" if is_stopping else snapshot.get("status", "")
        self._error.text = snapshot.get("error") or ""
        self._error.visible = bool(self._error.text)
        self._selector.visible = len(self._titles) > (1 if snapshot else 0)  # if there is a choice
        self._selector.enabled = not is_running


class CurveChart(ui.echart):
    """A line chart in the page's theme. It displays numbers and fixed titles, never users' text."""

    def __init__(self, session: Session) -> None:
        super().__init__({}, renderer="svg")
        self.classes("chart")
        self._dark_mode = session.dark_mode
        self._arguments: tuple[Any, ...] = ([], "", "")
        session.dark_mode.on_value_change(lambda: self.set_curve(*self._arguments))

    def set_curve(self, points: list[list[float]], x_title: str, y_title: str) -> None:
        """Display `points`, each an x and a y."""
        self._arguments = points, x_title, y_title
        line, text, grid = _DARK_COLORS if self._dark_mode.value else _LIGHT_COLORS
        axis = {
            "type": "value",
            "axisLine": {"show": False},
            "axisTick": {"show": False},
            "axisLabel": {"color": text, "hideOverlap": True},
            "nameTextStyle": {"color": text},
            "nameLocation": "middle",
            "splitLine": {"lineStyle": {"color": grid}},
        }
        has_symbols = len(points) <= _MAX_MARKED_POINTS
        series = {"type": "line", "data": points, "showSymbol": has_symbols, "color": line}
        is_near_limit = y_title.startswith("%") and any(y > _HIGH_PERCENTAGE for _, y in points)
        y_range = {"scale": True, "splitNumber": 3, "max": 100 if is_near_limit else None}
        self.options.update(
            animation=False,
            grid={"left": 52, "right": 22, "top": 10, "bottom": 40},
            tooltip={"trigger": "axis"},
            xAxis=axis | {"name": x_title, "nameGap": 26, "minInterval": 1},
            yAxis=axis | {"name": y_title, "nameGap": 38} | y_range,
            series=[series | {"areaStyle": {"opacity": 0.08, "origin": "start"}}],
        )
        self.update()
