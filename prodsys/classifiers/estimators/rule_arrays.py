"""Rules on a binned table as arrays. Only the rules of the final model become `Clauses`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.conditions import Clauses
from prodsys.classifiers.decision_lists.binning import BinMask, BinnedTable
from prodsys.classifiers.decision_lists.cost_kernels import RowIndices
from prodsys.classifiers.decision_lists.coverage import CoverageBits
from prodsys.core.arrays import BoolArray, IntArray
from prodsys.core.kernels import inner, kernel

MAX_PREDICATES = 10  # in one rule
NO_COLUMN = -1


class RuleArrays(NamedTuple):
    """Rules whose conditions have up to `MAX_PREDICATES` predicates, each on its own column.

    Attributes
    ----------
    columns : ndarray of shape (rule_count, MAX_PREDICATES)
        The column of each predicate, padded at the end with `NO_COLUMN`.
    accepted : ndarray of shape (rule_count, MAX_PREDICATES, max_bin_count)
        The bins that each predicate accepts, padded with True.
    choices : ndarray of shape (rule_count,)
        The class index of each rule; 0 in regression.
    """

    columns: IntArray
    accepted: BoolArray
    choices: IntArray

    @classmethod
    def from_choices(cls, choices: NDArray[Any], table: BinnedTable) -> Self:
        """Return an unconditional rule for each of `choices`."""
        shape = len(choices), MAX_PREDICATES
        accepted = np.ones((*shape, table.max_bin_count), dtype=np.bool_)
        return cls(np.full(shape, NO_COLUMN), accepted, choices.astype(np.int64))

    @classmethod
    def from_rows(cls, choices: NDArray[Any], table: BinnedTable) -> Self:
        """Return a rule for each row, which accepts only its bin in each non-constant column.

        `table` must have at most `MAX_PREDICATES` such columns.
        """
        rules = cls.from_choices(choices, table)
        columns = np.flatnonzero(np.ptp(table.codes, axis=1))
        bins = np.arange(table.max_bin_count)
        rules.columns[:, : len(columns)] = columns
        rules.accepted[:, : len(columns)] = table.codes[columns].T[..., None] == bins
        return rules

    def select_rules(self, indices: IntArray | BoolArray | slice) -> "RuleArrays":
        """Return the rules at `indices`. For a slice, the result is a view."""
        return RuleArrays(self.columns[indices], self.accepted[indices], self.choices[indices])

    def map_columns(self, new_columns: IntArray) -> "RuleArrays":
        """Return the rules with each column ``k`` replaced by ``new_columns[k]``."""
        is_padding = self.columns == NO_COLUMN
        return self._replace(columns=np.where(is_padding, NO_COLUMN, new_columns[self.columns]))

    def count_predicates(self) -> IntArray:
        """Return the number of predicates of each rule."""
        return np.count_nonzero(self.columns != NO_COLUMN, axis=1)  # type: ignore[no-any-return]

    def find_distinct(self) -> tuple[IntArray, IntArray]:
        """Return the index of each distinct rule in order, and each rule's index among those."""
        # A rule's key is its choice and its predicates in column order, as bytes.
        order = self.columns.argsort(axis=1, kind="stable")
        packed = np.packbits(self.accepted, axis=2)[np.arange(len(order))[:, None], order]
        integers = np.c_[self.choices, np.sort(self.columns, axis=1)]
        keys = np.hstack([integers.view(np.uint8), packed.reshape(len(order), -1)])
        indices: dict[bytes, int] = {}
        inverse = np.array([indices.setdefault(key.tobytes(), len(indices)) for key in keys])
        return np.unique(inverse, return_index=True)[1], inverse

    def compute_coverage(self, table: BinnedTable) -> CoverageBits:
        """Return the bitset of the rows of `table` that each rule matches."""
        row_count = table.codes.shape[1]
        coverage = np.zeros((len(self.choices), row_count // 64 + 1), dtype=np.int64)
        _fill_coverage(self, table.codes, np.empty(row_count, dtype=np.uint32), coverage)
        return coverage

    def to_bin_mask(self, rule: int, table: BinnedTable) -> BinMask:
        """Return the condition of one rule as a mask over all columns."""
        bin_mask, is_used = table.create_full_mask(), self.columns[rule] != NO_COLUMN
        bin_mask[self.columns[rule, is_used]] = self.accepted[rule, is_used]
        return bin_mask

    def to_conditions(self, table: BinnedTable) -> list[Clauses]:
        """Return the conditions, with their clauses in column order."""
        rules, slots = np.nonzero(self.columns != NO_COLUMN)
        order = np.lexsort((self.columns[rules, slots], rules))
        rules, slots = rules[order], slots[order]
        clauses = table.create_clauses(self.columns[rules, slots], self.accepted[rules, slots])
        stops = self.count_predicates().cumsum().tolist()
        return [Clauses(clauses[start:stop]) for start, stop in pairwise([0, *stops])]


def concatenate_rules(parts: Sequence[RuleArrays]) -> RuleArrays:
    """Return the rules of all `parts`, in order."""
    return RuleArrays(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _fill_coverage(
    rules: RuleArrays, codes: NDArray[np.uint16], buffer: RowIndices, coverage: CoverageBits
) -> None:
    for rule in range(len(coverage)):
        for row in find_matched_rows(rules, rule, codes, buffer):
            coverage[rule, row >> 6] |= 1 << (row & 63)


@inner
def find_matched_rows(
    rules: RuleArrays, rule: int, codes: NDArray[np.uint16], buffer: RowIndices
) -> RowIndices:
    """Return the rows that `rule` matches, as a slice of `buffer` (row_count,)."""
    count = len(buffer)
    for row in range(count):
        buffer[row] = row
    for slot in range(MAX_PREDICATES):
        column = rules.columns[rule, slot]
        if column != NO_COLUMN:
            count = filter_rows(buffer[:count], codes[column], rules.accepted[rule, slot])
    return buffer[:count]


@inner
def add_predicate(rules: RuleArrays, rule: int, column: int, accepted: BoolArray) -> None:
    """Restrict `rule` to the `accepted` bins of `column`. The rule must have a free slot."""
    slot = 0
    while rules.columns[rule, slot] != NO_COLUMN and rules.columns[rule, slot] != column:
        slot += 1
    rules.columns[rule, slot] = column
    for code in range(len(accepted)):
        rules.accepted[rule, slot, code] &= accepted[code]


@inner
def filter_rows(rows: RowIndices, codes: NDArray[np.uint16], accepted: BoolArray) -> int:
    """Move the `rows` whose bins are `accepted` to the front, and return their count."""
    count = 0
    for row in rows:
        rows[count] = row
        count += accepted[codes[row]]
    return count
