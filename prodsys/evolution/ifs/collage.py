"""Kernels that fit maps so that their copies of a shape tile it (the collage theorem).

The method is a robust iterative closest point (ICP) fit, with two kinds of residual:

- spill: the distance to the shape from the image of a source point under a map;
- gaps: the distance from a target point of the shape to the nearest copy.

An iteration finds the closest points, and then takes one reweighted least-squares step for each
map. The shape is 256 units across.

References
----------
M. F. Barnsley et al., "Solution of an inverse problem for fractals and other sets", 1986.
"""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import apply_affine_map
from prodsys.evolution.ifs.cholesky import solve_cholesky
from prodsys.evolution.ifs.grids import MaskGrid, clamp_index
from prodsys.evolution.ifs.maps import (
    MATRIX_ORDER,
    clip_spectral_norm,
    compute_spectral_norm,
    copy_rows,
)

NO_MATCH = -1  # in `Matches.map_indices`

_TANGENTIAL_WEIGHT = 0.05  # penalizes motion in any direction, which limits sliding along an edge
_OVERRELAXATION = 2.1  # nearest-point distances underestimate the displacement
_DAMPING = 0.05  # stands for the points that already match
# Residuals up to these lengths, in pixels, are free, as the true maps have them too.
_SPILL_TOLERANCE = 0.2
_GAP_TOLERANCE = 0.5
_TYPICAL_RADIUS = 50.0  # converts the damping of a translation to that of a matrix entry
_RELATIVE_DAMPING = 0.01  # of the total weight of a map's residuals
_PIXEL_OVERHANG = 0.1  # by which a foreground pixel extends beyond its edges
# The distances at which the two terms of the loss are half saturated.
_NEAR_DISTANCE = 2
_FAR_DISTANCE = 30

# A map's normal equations are stored as moments, an array of shape (5, 6). The entry
# [term, monomial] is the weighted sum, over the map's residuals, of the term times the monomial.
# The terms are the three distinct entries of the symmetric matrix N and the two of the vector r,
# which `_accumulate_residual` derives. The monomials are those of the preimage (x, y), the point to
# which the map is applied. For example, [_NORMAL_XY, _XX] is the weighted sum of N[0, 1] * x * x.
_NORMAL_XX, _NORMAL_XY, _NORMAL_YY, _RESIDUAL_X, _RESIDUAL_Y = range(5)
_XX, _XY, _YY, _X, _Y, _ONE = range(6)
# Entry [i, j] is the index of the monomial p[i] * p[j], where p = (x, y, 1).
_MONOMIAL_PRODUCTS = np.array([[_XX, _XY, _X], [_XY, _YY, _Y], [_X, _Y, _ONE]])


class CollageObjective(NamedTuple):
    """The point samples and weights that define the collage loss."""

    grid: MaskGrid
    hull: FloatArray  # (n, 2): vertices of the shape's convex hull
    sources: FloatArray  # (n, 2): points whose images must lie in the shape
    targets: FloatArray  # (m, 2): points that the copies must cover
    max_distances: FloatArray  # (m,): a copy that is farther from a target does not match it
    target_weight: float  # the fraction of the shape that each target represents
    spill_weight: float  # relative to gaps


class Matches(NamedTuple):
    """The nearest point of any copy, for each of m targets."""

    squared_distances: FloatArray  # (m,)
    map_indices: IntArray  # (m,), or `NO_MATCH`
    preimages: FloatArray  # (m, 2): the point of the shape whose image is nearest


@inner
def allocate_matches(count: int) -> Matches:
    """Return uninitialized matches for `count` targets."""
    return Matches(np.empty(count), np.empty(count, np.int64), np.empty((count, 2)))


@inner
def _project_onto_shape(grid: MaskGrid, x: float, y: float) -> tuple[float, float]:
    """Return the point of the shape that is nearest to (x, y)."""
    column, row = x * grid.scale + grid.left, y * grid.scale + grid.bottom
    i, j = clamp_index(row, grid.nearest.shape[0]), clamp_index(column, grid.nearest.shape[1])
    low_row, low_column = float(grid.nearest[i, j, 0]), float(grid.nearest[i, j, 1])
    column = min(max(column, low_column - _PIXEL_OVERHANG), low_column + (1 + _PIXEL_OVERHANG))
    row = min(max(row, low_row - _PIXEL_OVERHANG), low_row + (1 + _PIXEL_OVERHANG))
    pixel_size = 1 / grid.scale
    return (column - grid.left) * pixel_size, (row - grid.bottom) * pixel_size


@inner
def _project_hull(hull: FloatArray, x: float, y: float) -> tuple[float, float]:
    """Return the interval that `hull` covers along the direction (x, y)."""
    low = high = 0.0
    for vertex in range(len(hull)):
        projection = hull[vertex, 0] * x + hull[vertex, 1] * y
        low, high = min(low, projection), max(high, projection)
    return low, high


@kernel(fastmath=True)
def match_targets(maps: FloatArray, objective: CollageObjective, matches: Matches) -> None:
    """Fill `matches` with the nearest copy of the shape for each target.

    Preimages are clamped to the shape's extent along the map's singular vectors, because the
    inverse of a thin map is ill-conditioned.
    """
    targets, grid = objective.targets, objective.grid
    squared_distances, map_indices, preimages = matches
    for i in range(len(targets)):
        squared_distances[i], map_indices[i] = objective.max_distances[i] ** 2, NO_MATCH
    for k in range(len(maps)):
        a, b, c, d, e, f = maps[k, 0], maps[k, 1], maps[k, 2], maps[k, 3], maps[k, 4], maps[k, 5]
        # The direction of the first right singular vector.
        angle = math.atan2(2 * (a * b + c * d), a * a + c * c - b * b - d * d) / 2
        cos, sin = math.cos(angle), math.sin(angle)
        # The images of both singular vectors are orthogonal, so the inverse of the map is a
        # projection on each, divided by its squared length.
        major_x, major_y = a * cos + b * sin, c * cos + d * sin
        minor_x, minor_y = b * cos - a * sin, d * cos - c * sin
        major_scale = 1 / (major_x**2 + major_y**2 + 1e-12)
        minor_scale = 1 / (minor_x**2 + minor_y**2 + 1e-12)
        major_low, major_high = _project_hull(objective.hull, cos, sin)
        minor_low, minor_high = _project_hull(objective.hull, -sin, cos)

        # Pull each target back, project it onto the shape, and measure the image of that point.
        for i in range(len(targets)):
            u, v = targets[i, 0] - e, targets[i, 1] - f
            major = min(max((u * major_x + v * major_y) * major_scale, major_low), major_high)
            minor = min(max((u * minor_x + v * minor_y) * minor_scale, minor_low), minor_high)
            x, y = _project_onto_shape(grid, major * cos - minor * sin, major * sin + minor * cos)
            squared = (a * x + b * y - u) ** 2 + (c * x + d * y - v) ** 2
            if squared < squared_distances[i]:
                squared_distances[i], map_indices[i] = squared, k
                preimages[i, 0], preimages[i, 1] = x, y


@inner
def _compute_robust_loss(distance: float) -> float:
    """Return a saturating loss, under which an exact copy beats a larger, approximate one."""
    return distance / (distance + _NEAR_DISTANCE) + distance / (distance + _FAR_DISTANCE)


@inner
def _accumulate_residual(
    moments: FloatArray,
    k: int,
    x: float,
    y: float,
    dx: float,
    dy: float,
    weight: float,
    robust_scale: float,
    tolerance: float,
) -> float:
    """Add one residual to the normal equations of map `k`, and return its loss.

    Parameters
    ----------
    moments : ndarray of shape (maps, 5, 6)
        The normal equations of all maps, updated in place.
    k : int
        The index of the map.
    x, y : float
        The preimage: the point to which the map is applied.
    dx, dy : float
        The residual: the vector from the image of (x, y) to the point that it should reach.
    weight : float
        The weight of this point in the loss.
    robust_scale : float
        The residual length at which the outlier factor (see Notes) is 1/2.
    tolerance : float
        The residual length up to which the residual is ignored and the loss is 0.

    Notes
    -----
    Let d be the residual's length and n its unit direction, which estimates the normal of the
    boundary. As in point-to-plane ICP, a displacement v of the image point has the cost::

        w * ((n·v - (d - tolerance / 2))² + _TANGENTIAL_WEIGHT * |v|²)

    Setting the gradient to zero gives w N v = w r, where N = n nᵀ + _TANGENTIAL_WEIGHT * I and
    r = (d - tolerance / 2) n.

    The weight w of iteratively reweighted least squares is `weight` times two factors. The first,
    1 / (d + 1), makes a long residual cost about d instead of d². The second, the outlier factor
    robust_scale / (d + robust_scale), suppresses distant matches. These weights are not derived
    from `_compute_robust_loss`, and a step may increase that loss.
    """
    squared_distance = dx * dx + dy * dy
    if squared_distance <= tolerance * tolerance:
        return 0.0
    distance = math.sqrt(squared_distance)

    # `terms` holds N and r times d², and `robust_weight` is w / d², so n is never normalized.
    robust_weight = (
        weight / ((distance + 1) * (distance + robust_scale) * squared_distance) * robust_scale
    )
    residual_scale = squared_distance * (1 - tolerance / distance / 2)
    diagonal = _TANGENTIAL_WEIGHT * squared_distance
    terms = (
        dx * dx + diagonal,
        dx * dy,
        dy * dy + diagonal,
        dx * residual_scale,
        dy * residual_scale,
    )

    # The terms are in the order of the rows of `moments[k]`, from _NORMAL_XX to _RESIDUAL_Y.
    for i in range(len(terms)):
        term = robust_weight * terms[i]
        moments[k, i, _XX] += term * x * x
        moments[k, i, _XY] += term * x * y
        moments[k, i, _YY] += term * y * y
        moments[k, i, _X] += term * x
        moments[k, i, _Y] += term * y
        moments[k, i, _ONE] += term
    return weight * _compute_robust_loss(distance - tolerance)


@kernel(fastmath=True)
def _compute_loss(
    maps: FloatArray,
    objective: CollageObjective,
    robust_scale: float,
    matches: Matches,
    moments: FloatArray,
) -> float:
    """Return the collage loss, and fill `moments`, shape (maps, 5, 6). `matches` is scratch."""
    sources, targets, grid = objective.sources, objective.targets, objective.grid
    moments.fill(0.0)

    # Spill: the distance from the image of each source to the shape.
    loss, tolerance = 0.0, _SPILL_TOLERANCE / grid.scale
    for k in range(len(maps)):
        a, b, c, d, e, f = maps[k, 0], maps[k, 1], maps[k, 2], maps[k, 3], maps[k, 4], maps[k, 5]
        weight = objective.spill_weight * compute_spectral_norm(a, b, c, d) / len(sources)
        for i in range(len(sources)):
            x, y = sources[i, 0], sources[i, 1]
            u, v = a * x + b * y + e, c * x + d * y + f
            nearest_u, nearest_v = _project_onto_shape(grid, u, v)
            dx, dy = nearest_u - u, nearest_v - v
            loss += _accumulate_residual(moments, k, x, y, dx, dy, weight, robust_scale, tolerance)

    # Gaps: the distance from each target to the nearest copy.
    match_targets(maps, objective, matches)
    weight, tolerance = objective.target_weight, _GAP_TOLERANCE / grid.scale
    for i in range(len(targets)):
        k = matches.map_indices[i]
        if k == NO_MATCH:
            loss += weight * _compute_robust_loss(max(objective.max_distances[i] - tolerance, 0.0))
        else:
            x, y = matches.preimages[i, 0], matches.preimages[i, 1]
            u, v = apply_affine_map(maps, k, x, y)
            dx, dy = targets[i, 0] - u, targets[i, 1] - v
            loss += _accumulate_residual(moments, k, x, y, dx, dy, weight, robust_scale, tolerance)
    return loss


@inner
def _solve_step(
    moments: FloatArray, robust_scale: float, matrix: FloatArray, step: FloatArray
) -> None:
    """Solve one map's normal equations, and write the update of a b e c d f to `step`.

    `matrix`, shape (6, 6), is scratch space. With p = (x, y, 1), unknown i is the coefficient of
    p[i % 3] in coordinate i // 3 of the image point. In terms of N and r of `_accumulate_residual`,
    the equations are the weighted sums over the residuals of::

        matrix[i, j] = N[i // 3, j // 3] * p[i % 3] * p[j % 3]
        right_hand_side[i] = r[i // 3] * p[i % 3]
    """
    total_weight = moments[_NORMAL_XX, _ONE] + moments[_NORMAL_YY, _ONE]
    damping = _RELATIVE_DAMPING * total_weight + _DAMPING / robust_scale**2

    # Fill the lower triangle of `matrix`, and put the right-hand side in `step`.
    for i in range(6):
        axis, monomial = i // 3, _X + i % 3
        step[i] = moments[_RESIDUAL_X + axis, monomial]
        for j in range(i + 1):
            # N is symmetric, so the sum of its two indices selects the XX, XY or YY row.
            matrix[i, j] = moments[_NORMAL_XX + axis + j // 3, _MONOMIAL_PRODUCTS[i % 3, j % 3]]
        matrix[i, i] += damping * (1 if monomial == _ONE else _TYPICAL_RADIUS**2)
    solve_cholesky(matrix, step)


@kernel(fastmath=True)
def fit_jointly(
    maps: FloatArray, objective: CollageObjective, max_norms: FloatArray, robust_scales: FloatArray
) -> float:
    """Improve `maps` in place, within the spectral norms `max_norms`, and return their loss.

    There is one iteration for each of `robust_scales`, the distance beyond which a residual is
    downweighted.
    """
    matches, moments = allocate_matches(len(objective.targets)), np.empty((len(maps), 5, 6))
    matrix, step = np.empty((6, 6)), np.empty(6)
    best_loss, best_maps = math.inf, maps.copy()
    for robust_scale in robust_scales:
        loss = _compute_loss(maps, objective, robust_scale, matches, moments)
        if loss < best_loss:
            best_loss = loss
            copy_rows(maps, best_maps)
        for k in range(len(maps)):
            _solve_step(moments[k], robust_scale, matrix, step)
            for i in range(6):
                maps[k, MATRIX_ORDER[i]] += _OVERRELAXATION * step[i]
            clip_spectral_norm(maps, k, max_norms[k])
    loss = _compute_loss(maps, objective, 1.0, matches, moments)
    if best_loss < loss:
        copy_rows(best_maps, maps)
    return min(best_loss, loss)


@kernel(fastmath=True)
def fit_separately(
    maps: FloatArray, objective: CollageObjective, max_norms: FloatArray, robust_scales: FloatArray
) -> FloatArray:
    """Apply `fit_jointly` to each map alone, and return the losses."""
    losses = np.empty(len(maps))
    for k in range(len(maps)):
        losses[k] = fit_jointly(maps[k : k + 1], objective, max_norms, robust_scales)
    return losses
