"""The periodic signal of the `synth` variation: a constant, combined with up to five oscillators.

In a flame file, the constant is the parameter ``a``. The oscillators are ``b`` to ``f``: ``b`` is
an amplitude, and ``b_type``, ``b_skew``, ``b_frq``, ``b_phs`` and ``b_layer`` set the other fields.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from math import pi, tau
from typing import NamedTuple, Self

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.ifs.flames.variations.base import EPSILON, Scalar, Vector2, compute_sign, from_polar

_OSCILLATOR_NAMES = "bcdef"
# The suffix and the default of the parameter for each field of `_Oscillator`.
_FIELD_DEFAULTS = {"": 0, "_type": 0, "_skew": 0, "_frq": 1, "_phs": 0, "_layer": 0}
OSCILLATOR_DEFAULTS = {
    name + suffix: value for name in _OSCILLATOR_NAMES for suffix, value in _FIELD_DEFAULTS.items()
}

# Each waveform, by `type`, maps a phase t in [0, 1) to a level. Polygons have `sides` sides.
_WAVEFORMS: dict[float, Callable[[Scalar, float], Scalar]] = {
    0: lambda t, _: np.sin(tau * t),  # sine
    1: lambda t, _: np.cos(tau * t),  # cosine
    2: lambda t, _: 2 * (t > 0.5) - 1,  # square
    3: lambda t, _: 1 - 2 * t,  # sawtooth
    4: lambda t, _: np.where(t > 0.5, 3 - 4 * t, 2 * t - 1),  # triangle, with unequal slopes
    5: lambda t, _: 8 * (t - 0.5) ** 2 - 1,  # concave
    6: lambda t, _: 2 * np.sqrt(t) - 1,  # convex
    7: lambda t, sides: 1 / (np.cos((t - 0.5) * tau / sides) + EPSILON) - 1,  # polygon
    8: lambda t, sides: 1 / ((1 + EPSILON) / np.cos((t - 0.5) * tau / sides) - 1),  # its reciprocal
}


class _Layer(IntEnum):
    """How an oscillator is combined with the signal so far."""

    ADD = 0
    MULTIPLY = 1
    MAXIMUM = 2
    MINIMUM = 3


class _Oscillator(NamedTuple):
    """One periodic term of a signal."""

    amplitude: float
    waveform: float  # a key of `_WAVEFORMS`
    skew: float  # in [-1, 1]; it moves the middle of the waveform toward its start or its end
    frequency: float  # periods per turn of the angle
    phase: float  # in radians
    layer: float  # a `_Layer`

    def evaluate(self, angle: Scalar) -> Scalar:
        """Return the level at `angle`, in radians."""
        t = (self.phase + angle * self.frequency) / tau % 1
        if self.skew:  # warp the phase piecewise linearly, so that `middle` maps to 0.5
            middle = (1 + self.skew) / 2
            segment_length = np.where(t > middle, 1 - middle, middle)
            t = 0.5 + (t - middle) / 2 / (segment_length + EPSILON)
        return self.amplitude * _WAVEFORMS[self.waveform](t, self.frequency)


class Signal(NamedTuple):
    """A periodic function of an angle. It modulates by multiplication, so 1 is neutral."""

    constant: float
    oscillators: list[_Oscillator]
    mix: float  # scales the deviation from 1
    is_smooth: bool  # the modulation fades out away from the unit circle

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, float]) -> Self:
        """Create the signal from the parameters of `synth`, without oscillators of amplitude 0."""
        oscillators = []
        for name in _OSCILLATOR_NAMES:
            oscillator = _Oscillator(*(parameters[name + suffix] for suffix in _FIELD_DEFAULTS))
            if not oscillator.amplitude:
                continue
            if oscillator.waveform not in _WAVEFORMS or oscillator.layer not in list(_Layer):
                raise ProdsysError(
                    f"{name}_type must be 0 to 8 and {name}_layer 0 to 3, "
                    f"got {oscillator.waveform:g} and {oscillator.layer:g}"
                )
            oscillators.append(oscillator)
        return cls(parameters["a"], oscillators, parameters["mix"], parameters["smooth"] == 1)

    def evaluate(self, angle: Scalar) -> Scalar:
        """Return the level at `angle`, in radians."""
        total = self.constant
        for oscillator in self.oscillators:
            wave = oscillator.evaluate(angle)
            if oscillator.layer == _Layer.ADD:
                total = total + wave
            elif oscillator.layer == _Layer.MULTIPLY:
                total = total * (1 + wave)
            elif oscillator.layer == _Layer.MAXIMUM:
                total = np.maximum(total, self.constant + wave)
            else:
                total = np.minimum(total, self.constant + wave)
        return 1 + self.mix * (total - 1)

    def compute_offset(self, angle: Scalar) -> Scalar:
        """Return the deviation of the level at `angle` from 1, for additive modulation."""
        return self.evaluate(angle) - 1

    def modulate_value(self, value: Scalar, angle: Scalar) -> Scalar:
        """Multiply `value` by the level at `angle`; if `is_smooth`, only a value near 1."""
        level = self.evaluate(angle)
        if not self.is_smooth:
            return value * level
        return compute_sign(value) * compute_sign(level) * _scale_near_one(abs(value), abs(level))

    def modulate_direction(self, angle: Scalar) -> Vector2:
        """Return the modulated cosine and sine of `angle`."""
        cosine, sine = from_polar(1.0, angle)
        cosine_level, sine_level = self.evaluate(angle + pi / 2), self.evaluate(angle)
        if self.is_smooth:
            unmixed = 1 - self.mix
            return unmixed * cosine + cosine_level - 1, unmixed * sine + sine_level - 1
        return cosine * cosine_level, sine * sine_level


def _scale_near_one(x: Scalar, gain: Scalar) -> Scalar:
    """Return a smooth function of `x` >= 0 that is `gain` at 1, and `x` itself far from 1.

    Its graph is two quadratic Bézier curves: from the origin to (1, `gain`), and from there to the
    diagonal. Each is evaluated by solving for its parameter t at `x`.
    """
    control_x = np.minimum(gain, 1 / np.maximum(gain, EPSILON))
    first_t = x / (control_x + np.sqrt(control_x**2 + (1 - 2 * control_x) * x) + EPSILON)

    end_x = np.maximum(2 - gain, 2 * gain)  # where the second curve meets the diagonal
    attenuated_t = np.sqrt((x - 1) / (end_x - 1))
    amplified_t = 1 - gain + np.sqrt((gain - 1) ** 2 + x - 1)
    second_t = np.where(gain < 1, attenuated_t, amplified_t)

    fade_out = np.where(x > end_x, 0.0, (1 - second_t) ** 2)
    return x + (gain - 1) * np.where(x <= 1, first_t**2, fade_out)
