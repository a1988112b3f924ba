"""The neural classifier system of Smith and Cribbs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from prodsys.classifiers.fixed_parts import FixedPartsLearner
from prodsys.classifiers.neural.hidden_units import DeltaRule, GenerationalDiscovery
from prodsys.classifiers.parts import Constant, Discrete, Part, Ternary
from prodsys.classifiers.settings import LearnerSettings, Task
from prodsys.classifiers.system import Classifier
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError
from prodsys.core.settings import Settings, declare_field

MAX_UNITS = 2000


@dataclass(frozen=True, kw_only=True)
class NeuralSettings(Settings):
    """The settings that `NeuralLCS` accepts."""

    population: int = declare_field(
        description="Number of hidden units; by default 4 per input.", minimum=4, maximum=MAX_UNITS
    )
    learning_rate: float = declare_field(
        0.5, "Fraction of the error that one step corrects.", above=0, maximum=1
    )
    specificity: float = declare_field(
        description="Probability that an initial unit tests an input; by default 3 / inputs, at "
        "most 0.7.",
        minimum=0,
        maximum=1,
    )
    ga_interval: float = declare_field(
        description="Steps per generation; by default 20 per unit. 0 keeps the initial units.",
        minimum=0,
    )
    crossover: float = declare_field(0.5, "Probability of uniform crossover.", minimum=0, maximum=1)
    mutation: float = declare_field(
        0.5, "Probability of each condition mutation, per offspring.", minimum=0, maximum=1
    )
    sharing: float = declare_field(
        3.0, "Hamming radius of fitness sharing; 0 disables it.", minimum=0
    )


@dataclass(frozen=True, kw_only=True)
class _EngineSettings(NeuralSettings, LearnerSettings):
    """The accepted settings together with the fixed ones."""


class NeuralLCS(FixedPartsLearner):
    """A binary classifier whose rules are the evolved hidden units of a neural network.

    The delta rule trains the output weights, and a generational genetic algorithm with fitness
    sharing replaces units. It needs a supervised task with binary inputs and two classes.

    Parameters
    ----------
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.

    References
    ----------
    R. E. Smith and H. B. Cribbs, "Is a learning classifier system a type of neural network?",
    Evolutionary Computation 2(1), 1994.
    """

    name = "neural"
    settings_class = _EngineSettings
    setting_names = tuple(NeuralSettings.get_specs())

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        unit_count = options.get("population", min(4 * len(task.inputs), MAX_UNITS))
        return super().default_settings(task, options) | {
            "population": unit_count,
            "specificity": min(3 / len(task.inputs), 0.7),
            "ga_interval": 20 * unit_count,
        }

    def default_parts(self, task: Task) -> dict[str, Part]:
        return {
            "condition": Ternary(),
            "action": Discrete(),
            "prediction": Constant(),
            "credit": DeltaRule(),
            "discovery": GenerationalDiscovery(self.settings.sharing),
        }

    @property
    def default_trials(self) -> int:
        return min(10_000 * self.capacity, 2_000_000)

    def _restore_state(self, system: Classifier, section: Document) -> None:
        super()._restore_state(system, section)
        population = self.engine.pool.population
        if np.count_nonzero(population.numerosity[: self.capacity]) != population.total:
            raise ProdsysError(
                "each unit must have numerosity=1 and a slot below the population size"
            )
