"""Colours packed into 32 bits, with red in the lowest byte and alpha in the highest."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector

PackedColors = NDArray[np.uint32]


def pack_color(color: tuple[int, int, int, int]) -> int:
    """Pack one RGBA colour."""
    return int.from_bytes(bytes(color), "little")


def pack_colors(colors: Iterable[tuple[int, int, int, int]]) -> PackedColors:
    """Pack RGBA colours into an array of shape (n,)."""
    return np.array([pack_color(color) for color in colors], np.uint32)


def unpack_image(pixels: PackedColors, is_opaque: bool) -> Image.Image:
    """Convert `pixels` of shape (height, width) to an RGB or RGBA image."""
    height, width = pixels.shape
    mode, raw_mode = ("RGB", "RGBX") if is_opaque else ("RGBA", "RGBA")
    return Image.frombytes(mode, (width, height), pixels.data.cast("B"), "raw", raw_mode)


@inner
def round_color(channels: Vector) -> int:
    """Round red, green and blue `channels` from 0 to 255, and pack them as an opaque colour."""
    red, green, blue = channels
    return int(red + 0.5) | int(green + 0.5) << 8 | int(blue + 0.5) << 16 | 255 << 24


@inner
def average_colors(first: int, first_area: int, second: int, second_area: int) -> int:
    """Return the area-weighted mean of two colours that cover disjoint areas."""
    if not second_area:
        return np.int64(first)  # type: ignore[return-value]
    first_weight = float((first >> 24) * first_area)
    second_weight = float((second >> 24) * second_area)
    alpha = (first_weight + second_weight) / (first_area + second_area)
    return _blend_colors(first, first_weight, second, second_weight, alpha)


@inner
def composite_over(color: int, coverage: float, background: int) -> int:
    """Apply the Porter-Duff over operator, where `color` covers a fraction of the pixel."""
    alpha = (color >> 24) * coverage
    background_alpha = (background >> 24) * (1 - alpha / 255)
    return _blend_colors(color, alpha, background, background_alpha, alpha + background_alpha)


@inner
def _blend_colors(
    first: int, first_weight: float, second: int, second_weight: float, alpha: float
) -> int:
    fraction = first_weight / max(first_weight + second_weight, 1e-9)
    color = int(alpha + 0.5) << 24
    for shift in range(0, 24, 8):
        channel = (first >> shift & 255) * fraction + (second >> shift & 255) * (1 - fraction)
        color |= int(channel + 0.5) << shift
    return color
