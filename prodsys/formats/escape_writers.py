"""The export of an escape-time system as a zoom animation."""

import math
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from PIL import Image

from prodsys.core.errors import ProdsysError
from prodsys.core.randomness import resolve_seed
from prodsys.core.validation import check_choice
from prodsys.escape import EscapeTime
from prodsys.graphics.animation import (
    ANIMATION_SUFFIXES,
    DEFAULT_FRAME_COUNT,
    DEFAULT_FRAME_SIZE,
    render_frames,
    save_animation,
    validate_frame_count,
)
from prodsys.graphics.style import Size

_FRAMES_PER_DOUBLING = 4
_MAX_DEFAULT_FRAME_COUNT = 240
_FRAME_SECONDS, _LAST_FRAME_SECONDS = 0.06, 1.5


def _export_zoom(
    system: EscapeTime,
    path: Path,
    *,
    size: Size | None = None,
    animate: str = "zoom",
    frames: int | None = None,
    fps: float | None = None,
    seed: int | None = None,
    antialias: bool | None = None,
    **options: Any,
) -> None:
    """Zoom at a constant rate from 1 to the system's own frame, about its center."""
    check_choice("animation", animate, ["zoom"])
    system, seed = system.replace(**options), resolve_seed(seed)
    depth = system.location.compute_depth(system.style)
    if depth < math.log10(2):
        raise ProdsysError("a zoom animation needs a center and a zoom of at least 2 to end at")
    size = system.location.compute_size(DEFAULT_FRAME_SIZE) if size is None else size
    if frames is None:
        frames = round(_FRAMES_PER_DOUBLING * depth / math.log10(2))
        frames = min(max(frames, DEFAULT_FRAME_COUNT), _MAX_DEFAULT_FRAME_COUNT)
    last_index = validate_frame_count(frames, size, path) - 1

    def render_frame(index: int) -> Image.Image:
        zoom = 10 ** Decimal(depth * index / last_index) if index < last_index else None
        return system.render(size, zoom=zoom, seed=seed, antialias=antialias)

    last_frame = render_frame(last_index)  # first, since the deepest is the one that can fail
    images = chain(render_frames(render_frame, range(last_index)), [last_frame])
    save_animation(images, path, [_FRAME_SECONDS] * last_index + [_LAST_FRAME_SECONDS], fps)


WRITERS = dict.fromkeys(ANIMATION_SUFFIXES, _export_zoom)
