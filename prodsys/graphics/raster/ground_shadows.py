"""Soft shadows on the ground plane, blurred from shadow maps with summed-area tables."""

import math
from collections.abc import Sequence

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.raster.depth_buffer import DepthBuffer
from prodsys.graphics.vectors import FAST_MATH

_MAX_OCCLUDER_DEPTH = 0.05  # below the ground, as a fraction of the side of a shadow map
_BOX_SCALES = (0.6, 1.2)  # the blur is the mean of two boxes, with these half sides per radius
_MIN_HALF_SIDE = 0.7  # in texels
_MIN_WEIGHT = 1e-4  # a texel with less scattered occlusion is unshadowed
_BORDER = 3  # texels beyond the widest box, for its bilinear corners


def project_shadow(
    depth_maps: Sequence[DepthBuffer], ground_height: float, softness: float
) -> DepthBuffer:
    """Return the fraction of a light that the ground lacks, in place of the depths of its map.

    Each occluder is blurred in proportion to its distance from the ground, so a shadow is sharp
    where it touches its caster. `depth_maps` are views along the light's rays that differ only in
    depth; each texel takes the first of their occluders that is not underground.
    """
    # The blur radius of each occluder, in a map that is padded to hold the widest blur.
    side, spread = len(depth_maps[0].depths), math.tan(math.radians(softness) / 2)
    padding = min(math.ceil(2 * spread * side), side // 2) + _BORDER
    max_radius = (padding - _BORDER) / _BOX_SCALES[-1]
    radii = np.zeros((side + 2 * padding,) * 2)  # of the blur; 0 where there is no occluder
    for depth_map in reversed(depth_maps):
        rows, columns, distances = _find_occluders(depth_map, ground_height)
        radii[rows + padding, columns + padding] = (spread * distances).clip(0, max_radius) + 1e-9

    # Box filters by 2D prefix sums: they fill the splatted boxes, and make `counts` a summed-area
    # table.
    scattered, radius_sums = np.zeros(radii.shape), np.zeros(radii.shape)
    _splat_occluders(scattered, radius_sums, radii)
    counts = np.pad(radii > 0, (1, 0)).astype(np.float32)
    for grid in (scattered, radius_sums, counts):
        grid.cumsum(axis=1, out=grid).cumsum(axis=0, out=grid)
    occlusion = np.zeros(radii.shape, np.float32)
    _gather_occluders(occlusion, scattered, radius_sums, counts.ravel())
    projection = depth_map.projection.copy()
    projection[:2, 3] += padding
    return depth_map._replace(projection=projection, depths=occlusion)


def _find_occluders(
    depth_map: DepthBuffer, ground_height: float
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row, the column and the distance to the ground, in texels, of each occluder."""
    to_height = np.linalg.inv(np.vstack([depth_map.projection, [0, 0, 0, 1]]))[1]
    rows, columns = np.nonzero(depth_map.depths)
    points = np.array([columns + 0.5, rows + 0.5, depth_map.depths[rows, columns]])
    distances = (to_height[:3] @ points + to_height[3] - ground_height) / abs(to_height[2])
    is_above = distances >= -_MAX_OCCLUDER_DEPTH * len(depth_map.depths)
    return rows[is_above], columns[is_above], distances[is_above]


@kernel(fastmath=FAST_MATH)
def _splat_occluders(weights: FloatArray, radius_sums: FloatArray, radii: FloatArray) -> None:
    """Add the corners of the boxes of each occluder; the cumulative sums then fill the boxes.

    `radii` is the blur radius of each texel, or 0 without an occluder. Each occluder spreads a
    total of 1 over `weights`, and its radius over `radius_sums`. All three are square and of one
    shape.
    """
    for row in range(len(radii)):
        for column in range(len(radii)):
            radius = radii[row, column]
            if not radius:
                continue
            for scale in _BOX_SCALES:
                half_side = scale * radius + _MIN_HALF_SIDE
                for x_sign in (-1, 1):
                    for y_sign in (-1, 1):
                        x, y = column + 0.5 + x_sign * half_side, row + 0.5 + y_sign * half_side
                        # Each of the two boxes spreads 1/2 over an area of 4 * half_side**2.
                        weight = x_sign * y_sign / (8 * half_side * half_side)
                        _add_bilinear(weights, x, y, weight)
                        _add_bilinear(radius_sums, x, y, weight * radius)


@kernel(fastmath=FAST_MATH)
def _gather_occluders(
    occlusion: Float32Array, scattered: FloatArray, radius_sums: FloatArray, counts: Float32Array
) -> None:
    """Fill `occlusion` with the greater of `scattered` and the coverage within the mean radius.

    Scattering alone leaks light where a sharp occluder hides a blurred one. `counts` is the
    flattened summed-area table of the occluders.
    """
    side = len(occlusion)
    for row in range(side):
        for column in range(side):
            weight, coverage = scattered[row, column], 0.0
            if weight < _MIN_WEIGHT:
                continue
            for scale in _BOX_SCALES:
                # The occluded fraction of a box, from the table's values at its four corners.
                half_side = scale * radius_sums[row, column] / weight + _MIN_HALF_SIDE
                for x_sign in (-1, 1):
                    for y_sign in (-1, 1):
                        x = min(max(column + 1 + x_sign * half_side, 0.5), side + 0.49)
                        y = min(max(row + 1 + y_sign * half_side, 0.5), side + 0.49)
                        count = sample_bilinear(counts, 0, side + 1, x, y)
                        coverage += x_sign * y_sign * count / (8 * half_side * half_side)
            occlusion[row, column] = max(weight, coverage)


@inner
def _add_bilinear(grid: FloatArray, x: float, y: float, weight: float) -> None:
    """Distribute `weight` over the four elements of `grid` around column `x` and row `y`."""
    column, row = int(x), int(y)
    x, y = x - column, y - row
    grid[row, column] += weight * (1 - x) * (1 - y)
    grid[row, column + 1] += weight * x * (1 - y)
    grid[row + 1, column] += weight * (1 - x) * y
    grid[row + 1, column + 1] += weight * x * y


@inner
def sample_bilinear(texels: Float32Array, offset: int, side: int, x: float, y: float) -> float:
    """Sample the square map of `side` at `offset` in `texels`, which is 0 outside."""
    x, y = x - 0.5, y - 0.5
    if not (0 <= x < side - 1 and 0 <= y < side - 1):
        return 0.0
    index = offset + int(y) * side + int(x)
    x, y = x - int(x), y - int(y)
    upper = texels[index] * (1 - x) + texels[index + 1] * x
    lower = texels[index + side] * (1 - x) + texels[index + side + 1] * x
    return float(max(upper * (1 - y) + lower * y, 0.0))
