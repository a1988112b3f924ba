"""Pictures of any system within a time budget, encoded for the page."""

import base64
import io
from typing import Any

from PIL import Image

DRAFT_FLAME_QUALITY = 4
_INTERIM_FLAME_QUALITY = 15
_MAX_FLAME_QUALITY = 300


def render_preview(
    system: Any, size: int | tuple[int, int], seed: int = 1, **options: Any
) -> Image.Image:
    """Render `system` quickly, at the cost of noise or aliasing. `options` take precedence."""
    drafts: dict[str, Any] = {}
    if system.kind == "flame":
        drafts = _get_flame_options(system, DRAFT_FLAME_QUALITY) | {"supersample": 1}
    elif system.kind == "escape":
        drafts = {"antialias": False}
    elif system.kind == "lsystem":
        drafts = {"renderer": "builtin", "samples": 4}
    image: Image.Image = system.render(size=size, seed=seed, **drafts | options)
    return image


def list_refinements(system: Any) -> list[dict[str, Any]]:
    """Return the options of ``render`` for each pass that follows the preview."""
    if system.kind != "flame":
        return [{}]
    qualities = (_INTERIM_FLAME_QUALITY, _MAX_FLAME_QUALITY)
    return [_get_flame_options(system, quality) for quality in qualities]


def _get_flame_options(flame: Any, max_points_per_pixel: float) -> dict[str, Any]:
    return {"quality": min(flame.settings.quality, max_points_per_pixel / 4**flame.settings.zoom)}


def encode_image(image: Image.Image) -> str:
    """Return `image` as a data URL: a JPEG, which is the fastest to encode, unless it has alpha."""
    buffer = io.BytesIO()
    if image.has_transparency_data:
        image.save(buffer, image_format := "png", compress_level=1)
    else:
        image.convert("RGB").save(buffer, image_format := "jpeg", quality=93, subsampling=0)
    return f"data:image/{image_format};base64,{base64.b64encode(buffer.getvalue()).decode()}"
