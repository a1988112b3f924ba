"""Memory allocation and kernel launches on a CUDA device, or in Numba's simulator of one."""

import math
import warnings
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

DeviceArray = Any
Kernel = Any

IS_SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

_BLOCK_SIZE = 128


def launch_kernel(kernel: Kernel, item_count: int, *arguments: Any) -> None:
    """Queue ``kernel(item_count, *arguments)``, which must loop over `iterate_items`."""
    # The simulator starts a Python thread for each CUDA thread, so it gets only a few.
    grid = (3, 1) if IS_SIMULATED else (math.ceil(item_count / _BLOCK_SIZE), _BLOCK_SIZE)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # small images cannot fill the device
        kernel[grid](item_count, *arguments)


@cuda.jit(device=True)
def iterate_items(item_count: int) -> range:
    """Return the indices that the current thread processes."""
    return range(cuda.grid(1), item_count, cuda.gridsize(1))


def allocate_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
    """Return a device array of zeros, without a transfer from the host."""
    array = cuda.device_array(math.prod(shape), dtype)
    launch_kernel(_fill_zeros, array.nbytes // 4, array.view(np.uint32))
    return array.reshape(shape)


def get_free_bytes() -> float:
    """Return the size of the unallocated device memory."""
    return float(cuda.current_context().get_memory_info().free)


def get_multiprocessor_count() -> int:
    """Return the number of streaming multiprocessors."""
    return 1 if IS_SIMULATED else int(cuda.get_current_device().MULTIPROCESSOR_COUNT)


@cuda.jit
def _fill_zeros(count: int, words: DeviceArray) -> None:
    for index in iterate_items(count):
        words[index] = 0
