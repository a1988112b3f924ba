"""Rendering defaults of an L-system: its colours and its step count."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from prodsys.core.errors import LimitError
from prodsys.core.limits import get_limits, limits
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.palettes import BLACK, Palette, as_color, as_palette, is_dark, iter_vga_colors
from prodsys.graphics.plotting import PlottableGeometry
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import Style
from prodsys.lsystems.organs.declarations import Organ, get_material_index
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.word import Word

_BAND_COUNT = 32  # colours of a gradient in drawing order
_COLORMAP_PEN_COUNT = 8  # the pens to which a plot reduces a longer palette

# Fractint's default palette is VGA's, whose channels have six bits.
_VGA_MAX_LEVEL = 63
_VGA_BLACK, _VGA_WHITE, _VGA_DARK_GRAY = 0, 15, 20
_VGA_OTHER_BLACKS = (16, *range(248, 256))

# Thresholds of visible detail, in an image of 1024 pixels.
_DRAWING_PIXELS = 940
_MIN_MEAN_SEGMENT_PIXELS = 2.5
_MAX_TOTAL_LINE_PIXELS = 100_000
_MAX_POLYGONS = 10_000

# A step's density is its largest ratio to those thresholds. It may exceed 1 after a sparse step.
_SPARSE_DENSITY = 0.6
_MAX_DENSITY = 2.5

# The bounds of the search for a step count.
_MAX_STEPS = 64
_MAX_MODULES = 2_000_000
_MAX_READABLE_MODULES = 100


def apply_default_colors(style: Style, settings: LSystemSettings, is_plot: bool) -> Style:
    """Add the colours that `turtle` and `color_by` imply. A pen plot has no blended colours."""
    if settings.organs:
        style = _add_organ_materials(SceneStyle.from_style(style), settings.organs)
    if settings.turtle == "fractint":
        style = replace(style, background=style.background or BLACK)
    if settings.color_by == "order":
        palette = style.palette or as_palette("spectrum-bands")
        if not is_plot:
            return replace(style, palette=as_palette(palette.sample_gradient(_BAND_COUNT)))
        if len(palette) > _BAND_COUNT:
            palette = as_palette(palette.sample_gradient(_COLORMAP_PEN_COUNT))
        bands = (palette[band * len(palette) // _BAND_COUNT] for band in range(_BAND_COUNT))
        return replace(style, palette=Palette(bands))
    if settings.turtle == "fractint" and not style.palette:
        return replace(style, palette=_build_fractint_palette(is_dark(style.background)))
    return style


def _add_organ_materials(style: SceneStyle, organs: Mapping[str, Organ]) -> SceneStyle:
    materials = {
        get_material_index(index): organ.resolve_material(style.palette)
        for index, organ in enumerate(organs.values())
        if organ.has_own_material or organ.material.color
    }
    return replace(style, materials=materials | (style.materials or {}))


@cache
def _build_fractint_palette(has_dark_background: bool) -> Palette:
    levels = np.round(np.array([*iter_vga_colors()]) * 255 / _VGA_MAX_LEVEL).astype(int)
    colors = [*map(as_color, levels.tolist())]
    for index in _VGA_OTHER_BLACKS:  # only index 0 is to be invisible
        colors[index] = colors[_VGA_DARK_GRAY]
    if not has_dark_background:  # the turtle starts with white
        colors[_VGA_BLACK], colors[_VGA_WHITE] = colors[_VGA_WHITE], colors[_VGA_BLACK]
    return Palette(colors)


def assign_order_colors(
    chunks: Iterable[PlottableGeometry], segment_count: int
) -> Iterator[PlottableGeometry]:
    """Replace the colour indices by bands that increase from the first segment to the last."""
    end = 0
    for chunk in chunks:
        start, end = end, end + len(chunk.segments)
        bands = np.arange(start, end) * _BAND_COUNT // max(segment_count, 1)
        yield replace(chunk, colors=bands.astype(np.int32))


def choose_step_count(words: Iterator[Word], compute_geometry: Callable[[Word], Geometry]) -> int:
    """Return the last step that adds visible detail, given the words from the axiom on.

    If no word draws anything, return the last step whose word is short enough to read.
    """
    best_step = primitive_count = readable_step = 0
    density = 0.0
    with suppress(LimitError), limits(modules=min(_MAX_MODULES, get_limits().modules)):
        for step, word in enumerate(islice(words, _MAX_STEPS + 1)):
            geometry = compute_geometry(word)
            readable_step = step if len(word) <= _MAX_READABLE_MODULES else readable_step
            if geometry.primitive_count <= primitive_count:
                continue
            previous_density, density = density, _compute_density(geometry)
            # With a large growth factor, a slightly dense image is better than a very sparse one.
            if best_step and primitive_count > 1:
                max_density = min(max(_SPARSE_DENSITY / previous_density, 1), _MAX_DENSITY)
                if density > max_density:
                    break
            best_step, primitive_count = step, geometry.primitive_count
    return max(best_step if primitive_count else readable_step, 1)


def _compute_density(geometry: Geometry) -> float:
    """Return the largest ratio of a measure of detail to its threshold."""
    segments, line_pixels = geometry.segments, 0.0
    if len(segments) and (extent := max(np.ptp(segments[:, :, axis]) for axis in range(3))):
        lengths = np.linalg.norm((segments[:, 1] - segments[:, 0]) / extent, axis=1)
        line_pixels = _DRAWING_PIXELS * lengths.sum()
    return max(
        line_pixels / _MAX_TOTAL_LINE_PIXELS,
        _MIN_MEAN_SEGMENT_PIXELS * len(segments) / max(line_pixels, 1),
        (geometry.primitive_count - len(segments)) / _MAX_POLYGONS,
    )
