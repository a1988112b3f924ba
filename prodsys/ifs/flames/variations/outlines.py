"""Variations that are defined by a closed curve in polar coordinates.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from collections.abc import Callable, Mapping
from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Function,
    Scalar,
    VariationInput,
    Vector2,
    compute_sign,
    define_variation,
    from_polar,
    scale_point,
    select_point,
)

# The mean, amplitude and frequency of the cosine factors in the cannabis curve's polar equation.
_CANNABIS_FACTORS = [(1, 0.9, 8), (1, 0.1, 24), (0.9, 0.1, 200)]
_HEART_MAX_DEGREES = 60  # the range of the parameter t of each half of the heart

# The weight of each of four curves, followed by that curve's parameters.
_OUTLINE_DEFAULTS = {
    **{"hypergon": 1, "hypergon_n": 4, "hypergon_r": 1},
    **{"star": 0, "star_n": 5, "star_slope": 2},
    **{"lituus": 0, "lituus_a": 1},
    **{"super": 0, "super_m": 1, "super_n1": 1, "super_n2": 1, "super_n3": 1},
}


def _define_faber_variation(**defaults: float) -> Callable[[Function], Function]:
    """Define one of Michael Faber's w, x, y and z under its name in Chaotica."""
    return define_variation(defaults=defaults | _OUTLINE_DEFAULTS)


def _compute_outline_radius(angle: Scalar, outline: Mapping[str, float]) -> Scalar:
    """Return the weighted sum of a hyperbolic polygon, a star, a lituus and a superformula.

    Each is the radius of a curve at the polar `angle`. `outline` has the keys of
    `_OUTLINE_DEFAULTS`.
    """

    def fold_into_sector(count: float) -> Scalar:
        """Return the angle from the bisector of the nearest of `count` equal sectors."""
        return abs(abs(angle) % (tau / count) - pi / count)

    radius: Scalar = 0.0
    if weight := outline["hypergon"]:
        # Intersect the ray with a side: a circle that is orthogonal to the unit circle.
        cosine = np.cos(fold_into_sector(outline["hypergon_n"]))
        distance = np.hypot(1, outline["hypergon_r"]) * cosine
        radius += weight * np.where(distance > 1, distance - np.sqrt(distance**2 - 1), 1.0)
    if weight := outline["star"]:
        # Intersect the ray with a straight edge.
        offset, slope = fold_into_sector(outline["star_n"]), np.tan(outline["star_slope"])
        radius += weight * abs(slope / (np.sin(offset) + slope * np.cos(offset)))
    if weight := outline["lituus"]:
        radius += weight * (angle / pi + 1) ** -outline["lituus_a"]
    if weight := outline["super"]:
        cosine, sine = from_polar(1.0, angle * outline["super_m"] / 4)
        total = abs(cosine) ** outline["super_n2"] + abs(sine) ** outline["super_n3"]
        radius += weight * total ** (-1 / (outline["super_n1"] + EPSILON))
    return radius


@_define_faber_variation(angle=0)
def faber_w(p: VariationInput, angle: float, **outline: float) -> Vector2:
    """Rotate the interior of the outline within it."""
    rotated = (p.phi + angle + pi) % tau - pi
    before, after = (_compute_outline_radius(each, outline) for each in (p.phi, rotated))
    inside = from_polar(p.r * after / before, rotated)
    return scale_point(p.w, *select_point(p.r <= before, inside, (p.x, p.y)))


@_define_faber_variation()
def faber_x(p: VariationInput, **outline: float) -> Vector2:
    """Open a hole with the outline's shape, and preserve area."""
    return from_polar(p.w * np.sqrt(p.r2 + _compute_outline_radius(p.phi, outline) ** 2), p.phi)


@_define_faber_variation()
def faber_y(p: VariationInput, **outline: float) -> Vector2:
    """Invert the plane in the outline."""
    return scale_point(p.w * _compute_outline_radius(p.phi, outline) ** 2 / p.r2, p.x, p.y)


@_define_faber_variation()
def faber_z(p: VariationInput, **outline: float) -> Vector2:
    """Add the outline's radius to that of the point."""
    return from_polar(p.w * (p.r + _compute_outline_radius(p.phi, outline)), p.phi)


@define_variation()
def cannabiscurve_wf(p: VariationInput, filled: float = 1) -> Vector2:
    """Project onto a seven-lobed leaf, or sample a ray of its interior."""
    radius = p.w * (1 + np.sin(p.theta)) * (p.u if filled == 1 else 1)
    for mean, amplitude, frequency in _CANNABIS_FACTORS:
        radius = radius * (mean + amplitude * np.cos(frequency * p.theta))
    return from_polar(radius, -p.theta)


@define_variation()
def heart_wf(
    p: VariationInput,
    scale_x: float = 1,
    scale_t: float = 1,
    shift_t: float = 0,
    scale_r_left: float = 1,
    scale_r_right: float = 1,
) -> Vector2:
    """Map circles about the origin to hearts. As in JWildfire, `scale_t` has no effect.

    For t in degrees and ``bulge = t*(40 - t)``, the right half of the heart is the curve
    ``((bulge + 1200)*sin(t), -(bulge + 400)*cos(t)) / 1000``.
    """
    rate = np.where(p.theta < 0, scale_r_left, scale_r_right)
    t = np.minimum(_HEART_MAX_DEGREES / pi * rate * abs(p.theta) - shift_t, _HEART_MAX_DEGREES)
    cosine, sine = from_polar(p.w * p.r / 1000, t * (pi / 180))
    bulge = t * (40 - t)
    return compute_sign(p.theta) * scale_x * (bulge + 1200) * sine, -(bulge + 400) * cosine
