"""The search for a flame that reproduces a picture."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.evolution.flames.color_fit import ColorFitter, Picture
from prodsys.evolution.flames.conversion import MAX_XFORM_COUNT, create_flame, extract_parameters
from prodsys.evolution.flames.rule_search import FlameRuleSearch
from prodsys.evolution.flames.scoring import convert_to_psnr
from prodsys.evolution.ifs.maps import splice_by_half_plane
from prodsys.evolution.ifs.transfer_operator import PARAMETER_COUNT
from prodsys.evolution.individuals import Genome, Individual
from prodsys.evolution.search import AnySystem, Problem, Search
from prodsys.evolution.targets.image import Image
from prodsys.ifs.flames import Flame

_INITIAL_XFORM_COUNT = 16
_ADDED_XFORM_COUNT = 12  # by a mutation, up to MAX_XFORM_COUNT
_MAX_REPLACED_COUNT = 10  # by a mutation of a genome of that size
_LOG2_LEARNING_RATE_RANGE = -0.7, 0.5  # of the random factor for each offspring
_BEST_PARENT_PROBABILITY = 0.85  # ranks are geometrically distributed

# Gradient descent. A resolution is in pixels along the longer side of the foreground.
_SEARCH_RESOLUTION = 96
_SEARCH_LEARNING_RATE = 0.09
_GROWTH_STEPS = 150  # for a genome of fewer than MAX_XFORM_COUNT xforms
_SEARCH_STEPS = 1200
_FINAL_RESOLUTION = 224
_FINAL_LEARNING_RATE = 0.03
_FINAL_STEPS = 800

_SOLVED_PSNR = 50.0
_MIN_ACCEPTABLE_PSNR = 16.0


class _PsnrSearch(Search[Genome]):
    """A search whose score is a PSNR in dB, so the target's `max_score` of 1 does not apply."""

    def is_solved(self, best: Individual[Genome]) -> bool:
        return bool(best.score >= _SOLVED_PSNR)

    def diagnose_result(self, genome: Genome, score: Any) -> str | None:
        if score >= _MIN_ACCEPTABLE_PSNR:
            return None
        return (
            f"the flame is a poor fit: its PSNR is {score:.1f} dB, and a good fit has at least "
            f"{_MIN_ACCEPTABLE_PSNR:g} dB; try a larger budget, or a picture with less detail"
        )


class FlamePictureSearch(_PsnrSearch[AnySystem], FlameRuleSearch):
    """The rule search toward a picture, which keeps a start's variations and frozen parts."""


class FlameSearch(_PsnrSearch[FloatArray]):
    """A memetic search: mutation adds and replaces xforms, and gradient descent refines them.

    A genome is an array of transfer-operator parameters, and its fitness is the PSNR of the
    differentiable model. Refinement is costly, so the islands share a small elitist population.
    """

    island_count = 2
    population_size = 12
    migrant_count = 12
    niche_capacity = 2
    offspring_count = 1
    crossover_probability = 0.05
    migration_interval = 1
    postprocessing_fraction = 0.2

    def __init__(self, problem: Problem, target: Image) -> None:
        super().__init__(problem)
        self.picture = Picture.from_image(target.original)
        extent = max(round(2 * self.picture.region.radius), 16)
        self.fitter = ColorFitter(self.picture, min(_SEARCH_RESOLUTION, 2 * extent))
        self.final_fitter = ColorFitter(self.picture, min(_FINAL_RESOLUTION, 3 * extent))

    def to_system(self, genome: FloatArray) -> Flame:
        return create_flame(genome, self.picture)

    def from_system(self, system: AnySystem) -> FloatArray:
        return self.fitter.constrain(extract_parameters(system, self.picture))

    def to_json(self, genome: FloatArray) -> Any:
        return genome.tolist()

    def from_json(self, data: Any) -> FloatArray:
        genome = np.array(data, float)
        if genome.shape[1:] != (PARAMETER_COUNT,) or len(genome) > MAX_XFORM_COUNT:
            raise ValueError(f"a flame genome must have shape (xforms, 12), got {genome.shape}")
        if not (np.abs(genome) < 100).all():
            raise ValueError("the parameters of a flame genome must lie between -100 and 100")
        return genome

    def compute_size(self, genome: FloatArray) -> int:
        return len(genome)

    def create_genome(self, rng: Generator) -> FloatArray:
        return self.fitter.insert_maps(np.empty((0, PARAMETER_COUNT)), _INITIAL_XFORM_COUNT, rng)

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[FloatArray]:
        yield self.create_genome(rng)

    def mutate(self, genome: FloatArray, rng: Generator) -> FloatArray:
        count = min(len(genome) + _ADDED_XFORM_COUNT, MAX_XFORM_COUNT)
        if count == len(genome):
            removed_count = int(rng.integers(1, _MAX_REPLACED_COUNT + 1))
            genome = self.fitter.remove_maps(genome, removed_count, rng)
        return self.fitter.insert_maps(genome, count - len(genome), rng)

    def mate(self, genome: FloatArray, other: FloatArray, rng: Generator) -> FloatArray:
        pivot = rng.choice(genome)[4:6]  # the translation of a random xform
        return splice_by_half_plane(genome, other, pivot, rng)[:MAX_XFORM_COUNT]

    def refine(self, genome: FloatArray, rng: Generator) -> FloatArray:
        learning_rate = _SEARCH_LEARNING_RATE * 2 ** rng.uniform(*_LOG2_LEARNING_RATE_RANGE)
        # Only slow annealing from a high learning rate leaves a local optimum.
        step_count = _SEARCH_STEPS if len(genome) == MAX_XFORM_COUNT else _GROWTH_STEPS
        return self.fitter.fit(genome, step_count, learning_rate)

    def evaluate_fitness(self, genome: FloatArray, seed: int) -> float:
        return convert_to_psnr(self.fitter.compute_loss(self.fitter.render_histogram(genome))[0])

    def select_parents(
        self, ranked: Sequence[Individual[FloatArray]], count: int, rng: Generator
    ) -> Sequence[Individual[FloatArray]]:
        ranks = np.minimum(rng.geometric(_BEST_PARENT_PROBABILITY, count), len(ranked)) - 1
        return [ranked[rank] for rank in ranks]

    def postprocess_front(
        self, front: Sequence[Individual[FloatArray]], rng: Generator
    ) -> Sequence[FloatArray]:
        """Refit the best genome on a finer grid, which sharpens its edges."""
        best, *others = (individual.genome for individual in front)
        return [self.final_fitter.fit(best, _FINAL_STEPS, _FINAL_LEARNING_RATE), *others]
