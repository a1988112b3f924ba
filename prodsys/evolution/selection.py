"""Selection of parents, survivors and non-dominated fronts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from deap import tools

from prodsys.evolution.individuals import Genome, Individual, Population, sort_by_rank

PROPORTIONAL_SELECTIONS = (tools.selRoulette, tools.selStochasticUniversalSampling)

_MAX_FRONT_COUNT = 100


def select_tournament(population: Population, count: int, tournament_size: int) -> Population:
    """Select `count` parents by tournament; the smaller of two equally fit genomes wins.

    With several objectives the choice is uniform, because NSGA-II selects the survivors.
    """
    size = 1 if population[0].is_multi_objective else tournament_size
    return list(tools.selTournament(population, count, size, fit_attr="rank_key"))


def select_nsga2(individuals: Iterable[Individual[Genome]], count: int) -> list[Individual[Genome]]:
    """Select at most `count` individuals of distinct fitness by NSGA-II, best first."""
    selected = _drop_duplicate_fitnesses(sort_by_rank(individuals))
    if len(selected) > count:  # selNSGA2 stores crowding distances on its arguments
        selected = tools.selNSGA2([individual.copy() for individual in selected], count, nd="log")
    return sort_by_rank(selected)


def select_pareto_front(individuals: Iterable[Individual[Genome]]) -> list[Individual[Genome]]:
    """Select the non-dominated individuals, best first; of equal ones, the earliest.

    With a single objective, size is the second criterion.
    """
    ranked = sort_by_rank(individuals)
    if ranked and ranked[0].is_multi_objective:
        distinct = _drop_duplicate_fitnesses(ranked)
        front = tools.sortLogNondominated(distinct, len(distinct), first_front_only=True)
        return select_nsga2(front, _MAX_FRONT_COUNT)
    front = ranked[:1]
    for individual in ranked:
        if individual.size < front[-1].size:
            front.append(individual)
    return list(front)


def select_across_niches(ranked: Iterable[Individual[Any]], count: int) -> Population:
    """Select the best of every niche, then the second of every niche, and so on, up to `count`."""
    niche_counts: Counter[Hashable] = Counter()

    def count_in_niche(individual: Individual[Any]) -> int:
        niche_counts[individual.niche] += 1
        return niche_counts[individual.niche]

    return sorted(ranked, key=count_in_niche)[:count]


def clear_niches(
    residents: Population,
    newcomers: Population,
    niche_capacity: int,
    are_similar: Callable[[Individual[Any], Individual[Any]], bool],
) -> Iterator[Individual[Any]]:
    """Yield, best first, the individuals that fit their niche and have no better near-duplicate.

    Newcomers win ties, so that a population can drift across a fitness plateau. Two residents
    have been compared before and are not compared again.
    """
    resident_set = set(residents)
    niches: dict[Hashable, list[Individual[Any]]] = defaultdict(list)
    for individual in sort_by_rank([*newcomers, *residents]):
        members = niches[individual.niche]
        is_new = individual not in resident_set
        if len(members) < niche_capacity and not any(
            are_similar(individual, member)
            for member in members
            if is_new or member not in resident_set
        ):
            members.append(individual)
            yield individual


def select_elites(individuals: Iterable[Individual[Any]]) -> Population:
    """Select the best individual of each niche, best first; of equal ones, the earliest."""
    elites: dict[Hashable, Individual[Any]] = {}
    for individual in sort_by_rank(individuals):
        elites.setdefault(individual.niche, individual)
    return list(elites.values())


def shift_fitnesses_above_zero(individuals: Sequence[Any]) -> None:
    """Add an offset to the first objective of `individuals`, in place, unless all are positive.

    DEAP's `PROPORTIONAL_SELECTIONS` otherwise return too few individuals, or only the best.
    """
    scores = np.array([individual.fitness.wvalues[0] for individual in individuals])
    if scores.min() <= 0:
        shifted = scores - scores.min() + (np.ptp(scores) / len(scores) or 1)
        for individual, score in zip(individuals, shifted.tolist(), strict=True):
            individual.fitness.values = (score,)


def _drop_duplicate_fitnesses(ranked: Population) -> list[Individual[Any]]:
    return [next(group) for _, group in groupby(ranked, attrgetter("fitness.wvalues"))]
