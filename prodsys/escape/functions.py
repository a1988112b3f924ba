"""The functions of escape-time expressions. Values are complex; logic uses the real part only."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from prodsys.core.expressions import Expression, parse_expression
from prodsys.core.expressions.evaluator import Function, Functions, Value, evaluate

# Functions of z and w in terms of other functions. The reference step evaluates these
# definitions, and the compiler inlines them.
DERIVED_FUNCTIONS = {
    ">": "w < z",
    ">=": "w <= z",
    "=": "z == w",
    "!=": "(z == w) == 0",
    "!": "z == 0",
    "&&": "(z == 0) + (w == 0) == 0",
    "||": "(z == 0)*(w == 0) == 0",
    "sqr": "z*z",
    "recip": "1/z",
    "ident": "z",
    "zero": "0",
    "one": "1",
    "abs": "sqrt(norm(z))",
    "real": "(z, 0)",
    "imag": "(flip(z), 0)",
    "ceil": "-floor(-z)",
    "round": "floor(z + (0.5, 0.5))",
    "cosxx": "conj(cos(z))",
    "tan": "sin(z)/cos(z)",
    "cot": "cos(z)/sin(z)",
    "sinh": "flip(sin(flip(z)))",
    "cosh": "conj(cos(flip(z)))",
    "tanh": "flip(tan(flip(z)))",
    "coth": "cosh(z)/sinh(z)",
    "asinh": "log(z + sqrt(z*z + 1))",
    "acosh": "log(z + sqrt(z + 1)*sqrt(z - 1))",
    "atanh": "log((1 + z)/(1 - z))/2",
    "asin": "flip(asinh(flip(z)))",
    "acos": "1.5707963267948966 - asin(z)",
    "atan": "flip(atanh(flip(z)))",
    # Fractint's branches, which differ in sign from the principal values in half of the plane.
    "fractint_acosh": "log(z + sqrt(z*z - 1))",
    "fractint_acos": "conj(flip(fractint_acosh(z)))",
}

# The function that each of these names denotes in Fractint. Other names mean the same in both.
FRACTINT_FUNCTION_NAMES = {
    "abs": "fold",
    "cabs": "abs",
    "cotan": "cot",
    "cotanh": "coth",
    "acos": "fractint_acos",
    "acosh": "fractint_acosh",
}


def parse_definition(name: str) -> Expression:
    """Return the body of the derived function `name`."""
    return parse_expression(DERIVED_FUNCTIONS[name])


def is_true(value: Value) -> Value:
    """Return whether the real part is neither 0 nor NaN, elementwise."""
    return np.abs(np.real(value)) > 0


def _make_complex(real: Value, imaginary: Value) -> Value:
    """Combine two parts. ``real + 1j*imaginary`` would turn an infinite part into NaN."""
    result = np.empty(np.broadcast(real, imaginary).shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result


def _make_componentwise(function: Callable[[Value], Value]) -> Function:
    return Function(lambda z: _make_complex(function(np.real(z)), function(np.imag(z))))


def _make_comparison(compare: Callable[[Value, Value], Value]) -> Function:
    return Function(lambda z, w: compare(np.real(z), np.real(w)) + 0j, (2,))


def _make_analytic(function: Callable[[Value], Value]) -> Function:
    """Wrap `function` so that -0 becomes 0 and a branch cut is always approached from above."""
    return Function(lambda z: function(z + 0j))


def _evaluate_derived(name: str, *arguments: Value) -> Value:
    return evaluate(parse_definition(name), dict(zip("zw", arguments, strict=False)), FUNCTIONS)


FUNCTIONS: Functions = {
    "+": Function(np.add, (2,)),
    "-": Function(lambda z, w=None: np.negative(z) if w is None else np.subtract(z, w), (1, 2)),
    "*": Function(np.multiply, (2,)),
    "/": Function(lambda z, w: np.divide(z + 0j, w), (2,)),
    "^": Function(lambda z, w: np.where(z == 0, 0, np.power(z + 0j, w)), (2,)),
    ",": Function(lambda z, w: _make_complex(np.real(z), np.real(w)), (2,)),
    "<": _make_comparison(np.less),
    "<=": _make_comparison(np.less_equal),
    "==": _make_comparison(np.equal),
    "if": Function(lambda test, z, w: np.where(is_true(test), z, w), (3,)),
    "norm": Function(lambda z: np.real(z) * np.real(z) + np.imag(z) * np.imag(z) + 0j),
    "flip": Function(lambda z: _make_complex(np.imag(z), np.real(z))),
    "conj": Function(np.conj),
    "fold": _make_componentwise(np.abs),
    "floor": _make_componentwise(np.floor),
    "trunc": _make_componentwise(np.trunc),
    **{name: _make_analytic(getattr(np, name)) for name in ("exp", "log", "sqrt", "sin", "cos")},
    **{
        name: Function(partial(_evaluate_derived, name), (2 if "w" in definition else 1,))
        for name, definition in DERIVED_FUNCTIONS.items()
    },
}

# The functions with a branch cut, in versions that approach it from below at an imaginary -0.
SIGNED_ZERO_FUNCTIONS: Functions = {
    "^": Function(lambda z, w: np.where(z == 0, 0, np.power(np.complex128(z), w)), (2,)),
    "log": Function(lambda z: np.log(np.complex128(z))),
    "sqrt": Function(lambda z: np.sqrt(np.complex128(z))),
}

UNARY_FUNCTION_NAMES = [
    name for name, function in FUNCTIONS.items() if name.isidentifier() and function.arities == (1,)
]


def build_function_table(aliases: Mapping[str, str], signed_zero: bool = False) -> Functions:
    """Return `FUNCTIONS` extended with `aliases`, such as ``{"fn1": "sin"}``."""
    table = {**FUNCTIONS, **(SIGNED_ZERO_FUNCTIONS if signed_zero else {})}
    return table | {alias: table[name] for alias, name in aliases.items()}
