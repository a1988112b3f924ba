"""Bitsets of the rows that each rule matches, and sums over them."""

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.jit.intrinsics import count_trailing_zeros
from prodsys.core.kernels import inner, kernel

# Shape (rule_count, word_count). Bit b of word w is set if the rule matches row 64 w + b.
CoverageBits = IntArray


def unpack_coverage(coverage: CoverageBits, row_count: int) -> BoolArray:
    """Return the bitsets as a mask of shape (rule_count, row_count)."""
    bits = np.unpackbits(coverage.view(np.uint8), axis=1, count=row_count, bitorder="little")
    return bits.view(np.bool_)


@kernel
def scatter_over_rows(
    coverage: CoverageBits, choices: IntArray, amounts: FloatArray, totals: FloatArray
) -> None:
    """Add each rule's amount to ``totals[choice, row]`` for every row that it matches."""
    for rule in range(len(coverage)):
        total, amount = totals[choices[rule]], amounts[rule]
        for word_index in range(coverage.shape[1] if amount else 0):
            word = coverage[rule, word_index]
            while word:
                total[_find_lowest_row(word_index, word)] += amount
                word &= word - 1


@kernel
def sum_over_rows(coverage: CoverageBits, choices: IntArray, values: FloatArray) -> FloatArray:
    """Return, for each rule, the sum of ``values[choice, row]`` over the rows that it matches."""
    sums = np.empty(len(coverage))
    for rule in range(len(coverage)):
        row_values, total = values[choices[rule]], 0.0
        for word_index in range(coverage.shape[1]):
            word = coverage[rule, word_index]
            while word:
                total += row_values[_find_lowest_row(word_index, word)]
                word &= word - 1
        sums[rule] = total
    return sums


@inner
def _find_lowest_row(word_index: int, word: int) -> np.uint64:
    """Return an unsigned index, which saves the check for a negative one."""
    return np.uint64(64 * word_index + count_trailing_zeros(word))
