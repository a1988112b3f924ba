"""Tests for missing values, which depend on the type of the column."""

from typing import Any

_MISSING_MARKERS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
# These mean "missing" among numbers, and may be categories among text.
_MISSING_NUMBER_MARKERS = _MISSING_MARKERS | {"none", "missing", "unknown", "n.a.", "nil"}
_MISSING_NUMBER_MARKERS |= {".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#ref!"}


def is_missing(cell: Any) -> bool:
    """Test for None, an empty string, NaN, or pandas' NA or NaT, without importing pandas."""
    if isinstance(cell, str):
        return not cell
    return cell is None or str(cell == cell) != "True"  # NA == NA is NA, which has no truth value


def is_missing_category(cell: Any) -> bool:
    """Test for a missing value or a marker such as ``NA`` or ``?``."""
    return cell.strip().lower() in _MISSING_MARKERS if isinstance(cell, str) else is_missing(cell)


def is_missing_number(cell: Any) -> bool:
    """Test for a missing value or a marker such as ``NA``, ``-`` or ``#DIV/0!``."""
    if isinstance(cell, str):
        return cell.strip().lower() in _MISSING_NUMBER_MARKERS
    return is_missing(cell)
