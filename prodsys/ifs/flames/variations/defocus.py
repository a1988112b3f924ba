"""The depth blurs, whose radius grows with the distance from a region that stays in focus.

They differ in the kernel. Those whose name ends in 2 have an elliptical region and an exponent.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from collections.abc import Callable
from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    BUILT_IN_VARIATIONS,
    Variation,
    VariationInput,
    Vector2,
    compute_norm,
    displace_point,
    from_polar,
)
from prodsys.ifs.flames.variations.shapes import sineblur, starblur

_BLUR_DIVISOR = 10  # the plugins' unit for the parameter `blur`
_CIRCLE_DEFAULTS = {"blur": 1, "radius": 1}
_ELLIPSE_DEFAULTS = _CIRCLE_DEFAULTS | {"x0": 0, "y0": 0, "mulx": 1, "muly": 1, "exp": 1}


def _sample_normal(p: VariationInput) -> Vector2:
    """Sample the standard normal distribution in 2D, by the Box-Muller transform."""
    return from_polar(np.sqrt(-2 * np.log(1 - p.u)), tau * p.v)


def _sample_polygon_outline(p: VariationInput, power: float = 5) -> Vector2:
    """Sample the outline of a polygon with `power` sides and inradius 1."""
    angle = tau * p.u
    angle_from_normal = (angle + pi / power) % (tau / power) - pi / power
    return from_polar(1 / np.cos(angle_from_normal), angle)


def _create_depth_blur(
    sample_kernel: Callable[..., Vector2], region_defaults: dict[str, int], axis_power: float = 1
) -> Variation:
    """Return a variation; the region's semi-axes are `mulx` and `muly` to `axis_power`."""
    kernel_defaults = Variation.from_function(sample_kernel).defaults

    def blur_point(
        p: VariationInput,
        blur: float,
        radius: float,
        x0: float = 0,
        y0: float = 0,
        mulx: float = 1,
        muly: float = 1,
        exp: float = 1,
        **kernel_parameters: float,
    ) -> Vector2:
        distance = compute_norm((p.x - x0) / mulx**axis_power, (p.y - y0) / muly**axis_power)
        size = np.where(distance > radius, blur / _BLUR_DIVISOR * (distance - radius) ** exp, 0.0)
        dx, dy = sample_kernel(p._replace(w=1.0), **kernel_parameters)
        return displace_point(p, size * dx, size * dy)

    return Variation(blur_point, {**kernel_defaults, **region_defaults})


BUILT_IN_VARIATIONS.update(
    depth_blur=_create_depth_blur(starblur, _CIRCLE_DEFAULTS),
    depth_blur2=_create_depth_blur(starblur, _ELLIPSE_DEFAULTS),
    depth_gaussian=_create_depth_blur(_sample_normal, _CIRCLE_DEFAULTS),
    depth_gaussian2=_create_depth_blur(_sample_normal, _ELLIPSE_DEFAULTS, axis_power=-2),
    depth_ngon=_create_depth_blur(_sample_polygon_outline, _CIRCLE_DEFAULTS),
    depth_sine=_create_depth_blur(sineblur, _CIRCLE_DEFAULTS),
    depth_sine2=_create_depth_blur(sineblur, _ELLIPSE_DEFAULTS),
)
