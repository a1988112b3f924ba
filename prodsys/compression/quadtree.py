"""Rate-distortion optimal quadtree partition of a plane, by bottom-up Lagrangian pruning."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.compression.block_maps import QUANTIZER_SCALE_STEP, BlockMaps, compute_mean_step
from prodsys.compression.domain_search import LevelMatches
from prodsys.compression.domains import BLOCK_SIDES, DOMAIN_POOLS
from prodsys.core.arrays import BoolArray, Float32Array, IntArray

# Typical costs after entropy coding.
_SPLIT_BITS = 1.5
_FLAT_BITS = 1.5
_MAP_BITS = 6.0  # excluding the domain index
_MEAN_BITS = 1.5
_MEAN_BITS_PER_OCTAVE = 1.3  # per doubling of the mean's prediction residual

_QUANTIZER_SCALE_FACTOR = 3.5  # times the square root of the bit cost
_NO_POOL = -1  # the pool index of a flat block


class _Decisions(NamedTuple):
    """The best coding of each block of one level, as arrays of shape (rows, columns)."""

    pool: NDArray[np.int8]  # if the block is a leaf
    is_split: BoolArray


def build_quadtree(
    levels: Sequence[LevelMatches],
    shape: tuple[int, ...],
    bit_cost: float,
    max_side: int = BLOCK_SIDES[0],
) -> BlockMaps:
    """Return the maps, of sides up to `max_side`, that minimize ``error + bit_cost * bits``."""
    quantizer_scale = _QUANTIZER_SCALE_FACTOR * bit_cost**0.5
    quantizer_scale = round(quantizer_scale / QUANTIZER_SCALE_STEP) * QUANTIZER_SCALE_STEP
    decisions = _decide_nodes(levels, bit_cost, quantizer_scale, max_side)

    # Collect the leaves top-down. A block is reachable if all its ancestors are split.
    leaves, is_reachable = [], np.ones(levels[0].mean.shape, bool)
    for level, (matches, (pools, is_split)) in enumerate(zip(levels, decisions, strict=True)):
        row_count, column_count = is_split.shape
        is_reachable = is_reachable[:row_count, :column_count]  # drops those outside the plane
        leaves.append(
            _gather_maps(matches, pools, is_reachable & ~is_split, level, quantizer_scale)
        )
        is_reachable = (is_reachable & is_split).repeat(2, axis=0).repeat(2, axis=1)
    height, width = shape
    return BlockMaps(width, height, quantizer_scale, *np.hstack(leaves))


def _gather_maps(
    matches: LevelMatches,
    pools: NDArray[np.int8],
    is_leaf: BoolArray,
    level: int,
    quantizer_scale: float,
) -> IntArray:
    """Return the array fields of `BlockMaps` for one level's leaves, shape (7, leaf_count)."""
    side, (rows, columns) = BLOCK_SIDES[level], np.nonzero(is_leaf)
    pool = pools[rows, columns]
    mean = np.rint(matches.mean[rows, columns] / compute_mean_step(quantizer_scale, side))
    is_flat = pool == _NO_POOL
    contrast = np.where(is_flat, 0, matches.contrast[pool, rows, columns])
    domain_index = np.where(is_flat, 0, matches.domain_index[pool, rows, columns])
    positions = np.full(len(rows), level), rows * side, columns * side
    return np.array(
        [*positions, mean, contrast, np.where(is_flat, 0, pool), domain_index], np.int64
    )


def _decide_nodes(
    levels: Sequence[LevelMatches], bit_cost: float, quantizer_scale: float, max_side: int
) -> list[_Decisions]:
    """Compare each block's cost as a leaf with that of its four children, from the smallest up."""
    decisions, child_costs = [], None
    split_bit_cost = bit_cost * _SPLIT_BITS
    for side, matches in reversed(list(zip(BLOCK_SIDES, levels, strict=True))):
        mean_step = float(compute_mean_step(quantizer_scale, side))
        cost, pool = _compute_leaf_costs(matches, side, bit_cost, mean_step)
        if side > max_side:
            cost[:] = np.inf
        split_cost = np.inf if child_costs is None else _sum_children(child_costs) + split_bit_cost
        decisions.append(_Decisions(pool, is_split=split_cost < cost))
        child_costs = np.minimum(cost, split_cost)
    return decisions[::-1]


def _compute_leaf_costs(
    matches: LevelMatches, side: int, bit_cost: float, step: float
) -> tuple[Float32Array, NDArray[np.int8]]:
    """Return each block's cost as a leaf, and its best pool. `step` quantizes its mean."""
    # Choose the cheapest of the flat block and the pools' maps, relative to `flat_error`.
    cost = np.full(matches.mean.shape, bit_cost * _FLAT_BITS, np.float32)
    pool = np.full(matches.mean.shape, _NO_POOL, np.int8)
    for pool_index, gain in enumerate(matches.gain if side > 1 else ()):
        map_cost = bit_cost * (_MAP_BITS + DOMAIN_POOLS[pool_index].bits) - gain
        pool[map_cost < cost] = pool_index
        np.minimum(cost, map_cost, out=cost)

    # Estimate the bits of the mean from its residual against the upper and left neighbors.
    padded_means = np.pad(matches.mean, [(1, 0), (1, 0)], mode="edge")
    residual = np.abs(matches.mean - (padded_means[:-1, 1:] + padded_means[1:, :-1]) / 2)
    mean_bits = _MEAN_BITS + _MEAN_BITS_PER_OCTAVE * np.log2(1 + residual / step)
    mean_cost = bit_cost * mean_bits + (side * step) ** 2 / 12  # with the quantization error
    return matches.flat_error + cost + mean_cost, pool


def _sum_children(costs: Float32Array) -> Float32Array:
    """Sum each 2 x 2 group of `costs`. A child outside the plane costs 0."""
    padded = np.pad(costs, [(0, extent % 2) for extent in costs.shape])
    rows = padded[::2] + padded[1::2]
    return rows[:, ::2] + rows[:, 1::2]
