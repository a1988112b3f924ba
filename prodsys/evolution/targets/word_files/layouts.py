"""Extraction of sequences from a file's cells, which are arranged in rows, columns or blocks.

A *sequence* is the list of the successive words of one derivation. Its words usually get longer,
so `compute_growth` decides between layouts. A table may also have *index columns* of integers,
which number either the steps of each sequence or the sequences themselves.
"""

import re
from itertools import chain, groupby, pairwise

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.evolution.targets.word_files.cells import (
    INTEGER,
    MIN_GROWTH,
    Rows,
    compute_growth,
    has_digit,
    transpose_rows,
)

_BULLET_ITEM = re.compile(r"[-*•] +\S+")
# A table is read by rows, unless the growth down its columns is greater by this margin.
_COLUMN_GROWTH_MARGIN = 0.5
_MIN_ENUMERATION_LENGTH = 3  # fewer consecutive integers may be a coincidence


def split_at_spaces(rows: Rows) -> Rows:
    """Split rows of at most one cell at spaces, if all of them have the same structure.

    Otherwise `rows` is returned unchanged, since a word may contain spaces.

    >>> split_at_spaces([["0 A"], ["1 AB"], ["2 ABA"]])
    [['0', 'A'], ['1', 'AB'], ['2', 'ABA']]
    >>> split_at_spaces([["- A"], ["- AB"]])
    [['A'], ['AB']]
    """
    lines = [row[0] for row in rows if row]
    token_rows = [line.split() for line in lines]
    if len(lines) == 1:
        return token_rows
    if all(map(_BULLET_ITEM.fullmatch, lines)):
        return [list(map(_strip_bullet, row)) for row in rows]
    if any(len(tokens) < 2 for tokens in token_rows):
        return rows
    if _is_enumeration([tokens[0] for tokens in token_rows]):
        return [line.split(maxsplit=1) for line in lines]

    # Each line may be a whole sequence, as in "A AB ABA".
    ends_longer = all(len(tokens[-1]) > len(tokens[0]) for tokens in token_rows)
    return token_rows if ends_longer and compute_growth(token_rows) > MIN_GROWTH else rows


def _strip_bullet(cell: str) -> str:
    return cell[1:].strip()


def drop_row_numbers(rows: Rows) -> Rows:
    """Remove the integer in the first cell of each row.

    If another cell contains a digit, digits are part of the alphabet and `rows` is unchanged.

    >>> drop_row_numbers([["1", "A", "AB"], ["2", "B"]])
    [['A', 'AB'], ['B']]
    """
    is_numbered = [bool(INTEGER.fullmatch(row[0])) for row in rows]
    if not any(is_numbered) or any(has_digit(row[1:]) for row in rows):
        return rows
    if not all(is_numbered):
        excerpt = format_excerpt(", ".join(rows[is_numbered.index(False)]))
        raise ProdsysError(f"some rows start with a number, but not {excerpt}")
    return [row[1:] for row in rows]


def parse_table(rows: Rows) -> Rows:
    """Return the sequences in a rectangular table, along the axis in which its words grow.

    When the table is read by columns, its index columns mark where a new sequence starts.

    >>> parse_table([["A", "AB"], ["B", "BA"]])
    [['A', 'AB'], ['B', 'BA']]
    >>> parse_table([["0", "A"], ["1", "AB"], ["0", "B"], ["1", "BA"]])
    [['A', 'AB'], ['B', 'BA']]
    """
    columns = transpose_rows(rows)
    word_columns = _select_word_columns(columns)
    word_rows = transpose_rows(word_columns)
    grows_downward = (
        compute_growth(word_columns) > compute_growth(word_rows) + _COLUMN_GROWTH_MARGIN
    )
    if len(word_columns) > 1 and not grows_downward:
        return word_rows

    starts = _find_sequence_starts(_parse_index_columns(columns, word_columns))
    bounds = list(pairwise([0, *starts, len(rows)]))
    return [column[start:stop] for column in word_columns for start, stop in bounds]


def _select_word_columns(columns: Rows) -> Rows:
    """Return the columns that hold words, as opposed to integers."""
    text_columns = [column for column in columns if not all(map(INTEGER.fullmatch, column))]
    if text_columns and not any(map(has_digit, text_columns)):
        return text_columns
    # The alphabet has digits, so an integer may be a word. Only a leading enumeration is not.
    return columns[1:] if _is_enumeration(columns[0]) else columns


def _parse_index_columns(columns: Rows, word_columns: Rows) -> list[list[int]]:
    """Return the integer columns, except those that list the lengths of a column's words."""
    length_columns = [list(map(_count_letters, column)) for column in word_columns]
    index_columns = []
    for column in columns:
        if column not in word_columns:
            numbers = [int(float(cell)) for cell in column]  # a spreadsheet may write "2.0"
            if numbers not in length_columns:
                index_columns.append(numbers)
    return index_columns


def _count_letters(word: str) -> int:
    return len("".join(word.split()))


def _find_sequence_starts(index_columns: list[list[int]]) -> list[int]:
    """Return the index of the first row of each sequence after the first."""
    if not index_columns:
        return []

    # A step number rises by 1 within a sequence, and drops at the start of the next.
    for column in index_columns:
        increments = [current - previous for previous, current in pairwise(column)]
        if 0 not in increments and max(increments) == 1:
            return [row for row, increment in enumerate(increments, 1) if increment < 0]

    # Otherwise the first column numbers the sequences. A gap in it indicates omitted steps.
    starts = []
    for row, (previous, current) in enumerate(pairwise(index_columns[0]), 1):
        if current > previous + 1:
            raise ProdsysError(
                f"step {current} follows step {previous}, but the words must be successive"
            )
        if current != previous:
            starts.append(row)
    return starts


def _is_enumeration(cells: list[str]) -> bool:
    """Return whether `cells` are consecutive integers from 0 or 1."""
    numbers = [str(number) for number in range(len(cells) + 1)]
    return len(cells) >= _MIN_ENUMERATION_LENGTH and cells in (numbers[:-1], numbers[1:])


def split_at_empty_rows(rows: Rows) -> Rows:
    """Return the sequences in rows of at most one word, where empty rows may separate them.

    The empty rows are mere spacing if the words grow across all of them, or if a block between
    them has a single word.

    >>> split_at_empty_rows([["A"], ["AB"], [], ["B"], ["BA"]])
    [['A', 'AB'], ['B', 'BA']]
    >>> split_at_empty_rows([["A"], [], ["AB"]])
    [['A', 'AB']]
    """
    blocks = [
        list(chain.from_iterable(block))
        for is_nonempty, block in groupby(rows, bool)
        if is_nonempty
    ]
    has_restart = any(len(second[0]) <= len(first[-1]) for first, second in pairwise(blocks))
    if has_restart and min(map(len, blocks)) > 1:
        return blocks
    return [list(chain.from_iterable(blocks))]
