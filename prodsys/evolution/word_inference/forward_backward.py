"""The forward-backward algorithm over all alignments of a word with the next.

State (i, p) means that the first i letters of the source word derive the first p letters of the
derived word. A rule leads from a state in row i to one in row i + 1. As for a hidden Markov model,
each row of forward probabilities is scaled to a sum of 1. Only a band of each row is stored, and
the successors that match at a position are found by walking a trie.
"""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ByteArray, FloatArray, Int32Array, IntArray
from prodsys.core.kernels import inner, kernel

NO_NODE = -1  # in a trie

_MAX_STATE_COUNT = 4_000_000  # per pair; beyond it, the least likely alignments are pruned
_MIN_BAND_WIDTH = 16
_MIN_PROBABILITY = 1e-250  # of a transition, so that nothing underflows


class _ForwardTable(NamedTuple):
    """The banded forward probabilities, with one row more than the source word has letters."""

    alphas: FloatArray  # (rows, band width): state (i, p) is at [i, p - firsts[i]]
    firsts: IntArray  # (rows,): the first p of each band
    lasts: IntArray  # (rows,): the last p of each band
    scales: FloatArray  # (rows,): the sum by which each row was divided


@kernel
def accumulate_rule_counts(
    source: ByteArray,
    derived: ByteArray,
    trie: Int32Array,
    probabilities: FloatArray,
    counts: FloatArray,
    weight: float,
) -> float:
    """Return the log-probability that `source` derives `derived`, and count the rules used.

    Parameters
    ----------
    source, derived : ndarray
        Letter codes.
    trie : ndarray of shape (nodes, letters)
        The successors: each node's child for each letter, or `NO_NODE`. Node 0 is the empty word.
    probabilities : ndarray of shape (letters, nodes)
        The probability of each rule.
    counts : ndarray of shape (letters, nodes)
        Each rule's expected number of uses, times `weight`, is added to it.
    weight : float
        The number of times that the pair was observed.
    """
    row_count = len(source) + 1
    band_width = min(len(derived) + 1, max(_MIN_BAND_WIDTH, _MAX_STATE_COUNT // row_count))
    firsts, lasts = np.zeros(row_count, np.int64), np.zeros(row_count, np.int64)
    table = _ForwardTable(np.empty((row_count, band_width)), firsts, lasts, np.empty(row_count))
    log_likelihood = _run_forward_pass(source, derived, trie, probabilities, table)
    if log_likelihood > -math.inf:
        _run_backward_pass(source, derived, trie, probabilities, table, counts, weight)
    return log_likelihood


@inner
def _run_forward_pass(
    source: ByteArray,
    derived: ByteArray,
    trie: Int32Array,
    probabilities: FloatArray,
    table: _ForwardTable,
) -> float:
    """Fill `table`; return the log-likelihood, which is -inf if there is no alignment."""
    alphas, firsts, lasts, scales = table
    next_row, log_likelihood = np.zeros(len(derived) + 1), 0.0
    alphas[0, 0] = 1
    for index, letter in enumerate(source):
        # From each state, walk the trie, so that `node` is the successor `derived[start:end]`.
        first, last = len(derived) + 1, -1
        for start in range(firsts[index], lasts[index] + 1):
            alpha, node, end = alphas[index, start - firsts[index]], 0, start
            while alpha > 0 and node != NO_NODE:
                if alpha * probabilities[letter, node] > _MIN_PROBABILITY:
                    next_row[end] += alpha * probabilities[letter, node]
                    first, last = min(first, end), max(last, end)
                node = trie[node, derived[end]] if end < len(derived) else NO_NODE
                end += 1
        if last < first:
            return -math.inf
        _store_band(next_row, first, last, table, index + 1)
        log_likelihood += math.log(scales[index + 1])
    if lasts[-1] != len(derived):
        return -math.inf
    return log_likelihood + math.log(alphas[-1, len(derived) - firsts[-1]])


@inner
def _store_band(row: FloatArray, first: int, last: int, table: _ForwardTable, index: int) -> None:
    """Prune and scale ``row[first : last + 1]``, move it to row `index`, and leave zeros."""
    while last - first >= table.alphas.shape[1]:  # drop the less likely end
        if row[first] < row[last]:
            row[first] = 0
            first += 1
        else:
            row[last] = 0
            last -= 1
    scale = 0.0
    for position in range(first, last + 1):
        scale += row[position]
    for position in range(first, last + 1):
        table.alphas[index, position - first] = row[position] / scale
        row[position] = 0
    table.firsts[index], table.lasts[index], table.scales[index] = first, last, scale


@inner
def _run_backward_pass(
    source: ByteArray,
    derived: ByteArray,
    trie: Int32Array,
    probabilities: FloatArray,
    table: _ForwardTable,
    counts: FloatArray,
    weight: float,
) -> None:
    """Add `weight` times alpha * beta, the posterior of each use of a rule, to `counts`."""
    alphas, firsts, lasts, scales = table
    # The scaled backward probabilities before and after the current letter.
    betas, next_betas = np.zeros(len(derived) + 1), np.zeros(len(derived) + 1)
    next_betas[-1] = 1 / alphas[-1, len(derived) - firsts[-1]]
    for index in range(len(source) - 1, -1, -1):
        letter = source[index]
        for start in range(firsts[index], lasts[index] + 1):
            alpha, node, end = alphas[index, start - firsts[index]], 0, start
            while alpha > 0 and node != NO_NODE and end <= lasts[index + 1]:
                beta = probabilities[letter, node] * next_betas[end] / scales[index + 1]
                counts[letter, node] += weight * alpha * beta
                betas[start] += beta
                node = trie[node, derived[end]] if end < len(derived) else NO_NODE
                end += 1
        for position in range(firsts[index + 1], lasts[index + 1] + 1):
            next_betas[position] = 0
        betas, next_betas = next_betas, betas
