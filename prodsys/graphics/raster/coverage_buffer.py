"""A buffer for antialiasing, with a coverage bitmask per pixel.

Each pixel has 31 samples, one bit each. Shapes are combined by bitwise OR, so joins have no seams
and any number of subpixel segments sum to the correct coverage. The buffer has shape
(height, width, 4): the mask and the colour of the top layer, then the mask and the mean colour of
all lower layers. For a single colour it has shape (height, width, 1) and holds only the mask.
"""

import numpy as np
from numpy.typing import NDArray

from prodsys.core.kernels import inner, kernel
from prodsys.graphics.raster.pixels import PackedColors, average_colors, composite_over

Masks = NDArray[np.uint32]

TOP_MASK, TOP_COLOR, _LOWER_MASK, _LOWER_COLOR = range(4)  # indices along the buffer's last axis

SAMPLE_COUNT = 31
PADDED_SAMPLE_COUNT = 32  # a multiple of the SIMD width; the extra sample has no bit
FULL_MASK = 2**SAMPLE_COUNT - 1

# The samples form a lattice on a grid of 31 by 31 cells. No two share a row, a column or a
# diagonal, so edges in these directions get all 32 coverage levels.
_LATTICE_STEP = 12  # in columns per row
_LATTICE_OFFSET = 21  # the column of the sample in row 0
_SAMPLE_ROWS = np.arange(PADDED_SAMPLE_COUNT)
_SAMPLE_COLUMNS = (_SAMPLE_ROWS * _LATTICE_STEP + _LATTICE_OFFSET) % SAMPLE_COUNT
SAMPLE_X = (_SAMPLE_COLUMNS + 0.5).astype(np.float32) / SAMPLE_COUNT
SAMPLE_Y = (_SAMPLE_ROWS + 0.5).astype(np.float32) / SAMPLE_COUNT
SAMPLE_BITS = ((1 << _SAMPLE_ROWS) & FULL_MASK).astype(np.uint32)


@inner
def add_coverage(coverage: Masks, row: int, column: int, mask: int, color: int) -> None:
    """Add the samples of `mask` to the top layer of a pixel.

    If the top layer's colour differs from `color`, it is first merged into the lower layer.
    """
    if coverage.shape[2] > 1 and mask and coverage[row, column, TOP_COLOR] != color:
        top_mask, lower_mask = coverage[row, column, TOP_MASK], coverage[row, column, _LOWER_MASK]
        # Each colour is weighted by its samples that remain visible.
        if top_mask:
            coverage[row, column, _LOWER_COLOR] = average_colors(
                coverage[row, column, TOP_COLOR],
                _count_bits(top_mask & ~mask),
                coverage[row, column, _LOWER_COLOR],
                _count_bits(lower_mask & ~top_mask & ~mask),
            )
        coverage[row, column, TOP_MASK], coverage[row, column, TOP_COLOR] = 0, color
        coverage[row, column, _LOWER_MASK] = top_mask | lower_mask
    coverage[row, column, TOP_MASK] |= mask


@kernel
def resolve_coverage(coverage: Masks, uniform_color: int, background: int) -> PackedColors:
    """Composite `coverage` over `background` into pixels of shape (height, width).

    `uniform_color` is the colour of a buffer that holds only masks.
    """
    pixels = np.empty(coverage.shape[:2], np.uint32)
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            mask, color = coverage[row, column, TOP_MASK], uniform_color
            if coverage.shape[2] > 1 and mask:
                lower_mask = coverage[row, column, _LOWER_MASK] & ~mask
                color = average_colors(
                    coverage[row, column, TOP_COLOR],
                    _count_bits(mask),
                    coverage[row, column, _LOWER_COLOR],
                    _count_bits(lower_mask),
                )
                mask |= lower_mask
            fraction = _count_bits(mask) / SAMPLE_COUNT
            pixels[row, column] = (
                composite_over(color, fraction, background) if mask else background
            )
    return pixels


@inner
def _count_bits(bits: int) -> int:
    """Return the population count of a 32-bit integer."""
    bits = np.int64(bits)  # type: ignore[assignment]
    # Sum the bits in groups of 2, 4 and 8; the multiplication then adds the four bytes.
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 255
