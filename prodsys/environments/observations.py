"""Structured observations, such as Gymnasium's, and their conversion to flat rows of inputs.

A layout describes an observation in terms of JSON, so that a saved model can carry it:

* an integer is an array with that many elements;
* a string ``"first..last"`` is one integer from that range;
* a list or a dict is a tuple or a dict of such members.
"""

import functools
import json
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any, Self

import numpy as np

from prodsys.core.arrays import FloatRows
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import parse_label
from prodsys.core.validation import check_integer
from prodsys.environments.features import EncodedRows, Input, Inputs

Layout = int | str | list["Layout"] | dict[str, "Layout"]

MAX_CATEGORIES = 30  # an integer with more values is split into the bits of its offset


class ObservationInputs(Inputs):
    """Features that accept structured observations as well as flat rows."""

    layout: Layout

    @classmethod
    def from_layout(cls, inputs: Iterable[Input], layout: Layout) -> Self:
        """Attach `layout` to the features that it flattens to."""
        self = cls(inputs)
        self.layout = layout
        return self

    def encode(
        self, rows: Any, gaps: bool = False, used_names: Collection[str] | None = None
    ) -> FloatRows:
        if isinstance(rows, Mapping) and isinstance(self.layout, dict):
            rows = [rows]
        if _is_sequence(rows) and not (isinstance(rows, EncodedRows) or hasattr(rows, "columns")):
            rows = [
                row if self._is_flat(row) else flatten_observation(row, self.layout) for row in rows
            ]
        return super().encode(rows, gaps, used_names)

    def _is_flat(self, row: Any) -> bool:
        """An observation that passes this test flattens to itself, so there is no ambiguity."""
        if isinstance(row, Mapping):  # keyed by input name, unless observations are dicts
            return not isinstance(self.layout, dict)
        if not _is_sequence(row) or len(row) != len(self):
            return False
        return all(not _is_sequence(cell) for cell in row)


def flatten_observation(observation: Any, layout: Layout) -> list[Any]:
    """Return the value of each input. Raise ProdsysError if `observation` does not fit `layout`."""
    if isinstance(layout, int | str):
        values: list[Any] = np.asarray(observation).ravel().tolist()
        if len(values) == layout:
            return values
        if isinstance(layout, str) and len(values) == 1:
            return _flatten_integer(values[0], *_parse_range(layout))
    elif isinstance(layout, list) and _is_sequence(observation) and len(observation) == len(layout):
        return [*chain.from_iterable(map(flatten_observation, observation, layout))]
    elif isinstance(layout, dict) and isinstance(observation, Mapping):
        members = {str(key): member for key, member in observation.items()}
        if absent := layout.keys() - members.keys():
            raise ProdsysError(f"the observation has no key {format_excerpt(min(absent))}")
        return [value for key in layout for value in flatten_observation(members[key], layout[key])]
    raise ProdsysError(
        f"the observation {format_excerpt(observation)} does not fit the layout "
        f"{format_excerpt(json.dumps(layout))}"
    )


def _flatten_integer(value: Any, first: int, last: int) -> list[int]:
    if type(value) is not int or not first <= value <= last:
        value = check_integer("observation", value, first, last)
    shifts = reversed(range(count_bits(last - first + 1)))
    return [(value - first) >> shift & 1 for shift in shifts] or [value]


def count_bits(value_count: int) -> int:
    """Return the number of bits that encode an integer, or 0 if it is one categorical input."""
    return (value_count - 1).bit_length() if value_count > MAX_CATEGORIES else 0


def format_layout(inputs: ObservationInputs) -> str:
    """Write the layout as the value of a setting. The backticks protect the keys of a dict."""
    return "`" + json.dumps([inputs.layout]).replace("`", r"\u0060") + "`"


def parse_layout(text: str) -> Layout:
    """Invert `format_layout`. The members are validated when an observation is flattened."""
    try:
        (layout,) = json.loads(parse_label(text))
    except (ValueError, TypeError, RecursionError):
        raise ProdsysError(
            f"expected a JSON list of one item, got {format_excerpt(text)}"
        ) from None
    return layout  # type: ignore[no-any-return]


def _is_sequence(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | Mapping)


@functools.lru_cache(maxsize=1024)
def _parse_range(layout: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})", layout)):
        raise ProdsysError(f"a layout's range must be first..last, got {format_excerpt(layout)}")
    return int(match[1]), int(match[2])
