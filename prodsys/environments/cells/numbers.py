"""Parsing of numbers as spreadsheets format them: digit groups, currencies, signs and percentages.

The *decimal mark* is a period or a comma, and one cell may not reveal which: ``1,250`` is 1250 or
1.25. So `parse_number` parses a cell with both marks, and `ParsedColumn` then selects the mark with
which all cells of the column are numbers.
"""

import math
import re
from collections.abc import Iterable
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.cells.missing import is_missing_number

DECIMAL_MARKS = ".,"
BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}

_FULL_WIDTH_TO_ASCII = str.maketrans("０１２３４５６７８９．，＋－％", "0123456789.,+-%")
# A code such as CHF is not matched, since it would turn the category "ISO 9001" into a number.
_CURRENCY = re.compile(
    r"""
    \s* (?P<symbol>
        (?: [A-Z]{1,2} )? \$          # $, R$, US$
      | [£¥\u20a0-\u20bf]             # with Unicode's Currency Symbols block, such as €
      | \b (?: zł | Kč | kr\b\.? )
    ) \s*
    """,
    re.VERBOSE,
)
_GROUP_SEPARATORS = {".": re.compile(r"[,\s'’]"), ",": re.compile(r"[.\s'’]")}  # by decimal mark
_NUMBER_SYNTAX = {
    mark: re.compile(
        rf"""
        [-+]?
        (?= \{mark}? [0-9] )                           # at least one digit
        (?: [1-9][0-9]{{0,2}}                          # an integer part in digit groups,
            (?: {separator.pattern} [0-9]{{2,3}} )*    # of two digits in the Indian system,
            {separator.pattern} [0-9]{{3}}
          | [0-9]* )                                   # or without groups
        (?: \{mark} [0-9]* )?                          # the fraction
        (?: [eE] [-+]? [0-9]{{1,3}} )?                 # the exponent
        """,
        re.VERBOSE,
    )
    for mark, separator in _GROUP_SEPARATORS.items()
}
# A *quantity* is text that is meant as a number but may not parse, such as "<5" or "12 kg".
_QUANTITY = re.compile(
    r"""
      (?! \d+ \. \d+ \. \d{4} $ )        # not a date such as 24.12.2020
      [<>≤≥~≈]? \s*                      # a comparison
      [-+]? [0-9] [0-9.,'’\s]*           # the number
      (?: [^\W\d] | [°/²³.*+] )*         # a unit or a footnote mark
    |
      [^\W\d]{1,3} \.? \s                # a currency code, as in "CHF 12.50"
      -? [0-9] [0-9.,'’\s]*              # the amount,
      (?<= [.,] [0-9]{2} )               # which ends in two decimals
    """,
    re.VERBOSE,
)

# The limits of `ParsedColumn.is_numeric`, all on distinct cells.
_MAX_ORDINAL_LEVELS = 10  # up to this many values such as "1st" or "5more" may be categories
_MAX_TEXT_FRACTION = 1 / 8  # of the cells of a numeric column that are not numbers
_MAX_TEXT_COUNT = 5  # allowed whatever the fraction, above _MAX_ORDINAL_LEVELS numbers

_PERCENT = "%"
_NO_UNIT = ""


class CellError(ProdsysError):
    """An error that records the offending `cell`, so that a file reader can report its line."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell

    @classmethod
    def from_ambiguous_cell(cls, cell: str, advice: str) -> "CellError":
        """Return the error for a number whose value depends on an unknown decimal mark."""
        return cls(f"{format_excerpt(cell)} may have decimals or thousands{advice}", cell)


class ParsedColumn:
    """The distinct cells of a column, each parsed once.

    Parameters
    ----------
    cells : iterable
        The column's cells: strings, numbers or missing values.

    Attributes
    ----------
    cells : list
        The distinct cells, in order of first occurrence.
    texts : list of str
        Those that are strings and do not denote a missing number.
    values : dict of str to dict
        For each decimal mark, the value of every text that is a number with that mark.
    """

    def __init__(self, cells: Iterable[Any]) -> None:
        self.cells = list(dict.fromkeys(cells))
        self._present = [cell for cell in self.cells if not is_missing_number(cell)]
        self.texts = [cell for cell in self._present if isinstance(cell, str)]
        self.values: dict[str, dict[str, float]] = {mark: {} for mark in DECIMAL_MARKS}
        for text in self.texts:
            for mark, value in parse_number(text).items():
                self.values[mark][text] = value

    def is_numeric(self) -> bool:
        """Return whether the cells are meant as numbers, even if some are malformed.

        Such a column is numeric so that a malformed number is reported. Treating it as categorical
        would silently discard the order of its values.
        """
        has_booleans = any(text.strip().lower() in BOOLEAN_VALUES for text in self.texts)
        if has_booleans or not self._present:
            return False
        cell_count = len(self._present)
        non_numbers = [cell for cell in self._present if not self._is_number(cell)]
        text_count = sum(not _is_quantity(cell) for cell in non_numbers)
        max_text_count = _MAX_TEXT_FRACTION * cell_count

        # With too many values for an ordinal scale, a quantity counts as a malformed number.
        if cell_count - text_count > _MAX_ORDINAL_LEVELS:
            return text_count <= max(max_text_count, _MAX_TEXT_COUNT)
        return len(non_numbers) <= max_text_count

    def _is_number(self, cell: Any) -> bool:
        """Return whether `cell` has a numeric type, or parses with either decimal mark."""
        if isinstance(cell, str):
            return cell in self.values["."] or cell in self.values[","]
        return hasattr(cell, "__float__")

    def find_valid_marks(self, marks: str, advice: str) -> str:
        """Return those of `marks` with which every text is a number.

        Raises
        ------
        CellError
            If there is none, with `advice` at the end of the message, or if the units differ.
        """
        valid_marks = "".join(mark for mark in marks if len(self.values[mark]) == len(self.texts))
        if not valid_marks:
            # Report the first text that fails with the mark that parses the most texts.
            values = max((self.values[mark] for mark in marks), key=len)
            cell = next(text for text in self.texts if text not in values)
            cause = "is not a number like the others in its column"
            raise CellError(f"{format_excerpt(cell)} {cause}{advice}", cell)
        _check_units(self.values[valid_marks[0]])
        return valid_marks

    def resolve_values(self, marks: str, default_mark: str | None, advice: str) -> dict[str, float]:
        """Return the value of each text, given the result of `find_valid_marks`.

        Raises
        ------
        CellError
            If two `marks` disagree, as they do on ``1.250``, and there is no `default_mark`.
        """
        values = self.values[marks[0]]
        alternative_values = self.values[marks[-1]]  # the same if only one mark is valid
        if values == alternative_values:
            return values
        if default_mark is None:
            cell = next(text for text in self.texts if values[text] != alternative_values[text])
            raise CellError.from_ambiguous_cell(cell, advice)
        return self.values[default_mark]


def parse_number(cell: str) -> dict[str, float]:
    """Return the finite value of `cell` for each decimal mark with which it is a number.

    >>> parse_number("1,250")
    {'.': 1250.0, ',': 1.25}
    >>> parse_number("($3.50)"), parse_number("12,5 %"), parse_number("twelve")
    ({'.': -3.5}, {',': 0.125}, {})
    """
    cell = cell.strip()
    if (boolean := BOOLEAN_VALUES.get(cell.lower())) is not None:
        return dict.fromkeys(DECIMAL_MARKS, boolean)
    text = _remove_accounting_format(cell)

    # A percentage gets the exponent -2, which avoids the rounding error of a division by 100.
    exponent = "e-2" if text.endswith(_PERCENT) and "e" not in text.lower() else ""
    text = text.removesuffix(_PERCENT).rstrip()

    values = {}
    for mark, syntax in _NUMBER_SYNTAX.items():
        if syntax.fullmatch(text):
            ungrouped = _GROUP_SEPARATORS[mark].sub("", text)
            value = float(ungrouped.replace(",", ".") + exponent)
            if math.isfinite(value):
                values[mark] = value
    return values


def _remove_accounting_format(cell: str) -> str:
    """Return `cell` without its currency symbol, and with a leading minus sign if negative."""
    text = cell if cell.isascii() else cell.translate(_FULL_WIDTH_TO_ASCII).replace("−", "-")
    text = text.removeprefix("'")  # with which a spreadsheet marks a cell as text
    text = _CURRENCY.sub("", text, count=1)
    if text == "-":  # "$ -" is zero, but a bare hyphen is not a number
        return text if cell == "-" else "0"
    if text.startswith("(") and text.endswith(")"):  # "(5)" is -5
        return f"-{text[1:-1]}"
    if text.endswith("-"):  # "5-" is -5
        return f"-{text[:-1]}"
    return text


def _is_quantity(cell: Any) -> bool:
    """Return whether `cell` is a string such as ``<5``, ``12 kg`` or ``CHF 12.50``."""
    return isinstance(cell, str) and bool(_QUANTITY.fullmatch(cell.strip()))


def _check_units(values: dict[str, float]) -> None:
    """Raise CellError if the cells that are the keys of `values` have different units.

    A number without a unit may stand beside a currency, whose symbol is often on some rows only.
    Beside percentages, one above 1 and up to 100 is rejected: it may lack its percent sign.
    """
    first_cell_by_unit: dict[str, str] = {}
    for cell, value in values.items():
        if currency := _CURRENCY.search(cell):
            first_cell_by_unit.setdefault(currency["symbol"], cell)
        elif cell.rstrip().endswith(_PERCENT):
            first_cell_by_unit.setdefault(_PERCENT, cell)
        elif 1 < value <= 100:
            first_cell_by_unit.setdefault(_NO_UNIT, cell)
    if _PERCENT not in first_cell_by_unit:
        first_cell_by_unit.pop(_NO_UNIT, None)
    if len(first_cell_by_unit) > 1:
        first, second, *_ = first_cell_by_unit.values()
        cells = f"{format_excerpt(first)} and {format_excerpt(second)}"
        raise CellError(f"{cells} have different units; convert the column to one unit", second)
