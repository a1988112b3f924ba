"""Credit assignment and rule discovery as Butz and Wilson (2002) describe them."""

from typing import Any

import numpy as np

from prodsys.classifiers.parts.base import (
    NONE,
    Population,
    Situation,
    form_action_set,
    list_set_bits,
)
from prodsys.classifiers.parts.bitset_index import BitsetIndex
from prodsys.classifiers.parts.credit import MIN_FITNESS, Accuracy, compute_accuracy, record_payoff
from prodsys.classifiers.parts.genetic import Genetic
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import next_below, next_uniform

_SPECIFY_ERROR_RATIO = 2.0  # of the action set's mean error to the population's


class PublishedAccuracy(Accuracy):
    """Accuracy-based credit with an absolute tolerance, fixed initial values and theta_mna."""

    initial_prediction: float
    initial_error: float
    min_choice_count: int
    uses_gradient: bool

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        settings: Any = setup.settings
        self.fitness_rate, self.accuracy_falloff = settings.beta, settings.alpha
        self.low_fitness_ratio, self.uses_gradient = settings.delta, settings.gradient
        self.initial_prediction, self.initial_error = settings.p_i, settings.epsilon_i
        self.initial_fitness, self.min_choice_count = settings.f_i, settings.theta_mna
        self.target_error = self.population.tolerance = settings.epsilon_0
        self.explores_new_rules = False

    def restored(self) -> None:
        self.population.tolerance = self.target_error

    @verb
    def lacking(self, situation: Situation) -> int:
        covered_count = uncovered_count = 0
        for vote in situation.votes:
            covered_count += np.isfinite(vote)
            uncovered_count += np.isnan(vote)
        if covered_count >= self.min_choice_count or not uncovered_count:
            return NONE
        while True:
            choice = next_below(self.population.draws, len(situation.votes))
            if np.isnan(situation.votes[choice]):
                return choice

    @verb
    def explore(self, situation: Situation) -> int:
        while True:
            choice = next_below(self.population.draws, len(situation.votes))
            if np.isfinite(situation.votes[choice]) or choice == situation.choice:
                return choice

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        population = self.population
        population.prediction[rule] = self.initial_prediction
        population.error[rule] = self.initial_error
        population.fitness[rule], population.niche_size[rule] = self.initial_fitness, 1.0

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        prediction = self.population.prediction
        prediction[child] = (prediction[parent] + prediction[mate]) / 2
        self._inherit_fitness_and_error(child, parent, mate)

    @verb
    def learn(self, situation: Situation, payoff: float) -> None:
        population, rules = self.population, situation.acting[: situation.action_count]
        record_payoff(self, situation, payoff)
        # The totals of the action set, before any rule is updated.
        fitness_sum, niche_size = 0.0, 0
        for rule in rules:
            fitness_sum += population.fitness[rule]
            niche_size += population.numerosity[rule]
        for index, rule in enumerate(rules):
            population.experience[rule] += 1
            rate = prediction_rate = max(self.learning_rate, 1.0 / population.experience[rule])
            if self.uses_gradient and rate == self.learning_rate:  # after the initial average
                prediction_rate *= population.fitness[rule] / fitness_sum
            # The error comes first. Otherwise every offspring is accurate at its first update.
            residual = payoff - population.prediction[rule]
            error = population.error[rule] + rate * (abs(residual) - population.error[rule])
            population.prediction[rule] += prediction_rate * residual
            population.error[rule] = error if error > MIN_FITNESS else 0.0
            population.niche_size[rule] += rate * (niche_size - population.niche_size[rule])
            self.accuracies[index] = compute_accuracy(self, error)
        self._update_fitness(rules, 0.0)  # the niche size was updated above


class PublishedGenetic(Genetic):
    """Two-point crossover, mutation of each input, subsumption by a parent, and specify."""

    conditions: BitsetIndex
    input_count: int
    mutation: float  # per input
    uses_lanzi_specify: bool
    specify_experience: float
    specify_probability: float

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        settings: Any = setup.settings
        self.conditions, self.input_count = setup.parts["condition"], len(setup.condition_inputs)
        self.mutation, self.uses_specify = settings.mu, False
        self.uses_lanzi_specify = settings.specify
        self.specify_experience, self.specify_probability = settings.N_sp, settings.p_sp

    @verb
    def run(self, situation: Situation) -> None:
        self._run_genetic_algorithm(situation)
        if self.uses_lanzi_specify and not self.is_condensing:
            self._specialize_inaccurate_rule(situation)

    @verb
    def _cross_conditions(self, first: int, second: int) -> None:
        start = next_below(self.population.draws, self.input_count + 1)
        stop = next_below(self.population.draws, self.input_count + 1)
        for index in range(min(start, stop), max(start, stop)):
            self.conditions.swap_predicates(first, second, index)

    @verb
    def _mutate_condition(self, rule: int, inputs: Floats) -> None:
        for index in range(len(inputs)):
            if next_uniform(self.population.draws) < self.mutation:
                self.conditions.mutate_predicate(rule, index, inputs)

    @verb
    def _find_offspring_subsumer(self, child: int, candidates: Ints) -> int:
        for rule in self._parents:
            if rule in candidates and self._subsumes(rule, child):
                return int(rule)
        return NONE

    @verb
    def _specialize_inaccurate_rule(self, situation: Situation) -> None:
        """Apply Lanzi's specify to an experienced action set with twice the population's error."""
        pool, population = self.pool, self.population
        # The genetic algorithm may have deleted rules of the action set.
        situation.match_count = self.conditions.match(situation.inputs, situation.matched)
        form_action_set(population, situation)
        rules = situation.acting[: situation.action_count]

        # Stop unless the action set is experienced and its mean error is high.
        if not _compute_mean(population, population.experience, rules) >= self.specify_experience:
            return
        error = _compute_mean(population, population.error, rules)
        if error == 0:
            return
        all_rules = self._all_rules[: list_set_bits(population.alive, self._all_rules)]
        if error < _SPECIFY_ERROR_RATIO * _compute_mean(population, population.error, all_rules):
            return

        # Select a parent by roulette wheel on the error.
        weights = self._selection_weights[0][: len(rules)]
        for index, rule in enumerate(rules):
            weights[index] = population.error[rule] * population.numerosity[rule]
        parent = rules[sample_weighted_index(weights, next_uniform(population.draws))]

        # Copy it, and give each untested input a predicate with the probability p_sp.
        child = population.nursery
        pool.copy(parent, child)
        pool.inherit(child, parent, parent)
        for index in range(self.input_count):
            is_selected = next_uniform(population.draws) < self.specify_probability
            if is_selected and not self.conditions.is_tested(child, index):
                self.conditions.mutate_predicate(child, index, situation.inputs)
        pool.insert(child, situation)
        pool.delete_excess()


@inner
def _compute_mean(population: Population, values: Any, rules: Ints) -> float:
    """Average `values` over all copies of `rules`; the result is NaN if there are none."""
    weighted_sum, copy_count = 0.0, 0.0
    for rule in rules:
        weighted_sum += values[rule] * population.numerosity[rule]
        copy_count += population.numerosity[rule]
    return weighted_sum / copy_count
