"""Evolution of decision lists, with covering of the cases that a list misclassifies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.decision_lists.predicates import (
    DecisionList,
    ListRule,
    Predicate,
    from_classifier,
    get_operators,
    to_classifier,
)
from prodsys.classifiers.pruning import restore_inputs
from prodsys.core.validation import check_integer, check_real
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.individuals import Individual
from prodsys.evolution.pittsburgh.base import ClassifierSearch
from prodsys.evolution.pittsburgh.cases import Cases
from prodsys.evolution.pittsburgh.local_search import (
    create_insertion_objective,
    prune_list,
    remove_item,
)
from prodsys.evolution.search import AnySystem, Problem

MAX_RULES = 300

_MAX_COVERING_COUNT = 24  # new rules per offspring
_IMPROVED_RULE_COUNT = 1.5  # per offspring, on average
_MAX_INITIAL_RULE_COUNT = 16
# Cumulative probabilities of the mutations. The rest change the default action.
_COVER = 0.3  # add a rule for a misclassified case
_REPLACE = 0.55  # remove one or two rules, and then cover
_REMOVE = 0.65
_GENERALIZE = 0.8  # remove a predicate, and then cover
_MOVE = 0.95
_DOUBLE_REPLACEMENT_PROBABILITY = 0.4
_ADJACENT_INSERTION_PROBABILITY = 0.6  # that a new rule directly precedes the one that erred


class ListSearch(ClassifierSearch[DecisionList]):
    """Maximizes the task's score minus a penalty for each rule and predicate."""

    island_count = 2
    population_size = 20
    niche_capacity = 5
    tournament_size = 5
    crossover_probability = 0.15
    migration_interval = 10
    max_stagnant_generations = 150
    postprocessing_fraction = 0.01

    def __init__(self, problem: Problem, cases: Cases) -> None:
        super().__init__(problem)
        self.cases = cases

    def to_system(self, genome: DecisionList) -> AnySystem:
        return to_classifier(genome, self.cases.task)

    def from_system(self, system: AnySystem) -> DecisionList:
        classifier: Any = system
        task = self.cases.task
        return from_classifier(restore_inputs(classifier, task.inputs), task)

    def to_json(self, genome: DecisionList) -> Any:
        return genome

    def from_json(self, data: Any) -> DecisionList:
        inputs, last_action = self.cases.task.inputs, len(self.cases.task.actions) - 1

        def read_predicate(column: Any, operator: Any, value: Any, missing: Any) -> Predicate:
            column = check_integer("a column", column, 0, len(inputs) - 1)
            if operator not in get_operators(inputs[column]):
                raise ValueError(f"the operator {operator!r} does not apply to column {column}")
            return Predicate(
                column, operator, check_real("a predicate's value", value), bool(missing)
            )

        genome = tuple(
            ListRule(
                tuple(read_predicate(*item) for item in predicates),
                check_integer("an action", action, 0, last_action),
            )
            for predicates, action in data
        )
        if genome[-1].predicates:
            raise ValueError("the last rule of a decision list must have no predicates")
        return genome

    def compute_size(self, genome: DecisionList) -> int:
        return len(genome)

    def evaluate_fitness(self, genome: DecisionList, seed: int) -> float:
        cases = self.cases
        predicate_count = sum(len(rule.predicates) for rule in genome)
        penalty = cases.rule_penalty * len(genome) + cases.predicate_penalty * predicate_count
        return cases.score_list(genome) - penalty / cases.count

    def is_solved(self, best: Individual[DecisionList]) -> bool:
        return self.cases.score_list(best.genome) == 1

    def create_genome(self, rng: Generator) -> DecisionList:
        default = ListRule((), int(rng.integers(len(self.cases.task.actions))))
        return self._cover_errors((default,), rng, int(_MAX_INITIAL_RULE_COUNT ** rng.random()))

    def mutate(self, genome: DecisionList, rng: Generator) -> DecisionList:
        uniform, rule_count = rng.random(), len(genome) - 1
        if uniform < _COVER or not rule_count:
            return self._cover_errors(genome, rng)
        index = int(rng.integers(rule_count))
        predicates, action = genome[index]
        rest = remove_item(genome, index)
        if uniform < _REPLACE:
            if rule_count > 1 and rng.random() < _DOUBLE_REPLACEMENT_PROBABILITY:
                rest = remove_item(rest, int(rng.integers(rule_count - 1)))
            return self._cover_errors(rest, rng)
        if uniform < _REMOVE:
            return rest
        if uniform < _GENERALIZE and len(predicates) > 1:  # and then add an exception
            predicates = remove_item(predicates, int(rng.integers(len(predicates))))
            return self._cover_errors(_insert_rule(rest, index, ListRule(predicates, action)), rng)
        if uniform < _MOVE:
            return _insert_rule(rest, int(rng.integers(rule_count)), genome[index])
        return self._change_default(genome, genome[rng.integers(len(genome))].action, rng)

    def _change_default(self, genome: DecisionList, default: int, rng: Generator) -> DecisionList:
        """Rebuild the list for the action `default`, from the rules that need no exceptions."""
        cases, correct_cases = self.cases, self.cases.find_correct_cases(genome)
        accurate_rules = [
            ListRule(predicates, action)
            for predicates, action in genome[:-1]
            if action != default
            and not cases.match_conjunction(predicates) & ~correct_cases[action]
        ]
        removed_count = len(genome) - len(accurate_rules)
        return self._cover_errors(
            (*accurate_rules, ListRule((), default)),
            rng,
            max_count=min(2 * removed_count, _MAX_COVERING_COUNT),
        )

    def mate(self, genome: DecisionList, other: DecisionList, rng: Generator) -> DecisionList:
        cut = int(rng.integers(len(genome)))
        # Insert one rule of `other` or apply one-point crossover, if `other` has a new rule.
        if new := [rule for rule in other[:-1] if rule not in genome]:
            if rng.random() < 0.5:
                return _insert_rule(genome, cut, new[rng.integers(len(new))])
            return (*genome[:cut], *other[rng.integers(len(other)) :])[-MAX_RULES:]
        return self.mutate(genome, rng)

    def refine(self, genome: DecisionList, rng: Generator) -> DecisionList:
        """Prune the list, unless that lowers its fitness, as it can in a multi-step task."""
        refined = prune_list(self.cases, genome, rng, _IMPROVED_RULE_COUNT / len(genome))
        return self._select_fittest(refined, genome)

    def _select_fittest(self, *genomes: DecisionList) -> DecisionList:
        return max(genomes, key=lambda genome: self.evaluate_fitness(genome, 0))

    def postprocess_front(
        self, front: Sequence[Individual[DecisionList]], rng: Generator
    ) -> Sequence[DecisionList]:
        return [self._remove_redundant_rules(item.genome) for item in front]

    def _remove_redundant_rules(self, genome: DecisionList) -> DecisionList:
        for index in reversed(range(len(genome) - 1)):
            if not is_past_deadline():
                genome = self._select_fittest(genome, remove_item(genome, index))
        return genome

    def _cover_errors(
        self, genome: DecisionList, rng: Generator, max_count: int = 1
    ) -> DecisionList:
        """Add up to `max_count` rules. If there are several, none may break a correct case."""
        loss_weight = 1 if max_count == 1 else self.cases.count
        for _ in range(max_count):
            if is_past_deadline():
                break
            previous, genome = genome, self._cover_one_error(genome, loss_weight, rng)
            if genome is previous:
                break
        return genome

    def _cover_one_error(
        self, genome: DecisionList, loss_weight: float, rng: Generator
    ) -> DecisionList:
        """Insert a rule for a random misclassified case, if there is one."""
        cases, correct_cases = self.cases, self.cases.find_correct_cases(genome)
        errors_by_rule = [
            decided_cases & ~correct_cases[action]
            for decided_cases, action in cases.iterate_decisions(genome)
        ]
        if not any(errors_by_rule):
            return genome

        # Choose a misclassified case and a correct action. The bitsets are disjoint, so their sum
        # is their union.
        misclassified_cases = np.flatnonzero(cases.to_mask(sum(errors_by_rule)))
        case = int(misclassified_cases[rng.integers(len(misclassified_cases))])
        correct_actions = [
            action for action, solved_cases in enumerate(correct_cases) if solved_cases >> case & 1
        ]
        action = correct_actions[rng.integers(len(correct_actions))]

        # The new rule must precede the one that decides the case.
        deciding_index = next(
            index for index, errors in enumerate(errors_by_rule) if errors >> case & 1
        )
        is_adjacent = rng.random() < _ADJACENT_INSERTION_PROBABILITY
        index = deciding_index if is_adjacent else int(rng.integers(deciding_index + 1))

        # Grow a condition that matches the case, and prune it.
        objective = create_insertion_objective(cases, genome, index, correct_cases, action)
        objective = objective._replace(loss_weight=loss_weight)
        predicates = objective.prune_condition(objective.grow_condition(case, rng))
        return _insert_rule(genome, index, ListRule(predicates, action))


def _insert_rule(genome: DecisionList, index: int, rule: ListRule) -> DecisionList:
    """Insert `rule` before `index`. A rule without predicates becomes the default."""
    if not rule.predicates:
        return (*genome[:index], rule)
    return (*genome[:index], rule, *genome[index:]) if len(genome) < MAX_RULES else genome
