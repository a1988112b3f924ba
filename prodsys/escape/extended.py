"""Complex numbers with a separate binary exponent, for magnitudes beyond 1e±308."""

from typing import NamedTuple

import numpy as np

from prodsys.core.kernels import inner

ZERO_EXPONENT = -(2**40)  # the exponent of 0: below any other, yet sums of it do not overflow

EXPONENT_BIAS, FRACTION_BITS = 1023, 52  # of an IEEE 754 double


class Extended(NamedTuple):
    """The number mantissa * 2^exponent."""

    mantissa: complex
    exponent: int


@inner
def extract_exponent(value: float) -> int:
    """Return floor(log2(`value`)) of a positive number, from its bits."""
    return int(np.float64(value).view(np.int64) >> FRACTION_BITS) - EXPONENT_BIAS


@inner
def scale(z: complex, exponent: int) -> complex:
    """Return z * 2^exponent, or 0 if that factor underflows."""
    biased_exponent = max(exponent, -EXPONENT_BIAS) + EXPONENT_BIAS
    factor = np.int64(biased_exponent << FRACTION_BITS).view(np.float64)
    return complex(z.real * factor, z.imag * factor)


@inner
def rescale(value: Extended, exponent: int) -> complex:
    """Return the mantissa that `value` has with the given `exponent`."""
    return scale(value.mantissa, value.exponent - exponent)


@inner
def normalize(value: Extended) -> Extended:
    """Return `value` with a mantissa whose larger part is in [1, 2)."""
    mantissa, exponent = value
    size = max(abs(mantissa.real), abs(mantissa.imag))
    shift = extract_exponent(size)
    return Extended(scale(mantissa, -shift), exponent + shift if size else ZERO_EXPONENT)


@inner
def multiply(first: Extended, second: Extended) -> Extended:
    """Return the product, not normalized."""
    return Extended(first.mantissa * second.mantissa, first.exponent + second.exponent)


@inner
def add(first: Extended, second: Extended) -> Extended:
    """Return the sum, not normalized."""
    exponent = max(first.exponent, second.exponent)
    return Extended(rescale(first, exponent) + rescale(second, exponent), exponent)
