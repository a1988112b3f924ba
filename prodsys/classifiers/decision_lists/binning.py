"""Discretization of a table, so that the best predicate can be found from histograms."""

import copy
import functools
import math
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.classifiers.decision_lists.cost_kernels import BinnedRows
from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.environments.features import Inputs

MAX_THRESHOLDS = 1000  # per input

# Shape (input_count, max_bin_count): the bins of each input that a condition accepts.
BinMask = BoolArray


class BinnedTable:
    """A table whose cells are bin indices.

    Bin 0 is a missing value. The others are the categories, or the intervals between `thresholds`.
    """

    def __init__(
        self, inputs: Inputs, rows: FloatArray, max_thresholds: int = MAX_THRESHOLDS
    ) -> None:
        self.inputs = inputs
        self.is_ordered = np.array([not feature.categories for feature in inputs])
        # Categories get their own indices as thresholds, so that each has one bin.
        self.thresholds = [
            np.arange(len(feature.categories) - 1.0)
            if feature.categories
            else compute_thresholds(values, max_thresholds)
            for feature, values in zip(inputs, rows.T, strict=True)
        ]
        self.bin_counts = np.array([len(thresholds) + 2 for thresholds in self.thresholds])
        self.codes: NDArray[np.uint16] = np.empty(rows.shape[::-1], dtype=np.uint16)
        for codes, thresholds, values in zip(self.codes, self.thresholds, rows.T, strict=True):
            codes[:] = np.where(np.isnan(values), 0, 1 + np.searchsorted(thresholds, values))
        self.max_bin_count = int(self.bin_counts.max())

    @property
    def arrays(self) -> BinnedRows:
        """The table as an argument for kernels."""
        return BinnedRows(self.codes, self.bin_counts, self.is_ordered)

    def with_codes(self, codes: NDArray[np.uint16]) -> "BinnedTable":
        """Return a table of the same bins with other rows, shape (input_count, row_count)."""
        table = copy.copy(self)
        table.codes = np.ascontiguousarray(codes)
        return table

    def select_columns(self, indices: IntArray) -> "BinnedTable":
        """Return the columns at `indices`. `max_bin_count` is unchanged."""
        table = self.with_codes(self.codes[indices])
        table.inputs = Inputs(self.inputs[index] for index in indices)
        table.thresholds = [self.thresholds[index] for index in indices]
        table.bin_counts, table.is_ordered = self.bin_counts[indices], self.is_ordered[indices]
        return table

    def create_full_mask(self) -> BinMask:
        """Return a mask that accepts every row."""
        return np.ones((len(self.inputs), self.max_bin_count), dtype=np.bool_)

    def to_bin_mask(self, clauses: Clauses) -> BinMask:
        """Return the smallest mask that contains the condition `clauses`."""
        bin_mask = self.create_full_mask()
        for clause in clauses:
            index = self.inputs.positions[clause.name]
            accepted = bin_mask[index, : self.bin_counts[index]]
            if self.is_ordered[index]:
                low, high = 1 + np.searchsorted(self.thresholds[index], [clause.low, clause.high])
                accepted[:low] = accepted[high + 1 :] = False
                # On a numeric input, a clause with categories accepts no number.
                accepted &= clause.categories is None
            else:
                accepted[1:] = [*map(clause.matches, self.inputs[index].categories)]
            accepted[0] = clause.missing
        return bin_mask

    def to_clauses(self, bin_mask: BinMask) -> Clauses:
        """Return the condition that accepts exactly the bins of `bin_mask`."""
        tested = np.flatnonzero(~bin_mask.all(axis=1))
        return Clauses(self.create_clauses(tested, bin_mask[tested]))

    def create_clauses(self, indices: IntArray, accepted: BoolArray) -> list[Clause]:
        """Return a clause for each of the inputs `indices`, from its row of `accepted` bins."""
        create_clause = functools.cache(self._create_clause)  # rules share many predicates
        return [*map(create_clause, indices.tolist(), map(np.ndarray.tobytes, accepted))]

    def _create_clause(self, index: int, accepted: bytes) -> Clause:
        """`accepted` is a row of a `BinMask`, as bytes, which are faster to search."""
        feature, thresholds = self.inputs[index], self.thresholds[index]
        missing, present = bool(accepted[0]), accepted[1 : len(thresholds) + 2]
        first, last = present.find(True), present.rfind(True)
        if feature.categories or first < 0:
            names = frozenset(compress(feature.categories, present))
            return Clause(feature.name, categories=names, missing=missing)
        # Bin k of `present` holds the values in (thresholds[k - 1], thresholds[k]].
        low = math.nextafter(thresholds.item(first - 1), math.inf) if first else -math.inf
        high = thresholds.item(last) if last < len(thresholds) else math.inf
        return Clause(feature.name, low, high, missing=missing)


def compute_thresholds(values: FloatArray, max_thresholds: int) -> FloatArray:
    """Return round numbers between adjacent values. Each is the upper bound of a bin."""
    distinct = np.unique(values[~np.isnan(values)])
    # Use every gap between distinct values, or `max_thresholds` gaps evenly spaced in rank.
    gap_count = max(len(distinct) - 1, 0)
    gap_indices = np.linspace(0, gap_count - 1, min(gap_count, max_thresholds)).round().astype(int)
    return round_midpoints(distinct[gap_indices], distinct[gap_indices + 1])


def round_midpoints(below: FloatArray, above: FloatArray) -> FloatArray:
    """Return a number with few digits near the middle of each interval [below, above)."""
    with np.errstate(all="ignore"):
        # Round to the largest power of ten within the gap. Negative powers are inexact as floats.
        exponents = np.floor(np.log10(above - below) + 1e-6)
        multiplier, divisor = 10.0 ** np.maximum(-exponents, 0), 10.0 ** np.maximum(exponents, 0)
        scaled = (below / 2 + above / 2) * multiplier / divisor
        thresholds = np.ceil(scaled - 0.501) * divisor / multiplier + 0.0  # a half rounds down
    return np.where((below <= thresholds) & (thresholds < above), thresholds, below)
