"""Fractint's `.ifs` files: ``name { a b c d e f p ... }``, with 13 numbers a map after ``(3D)``."""

import re
from functools import partial

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_count, prefix_errors
from prodsys.core.expressions import format_number
from prodsys.formats.entries import Entry
from prodsys.formats.fractint.blocks import Block, iter_blocks
from prodsys.formats.ifs_tables import parse_cells, read_table, split_cells
from prodsys.ifs import IFS

_3D_MARKER = re.compile(r"\s*\(\s*3d\s*\)", re.IGNORECASE)
_2D_ROW_LENGTH, _3D_ROW_LENGTH = 7, 13  # the coefficients and a probability
_MAX_PROBABILITY_SUM = 1.05  # a greater sum indicates relative weights, not rounding


def read_entries(text: str) -> list[Entry]:
    """Return the entries of a `.ifs` file, or the single entry of a table without braces."""
    if "{" not in text and re.search(r"\d", text):
        return [Entry("", lambda: _create_system(read_table(text), is_table=True))]
    return [
        Entry(_3D_MARKER.sub("", block.header), partial(read_block, block))
        for block in iter_blocks(text)
    ]


def format_entry(system: IFS, name: str) -> str:
    """Return `system` as one entry."""
    if system.transitions is not None:
        raise ProdsysError("an .ifs file cannot hold transitions (next=); write a .rules file")
    rows, is_3d = np.column_stack([system.maps, system.weights]), system.dimensions == 3
    rows = rows[system.weights > 0] if is_3d else rows  # in 3D, a probability of 0 ends the list
    lines = "".join(f"  {' '.join(map(format_number, row))}\n" for row in rows)
    return f"{name}{' (3D)' if is_3d else ''} {{\n{lines}}}\n"


def read_block(block: Block) -> IFS:
    """Read an entry. Line breaks are insignificant, unless every line omits the probability."""
    row_length, other_length = _2D_ROW_LENGTH, _3D_ROW_LENGTH
    if _3D_MARKER.search(block.header):
        row_length, other_length = other_length, row_length
    numbered_lines = enumerate(block.body.split("\n"), block.line)
    lines = [parse_cells(split_cells(line, number), number) for number, line in numbered_lines]
    numbers = [number for line in lines for number in line]
    lengths = {len(line) for line in lines if line}
    with prefix_errors(f"line {block.line}"):
        if not block.is_closed:
            raise ProdsysError("the entry has no closing brace; the file may be truncated")
        if lengths == {row_length - 1}:
            row_length -= 1
        elif not numbers or len(numbers) % row_length or lengths == {other_length}:
            raise ProdsysError(
                f"the entry has {format_count(len(numbers), 'number')}, which do not make rows "
                f"of {row_length}; a row is 7 numbers, or 13 if (3D) follows the name"
            )
        return _create_system(np.reshape(numbers, (-1, row_length)))


def _create_system(rows: FloatArray, is_table: bool = False) -> IFS:
    """Create a system from rows of 6 or 12 coefficients, each with an optional probability."""
    if rows.shape[1] not in (_2D_ROW_LENGTH, _3D_ROW_LENGTH):
        return IFS(rows)
    maps, weights = rows[:, :-1], rows[:, -1]
    if is_table and weights.min() >= 0 and weights.any():
        return IFS(maps, weights)  # relative weights, not Fractint's probabilities
    return IFS(maps, _convert_probabilities(weights, is_3d=rows.shape[1] == _3D_ROW_LENGTH))


def _convert_probabilities(values: FloatArray, is_3d: bool) -> FloatArray | None:
    """Return how often Fractint applies each map; None if every value is 0.

    Fractint takes the first map whose cumulative value reaches a uniform sample, or else the last.
    """
    if not values.any():
        return None
    if values.min() >= 0 and values.sum() > _MAX_PROBABILITY_SUM:
        return values
    # In 3D, a probability of 0 ends the list, from the third map on.
    used_count = len(values)
    if is_3d and not values[2:].all():
        used_count = 2 + int(np.argmin(values[2:] != 0))
    # The running maximum gives a negative value no share, and the last map takes the remainder.
    cumulative = np.maximum.accumulate(values[: used_count - 1].cumsum()).clip(0, 1)
    probabilities = np.append(np.diff([0, *cumulative, 1]), np.zeros(len(values) - used_count))
    # A value that changed only by rounding error is returned as it was written.
    return np.where(np.abs(probabilities - values) < 1e-12, values, probabilities.round(12))
