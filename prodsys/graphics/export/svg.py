"""SVG export for screens and pen plotters, with one Inkscape layer per colour."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TextIO
from xml.sax.saxutils import escape

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.files import PathLike, open_atomic_path
from prodsys.graphics.clipping import clip_segments
from prodsys.graphics.export.page import (
    Lines,
    compute_page_widths,
    fit_page_layout,
    get_color_indices,
    project_to_page,
)
from prodsys.graphics.export.path_data import format_path_data, format_path_list
from prodsys.graphics.export.pens import reduce_colors
from prodsys.graphics.export.plotter import merge_strokes, remove_overlaps
from prodsys.graphics.export.settings import PageSize, PlotSettings
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.layout import Layout
from prodsys.graphics.palettes import WHITE, Color, format_color
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, as_size

_MAX_PATH_POINTS = 100_000  # per element; XML parsers refuse an attribute of 10 MB
_PADDING = " " * 5000 + "\n"  # libxml2 fails after 10 MB of elements without such whitespace
_MAX_UNPADDED_LENGTH = 1 << 20  # in characters between two paddings
_COORDINATE_STEPS = 20_000  # at least this many distinct coordinates span the page
_WIDTH_BIN_RATIO = 0.02  # widths that differ by less can merge into one stroke
_MIN_PRINTABLE_SIZE = 1e-3  # in millimetres, for margins that fill the page
_FIT_TOLERANCE = 1e-9  # relative; keeps rounding errors from clipping the outermost lines
_DOT_LENGTH = 1e-6  # relative to the page; gives a zero-length segment a direction
_INVALID_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_svg(
    geometry: Geometry,
    path: PathLike,
    size: Size = DEFAULT_SIZE,
    style: Style | None = None,
    plot: PlotSettings | None = None,
    **metadata: object,
) -> None:
    """Atomically write `geometry` as merged, non-overlapping strokes and filled shapes.

    If `plot` has a paper size, the page is in millimetres and holds only what a pen can draw: one
    line width, outlines and no background.
    """
    style, plot = style or Style(), plot or PlotSettings()
    page = plot.paper or as_size(size)
    is_plot = plot.paper is not None
    if plot.paper_margin is not None:
        style = replace(style, margin=plot.paper_margin / min(page))
    layout = fit_page_layout(geometry, page, style)
    digits = max(math.floor(math.log10(_COORDINATE_STEPS / max(page))), 0) + 1

    if is_plot:
        layers = _format_plot(geometry, layout, page, plot, digits)
    elif layout.statistics.has_instances:
        from prodsys.graphics.export.painter import format_painted_scene  # slow to import

        layers = format_painted_scene(geometry, layout, page, digits)
    else:
        layers = _format_drawing(geometry, layout, page, digits)

    with (
        open_atomic_path(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.write(_format_header(page, is_plot, style))
        file.write(_format_metadata(metadata))
        if not is_plot and style.background:
            file.write(_format_background(style.background))
        _write_padded(file, layers)
        file.write("</svg>\n")


def _write_padded(file: TextIO, elements: Iterable[str]) -> None:
    """Write `elements`, with `_PADDING` after every `_MAX_UNPADDED_LENGTH` characters."""
    unpadded_length = 0
    for element in elements:
        unpadded_length += file.write(element)
        if unpadded_length > _MAX_UNPADDED_LENGTH:
            unpadded_length = file.write(_PADDING)


def _format_header(page: PageSize, is_plot: bool, style: Style) -> str:
    """Return the XML declaration and the start tag of the root element."""
    divisor, unit = 1.0, ""
    if is_plot:
        unit = "mm"
    elif style.dpi:
        divisor, unit = style.dpi, "in"
    # Without a background rectangle, a CSS colour shows the paper in viewers.
    css = ""
    if is_plot or not style.background:
        css = f' style="background-color:{format_color(style.background or WHITE)}"'
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<svg xmlns="http://www.w3.org/2000/svg" '
        'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape" xmlns:prodsys="urn:prodsys" '
        f'width="{page[0] / divisor:g}{unit}" height="{page[1] / divisor:g}{unit}" '
        f'viewBox="0 0 {page[0]:g} {page[1]:g}" stroke-linecap="round" stroke-linejoin="round" '
        f'fill-rule="evenodd"{css}>\n'
    )


def _format_metadata(metadata: dict[str, object]) -> str:
    """Return a metadata element with a child for each value that is not None."""
    elements = ""
    for key, value in metadata.items():
        if value is not None:
            text = escape(_INVALID_XML.sub("\ufffd", str(value)))
            elements += f"<prodsys:{key}>{text}</prodsys:{key}>\n"
    return f"<metadata>\n{elements}</metadata>\n"


def _format_background(color: Color) -> str:
    """Return a rectangle that fills the page, or an empty string if `color` is transparent."""
    *_, alpha = color
    if alpha == 0:
        return ""
    return f'<rect width="100%" height="100%" {_format_paint("fill", color)}/>\n'


def _format_plot(
    geometry: Geometry, layout: Layout, page: PageSize, plot: PlotSettings, digits: int
) -> Iterator[str]:
    """Return the layers of a pen plot: outlines of one width, clipped to the paper margin."""
    from prodsys.graphics.export.line_art import build_line_art  # slow to import

    lines, palette = build_line_art(geometry, layout, page, plot)
    margin = 0.0
    if plot.paper_margin is not None and len(lines.segments):
        margin = plot.paper_margin + lines.widths[0] / 2
        has_explicit_view = (
            layout.style.view or layout.style.look_at or layout.style.camera_distance
        )
        if not has_explicit_view:
            _fit_within_margin(lines.segments, page, margin)
    lines = _resolve_overlaps(lines, page, margin)
    if plot.pens:
        lines = reduce_colors(lines, palette, plot.pens)
    return _format_layers(lines, {}, palette, digits, fills_on_top=False)


def _fit_within_margin(segments: FloatArray, page: PageSize, margin: float) -> None:
    """Centre and scale `segments` (n, 2, 2) in place to fill `page` up to `margin`.

    The layout fits the axes of the branches, so their outlines can extend beyond the margin.
    """
    low, high = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    printable_size = np.maximum(np.subtract(page, 2 * margin), _MIN_PRINTABLE_SIZE)
    ratio = ((high - low) / printable_size).max() * (1 + _FIT_TOLERANCE)
    segments[:] = (segments - (low + high) / 2) / (ratio or 1) + np.divide(page, 2)


def _format_drawing(
    geometry: Geometry, layout: Layout, page: PageSize, digits: int
) -> Iterator[str]:
    """Return the layers of an image for the screen: strokes of any width, and filled polygons."""
    palette = [*layout.line_colors, *layout.fill_colors]
    segment_colors, polygon_colors = get_color_indices(geometry, layout)
    segments = project_to_page(geometry.segments, layout)[..., :2].copy()
    is_behind_eye = np.isnan(segments[:, 1, 0])
    widths = np.where(is_behind_eye, 0, compute_page_widths(geometry, layout))
    lines = _resolve_overlaps(Lines(segments, widths, segment_colors), page, margin=0.0)
    fills: dict[Color, list[str]] = {}
    for polygon, path_data in _format_polygons(geometry, layout, digits).items():
        fills.setdefault(palette[polygon_colors[polygon]], []).append(path_data)
    # In 2D, lines lie over polygons as in a raster image. In 3D, leaves mostly occlude the twigs.
    return _format_layers(lines, fills, palette, digits, fills_on_top=layout.is_shaded)


def _format_polygons(geometry: Geometry, layout: Layout, digits: int) -> dict[int, str]:
    """Return path data by polygon index, for the polygons that lie in front of the eye."""
    vertices = project_to_page(geometry.vertices, layout)
    vertex_counts = np.diff(geometry.polygon_starts)
    polygon_indices = np.arange(len(vertex_counts)).repeat(vertex_counts)
    is_drawn = vertex_counts > 2
    is_drawn[polygon_indices[np.isnan(vertices[:, 0])]] = False
    is_kept = is_drawn[polygon_indices]
    is_start = np.diff(polygon_indices[is_kept], prepend=-1) > 0
    path_data = format_path_list(vertices[is_kept, :2], is_start, np.flatnonzero(is_start), digits)
    return dict(zip(np.flatnonzero(is_drawn).tolist(), path_data, strict=True))


def _format_layers(
    lines: Lines,
    fills: Mapping[Color, list[str]],
    palette: Sequence[Color],
    digits: int,
    fills_on_top: bool,
) -> Iterator[str]:
    """Yield a layer per colour, with its `fills` (path data) and its `lines`."""
    layer_colors = list(dict.fromkeys(palette))
    layer_indices = {color: index for index, color in enumerate(layer_colors)}
    line_layers = np.array([layer_indices[color] for color in palette])[lines.colors]
    stroked_layers = np.flatnonzero(np.bincount(line_layers)).tolist()
    fill_only_layers = sorted({layer_indices[color] for color in fills}.difference(stroked_layers))
    if fills_on_top:
        layer_order = stroked_layers + fill_only_layers
    else:
        layer_order = fill_only_layers + stroked_layers

    for number, layer in enumerate(layer_order, 1):
        color = layer_colors[layer]
        yield (
            f'<g inkscape:groupmode="layer" id="layer{number}" fill="none" '
            f'inkscape:label="{number} {format_color(color)}" {_format_paint("stroke", color)}>\n'
        )
        fill = _format_paint("fill", color)
        yield from (f'<path {fill} stroke="none" d="{data}Z"/>\n' for data in fills.get(color, ()))
        in_layer = line_layers == layer
        segments = lines.segments.compress(in_layer, axis=0)
        yield from _format_strokes(segments, lines.widths[in_layer], digits)
        yield "</g>\n"


def _resolve_overlaps(lines: Lines, page: PageSize, margin: float) -> Lines:
    """Clip to the `margin`, and resolve overlaps in favour of the widest, then the latest, line."""
    segments, widths, colors = lines
    dot_indices = _find_visible_dots(segments, widths)
    segments[dot_indices, 1, 0] += _DOT_LENGTH * max(page)  # the x coordinate of the end
    window = (margin, margin, page[0] - margin, page[1] - margin)
    indices = np.flatnonzero(clip_segments(segments, window) & (widths > 0))
    indices = indices[np.argsort(widths[indices], kind="stable")]
    parts, source_indices = remove_overlaps(segments.take(indices, axis=0))
    return Lines(parts, widths[indices[source_indices]], colors[indices[source_indices]])


def _find_visible_dots(segments: FloatArray, widths: FloatArray) -> IntArray:
    """Return the zero-length segments that are isolated or wider than the previous segment."""
    endpoints = segments.view(complex)[..., 0]  # as x + iy, so that np.isin compares points
    is_dot = endpoints[:, 0] == endpoints[:, 1]
    dots = np.flatnonzero(is_dot)
    if not len(dots):
        return dots
    is_isolated = ~np.isin(endpoints[dots, 0], endpoints[~is_dot])
    neighbor_widths = widths.take(abs(dots - 1), mode="clip")  # for segment 0, the next one
    return dots[(widths[dots] > neighbor_widths) | is_isolated]


def _format_strokes(segments: FloatArray, widths: FloatArray, digits: int) -> Iterator[str]:
    """Yield path elements. Similar `widths` share a bin, so that their strokes can merge."""
    width_bins = np.round(np.log(widths) / _WIDTH_BIN_RATIO)
    pen_position = np.zeros(2)
    for width_bin in np.unique(width_bins):
        in_bin = width_bins == width_bin
        width = widths[in_bin].mean()
        points, is_start = merge_strokes(segments.compress(in_bin, axis=0), pen_position)
        pen_position = points[-1]
        for part in _split_path(is_start):
            path_data = format_path_data(points[part], is_start[part], digits)
            yield f'<path stroke-width="{width:.4g}" d="{path_data}"/>\n'


def _split_path(is_start: BoolArray) -> Iterator[slice]:
    """Yield slices of a path's points, each with at most `_MAX_PATH_POINTS` after its first.

    A slice ends between two strokes if possible. Within a stroke, the next repeats its last point.
    """
    is_boundary = np.append(is_start, True)
    start = 0
    while start < len(is_start) - 1:
        max_end = start + 1 + _MAX_PATH_POINTS
        boundaries = start + 1 + np.flatnonzero(is_boundary[start + 1 : max_end + 1])
        if len(boundaries):
            end = int(boundaries[-1])
            yield slice(start, end)
            start = end
        else:
            yield slice(start, max_end)
            start = max_end - 1


def _format_paint(attribute: str, color: Color) -> str:
    """Format `color` as the `attribute` "fill" or "stroke", with an opacity if translucent."""
    red, green, blue, alpha = color
    opacity = f' {attribute}-opacity="{alpha / 255:.3g}"' if alpha < 255 else ""
    return f'{attribute}="{format_color((red, green, blue, 255))}"{opacity}'
