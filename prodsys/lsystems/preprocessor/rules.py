"""Translation of rules with other arrows, with quotes, or with a weight on the arrow.

>>> [translate_rule(text) for text in ["F ::= FF", '"F": "FF"', "F (0.33) → FF"]]
['F -> FF', 'F -> FF', 'F ->  FF : 0.33']
"""

import re

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import find_arrow, mask_quoted

_TYPESET_ARROWS = "⇒↦➔➜➝\uf0e0"  # the last is the Wingdings arrow of Word and PowerPoint
ANY_ARROW = rf"[-—–−]{{1,2}}>|[→⟶{_TYPESET_ARROWS}]"
_OTHER_ARROW = re.compile(
    rf"""[{_TYPESET_ARROWS}]
      | [—–−]{{1,2}}>
      | ::?=
      | (?<=\S)=>(?![0-9(])    # but not Fractint's F=>1F
    """,
    re.VERBOSE,
)
_WEIGHTED_ARROW = re.compile(
    r"(?:[-−–]{1,2}\s?|\s)\(?(?P<weight>0?\.[0-9]+)\)?\s*(?:-*->|−?[→⟶])"  # F (0.33) → FF
)
# A leading #, // or ; may start a comment. It is a rule's predecessor if a context (< or >), a
# guard (:), parameters, = or an arrow follows it, as in `# -> F`.
_COMMENT_MARKER = re.compile(rf"(#|//|;)(?!\s*(?:[<>:(=]|{ANY_ARROW}))")
_TERMINATOR = re.compile(r"(?<=[^,;\s>=→])[,;]$")  # unless it is the whole successor

_QUOTED_WORD = re.compile(r"""["“](?!\().*["”]|'[^'(][^']*'""")  # "(2) and '(2) are commands
_QUOTED_KEY = re.compile(r'["“].*["”]\s*:')  # "F": "FF"
_QUOTED_SUCCESSOR = re.compile(r"""["”],?$|^'.'.*',?$""")  # F -> "FF" or 'F' -> 'FF'
_SETTING_KEY = re.compile(r"[^\W\d][\w -]*:(?!:?=)")  # line width:

_EQUATION = re.compile(r"(\S+?)\s*=\s*(.*)")
_CONSTANT_VALUE = re.compile(r"[-−]?[\d.,/]*\d\s*(?:[°º◦]|deg\w*)?|[a-z]{3,}\(.*")  # 25°, sqrt(2)


def is_rule(text: str) -> bool:
    """Return whether `text` has an arrow, or an ``=`` that is not in a setting's value."""
    masked = mask_quoted(text)
    if find_arrow(text) or _QUOTED_KEY.match(masked) or {*masked} & {*_TYPESET_ARROWS}:
        return True
    return not _SETTING_KEY.match(masked) and bool("=" in masked or _OTHER_ARROW.search(masked))


def translate_rule(text: str) -> str:
    """Return the rule `text` in the notation that `RuleText.parse` reads."""
    if marker := _COMMENT_MARKER.match(text):
        raise ProdsysError(
            f"{format_excerpt(text)} may be a comment or a rule; start a comment with `# `, or "
            f"put {marker[1]} in backticks"
        )
    text = _move_weight_to_end(_replace_arrow(text))
    if not find_arrow(text) and _is_constant_or_legend(text):
        raise ProdsysError(
            f"{format_excerpt(text)} may be a rule, a constant or a legend; write a rule with "
            "`->`, a constant after `constants:`, or a comment after `# `"
        )
    return _strip_quotes_of_sides(text)


def strip_terminator(text: str) -> str:
    """Remove the comma or semicolon that ends an item of a list."""
    return _TERMINATOR.sub("", text)


def strip_quotes(text: str) -> str:
    """Remove white space and quotation marks around a word."""
    text = text.strip()
    return text[1:-1] if _QUOTED_WORD.fullmatch(text) else text


def _replace_arrow(text: str) -> str:
    if find_arrow(text) or not (arrow := _OTHER_ARROW.search(mask_quoted(text))):
        return text
    return f"{text[: arrow.start()].rstrip()} -> {text[arrow.end() :].lstrip()}"


def _move_weight_to_end(text: str) -> str:
    masked = mask_quoted(text)
    has_guard = ":" in masked  # a guard may end in a number
    if has_guard or not (arrow := _WEIGHTED_ARROW.search(masked)):
        return text
    return f"{text[: arrow.start()]} -> {text[arrow.end() :]} : {arrow['weight']}"


def _is_constant_or_legend(text: str) -> bool:
    """Return whether `text` is like ``d = 25°``, ``+ = 60`` or ``F = forward``."""
    if not (equation := _EQUATION.fullmatch(text)):
        return False
    name, value = equation.groups()
    if (name.isalpha() or name in ("+", "-", "−")) and _CONSTANT_VALUE.fullmatch(value):
        return True
    distinct_letters = set(value)  # a successor such as abaab has few, and an English word more
    return bool(re.fullmatch("[A-Z]?[a-z]+", value)) and len(distinct_letters) > 3


def _strip_quotes_of_sides(text: str) -> str:
    arrow = find_arrow(text) or re.search(r'(?<=["”])\s*:|=', mask_quoted(text))
    if not (arrow and _QUOTED_SUCCESSOR.search(text)):
        return text
    predecessor, successor = text[: arrow.start()], text[arrow.end() :].rstrip(",")
    return f"{strip_quotes(predecessor)} -> {strip_quotes(successor)}"
