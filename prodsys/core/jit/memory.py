"""Allocation of arrays for vectorized kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE_BYTES = 64


def allocate_aligned(row_count: int, column_count: int, dtype: DTypeLike = float) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no SIMD vector spans two lines."""
    size = row_count * column_count
    buffer = np.zeros(size + _CACHE_LINE_BYTES, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(row_count, column_count)
