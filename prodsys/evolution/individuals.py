"""Genomes with their fitness, in the form that DEAP's selection operators expect."""

from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

from deap import base

from prodsys.evolution.targets.base import Score

Genome = TypeVar("Genome")
Objectives = tuple[float, ...]


class Fitness(base.Fitness):  # type: ignore[misc]
    """A DEAP fitness with any number of objectives, all maximised."""

    def __init__(self, values: Objectives = ()) -> None:
        self.wvalues = values

    def _set_values(self, values: Iterable[float]) -> None:
        self.wvalues = tuple(values)

    values = property(lambda self: self.wvalues, _set_values, base.Fitness.delValues)
    weights = property(lambda self: (1.0,) * len(self.wvalues))


class Individual(Generic[Genome]):
    """An evaluated genome. Islands share individuals, so none is modified after creation.

    Attributes
    ----------
    rank_key : tuple
        Sorts by fitness and then by decreasing size, so the greatest is the best.
    descriptors : tuple of float
        The behaviour descriptors in a MAP-Elites run, where `niche` is the grid cell.
    """

    __slots__ = ("descriptors", "fitness", "genome", "niche", "rank_key", "size")

    def __init__(
        self,
        genome: Genome,
        objectives: Objectives,
        size: int,
        niche: Hashable = None,
        descriptors: tuple[float, ...] = (),
    ) -> None:
        self.genome, self.fitness, self.size = genome, Fitness(objectives), size
        self.niche, self.descriptors = niche, descriptors
        self.rank_key = (objectives, -size)

    @property
    def score(self) -> Any:
        """The fitness as a number, or as a tuple if there are several objectives."""
        return to_score(self.fitness.wvalues)

    @property
    def is_multi_objective(self) -> bool:
        """Whether the fitness has more than one objective."""
        return len(self.fitness.wvalues) > 1

    def copy(self) -> "Individual[Genome]":
        """Return a distinct individual with the same genome and its own `Fitness`."""
        objectives = self.fitness.wvalues
        return Individual(self.genome, objectives, self.size, self.niche, self.descriptors)


Population = Sequence[Individual[Any]]


def to_score(objectives: Objectives) -> Score:
    """Return a single objective as a number, and several as they are."""
    return objectives[0] if len(objectives) == 1 else objectives


def sort_by_rank(individuals: Iterable[Individual[Genome]]) -> list[Individual[Genome]]:
    """Sort best first; the sort is stable."""
    return sorted(individuals, key=attrgetter("rank_key"), reverse=True)
