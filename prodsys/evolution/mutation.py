"""The mutation of a DEAP individual, and the generic mutation of a rule set."""

from typing import Any

from numpy.random import Generator

from prodsys.core.rules import RuleSet
from prodsys.evolution.search import AnySystem
from prodsys.evolution.variation import DeapIndividual

# Cumulative probabilities of the edits. The rest mutate a rule; an inapplicable edit falls through.
_INSERT_THRESHOLD = 0.2
_DELETE_THRESHOLD = 0.35
_SWAP_THRESHOLD = 0.4
_REPLACE_THRESHOLD = 0.5


def mutate_individual(individual: DeapIndividual) -> tuple[DeapIndividual]:
    """Apply the search's mutation in place, with DEAP's calling convention."""
    operators = individual.operators
    individual.genome = operators.apply(operators.mutate, individual.genome)
    del individual.fitness.values
    return (individual,)


def mutate_rule_set(
    system: AnySystem,
    rules: RuleSet[Any, Any],
    mutable_indices: list[int],
    max_rule_count: int,
    rng: Generator,
) -> RuleSet[Any, Any]:
    """Insert, delete, swap, replace or mutate one of `rules`; `system` supplies new rules."""
    uniform = rng.random()
    if not mutable_indices or (uniform < _INSERT_THRESHOLD and len(rules) < max_rule_count):
        return rules.add(system.random_rule(rng), int(rng.integers(len(rules) + 1)))
    index = mutable_indices[rng.integers(len(mutable_indices))]
    if uniform < _DELETE_THRESHOLD and len(rules) > 1:
        return rules.drop(index)
    if uniform < _SWAP_THRESHOLD and len(mutable_indices) > 1:
        return rules.swap(index, mutable_indices[rng.integers(len(mutable_indices))])
    if uniform < _REPLACE_THRESHOLD:
        return rules.put(index, system.random_rule(rng))
    return rules.put(index, system.mutate_rule(rules[index], rng))
