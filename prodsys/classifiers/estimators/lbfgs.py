"""Projected L-BFGS, for many small problems on which SciPy's L-BFGS-B spends most time in setup.

It is algorithm 7.5 of Nocedal and Wright's Numerical Optimization, restricted to the variables that
are not held at their bound, with a backtracking line search along the projected path.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray

_HISTORY_LENGTH = 5
_TOLERANCE = 2e-4  # the relative decrease of the loss below which the search ends
_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant
_STEP_LENGTHS = 0.3 ** np.arange(10)


class _Update(NamedTuple):
    step: FloatArray
    gradient_change: FloatArray
    curvature: float  # their inner product


def minimize_nonnegative(
    evaluate: Callable[[FloatArray], tuple[float, FloatArray]],
    point: FloatArray,
    max_iterations: int,
) -> FloatArray:
    """Minimize a convex function of non-negative variables, starting from `point`.

    `evaluate` returns the function's value and gradient.
    """
    loss, gradient = evaluate(point)
    history: deque[_Update] = deque(maxlen=_HISTORY_LENGTH)
    for _ in range(max_iterations):
        is_free = (point > 0) | (gradient < 0)
        direction = -_apply_inverse_hessian(gradient * is_free, history) * is_free
        for length in _STEP_LENGTHS:
            step = np.maximum(length * direction, -point)
            new_loss, new_gradient = evaluate(point + step)
            if new_loss < loss + _SUFFICIENT_DECREASE * min(gradient @ step, 0):
                break
        else:
            break

        gradient_change = (new_gradient - gradient) * is_free
        if (curvature := float(step @ gradient_change)) > 0:
            history.append(_Update(step, gradient_change, curvature))
        has_converged = loss - new_loss <= _TOLERANCE * max(loss, 1)
        point, loss, gradient = point + step, new_loss, new_gradient
        if has_converged:
            break
    return point


def _apply_inverse_hessian(vector: FloatArray, history: Sequence[_Update]) -> FloatArray:
    """Apply the two-loop recursion. Without a history, limit the length of `vector` to 1."""
    if not history:
        return vector / max(float(np.linalg.norm(vector)), 1)
    coefficients = []
    for update in reversed(history):
        coefficients.append(update.step @ vector / update.curvature)
        vector = vector - coefficients[-1] * update.gradient_change
    latest = history[-1]
    vector *= latest.curvature / (latest.gradient_change @ latest.gradient_change)
    for update, coefficient in zip(history, reversed(coefficients), strict=True):
        vector += (coefficient - update.gradient_change @ vector / update.curvature) * update.step
    return vector
