"""Variations that select a random branch of a complex root.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.analytic import mobius
from prodsys.ifs.flames.variations.angular import insert_gaps, polar2
from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    compute_sign,
    define_variation,
    from_polar,
    keep_if,
    multiply_complex,
    sample_half_turn,
    sample_index,
    sample_root_angle,
    sample_sign,
    sample_turn_count,
    scale_point,
    select_point,
    to_sign,
)

_CPOW3_SPREAD_FACTOR = 0.095  # scales `spread` to the Laplace distribution of the sheet index


@define_variation(flam3_number=13)
def julia(p: VariationInput) -> Vector2:
    """Take a random square root, with the angle measured from the y axis."""
    return from_polar(p.w * np.sqrt(p.r), p.theta / 2 + sample_half_turn(p.u))


@define_variation(flam3_number=32)
def julian(p: VariationInput, power: float = 1, dist: float = 1) -> Vector2:
    """Take a random root of order `power`, with the radius raised to `dist`."""
    return from_polar(_compute_root_radius(p, dist, power), sample_root_angle(p.phi, power, p.u))


@define_variation(flam3_number=33)
def juliascope(p: VariationInput, power: float = 1, dist: float = 1) -> Vector2:
    """Apply `julian` with the odd branches reflected."""
    branch = sample_index(power, p.u)
    angle = p.phi * to_sign(is_negative=branch % 2)
    return from_polar(_compute_root_radius(p, dist, power), (angle + tau * branch) / power)


@define_variation(flam3_number=59)
def cpow(p: VariationInput, r: float = 1, i: float = 0, power: float = 1) -> Vector2:
    """Raise to the complex power ``(r + i*1j) / power`` on a random branch."""
    return _sample_complex_power(p, p.phi, (r, i), power)


@define_variation()
def cpow2(
    p: VariationInput, r: float = 1, a: float = 0, divisor: float = 1, range: float = 1
) -> Vector2:
    """Apply `cpow` with a polar exponent, cross-faded over `range` sheets of the logarithm."""
    angle = _sample_sheet_angle(p, max(round(range), 1))
    return _sample_complex_power(p, angle, from_polar(r, a * pi / 2), divisor or 1)


@define_variation()
def cpow3(
    p: VariationInput, r: float = 1, d: float = 1, divisor: float = 1, spread: float = 1
) -> Vector2:
    """Apply `cpow2` to a spiral of growth `d`, on sheets with a Laplace distribution."""
    # The complex exponent follows from the pitch angle of the spiral.
    pitch, divisor = np.arctan2(compute_sign(d) * np.log(abs(d)) * r, tau), divisor or 1
    real, imaginary = from_polar(r * np.cos(pitch), pitch)

    # Offset the argument by a random number of whole turns.
    deviation = _CPOW3_SPREAD_FACTOR * spread * divisor / imaginary if imaginary else 0
    laplace = sample_sign(p.context.sample_uniform()) * np.log(1 - p.context.sample_uniform())
    angle = _sample_sheet_angle(p, 1) + tau * np.rint(deviation * laplace)
    return _sample_complex_power(p, angle, (real, imaginary), divisor)


@define_variation(flam3_number=78)
def wedge_julia(
    p: VariationInput, angle: float = 0, count: float = 1, power: float = 1, dist: float = 0
) -> Vector2:
    """Apply `julian` and then insert angular gaps as `wedge` does."""
    root_angle = sample_root_angle(p.phi, power, p.u)
    return from_polar(_compute_root_radius(p, dist, power), insert_gaps(root_angle, angle, count))


@define_variation()
def julian2(
    p: VariationInput,
    power: float = 2,
    dist: float = 1,
    a: float = 1,
    b: float = 0,
    c: float = 0,
    d: float = 1,
    e: float = 0,
    f: float = 0,
) -> Vector2:
    """Apply an affine map and then `julian`."""
    x, y = a * p.x + b * p.y + e, c * p.x + d * p.y + f
    return julian(p.move_to(x, y), power, dist)


@define_variation()
def juliac(p: VariationInput, re: float = 3, im: float = 0.5, dist: float = 1) -> Vector2:
    """Raise to the complex power ``1/re + 0.01j*im`` on a random branch."""
    angle = p.phi + tau * np.fmod(sample_turn_count(re, p.u), re)
    logarithm, exponent = (dist * np.log(p.r2) / 2, angle), (1 / re, im / 100)
    log_radius, angle = multiply_complex(logarithm, exponent)
    return from_polar(p.w * np.exp(log_radius), angle)


@define_variation()
def juliaq(p: VariationInput, power: float = 3, divisor: float = 2) -> Vector2:
    """Raise to the power ``divisor/power`` on a random branch."""
    angle = (divisor * p.phi + tau * sample_turn_count(power, p.u)) / power
    return from_polar(_compute_root_radius(p, divisor, power), angle)


@define_variation()
def sphericaln(p: VariationInput, power: float = 3, dist: float = 1) -> Vector2:
    """Invert the radius raised to `dist`, and rotate by a random multiple of 2*pi/power."""
    angle = p.phi + tau * np.floor(power * p.u) / np.floor(power)
    return from_polar(p.w / p.r2 ** (dist / 2), angle)


@define_variation()
def phoenix_julia(
    p: VariationInput,
    power: float = 3,
    dist: float = 1,
    x_distort: float = -0.5,
    y_distort: float = 0,
) -> Vector2:
    """Apply `juliaq` with the angle measured in a stretched plane."""
    angle = np.arctan2(p.y * (1 + y_distort), p.x * (1 + x_distort))
    return juliaq(p._replace(phi=angle), power, dist)


@define_variation()
def pow_block(
    p: VariationInput,
    numerator: float = 1,
    denominator: float = 1,
    root: float = 1,
    correctn: float = 1,
    correctd: float = 1,
) -> Vector2:
    """Raise to a fractional power, with a separate correction of the radius's exponent."""
    angle = (p.phi + root * tau * np.floor(denominator * p.u)) * numerator / denominator
    radius_exponent = numerator / denominator * abs(correctd) / correctn
    return from_polar(p.w * p.r2 ** (radius_exponent / 2), angle)


@define_variation()
def npolar(p: VariationInput, parity: float = 0, n: float = 1) -> Vector2:
    """Take a random root of order `n`, between two log-polar maps if `parity` is even."""
    order = n or 1
    if parity % 2:
        return scale_point(parity, *julian(p, order))
    root = julian(p.move_to(*polar2(p)), order)
    angle, log_radius = polar2(p.move_to(*root))
    return log_radius, angle


@define_variation()
def glynnia(p: VariationInput) -> Vector2:
    """Take a square root or normalize one, reflected inside the unit circle."""
    x, y = from_polar(p.w, p.phi / 2)
    x, root = compute_sign(p.r - 1) * x, np.sqrt(p.r)
    return select_point(p.u > 0.5, (x * root, -y * root), (x / root, y / root))


@define_variation()
def wavesn(
    p: VariationInput,
    freqx: float = 2,
    freqy: float = 2,
    scalex: float = 1,
    scaley: float = 1,
    incx: float = 0,
    incy: float = 0,
    power: float = 1,
) -> Vector2:
    """Apply `julian`, and then waves whose amplitude grows with the coordinate."""
    x, y = julian(p, power)
    dx = (scalex + incx * abs(x)) * np.sin(freqx * y)
    dy = (scaley + incy * abs(y)) * np.sin(freqy * x)
    return scale_point(p.w, x + dx / 2, y + dy / 2)


@define_variation()
def julia3dq(p: VariationInput, power: float = 3, divisor: float = 2) -> Vector3:
    """Apply `juliaq` to the 3D radius and the azimuth."""
    z = p.z * abs(divisor / power)
    gain = p.w * (p.r2 + z**2) ** ((divisor / power - 1) / 2)
    return *from_polar(gain * p.r, sample_root_angle(divisor * p.phi, power, p.u)), gain * z


@define_variation()
def mobiusn(
    p: VariationInput,
    re_a: float = 1,
    im_a: float = 0,
    re_b: float = 0,
    im_b: float = 0,
    re_c: float = 0,
    im_c: float = 0,
    re_d: float = 1,
    im_d: float = 0,
    power: float = 1,
    dist: float = 1,
) -> Vector2:
    """Apply `mobius` between a power and its random root."""
    power = power if abs(power) >= 1 else 1
    # The radius is raised to 4*dist/power here, and to the reciprocal power in the result.
    raised = p.move_to(*from_polar(p.r2 ** (2 * dist / power), power * p.phi))
    coefficients = re_a, im_a, re_b, im_b, re_c, im_c, re_d, im_d
    image = p.move_to(*mobius(raised._replace(w=1.0), *coefficients))
    angle = (image.phi + tau * np.floor(power * p.u)) / np.floor(power)
    return from_polar(_compute_root_radius(image, power / dist, 4), angle)


def _compute_root_radius(p: VariationInput, exponent: float, order: float) -> Scalar:
    """Return the weight times the radius to the power ``exponent/order``."""
    return p.w * p.r2 ** (exponent / order / 2)


def _sample_complex_power(
    p: VariationInput, angle: Scalar, exponent: Vector2, divisor: float
) -> Vector2:
    """Raise the point, whose argument is `angle`, to ``exponent/divisor`` on a random branch."""
    logarithm = np.log(p.r2) / 2, angle
    log_radius, angle = multiply_complex(scale_point(1 / divisor, *exponent), logarithm)
    return from_polar(p.w * np.exp(log_radius), angle + tau * np.floor(divisor * p.u) / divisor)


def _sample_sheet_angle(p: VariationInput, turn_count: int) -> Scalar:
    """Return an argument of the point within `turn_count` turns of 0, with a Hann window."""
    # Sample a sheet above 0. With a probability that grows with the angle, move to the sheet
    # `turn_count` turns below it.
    angle = p.phi + tau * (keep_if(p.phi < 0, 1) + sample_index(turn_count, p.v))
    is_lowered = np.cos(angle / turn_count / 2) < 2 * p.q - 1
    return angle - keep_if(is_lowered, tau * turn_count)
