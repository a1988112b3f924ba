"""Scanline rasterization of 2D segments and polygons into a coverage buffer.

`prodsys.graphics.raster.coverage_buffer` describes the buffer and its sample pattern.
"""

import math

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, Int32Array, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.clipping import clip_segment
from prodsys.graphics.raster.coverage_buffer import (
    FULL_MASK,
    PADDED_SAMPLE_COUNT,
    SAMPLE_BITS,
    SAMPLE_COUNT,
    SAMPLE_X,
    SAMPLE_Y,
    TOP_COLOR,
    TOP_MASK,
    Masks,
    add_coverage,
)
from prodsys.graphics.raster.pixels import PackedColors
from prodsys.graphics.style import Viewport

_START, _END = 0, 1  # indices along axis 1 of `segments`
_X, _Y = 0, 1  # indices along the last axis of `segments` and `vertices`
# A polyline is drawn as one segment if it stays within both of these distances of its start.
_MERGE_TOLERANCE = 0.1  # in pixels
_RELATIVE_MERGE_TOLERANCE = 0.25  # in radii
_MIN_SQUARED_LENGTH = 1e-20  # avoids a division by zero for a zero-length segment
_MIN_DIAGONAL_EXTENT = 2  # in pixels; a segment with less in x or y scans its whole bounding box


@kernel(fastmath={"contract", "nnan", "nsz"})
def rasterize_segments(
    coverage: Masks,
    rows: tuple[int, int],
    viewport: Viewport,
    segments: FloatArray,
    widths: Float32Array,
    colors: Int32Array,
    palette: PackedColors,
    width_unit: float,
) -> None:
    """Draw `segments` (n, 2, 3) with round caps into the half-open range `rows` of `coverage`.

    `segments` are in world units, as are `widths` (n,) once multiplied by `width_unit`. `colors`
    (n,) index `palette` cyclically.
    """
    width, height, left, top, scale = viewport
    last = -1
    while last + 1 < len(segments):
        # Draw the segments from `first` to `last` as one, and convert its ends to pixels.
        first = last + 1
        radius = abs(widths[first]) * width_unit * scale / 2
        tolerance = min(radius * _RELATIVE_MERGE_TOLERANCE, _MERGE_TOLERANCE) / scale
        last = _find_last_mergeable(segments, widths, colors, first, tolerance)
        y0 = (top - segments[first, _START, _Y]) * scale
        y1 = (top - segments[last, _END, _Y]) * scale
        if max(y0, y1) + radius < rows[0] or min(y0, y1) - radius > rows[1]:
            continue
        x0 = (segments[first, _START, _X] - left) * scale
        x1 = (segments[last, _END, _X] - left) * scale

        # Clip a segment that leaves the image, with room for its caps.
        if min(x0, x1, y0, y1) < 0 or max(x0, x1) > width or max(y0, y1) > height:
            window = (-radius, -radius, width + radius, height + radius)
            is_visible, x0, y0, x1, y1 = clip_segment(x0, y0, x1, y1, window)
            if not is_visible:
                continue
        color = palette[colors[first] % len(palette)] if coverage.shape[2] > 1 else palette[0]
        _rasterize_segment(coverage, rows, x0, y0, x1, y1, radius, color)


@inner
def _find_last_mergeable(
    segments: FloatArray, widths: Float32Array, colors: Int32Array, first: int, tolerance: float
) -> int:
    """Return the index of the last segment that can be drawn as one with segment `first`.

    Merged segments are connected, have the same width and colour, and end within `tolerance` of
    the start of segment `first`.
    """
    x, y = segments[first, _START, _X], segments[first, _START, _Y]
    for index in range(first, len(segments)):
        dx, dy = segments[index, _END, _X] - x, segments[index, _END, _Y] - y
        if dx**2 + dy**2 >= tolerance**2:
            return max(index - 1, first)
        if index > first and (
            segments[index, _START, _X] != segments[index - 1, _END, _X]
            or segments[index, _START, _Y] != segments[index - 1, _END, _Y]
            or widths[index] != widths[first]
            or colors[index] != colors[first]
        ):
            return index - 1
    return len(segments) - 1


@inner
def _rasterize_segment(
    coverage: Masks,
    rows: tuple[int, int],
    x0: float,
    y0: float,
    x1: float,
    y1: float,
    radius: float,
    color: int,
) -> None:
    """Add the samples within `radius` of a segment, given in pixels, to `rows` of `coverage`."""
    dx, dy = x1 - x0, y1 - y0
    inverse_squared_length = 1 / max(dx * dx + dy * dy, _MIN_SQUARED_LENGTH)
    left, right = min(x0, x1) - radius, max(x0, x1) + radius
    top, bottom = int(min(y0, y1) - radius), int(max(y0, y1) + radius)
    is_diagonal = abs(dx) > _MIN_DIAGONAL_EXTENT and abs(dy) > _MIN_DIAGONAL_EXTENT
    for row in _make_unsigned_range(max(top, rows[0]), min(bottom + 1, rows[1])):
        # Find the span of this row. A diagonal segment covers only a part of its bounding box.
        span_left, span_right = left, right
        if is_diagonal:
            center = x0 + (row + 0.5 - y0) * dx / dy
            half_span = (radius + 0.5) * abs(dx / dy) + radius
            span_left, span_right = max(left, center - half_span), min(right, center + half_span)

        # Sample each pixel of the span, unless `color` already covers it fully.
        end_column = min(int(span_right) + 1, coverage.shape[1])
        for column in _make_unsigned_range(max(int(span_left), 0), end_column):
            is_top_color = coverage.shape[2] == 1 or coverage[row, column, TOP_COLOR] == color
            if is_top_color and coverage[row, column, TOP_MASK] == FULL_MASK:
                continue
            mask = _compute_segment_mask(
                column - x0, row - y0, dx, dy, inverse_squared_length, radius
            )
            add_coverage(coverage, row, column, mask, color)


@inner
def _make_unsigned_range(start: int, stop: int) -> range:
    """Return a range of unsigned indices, for which Numba omits the negative-index check."""
    return range(np.uint32(start), np.uint32(max(stop, 0)))


@inner
def _compute_segment_mask(
    x: float, y: float, dx: float, dy: float, inverse_squared_length: float, radius: float
) -> int:
    """Return the samples of pixel (x, y) within `radius` of the segment from 0 to (dx, dy).

    (`x`, `y`) is the pixel's top left corner. The arithmetic is in single precision and has no
    branches, so that LLVM vectorizes the loop.
    """
    float32 = np.float32
    mask = np.uint32(0)
    for sample in range(PADDED_SAMPLE_COUNT):
        # The offset (u, v) of the sample from the nearest point of the segment, at the fraction t.
        u, v = float32(x) + SAMPLE_X[sample], float32(y) + SAMPLE_Y[sample]
        t = u * float32(dx * inverse_squared_length) + v * float32(dy * inverse_squared_length)
        t = min(max(t, float32(0)), float32(1))
        u, v = u - t * float32(dx), v - t * float32(dy)
        is_inside = u * u + v * v < float32(radius * radius)
        mask = np.uint32(mask | (SAMPLE_BITS[sample] if is_inside else np.uint32(0)))
    return mask  # type: ignore[return-value]


@kernel
def rasterize_polygons(
    coverage: Masks, crossings: Masks, vertices: FloatArray, starts: IntArray, colors: PackedColors
) -> None:
    """Fill polygons by the even-odd rule.

    This is the edge flag algorithm with one scanline per sample. `vertices` (v, 2) are in pixels;
    polygon i has the vertices from ``starts[i]`` to ``starts[i + 1]`` and the colour ``colors[i]``.
    `crossings` (height, width) is a scratch buffer that is zero before and after the call.
    """
    height, width = coverage.shape[:2]
    for polygon in range(len(colors)):
        # Mark where the edges cross each sample scanline, and find the bounding box.
        left, top, right, bottom = float(width), float(height), 0.0, 0.0
        previous = starts[polygon + 1] - 1
        for vertex in range(starts[polygon], starts[polygon + 1]):
            x, y = vertices[vertex, _X], vertices[vertex, _Y]
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            _toggle_edge(crossings, x, y, vertices[previous, _X], vertices[previous, _Y])
            previous = vertex

        # A running XOR of the crossings along a row is the mask of the samples inside. The box
        # is padded, because a crossing is marked up to two pixels to the right of its edge.
        for row in range(int(max(top - 1, 0)), int(min(bottom + 2, height))):
            mask = 0
            for column in range(int(max(left - 1, 0)), int(min(right + 3, width))):
                mask ^= crossings[row, column]
                crossings[row, column] = 0
                add_coverage(coverage, row, column, mask, colors[polygon])


@inner
def _toggle_edge(crossings: Masks, x0: float, y0: float, x1: float, y1: float) -> None:
    """On each sample scanline that an edge crosses, toggle the first sample right of the edge."""
    if y0 > y1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    height, width = crossings.shape
    # Scanline k lies at y = (k + 0.5) / SAMPLE_COUNT.
    start = math.ceil(min(max(y0, 0), height) * SAMPLE_COUNT - 0.5)
    stop = math.ceil(min(max(y1, 0), height) * SAMPLE_COUNT - 0.5)
    slope = (x1 - x0) / (y1 - y0)
    for scanline in range(start, stop):
        row, sample = scanline // SAMPLE_COUNT, scanline % SAMPLE_COUNT
        x = x0 + ((scanline + 0.5) / SAMPLE_COUNT - y0) * slope - SAMPLE_X[sample]
        if x <= width - 1:
            crossings[row, math.ceil(max(x, 0))] ^= SAMPLE_BITS[sample]
