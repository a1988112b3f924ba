"""Splitting lines into cells, and the growth test by which cells are recognised as words."""

import re
from collections.abc import Iterable
from itertools import pairwise

Rows = list[list[str]]

DELIMITERS = "\t;,"  # of columns, in order of precedence
MAX_TITLE_COUNT = 5  # rows above the words
MIN_GROWTH = 0.6  # the least `compute_growth` of a sequence of words
INTEGER = re.compile(r"(?:0|[1-9]\d{0,8})(?:\.0+)?")
QUOTED = re.compile(r'"[^"\n]*"')
STEP_NAME = r"(?:n|step|gen(?:eration)?|iter(?:ation)?|level|stage)\s*=?\s*"
# As in "n = 2:", "3) ", "2nd recursion:" or "axiom:". The group is the number, if there is one.
STEP_LABEL = re.compile(
    rf"^(?:(?:{STEP_NAME})?(\d{{1,9}})(?:(?:st|nd|rd|th) [a-z]+)?\s*(?::|[.)]\s)"
    r"|(?:axiom|start)\s*:)",
    re.IGNORECASE,
)

_WORD_SEPARATOR = re.compile(r"[,;\t→⇒]|\s[-=]>\s")
_SPACED_COLUMNS = re.compile(r"(\s*(?:\d+\s+|[-*•]\s+)?)(\S*)\s*(.*)")


def split_cells(line: str) -> list[str]:
    """Return the nonempty cells; a step label becomes a cell with its number.

    >>> split_cells("n = 2: ABA -> ABAAB")
    ['2', 'ABA', 'ABAAB']
    """
    line = STEP_LABEL.sub(lambda label: f"{label[1] or 0},", line)
    return [word for cell in _WORD_SEPARATOR.split(line) if (word := cell.strip().strip('"'))]


def split_columns(line: str, delimiter: str) -> list[str]:
    """Split a line outside quotes, and keep the empty cells.

    With a space as the `delimiter`, the cells are a number or a bullet, a word, and the rest.

    >>> split_columns('AB,,"short, simple"', ",")
    ['AB', '', '"short, simple"']
    >>> split_columns("2 ABA a first branch", " ")
    ['2 ', 'ABA', 'a first branch']
    """
    if delimiter == " ":
        return list(_SPACED_COLUMNS.match(line).groups())  # type: ignore[union-attr]
    masked = QUOTED.sub(lambda match: "_" * len(match[0]), line)
    cuts = [-1, *(match.start() for match in re.finditer(delimiter, masked)), len(line)]
    return [line[start + 1 : end] for start, end in pairwise(cuts)]


def compute_growth(sequences: Rows) -> float:
    """Return the fraction of steps at which the word gets longer."""
    is_longer = [len(new) > len(old) for words in sequences for old, new in pairwise(words)]
    return sum(is_longer) / max(len(is_longer), 1)


def transpose_rows(rows: Rows) -> Rows:
    """Return the columns of `rows`, which have equal lengths."""
    return [list(column) for column in zip(*rows, strict=True)]


def has_digit(texts: Iterable[str]) -> bool:
    """Return whether any of `texts` contains a digit."""
    return bool(re.search(r"\d", "".join(texts)))
