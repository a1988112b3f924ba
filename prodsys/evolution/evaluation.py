"""Fitness evaluation with common random numbers, resource limits and per-candidate failure."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from prodsys.core.errors import EvaluationError, LimitError, ProdsysError, format_excerpt
from prodsys.core.limits import Limits, get_limits, limits
from prodsys.core.progress import use_listener
from prodsys.core.randomness import create_generator, use_default_seeds
from prodsys.evolution.individuals import Individual, Objectives
from prodsys.evolution.search import AnySystem, Search
from prodsys.evolution.targets.base import Score

FitnessFunction = Callable[[Any, int], Score]  # of a genome and a seed
CellFunction = Callable[[AnySystem], tuple[Hashable, tuple[float, ...]]]

CANDIDATE_ERRORS = (LimitError, EvaluationError, ArithmeticError)  # these fail one candidate only

_CANDIDATE_LIMITS = {"modules": 2_000_000, "segments": 1_000_000}
_NON_SCORE_TYPES = (str, bytes, np.complexfloating)  # although `float` accepts them
_SEED_SPACING = 2**32  # leaves room for all the unseeded runs inside one evaluation


class Evaluator:
    """Turns the genomes of one run into individuals.

    Parameters
    ----------
    search : Search
        The representation of the genomes.
    run_seed : int
        Determines the evaluation seed, which all candidates share.
    fitness_function : callable, optional
        Replaces `search.evaluate_fitness`.
    compute_cell : callable, optional
        Returns the MAP-Elites cell and descriptors of a system; the cell replaces the niche.
    """

    def __init__(
        self,
        search: Search[Any],
        run_seed: int,
        fitness_function: FitnessFunction | None = None,
        compute_cell: CellFunction | None = None,
    ) -> None:
        self.search, self.run_seed, self.compute_cell = search, run_seed, compute_cell
        self.fitness_function = fitness_function or search.evaluate_fitness
        self.is_exact = search.uses_exact_fitness and fitness_function is None
        self.evaluation_seed = int(create_generator(run_seed).integers(2**31))
        self.limits = get_candidate_limits()

    @contextmanager
    def sandbox(self) -> Iterator[None]:
        """Apply the per-candidate limits and mute progress reports inside the block."""
        with limits(**self.limits), use_listener():
            yield

    def evaluate(self, genome: Any) -> Individual[Any]:
        """Evaluate a genome, or raise one of `CANDIDATE_ERRORS`."""
        objectives = evaluate_objectives(self.fitness_function, genome, self.evaluation_seed)
        return self.create_individual(genome, objectives)

    def create_individual(self, genome: Any, objectives: Objectives) -> Individual[Any]:
        """Combine a genome and its known objectives with its size and niche."""
        search, size = self.search, self.search.compute_size(genome)
        if self.compute_cell is None:
            return Individual(genome, objectives, size, search.compute_niche(genome))
        with use_default_seeds(self.evaluation_seed):
            cell, descriptors = self.compute_cell(search.to_system(genome))
        return Individual(genome, objectives, size, cell, descriptors)


def get_candidate_limits() -> dict[str, int]:
    """Return the limits for one evaluation: below the defaults, unless the user has set them."""
    defaults, active = Limits()._asdict(), get_limits()._asdict()
    return active | {
        name: limit for name, limit in _CANDIDATE_LIMITS.items() if active[name] == defaults[name]
    }


def evaluate_objectives(fitness_function: FitnessFunction, genome: Any, seed: int) -> Objectives:
    """Call `fitness_function(genome, seed)`; unseeded runs inside it derive theirs from `seed`."""
    with use_default_seeds(seed):
        return to_objectives(fitness_function(genome, seed))


def to_objectives(score: Any) -> Objectives:
    """Convert a score to a tuple of floats; raise EvaluationError if one is not finite."""
    objectives = (float(score),) if isinstance(score, float) else _convert_numbers(score)
    if not all(map(math.isfinite, objectives)):
        raise EvaluationError(f"the score must be finite, got {score}")
    return objectives


def _convert_numbers(score: Any) -> Objectives:
    is_sequence = isinstance(score, tuple | list) or getattr(score, "shape", ()) != ()
    values = score if is_sequence else [score]
    if len(values) and not any(isinstance(value, _NON_SCORE_TYPES) for value in values):
        with suppress(TypeError, ValueError):
            return tuple(math.nan if value is np.ma.masked else float(value) for value in values)
    raise ProdsysError(
        f"a score must be a number or a tuple of numbers, got {format_excerpt(score)}"
    )


def derive_seeds(seed: int, count: int) -> range:
    """Return `count` evaluation seeds whose default-seed ranges do not overlap."""
    return range(seed, seed + count * _SEED_SPACING, _SEED_SPACING)


def average_objectives(samples: Sequence[Objectives]) -> Objectives:
    """Return the mean of each objective, without rounding error if all samples are equal."""
    if len(set(samples)) == 1:
        return samples[0]
    check_objective_count(samples)
    return tuple(sum(column) / len(samples) for column in zip(*samples, strict=True))


def check_objective_count(samples: Sequence[Objectives]) -> None:
    """Raise ProdsysError unless all samples have the same number of objectives."""
    if len(counts := sorted(set(map(len, samples)))) > 1:
        raise ProdsysError(
            f"the number of objectives must be constant, got both {counts[0]} and {counts[1]}"
        )
