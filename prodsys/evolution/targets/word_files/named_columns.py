"""Tables whose header names the column of words."""

import re
from contextlib import suppress
from itertools import groupby, product

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.evolution.targets.word_files.cells import (
    DELIMITERS,
    INTEGER,
    MAX_TITLE_COUNT,
    STEP_NAME,
    Rows,
    has_digit,
    split_columns,
    transpose_rows,
)

_STEP_HEADER = re.compile(STEP_NAME, re.IGNORECASE)
_RUN_HEADER = re.compile(r"(?i)run|plant|sample|series|trial|seed")
_WORD_HEADER = re.compile(r"(?i)(word|string|sequence|derivation)s?")
_REMARK_HEADER = re.compile(r"(?i)(remark|note|comment|description|label|date|time|author)s?")


def read_named_columns(lines: list[str]) -> Rows | None:
    """Return the rows of a table's word and integer columns; None if no header names a word."""
    if (header := _find_header(lines)) is None:
        return None
    header_index, delimiter, names = header
    rows = (split_columns(line, delimiter) for line in lines[header_index + 1 :])
    body = [cells for row in rows if any(cells := [cell.strip(' "') for cell in row])]
    if len(body) < 2:
        raise ProdsysError(f"the table needs at least two rows of words, got {len(body)}")
    padded_rows = [(row + [""] * len(names))[: len(names)] for row in body]
    columns = list(zip(names, transpose_rows(padded_rows), strict=True))
    words = [word for name, cells in columns if _WORD_HEADER.fullmatch(name) for word in cells]
    converted = (_convert_column(name, cells, set("".join(words))) for name, cells in columns)
    return transpose_rows([cells for cells in converted if cells is not None])


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the index, the delimiter and the names of the first line that has a word header."""
    for (index, line), delimiter in product(enumerate(lines[:MAX_TITLE_COUNT]), DELIMITERS):
        names = [name.strip(' "') for name in line.split(delimiter)]
        has_step_columns = has_digit(names)  # as in "sequence,step1,step2"
        if len(names) > 1 and not has_step_columns and any(map(_WORD_HEADER.fullmatch, names)):
            return index, delimiter, names
    return None


def _convert_column(name: str, cells: list[str], alphabet: set[str]) -> list[str] | None:
    """Return the cells as words or integers, or None for a column to skip."""
    with prefix_errors(f"column {format_excerpt(name)}"):
        if _STEP_HEADER.fullmatch(name) and has_digit(cells):
            return [str(_parse_step(cell)) for cell in cells]
        if _WORD_HEADER.fullmatch(name) and not all(cells):
            raise ProdsysError(f"row {cells.index('') + 1} below the header has no word")
    if _WORD_HEADER.fullmatch(name):
        return cells
    if _RUN_HEADER.fullmatch(name):  # number the runs, whatever their labels are
        return [str(run) for run, (_, group) in enumerate(groupby(cells)) for _ in group]
    if not all(cells) or _REMARK_HEADER.fullmatch(name):
        return None
    are_words = set("".join(cells)) <= alphabet
    return cells if are_words or all(map(INTEGER.fullmatch, cells)) else None


def _parse_step(cell: str) -> int:
    with suppress(ValueError):
        if (step := float(cell)).is_integer() and 0 <= step < 1e9:
            return int(step)
    raise ProdsysError(f"a step must be a non-negative integer, got {format_excerpt(cell)}")
