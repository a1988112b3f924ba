"""Recursive subdivision of an attractor into *copies*: its images under compositions of maps.

Copies outside the viewport are culled at each level, so the cost of a zoom is logarithmic in its
magnification.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_generator
from prodsys.graphics.style import Viewport
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.chaos_game import ChaosGame

_MAX_RESULT_COUNT = 100_000
_MAX_FRONTIER_COUNT = 20_000  # copies per level while they are as large as the image
_MAX_VISITED_COUNT = 4_000_000
_MAX_DEPTH = 30_000
_RARE_STATE_WEIGHT = 1e-3  # the stationary probability below which a state is rare
_MIN_RESAMPLED_ZOOM = 4  # the size of the attractor, as a multiple of the image's


class Copies(NamedTuple):
    """n copies of an attractor, as a structure of arrays."""

    matrices: FloatArray  # (n, 3, 4): from an attractor point to (column, row, height)
    masses: FloatArray  # (n,): the invariant measure of each copy
    states: IntArray  # (n,): the state that each is a copy of
    outer_maps: IntArray  # (n,): the map that is applied last

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join `parts` in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        """The number of copies."""
        return len(self.masses)

    def select(self, mask: BoolArray) -> Self:
        """Return the copies for which `mask` is true."""
        matrices, masses, states, outer_maps = self
        return type(self)(matrices[mask], masses[mask], states[mask], outer_maps[mask])

    def subdivide(self, game: ChaosGame) -> Self:
        """Return the children of all copies."""
        parents, maps = np.nonzero(game.predecessor_weights[self.states])
        masses = self.masses[parents] * game.predecessor_weights[self.states[parents], maps]
        matrices = self.matrices[parents] @ game.matrices[maps]
        return type(self)(matrices, masses, game.map_states[maps], self.outer_maps[parents])

    def compute_boxes(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the centers and half extents, each (n, 3), of boxes around images of `points`."""
        low, high = points.min(axis=0), points.max(axis=0)
        rows = self.matrices.reshape(-1, 4)
        centers, half_extents = rows @ ((low + high) / 2), np.abs(rows) @ ((high - low) / 2)
        return centers.reshape(-1, 3), half_extents.reshape(-1, 3)


def subdivide_to_size(
    attractor: Attractor, projection: FloatArray, viewport: Viewport, max_size: float, seed: int
) -> Copies:
    """Return visible copies of at most `max_size` pixels, or larger ones if a budget runs out.

    `projection` has shape (3, 4) and maps attractor points to (column, row, height).
    """
    game, rng, image_size = attractor.game, create_generator(seed), max(viewport[:2])
    copies, branching = _create_top_copies(game, projection), _compute_branching_factor(game)
    # A point cloud holds too few samples of a rare state, so its copies are always subdivided.
    is_rare = np.bincount(game.map_states, game.stationary_weights) < _RARE_STATE_WEIGHT
    zoom = np.ptp(attractor.visible_hull @ projection[:2].T, axis=0).max() / image_size
    is_zoomed = attractor.state_hulls is not None and zoom > _MIN_RESAMPLED_ZOOM

    # Subdivide breadth first. `copies` is the frontier, and those that are small enough are leaves.
    leaves, leaf_count, visited_count = [], 0, 0
    for depth in itertools.count():
        copies, sizes = _cull_copies(copies, attractor, viewport)
        is_large = (sizes > max_size) | is_rare[copies.states]
        leaves.append(copies.select(~is_large))
        leaf_count += leaves[-1].size
        copies, sizes = copies.select(is_large), sizes[is_large]

        # In a deep zoom, overlapping copies all stay in view, so only a sample of them is kept.
        exceeds_frontier = is_zoomed and copies.size * branching > _MAX_FRONTIER_COUNT
        if exceeds_frontier and np.median(sizes) > image_size / 2:
            copies = _resample_copies(copies, max(1, _MAX_FRONTIER_COUNT // branching), rng)

        # Stop if no copy is left, or if the next level would exceed a budget.
        child_count = copies.size * branching
        visited_count += child_count
        if (
            not child_count
            or leaf_count + child_count > _MAX_RESULT_COUNT
            or visited_count > _MAX_VISITED_COUNT
            or depth > _MAX_DEPTH
        ):
            break
        copies = copies.subdivide(game)
    return Copies.concatenate([*leaves, copies])


def subdivide_to_depth(
    attractor: Attractor, projection: FloatArray, viewport: Viewport, depth: int, vertex_count: int
) -> Copies:
    """Return the visible copies at `depth`; copies smaller than a pixel are not subdivided.

    `vertex_count` is the size of one copy's outline, for the ``segments`` limit.
    """
    game, leaves, leaf_count = attractor.game, [], 0
    copies, branching = _create_top_copies(game, projection), _compute_branching_factor(game)
    if not depth:  # the untransformed attractor of each state
        states = np.unique(copies.states)
        matrices = np.tile(projection, (len(states), 1, 1))
        return Copies(matrices, np.ones(len(states)), states, states)

    # The top copies are already at depth 1.
    for _ in range(min(depth, _MAX_DEPTH) - 1):
        copies, sizes = _cull_copies(copies, attractor, viewport)
        leaves.append(copies.select(sizes < 1))
        leaf_count += leaves[-1].size
        copies = copies.select(sizes >= 1)
        if not copies.size:
            break
        segment_count = (leaf_count + copies.size * branching) * vertex_count
        check_limit("segments", segment_count, f"step {len(leaves) + 1}", "take fewer steps")
        copies = copies.subdivide(game)
    return Copies.concatenate([*leaves, _cull_copies(copies, attractor, viewport)[0]])


def round_stochastically(values: FloatArray, rng: np.random.Generator) -> IntArray:
    """Round by systematic sampling, which keeps each expectation and, within 1, the total."""
    order, counts = rng.permutation(len(values)), np.empty(len(values), np.int64)
    boundaries = np.append(0, values[order].cumsum()) + rng.random()
    counts[order] = np.diff(np.floor(boundaries))
    return counts


def _create_top_copies(game: ChaosGame, projection: FloatArray) -> Copies:
    """Return one copy for each map with a positive stationary weight."""
    maps = np.flatnonzero(weights := game.stationary_weights)
    return Copies(projection @ game.matrices[maps], weights[maps], game.map_states[maps], maps)


def _compute_branching_factor(game: ChaosGame) -> int:
    return int(np.count_nonzero(game.predecessor_weights, axis=1).max())


def _cull_copies(
    copies: Copies, attractor: Attractor, viewport: Viewport
) -> tuple[Copies, FloatArray]:
    """Return the copies that may intersect `viewport`, and their sizes in pixels."""
    centers, half_extents = copies.compute_boxes(attractor.hull)
    image_center = np.array(viewport[:2]) / 2
    padding = 1.02  # the support points span slightly less than a curved hull
    overlaps = np.abs(centers[:, :2] - image_center) <= image_center + padding * half_extents[:, :2]
    mask = overlaps[:, 0] & overlaps[:, 1]
    return copies.select(mask), 2 * np.maximum(half_extents[mask, 0], half_extents[mask, 1])


def _resample_copies(copies: Copies, count: int, rng: np.random.Generator) -> Copies:
    """Keep an unbiased sample of about `count` copies; overlapping ones multiply with depth."""
    total = copies.masses.sum()
    probabilities = np.minimum(1, count * copies.masses / total) if total else np.ones(copies.size)
    mask = round_stochastically(probabilities, rng) > 0
    return copies.select(mask)._replace(masses=copies.masses[mask] / probabilities[mask])
