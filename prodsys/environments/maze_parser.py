"""The text of a maze, as people type or export it."""

import re

import numpy as np
from numpy.typing import NDArray

from prodsys.core.errors import ProdsysError, format_count, format_excerpt

MAX_CELLS = 250_000

_SYMBOLS = ".OQFG"  # a free cell, two types of obstacle and two types of food
_CANONICAL_SYMBOLS = str.maketrans("#T*", "OO.", ' \t,;|"\ufeff\xa0')


def parse_grid(text: str) -> NDArray[np.str_]:
    """Return the cells as an array of the symbols ``.OQFG``, shape (row_count, column_count)."""
    if not isinstance(text, str):
        raise ProdsysError(
            f"text must be a string, got {type(text).__name__}; Maze.load takes a path"
        )
    lines = {
        number: line.upper().strip()
        for number, line in enumerate(text.splitlines(), 1)
        if line.translate(_CANONICAL_SYMBOLS) and not line.startswith("```")
    }
    while lines and _is_title(lines[first_number := next(iter(lines))]):
        del lines[first_number]
    _check_single_maze(lines)
    _check_free_cell_symbol("\n".join(lines.values()))
    if _uses_spaces_for_free_cells([*lines.values()]):
        lines = {number: line.replace(" ", ".") for number, line in lines.items()}
    return _convert_rows({key: line.translate(_CANONICAL_SYMBOLS) for key, line in lines.items()})


def _convert_rows(rows: dict[int, str]) -> NDArray[np.str_]:
    """Validate rows of canonical symbols, keyed by line number, and return them as an array."""
    width = len(next(iter(rows.values()), ""))
    for number, row in rows.items():
        if unknown := row.strip(_SYMBOLS):
            symbol = format_excerpt(unknown[0])
            raise ProdsysError(f"line {number}: {symbol} is not . (free), O (obstacle) or F (food)")
        if len(row) != width:
            count = format_count(len(row), "cell")
            raise ProdsysError(f"line {number} has {count}, and the first {width}")
    if len(cells := "".join(rows.values())) > MAX_CELLS:
        raise ProdsysError(f"a maze has at most {MAX_CELLS:,} cells, got {len(cells):,}")
    if "." not in cells or not _has_food(cells):
        raise ProdsysError("a maze needs a free cell (.) and food (F); Maze.named takes a name")
    return np.array(list(cells)).reshape(-1, width)


def _check_single_maze(lines: dict[int, str]) -> None:
    """Reject a second block of several consecutive lines that has its own food."""
    blocks: list[list[int]] = []
    for number in lines:
        if number - 1 not in lines:
            blocks.append([])
        blocks[-1].append(number)
    mazes = [block for block in blocks if block[1:] and any(_has_food(lines[n]) for n in block)]
    if len(mazes) > 1:
        raise ProdsysError(
            f"line {mazes[1][0]} starts a second maze; use one maze, without blank lines"
        )


def _check_free_cell_symbol(text: str) -> None:
    if "*" in text and "." in text:
        raise ProdsysError("both . and * mean a free cell; write an obstacle as O or #")
    if not {".", "*"} & set(text) and re.search(r"[,;\t]{2}", text):
        raise ProdsysError("the maze has empty cells; write each free cell as .")


def _has_food(cells: str) -> bool:
    return "F" in cells or "G" in cells


def _is_title(line: str) -> bool:
    """Distinguish words from a row with a typing error."""
    other_letters = {letter for letter in line if letter.isalpha()} - {*_SYMBOLS, "T"}
    return len(other_letters) > 2 and bool(re.search(r"[^\W\d_]{2}", line))


def _uses_spaces_for_free_cells(lines: list[str]) -> bool:
    """Detect a maze inside a solid wall that has no other symbol for a free cell."""
    is_walled = bool(lines) and " " not in lines[0] and len(set(map(len, lines))) == 1
    return is_walled and not {".", "*"} & set("".join(lines))
