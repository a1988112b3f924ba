"""Detection of texts for other programs, which would otherwise be misread as a pasted grammar."""

import re

from prodsys.core.documents import Line
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import find_arrow

_LPFG_INCLUDE = re.compile(r"#include\s*<lpfg\w*\.h>")
_LPY_STATEMENT = re.compile(
    r"""(n?produce|module)\ [A-Z\[].*
      | (from\ [\w.]+\ )?import\ [\w.*].*
      | (def\ \w+|extern)\(.*
      | interpretation:
    """,
    re.VERBOSE,
)
_CPFG_STATEMENT = re.compile(
    r"""decomposition(?![ _-]depth) | homomorphism | maximum\ depth | ring\ l-?system
      | seed\s*: | \#(include|if\w*)
      | ((start|end)\ ?(each)?|define)(?=\s*:\s*\{.*(=|array|$(?<=\{)))    # a block, not a polygon
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FRACTINT_ANGLE = re.compile(r"angle\s+([3-9]|1[0-6])(\s*;.*)?", re.IGNORECASE)  # Angle 6


def check_not_foreign(lines: list[Line]) -> None:
    """Reject a program of lpfg or L-Py, and part of a cpfg model or of a Fractint entry."""
    _check_not_a_program(lines)
    _check_not_a_fragment(lines)


def _check_not_a_program(lines: list[Line]) -> None:
    # Without one of these, `production:` is the heading of a list of rules.
    keywords = ("derivation length", "endlsystem")
    has_lpy_keyword = any(text.startswith(keywords) for _, text in lines)
    for number, text in lines:
        if _LPFG_INCLUDE.match(text):
            raise ProdsysError(f"line {number}: lpfg's models are C++ programs, and not supported")
        if _LPY_STATEMENT.fullmatch(text) or (text == "production:" and has_lpy_keyword):
            raise ProdsysError(
                f"line {number}: {format_excerpt(text)} belongs to L-Py, whose files are Python "
                "programs and are not supported"
            )


def _check_not_a_fragment(lines: list[Line]) -> None:
    has_notation = any(":" in text or find_arrow(text) for _, text in lines)
    for number, text in lines:
        is_title = number == lines[0][0] and re.fullmatch(r"\w+( \w+)+", text)
        if (statement := _CPFG_STATEMENT.match(text)) and not (is_title or find_arrow(text)):
            raise ProdsysError(
                f"line {number}: cpfg's `{statement[0]}` is read only in a cpfg model, which "
                "starts with a line `Lsystem: 1`; a `.rules` file has sections such as "
                "[decomposition], [interpretation] and [start]"
            )
        if not has_notation and (angle := _FRACTINT_ANGLE.fullmatch(text)):
            raise ProdsysError(
                f"line {number}: {text!r} may be in degrees or, as in Fractint, 360/{angle[1]}; "
                "write `angle: DEGREES`, or enclose a Fractint entry in `Name { }`"
            )
