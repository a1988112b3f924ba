"""The similarity dimension and the box-counting dimension.

References
----------
.. [1] K. Falconer, "Fractal Geometry: Mathematical Foundations and Applications", Wiley, 1990.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray

_SIMILARITY_TOLERANCE = 2e-3  # published coefficients are often rounded to three decimals
_BISECTION_STEPS = 50
_RESOLUTION_RANGES = {2: (32, 1024), 3: (12, 192)}  # boxes per side, by number of dimensions
_GRID_COUNT, _MIN_GRID_COUNT = 11, 4
_MIN_POINTS_PER_BOX = 16  # with fewer, the points miss many boxes that the attractor meets


def compute_similarity_dimension(linear: FloatArray, adjacency: FloatArray | None) -> float | None:
    """Solve Moran's equation ``sum(ratios**D) = 1`` by bisection.

    `linear` has shape (maps, d, d). With the 0/1 `adjacency` matrix of a graph-directed system,
    the sum becomes the spectral radius of ``adjacency * ratios**D``. The result is None unless
    all maps are contracting similarities.
    """
    singular_values = np.linalg.svd(linear, compute_uv=False)
    ratios = singular_values[:, 0]
    are_similarities = np.allclose(ratios, singular_values[:, -1], rtol=_SIMILARITY_TOLERANCE)
    if ratios.max() >= 1 or not are_similarities:
        return None
    # The dimension is highest if all maps have the largest ratio.
    low, high = 0.0, math.log(len(ratios)) / -math.log(max(ratios.max(), 1e-300))
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        powers = ratios**middle
        eigenvalues = powers.sum() if adjacency is None else np.linalg.eigvals(adjacency * powers)
        low, high = (middle, high) if np.abs(eigenvalues).max() > 1 else (low, middle)
    return low


def iter_occupancy_grids(points: FloatArray, resolutions: Iterable[int]) -> Iterator[BoolArray]:
    """Yield a grid of the boxes that contain one of `points` (n, d), for each resolution."""
    coordinates = np.ascontiguousarray(points.T)
    coordinates = coordinates - coordinates.min(axis=1, keepdims=True)
    coordinates /= (coordinates.max() or 1) * (1 + 1e-9)  # into [0, 1)
    for resolution in resolutions:
        grid = np.zeros((resolution,) * len(coordinates), bool)
        grid[tuple((coordinates * resolution).astype(np.intp))] = True
        yield grid


def estimate_box_dimension(points: FloatArray) -> float:
    """Regress log box count on log resolution, over the grids that `points` (n, d) sample well."""
    resolutions = np.geomspace(*_RESOLUTION_RANGES[points.shape[1]], _GRID_COUNT).round()
    grids = iter_occupancy_grids(points, map(int, resolutions))
    box_counts = np.array([np.count_nonzero(grid) for grid in grids])
    stop = max(_MIN_GRID_COUNT, np.count_nonzero(box_counts < len(points) / _MIN_POINTS_PER_BOX))
    slope, _ = np.polyfit(np.log(resolutions[:stop]), np.log(box_counts[:stop]), 1)
    return max(0.0, float(slope))
