"""The Learn screen: a task or a table, the learning curve, the rules and their match sets."""

import secrets
from pathlib import Path
from typing import Any, NamedTuple

from nicegui import ui

import prodsys as ps
from prodsys.studio import learning
from prodsys.studio.documents import Document
from prodsys.studio.export import open_export_dialog
from prodsys.studio.match_set import MatchSetPanel, RuleTable
from prodsys.studio.messages import format_count
from prodsys.studio.run_widgets import CurveChart, RunControls
from prodsys.studio.runs import Snapshot
from prodsys.studio.session import Session
from prodsys.studio.widgets import add_icon_button, add_upload, open_code_dialog


class _Task(NamedTuple):
    title: str
    default_trials: int
    description: str


_MULTIPLEXER = "The first {} bits are the address of one of the others, which is the answer."
_MAZE = "Find food in the fewest steps, seeing only the eight neighbouring cells."
_TASKS = {
    "maze4": _Task("Maze 4", 500, _MAZE),
    "maze5": _Task("Maze 5", 1000, _MAZE),
    "maze6": _Task("Maze 6", 1000, _MAZE),
    "woods1": _Task("Woods 1", 300, _MAZE),
    "woods2": _Task("Woods 2", 2000, _MAZE),
    "woods14": _Task("Woods 14", 1500, _MAZE),
    "mux6": _Task("6-bit multiplexer", 3000, _MULTIPLEXER.format(2)),
    "mux11": _Task("11-bit multiplexer", 15_000, _MULTIPLEXER.format(3)),
    "mux20": _Task("20-bit multiplexer", 60_000, _MULTIPLEXER.format(4)),
    "real-mux6": _Task("Real multiplexer", 30_000, "A multiplexer whose bits are 1 above 0.5."),
    "parity5": _Task("Parity", 10_000, "Is the number of ones odd? No rule can ignore a bit."),
    "carry6": _Task("Carry", 10_000, "Does the sum of two 3-bit numbers overflow?"),
    "majority-on7": _Task("Majority", 20_000, "Are most of the seven bits ones?"),
}
_MAZE_LEARNERS = {"XCS": "XCS: accuracy of payoff", "ZCS": "ZCS: strength"}
_LEARNERS = _MAZE_LEARNERS | {"UCS": "UCS: supervised"}
_MAX_TRIALS = 10_000_000
_ENCODINGS = {
    "": "Automatic", "cp1250": "Central European", "cp1251": "Cyrillic", "cp1253": "Greek",
    "cp1254": "Turkish", "cp1255": "Hebrew", "cp1256": "Arabic", "cp1257": "Baltic",
    "gb18030": "Simplified Chinese", "cp950": "Traditional Chinese", "cp932": "Japanese",
    "cp949": "Korean", "mac_roman": "Mac Roman",
}  # fmt: skip
_DEFAULT_STATE = {
    "source": "task", "task": "maze5", "trials": _TASKS["maze5"].default_trials, "learner": "XCS",
    "compact": True, "decimal": "", "columns": [], "label": None, "ignore": [], "categorical": [],
    "encoding": "",
}  # fmt: skip


class LearnScreen:
    """The sidebar has the settings of the next run, and the panels show the current one."""

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.get_state("learn")
        self._runner = session.create_runner()
        self._state.update(_DEFAULT_STATE | self._state)
        with ui.element().classes("sidebar"):
            sources = {"task": "A task", "table": "A table"}
            ui.toggle(sources).bind_value(self._state, "source").classes("segmented")
            with self._add_source_panel("task"):
                self._add_task_settings()
            with self._add_source_panel("table"):
                add_upload("Drop a CSV file here", lambda paths: self._use_table(paths[0]))
                self._table_settings = ui.element().classes("stack")
                self._add_table_settings()
            self._controls = RunControls(
                session, "learn", learning.run_learning, self._create_settings, self._show_run
            )
            self._notices = ui.label().classes("muted notices")
        with ui.element().classes("content learn-content"):
            self._add_results()

    def _add_source_panel(self, source: str) -> ui.element:
        """Add a container that is visible while `source` is selected."""
        panel = ui.element().classes("stack")
        return panel.bind_visibility_from(self._state, "source", value=source)

    def _add_task_settings(self) -> None:
        state = self._state
        titles = {name: task.title for name, task in _TASKS.items()}
        selector = ui.select(titles, label="Task").bind_value(state, "task")
        ui.label().classes("muted").bind_text_from(
            state, "task", lambda name: _TASKS[name].description
        )
        learner = ui.select(_LEARNERS, label="Learner").bind_value(state, "learner")
        trials = ui.number("Trials", min=1, max=_MAX_TRIALS, precision=0).bind_value(
            state, "trials"
        )
        ui.label(
            "A rule's condition tests the input bit by bit, and # matches either bit."
        ).classes("muted")

        def update_learners() -> None:
            is_maze = _TASKS[selector.value].description == _MAZE
            learners = _MAZE_LEARNERS if is_maze else _LEARNERS
            learner.set_options(
                learners, value=learner.value if learner.value in learners else "XCS"
            )

        update_learners()
        selector.on_value_change(update_learners)
        selector.on_value_change(lambda event: trials.set_value(_TASKS[event.value].default_trials))

    def _add_table_settings(self) -> None:
        state, labels = self._state, learning.OPTION_LABELS
        names = state["columns"]

        def add_selector(key: str, options: Any, multiple: bool = False) -> None:
            ui.select(options, label=labels[key], multiple=multiple).bind_value(state, key)

        with self._table_settings.clear():
            if names:
                ui.label(f"{Path(state['path']).name}: {len(names):,} columns").classes("muted")
                ui.select(names, label="Column to predict").bind_value(state, "label")
                add_selector("ignore", names, multiple=True)
                ui.switch("A short list of rules").props("dense").bind_value(state, "compact")
            else:
                ui.button("Use a sample table", on_click=self._use_sample).props("outline")
            if "path" not in state:
                return
            expansion = ui.expansion("More options", value=not names or bool(state["encoding"]))
            with expansion.props("dense"), ui.element().classes("stack w-full"):
                if names:
                    add_selector("categorical", names, multiple=True)
                    add_selector("decimal", {"": "Automatic", ".": "Point", ",": "Comma"})
                ui.select(
                    _ENCODINGS,
                    label=labels["encoding"],
                    value=state["encoding"],
                    on_change=lambda event: self._use_table(Path(state["path"]), event.value),
                )

    def _add_results(self) -> None:
        with ui.element().classes("panel stack"):
            self._summary = ui.label().classes("panel-title ellipsis")
            self._chart = CurveChart(self._session)
        with ui.element().classes("panel stack"):
            with ui.element().classes("toolbar"):
                self._rules_title = ui.label().classes("panel-title ellipsis grow")
                with ui.element().classes("toolbar") as self._actions:
                    add_icon_button("tune", "Open the rules in the editor", self._edit_model)
                    add_icon_button("download", "Export the rules", self._export_model)
                    add_icon_button("code", "Command and Python", self._show_code)
            self._rules = RuleTable("Rules")
        self._match_set = MatchSetPanel(self._session)

    async def _use_sample(self) -> None:
        await self._use_table(await self._runner.run(learning.store_sample_table))

    async def _use_table(self, path: Path, encoding: str = "") -> None:
        try:
            names = await self._runner.run(learning.read_column_names, path, encoding or None)
        except ps.ProdsysError as error:  # the file stays, so that another encoding can be tried
            self._session.show_error(error)
            names = []
        self._table_settings.clear()  # or their bindings would overwrite the new state
        self._state.update(path=str(path), encoding=encoding, columns=names)
        self._state.update(
            label=names[-1] if names else None, ignore=[], categorical=[], decimal=""
        )
        self._add_table_settings()

    def _create_settings(self) -> Snapshot:
        state, seed = self._state, secrets.randbelow(10**4)
        if state["source"] == "task":
            name, learner = state["task"], state["learner"]
            trials = min(max(int(state["trials"] or _TASKS[name].default_trials), 1), _MAX_TRIALS)
            title = f"{learner} on {_TASKS[name].title}, seed {seed}"
            return {
                "title": title,
                "seed": seed,
                "task": name,
                "learner": learner,
                "trials": trials,
            }
        if not state["columns"]:
            raise ps.ProdsysError("There is no table yet. Drop a CSV file, or use the sample.")
        options = {key: state[key] for key in learning.OPTION_LABELS if state[key]}
        return {key: state[key] for key in ("path", "label", "compact")} | {
            "title": f"{state['label']} in {Path(state['path']).name}, seed {seed}",
            "seed": seed,
            "csv_options": options,
        }

    def _show_run(self, snapshot: Snapshot) -> None:
        self._summary.text = snapshot.get("summary", "Learning curve")
        self._chart.set_curve(snapshot.get("curve", []), *snapshot.get("axis_titles", ("", "")))
        self._notices.text = "\n\n".join(snapshot.get("notices", []))
        self._actions.visible, count = "model" in snapshot, snapshot.get("rule_count", 0)
        title = format_count(count, "rule") if "model" in snapshot else "Rules"
        if count > learning.MAX_LISTED_RULES:
            title = f"The first {learning.MAX_LISTED_RULES} of {title}"
        self._rules_title.text = title
        self._rules.set_rules(snapshot.get("rules", []), bool(snapshot.get("cells")))
        self._match_set.show_snapshot(snapshot)

    def _get_document(self) -> Document:
        snapshot = self._controls.snapshot
        return Document(snapshot.get("task") or Path(snapshot["path"]).stem, snapshot["model"])

    def _edit_model(self) -> None:
        self._session.open_in_editor(self._get_document())

    async def _export_model(self) -> None:
        await open_export_dialog(self._session, self._get_document())

    def _show_code(self) -> None:
        snapshot = self._controls.snapshot
        path = Path(snapshot["path"]) if "path" in snapshot else None
        open_code_dialog(learning.format_code(snapshot), input_path=path)
