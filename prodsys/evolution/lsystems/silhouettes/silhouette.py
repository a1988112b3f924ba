"""A picture's foreground at working resolution, with its palette and its frame."""

import math
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from prodsys.core.arrays import BoolArray, ByteArray, Float32Array, FloatArray
from prodsys.evolution.lsystems.silhouettes.colors import choose_background, extract_palette
from prodsys.evolution.lsystems.silhouettes.model import sum_paths, sum_subtrees
from prodsys.evolution.lsystems.silhouettes.skeleton import SkeletonGraph
from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.pixels import find_bounding_box
from prodsys.evolution.targets.skeleton import Skeleton
from prodsys.graphics.style import DEFAULT_MARGIN, DEFAULT_SIZE
from prodsys.lsystems import LSystem

_MIN_SIDE, _MAX_SIDE = 352, 768  # of the foreground's bounding box, in working pixels
_THIN_STROKE_RADIUS = 1.6  # the resolution is chosen so that thin strokes have this radius
_PADDING = 8
_LENGTH_PER_SKELETON_PIXEL = 1.11  # the mean over all directions
_WIDE_RADII = (0.025, 0.05)  # as fractions of the side; markings are removed at these scales
_SATURATING_COLOR_DISTANCE = 160
_WRONG_COLOR_ERROR = 0.5  # relative to the error of a missing pixel
_STROKE_COVERAGE = 0.3  # above it, a pixel counts in the measurement of the thin strokes
_MIN_RIDGE_COVERAGE = 0.15  # of the faintest line in the mask

# The tests for one line width. Lengths are fractions of the side.
_RADIUS_TOLERANCE, _RELATIVE_RADIUS_TOLERANCE = 0.6, 0.12  # in pixels, and of the thin radius
_MAX_LINE_RADIUS, _MAX_MERGED_LINE_RADIUS = 0.0135, 0.025
_MIN_LINE_UNIFORMITY = 0.7  # of lines that are wider than that
_MIN_QUANTIZED_UNIFORMITY = 0.32  # from which a stem may be thicker by rounding to picture pixels
_MIN_CONNECTED_FRACTION = 0.98
_STEM_LENGTH = 0.15
# The stem's radius over that of the thin strokes: above the first, the width varies; above the
# second, merged lines cannot explain it.
_MIN_STEM_RATIO, _MAX_MERGED_STEM_RATIO = 1.5, 2.5


class Silhouette:
    """The foreground of `target`, cropped, resampled and flipped so that y is up.

    A position is the complex number ``column + 1j * row`` of the working grid.

    Attributes
    ----------
    shape : tuple of int
        The rows and columns of the picture.
    palette : ndarray of uint8, shape (colours, 3)
        The main colours of the foreground, most frequent first.
    coverage : ndarray of float32, shape (rows, columns)
        The fraction of each pixel that the foreground covers.
    side : float
        The longer side of the foreground, in working pixels.
    area : float
        The sum of `coverage`.
    pixel_size : float
        The side of a working pixel, in pixels of the picture.
    origin : complex
        Position 0 in pixels of the picture, from its bottom left corner.
    """

    def __init__(self, target: Image, palette: ByteArray | None = None) -> None:
        self.shape = target.shape
        self.palette = extract_palette([target]) if palette is None else palette
        self.background = choose_background(target, self.palette[0])
        self._box = rows, columns = find_bounding_box(target.mask)
        side = max(rows.stop - rows.start, columns.stop - columns.start)

        # Measure the thin strokes at a provisional resolution, then rescale to bring their radius
        # to `_THIN_STROKE_RADIUS`, within the limits on the side.
        self.pixel_size = side / _MAX_SIDE if side > _MAX_SIDE else min(side / _MIN_SIDE, 1)
        coverage = _estimate_coverage(target)
        thin_radius = Skeleton(self.resample(coverage) > _STROKE_COVERAGE).thin_radius
        self.pixel_size *= thin_radius / _THIN_STROKE_RADIUS
        self.pixel_size = min(max(self.pixel_size, side / _MAX_SIDE), side / _MIN_SIDE)

        self.coverage = self.resample(coverage)
        channels = np.moveaxis(target.foreground_colors, 2, 0)
        self._sampled_colors = np.dstack([self.resample(channel, "edge") for channel in channels])
        self.side = side / self.pixel_size
        self.area = float(self.coverage.sum())
        corner = complex(columns.start, target.shape[0] - rows.stop)
        self.origin = corner + (0.5 - _PADDING) * (1 + 1j) * self.pixel_size

    def resample(self, values: NDArray[Any], mode: Any = "constant") -> Float32Array:
        """Map an array of the picture's shape to the working grid; `mode` is that of `np.pad`."""
        cropped = values[self._box][::-1].astype(np.float32)
        height, width = (math.ceil(side / self.pixel_size) for side in cropped.shape)
        padded = PIL.Image.fromarray(np.pad(cropped, (0, math.ceil(self.pixel_size) + 1), mode))
        box = (0, 0, width * self.pixel_size, height * self.pixel_size)
        resized = padded.resize((width, height), PIL.Image.Resampling.BILINEAR, box)
        return np.asarray(np.pad(np.asarray(resized), _PADDING, mode))

    def is_in_frame(self, system: LSystem) -> bool:
        """Return whether the system's view is the picture's frame, in pixels."""
        view = system.style.view
        return view is not None and np.allclose((view[3] - view[1], view[2] - view[0]), self.shape)

    def render_system(self, system: LSystem) -> ByteArray:
        """Render on the working grid, as RGBA on a transparent background.

        A system that is not in the picture's frame is scaled to fill the grid.
        """
        height, width = self.coverage.shape
        if (view := system.style.view) and self.is_in_frame(system):
            low = complex(*view[:2]) + self.origin - (0.5 + 0.5j) * self.pixel_size
            high = low + complex(width, height) * self.pixel_size
            system = system.replace(view=(low.real, low.imag, high.real, high.imag))
        picture = system.render((width, height), seed=0, background="transparent")
        return np.asarray(picture.convert("RGBA"))[::-1]

    @cached_property
    def mask(self) -> BoolArray:
        """The pixels that are at least half covered, and the ridges of thinner lines."""
        threshold = np.clip(
            0.5 * ndimage.maximum_filter(self.coverage, 3), _MIN_RIDGE_COVERAGE, 0.5
        )
        return np.asarray(self.coverage >= np.minimum(threshold, self.coverage.max()))

    @cached_property
    def graph(self) -> SkeletonGraph:
        """The skeleton of `mask`."""
        return SkeletonGraph(self.mask)

    @cached_property
    def _local_radii(self) -> FloatArray:
        """The radius at the nearest point of the skeleton; shape (rows, columns)."""
        radii = np.zeros(self.coverage.shape)
        radii[self.graph.skeleton.pixels] = self.graph.radii
        _, nearest = ndimage.distance_transform_edt(
            ~self.graph.skeleton.pixels, return_indices=True
        )
        return np.asarray(radii[tuple(nearest)])

    @cached_property
    def style_line_width(self) -> float:
        """The `Style.line_width` of the thinner half of the strokes, which have not merged."""
        median_radius = np.median(self.graph.radii)
        area = self.coverage[self._local_radii <= median_radius].sum()
        length = _LENGTH_PER_SKELETON_PIXEL * np.count_nonzero(self.graph.radii <= median_radius)
        return DEFAULT_SIZE * (1 - 2 * DEFAULT_MARGIN) * min(float(area / length) / self.side, 1)

    @cached_property
    def uniformity(self) -> float:
        """The fraction of the skeleton whose radius is close to the lower quartile."""
        thin_radius = self.graph.skeleton.thin_radius
        tolerance = _RADIUS_TOLERANCE + _RELATIVE_RADIUS_TOLERANCE * thin_radius
        return float(np.mean(np.abs(self.graph.radii - thin_radius) < tolerance))

    @cached_property
    def has_varying_width(self) -> bool:
        """Whether this is a silhouette, rather than a drawing with one line width."""
        is_wide = np.median(self.graph.radii) > _MAX_LINE_RADIUS * self.side
        is_uneven = is_wide and self.uniformity < _MIN_LINE_UNIFORMITY
        return bool(is_uneven) or self._has_thick_stem(_MIN_STEM_RATIO)

    @cached_property
    def may_have_merged_lines(self) -> bool:
        """Whether one connected drawing with thick lines could explain the varying width."""
        sizes = np.bincount(self.graph.components)
        is_connected = sizes.max() > _MIN_CONNECTED_FRACTION * sizes.sum()
        is_narrow = self.graph.skeleton.thin_radius < _MAX_MERGED_LINE_RADIUS * self.side
        return bool(is_connected and is_narrow) and not self._has_thick_stem(_MAX_MERGED_STEM_RATIO)

    def _has_thick_stem(self, ratio: float) -> bool:
        """Return whether the stem is `ratio` times as wide as the thin strokes.

        Crowded twigs merge into thick regions in a line drawing too, but its stem stays thin.
        """
        radii = self.graph.radii
        order, parents = self.graph.rooted_tree
        ones = np.ones(len(order))
        # The stem is the start of the path whose subtrees hold over half of the skeleton.
        is_stem = 2 * sum_subtrees(ones, parents) > len(order)
        is_stem &= sum_paths(ones, parents) <= _STEM_LENGTH * self.side

        # Compare the stem's lower quartile of radii, with a margin for rounding to whole pixels.
        is_quantized = self.uniformity > _MIN_QUANTIZED_UNIFORMITY
        quantization = 0.5 + 0.5 / min(self.pixel_size, 1) * is_quantized
        min_radius = ratio * self.graph.skeleton.thin_radius + quantization
        return bool(np.quantile(radii[order[is_stem]], 0.25) > min_radius)

    @cached_property
    def _colors(self) -> Float32Array:
        """The foreground's colours, with the locally dominant one throughout a wide stroke.

        A segment has one colour across its width, so it would draw a marking as a ring.
        """
        colors = self._sampled_colors.copy()
        if len(self.palette) == 1:
            return colors
        for radius in np.multiply(_WIDE_RADII, self.side):
            # Choose the palette colour with the least mean error in an odd window of 4 radii.
            errors = [self._compare_colors(self._sampled_colors, item) for item in self.palette]
            errors = [ndimage.uniform_filter(error, int(4 * radius) | 1) for error in errors]
            is_wide = self._local_radii > radius
            colors[is_wide] = self.palette[np.argmin(errors, axis=0)[is_wide]]
        return colors

    @cached_property
    def color_errors(self) -> Float32Array:
        """The error of painting each pixel with each colour; shape (rows, columns, colours)."""
        errors = np.zeros((*self.coverage.shape, len(self.palette)), np.float32)
        if len(self.palette) > 1:
            for index, color in enumerate(self.palette):
                errors[..., index] = self.compute_color_errors(color)
        return errors

    def compute_color_errors(self, colors: ByteArray) -> Float32Array:
        """Return each pixel's error for one RGB colour, or for a picture on the working grid."""
        return self._compare_colors(self._colors, colors)

    def _compare_colors(self, expected: Float32Array, actual: ByteArray) -> Float32Array:
        distances = np.linalg.norm(expected - actual, axis=2) / _SATURATING_COLOR_DISTANCE
        return np.asarray(_WRONG_COLOR_ERROR * np.minimum(distances, 1) * self.coverage)


_silhouettes: WeakKeyDictionary[Image, Silhouette] = WeakKeyDictionary()


def get_silhouette(target: Image) -> Silhouette:
    """Return the cached `Silhouette` of `target`."""
    if target not in _silhouettes:
        _silhouettes[target] = Silhouette(target)
    return _silhouettes[target]


def _estimate_coverage(target: Image) -> Float32Array:
    """Return 1 inside the foreground, and the antialiased fraction along its edge."""
    local_peak = np.maximum(ndimage.maximum_filter(target.ink, 3), 1e-6)
    is_interior = ndimage.minimum_filter(target.touched, 3) & (
        ndimage.minimum_filter(target.touched, 5) | target.mask
    )
    return np.asarray(
        np.where(is_interior, 1, target.touched * target.ink / local_peak), np.float32
    )
