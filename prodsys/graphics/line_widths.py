"""The thickness of lines, and the viewport that leaves room for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.bounds import GeometryStatistics
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import DEFAULT_MARGIN, MAX_MARGIN, Size, Style, Viewport

_UNITS_PER_SIDE = 1024  # `line_width` is in this fraction of the shorter side of the image

# Bounds of the default `line_width`.
_DOT_WIDTH = 6.0  # of a drawing whose segments have no length
_MIN_MEAN_WIDTH = 0.6
_MAX_WIDTH = 30.0


class _WidthRule(NamedTuple):
    """The empirical terms of the default mean `line_width`."""

    length_ratio: float  # to the mean length of the segments
    minimum: float
    maximum: float
    max_spacing_ratio: float  # to the distance between lines; it overrides `minimum`


_SHADED_RULE = _WidthRule(length_ratio=0.25, minimum=3.0, maximum=14.0, max_spacing_ratio=0.9)
_FLAT_RULE = _WidthRule(length_ratio=0.2, minimum=1.8, maximum=6.0, max_spacing_ratio=0.3)


def fit_line_widths(
    statistics: GeometryStatistics, size: Size, style: SceneStyle, is_shaded: bool
) -> tuple[Viewport, float]:
    """Return the viewport, and the thickness of a segment of width 1 in world units."""
    bounds = statistics.camera_box[:, :2]
    viewport = _fit_viewport(bounds, size, style)
    margin = DEFAULT_MARGIN if style.margin is None else style.margin
    shorter_side = min(viewport.width, viewport.height)

    if statistics.width_unit and not style.line_width:  # the widths are in world units
        radius = statistics.width_unit * statistics.padding_width / 2
        if radius * viewport.scale > margin * shorter_side:
            viewport = _fit_viewport(bounds + np.array([[-radius], [radius]]), size, style)
        return viewport, statistics.width_unit

    # Otherwise the widths are relative, and `line_width` is that of the widest line.
    unit_pixels = shorter_side / _UNITS_PER_SIDE
    absolute_width = (style.unit_line_width or 0) * max(statistics.max_width, 1)
    line_width = style.line_width or min(absolute_width, _UNITS_PER_SIDE)
    if not line_width:
        # Zooming in magnifies 3D branches, but 2D lines stay thin so that they resolve the detail.
        unzoomed = _fit_viewport(bounds, size, replace(style, view=None)) if is_shaded else viewport
        line_width = _choose_line_width(statistics, unzoomed.scale / unit_pixels, is_shaded)
        line_width = line_width * viewport.scale / unzoomed.scale
    # The widest line may cover at most half of the margin.
    min_margin = min((line_width / _UNITS_PER_SIDE + margin) / 2, MAX_MARGIN)
    if not style.view and statistics.segment_count and margin < min_margin:
        viewport = _fit_viewport(bounds, size, replace(style, margin=min_margin))
    return viewport, line_width * unit_pixels / viewport.scale / statistics.max_width


def _fit_viewport(bounds: FloatArray, size: Size, style: Style) -> Viewport:
    viewport = style.fit_viewport(bounds.ravel(), size)
    viewport.check_precision(1e-15, bounds.ravel())
    return viewport


def _choose_line_width(statistics: GeometryStatistics, scale: float, is_shaded: bool) -> float:
    """Return the largest `line_width` at which neighbouring lines stay distinct.

    `scale` converts world units to those of `line_width`.
    """
    total_length = statistics.total_length * scale
    if not total_length:
        return _DOT_WIDTH
    mean_length = total_length / statistics.segment_count
    # The distance between lines if they were spread evenly over the bounding square.
    spacing = float(np.ptp(statistics.camera_box[:, :2], axis=0).max() * scale) ** 2 / total_length
    rule = _SHADED_RULE if is_shaded else _FLAT_RULE
    mean_width = min(max(rule.length_ratio * mean_length, rule.minimum), rule.maximum)
    mean_width = max(min(mean_width, rule.max_spacing_ratio * spacing), _MIN_MEAN_WIDTH)
    return min(mean_width * statistics.max_width / statistics.mean_width, _MAX_WIDTH)
