"""Path optimization for pen plotters: overlap removal, stroke merging and stroke ordering."""

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.graphics.export.plotter_kernels import (
    PEN_UP,
    cluster_values,
    find_covering_intervals,
    find_euler_trails,
    order_by_nearest_neighbor,
)

_WRAP_ANGLE = 1.0  # radians; directions wrap around where no lattice has one
_LINE_STRIDE = 4.0  # exceeds the range of distances along a line in the unit square
_MAX_STRAIGHT_TANGENT = 1e-9  # of a turn that counts as none


def remove_overlaps(segments: FloatArray) -> tuple[FloatArray, IntArray]:
    """Split collinear `segments` (n, 2, 2) into parts that do not overlap.

    Returns
    -------
    parts : ndarray, shape (m, 2, 2)
    source_indices : ndarray, shape (m,)
        For each part, the last segment that covers it.
    """
    if not len(segments):
        return segments, np.empty(0, np.int64)
    points = segments.reshape(-1, 2)
    line_labels, distances = _group_collinear_segments(points)

    # Distinct end points are numbered along each line, which makes each segment an interval.
    labels, members = cluster_values(line_labels, distances)
    order = np.argsort(_LINE_STRIDE * line_labels[members] + distances[members])
    ranks, point_indices = np.empty_like(order), members[order]
    ranks[order] = np.arange(len(order))

    # Each gap between consecutive points that some segment covers is one part.
    source_indices = find_covering_intervals(ranks[labels].reshape(-1, 2), len(order))
    gaps = np.flatnonzero(source_indices >= 0)
    parts = points.take(np.stack([point_indices[gaps], point_indices[gaps + 1]], axis=1), axis=0)
    return parts, source_indices[gaps]


def merge_strokes(segments: FloatArray, pen_position: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Merge `segments` (n, 2, 2) into the fewest polylines, ordered to shorten pen-up travel.

    Returns
    -------
    points : ndarray, shape (m, 2)
        The concatenated polylines.
    is_start : ndarray of bool, shape (m,)
        Whether each point starts a polyline.
    """
    points, end_indices = _trace_strokes(segments.reshape(-1, 2))
    x, y = _fit_unit_square(np.vstack([points[end_indices], pen_position]))
    order = order_by_nearest_neighbor(np.stack([x[:-1], y[:-1]], axis=1), x[-1], y[-1])

    # Each stroke runs forward or backward from the chosen end to its other end.
    firsts, lasts = end_indices[order], end_indices[order ^ 1]  # ends 2k and 2k + 1 are a pair
    counts = np.abs(lasts - firsts) + 1
    # The position of each output point within its stroke.
    offsets = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    indices = firsts.repeat(counts) + offsets * np.sign(lasts - firsts).repeat(counts)
    return points.take(indices, axis=0), offsets == 0


def _group_collinear_segments(endpoints: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return for each of `endpoints` (2n, 2) its segment's line, and its distance along it."""
    x, y = _fit_unit_square(endpoints)
    # Cluster by direction, and then each direction by the signed distance from the origin.
    angles = (np.arctan2(y[1::2] - y[::2], x[1::2] - x[::2]) - _WRAP_ANGLE) % np.pi
    direction_labels, members = cluster_values(np.zeros(len(angles), np.int64), angles)
    cluster_angles = angles[members] + _WRAP_ANGLE
    cos, sin = np.cos(cluster_angles)[direction_labels], np.sin(cluster_angles)[direction_labels]
    line_labels, _ = cluster_values(direction_labels, y[::2] * cos - x[::2] * sin)
    return line_labels.repeat(2), x * cos.repeat(2) + y * sin.repeat(2)


def _trace_strokes(endpoints: FloatArray) -> tuple[FloatArray, IntArray]:
    """Join segments at their shared `endpoints` (2n, 2), and drop the collinear points.

    Returns points (m, 2), and the indices in them of the first and the last point of each stroke.
    """
    x, y = _fit_unit_square(endpoints)
    # Clustering by x and then by y merges coincident end points into the nodes of a graph.
    columns, _ = cluster_values(np.zeros(len(x), np.int64), x)
    nodes, representatives = cluster_values(columns, y)
    trails = find_euler_trails(nodes, len(representatives))
    points = endpoints.take(representatives[trails], axis=0)

    # Consecutive separators enclose no stroke.
    is_corner = ~_find_collinear_points(points, trails != PEN_UP)
    separators = np.flatnonzero(trails[is_corner] == PEN_UP)
    spans = np.stack([separators[:-1] + 1, separators[1:] - 1], axis=1)
    return points.compress(is_corner, axis=0), spans[spans[:, 0] <= spans[:, 1]].ravel()


def _fit_unit_square(points: FloatArray) -> FloatArray:
    """Return the x and y coordinates as two rows, shifted and uniformly scaled to [0, 1]."""
    rows = points.T.copy()
    rows -= rows.min(axis=1, keepdims=True)
    rows /= rows.max() or 1
    return rows


def _find_collinear_points(points: FloatArray, is_valid: BoolArray) -> BoolArray:
    """Return the mask of interior points at which a polyline keeps its direction."""
    deltas = np.diff(points.view(complex)[:, 0])
    turns = deltas[1:] * deltas[:-1].conj()  # the dot product plus i times the cross product
    is_straight = np.abs(turns.imag) < _MAX_STRAIGHT_TANGENT * turns.real
    return np.pad(is_straight & is_valid[:-2] & is_valid[1:-1] & is_valid[2:], 1)
