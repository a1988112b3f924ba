"""Mutation and crossover of L-systems that keep a resemblance to the parents."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.random import Generator

from prodsys.core.variants import choose_item
from prodsys.lsystems.mutation import find_subtree_end, mutate_production
from prodsys.lsystems.perturbation import RULE_SETS, perturb_numbers
from prodsys.lsystems.productions import Production, Term, Terms
from prodsys.lsystems.screening import Arguments, System, sample_child

_STRENGTH_FACTOR = 1.4  # thin branches change a silhouette more than they change the impression
_CROSSOVER_STRENGTH = 0.3
_SWAP_PROBABILITY = 0.5  # of each gene in a uniform crossover
_PERTURBATION_PROBABILITY = 0.5  # after a crossover, as few rules have few combinations
_WHOLE_RULE_PROBABILITY = 0.6  # that a rule is inherited whole, instead of spliced

# The probability of editing a successor grows with the step size. A system without parameters has
# few numbers to vary, so it is edited more often. The values are empirical.
_PARAMETRIC_EDIT_RATE = 0.25  # per unit of step size
_MIN_NONPARAMETRIC_EDIT_PROBABILITY = 0.6

# The cumulative probabilities of the kinds of edit. The remaining kind moves a subtree.
_MUTATE_PRODUCTION = 0.4
_TURN_SUBTREE = 0.55  # X becomes +X-
_ZIGZAG_SUBTREE = 0.7  # X becomes +X--X+


def mutate_system(parent: System, rng: Generator, strength: float) -> System:
    """Perturb the numbers of `parent`, and sometimes edit a successor."""
    has_parameters = any(rule.result.arguments for rule in parent.rules)

    def edit_arguments(arguments: Arguments, step_size: float) -> None:
        edit_probability = _MIN_NONPARAMETRIC_EDIT_PROBABILITY + step_size
        if has_parameters:
            edit_probability = _PARAMETRIC_EDIT_RATE * step_size
        if rng.random() < edit_probability:
            edit_count = 2 if rng.random() < step_size / 2 else 1
            for _ in range(edit_count):
                _edit_successor(arguments, rng)
        perturb_numbers(arguments, rng, step_size)

    return sample_child(parent, edit_arguments, _STRENGTH_FACTOR * strength)


def cross_systems(first: System, second: System, rng: Generator) -> System:
    """Give `first` some of the numbers, organs and successors of `second`."""
    donor = second.settings

    def edit_arguments(arguments: Arguments, step_size: float) -> None:
        # Uniform crossover of the angle, and of the constants and organs that both parents name.
        if rng.random() < _SWAP_PROBABILITY:
            arguments["angle"] = donor["angle"]
        for key in ("constants", "organs"):
            original, other = dict(arguments[key] or {}), dict(donor[key] or {})
            shared = [
                name for name in original if name in other and rng.random() < _SWAP_PROBABILITY
            ]
            arguments[key] = original | {name: other[name] for name in shared}

        # Cross each rule with the donor's rule of the same left side and guard, if there is one.
        for key in RULE_SETS:
            others = {(rule.condition, rule.guard): rule for rule in donor[key]}
            arguments[key] = [
                _cross_rules(rule, others.get((rule.condition, rule.guard), rule), rng)
                for rule in arguments[key]
            ]
        if rng.random() < _PERTURBATION_PROBABILITY:
            perturb_numbers(arguments, rng, step_size / 2)

    return sample_child(first, edit_arguments, _CROSSOVER_STRENGTH)


def _edit_successor(arguments: Arguments, rng: Generator) -> None:
    """Edit one successor, with modules of the kinds that the rules already have."""
    if not (rules := list(arguments["rules"])):
        return

    # Select a rule with a probability that grows with the length of its successor.
    lengths = np.array([len(rule.result) + 1 for rule in rules])
    index = rng.choice(len(rules), p=lengths / lengths.sum())
    letters = chain.from_iterable(rule.result.letters for rule in rules)
    nonparametric_letters = [(symbol, arity) for symbol, arity in letters if not arity]

    rule, terms = rules[index], list(rules[index].result)
    if (uniform := rng.random()) < _MUTATE_PRODUCTION or not terms:
        rules[index] = mutate_production(rule, nonparametric_letters, rng)
    else:  # these edits keep the net turn, on which the shape of a curve depends
        subtree = terms[(span := _sample_subtree(terms, rng))]
        left, right = ([Term(symbol)] for symbol in rng.permutation(["+", "-"]).tolist())
        if uniform < _TURN_SUBTREE:
            terms[span] = left + subtree + right
        elif uniform < _ZIGZAG_SUBTREE:
            terms[span] = left + subtree + right + right + subtree + left
        else:
            del terms[span]
            position = rng.integers(len(terms) + 1)
            terms[position:position] = subtree
        rules[index] = rule.replace(result=Terms(terms))
    arguments["rules"] = rules


def _cross_rules(original: Production, other: Production, rng: Generator) -> Production:
    """Return either rule, or `original` with a module or branch replaced by one of `other`."""
    can_splice = (
        original != other and original.result and other.result and not original.result.arguments
    )
    if not can_splice or rng.random() < _WHOLE_RULE_PROBABILITY:
        return choose_item([original, other], rng)
    terms = list(original.result)
    terms[_sample_subtree(terms, rng)] = other.result[_sample_subtree(other.result, rng)]
    return original.replace(result=Terms(terms))


def _sample_subtree(terms: Sequence[Term], rng: Generator) -> slice:
    """Return the span of a random module or branch, which is empty at a closing bracket."""
    start = int(rng.integers(len(terms)))
    return slice(start, find_subtree_end(terms, start))
