"""Complex elementary functions in full double precision, without branches, so that loops vectorize.

The real functions of `vector_math` alone are too coarse: an error of 1e-11 would displace the
whole view at a zoom of 1e11.
"""

import math

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.jit import vector_math
from prodsys.core.kernels import inner
from prodsys.escape.extended import EXPONENT_BIAS, FRACTION_BITS

# Cody-Waite reduction: each high part has 32 fractional bits, so its small multiples are exact.
_HALF_PI_HIGH, _HALF_PI_LOW = 6746518852 / 2**32, 6.077100506506192e-11
_LN2_HIGH, _LN2_LOW = 2977044471 / 2**32, 1.9082149292705877e-10

_MIN_EXP_ARGUMENT, _MAX_EXP_ARGUMENT = -709.1, 710.0  # at which exp gives 0 and infinity
_MAX_SINH_SERIES_ARGUMENT = 0.5

# The square of a magnitude outside this range may underflow or overflow, so it is first scaled.
_MIN_UNSCALED, _MAX_UNSCALED = 1e-150, 1e150
_SCALE_EXPONENT = 600.0
_SCALE = 2**_SCALE_EXPONENT

# Taylor coefficients, highest power first.
_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(13, -1, -1)])
_SINH_SERIES = np.array([1 / math.factorial(n) for n in range(15, 0, -2)])
_COSH_SERIES = np.array([1 / math.factorial(n) for n in range(16, -1, -2)])


@inner
def sin(z: complex) -> complex:
    """Return the sine."""
    (sine, cosine), (sinh, cosh) = _compute_sin_cos(z.real), _compute_sinh_cosh(z.imag)
    return complex(sine * cosh, cosine * sinh)


@inner
def cos(z: complex) -> complex:
    """Return the cosine."""
    (sine, cosine), (sinh, cosh) = _compute_sin_cos(z.real), _compute_sinh_cosh(z.imag)
    return complex(cosine * cosh, -sine * sinh)


@inner
def exp(z: complex) -> complex:
    """Return the exponential."""
    radius = _compute_real_exp(z.real)
    sine, cosine = _compute_sin_cos(z.imag)
    return complex(radius * cosine, radius * sine)


@inner
def log(z: complex) -> complex:
    """Return the logarithm. The sign of a zero selects the side of the branch cut."""
    x, y, exponent, _ = _rescale(z)
    angle = vector_math.atan2(y, x)
    sine, cosine = _compute_sin_cos(angle)
    correction = (y * cosine - x * sine) / (x * cosine + y * sine)  # one Newton step
    log_modulus = vector_math.log(x * x + y * y) / 2 + exponent * math.log(2)
    return complex(log_modulus, angle + correction if abs(correction) < 1 else angle)


@inner
def sqrt(z: complex) -> complex:
    """Return the square root. The sign of a zero selects the side of the branch cut."""
    x, y, _, scale = _rescale(z)
    larger = math.sqrt((math.sqrt(x * x + y * y) + abs(x)) / 2)
    smaller = abs(y) / (2 * larger) if larger else 0.0
    real, imaginary = (larger, smaller) if x >= 0 else (smaller, larger)
    return complex(real * scale, math.copysign(imaginary, y) * scale)


@inner
def _rescale(z: complex) -> tuple[float, float, float, float]:
    """Return x, y, n and 2^(n/2), where z = (x + iy) 2^n and the norm of x + iy is in range."""
    size = abs(z.real) + abs(z.imag)
    factor, exponent, root = 1.0, 0.0, 1.0
    if size > _MAX_UNSCALED:
        factor, exponent, root = 1 / _SCALE, _SCALE_EXPONENT, math.sqrt(_SCALE)
    if size < _MIN_UNSCALED:
        factor, exponent, root = _SCALE, -_SCALE_EXPONENT, 1 / math.sqrt(_SCALE)
    return z.real * factor, z.imag * factor, exponent, root


@inner
def _sum_series(coefficients: FloatArray, x: float) -> float:
    """Evaluate a polynomial by Horner's rule."""
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return float(total)


@inner
def _compute_sin_cos(x: float) -> tuple[float, float]:
    """Reduce `x` to [-pi/4, pi/4], sum the series there, and rotate back by quadrants."""
    multiple = np.rint(x * (2 / math.pi))
    angle = x - multiple * _HALF_PI_HIGH - multiple * _HALF_PI_LOW
    angle = 0.0 if abs(angle) > 1 else angle  # x is too large to have a meaningful phase
    sine = angle * _sum_series(_SINH_SERIES, -angle * angle)
    cosine = _sum_series(_COSH_SERIES, -angle * angle)
    quadrant = multiple - 4 * np.floor(multiple / 4)
    is_odd_quadrant = abs(quadrant - 2) == 1
    sine, cosine = (cosine, -sine) if is_odd_quadrant else (sine, cosine)
    return (-sine, -cosine) if quadrant >= 2 else (sine, cosine)


@inner
def _compute_real_exp(x: float) -> float:
    """Return exp(x) as 2^n exp(r), where x = n log(2) + r."""
    x = _MIN_EXP_ARGUMENT if x < _MIN_EXP_ARGUMENT else x  # comparisons, so that NaN passes
    x = _MAX_EXP_ARGUMENT if x > _MAX_EXP_ARGUMENT else x
    multiple = np.rint(x * (1 / math.log(2)))
    # Adding 2^52 leaves the biased n in the low bits; the shift moves it to the exponent field.
    biased = multiple + (2.0**FRACTION_BITS + EXPONENT_BIAS)
    exponent_bits = np.float64(biased).view(np.int64) << FRACTION_BITS
    remainder = x - multiple * _LN2_HIGH - multiple * _LN2_LOW
    return float(np.int64(exponent_bits).view(np.float64) * _sum_series(_EXP_SERIES, remainder))


@inner
def _compute_sinh_cosh(x: float) -> tuple[float, float]:
    """Return both; near 0, sinh comes from its series, since the exponentials would cancel."""
    growing = _compute_real_exp(abs(x)) / 2
    decaying, series = 0.25 / growing, x * _sum_series(_SINH_SERIES, x * x)
    sinh = series if abs(x) < _MAX_SINH_SERIES_ARGUMENT else math.copysign(growing - decaying, x)
    return sinh, growing + decaying
