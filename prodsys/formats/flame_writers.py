"""Export of a flame as an animation, a 16-bit image or XML."""

from pathlib import Path
from typing import Any

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.core.randomness import resolve_seed
from prodsys.core.validation import check_choice, check_real
from prodsys.formats.flam3.writer import write_flame
from prodsys.graphics.animation import (
    ANIMATION_SUFFIXES,
    DEFAULT_FRAME_SIZE,
    save_animation,
    validate_frame_count,
)
from prodsys.graphics.images import SUFFIXES_16_BIT, save_16_bit_image
from prodsys.graphics.palettes import BLACK
from prodsys.graphics.style import Size, as_size
from prodsys.ifs.flames import Flame
from prodsys.ifs.flames.animation import FlameAnimation

_DEFAULT_FRAME_COUNT = 120
_FRAME_SECONDS = 1 / 30
_MAX_MOTION_BLUR = 4  # in frames


def _export_animation(
    flame: Flame,
    path: Path,
    *,
    size: Size | None = None,
    animate: str | None = None,
    morph_to: Flame | None = None,
    frames: int = _DEFAULT_FRAME_COUNT,
    fps: float | None = None,
    motion_blur: float = 0,
    seed: int | None = None,
    device: str = "cpu",
    **options: Any,
) -> None:
    check_choice("animation", animate or "loop", ["loop", "transition"])
    if morph_to is None and animate == "transition":
        raise ProdsysError("animate=transition needs morph_to, the flame at which it ends")
    if morph_to is not None:
        if not isinstance(morph_to, Flame):
            raise ProdsysError(f"morph_to must be a flame, got {type(morph_to).__name__}")
        morph_to = morph_to.replace(**options)
    flame = flame.replace(**options)
    size = _fit_frame_size(*flame.settings.size) if size is None else size
    frame_count = validate_frame_count(frames, size, path)
    motion_blur = check_real("motion_blur", motion_blur, 0, _MAX_MOTION_BLUR)
    animation = FlameAnimation(
        flame, as_size(size), frame_count, motion_blur, resolve_seed(seed), device
    )
    if morph_to is None:
        images = animation.render_loop()
    else:
        images = animation.render_morph(morph_to, is_round_trip=animate != "transition")
    save_animation(images, path, _FRAME_SECONDS, fps)


def _fit_frame_size(width: int, height: int) -> tuple[int, int]:
    """Scale a size to that of a default frame. Video encoders need even sides."""
    half_width, half_height = (
        max(round(DEFAULT_FRAME_SIZE / 2 * side / max(width, height)), 1)
        for side in (width, height)
    )
    return 2 * half_width, 2 * half_height


def _export_16_bit_image(
    flame: Flame,
    path: Path,
    *,
    size: Size | None = None,
    seed: int | None = None,
    device: str = "cpu",
    **options: Any,
) -> None:
    if device != "cpu":
        raise ProdsysError(f"bit_depth=16 needs device='cpu', got {device!r}")
    flame, seed = flame.replace(**options), resolve_seed(seed)
    renderer = flame.create_renderer(size, seed, device)
    pixels = renderer.render_pixels(flame.style.background or BLACK, None, np.uint16)
    save_16_bit_image(pixels, path, flame.to_text(), seed, flame.style.dpi)


WRITERS = {
    **dict.fromkeys([".flame", ".flam3"], write_flame),
    **dict.fromkeys(ANIMATION_SUFFIXES, _export_animation),
    **dict.fromkeys(SUFFIXES_16_BIT, _export_16_bit_image),
}
