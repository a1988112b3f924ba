"""Conversion of an attractor's histogram, shape (rows, columns, channels), to an image.

A bin's *level* is a piecewise linear base-2 logarithm of its weight: the exponent and the first
five mantissa bits of the float64.
"""

import numpy as np
from PIL import Image, ImageFilter

from prodsys.core.arrays import ByteArray, Float32Array, FloatArray, IntArray
from prodsys.core.executors import parallel_map
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.palettes import Color, Palette

_WEIGHT, _VALUE = range(2)  # the channels of a histogram; the second is optional
_RED, _GREEN, _BLUE, _ALPHA = range(4)  # the channels of a color

_LEVEL_SHIFT = 52 - 5  # the mantissa bits that a level drops
_LEVELS_PER_OCTAVE = 1 << 5
_MIN_COLOR_RANGE = 4.5 * _LEVELS_PER_OCTAVE  # avoids amplifying the noise of a uniform measure
_BAND_HEIGHT = 128  # pixel rows per task
_GRADIENT_SIZE = 1024  # colors sampled from the palette
_MIN_ALPHA = 1e-9  # avoids 0 / 0 at a transparent pixel
_QUANTILE_SUBSAMPLE = np.s_[::5, ::3]  # the bins from which the level quantiles are estimated
_MIN_QUANTILE_SAMPLE_SIZE = 2000  # with fewer nonempty bins in the subsample, all bins are used
_DEPTH_QUANTILES = (0.002, 0.998)  # of the far and the near plane
_LEVEL_QUANTILES = (0.02, 0.1, 0.5, 0.99)  # of the faint, low, median and high level
_FAR_BRIGHTNESS = 0.15  # at the far plane, where the near plane has 1
_OCCLUSION_STRENGTH = 9  # the darkening per unit of depth below the neighborhood
_OCCLUSION_RADII_PER_SIDE = 100  # the side of the image over the radius of that neighborhood
_MIN_COVERAGE_ROOT = 0.25  # the square root of the opacity of the faintest bins


def tone_map(
    histogram: FloatArray,
    supersample: int,
    palette: Palette,
    background: Color,
    workers: int | None,
) -> Image.Image:
    """Return an image with one pixel per `supersample` x `supersample` bins.

    Channel 0 of `histogram` holds each bin's weight, which determines its coverage (opacity). Its
    position in `palette` is the mean value of channel 1 if there is one, and else its level.
    """
    min_level, positions, coverages = _build_level_tables(histogram[:, :, _WEIGHT])
    colors = _premultiply_alpha(palette.sample_gradient(_GRADIENT_SIZE))
    background_color = _premultiply_alpha(np.array(background))
    height, width = (size // supersample for size in histogram.shape[:2])
    pixels = np.empty((height, width, 3 if background[_ALPHA] == 255 else 4), np.uint8)

    def resolve_band(top: int) -> None:
        bins = histogram[top * supersample : (top + _BAND_HEIGHT) * supersample]
        rows = pixels[top : top + _BAND_HEIGHT]
        bits = bins.view(np.int64)
        _resolve_pixels(bins, bits, min_level, positions, coverages, colors, background_color, rows)

    list(parallel_map(resolve_band, range(0, height, _BAND_HEIGHT), workers))
    return Image.fromarray(pixels)


def dilate_histogram(histogram: FloatArray, width: int, channel: int) -> None:
    """Dilate in place by a centered square of `width` bins, comparing bins by `channel`."""
    current_width, offset = 1, 0
    while current_width < width:  # each pass up to doubles the width
        # `offset` is the sum of the shifts so far; shifting against it centers the square.
        shift = min(current_width, width - current_width) * (-1 if offset > 0 else 1)
        _merge_shifted(histogram, shift, 0, channel)
        _merge_shifted(histogram, 0, shift, channel)
        current_width, offset = current_width + abs(shift), offset + shift


def shade_depth(histogram: FloatArray) -> None:
    """Replace the depth buffer in channel 1 with depth cueing and ambient occlusion, in place."""
    weights, depths = np.moveaxis(histogram, -1, 0)
    mask = weights > 0
    if not mask.any():
        return
    far, near = np.quantile(depths[mask], _DEPTH_QUANTILES)
    heights = ((depths.clip(far, near) - far) / ((near - far) or 1)).astype(np.float32)
    height_map = Image.fromarray((heights * mask * 255).astype(np.uint8))
    blur = ImageFilter.GaussianBlur(max(histogram.shape) / _OCCLUSION_RADII_PER_SIDE)
    blurred = np.asarray(height_map.filter(blur))
    # An unsharp mask of the depth buffer: a bin is occluded if its neighborhood is nearer.
    occlusion = np.clip(blurred / np.float32(255) - heights, 0, 1)
    brightness = _FAR_BRIGHTNESS + (1 - _FAR_BRIGHTNESS) * heights
    weights[:] = mask
    depths[:] = brightness / (1 + _OCCLUSION_STRENGTH * occlusion)


def _build_level_tables(weights: FloatArray) -> tuple[int, Float32Array, Float32Array]:
    """Return the lowest level, and the palette position and coverage of each level from there.

    Both follow quantiles of the nonempty bins, so the image needs no exposure setting.
    """
    sample = weights[_QUANTILE_SUBSAMPLE]
    sample = sample[sample > 0]
    if len(sample) <= _MIN_QUANTILE_SAMPLE_SIZE:
        sample = weights[weights > 0]
    sample_levels = sample.view(np.int64) >> _LEVEL_SHIFT if len(sample) else [0]
    faint, low, median, high = map(int, np.quantile(sample_levels, _LEVEL_QUANTILES))

    # Bins are opaque from half an octave below the median, and fade over at least four octaves.
    opaque_level = median - _LEVELS_PER_OCTAVE // 2
    min_level = min(faint - _LEVELS_PER_OCTAVE, opaque_level - 4 * _LEVELS_PER_OCTAVE)
    levels = np.arange(min_level, high + 1)

    # The palette spans the levels from `low` to `high`, extended downward if they are close.
    positions = np.interp(levels, [min(low, high - _MIN_COLOR_RANGE), high], [0, 1])
    coverages = np.interp(levels, [min_level, opaque_level], [_MIN_COVERAGE_ROOT, 1]) ** 2
    return min_level, positions.astype(np.float32), coverages.astype(np.float32)


def _premultiply_alpha(colors: ByteArray) -> Float32Array:
    normalized = np.divide(colors, 255, dtype=np.float32)
    normalized[..., :_ALPHA] *= normalized[..., _ALPHA:]
    return np.asarray(normalized)


@kernel
def _merge_shifted(histogram: FloatArray, row_shift: int, column_shift: int, channel: int) -> None:
    """Copy each bin to the bin at the given shift, if it is greater in `channel`.

    The loops run against the shift, so that a bin is read before it is overwritten.
    """
    height, width, channel_count = histogram.shape
    for i in range(height - abs(row_shift)):
        row = height - 1 - i if row_shift > 0 else i
        for j in range(width - abs(column_shift)):
            column = width - 1 - j if column_shift > 0 else j
            source_row, source_column = row - row_shift, column - column_shift
            if histogram[source_row, source_column, channel] > histogram[row, column, channel]:
                for k in range(channel_count):
                    histogram[row, column, k] = histogram[source_row, source_column, k]


@kernel(fastmath=True)
def _resolve_pixels(
    bins: FloatArray,
    bits: IntArray,
    min_level: int,
    positions: Float32Array,
    coverages: Float32Array,
    colors: Float32Array,
    background: Float32Array,
    pixels: ByteArray,
) -> None:
    """Color each bin, average the bins of each pixel, and composite over `background`.

    Parameters
    ----------
    bins, bits : ndarray of shape (rows * supersample, columns * supersample, channels)
        A band of the histogram, and the same memory as int64.
    min_level : int
        The level at index 0 of the two tables.
    positions, coverages : ndarray of shape (levels,)
        The palette position and the opacity of each level.
    colors : ndarray of shape (n, 4)
        The palette as premultiplied RGBA in [0, 1].
    background : ndarray of shape (4,)
        In the same form.
    pixels : ndarray of shape (rows, columns, 3) or (rows, columns, 4)
        Receives the result, with straight alpha.
    """
    supersample = len(bins) // len(pixels)
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            top, left = row * supersample, column * supersample
            red, green, blue, alpha = _average_colors(
                bins, bits, top, left, supersample, min_level, positions, coverages, colors
            )

            # Composite over the background, and convert to straight alpha.
            transmittance = 1 - alpha
            alpha += transmittance * background[_ALPHA]
            scale = 255 / max(alpha, _MIN_ALPHA)
            red += transmittance * background[_RED]
            green += transmittance * background[_GREEN]
            blue += transmittance * background[_BLUE]
            pixels[row, column, _RED] = int(red * scale + 0.5)
            pixels[row, column, _GREEN] = int(green * scale + 0.5)
            pixels[row, column, _BLUE] = int(blue * scale + 0.5)
            if pixels.shape[2] > _ALPHA:
                pixels[row, column, _ALPHA] = int(alpha * 255 + 0.5)


@inner
def _average_colors(
    bins: FloatArray,
    bits: IntArray,
    top: int,
    left: int,
    supersample: int,
    min_level: int,
    positions: Float32Array,
    coverages: Float32Array,
    colors: Float32Array,
) -> tuple[float, float, float, float]:
    """Return the mean premultiplied RGBA of the pixel whose first bin is at (`top`, `left`).

    The other arguments are those of `_resolve_pixels`. An empty bin is transparent.
    """
    red = green = blue = alpha = 0.0
    for y in range(top, top + supersample):
        for x in range(left, left + supersample):
            if bits[y, x, _WEIGHT] == 0:
                continue
            level = (bits[y, x, _WEIGHT] >> _LEVEL_SHIFT) - min_level
            level = min(max(level, 0), len(coverages) - 1)
            has_values = bins.shape[2] > _VALUE
            position = bins[y, x, _VALUE] / bins[y, x, _WEIGHT] if has_values else positions[level]
            index = min(max(int(position * (len(colors) - 1) + 0.5), 0), len(colors) - 1)
            coverage = coverages[level] / (supersample * supersample)
            red += coverage * colors[index, _RED]
            green += coverage * colors[index, _GREEN]
            blue += coverage * colors[index, _BLUE]
            alpha += coverage * colors[index, _ALPHA]
    return red, green, blue, alpha
