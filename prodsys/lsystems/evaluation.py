"""Evaluation of constants, guards and successor parameters, vectorized over matches."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import EvaluationError, ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Call, Expression, Name, Number, format_number, walk_expression
from prodsys.core.expressions.evaluator import (
    FUNCTIONS,
    Function,
    Functions,
    Value,
    Variables,
    evaluate_finite,
    parse_number,
)
from prodsys.core.expressions.statements import walk_statements
from prodsys.core.randomness import StepRng, sample_uniforms_at
from prodsys.core.validation import check_real
from prodsys.lsystems.productions import ProceduralRule, Production, Terms
from prodsys.lsystems.tokens import QUERIES
from prodsys.lsystems.word import Module

Constants = Mapping[str, float]

_STREAMS_PER_PART = 2**24  # random streams reserved for one guard or one successor
_GUARD, _SUCCESSOR = 1, 2

RANDOM_FUNCTIONS = ("ran", "uniform", "nran", "bran", "biran")
SEQUENTIAL_FUNCTIONS = ("bran", "biran")  # one sample takes a varying count of random numbers
PURE_FUNCTIONS: Functions = {
    **FUNCTIONS,
    "fmod": Function(np.fmod, (2,)),
    "nonzero": Function(lambda x: np.add(x, np.equal(x, 0))),
}


def evaluate_constants(constants: Mapping[str, float | str]) -> dict[str, float]:
    """Evaluate `constants` in order; each is a number or an expression of earlier ones."""
    values: dict[str, float] = {}
    for name, value in constants.items():
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d]\w*", name)):
            raise ProdsysError(
                f"a constant's name must be an identifier, got {format_excerpt(name)}"
            )
        with prefix_errors(f"constant {name}"):
            number = parse_number(value, values) if isinstance(value, str) else value
            values[name] = check_real("the value", number)
    return values


def collect_arguments(terms: Terms, variables: Mapping[str, object]) -> list[Expression]:
    """Return all arguments of `terms`. A query's placeholders, as in ``?P(x,y)``, become 0."""
    return [
        Number(0.0)
        if symbol in QUERIES and isinstance(argument, Name) and argument.name not in variables
        else argument
        for symbol, arguments in terms
        for argument in arguments
    ]


def instantiate_modules(terms: Terms, values: list[Value]) -> list[Module]:
    """Return the modules of `terms`, given the values of their concatenated arguments."""
    remaining = iter(values)
    return [
        Module(symbol, tuple(float(next(remaining)) for _ in arguments))
        for symbol, arguments in terms
    ]


def create_functions(rng: StepRng, first_stream: int, positions: IntArray) -> Functions:
    """Return the core functions, and random functions that yield one sample per position."""
    stream_indices = count(first_stream)

    def sample_uniform() -> Value:
        return sample_uniforms_at(rng.derive_key(next(stream_indices)), positions)

    def sample_normal(mean: Value, deviation: Value) -> Value:  # the Box-Muller transform
        radius = deviation * np.sqrt(-2 * np.log(1 - sample_uniform()))
        return mean + radius * np.cos(2 * np.pi * sample_uniform())

    return {
        **PURE_FUNCTIONS,
        "ran": Function(lambda high: high * sample_uniform()),
        "uniform": Function(lambda low, high: low + (high - low) * sample_uniform(), (2,)),
        "nran": Function(sample_normal, (2,)),
    }


RULE_FUNCTIONS = {  # for validation only
    **create_functions(StepRng(0, 0), 0, np.zeros(1, np.int64)),
    **dict.fromkeys(SEQUENTIAL_FUNCTIONS, Function(np.add, (2,))),
}


def is_stochastic(rule: Production) -> bool:
    """Return whether `rule` has a weight or calls a random function."""
    return rule.weight is not None or contains_call(iter_expressions(rule), RANDOM_FUNCTIONS)


def iter_expressions(rule: Production) -> Iterator[Expression]:
    """Yield the guard of `rule`, its successor's arguments and the values in its statements."""
    yield from filter(None, [rule.guard, *rule.result.arguments])
    if isinstance(rule, ProceduralRule):
        yield from (statement.value for statement, _ in walk_statements(rule.before + rule.after))


def contains_call(expressions: Iterable[Expression], functions: Collection[str]) -> bool:
    """Return whether any of `expressions` calls any of `functions`."""
    nodes = (node for expression in expressions for node in walk_expression(expression))
    return any(isinstance(node, Call) and node.function in functions for node in nodes)


def round_parameters(parameters: FloatArray) -> None:
    """Round `parameters` to single precision, in place."""
    with np.errstate(over="ignore"):
        parameters[:] = parameters.astype(np.float32)
    if not np.isfinite(parameters).all():
        raise EvaluationError("a parameter is too large for `precision: single`")


def check_index(value: float, size: int) -> int:
    """Return `value`, truncated, if it is an index into a dimension of `size`."""
    if not -1 < value < size:
        raise EvaluationError(f"the index must be from 0 to {size - 1}, got {format_number(value)}")
    return int(value)


def convert_indices(array: FloatArray, values: Sequence[float]) -> tuple[int, ...]:
    """Return the checked index of an element of `array`."""
    return tuple(map(check_index, values, array.shape))


def get_element(array: FloatArray, *indices: float) -> float:
    """Return ``array[indices]``."""
    return float(array[convert_indices(array, indices)])


class BoundRule(NamedTuple):
    """A rule with the values of its variables at each position where it matched."""

    rule: Production
    rule_index: int  # within the step's grammar; it selects the random streams
    positions: IntArray
    variables: Variables
    rng: StepRng
    functions: Functions  # the graphical ones
    sample_indices: IntArray | None = None  # into the random streams; by default the positions

    def evaluate_guard(self) -> Value:
        """Return whether the guard holds, per position."""
        return self.rule.guard is None or self._evaluate([self.rule.guard], _GUARD)[0] != 0

    def evaluate_parameters(self) -> list[Value]:
        """Return the values of each successor parameter, per position."""
        return self._evaluate(collect_arguments(self.rule.result, self.variables), _SUCCESSOR)

    def _evaluate(self, expressions: list[Expression], part: int) -> list[Value]:
        if not expressions:
            return []
        first_stream = (2 * self.rule_index + part) * _STREAMS_PER_PART
        indices = self.positions if self.sample_indices is None else self.sample_indices
        functions = {**create_functions(self.rng, first_stream, indices), **self.functions}
        try:
            return [
                node.value
                if isinstance(node, Number) and math.isfinite(node.value)  # skips NumPy's overhead
                else evaluate_finite(node, self.variables, functions)
                for node in expressions
            ]
        except ProdsysError:
            with self.rule.to_rule_text().prefix_errors():  # formatting the rule is slow
                raise
