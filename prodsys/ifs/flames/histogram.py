"""The flame histogram, in two levels so that plotting a point touches only 8 bytes.

A *cell* packs the red, green, blue and alpha sums of a bin into the 16-bit fields of a uint64. It
is moved to the bin's float64 *sums* before it overflows. Points whose visibility is not 1 go to the
sums directly. All terms are integers or short floats, so the totals do not depend on their order.
"""

import mmap
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.jit.memory import allocate_aligned
from prodsys.core.jit.vector_math import Real
from prodsys.core.kernels import inner

CellArray = NDArray[np.uint64]

CELL_BYTES = 8
SUM_BYTES = 32  # of a bin's four sums
FIELD_BITS = 16
FIELD_TOP_BITS = np.uint64(0x8000_8000_8000_8000)

_LINEAR_SUBDIVISIONS = 16  # color table entries per palette entry


class FlameHistogram(NamedTuple):
    """A horizontal strip of the histogram."""

    cells: CellArray  # (rows * width,)
    sums: FloatArray  # (rows * width, 4): an opaque point adds 255 to alpha
    width: int
    height: int
    top: int  # index of the first row in the whole histogram

    @classmethod
    def allocate(cls, width: int, height: int, top: int, is_dense: bool) -> Self:
        """Return an empty histogram; `is_dense` says that most of its sums will be written."""
        bin_count = width * height
        if is_dense:
            sums = allocate_aligned(bin_count, 4)
        else:
            # A page takes memory once it is written. NumPy would request huge pages, nearly all of
            # which hold some bin whose cell overflows, so this maps small ones.
            pages = mmap.mmap(-1, bin_count * SUM_BYTES, access=mmap.ACCESS_COPY)
            sums = np.frombuffer(pages).reshape(bin_count, 4)
        return cls(np.zeros(bin_count, np.uint64), sums, width, height, top)

    def unpack_cells(self, bins: slice) -> FloatArray:
        """Return the fields of the cells of `bins`, with shape (n, 4)."""
        return self.cells[bins].view(np.uint16).reshape(-1, 4).astype(np.float64)


def build_color_table(colors: FloatArray, palette_mode: str) -> CellArray:
    """Return `colors` (256, 4) as cells: premultiplied, interpolated, and floored as in flam3.

    An extra last entry is 0, so that an invisible point can be plotted without a branch.
    """
    alphas = np.minimum(colors[:, 3:], 255)
    entries = np.hstack([np.minimum(colors[:, :3] * (alphas / 255), 255), alphas])
    if palette_mode == "linear":
        positions = (np.arange(len(colors) * _LINEAR_SUBDIVISIONS) + 0.5) / _LINEAR_SUBDIVISIONS
        entries = np.transpose([np.interp(positions, range(len(colors)), c) for c in entries.T])
    fields = np.vstack([entries, np.zeros(4)]).round(9).astype(np.uint64)
    return np.asarray(fields @ (1 << FIELD_BITS * np.arange(4, dtype=np.uint64)))


@inner
def get_field(cell: np.uint64, channel: int) -> float:
    """Return one of the four sums in `cell`."""
    return float(np.int32(cell >> np.uint64(FIELD_BITS * channel) & np.uint64(0xFFFF)))


@inner
def add_cell(sums: FloatArray, index: int | np.uint32, cell: np.uint64, weight: float) -> None:
    """Add `weight` times the fields of `cell` to ``sums[index]``."""
    for channel in range(4):
        sums[index, channel] += weight * get_field(cell, channel)


@inner
def find_bin(histogram: FlameHistogram, x: Real, y: Real) -> np.int32:
    """Return the index of the bin at column `x` and row `y`, or -1 outside of the strip."""
    real = type(x)
    _, _, width, height, top = histogram
    if (x >= real(0)) & (x < real(width)) & (y >= real(top)) & (y < real(top + height)):
        return np.int32((np.int32(y) - top) * width + np.int32(x))
    return np.int32(-1)


@inner
def find_color(color_table: CellArray, color: Real) -> np.int32:
    """Return the color table index of a color coordinate, which is clamped to [0, 1]."""
    real, size = type(color), len(color_table) - 1
    position, last = color * real(size), real(size - 1)
    return np.int32(last if position > last else position if position > real(0) else real(0))


def merge_rows(histograms: Sequence[FlameHistogram], first_row: int, row_count: int) -> FloatArray:
    """Return the totals of some rows over `histograms`, with shape (row_count, width, 4)."""
    width = histograms[0].width
    bins = slice(first_row * width, (first_row + row_count) * width)
    totals = histograms[0].unpack_cells(bins)
    for histogram in histograms[1:]:
        totals += histogram.unpack_cells(bins)
    for histogram in histograms:
        totals += histogram.sums[bins]
    return totals.reshape(row_count, width, 4)
