"""Parts that treat rules as the hidden units of a network with one linear output.

A unit is active when its schema matches. The magnitude of its output weight is the rule's fitness
and the sign is the rule's action, so the network's prediction is an ordinary weighted vote.
"""

from typing import ClassVar

import numpy as np

from prodsys.classifiers.parts import (
    NONE,
    Constant,
    Discovery,
    Discrete,
    Floats,
    Ints,
    Situation,
    Ternary,
    verb,
)
from prodsys.classifiers.parts.passive import PassiveCredit
from prodsys.classifiers.parts.ternary import WILDCARD, compute_distance, set_symbol
from prodsys.classifiers.settings import Setup
from prodsys.core.errors import ProdsysError
from prodsys.core.kernels import inner
from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.settings import declare_field

_CREDIT = 0  # the only column of a unit's row
_BIAS_UNIT = 0  # the slot of a unit that is always active and never replaced
_ERROR_THRESHOLD = 1.0  # an output this close to its target of -1 or 1 is a success
_MIN_WEIGHT = 1e-100  # a rule's fitness must be positive
_REPLACEMENT_RATE = 0.25  # the fraction of the units that a generation replaces


class DeltaRule(PassiveCredit):
    """Trains the output weights. A unit's row holds its accumulated credit in this generation."""

    decision: ClassVar[str] = "vote"
    requires_answers = True
    signs: Discrete
    learning_rate: float
    failure_count: int = declare_field(key="failures")  # in this generation
    saved = ("failure_count",)

    def prepare(self, setup: Setup) -> None:
        if len(setup.actions) != 2 or not setup.supervised:
            raise ProdsysError("NeuralLCS needs a supervised task with two classes")
        setup.get_part("discovery", GenerationalDiscovery)
        self.signs = setup.get_part("action", Discrete)
        self.learning_rate = setup.settings.learning_rate
        # Every field must be set before the discovery part can refer to this one.
        self.predictions = setup.get_part("prediction", Constant)
        self.allocate(1)

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        self.population.fitness[rule], self.numbers[rule, _CREDIT] = _MIN_WEIGHT, 0.0

    @verb
    def update(self, situation: Situation) -> None:
        population, active_units = self.population, situation.matched[: situation.match_count]
        error = _to_sign(situation.answer)
        for unit in active_units:
            error -= _to_sign(population.choice[unit]) * population.fitness[unit]
        is_success = abs(error) < _ERROR_THRESHOLD
        self.miss = abs(error) / 2
        self.failure_count += not is_success

        # The active units share the correction equally, and earn credit if the step succeeded.
        for unit in active_units:
            weight = _to_sign(population.choice[unit]) * population.fitness[unit]
            weight += self.learning_rate * error / len(active_units)
            population.fitness[unit] = max(abs(weight), _MIN_WEIGHT)
            population.choice[unit] = self.signs.words[unit, 0] = weight > 0
            population.experience[unit] += 1
            if is_success:
                self.numbers[unit, _CREDIT] += abs(weight)


@inner
def _to_sign(class_index: float) -> float:
    """Map the classes 0 and 1 to -1 and 1."""
    return 2.0 * class_index - 1.0


class GenerationalDiscovery(Discovery):
    """After each generation with a failure, replaces the units of lowest shared fitness.

    Shared fitness is a unit's credit divided by its niche count: the sum of
    ``1 - distance / sharing_radius`` over the units within that Hamming distance.
    """

    schemata: Ternary
    credit: DeltaRule
    generation_steps: float
    crossover_rate: float
    sharing_radius: float
    shared_fitness: Floats
    is_protected: Ints  # the bias unit and this generation's offspring

    def __init__(self, sharing_radius: float) -> None:
        self.sharing_radius = sharing_radius

    def prepare(self, setup: Setup) -> None:
        self.schemata = setup.get_part("condition", Ternary)
        self.credit = setup.get_part("credit", DeltaRule)
        self.generation_steps = setup.settings.ga_interval
        self.crossover_rate = setup.settings.crossover
        self.shared_fitness = np.zeros(self.population.capacity)
        self.is_protected = np.zeros(self.population.capacity, dtype=np.int64)

    @verb
    def run(self, situation: Situation) -> None:
        population = self.population
        # Cover one unit per step until the layer is full, then run once per generation.
        if population.total < population.capacity:
            self.insert_unit(self.pool.cover(situation, 0), situation)
        elif self.generation_steps and (population.time - 1) % self.generation_steps < 1:
            self.compute_shared_fitness()
            if self.credit.failure_count:
                self.replace_weakest_units(situation)
            self.credit.failure_count = 0

    @verb
    def insert_unit(self, child: int, situation: Situation) -> None:
        """Insert a unit without merging duplicates, since each needs its own output weight."""
        pool, unit = self.pool, self.pool.find_vacant_slot()
        pool.copy(child, unit)
        pool.credit.start(unit, situation)
        if unit == _BIAS_UNIT:
            for index in range(self.schemata.length):
                set_symbol(self.schemata, unit, index, WILDCARD)
        pool.admit(unit)
        self.population.total += 1

    @verb
    def compute_shared_fitness(self) -> None:
        """Fill `shared_fitness`, and reset the units' credit."""
        credits = self.credit.numbers
        for unit in range(len(self.shared_fitness)):
            niche_count = self.compute_niche_count(unit) if self.sharing_radius else 1.0
            self.shared_fitness[unit] = credits[unit, _CREDIT] / niche_count
            credits[unit, _CREDIT] = 0.0
            self.is_protected[unit] = False

    @verb
    def compute_niche_count(self, unit: int) -> float:
        count = 0.0
        for other in range(len(self.shared_fitness)):
            distance = compute_distance(self.schemata, unit, other)
            count += max(1.0 - distance / self.sharing_radius, 0.0)
        return count

    @verb
    def replace_weakest_units(self, situation: Situation) -> None:
        """Replace the weakest units by offspring. Protected units are not parents either."""
        pool, fitness, child = self.pool, self.shared_fitness, self.population.nursery
        self.is_protected[_BIAS_UNIT], fitness[_BIAS_UNIT] = True, 0.0
        for _ in range(max(int(_REPLACEMENT_RATE * len(fitness)), 1)):
            # Breed one offspring in the scratch slots.
            pool.copy(self.select_parent(), child)
            pool.copy(self.select_parent(), child + 1)
            if next_uniform(self.population.draws) < self.crossover_rate:
                self.schemata.cross(child, child + 1)
            self.schemata.mutate(child, situation.inputs)

            # It replaces the weakest unprotected unit, and reuses that slot.
            weakest = self.find_weakest_unit()
            self.is_protected[weakest], fitness[weakest] = True, 0.0
            pool.remove(weakest)
            self.insert_unit(child, situation)

    @verb
    def find_weakest_unit(self) -> int:
        """Return the unprotected unit with the lowest shared fitness."""
        fitness, weakest = self.shared_fitness, NONE
        for unit in range(len(fitness)):
            is_weaker = weakest == NONE or fitness[unit] < fitness[weakest]
            if is_weaker and not self.is_protected[unit]:
                weakest = unit
        return weakest

    @verb
    def select_parent(self) -> int:
        """Select by roulette wheel, or uniformly if no unit has any fitness."""
        fallback = next_below(self.population.draws, len(self.shared_fitness))
        unit = sample_weighted_index(self.shared_fitness, next_uniform(self.population.draws))
        return fallback if unit < 0 else unit
