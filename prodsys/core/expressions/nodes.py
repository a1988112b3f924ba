"""The nodes of an expression tree, and their conversion to text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from prodsys.core.errors import LimitError

MAX_DEPTH = 200  # tree traversals are recursive

INDEX = "[]"  # the function of ``a[i, j]``, whose arguments are the array's name and the indices
ARRAY = "["  # the function of an array literal, ``[1, 2]``


@dataclass(frozen=True, slots=True)
class Number:
    """A numeric literal."""

    value: float
    depth = 1

    def __str__(self) -> str:
        return format_number(self.value)


@dataclass(frozen=True, slots=True)
class Name:
    """A variable or a named constant."""

    name: str
    depth = 1

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Call:
    """A function call or an operator. ``-x`` is "-" with one argument, and ``(a, b)`` is ","."""

    function: str
    arguments: tuple["Expression", ...]
    depth: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        child_depth = max((argument.depth for argument in self.arguments), default=0)
        object.__setattr__(self, "depth", child_depth + 1)
        if self.depth > MAX_DEPTH:
            raise LimitError(f"an expression is nested more than {MAX_DEPTH} deep")

    def __str__(self) -> str:
        return _format_call(self)


Expression = Number | Name | Call


class Expressions(tuple[Expression, ...]):
    """A tuple of expressions that prints with commas, such as either side of ``x, y -> y, x``."""

    def __str__(self) -> str:
        return ", ".join(map(str, self))


def make_call(function: str, *arguments: Expression) -> Call:
    """Return the node that applies `function` to `arguments`."""
    return Call(function, arguments)


def walk_expression(expression: Expression) -> Iterator[Expression]:
    """Yield every node of `expression` in pre-order."""
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Call):
            pending.extend(reversed(node.arguments))


def collect_names(expression: Expression) -> set[str]:
    """Return the names that occur in `expression`."""
    return {node.name for node in walk_expression(expression) if isinstance(node, Name)}


def negate_expression(expression: Expression) -> Expression:
    """Return ``-expression`` as the parser represents it, with a literal's sign folded in."""
    if isinstance(expression, Number):
        return Number(-expression.value)
    return make_call("-", expression)


def format_number(value: float) -> str:
    """Return the shortest text that parses as exactly `value`."""
    return repr(float(value)).removesuffix(".0")


# Precedence levels, so that parentheses are printed only where the grammar requires them.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
_PRECEDENCE = {"||": _OR, "&&": _AND, "+": _SUM, "-": _SUM, "^": _POWER}
_PRECEDENCE |= dict.fromkeys(["*", "/", "%"], _PRODUCT)
_PRECEDENCE |= dict.fromkeys(["=", "==", "!=", "<", "<=", ">", ">="], _COMPARISON)


def _get_precedence(expression: Expression) -> int:
    match expression:
        case Number(value) if math.copysign(1, value) < 0:
            return _SIGN
        case Call("-", (_,)):
            return _SIGN
        case Call("!", (_,)):
            return _NOT
        case Call(operator, (_, _)):
            return _PRECEDENCE.get(operator, _ATOM)
    return _ATOM


def _format_operand(expression: Expression, min_precedence: int) -> str:
    text = _format_call(expression) if isinstance(expression, Call) else str(expression)
    return text if _get_precedence(expression) >= min_precedence else f"({text})"


def _format_call(node: Call) -> str:
    precedence, arguments = _get_precedence(node), node.arguments
    if node.function == INDEX:
        return f"{arguments[0]}[{Expressions(arguments[1:])}]"
    if node.function == ARRAY:
        return f"[{Expressions(arguments)}]"
    if precedence == _ATOM:  # a named function, or a tuple
        texts = [_format_operand(argument, _OR) for argument in arguments]
        return f"{node.function.strip(',')}({', '.join(texts)})"
    if len(arguments) == 1:
        return node.function + _format_operand(arguments[0], _POWER)
    is_left_associative = precedence not in (_POWER, _COMPARISON)
    left = _format_operand(arguments[0], precedence if is_left_associative else precedence + 1)
    right = _format_operand(arguments[1], _SIGN if precedence == _POWER else precedence + 1)
    space = "" if precedence > _SUM or node.function == "=" else " "
    return f"{left}{space}{node.function}{space}{right}"
