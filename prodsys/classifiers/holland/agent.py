"""The base class of the learners whose rules post messages."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, TypeVar

from prodsys.classifiers.agents import MAX_POPULATION_CELLS, Agent
from prodsys.classifiers.holland.engine import StrengthBasedEngine
from prodsys.classifiers.serialization import (
    StoredFields,
    get_stored_fields,
    read_fields,
    serialize_fields,
)
from prodsys.classifiers.settings import Task
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_rng_state
from prodsys.environments.base import Environment, Episode

EngineType = TypeVar("EngineType", bound=StrengthBasedEngine)


class MessageAgent(Agent[EngineType, Any]):
    """A learner over binary inputs and discrete actions that can start from given rules."""

    def __init__(self, rules: Iterable[Any] = (), *, seed: int | None = None, **settings: Any):
        super().__init__(seed, **settings)
        if not isinstance(rules, Iterable):
            raise ProdsysError(f"rules must be a list or a string, not {format_excerpt(rules)}")
        self._initial_rules = rules if isinstance(rules, str) else list(rules)

    @abstractmethod
    def _create_engine(self, task: Task) -> EngineType:
        """Resolve the settings, and create the trial loop with the initial rules."""

    def _build_engine(self, task: Task, environment: Environment | None = None) -> None:
        if not (task.inputs.are_bits and task.actions):
            raise ProdsysError(f"{self.name} needs inputs that are bits, and discrete actions")
        engine = self._create_engine(task)
        engine.rng_state[:] = create_rng_state(self.seed, 0)
        self._episode = Episode(len(task.inputs), 0, create_rng_state(self.seed, 1))
        self._engine, self.task = engine, task._replace(supervised=False)

    @property
    def size(self) -> int:
        return self.engine.rules.count

    @property
    def capacity(self) -> int:
        return self.engine.rules.capacity

    @property
    def steps(self) -> int:
        return 0 if self._engine is None else self._engine.steps

    @property
    def total_reward(self) -> float:
        """The sum of the rewards received during training."""
        return self.engine.total_reward

    def _get_stored_fields(self) -> StoredFields:
        engine = self.engine
        fields = get_stored_fields(engine, engine.saved) | {"task_draws": (self._episode, "draws")}
        if self._in_trial:
            fields |= get_stored_fields(engine, engine.saved_in_trial)
            fields |= get_stored_fields(engine.message_list, ["messages"])
        return fields

    def _create_learner_section(self) -> Document:
        return Document(self._create_header() | serialize_fields(self._get_stored_fields()))

    @classmethod
    def _read_saved_options(cls, system: Any, section: Document) -> dict[str, Any]:
        return super()._read_saved_options(system, section) | {"rules": system.rules}

    def _restore_state(self, system: Any, section: Document) -> None:
        shared_state = self.engine.rng_state  # reading replaces the array, which others refer to
        read_fields(self._get_stored_fields(), section)
        shared_state[:], self.engine.rng_state = self.engine.rng_state, shared_state
        self.engine.sanitize_loaded_state()


def check_population_size(rule_count: int, bits_per_rule: int) -> None:
    """Reject a population that would take too much memory."""
    check_limit("rules", rule_count, "the population")
    if rule_count * bits_per_rule > MAX_POPULATION_CELLS:
        raise ProdsysError(
            f"population times condition bits must be at most {MAX_POPULATION_CELLS:,}, "
            f"not {rule_count:,} x {bits_per_rule:,}"
        )
