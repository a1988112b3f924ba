"""Conversion between a plane's maps and the three symbol streams for the entropy coder.

The *nodes* are the quadtree in breadth-first order. The *residuals* are the errors of predicting
each block's mean from its neighbors. The *raw bits*, which are not entropy coded, hold the domain
indices and then the residuals that are too large for a byte.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from prodsys.compression.block_maps import BlockMaps, compute_mean_step
from prodsys.compression.domains import BLOCK_SIDES, DOMAIN_POOLS, MAX_CONTRAST
from prodsys.core.arrays import ByteArray, Int32Array, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.kernels import kernel

_Reader = Callable[[int], ByteArray]  # returns a given number of a stream's next symbols

# A node of the quadtree is split, flat, or a map: 2 + pool * _CONTRAST_COUNT + contrast's index.
_SPLIT, _FLAT, _MAP = 0, 1, 2
_CONTRAST_COUNT = 2 * MAX_CONTRAST + 1
_ESCAPE = 255  # a residual this large is stored in the raw bits
_ESCAPED_BITS = 16
_MAX_FIELD_BITS = 16  # the raw bits are packed from big-endian 16-bit integers
_FIXED_POINT_SCALE = 256  # of the means during prediction
_UNKNOWN = np.iinfo(np.int32).min  # a pixel whose block is not yet decoded
_POOL_BITS = np.array([pool.bits for pool in DOMAIN_POOLS])
_ROW, _COLUMN, _SIDE = range(3)  # the columns of the kernel's array of blocks


def to_symbols(maps: BlockMaps) -> tuple[ByteArray, ByteArray, ByteArray]:
    """Return the quadtree nodes, the prediction residuals of the means, and the raw bits.

    The blocks must be sorted by level, row and column, as `build_quadtree` returns them.
    """
    residuals = _transcode_means(maps, maps.mean, decoding=False)
    residuals = np.where(residuals < 0, -2 * residuals - 1, 2 * residuals)  # zigzag encoding
    raw_bits = _pack_bits(np.r_[maps.domain_index, residuals], _compute_bit_widths(maps, residuals))
    return _encode_nodes(maps), residuals.clip(0, _ESCAPE).astype(np.uint8), raw_bits


def _encode_nodes(maps: BlockMaps) -> ByteArray:
    map_nodes = _MAP + maps.pool * _CONTRAST_COUNT + maps.contrast + MAX_CONTRAST
    leaves = np.where(maps.contrast, map_nodes, _FLAT)
    levels = []

    def record_level(level: int, rows: IntArray, columns: IntArray) -> IntArray:
        # Of the nodes at this level, those that are not leaves of `maps` are split.
        is_at_level = maps.level == level
        leaf_offsets = maps.row[is_at_level] * maps.width + maps.column[is_at_level]
        nodes = np.full(len(rows), _SPLIT)
        nodes[np.searchsorted(rows * maps.width + columns, leaf_offsets)] = leaves[is_at_level]
        levels.append(nodes)
        return nodes

    _traverse_quadtree(maps.width, maps.height, record_level)
    return np.hstack(levels).astype(np.uint8)


def from_symbols(
    width: int,
    height: int,
    quantizer_scale: float,
    read_nodes: _Reader,
    read_residuals: _Reader,
    read_bits: _Reader,
) -> BlockMaps:
    """Invert `to_symbols`."""
    # Read the quadtree, whose leaf symbols give each block's pool and contrast.
    level, row, column, node = _traverse_quadtree(
        width, height, lambda _, rows, __: read_nodes(len(rows))
    )
    pool, contrast = np.divmod(np.where(node == _FLAT, MAX_CONTRAST, node - _MAP), _CONTRAST_COUNT)
    if pool.max() >= len(DOMAIN_POOLS):
        raise ProdsysError("a domain pool index is out of range")
    pending = np.zeros_like(node)  # the means and domain indices, which depend on the other fields
    fields = level, row, column, pending, contrast - MAX_CONTRAST, pool, pending
    maps = BlockMaps(width, height, quantizer_scale, *fields)

    residuals = read_residuals(len(node)).astype(np.int64)
    widths = _compute_bit_widths(maps, residuals)
    domain_index, escaped = np.split(_unpack_bits(read_bits(int(widths.sum())), widths), 2)
    residuals = np.where(residuals == _ESCAPE, escaped, residuals)

    # Invert the zigzag encoding and the prediction.
    residuals = np.where(residuals % 2, -(residuals + 1) // 2, residuals // 2)
    means = _transcode_means(maps, residuals, decoding=True)
    return maps._replace(mean=means, domain_index=domain_index)


def _traverse_quadtree(
    width: int, height: int, get_nodes: Callable[[int, IntArray, IntArray], NDArray[np.integer]]
) -> IntArray:
    """Traverse the quadtree breadth-first; return the level, row, column and node of each leaf."""
    leaves = []
    rows, columns = np.mgrid[: height : BLOCK_SIDES[0], : width : BLOCK_SIDES[0]].reshape(2, -1)
    for level, side in enumerate(BLOCK_SIDES):
        nodes = get_nodes(level, rows, columns)
        split = nodes == _SPLIT
        leaves.append(np.array([np.full(len(rows), level), rows, columns, nodes])[:, ~split])

        # The next level is the split blocks' children inside the plane, in raster order.
        rows = (rows[split, None] + np.array([0, 0, 1, 1]) * (side // 2)).ravel()
        columns = (columns[split, None] + np.array([0, 1, 0, 1]) * (side // 2)).ravel()
        is_inside = (rows < height) & (columns < width)
        rows, columns = np.divmod(np.sort((rows * width + columns)[is_inside]), width)
    if len(rows):
        raise ProdsysError("a 1 x 1 block is marked as split")
    return np.hstack(leaves)


def _compute_bit_widths(maps: BlockMaps, residuals: IntArray) -> IntArray:
    """Return the raw bit count of each block's domain index, and then of each residual."""
    return np.hstack([_POOL_BITS[maps.pool], np.where(residuals >= _ESCAPE, _ESCAPED_BITS, 0)])


def _pack_bits(values: IntArray, widths: IntArray) -> ByteArray:
    """Return the low `widths` bits of each value, one bit per element."""
    bits = np.unpackbits(values.astype(">u2").view(np.uint8)).reshape(-1, _MAX_FIELD_BITS)
    return bits[np.arange(_MAX_FIELD_BITS, 0, -1) <= widths[:, None]]


def _unpack_bits(bits: ByteArray, widths: IntArray) -> IntArray:
    """Invert `_pack_bits`."""
    rows = np.zeros((len(widths), _MAX_FIELD_BITS), np.uint8)
    rows[np.arange(_MAX_FIELD_BITS, 0, -1) <= widths[:, None]] = bits
    return np.packbits(rows).view(">u2").astype(np.int64)


def _transcode_means(maps: BlockMaps, values: IntArray, decoding: bool) -> IntArray:
    """Convert means to residuals or, if `decoding`, residuals to means."""
    order = np.lexsort((maps.column, maps.row))
    blocks = np.stack([maps.row, maps.column, maps.side], axis=1)
    mean_steps = compute_mean_step(maps.quantizer_scale, maps.side)
    steps = np.rint(_FIXED_POINT_SCALE * mean_steps).astype(np.int64)
    decoded_means = np.full((maps.height, maps.width), _UNKNOWN, np.int32)
    output = np.empty_like(values)
    _predict_means(blocks, order, steps, decoded_means, values, output, decoding)
    return output


@kernel
def _predict_means(
    blocks: IntArray,
    order: IntArray,
    steps: IntArray,
    decoded_means: Int32Array,
    values: IntArray,
    output: IntArray,
    decoding: bool,
) -> None:
    """Predict each mean from the decoded neighbors, in integer arithmetic for portability.

    `blocks` holds each block's row, column and side, and `order` sorts them in raster order.
    `decoded_means`, of the plane's shape, is scratch space. `output` receives the residuals of the
    means in `values` or, if `decoding`, the means of the residuals.
    """
    height, width = decoded_means.shape
    for index in order:
        row, column, side = blocks[index, _ROW], blocks[index, _COLUMN], blocks[index, _SIDE]
        bottom, right = min(row + side, height), min(column + side, width)

        # Sum the decoded pixels that border the block: above it, and on its left and right.
        total = count = 0
        if row > 0:
            for x in range(column, right):
                total, count = total + decoded_means[row - 1, x], count + 1
        for y in range(row, bottom):
            for x in (column - 1, right):
                if 0 <= x < width and decoded_means[y, x] != _UNKNOWN:
                    total, count = total + decoded_means[y, x], count + 1

        # The prediction is their mean in quantization steps, rounded to the nearest integer.
        divisor = max(count, 1) * steps[index]
        prediction = (2 * total + divisor) // (2 * divisor)
        output[index] = values[index] + (prediction if decoding else -prediction)

        # Record the block's mean in fixed point, for the predictions of later blocks.
        mean = output[index] if decoding else values[index]
        for y in range(row, bottom):
            for x in range(column, right):
                decoded_means[y, x] = mean * steps[index]
