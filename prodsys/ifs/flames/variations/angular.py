"""Variations that transform the polar angle.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    compute_norm,
    compute_sign,
    define_variation,
    from_polar,
    keep_if,
    multiply_complex,
    rotate_point,
    sample_index,
    scale_point,
    select_finite,
    select_point,
)

# A position on a square is in units of half a side. It starts at the corner (1, -1).
_SQUARE_PERIMETER = 8


@define_variation(flam3_number=3)
def swirl(p: VariationInput) -> Vector2:
    """Rotate by an angle that depends on the squared radius."""
    return multiply_complex((-p.y, p.x), from_polar(p.w, -p.r2))


@define_variation(flam3_number=4)
def horseshoe(p: VariationInput) -> Vector2:
    """Double the angle."""
    return scale_point(p.w / (p.r + EPSILON), (p.x - p.y) * (p.x + p.y), 2 * p.x * p.y)


@define_variation(flam3_number=5)
def polar(p: VariationInput) -> Vector2:
    """Return the angle and the radius as Cartesian coordinates."""
    return scale_point(p.w, p.theta / pi, p.r - 1)


@define_variation(flam3_number=6)
def handkerchief(p: VariationInput) -> Vector2:
    """Offset the angle by +r for x and by -r for y."""
    return scale_point(p.w * p.r, np.sin(p.theta + p.r), np.cos(p.theta - p.r))


@define_variation(flam3_number=7)
def heart(p: VariationInput) -> Vector2:
    """Multiply the angle by the radius."""
    return from_polar(p.w * p.r, p.theta * p.r - pi / 2)


@define_variation(flam3_number=8)
def disc(p: VariationInput) -> Vector2:
    """Exchange the roles of the angle and the radius."""
    return scale_point(p.w * p.theta / pi, np.sin(pi * p.r), np.cos(pi * p.r))


@define_variation(flam3_number=9)
def spiral(p: VariationInput) -> Vector2:
    """Add a phasor of the radius to the direction and divide by the radius."""
    return scale_point(p.w / (p.r + EPSILON), p.y / p.r + np.sin(p.r), p.x / p.r - np.cos(p.r))


@define_variation(flam3_number=10)
def hyperbolic(p: VariationInput) -> Vector2:
    """Divide x by the squared radius."""
    return scale_point(p.w, p.x / p.r / (p.r + EPSILON), p.y)


@define_variation(flam3_number=11)
def diamond(p: VariationInput) -> Vector2:
    """Scale the direction by cos(r) in x and by sin(r) in y."""
    return scale_point(p.w / p.r, p.x * np.cos(p.r), p.y * np.sin(p.r))


@define_variation(flam3_number=12)
def ex(p: VariationInput) -> Vector2:
    """Combine the cubes of the two `handkerchief` terms."""
    first, second = np.sin(p.theta + p.r) ** 3, np.cos(p.theta - p.r) ** 3
    return scale_point(p.w * p.r, first + second, first - second)


@define_variation(flam3_number=19)
def power(p: VariationInput) -> Vector2:
    """Raise the radius to the power sin(theta) and swap the axes."""
    return scale_point(p.w * p.r ** (p.x / p.r - 1), p.y, p.x)


@define_variation(flam3_number=22)
def fan(p: VariationInput) -> Vector2:
    """Swap adjacent sectors whose size and phase depend on the coefficients e and f."""
    return from_polar(p.w * p.r, _swap_sectors(p.theta, p.affine.e, p.affine.f))


@define_variation(flam3_number=25)
def fan2(p: VariationInput, x: float = 0, y: float = 0) -> Vector2:
    """Swap adjacent sectors whose size and phase depend on the parameters x and y."""
    return from_polar(p.w * p.r, pi / 2 - _swap_sectors(p.theta, x, y))


@define_variation(flam3_number=49)
def disc2(p: VariationInput, rot: float = 0, twist: float = 0) -> Vector2:
    """Apply a variant of `disc` with a frequency and a twist."""
    angle = pi * rot * (p.x + p.y)
    twist_gain = 1 + compute_sign(twist) * max(abs(twist) - tau, 0)  # grows beyond a full turn
    x = np.sin(angle) + twist_gain * (np.cos(twist) - 1)
    y = np.cos(angle) + twist_gain * np.sin(twist)
    return scale_point(p.w * p.theta / pi, x, y)


@define_variation(flam3_number=57)
def butterfly(p: VariationInput) -> Vector2:
    """Map the plane to four lobes between the axes."""
    gain = np.sqrt(abs(p.x * p.y) / (p.x**2 + 4 * p.y**2 + EPSILON))
    return scale_point(4 * p.w / np.sqrt(3 * pi) * gain, p.x, 2 * p.y)


@define_variation(flam3_number=65)
def lazysusan(
    p: VariationInput,
    x: float = 0,
    y: float = 0,
    spin: float = 0,
    twist: float = 0,
    space: float = 0,
) -> Vector2:
    """Rotate the disk of radius w about (x, -y) and push its exterior outward."""
    distance = compute_norm(p.x - x, p.y + y)
    stretch = 1 + keep_if(distance >= p.w, space) / distance
    angle = keep_if(distance < p.w, spin + twist * (p.w - distance))
    new_x, new_y = multiply_complex((p.x - x, p.y + y), from_polar(p.w * stretch, angle))
    return new_x + x, new_y - y


@define_variation(flam3_number=70)
def polar2(p: VariationInput) -> Vector2:
    """Return the angle and the log radius as Cartesian coordinates."""
    return scale_point(p.w / pi, p.theta, np.log(p.r2) / 2)


@define_variation(flam3_number=77)
def wedge(
    p: VariationInput, angle: float = 0, hole: float = 0, count: float = 1, swirl: float = 0
) -> Vector2:
    """Insert `count` angular gaps of size `angle`."""
    return from_polar(p.w * (p.r + hole), insert_gaps(p.phi + swirl * p.r, angle, count))


@define_variation(flam3_number=79)
def wedge_sph(
    p: VariationInput, angle: float = 0, hole: float = 0, count: float = 1, swirl: float = 0
) -> Vector2:
    """Apply `wedge` to the inverted radius."""
    inverse = 1 / (p.r + EPSILON)
    return from_polar(p.w * (inverse + hole), insert_gaps(p.phi + swirl * inverse, angle, count))


@define_variation(flam3_number=80)
def whorl(p: VariationInput, inside: float = 0, outside: float = 0) -> Vector2:
    """Rotate by an angle that diverges on the circle of radius w."""
    twist = select_finite(p.r < p.w, inside, outside)
    return multiply_complex((p.x, p.y), from_polar(p.w, twist / (p.w - p.r)))


@define_variation()
def unpolar(p: VariationInput) -> Vector2:
    """Treat x as the angle and y as the log radius."""
    return from_polar(p.w / tau * np.exp(p.y), pi / 2 - p.x)


@define_variation()
def idisc(p: VariationInput) -> Vector2:
    """Apply `disc` to the inverted radius."""
    return from_polar(p.w * p.phi / pi, pi / (p.r + 1))


@define_variation()
def wdisc(p: VariationInput) -> Vector2:
    """Apply `idisc` with one half reflected."""
    x, y = idisc(p)
    return compute_sign(-p.phi) * x, y


@define_variation()
def xheart(p: VariationInput, angle: float = 0, ratio: float = 0) -> Vector2:
    """Map the plane to a rotated ellipse, and reflect its left half into a heart."""
    x_stretch, y_stretch = 4, 6 + 2 * ratio
    x, y = rotate_point(pi / 4 + pi / 8 * angle, x_stretch * p.x, y_stretch * p.y)
    return scale_point(p.w / (p.r2 + 4), x, -compute_sign(-x) * y)


@define_variation()
def circlize(p: VariationInput, hole: float = 0.4) -> Vector2:
    """Map concentric squares to circles."""
    inradius, position = _to_square_coordinates(p.x, p.y)
    radius = _SQUARE_PERIMETER / tau * p.w * inradius + hole  # which preserves the perimeter
    return from_polar(radius, tau / _SQUARE_PERIMETER * (position - 1))


@define_variation()
def circlize2(p: VariationInput, hole: float = 0) -> Vector2:
    """Apply `circlize` with the squares' inradius as the radius, and a weighted `hole`."""
    return scale_point(p.w, *circlize(p._replace(w=pi / 4), hole))


@define_variation()
def squish(p: VariationInput, power: float = 2) -> Vector2:
    """Divide the position on each concentric square by `power`, on a random branch."""
    inradius, position = _to_square_coordinates(p.x, p.y)
    branch_offset = _SQUARE_PERIMETER * sample_index(power, p.u)
    new_position = (position - 1 + branch_offset) / power + 1  # position 1 is on the x axis
    return _from_square_coordinates(p.w * inradius, new_position)


@define_variation()
def target(p: VariationInput, even: float = 0, odd: float = 0, size: float = 1) -> Vector2:
    """Rotate alternate rings, of period `size` in log radius. The weight is unused."""
    is_even = np.log(p.r2) / 2 / size % 1 < 0.5
    return rotate_point(np.where(is_even, even, odd), p.x, p.y)


@define_variation()
def squarize(p: VariationInput) -> Vector2:
    """Map concentric circles to squares."""
    position = (_SQUARE_PERIMETER / tau * p.phi + 1) % _SQUARE_PERIMETER
    return _from_square_coordinates(p.w * p.r, position)


@define_variation()
def lazytravis(
    p: VariationInput, spin_in: float = 1, spin_out: float = 0.5, space: float = pi / 2
) -> Vector2:
    """Apply `lazysusan` to concentric squares."""
    inradius, position = _to_square_coordinates(p.x, p.y)
    is_outside = inradius > p.w
    shift = _SQUARE_PERIMETER / 2 * np.where(is_outside, spin_out, spin_in)
    new_position = np.fmod(position + shift, _SQUARE_PERIMETER)
    return _from_square_coordinates(p.w * (inradius + keep_if(is_outside, space)), new_position)


def _swap_sectors(angle: Scalar, size: float, phase: float) -> Scalar:
    """Return `angle` moved by half a sector into the other half of its sector."""
    sector = pi * (size**2 + EPSILON)
    is_in_second_half = np.fmod(angle + phase, sector) > sector / 2
    return angle + sector / 2 - keep_if(is_in_second_half, sector)


def insert_gaps(angle: Scalar, gap: float, count: float) -> Scalar:
    """Return `angle` compressed so that `count` gaps of size `gap` open in the circle."""
    return angle * (1 - gap * count / tau) + gap * np.floor((count * angle + pi) / tau)


def _to_square_coordinates(x: Scalar, y: Scalar) -> Vector2:
    """Return the inradius of the centered square through (x, y), and the position on it."""
    inradius = np.maximum(abs(x), abs(y))
    # The diagonal x + y = 0 splits the square into two halves, each with a corner in its middle.
    position_in_half = _SQUARE_PERIMETER / 4 + compute_sign(x + y) * (y - x) / inradius
    return inradius, position_in_half + keep_if(x + y < 0, _SQUARE_PERIMETER / 2)


def _from_square_coordinates(inradius: Scalar, position: Scalar) -> Vector2:
    """Invert `_to_square_coordinates`. As in the editors, the first side extends below 0."""

    def compute_coordinate(peak_position: int) -> Scalar:
        """Return a triangle wave with its maximum at `peak_position`, clipped to [-1, 1]."""
        distance = abs((position - peak_position) % _SQUARE_PERIMETER - _SQUARE_PERIMETER / 2)
        return np.clip(distance - _SQUARE_PERIMETER / 4, -1.0, 1.0)

    on_square = compute_coordinate(peak_position=1), compute_coordinate(peak_position=3)
    return scale_point(inradius, *select_point(position < 0, (1.0, position - 1), on_square))
