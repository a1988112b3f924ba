"""Random conditions and mutation operators, for evolving whole classifiers."""

import math

from numpy.random import Generator

from prodsys.classifiers.conditions import Clause, Clauses, Condition
from prodsys.core.expressions import Call, Expression, Name, Number
from prodsys.core.schemata import Schema
from prodsys.environments.features import Input, Inputs

_MAX_SAMPLED_CLAUSES = 4
_ADD_PROBABILITY = _REMOVE_PROBABILITY = 0.25  # of a clause; otherwise one is changed
_TOGGLE_MISSING_PROBABILITY = 0.2
_KEEP_UNBOUNDED_PROBABILITY = 0.7  # that the other bound moves if the selected one is infinite
# A Gaussian step has a log-uniform scale. These are the ranges of its base-10 logarithm.
_NUMBER_LOG_STEPS = (-2, 0)  # relative to the number
_BOUND_LOG_STEPS = (-2, -0.5)  # relative to the input's range


def sample_condition(inputs: Inputs, rng: Generator) -> Condition:
    """Return a random condition on a few inputs."""
    count = int(rng.integers(1, min(len(inputs), _MAX_SAMPLED_CLAUSES) + 1))
    indices = sorted(rng.choice(len(inputs), count, replace=False).tolist())
    if inputs.are_bits:
        bits = {index: str(rng.integers(2)) for index in indices}
        return Schema("".join(bits.get(index, "#") for index in range(len(inputs))))
    return Clauses(_sample_clause(inputs[index], rng) for index in indices)


def mutate_condition(condition: Condition, inputs: Inputs, rng: Generator) -> Condition:
    """Return the condition with one predicate added, removed or changed."""
    if isinstance(condition, Schema):
        return mutate_schema(condition.pattern, rng)
    if not isinstance(condition, Clauses):
        return _mutate_expression(condition, inputs, rng)
    clauses, uniform = {clause.name: clause for clause in condition}, rng.random()
    if not clauses or uniform < _ADD_PROBABILITY:
        feature = inputs[int(rng.integers(len(inputs)))]
        clauses[feature.name] = _sample_clause(feature, rng)
    else:
        old = clauses.pop(condition[int(rng.integers(len(condition)))].name)
        if uniform >= _ADD_PROBABILITY + _REMOVE_PROBABILITY:
            clauses[old.name] = _mutate_clause(old, inputs[inputs.positions[old.name]], rng)
    return Clauses(sorted(clauses.values(), key=lambda clause: inputs.positions[clause.name]))


def perturb_number(number: float, rng: Generator) -> float:
    """Add Gaussian noise whose scale is relative to the number's magnitude."""
    return number + rng.normal() * (abs(number) or 1) * 10 ** rng.uniform(*_NUMBER_LOG_STEPS)


def mutate_schema(pattern: str, rng: Generator) -> Schema:
    """Change one symbol. With probability 0.5 it is drawn from the specified positions only."""
    specified = [index for index, symbol in enumerate(pattern) if symbol != "#"]
    candidates = specified if specified and rng.random() < 0.5 else range(len(pattern))
    index = candidates[int(rng.integers(len(candidates)))]
    symbol = "01#".replace(pattern[index], "")[rng.integers(2)]
    return Schema(pattern[:index] + symbol + pattern[index + 1 :])


def _sample_clause(feature: Input, rng: Generator) -> Clause:
    missing = feature.gaps and rng.random() < 0.5
    if feature.categories:
        count = rng.integers(1, max(len(feature.categories), 2))
        codes = rng.choice(len(feature.categories), count, replace=False)
        categories = frozenset(feature.categories[code] for code in codes)
        return Clause(feature.name, categories=categories, missing=missing)
    bound = _round_bound(rng.uniform(feature.low, feature.high), feature)
    bounds = (bound, math.inf) if rng.random() < 0.5 else (-math.inf, bound)
    return Clause(feature.name, *bounds, missing=missing)


def _mutate_clause(clause: Clause, feature: Input, rng: Generator) -> Clause:
    if feature.gaps and rng.random() < _TOGGLE_MISSING_PROBABILITY:
        return clause._replace(missing=not clause.missing)
    if clause.categories:
        # Toggle one category, unless that would leave none.
        toggled = {feature.categories[int(rng.integers(len(feature.categories)))]}
        return clause._replace(categories=clause.categories ^ toggled or clause.categories)
    if clause.categories is not None or feature.categories:
        return _sample_clause(feature, rng)
    return _move_bound(clause, feature, rng)


def _move_bound(clause: Clause, feature: Input, rng: Generator) -> Clause:
    """Add noise to a finite bound, or replace an infinite one by a uniform sample."""
    moved, fixed = (clause.high, clause.low) if rng.integers(2) else (clause.low, clause.high)
    if math.isinf(moved) and rng.random() < _KEEP_UNBOUNDED_PROBABILITY:
        moved, fixed = fixed, moved
    step = rng.normal() * (feature.high - feature.low) * 10 ** rng.uniform(*_BOUND_LOG_STEPS)
    moved = rng.uniform(feature.low, feature.high) if math.isinf(moved) else moved + step
    low, high = sorted([_round_bound(moved, feature), fixed])
    return clause._replace(low=low, high=high)


def _round_bound(bound: float, feature: Input) -> float:
    """Round to at most a thousandth of the input's range, so that rules stay readable."""
    return round(float(bound), 3 - math.floor(math.log10(feature.high - feature.low or 1)))


def _mutate_expression(node: Expression, inputs: Inputs, rng: Generator) -> Expression:
    if isinstance(node, Number):
        return Number(perturb_number(node.value, rng))
    if isinstance(node, Name):
        names = [item.name for item in inputs if item.name.isidentifier() and not item.categories]
        return Name(names[int(rng.integers(len(names)))]) if names else node
    arguments, index = list(node.arguments), int(rng.integers(len(node.arguments)))
    arguments[index] = _mutate_expression(arguments[index], inputs, rng)
    return Call(node.function, tuple(arguments))
