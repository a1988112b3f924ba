"""Type aliases for NumPy arrays.

The ``*Array`` aliases state only a dtype. `Floats`, `Ints`, `FloatRows` and `IntRows` also state
the number of dimensions, so they can annotate the fields and method arguments of a `Compiled`
class, where they denote C-contiguous vectors and matrices.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
ByteArray = NDArray[np.uint8]
IntArray = NDArray[np.int64]
Int32Array = NDArray[np.int32]
FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
ComplexArray = NDArray[np.complex128]


class ArrayLayout(NamedTuple):
    """The dtype name and dimension count of a C-contiguous array."""

    dtype: str
    ndim: int


Floats = Annotated[FloatArray, ArrayLayout("float64", 1)]
Ints = Annotated[IntArray, ArrayLayout("int64", 1)]
FloatRows = Annotated[FloatArray, ArrayLayout("float64", 2)]
IntRows = Annotated[IntArray, ArrayLayout("int64", 2)]
