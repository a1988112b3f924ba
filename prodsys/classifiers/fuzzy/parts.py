"""The parts that both fuzzy learners use: antecedents, consequents and defuzzification.

`words` is a part's int64 storage, with one row per rule. Here each word is a bit mask of fuzzy
sets. `population.draws` is the state of the random number generator.
"""

from typing import Any

import numpy as np

from prodsys.classifiers.conditions import Clauses
from prodsys.classifiers.fuzzy.inference import compute_centroid, compute_degree, compute_position
from prodsys.classifiers.fuzzy.partition import FuzzyPartition, get_input_bounds
from prodsys.classifiers.parts import Actions, Conditions, FloatRows, Floats, Ints, Situation, verb
from prodsys.classifiers.parts.base import list_set_bits
from prodsys.classifiers.parts.passive import PassiveCredit
from prodsys.classifiers.settings import Setup
from prodsys.core.errors import ProdsysError
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform

_COVERED_DEGREE = 0.499  # every value has membership of at least 0.5 in its nearest set


class FuzzyAntecedents(Conditions):
    """Conditions with one set mask per input. `match` stores each rule's degree in `degrees`."""

    set_count: int
    bounds: FloatRows
    positions: Floats  # of the current inputs
    degrees: Floats
    specificity: float
    mutation_rate: float

    def __init__(self, partition: FuzzyPartition) -> None:
        self.partition, self.set_count = partition, len(partition)

    def prepare(self, setup: Setup) -> None:
        self.inputs, self.bounds = setup.inputs, get_input_bounds(setup.inputs)
        self.positions = np.zeros(len(self.inputs))
        slot_count = len(self.population.numerosity)
        self.degrees = np.zeros(slot_count)
        self.specificity, self.mutation_rate = setup.settings.specificity, setup.settings.mutation
        self.allocate(len(self.inputs))

    def describe(self, rule: int) -> Clauses:
        return self.partition.decode_condition(self.words[rule].tolist(), self.inputs)

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        self.words[rule] = self.partition.encode_condition(written.condition, self.inputs)

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        _update_positions(self, inputs)
        return compute_degree(self.words[rule], self.positions) > 0

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        _update_positions(self, inputs)
        # List all live rules in `matched`, then compact it in place without a branch: each rule is
        # written at `count` (at most `index`), which advances only if the degree is positive.
        live_count = list_set_bits(self.population.alive[: self.population.extent], matched)
        count = 0
        for index in range(live_count):
            matched[count] = rule = matched[index]
            self.degrees[rule] = compute_degree(self.words[rule], self.positions)
            count += self.degrees[rule] > 0
        return count

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        _update_positions(self, inputs)
        for index in range(len(inputs)):
            self.words[rule, index] = 0
            is_tested = next_uniform(self.population.draws) < self.specificity
            if is_tested and not np.isnan(inputs[index]):
                self.words[rule, index] = 1 << int(self.positions[index] + 0.5)

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        """Toggle one of the two sets that contain the value of a random input."""
        rng_state = self.population.draws
        index = next_below(rng_state, len(inputs))
        if next_uniform(rng_state) < self.mutation_rate and not np.isnan(inputs[index]):
            _update_positions(self, inputs)
            lower_set = min(int(self.positions[index]), self.set_count - 2)
            self.words[rule, index] ^= 1 << (lower_set + next_below(rng_state, 2))

    @verb
    def cross(self, first: int, second: int) -> None:
        left, right = self.words[first], self.words[second]
        for index in range(len(self.positions)):
            if next_uniform(self.population.draws) < 0.5:
                left[index], right[index] = right[index], left[index]


@inner
def _update_positions(part: FuzzyAntecedents, inputs: Floats) -> None:
    for index in range(len(inputs)):
        low, high = part.bounds[index, 0], part.bounds[index, 1]
        part.positions[index] = compute_position(inputs[index], low, high, part.set_count)


class FuzzyConsequents(Actions):
    """Results that are masks of output sets. The action is the voted position, in output units."""

    set_count: int
    low: float
    high: float
    mutation_rate: float

    def __init__(self, output: tuple[float, float]) -> None:
        self.low, self.high = output

    def prepare(self, setup: Setup) -> None:
        if setup.actions:
            raise ProdsysError("fuzzy rules output a number, but the task has discrete actions")
        self.partition = setup.get_part("condition", FuzzyAntecedents).partition
        self.choices = 1  # the number of votes: all rules contribute to one defuzzified position
        self.set_count = len(self.partition)
        self.mutation_rate = setup.settings.action_mutation
        self.allocate(1)

    def describe(self, rule: int) -> Any:
        return self.partition.decode_union(self.words.item(rule, 0))

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        self.words[rule, 0] = self.partition.encode_union(written.result)

    @verb
    def cover(self, rule: int, situation: Situation, choice: int) -> None:
        """Set the result to one output set. Here `choice` indexes the sets, not the votes."""
        self.words[rule, 0] = 1 << choice

    @verb
    def mutate(self, rule: int) -> None:
        """Toggle a set near the centroid, unless that would leave none."""
        rng_state, mask = self.population.draws, self.words[rule, 0]
        if next_uniform(rng_state) < self.mutation_rate:
            # Add uniform noise in [-1.5, 1.5), and 0.5 to round. For a mask of one set, this
            # selects that set or either neighbor with equal probability.
            index = int(compute_centroid(mask) + 3.0 * next_uniform(rng_state) - 1.0)
            toggled = mask ^ (1 << min(max(index, 0), self.set_count - 1))
            self.words[rule, 0] = toggled or mask

    @verb
    def enact(self, situation: Situation) -> None:
        position = situation.votes[0]
        fraction = 0.5 if np.isnan(position) else position / (self.set_count - 1)
        situation.action = self.low + (self.high - self.low) * fraction


class FuzzyCredit(PassiveCredit):
    """A credit part whose vote is the mean consequent, weighted by fitness times degree."""

    antecedents: FuzzyAntecedents
    consequents: FuzzyConsequents

    def prepare(self, setup: Setup) -> None:
        self.antecedents = setup.get_part("condition", FuzzyAntecedents)
        self.consequents = setup.get_part("action", FuzzyConsequents)

    @verb
    def defuzzify(self, situation: Situation, weights: Floats) -> None:
        """Set the vote to the weighted mean centroid of the match set; NaN if it has no weight."""
        weighted_sum = total_activation = 0.0
        for rule in situation.matched[: situation.match_count]:
            activation = weights[rule] * self.antecedents.degrees[rule]
            if activation:
                weighted_sum += activation * compute_centroid(self.consequents.words[rule, 0])
                total_activation += activation
        situation.votes[0] = weighted_sum / total_activation

    @verb
    def vote(self, situation: Situation) -> None:
        self.defuzzify(situation, self.population.fitness)

    @verb
    def is_covered(self, situation: Situation) -> bool:
        """Return whether some rule matches as well as a new covering rule is certain to."""
        for rule in situation.matched[: situation.match_count]:
            if self.antecedents.degrees[rule] > _COVERED_DEGREE:
                return True
        return False
