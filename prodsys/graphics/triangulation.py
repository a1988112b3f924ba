"""Ear-clipping triangulation of convex and concave polygons in 3D."""

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.vectors import (
    FAST_MATH,
    add_scaled,
    compute_perpendicular,
    compute_signed_area,
    cross,
    dot,
    get_row,
    normalize,
    subtract,
)

_MAX_UNSORTED_VERTICES = 32  # up to this count, a linear search is faster than sorting
_AREA_TOLERANCE = 1e-10  # relative to the squared lengths of a corner's two edges
_EAR, _DEGENERATE, _BLOCKED = range(3)  # the kinds of corner; see `_classify_corner`
_CLIPPED = -1  # the successor of a vertex that is no longer part of its polygon


def triangulate_polygons(
    vertices: FloatArray, polygon_starts: IntArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Triangulate polygons, omitting the zero-area triangles of repeated or collinear vertices.

    Parameters
    ----------
    vertices : ndarray, shape (v, 3)
    polygon_starts : ndarray, shape (p + 1,)
        Offsets of the polygons in `vertices`.

    Returns
    -------
    triangles : ndarray, shape (m, 3)
        Vertex indices.
    polygon_indices : ndarray, shape (m,)
        The polygon of each triangle.
    normals : ndarray, shape (p, 3)
        The unit normal of each polygon.
    """
    vertex_counts = np.diff(polygon_starts)
    capacity = np.maximum(vertex_counts - 2, 0).sum()
    triangles, polygon_indices = np.empty((capacity, 3), np.int64), np.empty(capacity, np.int64)
    normals, count = np.zeros((len(vertex_counts), 3)), 0
    if capacity:
        points = np.empty((len(vertices), 2))
        _project_to_planes(vertices, polygon_starts, points, normals)

        # Sort the vertices of each large polygon by x, to limit the search for those in an ear.
        x_order = np.arange(len(vertices))
        for polygon in np.flatnonzero(vertex_counts > _MAX_UNSORTED_VERTICES):
            start, end = polygon_starts[polygon : polygon + 2]
            x_order[start:end] = start + np.argsort(points[start:end, 0])
        indices, ranks = np.arange(len(vertices)), np.empty_like(x_order)
        ranks[x_order] = indices
        links = indices - 1, indices + 1
        count = _clip_ears(
            points, polygon_starts, x_order, ranks, links, triangles, polygon_indices
        )
    return triangles[:count], polygon_indices[:count], normals


@kernel(fastmath=FAST_MATH)
def _project_to_planes(
    vertices: FloatArray, starts: IntArray, points: FloatArray, normals: FloatArray
) -> None:
    """Fill `normals` (p, 3) by Newell's method, and `points` (v, 2) counterclockwise in them."""
    for polygon in range(len(normals)):
        start, end = starts[polygon], starts[polygon + 1]
        normal = previous = (0.0, 0.0, 0.0)
        for vertex in range(start, end):
            offset = subtract(get_row(vertices, vertex), get_row(vertices, start))
            normal, previous = add_scaled(normal, 1.0, cross(previous, offset)), offset
        normal = normalize(normal) if dot(normal, normal) else (0.0, 0.0, 1.0)
        normals[polygon, 0], normals[polygon, 1], normals[polygon, 2] = normal
        x_axis = compute_perpendicular(normal)
        for vertex in range(start, end):
            offset = subtract(get_row(vertices, vertex), get_row(vertices, start))
            points[vertex, 0] = dot(offset, x_axis)
            points[vertex, 1] = dot(offset, cross(normal, x_axis))


@kernel
def _clip_ears(
    points: FloatArray,
    starts: IntArray,
    x_order: IntArray,
    ranks: IntArray,
    links: tuple[IntArray, IntArray],
    triangles: IntArray,
    polygon_indices: IntArray,
) -> int:
    """Fill `triangles` and `polygon_indices`, and return the triangle count.

    `x_order` sorts the vertices of each large polygon by x, and `ranks` is its inverse. `links`
    become a circular list of the remaining vertices of each polygon.
    """
    predecessors, successors = links
    count = 0
    for polygon in range(len(starts) - 1):
        start, end = starts[polygon], starts[polygon + 1]
        if end - start < 3:
            continue
        predecessors[start], successors[end - 1] = end - 1, start

        # Walk around the polygon, testing the corner at b between its neighbours a and c.
        remaining, failure_count, is_self_intersecting, b = end - start, 0, False, start
        while remaining > 2:
            a, c = predecessors[b], successors[b]
            low, high = start, end
            if end - start > _MAX_UNSORTED_VERTICES:
                low, high = _find_rank_range(points, x_order, ranks, (a, b, c), start, end)

            # Clip an ear or a degenerate corner; after a full round without one, clip any corner.
            is_self_intersecting |= failure_count > remaining  # such a polygon may have no ear
            corner = _classify_corner(points, a, b, c, x_order, low, high, successors)
            if corner == _BLOCKED and not is_self_intersecting:
                failure_count, b = failure_count + 1, c
                continue
            if corner != _DEGENERATE:
                triangles[count, 0], triangles[count, 1], triangles[count, 2] = a, b, c
                polygon_indices[count] = polygon
                count += 1
            successors[a], predecessors[c], successors[b] = c, a, _CLIPPED
            remaining, failure_count, b = remaining - 1, 0, successors[c]
    return count


@inner
def _find_rank_range(
    points: FloatArray,
    x_order: IntArray,
    ranks: IntArray,
    corners: tuple[int, int, int],
    start: int,
    end: int,
) -> tuple[int, int]:
    """Return the slice of ``x_order[start:end]`` that lies within the x range of `corners`."""
    a, b, c = corners
    low, high = min(ranks[a], ranks[b], ranks[c]), max(ranks[a], ranks[b], ranks[c])
    # Include the vertices whose x ties with either end.
    while low > start and points[x_order[low - 1], 0] == points[x_order[low], 0]:
        low -= 1
    while high < end - 1 and points[x_order[high + 1], 0] == points[x_order[high], 0]:
        high += 1
    return low, high + 1


@inner
def _classify_corner(
    points: FloatArray,
    a: int,
    b: int,
    c: int,
    x_order: IntArray,
    low: int,
    high: int,
    successors: IntArray,
) -> int:
    """Return whether triangle abc is an ear, has no area, or cannot be clipped yet.

    An ear is counterclockwise, and contains no remaining vertex of ``x_order[low:high]``.
    """
    area = compute_signed_area(points, a, b, c)
    scale = _compute_squared_distance(points, a, b) + _compute_squared_distance(points, b, c)
    tolerance = _AREA_TOLERANCE * scale
    if area <= tolerance:
        return _DEGENERATE if area >= -tolerance else _BLOCKED

    # A remaining vertex inside the triangle or on its border blocks it, unless it is at a corner.
    for rank in range(low, high):
        vertex = x_order[rank]
        smallest_area = min(
            compute_signed_area(points, a, b, vertex),
            compute_signed_area(points, b, c, vertex),
            compute_signed_area(points, c, a, vertex),
        )
        if smallest_area >= -tolerance and successors[vertex] != _CLIPPED:
            corner_distance = min(
                _compute_squared_distance(points, vertex, a),
                _compute_squared_distance(points, vertex, b),
                _compute_squared_distance(points, vertex, c),
            )
            if corner_distance > tolerance:
                return _BLOCKED
    return _EAR


@inner
def _compute_squared_distance(points: FloatArray, a: int, b: int) -> float:
    dx, dy = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1]
    return float(dx * dx + dy * dy)
