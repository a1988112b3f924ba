"""Variations that set the color coordinate from the position, or z from the color.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    VariationInput,
    VariationOutput,
    Vector3,
    define_variation,
    rotate_point,
    scale_point,
    scale_point3d,
)

_FALLBACK_SCALE = 1e-5  # replaces a `scale` of 0


@define_variation()
def dc_linear(
    p: VariationInput, offset: float = 0, angle: float = 0.3, scale: float = 0.8
) -> VariationOutput:
    """Apply `linear`, and color the sum so far with stripes."""
    x, y = scale_point(p.w, p.x, p.y)
    total_x, total_y = p.total
    position, _ = rotate_point(-angle, total_x + x, total_y + y)
    stripe_phase = abs((position + offset) / (scale or _FALLBACK_SCALE) + 1) / 2
    return VariationOutput(x, y, color=stripe_phase % 1)


@define_variation()
def dc_ztransl(
    p: VariationInput,
    x0: float = 0,
    x1: float = 1,
    factor: float = 1,
    overwrite: float = 1,
    clamp: float = 0,
) -> Vector3:
    """Set or scale z by the position of the color coordinate between x0 and x1."""
    level = factor * (p.color - min(x0, x1)) / (abs(x1 - x0) or EPSILON)
    level = np.clip(level, 0.0, 1.0) if clamp else level
    return scale_point3d(p.w, p.x, p.y, level if overwrite else level * p.z)


@define_variation()
def dc_bubble(
    p: VariationInput, centerx: float = 0, centery: float = 0, scale: float = 1, invert: float = 1
) -> VariationOutput:
    """Apply `bubble`, and color the sum so far with rings. `invert` makes z a paraboloid."""
    divisor = p.r2 / 4 + 1
    x, y = scale_point(p.w / divisor, p.x, p.y)
    z = (2 * divisor if invert else 2 * p.w / divisor) - p.w
    total_x, total_y = p.total
    squared_radius = (total_x + x + centerx) ** 2 + (total_y + y + centery) ** 2
    return VariationOutput(x, y, z, color=squared_radius / abs(scale or _FALLBACK_SCALE) % 1)
