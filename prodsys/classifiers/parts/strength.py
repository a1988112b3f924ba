"""Strength-based fitness with the implicit bucket brigade (ZCS)."""

from typing import ClassVar

import numpy as np

from prodsys.classifiers.parts.base import NONE, Situation
from prodsys.classifiers.parts.credit import MIN_FITNESS
from prodsys.classifiers.parts.interfaces import Credit
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Floats
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned
from prodsys.core.kernels import inner
from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.settings import declare_field

_INITIAL_STRENGTH = 20.0
_MAX_PAYOFF = 1000.0
_TAX_RATE = 0.1  # on matching rules outside the action set
_COVERING_THRESHOLD = 0.5  # of the match set's strength, relative to the population mean
_MAX_DELETION_VOTE = 1e4  # per copy


class Strength(Credit):
    """ZCS's credit assignment: a rule's fitness is its share of the payoff.

    Strength cannot be negative, so rewards are normalized to the range from 0 to 1,000.
    """

    decision: ClassVar[str] = "vote"
    learning_rate: float
    discount: float
    min_reward: float = declare_field(key="lowest")
    max_reward: float = declare_field(key="highest")
    mean_strength: float = declare_field(key="mean")  # as of the last deletion
    _weights: Floats
    saved = ("min_reward", "max_reward", "mean_strength")

    def prepare(self, setup: Setup) -> None:
        self.learning_rate, self.discount = setup.settings.learning_rate, setup.settings.discount
        self.mean_strength = _INITIAL_STRENGTH
        self._weights = np.zeros(setup.parts["action"].choices)

    @verb
    def lacking(self, situation: Situation) -> int:
        # Cover a random choice if the match set is weak relative to the population mean.
        total_strength = 0.0
        for vote in situation.votes:
            total_strength += vote if vote > 0 else 0.0
        if total_strength > _COVERING_THRESHOLD * self.mean_strength:
            return NONE
        return next_below(self.population.draws, len(situation.votes))

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        self.population.fitness[rule] = self.mean_strength

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        population = self.population
        # One copy of the parent gives half of its strength to the offspring.
        population.fitness[child] = population.fitness[parent] / population.numerosity[parent] / 2
        population.fitness[parent] -= population.fitness[child]

    @verb
    def explore(self, situation: Situation) -> int:
        for choice, vote in enumerate(situation.votes):
            self._weights[choice] = vote if vote > 0 else 0.0
        return max(sample_weighted_index(self._weights, next_uniform(self.population.draws)), 0)

    @verb
    def worth(self, situation: Situation) -> float:
        vote: float = situation.votes[self.explore(situation)]
        return vote if vote > 0 else 0.0

    @verb
    def update(self, situation: Situation) -> None:
        population, reward, niche_size = self.population, situation.reward, 0
        self.min_reward = low = min(self.min_reward, reward)
        self.max_reward = high = max(self.max_reward, reward)
        # The payoff is the normalized reward plus the discounted value of the next state.
        is_terminal = situation.terminated
        payoff = normalize_reward(reward, low, high, self.discount, is_terminal, _MAX_PAYOFF)
        self.payoff = payoff = payoff + self.discount * situation.future
        self.miss = abs(payoff - situation.votes[situation.choice]) / _MAX_PAYOFF

        # The copies in the action set share the payoff equally; other matching rules are taxed.
        for rule in as_unsigned(situation.acting[: situation.action_count]):
            niche_size += population.numerosity[rule]
        for rule in as_unsigned(situation.matched[: situation.match_count]):
            if population.choice[rule] == situation.choice:
                target = payoff * population.numerosity[rule] / niche_size + MIN_FITNESS
                population.fitness[rule] += self.learning_rate * (target - population.fitness[rule])
                population.experience[rule] += 1
            else:
                population.fitness[rule] += _TAX_RATE * (MIN_FITNESS - population.fitness[rule])

    @verb
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        if mean_fitness > 0:
            self.mean_strength = mean_fitness
        numerosity = self.population.numerosity[rule]
        inverse_strength = numerosity * self.mean_strength / self.population.fitness[rule]
        return float(numerosity * min(inverse_strength, _MAX_DELETION_VOTE))


@inner
def normalize_reward(
    reward: float,
    min_reward: float,
    max_reward: float,
    discount: float,
    terminated: bool,
    max_payoff: float,
) -> float:
    """Shift and scale a reward into [0, `max_payoff`] without changing the optimal policy.

    `min_reward` is at most 0. The shift adds a constant to every step, so a terminal step also
    receives the discounted sum of the constants that later steps would have added.
    """
    terminal_value = -min_reward / (1 - discount)
    scale = max_payoff / (max_reward + terminal_value or 1.0)
    bonus = discount * (terminal_value * scale) if terminated else 0.0
    return (reward - min_reward) * scale + bonus
