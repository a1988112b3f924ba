"""Rule discovery by gradient boosting: each new rule fits the residuals of the earlier ones.

The method is Friedman's gradient boosting with Newton steps, and with one rule in place of a tree.
A rule's direction is the class whose vote it raises or, in regression, 0 if it raises the estimate
and 1 if it lowers it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.decision_lists.cost_kernels import (
    BinnedRows,
    RowIndices,
    find_best_predicate,
)
from prodsys.classifiers.estimators.rule_arrays import (
    MAX_PREDICATES,
    NO_COLUMN,
    RuleArrays,
    add_predicate,
    filter_rows,
    find_matched_rows,
)
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import RngState, next_below, next_uniform

_LEARNING_RATE = 0.3
_MAX_STEP = 3.0  # before the learning rate
_SAMPLE_SIZE = 1200  # the expected number of rows that select one rule
_MAX_SAMPLING_PROBABILITY = 0.7
_RIDGE_ROW_COUNT = 8.0  # the L2 penalty on a step, as a number of average sampled rows
_CANDIDATE_FACTOR = 1.5  # columns tried per predicate, times the square root of the column count
_MIN_GAIN_FACTOR = 1.02  # justifies another predicate
_MAX_EXPONENTIAL_SUM = 1e100  # beyond it a row's softmax terms are renormalized, to avoid overflow


class BoostedModel(NamedTuple):
    """The training rows' labels and weights, and the outputs of the rules so far.

    `outputs` has the terms of each row's softmax, shape (class_count, row_count), and `totals`
    their sums. In regression, the only row of `outputs` has the estimates.
    """

    labels: FloatArray
    weights: FloatArray
    is_regression: bool
    outputs: FloatArray
    totals: FloatArray

    @classmethod
    def from_baseline(cls, data: TrainingSet) -> Self:
        """Return the model without rules."""
        baseline = np.exp(data.compute_baseline()) if data.class_count else np.zeros(1)
        outputs = np.outer(baseline, np.ones(len(data.labels)))
        return cls(data.labels, data.weights, not data.class_count, outputs, outputs.sum(axis=0))

    def compute_errors(self) -> FloatArray:
        """Return each row's probability of a wrong class, or its absolute error up to 1."""
        if self.is_regression:
            return np.minimum(abs(self.outputs[0] - self.labels), 1)  # type: ignore[no-any-return]
        true_terms = self.outputs[self.labels.astype(np.int64), np.arange(len(self.labels))]
        return np.maximum(1 - true_terms / self.totals, 0)


class BoostingWorkspace(NamedTuple):
    """Scratch arrays. A gradient is the negative first derivative of a row's loss."""

    gradients: FloatArray  # for each row
    hessians: FloatArray
    rows: RowIndices
    sample_gradients: FloatArray  # for each sampled row, divided by its sampling probability
    sample_hessians: FloatArray
    bin_gradients: FloatArray  # for each bin of one column
    bin_hessians: FloatArray
    bin_gains: FloatArray
    accepted: BoolArray
    best_accepted: BoolArray

    @classmethod
    def allocate(cls, row_count: int, bin_count: int) -> Self:
        """Return uninitialized arrays."""
        return cls(
            gradients=np.empty(row_count),
            hessians=np.empty(row_count),
            rows=np.empty(row_count, dtype=np.uint32),
            sample_gradients=np.empty(row_count),
            sample_hessians=np.empty(row_count),
            bin_gradients=np.empty(bin_count),
            bin_hessians=np.empty(bin_count),
            bin_gains=np.empty(bin_count),
            accepted=np.empty(bin_count, dtype=np.bool_),
            best_accepted=np.empty(bin_count, dtype=np.bool_),
        )


@kernel
def boost_rules(
    rules: RuleArrays,
    directions: IntArray,
    table: BinnedRows,
    model: BoostedModel,
    workspace: BoostingWorkspace,
    rng_state: RngState,
) -> None:
    """Grow the conditions of the unconditional `rules` in turn, and add each rule to `model`."""
    for rule in range(len(directions)):
        _compute_derivatives(model, directions[rule], workspace)
        rows = _sample_rows(workspace, rng_state)
        ridge, penalty = _compute_regularization(rows, workspace)

        # Add one predicate at a time, and drop the sampled rows that it rejects.
        for _ in range(MAX_PREDICATES):
            column = _choose_predicate(table, rows, ridge, penalty, workspace, rng_state)
            if column == NO_COLUMN:
                break
            accepted = workspace.best_accepted[: table.bin_counts[column]]
            add_predicate(rules, rule, column, accepted)
            rows = rows[: filter_rows(rows, table.codes[column], accepted)]

        # The Newton step is computed on all rows, not on the sample.
        rows = find_matched_rows(rules, rule, table.codes, workspace.rows)
        gradient, hessian = _sum_derivatives(workspace.gradients, workspace.hessians, rows)
        step = min(max(gradient, 0.0) / (hessian + ridge), _MAX_STEP)
        _add_step(model, directions[rule], rows, _LEARNING_RATE * step)


@inner
def _compute_derivatives(model: BoostedModel, direction: int, workspace: BoostingWorkspace) -> None:
    """Set the derivatives of the squared error or the log loss along `direction`."""
    gradients, hessians = workspace.gradients, workspace.hessians
    labels, weights = model.labels, model.weights
    if model.is_regression:
        sign = -1.0 if direction else 1.0
        for row in range(len(labels)):
            gradients[row] = sign * weights[row] * (labels[row] - model.outputs[0, row])
            hessians[row] = weights[row]
    else:
        terms, totals = model.outputs[direction], model.totals
        for row in range(len(labels)):
            probability = min(terms[row] / totals[row], 1.0)
            gradients[row] = weights[row] * ((labels[row] == direction) - probability)
            hessians[row] = weights[row] * probability * (1 - probability)


@inner
def _add_step(model: BoostedModel, direction: int, rows: RowIndices, step: float) -> None:
    """Move the votes or estimates of `rows` by `step` along `direction`."""
    outputs, totals = model.outputs, model.totals
    if model.is_regression:
        for row in rows:
            outputs[0, row] += -step if direction else step
        return
    growth = math.expm1(step)
    for row in rows:
        totals[row] += growth * outputs[direction, row]
        outputs[direction, row] *= 1 + growth
        if totals[row] > _MAX_EXPONENTIAL_SUM:
            for class_index in range(len(outputs)):
                outputs[class_index, row] /= totals[row]
            totals[row] = 1.0


@inner
def _sample_rows(workspace: BoostingWorkspace, rng_state: RngState) -> RowIndices:
    """Return an importance sample of the rows, and set their weighted derivatives."""
    gradients, hessians, rows = workspace.gradients, workspace.hessians, workspace.rows
    total = 1e-200  # never 0, as it is a divisor
    for row in range(len(rows)):
        total += abs(gradients[row]) + hessians[row]
    factor, count = _SAMPLE_SIZE / total, 0
    for row in range(len(rows)):
        probability = min(factor * (abs(gradients[row]) + hessians[row]), _MAX_SAMPLING_PROBABILITY)
        if next_uniform(rng_state) < probability:
            workspace.sample_gradients[row] = gradients[row] / probability
            workspace.sample_hessians[row] = hessians[row] / probability
            rows[count] = row
            count += 1
    return rows[:count]


@inner
def _compute_regularization(rows: RowIndices, workspace: BoostingWorkspace) -> tuple[float, float]:
    """Return the L2 penalty on a step, and the penalty on a predicate: one typical gradient."""
    hessian, square_sum = 0.0, 0.0
    for row in rows:
        hessian += workspace.sample_hessians[row]
        square_sum += workspace.sample_gradients[row] * workspace.sample_gradients[row]
    ridge = _RIDGE_ROW_COUNT * hessian / (len(rows) + 1) + 1e-9
    return ridge, math.sqrt(square_sum / (len(rows) + 1))


@inner
def _sum_derivatives(
    gradients: FloatArray, hessians: FloatArray, rows: RowIndices
) -> tuple[float, float]:
    gradient, hessian = 0.0, 0.0
    for row in rows:
        gradient += gradients[row]
        hessian += hessians[row]
    return gradient, hessian


@inner
def _choose_predicate(
    table: BinnedRows,
    rows: RowIndices,
    ridge: float,
    penalty: float,
    workspace: BoostingWorkspace,
    rng_state: RngState,
) -> int:
    """Set `best_accepted` to the best predicate on a few random columns, and return its column.

    Twice as many columns are tried if none of the first has a gain; then the result is `NO_COLUMN`.
    The gain of a Newton step is ``gradient**2 / (hessian + ridge)``.
    """
    bin_gradients, bin_hessians = workspace.bin_gradients, workspace.bin_hessians
    bin_gains, accepted = workspace.bin_gains, workspace.accepted
    gradient, hessian = _sum_derivatives(
        workspace.sample_gradients, workspace.sample_hessians, rows
    )
    step = max(gradient, 0.0) / (hessian + ridge)
    best_gain, best_column = _MIN_GAIN_FACTOR * gradient * step, NO_COLUMN
    candidate_count = int(_CANDIDATE_FACTOR * math.sqrt(len(table.codes)))
    for attempt in range(2 * candidate_count):
        if attempt >= candidate_count and best_column != NO_COLUMN:
            break
        column = next_below(rng_state, len(table.codes))
        size = table.bin_counts[column]
        _fill_histogram(table.codes[column], size, rows, workspace)

        # A bin adds to the gain if its own step is over half the rule's. A higher cutoff gives a
        # more balanced split.
        cutoff = step * (0.5 + 0.5 * next_uniform(rng_state))
        for code in range(size):
            bin_gains[code] = bin_gradients[code] - cutoff * bin_hessians[code]
        find_best_predicate(bin_gains[:size], table.is_ordered[column], penalty, accepted)

        # The gain keeps the gradient's sign, since only a positive step is useful.
        gradient, hessian = 0.0, 0.0
        for code in range(size):
            gradient += accepted[code] * bin_gradients[code]
            hessian += accepted[code] * bin_hessians[code]
        gain = gradient * abs(gradient) / (hessian + ridge)
        if gain > best_gain:
            best_gain, best_column = gain, column
            for code in range(size):
                workspace.best_accepted[code] = accepted[code]
    return best_column


@inner
def _fill_histogram(
    codes: NDArray[np.uint16], bin_count: int, rows: RowIndices, workspace: BoostingWorkspace
) -> None:
    """Sum the derivatives of the sampled `rows` by their bin in `codes`."""
    for code in range(bin_count):
        workspace.bin_gradients[code] = workspace.bin_hessians[code] = 0.0
    for row in rows:
        workspace.bin_gradients[codes[row]] += workspace.sample_gradients[row]
        workspace.bin_hessians[codes[row]] += workspace.sample_hessians[row]
