"""The scalar functions of the bytecode interpreter, which equal those of the NumPy evaluator."""

import math

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner, kernel

# An instruction selects a function by its index, which the constants below name.
MATH_FUNCTIONS = (
    *("^", "%", "min", "max", "floor", "sqrt", "abs", "sin", "cos", "tan", "exp", "log"),
    *("ceil", "trunc", "round", "sign", "asin", "acos", "atan", "atan2", "hypot", "tanh"),
    *("fmod", "nonzero"),
)
POWER, MODULO, MIN, MAX, FLOOR, SQRT, ABS, SIN, COS, TAN, EXP, LOG = range(12)
CEIL, TRUNC, ROUND, SIGN, ASIN, ACOS, ATAN, ATAN2, HYPOT, TANH, FMOD = range(12, 23)


@kernel
def apply_math_function(function: int, x: float, y: float) -> float:
    """Return ``MATH_FUNCTIONS[function](x, y)``; a function of one argument ignores `y`."""
    if function == POWER:
        return x * x if y == 2 else float(x**y)
    if function == MODULO:
        return x % y
    if function == MIN:
        return float(np.minimum(x, y))
    if function == MAX:
        return float(np.maximum(x, y))
    if function == FLOOR:
        return float(np.floor(x))
    if function == SQRT:
        return math.sqrt(x)
    if function == ABS:
        return abs(x)
    if function == SIN:
        return math.sin(x)
    if function == COS:
        return math.cos(x)
    if function == TAN:
        return math.tan(x)
    if function == EXP:
        return math.exp(x)
    if function == LOG:
        return math.log(x)
    if function == CEIL:
        return float(np.ceil(x))
    if function == TRUNC:
        return float(np.trunc(x))
    if function == ROUND:
        return float(np.floor(x + 0.5))
    if function == SIGN:
        return float(np.sign(x))
    if function == ASIN:
        return math.asin(x)
    if function == ACOS:
        return math.acos(x)
    if function == ATAN:
        return math.atan(x)
    if function == ATAN2:
        return math.atan2(x, y)
    if function == HYPOT:
        return math.hypot(x, y)
    if function == TANH:
        return math.tanh(x)
    if function == FMOD:
        return float(np.fmod(x, y))
    return x if x != 0 else 1.0  # nonzero, which makes a divisor safe


@inner
def interpolate_table(registers: FloatArray, x: float, first: int, count: int) -> float:
    """Return `np.interp` of `x` in ``registers[first:]``: `count` values of x, then those of y."""
    low, high = first, first + count - 1
    if not registers[low] <= x < registers[high]:
        nearest = low if x < registers[low] else high
        return x if math.isnan(x) else float(registers[nearest + count])
    while high - low > 1:  # bisection
        middle = (low + high) >> 1
        low, high = (middle, high) if registers[middle] <= x else (low, middle)
    slope = (registers[high + count] - registers[low + count]) / (registers[high] - registers[low])
    return float(slope * (x - registers[low]) + registers[low + count])
