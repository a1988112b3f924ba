"""The island model: variation, survivor selection and migration."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from deap import algorithms, tools
from numpy.random import Generator

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.randomness import create_generator, use_default_seeds
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.deap_random import (
    create_deap_generator,
    seed_global_generators,
    use_deap_generator,
)
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, Evaluator, check_objective_count
from prodsys.evolution.individuals import Individual, Population, sort_by_rank
from prodsys.evolution.selection import (
    PROPORTIONAL_SELECTIONS,
    clear_niches,
    select_across_niches,
    select_elites,
    select_nsga2,
    select_pareto_front,
    shift_fitnesses_above_zero,
)
from prodsys.evolution.variation import DeapIndividual, GenomeOperators, to_deap_individual

_NON_NUMERIC_GENES_NOTE = (
    "The genes of this kind of system are rules or modules, not numbers. In place of an arithmetic "
    "operator such as cxBlend or mutGaussian, register cxTwoPoint or mutShuffleIndexes."
)


class Island(NamedTuple):
    """One population after a generation. `population` and `front` are sorted best first."""

    population: Population = ()
    front: Population = ()  # of all individuals ever created on this island
    evaluation_count: int = 0
    failure_count: int = 0
    last_failure: str = ""


@dataclass
class Offspring:
    """One island's new generation. It is filled in place, so an error leaves the finished part."""

    individuals: list[Individual[Any]] = field(default_factory=list)
    unevaluated_genomes: list[Any] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass
class IslandModel:
    """The steps of a generation, as pure functions that any worker can run.

    Every random draw is determined by the run's seed, the island index and the generation.
    `toolbox` has `mate`, `mutate` and, if the user gave one, the survivor selection `select`.
    """

    evaluator: Evaluator
    operators: GenomeOperators
    toolbox: Any
    has_custom_variation: bool
    max_evaluations: float = math.inf  # for all islands together

    def __post_init__(self) -> None:
        self.search, self.seed = self.evaluator.search, self.evaluator.run_seed
        self.is_map_elites = self.evaluator.compute_cell is not None
        self.has_custom_selection = hasattr(self.toolbox, "select")

    # Variation

    def generate_offspring(
        self,
        offspring: Offspring,
        island: Island,
        island_index: int,
        generation: int,
        evaluate: bool,
    ) -> None:
        """Fill `offspring`, as far as the budget allows; if `evaluate`, with individuals."""
        rng = create_generator(self.seed, island_index, generation)
        needs_result = island_index == 0 and not island.front  # even on the smallest budget
        with self.evaluator.sandbox(), use_default_seeds(int(rng.integers(2**62))):
            deap_generator = create_deap_generator(rng)
            operators = replace(self.operators, rng=rng)
            factories = islice(
                self._iterate_factories(island, island_index, generation, operators),
                self._count_remaining_evaluations(island, island_index),
            )
            while needs_result or not is_past_deadline():
                try:
                    with use_deap_generator(deap_generator):
                        if (create_genome := next(factories, None)) is None:
                            break
                        genome = create_genome()
                    if evaluate:
                        offspring.individuals.append(self.evaluator.evaluate(genome))
                    else:
                        self.search.to_system(genome)  # only valid systems are handed out
                        offspring.unevaluated_genomes.append(genome)
                    needs_result = False
                except CANDIDATE_ERRORS as error:
                    offspring.failures.append(str(error))

    def _count_remaining_evaluations(self, island: Island, island_index: int) -> int | None:
        if self.max_evaluations == math.inf:
            return None
        quota = len(range(island_index, int(self.max_evaluations), self.search.island_count))
        return max(quota - island.evaluation_count, 0)

    def _iterate_factories(
        self, island: Island, island_index: int, generation: int, operators: GenomeOperators
    ) -> Iterator[Callable[[], Any]]:
        """Yield one call per new genome, so that a failure does not end the iteration."""
        search, rng = self.search, operators.rng
        if not island.population:
            for start in search.problem.starts:
                yield partial(search.from_system, start)
            for genome in search.create_initial_genomes(island_index, rng):
                yield partial(operators.refine, genome, rng)
            return
        if island_index == 0:
            for genome in search.create_immigrants(island.population, generation, rng):
                yield partial(operators.refine, genome, rng)
        parent_count = 2 * search.offspring_count
        if self.has_custom_selection or self.is_map_elites:
            parents = tools.selRandom(island.population, parent_count)
        else:
            parents = search.select_parents(island.population, parent_count, rng)
        for pair in zip(parents[::2], parents[1::2], strict=True):
            yield partial(self._create_child, pair, operators)

    def _create_child(self, parents: Population, operators: GenomeOperators) -> Any:
        probability = 0.0 if parents[0] is parents[1] else self.search.crossover_probability
        pair = [to_deap_individual(parent, operators) for parent in parents]
        seeding: AbstractContextManager[None] = (
            seed_global_generators(operators.rng) if self.has_custom_variation else nullcontext()
        )
        try:
            with seeding:
                (child,) = algorithms.varOr(pair, self.toolbox, 1, probability, 1 - probability)
        except TypeError as error:
            if self.has_custom_variation and not isinstance(pair[0][0], int | float):
                error.add_note(_NON_NUMERIC_GENES_NOTE)
            raise
        return operators.refine(child.genome, operators.rng)

    # Selection

    def accept_offspring(
        self, offspring: Offspring, island: Island, island_index: int, generation: int
    ) -> Island:
        """Return the island after its evaluated `offspring` have competed with its population."""
        children, failures = offspring.individuals, offspring.failures
        stream = (island_index, generation, 0)
        return Island(
            self._select_survivors(island.population, children, stream),
            select_pareto_front([*island.front, *children]),
            island.evaluation_count + len(children) + len(failures),
            island.failure_count + len(failures),
            failures[-1] if failures else island.last_failure,
        )

    def _select_survivors(
        self, residents: Population, newcomers: Population, stream: tuple[int, ...]
    ) -> Population:
        """Return the next population, best first; `stream` keys a custom selection's draws."""
        if not newcomers:
            return residents
        search, candidates = self.search, [*newcomers, *residents]
        check_objective_count(
            [individual.fitness.wvalues for individual in (*newcomers, *residents[:1])]
        )
        if self.has_custom_selection:
            return self._apply_custom_selection(candidates, create_generator(self.seed, *stream))
        if self.is_map_elites:
            return select_elites(candidates)
        if newcomers[0].is_multi_objective:
            return select_nsga2(candidates, search.population_size)
        cleared = clear_niches(residents, newcomers, search.niche_capacity, search.are_similar)
        return sort_by_rank(select_across_niches(cleared, search.population_size))

    def _apply_custom_selection(self, candidates: Population, rng: Generator) -> Population:
        copies = [to_deap_individual(candidate, self.operators) for candidate in candidates]
        if self.toolbox.select.func in PROPORTIONAL_SELECTIONS:
            shift_fitnesses_above_zero(copies)
        with use_deap_generator(create_deap_generator(rng)), seed_global_generators(rng):
            result = self.toolbox.select(copies, min(len(copies), self.search.population_size))
        selected = list(result) if isinstance(result, Iterable) else []
        if not selected or not all(isinstance(item, DeapIndividual) for item in selected):
            raise ProdsysError(
                f"select must return some of its individuals, got {format_excerpt(result)}"
            )
        originals = {id(candidate.genome): candidate for candidate in candidates}
        return sort_by_rank(originals[id(individual.genome)].copy() for individual in selected)

    # Migration

    def migrate(self, islands: Sequence[Island], generation: int) -> Sequence[Island]:
        """Return the islands at the start of `generation`, after a migration if one is due."""
        search = self.search
        if len(islands) == 1 or generation == 1 or (generation - 1) % search.migration_interval:
            return islands

        def merge(residents: Population, migrants: Population, island_index: int) -> Population:
            known = {(individual.rank_key, individual.niche) for individual in residents}
            newcomers = [
                individual
                for individual in migrants
                if (individual.rank_key, individual.niche) not in known
            ]
            return self._select_survivors(residents, newcomers, (island_index, generation, 1))

        if self.is_map_elites or search.migrant_count >= search.population_size:
            shared = islands[0].population
            for index, island in enumerate(islands[1:], 1):
                shared = merge(shared, island.population, index)
            return [island._replace(population=shared) for island in islands]
        emigrants = [
            select_across_niches(island.population, search.migrant_count) for island in islands
        ]
        return [
            island._replace(population=merge(island.population, emigrants[index - 1], index))
            for index, island in enumerate(islands)
        ]
