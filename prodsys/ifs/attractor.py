"""The convex hull and the bounding box of an attractor, computed from its maps.

Sampled points miss the extremes of an attractor, since its tips have very little measure. The
*support function*, the largest dot product with a given direction, is therefore evaluated through
the maps. Sampled *pilot points* only initialize it, or replace it if the attractor is unbounded.
"""

import itertools
import math
from functools import cached_property

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.randomness import create_generator
from prodsys.ifs.chaos_game import ChaosGame

_PILOT_POINT_COUNT = 1 << 14
_MAP_BLOCK_SIZE = 256  # maps whose hull images are compared in one matrix product
_HULL_BUDGET = 2e8  # dot products
_MIN_HULL_ITERATIONS = 30
_HULL_TOLERANCE = 1e-7  # relative to the hull's width
_ROUNDING_ERROR = 1e-15  # relative to the coordinates
_DIVERGED_RATIO = 1e9  # of the hull's width to the pilot points' magnitude
_PLANAR_DIRECTION_COUNT = 96
_INITIAL_POINT_COUNT = 1024  # per state
_WEAK_CONTRACTION = 0.9  # if no map contracts more, the hull has long and nearly empty tails
_POINTS_PER_OUTLIER = 200  # one in so many points of an unbounded attractor is outside each side

# The descent of `_refine_support` into ever smaller copies of the attractor.
_MIN_DEPTH = 200
_LOG_CONTRACTION = -20  # it adds levels until they scale a typical copy by the exponential of this
_MAX_EXTRA_DEPTH = 20_000
_NEGLIGIBLE_SCALE = 1e-13  # it stops early at a copy this small


class Attractor:
    """The attractor of a `ChaosGame`. Points are homogeneous: (x, y, z, 1).

    A convex hull is represented by its support points: its extreme point in each of a fixed set
    of directions. Each state of the game has a hull of its own.

    Parameters
    ----------
    game : ChaosGame
        The maps and their probabilities.
    dimensions : {2, 3}
        The number of coordinates that the maps use.
    """

    def __init__(self, game: ChaosGame, dimensions: int) -> None:
        self.game, self.dimensions = game, dimensions
        rng = create_generator(0)
        coordinates, self._state_offsets = game.sample_cloud(_PILOT_POINT_COUNT, rng)
        self._pilot_points = np.column_stack([*coordinates, np.ones(coordinates.shape[1])])
        self._directions = _make_directions(dimensions)

    @cached_property
    def state_hulls(self) -> FloatArray | None:
        """The hull of each state, shape (states, directions, 4); None if it is unbounded.

        The hull of an attractor is the hull of its images under the maps, so it is computed by
        fixed-point iteration from points that are known to lie on the attractor.
        """
        game, direction_count = self.game, len(self._directions)
        hulls = self._create_initial_hulls()
        supports = _compute_supports(hulls, self._directions)
        magnitude = np.abs(self._pilot_points[:, :3]).max() + np.abs(game.matrices[:, :3, 3]).max()
        iteration_cost = len(game.matrices) * direction_count * (direction_count + len(hulls))
        for _ in range(max(_MIN_HULL_ITERATIONS, int(_HULL_BUDGET / iteration_cost))):
            # Keep each mapped point that lies farther out than the support point of its direction.
            candidates, new_supports = self._map_hulls(hulls)
            width = np.ptp(hulls[np.isfinite(supports)], axis=0).max()
            tolerance = _HULL_TOLERANCE * width + _ROUNDING_ERROR * magnitude
            improved = new_supports > supports + tolerance
            hulls[improved], supports[improved] = candidates[improved], new_supports[improved]
            if not improved.any() or width > _DIVERGED_RATIO * magnitude:
                break
        # A hull that still grows is unbounded, unless every map contracts.
        if improved.any() and self._get_active_norms().max() >= 1:
            return None
        return np.where(np.isnan(hulls), self._pilot_points[0], hulls)

    @cached_property
    def hull(self) -> FloatArray:
        """The hull (directions, 4) of the attractor, or of a sample of it if it is unbounded."""
        hulls = self.state_hulls
        points = self._pilot_points if hulls is None else hulls.reshape(-1, 4)
        return _find_support_points(points, self._directions)

    @cached_property
    def visible_hull(self) -> FloatArray:
        """The hull (directions, 4) to frame in an image; it omits tails of negligible measure."""
        is_bounded = self.state_hulls is not None
        if is_bounded and self._get_active_norms().min() < _WEAK_CONTRACTION:
            return self.hull
        points = self._pilot_points
        rank = -1 if is_bounded else -len(points) // _POINTS_PER_OUTLIER
        order = np.argpartition(self._directions @ points.T, rank, axis=1)
        return np.asarray(points[order[:, rank]])

    def compute_bounds(self) -> FloatArray:
        """Return the minimum and the maximum coordinates, with shape (2, dimensions)."""
        axes = np.eye(4)[: self.dimensions]
        minimum = [-self._refine_support(-axis) for axis in axes]
        return np.array([minimum, [self._refine_support(axis) for axis in axes]])

    def _get_active_norms(self) -> FloatArray:
        """Return the spectral norms of the maps that have a positive stationary weight."""
        return self.game.spectral_norms[self.game.stationary_weights > 0]

    def _map_hulls(self, hulls: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Apply the Hutchinson operator to `hulls`, and return the result with its supports."""
        game, directions = self.game, self._directions
        images = hulls[game.map_states] @ game.matrices.swapaxes(1, 2)
        blocks = np.split(images, range(_MAP_BLOCK_SIZE, len(images), _MAP_BLOCK_SIZE))
        image_hulls = np.concatenate([_find_support_points(block, directions) for block in blocks])
        # A map that cannot lead to a state contributes nothing to that state's hull.
        penalties = np.where(game.predecessor_weights > 0, 0.0, -np.inf)[:, :, None]
        best_maps = (_compute_supports(image_hulls, directions) + penalties).argmax(axis=1)
        new_hulls = image_hulls[best_maps, np.arange(len(directions))]
        return new_hulls, _compute_supports(new_hulls, directions) + penalties.max(axis=1)

    def _refine_support(self, direction: FloatArray) -> float:
        """Evaluate the support function by descending into the extreme copy at each level.

        `direction` (4,) is pulled back through each chosen map, so its last element accumulates the
        translations while the others shrink. The error of the hulls shrinks with them.
        """
        if self.state_hulls is None:
            return math.inf
        game, weights = self.game, self.game.stationary_weights
        hulls = self.state_hulls[game.map_states]
        extra_depth = min(int(_LOG_CONTRACTION / game.lyapunov_exponent), _MAX_EXTRA_DEPTH)
        for _ in range(_MIN_DEPTH + extra_depth):
            directions = direction @ game.matrices
            supports = np.einsum("mk,mdk->md", directions, hulls).max(axis=1)
            best = int(np.where(weights > 0, supports, -np.inf).argmax())
            direction, weights = directions[best], game.predecessor_weights[game.map_states[best]]
            if np.abs(direction[:3]).max() < _NEGLIGIBLE_SCALE:
                break
        return float(supports[best])

    def _create_initial_hulls(self) -> FloatArray:
        """Return the hull of each state's pilot points, or NaN for a state without any."""
        game, directions = self.game, self._directions
        groups = np.split(self._pilot_points, self._state_offsets[1:-1])
        groups = [group[:_INITIAL_POINT_COUNT] for group in groups]
        if game.transitions is None:  # fixed points are often vertices, and slow to converge to
            matrices = game.matrices[(game.weights > 0) & (game.spectral_norms < 1 - 1e-9)]
            fixed = np.linalg.solve(np.eye(3) - matrices[:, :3, :3], matrices[:, :3, 3:])[..., 0]
            groups = [np.vstack([np.column_stack([fixed, np.ones(len(fixed))]), *groups])]
        missing = np.full((len(directions), 4), np.nan)
        return np.array(
            [_find_support_points(group, directions) if len(group) else missing for group in groups]
        )


def _make_directions(dimensions: int) -> FloatArray:
    """Return unit vectors (n, 4) that include the axes; in 2D, in counterclockwise order."""
    if dimensions == 2:
        angles = np.arange(_PLANAR_DIRECTION_COUNT) * (2 * np.pi / _PLANAR_DIRECTION_COUNT)
        return np.column_stack([np.cos(angles), np.sin(angles), np.zeros((len(angles), 2))])
    # The 98 integer points on the surface of the cube from -2 to 2.
    lattice = itertools.product(range(-2, 3), repeat=3)
    vectors = np.array([(*vector, 0) for vector in lattice if 2 in np.abs(vector)])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _compute_supports(hulls: FloatArray, directions: FloatArray) -> FloatArray:
    """Return the dot product of each support point with its direction; -inf for NaN."""
    return np.asarray(np.fmax(np.einsum("...dk,dk->...d", hulls, directions), -np.inf))


def _find_support_points(points: FloatArray, directions: FloatArray) -> FloatArray:
    """Return the extreme of `points` (..., n, 4) in each direction, shape (..., directions, 4)."""
    indices = (directions @ points.swapaxes(-1, -2)).argmax(axis=-1)
    return np.take_along_axis(points, indices[..., None], axis=-2)
