"""Conversion of geometry to the lines that a pen plotter draws.

A polygon is drawn as its edges, a thin branch as its centre line, and a wide branch or an organ as
its outline. Polygons, wide branches and organs hide the lines behind them.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.graphics.export import surfaces
from prodsys.graphics.export.hidden_lines import remove_hidden_parts
from prodsys.graphics.export.page import (
    Lines,
    compute_page_scales,
    compute_page_widths,
    get_color_indices,
    project_instances,
    project_to_page,
)
from prodsys.graphics.export.settings import PageSize, PlotSettings
from prodsys.graphics.export.silhouettes import extract_outlines
from prodsys.graphics.geometry import Geometry, Instances
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import compute_mean_color
from prodsys.graphics.palettes import Color
from prodsys.graphics.scene import Scene, build_scene, convert_polygons
from prodsys.graphics.vectors import as_vector

_DEFAULT_PEN_WIDTH = 0.35  # millimetres
_MIN_OUTLINED_WIDTH = 2.0  # in pen widths; below it, the two sides of an outline would overlap
_ORGAN_LIMIT_FRACTION = 0.1  # of the `segments` limit: two million triangles by default


class _Edges(NamedTuple):
    """Line segments on the page that still have a depth."""

    segments: FloatArray  # (n, 2, 3): x, y and depth of both ends; NaN behind the eye
    colors: IntArray  # (n,): palette indices


def build_line_art(
    geometry: Geometry, layout: Layout, page: PageSize, plot: PlotSettings
) -> tuple[Lines, list[Color]]:
    """Return the visible lines of a plot in millimetres, and the palette that they index."""
    widths = compute_page_widths(geometry, layout)
    if _is_plain_curve(geometry, layout, plot):
        line_width = layout.statistics.mean_width * layout.width_unit * layout.viewport.scale
        pen_width = plot.pen_width or line_width
        is_outlined = np.zeros(len(widths), bool)
    else:
        pen_width = plot.pen_width or _DEFAULT_PEN_WIDTH
        is_outlined = widths > _MIN_OUTLINED_WIDTH * pen_width
    is_thin = (widths > 0) & ~is_outlined

    if is_outlined.any() or _has_surfaces(geometry, layout):
        scene = build_scene(geometry, layout)
        palette = [compute_mean_color(material) for material in scene.materials]
        colors = scene.capsules.materials, scene.polygons.materials
        edges = _project_edges(geometry, layout, is_thin, *colors)
        tubes = _build_inset_tubes(scene, layout, is_outlined, pen_width)
        edges = _add_surfaces(edges, tubes, scene, layout, page, plot)
    else:
        palette = [*layout.line_colors, *layout.fill_colors]
        edges = _project_edges(geometry, layout, is_thin, *get_color_indices(geometry, layout))

    if layout.camera.is_perspective:
        is_in_front = ~np.isnan(edges.segments[..., 0]).any(axis=1)
        edges = _Edges(edges.segments[is_in_front], edges.colors[is_in_front])
    pen_widths = np.full(len(edges.colors), pen_width)
    return Lines(edges.segments[..., :2].copy(), pen_widths, edges.colors), palette


def _is_plain_curve(geometry: Geometry, layout: Layout, plot: PlotSettings) -> bool:
    """Return whether the drawing has only lines of one width, which is not a physical thickness."""
    has_thickness = geometry.width_unit or (layout.style.line_width and plot.pen_width)
    has_volume = has_thickness or _has_surfaces(geometry, layout)
    return layout.statistics.has_uniform_width and not has_volume


def _has_surfaces(geometry: Geometry, layout: Layout) -> bool:
    """Return whether any organ or polygon can hide a line."""
    return bool(geometry.instances or (layout.is_shaded and len(geometry.polygon_colors)))


def _project_edges(
    geometry: Geometry,
    layout: Layout,
    is_thin: BoolArray,
    segment_colors: IntArray,
    polygon_colors: IntArray,
) -> _Edges:
    """Return the edges of the polygons, and the centre lines of the segments at `is_thin`."""
    vertices, starts = geometry.vertices, geometry.polygon_starts
    vertex_counts = np.diff(starts)
    # Each vertex is joined to the next, and the last of each polygon to its first.
    next_indices = np.arange(1, len(vertices) + 1)
    is_nonempty = vertex_counts > 0
    next_indices[starts[1:][is_nonempty] - 1] = starts[:-1][is_nonempty]
    polygon_edges = np.stack([vertices, vertices[next_indices]], axis=1)

    segments = np.concatenate([polygon_edges, geometry.segments.compress(is_thin, axis=0)])
    colors = np.concatenate([polygon_colors.repeat(vertex_counts), segment_colors[is_thin]])
    return _Edges(project_to_page(segments, layout), colors)


def _build_inset_tubes(
    scene: Scene, layout: Layout, is_outlined: BoolArray, pen_width: float
) -> list[Instances]:
    """Return tubes that are thinner by one pen width, so that the ink has the branch's width."""
    capsules = scene.capsules
    insets = np.nan_to_num(pen_width / 2 / compute_page_scales(capsules.endpoints, layout))
    min_radii = insets / 4  # keeps the tip of a tapering branch from turning inside out
    capsules = capsules._replace(radii=np.maximum(capsules.radii - insets, min_radii))
    return surfaces.tessellate_capsules(
        surfaces.select_capsules(capsules, is_outlined),
        scene.parents,
        view_direction=as_vector(layout.camera.rotation[2]),
    )


def _add_surfaces(
    edges: _Edges,
    tubes: list[Instances],
    scene: Scene,
    layout: Layout,
    page: PageSize,
    plot: PlotSettings,
) -> _Edges:
    """Add the outlines of `tubes` and organs, and remove what they and the polygons hide."""
    organs = surfaces.simplify_instances(scene.instances, _ORGAN_LIMIT_FRACTION)
    polygons = convert_polygons(scene)
    occluders = [*tubes, *organs, *polygons]
    surfaces.check_triangle_count(surfaces.count_triangles(occluders))
    page_points = {group: project_instances(group, layout) for group in occluders}

    batches = [edges]
    for group in (*tubes, *organs):
        # The creases of a tube are artefacts of its tessellation.
        has_creases = group in organs
        outlines, instance_indices = extract_outlines(group.mesh, page_points[group], has_creases)
        batches.append(_Edges(outlines, group.colors[instance_indices].astype(np.int64)))
    segments = np.concatenate([batch.segments for batch in batches])
    colors = np.concatenate([batch.colors for batch in batches])
    if plot.hidden_lines == "keep" or not occluders:
        return _Edges(segments, colors)

    points = np.vstack([page_points[group].reshape(-1, 3) for group in occluders])
    triangles = surfaces.concatenate_triangles(occluders)
    visible_parts, source_indices = remove_hidden_parts(segments, points, triangles, page)
    return _Edges(visible_parts, colors[source_indices])
