"""The generalized classifier system, whose actions are real numbers.

A rule advocates an interval of actions, and predicts a payoff that is linear in the action, so its
best action is an end of the interval. Rules compete by a lower confidence bound on that payoff.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from prodsys.classifiers.actions import Linear
from prodsys.classifiers.michigan import Learner
from prodsys.classifiers.parts import (
    NONE,
    Accuracy,
    Actions,
    LeastSquares,
    Part,
    Predictions,
    Situation,
)
from prodsys.classifiers.parts.intervals import sample_bound_step
from prodsys.classifiers.settings import Setup, Task
from prodsys.classifiers.system import Classifier
from prodsys.core.arrays import Floats, Ints
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.validation import check_real
from prodsys.environments.base import Environment
from prodsys.environments.features import Input, Inputs

_LOW, _HIGH = 0, 1  # the columns of a rule's action interval in `Spans.numbers`
_ERROR_MARGIN = 4.0  # a payoff's lower bound is its prediction minus this many errors
_MIN_EXPERIENCE = 30  # below it, a rule decides only if no experienced rule matches
_INEXPERIENCE_PENALTY = 1e6  # in units of the target error


class Spans(Actions):
    """Continuous actions: each rule advocates an interval of the action range.

    Parameters
    ----------
    low, high : float, default 0 and 1
        The action range.

    Raises
    ------
    ProdsysError
        If `low` is not below `high`.
    """

    low: float
    high: float
    spread: float
    mutation: float
    model: Any  # the LeastSquares part, whose slope in the action selects an end of the interval
    saved = ("low", "high")

    def __init__(self, low: float = 0, high: float = 1) -> None:
        self.low = check_real("low", low, -1e100)
        self.high = check_real("high", high, maximum=1e100)
        if not self.low < self.high:
            raise ProdsysError(f"low must be below high, got low={low} and high={high}")

    def prepare(self, setup: Setup) -> None:
        if setup.actions or setup.settings.memory or setup.settings.horizon > 1:
            raise ProdsysError("GCS needs a task whose action is a number, memory=0 and horizon=1")
        setup.get_part("credit", LowerBoundAccuracy)
        self.choices, self.spread, self.mutation = 1, setup.settings.spread, setup.settings.mutation
        self.allocate(2)

    def restored(self) -> None:
        Spans(self.low, self.high)  # validates the range

    def describe(self, rule: int) -> Linear:
        return Linear(float(_get_best_action(self, self.model, rule)))

    @verb
    def cover(self, rule: int, situation: Situation, choice: int) -> None:
        radius, draws = self.spread * (self.high - self.low), self.population.draws
        self.numbers[rule, _LOW] = max(situation.action - radius * next_uniform(draws), self.low)
        self.numbers[rule, _HIGH] = min(situation.action + radius * next_uniform(draws), self.high)

    @verb
    def mutate(self, rule: int) -> None:
        draws, bounds = self.population.draws, self.numbers[rule]
        if next_uniform(draws) < 2 * self.mutation:
            # Move one end, and reorder the ends.
            step = sample_bound_step(draws, self.spread)
            side = next_below(draws, 2)
            moved = min(max(bounds[side] + step * (self.high - self.low), self.low), self.high)
            other = bounds[1 - side]
            bounds[_LOW], bounds[_HIGH] = min(moved, other), max(moved, other)

    @verb
    def enact(self, situation: Situation) -> None:
        # Only the rules whose interval contains the action join the action set.
        for rule in situation.matched[: situation.match_count]:
            is_inside = self.numbers[rule, _LOW] <= situation.action <= self.numbers[rule, _HIGH]
            self.population.choice[rule] = 0 if is_inside else NONE


@inner
def _get_best_action(spans: Spans, model: LeastSquares, rule: int) -> float:
    """Return the end of the rule's interval at which its linear prediction is higher."""
    # A row holds the constant and then one slope per input, of which the action is the last.
    is_increasing = model.numbers[rule, len(model.input_indices)] > 0
    return float(spans.numbers[rule, _HIGH if is_increasing else _LOW])


class StateActionLinear(Predictions):
    """A prediction that is linear in the inputs and in the action."""

    spans: Spans
    model: LeastSquares
    state_action: Floats  # the inputs of `model`: the observation, then the action
    stored_name = "Planes"

    def prepare(self, setup: Setup) -> None:
        self.spans, model = setup.get_part("action", Spans), LeastSquares()
        action = Input("(action)", self.spans.low, self.spans.high)
        model.population = self.population
        model.prepare(replace(setup, inputs=Inputs([*setup.inputs, action])))
        self.model = self.spans.model = model
        # Share the model's storage, so that copying a rule includes its coefficients.
        self.words, self.numbers = model.words, model.numbers
        self.state_action = np.zeros(len(setup.inputs) + 1)

    def restored(self) -> None:
        low, high = self.spans.low, self.spans.high
        self.model.midpoints[-1], self.model.scales[-1] = low / 2 + high / 2, 2 / (high - low)

    def describe(self, rule: int) -> list[float]:
        """Return the lower bound of the payoff at the best action, by which rules compete."""
        constant, *slopes, action_slope = self.model.describe(rule)
        constant += action_slope * _get_best_action(self.spans, self.model, rule)
        return [float(constant - self.compute_margin(rule)), *slopes]

    @verb
    def compute_margin(self, rule: int) -> float:
        """Return the distance from a rule's prediction to its lower bound."""
        population = self.population
        is_inexperienced = population.experience[rule] < _MIN_EXPERIENCE
        penalty = _INEXPERIENCE_PENALTY * population.tolerance if is_inexperienced else 0.0
        return float(_ERROR_MARGIN * population.error[rule] + penalty)

    @verb
    def start(self, rule: int, covered: bool) -> None:
        self.model.start(rule, covered)

    @verb
    def estimate(self, rules: Ints, inputs: Floats) -> None:
        for index in range(len(inputs)):
            self.state_action[index] = inputs[index]
        self.model.estimate(rules, self.state_action)

    @verb
    def update(self, rules: Ints, inputs: Floats, payoff: float) -> None:
        self.model.update(rules, self.state_action, payoff)


class LowerBoundAccuracy(Accuracy):
    """Each rule proposes its best action, and the highest lower bound of the payoff wins."""

    linear: StateActionLinear
    random_action: float  # uniformly sampled, and covered by some matching rule
    optimistic_action: float  # the greedy action without the penalty for inexperience
    stored_name = "Offers"

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.linear = setup.get_part("prediction", StateActionLinear)
        self.is_regression = self.explores_new_rules = False

    @verb
    def lacking(self, situation: Situation) -> int:
        # Sample an action, and request covering if no matching rule's interval contains it.
        spans = self.linear.spans
        action = spans.low + (spans.high - spans.low) * next_uniform(self.population.draws)
        self.random_action = action
        for rule in situation.matched[: situation.match_count]:
            if spans.numbers[rule, _LOW] <= action <= spans.numbers[rule, _HIGH]:
                return NONE
        situation.action = action
        return 0

    @verb
    def vote(self, situation: Situation) -> None:
        linear, rules = self.linear, situation.matched[: situation.match_count]
        model = linear.model

        # Predict at the middle of the action range, then extrapolate to each rule's best action.
        linear.state_action[-1] = midpoint = model.midpoints[-1]
        linear.estimate(rules, situation.inputs)
        situation.votes[0], situation.action, best_optimistic_bound = -np.inf, midpoint, -np.inf
        for rule in rules:
            action = _get_best_action(linear.spans, model, rule)
            slope = model.numbers[rule, len(model.input_indices)] * model.scales[-1]
            payoff = self.population.prediction[rule] + slope * (action - midpoint)
            optimistic_bound = payoff - _ERROR_MARGIN * self.population.error[rule]
            if optimistic_bound > best_optimistic_bound:
                best_optimistic_bound, self.optimistic_action = optimistic_bound, action
            lower_bound = payoff - linear.compute_margin(rule)
            if lower_bound > situation.votes[0]:
                situation.votes[0], situation.action = lower_bound, action

    @verb
    def explore(self, situation: Situation) -> int:
        # The optimistic action tests a new rule before it can win.
        is_random = next_uniform(self.population.draws) < 0.5
        situation.action = self.random_action if is_random else self.optimistic_action
        return 0

    @verb
    def worth(self, situation: Situation) -> float:
        # A bound that includes the penalty for inexperience is not used for bootstrapping.
        vote: float = situation.votes[0]
        return vote if vote > -0.5 * _INEXPERIENCE_PENALTY * self.population.tolerance else 0.0

    @verb
    def update(self, situation: Situation) -> None:
        population, rules = self.population, situation.acting[: situation.action_count]

        # Replace the lower bound by the fitness-weighted prediction for the action taken.
        self.linear.state_action[-1], weighted_sum, fitness_sum = situation.action, 0.0, 0.0
        self.linear.estimate(rules, situation.inputs)
        for rule in rules:
            weighted_sum += population.fitness[rule] * population.prediction[rule]
            fitness_sum += population.fitness[rule]
        situation.votes[0] = weighted_sum / fitness_sum
        self.learn(situation, situation.reward + self.discount * situation.future)


class GCS(Learner):
    """Reinforcement learning with one continuous action, after Wilson (2007).

    A rule covers a box of inputs and an interval of actions, with a payoff linear in both.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        Replacements for the default parts. ``action=Spans(low, high)`` sets the action range, which
        is by default the environment's `action_range` if it has one, and otherwise 0 to 1.
    """

    name = "gcs"

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | {
            "population": min(1000 * len(task.inputs) ** 2, 10_000),
            "horizon": 1, "exploration": 1.0, "learning_rate": 0.02, "target_error": 0.001,
            "accuracy_power": 5, "spread": 0.2, "specificity": 1.0, "ga_interval": 50,
            "mutation": 0.3, "crossover": 0.5, "subsumption": False, "specify": False,
        }  # fmt: skip

    def default_parts(self, task: Task) -> dict[str, Part]:
        parts = {
            "action": Spans(),
            "prediction": StateActionLinear(),
            "credit": LowerBoundAccuracy(),
        }
        return super().default_parts(task) | parts

    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        if action_range := getattr(environment, "action_range", None):
            self.parts.setdefault("action", Spans(*action_range))
        super()._build_engine(task, environment)

    def _create_system(self) -> Classifier:
        system, spans = super()._create_system(), cast(Spans, self.parts["action"])
        system.default = spans.low / 2 + spans.high / 2
        return system
