"""Variations that scale a point along its ray from the origin.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.core.validation import check_integer
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    compute_norm,
    define_variation,
    from_polar,
    keep_if,
    rotate_point,
    scale_point,
    scale_point3d,
    select_point,
)

_MAX_STAR_SIDES = 50  # the loop over them is unrolled


@define_variation(flam3_number=0)
def linear(p: VariationInput) -> Vector2:
    """Return the point unchanged."""
    return scale_point(p.w, p.x, p.y)


@define_variation(flam3_number=2)
def spherical(p: VariationInput) -> Vector2:
    """Invert in the unit circle."""
    return scale_point(p.w / (p.r2 + EPSILON), p.x, p.y)


@define_variation(flam3_number=16)
def fisheye(p: VariationInput) -> Vector2:
    """Apply `eyefish` and swap the axes."""
    return scale_point(2 * p.w / (p.r + 1), p.y, p.x)


@define_variation(flam3_number=21)
def rings(p: VariationInput) -> Vector2:
    """Wrap the radius into rings whose width depends on the coefficient e; swap the axes."""
    half_width = p.affine.e**2 + EPSILON
    radius = np.fmod(p.r + half_width, 2 * half_width) - half_width + p.r * (1 - half_width)
    return scale_point(p.w * radius / p.r, p.y, p.x)


@define_variation(flam3_number=23)
def blob(p: VariationInput, low: float = 0, high: float = 1, waves: float = 1) -> Vector2:
    """Modulate the radius with a sinusoid of the angle."""
    gain = low + (high - low) * (1 + np.sin(waves * p.theta)) / 2
    return scale_point(p.w * gain, p.x, p.y)


@define_variation(flam3_number=26)
def rings2(p: VariationInput, val: float = 0) -> Vector2:
    """Wrap the radius into rings of width ``2*val**2``."""
    return scale_point(p.w * compute_ring_radius(p.r, val) / p.r, p.x, p.y)


@define_variation(flam3_number=27)
def eyefish(p: VariationInput) -> Vector2:
    """Map the plane into the disk of radius 2."""
    return scale_point(2 * p.w / (p.r + 1), p.x, p.y)


@define_variation(flam3_number=28)
def bubble(p: VariationInput) -> Vector3:
    """Apply the inverse stereographic projection onto a sphere."""
    gain = 4 * p.w / (p.r2 + 4)
    return gain * p.x, gain * p.y, 2 * gain - p.w


@define_variation(flam3_number=38)
def ngon(
    p: VariationInput, sides: float = 5, power: float = 3, circle: float = 1, corners: float = 2
) -> Vector2:
    """Invert in a regular polygon."""
    sector = tau / sides
    angle = p.phi % sector
    centered_angle = angle - keep_if(angle > sector / 2, sector)
    amplitude = corners * (1 / (np.cos(centered_angle) + EPSILON) - 1) + circle
    return scale_point(p.w * amplitude / (p.r**power + EPSILON), p.x, p.y)


@define_variation(flam3_number=48)
def cross(p: VariationInput) -> Vector2:
    """Divide by ``abs(x**2 - y**2)``, which diverges on the diagonals."""
    return scale_point(p.w / np.sqrt((p.x**2 - p.y**2) ** 2 + EPSILON), p.x, p.y)


@define_variation(flam3_number=50)
def super_shape(
    p: VariationInput,
    rnd: float = 0,
    m: float = 0,
    n1: float = 1,
    n2: float = 1,
    n3: float = 1,
    holes: float = 0,
) -> Vector2:
    """Scale the radius by the superformula."""
    cosine, sine = from_polar(1.0, (m * p.phi + pi) / 4)
    shape_radius = (abs(cosine) ** n2 + abs(sine) ** n3) ** (-1 / n1)
    noise_fraction = min(max(rnd, 0), 1)
    radius = noise_fraction * p.u + (1 - noise_fraction) * p.r - holes
    return scale_point(p.w * radius * shape_radius / p.r, p.x, p.y)


@define_variation(flam3_number=51)
def flower(p: VariationInput, petals: float = 0, holes: float = 0) -> Vector2:
    """Sample the interior of a rose curve along the point's ray."""
    return scale_point(p.w * (p.u - holes) * np.cos(petals * p.phi) / p.r, p.x, p.y)


@define_variation(flam3_number=52)
def conic(p: VariationInput, eccentricity: float = 1, holes: float = 0) -> Vector2:
    """Sample the interior of a conic section along the point's ray."""
    return scale_point(p.w * (p.u - holes) * eccentricity / (p.r + eccentricity * p.x), p.x, p.y)


@define_variation(flam3_number=66)
def loonie(p: VariationInput) -> Vector2:
    """Map the disk of radius w onto itself with the radius reversed."""
    squared_gain = 1 + keep_if(p.r2 < p.w**2, p.w**2 / p.r2 - 2)  # inside, (w**2 - r**2) / r**2
    return scale_point(p.w * np.sqrt(squared_gain), p.x, p.y)


@define_variation(flam3_number=72)
def scry(p: VariationInput) -> Vector2:
    """Divide by ``r*(r**2 + 1/w)``."""
    return scale_point(1 / (p.r * (p.r2 + 1 / (p.w + EPSILON))), p.x, p.y)


@define_variation()
def hemisphere(p: VariationInput) -> Vector3:
    """Apply the central projection onto a hemisphere."""
    return scale_point3d(p.w / np.sqrt(p.r2 + 1), p.x, p.y, 1.0)


@define_variation()
def twoface(p: VariationInput) -> Vector2:
    """Apply `spherical` where x is positive, and `linear` elsewhere."""
    return scale_point(p.w * np.where(p.x > 0, 1 / p.r2, 1.0), p.x, p.y)


@define_variation()
def ovoid(p: VariationInput, x: float = 1, y: float = 1) -> Vector2:
    """Apply `spherical` with a factor for each axis."""
    return scale_point(p.w / (p.r2 + EPSILON), x * p.x, y * p.y)


@define_variation()
def loonie2(
    p: VariationInput, sides: float = 4, star: float = 0.15, circle: float = 0.25
) -> Vector2:
    """Apply `loonie` to a blend of a star polygon and a circle."""
    norm = _compute_star_norm(p, sides, star, circle)
    stretch = np.sqrt(p.w**2 / norm**2 - 1)
    gain = np.where(abs(norm) < abs(p.w), stretch, 1.0)
    if sides <= 2:  # then the norm can be negative
        gain = np.where(norm < 0, 1 / stretch, gain)
    return scale_point(p.w * gain, p.x, p.y)


@define_variation()
def loonie3(p: VariationInput) -> Vector2:
    """Apply `loonie` to the disk of diameter w that touches the y axis from the right."""
    is_inside = p.r2 < abs(p.w) * p.x
    diameter = p.r2 / p.x  # of the circle through the point that touches the y axis
    return select_point(is_inside, loonie(p._replace(r2=diameter**2)), linear(p))


@define_variation()
def scry2(p: VariationInput, sides: float = 4, star: float = 0, circle: float = 0) -> Vector2:
    """Apply `scry` to the shape of `loonie2`."""
    norm = _compute_star_norm(p, sides, star, circle)
    signed_square = norm * (norm if sides > 2 else abs(norm))
    return scry(p._replace(r=norm, r2=signed_square))


@define_variation()
def cardioid(p: VariationInput, a: float = 1) -> Vector2:
    """Open a hole with `a` lobes around the origin."""
    return from_polar(p.w * np.sqrt(p.r2 + np.sin(a * p.phi) + 1), p.phi)


@define_variation()
def circus(p: VariationInput, scale: float = 1) -> Vector2:
    """Multiply the unit disk by `scale`, and divide its exterior by `scale`."""
    return scale_point(p.w * np.where(p.r2 <= 1, scale, 1 / scale), p.x, p.y)


@define_variation()
def mcarpet(
    p: VariationInput, x: float = 1, y: float = 0.75, twist: float = 0.5, tilt: float = -0.25
) -> Vector2:
    """Add a stretched `bubble` to the Hénon map."""
    bubble_x, bubble_y, _ = bubble(p)
    henon_x, henon_y = p.w * (1 - twist * p.x**2 + p.y), p.w * tilt * p.x
    return x * bubble_x + henon_x, y * bubble_y + henon_y


@define_variation()
def hole(p: VariationInput, a: float = 1, inside: float = 0) -> Vector2:
    """Open a spiral hole around the origin, or map the plane into it."""
    spiral = (p.phi / pi + 1) ** a
    radius = p.w * spiral / (p.r + spiral) if inside else p.w * p.r + spiral
    return from_polar(radius, p.phi)


@define_variation()
def inkdrop(p: VariationInput, r: float = 0.5, x: float = 0, y: float = 0) -> Vector2:
    """Insert a disk of radius `r` at (x, y), preserving area."""
    stretch = np.sqrt(1 + r**2 / ((p.x - x) ** 2 + (p.y - y) ** 2))
    return scale_point(p.w, x + stretch * (p.x - x), y + stretch * (p.y - y))


@define_variation()
def glynnsim1(
    p: VariationInput,
    radius: float = 1,
    radius1: float = 0.1,
    phi1: float = 110,
    thickness: float = 0.1,
    pow: float = 1.5,
    contrast: float = 0.5,
) -> Vector2:
    """Invert the exterior of a circle at random, and map its interior to a ring on it."""
    x, y = _invert_at_random(p, radius, contrast, pow)
    center_x, center_y = from_polar(radius, np.radians(phi1))
    dx, dy = from_polar(radius1 * (thickness + (1 - thickness) * p.v), tau * p.q)
    is_inside = (p.r < radius) | (compute_norm(x - center_x, y - center_y) < radius1)
    return scale_point(p.w, *select_point(is_inside, (center_x + dx, center_y + dy), (x, y)))


@define_variation()
def glynnsim2(
    p: VariationInput,
    radius: float = 1,
    thickness: float = 0.1,
    contrast: float = 0.5,
    pow: float = 1.5,
    phi1: float = 110,
    phi2: float = 150,
) -> Vector2:
    """Invert the exterior of a circle at random, and map its interior to an arc."""
    outer = radius + thickness
    arc_radius = outer - (outer - radius**2 / outer) * p.v
    arc = from_polar(arc_radius, pi / 180 * (phi1 + (phi2 - phi1) * p.q))
    exterior = _invert_at_random(p, radius, contrast, pow)
    return scale_point(p.w, *select_point(p.r < radius, arc, exterior))


@define_variation()
def glynnsim3(
    p: VariationInput,
    radius: float = 1,
    thickness: float = 0.1,
    contrast: float = 0.5,
    pow: float = 1.5,
) -> Vector2:
    """Invert the exterior of a circle at random, and map its interior to two circles."""
    outer, inner = radius + thickness, radius**2 / (radius + thickness)
    is_on_outer = p.v < outer / (outer + inner)  # in proportion to the circumference
    circles = from_polar(np.where(is_on_outer, outer, inner), tau * p.q)
    exterior = _invert_at_random(p, radius, contrast, pow)
    return scale_point(p.w, *select_point(p.r < outer, circles, exterior))


@define_variation()
def roundspher(p: VariationInput) -> Vector2:
    """Apply a `spherical` that is bounded at the origin. The weight counts twice."""
    return scale_point(p.w * p.w / (1 + (2 / pi) ** 2 * p.r2), p.x, p.y)


@define_variation()
def spiralwing(p: VariationInput) -> Vector2:
    """Take the angle from x^2, and the radius from sin(y^2) / r^2."""
    return from_polar(p.w * np.sin(p.y * p.y) / (p.r2 + EPSILON), p.x * p.x)


@define_variation()
def rippled(p: VariationInput) -> Vector2:
    """Scale x by tanh(r^2) and y by cos(r^2)."""
    return scale_point(p.w, p.x * np.tanh(p.r2), p.y * np.cos(p.r2))


@define_variation()
def tancos(p: VariationInput) -> Vector2:
    """Apply `rippled`, and divide by r^2 / 2."""
    return scale_point(2 / (p.r2 + EPSILON), *rippled(p))


def compute_ring_radius(radius: Scalar, size: float) -> Scalar:
    """Return `radius` wrapped into rings of width ``2*size**2``."""
    half_width = size**2 + EPSILON
    ring_index = np.floor((radius + half_width) / (2 * half_width))
    return radius * (2 - half_width) - 2 * half_width * ring_index


def _compute_star_norm(p: VariationInput, sides: float, star: float, circle: float) -> Scalar:
    """Return a radius whose level sets are a blend of a star polygon and a circle."""
    norm = -np.inf
    for index in range(check_integer("sides", sides, 1, _MAX_STAR_SIDES)):
        x, y = rotate_point(tau / sides * index, p.x, p.y)
        edge_distance, _ = rotate_point(star * pi / 2, x, abs(y))
        norm = np.maximum(norm, edge_distance)
    return norm * np.cos(circle * pi / 2) + p.r * np.sin(circle * pi / 2)


def _invert_at_random(
    p: VariationInput, radius: float, contrast: float, exponent: float
) -> Vector2:
    """Invert in the circle with a probability that decreases with the distance from it."""
    is_inverted = p.u <= contrast * (radius / p.r) ** abs(exponent)
    return scale_point(np.where(is_inverted, radius**2 / p.r2, 1.0), p.x, p.y)
