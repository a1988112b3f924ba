"""Variations that act in bipolar or elliptic coordinates with the foci (-1, 0) and (1, 0).

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    Vector2,
    complex_cosh,
    compute_norm,
    compute_sign,
    define_variation,
    from_polar,
    sample_root_angle,
    sample_sign,
    scale_point,
    to_sign,
)


@define_variation()
def btransform(
    p: VariationInput, rotate: float = 0, power: float = 1, move: float = 0, split: float = 0
) -> Vector2:
    """Take a random root in bipolar coordinates, and translate them."""
    radial, angle = _to_bipolar(p)
    radial = radial / power + move + compute_sign(p.x) * split
    return _from_bipolar(p.w, radial, sample_root_angle(angle + rotate, power, p.u))


@define_variation()
def bmod(p: VariationInput, radius: float = 1, distance: float = 0) -> Vector2:
    """Shift the bipolar radial coordinate cyclically within `radius`."""
    radial, angle = _to_bipolar(p)
    shifted = np.fmod(radial + radius + distance * radius, 2 * radius) - radius
    return _from_bipolar(p.w, np.where(abs(radial) < radius, shifted, radial), angle)


@define_variation()
def bcollide(p: VariationInput, num: float = 1, a: float = 0) -> Vector2:
    """Shift alternate sectors of the bipolar angle in opposite directions."""
    radial, angle = _to_bipolar(p)
    return _from_bipolar(p.w, radial, _shift_sectors(angle, num, a))


@define_variation()
def collideoscope(p: VariationInput, a: float = 0.2, num: float = 1) -> Vector2:
    """Shift alternate sectors of the polar angle in opposite directions."""
    return from_polar(p.w * p.r, compute_sign(p.phi) * _shift_sectors(abs(p.phi), num, a))


@define_variation()
def ecollide(p: VariationInput, num: float = 1, a: float = 0) -> Vector2:
    """Shift alternate sectors of the elliptic angle in opposite directions."""
    radial, angle = _to_elliptic(p.x, p.y)
    return _from_elliptic(p.w, radial, compute_sign(angle) * _shift_sectors(abs(angle), num, a))


@define_variation()
def ejulia(p: VariationInput, power: float = 2) -> Vector2:
    """Take a random root in elliptic coordinates, after an inversion if `power` is negative."""
    radial, angle = _to_elliptic(*scale_point(1 / p.r2 if power < 0 else 1.0, p.x, p.y))
    return _from_elliptic(p.w, radial / power, sample_root_angle(angle, power, p.u))


@define_variation()
def emod(p: VariationInput, radius: float = 1, distance: float = 0) -> Vector2:
    """Shift the elliptic radial coordinate cyclically within `radius`."""
    radial, angle = _to_elliptic(p.x, p.y)
    side = compute_sign(angle) * radius
    shifted = np.fmod(radial + side * (1 + distance), 2 * radius) - side
    return _from_elliptic(p.w, np.where(radial < radius, shifted, radial), angle)


@define_variation()
def emotion(p: VariationInput, move: float = 0, rotate: float = 0) -> Vector2:
    """Move the point along its hyperbola, and then along its ellipse."""
    radial, angle = _to_elliptic(p.x, p.y)
    radial = radial - compute_sign(angle) * move
    return _from_elliptic(p.w, abs(radial), compute_sign(radial) * angle + rotate)


@define_variation()
def epush(p: VariationInput, push: float = 0, dist: float = 1, rotate: float = 0) -> Vector2:
    """Scale and translate the elliptic coordinates."""
    radial, angle = _to_elliptic(p.x, p.y)
    return _from_elliptic(p.w, radial * dist + push, angle + rotate)


@define_variation()
def erotate(p: VariationInput, rotate: float = 0) -> Vector2:
    """Move the point along its ellipse."""
    return epush(p, rotate=rotate)


@define_variation()
def escale(p: VariationInput, scale: float = 1, angle: float = 0) -> Vector2:
    """Scale both elliptic coordinates; `angle` moves the branch cut."""
    radial, old_angle = _to_elliptic(p.x, p.y)
    new_angle = scale * (np.fmod(old_angle + pi + angle, tau) - pi) - angle
    return _from_elliptic(p.w, scale * radial, new_angle)


@define_variation(defaults={"in": 0, "out": 0})  # `in` is a Python keyword
def bswirl(p: VariationInput, **rates: float) -> Vector2:
    """Twist the bipolar angle by ``out*radial + in/radial``."""
    radial, angle = _to_bipolar(p)
    return _from_bipolar(p.w, radial, angle + rates["out"] * radial + rates["in"] / radial)


@define_variation(defaults={"in": 1.2, "out": 0.2})
def eswirl(p: VariationInput, **rates: float) -> Vector2:
    """Twist the elliptic angle by ``out*radial + in/radial``."""
    radial, angle = _to_elliptic(p.x, p.y)
    return _from_elliptic(p.w, radial, angle + rates["out"] * radial + rates["in"] / radial)


@define_variation()
def acosech(p: VariationInput) -> Vector2:
    """Return the elliptic coordinates of 1/z, with a random sign."""
    radial, angle = _to_elliptic(p.x / p.r2, -p.y / p.r2)
    return scale_point(2 * p.w / pi * sample_sign(p.u), angle, radial)


def _to_bipolar(p: VariationInput) -> Vector2:
    """Return the log ratio of the distances to the foci, and the angle that they subtend."""
    radial = np.log((p.r2 + 1 + 2 * p.x) / (p.r2 + 1 - 2 * p.x)) / 2
    return radial, pi - np.arctan2(p.y, p.x + 1) - np.arctan2(p.y, 1 - p.x)


def _from_bipolar(weight: float, radial: Scalar, angle: Scalar) -> Vector2:
    return scale_point(weight / (np.cosh(radial) - np.cos(angle)), np.sinh(radial), np.sin(angle))


def _to_elliptic(x: Scalar, y: Scalar) -> Vector2:
    """Return acosh(x + iy)."""
    semi_major = np.maximum((compute_norm(x + 1, y) + compute_norm(x - 1, y)) / 2, 1.0)
    angle = compute_sign(y) * np.arccos(np.clip(x / semi_major, -1.0, 1.0))
    return np.log(semi_major + np.sqrt(semi_major**2 - 1)), angle


def _from_elliptic(weight: float, radial: Scalar, angle: Scalar) -> Vector2:
    return scale_point(weight, *complex_cosh(radial, angle))


def _shift_sectors(angle: Scalar, count: float, fraction: float) -> Scalar:
    """Shift `angle` cyclically within its sector of size pi/count; odd sectors move backward."""
    size = pi / count
    index = np.floor(angle / size)
    shift = to_sign(is_negative=index % 2) * fraction * size
    return index * size + np.fmod(angle + shift, size)
