"""The rows of a CSV file, for a given separator."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from prodsys.core.errors import ProdsysError

_SENTINEL = "\0"  # appended as a last line, which only an unclosed quote makes part of a cell


class Record(NamedTuple):
    """A row of cells, and the number of the line on which it starts."""

    line: int
    cells: list[str]


def read_records(text: str, separator: str, strict: bool = False) -> Iterator[Record]:
    """Yield the non-empty rows. Unless `strict`, stop silently at a quoting error."""
    lines = [*io.StringIO(text)]
    if separator == " ":  # indentation and trailing spaces do not separate cells
        lines = [line.strip(" \n") + "\n" for line in lines]
    reader = csv.reader([*lines, _SENTINEL], delimiter=separator, skipinitialspace=True)
    line_number = 1  # on which the next record starts
    with suppress(csv.Error):  # a cell beyond the module's size limit
        for cells in reader:
            if cells == [_SENTINEL]:
                return
            if _has_stray_quote(cells, lines[line_number - 1 : reader.line_num], separator):
                break
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Record(line_number, stripped)
            line_number = reader.line_num + 1
    if strict:
        raise ProdsysError(
            f"line {line_number} has a quote that is not closed in its row, or a cell of over "
            '128 kB; write a literal quote as """"'
        )


def _has_stray_quote(cells: list[str], lines: list[str], separator: str) -> bool:
    """Return whether a quote in the record `cells`, which spans `lines`, is not meant as one.

    Such a quote is never closed or, like a ditto mark, joins lines that are complete rows.
    """
    if cells and cells[-1].endswith(_SENTINEL):
        return True
    if len(lines) == 1 or len(cells) < 2:
        return False
    widths = {line.count(separator) + 1 for line in lines}
    # A quote that stands alone in its cell is followed by a separator or the end of the line.
    has_lone_quote = any("\n" in cell and cell.strip(" ")[0] in ("\n", separator) for cell in cells)
    return min(widths) >= len(cells) and (len(widths) == 1 or has_lone_quote)
