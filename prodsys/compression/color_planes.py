"""Conversion between an image and its independently coded planes: luma, chroma and alpha.

The color transform is orthonormal, and the subsampled chroma planes are scaled by 2, so a squared
error in any plane equals the same squared error in the image.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from prodsys.compression.block_maps import BlockMaps
from prodsys.compression.decoder import decode_plane, downsample_plane
from prodsys.core.arrays import Float32Array
from prodsys.core.executors import parallel_map

_OPPONENT_AXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]])
_OPPONENT_BASIS = (_OPPONENT_AXES / np.sqrt([[3], [2], [6]])).astype(np.float32)


def _get_subsampling_factors(plane_count: int) -> list[int]:
    return [1, 2, 2, 1][:plane_count] if plane_count >= 3 else [1] * plane_count


def compute_plane_shapes(plane_count: int, height: int, width: int) -> list[tuple[int, int]]:
    """Return the (height, width) of each plane of an image."""
    factors = _get_subsampling_factors(plane_count)
    return [(math.ceil(height / factor), math.ceil(width / factor)) for factor in factors]


def split_planes(image: Image.Image) -> list[Float32Array]:
    """Return the planes of an image in mode L, LA, RGB or RGBA, omitting an opaque alpha."""
    bands = [np.asarray(band, np.float32) for band in image.split()]
    if image.mode.endswith("A") and bands[-1].min() == 255:
        bands.pop()
    if len(bands) < 3:
        return bands
    luma, *chroma_planes = np.tensordot(_OPPONENT_BASIS, bands[:3], 1)
    return [luma, *(2 * downsample_plane(chroma) for chroma in chroma_planes), *bands[3:]]


def decode_image(planes: Sequence[BlockMaps], scale: int, workers: int | None) -> Image.Image:
    """Decode every plane at `scale` and invert the color transform."""
    height, width = planes[0].height * scale, planes[0].width * scale

    def decode_band(job: tuple[BlockMaps, int]) -> Float32Array:
        maps, factor = job
        return decode_plane(maps, scale * factor)[:height, :width] / np.float32(factor)

    jobs = zip(planes, _get_subsampling_factors(len(planes)), strict=True)
    bands = list(parallel_map(decode_band, jobs, workers))
    if len(bands) >= 3:
        bands[:3] = np.tensordot(_OPPONENT_BASIS.T, bands[:3], 1)
    pixels = np.dstack([np.rint(band).clip(0, 255).astype(np.uint8) for band in bands])
    return Image.fromarray(pixels[..., 0] if len(bands) == 1 else pixels)
