"""Variations that displace the point at random.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    VariationOutput,
    Vector2,
    Vector3,
    compute_norm,
    define_variation,
    displace_point,
    from_polar,
    scale_point,
    scale_point3d,
)
from prodsys.ifs.flames.variations.blur import gaussian_blur

_FALLOFF_RATE = 0.04  # displacement per unit of distance and of strength
_MIN_BOX_SIZE = 0.1  # in `falloff`; the maximum is 1
_LINEAR, _RADIAL, _SPIRAL = range(3)  # values of the parameter `type`
_GAUSSIAN_BLUR = 0  # in `falloff3`, this `blur_type` is the spiral one


@define_variation()
def gaussian(p: VariationInput) -> Vector2:
    """Add a `gaussian_blur` sample to the unweighted point."""
    dx, dy = gaussian_blur(p)
    return p.x + dx, p.y + dy


@define_variation()
def blur_linear(p: VariationInput, length: float = 1, angle: float = 0.5) -> Vector2:
    """Displace along the direction `angle`."""
    return displace_point(p, *from_polar(length * p.u, angle))


@define_variation()
def blur_zoom(p: VariationInput, length: float = 0.24, x: float = 0.2, y: float = -0.1) -> Vector2:
    """Displace away from (x, -y)."""
    zoom = 1 + length * p.u
    return scale_point(p.w, (p.x - x) * zoom + x, (p.y + y) * zoom - y)


@define_variation()
def blur_pixelize(p: VariationInput, size: float = 0.1, scale: float = 1) -> Vector2:
    """Sample the point's cell of a square grid."""
    column = np.floor(p.x / size) + scale * (p.u - 0.5)
    row = np.floor(p.y / size) + scale * (p.v - 0.5)
    return scale_point(p.w * size, column + 0.5, row + 0.5)


@define_variation()
def rblur(
    p: VariationInput,
    strength: float = 1,
    offset: float = 1,
    center_x: float = 0,
    center_y: float = 1,
) -> Vector2:
    """Displace within a square that grows with the distance beyond `offset` from the center."""
    side = 2 * strength * np.maximum(compute_norm(p.x - center_x, p.y - center_y) - offset, 0.0)
    return displace_point(p, side * (p.u - 0.5), side * (p.v - 0.5))


@define_variation()
def falloff(
    p: VariationInput,
    scatter: float = 1,
    mindist: float = 0.5,
    mul_x: float = 1,
    mul_y: float = 1,
    mul_z: float = 0,
    x0: float = 0,
    y0: float = 0,
    z0: float = 0,
    invert: float = 0,
    type: float = 0,
    boxpow: float = 2,
) -> Vector3:
    """Displace in proportion to the distance from a center: linearly, radially or in boxes."""
    distance = np.sqrt((p.x - x0) ** 2 + (p.y - y0) ** 2 + (p.z - z0) ** 2)
    amount = _compute_falloff(distance, invert, mindist, scatter)
    factors, samples = (mul_x, mul_y, mul_z), (p.u - 0.5, p.v - 0.5, p.q - 0.5)
    dx, dy, dz = (amount * factor * sample for factor, sample in zip(factors, samples, strict=True))

    if type == _LINEAR:
        return scale_point3d(p.w, p.x + dx, p.y + dy, p.z + dz)
    if type == _RADIAL:
        # The three displacements apply to the radius, the azimuth and the elevation.
        elevation = np.arcsin(np.clip(p.z / distance, -1.0, 1.0))
        return _from_spherical(p.w * (distance + dx), p.phi + dy, elevation + dz)

    # Any other type moves each coordinate toward the index of its box, and adds noise.
    box_size = np.minimum(amount, 1 - _MIN_BOX_SIZE) + _MIN_BOX_SIZE

    def displace_in_box(value: Scalar, factor: float, sample: Scalar) -> Scalar:
        target = np.floor(value / box_size) + box_size * sample
        noise = factor * amount * sample ** round(boxpow) / box_size
        return p.w * (value + factor * amount * (target - value)) + noise

    return tuple(map(displace_in_box, (p.x, p.y, p.z), factors, samples))


@define_variation()
def falloff2(
    p: VariationInput,
    scatter: float = 1,
    mindist: float = 0.5,
    mul_x: float = 1,
    mul_y: float = 1,
    mul_z: float = 0,
    mul_c: float = 0,
    x0: float = 0,
    y0: float = 0,
    z0: float = 0,
    invert: float = 0,
    type: float = 0,
) -> VariationOutput:
    """Displace the point and its color as `falloff` does: linearly, radially or along a spiral."""
    distance = np.sqrt((p.x - x0) ** 2 + (p.y - y0) ** 2 + (p.z - z0) ** 2)
    amount = _compute_falloff(distance, invert, mindist, scatter)
    # Three independent displacements from 0 to `amount`.
    u, v, q = scale_point3d(amount, p.u, p.v, p.q)
    if type == _RADIAL:
        radius, azimuth, elevation = _offset_spherical(p, mul_x * u, mul_y * v, mul_z * q)
        x, y, _ = _from_spherical(radius, azimuth, elevation)
        z = np.sin(elevation)  # the reference formula omits the radius here
    else:
        x, y, z = _offset_cartesian(p, (mul_x, mul_y, mul_z), (u, v, q), type == _SPIRAL)
    color = _offset_color(p, mul_c * amount * p.context.sample_uniform()) if mul_c else None
    return VariationOutput(*scale_point3d(p.w, x, y, z), color)


@define_variation()
def falloff3(
    p: VariationInput,
    blur_type: float = 0,
    blur_shape: float = 0,
    blur_strength: float = 1,
    min_distance: float = 0.5,
    invert_distance: float = 0,
    mul_x: float = 1,
    mul_y: float = 1,
    mul_z: float = 0,
    mul_c: float = 0,
    center_x: float = 0,
    center_y: float = 0,
    center_z: float = 0,
    alpha: float = 0,
) -> VariationOutput:
    """Displace as `falloff2` does, but symmetrically, outside a sphere or a cube."""
    if blur_type not in (_GAUSSIAN_BLUR, _RADIAL):
        raise ProdsysError(f"only blur_type 0 and 1 are supported, got {blur_type:g}")
    # The distance from the center is the maximum norm for a cube, and else the Euclidean norm.
    dx, dy, dz = abs(p.x - center_x), abs(p.y - center_y), abs(p.z - center_z)
    distance = np.maximum(np.maximum(dx, dy), dz) if blur_shape else np.sqrt(dx**2 + dy**2 + dz**2)
    amount = _compute_falloff(distance, invert_distance, min_distance, blur_strength)

    # Three independent displacements, centered on 0.
    u, v, q = scale_point3d(amount, p.u - 0.5, p.v - 0.5, p.q - 0.5)
    if blur_type == _RADIAL:
        azimuth_factor = mul_y + alpha / np.sqrt(_FALLOFF_RATE * blur_strength + EPSILON)
        x, y, z = _from_spherical(*_offset_spherical(p, mul_x * u, azimuth_factor * v, mul_z * q))
    else:
        x, y, z = _offset_cartesian(p, (mul_x, mul_y, mul_z), (u, v, q), is_spiral=True)
    color = _offset_color(p, mul_c * amount * (p.context.sample_uniform() - 0.5))
    return VariationOutput(*scale_point3d(p.w, x, y, z), color if mul_c else None)


def _compute_falloff(
    distance: Scalar, invert: float, min_distance: float, strength: float
) -> Scalar:
    """Return the size of the displacement, which grows linearly beyond `min_distance`."""
    distance = 1 - distance if invert else distance
    return _FALLOFF_RATE * strength * np.maximum(distance - max(min_distance, 0), 0.0)


def _offset_spherical(
    p: VariationInput, radius: Scalar, azimuth: Scalar, elevation: Scalar
) -> Vector3:
    """Return the spherical coordinates of the point, plus these three offsets."""
    return compute_norm(p.r, p.z) + radius, p.phi + azimuth, np.arctan2(p.z, p.r) + elevation


def _offset_cartesian(
    p: VariationInput, factors: Vector3, offsets: Vector3, is_spiral: bool
) -> Vector3:
    """Add `offsets` times `factors` to the point. A spiral reads them as spherical coordinates."""
    (mul_x, mul_y, mul_z), (u, v, q) = factors, offsets
    dx, dy, dz = _from_spherical(u, pi * v, tau * q) if is_spiral else offsets
    return p.x + mul_x * dx, p.y + mul_y * dy, p.z + mul_z * dz


def _offset_color(p: VariationInput, offset: Scalar) -> Scalar:
    """Add `offset` to the color coordinate, which reflects at 0 and wraps at 1."""
    return abs(p.color + offset) % 1


def _from_spherical(radius: Scalar, azimuth: Scalar, elevation: Scalar) -> Vector3:
    planar_radius, z = from_polar(radius, elevation)
    return *from_polar(planar_radius, azimuth), z
