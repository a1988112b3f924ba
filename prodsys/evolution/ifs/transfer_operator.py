"""The transfer operator of a set of weighted maps on a pixel grid, and its adjoint.

The invariant measure is the operator's fixed point, so iterating the operator renders an
attractor without sampling noise, and the adjoint gives exact gradients.

The source measure is divided into blocks, whose masses come from a summed-area table. Each block
is mapped as one point, and its mass is splatted bilinearly.

A row of `parameters` describes the map z -> A * z / (1 + k*z) + t, with z and k complex:

============ ==========================================================
Columns      Meaning
============ ==========================================================
`AFFINE`     A and t as a b c d e f
`CURVATURE`  the real and imaginary part of k, which is 0 for an affine map
`LOG_WEIGHT` the logarithm of the weight
`COLOR`      red, green and blue, from 0 to 1
============ ==========================================================

A histogram has shape (rows, columns, 4): mass times red, green and blue, and then mass. The
kernels index it flat and by unsigned integers, for which Numba emits no check of the sign.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.kernels import inner, kernel

PARAMETER_COUNT = 12
_A, _B, _C, _D, _E, _F, _K_REAL, _K_IMAG, LOG_WEIGHT, _RED, _GREEN, _BLUE = range(PARAMETER_COUNT)
AFFINE = slice(_A, _F + 1)
CURVATURE = slice(_K_REAL, _K_IMAG + 1)
COLOR = slice(_RED, _BLUE + 1)
MASS = 3  # the channel of a histogram

_SAMPLE_SPACING = 1.2  # between the images of adjacent source blocks, in pixels
_MAX_BLOCK_FRACTION = 0.05  # of the grid's side; a tiny copy still needs the source's shape
_MIN_MASS = 1e-7  # of a block; a lighter one is skipped
_PIXEL_STRIDE = np.uint64(4)  # between adjacent pixels of a row, in a flat histogram


class GridFrame(NamedTuple):
    """The grid position of a point: column = x*scale_x + origin_x, row = y*scale_y + origin_y."""

    scale_x: float
    scale_y: float
    origin_x: float
    origin_y: float


@kernel(fastmath=True)
def compute_summed_area_table(histogram: Float32Array) -> FloatArray:
    """Return the summed-area table of the mass, normalized to a total of 1."""
    rows, columns = histogram.shape[:2]
    table = np.zeros((rows + 1, columns + 1))
    for row in range(rows):
        row_sum = 0.0
        for column in range(columns):
            row_sum += histogram[row, column, MASS]
            table[row + 1, column + 1] = table[row, column + 1] + row_sum
    normalization = 1 / table[rows, columns]
    for row in range(rows + 1):
        for column in range(columns + 1):
            table[row, column] *= normalization
    return table


class _Samples(NamedTuple):
    """Buffers for the source blocks of one map, each of which is treated as a point."""

    corners: NDArray[np.uint32]  # row * 2 * columns + column of the block's first pixel
    masses: Float32Array
    u: Float32Array  # the block's centre after z / (1 + k*z)
    v: Float32Array
    offsets: NDArray[np.uint32]  # flat histogram offset of the image's first bilinear neighbour
    dx: Float32Array  # the bilinear fractions
    dy: Float32Array
    x_gradients: Float32Array  # of the loss, by the image's position on the grid
    y_gradients: Float32Array


@inner
def _allocate_samples(size: int) -> _Samples:
    corners, offsets = np.empty((2, size), np.uint32)
    masses, u, v, dx, dy, d_x, d_y = np.empty((7, size), np.float32)
    return _Samples(corners, masses, u, v, offsets, dx, dy, d_x, d_y)


@inner
def _choose_block_side(magnification: float, grid_side: int) -> int:
    """Return the side, in pixels, of a source block whose image is about `_SAMPLE_SPACING` long."""
    max_side = _MAX_BLOCK_FRACTION * grid_side + 1
    return max(int(min(_SAMPLE_SPACING / (magnification + 1e-9), max_side)), 1)


@kernel(fastmath=True)
def _sample_map(
    row: FloatArray, table: FloatArray, frame: GridFrame, samples: _Samples
) -> tuple[int, int, int]:
    """Fill `samples` for one map; return their count, and the height and width of a block.

    `row` is the map's row of `parameters`, and `table` is the summed-area table of the source
    measure. The more a map contracts, the larger and fewer its blocks are. The three steps are
    separate loops so that the last two vectorize.
    """
    rows, columns = table.shape[0] - 1, table.shape[1] - 1
    distortion = 1 + math.hypot(row[_K_REAL], row[_K_IMAG])
    height = _choose_block_side(distortion * math.hypot(row[_B], row[_D]), rows)
    width = _choose_block_side(distortion * math.hypot(row[_A], row[_C]), columns)
    count = _collect_blocks(table, frame, height, width, samples)
    _apply_curvature(row, samples, count)
    _locate_images(row, frame, rows, columns, samples, count)
    return count, height, width


@inner
def _collect_blocks(
    table: FloatArray, frame: GridFrame, height: int, width: int, samples: _Samples
) -> int:
    """Store the corner, mass and centre of each block that has mass, and return their count."""
    rows, columns, count = table.shape[0] - 1, table.shape[1] - 1, 0
    for top in range(0, rows, height):
        bottom, previous_total = min(top + height, rows), 0.0
        for left in range(0, columns, width):
            right, index = min(left + width, columns), np.uint64(count)
            total = (
                table[np.uint64(bottom), np.uint64(right)] - table[np.uint64(top), np.uint64(right)]
            )
            mass, previous_total = total - previous_total, total
            samples.corners[index], samples.masses[index] = top * 2 * columns + left, mass
            samples.u[index] = ((left + right) / 2 - frame.origin_x) / frame.scale_x
            samples.v[index] = ((top + bottom) / 2 - frame.origin_y) / frame.scale_y
            if mass > _MIN_MASS:  # otherwise the next block overwrites this one
                count += 1
    return count


@inner
def _apply_curvature(row: FloatArray, samples: _Samples, count: int) -> None:
    """Replace each centre z = u + iv by z / (1 + k*z)."""
    real, imaginary, one = np.float32(row[_K_REAL]), np.float32(row[_K_IMAG]), np.float32(1)
    for i in range(count):
        u, v = samples.u[i], samples.v[i]
        p, q = one + real * u - imaginary * v, real * v + imaginary * u  # the denominator p + iq
        inverse_norm = one / (p * p + q * q + np.float32(1e-9))
        samples.u[i] = (u * p + v * q) * inverse_norm
        samples.v[i] = (v * p - u * q) * inverse_norm


@inner
def _locate_images(
    row: FloatArray, frame: GridFrame, rows: int, columns: int, samples: _Samples, count: int
) -> None:
    """Apply the affine part, and store each image's histogram offset and bilinear fractions."""
    for i in range(count):
        u, v = samples.u[i], samples.v[i]
        x = (row[_A] * u + row[_B] * v + row[_E]) * frame.scale_x + frame.origin_x - 0.5
        y = (row[_C] * u + row[_D] * v + row[_F]) * frame.scale_y + frame.origin_y - 0.5
        x, y = min(max(x, 0.0), columns - 1.001), min(max(y, 0.0), rows - 1.001)
        pixel: Any = np.int32(np.floor(y) * columns + np.floor(x))
        samples.offsets[i] = 4 * min(max(pixel, 0), (rows - 1) * columns - 2)  # in bounds for NaN
        samples.dx[i], samples.dy[i] = x - np.floor(x), y - np.floor(y)


@inner
def _get_color(row: FloatArray) -> tuple[np.float32, ...]:
    """Return what a unit mass of one map adds to the four channels."""
    return np.float32(row[_RED]), np.float32(row[_GREEN]), np.float32(row[_BLUE]), np.float32(1)


@kernel(fastmath=True)
def push_forward(
    parameters: FloatArray, weights: FloatArray, table: FloatArray, frame: GridFrame
) -> Float32Array:
    """Return the histogram of the maps' images of the measure whose summed-area table is `table`.

    Mass that leaves the grid is clamped to its border.
    """
    rows, columns = table.shape[0] - 1, table.shape[1] - 1
    cells, samples = np.zeros(4 * rows * columns, np.float32), _allocate_samples(table.size)
    for index in range(len(parameters)):
        row, weight = parameters[index], np.float32(weights[index])
        color = _get_color(row)
        count, _, _ = _sample_map(row, table, frame, samples)
        for i in range(count):
            # Split the mass bilinearly between two rows, and each part between two columns.
            offset, mass = np.uint64(samples.offsets[i]), samples.masses[i] * weight
            lower_mass, dx = mass * samples.dy[i], samples.dx[i]
            for row_mass in (mass - lower_mass, lower_mass):
                right_mass = row_mass * dx
                for channel in range(4):
                    cell = offset + np.uint64(channel)
                    cells[cell] += (row_mass - right_mass) * color[channel]
                    cells[cell + _PIXEL_STRIDE] += right_mass * color[channel]
                offset += np.uint64(4 * columns)
    return cells.reshape(rows, columns, 4)


@inner
def _dot_color(cells: Float32Array, offset: np.uint64, color: tuple[np.float32, ...]) -> Any:
    """Return the gradient by a unit mass of `color`, at the histogram pixel at `offset`."""
    total = cells[offset + np.uint64(MASS)]
    for channel in range(3):
        total += cells[offset + np.uint64(channel)] * color[channel]
    return total


@inner
def _interpolate_gradient(
    cells: Float32Array,
    offset: np.uint64,
    row_stride: np.uint64,
    color: tuple[np.float32, ...],
    dx: Any,
    dy: Any,
) -> tuple[Any, Any, Any]:
    """Return `_dot_color` at the bilinear fractions `dx` and `dy`, and its derivatives by them."""
    upper = _dot_color(cells, offset, color)
    lower = _dot_color(cells, offset + row_stride, color)
    upper_slope = _dot_color(cells, offset + _PIXEL_STRIDE, color) - upper
    lower_slope = _dot_color(cells, offset + row_stride + _PIXEL_STRIDE, color) - lower
    upper, lower = upper + upper_slope * dx, lower + lower_slope * dx
    slope = upper_slope + (lower_slope - upper_slope) * dy
    return upper + (lower - upper) * dy, slope, lower - upper


@inner
def _add_to_block(
    differences: FloatArray, corner: np.uint64, right: np.uint64, below: np.uint64, value: float
) -> None:
    """Add `value` to a rectangle of a flat difference image; `right` and `below` are offsets."""
    differences[corner] += value
    differences[corner + right] -= value
    differences[corner + below] -= value
    differences[corner + below + right] += value


@kernel(fastmath=True)
def backpropagate(
    parameters: FloatArray,
    weights: FloatArray,
    table: FloatArray,
    frame: GridFrame,
    histogram_gradient: Float32Array,
) -> tuple[FloatArray, Float32Array]:
    """Return the gradients of a loss, given its gradient by the output of `push_forward`.

    Returns
    -------
    parameter_gradient : ndarray of shape (maps, 12)
        The weights count as unnormalized.
    source_gradient : ndarray of shape (rows, columns)
        The gradient by the mass of each source pixel.
    """
    rows, columns = histogram_gradient.shape[:2]
    gradient, samples = np.zeros(parameters.shape), _allocate_samples(table.size)
    # The source gradient is constant on each block, so it is accumulated as a difference image.
    # The last blocks overhang the grid, so that image has twice its sides.
    differences = np.zeros(4 * rows * columns)
    for index in range(len(parameters)):
        row, weight = parameters[index], weights[index]
        count, height, width = _sample_map(row, table, frame, samples)
        block_offsets = np.uint64(width), np.uint64(height * 2 * columns)
        row_gradient = gradient[index]
        _gather_gradients(
            row,
            weight,
            histogram_gradient,
            samples,
            count,
            block_offsets,
            differences,
            row_gradient,
        )
        _sum_geometry_gradient(row, frame, samples, count, row_gradient)
        for column in range(PARAMETER_COUNT):
            row_gradient[column] *= weight
    return gradient, _integrate_differences(differences, rows, columns)


@kernel(fastmath=True)
def _gather_gradients(
    row: FloatArray,
    weight: float,
    histogram_gradient: Float32Array,
    samples: _Samples,
    count: int,
    block_offsets: tuple[np.uint64, np.uint64],
    differences: FloatArray,
    row_gradient: FloatArray,
) -> None:
    """Read `histogram_gradient` at each sample's image, and pass it on to the sample's inputs.

    The gradient by its source block goes to `differences`, that by its position to `samples`, and
    those by the map's weight and colour to `row_gradient`.
    """
    right, below = block_offsets
    cells, row_stride = histogram_gradient.reshape(-1), np.uint64(4 * histogram_gradient.shape[1])
    color = _get_color(row)
    d_weight = d_red = d_green = d_blue = np.float32(0)
    for i in range(count):
        offset, mass = np.uint64(samples.offsets[i]), samples.masses[i]
        dx, dy = samples.dx[i], samples.dy[i]
        value, x_slope, y_slope = _interpolate_gradient(cells, offset, row_stride, color, dx, dy)
        _add_to_block(differences, np.uint64(samples.corners[i]), right, below, weight * value)
        samples.x_gradients[i], samples.y_gradients[i] = mass * x_slope, mass * y_slope
        d_weight += mass * value

        # The gradient by the colour comes from the nearest pixel alone.
        nearest = offset + _PIXEL_STRIDE * np.uint64(dx > 0.5) + row_stride * np.uint64(dy > 0.5)
        d_red += mass * cells[nearest]
        d_green += mass * cells[nearest + np.uint64(1)]
        d_blue += mass * cells[nearest + np.uint64(2)]
    for index, total in enumerate((d_weight, d_red, d_green, d_blue)):
        row_gradient[LOG_WEIGHT + index] = total


@kernel(fastmath=True)
def _sum_geometry_gradient(
    row: FloatArray, frame: GridFrame, samples: _Samples, count: int, row_gradient: FloatArray
) -> None:
    """Write the gradients by A, t and k to `row_gradient`, by the chain rule from the images'."""
    d_a = d_b = d_c = d_d = d_e = d_f = d_real = d_imaginary = 0.0
    for i in range(count):
        u, v = samples.u[i], samples.v[i]
        d_x, d_y = samples.x_gradients[i] * frame.scale_x, samples.y_gradients[i] * frame.scale_y
        d_a, d_b, d_e = d_a + d_x * u, d_b + d_x * v, d_e + d_x
        d_c, d_d, d_f = d_c + d_y * u, d_d + d_y * v, d_f + d_y
        d_u, d_v = row[_A] * d_x + row[_C] * d_y, row[_B] * d_x + row[_D] * d_y
        p, q = u * u - v * v, 2 * u * v  # for w = u + iv, dw/dk = -w*w = -(p + iq)
        d_real -= d_u * p + d_v * q
        d_imaginary += d_u * q - d_v * p
    for column, total in enumerate((d_a, d_b, d_c, d_d, d_e, d_f, d_real, d_imaginary)):
        row_gradient[column] = total


@inner
def _integrate_differences(differences: FloatArray, rows: int, columns: int) -> Float32Array:
    """Return the image whose corner differences are given: its cumulative sum along both axes."""
    values, column_sums = np.empty((rows, columns), np.float32), np.zeros(columns)
    for row in range(rows):
        row_sum = 0.0
        for column in range(columns):
            row_sum += differences[row * 2 * columns + column]
            column_sums[column] += row_sum
            values[row, column] = column_sums[column]
    return values
