"""Log-density scaling and flam3's adaptive kernel density estimation.

Each nonempty bin is scattered over a Gaussian disk whose radius decreases with the bin's count.
In this module a *kernel* is such a disk of weights. A kernel is symmetric, so only its lower half
is stored. Rows are flattened, with the four channels of each bin adjacent, so that loops vectorize.

References
----------
.. [1] S. Draves and E. Reckase, "The Fractal Flame Algorithm", 2003.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray
from prodsys.core.jit.vector_math import log
from prodsys.core.kernels import inner, kernel
from prodsys.ifs.flames.settings import FlameSettings

_ALPHA = 3  # the channel of a bin that sums the opacity of its points
_MAX_EXACT_COUNT = 100  # higher counts are quantized, and share kernels
_VECTOR_WIDTH = 16  # kernel rows are padded to a multiple of this
_SIGMAS_PER_RADIUS = 3
_MIN_CURVE = 0.01  # keeps the reciprocal of the exponent finite


class DensityKernels(NamedTuple):
    """The lower half of each kernel, widest first, with each weight repeated for four channels."""

    weights: Float32Array  # all kernels, flattened
    offsets: IntArray  # (kernels + 1,): where each starts in `weights`
    radii: IntArray  # (kernels,): in whole bins
    curve: float  # the exponent of the count, by which the radius is divided
    supersample: int
    alpha_per_point: float  # converts a bin's alpha sum to its point count


class LogCurve(NamedTuple):
    """The log density of a bin of count n: ``brightness*log(1 + gain*n) + glow/(n + 1)``."""

    brightness: float
    gain: float
    glow: float


def build_density_kernels(settings: FlameSettings, alpha_per_point: float) -> DensityKernels:
    """Tabulate the kernels for the estimator settings."""
    estimator = settings.estimator_radius, settings.estimator_minimum, settings.estimator_curve
    kernels = _tabulate_kernels(*estimator, settings.supersample)
    return kernels._replace(alpha_per_point=alpha_per_point)


@lru_cache(maxsize=1)  # this takes a third of the time of a thumbnail
def _tabulate_kernels(
    radius: float, minimum: float, exponent: float, supersample: int
) -> DensityKernels:
    """Return one kernel per point count. A `radius` of 0 gives only the kernel of a single bin."""
    curve = max(exponent, _MIN_CURVE)
    halves = [np.ones((1, 1))]
    if radius:
        max_radius, min_radius = radius * supersample + 1, minimum * supersample + 1
        if not exponent:
            min_radius = max(min_radius, max_radius)
        halves = list(map(_build_half_kernel, _compute_radii(max_radius, min_radius, curve)))

    # Repeat each weight for the four channels, and pad each row to whole vectors.
    repeated = [np.repeat(half, 4, axis=1) for half in halves]
    blocks = [np.pad(each, [(0, 0), (0, -each.shape[1] % _VECTOR_WIDTH)]) for each in repeated]
    return DensityKernels(
        weights=np.concatenate([block.ravel() for block in blocks], dtype=np.float32),
        offsets=np.cumsum([0, *(block.size for block in blocks)]),
        radii=np.array([len(half) - 1 for half in halves]),
        curve=curve,
        supersample=supersample,
        alpha_per_point=1.0,
    )


def _compute_radii(max_radius: float, min_radius: float, curve: float) -> list[float]:
    """Return each kernel's radius in bins: ``max_radius / count**curve``, down to `min_radius`."""
    # The point count of each kernel index; `select_kernel` is the inverse.
    exact_counts = np.arange(1, _MAX_EXACT_COUNT + 1)
    quantized = _MAX_EXACT_COUNT + 1 + np.arange(math.ceil(max_radius) + 1.0) ** (1 / curve)
    radii = max_radius / np.append(exact_counts, quantized) ** curve
    return [*radii[radii > min_radius], min_radius]


def _build_half_kernel(radius: float) -> FloatArray:
    """Return rows 0 and up. As in flam3, the outermost bins count only in the normalization."""
    offsets = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    squared_distances = (offsets[:, None] ** 2 + offsets**2) / radius**2
    weights = np.exp(-(_SIGMAS_PER_RADIUS**2) / 2 * squared_distances) * (squared_distances <= 1)
    return np.asarray(weights[len(offsets) // 2 : -1, 1:-1] / weights.sum())


def estimate_log_density(
    histogram: FloatArray, kernels: DensityKernels, curve: LogCurve, margin: int
) -> Float32Array:
    """Scale each bin of count n by ``curve(n) / n``, and scatter it.

    `histogram` has shape (rows, columns, 4). The result is smaller by `margin` on every side.
    """
    height, width, max_radius = *histogram.shape[:2], int(kernels.radii[0])
    output = np.zeros((height - 2 * margin, 4 * (width - 2 * margin)), np.float32)
    half_rows = np.zeros((max_radius + 1, 4 * (width + 2 * max_radius) + _VECTOR_WIDTH), np.float32)
    tiled_color = np.zeros(get_row_length(max_radius), np.float32)
    _scatter_rows(histogram, kernels, curve, output, half_rows, tiled_color, np.empty(width))
    return output.reshape(len(output), -1, 4)


@kernel(fastmath={"contract"})
def _scatter_rows(
    histogram: FloatArray,
    kernels: DensityKernels,
    curve: LogCurve,
    output: Float32Array,
    half_rows: Float32Array,
    tiled_color: Float32Array,
    scales: FloatArray,
) -> None:
    """Scatter the log density of each bin of `histogram` into `output`, one row at a time.

    The half kernels of a row are summed in `half_rows`, which is then added above and below it.

    Parameters
    ----------
    histogram : ndarray of shape (rows, columns, 4)
        The RGBA sums, in which an opaque point adds 255 to alpha.
    kernels : DensityKernels
        The kernel for each point count.
    curve : LogCurve
        The log density of each point count.
    output : ndarray of shape (rows - 2 * margin, 4 * (columns - 2 * margin))
        Zeros, which receive the result.
    half_rows : ndarray of shape (max_radius + 1, 4 * (columns + 2 * max_radius) + padding)
        Scratch space, which is zero between rows.
    tiled_color : ndarray of shape (get_row_length(max_radius),)
        Scratch space for one bin's color, repeated along a kernel's row.
    scales : ndarray of shape (columns,)
        Scratch space for the factor of each bin in a row.
    """
    # The steps share one function, since extracting the sum adds a fifth to the compile time.
    margin, max_radius = (len(histogram) - len(output)) // 2, kernels.radii[0]
    border = kernels.supersample // 2
    weights, offsets, radii = kernels.weights, kernels.offsets, kernels.radii
    for row in range(border, len(histogram) - border):
        row_radius = -1  # the largest radius in this row; -1 leaves the ranges below empty
        for column in range(len(scales)):  # vectorized; the scale of an empty bin is NaN
            scales[column] = compute_bin_scale(histogram[row, column, _ALPHA] * (1 / 255), curve)

        # Sum the half kernels of the row's nonempty bins.
        for column in range(border, len(scales) - border):
            if histogram[row, column, _ALPHA] > 0:
                index = select_kernel(histogram, row, column, kernels) if len(radii) > 1 else 0
                radius, center = radii[index], max_radius + column
                row_radius = max(row_radius, radius)
                if radius:
                    for channel in range(4):
                        tiled_color[channel] = scales[column] * histogram[row, column, channel]
                    _add_kernel(half_rows, center, tiled_color, weights, radius, offsets[index])
                else:  # the kernel is a single bin
                    weight = scales[column] * weights[offsets[index]]
                    for channel in range(4):
                        value = weight * histogram[row, column, channel]
                        half_rows[0, 4 * center + channel] += value

        # Add the sum to the output rows above and below, and clear it for the next row.
        for offset in range(-row_radius, row_radius + 1):
            if 0 <= row + offset - margin < len(output):
                target = output[row + offset - margin]
                source = half_rows[abs(offset), 4 * (max_radius + margin) :]
                for i in range(len(target)):
                    target[i] += source[i]
        for offset in range(row_radius + 1):
            for i in range(half_rows.shape[1]):
                half_rows[offset, i] = 0


@inner
def compute_bin_scale(count: float, curve: LogCurve) -> float:
    """Return the factor from the sums of a bin of `count` points to its log density."""
    log_density = curve.brightness * log(1 + curve.gain * count)
    if curve.glow:
        log_density = max(log_density + curve.glow / (count + 1), 0.0)
    return float(log_density / (255 * count))


@inner
def select_kernel(histogram: FloatArray, row: int, column: int, kernels: DensityKernels) -> int:
    """Return the kernel index for the point count in a pixel-sized window around a bin."""
    border, last_index, alpha = kernels.supersample // 2, len(kernels.radii) - 1, 0.0
    for y in range(row - border, row + border + 1):
        for x in range(column - border, column + border + 1):
            alpha += histogram[np.uint64(y), np.uint64(x), _ALPHA]
    # For an even `supersample`, the window is one bin wider than a pixel; rescale to its area.
    count = alpha / kernels.alpha_per_point * (kernels.supersample / (2 * border + 1)) ** 2
    if count <= _MAX_EXACT_COUNT:
        return min(max(int(math.ceil(count) - 1), 0), last_index)
    return int(min(_MAX_EXACT_COUNT + (count - _MAX_EXACT_COUNT) ** kernels.curve, last_index))


@inner
def get_row_length(radius: int) -> int:
    """Return the padded length of a kernel's row in `DensityKernels.weights`."""
    return (4 * (2 * radius + 1) + _VECTOR_WIDTH - 1) & -_VECTOR_WIDTH  # rounds up


@inner
def _add_kernel(
    half_rows: Float32Array,
    column: int,
    tiled_color: Float32Array,
    weights: Float32Array,
    radius: int,
    start: int,
) -> None:
    """Add the kernel at ``weights[start]``, times ``tiled_color[:4]``, around `column`."""
    width = get_row_length(radius)
    red, green, blue, alpha = tiled_color[0], tiled_color[1], tiled_color[2], tiled_color[3]
    for pixel in range(1, width // 4):
        tiled_color[4 * pixel], tiled_color[4 * pixel + 1] = red, green
        tiled_color[4 * pixel + 2], tiled_color[4 * pixel + 3] = blue, alpha
    left = np.uint64(4 * (column - radius))
    for offset in range(radius + 1):
        row_start = np.uint64(start + offset * width)
        for i in range(np.uint64(width)):
            half_rows[offset, left + i] += weights[row_start + i] * tiled_color[i]
