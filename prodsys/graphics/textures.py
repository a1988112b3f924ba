"""Textures: procedural patterns by name, and images that a `.rules` file embeds."""

import base64
import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.files import resolve_local_path
from prodsys.graphics.images import open_image
from prodsys.graphics.patterns import PATTERNS, draw_pattern

MAX_TEXTURE_SIDE = 2048

_PNG_PREFIX = "png:"


@dataclass(frozen=True, repr=False)
class Texture:
    """An RGBA image that multiplies the colour of a material. Alpha below a half cuts holes."""

    source: str  # the name of a pattern, or `png:` and a PNG file in URL-safe Base64

    @property
    def is_pattern(self) -> bool:
        """Whether the texture is a built-in pattern, which is meant to be tinted."""
        return self.source in PATTERNS

    @cached_property
    def pixels(self) -> ByteArray:
        """The sRGB pixels, with shape (height, width, 4) and the top row first."""
        if self.is_pattern:
            return draw_pattern(self.source)
        try:
            data = base64.urlsafe_b64decode(self.source.removeprefix(_PNG_PREFIX) + "==")
            with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
                if max(image.size) > MAX_TEXTURE_SIDE:
                    raise ValueError(f"it has a side above {MAX_TEXTURE_SIDE} pixels")
                return np.asarray(image.convert("RGBA"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise ProdsysError(f"cannot decode the texture {self!r} as PNG: {error}") from None

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return format_excerpt(self.source)


def compute_max_level(pixels: ByteArray) -> int:
    """Return the base-2 logarithm of the side of the square to which a mipmap enlarges `pixels`."""
    return int(max(pixels.shape[:2]) - 1).bit_length()


def as_texture(texture: Any) -> Texture:
    """Convert a pattern name, an image, an array of pixels or an image path to a `Texture`."""
    if isinstance(texture, Texture):
        return texture
    if isinstance(texture, str) and "." not in texture:
        return parse_texture(texture)
    if not isinstance(texture, str | os.PathLike | Image.Image | np.ndarray):
        raise ProdsysError(
            f"texture must be a pattern name, an image or a path, got {format_excerpt(texture)}"
        )
    source = _convert_pixels(texture) if isinstance(texture, np.ndarray) else texture
    image = open_image(source).convert("RGBA")
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return Texture(_PNG_PREFIX + base64.urlsafe_b64encode(encoded.getvalue()).decode().rstrip("="))


def _convert_pixels(pixels: NDArray[Any]) -> Image.Image:
    has_image_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (2, 3, 4))
    max_value = {"f": 1, "b": 1, "i": 255, "u": 255}.get(pixels.dtype.kind)
    if not (has_image_shape and pixels.size and max_value):
        raise ProdsysError(
            "a texture array must be numeric with shape (height, width) or (height, width, 2 to 4),"
            f" got {pixels.dtype} with shape {pixels.shape}"
        )
    if not 0 <= pixels.min() <= pixels.max() <= max_value:
        raise ProdsysError(
            f"a texture array of {pixels.dtype} must have values from 0 to {max_value}, "
            f"got {pixels.min()} to {pixels.max()}"
        )
    return Image.fromarray((pixels * (255 / max_value)).round().astype(np.uint8))


def parse_texture(text: str, directory: Path | None = None) -> Texture:
    """Parse a pattern name, an embedded PNG file, or the name of a file under `directory`."""
    if text.startswith(_PNG_PREFIX):
        # Decoding rejects damaged data where its line number is known. The result is another
        # instance, so that only textures in use hold their pixels.
        _ = Texture(text).pixels
        return Texture(text)
    if "." in text:
        if directory is None:
            raise ProdsysError(
                f"cannot open the texture {format_excerpt(text)}: only a file that is loaded by "
                "its path can name other files"
            )
        return as_texture(resolve_local_path(text, directory))
    if (name := text.strip().lower()) not in PATTERNS:
        raise make_unknown_name_error("texture", text, PATTERNS)
    return Texture(name)
