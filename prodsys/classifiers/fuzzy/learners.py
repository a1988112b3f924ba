"""The fuzzy learners: function approximation, and control from episode returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from prodsys.classifiers.fixed_parts import FixedPartsLearner
from prodsys.classifiers.fuzzy.elf import EpisodeCredit, SubpopulationDiscovery
from prodsys.classifiers.fuzzy.partition import FuzzyPartition, parse_range
from prodsys.classifiers.fuzzy.parts import FuzzyAntecedents, FuzzyConsequents
from prodsys.classifiers.fuzzy.regression import FuzzyStrength
from prodsys.classifiers.fuzzy.system import FuzzySystem
from prodsys.classifiers.parts import Constant, Genetic, Part
from prodsys.classifiers.settings import LearnerSettings, Task
from prodsys.core.settings import Settings, declare_field
from prodsys.environments.base import Environment
from prodsys.environments.supervised import SupervisedEnvironment

_DEFAULT_PARTITION = FuzzyPartition.from_spec(5)


@dataclass(frozen=True, kw_only=True)
class FuzzySettings(Settings):
    """The settings that `ELF` accepts."""

    sets: FuzzyPartition = declare_field(
        description="Number of sets per range, from 2 to 31, or their names; by default 5.",
        convert=lambda name, value: FuzzyPartition.from_spec(value),
    )
    output: tuple[float, float] = declare_field(
        description="Range of the output; by default that of the labels, or the environment's "
        "`action_range`, or (0, 1).",
        convert=parse_range,
    )
    population: int = declare_field(
        description="Maximum sum of numerosities; by default 4 per possible rule of single sets, "
        "at most 2,000.",
        minimum=2,
    )
    learning_rate: float = declare_field(
        0.02,
        "FuzzyLCS: the fraction of its strength that a rule bids. ELF: the reciprocal of the "
        "activation that tests a rule.",
        above=0,
        maximum=1,
    )
    specificity: float = declare_field(
        description="Probability that a covering rule tests an input; by default the highest for "
        "which all conditions fit in the population.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True, kw_only=True)
class FuzzyLCSSettings(FuzzySettings):
    """The settings that `FuzzyLCS` accepts."""

    ga_interval: float = declare_field(
        50, "Steps between runs of the genetic algorithm.", minimum=0
    )
    crossover: float = declare_field(0.5, "Probability of uniform crossover.", minimum=0, maximum=1)
    mutation: float = declare_field(
        0.3, "Probability of adding or removing a set in a condition.", minimum=0, maximum=1
    )
    action_mutation: float = declare_field(
        0.5, "Probability of adding or removing a set in a result.", minimum=0, maximum=1
    )


@dataclass(frozen=True, kw_only=True)
class _EngineSettings(FuzzyLCSSettings, LearnerSettings):
    """The accepted settings together with the fixed ones."""


class _FuzzyLearner(FixedPartsLearner):
    system_kind = FuzzySystem.kind
    settings_class = _EngineSettings
    system_setting_names = ("sets", "output")

    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        self._default_output = getattr(environment, "action_range", (0, 1))
        if isinstance(environment, SupervisedEnvironment):
            self._default_output = environment.cases[1].min(), environment.cases[1].max()
        super()._build_engine(task, environment)

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        set_count, input_count = len(options.get("sets", _DEFAULT_PARTITION)), len(task.inputs)
        size = options.get("population", min(4 * set_count ** min(input_count + 1, 10), 2000))
        tested_count = max(math.log(size / 2, set_count), 1)  # every condition fits twice
        return super().default_settings(task, options) | {
            "sets": _DEFAULT_PARTITION,
            "output": self._default_output,
            "population": size,
            "specificity": min(tested_count / input_count, 1),
        }

    def default_parts(self, task: Task) -> dict[str, Part]:
        return {
            "condition": FuzzyAntecedents(self.settings.sets),
            "action": FuzzyConsequents(self.settings.output),
            "prediction": Constant(),
        }

    def _create_system(self) -> Any:
        return FuzzySystem(
            self._export_rules(),
            self.task.inputs,
            sets=self.settings.sets,
            output=self.settings.output,
            learner=self._create_learner_section(),
        )


class FuzzyLCS(_FuzzyLearner):
    """A strength-based fuzzy classifier system for regression, after Valenzuela-Rendón (1991).

    It needs a supervised task with a few numeric inputs. Its `system` is a `FuzzySystem`.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.
    """

    name = "fuzzy"
    setting_names = tuple(FuzzyLCSSettings.get_specs())

    def default_parts(self, task: Task) -> dict[str, Part]:
        return super().default_parts(task) | {"credit": FuzzyStrength(), "discovery": Genetic()}


class ELF(_FuzzyLearner):
    """Evolutionary learning of fuzzy rules for control, after Bonarini (1993).

    It learns one continuous action from each episode's return. Its `system` is a `FuzzySystem`.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.
    """

    name = "elf"
    setting_names = tuple(FuzzySettings.get_specs())

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        return super().default_settings(task, options) | {"exploration": 1.0}

    def default_parts(self, task: Task) -> dict[str, Part]:
        parts = {"credit": EpisodeCredit(), "discovery": SubpopulationDiscovery()}
        return super().default_parts(task) | parts

    @property
    def default_trials(self) -> int:
        return 200 * self.capacity
