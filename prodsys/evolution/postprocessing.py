"""The end of a run: refine the front, and score it on seeds that the search never used."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prodsys.core.errors import EvaluationError
from prodsys.core.randomness import create_generator, use_default_seeds
from prodsys.evolution.budget import get_remaining_seconds, is_past_deadline, start_clock
from prodsys.evolution.evaluation import (
    CANDIDATE_ERRORS,
    Evaluator,
    average_objectives,
    derive_seeds,
    evaluate_objectives,
)
from prodsys.evolution.individuals import Individual, Objectives, Population
from prodsys.evolution.search import Search
from prodsys.evolution.selection import select_pareto_front

_HELD_OUT_SEED_COUNT = 16
_HELD_OUT_SEED_OFFSET = 2**48  # above every seed that the search derives


def postprocess(evaluator: Evaluator, front: Population, grace_seconds: float) -> Population:
    """Return the run's best individual, followed by the candidates for its final front.

    The final evaluations may continue for `grace_seconds` past the deadline.
    """
    search, rng = evaluator.search, create_generator(evaluator.run_seed, 0)
    held_out_seed = _HELD_OUT_SEED_OFFSET + int(rng.integers(2**31))
    # An exact fitness can stand in for a final evaluation that misses the deadline.
    known = (
        {id(individual.genome): individual for individual in front} if evaluator.is_exact else {}
    )
    with evaluator.sandbox():
        with use_default_seeds(int(rng.integers(2**62))):
            genomes = search.postprocess_front(front, rng)
        with start_clock(get_remaining_seconds() + grace_seconds):
            finalists = _evaluate_finalists(search, genomes, held_out_seed, known)
    best = finalists[0]
    if not best.is_multi_objective:  # refinement may have lifted a smaller genome above it
        best = next(
            individual
            for individual in select_pareto_front(finalists)
            if individual.size <= best.size
        )
    return [best, *finalists]


def _evaluate_finalists(
    search: Search[Any], genomes: Sequence[Any], seed: int, known: dict[int, Individual[Any]]
) -> list[Individual[Any]]:
    """Past the deadline, keep only required genomes and those whose score is `known` by id."""
    sizes = [search.compute_size(genome) for genome in genomes]
    # The required genomes are `min_front_count` of them, evenly spaced by size.
    ranks = np.linspace(0, len(genomes) - 1, search.min_front_count).round().astype(int)
    required_indices = set(np.argsort(sizes)[ranks].tolist())

    finalists: list[Individual[Any]] = []
    last_error = None
    may_be_noisy = True  # until one system has scored the same on two seeds
    for index, genome in enumerate(genomes):
        if finalists and index not in required_indices and is_past_deadline():
            finalists += [known[id(genome)]] if id(genome) in known else []
            continue
        try:
            samples = _sample_objectives(search, genome, seed, 2 if may_be_noisy else 1)
        except CANDIDATE_ERRORS as error:
            last_error = error
        else:
            may_be_noisy = may_be_noisy and len(set(samples)) > 1
            finalists.append(Individual(genome, average_objectives(samples), sizes[index]))
    if not finalists:
        raise EvaluationError(f"every finalist failed on the held-out seeds: {last_error}")
    return finalists


def _sample_objectives(
    search: Search[Any], genome: Any, seed: int, agreement_count: int
) -> list[Objectives]:
    """Evaluate on many seeds, unless a deterministic genome's first `agreement_count` agree."""
    samples: list[Objectives] = []
    for sample_seed in derive_seeds(seed, _HELD_OUT_SEED_COUNT):
        samples.append(evaluate_objectives(search.evaluate_final_fitness, genome, sample_seed))
        all_agree = len(samples) == agreement_count and len(set(samples)) == 1
        if (all_agree and not search.is_stochastic(genome)) or is_past_deadline():
            break
    return samples
