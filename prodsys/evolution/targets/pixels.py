"""Pixel grids for targets. Their frame has its origin bottom left, y up, and longer side 1."""

import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from prodsys.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.kernels import kernel
from prodsys.core.systems import System

Scalar = TypeVar("Scalar", bound=np.generic)

_MAX_SCORED_EXTENT = 400  # in pixels; a million points cannot fill a much larger shape
_MAX_COORDINATE = 10**6  # pixels; farther points are clipped


def get_border_pixels(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return the first and last rows and columns of `pixels`, concatenated along axis 0."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def find_bounding_box(mask: BoolArray) -> tuple[slice, ...]:
    """Return the row and column slices that enclose a non-empty `mask`."""
    return tuple(ndimage.find_objects(mask.view(np.uint8))[0])


def measure_extent(mask: BoolArray) -> int:
    """Return the longer side of the bounding box of `mask`, in pixels."""
    return int(max(mask[find_bounding_box(mask)].shape))


def choose_block_size(mask: BoolArray) -> int:
    """Return the factor by which `mask` is downsampled before it is compared with an attractor."""
    return math.ceil(measure_extent(mask) / _MAX_SCORED_EXTENT)


def sum_blocks(pixels: NDArray[Scalar], block_size: int) -> NDArray[Scalar]:
    """Downsample by summing square blocks. For a boolean array the sum is a logical or."""
    for axis in (0, 1):
        starts = np.arange(0, pixels.shape[axis], block_size)
        pixels = np.add.reduceat(pixels, starts, axis, dtype=pixels.dtype)
    return pixels


def resize_array(values: NDArray[Any], shape: Iterable[float]) -> Float32Array:
    """Resample a 2D array to `shape` (rounded) with an antialiased bilinear filter."""
    height, width = (max(1, round(side)) for side in shape)
    picture = Image.fromarray(values.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def sample_planar_points(system: System[Any, Any, Any], count: int) -> FloatArray:
    """Return `count` points of a 2D attractor, shape (count, 2), from a fixed seed."""
    if not hasattr(system, "points"):
        raise ProdsysError(f"this target cannot score a system of kind {system.kind}")
    points: FloatArray = system.points(count, seed=0)
    if points.shape[1] != 2:
        raise ProdsysError("a picture is flat, so it cannot score a system in three dimensions")
    return points


def bin_points(points: FloatArray, shape: tuple[int, ...]) -> tuple[IntArray, int]:
    """Return the histogram of (column, row) `points`, and the number of pixels hit outside it."""
    counts, is_outside = np.zeros(shape, np.int64), np.zeros(len(points), np.bool_)
    _count_points(points, counts, is_outside)
    outside = np.floor(points[is_outside].clip(-_MAX_COORDINATE, _MAX_COORDINATE))
    return counts, len(np.unique(outside[:, 1] * 4 * _MAX_COORDINATE + outside[:, 0]))


@kernel
def _count_points(points: FloatArray, counts: IntArray, is_outside: BoolArray) -> None:
    for index in range(len(points)):
        column, row = points[index, 0], points[index, 1]
        if 0 <= row < counts.shape[0] and 0 <= column < counts.shape[1]:
            counts[int(row), int(column)] += 1
        else:
            is_outside[index] = True


def scale_frame(shape: tuple[int, ...], size: int) -> tuple[int, int]:
    """Return (width, height) with the aspect ratio of `shape` and the longer side `size`."""
    height, width = (max(round(size * side / max(shape)), 1) for side in shape)
    return width, height


def render_in_frame(system: Any, shape: tuple[int, ...], size: int) -> Image.Image:
    """Render the part of `system` that lies in the frame of a picture of `shape`."""
    view = (0, 0, shape[1] / max(shape), shape[0] / max(shape))
    picture: Image.Image = system.render(size=scale_frame(shape, size), seed=0, view=view)
    return picture
