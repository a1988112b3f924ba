"""The partitioned IFS of one image plane: one map for each range block of a quadtree.

``range = contrast * (domain - mean(domain)) + mean``, with the domain downsampled and oriented.
"""

from typing import NamedTuple

import numpy as np

from prodsys.compression.domains import (
    BLOCK_SIDES,
    DOMAIN_POOLS,
    compute_lattice_origin,
    compute_lattice_spacing,
)
from prodsys.core.arrays import FloatArray, IntArray

QUANTIZER_SCALE_STEP = 1 / 8  # the file stores the scale as a multiple of this


class BlockMaps(NamedTuple):
    """The quantized maps of a plane. Each array has one element per range block."""

    width: int
    height: int
    quantizer_scale: float  # a mean is stored in steps of quantizer_scale / side
    level: IntArray
    row: IntArray
    column: IntArray
    mean: IntArray
    contrast: IntArray  # 0 for a flat block, which has no domain
    pool: IntArray
    domain_index: IntArray  # a flat index into (lattice row, lattice column, isometry)

    @property
    def side(self) -> IntArray:
        """The side of each range block, in pixels."""
        return BLOCK_SIDES[0] >> self.level

    def locate_domains(self) -> IntArray:
        """Return the row, column and isometry of each domain block, shape (3, block_count)."""
        domains = np.zeros((3, len(self.level)), np.int64)
        for level, side in enumerate(BLOCK_SIDES):
            for pool_index, pool in enumerate(DOMAIN_POOLS):
                indices = np.flatnonzero((self.level == level) & (self.pool == pool_index))
                point, isometry = np.divmod(self.domain_index[indices], pool.isometry_count)
                offsets = np.array(np.divmod(point, pool.lattice_size))
                row_offset, column_offset = offsets * compute_lattice_spacing(side)
                top = compute_lattice_origin(pool, side, self.row[indices], self.height)
                left = compute_lattice_origin(pool, side, self.column[indices], self.width)
                domains[:, indices] = top + row_offset, left + column_offset, isometry
        return domains


def compute_mean_step(quantizer_scale: float, side: IntArray | int) -> FloatArray:
    """Return the quantization step of a block's mean: finer for larger blocks, and at least 0.5."""
    return np.asarray(np.maximum(quantizer_scale / side, 0.5))
