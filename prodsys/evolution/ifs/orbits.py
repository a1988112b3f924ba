"""Comparing a chaos-game orbit with a mask, and differentiating the orbit's points.

The orbit is computed, located on the grid and drawn in three separate loops. Fused, they take up
to twice as long, because only the second vectorizes.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, ByteArray, Float32Array, FloatArray, Int32Array, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import apply_affine_map
from prodsys.evolution.ifs.grids import MaskGrid
from prodsys.evolution.ifs.nearest_pixels import find_nearest_pixels

BURN_IN = 64  # steps before an orbit is on the attractor

_PIXEL_INSET = 0.02  # how far inside a pixel a residual ends
_NEGLIGIBLE_SQUARED_NORM = 1e-3  # of a unit normal, after contraction


class Orbit(NamedTuple):
    """The buffers of one run of the chaos game."""

    map_indices: ByteArray  # (steps,): the map that each step applies
    x: Float32Array  # (steps,): the point after each step
    y: Float32Array
    cells: NDArray[np.uint32]  # (steps,): scratch space for `_locate_points`
    last_visits: Int32Array  # (rows, columns): the last step that hit each pixel, or 0

    @classmethod
    def allocate(cls, map_indices: ByteArray, grid: MaskGrid) -> Self:
        """Return uninitialized buffers for the sequence `map_indices` on `grid`."""
        x, y = np.empty((2, len(map_indices)), np.float32)
        cells = np.empty(len(map_indices), np.uint32)
        return cls(map_indices, x, y, cells, np.empty(grid.mask.shape, np.int32))


def compute_orbit_iou(maps: FloatArray, grid: MaskGrid, orbit: Orbit) -> float:
    """Fill `orbit` from its map indices, and return its intersection over union with the mask."""
    _iterate_maps(maps, orbit)
    _locate_points(grid, orbit, 0.0)
    orbit.last_visits.fill(0)
    _record_visits(orbit.cells, orbit.last_visits.reshape(-1))
    is_visited = orbit.last_visits > 0
    intersection = np.count_nonzero(is_visited & grid.mask)
    return float(intersection / np.count_nonzero(is_visited | grid.mask))


@kernel(fastmath=True)
def _iterate_maps(maps: FloatArray, orbit: Orbit) -> None:
    map_indices, xs, ys = orbit.map_indices, orbit.x, orbit.y
    x = y = 0.0
    for step in range(len(map_indices)):
        x, y = apply_affine_map(maps, map_indices[step], x, y)
        xs[step], ys[step] = x, y


@kernel(fastmath=True)
def _locate_points(grid: MaskGrid, orbit: Orbit, shift: float) -> None:
    """Set `orbit.cells` to each point's flat pixel index, after moving it by `shift` pixels.

    A point outside the grid is clamped to its border.
    """
    xs, ys, cells = orbit.x, orbit.y, orbit.cells
    rows, columns = grid.mask.shape
    # Single precision doubles the width of the vectors.
    zero, scale, row_stride = np.float32(0), np.float32(grid.scale), np.float32(columns)
    bottom, last_row = np.float32(grid.bottom + shift), np.float32(rows - 1)
    left, last_column = np.float32(grid.left + shift), np.float32(columns - 1)
    for step in range(len(cells)):
        row = min(max(ys[step] * scale + bottom, zero), last_row)
        column = min(max(xs[step] * scale + left, zero), last_column)
        cell = np.uint32(np.int32(np.floor(row) * row_stride + np.floor(column)))
        cells[step] = min(cell, np.uint32(rows * columns - 1))  # in bounds even for NaN


@kernel
def _record_visits(cells: NDArray[np.uint32], last_visits: Int32Array) -> None:
    for step in range(BURN_IN, len(cells)):
        last_visits[cells[step]] = step


def compute_residuals(grid: MaskGrid, orbit: Orbit) -> tuple[Int32Array, FloatArray]:
    """Return the displacement of one orbit point that would correct each wrong pixel.

    A missed foreground pixel attracts its nearest point. A point on a background pixel moves to
    the nearest foreground pixel.

    Returns
    -------
    steps : ndarray of shape (n,)
        The index of each point in the orbit.
    displacements : ndarray of shape (n, 2)
        In pixels, along x and y.
    """
    is_visited = orbit.last_visits > 0
    is_missed = grid.mask & ~is_visited

    # Start from the last point in the nearest visited pixel, which for a visited pixel is itself.
    row_offsets, column_offsets = find_nearest_pixels(is_visited)
    nearest_offsets = row_offsets * grid.mask.shape[1] + column_offsets
    pixels = np.flatnonzero(is_visited != grid.mask)
    steps = np.zeros_like(orbit.last_visits)
    steps.put(pixels, orbit.last_visits.take(pixels + nearest_offsets.take(pixels), mode="clip"))

    # Corner (i, j) lies between rows i - 1 and i, and between columns j - 1 and j.
    is_missed_corner = is_missed.copy()
    is_missed_corner[1:] |= is_missed[:-1]
    is_missed_corner[:, 1:] |= is_missed_corner[:, :-1]
    _locate_points(grid, orbit, 0.5)
    _match_closest_points(grid, orbit, is_missed_corner.ravel(), is_missed.astype(float), steps)

    # A pixel keeps step 0 if the sweeps found no visited pixel, as when all lie on the border.
    pixels = pixels[steps.take(pixels) > 0]
    wrong_steps, displacements = steps.take(pixels), np.empty((len(pixels), 2))
    _compute_displacements(grid, orbit, pixels, wrong_steps, displacements)
    return wrong_steps, displacements


@inner
def _get_grid_position(grid: MaskGrid, orbit: Orbit, step: int) -> tuple[float, float]:
    """Return the fractional row and column of the orbit's point at `step`."""
    return orbit.y[step] * grid.scale + grid.bottom, orbit.x[step] * grid.scale + grid.left


@inner
def _compute_offset(pixel_index: float, position: float) -> float:
    """Return the shortest displacement along one axis from `position` into a pixel."""
    return min(max(position, pixel_index + _PIXEL_INSET), pixel_index + 1 - _PIXEL_INSET) - position


@kernel(fastmath=True)
def _match_closest_points(
    grid: MaskGrid,
    orbit: Orbit,
    is_missed_corner: BoolArray,
    squared_distances: FloatArray,
    steps: Int32Array,
) -> None:
    """Offer each point to the four pixels around its nearest corner, which is in `orbit.cells`.

    A pixel accepts a point that lowers its entry in `squared_distances`, shape (rows, columns), and
    records it in `steps`. The flat `is_missed_corner` selects the corners that are worth testing.
    """
    corners, column_count = orbit.cells, steps.shape[1]
    for step in range(BURN_IN, len(corners)):
        if not is_missed_corner[corners[step]]:
            continue
        row, column = _get_grid_position(grid, orbit, step)
        corner_row, corner_column = divmod(corners[step], column_count)
        for i in (corner_row - 1, corner_row):
            for j in (corner_column - 1, corner_column):
                squared = _compute_offset(i, row) ** 2 + _compute_offset(j, column) ** 2
                if squared < squared_distances[i, j]:
                    steps[i, j], squared_distances[i, j] = step, squared


@kernel(fastmath=True)
def _compute_displacements(
    grid: MaskGrid, orbit: Orbit, pixels: IntArray, steps: Int32Array, displacements: FloatArray
) -> None:
    """Fill `displacements`, shape (n, 2), for the points `steps` of the flat wrong `pixels`."""
    for index in range(len(steps)):
        i, j = divmod(pixels[index], grid.mask.shape[1])
        row, column = _get_grid_position(grid, orbit, steps[index])
        if not grid.mask[i, j]:
            i, j = _find_nearest_foreground(grid, i, j, row, column)
        displacements[index, 0] = _compute_offset(j, column)
        displacements[index, 1] = _compute_offset(i, row)


@inner
def _find_nearest_foreground(
    grid: MaskGrid, i: int, j: int, row: float, column: float
) -> tuple[int, int]:
    """Return the foreground pixel nearest to the position (row, column) within pixel (i, j)."""
    best_i, best_j = int(grid.nearest[i, j, 0]), int(grid.nearest[i, j, 1])
    best_squared = _compute_offset(best_i, row) ** 2 + _compute_offset(best_j, column) ** 2
    for other_i in range(max(i - 1, 0), min(i + 2, grid.mask.shape[0])):
        for other_j in range(max(j - 1, 0), min(j + 2, grid.mask.shape[1])):
            squared = _compute_offset(other_i, row) ** 2 + _compute_offset(other_j, column) ** 2
            if squared < best_squared and grid.mask[other_i, other_j]:
                best_squared, best_i, best_j = squared, other_i, other_j
    return best_i, best_j


def compute_jacobian(
    maps: FloatArray, orbit: Orbit, steps: Int32Array, normals: FloatArray
) -> Float32Array:
    """Return the derivative of each step's point along its normal, shape (len(steps), maps.size).

    The chain rule runs back along the orbit until contraction makes the terms negligible.
    """
    jacobian = np.zeros((len(steps), *maps.shape), np.float32)
    _accumulate_jacobian(maps, orbit, steps, normals, jacobian)
    return jacobian.reshape(len(steps), maps.size)


@kernel(fastmath=True)
def _accumulate_jacobian(
    maps: FloatArray, orbit: Orbit, steps: Int32Array, normals: FloatArray, jacobian: Float32Array
) -> None:
    for row in range(len(steps)):
        u, v = normals[row, 0], normals[row, 1]
        for step in range(steps[row], steps[row] - BURN_IN, -1):
            k, x, y = orbit.map_indices[step], orbit.x[step - 1], orbit.y[step - 1]
            # Add the derivatives by map k's a b c d e f, then pull (u, v) back through its matrix.
            for coefficient, derivative in enumerate((u * x, u * y, v * x, v * y, u, v)):
                jacobian[row, k, coefficient] += derivative
            u, v = maps[k, 0] * u + maps[k, 2] * v, maps[k, 1] * u + maps[k, 3] * v
            if u * u + v * v < _NEGLIGIBLE_SQUARED_NORM:
                break
