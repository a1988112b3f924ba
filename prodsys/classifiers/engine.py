"""The compiled training loop, and the performance cycle of a Michigan-style learner."""

from abc import abstractmethod

import numpy as np

from prodsys.classifiers.inference_kernels import find_greedy_choice
from prodsys.classifiers.parts.base import NONE, Situation, form_action_set
from prodsys.classifiers.parts.population import Discovery, RulePool
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.settings import declare_field
from prodsys.environments.base import MAX_REWARD, Environment, Episode

_MAX_COVERING_ATTEMPTS = 100  # per choice and step; a full population may delete the new rule
_CHOICE, _REWARD, _EXPLORING = -3, -2, -1  # the columns of a buffered step, after its inputs


class TrialLoop(Compiled):
    """The interaction of any learner with an environment.

    A trial is one episode or, with `adds_exploit_episodes`, that episode and then a greedy one.
    """

    trials: int
    adds_exploit_episodes: bool
    cumulative_error: float = declare_field(key="total_miss")

    @verb
    def run(
        self,
        environment: Environment,
        episode: Episode,
        max_steps: int,
        class_count: int,
        trial_count: int,
    ) -> bool:
        """Run trials, and return False on reaching an invalid answer or reward.

        `class_count` is the number of actions of a classification task, and otherwise 0.
        """
        for _ in range(trial_count):
            for episode_index in range(1 + self.adds_exploit_episodes):
                episode.terminated = episode.truncated = False
                environment.reset(episode)
                self.begin_trial()
                step_count = 0
                while not (episode.terminated or episode.truncated):
                    answer, episode.reward = episode.answer, 0.0
                    if not (0 <= answer <= class_count - 1 if class_count else np.isfinite(answer)):
                        return False
                    environment.step(episode, self.act(episode, episode_index == 0))
                    if not abs(episode.reward) <= MAX_REWARD:
                        return False
                    step_count += 1
                    episode.truncated |= step_count == max_steps
                    self.reinforce(episode)
            self.trials += 1
        return True

    @verb
    @abstractmethod
    def begin_trial(self) -> None:
        """Reset the per-episode state."""

    @verb
    @abstractmethod
    def act(self, episode: Episode, may_explore: bool) -> float:
        """Select the action for `episode.observation`."""

    @verb
    @abstractmethod
    def reinforce(self, episode: Episode) -> None:
        """Learn from the outcome of the last action."""


class Engine(TrialLoop):
    """The cycle of match, cover, vote, act, credit assignment and discovery.

    Credit assignment uses n-step returns. Steps are buffered until the episode ends, the next
    action is exploratory or the buffer is full, and are then updated in reverse order.

    An exploit episode runs no discovery and does not advance the time. In a single-step task it
    updates no rule either.
    """

    pool: RulePool
    discovery: Discovery
    current: Situation
    lookahead: Situation  # evaluates inputs without acting on them
    n_step_buffer: FloatRows = declare_field(key="trail")
    buffered_count: int = declare_field(key="waiting")
    exploration: float  # the setting; a negative value samples a probability for each trial
    exploration_probability: float = declare_field(key="boldness")  # in this trial
    will_explore: bool
    is_exploit_step: bool
    updates_exploit_steps: bool
    register: int
    saved = (
        "trials", "cumulative_error", "register", "exploration_probability", "will_explore",
        "buffered_count", "n_step_buffer",
    )  # fmt: skip

    def __init__(
        self,
        pool: RulePool,
        discovery: Discovery,
        input_count: int,
        exploration: float,
        horizon: int,
    ) -> None:
        self.pool, self.discovery, self.exploration = pool, discovery, exploration
        sizes = input_count, len(pool.population.numerosity), pool.actions.choices
        self.current, self.lookahead = Situation(*sizes), Situation(*sizes)
        self.n_step_buffer = np.zeros((horizon - 1, input_count + 3))

    @verb
    def begin_trial(self) -> None:
        draws = self.pool.population.draws
        probability = next_uniform(draws) if self.exploration < 0 else self.exploration
        self.exploration_probability, self.register, self.buffered_count = probability, 0, 0
        self.will_explore = next_uniform(draws) < probability

    @verb
    def act(self, episode: Episode, may_explore: bool) -> float:
        pool, current, mask = self.pool, self.current, episode.action_mask
        current.answer = episode.answer
        self.is_exploit_step = self.adds_exploit_episodes and not may_explore
        self.evaluate_episode(current, episode)

        # Cover each allowed choice that the match set lacks.
        for _ in range(_MAX_COVERING_ATTEMPTS * len(current.votes)):
            choice = pool.credit.lacking(current)
            if choice == NONE:
                break
            if _is_allowed(mask, choice):
                pool.insert(pool.cover(current, choice), current)
                pool.delete_excess()
                self.evaluate_episode(current, episode)

        # The choice is greedy unless the step explores. An untried choice forces exploration.
        untried = pool.credit.untried(current)
        current.exploring = may_explore and (self.will_explore or untried != NONE)
        if current.exploring:
            current.choice = pool.credit.explore(current) if untried == NONE else untried
            while not _is_allowed(mask, current.choice):
                current.choice = next_below(pool.population.draws, len(current.votes))

        pool.actions.enact(current)
        form_action_set(pool.population, current)
        self.register = current.register
        return current.action

    @verb
    def reinforce(self, episode: Episode) -> None:
        is_update_due = self.record_outcome(episode)
        while is_update_due:
            self.assign_credit()
            self.run_discovery()
            is_update_due = self.pop_buffered_step()

    @verb
    def record_outcome(self, episode: Episode) -> bool:
        """Buffer the current step and return False, or prepare its update and return True."""
        current, has_ended = self.current, episode.terminated or episode.truncated
        current.reward, current.terminated, current.future = episode.reward, episode.terminated, 0.0
        draws = self.pool.population.draws
        self.will_explore = not has_ended and next_uniform(draws) < self.exploration_probability

        # Defer the update while the n-step return can still be extended by a greedy step.
        if not (has_ended or self.will_explore or self.buffered_count == len(self.n_step_buffer)):
            step = self.n_step_buffer[self.buffered_count]
            for index in range(len(current.inputs)):
                step[index] = current.inputs[index]
            step[_CHOICE], step[_REWARD] = current.choice, current.reward
            step[_EXPLORING] = current.exploring
            self.buffered_count += 1
            return False

        if not episode.terminated:  # a truncated episode bootstraps from the next state's value
            self.evaluate_episode(self.lookahead, episode)
            current.future = self.pool.credit.worth(self.lookahead)
        return True

    @verb
    def assign_credit(self) -> None:
        """Update the rules of the current step."""
        pool = self.pool
        if self.updates_exploit_steps or not self.is_exploit_step:
            pool.update_credit(self.current)
        if not self.is_exploit_step:
            self.cumulative_error += 1.0 if np.isnan(pool.credit.miss) else pool.credit.miss
            pool.population.time += 1

    @verb
    def run_discovery(self) -> None:
        """Let the discovery part create rules for the current step."""
        if not self.is_exploit_step:
            self.discovery.run(self.current)

    @verb
    def pop_buffered_step(self) -> bool:
        """Make the last buffered step current, if there is one. Its future is the last payoff."""
        if not self.buffered_count:
            return False
        self.buffered_count -= 1
        current, step = self.current, self.n_step_buffer[self.buffered_count]
        # The population may have changed, so match again. The inputs include the register's bits.
        self.evaluate(current, step[:_CHOICE], 0)
        current.choice = min(max(int(step[_CHOICE]), 0), len(current.votes) - 1)
        current.reward, current.exploring = step[_REWARD], step[_EXPLORING] > 0
        current.terminated, current.future = False, self.pool.credit.payoff
        self.pool.actions.enact(current)
        form_action_set(self.pool.population, current)
        for index in range(len(step)):
            step[index] = 0.0
        return True

    @verb
    def evaluate(self, situation: Situation, observation: Floats, register: int) -> None:
        """Compute the match set, the prediction array and the greedy choice. No rule changes."""
        pool, inputs = self.pool, situation.inputs
        # The conditions see the observation, followed by the register's bits, lowest first.
        for index in range(len(observation)):
            inputs[index] = observation[index]
        for index in range(len(observation), len(inputs)):
            inputs[index] = register >> (index - len(observation)) & 1
        situation.match_count = pool.conditions.match(inputs, situation.matched)
        pool.actions.offer(situation)
        pool.credit.vote(situation)
        situation.choice, situation.exploring = find_greedy_choice(situation.votes, 0), False

    @verb
    def evaluate_episode(self, situation: Situation, episode: Episode) -> None:
        """Call `evaluate` on the episode's observation, and apply its action mask."""
        self.evaluate(situation, episode.observation, self.register)
        first_allowed = NONE
        for choice in range(len(situation.votes) if len(episode.action_mask) else 0):
            if not _is_allowed(episode.action_mask, choice):
                situation.votes[choice] = -np.inf
            elif first_allowed == NONE:
                first_allowed = choice
        if first_allowed != NONE:
            situation.choice = find_greedy_choice(situation.votes, first_allowed)

    @verb
    def predict(self, rows: FloatRows, registers: Ints, actions: Floats) -> None:
        """Write each row's greedy action, or NaN if no rule matches, and update its register."""
        situation = self.lookahead
        for row in range(len(rows)):
            self.evaluate(situation, rows[row], registers[row])
            is_unmatched = np.isnan(situation.votes[situation.choice])
            self.pool.actions.enact(situation)
            actions[row] = np.nan if is_unmatched else situation.action
            registers[row] = situation.register


@inner
def _is_allowed(action_mask: Ints, choice: int) -> bool:
    """Return whether the mask allows the action of `choice`. An empty mask allows all."""
    return len(action_mask) == 0 or action_mask[choice % len(action_mask)] != 0
