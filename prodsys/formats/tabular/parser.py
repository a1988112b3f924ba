"""The structure of a CSV file: its separator, its header and its cells, as text."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.environments.cells.numbers import CellError
from prodsys.environments.cells.spelling import find_column_index, normalize_header
from prodsys.formats.tabular.non_data_rows import remove_non_data_rows
from prodsys.formats.tabular.records import Record, read_records

_SEPARATORS = "\t;|, "  # in order of precedence
_ZIP_SIGNATURE = "PK\x03\x04"  # of .xlsx and .ods files
_MAX_TITLE_ROWS = 100
_SAMPLE_LENGTH = 1_000_000  # characters in which the header is searched
_SAMPLE_ROW_COUNT = 2 * _MAX_TITLE_ROWS
_FILL_COMPARISON_ROW_COUNT = 3  # a candidate header and the rows after it


class TextTable(NamedTuple):
    """The cells of a CSV file by column, with the line number of each row."""

    names: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    separator: str

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`."""
        return find_column_index(self.names, name)

    @contextmanager
    def locate_errors(self, index: int) -> Iterator[None]:
        """Prefix a `CellError` about the column `index` with the first line that has the cell."""
        try:
            yield
        except CellError as error:
            line = self.lines[self.columns[index].index(error.cell)]
            with prefix_errors(f"line {line}, column {format_excerpt(self.names[index])}"):
                raise


class _HeaderEvidence(NamedTuple):
    """The evidence that a row is the header, with the most decisive field first."""

    expected_name_count: int  # of its cells, those that the caller expects as column names
    starts_table: bool  # a later row has its width, and the separator is not a space
    is_mostly_filled: bool  # compared with the next rows; a padded title is not
    has_several_cells: bool
    equal_width_count: int  # of the later rows


def parse_table(text: str, expected_names: Collection[str]) -> TextTable:
    """Split CSV text into named columns.

    Parameters
    ----------
    text : str
        The content of the file.
    expected_names : collection of str
        Column names that identify the header. Rows above it are a title, and are skipped.

    Returns
    -------
    TextTable

    Raises
    ------
    ProdsysError
        If the text is binary, has no data rows, or has a row of another width or an open quote.
    """
    text = _remove_control_characters(text)
    separator, header_index = _find_header(text, expected_names)
    records = [*read_records(text, separator, strict=True)][header_index:]
    header = records[0].cells if records else []

    # Concatenated files repeat the header.
    body = [record for record in records if record.cells != header]
    body = remove_non_data_rows(body, len(header))
    if not body:
        raise ProdsysError("the table has no rows below a header")
    if ragged := _find_ragged_row(header, body):
        raise ProdsysError(
            f"line {ragged.line} has {len(ragged.cells)} cells and the header has {len(header)}; "
            f"give each row one cell per column, and put a cell that contains {separator!r} in "
            "quotes"
        )

    columns: list[Sequence[str]] = [*zip(*(record.cells for record in body), strict=True)]
    width = min(len(header), len(columns))  # a trailing separator adds an empty cell
    names = [" ".join(name.split()) for name in header[:width]]
    return TextTable(names, columns[:width], [record.line for record in body], separator)


def read_header(text: str, expected_names: Collection[str]) -> tuple[list[str], str]:
    """Return the cells of the row that `parse_table` takes for the header, and the separator."""
    text = _remove_control_characters(text)
    separator, header_index = _find_header(text, expected_names)
    records = read_records(text, separator, strict=True)
    header = next(itertools.islice(records, header_index, None), None)
    return [*header.cells] if header else [], separator


def _remove_control_characters(text: str) -> str:
    """Remove the byte order marks of concatenated files and DOS's final Ctrl-Z; reject binary."""
    if "\0" in text or text.startswith(_ZIP_SIGNATURE):
        raise ProdsysError("the file is binary, not text; save the table as CSV")
    return text.replace("\n\ufeff", "\n").removesuffix("\x1a")


def _find_header(text: str, expected_names: Collection[str]) -> tuple[str, int]:
    """Return the separator and the record index of the likeliest header.

    Each of the first rows is a candidate under each separator. The best `_HeaderEvidence` wins, and
    a tie goes to the earlier separator and then the earlier row.
    """
    expected_keys = set(map(normalize_header, expected_names))
    evidence = {}
    for separator in _SEPARATORS:
        records = read_records(text[:_SAMPLE_LENGTH], separator)
        rows = [record.cells for record in itertools.islice(records, _SAMPLE_ROW_COUNT)]
        for index in range(min(len(rows), _MAX_TITLE_ROWS)):
            evidence[separator, index] = _collect_evidence(rows[index:], separator, expected_keys)
    return max(evidence, key=evidence.__getitem__, default=(",", 0))


def _collect_evidence(
    rows: list[list[str]], separator: str, expected_keys: set[str]
) -> _HeaderEvidence:
    """Assess the first of `rows` as the header of the others."""
    header, *body = rows
    filled_counts = [sum(map(bool, cells)) for cells in rows[:_FILL_COMPARISON_ROW_COUNT]]
    equal_width_count = sum(len(cells) == len(header) for cells in body)
    has_several_cells = filled_counts[0] > 1
    return _HeaderEvidence(
        expected_name_count=len(expected_keys.intersection(map(normalize_header, header))),
        starts_table=has_several_cells and equal_width_count > 0 and separator != " ",
        is_mostly_filled=2 * filled_counts[0] > max(filled_counts),
        has_several_cells=has_several_cells,
        equal_width_count=equal_width_count,
    )


def _find_ragged_row(header: list[str], body: list[Record]) -> Record | None:
    """Return the first row whose width is wrong, if there is one.

    All rows must have one width. It may differ from the header's only by empty trailing cells.
    """
    first = body[0]
    for record in body:
        width = len(record.cells)
        if width != len(first.cells):
            return first if width == len(header) else record
        has_unnamed_cells = any(record.cells[len(header) :])
        has_unfilled_names = any(header[width:])
        if has_unnamed_cells or has_unfilled_names:
            return record
    return None
