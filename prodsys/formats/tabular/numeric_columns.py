"""The numeric columns of a CSV file, and the evidence for their decimal mark."""

import math
import re
from collections.abc import Mapping

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.cells.numbers import DECIMAL_MARKS, CellError, ParsedColumn
from prodsys.formats.tabular.parser import TextTable

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_GROUPED_INTEGER = re.compile(r"-?(?:[0-9]{1,3}|[1-9][0-9]{0,2}\.[0-9]{3})")
_AMBIGUITY_ADVICE = "; give --decimal . or --decimal ,"
_CONVENTIONAL_MARKS = {",": ".", ";": ","}  # by separator


def convert_numeric_columns(
    table: TextTable,
    columns: Mapping[int, ParsedColumn],
    decimal: str | None = None,
    advice: str = "",
) -> dict[int, FloatArray]:
    """Return the values of `columns`, by index in `table`, with NaN for a missing value.

    Without `decimal`, a column takes the only mark that parses all its cells. If both do and they
    disagree, as for ``1.250``, it takes the mark that the other `columns` require, provided that is
    the convention for the file's separator. `advice` ends the error for a malformed number.
    """
    if decimal not in (None, *DECIMAL_MARKS):
        raise ProdsysError(f"decimal must be '.' or ',', not {format_excerpt(decimal)}")

    valid_marks = {}  # for each column, the marks that parse all its cells
    for index, column in columns.items():
        with table.locate_errors(index):
            marks = decimal or _get_possible_marks(column, table.separator)
            valid_marks[index] = column.find_valid_marks(marks, advice)
    required_marks = {marks for marks in valid_marks.values() if len(marks) == 1}
    default_mark = _choose_default_mark(required_marks, table.separator)

    arrays = {}
    for index, column in columns.items():
        with table.locate_errors(index):
            values = column.resolve_values(valid_marks[index], default_mark, _AMBIGUITY_ADVICE)
            if decimal is None and valid_marks[index] == ".":
                _check_points_are_decimal(column.texts, "," in required_marks)
        arrays[index] = np.array([values.get(cell, math.nan) for cell in table.columns[index]])
    return arrays


def _choose_default_mark(required_marks: set[str], separator: str) -> str | None:
    """Return the one mark that some columns require, if it is conventional for `separator`."""
    if len(required_marks) != 1:
        return None
    (mark,) = required_marks
    return mark if mark in _CONVENTIONAL_MARKS.get(separator, DECIMAL_MARKS) else None


def _get_possible_marks(column: ParsedColumn, separator: str) -> str:
    """Return only the point for plain decimals in a comma-separated file, and else both marks."""
    is_plain = separator == "," and all(map(_PLAIN_NUMBER.fullmatch, column.texts))
    return "." if is_plain and any("." in text for text in column.texts) else DECIMAL_MARKS


def _check_points_are_decimal(texts: list[str], has_decimal_comma: bool) -> None:
    """Raise CellError if there is evidence that the points in `texts` group thousands.

    No one number format writes both ``950`` and ``1.200`` with a decimal point.
    """
    if all(map(_GROUPED_INTEGER.fullmatch, texts)):
        has_integer = any("." not in text and len(text) > 2 for text in texts)
        has_trailing_zero = any("." in text and text.endswith("0") for text in texts)
        if has_decimal_comma or (has_integer and has_trailing_zero):
            cell = next(text for text in texts if "." in text)
            raise CellError.from_ambiguous_cell(cell, _AMBIGUITY_ADVICE)
