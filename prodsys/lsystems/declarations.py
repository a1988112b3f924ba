"""The `variables`, `functions` and `blocks` arguments of an L-system, as syntax trees."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from prodsys.core.errors import (
    LimitError,
    ProdsysError,
    format_excerpt,
    make_unknown_name_error,
    prefix_errors,
)
from prodsys.core.expressions import Call, Expression, Name, Number
from prodsys.core.expressions.evaluator import Value, Variables, check_expression, evaluate_finite
from prodsys.core.expressions.nodes import ARRAY
from prodsys.core.expressions.statement_parser import parse_statements
from prodsys.core.expressions.statements import Assignment, Statement, Statements
from prodsys.core.validation import check_integer, check_real
from prodsys.lsystems.functions import GraphicalFunction, convert_to_expression

BLOCK_NAMES = START, BEFORE_STEP, AFTER_STEP, END = "start", "before step", "after step", "end"
MAX_ARRAY_SIZE = 1_000_000  # of all arrays together; every word carries a copy of them
MAX_ARRAY_RANK = 8

Declarations = tuple[Assignment, ...]
Result = TypeVar("Result")


def check_mapping(name: str, value: Mapping[Any, Any] | None) -> dict[Any, Any]:
    """Return the argument `name` as a dict; None is an empty one."""
    if value is not None and not isinstance(value, Mapping):
        raise ProdsysError(f"{name} must be a dict, got {type(value).__name__}")
    return dict(value or {})


def parse_blocks(blocks: Mapping[str, str | Statements] | None) -> dict[str, Statements]:
    """Parse the statement blocks, and return those that are not empty in execution order."""
    parsed = {}
    for key, block in check_mapping("blocks", blocks).items():
        if (name := str(key).lower().replace("_", " ")) not in BLOCK_NAMES:
            raise make_unknown_name_error("block", key, BLOCK_NAMES)
        statements = parse_statements(block, section=name) if isinstance(block, str) else block
        if not _is_tuple_of(statements, Statement):
            with prefix_errors(f"[{name}]"):
                raise ProdsysError(
                    f"a block must be text such as 'n += 1', got {format_excerpt(block)}"
                )
        parsed[name] = statements
    return {name: parsed[name] for name in BLOCK_NAMES if parsed.get(name)}


def parse_declarations(
    label: str, source: Any, convert: Callable[[Any], Expression]
) -> Declarations:
    """Parse lines ``name = value``, or a mapping whose values are text or what `convert` takes."""
    if isinstance(source, str):
        source = parse_statements(source, "declarations", label)
    if _is_tuple_of(source, Assignment):
        return tuple(source)
    declarations = []
    for name, value in check_mapping(label, source).items():
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d]\w*", name)):
            raise ProdsysError(f"{label} must have identifiers as keys, got {format_excerpt(name)}")
        with prefix_errors(f"{label}: {name}"):
            if isinstance(value, str):
                parsed, *others = parse_statements(f"{name} = {value}", "declarations")
                if others:
                    raise ProdsysError(f"expected one value, got {format_excerpt(value)}")
                value = parsed.value
            expression = value if isinstance(value, Expression) else convert(value)
            declarations.append(Assignment(Name(name), expression))
    return tuple(declarations)


def _is_tuple_of(value: object, item_type: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, item_type) for item in value)


def convert_variable(value: Any) -> Expression:
    """Return the expression of a number or of nested sequences of numbers."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | tuple | range):
        return Call(ARRAY, tuple(map(convert_variable, value)))
    is_finite = type(value) is float and math.isfinite(value)  # skips the slow check
    return Number(value if is_finite else check_real("the value", value))


def convert_function(value: Any) -> Expression:
    """Return the expression of a `GraphicalFunction` or of a spline's control points."""
    is_function = isinstance(value, GraphicalFunction)
    return convert_to_expression(value if is_function else GraphicalFunction(value))


def evaluate_declarations(
    declarations: Declarations,
    evaluate: Callable[[Expression], Result],
    reserved: Collection[str],
) -> dict[str, Result]:
    """Return each declared value by name. No name may be `reserved` or declared twice."""
    values: dict[str, Result] = {}
    for declaration in declarations:
        name = str(declaration.target)
        with prefix_errors(f"line {declaration.line}, {name}" if declaration.line else name):
            if name in values or name in reserved:
                raise ProdsysError("the name is already defined", fragment=name)
            values[name] = evaluate(declaration.value)
    return values


class InitialValues:
    """Evaluates the initial values of variables, within `MAX_ARRAY_SIZE` elements in total."""

    def __init__(self, constants: Variables) -> None:
        self._constants, self._element_count = constants, 0

    def __call__(self, expression: Expression) -> Value:
        """Return a float for a number, and an array for ``[...]`` or ``zeros(size, ...)``."""
        match expression:
            case Number(value):
                return value
            case Call("zeros", sizes) if sizes:
                shape = [check_integer("an array's size", self(size), 1) for size in sizes]
                self._reserve_elements(math.prod(shape), len(shape))
                return np.zeros(shape)
            case Call(function, items) if function == ARRAY:
                rows = [self(item) for item in items]
                if len({getattr(row, "shape", ()) for row in rows}) != 1:
                    raise ProdsysError("an array must have one or more rows, all of one length")
                self._reserve_elements(0 if np.ndim(rows[0]) else len(rows), np.ndim(rows[0]) + 1)
                return np.array(rows)
        check_expression(expression, self._constants)
        return float(evaluate_finite(expression, self._constants))

    def _reserve_elements(self, count: int, rank: int) -> None:
        self._element_count += count
        if self._element_count > MAX_ARRAY_SIZE or rank > MAX_ARRAY_RANK:
            raise LimitError(
                f"arrays have at most {MAX_ARRAY_SIZE:,} elements in total and {MAX_ARRAY_RANK} "
                f"dimensions, got {self._element_count:,} and {rank}"
            )
