"""Parsing and formatting of cell patterns and grid sizes."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from prodsys.core.arrays import BoolArray, ByteArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.limits import check_limit
from prodsys.core.validation import check_integer

_SYMBOL_TRANSLATION = str.maketrans(".Oo*Xx", "011111", " \t,;")


def parse_pattern(pattern: Any) -> ByteArray:
    """Convert an array of 0 and 1, or lines of ``.`` and ``O``, to shape (rows, columns)."""
    if isinstance(pattern, str):
        pattern = _parse_text(pattern)
    try:
        cells = np.atleast_2d(pattern)
    except ValueError:
        raise ProdsysError("the rows of start must have equal lengths") from None
    if cells.ndim != 2 or not cells.size or not ((cells == 0) | (cells == 1)).all():
        raise ProdsysError(
            f"start must be a non-empty 1D or 2D array of 0 and 1, not {format_excerpt(pattern)}"
        )
    return cells.astype(np.uint8)


def _parse_text(text: str) -> BoolArray:
    """Return the live cells of `text`. Short lines are padded with dead cells."""
    rows = [row for line in text.splitlines() if (row := line.translate(_SYMBOL_TRANSLATION))]
    for row in rows:
        if invalid := row.strip("01"):
            raise ProdsysError(
                f"a cell of start must be . or O (or 0 or 1), not {format_excerpt(invalid)}"
            )
    column_count = max(map(len, rows), default=0)
    check_limit("points", len(rows) * column_count, "the start")
    digits = np.array([row.ljust(column_count, "0") for row in rows], bytes)
    return np.equal(digits.view(np.uint8).reshape(len(rows), column_count), ord("1"))


def format_pattern(cells: ByteArray) -> list[str]:
    """Format each row as a line of ``.`` and ``O``."""
    return [row.tobytes().replace(b"\0", b".").replace(b"\1", b"O").decode() for row in cells]


def parse_grid_shape(grid: Any, dimension_count: int) -> tuple[int, int]:
    """Convert ``N``, ``(W, H)`` or ``"WxH"`` to (rows, columns)."""
    if isinstance(grid, str) and re.fullmatch(r"[0-9]{1,18}(\s*[xX×,]\s*[0-9]{1,18})?", grid):
        grid = list(map(int, re.findall("[0-9]+", grid)))
    values = grid if isinstance(grid, Iterable) and not isinstance(grid, str) else [grid]
    sides = [check_integer("a side of grid", value, 1) for value in values]
    if not 1 <= len(sides) <= dimension_count:
        raise ProdsysError(f"grid must be N or, in two dimensions, WxH, not {format_excerpt(grid)}")
    row_count, column_count = (sides[-1] if dimension_count == 2 else 1), sides[0]
    check_limit("points", row_count * max(column_count, 64), "the grid")  # a row takes whole words
    return row_count, column_count


def center_pattern(cells: ByteArray, shape: tuple[int, int]) -> ByteArray:
    """Pad `cells` with dead cells on all sides to `shape`."""
    padding = np.subtract(shape, cells.shape)
    if padding.min() < 0:
        start_size, grid_size = (f"{columns}x{rows}" for rows, columns in (cells.shape, shape))
        raise ProdsysError(f"a start of {start_size} cells does not fit a grid of {grid_size}")
    return np.pad(cells, np.transpose([padding // 2, padding - padding // 2]))
