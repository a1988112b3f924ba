"""Decision lists as hashable tuples of predicates, and their conversion to classifiers."""

import math
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.classifiers.system import Classifier
from prodsys.core.errors import EvaluationError
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.environments.base import Environment
from prodsys.environments.features import Input, Inputs


class Predicate(NamedTuple):
    """A comparison of one input with a number, a bit or a category index."""

    column: int
    operator: str  # "<=" or ">=" for a number; "==" for a bit; "==" or "!=" for a category
    value: float
    missing: bool = False  # whether a missing value is accepted


Conjunction = tuple[Predicate, ...]  # sorted


class ListRule(NamedTuple):
    """A conjunction of predicates, and an action."""

    predicates: Conjunction
    action: int  # an index into the task's actions


DecisionList = tuple[ListRule, ...]  # the first match decides; the last is the default


def get_operators(feature: Input) -> tuple[str, ...]:
    """Return the comparison operators that apply to `feature`."""
    return ("==",) if feature.bit else ("==", "!=") if feature.categories else ("<=", ">=")


def to_classifier(decision_list: DecisionList, task: Environment) -> Classifier:
    """Return `decision_list` as a first-match classifier for `task`."""
    rules: list[Any] = [
        Rule(_create_condition(predicates, task.inputs), task.actions[action])
        for predicates, action in decision_list
    ]
    return Classifier(rules, task.inputs, task.actions, decision="first", default=rules[-1].result)


def _create_condition(predicates: Conjunction, inputs: Inputs) -> Schema | Clauses:
    if inputs.are_bits:
        bits = {predicate.column: str(int(predicate.value)) for predicate in predicates}
        return Schema("".join(bits.get(index, "#") for index in range(len(inputs))))
    columns = groupby(predicates, lambda predicate: predicate.column)
    return Clauses(_create_clause(inputs[index], tuple(group)) for index, group in columns)


def _create_clause(feature: Input, predicates: Conjunction) -> Clause:
    missing = all(predicate.missing for predicate in predicates)
    if feature.categories:
        accepted = set(feature.categories)
        for _, operator, code, _ in predicates:
            named = {name for index, name in enumerate(feature.categories) if index == code}
            accepted = accepted & named if operator == "==" else accepted - named
        return Clause(feature.name, categories=frozenset(accepted), missing=missing)
    low = max([-math.inf, *(value for _, operator, value, _ in predicates if operator != "<=")])
    high = min([math.inf, *(value for _, operator, value, _ in predicates if operator != ">=")])
    if low > high:
        return Clause(feature.name, categories=frozenset(), missing=missing)
    return Clause(feature.name, low, high, missing=missing)


def is_decision_list(system: Any, task: Environment) -> bool:
    """Return whether `from_classifier` can convert `system` without loss."""
    try:
        converted = to_classifier(from_classifier(system, task), task)
    except EvaluationError:
        return False
    return bool(system.style == converted.style)


def from_classifier(system: Any, task: Environment) -> DecisionList:
    """Return a first-match classifier as tuples, or raise `EvaluationError`."""
    is_compatible = system.inputs == task.inputs and set(system.actions) <= set(task.actions)
    if not is_compatible or system.decision != "first" or system.memory:
        raise EvaluationError("the classifier is not a decision list for this task")
    decision_list = []
    for rule in system.rules:
        predicates = tuple(sorted(_iterate_predicates(rule.condition, task.inputs)))
        decision_list.append(ListRule(predicates, task.actions.index(rule.result)))
        if not predicates:
            return tuple(decision_list)
    return (*decision_list, ListRule((), task.actions.index(system.default)))


def _iterate_predicates(condition: object, inputs: Inputs) -> Iterator[Predicate]:
    if isinstance(condition, Schema):
        pattern = enumerate(condition.pattern)
        yield from (Predicate(index, "==", float(bit)) for index, bit in pattern if bit != "#")
        return
    if not isinstance(condition, Clauses) or (condition and inputs.are_bits):
        raise EvaluationError(f"a decision list cannot hold the condition {condition}")
    for clause in condition:
        index = inputs.positions[clause.name]
        for operator, value in _list_comparisons(clause, inputs[index].categories):
            yield Predicate(index, operator, float(value), clause.missing)


def _list_comparisons(clause: Clause, categories: tuple[str, ...]) -> list[tuple[str, float]]:
    if categories:
        accepted = categories if clause.categories is None else clause.categories
        if len(accepted) == 1:
            return [("==", categories.index(*accepted))]
        excluded = [code for code, name in enumerate(categories) if name not in accepted]
        return [("!=", code) for code in excluded or [-1]]  # every category differs from -1
    if clause.categories is not None:  # no number is accepted
        return [(">=", 1), ("<=", 0)]
    bounds = [(">=", clause.low), ("<=", clause.high)]
    return [bound for bound in bounds if math.isfinite(bound[1])] or [("<=", sys.float_info.max)]
