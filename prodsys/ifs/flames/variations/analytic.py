"""Variations from complex functions, curvilinear coordinates and projective maps.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import e, pi

import numpy as np

from prodsys.ifs.flames.variations.base import (
    VariationInput,
    Vector2,
    Vector3,
    apply_signed_power,
    complex_cos,
    complex_cosh,
    complex_sin,
    complex_sinh,
    compute_norm,
    compute_sign,
    define_variation,
    divide_complex,
    from_polar,
    multiply_complex,
    sample_sign,
    scale_point,
)

_EDISC_DIVISOR = 11.57034632  # flam3's constant, which is about exp(pi)/2


@define_variation(flam3_number=18)
def exponential(p: VariationInput) -> Vector2:
    """Return ``exp(x - 1 + i*pi*y)``."""
    return from_polar(p.w * np.exp(p.x - 1), pi * p.y)


@define_variation(flam3_number=20)
def cosine(p: VariationInput) -> Vector2:
    """Return ``cos(pi*x + i*y)``."""
    return scale_point(p.w, *complex_cos(pi * p.x, p.y))


@define_variation(flam3_number=30)
def perspective(p: VariationInput, angle: float = 0, dist: float = 0) -> Vector2:
    """Tilt the plane about the x axis and view it from the distance `dist`."""
    if not dist:  # as in Fractorium; flam3 divides 0 by 0 if the angle is 0 too
        return 0.0, 0.0
    tilt = angle * pi / 2
    return scale_point(p.w * dist / (dist - p.y * np.sin(tilt)), p.x, p.y * np.cos(tilt))


@define_variation(flam3_number=39)
def curl(p: VariationInput, c1: float = 1, c2: float = 0) -> Vector2:
    """Return ``z / (1 + c1*z + c2*z**2)``."""
    polynomial_x, polynomial_y = multiply_complex((p.x, p.y), (c1 + c2 * p.x, c2 * p.y))
    return divide_complex(scale_point(p.w, p.x, p.y), (1 + polynomial_x, polynomial_y))


@define_variation(flam3_number=55)
def bipolar(p: VariationInput, shift: float = 0) -> Vector2:
    """Convert to bipolar coordinates."""
    angle = (np.arctan2(2 * p.y, p.r2 - 1) - pi * shift) / 2
    wrapped_angle = (angle + pi / 2) % pi - pi / 2
    log_ratio = np.log((p.r2 + 1 + 2 * p.x) / (p.r2 + 1 - 2 * p.x))
    return scale_point(2 * p.w / pi, log_ratio / 4, wrapped_angle)


@define_variation(flam3_number=61)
def edisc(p: VariationInput) -> Vector2:
    """Map elliptic coordinates into a disk."""
    angular, radial = _compute_elliptic_coordinates(p)
    x, y = complex_cosh(angular - pi / 2, radial)
    return scale_point(p.w / _EDISC_DIVISOR, x, compute_sign(-p.y) * y)


@define_variation(flam3_number=62)
def elliptic(p: VariationInput, *, mode: float = 0) -> Vector2:
    """Convert to elliptic coordinates. With `mode` 1, the sign of y is random."""
    angular, radial = _compute_elliptic_coordinates(p)
    sign = sample_sign(p.u) if mode == 1 else -compute_sign(-p.y)
    return scale_point(2 * p.w / pi, angular, sign * radial)


@define_variation(flam3_number=63)
def escher(p: VariationInput, beta: float = 0) -> Vector2:
    """Return ``z**((1 + exp(i*beta)) / 2)``."""
    logarithm, doubled_exponent = (np.log(p.r2) / 2, p.phi), (1 + np.cos(beta), np.sin(beta))
    log_radius, angle = multiply_complex(logarithm, doubled_exponent)
    return from_polar(p.w * np.exp(log_radius / 2), angle / 2)


@define_variation(flam3_number=64)
def foci(p: VariationInput) -> Vector2:
    """Convert from bipolar coordinates."""
    return scale_point(p.w / (np.cosh(p.x) - np.cos(p.y)), np.sinh(p.x), np.sin(p.y))


@define_variation(flam3_number=82)
def exp(p: VariationInput) -> Vector2:
    """Return the complex exponential."""
    return from_polar(p.w * np.exp(p.x), p.y)


@define_variation(flam3_number=83)
def log(p: VariationInput, *, base: float = e) -> Vector2:
    """Return the principal complex logarithm; `base` applies to the real part only."""
    return scale_point(p.w, np.log(p.r2) / 2 / np.log(base), p.phi)


@define_variation(flam3_number=84)
def sin(p: VariationInput) -> Vector2:
    """Return the complex sine."""
    return scale_point(p.w, *complex_sin(p.x, p.y))


@define_variation(flam3_number=85)
def cos(p: VariationInput) -> Vector2:
    """Return the complex cosine."""
    return scale_point(p.w, *complex_cos(p.x, p.y))


@define_variation(flam3_number=86)
def tan(p: VariationInput) -> Vector2:
    """Return the complex tangent."""
    return divide_complex(sin(p), complex_cos(p.x, p.y))


@define_variation(flam3_number=87)
def sec(p: VariationInput) -> Vector2:
    """Return the complex secant."""
    return divide_complex((p.w, 0.0), complex_cos(p.x, p.y))


@define_variation(flam3_number=88)
def csc(p: VariationInput) -> Vector2:
    """Return the complex cosecant."""
    return divide_complex((p.w, 0.0), complex_sin(p.x, p.y))


@define_variation(flam3_number=89)
def cot(p: VariationInput) -> Vector2:
    """Return the complex cotangent."""
    return divide_complex(cos(p), complex_sin(p.x, p.y))


@define_variation(flam3_number=90)
def sinh(p: VariationInput) -> Vector2:
    """Return the complex hyperbolic sine."""
    return scale_point(p.w, *complex_sinh(p.x, p.y))


@define_variation(flam3_number=91)
def cosh(p: VariationInput) -> Vector2:
    """Return the complex hyperbolic cosine."""
    return scale_point(p.w, *complex_cosh(p.x, p.y))


@define_variation(flam3_number=92)
def tanh(p: VariationInput) -> Vector2:
    """Return the complex hyperbolic tangent."""
    return divide_complex(sinh(p), complex_cosh(p.x, p.y))


@define_variation(flam3_number=93)
def sech(p: VariationInput) -> Vector2:
    """Return the complex hyperbolic secant."""
    return divide_complex((p.w, 0.0), complex_cosh(p.x, p.y))


@define_variation(flam3_number=94)
def csch(p: VariationInput) -> Vector2:
    """Return the complex hyperbolic cosecant."""
    return divide_complex((p.w, 0.0), complex_sinh(p.x, p.y))


@define_variation(flam3_number=95)
def coth(p: VariationInput) -> Vector2:
    """Return the conjugate of the complex hyperbolic cotangent, as flam3 does."""
    x, y = divide_complex(cosh(p), complex_sinh(p.x, p.y))
    return x, -y


@define_variation(flam3_number=97)
def flux(p: VariationInput, spread: float = 0) -> Vector2:
    """Return a square root of ``(z + w)/(z - w)``, conjugated and scaled."""
    distance_ratio = compute_norm(p.x + p.w, p.y) / compute_norm(p.x - p.w, p.y)
    subtended_angle = np.arctan2(p.y, p.x - p.w) - np.arctan2(p.y, p.x + p.w)
    return from_polar(p.w * (2 + spread) * np.sqrt(distance_ratio), subtended_angle / 2)


@define_variation(flam3_number=98)
def mobius(
    p: VariationInput,
    re_a: float = 0,
    im_a: float = 0,
    re_b: float = 0,
    im_b: float = 0,
    re_c: float = 0,
    im_c: float = 0,
    re_d: float = 0,
    im_d: float = 0,
) -> Vector2:
    """Return ``(a*z + b)/(c*z + d)``."""
    re_az, im_az = multiply_complex((re_a, im_a), (p.x, p.y))
    re_cz, im_cz = multiply_complex((re_c, im_c), (p.x, p.y))
    numerator = scale_point(p.w, re_az + re_b, im_az + im_b)
    return divide_complex(numerator, (re_cz + re_d, im_cz + im_d))


@define_variation()
def murl(p: VariationInput, c: float = 0.1, power: float = 1) -> Vector2:
    """Return ``(1 + c)*z / (1 + c*z**power)``, with c first divided by ``power - 1``."""
    c = c / (power - 1) if power != 1 else c
    x, y = from_polar(c * p.r2 ** (power / 2), power * p.phi)
    return divide_complex(scale_point(p.w * (c + 1), p.x, p.y), (1 + x, y))


@define_variation()
def murl2(p: VariationInput, c: float = 0.1, power: float = 3) -> Vector2:
    """Return ``z * ((1 + c) / (1 + c*z**power))**(2/power)``."""
    x, y = from_polar(c * p.r2 ** (power / 2), power * p.phi)  # c*z**power
    gain = p.w * (c + 1) ** (2 / power) * ((1 + x) ** 2 + y**2) ** (-1 / power)
    rotation = -2 / power * np.arctan2(y, 1 + x)
    return multiply_complex((p.x, p.y), from_polar(gain, rotation))


@define_variation()
def projective(
    p: VariationInput,
    a: float = 0,
    b: float = 0,
    c: float = 1,
    a1: float = 1,
    b1: float = 0,
    c1: float = 0,
    a2: float = 0,
    b2: float = 1,
    c2: float = 0,
) -> Vector2:
    """Apply the homography with the rows (a1, b1, c1), (a2, b2, c2) and (a, b, c)."""
    gain = p.w / (a * p.x + b * p.y + c)
    return scale_point(gain, a1 * p.x + b1 * p.y + c1, a2 * p.x + b2 * p.y + c2)


@define_variation()
def polynomial(
    p: VariationInput,
    powx: float = 1,
    powy: float = 1,
    lcx: float = 0,
    lcy: float = 0,
    scx: float = 0,
    scy: float = 0,
) -> Vector3:
    """Add a signed power, a linear term and a constant for each coordinate."""
    x, y = apply_signed_power(p.w * p.x, powx), apply_signed_power(p.w * p.y, powy)
    return x + lcx * p.x + scx, y + lcy * p.y + scy, p.w * p.z


@define_variation()
def barycentroid(
    p: VariationInput, a: float = 1, b: float = 0, c: float = 0, d: float = 1
) -> Vector2:
    """Combine each coordinate with the one in the basis (a, b), (c, d)."""
    determinant = a * d - b * c
    u, v = scale_point(1 / determinant, d * p.x - c * p.y, a * p.y - b * p.x)  # by Cramer's rule
    return scale_point(p.w, np.sign(u) * compute_norm(u, p.x), np.sign(v) * compute_norm(v, p.y))


@define_variation()
def rational3(
    p: VariationInput,
    a: float = 0.5,
    b: float = 0,
    c: float = 0,
    d: float = 1,
    e: float = 0,
    f: float = 1,
    g: float = 0,
    h: float = 1,
) -> Vector2:
    """Return (az^3 + bz^2 + cz + d) / (ez^3 + fz^2 + gz + h)."""

    def evaluate_polynomial(*coefficients: float) -> Vector2:
        x, y = 0.0, 0.0
        for coefficient in coefficients:
            x, y = multiply_complex((x, y), (p.x, p.y))
            x += coefficient
        return x, y

    quotient = divide_complex(evaluate_polynomial(a, b, c, d), evaluate_polynomial(e, f, g, h))
    return scale_point(p.w, *quotient)


@define_variation()
def funnel(p: VariationInput, effect: float = 8) -> Vector2:
    """Map each coordinate t to tanh(t)*(sec(t) + effect*pi)."""
    x, y = (np.tanh(t) * (1 / np.cos(t) + effect * pi) for t in (p.x, p.y))
    return scale_point(p.w, x, y)


@define_variation()
def petal(p: VariationInput) -> Vector2:
    """Fold the plane into a petal."""
    x, y = from_polar(np.cos(p.y), p.x)
    return scale_point(p.w * np.cos(p.x), x**3, y**3)


def _compute_elliptic_coordinates(p: VariationInput) -> Vector2:
    """Return flam3's angular and radial coordinates for the foci (-1, 0) and (1, 0).

    The radial one is not the exact acosh: flam3 does not square `semi_major` under the root.
    """
    semi_major = np.maximum((compute_norm(p.x + 1, p.y) + compute_norm(p.x - 1, p.y)) / 2, 1.0)
    angular = np.arctan2(p.x, np.sqrt(np.maximum(semi_major**2 - p.x**2, 0.0)))
    return angular, np.log(semi_major + np.sqrt(semi_major - 1))
