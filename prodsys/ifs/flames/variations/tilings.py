"""Variations that transform each cell of a square, hexagonal or triangular tiling.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from collections.abc import Callable
from functools import reduce
from math import pi, sqrt, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    compute_norm,
    define_variation,
    displace_point,
    from_polar,
    keep_if,
    multiply_complex,
    rotate_point,
    scale_point,
    select_point,
)
from prodsys.ifs.flames.variations.roots import julian

_SQRT3 = sqrt(3)
_MIN_BUBBLE_ZOOM = 1e-6  # in `bwraps`, so that a gain of 0 is defined
_MIN_TRUCHET_PARAMETER = 0.001  # the lower bound on `exponent` and `arc_width`
_TRUCHET_HASH = (32747, 12345, 65535.0)  # the multiplier, the increment and the modulus
# The hexagonal norm from which, and the range over which, `hexes` adapts its rotation to the cell.
_HEXES_BLEND_START = 0.5
_HEXES_BLEND_RANGE = 0.3
_XTRB_ANGLE_OFFSET = 0.047  # so that angles of 1 give an equilateral triangle: pi/3 = 1.047


@define_variation()
def bwraps(
    p: VariationInput,
    cellsize: float = 1,
    space: float = 0,
    gain: float = 2,
    inner_twist: float = 0,
    outer_twist: float = 0,
) -> Vector2:
    """Apply a twisted `bubble` to a disk in each square cell."""
    radius = cellsize / 2 / (1 + space**2)
    zoom = gain**2 + _MIN_BUBBLE_ZOOM
    # The largest radius to which `bubble` maps the zoomed disk; it peaks at 1, for an input of 2.
    rim = 1.0 if zoom * radius > 2 else zoom * radius / ((zoom * radius) ** 2 / 4 + 1)

    def map_disk(squared_radius: Scalar) -> Vector2:
        scale = radius / rim * zoom / (zoom**2 * squared_radius / 4 + 1)
        blend = scale**2 * squared_radius / radius**2
        return from_polar(scale, -inner_twist - (outer_twist - inner_twist) * blend)

    return _map_cell_disks(p, cellsize, radius, map_disk)


@define_variation()
def gnarly(p: VariationInput, cellsize: float = 1, twist: float = 1) -> Vector2:
    """Twist a disk in each square cell into a logarithmic spiral."""
    radius = cellsize / 2
    return _map_cell_disks(
        p, cellsize, radius, lambda r2: from_polar(1.0, -twist * np.log(r2 / radius**2))
    )


@define_variation()
def boarders2(
    p: VariationInput, c: float = 0.4, left: float = 0.65, right: float = 0.35
) -> Vector2:
    """Apply `boarders` with an explicit shrinkage, border width and border probability."""
    c, left, right = (abs(value) or EPSILON for value in (c, left, right))
    x, y = p.x - np.rint(p.x), p.y - np.rint(p.y)  # the offset from the cell's center
    max_norm = np.maximum(np.maximum(abs(x), abs(y)), EPSILON)
    is_on_border = p.u < c + c * right
    gain = c - 1 + keep_if(is_on_border, c * left / max_norm)
    return displace_point(p, gain * x, gain * y)


@define_variation()
def shredlin(
    p: VariationInput,
    xdistance: float = 1,
    xwidth: float = 0.5,
    ydistance: float = 1,
    ywidth: float = 0.5,
) -> Vector2:
    """Shrink each cell of a rectangular grid about its center."""
    dx = (1 - xwidth) * xdistance * (0.5 - p.x / xdistance % 1)
    dy = (1 - ywidth) * ydistance * (0.5 - p.y / ydistance % 1)
    return displace_point(p, dx, dy)


@define_variation()
def shredrad(p: VariationInput, n: float = 4, width: float = 0.5) -> Vector2:
    """Shrink each of `n` sectors about its bisector."""
    position = (p.phi + 3 * pi) * n / tau + 0.5  # in sectors; the extra turn keeps it positive
    sector_index, offset = np.trunc(position), np.fmod(position, 1.0) - 0.5
    return from_polar(p.w * p.r, (sector_index + offset * width) * tau / n - pi)


@define_variation()
def truchet(
    p: VariationInput,
    extended: float = 0,
    exponent: float = 2,
    arc_width: float = 0.5,
    rotation: float = 0,
    size: float = 1,
    seed: float = 50,
) -> Vector2:
    """Keep the points on the two arcs of each Truchet tile, and move the others to the origin."""
    if extended:
        raise ProdsysError("only extended=0 is supported")
    exponent = np.clip(exponent, _MIN_TRUCHET_PARAMETER, 2)
    half_width = (2 ** (1 / exponent) - 1) / 2 * np.clip(arc_width, _MIN_TRUCHET_PARAMETER, 1)

    def is_on_arc(dx: Scalar, dy: Scalar) -> Scalar:
        """Return whether an offset from a corner has about the length 0.5 in the exponent-norm."""
        return abs((dx**exponent + dy**exponent) ** (1 / exponent) - 0.5) < half_width

    # The arcs are centered on two opposite corners, which a flip exchanges for the other two.
    stretch = np.cos(rotation) + np.sin(rotation)
    x, y = p.x * stretch / p.w % 1, p.y * stretch / p.w % 1
    flipped_x = np.where(_is_tile_flipped(p.x, p.y, abs(seed)), 1 - x, x)
    gain = keep_if(is_on_arc(flipped_x, y), 1.0) + keep_if(is_on_arc(1 - flipped_x, 1 - y), 1.0)
    return scale_point(gain * size, x + np.floor(p.x), y + np.floor(p.y))


def _is_tile_flipped(x: Scalar, y: Scalar, seed: float) -> Scalar:
    """Return the orientation of a Truchet tile, by the plugin's linear congruential hash."""
    if seed in (0, 1):  # all tiles are alike
        return seed == 1
    step = np.sqrt(1.5 * seed) / (2 * seed)
    i, j = np.floor(x + 0.5) * step, np.floor(y + 0.5) * step
    key = (i + j + i * j + seed) * step / 2
    multiplier, increment, modulus = _TRUCHET_HASH
    state = np.fmod(key * multiplier + increment, modulus)
    return np.fmod(state, 2.0) >= 1


@define_variation(carries_z=False)
def hexes(
    p: VariationInput,
    cellsize: float = 1,
    power: float = 1,
    rotate: float = 0.166,
    scale: float = 1,
) -> Vector2:
    """Rotate and rescale each hexagonal cell about its center."""
    x, y = _subtract_hexagon_center(p.x / cellsize, p.y / cellsize)
    new_x, new_y = rotate_point(-tau * rotate, x, y)
    norm, new_norm = _compute_hexagonal_norm(x, y), _compute_hexagonal_norm(new_x, new_y)
    # Toward the border, the rotation blends into one that maps the hexagon to itself.
    blend = (np.maximum(norm, new_norm) - _HEXES_BLEND_START) / _HEXES_BLEND_RANGE
    blend = np.clip(blend, 0.0, 1.0)
    gain = norm**power * scale * ((1 - blend) / norm + blend / new_norm)
    return displace_point(p, cellsize * (gain * new_x - x), cellsize * (gain * new_y - y))


@define_variation()
def hex_modulus(p: VariationInput, size: float = 1) -> Vector2:
    """Wrap the plane into one hexagon."""
    y, x = _subtract_hexagon_center(*scale_point(_SQRT3 / 2 / size, p.y, p.x))
    return scale_point(2 * p.w / _SQRT3, x, y)


@define_variation()
def xtrb(
    p: VariationInput,
    power: float = 2,
    radius: float = 1,
    width: float = 0.5,
    dist: float = 1,
    a: float = 1,
    b: float = 1,
) -> Vector2:
    """Apply `boarders` to a triangular tiling in trilinear coordinates, and then `julian`."""
    # A triangle with the inradius `radius`, two of whose angles the parameters set.
    angle_b, angle_c = _XTRB_ANGLE_OFFSET + a, _XTRB_ANGLE_OFFSET + b
    tan_a, tan_b, tan_c = np.tan(np.array([pi - angle_b - angle_c, angle_b, angle_c]) / 2)
    sides = radius * (tan_c + tan_b), radius * (tan_c + tan_a), radius * (tan_b + tan_a)
    height_a, height_b, _ = (radius * sum(sides) / side for side in sides)
    cosine, sine = from_polar(1.0, angle_c)

    # Move the point in lattice coordinates: its distances from the sides a and b, in heights.
    alpha = (p.y + radius) / height_a
    beta = (p.x * sine - p.y * cosine + radius) / height_b
    alpha, beta = _move_in_triangle(alpha, beta, sides, width, is_shrunk=p.u >= 1 - width**2)

    # Convert to Cartesian coordinates, and apply `julian`.
    y = alpha * height_a - radius
    x = (beta * height_b - radius + y * cosine) / sine
    return julian(p.move_to(x, y)._replace(w=p.w**2, u=p.v), power, dist)


def _move_in_triangle(
    alpha: Scalar, beta: Scalar, sides: Vector3, width: float, is_shrunk: Scalar
) -> Vector2:
    """Apply `_move_to_border` to lattice coordinates, in which a unit square is two triangles."""
    is_inverted = alpha % 1 + beta % 1 >= 1
    corner = keep_if(is_inverted, 1.0)  # both coordinates of the triangle's right-angled corner
    first, second = abs(corner - alpha % 1), abs(corner - beta % 1)
    first, second, _ = _move_to_border((first, second, 1 - first - second), sides, width, is_shrunk)
    new_alpha = np.floor(alpha) + np.where(is_inverted, 1 - first, first)
    new_beta = np.floor(beta) + np.where(is_inverted, 1 - second, second)
    return new_alpha, new_beta


def _move_to_border(weights: Vector3, sides: Vector3, width: float, is_shrunk: Scalar) -> Vector3:
    """Move barycentric coordinates `weights` toward the nearest vertex, or else onto a border."""
    # Trilinear coordinates are proportional to the distances from the three sides.
    distances = [weight / side for weight, side in zip(weights, sides, strict=True)]
    low, high = reduce(np.minimum, distances), reduce(np.maximum, distances)
    ratio = low / (sum(distances) - low - high)  # of the lowest to the median
    (distance_a, distance_b, _), (side_a, side_b, side_c) = distances, sides
    nearest_side = np.where(distance_a <= low, side_a, np.where(distance_b <= low, side_b, side_c))
    median_border = (3 - ratio) / (sum(sides) - nearest_side)

    # Move the two smaller coordinates. The largest takes the remainder, so that the sum is 1.
    new_weights = []
    for distance, side in zip(distances, sides, strict=True):
        border = np.where(distance <= low, ratio / side, median_border) / 3
        moved = np.where(is_shrunk, width * distance, (1 - width) * distance + width * border)
        new_weights.append(np.where(distance < high, side * moved, 0.0))
    remainder = 1 - sum(new_weights)
    pairs = zip(new_weights, distances, strict=True)
    return tuple(weight + keep_if(distance >= high, remainder) for weight, distance in pairs)


def _map_cell_disks(
    p: VariationInput, size: float, radius: float, compute_factor: Callable[[Scalar], Vector2]
) -> Vector2:
    """Multiply the offset from a cell's center by a complex function of its squared norm."""
    if not size:
        return scale_point(p.w, p.x, p.y)
    x, y = (value - (np.floor(value / size) + 0.5) * size for value in (p.x, p.y))
    squared_radius = x * x + y * y
    factor = select_point(squared_radius > radius**2, (1.0, 0.0), compute_factor(squared_radius))
    new_x, new_y = multiply_complex((x, y), factor)
    return scale_point(p.w, p.x - x + new_x, p.y - y + new_y)


def _compute_hexagonal_norm(x: Scalar, y: Scalar) -> Scalar:
    """Return the norm that is 1 on the unit hexagon with a vertex on the x axis; never 0."""
    return np.maximum(2 * abs(y) / _SQRT3, abs(x) + abs(y) / _SQRT3) + EPSILON


def _subtract_hexagon_center(x: Scalar, y: Scalar) -> Vector2:
    """Return the offset from the nearest center of unit hexagons with a vertex on the x axis."""
    first = (x + 1.5) % 3 - 1.5, (y + _SQRT3 / 2) % _SQRT3 - _SQRT3 / 2
    second = x % 3 - 1.5, y % _SQRT3 - _SQRT3 / 2  # the centers form two rectangular lattices
    return select_point(compute_norm(*first) < compute_norm(*second), first, second)
