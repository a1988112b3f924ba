"""Rule discovery by covering: a rule for a given row is its path in a randomized decision tree.

Only that path is grown. On a bootstrap sample, it repeatedly adds the split with the largest
reduction in variance among a few random columns, and keeps the side of the given row.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from prodsys.classifiers.decision_lists.cost_kernels import MISSING_BIN, BinnedRows, RowIndices
from prodsys.classifiers.estimators.rule_arrays import (
    NO_COLUMN,
    RuleArrays,
    add_predicate,
    filter_rows,
)
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import RngState, next_below, next_bits, next_uniform

_MAX_SAMPLE_SIZE = 20_000  # rows sampled for one rule
_SPLIT_SAMPLE_SIZE = 600  # rows that select a split, or more until `_MIN_MINORITY_COUNT` is met
_MIN_MINORITY_COUNT = 60  # of those rows, with the rarer of the two class targets
_CLASS_GROUPING_PROBABILITY = 0.6  # that a split groups random classes
_STOP_PROBABILITY = 0.1  # after each split, so that there are general rules too
_MAX_LEAF_SIZE = 2  # sampled rows that are not split further
_MAX_REGRESSION_LEAF_SIZE = 5
_MIN_THRESHOLD_FRACTION = 0.05  # of a column's thresholds, tried for a split
_MAX_THRESHOLD_FRACTION = 0.75
_ATTEMPTS_PER_COLUMN = 4  # to find columns that have a gain
_FREE_CATEGORY_COUNT = 4  # the gain of a split on more categories is discounted


class CoveringTask(NamedTuple):
    """A table with its labels, and scratch arrays."""

    table: BinnedRows
    has_missing: BoolArray  # for each column
    labels: FloatArray
    is_regression: bool
    sample: RowIndices  # the sampled rows that the rule still matches
    targets: FloatArray  # their centered targets
    bin_sizes: FloatArray  # for each bin of one column, the number of those rows
    bin_sums: FloatArray  # and the sum of their targets
    accepted: BoolArray

    @classmethod
    def from_training_set(cls, data: TrainingSet) -> Self:
        """Return the task for `data`."""
        table, sample_size = data.table, min(len(data.labels), _MAX_SAMPLE_SIZE)
        return cls(
            table=table.arrays,
            has_missing=(table.codes == MISSING_BIN).any(axis=1),
            labels=data.labels,
            is_regression=not data.class_count,
            sample=np.empty(sample_size, dtype=np.uint32),
            targets=np.empty(sample_size),
            bin_sizes=np.empty(table.max_bin_count),
            bin_sums=np.empty(table.max_bin_count),
            accepted=np.empty(table.max_bin_count, dtype=np.bool_),
        )


class _Split(NamedTuple):
    """A split and its gain. The other fields apply to a numeric column."""

    gain: float
    first_upper_bin: int
    is_missing_lower: bool


@kernel
def cover_rows(
    rules: RuleArrays, covered_rows: IntArray, task: CoveringTask, rng_state: RngState
) -> None:
    """Grow the condition of each of the unconditional `rules` around one of `covered_rows`."""
    table = task.table
    max_leaf_size = _MAX_REGRESSION_LEAF_SIZE if task.is_regression else _MAX_LEAF_SIZE
    for rule in range(len(covered_rows)):
        row, sample = covered_rows[rule], task.sample
        for index in range(len(sample)):
            sample[index] = next_below(rng_state, len(task.labels))
        effort = next_uniform(rng_state)

        # Split until the sample is small or pure or the rule is full, or stop at random.
        while len(sample) > max_leaf_size and rules.columns[rule, -1] == NO_COLUMN:
            split_sample = _compute_targets(task, sample, task.labels[row], rng_state)
            column, split = _choose_split(task, split_sample, effort, rng_state)
            if column == NO_COLUMN:
                break
            accepted = _select_side(task, column, split, split_sample, row, rng_state)
            add_predicate(rules, rule, column, accepted)
            sample = sample[: filter_rows(sample, table.codes[column], accepted)]
            if next_uniform(rng_state) < _STOP_PROBABILITY:
                break


@inner
def _compute_targets(
    task: CoveringTask, sample: RowIndices, label: float, rng_state: RngState
) -> RowIndices:
    """Fill `targets` for enough of `sample` to select a split; return those rows, or none if pure.

    In classification the target is 1 for the class `label`, and perhaps for random other classes.
    If that grouping leaves the targets pure, the class is separated from all others.
    """
    targets = task.targets
    is_grouped = next_uniform(rng_state) < _CLASS_GROUPING_PROBABILITY
    random_classes = np.int64(next_bits(rng_state)) if is_grouped else 0
    for grouped_classes in (random_classes, np.int64(0)):  # bitsets
        total, count, is_pure = 0.0, 0, True
        for row in sample:
            target = task.labels[row]
            if not task.is_regression:
                target = float((target == label) | ((grouped_classes >> (int(target) & 63)) & 1))
            targets[count] = target
            total += target
            count += 1
            is_pure &= target == targets[0]
            has_minority = task.is_regression or min(total, count - total) >= _MIN_MINORITY_COUNT
            if count >= _SPLIT_SAMPLE_SIZE and has_minority and not is_pure:
                break
        if not is_pure:
            for index in range(count):
                targets[index] -= total / count
            return sample[:count]
    return sample[:0]


@inner
def _choose_split(
    task: CoveringTask, rows: RowIndices, effort: float, rng_state: RngState
) -> tuple[int, _Split]:
    """Return the best split on a few random columns, or `NO_COLUMN` if none has a gain.

    `effort`, from 0 to 1, trades diversity against robustness to noise. A higher one tries more
    thresholds, and from 0.5 to 2.5 times the number of columns that a random forest would try.
    """
    column_count = len(task.table.codes)
    forest_count = math.sqrt(column_count) * (2.0 if task.is_regression else 1.0)
    remaining_count = min(1 + int(forest_count * (0.5 + 2 * effort * effort)), column_count)
    fraction_range = _MAX_THRESHOLD_FRACTION - _MIN_THRESHOLD_FRACTION
    stride = int(1 / (_MIN_THRESHOLD_FRACTION + fraction_range * effort * effort * effort))

    best_column, best = NO_COLUMN, _Split(0.0, 0, False)
    for _ in range(_ATTEMPTS_PER_COLUMN * column_count if len(rows) else 0):
        column = next_below(rng_state, column_count)
        size = _fill_histogram(task, column, rows)
        if task.table.is_ordered[column]:
            split = _split_numeric(task, size, len(rows), stride, rng_state)
        else:
            split = _Split(_evaluate_categories(task, size, len(rows)), 0, False)
        if split.gain > best.gain:
            best_column, best = column, split
        if split.gain > 0:
            remaining_count -= 1
            if not remaining_count:
                break
    return best_column, best


@inner
def _fill_histogram(task: CoveringTask, column: int, rows: RowIndices) -> int:
    """Set `bin_sizes` and `bin_sums` for `rows`, and return the number of bins of `column`."""
    size, codes = task.table.bin_counts[column], task.table.codes[column]
    for code in range(size):
        task.bin_sizes[code] = task.bin_sums[code] = 0.0
    for index in range(len(rows)):
        task.bin_sizes[codes[rows[index]]] += 1.0
        task.bin_sums[codes[rows[index]]] += task.targets[index]
    return size  # type: ignore[no-any-return]


@inner
def _split_numeric(
    task: CoveringTask, size: int, row_count: int, stride: int, rng_state: RngState
) -> _Split:
    """Return the best split at every `stride`-th threshold, with missing values on either side."""
    sizes, sums = task.bin_sizes, task.bin_sums
    missing_sum, missing_count = sums[MISSING_BIN], sizes[MISSING_BIN]

    # The initial candidate separates the missing values from all others.
    best_gain, is_missing_lower = _compute_gain(missing_sum, missing_count, row_count), True
    first_upper_bin = 1

    # `lower_sum` and `lower_count` are of the values in the bins below `code`.
    lower_sum, lower_count, code = 0.0, 0.0, 1
    for stop in range(2 + next_below(rng_state, min(stride, size - 2)), size, stride):
        while code < stop:
            lower_sum += sums[code]
            lower_count += sizes[code]
            code += 1
        gain = joined = _compute_gain(lower_sum, lower_count, row_count)
        if missing_count:
            joined = _compute_gain(lower_sum + missing_sum, lower_count + missing_count, row_count)
        if max(gain, joined) > best_gain:
            best_gain, first_upper_bin = max(gain, joined), code
            # If no missing value was sampled, they join the larger side.
            is_missing_lower = joined > gain if missing_count else 2 * lower_count > row_count

    # All thresholds between two occupied bins have the same gain, so take a random one.
    low = high = first_upper_bin
    while low > 1 and not sizes[low - 1]:
        low -= 1
    while 1 < high < size - 1 and not sizes[high]:
        high += 1
    return _Split(best_gain, low + next_below(rng_state, high - low + 1), is_missing_lower)


@inner
def _evaluate_categories(task: CoveringTask, size: int, row_count: int) -> float:
    """Return the gain from splitting off the categories whose targets are above the mean.

    Many categories allow a good split by chance, so their gain is discounted.
    """
    total, count, category_count = 0.0, 0.0, 0
    for code in range(size):
        if task.bin_sizes[code]:
            category_count += 1
        if task.bin_sums[code] > 0:
            total += task.bin_sums[code]
            count += task.bin_sizes[code]
    discount = math.sqrt(max(category_count / _FREE_CATEGORY_COUNT, 1.0))
    return _compute_gain(total, count, row_count) / discount


@inner
def _compute_gain(total: float, count: float, row_count: int) -> float:
    """Return the gain from splitting off `count` rows whose targets sum to `total`."""
    return total * total / (count * (row_count - count)) if 0 < count < row_count else 0.0


@inner
def _select_side(
    task: CoveringTask, column: int, split: _Split, rows: RowIndices, row: int, rng_state: RngState
) -> BoolArray:
    """Return the bins on the side of `split` that holds `row`."""
    accepted = task.accepted[: task.table.bin_counts[column]]
    if task.table.is_ordered[column]:
        for code in range(len(accepted)):
            accepted[code] = code < split.first_upper_bin
        accepted[MISSING_BIN] = split.is_missing_lower
    else:
        for code in range(_fill_histogram(task, column, rows)):
            if task.bin_sizes[code]:
                accepted[code] = task.bin_sums[code] > 0
            else:  # a category that is absent from the sample joins a random side
                accepted[code] = next_uniform(rng_state) < 0.5
    side = accepted[task.table.codes[column, row]]
    for code in range(len(accepted)):
        accepted[code] = accepted[code] == side
    accepted[MISSING_BIN] &= task.has_missing[column]
    return accepted
