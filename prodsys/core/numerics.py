"""Small numerical routines that several families share."""

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner


@inner
def sample_weighted_index(weights: FloatArray, uniform: float) -> int:
    """Return a roulette-wheel index into `weights`, given a `uniform` sample from [0, 1).

    The result is the first index whose cumulative weight exceeds ``uniform * sum(weights)``, so an
    index of weight 0 is never chosen. It is -1 if all weights are 0.
    """
    total = 0.0
    for index in range(len(weights)):
        total += weights[index]
    threshold, cumulative = uniform * total, 0.0
    for index in range(len(weights)):
        cumulative += weights[index]
        if cumulative > threshold:
            return index
    return -1


@inner
def sample_cumulative_index(cumulative_weights: FloatArray, row: int, uniform: float) -> int:
    """Return the same index as `sample_weighted_index`, from one row of cumulative weights.

    The binary search is branchless, so no sample causes a misprediction. The row's total must be
    positive.
    """
    first, count = 0, cumulative_weights.shape[1]
    threshold = uniform * cumulative_weights[row, count - 1]
    while count > 1:
        half = count >> 1
        first += half * (cumulative_weights[row, np.uint64(first + half - 1)] <= threshold)
        count -= half
    return first


@inner
def apply_affine_map(maps: FloatArray, index: int, x: float, y: float) -> tuple[float, float]:
    """Return the image of ``(x, y)`` under row `index` of `maps`, shape (n, 6).

    A row ``a, b, c, d, e, f`` denotes ``(a x + b y + e, c x + d y + f)``.
    """
    row = np.uint64(index)  # unsigned, so that Numba emits no check for a negative index
    return (
        maps[row, 0] * x + maps[row, 1] * y + maps[row, 4],
        maps[row, 2] * x + maps[row, 3] * y + maps[row, 5],
    )


def solve_damped_least_squares(
    jacobian: FloatArray,
    residuals: FloatArray,
    weights: FloatArray | float = 1.0,
    damping: FloatArray | float = 0.0,
    relative_damping: float = 0.0,
) -> FloatArray:
    """Return the Levenberg-Marquardt step that best reproduces `residuals`.

    Parameters
    ----------
    jacobian : ndarray, shape (m, n)
        The derivative of each of m values with respect to each of n parameters.
    residuals : ndarray, shape (m,)
        The target values minus the current values.
    weights : float or ndarray of shape (m,)
        The weight of each squared residual.
    damping : float or ndarray of shape (n,)
        Added to the diagonal of the normal matrix.
    relative_damping : float
        The fraction by which the diagonal is increased before `damping` is added.

    Returns
    -------
    ndarray, shape (n,)
        The parameter update.
    """
    weighted = jacobian.T * weights
    normal = weighted @ jacobian
    normal.flat[:: len(normal) + 1] += relative_damping * normal.diagonal() + damping
    return np.asarray(np.linalg.solve(normal, weighted @ residuals), dtype=np.float64)
