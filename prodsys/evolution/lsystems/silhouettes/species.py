"""Evolution of a stochastic L-system toward example pictures of one species."""

import math
from collections.abc import Hashable, Iterator
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.evolution.budget import start_clock
from prodsys.evolution.lsystems.silhouettes.colors import extract_palette
from prodsys.evolution.lsystems.silhouettes.grammar import (
    assemble_system,
    count_symbols,
    format_number,
)
from prodsys.evolution.lsystems.silhouettes.model import Nodes, sort_children, transform_nodes
from prodsys.evolution.lsystems.silhouettes.search import (
    estimate_symbol_cost,
    simplify_model,
    trace_model,
)
from prodsys.evolution.lsystems.silhouettes.shoots import (
    Shoot,
    ShootClass,
    ShootWriter,
    extract_shoots,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette
from prodsys.evolution.lsystems.silhouettes.skeleton import simplify_polylines
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.examples import Examples
from prodsys.lsystems import LSystem

_SIDE = 400  # every example is scaled to this size, in turtle units
_MAX_ALTERNATIVE_COUNT = 16
_POLYLINE_TOLERANCE = 0.004  # as a fraction of the size of the plant
_PRIOR_WEIGHT = 0.02  # of the squared distance from the examples' own proportions
_TURN_RULE = "Turn(a) -> +(spread*a + nran(0,jitter))"
_JITTER_DEGREES = 3.5  # at a `log_jitter` of 0
_MIN_RULE_WEIGHT = 0.01
_MIN_LINE_UNIFORMITY = 0.4  # an example with less votes for a grammar with widths
_SYMBOL_COST_FACTOR = 0.4  # below 1, so that the shoots keep their twigs
_SAMPLE_COUNT = 24  # renders in one evaluation
_VARIETY_PRIOR = 8  # divided by the number of alternatives, and added to that distance
_SELECTION_MUTATION_PROBABILITY = 0.25  # or else the corrections are mutated
_GENE_MUTATION_PROBABILITY = 0.3  # of each correction
_COUNT_MUTATION_SIGMA = 0.4  # of the log-normal factor on the number of alternatives


class SpeciesGenome(NamedTuple):
    """Which shoots the grammar has, and corrections to their proportions; 0 is no correction."""

    alternative_count: int  # per class, at most
    selection_phase: float  # in [0, 1); shifts the evenly spaced choice among a class's shoots
    density_bias: float = 0.0  # a shoot's weight is its relative density to this power
    log_spread: float = 0.0
    log_thickness: float = 0.0
    log_jitter: float = 0.0

    @property
    def corrections(self) -> FloatArray:
        """The genes from `density_bias` on."""
        return np.array(self[2:])


# For each correction, the standard deviation of a mutation and the largest magnitude.
_MUTATION_SCALES = np.array([1.0, 0.12, 0.1, 0.25])
_GENE_LIMITS = np.array([6.0, 0.6, 0.7, 1.0])


class SpeciesSearch(Search[SpeciesGenome]):
    """Recombines the shoots of the examples, and evolves their selection and proportions."""

    island_count, migration_interval = 2, 1
    population_size = migrant_count = 8
    niche_capacity = 3
    offspring_count = 4
    postprocessing_fraction = 0.1

    def __init__(self, problem: Problem, target: Examples) -> None:
        super().__init__(problem)
        self.target = target
        self.palette = extract_palette(target.images)
        self.silhouettes = [Silhouette(image, self.palette) for image in target.images]
        votes = [
            silhouette.has_varying_width or silhouette.uniformity < _MIN_LINE_UNIFORMITY
            for silhouette in self.silhouettes
        ]
        self.has_widths = 2 * sum(votes) >= len(votes)

    @cached_property
    def shoots(self) -> tuple[list[Shoot], dict[ShootClass, list[Shoot]]]:
        """The base of each example, and the shoots of all examples by class."""
        return extract_shoots(map(self._trace_plant, self.silhouettes), _SIDE)

    def _trace_plant(self, silhouette: Silhouette) -> Nodes:
        # Checkpoints refer to the shoots, so they must not depend on the remaining time.
        with start_clock():
            nodes = trace_model(silhouette)
            symbol_cost = _SYMBOL_COST_FACTOR * estimate_symbol_cost(nodes, silhouette)
            nodes = simplify_model(nodes, silhouette, symbol_cost)
        nodes = simplify_polylines(nodes, _POLYLINE_TOLERANCE * silhouette.side)
        scale = _SIDE / silhouette.side
        return transform_nodes(sort_children(nodes), scale, 0, scale)

    def _write_productions(self, genome: SpeciesGenome) -> list[tuple[str, list[str], float]]:
        """Return (predecessor, successor, weight) for the classes that the roots can reach."""
        roots, classes = self.shoots
        names = {shoot_class: f"Shoot{number}" for number, shoot_class in enumerate(classes, 1)}
        parameters = "(s,w)" if self.has_widths else "(s)"
        productions: list[tuple[str, list[str], float]] = []
        reachable: set[ShootClass] = set()

        def add_production(predecessor: str, shoot: Shoot, weight: float) -> None:
            is_root, has_colors = predecessor == "Root", len(self.palette) > 1
            writer = ShootWriter(shoot, names, is_root, has_colors, self.has_widths)
            productions.append((predecessor, writer.write_successor(0, {}), weight))
            reachable.update(call.shoot_class for call in shoot.calls)

        for root in roots:
            add_production("Root", root, 1)
        for shoot_class, shoots in classes.items():  # from the highest level down
            if shoot_class in reachable:
                # Take evenly spaced quantiles of the class, which is sorted by density.
                count = min(genome.alternative_count, len(shoots))
                ranks = (np.arange(count) + genome.selection_phase) * len(shoots) / count
                median_density = shoots[len(shoots) // 2].density
                for shoot in (shoots[int(rank)] for rank in ranks):
                    weight = (shoot.density / median_density) ** genome.density_bias
                    add_production(
                        names[shoot_class] + parameters, shoot, max(weight, _MIN_RULE_WEIGHT)
                    )
        return productions

    def to_system(self, genome: SpeciesGenome) -> LSystem:
        productions = self._write_productions(genome)
        _, classes = self.shoots
        rules = [
            f"{predecessor} -> {' '.join(successor)} : {format_number(weight, 2)}"
            for predecessor, successor, weight in productions
        ]
        rules.append(_TURN_RULE)
        names = dict.fromkeys(predecessor.partition("(")[0] for predecessor, _, _ in productions)
        thickness = math.exp(genome.log_thickness)
        settings: dict[str, Any] = {
            "modules": [*names, "Turn"],
            "constants": {
                "spread": round(math.exp(genome.log_spread), 2),
                "jitter": round(_JITTER_DEGREES * math.exp(genome.log_jitter), 1),
            },
            "palette": self.palette.tolist(),
            "background": self.silhouettes[0].background,
            "steps": max(0, *(shoot_class.level for shoot_class in classes)) + 2 + self.has_widths,
        }
        if not self.has_widths:
            width = thickness * fmean(
                silhouette.style_line_width for silhouette in self.silhouettes
            )
            return LSystem("Root", rules, line_width=round(width, 2), **settings)
        # A shoot of level n has at least n + 2 steps to thicken in.
        ring = max(
            3 * shoot.max_radius / (max(shoot_class.level, 0) + 2)
            for shoot_class in classes
            for shoot in classes[shoot_class]
        )
        return assemble_system(rules, ring, _SIDE, width_unit=round(thickness, 2), **settings)

    def from_system(self, system: Any) -> SpeciesGenome:
        raise EvaluationError("an L-system cannot be converted to a selection of shoots")

    def to_json(self, genome: SpeciesGenome) -> Any:
        return list(genome)

    def from_json(self, data: Any) -> SpeciesGenome:
        genome = SpeciesGenome(int(data[0]), *map(float, data[1:]))
        is_valid = genome.alternative_count >= 1 and 0 <= genome.selection_phase < 1
        if not (is_valid and (np.abs(genome.corrections) <= _GENE_LIMITS).all()):
            raise ValueError(f"a gene is out of range in {genome}")
        return genome

    def to_genes(self, genome: SpeciesGenome) -> list[Any]:
        return list(genome)

    def from_genes(self, genes: Any, parent: SpeciesGenome) -> SpeciesGenome:
        count, phase, *corrections = [*genes, *parent[len(genes) :]][: len(parent)]
        count = min(max(round(count), 2), _MAX_ALTERNATIVE_COUNT)
        corrections = np.clip(corrections, -_GENE_LIMITS, _GENE_LIMITS).tolist()
        return SpeciesGenome(count, min(float(phase) % 1, 0.999), *corrections)

    def compute_size(self, genome: SpeciesGenome) -> int:
        return count_symbols(successor for _, successor, _ in self._write_productions(genome))

    def compute_niche(self, genome: SpeciesGenome) -> Hashable:
        return genome.alternative_count.bit_length()

    def is_stochastic(self, genome: SpeciesGenome) -> bool:
        return False  # the target averages over its own seeds

    def evaluate_fitness(self, genome: SpeciesGenome, seed: int) -> float:
        distance = float(np.square(genome.corrections / _GENE_LIMITS).sum())
        score = self.target.score_samples(self.to_system(genome), range(seed, seed + _SAMPLE_COUNT))
        return score - _PRIOR_WEIGHT * (distance + _VARIETY_PRIOR / genome.alternative_count)

    def create_genome(self, rng: Generator) -> SpeciesGenome:
        return SpeciesGenome(int(rng.integers(3, _MAX_ALTERNATIVE_COUNT)), rng.random())

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterator[SpeciesGenome]:
        yield from (SpeciesGenome(count + island_index, 0.5) for count in (10, 5, 2))
        # Recombination changes the aspect ratio, and most often widens the plant.
        yield SpeciesGenome(10, 0.5, log_spread=0.2 if island_index % 2 else -0.2)

    def mutate(self, genome: SpeciesGenome, rng: Generator) -> SpeciesGenome:
        count, phase = genome.alternative_count, genome.selection_phase
        corrections = genome.corrections
        if rng.random() < _SELECTION_MUTATION_PROBABILITY:
            count, phase = round(count * rng.lognormal(0, _COUNT_MUTATION_SIGMA)), rng.random()
        else:
            is_mutated = rng.random(len(corrections)) < _GENE_MUTATION_PROBABILITY
            is_mutated[rng.integers(len(corrections))] = True
            corrections += _MUTATION_SCALES * rng.normal(size=len(corrections)) * is_mutated
        return self.from_genes([count, phase, *corrections], genome)

    def mate(self, genome: SpeciesGenome, other: SpeciesGenome, rng: Generator) -> SpeciesGenome:
        return self.from_genes(np.where(rng.random(len(genome)) < 0.5, genome, other), genome)
