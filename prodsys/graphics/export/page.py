"""Projection of geometry on to an SVG page, whose y axis points down."""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.limits import limits
from prodsys.graphics.export.settings import PageSize
from prodsys.graphics.geometry import Geometry, Instances, transform_vertices
from prodsys.graphics.layout import Layout, fit_layout
from prodsys.graphics.style import Style

_LAYOUT_RESOLUTION = 60_000  # virtual pixels along the longer side of the page
_MAX_MAGNIFICATION = 1000  # defines the near plane of a perspective camera


class Lines(NamedTuple):
    """Line segments in page units."""

    segments: FloatArray  # (n, 2, 2)
    widths: FloatArray
    colors: IntArray  # indices into an accompanying list of colours


def fit_page_layout(geometry: Geometry, page: PageSize, style: Style) -> Layout:
    """Return a layout whose viewport scale yields page units, which may be fractional."""
    pixels_per_unit = _LAYOUT_RESOLUTION / max(page)
    width, height = (max(round(side * pixels_per_unit), 1) for side in page)
    with limits(pixels=_LAYOUT_RESOLUTION**2):  # no pixels are allocated
        layout = fit_layout(lambda: [geometry], (width, height), style)
    scale = layout.viewport.scale / pixels_per_unit
    return layout._replace(viewport=layout.viewport._replace(scale=scale))


def project_to_page(points: FloatArray, layout: Layout) -> FloatArray:
    """Map `points` (..., 3) to x, y and a depth that grows to the eye; NaN behind the eye."""
    _, _, left, top, scale = layout.viewport
    projected = layout.camera.project_points(points.reshape(-1, 3))
    if layout.camera.is_perspective:
        projected[np.isnan(compute_page_scales(points.reshape(-1, 3), layout))] = np.nan
    for column, offset, sign in zip(projected.T, (left, top, 0), (1, -1, 1), strict=True):
        column -= offset
        column *= sign * scale
    return projected.reshape(points.shape)


def project_instances(group: Instances, layout: Layout) -> FloatArray:
    """Return the vertices (n, v, 3) of each instance of `group`, as `project_to_page` does."""
    return project_to_page(transform_vertices(group.mesh, group.transforms), layout)


def compute_page_scales(points: FloatArray, layout: Layout) -> FloatArray:
    """Return the page units per world unit at `points` (n, 3); NaN behind the eye."""
    if not layout.camera.is_perspective:
        return np.full(len(points), layout.viewport.scale)
    with np.errstate(divide="ignore"):
        factors = layout.camera.compute_magnification(points)
    is_in_front = (factors > 0) & (factors < _MAX_MAGNIFICATION)
    return np.where(is_in_front, factors * layout.viewport.scale, np.nan)


def compute_page_widths(geometry: Geometry, layout: Layout) -> FloatArray:
    """Return the width of each segment at its start, in page units."""
    scales = compute_page_scales(geometry.segments[:, 0], layout)
    widths: FloatArray = np.abs(geometry.widths) * scales * layout.width_unit
    return widths


def get_color_indices(geometry: Geometry, layout: Layout) -> tuple[IntArray, IntArray]:
    """Return each segment's and each polygon's index in the line colours plus the fill colours."""
    line_count, fill_count = len(layout.line_colors), len(layout.fill_colors)
    polygon_colors = geometry.polygon_colors.astype(np.int64) % fill_count + line_count
    return geometry.colors.astype(np.int64) % line_count, polygon_colors
