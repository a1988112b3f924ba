"""Variations that sample a shape or add noise.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Stage,
    VariationInput,
    Vector2,
    define_variation,
    from_polar,
    multiply_complex,
    scale_point,
)

_MIN_LOG_ARGUMENT = 1e-31  # keeps the logarithm in `twintrian` finite


@define_variation(flam3_number=31)
def noise(p: VariationInput) -> Vector2:
    """Multiply componentwise by a `blur` sample."""
    x, y = from_polar(p.w * p.u, tau * p.v)
    return p.x * x, p.y * y


@define_variation(flam3_number=34, is_additive=True)
def blur(p: VariationInput) -> Vector2:
    """Sample the unit disk with a uniform radius and angle."""
    return from_polar(p.w * p.u, tau * p.v)


@define_variation(flam3_number=35, is_additive=True)
def gaussian_blur(p: VariationInput) -> Vector2:
    """Sample a disk with an approximately normal radius."""
    return from_polar(p.w * p.gaussian, tau * p.v)


@define_variation(flam3_number=36)
def radial_blur(p: VariationInput, angle: float = 0) -> Vector2:
    """Return the displacement of a random zoom and rotation about the origin."""
    zoom, spin = from_polar(p.w * p.gaussian, angle * pi / 2)
    return multiply_complex((p.x, p.y), (np.cos(spin) + zoom - 1, np.sin(spin)))


@define_variation(flam3_number=37, is_additive=True)
def pie(
    p: VariationInput, slices: float = 6, rotation: float = 0, thickness: float = 0.5
) -> Vector2:
    """Sample `slices` sectors of the unit disk."""
    position = np.trunc(p.v * slices + 0.5) + p.q * thickness
    return from_polar(p.w * p.u, rotation + tau * position / slices)


@define_variation(flam3_number=41, is_additive=True)
def arch(p: VariationInput) -> Vector2:
    """Sample the curve ``(sin(t), sin(t)*tan(t))``."""
    angle = pi * p.w * p.u
    return scale_point(p.w * np.sin(angle), 1.0, np.tan(angle))


@define_variation(flam3_number=43, is_additive=True)
def square(p: VariationInput) -> Vector2:
    """Sample the unit square centered on the origin."""
    return scale_point(p.w, p.u - 0.5, p.v - 0.5)


@define_variation(flam3_number=44)
def rays(p: VariationInput) -> Vector2:
    """Scale ``(cos(x), sin(y))`` by the tangent of a random angle."""
    gain = p.w**2 * np.tan(pi * p.w * p.u) / (p.r2 + EPSILON)
    return scale_point(gain, np.cos(p.x), np.sin(p.y))


@define_variation(flam3_number=45)
def blade(p: VariationInput) -> Vector2:
    """Sample an arc whose radius is proportional to x."""
    x, y = from_polar(p.w * p.x, p.w * p.r * p.u)
    return x + y, x - y


@define_variation(flam3_number=47)
def twintrian(p: VariationInput) -> Vector2:
    """Sample a logarithmic curve scaled by x."""
    cosine, sine = from_polar(1.0, p.w * p.r * p.u)
    log_term = np.log(np.maximum(sine**2, _MIN_LOG_ARGUMENT)) / np.log(10) + cosine
    return scale_point(p.w * p.x, log_term, log_term - pi * sine)


@define_variation(flam3_number=53)
def parabola(p: VariationInput, height: float = 0, width: float = 0) -> Vector2:
    """Sample a box whose sides depend on the radius."""
    return scale_point(p.w, height * p.u * np.sin(p.r) ** 2, width * p.v * np.cos(p.r))


@define_variation(flam3_number=67, stage=Stage.PRE, is_additive=True)
def pre_blur(p: VariationInput) -> Vector2:
    """Add a `gaussian_blur` sample to the input of the other variations."""
    return gaussian_blur(p)
