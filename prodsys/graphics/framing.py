"""Positioning of the camera so that the geometry fills the image."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.graphics.bounds import GeometryStatistics, create_empty_box, expand_box, iter_points
from prodsys.graphics.camera import Camera
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import DEFAULT_MARGIN, Size, View, as_size

_FOREGROUND_FRACTION = 0.06  # of the drawing's height: the ground that is visible below it


def fit_camera(
    iter_chunks: Callable[[], Iterable[Geometry]],
    statistics: GeometryStatistics,
    rotation: FloatArray,
    size: Size,
    style: SceneStyle,
) -> tuple[Camera, FloatArray]:
    """Return the camera and the box (2, 3) of the projected points that the image must contain.

    `statistics` must have been measured with `rotation`.
    """
    rotated_box = statistics.camera_box

    def iter_all_points() -> Iterator[FloatArray]:
        return (points for chunk in iter_chunks() for points in iter_points(chunk) if len(points))

    target = np.array(style.look_at) if style.look_at else rotated_box.mean(axis=0) @ rotation
    camera, box = Camera(rotation, target), rotated_box.copy()
    if style.camera_distance:
        camera = camera._replace(distance=style.camera_distance)
        if box[0, 2] >= camera.position @ rotation[2]:
            raise EvaluationError("the drawing is behind the camera: check look_at and camera")
    elif style.field_of_view:
        distance = _fit_distance(iter_all_points(), camera, size, style)
        # The points lack the thickness of lines, which could otherwise enclose the eye.
        radius = (statistics.width_unit or 0) * statistics.padding_width / 2
        distance += radius * math.hypot(1, 1 / _compute_half_tangent(style))
        camera = camera._replace(distance=distance)
        box = create_empty_box()
        for points in iter_all_points():
            expand_box(box, camera.project_points(points), np.eye(3))
    if style.ground:
        box[0, 1] -= _FOREGROUND_FRACTION * (box[1, 1] - box[0, 1])
    if style.look_at:
        center = rotation @ target
        box = center + np.abs(box - center).max(axis=0) * [[-1], [1]]
    return camera, box


def _fit_distance(
    point_arrays: Iterable[FloatArray], camera: Camera, size: Size, style: SceneStyle
) -> float:
    """Return the least distance at which all points lie in the field of view, inside the margin."""
    sides = np.array(as_size(size))
    margin = DEFAULT_MARGIN if style.margin is None else style.margin
    x_slope, y_slope = _compute_half_tangent(style) * (sides / sides.min() - 2 * margin)
    distance = front = extent = 0.0
    for points in point_arrays:
        x, y, z = camera.rotation @ points.T - (camera.rotation @ camera.target)[:, None]
        distance = max(distance, (z + np.maximum(abs(x) / x_slope, abs(y) / y_slope)).max())
        front, extent = max(front, z.max()), max(extent, abs(z).max())
    # A point on the optical axis is in view at any distance, but must not touch the eye.
    return float(max(distance, front + 0.2 * extent)) or 1.0


def compute_lens_view(camera: Camera, style: SceneStyle) -> View:
    """Return the square of the image plane that the `field_of_view` of `style` covers."""
    x, y, _ = (camera.rotation @ camera.target).tolist()
    radius = camera.distance * _compute_half_tangent(style)
    return View(x - radius, y - radius, x + radius, y + radius)


def _compute_half_tangent(style: SceneStyle) -> float:
    return math.tan(math.radians(style.field_of_view or 0) / 2)
