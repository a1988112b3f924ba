"""Evolution of an L-system toward a line drawing."""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from statistics import fmean
from typing import Any

from numpy.random import Generator, default_rng

from prodsys.core.limits import limits
from prodsys.evolution.budget import is_past_deadline, start_clock
from prodsys.evolution.evaluation import CANDIDATE_ERRORS
from prodsys.evolution.individuals import Individual
from prodsys.evolution.lsystems.drawings import conversion
from prodsys.evolution.lsystems.drawings.operators import MIN_MATCH_COVERAGE, DrawingOperators
from prodsys.evolution.lsystems.drawings.poses import PosedGrammar, select_fittest
from prodsys.evolution.lsystems.grammars import GrammarSearch
from prodsys.evolution.lsystems.reference import MAX_SIDE, get_reference
from prodsys.evolution.lsystems.silhouettes import get_silhouette, trace_silhouette
from prodsys.evolution.lsystems.similarity import compute_similarity, diagnose_similarity
from prodsys.evolution.search import Problem
from prodsys.evolution.targets.image import Image
from prodsys.lsystems import LSystem

_MAX_MODULE_COUNT = 400_000
_RESOLUTIONS = (MAX_SIDE, MAX_SIDE // 3, MAX_SIDE // 9)  # coarse ones grade near misses
_SYMBOL_COST = 0.0005  # in similarity
_NICHE_DEGREES = 3
_CLOSE_SIMILARITY = 0.9  # above it, the similarity replaces the coverage as the fitness
_EXACT_SIMILARITY = 0.97  # from which the picture counts as solved
_MIN_EXACT_FITNESS = 0.8  # below it, the similarity is not worth measuring
_POLISH_LOSS = 0.003  # the similarity that a round angle and a shorter form may cost
_MAX_INITIAL_COUNT = 8  # new grammars in an island's first generation
_MIN_COMPACT_SIMILARITY = 0.8  # below it, a large but faithful tracing is the better result
_MIN_THICK_LINE_SIMILARITY = 0.95  # the same where widths vary, as their tolerance is larger
_MIN_PROBE_SIMILARITY = 0.75
_PROBE_COUNT = 8  # of seeds, and then of mutants


def is_line_drawing(target: Image) -> bool:
    """Return whether the picture has one line width, as opposed to being a silhouette.

    Thick lines merge into regions of varying width, so a short search decides an ambiguous case.
    """
    silhouette = get_silhouette(target)
    if not silhouette.has_varying_width:
        return True
    if not silhouette.may_have_merged_lines:
        return False
    reference, rng = get_reference(target), default_rng(0)
    operators = DrawingOperators(reference, reads_curves=False)
    with start_clock():  # without a deadline, so that a resumed run decides the same
        seeds = (operators.create_grammar(rng) for _ in range(_PROBE_COUNT))
        best = select_fittest(*(operators.refine(seed, rng) for seed in seeds))
        for _ in range(_PROBE_COUNT):
            best = select_fittest(best, operators.refine(operators.mutate(best, rng), rng))
    with suppress(*CANDIDATE_ERRORS):
        geometry = conversion.build_system(best, LSystem("F")).geometry()
        return compute_similarity(geometry, reference) > _MIN_PROBE_SIMILARITY
    return False


def create_drawing_search(problem: Problem, target: Image) -> "DrawingEditSearch":
    """Return the search on the picture's lines if the starts and frozen parts allow it."""
    starts: Sequence[Any] = problem.starts
    is_frozen = problem.frozen_rules or problem.frozen_settings
    if is_frozen or not all(map(conversion.parse_system, starts)):
        return DrawingEditSearch(problem, target)
    return DrawingSearch(problem, target)


class DrawingEditSearch(GrammarSearch):
    """Random edits of a start that is frozen in part, or is more than a plain bracketed grammar."""

    island_count, migration_interval = 2, 1
    population_size = migrant_count = 40
    niche_capacity = 3
    crossover_probability = 0.1
    max_stagnant_generations = 3
    uses_exact_fitness = False
    simplification_tolerance = 0.001

    def __init__(self, problem: Problem, target: Image) -> None:
        super().__init__(problem, _MAX_MODULE_COUNT)
        self.target = target

    def compute_niche(self, genome: Any) -> Hashable:
        return round(float(genome.angle) / _NICHE_DEGREES)

    def evaluate_fitness(self, genome: Any, seed: int) -> float:
        with limits(**self.limits):
            geometry = genome.geometry(seed=seed)
        references = (get_reference(self.target, side) for side in _RESOLUTIONS)
        similarity = fmean(compute_similarity(geometry, reference) for reference in references)
        return similarity - _SYMBOL_COST * self.compute_size(genome)

    def is_solved(self, best: Individual[Any]) -> bool:
        return (
            best.score > _MIN_EXACT_FITNESS
            and self._measure_similarity(best.genome) >= _EXACT_SIMILARITY
        )

    def postprocess_front(self, front: Sequence[Individual[Any]], rng: Generator) -> Sequence[Any]:
        systems = [individual.genome for individual in front]
        best = self._select_best(systems)
        if "angle" not in self.problem.frozen_settings:
            rounded = [best.replace(angle=round(best.angle, digits)) for digits in (0, 1)]
            best = self._select_best([*rounded, best])
        seed = int(rng.integers(2**31))
        return [self.simplify_system(best, self.evaluate_final_fitness, seed), *systems]

    def diagnose_result(self, genome: Any, score: Any) -> str | None:
        return diagnose_similarity(score)

    def _select_best(self, genomes: Sequence[Any]) -> Any:
        """Return the first genome with the best similarity less symbol cost, as time allows."""
        best, best_value = genomes[0], -math.inf
        for genome in genomes:
            if is_past_deadline():
                break
            value = self._measure_similarity(genome) - _SYMBOL_COST * self.compute_size(genome)
            if value > best_value:
                best, best_value = genome, value
        return best

    def _measure_similarity(self, genome: Any) -> float:
        system: Any = self.to_system(genome)
        with suppress(*CANDIDATE_ERRORS):
            return compute_similarity(system.geometry(seed=0), get_reference(self.target))
        return 0.0


class DrawingSearch(DrawingEditSearch):
    """A memetic search over grammars that are placed on the picture's lines.

    The genome is a `PosedGrammar`, whose fitness is the fraction of the lines that it covers. It
    is an `LSystem` if it comes from outside, from a start or a user's operator, and cannot be
    placed.
    """

    population_size = migrant_count = 30
    offspring_count = 8
    max_stagnant_generations = 2
    postprocessing_fraction = 0.1
    min_front_count = 4

    def __init__(self, problem: Problem, target: Image) -> None:
        super().__init__(problem, target)
        self._similarities: dict[PosedGrammar, float] = {}

    @cached_property
    def template(self) -> LSystem:
        """The system that supplies a result's style: the start's, or else the picture's."""
        if self.problem.start is not None:
            return self.initial_system
        silhouette = get_silhouette(self.target)
        return self.initial_system.replace(
            line_width=float(f"{silhouette.style_line_width:.2g}"),
            palette=silhouette.palette[:1].tolist(),
            background=silhouette.background,
        )

    @cached_property
    def operators(self) -> DrawingOperators:
        """The variation operators, which hold the analysis of the picture."""
        return DrawingOperators(get_reference(self.target))

    # Representation

    def to_system(self, genome: Any) -> Any:
        if isinstance(genome, PosedGrammar):
            return conversion.build_system(genome, self.template)
        return genome

    def to_json(self, genome: Any) -> Any:
        if isinstance(genome, PosedGrammar):
            return conversion.encode_grammar(genome)
        return super().to_json(genome)

    def from_json(self, data: Any) -> Any:
        if isinstance(data, list):
            return conversion.decode_grammar(data, self.operators.fields)
        return super().from_json(data)

    def compute_size(self, genome: Any) -> int:
        if isinstance(genome, PosedGrammar):
            return conversion.count_symbols(genome)
        return super().compute_size(genome)

    def _place_system(self, system: LSystem) -> PosedGrammar | None:
        return conversion.place_system(system, self.operators.centerlines, self.operators.roots)

    def compute_niche(self, genome: Any) -> Hashable:
        if not isinstance(genome, PosedGrammar):
            return None
        angle_bin = round(math.degrees(genome.pose.angle) / _NICHE_DEGREES)
        return "X" in genome.genes, "[" in genome.genes, angle_bin

    def is_stochastic(self, genome: Any) -> bool:
        return isinstance(genome, LSystem) and super().is_stochastic(genome)

    def evaluate_fitness(self, genome: Any, seed: int) -> float:
        """Return the similarity of a close match, and otherwise the coverage in the best pose."""
        # Once a grammar matches, noise in its pose must not count as an improvement.
        if (similarity := self._measure_match(genome)) > _CLOSE_SIMILARITY:
            return round(similarity, 2) - _SYMBOL_COST * self.compute_size(genome)
        posed = genome if isinstance(genome, PosedGrammar) else self._place_system(genome)
        if posed:
            return round(posed.fitness, 3)
        return super().evaluate_fitness(genome, seed) - 1  # below every grammar that is placed

    def _measure_match(self, genome: Any) -> float:
        """Return the similarity, or 0 for a grammar whose coverage rules out a close match."""
        if isinstance(genome, PosedGrammar) and genome.coverage <= MIN_MATCH_COVERAGE:
            return 0.0
        return self._measure_similarity(genome)

    def _measure_similarity(self, genome: Any) -> float:
        if not isinstance(genome, PosedGrammar):
            return super()._measure_similarity(genome)
        if genome not in self._similarities:
            self._similarities[genome] = super()._measure_similarity(genome)
        return self._similarities[genome]

    # Variation

    def create_genome(self, rng: Generator) -> Any:
        return self.operators.create_grammar(rng)

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[Any]:
        yield from map(self.from_system, self.problem.starts)
        for _ in range(min(self.population_size, _MAX_INITIAL_COUNT)):
            yield self.create_genome(rng)

    def select_parents(
        self, ranked: Sequence[Individual[Any]], count: int, rng: Generator
    ) -> Sequence[Individual[Any]]:
        """Once the picture is solved, vary only its matches, in search of a shorter one."""
        if not ranked[0].is_multi_objective and self.is_solved(ranked[0]):
            ranked = [individual for individual in ranked if individual.score > _MIN_EXACT_FITNESS]
        return super().select_parents(ranked, count, rng)

    def mutate(self, genome: Any, rng: Generator) -> Any:
        if isinstance(genome, PosedGrammar):
            is_exact = self._measure_match(genome) >= _EXACT_SIMILARITY
            return self.operators.mutate(genome, rng, is_exact)
        return super().mutate(genome, rng) if rng.random() < 0.5 else self.create_genome(rng)

    def mate(self, genome: Any, other: Any, rng: Generator) -> Any:
        if isinstance(genome, PosedGrammar) and isinstance(other, PosedGrammar):
            return self.operators.mate(genome, other) or self.mutate(genome, rng)
        return self.mutate(genome, rng)

    def refine(self, genome: Any, rng: Generator) -> Any:
        if isinstance(genome, LSystem):
            genome = self._place_system(genome) or genome
        return self.operators.refine(genome, rng) if isinstance(genome, PosedGrammar) else genome

    # Postprocessing

    def postprocess_front(self, front: Sequence[Individual[Any]], rng: Generator) -> Sequence[Any]:
        """Return the best compact grammar first if it matches the picture, or else a tracing."""
        genomes = [individual.genome for individual in front]
        best = self._select_best(genomes)
        if isinstance(best, PosedGrammar):
            polished = conversion.polish_grammar(best, self.operators.fields)
            if self._measure_similarity(polished) > self._measure_similarity(best) - _POLISH_LOSS:
                best = polished
        similarity = self._measure_similarity(best)
        is_thick = get_silhouette(self.target).has_varying_width
        min_similarity = _MIN_THICK_LINE_SIMILARITY if is_thick else _MIN_COMPACT_SIMILARITY
        if similarity < min_similarity and self.problem.start is None:
            tracings = trace_silhouette(self.target)
            if self._measure_similarity(tracings[0]) > similarity:
                return [*tracings, best, *genomes]
        seed = int(rng.integers(2**31))
        best = self.simplify_system(self.to_system(best), self.evaluate_final_fitness, seed)
        return [best, *genomes]
