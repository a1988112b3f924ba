"""Lists of rules and settings: their headings, bullets, labels and separators."""

import re
from collections.abc import Iterator
from itertools import pairwise

from prodsys.core.documents import Line
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import find_arrow
from prodsys.lsystems.preprocessor.rules import ANY_ARROW, is_rule
from prodsys.lsystems.preprocessor.settings import NATURAL_WORD, has_setting_key
from prodsys.lsystems.tokens import HOMOGLYPHS, mask_arguments

HEADING = re.compile(  # Production rules:
    r"(?:(?:production|rewrit\w+|replacement) )?(?:rule|production)s?\s*:?", re.IGNORECASE
)

# A sign that precedes a context, a guard or an arrow is a predecessor, and no bullet.
_BULLET = re.compile(rf"([-+*−–—•·◦▪‣●○■])\s+(?![<>:(=]|{ANY_ARROW})")
_LABEL = re.compile(
    r"""^(?: [Pp]_?[0-9₀-₉]+\s*:                                     # p1:
           | (?i:(?:production\ )?rule|production)s?\s*\d*\s*:       # Rule 1:
           | \(?\d+[.)]\s                                            # 1. or (1)
           | •
         )\s*""",
    re.VERBOSE,
)
_RULE_SET = re.compile(  # P = {A → AB, B → A}
    r"(?:(?:P|(?i:rules|productions))\s*=\s*)?\{\s*(?P<rules>.+(?:→|->|\"\s*:).*?)\s*\};?"
)


def strip_bullets(lines: list[Line]) -> Iterator[Line]:
    """Remove list bullets. A sign is also a turn, so it is a bullet only in an evident list."""
    is_list = _is_evident_list([line for _, line in lines])
    for number, line in lines:
        bullet = find_bullet(line)
        content = line.removeprefix(bullet).lstrip()
        if HOMOGLYPHS.get(bullet, bullet) not in ("+", "-"):
            yield number, content
        elif not is_rule(content):  # a setting, or an axiom such as `- F`
            yield number, content if NATURAL_WORD.search(content) else line
        elif is_list:
            yield number, content
        else:
            with prefix_errors(f"line {number}" if number else ""):
                raise ProdsysError(
                    f"{bullet!r} in {format_excerpt(line)} may be a list bullet or a turn; delete "
                    "the bullet, or the space after the turn"
                )


def split_statements(line: str) -> list[str]:
    """Return the rules and settings in `line`, without their labels.

    >>> split_statements("p1: A -> A;B, p2: B -> A")
    ['A -> A;B', 'B -> A']
    """
    line = _LABEL.sub("", line)
    if rule_set := _RULE_SET.fullmatch(line):
        line = rule_set["rules"]
    if line.startswith("(") and line.rstrip(",").endswith(")"):  # (A → AB), (B → A)
        return [part[1:-1] for part in re.split(r"(?<=\)),\s*(?=\()", line.rstrip(","))]
    has_several = re.search("[,;]", line) and _is_statement(line)
    if not has_several or re.match(r"constants\b", line, re.IGNORECASE):
        return [line] if line else []
    return [_LABEL.sub("", part.strip()) for part in _split_at_separators(line)]


def _split_at_separators(line: str) -> Iterator[str]:
    """Split at each comma or semicolon between two statements; the others are symbols."""
    separators = [match.start() for match in re.finditer("[,;]", mask_arguments(line))]
    start = 0
    for separator, end in pairwise([*separators, len(line)]):
        before, after = line[start:separator].strip(), line[separator + 1 : end].strip()
        if _is_statement(before) and _is_statement(after) and not after.startswith("="):
            yield before
            start = separator + 1
    yield line[start:]


def _is_statement(text: str) -> bool:
    return has_setting_key(text) or is_rule(text)


def find_bullet(line: str) -> str:
    """Return the sign that starts `line` and may be a list bullet, or an empty string."""
    return match[1] if (match := _BULLET.match(line)) else ""


def _is_evident_list(lines: list[str]) -> bool:
    """Return whether there are several bullets or a heading, and all rules have one bullet."""
    bullet_count = sum(bool(find_bullet(line)) for line in lines)
    rule_bullets = {find_bullet(line) for line in lines if find_arrow(line)}
    return (bullet_count > 1 or any(map(HEADING.fullmatch, lines))) and len(rule_bullets) <= 1
