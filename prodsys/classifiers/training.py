"""Training of a learner, in an environment or in the caller's loop of `act` and `reward`."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from prodsys.classifiers.configuration import Configurable
from prodsys.classifiers.engine import Engine, TrialLoop
from prodsys.classifiers.settings import Task, check_compatible
from prodsys.classifiers.system import Classifier
from prodsys.core import progress
from prodsys.core.cancellation import check_cancelled
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.randomness import resolve_seed
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.base import (
    MAX_REWARD,
    MAX_STEPS,
    Environment,
    Episode,
    check_action_mask,
    check_episode,
    create_episode,
    normalize_actions,
    reset_episode,
    step_episode,
)
from prodsys.environments.features import Input, Inputs
from prodsys.environments.policies import Action

MAX_TRIALS = 10**15

_BATCH_SECONDS = 0.1  # between progress reports, at which training can be interrupted

LoopType = TypeVar("LoopType", bound=TrialLoop)


class Trainable(Configurable, ABC, Generic[LoopType]):
    """The owner of a compiled training loop, which it builds when the task is known.

    Attributes
    ----------
    system_kind : str
        The `kind` of the system that it learns.
    """

    system_kind: ClassVar[str]
    task: Task
    _episode: Episode

    def __init__(self, seed: int | None = None, **settings: Any) -> None:
        super().__init__(settings)
        self.seed = resolve_seed(seed)
        self._engine: LoopType | None = None
        self._system: Any = None  # the exported rules, until training changes them
        self._awaits_reward = self._in_trial = False
        self._lock = threading.RLock()  # `predict` uses the engine's scratch arrays too

    # Subclass interface

    @abstractmethod
    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        """Call `_resolve_settings`, and set `task`, `_engine` and `_episode`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of distinct rules (macroclassifiers)."""

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The maximum population size."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """The number of steps learned from."""

    # State

    @property
    def engine(self) -> LoopType:
        """The compiled training loop, which holds the population."""
        if self._engine is None:
            raise ProdsysError("the learner has no task yet: call `learn` or `start` first")
        return self._engine

    @property
    def actions(self) -> tuple[Action, ...]:
        """The task's action labels."""
        return self.task.actions

    @property
    def trials(self) -> int:
        """The number of completed episodes."""
        return 0 if self._engine is None else self._engine.trials

    @property
    def default_trials(self) -> int:
        """The number of episodes that `learn` runs by default."""
        capacity, max_steps = self.capacity, self.task.max_steps
        return 100 * capacity if max_steps == 1 else max(1_000_000 // max_steps, 100)

    # Training in an environment

    def learn(self, environment: Environment, trials: int | None = None) -> Self:
        """Train on more episodes. Several short calls give the same result as one long call.

        Parameters
        ----------
        environment : Environment
            The task. The first one determines the default settings and parts.
        trials : int, optional
            The number of episodes; by default `default_trials`.

        Returns
        -------
        Self
            The learner itself.

        Raises
        ------
        ProdsysError
            If the environment's inputs or actions differ from those of earlier calls, or it
            produces an invalid observation, answer or reward.
        """
        if trials is None:
            trials = self.learn(environment, 0).default_trials
        remaining = check_integer("trials", trials, 0, MAX_TRIALS)
        with (
            self._lock_for_learning(environment) as episode,
            progress.track_task("Learning", remaining) as report_progress,
        ):
            batch_size = 1 + 1000 // environment.max_steps
            while count := min(batch_size, remaining):
                check_cancelled()
                start_time = time.perf_counter()
                self._run_trials(environment, episode, count)
                report_progress(count, format_count(self.size, "rule"))
                remaining -= count
                trials_per_second = count / (time.perf_counter() - start_time)
                batch_size = min(4 * batch_size, 1 + int(trials_per_second * _BATCH_SECONDS))
        return self

    def _run_trials(self, environment: Environment, episode: Episode, count: int) -> None:
        class_count = len(environment.actions) if environment.supervised else 0
        if not environment.compiled:
            for _ in range(count):
                for _ in self._iterate_trial(environment, episode):
                    self.engine.reinforce(episode)
        elif not self.engine.run(environment, episode, environment.max_steps, class_count, count):
            check_episode(environment, episode)  # raises the error that stopped the loop

    def _iterate_trial(self, environment: Environment, episode: Episode) -> Iterator[None]:
        """Run one trial of `TrialLoop.run` from Python, yielding in place of `reinforce`."""
        engine = self.engine
        for may_explore in (True, False)[: 1 + engine.adds_exploit_episodes]:
            reset_episode(environment, episode)
            engine.begin_trial()
            for step_count in range(1, environment.max_steps + 1):
                if len(episode.action_mask):
                    self._check_accepts_action_mask()
                step_episode(environment, episode, engine.act(episode, may_explore))
                episode.truncated |= step_count == environment.max_steps
                yield
                if episode.terminated or episode.truncated:
                    break
        engine.trials += 1

    @contextmanager
    def _lock_for_learning(self, environment: Environment) -> Iterator[Episode]:
        """Build or check the engine for `environment`, and yield a new episode under the lock."""
        if not isinstance(environment, Environment):
            raise ProdsysError(
                f"expected an Environment, got {format_excerpt(environment)}; create one from "
                "prodsys.environments, such as Maze.named('maze4') or, for Gymnasium, Gym(...)"
            )
        task = Task.from_environment(environment)
        with self._lock:
            if self._engine is None:
                self._build_engine(task, environment)
            check_compatible(task, self.task)
            self._system, self._awaits_reward, self._in_trial = None, False, False
            yield create_episode(environment, self._episode.draws)

    # Training in the caller's loop

    def start(
        self, inputs: int | Iterable[Input], actions: int | Sequence[Action], max_steps: int = 1
    ) -> Self:
        """Prepare for `act` and `reward`, without an environment.

        Parameters
        ----------
        inputs : int or iterable of Input
            A number of bits, or the features of an observation.
        actions : int or sequence of int or str
            The number of actions, or their labels.
        max_steps : int, default 1
            The length of a long episode. It selects the default settings and is not enforced.

        Returns
        -------
        Self
            The learner itself.

        Raises
        ------
        ProdsysError
            If the learner already has a task.
        """
        if self._engine is not None:
            raise ProdsysError("the learner already has a task; `start` needs a new learner")
        max_steps = check_integer("max_steps", max_steps, 1, MAX_STEPS)
        if not (inputs := Inputs.from_spec(inputs)):
            raise ProdsysError("inputs must have at least one input, got none")
        self._build_engine(Task(inputs, normalize_actions(actions), max_steps, False))
        return self

    def act(self, observation: Any, explore: bool = True, *, action_mask: Any = None) -> Any:
        """Select an action, covering the observation if necessary. Call `reward` next.

        Parameters
        ----------
        observation : sequence or dict
            One row, or its values by input name, or an observation of the `Gym` trained on.
        explore : bool, default True
            Whether the action may be exploratory.
        action_mask : array-like of shape (action_count,), optional
            1 for each action that is allowed.

        Returns
        -------
        int, str or float
            The action's label, or the continuous action.

        Raises
        ------
        ProdsysError
            If the learner has no task, or the observation or the mask is invalid.
        """
        with self._lock:
            engine = self.engine
            self._observe(observation, action_mask)
            if not self._in_trial:
                engine.begin_trial()
            self._system, self._awaits_reward, self._in_trial = None, True, True
            action = engine.act(self._episode, explore)
            return self.actions[int(action)] if self.actions else action

    def reward(
        self,
        reward: float,
        observation: Any = None,
        terminated: bool = False,
        truncated: bool = False,
        *,
        action_mask: Any = None,
    ) -> None:
        """Learn from the outcome of the last `act`.

        Parameters
        ----------
        reward : float
            The immediate reward.
        observation : sequence or dict, optional
            The next observation. Without one, the episode has terminated.
        terminated : bool, default False
            Whether a terminal state was reached. Its value is 0.
        truncated : bool, default False
            Whether the episode was stopped early. The update bootstraps from `observation`.
        action_mask : array-like of shape (action_count,), optional
            1 for each action that is allowed after `observation`.

        Raises
        ------
        ProdsysError
            If no action awaits a reward, or the episode continues although `max_steps` is 1.
        """
        with self._lock:
            if not self._awaits_reward:
                raise ProdsysError("no action awaits a reward: call `act` first")
            if observation is None and truncated and not terminated:
                raise ProdsysError("truncated=True needs the last observation")
            if self.task.max_steps == 1 and not (observation is None or terminated or truncated):
                raise ProdsysError("a multi-step episode needs `start(..., max_steps=N)`")
            episode = self._episode
            episode.reward = check_real("reward", reward, -MAX_REWARD, MAX_REWARD)
            episode.terminated = bool(terminated or observation is None)
            episode.truncated = bool(truncated)
            if not episode.terminated:
                self._observe(observation, action_mask)
            self.engine.reinforce(episode)
            self._in_trial = not (episode.terminated or truncated)
            self.engine.trials += not self._in_trial
            self._system, self._awaits_reward = None, False

    def _observe(self, observation: Any, action_mask: Any) -> None:
        episode = self._episode
        episode.observation[:] = self.task.inputs.encode_row(observation)
        if action_mask is not None:
            self._check_accepts_action_mask()
            episode.action_mask = check_action_mask(action_mask, (len(self.actions),))
        elif len(episode.action_mask):
            episode.action_mask = np.zeros(0, dtype=np.int64)

    @property
    def accepts_action_mask(self) -> bool:
        """Whether the learner can restrict its actions to those of a mask."""
        return isinstance(self.engine, Engine) and self.system_kind == Classifier.kind

    def _check_accepts_action_mask(self) -> None:
        if not self.accepts_action_mask:
            raise ProdsysError(
                f"{type(self).__name__} does not support action masks; use XCS, XCSF or ZCS, "
                "or ignore the masks with Gym(..., use_action_mask=False)"
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_system": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
