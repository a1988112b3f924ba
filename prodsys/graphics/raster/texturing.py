"""The colours and mipmapped textures of materials, as arrays that the rasterizers sample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from prodsys.core.kernels import inner
from prodsys.graphics.materials import ResolvedMaterial
from prodsys.graphics.raster.pixels import PackedColors, pack_colors
from prodsys.graphics.textures import compute_max_level


class TextureAtlas(NamedTuple):
    """The properties of each material that are needed before shading."""

    colors: PackedColors
    opacities: FloatArray
    has_holes: BoolArray  # whether the texture has transparent texels
    offsets: IntArray  # of the mipmap in `texels`, or -1 without a texture
    max_levels: IntArray
    texels: PackedColors  # square levels with sides 1, 2, 4 ... and the bottom row first


def build_atlas(materials: Sequence[ResolvedMaterial]) -> TextureAtlas:
    """Build the mipmaps of `materials`, once for each distinct texture."""
    mipmaps, texel_count = [np.empty(0, np.uint32)], 0
    entries = {id(None): (False, -1, 0)}  # has_holes, offset and max_level, by texture
    for material in materials:
        texture = material.texture
        if texture is not None and id(texture) not in entries:
            max_level = compute_max_level(texture)
            entries[id(texture)] = (material.has_holes, texel_count, max_level)
            mipmaps.append(_build_mipmap(texture, max_level))
            texel_count += len(mipmaps[-1])
    rows = np.array([entries[id(material.texture)] for material in materials], np.int64)
    has_holes, offsets, max_levels = rows.reshape(-1, 3).T.copy()
    colors = pack_colors(material.color for material in materials)
    opacities = np.array([material.opacity for material in materials], float)
    return TextureAtlas(colors, opacities, has_holes > 0, offsets, max_levels, np.hstack(mipmaps))


def _build_mipmap(texture: ByteArray, max_level: int) -> PackedColors:
    image, levels = Image.fromarray(texture[::-1]), []
    for level in range(max_level, -1, -1):
        image = image.resize((1 << level, 1 << level), Image.Resampling.BOX)
        levels.append(np.asarray(image).view("<u4").ravel())
    return np.concatenate(levels[::-1])


@inner
def select_level(max_level: int, squared_side: float) -> int:
    """Return the mipmap level for a texture that would cover `squared_side` samples."""
    return int(min(0.5 * math.log2(max(squared_side, 1.0)), float(max_level)))


@inner
def sample_texture(texels: PackedColors, offset: int, level: int, u: float, v: float) -> int:
    """Return the bilinearly filtered, packed colour at `u` and `v`, which repeat."""
    side = 1 << level
    column, next_column, x_weight = _locate_texels(u, side)
    row, next_row, y_weight = _locate_texels(v, side)
    start = offset + (side * side - 1) // 3  # the smaller levels have 1 + 4 + 16 ... texels
    lower, upper = start + row * side, start + next_row * side
    return _interpolate_colors(
        _interpolate_colors(texels[lower + column], texels[lower + next_column], x_weight),
        _interpolate_colors(texels[upper + column], texels[upper + next_column], x_weight),
        y_weight,
    )


@inner
def _locate_texels(coordinate: float, side: int) -> tuple[int, int, int]:
    """Return two texel indices and the weight of the second, from 0 to 255.

    The filter does not wrap, and 1 is not 0, so that the base of a leaf does not tint its tip.
    """
    coordinate = 0.9999 * coordinate + 0.00005
    # In 1/256 of a texel, from the centre of the first one.
    position = max(int((coordinate - math.floor(coordinate)) * side * 256) - 128, 0)
    index = min(position >> 8, side - 1)
    return index, min(index + 1, side - 1), position & 255


@inner
def _interpolate_colors(first: int, second: int, weight: int) -> int:
    """Blend packed colours by ``weight / 256``, two channels per multiplication."""
    even = (first & 0xFF00FF) * (256 - weight) + (second & 0xFF00FF) * weight
    odd = (first >> 8 & 0xFF00FF) * (256 - weight) + (second >> 8 & 0xFF00FF) * weight
    return even >> 8 & 0xFF00FF | odd & 0xFF00FF00


@inner
def multiply_colors(first: int, second: int) -> int:
    """Return the product of the red, green and blue of two packed colours."""
    product = 0
    for shift in range(0, 24, 8):
        product |= ((first >> shift & 255) * (second >> shift & 255) + 255) >> 8 << shift
    return product
