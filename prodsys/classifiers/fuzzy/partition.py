"""The linguistic terms that partition each range, and their encoding as bit masks."""

import re
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.notation import parse_count, parse_numbers
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.features import Inputs

MAX_SETS = 31

_DEFAULT_NAMES = {  # an even count omits "medium"
    3: ("low", "medium", "high"),
    5: ("lowest", "low", "medium", "high", "highest"),
    7: ("lowest", "lower", "low", "medium", "high", "higher", "highest"),
}
_RESERVED_WORDS = ("missing", "and")


class SetUnion(tuple[str, ...]):
    """The names of one or more fuzzy sets: the result of a rule."""

    def __str__(self) -> str:
        return self[0] if len(self) == 1 else f"{{{', '.join(self)}}}"


class FuzzyPartition(tuple[str, ...]):
    """The names of the sets, in ascending order. Bit ``k`` of a mask denotes set ``k``."""

    @classmethod
    def from_spec(cls, sets: Any) -> Self:
        """Create a partition from a count, or from names in an iterable or a string."""
        if isinstance(sets, str):
            sets = parse_count(sets) if sets.isdecimal() else split_set_names(sets)
        if not isinstance(sets, Iterable):
            count = check_integer("sets", sets, 2, MAX_SETS)
            names = _DEFAULT_NAMES.get(count | 1, [f"set{index + 1}" for index in range(count)])
            sets = [name for name in names if count % 2 or name != "medium"]
        partition = cls(str(name).lower() for name in sets)
        check_integer("the number of sets", len(partition), 2, MAX_SETS)
        for name in partition:
            if not name.isidentifier() or partition.count(name) > 1 or name in _RESERVED_WORDS:
                raise ProdsysError(
                    f"sets must be distinct, unreserved words; {format_excerpt(name)} is not"
                )
        return partition

    def encode_union(self, names: Iterable[str]) -> int:
        """Return the mask of the named sets."""
        lowercase = {name.lower() for name in names}
        if unknown := lowercase.difference(self):
            raise make_unknown_name_error("set", min(unknown), self)
        return sum(1 << self.index(name) for name in lowercase)

    def decode_union(self, mask: int) -> SetUnion:
        """Return the names of the sets in `mask`."""
        return SetUnion(name for index, name in enumerate(self) if mask >> index & 1)

    def encode_condition(self, condition: Clauses, inputs: Inputs) -> list[int]:
        """Return one mask per input, with 0 for an input that `condition` does not test."""
        masks = [0] * len(inputs)
        for clause in condition:
            if clause.name not in inputs.positions:
                raise make_unknown_name_error("input", clause.name, inputs.positions)
            if masks[index := inputs.positions[clause.name]]:
                raise ProdsysError(f"the input {format_excerpt(clause.name)} is tested twice")
            masks[index] = self.encode_union(clause.categories or ())
        return masks

    def decode_condition(self, masks: Iterable[int], inputs: Inputs) -> Clauses:
        """Invert `encode_condition`."""
        return Clauses(
            Clause(name, categories=frozenset(self.decode_union(mask)))
            for name, mask in zip(inputs.positions, masks, strict=True)
            if mask
        )


def split_set_names(text: str) -> list[str]:
    """Split a list of names at whitespace, commas, semicolons and braces."""
    return re.findall(r"[^\s,;{}]+", text)


def get_input_bounds(inputs: Inputs) -> FloatArray:
    """Return the ranges of `inputs`, with shape (input_count, 2). All must be numeric."""
    if not inputs:
        raise ProdsysError("fuzzy rules need an [inputs] section, with lines like `x in [0, 1]`")
    for feature in inputs:
        if feature.categories or feature.bit:
            name = format_excerpt(feature.name)
            raise ProdsysError(f"fuzzy inputs must be numeric; {name} is not")
    return np.array([(feature.low, feature.high) for feature in inputs])


def parse_range(name: str, value: Any) -> tuple[float, float]:
    """Validate a ``(low, high)`` pair, given as numbers or as text."""
    bounds = parse_numbers(value) if isinstance(value, str) else value
    if np.shape(bounds) != (2,):
        raise ProdsysError(f"{name} must be two numbers, low and high, not {format_excerpt(value)}")
    low = check_real(f"the lower bound of {name}", bounds[0], -1e150)
    return low, check_real(f"the upper bound of {name}", bounds[1], low, 1e150)
