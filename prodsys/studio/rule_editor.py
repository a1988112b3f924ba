"""The text editor, with its syntax colours and line marks."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from nicegui import events, ui

import prodsys as ps

_MAX_TOKEN_COUNT = 1500
_MAX_EXPANDED_LINE_LENGTH = 600  # a longer line, such as a palette, expands only for the cursor


class RuleEditor:
    """CodeMirror for `.rules` text. `on_edit` gets the text after each change by the user."""

    def __init__(self, on_edit: Callable[[str], None]) -> None:
        self._text, self._on_edit = "", on_edit
        # The studio's history, which includes the sliders, replaces CodeMirror's.
        keymap = dict.fromkeys(["Mod-z", "Mod-Shift-z", "Mod-y"], lambda: None)
        self._element = ui.codemirror(line_wrapping=True, keymap=dict(keymap))
        self._element.classes("rule-editor").on("update:value", self._check_change_set, [None])

    def set_text(self, text: str) -> None:
        """Display `text`."""
        self._element.value = self._text = text

    def _check_change_set(self, event: events.GenericEventArguments) -> None:
        """Accept the change set that NiceGUI has just applied, unless its base was another text.

        A key press can cross an undo or a control's change on the socket.
        """
        base_length = sum(event.args["sections"][::2])  # in UTF-16 code units
        if base_length == len(self._text.encode("utf-16-le", "surrogatepass")) // 2:
            self._text = self._element.value
            self._on_edit(self._text)
        else:
            self._element.set_value(self._text).update()

    def show_marks(
        self, error_line: int | None = None, fired_counts: Mapping[int, int] | None = None
    ) -> None:
        """Colour the syntax, and mark the line of an error or the lines of the rules that fired."""
        marks: list[dict[str, Any]] = [
            {"kind": "mark", "class": f"syntax-{kind}", "from": span.start, "to": span.stop}
            for kind, span in islice(ps.RulesSource(self._text).iter_tokens(), _MAX_TOKEN_COUNT)
        ]
        line_end = -1
        for number, line in enumerate(self._text.split("\n"), 1):
            line_end += 1 + len(line)
            if len(line) > _MAX_EXPANDED_LINE_LENGTH and number != error_line:
                marks.append({"kind": "line", "line": number, "class": "long-line"})
            if number == error_line:
                marks.append({"kind": "line", "line": number, "class": "error-line"})
            elif count := (fired_counts or {}).get(number):
                badge = {"position": line_end, "text": f"× {count:,}"}
                marks.append({"kind": "line", "line": number, "class": "fired-line"})
                marks.append({"kind": "widget", "class": "fired-count", **badge})
        # Assigning the documented `decorations` would send the text too, and overwrite what was
        # typed meanwhile. The browser tests cover this method and the change set's `sections`.
        self._element.run_method("setDecorations", marks)
