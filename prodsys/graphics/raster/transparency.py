"""Stochastic transparency (Enderton et al., 2010): a surface covers a random part of each pixel.

The part is stratified, so one surface covers `opacity` of a pixel's samples to within one sample.
Different surfaces cover independent parts, so that n layers transmit ``(1 - opacity) ** n``.
"""

import math

import numpy as np

from prodsys.core.arrays import IntArray
from prodsys.core.kernels import inner
from prodsys.core.randomness import sample_uniform_at
from prodsys.graphics.geometry import Mesh

_STRIDES = (7, 11, 13, 17, 19, 23, 29, 31)  # coprime to every number of samples per pixel


def generate_surface_ids(mesh: Mesh, seed: int) -> IntArray:
    """Return for each vertex of `mesh` a random integer that its connected component shares."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    starts, ends = mesh.triangles[:, :2].ravel(), mesh.triangles[:, 1:].ravel()
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(mesh.vertices),) * 2)
    count, labels = csgraph.connected_components(graph, directed=False)
    return np.asarray(np.random.default_rng(seed).integers(2**62, size=count)[labels])


@inner
def is_masked(opacity: float, supersampling: int, row: int, column: int, surface_id: int) -> bool:
    """Return whether the surface with `surface_id` leaves the sample at `row` and `column` open."""
    if opacity >= 1:
        return False
    pixel_index = row // supersampling << 32 | column // supersampling
    # The thresholds of a pixel are evenly spaced, with a random order and a random shift.
    shift = sample_uniform_at(surface_id, pixel_index) * len(_STRIDES)
    stride = _STRIDES[int(shift)]
    sample_index = row % supersampling * supersampling + column % supersampling
    threshold = stride * sample_index / (supersampling * supersampling) + shift
    return bool(threshold - math.floor(threshold) >= opacity)
