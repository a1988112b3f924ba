"""The weighted rows that a fit learns from."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.decision_lists.binning import BinnedTable
from prodsys.core.arrays import BoolArray, FloatArray, IntArray

_PRIOR_WEIGHT = 0.01  # added to each class, so that an absent one has a finite log prior
_MAX_TRUTH_TABLE_ROWS = 32  # a larger table is cross-validated, as it may be noisy


class TrainingSet(NamedTuple):
    """Binned rows with their labels and weights.

    A label is a class index or, if `class_count` is 0, a standardized number.
    """

    table: BinnedTable
    labels: FloatArray
    weights: FloatArray
    class_count: int

    @property
    def is_regression(self) -> bool:
        """Whether the labels are numbers instead of class indices."""
        return not self.class_count

    @property
    def is_truth_table(self) -> bool:
        """Whether the rows are all combinations of two-valued columns, once each, with classes."""
        codes, row_count = self.table.codes, len(self.labels)
        if self.is_regression or row_count > _MAX_TRUTH_TABLE_ROWS:
            return False
        # A constant column is ignored.
        value_counts = [len(set(column)) for column in codes.tolist()]
        distinct_row_count = np.unique(codes, axis=1).shape[1]
        return max(value_counts) == 2 and math.prod(value_counts) == distinct_row_count == row_count

    def select_rows(self, indices: IntArray | BoolArray) -> "TrainingSet":
        """Return the rows at `indices`, which may be a mask."""
        table = self.table.with_codes(self.table.codes[:, indices])
        return TrainingSet(table, self.labels[indices], self.weights[indices], self.class_count)

    def sample_rows(self, max_count: int, rng: Generator) -> "TrainingSet":
        """Return at most `max_count` random rows, in random order."""
        return self.select_rows(rng.permutation(len(self.labels))[:max_count])

    def compute_baseline(self) -> FloatArray:
        """Return the votes of a model without rules: the log class priors, or the mean label 0."""
        if self.is_regression:
            return np.zeros(1)
        totals = np.bincount(self.labels.astype(np.int64), self.weights, self.class_count)
        return np.log((totals + _PRIOR_WEIGHT) / totals.sum())  # type: ignore[no-any-return]
