"""The frames of an IFS animation: growth, turntable or morph.

The `options` of each function are those of `IFS.render`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from prodsys.core.errors import ProdsysError
from prodsys.graphics.animation import (
    compute_morph_fraction,
    compute_turntable_cameras,
    render_frames,
    render_round_trip,
)
from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.style import DEFAULT_MARGIN
from prodsys.ifs.system import IFS

_FRAME_WORKERS = 1  # frames are scheduled serially, as each render is threaded
_MIN_HALF_EXTENT = 1e-9  # keeps the view of a single point from being empty


def render_growth(system: IFS, frame_count: int, **options: Any) -> Iterator[Image.Image]:
    """Yield the Hutchinson iterates after 0, 1, 2, ... steps."""

    def render_frame(steps: int) -> Image.Image:
        return system.render(steps=steps, **options)

    return render_frames(render_frame, range(frame_count), _FRAME_WORKERS)


def render_turntable(system: IFS, frame_count: int, **options: Any) -> Iterator[Image.Image]:
    """Yield one revolution about the vertical axis through the mean point, at a fixed scale."""
    if system.dimensions != 3:
        raise ProdsysError("animate=turntable needs a 3D system; use animate=growth or morph_to")
    framing = {name: options.pop(name, None) for name in ("camera", "margin", "view")}
    style, attractor = system.style.with_options(**framing), system.create_attractor()
    cameras = compute_turntable_cameras(style.camera, frame_count)

    # The view must hold the hull as every camera sees it.
    center = attractor.game.mean_point
    hull = attractor.visible_hull[:, :3] - center
    projected = np.concatenate([hull @ compute_view_rotation(camera)[:2].T for camera in cameras])
    low, high = projected.min(axis=0), projected.max(axis=0)
    swept_box = np.array([low - _MIN_HALF_EXTENT, high + _MIN_HALF_EXTENT])
    margin = DEFAULT_MARGIN if style.margin is None and not style.view else style.margin

    def render_frame(camera: tuple[float, float]) -> Image.Image:
        view = style.view or (swept_box + compute_view_rotation(camera)[:2] @ center).ravel()
        return system.render(camera=camera, view=view, margin=margin, **options)

    return render_frames(render_frame, cameras, _FRAME_WORKERS)


def render_morph(
    system: IFS, other: IFS, frame_count: int, **options: Any
) -> Iterator[Image.Image]:
    """Yield a loop from `system` to `other` and back, with cosine easing."""

    def render_frame(phase: float) -> Image.Image:
        return system.blend(other, compute_morph_fraction(phase)).render(**options)

    return render_round_trip(render_frame, frame_count, _FRAME_WORKERS)
