"""An approximate feature transform, several times as fast as SciPy's exact one.

It is a vector distance transform: two raster scans propagate each pixel's offset to its neighbours.
"""

import numpy as np

from prodsys.core.arrays import BoolArray, Int32Array
from prodsys.core.kernels import kernel

_FAR_OFFSET = 9999  # pixels; beyond any grid


def find_nearest_pixels(mask: BoolArray) -> tuple[Int32Array, Int32Array]:
    """Return the row and the column offset from each pixel to a nearest true pixel of `mask`."""
    row_offsets = ~mask * np.int32(_FAR_OFFSET)
    column_offsets = np.zeros_like(row_offsets)
    for direction in (1, -1):
        _sweep_offsets(row_offsets, column_offsets, direction)
    return row_offsets, column_offsets


@kernel
def _sweep_offsets(row_offsets: Int32Array, column_offsets: Int32Array, direction: int) -> None:
    """Scan in raster order, or in reverse, and adopt any nearer pixel of two scanned neighbours."""
    rows, columns = row_offsets.shape
    for row in range(1, rows):
        i = row if direction > 0 else rows - 1 - row
        for column in range(1, columns):
            j = column if direction > 0 else columns - 1 - column
            best_squared = row_offsets[i, j] ** 2 + column_offsets[i, j] ** 2
            if best_squared <= 1:
                continue
            for di, dj in ((-direction, 0), (0, -direction)):
                row_offset = row_offsets[i + di, j + dj] + di
                column_offset = column_offsets[i + di, j + dj] + dj
                squared = row_offset**2 + column_offset**2
                if squared < best_squared:
                    best_squared = squared
                    row_offsets[i, j], column_offsets[i, j] = row_offset, column_offset
