"""Variations that apply a periodic function or a displacement to each coordinate.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from collections.abc import Callable, Mapping
from math import pi, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    Vector3,
    apply_signed_power,
    compute_sign,
    define_variation,
    displace_point,
    from_polar,
    keep_if,
    scale_point,
    scale_point3d,
    to_sign,
)

_MIN_CHIRP_POWER = 1e-4  # in `waves2b`, a smaller one selects another waveform

# The constants of the hash ``fraction(amplitude*sin(frequency*index))`` in `waves42`.
_HASH_AMPLITUDE = 43758.5453
_HASH_FREQUENCY = 91.2228

# The plugins divide or multiply these parameters by constants.
_YFACT_DIVISOR = 1000  # `waves42`
_SQUARE_OFFSET_DIVISOR = 25  # `stwin`
_DISTORT_DIVISOR = 20  # `stwin`
_RIPPLE_AMPLITUDE_DIVISOR = 100
_RIPPLE_FREQUENCY_FACTOR = 5


@define_variation(flam3_number=1)
def sinusoidal(p: VariationInput) -> Vector2:
    """Take the sine of each coordinate."""
    return scale_point(p.w, np.sin(p.x), np.sin(p.y))


@define_variation(flam3_number=15)
def waves(p: VariationInput) -> Vector2:
    """Displace each coordinate by a sine of the other, parameterized by the affine map."""
    dx = p.affine.b * np.sin(p.y / (p.affine.e**2 + EPSILON))
    dy = p.affine.d * np.sin(p.x / (p.affine.f**2 + EPSILON))
    return displace_point(p, dx, dy)


@define_variation(flam3_number=17)
def popcorn(p: VariationInput) -> Vector2:
    """Apply `popcorn2` with the translation of the affine map as the amplitudes."""
    return popcorn2(p, x=p.affine.e, y=p.affine.f, c=3)


@define_variation(flam3_number=24)
def pdj(p: VariationInput, a: float = 0, b: float = 0, c: float = 0, d: float = 0) -> Vector2:
    """Apply the map of the Peter de Jong attractor."""
    return scale_point(p.w, np.sin(a * p.y) - np.cos(b * p.x), np.sin(c * p.x) - np.cos(d * p.y))


@define_variation(flam3_number=29)
def cylinder(p: VariationInput) -> Vector2:
    """Take the sine of x."""
    return scale_point(p.w, np.sin(p.x), p.y)


@define_variation(flam3_number=42)
def tangent(p: VariationInput) -> Vector2:
    """Return ``(sin(x)/cos(y), tan(y))``."""
    return scale_point(p.w / np.cos(p.y), np.sin(p.x), np.sin(p.y))


@define_variation(flam3_number=46)
def secant2(p: VariationInput) -> Vector2:
    """Replace y by the secant of the radius, shifted toward 0."""
    cosine = np.cos(p.w * p.r)
    return scale_point(p.w, p.x, 1 / cosine - compute_sign(cosine))


@define_variation(flam3_number=60)
def curve(
    p: VariationInput, xamp: float = 0, yamp: float = 0, xlength: float = 1, ylength: float = 1
) -> Vector2:
    """Displace each coordinate by a Gaussian of the other."""
    dx = xamp * np.exp(-(p.y**2) / max(xlength**2, EPSILON**2))
    dy = yamp * np.exp(-(p.x**2) / max(ylength**2, EPSILON**2))
    return displace_point(p, dx, dy)


@define_variation(flam3_number=69)
def oscilloscope(
    p: VariationInput,
    separation: float = 1,
    frequency: float = pi,
    amplitude: float = 1,
    damping: float = 0,
) -> Vector2:
    """Reflect the region between a damped cosine and its mirror image."""
    wave = amplitude * np.exp(-damping * abs(p.x)) * np.cos(tau * frequency * p.x)
    is_inside = abs(p.y) <= wave + separation
    return scale_point(p.w, p.x, p.y * to_sign(is_inside))


@define_variation(flam3_number=71)
def popcorn2(p: VariationInput, x: float = 0, y: float = 0, c: float = 0) -> Vector2:
    """Displace each coordinate by ``sin(tan(c*other))``, with the amplitudes x and y."""
    return displace_point(p, x * np.sin(np.tan(c * p.y)), y * np.sin(np.tan(c * p.x)))


@define_variation(flam3_number=81)
def waves2(
    p: VariationInput,
    scalex: float = 0,
    scaley: float = 0,
    freqx: float = 0,
    freqy: float = 0,
    *,
    scalez: float = 0,
    freqz: float = 0,
) -> Vector3:
    """Apply `waves` with explicit amplitudes and frequencies."""
    z = p.w * (p.z + scalez * np.sin(p.r * freqz)) if scalez * freqz else None
    return *_displace_by_sines(p, scalex, scaley, freqx, freqy), z


@define_variation(flam3_number=96)
def auger(
    p: VariationInput, freq: float = 1, weight: float = 0.5, sym: float = 0, scale: float = 1
) -> Vector2:
    """Displace each coordinate by a sine whose amplitude grows with the coordinate."""
    dx = sym * weight * (scale / 2 + abs(p.x)) * np.sin(freq * p.y)
    dy = weight * (scale / 2 + abs(p.y)) * np.sin(freq * p.x)
    return displace_point(p, dx, dy)


@define_variation()
def waves2b(
    p: VariationInput,
    freqx: float = 1.5,
    freqy: float = 2.5,
    pwx: float = 1,
    pwy: float = 1.5,
    scalex: float = 2,
    scaleinfx: float = 1,
    scaley: float = 0.75,
    scaleinfy: float = 1.5,
    unity: float = 1,
) -> Vector2:
    """Apply `waves2` with chirped waves whose amplitude varies from the origin to infinity."""
    if min(abs(pwx), abs(pwy)) < _MIN_CHIRP_POWER:
        raise ProdsysError(
            "pwx or pwy near 0 selects Jacobi or Bessel waves, which are not supported"
        )
    x_amplitude = scaleinfx + (scalex - scaleinfx) * unity / (unity + p.x**2)
    y_amplitude = scaleinfy + (scaley - scaleinfy) * unity / (unity + p.y**2)
    dx = x_amplitude * np.sin(freqx * apply_signed_power(p.y, pwx))
    dy = y_amplitude * np.sin(freqy * apply_signed_power(p.x, pwy))
    return displace_point(p, dx, dy)


@define_variation()
def waves2_radial(
    p: VariationInput,
    scalex: float = 0.1,
    scaley: float = 0.1,
    freqx: float = 7,
    freqy: float = 13,
    null: float = 2,
    distance: float = 10,
) -> Vector2:
    """Apply `waves2`, faded in between the radii `null` and `distance`."""
    ramp = np.where(p.r < distance, (p.r - null) / (distance - null), 1.0)
    fade = keep_if(p.r >= null, ramp)
    return _displace_by_sines(p, fade * scalex, fade * scaley, freqx, freqy)


@define_variation()
def waves22(
    p: VariationInput,
    scalex: float = 0.05,
    scaley: float = 0.05,
    freqx: float = 7,
    freqy: float = 13,
    modex: float = 0,
    modey: float = 0,
    powerx: float = 2,
    powery: float = 2,
) -> Vector2:
    """Apply `waves2` with integer powers of the sine, which mode 1 first maps to [0, 1]."""

    def compute_wave(phase: Scalar, mode: float, power: float) -> Scalar:
        wave = _compute_raised_sine(phase) if mode >= 0.5 else np.sin(phase)
        return wave ** int(power)

    dx = scalex * compute_wave(p.y * freqx, modex, powerx)
    dy = scaley * compute_wave(p.x * freqy, modey, powery)
    return displace_point(p, dx, dy)


@define_variation()
def waves23(
    p: VariationInput,
    scalex: float = 0.05,
    scaley: float = 0.05,
    freqx: float = 7,
    freqy: float = 13,
) -> Vector2:
    """Apply `waves2` with a rising and then a falling ramp in place of the sine."""

    def compute_ramp(phase: Scalar) -> Scalar:
        fraction = phase / tau % 1
        return np.where(fraction > 0.5, 0.5 - fraction, fraction)

    return displace_point(p, scalex * compute_ramp(p.y * freqx), scaley * compute_ramp(p.x * freqy))


@define_variation()
def waves3(
    p: VariationInput,
    scalex: float = 0.05,
    scaley: float = 0.05,
    freqx: float = 7,
    freqy: float = 13,
    sx_freq: float = 0,
    sy_freq: float = 2,
) -> Vector2:
    """Apply `waves2` with amplitude modulation."""
    x_gain, y_gain = _compute_raised_sine(p.y * sx_freq), _compute_raised_sine(p.x * sy_freq)
    return _displace_by_sines(p, x_gain * scalex, y_gain * scaley, freqx, freqy)


@define_variation()
def waves4(
    p: VariationInput,
    scalex: float = 0.05,
    scaley: float = 0.05,
    freqx: float = 7,
    freqy: float = 13,
    cont: float = 0,
    yfact: float = 0.1,
) -> Vector2:
    """Apply `waves42` with one strip per period."""
    return waves42(p, scalex, scaley, freqx, freqy, cont, yfact, freqx / tau)


@define_variation()
def waves42(
    p: VariationInput,
    scalex: float = 0.05,
    scaley: float = 0.05,
    freqx: float = 7,
    freqy: float = 13,
    cont: float = 0,
    yfact: float = 0.1,
    freqx2: float = 1,
) -> Vector2:
    """Apply `waves2` with a hash of the horizontal strip's index as the amplitude in x."""
    strip_index = np.floor(p.y * freqx2)
    phase = _HASH_FREQUENCY * strip_index + 1 + p.y * yfact / _YFACT_DIVISOR
    level = np.fmod(_HASH_AMPLITUDE * np.sin(phase), 1.0)
    gain = keep_if(level > 0.5, 1.0) if cont == 1 else level**2
    return _displace_by_sines(p, gain * scalex, scaley, freqx, freqy)


@define_variation()
def stwin(
    p: VariationInput,
    distort: float = 1,
    offset_xy: float = 0,
    offset_x2: float = 0,
    offset_y2: float = 0,
) -> Vector2:
    """Displace along the diagonal by a plane wave whose amplitude depends on the angle."""
    x, y = scale_point(p.w, p.x, p.y)
    x2 = x * x + offset_x2 / _SQUARE_OFFSET_DIVISOR
    y2 = y * y + offset_y2 / _SQUARE_OFFSET_DIVISOR
    phase = tau * distort * (x + y + 2 * offset_xy) / _DISTORT_DIVISOR
    shift = (x2 - y2) / (x2 + y2) * np.sin(phase)
    return x + shift, y + shift


@define_variation()
def cylinder2(p: VariationInput) -> Vector2:
    """Apply the central projection onto a cylinder."""
    return scale_point(p.w, p.x / np.sqrt(p.x**2 + 1), p.y)


@define_variation()
def oscilloscope2(
    p: VariationInput,
    separation: float = 1,
    frequencyx: float = pi,
    frequencyy: float = pi,
    amplitude: float = 1,
    perturbation: float = 1,
    damping: float = 0,
) -> Vector2:
    """Negate the points between a perturbed, damped cosine and its mirror image."""
    phase = tau * frequencyx * p.x + perturbation * np.sin(tau * frequencyy * p.y)
    wave = amplitude * np.exp(-damping * abs(p.x)) * np.cos(phase)
    is_inside = abs(p.y) <= wave + separation
    return scale_point(p.w * to_sign(is_inside), p.x, p.y)


@define_variation()
def sinusgrid(
    p: VariationInput, ampx: float = 0.5, ampy: float = 0.5, freqx: float = 1, freqy: float = 1
) -> Vector3:
    """Blend each coordinate with its own cosine."""
    x = p.x - ampx * (np.cos(tau * freqx * p.x) + p.x)
    y = p.y - ampy * (np.cos(tau * freqy * p.y) + p.y)
    return scale_point3d(p.w, x, y, p.z)


@define_variation()
def ripple(
    p: VariationInput,
    frequency: float = 2,
    velocity: float = 1,
    amplitude: float = 0.5,
    centerx: float = 0,
    centery: float = 0,
    phase: float = 0,
    scale: float = 1,
    fixed_dist_calc: float = 0,
) -> Vector2:
    """Displace radially by a wave. Without `fixed_dist_calc`, the distance is the plugin's |xy|."""
    scale = scale or EPSILON
    x, y = scale * p.x - centerx, scale * p.y + centery
    distance = np.maximum(np.hypot(x, y) if fixed_dist_calc else abs(x * y), EPSILON)
    phase_angle = pi * (2 * phase - 1)
    height = amplitude / _RIPPLE_AMPLITUDE_DIVISOR * phase_angle * (1 + pi - 2 * phase_angle)
    wave = np.cos(_RIPPLE_FREQUENCY_FACTOR * frequency * distance - velocity * phase_angle)
    stretch = 1 + height * wave / distance
    return scale_point(p.w / scale, stretch * x + centerx, stretch * y - centery)


# JWildfire's variants of `waves2` differ only in their waveform.
_DAMPED_WAVE_DEFAULTS = {"scalex": 0.25, "scaley": 0.5, "freqx": pi / 2, "freqy": pi / 4}
_DAMPED_WAVE_DEFAULTS |= {"use_cos_x": 1, "use_cos_y": 0, "dampx": 0, "dampy": 0}


@define_variation(defaults=_DAMPED_WAVE_DEFAULTS)
def waves2_wf(p: VariationInput, **parameters: float) -> Vector2:
    """Displace each coordinate by a damped sinusoid of the other."""
    return _apply_damped_waves(p, parameters, lambda sinusoid, _: sinusoid)


@define_variation(defaults=_DAMPED_WAVE_DEFAULTS)
def waves3_wf(p: VariationInput, **parameters: float) -> Vector2:
    """Apply `waves2_wf` with the squared sinusoid."""
    return _apply_damped_waves(p, parameters, lambda sinusoid, _: sinusoid**2)


@define_variation(defaults=_DAMPED_WAVE_DEFAULTS)
def waves4_wf(p: VariationInput, **parameters: float) -> Vector2:
    """Apply `waves2_wf` with the squared sinusoid times its quadrature."""
    return _apply_damped_waves(p, parameters, lambda sinusoid, quadrature: sinusoid**2 * quadrature)


def _apply_damped_waves(
    p: VariationInput, parameters: Mapping[str, float], waveform: Callable[[Scalar, Scalar], Scalar]
) -> Vector2:
    """Displace by ``waveform(sine, cosine)``, whose arguments the parameter ``use_cos`` swaps."""

    def displace_coordinate(axis: str, value: Scalar, other: Scalar) -> Scalar:
        cosine, sine = from_polar(1.0, other * parameters[f"freq{axis}"])
        uses_cosine = parameters[f"use_cos_{axis}"] == 1
        wave = waveform(cosine, sine) if uses_cosine else waveform(sine, cosine)
        damping = np.exp(parameters[f"damp{axis}"])
        return (value + damping * parameters[f"scale{axis}"] * wave) * damping

    return scale_point(p.w, displace_coordinate("x", p.x, p.y), displace_coordinate("y", p.y, p.x))


def _displace_by_sines(
    p: VariationInput, scalex: Scalar, scaley: Scalar, freqx: float, freqy: float
) -> Vector2:
    """Displace each coordinate by a sine of the other."""
    return displace_point(p, scalex * np.sin(p.y * freqx), scaley * np.sin(p.x * freqy))


def _compute_raised_sine(phase: Scalar) -> Scalar:
    """Return the sine, mapped to [0, 1]."""
    return (1 + np.sin(phase)) / 2
