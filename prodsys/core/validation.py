"""Checks of scalar arguments. Each returns the converted value or raises `ProdsysError`."""

import math
import numbers
from collections.abc import Collection
from typing import TypeGuard

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` in lower case, which must be one of `choices`."""
    if (choice := str(value).strip().lower()) not in choices:
        raise make_unknown_name_error(name, value, choices)
    return choice


def check_integer(name: str, value: object, minimum: float = 0, maximum: float = math.inf) -> int:
    """Return `value` as an int in ``[minimum, maximum]``. Integral floats such as 1e6 pass."""
    if not _is_finite(value) or value % 1:
        raise ProdsysError(f"{name} must be a whole number, not {format_excerpt(value)}")
    number = int(value)
    _check_range(name, number, minimum, maximum)
    return number


def check_real(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a finite float in ``[minimum, maximum]``."""
    if not _is_finite(value):
        raise ProdsysError(f"{name} must be a finite number, not {format_excerpt(value)}")
    number = float(value)
    _check_range(name, number, minimum, maximum)
    return number


def check_positive(name: str, value: object, maximum: float = math.inf) -> float:
    """Return `value` as a finite float in ``(0, maximum]``."""
    number = check_real(name, value, maximum=maximum)
    if number <= 0:
        raise ProdsysError(f"{name} must be above 0, not {number:g}")
    return number


def _is_finite(value: object) -> TypeGuard[float]:
    try:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    except OverflowError:  # an int too large for a float
        return False


def _check_range(name: str, number: float, minimum: float, maximum: float) -> None:
    if number < minimum:
        raise ProdsysError(f"{name} must be at least {minimum:,}, not {number:,}")
    if number > maximum:
        raise ProdsysError(f"{name} must be at most {maximum:,}, not {number:,}")
