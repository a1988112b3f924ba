"""Feature screening: a search for the sets of columns that predict the label jointly.

Each column is expanded into orthonormal *contrasts*, as in the analysis of variance: zero-mean
functions of its value. For a set of columns, the squared correlations between the label and the
products of their contrasts sum to the chi-squared statistic of their interaction, whether or not
any subset has an effect. The *order* of a set is its number of columns.

The search is a forward selection. For each order from 1 up:

1. Score many sets approximately, by matrix products: all sets if the budget allows it, and
   otherwise, by beam search, the best sets of the previous order with one more column.
2. Test the best sets exactly, with the Bonferroni correction.
3. Regress each significant set out of the label, so that it does not mask weaker ones.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc, ndtri

from prodsys.classifiers.decision_lists.binning import BinnedTable
from prodsys.classifiers.estimators.contrasts import (
    MAX_LEVELS,
    compute_contrasts,
    encode_labels,
    multiply_contrasts,
    whiten_rows,
)
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import Float32Array, FloatArray, IntArray

# The sample of rows that is screened.
_MAX_CELLS = 4_000_000  # rows times columns, within the next two limits
_MIN_ROWS = 2000
_MAX_ROWS = 20_000

# The approximate search. Budgets and costs count multiplications in a matrix product.
_MAX_ORDER = 5
_MAX_CONTRASTS = {2: 9, 3: 4, 4: 2, 5: 1}  # per column, by order
_BUDGETS = {2: 6e10, 3: 5e9, 4: 1e9, 5: 3e8}  # of an exhaustive search, by order
_EXTENDED_BUDGET_FACTOR = 12  # applies above order 2 while no significant set has been found
_BUDGET_EXPONENT = 3  # a budget is scaled by this power of the unexplained fraction of variance
_ELEMENTWISE_COST = 50  # of one elementwise multiplication
_BEAM_WIDTH = 40  # the number of sets that are extended, scaled by the unexplained fraction
_RETAINED_SET_COUNT = 120  # the number of best sets that one search returns
_BATCH_CELLS = 2**19  # the target size of the left operand of one matrix product
_MIN_BATCH_PRODUCTS = 256  # the least number of rows of that operand

# The exact tests.
_SIGNIFICANCE_LEVEL = 0.005  # for all sets of one order together
_MIN_ROWS_PER_CELL = 5  # of a set's contingency table, for the chi-squared approximation
_MAIN_EFFECT_COUNT = 300  # the number of best single columns that are tested
_CANDIDATE_COUNT = 60  # the number of best sets that are tested at each higher order
_MAX_REJECTIONS = 10  # consecutive ones, after which the remaining sets are not tested
_SCORE_MARGIN = 1.5  # a set whose z-score is this far below significance is not tested

ColumnSet = tuple[int, ...]


class _Resolution(NamedTuple):
    """The number of leading contrasts per column, and of leading rows, that a search uses."""

    contrast_count: int
    row_count: int


def select_columns(data: TrainingSet, max_count: float, rng: Generator) -> IntArray:
    """Return the indices of the columns with a significant main effect or interaction.

    The search ends early once it has more than `max_count` of them.
    """
    row_count = min(max(_MAX_CELLS // len(data.table.inputs), _MIN_ROWS), _MAX_ROWS)
    sample = data.sample_rows(row_count, rng)
    targets = encode_labels(sample.labels, data.class_count, rng)
    screen = _InteractionScreen(sample.table, targets, sample.weights)
    candidates = screen.select_main_effects()
    for order in range(2, min(_MAX_ORDER, len(data.table.inputs)) + 1):
        if len(screen.selected) <= max_count:
            candidates = screen.select_interactions(order, candidates)
    return np.array(sorted(screen.selected), dtype=np.int64)


class _InteractionScreen:
    """The state of the forward selection.

    Attributes
    ----------
    selected : set of int
        The columns of all accepted sets.
    contrasts : ndarray of shape (column_count, contrast_count, row_count)
        Each column's contrasts, padded with zeros.
    contrast_counts : ndarray of shape (column_count,)
        Their number without the padding.
    residuals : ndarray of shape (target_count, row_count)
        The encoded labels, whitened, with the accepted sets regressed out.
    unexplained_fraction : float
        The fraction of the labels' variance that the accepted sets leave unexplained.
    """

    def __init__(self, table: BinnedTable, targets: FloatArray, weights: FloatArray) -> None:
        self.table = table
        self.selected: set[int] = set()
        self.contrasts, self.contrast_counts = compute_contrasts(table)
        means = np.average(targets, axis=1, weights=weights, keepdims=True)
        self.residuals = whiten_rows((targets - means) * weights)
        self.unexplained_fraction = 1.0

    def select_main_effects(self) -> list[ColumnSet]:
        """Accept the significant columns; return all columns, in descending order of score."""
        target_count, row_count = self.residuals.shape
        sums = self.contrasts @ self.residuals.T.astype(np.float32)
        statistics = (sums**2).sum(axis=(1, 2)) / row_count
        scores = _standardize_statistics(statistics, self.contrast_counts * target_count)
        ranked: list[ColumnSet] = [(int(index),) for index in np.argsort(-scores, kind="stable")]

        # Contrasts cannot represent more than MAX_LEVELS categories, so one-hot encode those.
        has_many_categories = ~self.table.is_ordered & (self.table.bin_counts > MAX_LEVELS + 1)
        for index in np.flatnonzero(has_many_categories).tolist():
            codes = self.table.codes[index]
            one_hot = codes == np.unique(codes)[:, None]
            self._test_terms((index,), one_hot.astype(np.float64))
        for columns in ranked[:_MAIN_EFFECT_COUNT]:
            self._test_terms(columns, self._create_terms(columns, MAX_LEVELS))
        return ranked

    def select_interactions(self, order: int, subsets: list[ColumnSet]) -> list[ColumnSet]:
        """Accept the significant sets of `order` columns; return the best ones.

        `subsets` are the best sets of the previous order. Both lists descend by score.
        """
        _, contrast_count, row_count = self.contrasts.shape
        is_explained = not len(self.residuals) or self.unexplained_fraction <= 0
        if is_explained or not subsets or row_count < _MIN_ROWS_PER_CELL * 2**order:
            return []
        max_contrasts = min(contrast_count, _MAX_CONTRASTS[order])
        scores = self._score_sets(order, subsets, _Resolution(max_contrasts, row_count))
        ranked = sorted(scores, key=lambda columns: -scores[columns])

        min_score = -ndtri(self._get_significance_level(order)) - _SCORE_MARGIN
        rejection_count = 0
        for columns in ranked[:_CANDIDATE_COUNT]:
            if scores[columns] <= min_score or rejection_count == _MAX_REJECTIONS:
                break
            is_accepted = self._test_terms(columns, self._create_terms(columns, max_contrasts))
            rejection_count = 0 if is_accepted else rejection_count + 1
        return ranked

    def _score_sets(
        self, order: int, subsets: list[ColumnSet], full_resolution: _Resolution
    ) -> dict[ColumnSet, float]:
        """Return the approximate z-scores of the best sets of `order` columns.

        A beam search from `subsets` runs unless an exhaustive one fits at `full_resolution`.
        """
        scores: dict[ColumnSet, float] = {}
        affordable = self._plan_exhaustive_search(order, full_resolution.contrast_count)
        if affordable != full_resolution:
            beam = np.array(subsets[: math.ceil(_BEAM_WIDTH * self.unexplained_fraction)])
            scores |= self._score_extensions(beam, full_resolution, is_exhaustive=False)
        if affordable is not None:
            # The last column is in no subset, since only higher columns extend one.
            descending_columns = reversed(range(len(self.contrasts) - 1))
            all_subsets = np.array(list(itertools.combinations(descending_columns, order - 1)))
            scores |= self._score_extensions(all_subsets, affordable, is_exhaustive=True)
        return scores

    def _get_significance_level(self, order: int) -> float:
        """Return the level for one set of `order` columns, with the Bonferroni correction."""
        return _SIGNIFICANCE_LEVEL / math.comb(len(self.contrasts), order)

    def _plan_exhaustive_search(self, order: int, max_contrasts: int) -> _Resolution | None:
        """Return the highest resolution at which scoring all sets fits the budget, or None."""
        column_count, _, row_count = self.contrasts.shape
        budget = _BUDGETS[order]
        if order > 2 and not self.selected:
            budget *= _EXTENDED_BUDGET_FACTOR
        budget *= self.unexplained_fraction**_BUDGET_EXPONENT
        for contrast_count in range(max_contrasts, 0, -1):
            # The cost per row and target: each product over `order - 1` columns is formed
            # elementwise, and then multiplied with the contrasts of the columns that extend it.
            product_count = math.comb(column_count, order - 1) * contrast_count ** (order - 1)
            product_cost = column_count * contrast_count / order + _ELEMENTWISE_COST * order
            affordable_rows = int(budget / (product_count * product_cost * len(self.residuals)))
            if affordable_rows >= min(row_count, _MIN_ROWS):
                return _Resolution(contrast_count, min(affordable_rows, row_count))
        return None

    def _score_extensions(
        self, subsets: IntArray, resolution: _Resolution, *, is_exhaustive: bool
    ) -> dict[ColumnSet, float]:
        """Score the sets that add one column to a row of `subsets`; return the best ones.

        `subsets` has the shape (subset_count, order - 1). If `is_exhaustive`, its rows and the
        columns in each row descend, and only higher columns are added, so each set occurs once.
        """
        contrast_count, row_count = resolution
        contrasts = np.ascontiguousarray(self.contrasts[:, :contrast_count, :row_count])
        counts = np.minimum(self.contrast_counts, contrast_count)
        residuals = (self.residuals[:, :row_count] / math.sqrt(row_count)).astype(np.float32)
        products_per_subset = len(residuals) * contrast_count ** subsets.shape[1]
        products_per_batch = max(_BATCH_CELLS // row_count, _MIN_BATCH_PRODUCTS)
        batch_size = max(products_per_batch // products_per_subset, 1)

        best_sets, best_scores = [], []
        for start in range(0, len(subsets), batch_size):
            batch = subsets[start : start + batch_size]
            highest_columns = batch[:, 0]  # in an exhaustive search
            first_column = highest_columns.min() + 1 if is_exhaustive else 0
            added_columns = np.arange(first_column, len(contrasts))

            # The next three arrays have the shape (len(batch), len(added_columns)).
            statistics = _compute_statistics(residuals, contrasts, batch, first_column)
            degrees = len(residuals) * np.outer(counts[batch].prod(axis=1), counts[first_column:])
            scores = _standardize_statistics(statistics, degrees)
            if is_exhaustive:
                scores[added_columns <= highest_columns[:, None]] = -np.inf
            else:  # exclude the columns that the subset has already
                np.put_along_axis(scores, batch, -np.inf, axis=1)

            subset_indices, column_indices = _find_highest_scores(scores)
            best_sets.append(np.c_[batch[subset_indices], added_columns[column_indices]])
            best_scores.append(scores[subset_indices, column_indices])
        return _select_best_sets(np.concatenate(best_sets), np.concatenate(best_scores))

    def _create_terms(self, columns: ColumnSet, max_contrasts: int) -> FloatArray:
        """Return all products of the contrasts of `columns`, shape (term_count, row_count)."""
        terms = np.ones((1, self.contrasts.shape[2]))
        for index in columns:
            factors = self.contrasts[index, : min(self.contrast_counts[index], max_contrasts)]
            terms = (terms[:, None] * factors).reshape(-1, terms.shape[1])
        return terms

    def _test_terms(self, columns: ColumnSet, terms: FloatArray) -> bool:
        """Accept `columns` if `terms` explain a significant part of the residuals.

        This is a score test of the regression of the residuals on `terms`, which has the shape
        (term_count, row_count). Return whether `columns` were accepted.
        """
        target_count, row_count = self.residuals.shape
        basis = whiten_rows(terms)
        sums = self.residuals @ basis.T
        # The empirical variance is the larger one where a rare class meets a rare value.
        variances = np.maximum(self.residuals**2 @ basis.T**2, row_count)
        p_value = chdtrc(sums.size, (sums**2 / variances).sum()) if sums.size else 1
        if p_value >= self._get_significance_level(len(columns)):
            return False
        self.selected.update(columns)
        explained_fraction = (sums**2).sum() / row_count**2 / target_count
        self.unexplained_fraction *= 1 - explained_fraction
        self.residuals = whiten_rows(self.residuals - sums @ basis / row_count)
        return True


def _compute_statistics(
    residuals: Float32Array, contrasts: Float32Array, subsets: IntArray, first_column: int
) -> FloatArray:
    """Return the chi-squared statistic of each subset with each column from `first_column` on.

    The result has the shape (subset_count, column_count - first_column).
    """
    _, contrast_count, row_count = contrasts.shape
    # Correlate each product of a subset's contrasts with the contrasts of every added column.
    products = multiply_contrasts(residuals[None], contrasts, subsets).reshape(-1, row_count)
    sums = products @ contrasts[first_column:].reshape(-1, row_count).T
    # Sum the squares over the products, and then over the contrasts of each added column.
    squares = np.square(sums).reshape(len(subsets), -1, sums.shape[1]).sum(axis=1)
    by_contrast = np.array([squares[:, index::contrast_count] for index in range(contrast_count)])
    statistics: FloatArray = by_contrast.sum(axis=0)
    return statistics


def _find_highest_scores(scores: FloatArray) -> tuple[IntArray, ...]:
    """Return the row and column indices of the _CANDIDATE_COUNT highest `scores`, unordered."""
    count = min(_CANDIDATE_COUNT, scores.size)
    flat_indices = np.argpartition(-scores.ravel(), count - 1)[:count]
    return np.unravel_index(flat_indices, scores.shape)


def _select_best_sets(sets: IntArray, scores: FloatArray) -> dict[ColumnSet, float]:
    """Return the rows of `sets` with the highest finite `scores`, each as a sorted tuple."""
    best = np.argsort(-scores, kind="stable")[:_RETAINED_SET_COUNT]
    best = best[np.isfinite(scores[best])]
    return {tuple(sorted(sets[index].tolist())): scores[index] for index in best}


def _standardize_statistics(statistics: FloatArray, degrees: IntArray) -> FloatArray:
    """Convert chi-squared `statistics` with `degrees` of freedom to z-scores.

    By the Wilson-Hilferty approximation, the cube root of ``statistics / degrees`` is normal, with
    the variance ``2 / (9 * degrees)`` and a mean of 1 minus that variance.
    """
    variances = 2 / (9 * np.maximum(degrees, 1, dtype=np.float32, casting="unsafe"))
    mean_squares = 9 / 2 * variances * statistics  # statistics / degrees, in single precision
    scores = (np.cbrt(mean_squares) - 1 + variances) / np.sqrt(variances)
    return np.where(degrees > 0, scores, -np.inf)
