"""Variations that are defined separately on quadrants, strips or grid cells.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    apply_signed_power,
    compute_norm,
    compute_sign,
    define_variation,
    displace_point,
    keep_if,
    multiply_complex,
    scale_point,
    select_finite,
    select_point,
)

_BORDER_PROBABILITY = 0.75  # in `boarders`


@define_variation(flam3_number=14)
def bent(p: VariationInput) -> Vector2:
    """Double negative x and halve negative y."""
    return bent2(p, x=2, y=0.5)


@define_variation(flam3_number=40)
def rectangles(p: VariationInput, x: float = 1, y: float = 1) -> Vector2:
    """Reflect the point within its cell of an x by y grid."""
    return scale_point(p.w, _reflect_in_cell(p.x, x), _reflect_in_cell(p.y, y))


@define_variation(flam3_number=54)
def bent2(p: VariationInput, x: float = 1, y: float = 1) -> Vector2:
    """Scale negative coordinates by the parameters x and y."""
    x_gain, y_gain = select_finite(p.x < 0, x, 1), select_finite(p.y < 0, y, 1)
    return scale_point(p.w, p.x * x_gain, p.y * y_gain)


@define_variation(flam3_number=56)
def boarders(p: VariationInput) -> Vector2:
    """Shrink each unit cell and move three quarters of the points to its border."""
    x, y = p.x - np.floor(p.x + 0.5), p.y - np.floor(p.y + 0.5)  # the offset from the cell's center
    is_on_border, max_norm = p.u < _BORDER_PROBABILITY, np.maximum(abs(x), abs(y))
    gain = keep_if(is_on_border, 1.0) / (4 * max_norm) - 0.5
    return displace_point(p, gain * x, gain * y)


@define_variation(flam3_number=58)
def cell(p: VariationInput, size: float = 1) -> Vector2:
    """Interleave the cells of the four quadrants."""
    return scale_point(p.w, _interleave_cells(p.x, size), -_interleave_cells(p.y, size))


@define_variation(flam3_number=68)
def modulus(p: VariationInput, x: float = 0, y: float = 0) -> Vector2:
    """Wrap the coordinates into ``[-x, x]`` and ``[-y, y]``."""
    return scale_point(p.w, _wrap_coordinate(p.x, x), _wrap_coordinate(p.y, y))


@define_variation(flam3_number=73)
def separation(
    p: VariationInput, x: float = 0, y: float = 0, xinside: float = 0, yinside: float = 0
) -> Vector2:
    """Open a gap along each axis with a hyperbolic profile."""
    new_x = compute_sign(-p.x) * compute_norm(p.x, x) + p.x * xinside
    new_y = compute_sign(-p.y) * compute_norm(p.y, y) + p.y * yinside
    return scale_point(-p.w, new_x, new_y)


@define_variation(flam3_number=74)
def split(p: VariationInput, xsize: float = 0, ysize: float = 0) -> Vector2:
    """Reflect alternate strips."""
    x_sign, y_sign = compute_sign(np.cos(pi * ysize * p.y)), compute_sign(np.cos(pi * xsize * p.x))
    return scale_point(p.w, p.x * x_sign, p.y * y_sign)


@define_variation(flam3_number=75)
def splits(p: VariationInput, x: float = 0, y: float = 0, *, z: float = 0) -> Vector3:
    """Translate the four quadrants apart."""
    new_z = p.w * (p.z + compute_sign(p.z) * z) if z else None
    return *displace_point(p, compute_sign(p.x) * x, compute_sign(p.y) * y), new_z


@define_variation(flam3_number=76)
def stripes(p: VariationInput, space: float = 0, warp: float = 0) -> Vector2:
    """Compress and bend each vertical strip of unit width."""
    offset = p.x - np.floor(p.x + 0.5)
    return scale_point(p.w, p.x - offset * space, p.y + offset**2 * warp)


@define_variation()
def lineart(p: VariationInput, powx: float = 1.2, powy: float = 0.9) -> Vector2:
    """Raise the magnitude of each coordinate to a power."""
    return scale_point(p.w, apply_signed_power(p.x, powx), apply_signed_power(p.y, powy))


@define_variation()
def flipcircle(p: VariationInput) -> Vector2:
    """Negate y inside the circle of radius w."""
    return scale_point(p.w, p.x, compute_sign(p.r2 - p.w**2) * p.y)


@define_variation()
def flipy(p: VariationInput) -> Vector2:
    """Negate y where x is positive."""
    return scale_point(p.w, p.x, compute_sign(-p.x) * p.y)


@define_variation()
def eclipse(p: VariationInput, shift: float = 0.1) -> Vector2:
    """Shift the disk of radius w along x, and reflect the part that leaves it."""
    shifted = p.x + shift * p.w
    inside = np.where(shifted**2 + p.y**2 >= p.w**2, -p.x, shifted)
    return scale_point(p.w, np.where(p.r <= p.w, inside, p.x), p.y)


@define_variation()
def checks(
    p: VariationInput, x: float = 5, y: float = 5, size: float = 5, rnd: float = 0
) -> Vector2:
    """Translate the two colors of a checkerboard in opposite directions."""
    column, row = np.rint(p.x / (size + EPSILON)), np.rint(p.y / (size + EPSILON))
    is_odd, noise = (column + row) % 2 > 0.5, rnd * p.u
    return displace_point(p, *select_point(is_odd, (x, y + noise), (noise - x, -y)))


@define_variation()
def kaleidoscope(
    p: VariationInput,
    pull: float = 0,
    rotate: float = 1,
    line_up: float = 1,
    x: float = 0,
    y: float = 0,
    *,
    angle: float = 45,
) -> Vector2:
    """Rotate by `angle` radians, and translate the two half-planes apart. The weight is unused."""
    new_x, new_y = multiply_complex((p.x, p.y), (rotate * np.cos(angle), np.sin(angle)))
    dy = np.where(p.y > 0, pull + line_up + y, -pull - line_up)
    return new_x + line_up + x, new_y + dy


@define_variation()
def trade(p: VariationInput, r1: float = 1, d1: float = 1, r2: float = 1, d2: float = 1) -> Vector2:
    """Exchange two disks of radii r1 and r2, which are d1 right and d2 left of the y axis."""
    right, left, point = (r1 + d1, r1), (-r2 - d2, r2), (p.x, p.y)
    for (center, radius), (new_center, new_radius) in [(right, left), (left, right)]:
        is_inside = np.hypot(p.x - center, p.y) <= radius
        x, y = scale_point(new_radius / radius, center - p.x, p.y)
        point = select_point(is_inside, (new_center + x, y), point)
    return scale_point(p.w, *point)


def _reflect_in_cell(value: Scalar, size: float) -> Scalar:
    """Reflect `value` about the center of its cell; a `size` of 0 leaves it unchanged."""
    return (2 * np.floor(value / size) + 1) * size - value if size else value


def _interleave_cells(value: Scalar, size: float) -> Scalar:
    """Move cell n >= 0 to cell 2n, and cell n < 0 to cell -2n - 1."""
    index = np.floor(value / size)
    new_index = abs(2 * index + keep_if(index < 0, 1))
    return value + size * (new_index - index)


def _wrap_coordinate(value: Scalar, bound: float) -> Scalar:
    """Wrap `value` into ``[-bound, bound]``."""
    wrapped = compute_sign(value) * (np.fmod(abs(value) + bound, 2 * bound) - bound)
    return select_finite(abs(value) > bound, wrapped, value)
