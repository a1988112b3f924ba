"""CSV output in which no cell can run as a spreadsheet formula."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any


def format_csv(rows: Iterable[Iterable[str]]) -> str:
    """Return `rows` as CSV, with an apostrophe before each cell that could be a formula."""
    cells = [[*map(_escape_formula, row)] for row in rows]
    # A spreadsheet in another locale would split an unquoted cell at these.
    has_separator = any(";" in cell or "\t" in cell for row in cells for cell in row)
    text = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if has_separator else csv.QUOTE_MINIMAL
    csv.writer(text, lineterminator="\n", quoting=quoting).writerows(cells)
    return text.getvalue()


def _escape_formula(cell: str) -> str:
    cell = cell.replace("\r", "\n")
    is_number = re.fullmatch(r"[-+][0-9.]*(e[-+]?[0-9]+)?", cell)
    return f"'{cell}" if re.match(r"\s*[-+=@＝＋－＠]|[\t\n]", cell) and not is_number else cell
