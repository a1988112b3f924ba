"""Fuzzy inference over uniform triangular partitions.

A union of sets is a bit mask. A *position* is a value in units of the set spacing: set ``k`` has
its peak at position ``k``.
"""

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel


@inner
def compute_position(value: float, low: float, high: float, set_count: int) -> float:
    """Map `value` from [low, high] to [0, set_count - 1], with clipping. NaN stays NaN."""
    fraction = (value - low) / (high - low) if low < high else np.sign(value - low) + 1
    return (0.0 if fraction < 0 else 1.0 if fraction > 1 else fraction) * (set_count - 1)


@inner
def compute_degree(masks: IntArray, positions: FloatArray) -> float:
    """Return the minimum over inputs of the maximum membership. A zero mask matches any value."""
    degree = 1.0
    for index in range(len(positions)):
        if masks[index]:
            if np.isnan(positions[index]):
                return 0.0
            # Only the two adjacent sets have a membership: 1 - fraction, and fraction.
            lower_set = int(positions[index])
            fraction, bits = positions[index] - lower_set, masks[index] >> lower_set
            degree = min(degree, max((bits & 1) * (1.0 - fraction), (bits >> 1 & 1) * fraction))
    return degree


@inner
def compute_centroid(mask: int) -> float:
    """Return the mean peak position of the sets in `mask`."""
    total, count, index = 0, 0, 0
    while mask >> index:
        total += index * (mask >> index & 1)
        count += mask >> index & 1
        index += 1
    return total / count


@kernel
def infer_outputs(
    masks: IntArray,
    weights: FloatArray,
    centroids: FloatArray,
    bounds: FloatArray,
    set_count: int,
    rows: FloatArray,
) -> FloatArray:
    """Defuzzify by the mean of the rules' centroids, weighted by weight times degree.

    Parameters
    ----------
    masks : ndarray of shape (rule_count, input_count)
        The conditions.
    weights, centroids : ndarray of shape (rule_count,)
        Each rule's weight and output value.
    bounds : ndarray of shape (input_count, 2)
        Each input's range.
    set_count : int
        The number of sets per range.
    rows : ndarray of shape (row_count, input_count)
        The inputs.

    Returns
    -------
    ndarray of shape (row_count,)
        The outputs; NaN where no rule fires.
    """
    outputs, positions = np.empty(len(rows)), np.empty(len(bounds))
    for row in range(len(rows)):
        for index in range(len(positions)):
            low, high = bounds[index, 0], bounds[index, 1]
            positions[index] = compute_position(rows[row, index], low, high, set_count)
        weighted_sum = total_activation = 0.0
        for rule in range(len(masks)):
            activation = weights[rule] * compute_degree(masks[rule], positions)
            weighted_sum += activation * centroids[rule]
            total_activation += activation
        outputs[row] = weighted_sum / total_activation
    return outputs
