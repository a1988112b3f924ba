"""The chaos game for affine maps: a random orbit that samples the invariant measure.

References
----------
.. [1] M. F. Barnsley, "Fractals Everywhere", Academic Press, 1988.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import EvaluationError
from prodsys.core.executors import parallel_map
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import sample_cumulative_index
from prodsys.core.randomness import create_generator, derive_key, sample_uniform_at
from prodsys.ifs.base import Point

_CHUNK_SIZE = 1 << 16  # points per orbit; each orbit has its own random stream
_BURN_IN_DECAY = 40  # the burn-in shrinks the initial error by exp(-40)
_MIN_BURN_IN_STEPS = 64
_MAX_LYAPUNOV_EXPONENT = -1e-5
_MIN_NORM = 1e-3  # keeps the logarithm finite for a singular map
_SQUARING_COUNT = 50  # of the transition matrix, to reach its limit
_LOG_DECAY_PER_SAMPLE = -0.05  # of the correlation between consecutive points of a cloud
_MAX_STRIDE = 64  # the steps between those points


class PointCloud(NamedTuple):
    """Samples of the invariant measure, grouped by state and shuffled within each group."""

    coordinates: FloatArray  # (3, points)
    state_offsets: IntArray  # (states + 1,)


class ChaosGame:
    """Affine maps with their probabilities.

    With a transition matrix the system is graph-directed: each map has its own *state*, the
    subset of the attractor that it is applied to. Otherwise all maps share state 0.

    Parameters
    ----------
    matrices : ndarray of shape (maps, 4, 4)
        The maps in homogeneous coordinates.
    weights : ndarray of shape (maps,)
        The probability of each map; with `transitions`, in the first step only.
    transitions : ndarray of shape (maps, maps) or None
        The probability of map j after map i.
    """

    def __init__(
        self, matrices: FloatArray, weights: FloatArray, transitions: FloatArray | None
    ) -> None:
        self.matrices, self.weights, self.transitions = matrices, weights, transitions
        rows = weights[None] if transitions is None else np.vstack([transitions, weights])
        self._cumulative_weights = rows.cumsum(axis=1)
        map_count = len(weights)
        self.map_states = np.zeros(map_count, int) if transitions is None else np.arange(map_count)

    @cached_property
    def stationary_weights(self) -> FloatArray:
        """The long-run frequency of each map, with shape (maps,)."""
        if self.transitions is None:
            return self.weights
        power = (self.transitions + np.eye(len(self.weights))) / 2  # the lazy chain is aperiodic
        for _ in range(_SQUARING_COUNT):
            power = power @ power
            power /= power.sum(axis=1, keepdims=True)
        return np.asarray(self.weights @ power)

    @cached_property
    def predecessor_weights(self) -> FloatArray:
        """The fraction of each state's points that each map produced, shape (states, maps)."""
        if self.transitions is None:
            return self.weights[None]
        flows = self.transitions.T * self.stationary_weights
        return np.asarray(flows / np.maximum(flows.sum(axis=1, keepdims=True), 1e-300))

    @cached_property
    def spectral_norms(self) -> FloatArray:
        """The Lipschitz constant of each map, with shape (maps,)."""
        return np.asarray(np.linalg.svd(self.matrices[:, :3, :3], compute_uv=False)[:, 0])

    @cached_property
    def lyapunov_exponent(self) -> float:
        """An upper bound or an estimate of the top Lyapunov exponent, which must be negative."""
        log_norms = np.log(np.maximum(self.spectral_norms, _MIN_NORM))
        exponent = float(self.stationary_weights @ log_norms)
        if exponent > _MAX_LYAPUNOV_EXPONENT:
            exponent = self._estimate_lyapunov_exponent()
        if exponent > _MAX_LYAPUNOV_EXPONENT:
            raise EvaluationError(
                "the maps do not contract on average, so there is no attractor: "
                f"a step multiplies distances by about {math.exp(exponent):.5g}"
            )
        return exponent

    @cached_property
    def mean_point(self) -> FloatArray:
        """The fixed point (3,) of the mean map, by least squares; orbits start there."""
        mean = np.tensordot(self.stationary_weights, self.matrices, 1)
        solution = np.linalg.lstsq(np.eye(3) - mean[:3, :3], mean[:3, 3], rcond=1e-9)[0]
        return solution.astype(np.float64)

    def advance_point(self, steps: int, start: Point, seed: int) -> Point:
        """Return exactly the state that `steps` reference steps produce from `start`."""
        end, map_indices = np.empty((1, len(start))), np.empty(1, np.int64)
        previous = -1 if start.rule_index is None else start.rule_index
        uniforms, origin = _sample_step_uniforms(seed, steps), np.array([*start, 0.0][:3])
        self._run_kernel(uniforms, origin, previous, end, map_indices)
        return Point(end[0], int(map_indices[0]))

    def sample_points(
        self, count: int, dimensions: int, seed: int, workers: int | None = 1
    ) -> FloatArray:
        """Return points in orbit order, with shape (count, dimensions)."""
        points = np.empty((count, dimensions))

        def fill_chunk(start: int) -> int:
            chunk = points[start : start + _CHUNK_SIZE]
            return len(self._fill_orbit(chunk, create_generator(seed, start)))

        starts = range(0, count, _CHUNK_SIZE)
        with progress.track_task("Sampling", count) as advance:
            for chunk_size in parallel_map(fill_chunk, starts, workers if len(starts) > 1 else 1):
                advance(chunk_size)
        return points

    def sample_cloud(
        self, count: int, rng: np.random.Generator, workers: int | None = 1
    ) -> PointCloud:
        """Return about `count` points. Many short orbits cover a reducible Markov chain too."""
        stride = min(max(int(_LOG_DECAY_PER_SAMPLE / self.lyapunov_exponent), 1), _MAX_STRIDE)
        orbit_count = max(4 if self.transitions is None else 64, stride)
        length = count // orbit_count

        def sample_orbit(orbit_rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
            """Return shuffled points (3, length), and the state of the map applied to each."""
            orbit = np.empty((length * stride + 1, 3))
            map_indices = self._fill_orbit(orbit, orbit_rng)
            order = stride * orbit_rng.permutation(length)
            return orbit.take(order, axis=0).T, self.map_states[map_indices[order + 1]]

        samples = parallel_map(sample_orbit, rng.spawn(orbit_count), workers)
        orbits, states = zip(*samples, strict=True)
        interleaved = np.stack(orbits, axis=-1, out=np.empty((3, length, orbit_count)))
        coordinates = interleaved.reshape(3, -1)
        if self.transitions is None:
            return PointCloud(coordinates, np.array([0, length * orbit_count]))
        point_states = np.stack(states, axis=-1).ravel()
        sizes = np.bincount(point_states, minlength=len(self.predecessor_weights))
        order = np.argsort(point_states, kind="stable")
        return PointCloud(coordinates.take(order, axis=1), np.append(0, sizes.cumsum()))

    def _fill_orbit(self, points: FloatArray, rng: np.random.Generator) -> IntArray:
        """Fill `points` with an orbit after its burn-in, and return the map that made each."""
        map_indices = np.empty(len(points), np.int64)
        burn_in = _MIN_BURN_IN_STEPS + int(_BURN_IN_DECAY / -self.lyapunov_exponent)
        uniforms = rng.random(len(points) + burn_in)
        self._run_kernel(uniforms, self.mean_point, -1, points, map_indices)
        if not np.isfinite(points[-1]).all():
            raise EvaluationError("the orbit escapes to infinity: some maps expand too much")
        return map_indices

    def _estimate_lyapunov_exponent(self) -> float:
        """Measure the growth of random matrix products, which can contract if no factor does."""
        step_count, product_count = 512, 32
        map_indices = np.empty(step_count * product_count, np.int64)
        uniforms = create_generator(0).random(len(map_indices))
        self._run_kernel(uniforms, np.zeros(3), -1, np.empty((len(uniforms), 3)), map_indices)
        products, log_norms = np.eye(3), []
        for indices in map_indices.reshape(product_count, step_count).T:
            products = self.matrices[indices, :3, :3] @ products
            norms = np.maximum(np.linalg.norm(products, axis=(1, 2)), 1e-100)
            products /= norms[:, None, None]
            log_norms.append(np.log(np.maximum(norms, _MIN_NORM)))
        return float(np.mean(log_norms[step_count // 4 :]))  # without the initial transient

    def _run_kernel(
        self,
        uniforms: FloatArray,
        start: FloatArray,
        previous: int,
        points: FloatArray,
        map_indices: IntArray,
    ) -> None:
        weights = self._cumulative_weights
        _iterate_maps(self.matrices, weights, uniforms, start, previous, points, map_indices)


@kernel
def _iterate_maps(
    matrices: FloatArray,
    cumulative_weights: FloatArray,
    uniforms: FloatArray,
    start: FloatArray,
    map_index: int,
    points: FloatArray,
    map_indices: IntArray,
) -> None:
    """Take one step per uniform sample, and record the last steps.

    Parameters
    ----------
    matrices : ndarray of shape (maps, 4, 4)
        The maps in homogeneous coordinates.
    cumulative_weights : ndarray of shape (1, maps) or (maps + 1, maps)
        With transitions, a row for the step after each map, and a last row for the first step.
    uniforms : ndarray of shape (steps,)
        The samples from [0, 1) that select the maps.
    start : ndarray of shape (3,)
        The initial point.
    map_index : int
        The map that produced `start`, or -1.
    points : ndarray of shape (n, 2) or (n, 3)
        Receives the last n points.
    map_indices : ndarray of shape (n,)
        Receives the map that produced each.
    """
    x, y, z = start[0], start[1], start[2]
    burn_in = len(uniforms) - len(points)
    for step in range(len(uniforms)):
        row = map_index if len(cumulative_weights) > 1 else 0
        map_index = sample_cumulative_index(cumulative_weights, row, uniforms[step])
        x, y, z = (
            _apply_matrix_row(matrices, map_index, 0, x, y, z),
            _apply_matrix_row(matrices, map_index, 1, x, y, z),
            _apply_matrix_row(matrices, map_index, 2, x, y, z),
        )
        if step >= burn_in:
            index = step - burn_in
            points[index, 0], points[index, 1], map_indices[index] = x, y, map_index
            if points.shape[1] == 3:
                points[index, 2] = z


@kernel
def _sample_step_uniforms(seed: int, steps: int) -> FloatArray:
    """Return ``StepRng(seed, step).uniform()`` for each step."""
    uniforms = np.empty(steps)
    for step in range(steps):
        uniforms[step] = sample_uniform_at(derive_key(derive_key(seed, step), 0), 0)
    return uniforms


@inner
def _apply_matrix_row(
    matrices: FloatArray, map_index: int, row: int, x: float, y: float, z: float
) -> float:
    index = np.uint64(map_index)  # unsigned, to omit the check for a negative index
    total = matrices[index, row, 3] + matrices[index, row, 0] * x + matrices[index, row, 1] * y
    return float(total + matrices[index, row, 2] * z)
