"""Rejection sampling of systems whose attractor is mostly connected and clearly fractal."""

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.ifs.affine import compute_area_weights, sample_affine_map, to_homogeneous
from prodsys.ifs.chaos_game import ChaosGame
from prodsys.ifs.fractal_dimension import iter_occupancy_grids

_MAX_ATTEMPTS = 200
_POINT_COUNT = 20_000  # per candidate
_MAX_RATIO = 0.92  # of a map's contraction, before it is made anisotropic
_SINGULAR_VALUE_RANGE = (0.01, 0.93)
_OVERLAP_ALLOWANCE = 0.1  # added to the similarity dimension, as overlaps lower the box dimension
_DIRICHLET_CONCENTRATION = 1.5  # a higher one gives maps of more equal sizes
_MAX_LOG_ANISOTROPY = 0.3  # bounds the standard deviation of a map's log singular values
_CONNECTED_FRACTION_RANGE = (0.8, 1)  # of the occupied boxes that are in the largest component

# By number of dimensions.
_RESOLUTIONS = {2: (16, 64), 3: (6, 24)}
_BOX_DIMENSION_RANGES = {2: (1.45, 1.8), 3: (1.9, 2.4)}
_OCCUPANCY_RANGES = {2: (0.12, 0.42), 3: (0.04, 0.25)}  # of the finer grid


def sample_maps(map_count: int, dimensions: int, rng: np.random.Generator) -> FloatArray:
    """Return the coefficient rows of the first acceptable candidate, or else of the best."""
    best_maps, best_penalty = np.empty(0), np.inf
    for _ in range(_MAX_ATTEMPTS):
        maps = _sample_candidate(map_count, dimensions, rng)
        if (penalty := _compute_penalty(maps, dimensions)) < best_penalty:
            best_maps, best_penalty = maps, penalty
        if not best_penalty:
            break
    return best_maps


def _sample_candidate(map_count: int, dimensions: int, rng: np.random.Generator) -> FloatArray:
    """Sample contractions whose ratios solve Moran's equation for a dimension in range."""
    dimension = rng.uniform(*_BOX_DIMENSION_RANGES[dimensions]) + _OVERLAP_ALLOWANCE
    # Each term of Moran's equation is a ratio**dimension, and they sum to 1.
    moran_terms = rng.dirichlet(np.full(map_count, _DIRICHLET_CONCENTRATION))
    ratios = np.minimum(moran_terms ** (1 / dimension), _MAX_RATIO)
    anisotropy = np.exp(rng.normal(0, rng.uniform(0, _MAX_LOG_ANISOTROPY), (map_count, dimensions)))
    singular_values = np.clip(ratios[:, None] * anisotropy, *_SINGULAR_VALUE_RANGE)
    return np.array(
        [sample_affine_map(rng, row, rng.uniform(-1, 1, dimensions)) for row in singular_values]
    )


def _compute_penalty(maps: FloatArray, dimensions: int) -> float:
    """Return how far the box dimension, occupancy and connectedness are outside their ranges."""
    from scipy.ndimage import label

    game = ChaosGame(to_homogeneous(maps), compute_area_weights(maps), None)
    points = game.sample_points(_POINT_COUNT, dimensions, seed=0)
    coarse, fine = iter_occupancy_grids(points, _RESOLUTIONS[dimensions])
    box_dimension = np.log(fine.sum() / coarse.sum()) / np.log(len(fine) / len(coarse))
    component_labels, _ = label(fine, structure=np.ones((3,) * dimensions))
    component_sizes = np.bincount(component_labels[fine])
    constraints = (
        (box_dimension, _BOX_DIMENSION_RANGES[dimensions]),
        (fine.mean(), _OCCUPANCY_RANGES[dimensions]),
        (component_sizes.max() / fine.sum(), _CONNECTED_FRACTION_RANGE),
    )
    return float(sum(max(low - value, value - high, 0) for value, (low, high) in constraints))
