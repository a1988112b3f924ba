"""Accuracy-based fitness: of the payoff prediction (XCS), or of the action itself (UCS)."""

from typing import ClassVar

import numpy as np

from prodsys.classifiers.parts.base import NONE, Situation
from prodsys.classifiers.parts.interfaces import Credit
from prodsys.classifiers.settings import Setup, are_discrete
from prodsys.core.arrays import Floats, Ints
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below
from prodsys.core.settings import declare_field

MIN_FITNESS = 1e-100  # avoids subnormal floats, on which arithmetic is slow

_OFFSPRING_FITNESS_RATIO = 0.1
_INITIAL_FITNESS = 0.01
_MULTI_STEP_INITIAL_FITNESS = 1.0  # the few rules that match a rare state must not be outvoted
_FITNESS_RATE = 0.2  # the learning rate of fitness and niche size
_LOW_FITNESS_RATIO = 0.1  # delta: of the mean fitness, below which deletion is more likely
_ACCURACY_FALLOFF = 0.1  # alpha: the accuracy just above the tolerance


class SharedFitness(Credit):
    """The rules of a niche share a fitness of 1, in proportion to accuracy times numerosity."""

    learning_rate: float
    fitness_rate: float
    accuracy_power: float
    low_fitness_ratio: float  # delta
    deletion_experience: int
    initial_fitness: float
    min_payoff: float = declare_field(key="lowest")  # so far; a covering rule predicts it
    accuracies: Floats  # parallel to the action set
    fitness_sums: Floats  # parallel to the prediction array

    def prepare(self, setup: Setup) -> None:
        settings = setup.settings
        self.learning_rate, self.accuracy_power = settings.learning_rate, settings.accuracy_power
        self.deletion_experience = settings.deletion_experience
        self.fitness_rate, self.low_fitness_ratio = _FITNESS_RATE, _LOW_FITNESS_RATIO
        is_single_step = setup.max_steps == 1
        self.initial_fitness = _INITIAL_FITNESS if is_single_step else _MULTI_STEP_INITIAL_FITNESS
        self.accuracies = np.zeros_like(self.population.fitness)
        self.fitness_sums = np.zeros(max(len(setup.actions), 1) << settings.memory)

    @verb
    def _get_initial_prediction(self) -> float:
        return self.min_payoff

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        population = self.population
        population.prediction[rule], population.error[rule] = self._get_initial_prediction(), 0.0
        population.fitness[rule], population.niche_size[rule] = self.initial_fitness, 1.0

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        self._inherit_fitness_and_error(child, parent, mate)

    @verb
    def _inherit_fitness_and_error(self, child: int, parent: int, mate: int) -> None:
        """Give `child` its parents' mean error, and a fraction of their mean fitness per copy."""
        population = self.population
        fitness, numerosity = population.fitness, population.numerosity
        fitness_sum = fitness[parent] / numerosity[parent] + fitness[mate] / numerosity[mate]
        fitness[child] = max(_OFFSPRING_FITNESS_RATIO * fitness_sum / 2, MIN_FITNESS)
        population.error[child] = (population.error[parent] + population.error[mate]) / 2

    @verb
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        population = self.population
        # The vote is proportional to the niche size. For an experienced rule of low fitness, it is
        # multiplied by the ratio of the mean fitness to the rule's fitness per copy.
        numerosity = population.numerosity[rule]
        vote: float = population.niche_size[rule] * numerosity
        is_unfit = population.fitness[rule] < self.low_fitness_ratio * mean_fitness * numerosity
        is_penalized = is_unfit & (population.experience[rule] > self.deletion_experience)
        penalty = mean_fitness * numerosity / max(population.fitness[rule], MIN_FITNESS)
        return vote * max(penalty * is_penalized, 1.0)

    @verb
    def _update_fitness(self, rules: Ints, niche_size_rate: float) -> None:
        """Update the fitness of `rules` from `accuracies`, and their niche size estimate."""
        population, accuracy_sum, niche_size = self.population, MIN_FITNESS, 0
        rate = self.fitness_rate
        for index, rule in enumerate(as_unsigned(rules)):
            self.accuracies[index] *= population.numerosity[rule]
            accuracy_sum += self.accuracies[index]
            niche_size += population.numerosity[rule]
        for index, rule in enumerate(as_unsigned(rules)):
            # Move the fitness toward the rule's share of the niche's accuracy.
            target = self.accuracies[index] * (1.0 / accuracy_sum) + MIN_FITNESS
            population.fitness[rule] += rate * (target - population.fitness[rule])
            residual = niche_size - population.niche_size[rule]
            population.niche_size[rule] += niche_size_rate * residual


class Accuracy(SharedFitness):
    """XCS's credit assignment: a rule's fitness is the accuracy of its payoff prediction.

    Errors are relative to the range of the payoffs seen, so the unit of reward has no effect.
    """

    decision: ClassVar[str] = "payoff"
    discount: float
    target_error: float
    accuracy_falloff: float  # alpha
    is_regression: bool  # the payoff is the task's answer, not its reward
    explores_new_rules: bool
    min_advocates: int
    is_control: bool  # the task has several steps and numeric inputs
    max_payoff: float = declare_field(key="highest")
    saved = ("min_payoff", "max_payoff")

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.discount, self.target_error = setup.settings.discount, setup.settings.target_error
        self.explores_new_rules, self.updates_only_action_set = setup.settings.specify, True
        self.accuracy_falloff, self.min_advocates = _ACCURACY_FALLOFF, setup.settings.min_advocates
        self.is_control = setup.max_steps > 1 and not are_discrete(setup.inputs)
        self.is_regression = not setup.actions and setup.supervised

    @verb
    def _get_initial_prediction(self) -> float:
        # Where every step has a cost, a prediction near 0 is optimistic and drives exploration.
        if self.is_control:
            return min(max(0.0, self.min_payoff), self.max_payoff)
        return self.min_payoff

    @verb
    def lacking(self, situation: Situation) -> int:
        for choice in range(len(situation.votes)):
            if np.isnan(situation.votes[choice]):
                return choice
        if self.min_advocates > 1:
            for choice in range(len(situation.votes)):
                is_allowed = situation.votes[choice] != -np.inf
                if is_allowed and self._count_advocates(situation, choice) < self.min_advocates:
                    return choice
        return NONE

    @verb
    def _count_advocates(self, situation: Situation, choice: int) -> int:
        """Return the total numerosity of the matching rules that advocate `choice`."""
        population, count = self.population, 0
        for index in range(situation.match_count):
            rule = situation.matched[index]
            count += population.numerosity[rule] if population.choice[rule] == choice else 0
        return count

    @verb
    def vote(self, situation: Situation) -> None:
        # The fitness-weighted mean prediction; 0 / 0 is NaN for a choice with no advocate.
        population, votes = self.population, situation.votes
        rules = situation.matched[: situation.match_count]
        self.predictions.estimate(rules, situation.inputs)
        for choice in range(len(votes)):
            votes[choice] = self.fitness_sums[choice] = 0.0
        for rule in as_unsigned(rules):
            index, fitness = np.uint64(population.choice[rule]), population.fitness[rule]
            votes[index] += fitness * population.prediction[rule]
            self.fitness_sums[index] += fitness
        for choice in range(len(votes)):
            votes[choice] /= self.fitness_sums[choice]

    @verb
    def explore(self, situation: Situation) -> int:
        return next_below(self.population.draws, len(situation.votes))

    @verb
    def untried(self, situation: Situation) -> int:
        # Random exploration alone is too slow to try every action in a rare state.
        if not self.explores_new_rules:
            return NONE
        population, votes, selected, count = self.population, situation.votes, NONE, 0
        for rule in situation.matched[: situation.match_count]:
            is_covering_rule = population.fitness[rule] == self.initial_fitness
            is_allowed = votes[population.choice[rule]] != -np.inf
            if is_covering_rule and is_allowed and population.experience[rule] == 0:
                count += 1
                if next_below(population.draws, count) == 0:  # reservoir sampling
                    selected = population.choice[rule]
        # Until a sparse reward has propagated, all votes tie, and the first would always win.
        is_tie = len(votes) > 1
        for vote in votes:
            is_tie &= vote == votes[situation.choice] or vote == -np.inf
        return self.explore(situation) if is_tie and selected == NONE else selected

    @verb
    def update(self, situation: Situation) -> None:
        payoff = situation.reward + self.discount * situation.future
        self.learn(situation, situation.answer if self.is_regression else payoff)

    @verb
    def learn(self, situation: Situation, payoff: float) -> None:
        """Update the error, prediction and fitness of the action set.

        Parameters
        ----------
        situation : Situation
            The completed step.
        payoff : float
            The target of the predictions.
        """
        population, rules = self.population, situation.acting[: situation.action_count]
        population.tolerance = self.target_error * record_payoff(self, situation, payoff)
        self.predictions.estimate(rules, situation.inputs)
        for index, rule in enumerate(as_unsigned(rules)):
            # A covering rule's initial prediction is arbitrary, so it incurs no error.
            is_initial = (population.experience[rule] == 0) & (population.error[rule] == 0)
            residual = 0.0 if is_initial else abs(payoff - population.prediction[rule])
            self.accuracies[index] = compute_accuracy(self, _update_error(self, rule, residual))
        self.predictions.update(rules, situation.inputs, payoff)
        self._update_fitness(rules, self.fitness_rate)


class Supervised(SharedFitness):
    """UCS's credit assignment: a rule's error is the misclassification rate of its action.

    The niche is the correct set: the matching rules that advocate the correct class.
    """

    decision: ClassVar[str] = "vote"
    requires_answers = True

    def prepare(self, setup: Setup) -> None:
        if not setup.supervised:
            raise ProdsysError("UCS needs a supervised task, such as a Table; use XCS for rewards")
        super().prepare(setup)
        self.population.tolerance = setup.settings.target_error

    @verb
    def lacking(self, situation: Situation) -> int:
        return int(situation.answer) if np.isnan(situation.votes[int(situation.answer)]) else NONE

    @verb
    def explore(self, situation: Situation) -> int:
        return int(situation.answer)

    @verb
    def update(self, situation: Situation) -> None:
        population, answer = self.population, int(situation.answer)

        # The system is wrong if another class outvotes the answer.
        self.miss = 0.0
        for vote in situation.votes:
            if vote > situation.votes[answer]:
                self.miss = 1.0

        # Update the error of every matching rule, decay the fitness of the wrong ones, and collect
        # the correct set in `acting`.
        count = 0
        for rule in as_unsigned(situation.matched[: situation.match_count]):
            # The 0-1 loss. LLVM compiles a float of a bool to a branch, which is mispredicted here.
            difference = population.choice[rule] - answer
            loss = min(abs(float(difference)), 1.0)
            _update_error(self, rule, loss)
            decay_rate = self.fitness_rate * loss
            population.fitness[rule] += decay_rate * (MIN_FITNESS - population.fitness[rule])
            situation.acting[np.uint64(count)] = rule
            count += difference == 0

        # The correct set shares the fitness, by a power of each rule's success rate.
        for index, rule in enumerate(as_unsigned(situation.acting[:count])):
            accuracy = min((1.0 - population.error[rule]) / (1.0 - population.tolerance), 1.0)
            self.accuracies[index] = _compute_power(accuracy, self.accuracy_power)
        situation.action_count = count
        self._update_fitness(situation.acting[:count], self.fitness_rate)


@inner
def record_payoff(credit: Accuracy, situation: Situation, payoff: float) -> float:
    """Set `payoff` and `miss`, and return the range of the payoffs so far."""
    if credit.population.time == 0:
        credit.min_payoff = credit.max_payoff = payoff
    credit.min_payoff = min(credit.min_payoff, payoff)
    credit.max_payoff = max(credit.max_payoff, payoff)
    scale = credit.max_payoff - credit.min_payoff or abs(payoff) or 1.0
    credit.payoff, credit.miss = payoff, abs(payoff - situation.votes[situation.choice]) / scale
    return scale


@inner
def compute_accuracy(credit: Accuracy, error: float) -> float:
    """Return 1 up to the tolerance, and a power law of `error` above it."""
    tolerance = credit.population.tolerance
    if error <= tolerance:
        return 1.0
    return credit.accuracy_falloff * _compute_power(tolerance / error, credit.accuracy_power)


@inner
def _update_error(credit: SharedFitness, rule: int, residual: float) -> float:
    """Increment the experience, and average `residual` into the error, which is returned."""
    population = credit.population
    population.experience[rule] += 1
    rate = max(credit.learning_rate, 1.0 / population.experience[rule])
    error: float = population.error[rule] + rate * (residual - population.error[rule])
    population.error[rule] = error if error > MIN_FITNESS else 0.0
    return error


@inner
def _compute_power(base: float, power: float) -> float:
    """Exponentiate by squaring if `power` is an integer, which is faster than `pow`."""
    result, exponent = 1.0, int(power)
    if exponent != power:
        return float(base**power)
    while exponent:
        result *= base if exponent & 1 else 1.0
        base, exponent = base * base, exponent >> 1
    return result
