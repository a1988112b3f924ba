"""Placement of geometry in an image, and defaults for the options that a style leaves unset."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.graphics.bounds import GeometryStatistics, measure_geometry
from prodsys.graphics.camera import Camera, compute_view_rotation
from prodsys.graphics.framing import compute_lens_view, fit_camera
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.line_widths import fit_line_widths
from prodsys.graphics.palettes import WHITE, Color, Palette, as_palette, is_dark
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import Size, Style, Viewport

# The default colours: of index 0, and of the other indices.
BARK_COLOR = "#7a5a40"
LEAF_COLOR = "#5a9e3a"
_LINE_ON_LIGHT = "#14213d"
_LINE_ON_DARK = "#f4efe3"
_ACCENT_COLORS = ("#3f8f3a", "#8cbf3f", "#e9b949", "#e8743b", "#c9304a", "#7b3f99", "#2a7fb8")

_SPHERE_PADDING = 1.001  # keeps the farthest depth above 0, which marks an empty sample
_MAX_BURIED_FRACTION = 0.1  # of the drawing's height, below the default ground at y = 0


class Layout(NamedTuple):
    """A style resolved for one geometry and one image size."""

    statistics: GeometryStatistics
    viewport: Viewport
    camera: Camera
    is_shaded: bool
    width_unit: float  # thickness of a segment of width 1, in world units
    background: Color
    line_colors: Palette
    fill_colors: Palette
    style: SceneStyle

    @property
    def bounding_sphere(self) -> tuple[FloatArray, float]:
        """The centre and the radius of a sphere that contains the geometry."""
        low, high = self.statistics.world_box
        width = self.width_unit * self.statistics.padding_width
        radius = float(_SPHERE_PADDING * np.linalg.norm(high - low) / 2 + width)
        return (low + high) / 2, radius or 1.0

    @property
    def shows_ground(self) -> bool:
        """Whether there is a ground, and the camera is above it."""
        if not self.style.ground:
            return False
        if self.camera.is_perspective:
            return bool(self.camera.position[1] > self.ground_height)
        return bool(self.camera.rotation[2, 1] >= 0)

    @property
    def ground_height(self) -> float:
        """The y coordinate of the ground plane."""
        if self.style.ground_height is not None:
            return self.style.ground_height
        low, high = self.statistics.world_box[:, 1].tolist()
        return 0.0 if -_MAX_BURIED_FRACTION * (high - low) < low < 0 else low


def fit_layout(
    iter_chunks: Callable[[], Iterable[Geometry]],
    size: Size,
    style: Style,
    force_shading: bool = False,
    reference: Geometry | None = None,
) -> Layout:
    """Measure geometry, position the camera, and resolve `style`.

    Parameters
    ----------
    iter_chunks : callable
        Returns the geometry that the image must contain. A perspective camera calls it three times.
    size : int, (int, int) or str
        The image size in pixels.
    style : Style
        The options to resolve.
    force_shading : bool, default False
        Whether to lay out planar geometry as a 3D scene.
    reference : Geometry, optional
        The frame of an animation that determines the line widths; by default all the geometry.

    Returns
    -------
    Layout
    """
    style = SceneStyle.from_style(style)
    style.check_dependencies()

    # Measure the geometry from the style's camera direction, and decide whether it is a 3D scene.
    rotation = compute_view_rotation(style.camera, style.roll or 0)
    statistics = measure_geometry(iter_chunks(), rotation)
    is_shaded = (
        force_shading or style.needs_shading or statistics.has_instances or not statistics.is_planar
    )

    # A flat drawing is viewed from the front instead, so its box in camera coordinates changes.
    # That box equals the world box, unless a roll rotates the drawing and it must be remeasured.
    if not is_shaded:
        rotation = compute_view_rotation((0, 0), style.roll or 0)
        statistics = statistics._replace(camera_box=statistics.world_box)
        if style.roll:
            statistics = measure_geometry(iter_chunks(), rotation)
    camera, camera_box = fit_camera(iter_chunks, statistics, rotation, size, style)

    # In an animation, the line statistics come from the reference frame. The colour and the world
    # box must hold for all frames, so they are kept.
    if reference is not None:
        statistics = measure_geometry([reference], rotation)._replace(
            uniform_color=statistics.uniform_color, world_box=statistics.world_box
        )

    # At a fixed camera distance, the field of view determines the visible region.
    if style.camera_distance and not style.view:
        style = replace(style, view=compute_lens_view(camera, style), margin=0.0)

    # The viewport is fitted to the box from `fit_camera`, which allows for perspective, the ground
    # and `look_at`, and not to the measured one.
    statistics = statistics._replace(camera_box=camera_box)
    return _resolve_style(statistics, camera, size, style, is_shaded)


def _resolve_style(
    statistics: GeometryStatistics, camera: Camera, size: Size, style: SceneStyle, is_shaded: bool
) -> Layout:
    bounds = statistics.camera_box[:, :2]
    viewport, width_unit = fit_line_widths(statistics, size, style, is_shaded)
    if not viewport.intersects(bounds.ravel()):
        extent = ",".join(f"{edge:g}" for edge in bounds.ravel())
        progress.show_notice(
            f"The image is blank: the drawing, at {extent}, lies outside the view."
        )
    flat_color = _LINE_ON_DARK if is_dark(style.background) else _LINE_ON_LIGHT
    return Layout(
        statistics,
        viewport,
        camera,
        is_shaded,
        width_unit,
        style.background or WHITE,
        _build_color_table(style, BARK_COLOR if is_shaded else flat_color),
        _build_color_table(style, LEAF_COLOR),
        style,
    )


def _build_color_table(style: SceneStyle, first_color: str) -> Palette:
    """Repeat the palette until it has an entry for each material, and insert their colours."""
    palette = style.palette or as_palette([first_color, *_ACCENT_COLORS])
    if not style.materials:
        return palette
    colors = list(palette) * (max(style.materials) // len(palette) + 1)
    for index, material in style.materials.items():
        colors[index] = material.color or colors[index]
    return Palette(colors)
