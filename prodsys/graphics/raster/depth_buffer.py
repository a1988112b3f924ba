"""The z-buffer and G-buffer of the camera, which also serve as shadow maps.

Buffer coordinates are column, row and depth, all at one scale. They are an affine image of the
world; a perspective camera divides column and row afterwards.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray
from prodsys.core.kernels import inner
from prodsys.graphics.layout import Layout
from prodsys.graphics.vectors import Vector, as_vector, normalize

MAX_MATERIALS = 2**16  # a G-buffer entry stores the material index in 16 bits
MIN_DIVISOR = 1e-4  # the near plane, as a fraction of the distance to the image plane


class Lens(NamedTuple):
    """The perspective division of a buffer."""

    column: float  # of the optical axis
    row: float
    depth: float  # of the image plane
    inverse_distance: float  # from the eye to the image plane; 0 is orthographic


ORTHOGRAPHIC_LENS = Lens(0.0, 0.0, 0.0, 0.0)


class DepthBuffer(NamedTuple):
    """A reversed z-buffer: depth increases toward the viewer, and 0 is empty."""

    projection: FloatArray  # (3, 4): world to buffer coordinates
    lens: Lens
    depths: Float32Array  # (rows, columns)
    surfaces: IntArray  # the G-buffer of `pack_surface`; empty in a shadow map
    supersampling: int  # samples along the side of a pixel


def build_projection(rotation: FloatArray, origin: Iterable[float], scale: float) -> FloatArray:
    """Return the map (3, 4) to buffer coordinates; `origin` is the far top left corner, rotated."""
    matrix = np.column_stack([rotation, -np.array(origin)])
    projection: FloatArray = matrix * [[scale], [-scale], [scale]]
    return projection


def build_camera_projection(
    layout: Layout, supersampling: int, top: int
) -> tuple[FloatArray, Lens]:
    """Return the projection and the lens of a buffer that starts at the pixel row `top`."""
    viewport = layout.viewport
    rotation, target, distance = layout.camera
    center, radius = layout.bounding_sphere
    origin = (viewport.left, viewport.top - top / viewport.scale, rotation[2] @ center - radius)
    scale = viewport.scale * supersampling
    projection = build_projection(rotation, origin, scale)
    return projection, Lens(*as_vector(projection @ [*target, 1]), float(1 / (distance * scale)))


@inner
def compute_divisor(lens: Lens, depth: float) -> float:
    """Return the homogeneous coordinate w: 1 in the image plane and 0 at the eye."""
    return 1 - (depth - lens.depth) * lens.inverse_distance


@inner
def unproject_sample(lens: Lens, column: float, row: float, depth: float) -> Vector:
    """Return the point at `depth` that projects to `column` and `row`."""
    shrinkage = (depth - lens.depth) * lens.inverse_distance
    return column - (column - lens.column) * shrinkage, row - (row - lens.row) * shrinkage, depth


@inner
def compute_eye_direction(lens: Lens, column: float, row: float) -> Vector:
    """Return the unit vector toward the eye along the ray through `column` and `row`."""
    factor = lens.inverse_distance
    if not factor:
        return 0.0, 0.0, 1.0
    return normalize(((lens.column - column) * factor, (lens.row - row) * factor, 1.0))


@inner
def get_sample_range(low: float, high: float, count: int) -> tuple[int, int]:
    """Return the start and end of the samples below `count` with centres in ``[low, high]``."""
    limit = float(count)
    return math.ceil(min(max(low - 0.5, 0.0), limit)), int(min(max(high + 0.5, 0.0), limit))


@inner
def pack_surface(material: int, normal: Vector, albedo: int) -> int:
    """Pack a material index, a unit normal and the RGB of a packed colour into 64 bits."""
    x, y, z = normal
    direction = int(x * 127 + 128.5) | int(y * 127 + 128.5) << 8 | int(z * 127 + 128.5) << 16
    return material << 48 | direction << 24 | albedo & 0xFFFFFF


@inner
def get_material(surface: int) -> int:
    """Return the material index of a G-buffer entry."""
    return surface >> 48 & 0xFFFF


@inner
def get_normal(surface: int) -> Vector:
    """Return the normal of a G-buffer entry, whose length is 1 within 1%."""
    x, y, z = surface >> 24 & 255, surface >> 32 & 255, surface >> 40 & 255
    return (x - 128) * (1 / 127), (y - 128) * (1 / 127), (z - 128) * (1 / 127)


@inner
def get_albedo(surface: int) -> Vector:
    """Return the sRGB albedo of a G-buffer entry, from 0 to 255."""
    return float(surface & 255), float(surface >> 8 & 255), float(surface >> 16 & 255)
