"""The environment interface, and the evaluation of a policy by rollouts."""

import functools
import math
import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import Compiled, is_jit_method, verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import create_rng_state
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.features import EncodedRows, Input, Inputs
from prodsys.environments.policies import Action, Policy, query_policy

EVALUATION_STREAM = 7  # differs from the training streams, so that no seed tests on training data
MAX_REWARD = 1e150  # keeps squared rewards finite
MAX_STEPS = 10**9

_ROLLOUT_BATCH_SIZE = 1000
_ROLLOUT_LOCK = threading.RLock()  # an uncompiled environment may keep episode state on itself


class Episode(Compiled):
    """The mutable state of one episode, which `Environment.reset` and `step` write.

    A compiled environment keeps no state of its own, so threads can share it.

    Parameters
    ----------
    input_count : int
        The length of `observation`.
    state_size : int
        The length of `state`.
    draws : ndarray of shape (2,)
        The random generator state.

    Attributes
    ----------
    observation : ndarray of shape (input_count,)
        The encoded inputs: a category is its index, and a missing value is NaN.
    state : ndarray of shape (state_size,)
        Storage for the environment's hidden state.
    draws : ndarray of shape (2,)
        The generator state for the ``next_*`` functions of `prodsys.core.randomness`.
    reward : float
        The reward of the last step; 0 unless `step` sets it.
    answer : float
        In a supervised task, the index of the correct action, or the regression target.
    terminated : bool
        Whether a terminal state was reached. Its value is 0.
    truncated : bool
        Whether the episode was stopped in a non-terminal state, from whose value a learner
        bootstraps.
    action_mask : ndarray of shape (action_count,) or (0,)
        Nonzero for each action that is allowed next. If it is empty, all are.
    """

    observation: Floats
    state: Floats
    draws: Ints
    reward: float
    answer: float
    terminated: bool
    truncated: bool
    action_mask: Ints

    def __init__(self, input_count: int, state_size: int, draws: Ints) -> None:
        self.observation, self.state = np.zeros(input_count), np.zeros(state_size)
        self.draws, self.action_mask = draws, np.zeros(0, dtype=np.int64)


class Evaluation(NamedTuple):
    """The result of `Environment.evaluate`.

    Attributes
    ----------
    score : float
        Higher is better. Each environment defines its measure.
    mean_return : float
        The mean undiscounted sum of an episode's rewards.
    mean_steps : float
        The mean episode length.
    capped : float
        The truncation rate: the fraction of episodes that a step limit ended.
    """

    score: float
    mean_return: float
    mean_steps: float
    capped: float


class Environment(Compiled):
    """Base class of learning tasks. A subclass defines `reset` and `step`.

    If both are decorated with ``@verb``, a learner's whole training loop is compiled.

    Parameters
    ----------
    inputs : int or iterable of Input
        A number of bits, or the features of an observation.
    actions : int or sequence of int or str
        The number of actions, or their labels. Empty if the action is a real number.
    max_steps : int, default 1
        The step limit, at which an episode is truncated.

    Attributes
    ----------
    state_size : int
        The length of `Episode.state`.
    supervised : bool
        Whether `reset` sets `Episode.answer`.
    perfect_score : float or None
        The best possible score, if it is known.

    Raises
    ------
    ProdsysError
        If there are no inputs, or an action is listed twice.
    """

    inputs: Inputs
    actions: tuple[Action, ...]
    max_steps: int
    state_size = 0
    supervised = False
    perfect_score: float | None = None

    def __init__(
        self, inputs: int | Iterable[Input], actions: int | Sequence[Action], max_steps: int = 1
    ) -> None:
        self.inputs = Inputs.from_spec(inputs)
        if not self.inputs:
            raise ProdsysError("inputs must have at least one input, got none")
        self.actions = normalize_actions(actions)
        self.max_steps = check_integer("max_steps", max_steps, 1, MAX_STEPS)

    @verb
    @abstractmethod
    def reset(self, episode: Episode) -> None:
        """Start an episode: set `episode.observation` and `episode.state`.

        Parameters
        ----------
        episode : Episode
            The state to initialize. All randomness must come from `episode.draws`.
        """

    @verb
    @abstractmethod
    def step(self, episode: Episode, action: float) -> None:
        """Apply an action: set `episode.reward`, `terminated` and the next `observation`.

        Parameters
        ----------
        episode : Episode
            The state to advance.
        action : float
            The index of the action or, if `actions` is empty, the action itself.
        """

    @functools.cached_property
    def compiled(self) -> bool:
        """Whether `reset` and `step` are both JIT methods."""
        return is_jit_method(self, "reset") and is_jit_method(self, "step")

    def score(self, policy: Policy) -> float:
        """Return the score of `evaluate` with its default arguments. It is deterministic.

        Parameters
        ----------
        policy : learner, Classifier or callable
            A callable maps an array of rows to one action for each.

        Returns
        -------
        float
            Higher is better.
        """
        return self.evaluate(policy).score

    def evaluate(self, policy: Policy, episodes: int = 100, seed: int = 0) -> Evaluation:
        """Run a policy greedily, without learning.

        Parameters
        ----------
        policy : learner, Classifier or callable
            A callable maps an array of rows to one action for each.
        episodes : int, default 100
            The number of episodes. Environments that evaluate exhaustively ignore it.
        seed : int, default 0
            The seed of the episodes.

        Returns
        -------
        Evaluation
            The score is the mean return, unless the environment defines another.

        Raises
        ------
        ProdsysError
            If the policy returns an unknown action, or the environment an invalid value.
        """
        episodes = check_integer("episodes", episodes, 1)
        rng_state = create_rng_state(seed, EVALUATION_STREAM)
        batch_size, totals = _ROLLOUT_BATCH_SIZE if self.compiled else 1, np.zeros(3)
        with nullcontext() if self.compiled else _ROLLOUT_LOCK:
            for start in range(0, episodes, batch_size):
                totals += self._run_rollouts(policy, min(batch_size, episodes - start), rng_state)
        mean_return, mean_steps, truncation_rate = (totals / episodes).tolist()
        return Evaluation(mean_return, mean_return, mean_steps, truncation_rate)

    def sample(self, count: int, seed: int = 0) -> FloatRows:
        """Collect observations under a uniformly random policy.

        Parameters
        ----------
        count : int
            The number of observations.
        seed : int, default 0
            The seed of the episodes and the actions.

        Returns
        -------
        ndarray of shape (count, input_count)
            Encoded observations.
        """
        episode, rng = create_episode(self, create_rng_state(seed)), np.random.default_rng(seed)
        rows, step_count = np.empty((count, len(self.inputs))), self.max_steps
        action_range = getattr(self, "action_range", (0, 1))
        for row in rows:
            if step_count == self.max_steps or episode.terminated or episode.truncated:
                reset_episode(self, episode)
                step_count = 0
            row[:] = episode.observation
            if len(episode.action_mask):
                action = rng.choice(np.flatnonzero(episode.action_mask))
            elif self.actions:
                action = rng.integers(len(self.actions))
            else:
                action = rng.uniform(*action_range)
            step_episode(self, episode, float(action))
            step_count += 1
        return rows

    def _run_rollouts(self, policy: Policy, count: int, rng_state: Ints) -> Floats:
        """Run `count` episodes in lockstep; return their total reward, steps and truncations."""
        active = [create_episode(self, rng_state) for _ in range(count)]
        registers = np.zeros(count, dtype=np.int64)
        total_reward, step_count, truncation_count = 0.0, 0, 0
        for episode in active:
            reset_episode(self, episode)
        for _ in range(self.max_steps):
            observations = np.array([episode.observation for episode in active])
            rows, masks = EncodedRows.from_array(observations, self.inputs), None
            if len(active[0].action_mask):
                masks = np.array([episode.action_mask for episode in active])
            actions, registers = query_policy(policy, rows, self.actions, registers, masks)
            for episode, action in zip(active, actions.tolist(), strict=True):
                step_episode(self, episode, action)
                total_reward += episode.reward
                truncation_count += episode.truncated and not episode.terminated
            step_count += len(active)
            is_running = [not (episode.terminated or episode.truncated) for episode in active]
            active, registers = [*compress(active, is_running)], registers[is_running]
            if not active:
                break
        return np.array([total_reward, step_count, truncation_count + len(active)])


def create_episode(environment: Environment, rng_state: Ints) -> Episode:
    """Allocate an episode of the environment's sizes."""
    return Episode(len(environment.inputs), environment.state_size, rng_state)


def reset_episode(environment: Environment, episode: Episode) -> None:
    """Call `environment.reset` from Python, and validate its output."""
    episode.terminated = episode.truncated = False
    _check_output(environment, episode, environment.reset(episode))


def step_episode(environment: Environment, episode: Episode, action: float) -> None:
    """Call `environment.step` from Python, and validate its output."""
    episode.reward = 0.0
    _check_output(environment, episode, environment.step(episode, action))


def _check_output(environment: Environment, episode: Episode, returned: object) -> None:
    if returned is not None:
        raise ProdsysError(
            "reset and step must return None, and set the episode's observation, reward and "
            "terminated; use Gym(...) to wrap a Gymnasium environment"
        )
    if not environment.compiled:
        check_episode(environment, episode)


def check_episode(environment: Environment, episode: Episode) -> None:
    """Raise ProdsysError if `episode` has a value that is unsafe to pass to a kernel."""
    if not (abs(episode.reward) <= MAX_REWARD and math.isfinite(episode.answer)):  # fast path
        check_real("reward", episode.reward, -MAX_REWARD, MAX_REWARD)
        check_real("answer", episode.answer)
    environment.inputs.check_encoded_row(episode.observation)
    if environment.supervised and environment.actions:
        check_integer("answer", episode.answer, 0, len(environment.actions) - 1)
    if len(episode.action_mask) and not (episode.terminated or episode.truncated):
        check_action_mask(episode.action_mask, (len(environment.actions),))


def check_action_mask(action_mask: Any, shape: tuple[int, ...]) -> Ints:
    """Return a mask as integers, if it has `shape` and each row allows at least one action."""
    mask = np.asarray(action_mask)
    if mask.shape != shape:
        raise ProdsysError(f"action_mask must have the shape {shape}, got {mask.shape}")
    if not (((mask == 0) | (mask == 1)).all() and mask.any(axis=-1).all()):
        raise ProdsysError(
            "action_mask must consist of 0 and 1 and allow at least one action, "
            f"got {format_excerpt(mask.tolist())}"
        )
    return mask.astype(np.int64)


def normalize_actions(actions: Any) -> tuple[Action, ...]:
    """Convert an action count, or a sequence of integer or string labels, to a tuple of labels."""
    if np.ndim(actions) == 0 and not isinstance(actions, range):
        return tuple(range(check_integer("actions", actions, 1, 100_000)))
    labels = tuple(
        str(label) if isinstance(label, str) else check_integer("an action", label, -(2**62), 2**62)
        for label in actions
    )
    if len(set(labels)) < len(labels):
        raise ProdsysError(f"actions must be unique, got {format_excerpt(labels)}")
    return labels


@inner
def write_bits(bits: Floats, value: int) -> None:
    """Fill `bits` with the binary digits of `value`, most significant first."""
    for shift in range(len(bits)):
        bits[len(bits) - 1 - shift] = value >> shift & 1
