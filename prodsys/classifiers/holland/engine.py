"""The base class of the trial loops over a message list."""

from abc import abstractmethod
from typing import ClassVar

from prodsys.classifiers.engine import TrialLoop
from prodsys.classifiers.holland.message_list import MessageList
from prodsys.classifiers.holland.rule_table import RuleTable
from prodsys.classifiers.parts.strength import normalize_reward
from prodsys.core.arrays import Ints
from prodsys.core.jit.classes import verb
from prodsys.core.settings import declare_field

_MAX_DISCOUNT = 0.95  # for reward normalization, whose terminal bonus diverges at 1


class StrengthBasedEngine(TrialLoop):
    """A trial loop that normalizes rewards to [0, 1], since a strength cannot be negative."""

    rules: RuleTable
    rng_state: Ints = declare_field(key="draws")  # shared with the message list and the table
    noise: float
    discount: float
    steps: int
    total_reward: float
    min_reward: float = declare_field(key="lowest")
    max_reward: float = declare_field(key="highest")
    saved: ClassVar[tuple[str, ...]] = (
        *("trials", "steps", "cumulative_error", "total_reward"),
        *("min_reward", "max_reward", "rng_state"),
    )
    saved_in_trial: ClassVar[tuple[str, ...]] = ()  # also needed to resume within an episode

    def __init__(self, message_list: MessageList, noise: float, discount: float) -> None:
        self.message_list, self.rules = message_list, message_list.rules
        self.rng_state, self.noise, self.discount = message_list.rng_state, noise, discount

    @abstractmethod
    def sanitize_loaded_state(self) -> None:
        """Clip the fields that were read from a file, since kernels do not check bounds."""

    @verb
    def record_reward(self, reward: float, terminated: bool) -> float:
        """Update the reward statistics, and return the normalized payoff."""
        self.total_reward += reward
        self.min_reward = min(self.min_reward, reward)
        self.max_reward = max(self.max_reward, reward)
        discount = min(self.discount, _MAX_DISCOUNT)
        return normalize_reward(reward, self.min_reward, self.max_reward, discount, terminated, 1.0)
