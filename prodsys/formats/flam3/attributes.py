"""Numeric attributes of flame XML elements."""

import math
import re
from collections.abc import Mapping, Sequence

from prodsys.core.errors import ProdsysError, format_excerpt

Attributes = Mapping[str, str]  # with lower-case names, in file order


def is_disabled(value: str) -> bool:
    """Return whether an attribute's text is empty, zero, or a word such as ``NONE``."""
    return bool(re.fullmatch(r"[-+0.\s]*|false|none|off", value.strip().lower()))


def read_numbers(
    attributes: Attributes, name: str, default: Sequence[float] = (), count: int | None = None
) -> Sequence[float]:
    """Return the space-separated numbers in attribute `name`, or `default` if it is empty."""
    if not (tokens := attributes.get(name, "").split()):
        return default
    try:
        numbers = [float(token) for token in tokens]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)) or count not in (None, len(numbers)):
        expected = "a number" if count == 1 else f"{count or ''} space-separated numbers".strip()
        hint = "; decimals take a point" if "," in attributes[name] else ""
        raise ProdsysError(
            f"{name} must be {expected}, got {format_excerpt(attributes[name])}{hint}"
        )
    return numbers


def read_number(attributes: Attributes, name: str, default: float = 0) -> float:
    """Return the single number in attribute `name`, or `default` if it is empty."""
    return read_numbers(attributes, name, [default], count=1)[0]
