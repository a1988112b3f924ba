"""A base class for credit assignment where the discovery part manages the population."""

from prodsys.classifiers.parts.base import NONE, Situation
from prodsys.classifiers.parts.interfaces import Credit
from prodsys.core.jit.classes import verb


class PassiveCredit(Credit):
    """By default: no covering, no exploration, no inheritance, and uniform deletion."""

    @verb
    def lacking(self, situation: Situation) -> int:
        return NONE

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        pass

    @verb
    def explore(self, situation: Situation) -> int:
        return situation.choice

    @verb
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        return 1.0
