"""Bounding boxes and line statistics, measured in one pass over chunks of geometry."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.core.kernels import kernel
from prodsys.graphics.geometry import Geometry, Instances

_MAX_COORDINATE = 1e150  # larger coordinates overflow when a length is squared
_BATCH_POINTS = 1 << 16
_MAX_EXACT_POINTS = 1 << 16  # a larger group of instances is measured at its extreme vertices
_MIN_APPROXIMATED_INSTANCES = 256
_SUPPORT_DIRECTIONS = np.array([*itertools.product((-1.0, 0.0, 1.0), repeat=3)])


class GeometryStatistics(NamedTuple):
    """The measurements that a layout needs. A box has shape (2, 3): minimum and maximum."""

    world_box: FloatArray
    camera_box: FloatArray
    segment_count: int
    vertex_count: int  # of the polygons and of all instances
    total_length: float
    mean_width: float  # weighted by segment length
    max_width: float
    width_unit: float | None
    uniform_color: int | None  # the palette index, if all primitives are segments of one colour
    has_instances: bool

    @property
    def padding_width(self) -> float:
        """The line width that the boxes lack. Meshes have none, as their vertices are measured."""
        return 0.0 if self.has_instances and not self.segment_count else self.max_width

    @property
    def has_uniform_width(self) -> bool:
        """Whether all segments have nearly the same width."""
        return self.mean_width > 0.99 * self.max_width

    @property
    def is_planar(self) -> bool:
        """Whether the geometry lies in a plane of constant z."""
        extent = self.world_box[1] - self.world_box[0]
        return bool(extent[2] <= 1e-6 * extent.max())


def measure_geometry(chunks: Iterable[Geometry], view_rotation: FloatArray) -> GeometryStatistics:
    """Measure `chunks` in world and camera coordinates.

    Raises
    ------
    EvaluationError
        If the geometry is empty, invisible or not finite.
    """
    world_box, camera_box, totals = create_empty_box(), create_empty_box(), np.zeros(3)
    segment_count = vertex_count = 0
    colors: set[int] = set()
    is_finite, has_instances, width_unit = True, False, None
    for chunk in chunks:
        for points in iter_points(chunk):
            expand_box(world_box, points, np.eye(3))
            expand_box(camera_box, points, view_rotation)
        _accumulate_lengths(totals, chunk.segments, chunk.widths)
        segment_count += len(chunk.segments)
        vertex_count += len(chunk.vertices)
        if len(chunk.colors):
            colors |= {int(chunk.colors.min()), int(chunk.colors.max())}
        is_finite &= bool(np.isfinite(chunk.vertices).all())
        for group in chunk.instances:
            has_instances |= bool(len(group.transforms))
            vertex_count += len(group.transforms) * len(group.mesh.vertices)
            is_finite &= bool(np.isfinite(group.transforms.sum() + group.mesh.vertices.sum()))
        width_unit = chunk.width_unit
    length, area, max_width = totals.tolist()
    if not segment_count + vertex_count:
        raise EvaluationError("there is nothing to draw: the geometry has no segments or polygons")
    if not (is_finite and math.isfinite(length + area) and abs(world_box).max() < _MAX_COORDINATE):
        raise EvaluationError(
            "the geometry has a point or a width that is infinite or not a number"
        )
    if not (max_width or vertex_count):
        raise EvaluationError("there is nothing to draw: every segment has a width of 0")
    max_width = max_width or 1.0
    return GeometryStatistics(
        world_box,
        camera_box,
        segment_count,
        vertex_count,
        total_length=length,
        mean_width=area / length if area else max_width,
        max_width=max_width,
        width_unit=width_unit,
        uniform_color=colors.pop() if len(colors) == 1 and not vertex_count else None,
        has_instances=has_instances,
    )


def create_empty_box() -> FloatArray:
    """Return a box of shape (2, 3) that contains no point."""
    return np.array([[_MAX_COORDINATE] * 3, [-_MAX_COORDINATE] * 3])


def iter_points(geometry: Geometry) -> Iterator[FloatArray]:
    """Yield arrays (n, 3) of points whose convex hull is that of `geometry`, without widths."""
    yield geometry.segments.reshape(-1, 3)
    yield geometry.vertices
    for group in geometry.instances:
        vertices = _select_hull_vertices(group)
        homogeneous = np.column_stack([vertices, np.ones(len(vertices))])
        batch_size = _BATCH_POINTS // max(len(vertices), 1) + 1
        for start in range(0, len(group.transforms), batch_size):
            columns = group.transforms[start : start + batch_size].transpose(2, 0, 1)
            yield (homogeneous @ columns.reshape(4, -1)).reshape(-1, 3)


def _select_hull_vertices(group: Instances) -> FloatArray:
    """Return the mesh's vertices or, in a large group, its extreme ones in 26 directions."""
    vertices, count = group.mesh.vertices, len(group.transforms)
    if count * len(vertices) <= _MAX_EXACT_POINTS or count < _MIN_APPROXIMATED_INSTANCES:
        return vertices
    normalized = vertices / np.maximum(np.ptp(vertices, axis=0), 1e-300)
    extremes: FloatArray = vertices[np.unique((normalized @ _SUPPORT_DIRECTIONS.T).argmax(axis=0))]
    return extremes


@kernel(fastmath=True)
def expand_box(box: FloatArray, points: FloatArray, rotation: FloatArray) -> None:
    """Expand `box` in place to contain `points` (n, 3) after `rotation`."""
    (left, bottom, back), (right, top, front) = box[0], box[1]
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation[0], rotation[1], rotation[2]
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        x, y, z = xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z
        left, bottom, back = min(left, x), min(bottom, y), min(back, z)
        right, top, front = max(right, x), max(top, y), max(front, z)
    box[0, 0], box[0, 1], box[0, 2] = left, bottom, back
    box[1, 0], box[1, 1], box[1, 2] = right, top, front


@kernel
def _accumulate_lengths(totals: FloatArray, segments: FloatArray, widths: Float32Array) -> None:
    """Update `totals`: the sum of lengths, the sum of length times width, the maximum width."""
    length, area, max_width = totals[0], totals[1], totals[2]
    for index in range(len(segments)):
        squared_length = 0.0
        for axis in range(3):
            squared_length += (segments[index, 1, axis] - segments[index, 0, axis]) ** 2
        width = abs(widths[index])
        length += math.sqrt(squared_length)
        area += math.sqrt(squared_length) * width
        max_width = max(max_width, width)
    totals[0], totals[1], totals[2] = length, area, max_width
