"""The crossover of two DEAP individuals, and the generic crossovers of rule sets."""

from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from prodsys.core.rules import Rule, RuleSet
from prodsys.evolution.variation import DeapIndividual

Rules = RuleSet[Any, Any]


def mate_individuals(
    first: DeapIndividual, second: DeapIndividual
) -> tuple[DeapIndividual, DeapIndividual]:
    """Apply the search's crossover in place, with DEAP's calling convention."""
    operators, genomes = first.operators, (first.genome, second.genome)
    first.genome = operators.apply(operators.mate, *genomes)
    del first.fitness.values
    if operators.is_standalone:  # the optimizer's varOr discards the second child
        second.genome = operators.apply(operators.mate, *reversed(genomes))
        del second.fitness.values
    return first, second


def cross_one_point(rules: Rules, donor_rules: Rules, rng: Generator) -> Rules:
    """Return a prefix of `rules` followed by the rest of `donor_rules`."""
    cut = int(rng.integers(len(rules) + 1))
    return rules.cross(donor_rules, cut, min(cut, len(donor_rules) - 1))


def transfer_rule(
    rules: Rules, mutable_indices: Sequence[int], rule: Rule[Any, Any], rng: Generator
) -> Rules:
    """Replace a mutable rule that has the same condition as `rule`, or else append `rule`."""
    matches = [index for index in mutable_indices if rules[index].condition == rule.condition]
    return rules.put(int(rng.choice(matches)), rule) if matches else rules.add(rule)
