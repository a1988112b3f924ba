"""Polynomial approximations of sin, exp, log and atan2 that compute in the argument's precision.

They are accurate to about 1e-11 in float64 and 1e-6 in float32. They are branch-free and inlined,
so a loop that calls them vectorizes, unlike one that calls libm. They also compile for CUDA.
Every constant is cast to ``real``, the argument's type, as it would otherwise promote a float32.

The bit operations rely on IEEE 754: float32 has 23 mantissa bits and an exponent bias of 127, and
float64 has 52 and 1023. Adding ``3 << 22`` or ``3 << 51`` thus leaves no bits for a fraction.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from prodsys.core.kernels import inner

Real = Any  # float32 or float64
Coefficients = tuple[tuple[float, ...], ...]  # 5 for float32 and 8 for float64, constant first

_LN2 = math.log(2)
_PI_LOW = math.sin(math.pi)  # the rounding error of math.pi
_TAN_PI_8 = math.tan(math.pi / 8)
_MAX_ATANH_ARGUMENT = 0.172  # bounds (m - 1)/(m + 1) for m in [sqrt(1/2), sqrt(2)]
_SQRT_HALF_BITS_32 = int(np.float32(0.5**0.5).view(np.int32))
_SQRT_HALF_BITS_64 = int(np.float64(0.5**0.5).view(np.int64))


def _fit_polynomials(function: Callable[[Any], Any], low: float, high: float) -> Coefficients:
    """Return the coefficients of Chebyshev interpolants on [low, high]."""
    series = (Chebyshev.interpolate(function, degree, [low, high]) for degree in (4, 7))
    return tuple(tuple(np.real(each.convert(kind=Polynomial).coef).tolist()) for each in series)


def _fit_odd_function(function: Callable[[Any], Any], high: float) -> Coefficients:
    """Return the coefficients of p such that function(x) = x p(x^2) on [-high, high]."""
    return _fit_polynomials(lambda square: function(np.sqrt(square)) / np.sqrt(square), 0, high**2)


_SIN_COEFFICIENTS = _fit_odd_function(np.sin, math.pi / 2)
_ATANH_COEFFICIENTS = _fit_odd_function(np.arctanh, _MAX_ATANH_ARGUMENT)
_ATAN_COEFFICIENTS = _fit_odd_function(np.arctan, _TAN_PI_8)
# exprel(x) = (exp(x) - 1)/x, from its Taylor series, which has no cancellation near 0.
_EXPREL_COEFFICIENTS = _fit_polynomials(
    lambda x: sum(x**n / math.factorial(n + 1) for n in range(16)), -_LN2 / 2, _LN2 / 2
)


@inner
def _evaluate_polynomial(coefficients: Coefficients, x: Real) -> Real:
    """Apply Horner's rule, unrolled because an inner loop would prevent vectorization."""
    real = type(x)
    if isinstance(x, np.float32):
        c0, c1, c2, c3, c4 = coefficients[0]
        high_terms = real(c4)
    else:
        c0, c1, c2, c3, c4, c5, c6, c7 = coefficients[1]
        high_terms = real(c4 + x * (c5 + x * (c6 + x * c7)))
    return real(c0) + x * (real(c1) + x * (real(c2) + x * (real(c3) + x * high_terms)))


@inner
def _round_to_integer(x: Real) -> tuple[Real, Real]:
    """Return the nearest integer n and (-1)^n, by shifting the fraction out of the mantissa."""
    real = type(x)
    if isinstance(x, np.float32):
        # The sum's lowest mantissa bit is the parity of n. It becomes the sign bit of 1.0.
        shifted = np.float32(x + real(3 << 22))
        sign_bits = np.int32(shifted.view(np.int32) << 31 | 127 << 23)
        return real(shifted - real(3 << 22)), real(sign_bits.view(np.float32))
    shifted_64 = np.float64(x + real(3 << 51))
    sign_bits_64 = np.int64(shifted_64.view(np.int64) << 63 | 1023 << 52)
    return real(shifted_64 - real(3 << 51)), real(sign_bits_64.view(np.float64))


@inner
def _compute_power_of_two(n: Real) -> Real:
    """Return 2^n for an integer n from -bias, which gives 0, to bias + 1, which gives infinity."""
    real = type(n)
    if isinstance(n, np.float32):
        # The sum has n + bias in its low mantissa bits, which the shift moves to the exponent.
        bits = np.float32(n + real((1 << 23) + 127)).view(np.int32)
        return real(np.int32(bits << 23).view(np.float32))
    return real(np.int64(np.float64(n + ((1 << 52) + 1023)).view(np.int64) << 52).view(np.float64))


@inner
def _split_exponent(x: Real) -> tuple[Real, Real]:
    """Return m in [sqrt(1/2), sqrt(2)) and the integer n such that x = m 2^n."""
    real = type(x)
    if isinstance(x, np.float32):
        # Subtracting the bits of sqrt(1/2) leaves n in the exponent field.
        bits = np.float32(x).view(np.int32)
        n = np.int32(np.int32(bits - _SQRT_HALF_BITS_32) >> 23)
        return real(np.int32(bits - (n << 23)).view(np.float32)), real(n)
    bits_64 = np.float64(x).view(np.int64)
    n_64 = (bits_64 - _SQRT_HALF_BITS_64) >> 52
    return real(np.int64(bits_64 - (n_64 << 52)).view(np.float64)), real(np.int32(n_64))


@inner
def sin(x: Real) -> Real:
    """Return the sine. At pi it has the sign of libm's float64, on which some flames depend."""
    real = type(x)
    # sin(x) = (-1)^n sin(x - n pi), where n is the nearest integer to x / pi.
    multiple, sign = _round_to_integer(x * real(1 / math.pi))
    angle = x - multiple * real(math.pi) - multiple * real(_PI_LOW)
    angle = real(0) if abs(angle) > real(2) else angle  # range reduction fails for huge x
    return sign * angle * _evaluate_polynomial(_SIN_COEFFICIENTS, angle * angle)


@inner
def exp(x: Real) -> Real:
    """Return the exponential, as 2^n times the exponential of a small remainder."""
    real, bias = type(x), 127 if isinstance(x, np.float32) else 1023
    log2_result, low, high = x * real(1 / _LN2), real(-bias), real(bias + 1)
    log2_result = low if log2_result < low else high if log2_result > high else log2_result
    exponent = _round_to_integer(log2_result)[0]
    remainder = (log2_result - exponent) * real(_LN2)
    exprel = _evaluate_polynomial(_EXPREL_COEFFICIENTS, remainder)
    return _compute_power_of_two(exponent) * (real(1) + remainder * exprel)


@inner
def log(x: Real) -> Real:
    """Return the natural logarithm, from the exponent and 2 atanh((m - 1)/(m + 1))."""
    real = type(x)
    mantissa, exponent = _split_exponent(x)
    ratio = (mantissa - real(1)) / (mantissa + real(1))
    series = _evaluate_polynomial(_ATANH_COEFFICIENTS, ratio * ratio)
    finite_result = exponent * real(_LN2) + real(2) * ratio * series
    special_result = real(-math.inf) if x == real(0) else real(math.nan) if x < real(0) else x
    return finite_result if (x > real(0)) & (x < real(math.inf)) else special_result


@inner
def atan2(y: Real, x: Real) -> Real:
    """Return the angle of (x, y), after reducing it to [-pi/8, pi/8]."""
    # Reflect the point into the first octant, and rotate it by -pi/4 if it is above pi/8.
    real, is_steep = type(x), abs(y) > abs(x)
    small, large = (abs(x), abs(y)) if is_steep else (abs(y), abs(x))
    is_rotated = small > real(_TAN_PI_8) * large
    small, large = (small - large, small + large) if is_rotated else (small, large)
    slope = small / (real(1) if large == real(0) else large)
    series = _evaluate_polynomial(_ATAN_COEFFICIENTS, slope * slope)

    # Undo the rotation and the reflections.
    angle = slope * series + real(math.pi / 4 if is_rotated else 0.0)
    angle = real(math.pi / 2) - angle if is_steep else angle
    return real(math.copysign(real(math.pi) - angle if x < real(0) else angle, y))
