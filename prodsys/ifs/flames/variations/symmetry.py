"""Variations that select one of several reflected, rotated or translated copies of the point.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    VariationInput,
    VariationOutput,
    Vector2,
    Vector3,
    compute_sign,
    define_variation,
    from_polar,
    keep_if,
    multiply_complex,
    rotate_point,
    sample_index,
    sample_sign,
    scale_point,
    scale_point3d,
    select_point,
    to_sign,
)

_X_AXIS, _Y_AXIS, _Z_AXIS = range(3)  # values of the parameter `axis`


@define_variation()
def mirror_x(p: VariationInput) -> Vector3:
    """Negate x at random. The weight is unused."""
    return sample_sign(p.u) * p.x, p.y, p.z


@define_variation()
def mirror_y(p: VariationInput) -> Vector3:
    """Negate y at random. The weight is unused."""
    return p.x, sample_sign(p.u) * p.y, p.z


@define_variation()
def mirror_z(p: VariationInput) -> Vector3:
    """Negate z at random. The weight is unused."""
    return p.x, p.y, sample_sign(p.u) * p.z


@define_variation()
def axis_symmetry_wf(
    p: VariationInput,
    axis: float = 0,
    centre_x: float = 0.25,
    centre_y: float = 0.5,
    centre_z: float = 0.5,
    rotation: float = 30,
    x1colorshift: float = 0,
    y1colorshift: float = 0,
    z1colorshift: float = 0,
    x2colorshift: float = 0,
    y2colorshift: float = 0,
    z2colorshift: float = 0,
) -> VariationOutput:
    """Select one of two mirror images that are w apart and rotated oppositely, in degrees."""
    sign = sample_sign(p.u)
    x, y, z = p.x - centre_x, p.y - centre_y, p.z
    angle = -sign * np.radians(rotation)
    if axis == _X_AXIS:
        x, y = rotate_point(angle, sign * (x + p.w / 2), y)
        shifts = x1colorshift, x2colorshift
    elif axis == _Y_AXIS:
        x, y = rotate_point(angle, x, sign * (y + p.w / 2))
        shifts = y1colorshift, y2colorshift
    else:
        x, z = rotate_point(angle, x, sign * (z - centre_z + p.w / 2))
        z = z + (centre_y if rotation else centre_z)  # as in JWildfire
        shifts = (z1colorshift, z2colorshift)
    color = np.fmod(p.color + np.where(sign > 0, *shifts), 1.0)
    return VariationOutput(x + centre_x, y + centre_y, z, color)


@define_variation()
def point_symmetry_wf(
    p: VariationInput,
    centre_x: float = 0.25,
    centre_y: float = 0.5,
    order: float = 3,
    colorshift: float = 0,
) -> VariationOutput:
    """Rotate about the center by a random multiple of 2*pi/order."""
    index = sample_index(order, p.u)
    x, y = multiply_complex((p.x - centre_x, p.y - centre_y), from_polar(p.w, -tau / order * index))
    color = np.fmod(p.color + index * colorshift, 1.0)
    return VariationOutput(x + centre_x, y + centre_y, color=color)


@define_variation()
def tile_log(p: VariationInput, spread: float = 1) -> Vector3:
    """Translate along x by a random integer with a Laplace distribution."""
    shift = np.floor(sample_sign(p.u) * spread * np.log(1 - p.v) + 0.5)
    return scale_point3d(p.w, p.x + shift, p.y, p.z)


@define_variation()
def tile_hlp(p: VariationInput, width: float = 1) -> Vector2:
    """Translate by `width` toward x = 0, with a probability that cross-fades adjacent tiles."""
    is_moved = np.cos(pi * np.fmod(p.x / width, 1.0)) < 2 * p.u - 1
    return scale_point(p.w, p.x - keep_if(is_moved, compute_sign(p.x / width)) * width, p.y)


@define_variation()
def yin_yang(
    p: VariationInput,
    radius: float = 0.5,
    ang1: float = 0,
    ang2: float = 0,
    dual_t: float = 1,
    outside: float = 0,
) -> Vector2:
    """Map the unit disk onto one half of the yin-yang symbol."""
    # With `dual_t`, half of the points go to the other half of the symbol, rotated by pi.
    is_second = (p.u > 0.5) & (dual_t == 1)
    x, y = rotate_point(pi * np.where(is_second, ang2, ang1), p.x, p.y)
    inner_radius = np.where(is_second, 1 - radius, radius)

    # The upper half disk becomes the tail, between the unit semicircle and one of `inner_radius`.
    # The position along a horizontal chord blends between the two, and the chord sets the angle.
    half_chord = np.sqrt(1 - y * y)
    shrinkage = (1 - x / half_chord) / 2 * (inner_radius - 1)
    cosine = 2 * half_chord - 1
    tail = cosine * (1 + shrinkage) + shrinkage, np.sqrt(1 - cosine**2) * (1 + shrinkage)

    # The lower half disk shrinks into the head.
    head = x * (1 - inner_radius) + inner_radius, y * (1 - inner_radius)
    inside = scale_point(p.w * to_sign(is_second), *select_point(y > 0, tail, head))
    return select_point(p.r2 < 1, inside, scale_point(p.w * outside, p.x, p.y))
