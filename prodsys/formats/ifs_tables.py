"""Tables of affine coefficients as books and web pages print them.

A table has one row or one column per map, and may have a title, labels and fractions::

    w   a    b  c  d    e    f  p
    1   1/2  0  0  1/2  0    0  0.4
    2   1/2  0  0  1/2  1/2  0  0.6
"""

import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_count, format_excerpt

_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# The groups are a numerator, a nonzero denominator and a percent sign.
_NUMBER = re.compile(rf"([-+]?{_DECIMAL})(?:/(?![0.]*$)({_DECIMAL}))?(%?)")
_MIXED_NUMBER = re.compile(r"([0-9]{1,9})([¼-¾⅐-⅞])")  # normalization would turn 1½ into 11/2
_2D_NAMES, _3D_NAMES = tuple("abcdef"), tuple("abcdefghijkl")  # of a map's coefficients
_PROBABILITY_NAMES = ("p", "prob", "probability", "weight")
_WEIGHTED_LENGTHS = (len(_2D_NAMES) + 1, len(_3D_NAMES) + 1)  # of a map with its probability
_MAP_LENGTHS = (len(_2D_NAMES), len(_3D_NAMES), *_WEIGHTED_LENGTHS)
_PROBABILITY_TOLERANCE = 0.05  # of their sum; printed values are rounded


class _Row(NamedTuple):
    line: int
    cells: list[str]


def is_table(text: str) -> bool:
    """Return whether `text` has no rule or block, and at least 6 numbers on mostly numeric rows."""
    if re.search(r"[{>→]", text):
        return False
    rows = [_Row(0, re.findall(r"[^\s,;|]+", line)) for line in _normalize_text(text).split("\n")]
    return sum(len(row.cells) for row in rows if _is_mostly_numeric(row)) >= len(_2D_NAMES)


def read_table(text: str) -> FloatArray:
    """Return one row per map: 6 or 12 coefficients, then the probability if the table has one."""
    rows = _split_rows(text)
    if {row.cells[0].lower() for row in rows} >= set(_2D_NAMES):
        return _read_labeled_rows(rows)
    for index, row in enumerate(rows):
        if {cell.lower() for cell in row.cells} >= set(_2D_NAMES):
            return _read_labeled_columns(row, rows[index + 1 :])
    start = next((index for index, row in enumerate(rows) if _is_mostly_numeric(row)), 0)
    if start:  # the row above is a title, unless it has a cell for each column
        line, cells = rows[start - 1]
        if len(cells) >= len(_2D_NAMES) and abs(len(cells) - len(rows[start].cells)) <= 1:
            raise ProdsysError(
                f"line {line}: unknown IFS columns {format_excerpt(' '.join(cells))}; "
                "name them a to f, for x' = ax + by + e and y' = cx + dy + f, and p"
            )
    return _read_unlabeled_rows(rows[start:])


def split_cells(line: str, line_number: int) -> list[str]:
    """Split at white space and commas, and reject a line that seems to have decimal commas."""
    if "." not in line and re.search(r"\d,\d", line) and re.search(r"\d\s+[-+−]?\d", line):
        raise ProdsysError(f"line {line_number}: decimals take a point, as commas separate numbers")
    return re.sub("[−–]", "-", line).replace(",", " ").split()


def parse_cells(cells: list[str], line_number: int) -> list[float]:
    """Parse decimals, fractions and percentages."""
    numbers = []
    for cell in cells:
        if not (match := _NUMBER.fullmatch(cell)):
            raise ProdsysError(f"line {line_number}: {format_excerpt(cell)} is not a number")
        numerator, denominator, percent_sign = match.groups()
        with np.errstate(all="ignore"):
            number = float(np.divide(float(numerator), float(denominator or 1)))
        numbers.append(number / 100 if percent_sign else number)
    return numbers


def _normalize_text(text: str) -> str:
    """Replace typographic minus signs, fractions and subscripts, and remove quotation marks."""
    text = _MIXED_NUMBER.sub(lambda match: str(int(match[1]) + unicodedata.numeric(match[2])), text)
    return unicodedata.normalize("NFKC", text).translate(str.maketrans("−–⁄", "--/", '"'))


def _split_rows(text: str) -> list[_Row]:
    """Return the rows that hold a letter or a digit, without comments and table borders."""
    rows = []
    for number, line in enumerate(_normalize_text(text).split("\n"), 1):
        line = line.partition("#")[0].replace("|", " ")
        fields = [field.split() for field in re.split("[;\t]", line)]
        if len(fields) > 2 and all(len(field) < 2 for field in fields):
            # Tabs or semicolons separate the cells, so a comma between digits is a decimal mark.
            line = re.sub(r"(?<=\d),(?=\d)", ".", line).replace(";", " ")
        line = line.partition(";")[0]  # otherwise a semicolon starts a comment, as in Fractint
        if re.search(r"[^\W_]", line):
            rows.append(_Row(number, split_cells(line, number)))
    return rows


def _is_mostly_numeric(row: _Row) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells) > len(row.cells)


def _is_numbered(rows: list[_Row]) -> bool:
    """Return whether the first column counts from 1, as no contraction's coefficients do."""
    return len(rows) > 1 and all(row.cells[0] == str(n) for n, row in enumerate(rows, 1))


def _read_labeled_columns(header: _Row, rows: list[_Row]) -> FloatArray:
    """Read rows under a header. A first column may label the maps, and text may follow a row."""
    names = [cell.lower() for cell in header.cells]
    first = next(i for i, name in enumerate(names) if name in (*_2D_NAMES, *_PROBABILITY_NAMES))
    names = list(takewhile(lambda name: name in (*_3D_NAMES, *_PROBABILITY_NAMES), names[first:]))
    has_labels = first > 0 or (_is_numbered(rows) and len(rows[0].cells) > len(names))
    table = [_parse_map_row(row, names, has_labels) for row in rows]
    return _order_columns(names, np.reshape(table, (-1, len(names))))


def _parse_map_row(row: _Row, names: list[str], has_label: bool) -> list[float]:
    """Return the value of each of `names`, skipping a label before them and text after them."""
    cells = row.cells[1:] if has_label or not _NUMBER.fullmatch(row.cells[0]) else row.cells
    values, rest = cells[: len(names)], cells[len(names) :]
    if len(values) < len(names) or (rest and _NUMBER.fullmatch(rest[0])):
        raise ProdsysError(
            f"line {row.line}: expected the {len(names)} numbers {' '.join(names)}, "
            f"got {format_excerpt(' '.join(cells))}"
        )
    return parse_cells(values, row.line)


def _read_labeled_rows(rows: list[_Row]) -> FloatArray:
    """Read a table with a column for each map. Rows above the first coefficient are headings."""
    first = next(i for i, row in enumerate(rows) if row.cells[0].lower() in (*_2D_NAMES, "p"))
    rows = rows[first:]
    table = _parse_rectangle([_Row(line, cells[1:]) for line, cells in rows])
    return _order_columns([row.cells[0].lower() for row in rows], table.T)


def _order_columns(names: list[str], table: FloatArray) -> FloatArray:
    """Sort the columns of `table`, which `names` label, into a, b, c, ... and p."""
    keys = ["p" if name in _PROBABILITY_NAMES else name for name in names]
    if tuple(sorted(keys)) not in (_2D_NAMES, _3D_NAMES, (*_2D_NAMES, "p"), (*_3D_NAMES, "p")):
        raise ProdsysError(
            f"expected the labels a to f, or a to l in 3D, and optionally p; "
            f"got {format_excerpt(' '.join(names))}"
        )
    return table[:, np.argsort(keys)]


def _read_unlabeled_rows(rows: list[_Row]) -> FloatArray:
    """Read a table without a header, whose orientation must follow from its numbers."""
    if _is_numbered(rows) or not any(_NUMBER.fullmatch(row.cells[0]) for row in rows):
        rows = [_Row(line, cells[1:]) for line, cells in rows]
    table = _parse_rectangle(rows)
    if len(table) == 1 and table.size % min(_WEIGHTED_LENGTHS) == 0:  # all 2D maps on one line
        return table.reshape(-1, min(_WEIGHTED_LENGTHS))
    row_count, column_count = table.shape
    ends_in_probability_row = row_count in _WEIGHTED_LENGTHS and _is_distribution(table[-1])
    ends_in_probability_column = column_count in _WEIGHTED_LENGTHS and _is_distribution(
        table[:, -1]
    )
    if column_count in _MAP_LENGTHS and (ends_in_probability_column or not ends_in_probability_row):
        return table
    if ends_in_probability_row and column_count not in _MAP_LENGTHS:
        return table.T
    raise ProdsysError(
        f"line {rows[0].line}: cannot tell whether this {row_count} x {column_count} table has a "
        "row or a column for each map; label its coefficients a to f and its probabilities p"
    )


def _parse_rectangle(rows: list[_Row]) -> FloatArray:
    table = [parse_cells(cells, line) for line, cells in rows]
    if not (table and table[0]):
        raise ProdsysError("the table has no numbers")
    for line, cells in rows:
        if len(cells) != len(table[0]):
            raise ProdsysError(
                f"line {line}: expected {format_count(len(table[0]), 'number')} "
                f"as on line {rows[0].line}, got {len(cells)}"
            )
    return np.array(table)


def _is_distribution(values: FloatArray) -> bool:
    return bool((values > 0).all() and abs(values.sum() - 1) <= _PROBABILITY_TOLERANCE)
