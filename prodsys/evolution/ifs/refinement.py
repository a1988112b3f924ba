"""Raising an attractor's intersection over union (IoU) with a mask, by Gauss-Newton steps."""

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.numerics import solve_damped_least_squares
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.ifs.grids import MaskGrid
from prodsys.evolution.ifs.map_sequences import MapSampler
from prodsys.evolution.ifs.maps import clip_spectral_norms
from prodsys.evolution.ifs.orbits import (
    BURN_IN,
    Orbit,
    compute_jacobian,
    compute_orbit_iou,
    compute_residuals,
)

_MAX_RESIDUAL_COUNT = 1200  # more are subsampled
_SMOOTHING_LENGTH = 0.4  # pixels; it bounds the weight of a vanishing residual

# A step is damped by how far it moves some probe points of the orbit, and by its own length.
_PROBE_COUNT = 200
_PROBE_DAMPING = 0.4  # relative to the total weight of the residuals
# A matrix entry moves a point by its distance from the origin, whose mean square is about 3,000.
_COEFFICIENT_DAMPING = 0.012 * np.array([3000, 3000, 3000, 3000, 1, 1])

_INITIAL_STEP_SIZE = 3.0  # nearest-point residuals underestimate the displacement
_STEP_GROWTH = 1.2  # after the IoU rises
_STEP_SHRINKAGE = 0.5  # after it falls
_MIN_GAIN = 0.0005  # in IoU; an iteration with less has stalled
_MAX_STALLED_ITERATIONS = 3
_GAIN_MARGIN = 1.5  # on the recent gain rate, when it is extrapolated to the last iteration

_CREDITED_STEP_COUNT = 3  # the latest maps of an orbit, which share the credit for a pixel
_MIN_WEIGHT = 1e-4


class OrbitFitter:
    """Scores and refines maps by a chaos game of `point_count` points on `grid`.

    Residuals beyond `robust_scale` pixels are downweighted; only those at an edge change the IoU.
    """

    def __init__(self, grid: MaskGrid, point_count: int, robust_scale: float = 4) -> None:
        self.grid, self.robust_scale = grid, robust_scale
        self._sampler = MapSampler(point_count)

    def compute_iou(self, maps: FloatArray, weights: FloatArray) -> float:
        """Return the IoU of the attractor and the mask."""
        return compute_orbit_iou(maps, self.grid, self._create_orbit(weights))

    def fit(
        self,
        maps: FloatArray,
        weights: FloatArray,
        frozen_count: int,
        max_iterations: int,
        threshold: float = 0,
    ) -> tuple[float, FloatArray]:
        """Move all but the first `frozen_count` maps; return the best IoU and its maps.

        The fit stops early when the IoU stalls, or rises too slowly to reach `threshold`.
        """
        orbit, best_maps = self._create_orbit(weights), maps
        best_iou = previous_iou = compute_orbit_iou(maps, self.grid, orbit)
        probes = _compute_probe_jacobian(maps, orbit)
        step_size, stalled_count, gain_rate = _INITIAL_STEP_SIZE, 0, 0.0
        for iteration in range(max_iterations):
            attainable_iou = best_iou + _GAIN_MARGIN * gain_rate * (max_iterations - iteration)
            if iteration > 1 and attainable_iou < threshold:
                break
            if stalled_count == _MAX_STALLED_ITERATIONS or previous_iou == 1 or is_past_deadline():
                break

            # Every step is taken, even if the IoU falls; the best maps are kept separately.
            step = step_size * self._solve_step(maps, orbit, frozen_count, probes)
            maps = np.vstack([maps[:frozen_count], clip_spectral_norms(maps[frozen_count:] + step)])
            iou = compute_orbit_iou(maps, self.grid, orbit)
            step_size *= _STEP_GROWTH if iou > previous_iou else _STEP_SHRINKAGE
            previous_iou = iou
            gain_rate = (gain_rate + max(iou - best_iou, 0)) / 2  # a moving average
            stalled_count = 0 if iou > best_iou + _MIN_GAIN else stalled_count + 1
            if iou > best_iou:
                best_iou, best_maps = iou, maps
        return best_iou, best_maps

    def _solve_step(
        self, maps: FloatArray, orbit: Orbit, frozen_count: int, probes: Float32Array
    ) -> FloatArray:
        """Return the update of the free maps. `probes` is the Jacobian of points to hold still."""
        # Each residual asks one point of the orbit to move by a length along a normal.
        steps, displacements = compute_residuals(self.grid, orbit)
        stride = len(steps) // _MAX_RESIDUAL_COUNT + 1
        steps, displacements = steps[::stride].copy(), displacements[::stride]
        lengths = np.hypot(*displacements.T) + 1e-9
        normals = displacements / lengths[:, None]

        # Weight the residuals robustly, and append the probes with a displacement of 0.
        weights = 1 / ((lengths + _SMOOTHING_LENGTH) * (lengths + self.robust_scale) ** 2)
        weights = np.append(
            weights / weights.sum(), np.full(_PROBE_COUNT, _PROBE_DAMPING / _PROBE_COUNT)
        )
        jacobian = np.vstack([compute_jacobian(maps, orbit, steps, normals), probes])
        distances = np.pad(lengths / self.grid.scale, (0, _PROBE_COUNT))
        damping = np.tile(_COEFFICIENT_DAMPING / len(maps), len(maps) - frozen_count)
        free_jacobian = jacobian[:, 6 * frozen_count :]
        return solve_damped_least_squares(free_jacobian, distances, weights, damping).reshape(-1, 6)

    def equalize_weights(self, maps: FloatArray, weights: FloatArray) -> FloatArray:
        """Return weights that spread points more evenly: each map's fraction of the pixels."""
        orbit = self._create_orbit(weights)
        compute_orbit_iou(maps, self.grid, orbit)
        steps = orbit.last_visits[orbit.last_visits > 0]
        recent = orbit.map_indices[steps[:, None] - np.arange(_CREDITED_STEP_COUNT)]
        fractions = np.bincount(recent.ravel(), minlength=len(maps)) / recent.size
        return np.asarray(fractions + _MIN_WEIGHT)

    def _create_orbit(self, weights: FloatArray) -> Orbit:
        return Orbit.allocate(self._sampler.sample_indices(weights), self.grid)


def _compute_probe_jacobian(maps: FloatArray, orbit: Orbit) -> Float32Array:
    """Return the Jacobian of evenly spaced points of the orbit, alternately along x and y."""
    steps = np.linspace(BURN_IN, len(orbit.x) - 1, _PROBE_COUNT).astype(np.int32)
    return compute_jacobian(maps, orbit, steps, np.tile(np.eye(2), (_PROBE_COUNT // 2, 1)))
