"""What configures a learner: its task and its settings."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from prodsys.classifiers.memory import MAX_MEMORY_BITS, append_register_bits
from prodsys.core.arrays import FloatRows
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.settings import Settings, declare_field
from prodsys.environments.base import Environment
from prodsys.environments.features import Inputs
from prodsys.environments.policies import Action

VARIED = "varied"
MAX_TILED_INPUTS = 2  # up to which a control task can afford rules for its whole input space

_INPUT_SAMPLE_SIZE = 2000

PartType = TypeVar("PartType")


def are_discrete(inputs: Inputs) -> bool:
    """Test whether every input is binary or categorical."""
    return all(feature.bit or feature.categories for feature in inputs)


class Task(NamedTuple):
    """The description of an environment that a learner is built for."""

    inputs: Inputs
    actions: tuple[Action, ...]  # empty if the action is a real number
    max_steps: int
    supervised: bool

    @property
    def is_discrete(self) -> bool:
        """Whether every input is binary or categorical."""
        return are_discrete(self.inputs)

    @classmethod
    def from_environment(cls, environment: Environment) -> "Task":
        """Copy the attributes of the same names."""
        return cls(*(getattr(environment, name) for name in cls._fields))


def _declare_probability(description: str) -> Any:
    return declare_field(description=description, minimum=0, maximum=1)


@dataclass(frozen=True)
class LearnerSettings(Settings):
    """The hyperparameters of a Michigan-style learner. Their defaults depend on the task."""

    population: int = declare_field(description="Maximum sum of numerosities (N).", minimum=2)
    memory: int = declare_field(
        description="Bits of a register that rules read and write.",
        minimum=0,
        maximum=MAX_MEMORY_BITS,
    )
    learning_rate: float = declare_field(
        description="Rate of the prediction and error updates (beta). In a multi-step task, its "
        "square is the process noise of a linear prediction.",
        above=0,
        maximum=1,
    )
    discount: float = declare_field(
        description="Discount factor (gamma).", minimum=0, maximum=0.9999
    )
    horizon: int = declare_field(
        description="Maximum n of the n-step return. An exploratory action ends it sooner.",
        minimum=1,
        maximum=1000,
    )
    exploration: float | str = declare_field(
        description="Probability of an exploratory action; 'varied' samples one for each episode.",
        minimum=0,
        maximum=1,
        choices=(VARIED,),
    )
    target_error: float = declare_field(
        description="Error below which a rule is accurate (epsilon_0), as a fraction of the "
        "payoff range.",
        minimum=1e-9,
        maximum=0.99,
    )
    accuracy_power: float = declare_field(
        description="Exponent of the accuracy function (nu).", above=0, maximum=100
    )
    specificity: float = _declare_probability(
        "Probability that a covering rule tests an input (1 - P#)."
    )
    spread: float = declare_field(
        description="Maximum extent of a new interval on each side, as a fraction of the input's "
        "distribution.",
        minimum=0,
        maximum=2,
    )
    ga_interval: float = declare_field(
        description="Steps between runs of the genetic algorithm in a niche (theta_GA).", minimum=0
    )
    ga_cooling: float = _declare_probability(
        "Growth of ga_interval per step. At 1 the genetic algorithm never runs in a niche."
    )
    niche: str = declare_field(
        description="Where parents are selected: the action set, the match set or the population.",
        choices=("action", "match", "population"),
    )
    selection: str = declare_field(
        description="Parent selection.", choices=("tournament", "roulette")
    )
    crossover: float = _declare_probability("Probability of uniform crossover (chi).")
    mutation: float = _declare_probability(
        "Probability that an offspring gains a test, and that it loses one; not per input."
    )
    action_mutation: float = _declare_probability("Probability that an offspring changes action.")
    specify: bool = declare_field(
        description="Cover new and mispredicted states, and explore each covered action once."
    )
    subsumption: bool = declare_field(
        description="Merge an offspring into an accurate rule that is at least as general."
    )
    subsumption_experience: int = declare_field(
        description="Experience above which a rule may subsume (theta_sub).",
        minimum=0,
        maximum=10**15,
    )
    deletion_experience: int = declare_field(
        description="Experience above which low fitness raises the deletion vote (theta_del).",
        minimum=0,
        maximum=10**15,
    )
    # A saved model may lack the following settings, so their defaults must never change.
    action_set_subsumption: bool = declare_field(
        False, "An accurate rule also absorbs the more specific rules of its action set."
    )
    min_advocates: int = declare_field(
        1,
        "With accuracy-based credit, covering continues until every action has this many matching "
        "rules.",
        minimum=1,
        maximum=50,
    )
    learning_rate_decay: float = declare_field(
        1.0,
        "A constant prediction learns at the rate experience ** -learning_rate_decay, until that "
        "falls to learning_rate.",
        above=0,
        maximum=1,
    )


@dataclass
class Setup:
    """The argument of `Part.prepare`: the fields of `Task`, the settings and the other parts."""

    inputs: Inputs
    actions: tuple[Action, ...]
    max_steps: int
    supervised: bool
    settings: LearnerSettings
    environment: Environment | None = None
    parts: dict[str, Any] = field(default_factory=dict)

    def get_part(self, role: str, expected_class: type[PartType]) -> PartType:
        """Return another part, which must have the given class.

        Parts are prepared in the order condition, action, prediction, credit, discovery.
        """
        if not isinstance(part := self.parts.get(role), expected_class):
            name = getattr(expected_class, "stored_name", expected_class.__name__)
            raise ProdsysError(f"these parts need {role}={name}")
        return part

    @property
    def condition_inputs(self) -> Inputs:
        """The task's inputs, followed by the bits of the memory register."""
        return self.inputs.with_register(self.settings.memory)

    def sample_inputs(self) -> FloatRows:
        """Sample encoded rows of `condition_inputs`; there are none without an environment."""
        if self.environment is None:
            return np.empty((0, len(self.condition_inputs)))
        rows = self.environment.sample(_INPUT_SAMPLE_SIZE)
        return append_register_bits(rows, None, self.settings.memory)


def check_compatible(task: Task, trained: Task) -> None:
    """Raise ProdsysError unless a learner built for `trained` can continue on `task`."""
    if len(task.inputs) != len(trained.inputs) or task.actions != trained.actions:
        raise ProdsysError(
            f"this task has {format_count(len(task.inputs), 'input')} and the actions "
            f"{format_excerpt(task.actions)}; the learner has {len(trained.inputs)} and "
            f"{format_excerpt(trained.actions)}"
        )
    for new, old in zip(task.inputs, trained.inputs, strict=True):
        name = format_excerpt(new.name)
        if (new.name, new.bit) != (old.name, old.bit):
            raise ProdsysError(
                f"the input {name} differs in name or type from the learner's "
                f"{format_excerpt(old.name)}"
            )
        # The categories 0 and 1 have the same encoding as those numbers.
        if new.categories != old.categories and (old.categories or new.categories != ("0", "1")):
            raise ProdsysError(f"the learner has other categories of {name}")
        if new.gaps and not old.gaps:
            raise ProdsysError(f"the input {name} has missing values, which the learner lacks")
    if trained.supervised and not task.supervised:
        raise ProdsysError("the learner's task is supervised, and this task is not")
