"""Growth and turntable frames of geometry, rendered in one fixed layout."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image

from prodsys.core.arrays import FloatArray
from prodsys.graphics.animation import compute_turntable_cameras, render_frames
from prodsys.graphics.bounds import measure_geometry
from prodsys.graphics.camera import Camera, compute_view_rotation
from prodsys.graphics.geometry import Geometry, transform_geometry
from prodsys.graphics.layout import fit_layout
from prodsys.graphics.raster.rendering import rasterize_geometry
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import Size, Style


def render_growth(
    frames: Sequence[Callable[[], Geometry]], size: Size, style: Style
) -> Iterator[Image.Image]:
    """Render the geometry that each of `frames` computes, without holding them all in memory.

    The last frame determines the line widths, and the viewport contains every frame.
    """
    layout = fit_layout(lambda: (frame() for frame in frames), size, style, reference=frames[-1]())
    return render_frames(lambda frame: rasterize_geometry([frame()], layout, 1), frames)


def render_turntable(
    geometry: Geometry, frame_count: int, size: Size, style: Style
) -> Iterator[Image.Image]:
    """Render one shaded revolution from the style's camera, about `look_at` if it is set."""
    cameras = compute_turntable_cameras((0, 0), frame_count)
    turns = [compute_view_rotation(camera) for camera in cameras]
    world_box = measure_geometry([geometry], np.eye(3)).world_box
    style = SceneStyle.from_style(style)
    # The axis of revolution is moved to the y axis.
    pivot = np.multiply(style.look_at, (1, 0, 1)) if style.look_at else _choose_pivot(world_box)
    style = style.replace(look_at=style.look_at and (0, style.look_at[1], 0))
    centered = transform_geometry(geometry, np.eye(3), -pivot)

    def iter_turned_copies() -> Iterator[Geometry]:
        return (transform_geometry(centered, turn, np.zeros(3)) for turn in turns)

    # The layout must contain every turned copy. A frame then turns the camera instead.
    layout = fit_layout(iter_turned_copies, size, style, force_shading=True, reference=centered)
    layout = layout._replace(statistics=layout.statistics._replace(world_box=world_box - pivot))

    def render_frame(turn: FloatArray) -> Image.Image:
        rotation, target, distance = layout.camera
        camera = Camera(rotation @ turn, target @ turn, distance)
        return rasterize_geometry([centered], layout._replace(camera=camera), 1)

    return render_frames(render_frame, turns)


def _choose_pivot(box: FloatArray) -> FloatArray:
    """Return the origin (a plant's root), or the centre of `box` if the origin is far from it."""
    center: FloatArray = box.mean(axis=0) * (1, 0, 1)
    is_off_center = np.abs(center).max() > 0.25 * np.ptp(box[:, ::2], axis=0).max()
    return center if is_off_center else np.zeros(3)
