"""Escape-time images: one sample per pixel, and adaptive supersampling where the color changes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from prodsys.core.executors import parallel_map
from prodsys.escape.iteration import EscapeTimeEvaluator
from prodsys.graphics.palettes import as_palette
from prodsys.graphics.style import Style

_Sampler = Callable[[IntArray, complex], FloatArray]  # of pixel indices and a shift in pixels
_Colormap = Callable[[FloatArray], ByteArray]  # to premultiplied RGBA

_DEFAULT_PALETTE = "#070d2b #12397a #1f86b8 #9fdcd8 #fdf6e3 #f6b23c #c2451f #4a1030"
_DEFAULT_INTERIOR_COLOR = (5, 6, 16, 255)
_COLORMAP_SIZE = 2048
_MIN_TABLE_SIZE = 256  # for coloring rules, a shorter palette is interpolated to this length
_BAND_SIZE = 2**16  # pixels that are colored at once, so that temporaries stay in the CPU cache
_FIT_SAMPLE_SIDE = 256  # the colormap is fitted to at most this many rows and columns
_FIT_QUANTILES = 0, 0.5, 0.999  # the last excludes the few extreme counts on the set's boundary
_MIN_RELATIVE_RANGE = 4  # of the colormap, in distances from the lowest count to the median
_EDGE_THRESHOLD = 10  # difference between adjacent pixels, in any 8-bit channel

# Offsets of the additional samples from the pixel center, in N-rooks patterns.
_EIGHT_OFFSETS = np.array([1 - 3j, -1 + 3j, 3 + 1j, -3 - 1j, 4 - 2j, -4 + 2j, 2 + 4j, -2 - 4j]) / 9
_FOUR_OFFSETS = np.array([1 - 2j, -1 + 2j, 2 + 1j, -2 - 1j]) / 5


def compute_iteration_counts(
    evaluator: EscapeTimeEvaluator, smooth: bool, workers: int | None
) -> FloatArray:
    """Return the iteration count at each pixel center, with shape (height, width)."""
    return _sample_centers(evaluator, partial(evaluator.compute_counts, smooth=smooth), workers)


def render_image(
    evaluator: EscapeTimeEvaluator, style: Style, antialias: bool | None, workers: int | None
) -> Image.Image:
    """Return the image, in mode RGB unless a pixel is translucent."""
    is_indexed = bool(evaluator.formula.coloring)
    sample_counts = partial(evaluator.compute_counts, smooth=True)
    sample: _Sampler = evaluator.compute_palette_indices if is_indexed else sample_counts
    colors, apply_colormap = _color_centers(evaluator, sample, style, workers)
    if antialias is None:
        antialias = not (is_indexed or evaluator.is_perturbed)
    if antialias:
        _supersample_edges(evaluator, sample, apply_colormap, colors, workers)
    size = evaluator.grid.width, evaluator.grid.height
    if colors[..., 3].min() == 255:
        return Image.frombytes("RGB", size, colors.data, "raw", "RGBX")
    return Image.frombytes("RGBa", size, colors.data).convert("RGBA")


def _color_centers(
    evaluator: EscapeTimeEvaluator, sample: _Sampler, style: Style, workers: int | None
) -> tuple[ByteArray, _Colormap]:
    """Return the color at each pixel center, with shape (height, width, 4), and the colormap."""
    values = _sample_centers(evaluator, sample, workers)
    if values.min() == values.max():
        _report_uniform_image(evaluator, values.min())
    is_indexed = bool(evaluator.formula.coloring)
    apply_colormap = _create_indexed_colormap(style) if is_indexed else _fit_colormap(values, style)
    colors = np.empty((*values.shape, 4), np.uint8)
    band_height = _BAND_SIZE // evaluator.grid.width + 1
    for top in range(0, len(values), band_height):
        colors[top : top + band_height] = apply_colormap(values[top : top + band_height])
    return colors, apply_colormap


def _sample_centers(
    evaluator: EscapeTimeEvaluator, sample: _Sampler, workers: int | None
) -> FloatArray:
    values = np.empty(evaluator.grid.height * evaluator.grid.width)
    mirrored_count = len(values) // 2 if evaluator.is_point_symmetric else 0
    sampled_count = len(values) - mirrored_count

    def fill_batch(batch: range) -> None:
        values[batch.start : batch.stop] = sample(np.arange(batch.start, batch.stop), 0)

    _run_batches("Iterating", fill_batch, sampled_count, evaluator.batch_size, workers)
    values[sampled_count:] = values[:mirrored_count][::-1]
    return values.reshape(evaluator.grid.height, -1)


def _supersample_edges(
    evaluator: EscapeTimeEvaluator,
    sample: _Sampler,
    apply_colormap: _Colormap,
    colors: ByteArray,
    workers: int | None,
) -> None:
    """Replace each of `colors` that differs from a neighbor with the mean of several samples."""
    edge_indices, flat_colors = np.flatnonzero(_detect_edges(colors)), colors.reshape(-1, 4)
    is_cheap = evaluator.quadratic_form and not evaluator.is_perturbed
    shifts = _EIGHT_OFFSETS if is_cheap else _FOUR_OFFSETS

    def supersample_batch(batch: range) -> None:
        indices = edge_indices[batch.start : batch.stop]
        total = flat_colors[indices].astype(np.uint16)
        for shift in shifts:
            total += apply_colormap(sample(indices, shift))
        flat_colors[indices] = (total + len(shifts) // 2) // (len(shifts) + 1)

    batch_size = evaluator.batch_size // 2
    _run_batches("Antialiasing", supersample_batch, len(edge_indices), batch_size, workers)


def _report_uniform_image(evaluator: EscapeTimeEvaluator, value: float) -> None:
    if evaluator.formula.coloring:
        cause = f"every palette index is {value:g}"
    else:
        cause = "no pixel escapes" if np.isinf(value) else "all pixels escape together"
    zeros = ", ".join(name for name, value in evaluator.formula.constants.items() if not value)
    advice = f"Set {zeros}, now 0" if zeros else "Try another view, or more steps"
    progress.show_notice(f"The image is uniform: {cause}. {advice}.")


def _create_lookup_table(colors: ByteArray, style: Style) -> ByteArray:
    """Return `colors` followed by the background, with premultiplied alpha."""
    table = np.vstack([colors, style.background or _DEFAULT_INTERIOR_COLOR]).astype(np.float64)
    table[:, :3] *= table[:, 3:] / 255
    return table.round().astype(np.uint8)


def _create_indexed_colormap(style: Style) -> _Colormap:
    """Return a map from indices to the palette, cyclically; a non-finite one is the background."""
    palette = style.palette or as_palette(_DEFAULT_PALETTE)
    is_table = len(palette) >= _MIN_TABLE_SIZE
    colors = palette.to_array() if is_table else palette.sample_gradient(_MIN_TABLE_SIZE)
    lookup_table = _create_lookup_table(colors, style)

    def apply_colormap(indices: FloatArray) -> ByteArray:
        with np.errstate(invalid="ignore"):
            rows = np.where(np.isfinite(indices), np.floor(indices) % len(colors), -1)
        return np.asarray(lookup_table.take(rows.astype(np.intp), axis=0))

    return apply_colormap


def _fit_colormap(counts: FloatArray, style: Style) -> _Colormap:
    """Return a map from counts to premultiplied RGBA, logarithmic over the range of `counts`."""
    row_step, column_step = (side // _FIT_SAMPLE_SIDE + 1 for side in counts.shape)
    sample = counts[::row_step, ::column_step]
    sample = sample[np.isfinite(sample)]
    low, median, high = np.quantile(sample, _FIT_QUANTILES) if len(sample) else (1, 1, 2)
    unit = max(median - low, 1.0)
    log_range = np.log1p(max((high - low) / unit, _MIN_RELATIVE_RANGE))
    gradient = (style.palette or as_palette(_DEFAULT_PALETTE)).sample_gradient(_COLORMAP_SIZE)
    lookup_table = _create_lookup_table(gradient, style)

    def apply_colormap(counts: FloatArray) -> ByteArray:
        fractions = np.log1p(np.maximum((counts - low) / unit, 0).astype(np.float32)) / log_range
        indices = np.minimum(fractions * _COLORMAP_SIZE, _COLORMAP_SIZE - 1).astype(np.intp)
        indices[np.isinf(counts)] = _COLORMAP_SIZE  # the background
        return np.asarray(lookup_table.take(indices, axis=0))

    return apply_colormap


def _detect_edges(colors: ByteArray) -> BoolArray:
    """Return a mask of the pixels of `colors` (height, width, 4) that differ from a neighbor."""
    mask = np.zeros(colors.shape[:2], bool)
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differences = np.maximum(colors[first], colors[second])
        differences -= np.minimum(colors[first], colors[second])
        is_edge = (differences > _EDGE_THRESHOLD).view(np.uint32)[..., 0] > 0  # in any channel
        mask[first] |= is_edge
        mask[second] |= is_edge
    return mask


def _run_batches(
    description: str,
    function: Callable[[range], None],
    total: int,
    batch_size: int,
    workers: int | None,
) -> None:
    """Call `function` on consecutive subranges of ``range(total)`` in parallel, with progress."""

    def run_batch(start: int) -> int:
        function(batch := range(start, min(start + batch_size, total)))
        return len(batch)

    with progress.track_task(description, total) as advance:
        for count in parallel_map(run_batch, range(0, total, batch_size), workers):
            advance(count)
