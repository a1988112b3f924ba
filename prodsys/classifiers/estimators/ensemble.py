"""A weighted ensemble of rules, and the fit of its weights and values to a table."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.special import softmax

from prodsys.classifiers.decision_lists.coverage import (
    CoverageBits,
    scatter_over_rows,
    sum_over_rows,
)
from prodsys.classifiers.estimators.lbfgs import minimize_nonnegative
from prodsys.classifiers.estimators.rule_arrays import RuleArrays, concatenate_rules
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, FloatArray, IntArray

_MAX_ITERATIONS = 40
_LARGE_ROW_COUNT = 30_000  # from which warm starts make up for half as many iterations
_RIDGE = 8.0  # the L2 penalty for a rule of average coverage, at a regularization of 1
_DAMPING = 0.35  # of the least-squares fit, at a regularization of 1
_INTERCEPT_RIDGE = 0.1  # the L2 penalty for the unconditional rules
_ROWS_PER_UNIT_CURVATURE = 20  # the log loss has a second derivative of about 1/20 per row
_MIN_VARIANCE = 0.01  # of a rule's labels
_PRIOR_VARIANCE = 0.5  # the same; it counts as one row


class RuleEnsemble(NamedTuple):
    """Rules as parallel arrays, starting with an unconditional rule for each class.

    `coverage` refers to the rows of a `TrainingSet`. Only a regression ensemble has `values`.
    """

    rules: RuleArrays
    coverage: CoverageBits
    weights: FloatArray
    values: FloatArray | None = None

    @classmethod
    def from_rules(cls, parts: list[RuleArrays], data: TrainingSet) -> Self:
        """Return an unfitted ensemble of the distinct rules of `parts`, in their order."""
        default_rules = RuleArrays.from_choices(np.arange(data.class_count or 1), data.table)
        rules = concatenate_rules([default_rules, *parts])
        rules = rules.select_rules(rules.find_distinct()[0])
        return cls(rules, rules.compute_coverage(data.table), np.zeros(len(rules.choices)))

    def select_rules(self, indices: IntArray | BoolArray) -> "RuleEnsemble":
        """Return the rules at `indices`, which may be a mask."""
        values = None if self.values is None else self.values[indices]
        rules = self.rules.select_rules(indices)
        return RuleEnsemble(rules, self.coverage[indices], self.weights[indices], values)

    def compute_votes(self, row_count: int) -> FloatArray:
        """Return the votes, shape (class_count, row_count), or the estimates as one such row."""
        votes = self._scatter(self.weights, row_count)
        if self.values is None:
            return votes
        return self._scatter(self.weights * self.values, row_count) / votes

    def sum_over_matches(self, values: FloatArray) -> FloatArray:
        """Return each rule's sum of `values`, shape (row_count,), over the rows that it matches."""
        return sum_over_rows(self.coverage, np.zeros_like(self.rules.choices), values[None])

    def fit(
        self, data: TrainingSet, regularization: float, ridge_factors: FloatArray | float = 1.0
    ) -> "RuleEnsemble":
        """Return the fitted ensemble. `ridge_factors` scale the penalty on each rule's weight."""
        if data.class_count:
            return self._fit_weights(data, regularization * ridge_factors)
        return self._fit_values(data, regularization)

    def _fit_weights(self, data: TrainingSet, regularization: FloatArray | float) -> "RuleEnsemble":
        """Fit non-negative ridge logistic regression, starting from the current weights."""
        row_count = len(data.labels)
        true_cells = data.labels.astype(np.int64), np.arange(row_count)

        # A rule's penalty grows with the square root of its coverage.
        sizes = self.sum_over_matches(data.weights)
        ridges = _RIDGE * regularization * np.sqrt((1 + sizes) / sizes.mean())
        ridges[: data.class_count] = _INTERCEPT_RIDGE
        scales = (ridges + sizes / _ROWS_PER_UNIT_CURVATURE) ** -0.5  # a diagonal preconditioner

        def compute_loss_and_gradient(scaled: FloatArray) -> tuple[float, FloatArray]:
            """Return the penalized log loss and its gradient, in preconditioned variables."""
            weights = scaled * scales
            votes = self._scatter(weights, row_count)
            votes -= votes.max(axis=0)

            # In place, the votes become weighted residuals: the softmax minus the class indicator.
            true_votes, residuals = votes[true_cells], np.exp(votes, out=votes)
            totals = residuals.sum(axis=0)
            residuals *= data.weights / totals
            residuals[true_cells] -= data.weights

            loss = ridges @ weights**2 / 2 + data.weights @ (np.log(totals) - true_votes)
            gradient = (
                sum_over_rows(self.coverage, self.rules.choices, residuals) + ridges * weights
            )
            return loss, gradient * scales

        iteration_count = _MAX_ITERATIONS if row_count < _LARGE_ROW_COUNT else _MAX_ITERATIONS // 2
        scaled = minimize_nonnegative(
            compute_loss_and_gradient, self.weights / scales, iteration_count
        )
        return self._replace(weights=scaled * scales)

    def _fit_values(self, data: TrainingSet, regularization: float) -> "RuleEnsemble":
        """Set inverse-variance weights, and the rules' means corrected by ridge regression."""
        labels, row_count, root_weights = data.labels, len(data.labels), np.sqrt(data.weights)

        # Each rule starts with the mean of its labels. Precise and specific rules weigh more.
        covered = self.sum_over_matches(data.weights)
        sizes = np.maximum(covered, 1e-9)
        means = self.sum_over_matches(data.weights * labels) / sizes
        variances = self.sum_over_matches(data.weights * labels**2) / sizes - means**2
        variances = variances + _MIN_VARIANCE + _PRIOR_VARIANCE / sizes
        weights = (covered > 0) / variances / np.sqrt(sizes)

        # A row's estimate is the weighted mean of its rules' values, which is linear in them.
        # `scales` is a diagonal preconditioner for that system.
        total_weights = self._scatter(weights, row_count)[0]
        scales = (weights * self.sum_over_matches(data.weights / total_weights) + 1e-12) ** -0.5

        def predict_rows(values: FloatArray) -> FloatArray:
            """Return each row's estimate, times the square root of the row's weight."""
            return root_weights * self._scatter(weights * values, row_count)[0] / total_weights  # type: ignore[no-any-return]

        # Fit corrections to the means by damped least squares, given the operator and its adjoint.
        design_matrix = LinearOperator(
            (row_count, len(weights)),
            lambda updates: predict_rows(scales * updates),
            lambda errors: (
                weights * scales * self.sum_over_matches(root_weights * errors / total_weights)
            ),
            dtype=np.float64,
        )
        updates = lsqr(
            design_matrix,
            root_weights * labels - predict_rows(means),
            damp=_DAMPING * regularization**0.5,
            iter_lim=_MAX_ITERATIONS,
            atol=1e-3,
        )[0]
        return self._replace(weights=weights, values=means + scales * updates)

    def _scatter(self, amounts: FloatArray, row_count: int) -> FloatArray:
        """Return the sum of the matching rules' `amounts`, shape (choice_count, row_count)."""
        totals = np.zeros((self.rules.choices.max() + 1, row_count))
        scatter_over_rows(self.coverage, self.rules.choices, amounts, totals)
        return totals


def compute_probabilities(votes: FloatArray) -> FloatArray:
    """Return the softmax of `votes`, shape (row_count, class_count). Rounding preserves ties."""
    return softmax(np.nan_to_num(votes).round(9), axis=1)  # type: ignore[no-any-return]
