"""Rendering of geometry to an antialiased image, one chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.executors import parallel_map, resolve_worker_count
from prodsys.graphics.camera import DEFAULT_CAMERA
from prodsys.graphics.geometry import Geometry, transform_geometry
from prodsys.graphics.layout import Layout, fit_layout
from prodsys.graphics.raster import coverage_buffer, scanline
from prodsys.graphics.raster.pixels import PackedColors, pack_color, pack_colors, unpack_image
from prodsys.graphics.style import Size, Style, as_size

_MIN_PARALLEL_SEGMENTS = 20_000  # a smaller chunk is faster on one thread
_MAX_CACHED_PRIMITIVES = 2**18  # beyond it, page faults cost as much as recomputing the chunks


def render_geometry(
    iter_chunks: Callable[[], Iterable[Geometry]],
    size: Size,
    style: Style,
    workers: int | None = None,
) -> Image.Image:
    """Render a 2D drawing, or a shaded scene if the geometry has depth or `style` has a camera.

    `iter_chunks` is called again for each pass over large geometry, so that only one chunk is in
    memory at a time.
    """
    size, workers = as_size(size), resolve_worker_count(workers)
    iter_chunks = _cache_chunks(iter_chunks)
    layout = fit_layout(iter_chunks, size, style)
    chunks = _track_progress(iter_chunks(), layout.statistics.segment_count)
    return rasterize_geometry(chunks, layout, workers)


def rasterize_geometry(chunks: Iterable[Geometry], layout: Layout, workers: int) -> Image.Image:
    """Render `chunks` in a precomputed layout."""
    if layout.style.renderer == "mitsuba":
        from prodsys.graphics.raster.path_tracing import trace_paths  # imports the exporters

        pixels = trace_paths(chunks, layout, workers)
    elif layout.is_shaded:
        from prodsys.graphics.raster.shading import render_shaded  # slow to import

        pixels = render_shaded(chunks, layout, workers)
    else:
        pixels = _render_flat(chunks, layout, workers)
    is_opaque = layout.background[3] == (layout.style.sky or layout.background)[3] == 255
    image = unpack_image(pixels, is_opaque)
    image.info["view"] = layout.viewport.view
    if layout.is_shaded:
        image.info["camera"] = layout.style.camera or DEFAULT_CAMERA
        image.info["target"] = tuple(layout.camera.target.tolist())
    return image


def _cache_chunks(
    iter_chunks: Callable[[], Iterable[Geometry]],
) -> Callable[[], Iterable[Geometry]]:
    """Return a function that replays the chunks of its first call, if they are small enough."""
    cached: list[Geometry] = []

    def iter_and_store() -> Iterator[Geometry]:
        stored, primitive_count = [], 0
        for chunk in iter_chunks():
            stored.append(chunk)
            primitive_count += chunk.primitive_count + len(chunk.vertices)
            primitive_count += sum(len(group.mesh.vertices) for group in chunk.instances)
            if primitive_count > _MAX_CACHED_PRIMITIVES:
                stored.clear()
            yield chunk
        cached.extend(stored)

    return lambda: cached or iter_and_store()


def _track_progress(chunks: Iterable[Geometry], segment_count: int) -> Iterator[Geometry]:
    with progress.track_task("Drawing", segment_count) as advance:
        for chunk in chunks:
            yield chunk
            advance(len(chunk.segments))


def _render_flat(chunks: Iterable[Geometry], layout: Layout, workers: int) -> PackedColors:
    viewport, uniform_color = layout.viewport, layout.statistics.uniform_color
    line_colors, fill_colors = pack_colors(layout.line_colors), pack_colors(layout.fill_colors)
    shape = (viewport.height, viewport.width)
    coverage = np.zeros((*shape, 4 if uniform_color is None else 1), np.uint32)
    crossings = np.zeros(shape, np.uint32)

    def rasterize_band(chunk: Geometry, rows: tuple[int, int]) -> None:
        lines = (chunk.segments, chunk.widths, chunk.colors)
        scanline.rasterize_segments(
            coverage, rows, viewport, *lines, line_colors, layout.width_unit
        )

    if layout.style.roll:
        chunks = (
            transform_geometry(chunk, layout.camera.rotation, np.zeros(3)) for chunk in chunks
        )
    for chunk in chunks:
        # Fill the polygons first. Then each thread draws the segments in one band of rows.
        if len(chunk.polygon_colors):
            offsets = chunk.vertices[:, :2] - (viewport.left, viewport.top)
            vertices = offsets * (1, -1) * viewport.scale
            colors = fill_colors[chunk.polygon_colors % len(fill_colors)]
            scanline.rasterize_polygons(coverage, crossings, vertices, chunk.polygon_starts, colors)
        band_count = workers if len(chunk.segments) > _MIN_PARALLEL_SEGMENTS else 1
        edges = [viewport.height * index // band_count for index in range(band_count + 1)]
        list(parallel_map(partial(rasterize_band, chunk), list(pairwise(edges)), band_count))
    color = line_colors[(uniform_color or 0) % len(line_colors)]
    return coverage_buffer.resolve_coverage(coverage, int(color), pack_color(layout.background))
