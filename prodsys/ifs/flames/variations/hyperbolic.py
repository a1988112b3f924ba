"""Isometries of the Poincaré disk and ball, and the {p, q} tilings that they generate.

Names and parameters are those in flame files. In a {p, q} tiling, q regular p-gons meet at each
vertex, so the `VariationInput` is called `point` here.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    define_variation,
    displace_point,
    divide_complex,
    from_polar,
    multiply_complex,
    rotate_point,
    sample_turn_count,
)


@define_variation()
def hypertile(point: VariationInput, p: float = 3, q: float = 7, n: float = 1) -> Vector2:
    """Translate to the neighboring tile number `n`."""
    return _translate_disk(point, from_polar(_compute_tile_distance(p, q), -n * tau / p))


@define_variation()
def hypertile1(point: VariationInput, p: float = 3, q: float = 7) -> Vector2:
    """Translate to a random neighboring tile."""
    angle = tau / p * sample_turn_count(p, point.u)
    return _translate_disk(point, from_polar(_compute_tile_distance(p, q), -angle))


@define_variation()
def hypertile2(point: VariationInput, p: float = 3, q: float = 7) -> Vector2:
    """Translate along x, and rotate to a random neighboring tile."""
    x, y = _translate_disk(point, (_compute_tile_distance(p, q), 0.0))
    return rotate_point(-tau / p * sample_turn_count(p, point.u), x, y)


@define_variation()
def hypertile3d(point: VariationInput, p: float = 3, q: float = 7, n: float = 0) -> Vector3:
    """Apply `hypertile` to the ball."""
    return _translate_ball(point, *from_polar(_compute_tile_distance(p, q), -n * tau / p), 0.0)


@define_variation()
def hypertile3d1(point: VariationInput, p: float = 3, q: float = 7) -> Vector3:
    """Apply `hypertile1` to the ball."""
    angle = tau / p * sample_turn_count(p, point.u)
    return _translate_ball(point, *from_polar(_compute_tile_distance(p, q), -angle), 0.0)


@define_variation()
def hypertile3d2(point: VariationInput, p: float = 3, q: float = 7) -> Vector3:
    """Apply `hypertile2` to the ball."""
    x, y, z = _translate_ball(point, _compute_tile_distance(p, q), 0.0, 0.0)
    return *rotate_point(-tau / p * sample_turn_count(p, point.u), x, y), z


@define_variation()
def poincare3d(point: VariationInput, r: float = 0, a: float = 0, b: float = 0) -> Vector3:
    """Move the origin to radius `r`, with azimuth `a` and elevation `b` in quarter turns."""
    radius, z = from_polar(r, b * pi / 2)
    return _translate_ball(point, *from_polar(radius, -a * pi / 2), z)


@define_variation()
def hypershift(point: VariationInput, shift: float = 2, stretch: float = 1) -> Vector2:
    """Invert in the unit circle, and then in a circle about (-shift, 0)."""
    x, y = point.x / point.r2 + shift, point.y / point.r2
    gain = point.w * (1 - shift**2) / (x * x + y * y)
    return gain * x + shift, gain * y * stretch


@define_variation()
def hypershift2(point: VariationInput, p: float = 3, q: float = 7) -> Vector3:
    """Scale the unit disk to a tile's incircle, and `hypershift` it to a random vertex."""
    # `shift` is the Euclidean distance from the origin to a vertex of the central tile.
    cosine, sine = np.cos(pi / p), np.sin(pi / q)
    shift = np.cos(pi / p + pi / q) / np.sqrt(cosine**2 - sine**2)

    # As in `hypershift`, invert about the origin, and then about (-shift, 0).
    inversion = np.sqrt((cosine + sine) / (cosine - sine)) / point.r2
    x, y = inversion * point.x + shift, inversion * point.y
    gain = point.w * (1 - shift**2) / (x * x + y * y)

    # The vertices lie at the odd multiples of pi/p.
    angle = pi / p * (2 * sample_turn_count(p, point.u) + 1)
    return *rotate_point(angle, gain * x + shift, gain * y), gain * point.z


def _compute_tile_distance(p: float, q: float) -> Scalar:
    """Return the Euclidean distance from the origin to the center of a neighboring tile."""
    inverse_square = 1 + (1 - np.cos(tau / p)) / (np.cos(tau / p) + np.cos(tau / q))
    return 1 / np.sqrt(inverse_square) if inverse_square > 0 else 1.0


def _translate_disk(point: VariationInput, center: Vector2) -> Vector2:
    """Return ``w*(z + c) / (1 + conj(c)*z)``."""
    center_x, center_y = center
    x, y = multiply_complex((center_x, -center_y), (point.x, point.y))
    return divide_complex(displace_point(point, center_x, center_y), (1 + x, y))


def _translate_ball(point: VariationInput, cx: Scalar, cy: Scalar, cz: Scalar) -> Vector3:
    """Return w times the Möbius sum of (cx, cy, cz) and the point.

    This is the hyperbolic translation that takes the origin to (cx, cy, cz).
    """
    dot, r2 = cx * point.x + cy * point.y + cz * point.z, point.r2 + point.z**2
    center_r2 = cx * cx + cy * cy + cz * cz
    gain = point.w / (1 + 2 * dot + center_r2 * r2)
    center_factor, point_factor = gain * (1 + 2 * dot + r2), gain * (1 - center_r2)
    return (
        center_factor * cx + point_factor * point.x,
        center_factor * cy + point_factor * point.y,
        center_factor * cz + point_factor * point.z,
    )
