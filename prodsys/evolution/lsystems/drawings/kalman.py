"""An extended Kalman filter for a turtle that draws equal segments along a picture's centerlines.

The state is the turtle's position, step length, heading and turn angle, so a rough initial guess of
the step length and the angle improves as the path grows. Each function takes the state's `mean`,
shape (5,), and most update it in place together with its `covariance`, shape (5, 5). `nearest` is
`Fields.nearest`, and `variance` is that of a centerline's position, in square pixels. Costs are
negative log-likelihoods, in nats.
"""

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner
from prodsys.evolution.lsystems.drawings.expansion import compute_squared_norm
from prodsys.evolution.lsystems.raster_kernels import find_pixel

STATE_SIZE = 5
X, Y, STEP_LENGTH, HEADING, ANGLE = range(STATE_SIZE)

_MEASURED_FRACTIONS = 0.35, 0.7  # of a segment's length, where the filter measures the lines
_MEASUREMENT_COST = 0.25  # per variance of a squared innovation
_OUTLIER_THRESHOLD = 3  # variances; a larger squared innovation moves the estimate less
_GATE = 20.0  # variances; a larger squared distance from the lines rejects the segment
_POSITION_NOISE = 0.02  # per segment, in variances
_HEADING_NOISE = 1e-5  # per segment, in square radians
_MIN_STEP_LENGTH = 2  # pixels

# The misfit is sampled in the middle of a segment, as thinning rounds the corners.
_MISFIT_START, _MISFIT_SPAN = 0.2, 0.6  # fractions of the segment's length
_MISFIT_SPACING = 3  # pixels
_MIN_SAMPLE_COUNT, _MAX_SAMPLE_COUNT = 3, 12
_PIXEL_RADIUS = 0.5  # the distance that rounding to a pixel explains


@inner
def _find_residual(mean: FloatArray, vector: complex, nearest: NDArray[np.complex64]) -> complex:
    """Return the offset to the nearest centerline from the position plus `vector`."""
    point = complex(mean[X], mean[Y]) + vector
    return complex(nearest[find_pixel(nearest.shape, point)] - point)


@inner
def _shear_covariance(covariance: FloatArray, target: int, source: int, factor: float) -> None:
    """Propagate `covariance` through ``state[target] += factor * state[source]``."""
    for index in range(STATE_SIZE):
        covariance[target, index] += factor * covariance[source, index]
    for index in range(STATE_SIZE):
        covariance[index, target] += factor * covariance[index, source]


@inner
def predict_turn(mean: FloatArray, covariance: FloatArray, turn: int) -> None:
    """Add `turn` times the angle to the heading."""
    mean[HEADING] += turn * mean[ANGLE]
    _shear_covariance(covariance, HEADING, ANGLE, float(turn))


@inner
def predict_move(mean: FloatArray, covariance: FloatArray, variance: float) -> complex:
    """Move the position to the end of the next segment, and return that segment's midpoint."""
    direction = complex(np.cos(mean[HEADING]), np.sin(mean[HEADING]))
    vector = mean[STEP_LENGTH] * direction
    midpoint = complex(mean[X], mean[Y]) + vector / 2
    mean[X] += vector.real
    mean[Y] += vector.imag

    # Propagate the covariance through the Jacobian of the move, and add the process noise.
    _shear_covariance(covariance, X, STEP_LENGTH, direction.real)
    _shear_covariance(covariance, Y, STEP_LENGTH, direction.imag)
    _shear_covariance(covariance, X, HEADING, -vector.imag)
    _shear_covariance(covariance, Y, HEADING, vector.real)
    covariance[X, X] += _POSITION_NOISE * variance
    covariance[Y, Y] += _POSITION_NOISE * variance
    covariance[HEADING, HEADING] += _HEADING_NOISE
    return complex(midpoint)


@inner
def correct_state(
    mean: FloatArray, covariance: FloatArray, variance: float, nearest: NDArray[np.complex64]
) -> float:
    """Update the state from the lines' offset at two points of the next segment, along its normal.

    Return the cost of those measurements, which is infinite if one is outside the gate.
    """
    cost = 0.0
    for fraction in _MEASURED_FRACTIONS:
        direction = complex(np.cos(mean[HEADING]), np.sin(mean[HEADING]))
        reach = fraction * mean[STEP_LENGTH]
        innovation = (_find_residual(mean, reach * direction, nearest) * direction.conjugate()).imag

        # The measurement's Jacobian H is the unit normal (x, y) for the position, and `reach` for
        # the heading. With P = `covariance` and R = `variance`, these are H P and H P H' + R.
        x, y = -direction.imag, direction.real
        cross = (  # a tuple needs no allocation
            x * covariance[X, 0] + y * covariance[Y, 0] + reach * covariance[HEADING, 0],
            x * covariance[X, 1] + y * covariance[Y, 1] + reach * covariance[HEADING, 1],
            x * covariance[X, 2] + y * covariance[Y, 2] + reach * covariance[HEADING, 2],
            x * covariance[X, 3] + y * covariance[Y, 3] + reach * covariance[HEADING, 3],
            x * covariance[X, 4] + y * covariance[Y, 4] + reach * covariance[HEADING, 4],
        )
        innovation_variance = variance + x * cross[X] + y * cross[Y] + reach * cross[HEADING]
        if innovation**2 > _GATE * innovation_variance:
            return np.inf
        cost += _MEASUREMENT_COST * innovation**2 / innovation_variance

        # The Kalman update, with the variance inflated for an outlier.
        innovation_variance = max(innovation_variance, innovation**2 / _OUTLIER_THRESHOLD)
        for row in range(STATE_SIZE):
            gain = cross[row] / innovation_variance
            mean[row] += gain * innovation
            for column in range(STATE_SIZE):
                covariance[row, column] -= gain * cross[column]
    return cost


@inner
def measure_misfit(mean: FloatArray, variance: float, nearest: NDArray[np.complex64]) -> float:
    """Return the next segment's mean squared distance from the lines, in variances.

    The result is infinite if the segment is too short, or if a sample is outside the gate.
    """
    if mean[STEP_LENGTH] < _MIN_STEP_LENGTH:
        return np.inf
    vector = mean[STEP_LENGTH] * complex(np.cos(mean[HEADING]), np.sin(mean[HEADING]))
    sample_count = int(mean[STEP_LENGTH] / _MISFIT_SPACING)
    sample_count = max(_MIN_SAMPLE_COUNT, min(sample_count, _MAX_SAMPLE_COUNT))
    misfit = 0.0
    for sample in range(sample_count):
        fraction = _MISFIT_START + _MISFIT_SPAN * sample / (sample_count - 1)
        residual = _find_residual(mean, fraction * vector, nearest)
        squared_distance = max(compute_squared_norm(residual) - _PIXEL_RADIUS**2, 0.0) / variance
        if squared_distance > _GATE:
            return np.inf
        misfit += squared_distance / sample_count
    return misfit
