"""Action representations: a discrete action with an optional memory, or a regression output."""

from typing import Any

from prodsys.classifiers.actions import Linear, Result, decode_choice, encode_choice
from prodsys.classifiers.parts.base import Situation
from prodsys.classifiers.parts.interfaces import Actions
from prodsys.classifiers.settings import Setup
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_below, next_uniform


class Discrete(Actions):
    """One of the task's actions and, with memory, the next value of the register."""

    action_count: int
    mutation: float

    def prepare(self, setup: Setup) -> None:
        if not setup.actions:
            alternatives = "XCSF" if setup.supervised else "GCS or ELF"
            raise ProdsysError(f"the task has no discrete actions; use {alternatives}")
        self.labels, self.memory = setup.actions, setup.settings.memory
        self.action_count, self.choices = len(self.labels), len(self.labels) << self.memory
        self.mutation = setup.settings.action_mutation
        self.allocate(1)

    def describe(self, rule: int) -> Result:
        return decode_choice(self.words.item(rule, 0), self.labels, self.memory)

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        self.words[rule, 0] = encode_choice(written.result, self.labels, self.memory)

    @verb
    def admit(self, rule: int) -> None:
        self.population.choice[rule] = self.words[rule, 0]

    @verb
    def cover(self, rule: int, situation: Situation, choice: int) -> None:
        self.words[rule, 0] = choice

    @verb
    def mutate(self, rule: int) -> None:
        if next_uniform(self.population.draws) < self.mutation:
            offset = 1 + next_below(self.population.draws, self.choices - 1)
            self.words[rule, 0] = (self.words[rule, 0] + offset) % self.choices

    @verb
    def enact(self, situation: Situation) -> None:
        situation.register, situation.action = divmod(situation.choice, self.action_count)


class Estimate(Actions):
    """A regression output: rules have no action, and the output is their prediction."""

    requires_answers = True

    def prepare(self, setup: Setup) -> None:
        if setup.actions:
            raise ProdsysError(
                "the task has discrete actions, not a numeric target; use XCS or UCS"
            )
        if not setup.supervised:
            raise ProdsysError("the task has rewards, not regression targets; use GCS or ELF")
        self.choices = 1

    def describe(self, rule: int) -> Result:
        return Linear(0.0)  # serialization substitutes the prediction

    @verb
    def enact(self, situation: Situation) -> None:
        situation.action = situation.votes[0]
