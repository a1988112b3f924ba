"""Gradient descent on weighted maps, through the transfer operator.

The optimizer is Adam (Kingma and Ba, 2015), with a preconditioner for each map's affine part.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from prodsys.core.arrays import BoolArray, Float32Array, FloatArray
from prodsys.evolution.budget import get_remaining_seconds
from prodsys.evolution.ifs.maps import MATRIX_ORDER, clip_spectral_norms, sample_orthogonal_matrices
from prodsys.evolution.ifs.transfer_operator import (
    AFFINE,
    COLOR,
    CURVATURE,
    LOG_WEIGHT,
    MASS,
    GridFrame,
    backpropagate,
    compute_summed_area_table,
    push_forward,
)
from prodsys.evolution.targets.pixels import find_bounding_box, resize_array

_MAX_NORM = 0.9
_MAX_CURVATURE = 0.45  # keeps the pole of z / (1 + k*z) outside the grid
_MIN_WEIGHT = 2e-4
_BURN_IN_ITERATIONS = 4  # of the operator, starting from the foreground
_WARM_UP_STEPS = 8
_RESERVED_TIME_FRACTION = 0.1  # of the time to the deadline, left for scoring the result
_FIRST_MOMENT_DECAY = 0.85
_SECOND_MOMENT_DECAY = 0.97
_MIN_STEP_SCALE = 0.04  # added to the preconditioner, so that a tiny copy can grow
_BORDER_PENALTY = 0.02  # loss for each unit of mass on the grid's border
_BORDER_WIDTH = 0.1  # in radii, over which that penalty ramps up
_REMOVAL_NOISE = 0.7  # the standard deviation of the logarithm of a map's cost
_DECAY_SLOPE = 1.5  # the learning rate falls linearly over the last two thirds of a fit
_PIXEL_VARIANCE = 0.1  # in square pixels; keeps the covariance of a thin region invertible


class Region(NamedTuple):
    """The bounding box of a foreground, in pixels. Maps act on (pixel - center) / radius."""

    center: FloatArray  # x and y
    half_sides: FloatArray
    radius: float

    @classmethod
    def from_mask(cls, mask: BoolArray) -> Self:
        """Return the region of the nonzero pixels of `mask`."""
        rows, columns = find_bounding_box(mask)
        low, high = np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
        return cls((low + high) / 2, (high - low) / 2, float((high - low).max() / 2))

    def resample(
        self, planes: Sequence[Float32Array], resolution: int, margin: float
    ) -> tuple[Float32Array, GridFrame]:
        """Resample the region and a `margin` (in radii), at `resolution` pixels per two radii.

        Returns a grid of shape (rows, columns, planes), 0 outside the planes, and its frame.
        """
        zoom = resolution / (2 * self.radius)
        extent = self.half_sides + margin * self.radius

        # Crop and resize the part that lies within the planes.
        low = np.maximum(np.floor(self.center - extent), 0).astype(int)
        high = np.minimum(np.ceil(self.center + extent), planes[0].shape[::-1]).astype(int)
        sides = np.maximum(np.round((high - low) * zoom), 1)
        window = np.s_[low[1] : high[1], low[0] : high[0]]
        crops = [resize_array(plane[window], sides[::-1]) for plane in planes]

        # Pad the part that lies beyond them.
        overhang = np.array([low - self.center + extent, self.center + extent - high])
        (left, top), (right, bottom) = padding = np.ceil(overhang.clip(0) * zoom).astype(int)
        grid = np.pad(np.stack(crops, axis=-1), [(top, bottom), (left, right), (0, 0)])

        # Rounding the sides gives each axis a zoom of its own.
        zooms = sides / (high - low)
        origin = (self.center - low) * zooms + padding[0]
        return grid, GridFrame(*(zooms * self.radius).tolist(), *origin.tolist())


class GradientFitter(ABC):
    """Fits rows of transfer-operator parameters to a loss on their invariant measure.

    Each step applies the operator and its adjoint once, continuing from the previous step, so the
    measure and its gradient converge together with the parameters.

    Parameters
    ----------
    foreground : ndarray of shape (rows, columns)
        The fraction of each pixel that the attractor should cover.
    frame : GridFrame
        The grid's coordinates.
    """

    step_scales: FloatArray  # relative learning rate of each column; 0 freezes it
    min_relative_density: float  # a map's weight is at least this times its determinant

    def __init__(self, foreground: Float32Array, frame: GridFrame) -> None:
        self.foreground, self.frame = foreground, frame
        self.area = float(foreground.sum())
        self.initial_table = compute_summed_area_table(np.repeat(foreground[..., None], 4, axis=2))
        mean, root = self._compute_moments(foreground)
        self._mean, self._whitening = mean, np.linalg.inv(root)

        # Penalize background pixels near the border, where mass would leave the grid.
        border_distances = ndimage.distance_transform_edt(np.pad(np.ones_like(foreground), 1))
        depths = (border_distances[1:-1, 1:-1] - 1) / (_BORDER_WIDTH * frame.scale_x)
        ramp = np.clip(1 - depths, 0, 1)
        self._penalties = (_BORDER_PENALTY * ramp**2 * (foreground == 0)).astype(np.float32)

    @abstractmethod
    def compute_loss(self, histogram: Float32Array) -> tuple[float, Float32Array]:
        """Return the loss of a histogram, and its gradient, which has the histogram's shape."""

    @abstractmethod
    def insert_maps(self, parameters: FloatArray, count: int, rng: Generator) -> FloatArray:
        """Return `parameters` with `count` more rows, placed where they reduce the loss most."""

    def render_histogram(self, parameters: FloatArray) -> Float32Array:
        """Return the histogram of the invariant measure; it is empty if there are no maps."""
        table = self._iterate_operator(parameters)
        return push_forward(parameters, compute_weights(parameters), table, self.frame)

    def _iterate_operator(self, parameters: FloatArray) -> FloatArray:
        table, weights = self.initial_table, compute_weights(parameters)
        for _ in range(_BURN_IN_ITERATIONS if len(parameters) else 0):
            table = compute_summed_area_table(push_forward(parameters, weights, table, self.frame))
        return table

    def fit(
        self, parameters: FloatArray, step_count: int, learning_rate: float, frozen_count: int = 0
    ) -> FloatArray:
        """Return `parameters` after Adam steps on all but the first `frozen_count` rows.

        The learning rate decays to 0 by the last step or by the deadline, whichever comes first.
        """
        parameters, table = parameters.copy(), self._iterate_operator(parameters)
        first_moment, second_moment = np.zeros((2, *parameters.shape))
        adjoint = np.zeros_like(self.foreground)
        for step, rate in enumerate(_schedule_learning_rates(learning_rate, step_count), 1):
            gradient, table, adjoint = self._compute_gradient(parameters, table, adjoint)
            preconditioners = _compute_preconditioners(parameters)
            _precondition(gradient, preconditioners)
            first_moment += (1 - _FIRST_MOMENT_DECAY) * (gradient - first_moment)
            second_moment += (1 - _SECOND_MOMENT_DECAY) * (gradient**2 - second_moment)
            bias_correction = math.sqrt(1 - _SECOND_MOMENT_DECAY**step) / (
                1 - _FIRST_MOMENT_DECAY**step
            )
            update = rate * bias_correction * self.step_scales * first_moment
            update /= np.sqrt(second_moment) + 1e-12
            _precondition(update, preconditioners)
            parameters[frozen_count:] = self.constrain(parameters - update)[frozen_count:]
        return parameters

    def _compute_gradient(
        self, parameters: FloatArray, table: FloatArray, adjoint: Float32Array
    ) -> tuple[FloatArray, FloatArray, Float32Array]:
        """Return the gradient, and the measure's `table` and `adjoint` after one more iteration."""
        weights = compute_weights(parameters)
        histogram = push_forward(parameters, weights, table, self.frame)
        histogram_gradient = self.compute_loss(histogram)[1]
        adjoint -= np.einsum("ij,ij", adjoint, histogram[..., MASS])  # the total mass is fixed
        histogram_gradient[..., MASS] += adjoint + self._penalties
        gradient, adjoint = backpropagate(
            parameters, weights, table, self.frame, histogram_gradient
        )
        gradient[:, LOG_WEIGHT] -= weights * gradient[:, LOG_WEIGHT].sum()  # through the softmax
        return gradient, compute_summed_area_table(histogram), adjoint

    def constrain(self, parameters: FloatArray) -> FloatArray:
        """Return the nearest parameters that contract, and have valid colours and weights."""
        parameters = parameters.copy()
        a, b, c, d = parameters.T[:4]
        min_weights = self.min_relative_density * np.abs(a * d - b * c) + _MIN_WEIGHT
        parameters[:, LOG_WEIGHT] = np.log(np.maximum(compute_weights(parameters), min_weights))
        parameters[:, AFFINE] = clip_spectral_norms(parameters[:, AFFINE], _MAX_NORM)
        curvatures = np.hypot(*parameters[:, CURVATURE].T)
        parameters[:, CURVATURE] /= np.maximum(curvatures / _MAX_CURVATURE, 1)[:, None]
        parameters[:, COLOR] = parameters[:, COLOR].clip(0, 1)
        return parameters

    def remove_maps(
        self, parameters: FloatArray, count: int, rng: Generator, frozen_count: int = 0
    ) -> FloatArray:
        """Return `parameters` without `count` rows, chosen by a noisy leave-one-out loss."""
        table, weights = self._iterate_operator(parameters), compute_weights(parameters)
        histogram = push_forward(parameters, weights, table, self.frame)
        losses = np.empty(len(parameters) - frozen_count)
        for index in range(frozen_count, len(parameters)):
            rows = slice(index, index + 1)
            copy = push_forward(parameters[rows], weights[rows], table, self.frame)
            losses[index - frozen_count] = self.compute_loss(np.maximum(histogram - copy, 0))[0]
        noise = rng.lognormal(0, _REMOVAL_NOISE, len(losses))
        costs = (losses - self.compute_loss(histogram)[0]) * noise
        return np.delete(parameters, frozen_count + costs.argsort()[:count], axis=0)

    def create_map(
        self, region: BoolArray, weight: float, color: Float32Array, rng: Generator
    ) -> FloatArray:
        """Return a row whose copy of the foreground has the mean and covariance of `region`."""
        mean, root = self._compute_moments(region)
        linear = root @ sample_orthogonal_matrices(1, rng)[0] @ self._whitening
        translation = mean - linear @ self._mean
        return np.array([*linear.ravel(), *translation, 0, 0, math.log(weight), *color])

    def _compute_moments(self, masses: BoolArray | Float32Array) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the Cholesky factor of the covariance of pixel `masses`."""
        rows, columns = np.nonzero(masses)
        scale_x, scale_y, *origin = self.frame
        scales, weights = np.array([scale_x, scale_y]), masses[rows, columns] / masses.sum()
        points = (np.column_stack([columns, rows]) + 0.5 - origin) / scales
        mean = weights @ points
        offsets = points - mean
        covariance = offsets.T * weights @ offsets + np.diag(_PIXEL_VARIANCE / scales**2)
        return mean, np.linalg.cholesky(covariance)


def compute_weights(parameters: FloatArray) -> FloatArray:
    """Return the maps' probabilities, shape (maps,)."""
    weights = np.exp(parameters[:, LOG_WEIGHT])
    return np.asarray(weights / weights.sum())


def _schedule_learning_rates(peak_rate: float, step_count: int) -> Iterator[float]:
    """Yield rates that warm up, and decay to 0 by the last step or by the deadline."""
    seconds = get_remaining_seconds()
    for step in range(step_count):
        remaining = 1 - step / step_count  # the fraction of the steps, or of the time
        if math.isfinite(seconds):
            time_fraction = get_remaining_seconds() / max(seconds, 1e-9)
            remaining = min(remaining, time_fraction - _RESERVED_TIME_FRACTION)
        if remaining <= 0:
            return
        yield peak_rate * min(1, (step + 1) / _WARM_UP_STEPS, _DECAY_SLOPE * remaining)


def _compute_preconditioners(parameters: FloatArray) -> FloatArray:
    """Return the square roots of A Aᵀ, so that a thin copy takes short steps across its width."""
    # For a 2 x 2 matrix M, sqrt(M) = (M + s I) / sqrt(trace(M) + 2 s), with s = sqrt(det(M)).
    linear = parameters[:, :4].reshape(-1, 2, 2)
    a, b, c, d = parameters.T[:4, :, None, None]
    determinants = np.abs(a * d - b * c)
    traces = np.sqrt(a * a + b * b + c * c + d * d + 2 * determinants) + 1e-9
    roots: FloatArray = (linear @ linear.transpose(0, 2, 1) + determinants * np.eye(2)) / traces
    return roots + _MIN_STEP_SCALE * np.eye(2)


def _precondition(vectors: FloatArray, preconditioners: FloatArray) -> None:
    """Multiply each row's 2 x 3 affine part by its 2 x 2 preconditioner, in place."""
    matrices = vectors[:, MATRIX_ORDER].reshape(-1, 2, 3)
    vectors[:, MATRIX_ORDER] = (preconditioners @ matrices).reshape(-1, 6)
