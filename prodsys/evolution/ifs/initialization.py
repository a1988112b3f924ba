"""Random proposals for a map whose copy of the shape covers some uncovered points.

The shape is centred on the origin and is 256 units across.
"""

import math

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner, kernel
from prodsys.evolution.ifs.maps import clip_spectral_norms, sample_orthogonal_matrices

# Cluster maps
_MAX_CLUSTER_RADIUS = 200
_MIN_RADIUS_FRACTION = 0.07  # of the largest radius
_RADIUS_BIAS = 1.3  # an exponent: 1 would be log-uniform, and this favours large clusters
# A gap shows only part of an overlapping copy, so the copy may be larger than the cluster.
_MIN_CLUSTER_SCALE = 0.9
_CLUSTER_SCALE_SPREAD = 0.5

# Corner maps
_MAJOR_FRACTION_RANGE = 0.48, 0.98  # the larger singular value, as a fraction of its limit
_MAX_ANISOTROPY = 0.65  # 1 minus the ratio of the singular values
_DIRECTION_ATTEMPTS = 3  # to find one in which the extreme uncovered point lies on the hull
_HULL_TOLERANCE = 3


def propose_cluster_maps(
    points: FloatArray, whitening: FloatArray, count: int, rng: Generator
) -> FloatArray:
    """Return `count` maps whose copies have the mean and covariance of a cluster of `points`.

    `whitening` gives the shape unit covariance. Each map then orients it at random, and applies
    the Cholesky factor of a random cluster's covariance.
    """
    means = points[rng.integers(len(points), size=count)]
    radii = _MAX_CLUSTER_RADIUS * _MIN_RADIUS_FRACTION ** (rng.random(count) ** _RADIUS_BIAS)
    covariances = np.empty((count, 2, 2))
    for _ in range(2):  # the first pass is one step of mean shift
        _measure_clusters(points, radii, means, covariances)
    roots = np.linalg.cholesky(covariances + np.eye(2))
    scales = _MIN_CLUSTER_SCALE + _CLUSTER_SCALE_SPREAD * rng.random((count, 1, 1)) ** 2
    matrices = scales * roots @ sample_orthogonal_matrices(count, rng) @ whitening
    return clip_spectral_norms(np.hstack([matrices.reshape(-1, 4), means]))


@kernel
def _measure_clusters(
    points: FloatArray, radii: FloatArray, centers: FloatArray, covariances: FloatArray
) -> None:
    """Replace `centers` (n, 2) by the mean of the `points` in each disc, and fill `covariances`."""
    for k in range(len(radii)):
        count = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for i in range(len(points)):
            x, y = points[i, 0] - centers[k, 0], points[i, 1] - centers[k, 1]
            if x * x + y * y < radii[k] ** 2:
                count, sum_x, sum_y = count + 1, sum_x + x, sum_y + y
                sum_xx, sum_xy, sum_yy = sum_xx + x * x, sum_xy + x * y, sum_yy + y * y
        mean_x, mean_y = sum_x / count, sum_y / count
        centers[k, 0] += mean_x
        centers[k, 1] += mean_y
        covariances[k, 0, 0] = sum_xx / count - mean_x * mean_x
        covariances[k, 0, 1] = covariances[k, 1, 0] = sum_xy / count - mean_x * mean_y
        covariances[k, 1, 1] = sum_yy / count - mean_y * mean_y


def propose_corner_maps(
    points: FloatArray, hull: FloatArray, max_norm: float, count: int, rng: Generator
) -> FloatArray:
    """Return `count` maps, each of which sends a vertex of `hull` to an extreme one of `points`.

    Every hull vertex of an attractor is the image of a hull vertex, even where copies overlap.
    """
    majors = max_norm * rng.uniform(*_MAJOR_FRACTION_RANGE, count)
    minors = majors * (1 - _MAX_ANISOTROPY * rng.random(count) ** 2)
    left, right = np.split(sample_orthogonal_matrices(2 * count, rng), 2)
    matrices = left * np.column_stack([majors, minors])[:, None] @ right
    translations = np.empty((count, 2))
    _align_corners(points, hull, matrices, rng.uniform(0, 2 * math.pi, count), translations)
    return np.hstack([matrices.reshape(-1, 4), translations])


@kernel
def _align_corners(
    points: FloatArray,
    hull: FloatArray,
    matrices: FloatArray,
    angles: FloatArray,
    translations: FloatArray,
) -> None:
    """Fill `translations` so that each copy's extreme along one direction is that of `points`.

    `matrices` has shape (n, 2, 2), and `angles` holds the first direction to try for each.
    """
    for k in range(len(matrices)):
        x, y, corner = 0.0, 0.0, 0
        for attempt in range(_DIRECTION_ATTEMPTS):
            angle = angles[k] + 2 * math.pi * attempt / _DIRECTION_ATTEMPTS
            x, y = math.cos(angle), math.sin(angle)
            corner, projection = _find_support_point(points, x, y)
            _, hull_projection = _find_support_point(hull, x, y)
            if projection > hull_projection - _HULL_TOLERANCE:
                break
        a, b, c, d = matrices[k, 0, 0], matrices[k, 0, 1], matrices[k, 1, 0], matrices[k, 1, 1]
        vertex, _ = _find_support_point(hull, a * x + c * y, b * x + d * y)
        translations[k, 0] = points[corner, 0] - a * hull[vertex, 0] - b * hull[vertex, 1]
        translations[k, 1] = points[corner, 1] - c * hull[vertex, 0] - d * hull[vertex, 1]


@inner
def _find_support_point(points: FloatArray, x: float, y: float) -> tuple[int, float]:
    """Return the index and the projection of the point that is extreme in the direction (x, y)."""
    best_index, best_projection = 0, -math.inf
    for i in range(len(points)):
        projection = points[i, 0] * x + points[i, 1] * y
        if projection > best_projection:
            best_index, best_projection = i, projection
    return best_index, best_projection
