"""Decoding: the attractor of a plane's maps, at any integer scale.

Range blocks overlap and are blended with a smooth window, which removes blocking artifacts. The
overlap and the iteration count are part of the file format.
"""

import numpy as np

from prodsys.compression.block_maps import BlockMaps, compute_mean_step
from prodsys.compression.domains import CONTRAST_STEP, FLIP_COLUMNS, FLIP_ROWS, TRANSPOSE
from prodsys.core.arrays import Float32Array, IntArray
from prodsys.core.kernels import inner, kernel

ITERATION_COUNT = 8
OVERLAP = 0.18  # beyond each edge, as a fraction of the block's side

# The columns of the kernel's array of blocks.
_ROW, _COLUMN, _SIDE, _DOMAIN_ROW, _DOMAIN_COLUMN, _ISOMETRY = range(6)
_MEAN, _CONTRAST = range(2)  # and of its array of intensities


def decode_plane(maps: BlockMaps, scale: int = 1) -> Float32Array:
    """Iterate the maps from a black plane, with one more iteration for each doubling of `scale`."""
    top, left, isometry = maps.locate_domains()
    offsets = np.stack([maps.row, maps.column, maps.side, top, left]) * scale
    blocks = np.ascontiguousarray(np.vstack([offsets, isometry]).T)
    means = maps.mean * compute_mean_step(maps.quantizer_scale, maps.side)
    intensities = np.stack([means, maps.contrast * CONTRAST_STEP], axis=1).astype(np.float32)
    plane = np.zeros((maps.height * scale, maps.width * scale), np.float32)
    for _ in range(ITERATION_COUNT + (scale - 1).bit_length()):
        weighted_sum, weight_sum = np.zeros_like(plane), np.zeros_like(plane)
        _apply_maps(blocks, intensities, downsample_plane(plane), weighted_sum, weight_sum)
        plane = np.divide(weighted_sum, weight_sum, out=weighted_sum)
    return plane


def downsample_plane(plane: Float32Array) -> Float32Array:
    """Return the means of 2 x 2 pixels. An odd last row or column is replicated."""
    if plane.shape[0] % 2 or plane.shape[1] % 2:
        plane = np.pad(plane, [(0, extent % 2) for extent in plane.shape], mode="edge")
    rows = plane[::2] + plane[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)


@kernel(fastmath=True)
def _apply_maps(
    blocks: IntArray,
    intensities: Float32Array,
    downsampled: Float32Array,
    weighted_sum: Float32Array,
    weight_sum: Float32Array,
) -> None:
    """Accumulate each map's windowed output in `weighted_sum`, and its window in `weight_sum`.

    `blocks` has the shape (block_count, 6). `intensities`, of shape (block_count, 2), holds each
    block's mean and contrast. The domains are read from `downsampled`, the previous iterate.
    """
    height, width = weighted_sum.shape
    for index in range(len(blocks)):
        row, column, side = blocks[index, _ROW], blocks[index, _COLUMN], blocks[index, _SIDE]
        overlap = int(OVERLAP * side + 0.5)
        window = _make_window(side, overlap)
        mean, contrast = intensities[index, _MEAN], intensities[index, _CONTRAST]
        # Fold the domain's mean into the offset, so that a pixel needs one multiply-add.
        if contrast:
            mean -= contrast * _compute_domain_mean(blocks, index, downsampled)

        # Cover the block and its overlap, clipped to the plane.
        for y in range(max(-overlap, -row), min(side + overlap, height - row)):
            for x in range(max(-overlap, -column), min(side + overlap, width - column)):
                value = mean
                if contrast:
                    value += contrast * _get_domain_pixel(blocks, index, downsampled, y, x)
                weight = window[np.uint64(y + overlap)] * window[np.uint64(x + overlap)]
                weighted_sum[np.uint64(row + y), np.uint64(column + x)] += weight * value
                weight_sum[np.uint64(row + y), np.uint64(column + x)] += weight


@inner
def _make_window(side: int, overlap: int) -> Float32Array:
    """Return a smoothstep window. Small blocks get more weight, since they hold the detail."""
    window = np.empty(side + 2 * overlap, np.float32)
    for index in range(len(window)):
        # The signed distance from the pixel's center to the nearer edge; negative outside.
        distance = min(index - overlap + 0.5, side + overlap - index - 0.5)
        ramp = min(max(0.5 + distance / (2 * OVERLAP * side), 0.0), 1.0)
        window[index] = ramp * ramp * (3 - 2 * ramp) / np.sqrt(side)
    return window


@inner
def _compute_domain_mean(blocks: IntArray, index: int, downsampled: Float32Array) -> float:
    side, total = blocks[index, _SIDE], 0.0
    for y in range(side):
        for x in range(side):
            total += float(_get_domain_pixel(blocks, index, downsampled, y, x))
    return float(total / side**2)


@inner
def _get_domain_pixel(
    blocks: IntArray, index: int, downsampled: Float32Array, y: int, x: int
) -> np.float32:
    """Return the domain pixel for the block's pixel (y, x), clamped to the plane's edges."""
    side, isometry = blocks[index, _SIDE], blocks[index, _ISOMETRY]
    top, left = blocks[index, _DOMAIN_ROW], blocks[index, _DOMAIN_COLUMN]
    y = side - 1 - y if isometry & FLIP_ROWS else y
    x = side - 1 - x if isometry & FLIP_COLUMNS else x
    row = min(max(top + (x if isometry & TRANSPOSE else y), 0), downsampled.shape[0] - 1)
    column = min(max(left + (y if isometry & TRANSPOSE else x), 0), downsampled.shape[1] - 1)
    pixel: np.float32 = downsampled[np.uint64(row), np.uint64(column)]
    return pixel
