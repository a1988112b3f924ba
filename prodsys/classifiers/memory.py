"""The memory register, whose bits conditions read as extra inputs."""

from typing import Any

import numpy as np

from prodsys.core.arrays import FloatRows, Ints
from prodsys.core.errors import ProdsysError, format_count

MAX_MEMORY_BITS = 8


def append_register_bits(rows: FloatRows, registers: Any, bit_count: int) -> FloatRows:
    """Append to each encoded row the `bit_count` bits of its register, least significant first."""
    if not bit_count:
        return rows
    bits = copy_registers(registers, len(rows))[:, None] >> np.arange(bit_count) & 1
    return np.hstack([rows, bits])


def copy_registers(registers: Any, row_count: int) -> Ints:
    """Validate `registers` and return a copy of shape (row_count,). None gives zeros."""
    values = np.zeros(row_count, dtype=np.int64) if registers is None else np.asarray(registers)
    if values.shape != (row_count,) or values.dtype.kind not in "iu":
        raise ProdsysError(
            f"registers must be {format_count(row_count, 'integer')}, "
            f"got {values.dtype} of shape {values.shape}"
        )
    return values.astype(np.int64)
