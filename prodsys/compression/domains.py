"""The domain pools of the codec. These constants are part of the file format.

A domain block has twice the side of its range block, so coordinates here refer to the plane
downsampled by 2. Each range block selects one of three pools; a larger pool has better matches and
needs more bits to index.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, IntArray

BLOCK_SIDES = (64, 32, 16, 8, 4, 2, 1)  # in pixels, by quadtree level
CONTRAST_STEP = 0.2
MAX_CONTRAST = 8  # in steps, of either sign
FLIP_COLUMNS, FLIP_ROWS, TRANSPOSE = 1, 2, 4  # the bits of an isometry


class DomainPool(NamedTuple):
    """A square lattice of domain blocks, centered on a tile and shared by its range blocks."""

    tile_size: int  # the tile's side, in blocks
    lattice_size: int  # lattice points per side
    isometry_count: int  # how many of the square's 8 symmetries may be applied

    @property
    def bits(self) -> int:
        """The number of bits in a domain index."""
        return (self.lattice_size**2 * self.isometry_count - 1).bit_length()


DOMAIN_POOLS = (DomainPool(1, 1, 1), DomainPool(1, 4, 8), DomainPool(8, 32, 8))


def compute_lattice_spacing(side: int) -> int:
    """Return the distance between neighboring domain blocks for range blocks of size `side`."""
    return max(side // 4, 1)


def compute_lattice_origin(pool: DomainPool, side: int, offsets: IntArray, extent: int) -> IntArray:
    """Return the first lattice coordinate for blocks at `offsets` on an axis of size `extent`."""
    tile = pool.tile_size * side
    span = (pool.lattice_size - 1) * compute_lattice_spacing(side) + side
    start = (offsets // tile * tile + tile // 2) // 2 - span // 2
    if pool.tile_size > 1:  # keep a large lattice inside the plane
        start = np.clip(start, 0, max((extent + 1) // 2 - span, 0))
    return start


def apply_isometry(blocks: Float32Array, isometry: int) -> Float32Array:
    """Flip and transpose `blocks`, shape (..., side, side); the decoder applies the inverse."""
    blocks = blocks[..., ::-1, :] if isometry & FLIP_ROWS else blocks
    blocks = blocks[..., ::-1] if isometry & FLIP_COLUMNS else blocks
    return blocks.swapaxes(-1, -2) if isometry & TRANSPOSE else blocks
