"""Recognition of the lines that `to_text` wrote, which need no translation."""

import re

from prodsys.core.documents import Line
from prodsys.core.errors import prefix_errors
from prodsys.lsystems.preprocessor.settings import SETTING_NAMES
from prodsys.lsystems.tokens import mask_arguments

# The saved forms in a system without `modules`, whose words have no spaces.
_SETTING_OR_SECTION = re.compile(r"(format|kind|environment): .*|axiom:( \S+)?|\[[\w .-]+\]")
_RULE = re.compile(r"(\S+ < )?\S+( > \S+)?( : .+)? ->( \S+)?( : .+)?")


def find_saved_lines(lines: list[Line]) -> list[Line]:
    """Return the lines of a saved file that have a form that `to_text` writes."""
    formats = [text for _, text in lines if text.startswith("format:")]
    if not formats:
        return []
    has_names = any(text.startswith("modules:") for _, text in lines)
    # A rule that starts with one of these symbols is saved with it in backticks.
    comment_markers = ("#",) if "format: 1" in formats else ("#", "//", ";")
    saved_lines = []
    for number, text in lines:
        with prefix_errors(f"line {number}"):
            if not text.startswith(comment_markers) and _has_saved_form(text, has_names):
                saved_lines.append((number, text))
    return saved_lines


def _has_saved_form(text: str, has_names: bool) -> bool:
    key, separator, _ = text.partition(": ")
    if separator and key in SETTING_NAMES and (key != "axiom" or has_names):
        return True
    masked = mask_arguments(text)
    is_rule = " ->" in masked if has_names else _RULE.fullmatch(masked)
    return bool(is_rule or _SETTING_OR_SECTION.fullmatch(masked))
