"""The rows below a header that are not data: comments, horizontal rules, notes and totals."""

import re

from prodsys.core import progress
from prodsys.core.errors import format_excerpt
from prodsys.environments.cells.spelling import normalize_header
from prodsys.formats.tabular.records import Record

_TOTAL_LABELS = ("total", "totals", "grand total", "sum")
_NOTE_PREFIX = re.compile(r"# |\D*:")  # as in "Source:", but not a time of day
_HORIZONTAL_RULE = re.compile(r"[-–—:=]*|(--+\+)+--+")  # Markdown's, or a database client's


def remove_non_data_rows(records: list[Record], width: int) -> list[Record]:
    """Return the data rows among `records`, which follow a header of `width` cells."""
    records = [record for record in records if not _is_comment(record.cells, width)]
    if records and width > 1 and all(map(_HORIZONTAL_RULE.fullmatch, records[0].cells)):
        _report_removal(records.pop(0))
    while records and _ends_with_footer(records, width):
        _report_removal(records.pop())
    return records


def _is_note(cells: list[str], width: int) -> bool:
    """Return whether a row has only its first cell, and is not padded unless it reads as a note."""
    is_alone = width > 1 and not any(cells[1:])
    return is_alone and (len(cells) == 1 or bool(_NOTE_PREFIX.match(cells[0])))


def _is_comment(cells: list[str], width: int) -> bool:
    """Distinguish a comment or a code fence from a row that starts with #N/A or #ff0000."""
    if not cells[0].startswith(("#", "```")):
        return False
    return _is_note(cells, width) or (len(cells) != width and " " in cells[0])


def _ends_with_footer(records: list[Record], width: int) -> bool:
    """Return whether the last row is a note of several words, or the only row of totals."""
    cells, label = records[-1].cells, _get_label(records[-1])
    is_total = label in _TOTAL_LABELS and not any(map(str.isalpha, "".join(cells[1:])))
    if is_total and label not in map(_get_label, records[-2::-1]):
        return True
    return _is_note(cells, width) and " " in label


def _get_label(record: Record) -> str:
    return normalize_header(record.cells[0]).rstrip(":")


def _report_removal(record: Record) -> None:
    text = format_excerpt(" ".join(record.cells).strip())
    progress.show_notice(f"line {record.line} is skipped, as it is not data: {text}")
