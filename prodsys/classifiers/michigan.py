"""The base class of Michigan-style learners, which assembles an engine from five parts."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.agents import MAX_POPULATION_CELLS, Agent
from prodsys.classifiers.compaction import compact_learner
from prodsys.classifiers.configuration import PART_ROLES
from prodsys.classifiers.defaults import compute_default_settings
from prodsys.classifiers.engine import Engine
from prodsys.classifiers.memory import copy_registers
from prodsys.classifiers.parts import (
    Accuracy,
    Actions,
    Combining,
    Conditions,
    Constant,
    Credit,
    Discovery,
    Discrete,
    Estimate,
    Genetic,
    Intervals,
    LeastSquares,
    Part,
    Population,
    Predictions,
    Ternary,
)
from prodsys.classifiers.parts.base import PART_CLASSES
from prodsys.classifiers.parts.population import RulePool
from prodsys.classifiers.serialization import export_rules, restore_engine, serialize_engine
from prodsys.classifiers.settings import VARIED, LearnerSettings, Setup, Task
from prodsys.classifiers.symbols import reject_symbol
from prodsys.classifiers.system import Classifier
from prodsys.classifiers.tracing import TracedStep, trace_updates
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_rng_state
from prodsys.core.rules import Rule
from prodsys.environments.base import Environment, Episode
from prodsys.environments.policies import create_label_array

PART_CLASSES.locations |= {
    "linear": "prodsys.classifiers.parts.predictions:LeastSquares",
    "Trees": "prodsys.classifiers.genetic_programming.trees",
    "Fragments": "prodsys.classifiers.genetic_programming.fragments",
    "Networks": "prodsys.classifiers.neural.networks",
}

_MAX_LINEAR_CONTROL_INPUTS = 16  # the cost of a least-squares update is quadratic in the inputs
_BASE_CLASSES = dict(
    zip(PART_ROLES, (Conditions, Actions, Predictions, Credit, Discovery), strict=True)
)


class Learner(Agent[Engine, Classifier]):
    """A Michigan-style learning classifier system, composed of five parts.

    A subclass with a `name`, `default_parts` and `default_settings` is a new learner. Parts and
    settings that are not given depend on the first task.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes. By default a random one.
    condition, action, prediction, credit, discovery : Part, type or str, optional
        A part from `prodsys.classifiers.parts`, its class, or its name in any letter case.

    Raises
    ------
    ProdsysError
        If a setting or a part is unknown or invalid.
    """

    system_kind = Classifier.kind
    settings_class: ClassVar[type[LearnerSettings]] = LearnerSettings
    system_setting_names: ClassVar[tuple[str, ...]] = ("memory",)
    optional_setting_names = ("action_set_subsumption", "min_advocates", "learning_rate_decay")
    part_roles: ClassVar[tuple[str, ...]] = PART_ROLES

    def __init__(
        self,
        *,
        seed: int | None = None,
        condition: Conditions | str | None = None,
        action: Actions | str | None = None,
        prediction: Predictions | str | None = None,
        credit: Credit | str | None = None,
        discovery: Discovery | str | None = None,
        **settings: Any,
    ) -> None:
        for name in settings:
            reject_symbol(name, self.setting_names)
        super().__init__(seed, **settings)
        self._environment: Environment | None = None
        parts = zip(PART_ROLES, (condition, action, prediction, credit, discovery), strict=True)
        self.parts = {role: _resolve_part(role, part) for role, part in parts if part is not None}
        self._option_names += self.parts
        for role in self.parts.keys() - self.part_roles:
            raise make_unknown_name_error("setting", role, self.setting_names)

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return compute_default_settings(task, options)

    def default_parts(self, task: Task) -> dict[str, Part]:
        """Create the default parts. A subclass overrides it.

        Parameters
        ----------
        task : Task
            The `inputs`, `actions`, `max_steps` and `supervised` of the first environment.

        Returns
        -------
        dict of str to Part
            A new part for each of the five roles.
        """
        is_control = task.max_steps > 1 and not task.is_discrete
        is_linear = is_control and len(task.inputs) <= _MAX_LINEAR_CONTROL_INPUTS
        return {
            "condition": Ternary() if task.inputs.are_bits else Intervals(),
            "action": Discrete(),
            "prediction": LeastSquares() if is_linear else Constant(),
            "credit": Accuracy(),
            "discovery": Genetic(),
        }

    def trace(self, environment: Environment) -> list[TracedStep]:
        """Train on one more episode, and record every step.

        Parameters
        ----------
        environment : Environment
            The task.

        Returns
        -------
        list of TracedStep
            The match set, prediction array, action set and updates of each step.
        """
        with self._lock_for_learning(environment) as episode:
            return [
                step
                for _ in self._iterate_trial(environment, episode)
                for step in trace_updates(self.engine, episode, self.task, self.memory)
            ]

    def condense(self, environment: Environment, trials: int | None = None) -> Self:
        """Train without crossover and mutation, so that the fittest rules displace the others.

        This is Wilson's condensation. A later call of `learn` uses both operators again.

        Parameters
        ----------
        environment : Environment
            The task.
        trials : int, optional
            The number of episodes; by default `default_trials`.

        Returns
        -------
        Self
            The learner itself.

        Raises
        ------
        ProdsysError
            If the discovery part is neither `Genetic` nor `Combining`.
        """
        with self._lock:
            discovery = self.learn(environment, 0).engine.discovery
            if isinstance(discovery, Combining):  # it has neither operator
                return self.learn(environment, trials)
            if not isinstance(discovery, Genetic):
                raise ProdsysError(f"condense needs discovery=Genetic, got {discovery.stored_name}")
            # A tournament compares single copies, and would keep every redundant accurate rule.
            uses_tournament = discovery.uses_tournament
            try:
                discovery.is_condensing = True
                discovery.set_selection(uses_tournament=False)
                return self.learn(environment, trials)
            finally:
                discovery.is_condensing = False
                discovery.set_selection(uses_tournament)

    def compact(self, data: Any = None) -> Classifier:
        """Create a short decision list with the learner's greedy actions. The learner is unchanged.

        Parameters
        ----------
        data : Environment, array-like or data frame, optional
            The task, or the rows, on which the actions must agree. By default the environment last
            trained on or, without one, all inputs if there are at most 65,536.

        Returns
        -------
        Classifier
            If no shorter list reproduces the actions, the learner's rules that match some row. If
            the result differs on over 1% of a held-out sample of the environment, all its rules.

        Raises
        ------
        ProdsysError
            If the outputs are not discrete actions, or `data` is needed and absent.
        """
        if self.system_kind != Classifier.kind or not self.system.actions:
            raise ProdsysError("compact needs a Classifier with discrete actions; use condense")
        return compact_learner(self, self._environment if data is None else data)

    def _run_trials(self, environment: Environment, episode: Episode, count: int) -> None:
        self._environment = environment
        super()._run_trials(environment, episode, count)

    def __getstate__(self) -> dict[str, Any]:
        # An environment may hold the training data, and may not be picklable.
        return super().__getstate__() | {"_environment": None}

    @property
    def memory(self) -> int:
        return int(self._options.get("memory", 0) if self._engine is None else self.settings.memory)

    @property
    def steps(self) -> int:
        return 0 if self._engine is None else self._engine.pool.population.time

    @property
    def size(self) -> int:
        return int(np.bitwise_count(self.engine.pool.population.alive.view(np.uint64)).sum())

    @property
    def capacity(self) -> int:
        return self.engine.pool.population.capacity

    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        settings: LearnerSettings = self._resolve_settings(task)
        _check_population_size(settings, task)
        population = Population(settings.population, create_rng_state(self.seed, 0))
        parts: dict[str, Any] = self.default_parts(task) | copy.deepcopy(self.parts)
        setup = Setup(*task, settings, environment, parts)
        for part in parts.values():
            part.population = population
            part.allocate(0)
            part.prepare(setup)
        parts["credit"].predictions = parts["prediction"]
        pool = RulePool(parts["condition"], parts["action"], parts["prediction"], parts["credit"])
        parts["discovery"].pool = pool
        exploration = -1.0 if settings.exploration == VARIED else float(settings.exploration)
        input_count = len(setup.condition_inputs)
        self._engine = Engine(pool, parts["discovery"], input_count, exploration, settings.horizon)
        self._episode = Episode(len(task.inputs), 0, create_rng_state(self.seed, 1))
        self.task, self.parts = task, parts

    def _observe(self, observation: Any, action_mask: Any) -> None:
        pool = self.engine.pool
        if pool.credit.requires_answers or pool.actions.requires_answers:
            raise ProdsysError("this learner needs correct answers, not rewards; call `learn`")
        super()._observe(observation, action_mask)
        if isinstance(pool.conditions, Intervals):
            pool.conditions.extend_ranges(self._episode.observation)

    def _infer(self, rows: Any, registers: Any, gaps: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        # Regression goes through `system`, so that both round identically.
        if self.system_kind != Classifier.kind or isinstance(self.engine.pool.actions, Estimate):
            return super()._infer(rows, registers, gaps)
        values = self.task.inputs.encode(rows, gaps)
        registers, actions = copy_registers(registers, len(values)), np.empty(len(values))
        with self._lock:
            self.engine.predict(values, registers, actions)
        actions[np.isnan(actions)] = 0
        if self.actions:
            return create_label_array(self.actions)[actions.astype(np.int64)], registers
        return actions, registers

    def _create_system(self) -> Classifier:
        credit, is_regression = self.engine.pool.credit, isinstance(self.parts["action"], Estimate)
        payoff_range = getattr(credit, "min_payoff", 0.0), getattr(credit, "max_payoff", 0.0)
        return Classifier(
            self._export_rules(),
            self.task.inputs,
            self.actions,
            decision="vote" if is_regression else credit.decision,
            default=sum(payoff_range) / 2 if is_regression else None,
            memory=self.memory,
            learner=self._create_learner_section(),
        )

    def _export_rules(self) -> list[Rule[Any, Any]]:
        return export_rules(self.engine.pool, self.task.inputs)

    def _create_learner_section(self) -> Document:
        state = serialize_engine(self.engine, self._episode)
        part_names = {role: self.parts[role].stored_name for role in self.part_roles}
        return Document(self._create_header() | part_names | state)

    @classmethod
    def _read_saved_options(cls, system: Classifier, section: Document) -> dict[str, Any]:
        part_names = {role: section.require(role, str) for role in cls.part_roles}
        return super()._read_saved_options(system, section) | part_names

    def _restore_state(self, system: Classifier, section: Document) -> None:
        if self.memory != system.memory:
            raise ProdsysError(f"memory must stay {system.memory} as saved, got {self.memory}")
        restore_engine(self.engine, self._episode, system.rules, section)


def _check_population_size(settings: LearnerSettings, task: Task) -> None:
    size, choice_count = settings.population, max(len(task.actions), 1) << settings.memory
    check_limit("rules", size, "the population")
    if size < (minimum := 2 * choice_count * settings.min_advocates):
        raise ProdsysError(
            f"population must be at least {minimum} for {choice_count} choices, got {size}"
        )
    if size * len(task.inputs) > MAX_POPULATION_CELLS:
        raise ProdsysError(
            f"population times the input count must be at most {MAX_POPULATION_CELLS:,}, "
            f"got {size:,} times {len(task.inputs):,}"
        )


def _resolve_part(role: str, part: Any) -> Part:
    """Return a part, given the part itself, its class or its name."""
    if isinstance(part, str):
        part = PART_CLASSES.lookup(part)
    if isinstance(part, type) and issubclass(part, Part):
        try:
            part = part()
        except TypeError as error:
            raise ProdsysError(f"give {role}={part.__name__}(...) in Python: {error}") from error
    if not isinstance(part, base_class := _BASE_CLASSES[role]):
        raise ProdsysError(
            f"{role} must be a {base_class.__name__} part, got {type(part).__name__}"
        )
    return part
