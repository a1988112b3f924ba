"""The search for maps whose attractor is a mask.

Three kinds of genome share the population:

- A collage is fitted by the collage loss, which is fast and rewards each exact map even while
  others are wrong.
- A refined genome descends from a collage, and is fitted and scored by its attractor's
  intersection over union (IoU) with the mask. Its `threshold` is its IoU on the medium grid; a
  child that falls below it is demoted to a collage.
- A cover is a refined genome of many small copies, fitted by gradient descent. It reproduces
  shapes that are not self-similar, whose best collage is a blob. One cover costs more than a
  generation of the others, so the first is created only after the collages have failed.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.evolution.budget import get_remaining_seconds
from prodsys.evolution.ifs.base import (
    MAX_EXTRA_MAPS,
    PARENT_POOL_SIZE,
    Genome,
    MapSearch,
    select_by_rank,
)
from prodsys.evolution.ifs.collage_fit import CollageFitter
from prodsys.evolution.ifs.coloring import apply_picture_colors
from prodsys.evolution.ifs.covers import CoverOperators
from prodsys.evolution.ifs.maps import NO_MAPS, compute_quotients
from prodsys.evolution.ifs.mask_pyramid import MaskPyramid
from prodsys.evolution.ifs.refinement import OrbitFitter
from prodsys.evolution.individuals import Individual
from prodsys.evolution.search import AnySystem, Problem
from prodsys.evolution.targets.image import POINT_COUNT, Image
from prodsys.ifs import IFS

_MAX_COLLAGE_SIZE = 20  # a genome with more maps is a cover

# Fitness
_COLLAGE_MAP_PENALTY = 0.01  # in collage loss
_COLLAGE_IOU_WEIGHT = 0.1  # of a collage's coarse IoU, in its loss
_MAX_COLLAGE_FITNESS = 0.1  # so that a useful refined genome outranks every collage
_MAP_PENALTY = 0.002  # in IoU
_COVER_MAP_PENALTY = 0.0007  # in IoU, for each map beyond `_MAX_COLLAGE_SIZE`
_NEARLY_EXACT_IOU = 0.955  # further gains are mostly the picture's own sampling noise
_NOISE_DISCOUNT = 0.7  # the fraction of such gains that the penalized fitness ignores
_SOLVED_IOU = 0.99

# Refinement
_COARSE_POINT_COUNT = 20_000
_MIN_MEDIUM_POINT_COUNT = 30_000
_MEDIUM_POINTS_PER_PIXEL = 20
_MEDIUM_ITERATIONS = 10  # of Gauss-Newton, for every refined child
_FINE_ITERATIONS = 8  # for a child that reaches `_PROMISING_IOU`
_FINAL_ITERATIONS = 20  # for the result
_PROMISING_IOU = 0.85
_THRESHOLD_TOLERANCE = 0.001  # in IoU

# Parent selection; the remaining parents are refined genomes.
_COLLAGE_PARENT_PROBABILITY = 0.88
_COVER_PARENT_PROBABILITY = 0.03  # taken from that of collages
_REFINED_POOL_SIZE = 8

# Variation
_MAX_INITIAL_EXTRA_MAPS = 3  # of a new collage, beyond the minimum
_PROMOTION_PROBABILITY = 0.1  # that a collage's mutant is the same maps, refined
_RESTART_PROBABILITY = 0.05  # that it is a new collage
_MIN_SPILL = 0.02  # added to each map's, so that an exact map may be removed too
# The probability of each other mutation, by its numbers of removed and of inserted maps.
_EDIT_PROBABILITIES = {
    (1, 1): 0.32, (2, 2): 0.12, (0, 0): 0.05,
    (0, 1): 0.18, (1, 2): 0.05, (2, 3): 0.05,
    (1, 0): 0.09, (2, 1): 0.08, (3, 2): 0.03, (3, 1): 0.03,
}  # fmt: skip

# The start of covers
_SELF_SIMILAR_IOU = 0.9  # once a refined collage reaches it, no cover is needed
_MAX_COVER_DELAY_SECONDS = 6
_MIN_COVER_TIME_FRACTION = 0.65  # of a time budget
_MAX_COVER_DELAY_GENERATIONS = 12  # applies only while some collage is plausible
_MAX_PLAUSIBLE_LOSS = 0.25
_MIN_PLAUSIBLE_IOU = 0.6


class MaskSearch(MapSearch):
    """Evolves collages, refined genomes and covers toward the foreground of an `Image`."""

    population_size = 120
    niche_capacity = 6
    crossover_probability = 0.1
    max_stagnant_generations = 10
    postprocessing_fraction = 0.1
    max_map_count = 64

    def __init__(self, problem: Problem, target: Image) -> None:
        self.target, pyramid = target, MaskPyramid(target.touched)
        super().__init__(problem, pyramid.frame, pyramid.radius)
        self.max_collage_size = min(
            max(_MAX_COLLAGE_SIZE, self.frozen_count + MAX_EXTRA_MAPS), self.max_map_count
        )
        self.collage_fitter = CollageFitter(pyramid)
        self.coarse_fitter = OrbitFitter(pyramid.coarse, _COARSE_POINT_COUNT)
        point_count = _MEDIUM_POINTS_PER_PIXEL * int(pyramid.medium.mask.sum())
        self.medium_fitter = OrbitFitter(pyramid.medium, max(point_count, _MIN_MEDIUM_POINT_COUNT))
        self.fine_fitter = OrbitFitter(pyramid.fine, POINT_COUNT, robust_scale=1)
        self.covers = CoverOperators(target, self.frame, self.frozen_maps)
        seconds = get_remaining_seconds()
        # No cover starts while more time than this remains; without a time budget it is infinite.
        self.cover_phase_seconds = max(
            _MIN_COVER_TIME_FRACTION * seconds, seconds - _MAX_COVER_DELAY_SECONDS
        )

    def to_system(self, genome: Genome) -> IFS:
        return apply_picture_colors(super().to_system(genome), self.target, self.start is None)

    def from_system(self, system: AnySystem) -> Genome:
        return super().from_system(system)._replace(is_refined=True)

    def _is_cover(self, genome: Genome) -> bool:
        return len(genome.maps) > self.max_collage_size

    def _build_cover(self, maps: FloatArray, weights: FloatArray) -> Genome:
        return self.build_genome(maps, weights)._replace(is_refined=True)

    # Variation

    def create_genome(self, rng: Generator) -> Genome:
        map_count = self.min_map_count + int(rng.integers(_MAX_INITIAL_EXTRA_MAPS + 1))
        maps = self._insert_maps(self.frozen_maps, map_count - self.frozen_count, NO_MAPS, rng)
        return self.build_genome(maps)

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[Genome]:
        if island_index == 0:  # so that even the shortest run has a true IoU
            yield self.create_genome(rng)._replace(is_refined=True)
        yield from super().create_initial_genomes(island_index, rng)

    def create_immigrants(
        self, ranked: Sequence[Individual[Genome]], generation: int, rng: Generator
    ) -> Iterable[Genome]:
        """Yield the first cover, if the collages have had their delay and found no fractal."""
        has_cover = any(self._is_cover(individual.genome) for individual in ranked)
        if has_cover or self.max_map_count <= self.max_collage_size:
            return
        if not (self._is_self_similar(ranked) or self._is_cover_delayed(ranked, generation)):
            yield self._build_cover(*self.covers.create_cover(self.max_collage_size + 1, rng))

    def _is_self_similar(self, population: Iterable[Individual[Genome]]) -> bool:
        """Return whether the best individual, after the size penalty, is an accurate collage."""
        best = self.rank_with_parsimony(population)[0]
        return best.score >= _SELF_SIMILAR_IOU and not self._is_cover(best.genome)

    def _is_cover_delayed(self, ranked: Sequence[Individual[Genome]], generation: int) -> bool:
        """Return whether the collages may still search alone."""
        if get_remaining_seconds() > self.cover_phase_seconds:
            return True
        return generation <= _MAX_COVER_DELAY_GENERATIONS and any(
            self._is_plausible_collage(individual.genome) for individual in ranked
        )

    def _is_plausible_collage(self, genome: Genome) -> bool:
        """Return whether the copies nearly tile the shape, and the attractor resembles it."""
        return (
            self.collage_fitter.compute_loss(genome.maps) <= _MAX_PLAUSIBLE_LOSS
            and self.estimate_fitness(genome) >= _MIN_PLAUSIBLE_IOU
        )

    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        if self._is_cover(genome):
            return self._mutate_cover(genome, rng)
        if not genome.is_refined:
            uniform = rng.random()
            if uniform < _PROMOTION_PROBABILITY:
                return genome._replace(is_refined=True)
            if uniform > 1 - _RESTART_PROBABILITY:
                return self.create_genome(rng)
        edits, probabilities = list(_EDIT_PROBABILITIES), list(_EDIT_PROBABILITIES.values())
        removed_count, inserted_count = rng.choice(edits, p=probabilities).tolist()
        if removed_count == inserted_count == 0:
            return genome
        return self._replace_maps(genome, removed_count, inserted_count, NO_MAPS, rng)

    def mate(self, genome: Genome, other: Genome, rng: Generator) -> Genome:
        """Insert a map, for which those of `other` are candidates; half the time, remove one."""
        if self._is_cover(genome):
            return self._mutate_cover(genome, rng)
        return self._replace_maps(genome, int(rng.integers(2)), 1, other.maps, rng)

    def _mutate_cover(self, genome: Genome, rng: Generator) -> Genome:
        mutant = self.covers.mutate_cover(genome.maps, genome.weights, self.max_map_count, rng)
        return self._build_cover(*mutant)

    def _replace_maps(
        self,
        genome: Genome,
        removed_count: int,
        inserted_count: int,
        hints: FloatArray,
        rng: Generator,
    ) -> Genome:
        """Remove maps, and insert others for which `hints`, shape (n, 6), are candidates."""
        maps, removed = genome.maps, self._sample_removed_indices(genome.maps, removed_count, rng)
        if len(removed):
            hints = np.concatenate([hints, compute_quotients(maps, removed[0])])
        maps = self._insert_maps(np.delete(maps, removed, axis=0), inserted_count, hints, rng)
        threshold = genome.threshold + _MAP_PENALTY * (len(maps) - len(genome.maps))
        weights = self.build_genome(maps).weights
        if genome.is_refined:  # the remaining maps keep their fitted weights
            kept = np.delete(genome.weights, removed)
            weights[: len(kept)] = kept * weights[: len(kept)].sum() / (kept.sum() or 1)
        return Genome(maps, self.build_genome(maps, weights).weights, genome.is_refined, threshold)

    def _sample_removed_indices(self, maps: FloatArray, count: int, rng: Generator) -> IntArray:
        """Draw free maps in proportion to their spill: how far their copies leave the shape."""
        spills = self.collage_fitter.compute_spills(maps[self.frozen_count :])
        # Sorting with Gumbel noise samples without replacement.
        keys = np.log(spills + _MIN_SPILL) + rng.gumbel(size=len(spills))
        return self.frozen_count + np.argsort(-keys)[:count]

    def _insert_maps(
        self, maps: FloatArray, count: int, hints: FloatArray, rng: Generator
    ) -> FloatArray:
        size = min(max(len(maps) + count, self.min_map_count), self.max_collage_size)
        while len(maps) < size:
            maps = np.concatenate([maps, self.collage_fitter.propose_map(maps, hints, rng)])
        return maps

    # Refinement

    def refine(self, genome: Genome, rng: Generator) -> Genome:
        if self._is_cover(genome):
            return self._build_cover(*self.covers.fit_cover(genome.maps, genome.weights))
        maps, weights, is_refined, threshold = genome
        if not is_refined:
            maps = self.collage_fitter.fit(maps, self.frozen_count)
            return self.build_genome(self._prune_collage(maps))
        iou, maps = self.medium_fitter.fit(
            maps, weights, self.frozen_count, _MEDIUM_ITERATIONS, threshold
        )
        if iou < threshold - _THRESHOLD_TOLERANCE:
            return Genome(maps, weights)  # as a collage it is cheap to score
        genome = Genome(maps, weights, is_refined, iou)
        if iou < _PROMISING_IOU:
            return self._choose_weights(genome, self.medium_fitter)
        return self._fit_orbit(genome, _FINE_ITERATIONS)

    def _prune_collage(self, maps: FloatArray) -> FloatArray:
        """Greedily remove maps whose absence raises the loss by less than their penalty."""
        compute_loss = self.collage_fitter.compute_loss
        while len(maps) > self.min_map_count:
            subsets = (np.delete(maps, k, axis=0) for k in range(self.frozen_count, len(maps)))
            pruned = min(subsets, key=compute_loss)
            if compute_loss(pruned) > compute_loss(maps) + _COLLAGE_MAP_PENALTY:
                break
            maps = pruned
        return maps

    def _choose_weights(self, genome: Genome, fitter: OrbitFitter) -> Genome:
        """Return `genome` with the best of its own, area-proportional and equalized weights."""
        maps = genome.maps
        equalized = self.medium_fitter.equalize_weights(maps, genome.weights)
        options = [
            self.build_genome(maps, weights) for weights in (genome.weights, None, equalized)
        ]
        distinct = np.unique([option.weights.round(9) for option in options], axis=0)
        best = max(distinct, key=lambda weights: fitter.compute_iou(maps, weights))
        return genome._replace(weights=best)

    def _fit_orbit(self, genome: Genome, max_iterations: int) -> Genome:
        """Return `genome` with its weights chosen and its maps fitted on the fine grid."""
        genome = self._choose_weights(genome, self.fine_fitter)
        _, maps = self.fine_fitter.fit(
            genome.maps, genome.weights, self.frozen_count, max_iterations
        )
        return genome._replace(maps=maps, is_refined=True)

    def refine_fully(self, genome: Genome) -> Genome:
        return self._fit_orbit(genome, _FINAL_ITERATIONS)

    # Selection

    def evaluate_fitness(self, genome: Genome, seed: int) -> float:
        """Return the IoU of a refined genome, or a low rating for a collage."""
        maps, weights, is_refined, _ = genome
        if is_refined:
            return self.fine_fitter.compute_iou(maps, weights)
        loss = self.collage_fitter.compute_loss(maps)
        loss += _COLLAGE_IOU_WEIGHT * (1 - self.coarse_fitter.compute_iou(maps, weights))
        return _MAX_COLLAGE_FITNESS / (1 + loss + _COLLAGE_MAP_PENALTY * len(maps))

    def estimate_fitness(self, genome: Genome) -> float:
        return self.medium_fitter.compute_iou(genome.maps, genome.weights)

    def penalize_size(self, genome: Genome, fitness: float) -> float:
        if not genome.is_refined:
            return fitness - 1  # below every refined genome
        penalty = _MAP_PENALTY * min(len(genome.maps), _MAX_COLLAGE_SIZE)
        penalty += _COVER_MAP_PENALTY * max(len(genome.maps) - _MAX_COLLAGE_SIZE, 0)
        return fitness - _NOISE_DISCOUNT * max(fitness - _NEARLY_EXACT_IOU, 0) - penalty

    def compute_niche(self, genome: Genome) -> Hashable:
        return len(genome.maps), genome.is_refined

    def select_parents(
        self, ranked: Sequence[Individual[Genome]], count: int, rng: Generator
    ) -> Sequence[Individual[Genome]]:
        """Draw most parents from the best collages, and the rest from the best refined genomes."""
        ranked = self.rank_with_parsimony(ranked)
        covers = [individual for individual in ranked if self._is_cover(individual.genome)]
        breeds_cover = bool(covers) and not self._is_self_similar(ranked)
        others = [individual for individual in ranked if individual not in covers] or covers
        refined = [individual for individual in others if individual.genome.is_refined]
        collages = [individual for individual in others if not individual.genome.is_refined]
        collage_pool = [_set_threshold(collage, refined) for collage in collages[:PARENT_POOL_SIZE]]
        refined_pool = refined[:_REFINED_POOL_SIZE]

        def select_parent(uniform: float) -> Individual[Genome]:
            if breeds_cover and uniform < _COVER_PARENT_PROBABILITY:
                return covers[0]
            pool = collage_pool if uniform <= _COLLAGE_PARENT_PROBABILITY else refined_pool
            return select_by_rank(pool or collage_pool or refined_pool, rng)

        return [select_parent(uniform) for uniform in rng.random(count)]

    def postprocess_front(
        self, front: Sequence[Individual[Genome]], rng: Generator
    ) -> Sequence[Genome]:
        """Rank collages by their IoU too, since a short run may have refined none as good."""

        def evaluate_as_refined(genome: Genome) -> Individual[Genome]:
            genome = genome._replace(is_refined=True)
            return Individual(genome, (self.evaluate_fitness(genome, 0),), len(genome.maps))

        front = [
            individual if individual.genome.is_refined else evaluate_as_refined(individual.genome)
            for individual in front
        ]
        best = self.rank_with_parsimony(front)[0].genome
        if self._is_cover(best):
            fitted = self.covers.fit_cover(best.maps, best.weights, is_final=True)
            front.append(evaluate_as_refined(self._build_cover(*fitted)))
        return super().postprocess_front(front, rng)

    def is_solved(self, best: Individual[Genome]) -> bool:
        """Return whether `best` is exact. A cover never is: a few maps may do as well."""
        return bool(best.score >= _SOLVED_IOU) and not self._is_cover(best.genome)


def _set_threshold(
    collage: Individual[Genome], refined: Iterable[Individual[Genome]]
) -> Individual[Genome]:
    """Return `collage` with the threshold of the best refined genome that is no larger."""
    best = max(
        (individual.genome.threshold for individual in refined if individual.size <= collage.size),
        default=0,
    )
    genome = collage.genome._replace(threshold=best + 2 * _THRESHOLD_TOLERANCE)
    return Individual(genome, collage.fitness.wvalues, collage.size, collage.niche)
