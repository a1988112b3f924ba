"""Evaluation of expression trees with NumPy, on scalars or on arrays.

>>> from prodsys.core.expressions import parse_expression
>>> evaluate(parse_expression("x^2 * (x > 1)"), {"x": np.array([1.0, 2.0, 3.0])})
array([0., 4., 9.])
"""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.errors import (
    EvaluationError,
    ProdsysError,
    format_excerpt,
    make_unknown_name_error,
)
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    Number,
    parse_expression,
    walk_expression,
)
from prodsys.core.expressions.nodes import INDEX

Value = Any  # a float, or an array of floats with one for each match
Variables = Mapping[str, Value]


class Function(NamedTuple):
    """The implementation of a function or operator, and the argument counts that it accepts."""

    apply: Callable[..., Value]
    arities: tuple[int, ...] = (1,)


Functions = Mapping[str, Function]


def _make_predicate(test: Callable[..., Value], arity: int = 2) -> Function:
    """Wrap a Boolean ufunc so that it returns 1.0 or 0.0, which can be used in arithmetic."""
    return Function(lambda *values: test(*values).astype(np.float64), (arity,))


CONSTANTS: Mapping[str, float] = {"pi": math.pi}

FUNCTIONS: Functions = {
    "+": Function(np.add, (2,)),
    "-": Function(lambda a, b=None: np.negative(a) if b is None else np.subtract(a, b), (1, 2)),
    "*": Function(np.multiply, (2,)),
    "/": Function(np.divide, (2,)),
    "%": Function(np.mod, (2,)),
    "^": Function(np.float_power, (2,)),
    "=": _make_predicate(np.equal),
    "==": _make_predicate(np.equal),
    "!=": _make_predicate(np.not_equal),
    "<": _make_predicate(np.less),
    "<=": _make_predicate(np.less_equal),
    ">": _make_predicate(np.greater),
    ">=": _make_predicate(np.greater_equal),
    "&&": _make_predicate(np.logical_and),
    "||": _make_predicate(np.logical_or),
    "!": _make_predicate(np.logical_not, 1),
    "if": Function(lambda *values: np.add(np.where(*values), 0.0), (3,)),
    "min": Function(np.minimum, (2,)),
    "max": Function(np.maximum, (2,)),
    "atan2": Function(np.arctan2, (2,)),
    "hypot": Function(np.hypot, (2,)),
    "round": Function(lambda x: np.floor(x + 0.5)),
    **{name: Function(getattr(np, name)) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: Function(getattr(np, name)) for name in ("exp", "log", "sqrt", "tanh", "abs", "sign")},
    **{name: Function(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
}


def check_expression(
    expression: Expression, variables: Collection[str], functions: Functions = FUNCTIONS
) -> None:
    """Raise `ProdsysError` for an unknown name or a wrong argument count in `expression`."""
    for node in walk_expression(expression):
        if isinstance(node, Name) and node.name not in variables and node.name not in CONSTANTS:
            raise make_unknown_name_error("name", node.name, variables)
        if not isinstance(node, Call):
            continue
        if node.function == "," and "," not in functions:
            raise ProdsysError(f"expected one value, not the tuple {format_excerpt(node)}")
        if node.function == INDEX and INDEX not in functions:
            raise ProdsysError(f"{format_excerpt(node)} has an index, but there are no arrays")
        if node.function not in functions:
            raise make_unknown_name_error(
                "function", node.function, filter(str.isidentifier, functions)
            )
        if len(node.arguments) not in (arities := functions[node.function].arities):
            expected = " or ".join(map(str, arities))
            raise ProdsysError(
                f"{node.function} takes {expected} arguments in {format_excerpt(node)}"
            )


def evaluate(
    expression: Expression, variables: Variables, functions: Functions = FUNCTIONS
) -> Value:
    """Evaluate a checked expression in IEEE arithmetic, where 1/0 is infinite."""
    with np.errstate(all="ignore"):
        return _evaluate_node(expression, variables, functions)


def _evaluate_node(node: Expression, variables: Variables, functions: Functions) -> Value:
    # A recursive closure would be a reference cycle, and keep the arrays of `variables` alive.
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Name):
        return variables[node.name] if node.name in variables else CONSTANTS[node.name]
    arguments = [_evaluate_node(argument, variables, functions) for argument in node.arguments]
    return functions[node.function].apply(*arguments)


def evaluate_finite(
    expression: Expression, variables: Variables, functions: Functions = FUNCTIONS
) -> Value:
    """Evaluate a checked expression, and raise `EvaluationError` for an infinite or NaN result."""
    value = evaluate(expression, variables, functions)
    if np.isfinite(value).all():
        return value
    is_nonfinite = ~np.isfinite(value)
    for node in walk_expression(expression):
        if isinstance(node, Call) and node.function in ("/", "%"):
            divisor = evaluate(node.arguments[1], variables, functions)
            if np.any(is_nonfinite & (divisor == 0)):
                raise EvaluationError(f"division by zero in {format_excerpt(node)}")
    cause = "is undefined" if np.isnan(value).any() else "is infinite"
    raise EvaluationError(f"{format_excerpt(expression)} {cause}")


def parse_number(text: str, constants: Variables | None = None) -> float:
    """Parse a constant expression such as ``0.25``, ``1/3``, ``sqrt(3)/4`` or ``2*pi``."""
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    expression = parse_expression(text)
    if isinstance(expression, Name) and not constants and expression.name not in CONSTANTS:
        raise ProdsysError(f"{format_excerpt(text)} is not a number")
    check_expression(expression, constants or {})
    return float(evaluate_finite(expression, constants or {}))
