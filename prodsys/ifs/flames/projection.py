"""The steps between the final xform and the 2D camera: post symmetry and the 3D camera."""

import math

import numpy as np

from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Context,
    Scalar,
    Vector2,
    from_polar,
    rotate_point,
    sample_sign,
)

# The editors' scale factors on the settings `cam_dof` and `blur_curve`.
_BLUR_PER_DEFOCUS, _BLUR_CURVE_FACTOR = 0.1, 25


def apply_post_symmetry(x: Scalar, y: Scalar, uniform: Scalar, settings: FlameSettings) -> Vector2:
    """Return the symmetric copy of (x, y) that `uniform` selects, as JWildfire defines them."""
    if (symmetry := settings.post_symmetry_type) == "none":
        return x, y
    center_x, center_y = settings.post_symmetry_centre_x, settings.post_symmetry_centre_y
    x, y, order = x - center_x, y - center_y, settings.post_symmetry_order
    if symmetry == "point":  # JWildfire plots the original in addition to `order` copies
        angle = math.tau / order * np.floor(uniform * (order + 1))
    else:
        sign, half_gap = sample_sign(uniform), settings.post_symmetry_distance / 2
        x, y = (sign * (x + half_gap), y) if symmetry == "x_axis" else (x, sign * (y + half_gap))
        angle = -sign * math.radians(settings.post_symmetry_rotation)
    x, y = rotate_point(angle, x, y)
    return x + center_x, y + center_y


def project_to_plane(
    x: Scalar, y: Scalar, z: Scalar, context: Context, settings: FlameSettings
) -> Vector2:
    """Apply the 3D camera's rotation, depth of field and perspective. NaN marks a clipped point."""
    is_jwildfire = settings.cam_model == "jwildfire"
    x, y = rotate_point(-settings.cam_yaw, x, y)
    x, z = rotate_point(-settings.cam_roll, x, z if is_jwildfire else z - settings.cam_zpos)
    y, depth = rotate_point(settings.cam_pitch, y, z)
    if settings.cam_dof:
        defocus = np.maximum(settings.cam_zpos - depth, 0.0) if is_jwildfire else depth
        if settings.blur_curve:
            half_width, half_height = np.array(settings.size) / 2 / (settings.scale or 1)
            squared_offset = (x / half_width) ** 2 + (y / half_height) ** 2
            defocus *= _BLUR_CURVE_FACTOR / settings.blur_curve * squared_offset
        radius = _BLUR_PER_DEFOCUS * settings.cam_dof * defocus * context.sample_uniform()
        dx, dy = from_polar(radius, math.tau * context.sample_uniform())
        x, y = x + dx, y + dy
    distance = np.float64(1) - settings.cam_persp * depth
    if is_jwildfire and settings.cam_persp:
        distance = np.where(distance < EPSILON, np.nan, distance)
    return x / distance, y / distance
