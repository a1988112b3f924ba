"""Conversion of the physical lines of an L-system's `.rules` text to logical lines.

A rule may span several physical lines. A procedural rule has statements in braces around its guard,
as in ``A(x) : {y = 2 * x} y > 1 -> B(y)``, which must not be preprocessed.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from prodsys.core.documents import VERBATIM_SECTIONS, Line, mark_verbatim_lines
from prodsys.core.errors import make_unknown_name_error, prefix_errors
from prodsys.core.notation import find_arrow, mask_quoted, strip_comment
from prodsys.lsystems.preprocessor import preprocess_lines

_ELLIPSIS_CONTINUATION = re.compile(
    r"""
    \.\.\.\s+
    (?!(?:[<>:]\s.*)?(?:-?->|→))  # in "... -> F", the dots are the symbols of a left side
    (?P<text>.*)
    """,
    re.VERBOSE,
)
_ARROW_CONTINUATION = re.compile(r"(?:-?->|→)\s(?!.*(?:->|→)).*")  # starts with its only arrow

# The start of a procedural rule. A brace can also open a polygon or a set of rules.
_PROCEDURAL_RULE_START = re.compile(
    r"""
    (?!(?i:axiom|start|ω|rules|productions|\#?ignore|\#?consider|draws)\s*:)  # not a setting
    [^:]+ : [^:{]* \{\s*               # the left side, an optional guard and the opening brace
    (?: $                              # followed by the end of the line,
      | (?:if|while)\b                 # a control statement,
      | srand\(                        # a call that seeds the generator,
      | \w+ (?:\[.*\])? \s* [-+*/]?=   # or an assignment
    )
    """,
    re.VERBOSE,
)
_SECTION_HEADING = re.compile(r"\[(?!table |subsystem )(?P<name>[\w -]{3,20})\]")


def prepare_lines(lines: Iterable[Line]) -> list[Line]:
    """Return the preprocessed logical lines, in the order of their line numbers.

    The lines of `VERBATIM_SECTIONS`, which contain only statements, are returned unchanged.
    """
    verbatim_lines, grammar_lines = [], []
    for number, line, is_verbatim in mark_verbatim_lines(lines):
        if is_verbatim:
            verbatim_lines.append((number, line))
        else:
            grammar_lines.append((number, line))
    for number, line in grammar_lines:
        _check_heading_spelling(number, line)
    preprocessed_lines = _preprocess_except_procedural(_join_continued_lines(grammar_lines))
    return sorted(verbatim_lines + preprocessed_lines, key=itemgetter(0))


def split_rule_text(text: str) -> list[str]:
    """Return the lines of `text` without comments, each joined with those that continue it."""
    lines = filter(None, map(strip_comment, text.splitlines()))
    return [line for _, line in _join_continued_lines(enumerate(lines))]


def has_statements(line: str) -> bool:
    """Return whether `line` is a rule, or the start of one, with statements before its arrow."""
    if "{" not in line:
        return False
    arrow = find_arrow(line)
    end = arrow.start() if arrow else len(line)
    return bool(_PROCEDURAL_RULE_START.match(mask_quoted(line)[:end]))


def _join_continued_lines(lines: Iterable[Line]) -> Iterator[Line]:
    """Yield each logical line, with the number of its first physical line.

    A line continues the previous one if it has a continuation marker, or if it is inside a
    procedural rule whose arrow is still to come.
    """
    parts: list[str] = []  # of the current logical line
    first_number = 0
    is_arrow_pending = False
    for number, line in lines:
        if parts and (continuation := _match_continuation(line, parts[-1])) is not None:
            parts.append(continuation)
        elif is_arrow_pending:
            parts.append(line)
        else:
            if parts:
                yield first_number, " ".join(parts)
            first_number, parts = number, [line]

        # Only a line with a brace can start statements, so only then is the whole text scanned.
        if "{" in line:
            text = " ".join(parts)
            is_arrow_pending = (is_arrow_pending or has_statements(text)) and not find_arrow(text)
        elif is_arrow_pending:
            is_arrow_pending = not find_arrow(f" {parts[-1]}")
    if parts:
        yield first_number, " ".join(parts)


def _match_continuation(line: str, previous_line: str) -> str | None:
    """Return the text that `line` appends to `previous_line`, or None if it has no marker.

    The marker is a leading ``...``, or a leading arrow if `previous_line` ends in a guard.
    """
    if match := _ELLIPSIS_CONTINUATION.fullmatch(line):
        return match["text"]
    if (
        _ARROW_CONTINUATION.fullmatch(line)
        and ":" in previous_line
        and not find_arrow(previous_line)
    ):
        return line
    return None


def _preprocess_except_procedural(lines: Iterable[Line]) -> list[Line]:
    """Return the preprocessed `lines`, followed by the unchanged procedural rules.

    The preprocessor needs the symbols of every rule, so it receives each procedural rule without
    its statements, and its output for that rule is discarded.
    """
    procedural_rules, input_lines = {}, []
    for number, line in lines:
        if has_statements(line):
            procedural_rules[number] = line
            input_lines.append((number, _strip_statements(line)))
        else:
            input_lines.append((number, line))
    output_lines = [
        (number, line)
        for number, line in preprocess_lines(input_lines)
        if number not in procedural_rules
    ]
    return [*output_lines, *procedural_rules.items()]


def _strip_statements(line: str) -> str:
    """Return the rule in `line` with its guard and statements replaced by the guard ``1``."""
    left_side = line[: mask_quoted(line).index(":")]
    arrow = find_arrow(line)
    successor = line[arrow.end() :] if arrow else ""
    return f"{left_side}: 1 ->{successor}"


def _check_heading_spelling(number: int, line: str) -> None:
    """Reject a misspelt verbatim section, whose statements would be reported as invalid rules."""
    heading = _SECTION_HEADING.fullmatch(line.lower())
    if heading and difflib.get_close_matches(heading["name"], VERBATIM_SECTIONS):
        valid_headings = [f"[{name}]" for name in VERBATIM_SECTIONS]
        with prefix_errors(f"line {number}"):
            raise make_unknown_name_error("section", line, valid_headings)
