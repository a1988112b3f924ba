"""The panel in which to try an input on learned rules, and the table that lists rules."""

import secrets
from functools import partial
from typing import Any

from nicegui import events, ui

from prodsys.studio import learning
from prodsys.studio.runs import Snapshot
from prodsys.studio.session import Session
from prodsys.studio.widgets import set_pressed

_COLUMN_TITLES = {
    "number": "#", "condition": "If", "action": "Then", "prediction": "Payoff", "weight": "Weight",
    "rows": "Rows", "right": "Correct",
}  # fmt: skip
_MAX_FIELD_COUNT = 40  # the other inputs keep the values of the example
_ARROWS = "↑↗→↘↓↙←↖"  # by a maze's action


class RuleTable(ui.table):
    """A scrolling list of rules. Its cells are displayed as text."""

    def __init__(self, description: str) -> None:
        super().__init__(rows=[], columns=[], row_key="number", pagination=0)
        self.classes("rule-table").props("dense flat hide-bottom wrap-cells virtual-scroll")
        self.props["aria-label"] = description

    def set_rules(self, rules: list[dict[str, Any]], is_maze: bool) -> None:
        """Display `rules`, in the columns that the first of them has."""
        self.columns = [
            {"name": name, "field": name, "label": title, "classes": f"cell-{name}"}
            | {"align": "left" if name in ("number", "condition", "action") else "right"}
            for name, title in _COLUMN_TITLES.items()
            if rules and name in rules[0]
        ]
        self.rows = [rule | {"action": _format_action(rule["action"], is_maze)} for rule in rules]


class MatchSetPanel:
    """Fields for one input, or a maze's policy with one cell selected, beside its match set."""

    def __init__(self, session: Session) -> None:
        self._state, self._runner = session.get_state("learn"), session.create_runner()
        self._snapshot: Snapshot = {}
        self._layout: list[Any] = []  # what determines the fields
        self._is_stale = False  # whether the match set is that of an earlier input or model
        with ui.element().classes("panel stack"):
            with ui.element().classes("toolbar"):
                self._title = ui.label().classes("panel-title grow")
                self._example_button = ui.button(icon="casino", on_click=self._choose_example)
                self._example_button.props("flat dense")
            self._fields = ui.element().classes("input-fields")
        with ui.element().classes("panel stack"):
            self._answer = ui.label().classes("panel-title ellipsis").props("role=status")
            self._observation = ui.label().classes("muted")
            self._table = RuleTable("Match set")
        ui.timer(0.1, self._update_match_set)  # which, unlike a handler, never overlaps itself

    @property
    def _is_maze(self) -> bool:
        return bool(self._snapshot.get("cells"))

    def show_snapshot(self, snapshot: Snapshot) -> None:
        """Query the model of `snapshot`, and keep the input if its fields are the same."""
        self._snapshot = snapshot if "model" in snapshot else {}
        is_maze = bool(snapshot.get("cells"))
        self._title.text = "Policy: click a cell to try it" if is_maze else "Try an input"
        self._example_button.text = "Next cell" if is_maze else "Random example"
        self._example_button.visible = self._is_stale = bool(self._snapshot)
        self._observation.visible = is_maze and bool(self._snapshot)
        layout = [self._snapshot.get(key) for key in ("title", "used_names")]
        if layout != self._layout:
            self._layout = layout
            self._add_fields()
        if not self._snapshot:
            self._answer.text = "Match set"
            self._table.set_rules([], is_maze)
        elif is_maze:
            self._policy.source = snapshot["policy"]

    def _add_fields(self) -> None:
        snapshot, state = self._snapshot, self._state
        with self._fields.clear():
            if not snapshot:
                ui.label("Press Start, then see which rules match an input.").classes("placeholder")
                return
            if state.get("input_run") != snapshot["title"]:
                state.update(input_run=snapshot["title"], example=0, row=[*snapshot["examples"][0]])
            if self._is_maze:
                height, width = snapshot["grid_shape"]
                self._policy = ui.interactive_image(snapshot["policy"], on_mouse=self._select_cell)
                self._policy.classes("policy").style(f"--aspect: {width / height}")
                self._policy.on("loaded", self._mark_cell)
                return
            fields, used_names = enumerate(snapshot["fields"]), snapshot["used_names"]
            used = [(index, field) for index, field in fields if field["name"] in used_names]
            for index, field in used[:_MAX_FIELD_COUNT]:
                self._add_field(index, field)

    def _add_field(self, index: int, field: dict[str, Any]) -> None:
        name, row = field["name"], self._state["row"]

        def set_value(event: events.ValueChangeEventArguments[Any]) -> None:
            row[index], self._is_stale = event.value, True

        def flip_bit(button: ui.element, label: ui.label) -> None:
            row[index], self._is_stale = 1 - row[index], True
            label.text = f"{row[index]:g}"
            set_pressed(button, bool(row[index]))

        if field["is_bit"]:
            with ui.element("button").classes("tile bit") as button:
                ui.label(name).classes("muted")
                button.on("click", partial(flip_bit, button, ui.label(f"{row[index]:g}")))
            button.props["aria-label"] = name
            set_pressed(button, bool(row[index]))
        elif categories := [*field["categories"]]:
            ui.select(categories, label=name, value=row[index], on_change=set_value, clearable=True)
        else:
            ui.number(name, value=row[index], on_change=set_value)

    def _choose_example(self) -> None:
        count = len(self._snapshot["examples"])
        offset = 1 if self._is_maze else 1 + secrets.randbelow(max(count - 1, 1))
        self._set_example((self._state["example"] + offset) % count)

    def _select_cell(self, event: events.MouseEventArguments) -> None:
        side = self._snapshot["cell_pixels"]
        cell = [int(event.image_y // side), int(event.image_x // side)]
        if cell in self._snapshot["cells"]:
            self._set_example(self._snapshot["cells"].index(cell))

    def _set_example(self, index: int) -> None:
        self._state.update(example=index, row=[*self._snapshot["examples"][index]])
        self._is_stale = True
        if self._is_maze:
            self._mark_cell()
        else:
            self._add_fields()

    def _mark_cell(self) -> None:
        side = self._snapshot["cell_pixels"]
        y, x = (side * index for index in self._snapshot["cells"][self._state["example"]])
        bits = "".join(f"{bit:g}" for bit in self._state["row"])
        self._observation.text = f"Input {bits}: the neighbours, clockwise from north"
        self._policy.content = f'<rect x="{x}" y="{y}" width="{side}" height="{side}" rx="4" />'

    async def _update_match_set(self) -> None:
        if not self._is_stale:
            return
        self._is_stale, is_maze = False, self._is_maze
        prediction, count, rules = await self._runner.run(
            learning.compute_match_set, self._snapshot["model"], [*self._state["row"]]
        )
        if self._snapshot:
            answer = f"{prediction:.5g}" if isinstance(prediction, float) else prediction
            matches = {0: "No rule matches", 1: "1 rule matches"}.get(count)
            self._answer.text = matches or f"{count:,} rules match"
            if answer is not None:
                self._answer.text += f". The answer is {_format_action(answer, is_maze)}"
            self._table.set_rules(rules, is_maze)


def _format_action(action: Any, is_maze: bool) -> str:
    return _ARROWS[int(action)] if is_maze else str(action)
