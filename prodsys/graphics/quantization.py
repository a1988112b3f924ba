"""Colour quantization of the frames of a GIF file to one shared palette."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prodsys.graphics.spooling import FrameSpool

# The reserved entries of the palette.
_BACKGROUND_INDEX = 254
TRANSPARENT_INDEX = 255
_TRANSPARENT_ENTRY = bytes([1, 2, 3])  # a colour that the other entries are unlikely to repeat

# The palette is computed from samples of about these sizes.
_SAMPLED_FRAMES = 8
_SAMPLES_PER_FRAME = 200_000
_BACKGROUND_SAMPLES = 10_000
_FOREGROUND_SAMPLES = 50_000


def quantize_frames(frames: FrameSpool) -> Iterator[Image.Image]:
    """Map all `frames` to one palette, which prevents flicker. The background stays exact."""
    background, palette_image = _choose_palette(frames)
    table_size = 3 * _BACKGROUND_INDEX
    color_table = bytes(palette_image.getpalette() or ())[:table_size].ljust(table_size, b"\0")
    color_table += background.tobytes()[:3] + _TRANSPARENT_ENTRY
    for index in range(len(frames)):
        image = frames[index]
        nearest = image.convert("RGB").quantize(palette=palette_image, dither=Image.Dither.NONE)
        indices, pixels = np.array(nearest), _pack_pixels(image)
        indices[pixels == background] = _BACKGROUND_INDEX
        if image.has_transparency_data:
            indices[~_is_opaque(pixels)] = TRANSPARENT_INDEX
        quantized = Image.fromarray(indices)
        quantized.putpalette(color_table)
        yield quantized


def _choose_palette(frames: FrameSpool) -> tuple[np.uint32, Image.Image]:
    """Return the most frequent packed colour, and an image with a palette for the other colours."""
    indices = range(len(frames))[:: -max(len(frames) // _SAMPLED_FRAMES, 1)]  # includes the last
    pixels = [_subsample(_pack_pixels(frames[index]), _BACKGROUND_SAMPLES) for index in indices]
    colors, counts = np.unique(np.concatenate(pixels), return_counts=True)
    background = colors[counts.argmax()]

    # The foreground is selected before it is subsampled, so that thin lines keep their colours.
    pixels = [_sample_foreground(frames[index], background) for index in indices]
    foreground = np.append(np.concatenate(pixels), background)
    samples = foreground[:: -(len(foreground) // _FOREGROUND_SAMPLES + 1)]
    sample_image = Image.frombytes("RGB", (len(samples), 1), samples.tobytes(), "raw", "RGBX")
    return background, sample_image.quantize(_BACKGROUND_INDEX)


def _sample_foreground(image: Image.Image, background: np.uint32) -> NDArray[np.uint32]:
    """Return a sample of the opaque pixels of `image` that differ from `background`."""
    pixels = _pack_pixels(image)
    return _subsample(pixels[(pixels != background) & _is_opaque(pixels)], _SAMPLES_PER_FRAME)


def _subsample(pixels: NDArray[np.uint32], count: int) -> NDArray[np.uint32]:
    """Copy about `count` of `pixels`. The stride is odd, since most widths are even."""
    return pixels.ravel()[:: pixels.size // count | 1].copy()


def _pack_pixels(image: Image.Image) -> NDArray[np.uint32]:
    """Return RGBA pixels as 32-bit integers, with alpha in the highest byte."""
    return np.asarray(image.convert("RGBA")).view("<u4")[..., 0]


def _is_opaque(pixels: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return pixels >> 24 >= 128
