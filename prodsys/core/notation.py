"""The lexical syntax of rules and values that all kinds of system share.

Each family defines the meaning of its conditions and results.
"""

import json
import numbers
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import format_number
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.validation import check_integer

_MAX_EXACT_DIGITS = 30

_QUOTED = re.compile(r"`(.[^`]*)`")  # its first character may be a backtick
# A backtick, or a run of the characters that delimit the parts of a rule.
_NOTATION = re.compile(r"`|(?:[\s:#→⟶]|(?<=[-=])>)+")
_ARROW = r"-->|->|→|⟶"
_ARROWS = [  # the first that occurs splits the rule
    re.compile(rf"(?<=\s)(?:{_ARROW}|=>)(?=\s|$)"),
    re.compile(r"→|⟶"),
    re.compile(r"(?<=.)(?:-->|->)"),
]
# A `#` between spaces, unless an arrow or a guard follows and makes it a schema.
_COMMENT = re.compile(rf"(?<!\S)#\s(?!\s*(?:{_ARROW}|:\s))|^#$")
_WITH = re.compile(r"\swith\s+(?=\w+\s*=)")
_ATTRIBUTE = re.compile(r"(?<![^\s,])(\w+)\s*=")  # `name=`, at the start of an item


def quote(text: str) -> str:
    """Return `text` with backticks around every substring that would parse as notation."""
    return _NOTATION.sub(r"`\g<0>`", text)


def unquote(text: str) -> str:
    """Return `text` without its quoting backticks."""
    return _QUOTED.sub(r"\1", text)


def mask_quoted(text: str) -> str:
    """Return `text` with each quoted substring replaced by as many NUL characters."""
    return _QUOTED.sub(lambda match: "\0" * len(match[0]), text) if "`" in text else text


def format_value(value: object) -> str:
    """Format a setting or an attribute: numbers exactly, and sequences separated by commas."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real):
        return format_number(float(value))
    has_own_notation = type(value).__str__ is not object.__str__  # such as a map or a palette
    if isinstance(value, Iterable) and not has_own_notation:
        return ",".join(map(format_value, value))
    return str(value)


def format_label(label: str) -> str:
    """Format arbitrary text, such as a column name, as one value that `parse_label` reads back."""
    if re.fullmatch(r"[\w.+-]+", label) and label != "with":
        return label
    literal = json.dumps(label, ensure_ascii=not label.isprintable()).replace("`", r"\u0060")
    return f"`{literal}`"


def parse_label(text: str) -> str:
    """Parse a value that `format_label` wrote."""
    if not (text.startswith('`"') and text.endswith('"`')):
        return unquote(text)
    try:
        return str(json.loads(text[1:-1]))
    except json.JSONDecodeError as error:
        raise ProdsysError(
            f"cannot read the quoted text {format_excerpt(text)}: {error.msg}"
        ) from None


def parse_exact_number(text: str) -> float:
    """Parse a number or an expression. Plain digits give an int, which is exact beyond 2**53."""
    return int(text) if text.isdecimal() and len(text) <= _MAX_EXACT_DIGITS else parse_number(text)


def parse_count(text: str) -> int:
    """Parse a non-negative integer."""
    return check_integer("the value", parse_exact_number(text))


def parse_numbers(text: str) -> tuple[float, ...]:
    """Parse numbers separated by commas, semicolons or spaces."""
    return tuple(parse_number(part) for part in re.split(r"[\s,;]+", text.strip("()[] ")) if part)


def parse_bool(text: str) -> bool:
    """Parse yes, no, true, false, on or off, in any letter case."""
    values = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}
    if text.lower() not in values:
        raise ProdsysError(f"{format_excerpt(text)} is neither yes nor no")
    return values[text.lower()]


def parse_assignments(text: str) -> dict[str, str]:
    """Parse ``a=1 b=2,3`` or ``a = 1, b = a/2`` into the text of each value, by name."""
    matches = list(_ATTRIBUTE.finditer(mask_quoted(text)))
    if text[: matches[0].start() if matches else None].strip():
        raise ProdsysError(f"expected name=value, not {format_excerpt(text)}")
    ends = [*(match.start() for match in matches[1:]), len(text)]
    values: dict[str, str] = {}
    for match, end in zip(matches, ends, strict=False):
        if match[1] in values:
            raise ProdsysError(f"{match[1]} is given twice")
        values[match[1]] = text[match.end() : end].strip().rstrip(",;")
    return values


class RuleText(NamedTuple):
    """The parts of a rule as text, still quoted. An absent part is empty; `line` counts from 1."""

    condition: str
    result: str
    weight: str = ""
    guard: str = ""
    attributes: Mapping[str, Any] = {}
    line: int = 0

    @classmethod
    def parse(cls, text: str, line: int = 0) -> "RuleText":
        """Split the text of a rule into its parts.

        >>> RuleText.parse("A(x) : x > 1 -> B(x)C : 0.5")[:4]
        ('A(x)', 'B(x)C', '0.5', 'x > 1')
        """
        text = strip_comment(text)
        arrow = find_arrow(text) or re.search("=", mask_quoted(text))
        if arrow is None:
            raise ProdsysError(f"{format_excerpt(text)} is not a rule: it has no arrow (->)")
        condition, guard = _split_at_colon(text[: arrow.start()])
        right, attributes = text[arrow.end() :], {}
        if match := _WITH.search(mask_quoted(right)):
            right, attributes = right[: match.start()], parse_assignments(right[match.end() :])
        result, weight = _split_at_colon(right)
        if not condition:
            raise ProdsysError(f"the rule {format_excerpt(text)} has nothing before its arrow")
        return cls(condition, result, weight, "" if guard == "*" else guard, attributes, line)

    def prefix_errors(self) -> AbstractContextManager[None]:
        """Return a context that prepends this rule and its line number to error messages."""
        line = f"line {self.line}, " if self.line else ""
        return prefix_errors(f"{line}rule {format_excerpt(f'{self.condition} -> {self.result}')}")

    def __str__(self) -> str:
        pairs = " ".join(f"{name}={format_value(value)}" for name, value in self.attributes.items())
        parts = [self.condition, self.guard and f": {self.guard}", "->", self.result]
        parts += [self.weight and f": {self.weight}", pairs and f"with {pairs}"]
        text = " ".join(filter(None, parts))
        while comment := _COMMENT.search(mask_quoted(text)):  # a schema of a single #
            text = f"{text[: comment.start()]}`#`{text[comment.start() + 1 :]}"
        return text


def strip_comment(line: str) -> str:
    """Return `line` without its comment and surrounding white space."""
    line = line.strip()
    comment = _COMMENT.search(mask_quoted(line))
    return line[: comment.start()].rstrip() if comment else line


def find_arrow(line: str) -> re.Match[str] | None:
    """Return the arrow that separates the condition from the result, if `line` has one."""
    line = mask_quoted(line)
    return next(filter(None, (arrow.search(line) for arrow in _ARROWS)), None)


def _split_at_colon(text: str) -> tuple[str, str]:
    before, colon, after = mask_quoted(text).partition(":")
    if colon and (":" in after or not after.strip()):
        raise ProdsysError(
            f"{format_excerpt(text.strip())} has a stray colon; a rule is `condition : guard -> "
            "result : weight`, and a colon that is a symbol goes in backticks"
        )
    return text[: len(before)].strip(), text[len(before) + 1 :].strip()
