"""Images and vector outlines of an affine attractor."""

import copy
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.core.validation import check_choice, check_integer
from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.palettes import WHITE, Palette, as_palette, is_dark
from prodsys.graphics.style import Size, Style, View, Viewport
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.histogram import compute_histogram
from prodsys.ifs.outlines import build_geometry, build_outlines
from prodsys.ifs.subdivision import Copies, subdivide_to_depth, subdivide_to_size
from prodsys.ifs.tone_mapping import dilate_histogram, shade_depth, tone_map

PER_MAP_COLOR_MODES = ("map", "copies")
COLOR_MODES = ("density", "depth", *PER_MAP_COLOR_MODES)
_LIGHT_BACKGROUND_PALETTE = "#58c4b0 #1b8a9c #17497f #101a3c"
_DARK_BACKGROUND_PALETTE = "#12467a #1b98a8 #8fe3cf #fdf6e3"
_DEPTH_PALETTE = "#0a1230 #17497f #1b8a9c #8fdcc4"
_MAX_DISCRETE_PALETTE_SIZE = 12  # a longer palette is treated as a gradient
_WIDTH_UNITS_PER_SIDE = 1024  # the unit of `Style.line_width`
_DEFAULT_POINT_WIDTH = 0.5  # so that thin sets stay visible in a large image
_DEFAULT_OUTLINE_WIDTH = 2
_OUTLINES_PER_SIDE = 80
_COPIES_PER_SIDE = 40  # smaller copies cost more to subdivide, and larger ones more to plot
_MAX_SUPERSAMPLED_PIXELS = 9_000_000
_MIN_RELATIVE_PIXEL_SIZE = 2e-15  # about ten times the machine epsilon


def as_color_mode(name: str | None) -> str | None:
    """Validate the value of ``color_by``."""
    return None if name is None else check_choice("color_by", name, COLOR_MODES)


class AttractorRenderer:
    """Draws an attractor as points or as outlines, in one viewport.

    Parameters
    ----------
    attractor : Attractor
        The attractor to draw.
    size : int, tuple of int or str
        The image size in pixels.
    style : Style
        The view, the camera and the colors.
    color_mode : str or None
        One of `COLOR_MODES`; by default "density" in 2D and "depth" in 3D.
    """

    def __init__(
        self, attractor: Attractor, size: Size, style: Style, color_mode: str | None
    ) -> None:
        is_3d = attractor.dimensions == 3
        self.attractor, self.style = attractor, style
        self.color_mode = color_mode or ("depth" if is_3d else "density")
        if self.color_mode == "depth" and not is_3d:
            raise ProdsysError("color_by='depth' needs a 3D system, and this one is 2D")
        self.background = style.background or WHITE
        self._view_matrix = np.eye(3, 4)
        if is_3d:
            self._view_matrix[:, :3] = compute_view_rotation(style.camera)
        bounds = self._compute_view_bounds()
        self.viewport = style.fit_viewport(bounds, size)
        self.viewport.check_precision(_MIN_RELATIVE_PIXEL_SIZE, bounds)

    def compute_density(self, points: float | None, seed: int, workers: int | None) -> FloatArray:
        """Return the invariant measure of each pixel, with shape (height, width)."""
        copies = self._subdivide(self.viewport, seed)
        histogram = compute_histogram(self.attractor, copies, self.viewport, points, seed, workers)
        return histogram[:, :, 0].copy()

    def render_points(self, points: float | None, seed: int, workers: int | None) -> Image.Image:
        """Render the attractor from `points` samples; None selects the count automatically."""
        width, height, left, top, scale = self.viewport
        # Supersampling would dim isolated points.
        is_sparse = points is not None and check_integer("points", points, 1) < width * height / 4
        supersample = 1 if is_sparse or width * height > _MAX_SUPERSAMPLED_PIXELS else 2
        grid = Viewport(width * supersample, height * supersample, left, top, scale * supersample)

        # Accumulate the histogram. Its second channel holds the depth or the palette position.
        copies, palette = self._subdivide(grid, seed), self._resolve_palette()
        if self.color_mode in PER_MAP_COLOR_MODES:
            palette = self._resolve_map_colors()
            copies.matrices[:, 2] = 0  # the third output becomes the palette position
            copies.matrices[:, 2, 3] = copies.outer_maps / max(1, len(palette) - 1)
        channel_count = 1 if self.color_mode == "density" else 2
        uses_depth = self.color_mode == "depth"
        histogram = compute_histogram(
            self.attractor, copies, grid, points, seed, workers, channel_count, uses_depth
        )
        if not copies.size:
            progress.show_notice("The image is blank: the attractor lies outside the view.")

        # Widen the points to the line width, and convert the bins to pixels.
        bins_per_unit = min(grid.width, grid.height) / _WIDTH_UNITS_PER_SIDE
        point_width = (self.style.line_width or _DEFAULT_POINT_WIDTH) * bins_per_unit
        dilate_histogram(histogram, round(point_width), channel=int(uses_depth))
        if uses_depth:
            shade_depth(histogram)
        image = tone_map(histogram, supersample, palette, self.background, workers)
        return self._overlay_outlines(image) if self.color_mode == "copies" else image

    def build_outline_geometry(self, steps: int | None, filled: bool) -> tuple[Geometry, Style]:
        """Return the images of the hull in pixel units, and the style to draw them with.

        If `steps` is None, the depth adapts to the size of each copy. A style with a
        ``line_width`` is never filled.
        """
        attractor, viewport = self.attractor, self.viewport
        outlines, projection = build_outlines(attractor), self._compute_projection(viewport)
        if steps is None:
            max_size = max(viewport[:2]) / _OUTLINES_PER_SIDE
            copies = subdivide_to_size(attractor, projection, viewport, max_size, seed=0)
        else:
            vertex_count = max(outline.faces.size for outline in outlines)
            copies = subdivide_to_depth(attractor, projection, viewport, steps, vertex_count)
        if not copies.size:
            raise EvaluationError("there is nothing to draw: the attractor lies outside the view")

        # The geometry is in pixel units, so the style's view is the image itself.
        is_per_map = self.color_mode in PER_MAP_COLOR_MODES
        filled = filled and not self.style.line_width
        # The color two thirds along the gradient contrasts with the background.
        single_color = as_palette(self._resolve_palette().sample_gradient(4)[2:3].tolist())
        style = replace(
            self.style,
            background=self.background,
            palette=self._resolve_map_colors() if is_per_map else single_color,
            line_width=self.style.line_width or _DEFAULT_OUTLINE_WIDTH,
            margin=0,
            view=View(0, -viewport.height, viewport.width, 0),
            camera=(0, 0) if filled and attractor.dimensions == 3 else None,
        )
        return build_geometry(copies, outlines, copies.outer_maps * is_per_map, filled), style

    def has_converged(self, steps: int) -> bool:
        """Return whether every copy is smaller than a pixel after `steps` steps."""
        size = np.ptp(self.attractor.hull, axis=0).max() * self.viewport.scale
        contraction = min(self.attractor.game.spectral_norms.max(), 1)
        return bool(contraction ** float(steps) * size < 1)

    def render_outlines(self, steps: int, workers: int | None, filled: bool = True) -> Image.Image:
        """Render the result of `steps` Hutchinson iterations on the convex hull."""
        from prodsys.graphics.raster.rendering import render_geometry  # slow to import

        geometry, style = self.build_outline_geometry(steps, filled)
        return render_geometry(lambda: [geometry], self.viewport[:2], style, workers)

    def _compute_view_bounds(self) -> tuple[float, float, float, float]:
        """Return the left, bottom, right and top of the projected attractor."""
        points = self.attractor.visible_hull @ self._view_matrix[:2].T
        low, high, magnitude = points.min(axis=0), points.max(axis=0), np.abs(points).max()
        if (high - low).max() <= 1e-11 * magnitude:  # a single point, up to rounding
            padding = max(0.5, 1e-3 * magnitude)
            low, high = low - padding, high + padding
        return low[0], low[1], high[0], high[1]

    def _compute_projection(self, viewport: Viewport) -> FloatArray:
        """Return the (3, 4) map to column, row and height above the farthest point."""
        matrix = self._view_matrix.copy()
        matrix[:, 3] = -viewport.left, -viewport.top, -(self.attractor.hull @ matrix[2]).min()
        return np.asarray(matrix * np.array([[1], [-1], [1]]) * viewport.scale)

    def _resolve_palette(self) -> Palette:
        if self.color_mode in PER_MAP_COLOR_MODES:
            default = "spectrum-bands"
        elif is_dark(self.background):
            default = _DARK_BACKGROUND_PALETTE
        else:
            default = _DEPTH_PALETTE if self.color_mode == "depth" else _LIGHT_BACKGROUND_PALETTE
        return self.style.palette or as_palette(default)

    def _resolve_map_colors(self) -> Palette:
        """Return one color per map: a short palette's entries, or samples of a gradient."""
        palette, count = self._resolve_palette(), len(self.attractor.game.matrices)
        if count <= len(palette) <= max(_MAX_DISCRETE_PALETTE_SIZE, count):
            return Palette(palette[:count])
        return as_palette(palette.sample_gradient(count).tolist())

    def _overlay_outlines(self, image: Image.Image) -> Image.Image:
        """Draw the hull in gray, and its image under each map in that map's color."""
        composite = image.convert("RGBA")
        for steps, palette in enumerate([as_palette(["darkgray"]), self._resolve_map_colors()]):
            overlay = copy.copy(self)
            overlay.style, overlay.background = replace(self.style, palette=palette), (0, 0, 0, 0)
            with suppress(EvaluationError):  # no outline is in view
                composite.alpha_composite(overlay.render_outlines(steps, 1, filled=False))
        return composite.convert(image.mode)

    def _subdivide(self, viewport: Viewport, seed: int) -> Copies:
        """Return the copies to plot. In a small image, they are larger relative to its side."""
        side, projection = max(viewport[:2]), self._compute_projection(viewport)
        max_size = max(side / _COPIES_PER_SIDE, min(side / 12, 16))
        return subdivide_to_size(self.attractor, projection, viewport, max_size, seed)
