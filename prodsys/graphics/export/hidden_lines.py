"""Exact hidden-line removal: each segment is clipped against the triangles in front of it.

Points are x and y on the page, and a depth in the same unit that grows toward the viewer. A part
of a segment is an interval of its parameter t, which runs from 0 to 1. Each segment starts as one
visible interval, and visits the cells of a uniform grid that it crosses. Each triangle in those
cells subtracts the interval that it hides.
"""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray, Int32Array, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.clipping import clip_interval
from prodsys.graphics.export.settings import PageSize
from prodsys.graphics.vectors import Vector, add_scaled, get_row, subtract

_DEPTH_TOLERANCE = 1e-4  # a surface does not hide the lines that lie in it
_EDGE_TOLERANCE = 1e-7  # barycentric; adjacent triangles leave no gap
_MIN_AREA = 1e-10  # twice the area on the page, below which a triangle is edge-on
_MIN_PART_LENGTH = 0.01  # of what remains of a partly hidden segment
_CELL_OVERLAP = 1e-6  # relative to a cell, so that rounding loses no point between two cells
_MAX_GRID_SIDE = 1024
_MAX_CELLS_PER_TRIANGLE = 6  # on average
_BATCH_SIZE = 1 << 15  # segments per kernel call

_MIN_X, _MAX_X, _MIN_Y, _MAX_Y, _NEAR_DEPTH = range(5)  # the columns of the triangles' boxes
_LOW, _HIGH = range(2)  # the columns of an array of intervals
_EMPTY_INTERVAL = (1.0, 0.0)


class OccluderGrid(NamedTuple):
    """Triangles, and a uniform grid whose cells list them from front to back."""

    points: FloatArray  # (v, 3)
    triangles: Int32Array  # (t, 3)
    boxes: FloatArray  # (t, 5): the range of x and of y, and the largest depth
    cell_size: float
    side: int  # cells along x and along y
    cell_starts: IntArray  # cell k holds ``entries[cell_starts[k]:cell_starts[k + 1]]``
    entries: Int32Array
    last_visits: Int32Array  # (t,): the last segment that was tested against each triangle


def remove_hidden_parts(
    segments: FloatArray, points: FloatArray, triangles: Int32Array, page: PageSize
) -> tuple[FloatArray, IntArray]:
    """Return the visible parts (m, 2, 3) of `segments` (n, 2, 3), and the segment of each.

    `triangles` index `points` (v, 3), and hide nothing outside the `page`. A segment or a
    triangle with a NaN point is omitted.
    """
    grid = _build_grid(points, triangles, max(page))
    visible = np.empty((len(triangles) + 1, 2))  # a triangle splits at most one interval
    batches = [np.empty((0, 3))]
    with progress.track_task("Removing hidden lines", len(segments)) as advance:
        for start in range(0, len(segments), _BATCH_SIZE):
            stop = min(start + _BATCH_SIZE, len(segments))
            batches.append(_find_visible_intervals(grid, segments, start, stop, visible))
            advance(stop - start)
    intervals = np.concatenate(batches)
    indices, fractions = intervals[:, 0].astype(np.int64), intervals[:, 1:, None]
    return segments[indices, :1] * (1 - fractions) + segments[indices, 1:] * fractions, indices


def _build_grid(points: FloatArray, triangles: Int32Array, extent: float) -> OccluderGrid:
    """Bin the triangles in a grid over the square from 0 to `extent`, by a counting sort."""
    boxes = _compute_boxes(points, triangles)
    indices = np.flatnonzero(~np.isnan(boxes[:, _NEAR_DEPTH]))

    # Count the triangles of each cell, starting from about one cell per triangle.
    side, no_entries = min(math.isqrt(len(indices)) + 1, _MAX_GRID_SIDE), np.empty(0, np.int32)
    while True:  # large triangles would fill a fine grid many times over
        cursors = np.zeros(side * side + 1, np.int64)
        _fill_cells(boxes, indices, extent / side, side, cursors[1:], no_entries)
        if cursors.sum() <= _MAX_CELLS_PER_TRIANGLE * len(indices) + _MAX_GRID_SIDE**2:
            break
        side = (side + 1) // 2

    # Turn the counts into offsets, and fill each cell from front to back.
    cell_starts = np.cumsum(cursors)
    entries = np.empty(cell_starts[-1], np.int32)
    # Only the entries are sorted: in the triangles' order, neighbours are close in memory.
    order = indices[np.argsort(-boxes[indices, _NEAR_DEPTH])]
    _fill_cells(boxes, order, extent / side, side, cell_starts.copy(), entries)
    last_visits = np.full(len(triangles), -1, np.int32)
    return OccluderGrid(
        points, triangles, boxes, extent / side, side, cell_starts, entries, last_visits
    )


@kernel
def _compute_boxes(points: FloatArray, triangles: Int32Array) -> FloatArray:
    """Return the `boxes` of an `OccluderGrid`."""
    boxes = np.empty((len(triangles), 5))
    for index in range(len(triangles)):
        a, b = get_row(points, triangles[index, 0]), get_row(points, triangles[index, 1])
        c, box = get_row(points, triangles[index, 2]), boxes[index]
        box[_MIN_X], box[_MAX_X] = min(a[0], b[0], c[0]), max(a[0], b[0], c[0])
        box[_MIN_Y], box[_MAX_Y] = min(a[1], b[1], c[1]), max(a[1], b[1], c[1])
        box[_NEAR_DEPTH] = np.maximum(np.maximum(a[2], b[2]), c[2])  # propagates NaN
    return boxes


@inner
def _get_cell_range(low: float, high: float, cell_size: float, side: int) -> range:
    """Return the rows or columns, out of `side`, that the interval from `low` to `high` touches."""
    first, last = low / cell_size, high / cell_size
    return range(int(min(max(first, 0), side)), int(min(max(last + 1, 0), side)))


@kernel
def _fill_cells(
    boxes: FloatArray,
    order: IntArray,
    cell_size: float,
    side: int,
    cursors: IntArray,
    entries: Int32Array,
) -> None:
    """Advance a cell's cursor for each of its triangles, and store them if there are `entries`."""
    for index in order:
        left, right = boxes[index, _MIN_X], boxes[index, _MAX_X]
        for row in _get_cell_range(boxes[index, _MIN_Y], boxes[index, _MAX_Y], cell_size, side):
            for column in _get_cell_range(left, right, cell_size, side):
                if len(entries):
                    entries[cursors[row * side + column]] = index
                cursors[row * side + column] += 1


@kernel
def _find_visible_intervals(
    grid: OccluderGrid, segments: FloatArray, first: int, stop: int, visible: FloatArray
) -> FloatArray:
    """Return a row per visible part of ``segments[first:stop]``: the segment's index, low and high.

    `visible` is scratch space for the intervals of one segment. The output grows by doubling.
    """
    grid, segments, visible = borrow_arrays((grid, segments, visible))
    output, size = np.empty(3 * (stop - first)), 0
    for index in range(first, stop):
        start, end = get_row(segments[index], 0), get_row(segments[index], 1)
        if math.isnan(start[0] + end[0]):
            continue
        count = _clip_to_occluders(grid, index, start, end, visible)
        length = math.hypot(end[0] - start[0], end[1] - start[1])
        for part in range(count):
            low, high = visible[part, _LOW], visible[part, _HIGH]
            if high - low == 1 or (high - low) * length > _MIN_PART_LENGTH:
                if size == len(output):
                    output = np.append(output, output)
                output[size], output[size + 1], output[size + 2] = index, low, high
                size += 3
    return output[:size].reshape(-1, 3)


@inner
def _clip_to_occluders(
    grid: OccluderGrid, index: int, start: Vector, end: Vector, visible: FloatArray
) -> int:
    """Store the `visible` intervals of segment `index`, and return their count."""
    cell_size, side, delta = grid.cell_size, grid.side, subtract(end, start)
    visible[0, _LOW], visible[0, _HIGH], count = 0.0, 1.0, 1
    for row in _get_cell_range(min(start[1], end[1]), max(start[1], end[1]), cell_size, side):
        row_t0, row_t1 = _clip_to_cell(start[1], delta[1], row, cell_size, 0.0, 1.0)
        x0, x1 = start[0] + row_t0 * delta[0], start[0] + row_t1 * delta[0]
        for column in _get_cell_range(min(x0, x1), max(x0, x1), cell_size, side):
            t0, t1 = _clip_to_cell(start[0], delta[0], column, cell_size, row_t0, row_t1)
            if _overlaps_any(visible, count, t0, t1):
                cell = row * side + column
                count = _subtract_cell(grid, cell, index, start, end, (t0, t1), visible, count)
    return count


@inner
def _subtract_cell(
    grid: OccluderGrid,
    cell: int,
    index: int,
    start: Vector,
    end: Vector,
    part: tuple[float, float],
    visible: FloatArray,
    count: int,
) -> int:
    """Remove what the triangles of `cell` hide from ``visible[:count]``; return the new count.

    `part` is the interval of segment `index` that lies in the cell.
    """
    points, triangles, boxes, _, _, cell_starts, entries, last_visits = grid
    (t0, t1), delta = part, subtract(end, start)
    first, last = add_scaled(start, t0, delta), add_scaled(start, t1, delta)
    far_depth = min(first[2], last[2]) + _DEPTH_TOLERANCE
    for entry in range(cell_starts[cell], cell_starts[cell + 1]):
        triangle = entries[entry]
        if boxes[triangle, _NEAR_DEPTH] < far_depth:
            break  # this triangle and all later ones are behind the part
        if _is_outside_box(boxes, triangle, first, last) or last_visits[triangle] == index:
            continue
        last_visits[triangle] = index

        origin = get_row(points, triangles[triangle, 0])
        b = subtract(get_row(points, triangles[triangle, 1]), origin)
        c = subtract(get_row(points, triangles[triangle, 2]), origin)
        low, high = _find_hidden_interval(subtract(start, origin), subtract(end, origin), b, c)
        if low < high:
            count = _subtract_interval(visible, count, low, high)
            if not _overlaps_any(visible, count, t0, t1):
                break
    return count


@inner
def _clip_to_cell(
    start: float, delta: float, cell: int, cell_size: float, t0: float, t1: float
) -> tuple[float, float]:
    """Restrict ``[t0, t1]`` to where ``start + t * delta`` lies in the row or column `cell`."""
    low, high = (cell - _CELL_OVERLAP) * cell_size, (cell + 1 + _CELL_OVERLAP) * cell_size
    return clip_interval(start, delta, low, high, t0, t1)


@inner
def _overlaps_any(intervals: FloatArray, count: int, low: float, high: float) -> bool:
    """Return whether [`low`, `high`] overlaps one of the first `count` `intervals`."""
    overlaps = False
    for index in range(count):
        overlaps |= intervals[index, _LOW] <= high and low <= intervals[index, _HIGH]
    return overlaps


@inner
def _is_outside_box(boxes: FloatArray, index: int, start: Vector, end: Vector) -> bool:
    """Return whether the bounding box of a segment misses box `index`, without branching."""
    return bool(
        (boxes[index, _MIN_X] > max(start[0], end[0]) + _EDGE_TOLERANCE)
        | (boxes[index, _MAX_X] < min(start[0], end[0]) - _EDGE_TOLERANCE)
        | (boxes[index, _MIN_Y] > max(start[1], end[1]) + _EDGE_TOLERANCE)
        | (boxes[index, _MAX_Y] < min(start[1], end[1]) - _EDGE_TOLERANCE)
    )


@inner
def _find_hidden_interval(start: Vector, end: Vector, b: Vector, c: Vector) -> tuple[float, float]:
    """Return the fractions between which the triangle (origin, `b`, `c`) hides a segment."""
    area = b[0] * c[1] - b[1] * c[0]
    if abs(area) < _MIN_AREA:
        return _EMPTY_INTERVAL
    # Barycentric coordinates u and v, and the depth behind the plane, are linear in the fraction.
    u0, u1 = (start[0] * c[1] - start[1] * c[0]) / area, (end[0] * c[1] - end[1] * c[0]) / area
    v0, v1 = (start[1] * b[0] - start[0] * b[1]) / area, (end[1] * b[0] - end[0] * b[1]) / area
    if (
        max(u0, u1) < -_EDGE_TOLERANCE
        or max(v0, v1) < -_EDGE_TOLERANCE
        or min(u0 + v0, u1 + v1) > 1 + _EDGE_TOLERANCE
    ):
        return _EMPTY_INTERVAL

    # Intersect the intervals in which u >= 0, v >= 0, u + v <= 1 and the plane is in front.
    gap0, gap1 = u0 * b[2] + v0 * c[2] - start[2], u1 * b[2] + v1 * c[2] - end[2]
    low, high = clip_interval(u0, u1 - u0, -_EDGE_TOLERANCE, np.inf, 0.0, 1.0)
    low, high = clip_interval(v0, v1 - v0, -_EDGE_TOLERANCE, np.inf, low, high)
    low, high = clip_interval(u0 + v0, u1 + v1 - u0 - v0, -np.inf, 1 + _EDGE_TOLERANCE, low, high)
    return clip_interval(gap0, gap1 - gap0, _DEPTH_TOLERANCE, np.inf, low, high)


@inner
def _subtract_interval(intervals: FloatArray, count: int, low: float, high: float) -> int:
    """Remove [`low`, `high`] from `count` unordered `intervals`; return their new count."""
    for index in range(count - 1, -1, -1):
        start, end = intervals[index, _LOW], intervals[index, _HIGH]
        if start < low and high < end:  # split it in two
            intervals[index, _HIGH] = low
            intervals[count, _LOW], intervals[count, _HIGH] = high, end
            return count + 1
        if start < low:
            intervals[index, _HIGH] = min(end, low)
        elif high < end:
            intervals[index, _LOW] = max(start, high)
        else:  # it is covered; the last interval replaces it
            count -= 1
            intervals[index, _LOW] = intervals[count, _LOW]
            intervals[index, _HIGH] = intervals[count, _HIGH]
    return count
