"""Common random numbers for the chaos game, so that sampling noise favours no candidate."""

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ByteArray, FloatArray
from prodsys.core.kernels import kernel

_LEVEL_COUNT = 2**14  # the uniforms are quantized, so that one table lookup gives a map index


class MapSampler:
    """Turns weights into a sequence of `length` map indices, always from the same uniforms."""

    def __init__(self, length: int) -> None:
        self.length = length
        self._levels = np.random.default_rng(0).integers(_LEVEL_COUNT, size=length, dtype=np.uint16)

    def sample_indices(self, weights: FloatArray) -> ByteArray:
        """Return the map index of each step, for `weights` that sum to 1."""
        edges = np.minimum(np.cumsum(weights) * _LEVEL_COUNT + 0.5, _LEVEL_COUNT).astype(int)
        edges[-1] = _LEVEL_COUNT
        table = np.repeat(np.arange(len(weights), dtype=np.uint8), np.diff(edges, prepend=0))
        map_indices = np.empty(self.length, np.uint8)
        _look_up_levels(table, self._levels, map_indices)
        return map_indices


@kernel
def _look_up_levels(table: ByteArray, levels: NDArray[np.uint16], map_indices: ByteArray) -> None:
    """Set `map_indices` to ``table[levels]``, for which NumPy would first widen every index."""
    for step in range(len(levels)):
        map_indices[step] = table[levels[step]]
