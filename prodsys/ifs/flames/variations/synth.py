"""The `synth` variation: one of several simpler variations, modulated by a periodic `Signal`.

The parameter `mode` selects a function of this module by its number. Each takes the point `p`, the
signal and the parameter `power`, and returns the unweighted result. In `p`, a `VariationInput`,
``theta`` is the angle from the y axis, and ``u``, ``v`` and ``q`` are uniform samples.
"""

from collections.abc import Callable
from math import pi, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    VariationInput,
    Vector2,
    define_variation,
    from_polar,
    multiply_complex,
    sample_half_turn,
    scale_point,
)
from prodsys.ifs.flames.variations.radial import compute_ring_radius
from prodsys.ifs.flames.variations.synth_signal import OSCILLATOR_DEFAULTS, Signal

_DEFAULTS = {"a": 1.0, "mode": 3, "power": -2, "mix": 1, "smooth": 0} | OSCILLATOR_DEFAULTS
_STROKE_WIDTH = 0.1  # of a blurred line or ring, per unit of `power`
_LEGACY_NOISE_WEIGHT = 0.002  # of a third uniform sample in the radius of the legacy blur


@define_variation(defaults=_DEFAULTS)
def synth(p: VariationInput, mode: float, power: float, **parameters: float) -> Vector2:
    """Apply the variation that `mode` selects, modulated by the oscillators b to f."""
    signal = Signal.from_parameters(parameters)
    if mode not in _MODES:
        raise ProdsysError(f"mode must be 0 to 19 or 1001 to 1007, got {mode:g}")
    return scale_point(p.w, *_MODES[mode](p, signal, power))


# Modes that modulate the radius, as a function of the angle.


def _apply_spherical(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _modulate_radius(signal, _raise_radius(p.r2, power + 1), p.theta)


def _apply_bubble(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _modulate_radius(signal, p.r / (p.r2 / 4 + 1), p.theta)


def _apply_linear(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _modulate_radius(signal, p.r, p.theta)


def _apply_radius_power(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _from_bearing(signal.modulate_value(p.r, p.theta) ** power, p.theta)


# Modes that sample a modulated shape.


def _sample_legacy_blur(p: VariationInput, signal: Signal, power: float) -> Vector2:
    noise = _LEGACY_NOISE_WEIGHT * p.context.sample_uniform()
    radius, angle = (p.u + p.v + noise) / (2 + _LEGACY_NOISE_WEIGHT), _sample_angle(p)
    gain = signal.modulate_value(_raise_radius(radius**2, power), angle)
    return _from_bearing(radius * gain, angle)


def _sample_blur(p: VariationInput, signal: Signal, power: float) -> Vector2:
    radius = (p.u + p.v) / 2
    return _modulate_radius(signal, _raise_radius(radius**2, -power), _sample_angle(p))


def _sample_blurred_line(p: VariationInput, signal: Signal, power: float) -> Vector2:
    angle = 2 * np.arcsin(2 * p.q - 1)
    return angle / pi, signal.modulate_value(_sample_stroke(p, power), angle) - 1


def _sample_blurred_ring(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _modulate_radius(signal, _sample_stroke(p, power), _sample_angle(p))


def _sample_outward_ring(p: VariationInput, signal: Signal, power: float) -> Vector2:
    angle, blur = _sample_angle(p), _STROKE_WIDTH * (p.u + EPSILON) ** power
    return _from_bearing(signal.evaluate(angle) + blur, angle)


# Modes that modulate the angle, as a function of the radius.


def _rotate_and_raise(p: VariationInput, signal: Signal, power: float) -> Vector2:
    radius = _raise_radius(p.r2, power)
    return _from_bearing(radius, p.theta - 1 + signal.evaluate(radius))


def _rotate(p: VariationInput, signal: Signal, power: float) -> Vector2:
    return _from_bearing(p.r, p.theta - 1 + signal.evaluate(_raise_radius(p.r2, power)))


def _shift_along_tangent(p: VariationInput, signal: Signal, power: float) -> Vector2:
    shift = signal.compute_offset(_raise_radius(p.r2, power)) / p.r
    return p.x + shift * p.y, p.y - shift * p.x


# Modes that replace the sine and the cosine in one of flam3's variations.


def _apply_sinusoidal(p: VariationInput, signal: Signal, power: float) -> Vector2:
    x = signal.compute_offset(p.x) + (1 - signal.mix) * np.sin(p.x)
    y = signal.compute_offset(p.y) + (1 - signal.mix) * np.sin(p.y)
    return x, y


def _apply_swirl(p: VariationInput, signal: Signal, power: float) -> Vector2:
    cosine, sine = signal.modulate_direction(_raise_radius(p.r2, power))
    return multiply_complex((p.x, p.y), (sine, cosine))


def _apply_hyperbolic(p: VariationInput, signal: Signal, power: float) -> Vector2:
    radius = _raise_radius(p.r2, power)
    cosine, sine = signal.modulate_direction(p.theta)
    return sine / radius, cosine * radius


def _apply_julia(p: VariationInput, signal: Signal, power: float) -> Vector2:
    direction = signal.modulate_direction(p.theta / 2 + sample_half_turn(p.u))
    return scale_point(np.sqrt(_raise_radius(p.r2, power)), *direction)


def _apply_disc(p: VariationInput, signal: Signal, power: float) -> Vector2:
    cosine, sine = signal.modulate_direction(pi * _raise_radius(p.r2, power))
    return scale_point(p.theta / pi, sine, cosine)


def _apply_rings(p: VariationInput, signal: Signal, power: float) -> Vector2:
    cosine, sine = signal.modulate_direction(p.theta)
    return scale_point(compute_ring_radius(p.r, power), sine, cosine)


def _apply_cylinder(p: VariationInput, signal: Signal, power: float) -> Vector2:
    _, sine = signal.modulate_direction(p.x)
    return scale_point(_raise_radius(p.r2, power), sine, p.y)


_MODES: dict[float, Callable[[VariationInput, Signal, float], Vector2]] = {
    0: _apply_spherical,
    1: _apply_bubble,
    2: _sample_legacy_blur,
    3: _sample_blur,
    4: _sample_blurred_line,
    5: _apply_linear,
    # Scale x, y or both, as a function of the other coordinate.
    6: lambda p, signal, _: (signal.modulate_value(p.x, p.y), p.y),
    7: lambda p, signal, _: (p.x, signal.modulate_value(p.y, p.x)),
    8: lambda p, signal, _: (signal.modulate_value(p.x, p.y), signal.modulate_value(p.y, p.x)),
    # Shift x, y or both, as a function of the other coordinate.
    9: lambda p, signal, _: (p.x + signal.compute_offset(p.y), p.y),
    10: lambda p, signal, _: (p.x, p.y + signal.compute_offset(p.x)),
    11: lambda p, signal, _: (p.x + signal.compute_offset(p.y), p.y + signal.compute_offset(p.x)),
    12: _sample_blurred_ring,
    13: _sample_outward_ring,
    14: _rotate_and_raise,
    15: _shift_along_tangent,
    16: _rotate,
    # Reflect y, or both coordinates, about the graph of the signal.
    17: lambda p, signal, _: (p.x, _reflect_value(signal, p.y, p.x)),
    18: lambda p, signal, _: (_reflect_value(signal, p.x, p.y), _reflect_value(signal, p.y, p.x)),
    19: _apply_radius_power,
    1001: _apply_sinusoidal,
    1002: _apply_swirl,
    1003: _apply_hyperbolic,
    1004: _apply_julia,
    1005: _apply_disc,
    1006: _apply_rings,
    1007: _apply_cylinder,
}


def _raise_radius(squared_radius: Scalar, power: float) -> Scalar:
    """Return ``radius**power``, which stays finite at the origin."""
    return (squared_radius + EPSILON) ** (power / 2)


def _from_bearing(radius: Scalar, angle: Scalar) -> Vector2:
    """Convert from polar coordinates whose `angle` is measured from the y axis."""
    return from_polar(radius, pi / 2 - angle)


def _modulate_radius(signal: Signal, radius: Scalar, angle: Scalar) -> Vector2:
    """Return the point at `angle` from the y axis, and at the modulated `radius`."""
    return _from_bearing(signal.modulate_value(radius, angle), angle)


def _reflect_value(signal: Signal, value: Scalar, angle: Scalar) -> Scalar:
    """Reflect `value` about the signal's offset at `angle`."""
    return 2 * signal.compute_offset(angle) - value


def _sample_angle(p: VariationInput) -> Scalar:
    """Sample uniformly from [-pi, pi)."""
    return tau * p.q - pi


def _sample_stroke(p: VariationInput, power: float) -> Scalar:
    """Sample a triangular distribution around 1, whose width is proportional to `power`."""
    return 1 + _STROKE_WIDTH * (p.u + p.v - 1) * power
