"""The target for a picture: a shape, a drawing or a photograph."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from prodsys.core.arrays import BoolArray, ByteArray, Float32Array
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.files import PathLike
from prodsys.core.limits import check_limit
from prodsys.core.registry import Registry
from prodsys.core.systems import System
from prodsys.evolution.targets import pixels, segmentation
from prodsys.evolution.targets.base import Target, compute_digest
from prodsys.graphics.images import open_image

ImageSource = PathLike | PIL.Image.Image | ArrayLike

POINT_COUNT = 1_000_000  # of an attractor, when it is scored

# A kind that is not scored by its points supplies `score(system, target)` with its search.
_SCORERS: Registry[Callable[[Any, "Image"], float]] = Registry(
    "kind",
    {
        "lsystem": "prodsys.evolution.lsystems:score_drawing",
        "flame": "prodsys.evolution.flames.scoring:score_flame",
    },
)
_MIN_ACCEPTABLE_IOU = 0.65
_MAX_FOREGROUND_FRACTION = 0.95  # beyond it, a filled rectangle matches the mask
_WHITE_LEVELS = (1, 255, 65_535)  # of arrays of colours
_MAX_OVERSHOOT = 0.4  # the fraction of white by which resampling may leave such a range
_MIN_BRIGHTNESS = 0.1  # real numbers that stay below this fraction of white have another scale


class _Foreground(NamedTuple):
    """A segmented picture. The properties of `Image` describe the arrays."""

    ink: Float32Array
    touched: BoolArray
    mask: BoolArray


class Image(Target):
    """A picture to evolve an IFS, an L-system or a flame toward.

    The foreground is whatever differs from the background around it. It is segmented on first
    use, so a photograph without a foreground is still a valid target for a flame.

    Parameters
    ----------
    source : path, PIL.Image.Image or array_like
        The picture. An array has shape (rows, columns) or (rows, columns, 1 to 4 channels), with
        row 0 on top.
    dark : bool, optional
        Whether the foreground is darker than the background. By default this is inferred; give it
        where the layout is ambiguous, as for a shape that covers the whole border.

    Attributes
    ----------
    original : PIL.Image.Image
        The picture in mode RGBA, with its EXIF orientation applied.
    shape : tuple of int
        (rows, columns).
    has_colors : bool
        False for a single-channel array, whose values are a mask or intensities.

    Raises
    ------
    ProdsysError
        If `source` is not a readable picture, or has a single colour.
    """

    max_score = 1.0

    def __init__(self, source: ImageSource, *, dark: bool | None = None) -> None:
        self._dark = dark
        self._location = str(source) if isinstance(source, str | os.PathLike) else ""
        # `_normalized` is what is segmented: an array is stretched to the full range for that.
        if isinstance(source, str | os.PathLike | PIL.Image.Image):
            self._normalized = original = open_image(source)
            self.has_colors = True
        else:
            self._normalized, original = _convert_array(source)
            self.has_colors = original.mode != "L"
        self.original = original.convert("RGBA")
        self.shape = (original.height, original.width)
        with prefix_errors(self._location):
            if not all(self.shape):
                raise ProdsysError("the picture has no pixels")
            if _is_blank(self._normalized):
                raise ProdsysError(segmentation.BLANK_MESSAGE)

    @cached_property
    def _foreground(self) -> _Foreground:
        with prefix_errors(self._location):
            intensity, support = segmentation.segment_foreground(self._normalized, self._dark)
        foreground = _Foreground(intensity, support, segmentation.remove_fringe(intensity, support))
        for array in foreground:
            array.flags.writeable = False
        return foreground

    @property
    def ink(self) -> Float32Array:
        """The foreground intensity of each pixel, from 0 to 1; shape (rows, columns)."""
        return self._foreground.ink

    @property
    def touched(self) -> BoolArray:
        """The foreground mask with its faint, antialiased pixels; shape (rows, columns)."""
        return self._foreground.touched

    @property
    def mask(self) -> BoolArray:
        """`touched` without pixels that are faint beside their neighbours."""
        return self._foreground.mask

    @cached_property
    def background(self) -> tuple[int, ...] | None:
        """The median RGB colour of the background, or None if it is transparent or absent."""
        samples = np.asarray(self.original)[~self.touched]
        samples = samples[samples[:, 3] > 127]
        if 2 * len(samples) <= np.count_nonzero(~self.touched):
            return None
        return tuple(int(level) for level in np.median(samples[:, :3], axis=0))

    @cached_property
    def foreground_colors(self) -> ByteArray:
        """The RGB colour of the nearest unblended foreground pixel; shape (rows, columns, 3)."""
        colors = np.asarray(self.original)[..., :3]
        return segmentation.extend_foreground_colors(colors, self.ink, self.mask)

    def __call__(self, system: System[Any, Any, Any]) -> float:
        """Score `system`: an IFS by the IoU of a million points, a flame by its PSNR in dB."""
        if system.kind in _SCORERS:
            return _SCORERS.lookup(system.kind)(system, self)
        return self._compute_iou(system)

    def _compute_iou(self, system: System[Any, Any, Any]) -> float:
        """Return the IoU of the attractor and the foreground, both in blocks of pixels."""
        # The system's y axis points up, and its unit is the longer side of the picture.
        block_size = pixels.choose_block_size(self.touched)
        expected = pixels.sum_blocks(self.touched[::-1], block_size)
        points = pixels.sample_planar_points(system, POINT_COUNT) * (max(self.shape) / block_size)
        counts, outside_count = pixels.bin_points(points, expected.shape)
        drawn = counts > 0
        # What lies outside the frame adds to the union.
        return float((expected & drawn).sum() / ((expected | drawn).sum() + outside_count))

    def diagnose_result(self, system: System[Any, Any, Any], score: Any) -> str | None:
        if system.kind != "flame" and (fraction := self.touched.mean()) > _MAX_FOREGROUND_FRACTION:
            return (
                f"the picture has no distinct shape: its foreground covers {fraction:.0%} of it; "
                "state the foreground's tone with dark= (--dark or --light), or evolve a flame"
            )
        if system.kind != "ifs" or score >= _MIN_ACCEPTABLE_IOU:
            return None  # the searches of the other kinds have their own criteria
        return (
            f"the attractor is a poor fit: its IoU with the shape is {score:.2f}, and a good fit "
            f"has at least {_MIN_ACCEPTABLE_IOU}; try a larger budget, or evolve a flame"
        )

    def compute_fingerprint(self) -> str:
        # Of the pixels, not of the mask, which may differ between releases.
        return compute_digest(np.asarray(self._normalized.convert("RGBA")), self._dark)

    def picture(self) -> PIL.Image.Image:
        """Return the segmentation, to check what was taken for the foreground.

        Returns
        -------
        PIL.Image.Image
            `touched` as black on white, in mode L.
        """
        return PIL.Image.fromarray(~self.touched).convert("L")

    def render_system(self, system: Any, size: int) -> PIL.Image.Image | None:
        if system.kind == "ifs":
            return pixels.render_in_frame(system, self.shape, size)
        # Compare kinds, not classes, as importing the other families would delay every command.
        if system.kind == "flame" or (system.kind == "lsystem" and system.style.view):
            picture: PIL.Image.Image = system.render(
                size=pixels.scale_frame(self.shape, size), seed=0
            )
            return picture
        return super().render_system(system, size)

    def __repr__(self) -> str:
        return f"<Image target of {self.shape[1]} x {self.shape[0]} pixels>"


def _is_blank(picture: PIL.Image.Image) -> bool:
    """Return whether no channel varies visibly, after premultiplying by alpha."""
    extrema = np.array(picture.convert("RGBA").convert("RGBa").getextrema())
    return bool(np.ptp(extrema, axis=1).max() < 255 * segmentation.MIN_CONTRAST)


def _convert_array(array: Any) -> tuple[PIL.Image.Image, PIL.Image.Image]:
    """Return an array as a picture scaled so that its maximum is white, and in its own colours."""
    try:
        values = np.atleast_3d(np.asarray(array, dtype=np.float32))
    except (TypeError, ValueError):
        raise ProdsysError("source must be a path, a Pillow image or an array of numbers") from None
    if np.ndim(array) not in (2, 3) or values.shape[2] > 4 or not values.size:
        expected = "(rows, columns) or (rows, columns, 1 to 4 channels)"
        raise ProdsysError(f"source must have shape {expected}, got {np.shape(array)}")
    check_limit("pixels", values.shape[0] * values.shape[1], "the picture")
    if not np.isfinite(values).all():
        raise ProdsysError("source must be finite, but it contains NaN or infinity")
    data_range = min(float(values.min()), 0.0), float(values.max())
    # Colours have a conventional range; a single channel is in arbitrary units.
    color_range = _infer_color_range(values, *data_range) if values.shape[2] >= 3 else data_range
    return _quantize_levels(values, *data_range), _quantize_levels(values, *color_range)


def _infer_color_range(values: Float32Array, minimum: float, maximum: float) -> tuple[float, float]:
    """Return the values of black and white: a conventional range if one fits, else the extremes."""
    is_unsigned_integer = minimum == 0 and np.array_equal(values, values.round())
    for white in _WHITE_LEVELS:
        fits = -_MAX_OVERSHOOT * white <= minimum and maximum <= (1 + _MAX_OVERSHOOT) * white
        if fits and (white == 1 or is_unsigned_integer or maximum >= _MIN_BRIGHTNESS * white):
            return 0, white
    return minimum, maximum


def _quantize_levels(values: Float32Array, black: float, white: float) -> PIL.Image.Image:
    """Return `values` (rows, columns, channels) as an 8-bit picture, clipped to the range."""
    scale = 255 / (white - black or 1)
    levels = ((values - black) * scale).round().clip(0, 255).astype(np.uint8)
    return PIL.Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
