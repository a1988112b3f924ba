"""Experience replay for single-step tasks in which one outcome is rare.

A rule that ignores a rare outcome has a smaller error than one that partly isolates it, so the
genetic algorithm moves away from it. Replaying rare steps removes that bias from fitness. The
predictions learn only from real steps, so they remain unbiased.
"""

import numpy as np

from prodsys.classifiers.parts.base import Situation, form_action_set
from prodsys.classifiers.parts.credit import Accuracy
from prodsys.classifiers.parts.genetic import Genetic
from prodsys.classifiers.parts.predictions import Constant
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import FloatRows, IntRows
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.settings import declare_field

_MAX_IMBALANCE = 3  # the ratio of common to rare outcomes that replay maintains for each choice
_MIN_COMMON_COUNT = 50  # before the other outcome counts as rare
_MAX_BUFFER_STEPS, _MAX_BUFFER_CELLS = 500, 50_000  # both are part of the file format
_BALANCED_PREDICTION, _REAL_STEP_COUNT = 0, 1  # the columns of a rule's row
_CHOICE, _PAYOFF = -2, -1  # the columns of a buffered step, after its inputs


class Rehearsed(Accuracy):
    """Accuracy-based credit with experience replay, for use with `Rehearsal`.

    A rule's error is that of a second prediction, which also learns from replayed steps.
    """

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.predictions = setup.get_part("prediction", Constant)
        self.allocate(2)

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        population = self.population
        population.prediction[rule] = self.numbers[rule, _BALANCED_PREDICTION] = self.min_payoff
        population.fitness[rule], population.niche_size[rule] = self.initial_fitness, 1.0
        population.error[rule] = self.numbers[rule, _REAL_STEP_COUNT] = 0.0

    @verb
    def update(self, situation: Situation) -> None:
        predictions = self.population.prediction
        payoff = situation.reward + self.discount * situation.future
        # The balanced prediction learns from every step, and the reported one from real steps.
        self._update_balanced(situation, payoff)
        for rule in situation.acting[: situation.action_count]:
            count = max(self.numbers[rule, _REAL_STEP_COUNT], 0) + 1
            self.numbers[rule, _REAL_STEP_COUNT] = count
            predictions[rule] += max(self.learning_rate, 1 / count) * (payoff - predictions[rule])

    @verb
    def _update_balanced(self, situation: Situation, payoff: float) -> None:
        """Update the second prediction, the error and the fitness of the action set."""
        self._swap_predictions(situation)
        self.learn(situation, payoff)
        self._swap_predictions(situation)

    @verb
    def _swap_predictions(self, situation: Situation) -> None:
        """Exchange the action set's two predictions, so that `learn` updates the other one."""
        predictions = self.population.prediction
        for rule in situation.acting[: situation.action_count]:
            row, prediction = self.numbers[rule], predictions[rule]
            predictions[rule], row[_BALANCED_PREDICTION] = row[_BALANCED_PREDICTION], prediction
            if self.population.experience[rule] == 0:
                row[_REAL_STEP_COUNT] = 0.0  # an offspring inherits its parent's count


class Rehearsal(Genetic):
    """The genetic algorithm with experience replay of rare outcomes, for use with `Rehearsed`.

    The two outcomes are a payoff below and above the midpoint of the payoffs seen.
    """

    credit: Rehearsed
    outcome_counts: IntRows = declare_field(key="outcomes")  # (choice_count, 2)
    replay_buffer: FloatRows = declare_field(key="kept")  # a ring buffer of the rare steps
    rare_step_count: int = declare_field(key="count")
    _replayed: Situation
    saved = ("outcome_counts", "rare_step_count", "replay_buffer")

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if setup.max_steps > 1:
            raise ProdsysError(f"Rehearsal needs max_steps=1, got {setup.max_steps}")
        input_count, choice_count = len(setup.condition_inputs), setup.parts["action"].choices
        self.credit = setup.get_part("credit", Rehearsed)
        self.outcome_counts = np.zeros((choice_count, 2), dtype=np.int64)
        capacity = min(_MAX_BUFFER_STEPS, 1 + _MAX_BUFFER_CELLS // input_count)
        self.replay_buffer = np.zeros((capacity, input_count + 2))
        self._replayed = Situation(input_count, len(self.population.numerosity), choice_count)

    @verb
    def run(self, situation: Situation) -> None:
        self._run_genetic_algorithm(situation)

        # Count the outcome, and stop unless this choice's two outcomes are imbalanced.
        counts, credit = self.outcome_counts[situation.choice], self.credit
        outcome = int(credit.payoff > (credit.min_payoff + credit.max_payoff) / 2)
        counts[outcome] += 1
        rare, common = min(counts[0], counts[1]), max(counts[0], counts[1])
        if not rare or common < max(_MIN_COMMON_COUNT, _MAX_IMBALANCE * rare):
            return

        # Store a rare step, and replay one at the rate that makes up the shortfall of rare steps.
        if counts[outcome] == rare:
            self._store_step(situation)
        draws = self.population.draws
        stored_count = min(self.rare_step_count, len(self.replay_buffer))
        if stored_count and next_uniform(draws) * common < common / _MAX_IMBALANCE - rare:
            self._replay_step(next_below(draws, stored_count))

    @verb
    def _store_step(self, situation: Situation) -> None:
        step = self.replay_buffer[self.rare_step_count % len(self.replay_buffer)]
        for index in range(len(situation.inputs)):
            step[index] = situation.inputs[index]
        step[_CHOICE], step[_PAYOFF] = situation.choice, self.credit.payoff
        self.rare_step_count += 1

    @verb
    def _replay_step(self, step_index: int) -> None:
        """Rebuild the action set of a stored step, update it, and run the genetic algorithm."""
        situation, step = self._replayed, self.replay_buffer[step_index]
        for index in range(len(situation.inputs)):
            situation.inputs[index] = step[index]
        situation.match_count = self.pool.conditions.match(situation.inputs, situation.matched)
        situation.choice = int(step[_CHOICE])
        form_action_set(self.population, situation)
        if situation.action_count:
            self.credit._update_balanced(situation, step[_PAYOFF])
            self.pool.invalidate_votes(situation.acting[: situation.action_count])
            self._run_genetic_algorithm(situation)
