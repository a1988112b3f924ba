"""A mask at one resolution, laid out for kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray
from prodsys.core.kernels import inner


class MaskGrid(NamedTuple):
    """Pixels with y up and an empty border: column = x*scale + left, row = y*scale + bottom."""

    mask: BoolArray
    nearest: NDArray[np.int16]  # (rows, columns, 2): row and column of the nearest foreground pixel
    scale: float
    left: float
    bottom: float


@inner
def clamp_index(position: float, length: int) -> np.uint32:
    """Return the index of the cell that contains `position`, clamped to [0, length)."""
    return np.uint32(min(max(int(position), 0), length - 1))
