"""The state of a run between generations: everything that a checkpoint stores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from deap import tools

from prodsys.evolution.evaluation import check_objective_count
from prodsys.evolution.individuals import Individual, Population, sort_by_rank, to_score
from prodsys.evolution.islands import Island
from prodsys.evolution.selection import select_pareto_front

HISTORY_COLUMNS = ("generation", "evaluations", "failures", "best", "mean", "size")

_MAX_IMPROVEMENT_COUNT = 120


@dataclass
class RunState:
    """The islands and the log of a run.

    `history` has a row of `HISTORY_COLUMNS` per generation. `improvements` has a
    `(generation, individual)` pair for each change of the best, thinned to a bounded length.
    """

    seed: int
    islands: Sequence[Island]
    elapsed_seconds: float = 0.0
    history: list[tuple[Any, ...]] = field(default_factory=list)
    improvements: list[tuple[int, Individual[Any]]] = field(default_factory=list)

    @property
    def generation(self) -> int:
        """The number of completed generations."""
        return len(self.history)

    @property
    def evaluation_count(self) -> int:
        """The number of evaluations, failed ones included."""
        return sum(island.evaluation_count for island in self.islands)

    @property
    def failure_count(self) -> int:
        """The number of failed candidates."""
        return sum(island.failure_count for island in self.islands)

    @property
    def population(self) -> list[Individual[Any]]:
        """The individuals of all islands."""
        return [individual for island in self.islands for individual in island.population]

    @property
    def best(self) -> Individual[Any] | None:
        """The best individual so far, or None if every candidate has failed."""
        return self.improvements[-1][1] if self.improvements else None

    def compute_front(self, extra_individuals: Population = ()) -> list[Individual[Any]]:
        """Return the non-dominated individuals of all islands and of `extra_individuals`."""
        members = [individual for island in self.islands for individual in island.front]
        members += extra_individuals
        # The unfinished generation may be the one that failed for a wrong number of objectives.
        count = len(members[0].fitness.wvalues) if members else 0
        return select_pareto_front(
            individual for individual in members if len(individual.fitness.wvalues) == count
        )

    def record_generation(self, islands: Sequence[Island]) -> None:
        """Store `islands` as the next generation, and log it."""
        leaders = sort_by_rank(island.front[0] for island in islands if island.front)
        check_objective_count([leader.fitness.wvalues for leader in leaders])
        self.islands = islands
        generation, best, mean, size = self.generation + 1, None, None, None
        if leaders and (population := self.population):
            self._record_improvement(generation, leaders[0])
            front = [individual for island in islands for individual in island.front]
            best = to_score(tuple(map(max, _transpose_objectives(front))))
            columns = _transpose_objectives(population)
            mean = to_score(tuple(sum(column) / len(column) for column in columns))
            size = leaders[0].size
        self.history.append(
            (generation, self.evaluation_count, self.failure_count, best, mean, size)
        )

    def _record_improvement(self, generation: int, leader: Individual[Any]) -> None:
        if self.best is None or leader.rank_key > self.best.rank_key:
            if len(self.improvements) >= _MAX_IMPROVEMENT_COUNT:
                # The first quarter is kept whole, because early improvements differ most.
                del self.improvements[_MAX_IMPROVEMENT_COUNT // 4 :: 2]
            self.improvements.append((generation, leader))

    def to_logbook(self) -> Any:
        """Return the history as a DEAP Logbook."""
        logbook = tools.Logbook()
        logbook.header = HISTORY_COLUMNS
        for row in self.history:
            logbook.record(**dict(zip(HISTORY_COLUMNS, row, strict=True)))
        return logbook


def _transpose_objectives(individuals: Population) -> list[tuple[float, ...]]:
    """Return the values of each objective."""
    return list(zip(*(individual.fitness.wvalues for individual in individuals), strict=True))
