"""Search for the best domain block in each pool, for every range block, in linear time.

With both blocks centered, ``contrast * domain`` reduces the squared error of a flat range block by
the *gain* ``contrast * (2 * product - contrast * energy)``, where `product` is their inner product
and `energy` is the domain's squared norm. One matrix product gives all inner products of a batch.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from prodsys.compression.decoder import downsample_plane
from prodsys.compression.domains import (
    BLOCK_SIDES,
    CONTRAST_STEP,
    DOMAIN_POOLS,
    MAX_CONTRAST,
    DomainPool,
    apply_isometry,
    compute_lattice_origin,
    compute_lattice_spacing,
)
from prodsys.core.arrays import Float32Array, IntArray
from prodsys.core.kernels import kernel

_BATCH_SIZE = 1 << 19  # elements per matrix product, so that it fits in the CPU cache
_MARGIN = 2 * BLOCK_SIDES[0]  # pixels around the source, for lattices that extend beyond it
_MAX_LATTICE_SPAN = 10  # in block sides; a smaller source is padded to it
_MIN_CONTRAST_BITS = 3  # the least that a map costs besides its domain index
_ENERGY_EPSILON = 1e-3  # prevents division by zero for a constant domain
_GAIN, _CONTRAST, _DOMAIN_INDEX = 0, 1, 2  # the columns of the best matches


class LevelMatches(NamedTuple):
    """The range blocks of one quadtree level. The last three arrays have a leading pool axis."""

    mean: Float32Array
    flat_error: Float32Array  # the squared error of the mean alone
    gain: Float32Array  # the reduction of that error by the pool's best domain
    contrast: NDArray[np.int8]
    domain_index: NDArray[np.int16]


def search_domains(
    plane: Float32Array, source: Float32Array, level: int, min_gain_per_bit: float
) -> LevelMatches:
    """Match the range blocks of `plane` at `level` with domain blocks from `source`.

    A pool is skipped for a block if even a perfect match would gain less than `min_gain_per_bit`.
    """
    side = BLOCK_SIDES[level]
    blocks = _split_blocks(plane, side)
    mean = blocks.mean(axis=(2, 3))
    blocks = blocks - mean[..., None, None]
    flat_error = np.einsum("ijkl,ijkl->ij", blocks, blocks)
    shape = (len(DOMAIN_POOLS), *mean.shape)
    gain, contrast = np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    domain_index = np.zeros(shape, np.int16)
    windows = _view_domains(source, side)

    # Search each pool in batches, for the blocks whose error could pay for its bits.
    for pool_index, pool in enumerate(DOMAIN_POOLS):
        rows, columns = np.nonzero(flat_error > min_gain_per_bit * (pool.bits + _MIN_CONTRAST_BITS))
        for indices in _group_blocks(rows, columns, pool, side):
            batch_rows, batch_columns = cells = rows[indices], columns[indices]
            # The blocks of a tile share one lattice, which the first block locates.
            anchors = cells if pool.tile_size == 1 else (batch_rows[:1], batch_columns[:1])
            domains = _gather_domains(windows, pool, side, anchors, plane.shape)
            best = _match_blocks(blocks[cells], domains, pool.isometry_count)
            gain[pool_index][cells] = best[:, _GAIN]
            contrast[pool_index][cells] = best[:, _CONTRAST]
            domain_index[pool_index][cells] = best[:, _DOMAIN_INDEX]
    return LevelMatches(mean, flat_error, gain, contrast, domain_index)


def _view_domains(source: Float32Array, side: int) -> Float32Array:
    """Return all windows of the downsampled, padded `source`, shape (rows, columns, side, side)."""
    span = _MAX_LATTICE_SPAN * side
    margins = [(_MARGIN, _MARGIN + max(span - extent // 2, 0)) for extent in source.shape]
    return sliding_window_view(np.pad(downsample_plane(source), margins, "edge"), (side, side))


def _split_blocks(plane: Float32Array, side: int) -> Float32Array:
    """Return the range blocks, shape (rows, columns, side, side)."""
    padded = np.pad(plane, [(0, -extent % side) for extent in plane.shape], mode="edge")
    return padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2)


def _group_blocks(rows: IntArray, columns: IntArray, pool: DomainPool, side: int) -> list[IntArray]:
    """Group block indices into batches: by tile if tiles share a pool, or else by size."""
    if not len(rows):
        return []
    if pool.tile_size == 1:
        size = max(_BATCH_SIZE // (pool.lattice_size**2 * max(side**2, pool.isometry_count)), 1)
        return np.array_split(np.arange(len(rows)), -(-len(rows) // size))
    tiles = rows // pool.tile_size * (columns.max() + 1) + columns // pool.tile_size
    order = np.argsort(tiles, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1)


def _gather_domains(
    windows: Float32Array,
    pool: DomainPool,
    side: int,
    anchors: tuple[IntArray, IntArray],
    shape: tuple[int, ...],
) -> Float32Array:
    """Return the pool of each anchor block, shape (anchor_count, domain_count, pixel_count)."""
    lattice = _MARGIN + np.arange(pool.lattice_size) * compute_lattice_spacing(side)
    rows, columns = (
        compute_lattice_origin(pool, side, offsets * side, extent)[:, None] + lattice
        for offsets, extent in zip(anchors, shape, strict=True)
    )
    domains: Float32Array = windows[rows[:, :, None], columns[:, None, :]]
    return domains.reshape(len(rows), -1, side**2)


def _match_blocks(blocks: Float32Array, domains: Float32Array, isometry_count: int) -> Float32Array:
    """Return the gain, contrast and domain index of each block, shape (block_count, 3)."""
    anchor_count, domain_count, pixel_count = domains.shape
    # Center the domains, then correlate them with every orientation of the blocks.
    domains -= (domains @ np.full(pixel_count, 1 / pixel_count, np.float32))[..., None]
    oriented = np.stack([apply_isometry(blocks, index) for index in range(isometry_count)], axis=1)
    products = oriented.reshape(anchor_count, -1, pixel_count) @ domains.swapaxes(1, 2)
    energies = np.einsum("ijk,ijk->ij", domains, domains) + np.float32(_ENERGY_EPSILON)
    best = np.empty((len(blocks), 3), np.float32)
    max_products, gains = np.empty((2, domain_count), np.float32)
    products = products.reshape(-1, isometry_count, domain_count)
    _select_best_domains(products, energies, best, max_products, gains)
    return best


@kernel(fastmath=True)
def _select_best_domains(
    products: Float32Array,
    energies: Float32Array,
    best: Float32Array,
    max_products: Float32Array,
    gains: Float32Array,
) -> None:
    """Maximize each block's gain over the domains, the isometries and the quantized contrasts.

    Parameters
    ----------
    products : ndarray of shape (block_count, isometry_count, domain_count)
        The inner products of the centered blocks and domains.
    energies : ndarray of shape (block_count or 1, domain_count)
        The squared norms of the centered domains.
    best : ndarray of shape (block_count, 3)
        Receives each block's gain, contrast in steps, and domain index.
    max_products, gains : ndarray of shape (domain_count,)
        Scratch space.
    """
    block_count, isometry_count, domain_count = products.shape
    step, max_steps = np.float32(CONTRAST_STEP), np.float32(MAX_CONTRAST)
    for block in range(block_count):
        energy = energies[min(block, len(energies) - 1)]

        # For each domain, the largest absolute inner product over the isometries.
        for domain in range(domain_count):
            max_products[domain] = 0
        for isometry in range(isometry_count):
            product = products[block, isometry]
            for domain in range(domain_count):
                max_products[domain] = max(max_products[domain], abs(product[domain]))

        # The least-squares contrast is product / energy. Quantize it, and compute its gain.
        for domain in range(domain_count):
            max_product = max_products[domain]
            contrast = step * min(np.rint(max_product / (energy[domain] * step)), max_steps)
            gains[domain] = contrast * (np.float32(2) * max_product - contrast * energy[domain])

        # Select the best domain, and recover the isometry that gave its largest product.
        best_domain, isometry = 0, 0
        for domain in range(domain_count):
            if gains[domain] > gains[best_domain]:
                best_domain = domain
        while (
            isometry < isometry_count - 1
            and abs(products[block, isometry, best_domain]) < max_products[best_domain]
        ):
            isometry += 1

        # Recompute the contrast with its sign.
        steps = np.rint(products[block, isometry, best_domain] / (energy[best_domain] * step))
        best[block, _GAIN] = gains[best_domain]
        best[block, _CONTRAST] = min(max(steps, -max_steps), max_steps)
        best[block, _DOMAIN_INDEX] = best_domain * isometry_count + isometry
