"""Variations that move the points outside a shape to its border or to the origin.

With `zero`, they go to the origin, where `hide` keeps them from being plotted, as in JWildfire.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    VariationOutput,
    Vector2,
    Vector3,
    compute_norm,
    define_variation,
    from_polar,
    keep_if,
    scale_point,
    scale_point3d,
    select_point,
)

_CROP_TO_ORIGIN, _CROP_TO_BORDER, _CROP_TO_PREVIOUS = range(3)  # values of `cropmode`
_BORDERWIDTH_DIVISOR = 5  # the plugin's unit for `borderwidth` in `bcircle`


@define_variation()
def crop(
    p: VariationInput,
    left: float = -1,
    right: float = 1,
    top: float = -1,
    bottom: float = 1,
    scatter_area: float = 0,
    zero: float = 0,
    hide: float = 0,
) -> VariationOutput:
    """Crop to a rectangle."""
    scatter = np.clip(scatter_area, -1, 1) / 2
    x, is_x_outside = _crop_interval(p.x, left, right, scatter * p.u)
    y, is_y_outside = _crop_interval(p.y, top, bottom, scatter * p.v)
    return _zero_outside(scale_point(p.w, x, y), is_x_outside | is_y_outside, zero, hide)


@define_variation()
def circlecrop(
    p: VariationInput,
    radius: float = 1,
    x: float = 0,
    y: float = 0,
    scatter_area: float = 0,
    zero: float = 1,
    hide: float = 0,
) -> VariationOutput:
    """Crop to a circle about (x, y)."""
    distance = compute_norm(p.x - x, p.y - y)
    border = radius + np.clip(scatter_area, -1, 1) / 2 * p.u
    gain = p.w * np.where(distance > radius, border / distance, 1.0)
    point = gain * (p.x - x) + x, gain * (p.y - y) + y
    return _zero_outside(point, distance > radius, zero, hide)


@define_variation()
def cropn(
    p: VariationInput, power: float = 5, radius: float = 1, scatterdist: float = 0, zero: float = 0
) -> VariationOutput:
    """Crop to a polygon with `power` sides, or to its exterior if `power` is negative."""
    sides = max(abs(power), 2)
    border = radius * _compute_polygon_radius(abs(_locate_on_side(p.phi, sides)), sides)
    is_outside = p.r > border if power > 0 else p.r <= border
    gain = p.w * np.where(is_outside, (border + scatterdist / 2 * p.u) / p.r, 1.0)
    return _zero_outside(scale_point(gain, p.x, p.y), is_outside, zero, hide=0)


@define_variation()
def smartcrop(
    p: VariationInput,
    power: float = 4,
    radius: float = 1,
    roundstr: float = 0,
    roundwidth: float = 1,
    distortion: float = 1,
    edge: float = 0,
    scatter: float = 0,
    offset: float = 0,
    cropmode: float = 1,
    static: float = 2,
) -> VariationOutput:
    """Crop to a rounded polygon, or to a sector if ``abs(power) < 2``.

    A cropped point goes to the origin (`cropmode` 0), to the border (1), or to the latest point
    that was not cropped (2).
    """
    if static != 2:
        raise ProdsysError(f"only static=2 is supported, got {static:g}")
    sides, jitter, shift = abs(power), edge * (p.u - 0.5), scatter * p.v + offset

    # Test the point against the border, which `jitter` blurs, and find where it goes if cropped.
    if sides < 2:  # a sector of sides/2 turns; a cropped point goes to either of its edges
        is_beyond = (p.phi / tau + jitter) % 1 > sides / 2
        edge_half_turns = np.where(p.q < 0.5, sides + shift + jitter, -shift - jitter)
        moved = from_polar(p.r, pi * edge_half_turns)
    else:
        position = abs(_locate_on_side(p.phi, sides))
        shape = _compute_polygon_radius(position, sides, roundstr, roundwidth) ** distortion
        border = shape * (abs(radius) + jitter)
        is_beyond = p.r > border
        moved = from_polar(keep_if(cropmode > _CROP_TO_ORIGIN, border) + shape * shift, p.phi)
    # A negative `power` or `radius`, but not both, keeps the exterior instead.
    is_kept = ~is_beyond if (power > 0) == (radius > 0) else is_beyond
    if cropmode < _CROP_TO_PREVIOUS:
        return VariationOutput(*scale_point3d(p.w, *select_point(is_kept, (p.x, p.y), moved), p.z))

    # Repeat the latest point that was kept. Nothing is plotted until there is one.
    values = (*scale_point3d(p.w, p.x, p.y, p.z), p.color, 1.0)
    x, y, z, color, has_point = (p.context.latch_value(is_kept, value) for value in values)
    return VariationOutput(x, y, z, color, is_hidden=has_point < 1)


@define_variation()
def smartshape(
    p: VariationInput,
    power: float = 4,
    roundstr: float = 0,
    roundwidth: float = 1,
    distortion: float = 1,
    compensation: float = 0,
) -> Vector2:
    """Map circles to the polygons of `smartcrop`; `compensation` evens out the density."""
    sides = max(power, 2)
    position = new_position = _locate_on_side(p.phi, sides)
    if compensation > 0 and distortion >= 1:
        new_position = np.arctan(2 * np.tan(pi / sides) * position) * sides / tau
    shape = _compute_polygon_radius(abs(new_position), sides, roundstr, roundwidth) ** distortion
    return from_polar(p.w * shape * p.r, p.phi + (new_position - position) * tau / sides)


@define_variation()
def bcircle(p: VariationInput, scale: float = 1, borderwidth: float = 0) -> Vector2:
    """Crop to the unit disk, and move the other points radially into a ring around it."""
    radius = abs(scale) * p.r
    border = 1 + abs(borderwidth) * p.u / _BORDERWIDTH_DIVISOR if borderwidth else 0.0
    return scale_point(p.w * scale * np.where(radius > 1, border / radius, 1.0), p.x, p.y)


@define_variation()
def hypercrop(p: VariationInput, n: float = 4, rad: float = 1, zero: float = 0) -> Vector3:
    """Cut a disk out of each corner of a polygon with `n` sides.

    A cropped point goes to the disk's border (`zero` 0), the origin (1) or the disk's center (2).
    """
    # The disk is centered on the nearest corner of a polygon with inradius 1.
    corner_angle = (np.floor(p.phi * n / tau) + 0.5) * tau / n
    center_x, center_y = from_polar(1 / np.cos(pi / n), corner_angle)
    dx, dy = p.x - center_x, p.y - center_y
    distance, radius = compute_norm(dx, dy), rad * np.tan(pi / n)
    if zero <= 0.5:
        moved = center_x + radius / distance * dx, center_y + radius / distance * dy
    else:
        moved = (0.0, 0.0) if zero <= 1.5 else (center_x, center_y)
    x, y = select_point(distance < radius, moved, (p.x, p.y))
    return scale_point3d(p.w, x, y, keep_if(distance >= radius, p.z))


def _crop_interval(value: Scalar, start: float, stop: float, scatter: Scalar) -> Vector2:
    """Return `value` clipped and moved inward by `scatter` widths, and whether it was outside."""
    low, high = sorted((start, stop))
    inward = keep_if(value < low, 1.0) - keep_if(value > high, 1.0)
    return np.clip(value, low, high) + inward * scatter * (high - low), abs(inward) > 0


def _zero_outside(point: Vector2, is_outside: Scalar, zero: float, hide: float) -> VariationOutput:
    """Return `point`; with `zero`, the origin if it `is_outside`, which `hide` also hides."""
    if not zero:
        return VariationOutput(*point)
    x, y = select_point(is_outside, (0.0, 0.0), point)
    return VariationOutput(x, y, is_hidden=is_outside if hide else False)


def _locate_on_side(angle: Scalar, sides: float) -> Scalar:
    """Return the position of `angle` on its side of a polygon, from -0.5 to 0.5."""
    return ((angle + pi) * sides / tau + 0.5) % 1 - 0.5


def _compute_polygon_radius(
    position: Scalar, sides: float, rounding: float = 0, rounding_width: float = 1
) -> Scalar:
    """Return the radius of a polygon with inradius 1, at `position` >= 0 from a side's middle."""
    radius = 1 / np.cos(position * tau / sides)
    # Rounding moves the radius toward that of the incircle, most strongly at the corners.
    blend = (2 * position) ** rounding_width * (2 * rounding / np.sin(pi / sides) / sides)
    return abs(radius + blend * (1 - radius))
