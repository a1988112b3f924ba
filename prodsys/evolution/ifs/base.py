"""The base of the mask and density searches: the genome, its frame, frozen maps and pruning."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.core.validation import check_integer, check_real
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.ifs.maps import (
    NO_MAPS,
    LocalFrame,
    clip_spectral_norms,
    compute_spectral_norms,
)
from prodsys.evolution.individuals import Individual
from prodsys.evolution.search import AnySystem, Problem, Search
from prodsys.ifs import IFS
from prodsys.ifs.affine import compute_area_weights

MAX_EXTRA_MAPS = 4  # that a search may add to a start of any size
PARENT_POOL_SIZE = 24  # the best individuals, among which tournaments are held

_MAX_START_MAP_COUNT = 100
_DECIMALS = 6
_MAX_STORED_MAP_COUNT = 255  # the kernels index maps by bytes
_MAX_STORED_VALUE = 1e30  # within single precision
_ALIGNMENT_POINT_COUNT = 4096
_SIMILAR_MAP_DISTANCE = 0.35  # the L1 distance of the coefficients, with translations in radii
_MIN_SHARED_FRACTION = 0.75  # of the maps of two similar genomes


class Genome(NamedTuple):
    """Maps in the search's frame, the frozen ones first. Checkpoints store the fields in order."""

    maps: FloatArray
    weights: FloatArray
    is_refined: bool = False  # fitted by its attractor, not only by its collage
    threshold: float = 0.0  # the approximate fitness at which a child is refined in full


class MapSearch(Search[Genome]):
    """The base of the IFS searches. Islands share one population, with a niche per map count.

    Parameters
    ----------
    problem : Problem
        The start and its frozen parts.
    frame : LocalFrame
        The search's frame within the picture's.
    radius : float
        The root mean square radius of the target in `frame`.
    """

    offspring_count = 8
    migration_interval = 1
    postprocessing_fraction = 0.06
    min_front_count = 5
    max_map_count = 20

    def __init__(self, problem: Problem, frame: LocalFrame, radius: float) -> None:
        super().__init__(problem)
        self.migrant_count = self.population_size
        self.frame, self.radius = frame, radius
        self.start = None if problem.start is None else _check_planar(problem.start)
        self.frozen_indices = sorted(problem.frozen_rules)
        self.frozen_rules = list(problem.get_frozen_rules().values())
        self.frozen_count = len(self.frozen_rules)
        self.frozen_weights = np.array([rule.weight or 0.0 for rule in self.frozen_rules])
        self.uses_area_weights = any(rule.weight is None for rule in self.frozen_rules)
        self.frozen_maps = NO_MAPS
        if self.start:
            self.max_map_count = self._choose_max_map_count(len(self.start.rules))
            self.frozen_maps = frame.to_local(self.start.maps[self.frozen_indices])
        if (norm := compute_spectral_norms(self.frozen_maps).max(initial=0)) >= 1:
            raise ProdsysError(f"a frozen map must contract, but one has spectral norm {norm:.3g}")
        self.min_map_count = min(max(2, self.frozen_count), self.max_map_count)

    def _choose_max_map_count(self, start_count: int) -> int:
        check_integer("the start's map count", start_count, 1, _MAX_START_MAP_COUNT)
        if "rules" in self.problem.frozen_settings:
            return start_count
        return max(self.max_map_count, start_count + MAX_EXTRA_MAPS)

    def build_genome(self, maps: FloatArray, weights: FloatArray | None = None) -> Genome:
        """Return a genome whose weights sum to 1 and keep the ratios of the frozen rules."""
        if weights is None or self.uses_area_weights:
            weights = compute_area_weights(maps)
        if self.frozen_count and not self.uses_area_weights:
            scale = weights[: self.frozen_count].sum() / (self.frozen_weights.sum() or 1)
            weights = np.concatenate([self.frozen_weights * scale, weights[self.frozen_count :]])
        return Genome(maps, weights / (weights.sum() or 1))

    def to_system(self, genome: Genome) -> IFS:
        count = self.frozen_count
        maps = self.frame.to_parent(genome.maps[count:]).round(_DECIMALS) + 0.0  # no -0.0
        # Undo the normalization, so that the weights are on the scale of the frozen rules'.
        scale = self.frozen_weights.sum() / (genome.weights[:count].sum() or 1) or 1
        weights = (genome.weights[count:] * scale).round(_DECIMALS)
        if self.start is None:
            return IFS(maps, weights)
        rules = []
        if len(maps):
            rules = list(IFS(maps, None if self.uses_area_weights else weights).rules)
        for index, rule in zip(self.frozen_indices, self.frozen_rules, strict=True):
            rules.insert(index, rule)
        return self.start.with_rules(rules)

    def from_system(self, system: AnySystem) -> Genome:
        """Return the genome of `system`, restoring any frozen map that it lacks."""
        system = _check_planar(system)
        check_integer("the map count", len(system.rules), 1, 2 * _MAX_START_MAP_COUNT)
        weights, free, frozen_weights = system.weights, list(range(len(system.rules))), []
        for rule in self.frozen_rules:
            match = next((i for i in free if system.rules[i].result == rule.result), None)
            free = [index for index in free if index != match]
            frozen_weights.append(weights.mean() if match is None else weights[match])
        free_maps = clip_spectral_norms(self.frame.to_local(system.maps[free]))
        maps = np.vstack([self.frozen_maps, free_maps])
        return self.build_genome(maps, np.concatenate([frozen_weights, weights[free]]))

    def to_json(self, genome: Genome) -> Any:
        """Return the fields and the frame, which may differ between releases."""
        maps, weights, is_refined, threshold = genome
        return [maps.tolist(), weights.tolist(), is_refined, threshold, self._serialize_frame()]

    def _serialize_frame(self) -> list[float]:
        return [*self.frame.origin.tolist(), float(self.frame.unit)]

    def from_json(self, data: Any) -> Genome:
        map_rows, weight_list, is_refined, threshold, stored_frame = data
        maps, weights = np.array(map_rows, float), np.array(weight_list, float)
        min_count = max(self.frozen_count, 1)
        check_integer("the number of maps", len(weights), min_count, _MAX_STORED_MAP_COUNT)
        if maps.shape != (*weights.shape, 6):
            raise ValueError("a genome must hold maps of six coefficients, each with a weight")
        if stored_frame != self._serialize_frame():
            x, y, unit = (
                check_real("the frame of the maps", value, -1e6, 1e6) for value in stored_frame
            )
            maps = self.frame.to_local(LocalFrame(np.array([x, y]), unit).to_parent(maps))
        is_finite = (np.abs(np.c_[maps, weights]) < _MAX_STORED_VALUE).all()
        if not is_finite or compute_spectral_norms(maps).max() >= 1 or weights.min() < 0:
            raise ValueError("a genome must hold contracting maps, each with a nonnegative weight")
        return Genome(maps, weights, bool(is_refined), float(threshold))

    def compute_size(self, genome: Genome) -> int:
        return len(genome.maps)

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[Genome]:
        if self.start and island_index == 0:
            yield self.from_system(self.start)
            if not self.frozen_count:
                yield self._align_with_target(self.start)
        for _ in range(self.offspring_count):
            yield self.create_genome(rng)

    def _align_with_target(self, start: IFS) -> Genome:
        """Return `start`, which may have its own frame, with the target's mean and radius."""
        genome = self.build_genome(clip_spectral_norms(start.maps), start.weights)
        points = IFS(genome.maps).points(_ALIGNMENT_POINT_COUNT, seed=0)
        radius = np.sqrt(points.var(axis=0).sum()) or 1.0
        frame = LocalFrame(points.mean(axis=0), radius / self.radius)
        return genome._replace(maps=frame.to_local(genome.maps))

    def are_similar(self, first: Individual[Genome], second: Individual[Genome]) -> bool:
        """Return whether three in four of their maps have a near-duplicate in the other genome."""
        scales = np.array([1, 1, 1, 1, 1 / self.radius, 1 / self.radius])
        distances = np.abs(first.genome.maps[:, None] - second.genome.maps) @ scales
        is_near = distances < _SIMILAR_MAP_DISTANCE
        match_count = is_near.any(axis=0).sum() + is_near.any(axis=1).sum()
        return bool(match_count >= _MIN_SHARED_FRACTION * sum(is_near.shape))

    @abstractmethod
    def evaluate_fitness(self, genome: Genome, seed: int) -> float: ...

    @abstractmethod
    def estimate_fitness(self, genome: Genome) -> float:
        """Return a cheap approximation of the fitness of a refined genome."""

    @abstractmethod
    def penalize_size(self, genome: Genome, fitness: float) -> float:
        """Return `fitness` with a parsimony penalty for each map."""

    @abstractmethod
    def refine_fully(self, genome: Genome) -> Genome:
        """Return `genome` after a refinement that is too costly for every child."""

    def rank_with_parsimony(
        self, individuals: Iterable[Individual[Genome]]
    ) -> list[Individual[Genome]]:
        """Return `individuals` sorted by penalized fitness, best first."""
        return sorted(
            individuals,
            key=lambda individual: -self.penalize_size(individual.genome, individual.score),
        )

    def postprocess_front(
        self, front: Sequence[Individual[Genome]], rng: Generator
    ) -> Sequence[Genome]:
        """Refine the best genome, and prune maps while its penalized fitness does not fall."""

        def evaluate_penalized(genome: Genome) -> float:
            return self.penalize_size(genome, self.evaluate_fitness(genome, 0))

        genomes = [individual.genome for individual in self.rank_with_parsimony(front)]
        best = self.refine_fully(genomes[0])
        while len(best.maps) > self.min_map_count and not is_past_deadline():
            subsets = (
                self.build_genome(np.delete(best.maps, index, 0), np.delete(best.weights, index))
                for index in range(self.frozen_count, len(best.maps))
            )
            pruned = self.refine_fully(max(subsets, key=self.estimate_fitness))
            if evaluate_penalized(pruned) < evaluate_penalized(best):
                break
            best = pruned
        return [best, *genomes]


def _check_planar(system: AnySystem) -> IFS:
    if not isinstance(system, IFS) or system.dimensions != 2:
        raise ProdsysError("a picture is two-dimensional, so the start must be a planar IFS")
    return system


def select_by_rank(ranked: Sequence[Individual[Genome]], rng: Generator) -> Individual[Genome]:
    """Return the winner of a binary tournament in which the earlier individual wins."""
    return ranked[int(rng.integers(len(ranked), size=2).min())]
