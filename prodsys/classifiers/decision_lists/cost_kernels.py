"""Kernels that position and optimize one rule of a decision list.

In a decision list, the first rule that matches a row decides it. A row's *gain* is the cost that
is saved if the rule being optimized decides that row; it may be negative.

Each input is discretized into bins, of which bin 0 holds the missing values. A *predicate* is a
boolean mask of the accepted bins of one input: an interval if the input is ordered, and any set
otherwise. A rule's *condition* is the conjunction of one predicate per input. Its *complexity*
counts interval bounds and categories, and each unit of it costs a `penalty`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.jit.intrinsics import count_trailing_zeros
from prodsys.core.kernels import inner, kernel

MISSING_BIN = 0
_FIRST_VALUE_BIN = 1

RowIndices = NDArray[np.uint32]  # unsigned, which saves a kernel the check for a negative index

_EPSILON = 1e-9  # gains that differ by less are tied
_MAX_ASCENT_STEPS = 100  # of the coordinate ascent on one condition
_BITS_PER_WORD = 64


class BinnedRows(NamedTuple):
    """The arrays of a `BinnedTable`, for kernels."""

    codes: NDArray[np.uint16]  # the bin of each value, shape (input_count, row_count)
    bin_counts: IntArray  # including MISSING_BIN, shape (input_count,)
    is_ordered: BoolArray  # shape (input_count,)


@kernel
def find_best_positions(
    coverage: IntArray,
    choices: IntArray,
    savings: FloatArray,
    first_matches: IntArray,
    list_length: int,
) -> tuple[FloatArray, IntArray]:
    """Return each rule's largest total saving, and the list position that achieves it.

    Parameters
    ----------
    coverage : ndarray of shape (rule_count, word_count)
        The bitset of the rows that each candidate rule matches.
    choices : ndarray of shape (rule_count,)
        Each rule's output.
    savings : ndarray of shape (choice_count, row_count)
        The gain of each row under each output.
    first_matches : ndarray of shape (row_count,)
        The position of the rule that decides each row now.
    list_length : int
        The number of positions.

    Returns
    -------
    gains, positions : ndarray of shape (rule_count,)
        The savings and the positions. The later position wins a tie.
    """
    gains, positions = np.empty(len(coverage)), np.zeros(len(coverage), dtype=np.int64)
    savings_by_position = np.empty(list_length)
    for rule in range(len(coverage)):
        row_savings = savings[choices[rule]]
        # Sum the savings of the matched rows, by the position that decides them now.
        for position in range(list_length):
            savings_by_position[position] = 0.0
        for word_index in range(coverage.shape[1]):
            word = coverage[rule, word_index]
            while word:
                row = _BITS_PER_WORD * word_index + count_trailing_zeros(word)
                savings_by_position[first_matches[row]] += row_savings[row]
                word &= word - 1  # clears the lowest set bit

        # A rule inserted at a position takes over the rows decided there or later: a suffix sum.
        total = 0.0
        gains[rule] = -np.inf
        for position in range(list_length - 1, -1, -1):
            total += savings_by_position[position]
            if total > gains[rule] + _EPSILON:
                gains[rule], positions[rule] = total, position
    return gains, positions


@kernel
def optimize_condition(
    bin_mask: BoolArray,
    table: BinnedRows,
    row_gains: FloatArray,
    penalty: float,
    is_matched: BoolArray,
) -> float:
    """Improve a condition by greedy coordinate ascent, replacing one predicate per step.

    A step scans only the *active* inputs, which had a gain in the previous step. When none has a
    gain, a scan of all inputs either finds another or ends the search.

    Parameters
    ----------
    bin_mask : ndarray of shape (input_count, max_bin_count)
        The condition, with one predicate per row. It is updated in place.
    table : BinnedRows
        The training rows.
    row_gains : ndarray of shape (row_count,)
        The gain of each row.
    penalty : float
        The cost of one unit of complexity.
    is_matched : ndarray of shape (row_count,)
        Receives whether the final condition matches each row.

    Returns
    -------
    float
        The total gain of the matched rows, minus the penalties.
    """
    input_count, row_count = table.codes.shape
    failure_counts = np.zeros(row_count, dtype=np.int64)  # of the predicates that each row fails
    row_buffer = np.empty((2, row_count), dtype=np.uint32)
    best_mask = np.ones(bin_mask.shape, dtype=np.bool_)
    for index in range(input_count):
        if _compute_complexity(bin_mask[index], table, index):
            _count_failures(bin_mask[index], table.codes[index], failure_counts, 1)

    is_active = np.ones(input_count, dtype=np.bool_)
    is_full_scan = True
    for _ in range(_MAX_ASCENT_STEPS):
        matched, near_misses = _partition_rows(failure_counts, row_gains, row_buffer)

        # Find the input whose predicate gains most from being replaced.
        best_gain, best_index = 0.0, 0
        for index in range(input_count):
            if is_active[index] or is_full_scan:
                current, best = bin_mask[index], best_mask[index]
                gain = _improve_predicate(
                    current, table, index, row_gains, matched, near_misses, penalty, best
                )
                is_active[index] = gain > 0
                if gain > best_gain:
                    best_gain, best_index = gain, index

        is_improved = best_gain > 0
        if is_improved:
            _replace_predicate(bin_mask, best_mask, table, best_index, failure_counts)
        elif is_full_scan:
            break
        is_full_scan = not is_improved

    net_gain = 0.0
    for row in range(row_count):
        is_matched[row] = failure_counts[row] == 0
        net_gain += row_gains[row] if is_matched[row] else 0.0
    for index in range(input_count):
        net_gain -= penalty * _compute_complexity(bin_mask[index], table, index)
    return net_gain


@inner
def _replace_predicate(
    bin_mask: BoolArray,
    new_mask: BoolArray,
    table: BinnedRows,
    index: int,
    failure_counts: IntArray,
) -> None:
    """Copy the predicate at `index` from `new_mask` to `bin_mask`, and update `failure_counts`."""
    _count_failures(bin_mask[index], table.codes[index], failure_counts, -1)
    for bin_index in range(table.bin_counts[index]):
        bin_mask[index, bin_index] = new_mask[index, bin_index]
    _count_failures(bin_mask[index], table.codes[index], failure_counts, 1)


@kernel
def _improve_predicate(
    accepted: BoolArray,
    table: BinnedRows,
    index: int,
    row_gains: FloatArray,
    matched: RowIndices,
    near_misses: RowIndices,
    penalty: float,
    best_mask: BoolArray,
) -> float:
    """Set `best_mask` to the best predicate on input `index`; return its gain over `accepted`.

    Both predicates have the shape (max_bin_count,), and `row_gains` has (row_count,). The `matched`
    rows satisfy all predicates of the rule, and the `near_misses` all but one.
    """
    # Build the histogram of the gains over this input's bins, under all other predicates.
    codes = table.codes[index]
    totals = np.zeros(table.bin_counts[index])
    complexity = _compute_complexity(accepted, table, index)
    current_gain = 0.0
    for row in matched:
        totals[codes[row]] += row_gains[row]
        current_gain += row_gains[row]
    if complexity:  # widening this predicate gains the rows that fail only it
        for row in near_misses:
            totals[codes[row]] += 0.0 if accepted[codes[row]] else row_gains[row]

    best_gain = find_best_predicate(totals, table.is_ordered[index], penalty, best_mask)
    gain = best_gain - current_gain + penalty * complexity
    for bin_index in range(len(totals)):
        if best_mask[bin_index] != accepted[bin_index]:
            return gain + _EPSILON  # on a tie, prefer the centered threshold
    return 0.0


@inner
def _count_failures(
    accepted: BoolArray, codes: IntArray, failure_counts: IntArray, sign: int
) -> None:
    """Add `sign` to the failure count of each row whose bin in `codes` is not `accepted`."""
    for row in range(len(codes)):
        failure_counts[row] += 0 if accepted[codes[row]] else sign


@inner
def _partition_rows(
    failure_counts: IntArray, row_gains: FloatArray, buffer: RowIndices
) -> tuple[RowIndices, RowIndices]:
    """Return the rows with a gain that fail no predicate, and those that fail exactly one.

    A change to one predicate affects no others. Both are slices of `buffer` (2, row_count).
    """
    matched, near_misses = buffer[0], buffer[1]
    matched_count = near_miss_count = 0
    for row in range(len(failure_counts)):
        if failure_counts[row] == 0 and row_gains[row]:
            matched[matched_count] = row
            matched_count += 1
        elif failure_counts[row] == 1 and row_gains[row]:
            near_misses[near_miss_count] = row
            near_miss_count += 1
    return matched[:matched_count], near_misses[:near_miss_count]


@kernel
def _compute_complexity(accepted: BoolArray, table: BinnedRows, index: int) -> float:
    """Return the complexity of the predicate `accepted` on input `index`.

    It is 0 if all bins are accepted, and 1 if only missing values are rejected. Otherwise an
    interval counts its finite bounds, and a set of categories as in `_compute_set_complexity`.
    """
    bin_count = table.bin_counts[index]
    if table.is_ordered[index]:
        has_lower_bound = not accepted[_FIRST_VALUE_BIN]
        has_upper_bound = not accepted[bin_count - 1]
        if has_lower_bound and has_upper_bound:
            return 2.0
        return 1.0 if has_lower_bound or has_upper_bound or not accepted[MISSING_BIN] else 0.0

    accepted_count = 0
    for bin_index in range(_FIRST_VALUE_BIN, bin_count):
        accepted_count += accepted[bin_index]
    category_count = bin_count - _FIRST_VALUE_BIN
    if accepted_count == category_count and accepted[MISSING_BIN]:
        return 0.0
    return _compute_set_complexity(accepted_count, category_count)


@inner
def _compute_set_complexity(accepted_count: int, category_count: int) -> float:
    """Return half the number of accepted or of rejected categories, whichever is less; >= 1."""
    return max(min(accepted_count, category_count - accepted_count) / 2, 1.0)


@kernel
def find_best_predicate(
    totals: FloatArray, is_ordered: bool, penalty: float, accepted: BoolArray
) -> float:
    """Find the predicate on one input that has the highest penalized gain, and return that gain.

    Parameters
    ----------
    totals : ndarray of shape (bin_count,)
        The total gain of the rows in each bin.
    is_ordered : bool
        Whether the predicate is an interval rather than a set of categories.
    penalty : float
        The cost of one unit of complexity.
    accepted : ndarray of shape (n,), with n >= bin_count
        Receives the predicate. It accepts all bins if no restriction is worth its penalty.
    """
    total_gain = 0.0
    for bin_index in range(len(totals)):
        total_gain += totals[bin_index]
    if is_ordered:
        best_gain = _find_best_interval(totals, penalty, accepted)
    else:
        best_gain = _find_best_set(totals, penalty, accepted)
    if best_gain > total_gain:
        return best_gain
    for bin_index in range(len(totals)):
        accepted[bin_index] = True
    return total_gain


@inner
def _find_best_set(totals: FloatArray, penalty: float, accepted: BoolArray) -> float:
    """Accept the bins with a positive total, and return the penalized gain."""
    gain = 0.0
    accepted_count = 0
    for bin_index in range(len(totals)):
        accepted[bin_index] = totals[bin_index] > 0
        gain += max(totals[bin_index], 0.0)
        if accepted[bin_index] and bin_index != MISSING_BIN:
            accepted_count += 1
    category_count = len(totals) - _FIRST_VALUE_BIN
    return gain - penalty * _compute_set_complexity(accepted_count, category_count)


@inner
def _find_best_interval(totals: FloatArray, penalty: float, accepted: BoolArray) -> float:
    """Accept the interval of bins with the highest penalized sum, and return that gain.

    This is Kadane's maximum subarray algorithm, with `penalty` for each bounded end, or once if
    both ends are open.
    """
    bin_count = len(totals)
    low = high = 0  # the best interval so far is [low, high), at first empty
    best_gain = -2 * penalty
    start, running_sum = _FIRST_VALUE_BIN, 0.0  # of the best interval that ends at `bin_index`
    for bin_index in range(_FIRST_VALUE_BIN, bin_count):
        # A restart adds the penalty for a lower bound, so it must avoid a larger loss than that.
        if running_sum < -penalty and totals[bin_index]:
            start, running_sum = bin_index, -penalty
        running_sum += totals[bin_index]
        has_only_lower_bound = start > _FIRST_VALUE_BIN and bin_index == bin_count - 1
        gain = running_sum if has_only_lower_bound else running_sum - penalty
        if gain > best_gain:
            best_gain = gain
            low, high = start, bin_index + 1

    # Extending the interval over adjacent empty bins changes no gain. Put each bound halfway.
    widest_low, widest_high = low, high
    while widest_low > _FIRST_VALUE_BIN and not totals[widest_low - 1]:
        widest_low -= 1
    while 0 < widest_high < bin_count and not totals[widest_high]:
        widest_high += 1
    for bin_index in range(bin_count):
        accepted[bin_index] = (low + widest_low) // 2 <= bin_index < (high + widest_high) // 2

    # Missing values are accepted independently of the interval.
    accepted[MISSING_BIN] = totals[MISSING_BIN] > 0
    return best_gain + max(totals[MISSING_BIN], 0.0)
