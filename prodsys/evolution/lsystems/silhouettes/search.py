"""Evolution of a growing, parametric L-system toward a silhouette."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.core.documents import Document
from prodsys.core.errors import EvaluationError
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.individuals import Individual
from prodsys.evolution.lsystems.silhouettes.fitting import fit_colors, fit_geometry, score_model
from prodsys.evolution.lsystems.silhouettes.grammar import (
    build_system,
    count_symbols,
    write_productions,
)
from prodsys.evolution.lsystems.silhouettes.growth import add_branches, graft_branch, split_edges
from prodsys.evolution.lsystems.silhouettes.model import NODE, Nodes, check_model
from prodsys.evolution.lsystems.silhouettes.motifs import fold_subtrees, unfold_call
from prodsys.evolution.lsystems.silhouettes.pruning import merge_edges, prune_branches
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette, get_silhouette
from prodsys.evolution.lsystems.silhouettes.skeleton import SkeletonGraph, trace_tree
from prodsys.evolution.lsystems.similarity import diagnose_similarity
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.image import Image
from prodsys.lsystems import LSystem

# The fitness is 1 - hypot(1 - score, _SIZE_PENALTY * sqrt(size)), so size matters more as the error
# vanishes: an easy picture gets a compact grammar, and an intricate one keeps its detail.
_SIZE_PENALTY = 0.003
_REFIT_FACTOR = 2  # fitting after a merge or a fold recovers about half of the error that it adds
_NICHE_SIZE_RATIO = 1.35
_MIN_NODE_COUNT = 6
_EDIT_PROBABILITIES = {"fold": 0.3, "unfold": 0.1, "split": 0.2, "add": 0.25, "simplify": 0.15}

# Steps of gradient descent.
_TRACING_STEPS = 15
_GREEDY_STEPS = 6  # between greedy edits
_EDIT_STEPS = 12  # after other edits
_OFFSPRING_STEPS = 20
_STEP_SIZES = [0.15, 0.3, 0.6]  # pixels; an offspring is fitted with one of these
_SMALL_NODE_COUNT = 40  # a model with fewer nodes gets proportionally larger steps

# Greedy simplification. The symbol cost is the error, in pixels, that removing a symbol may add.
_INITIAL_COST_FACTOR = 0.5  # times the estimated symbol cost
_MIN_ERROR = 0.01  # keeps the symbol cost of a perfect fit positive
_SYMBOLS_PER_NODE = 3  # approximately
_MAX_GREEDY_PASSES = 5
_CONVERGED_SIZE_RATIO = 0.97  # a pass that keeps a larger fraction of the nodes is the last
_GREEDY_FOLD_FACTOR = 1.5  # times the symbol cost, for folding similar subtrees into one rule
_NODES_PER_FOLD = 100
_MAX_YIELDED_SIZE_RATIO = 0.9  # relative to the previously yielded model

# Parent selection and mutation.
_ELITE_COUNT = 3
_ELITE_PROBABILITY = 0.4  # that a parent is one of those
_NODES_PER_EDIT = 15  # the maximum edit count of a mutation grows by one per this many nodes
_SYMBOL_COST_NOISE = 0.7  # sigma of the log-normal factor on a mutation's symbol cost


def trace_model(silhouette: Silhouette) -> Nodes:
    """Return the skeleton's tree, fitted to the silhouette."""
    color_labels = silhouette.color_errors[silhouette.graph.skeleton.pixels].argmin(axis=1)
    nodes = trace_tree(silhouette.graph, color_labels)
    return fit_colors(fit_geometry(nodes, silhouette, _TRACING_STEPS), silhouette)


def simplify_model(nodes: Nodes, silhouette: Silhouette, symbol_cost: float) -> Nodes:
    """Prune and merge, with short fits in between, until few nodes are worth removing."""
    for _ in range(_MAX_GREEDY_PASSES):
        node_count = len(nodes)
        nodes = prune_branches(nodes, silhouette, symbol_cost)
        nodes = merge_edges(nodes, silhouette, _REFIT_FACTOR * symbol_cost)
        nodes = fit_geometry(nodes, silhouette, _GREEDY_STEPS)
        if len(nodes) > _CONVERGED_SIZE_RATIO * node_count or is_past_deadline():
            break
    return nodes


def generate_simplifications(
    nodes: Nodes, silhouette: Silhouette, rng: Generator
) -> Iterator[Nodes]:
    """Yield ever smaller models, by greedy edits at a rising cost per symbol."""
    symbol_cost = _INITIAL_COST_FACTOR * estimate_symbol_cost(nodes, silhouette)
    node_count = math.inf
    while symbol_cost < silhouette.area and node_count > _MIN_NODE_COUNT:
        nodes = simplify_model(nodes, silhouette, symbol_cost)
        for _ in range(1 + len(nodes) // _NODES_PER_FOLD):
            if not is_past_deadline():
                nodes = fold_subtrees(nodes, silhouette, _GREEDY_FOLD_FACTOR * symbol_cost, rng)
        nodes = fit_colors(fit_geometry(nodes, silhouette, _EDIT_STEPS), silhouette)
        if len(nodes) < _MAX_YIELDED_SIZE_RATIO * node_count:
            node_count = len(nodes)
            yield nodes
        symbol_cost *= 2


def trace_silhouette(target: Image) -> list[LSystem]:
    """Return tracings of the picture from one greedy pass, largest first."""
    silhouette, systems = get_silhouette(target), []
    rng = np.random.default_rng(0)
    for nodes in generate_simplifications(trace_model(silhouette), silhouette, rng):
        systems.append(build_system(nodes, silhouette))
        if is_past_deadline():
            break
    return systems


def estimate_symbol_cost(nodes: Nodes, silhouette: Silhouette) -> float:
    """Return the marginal error of a symbol in pixels, assuming error ~ 1 / size."""
    return (
        silhouette.area
        * max(1 - score_model(nodes, silhouette), _MIN_ERROR)
        / (_SYMBOLS_PER_NODE * len(nodes))
    )


class SilhouetteSearch(Search[Nodes]):
    """Evolves models of all sizes at once, with one niche for each range of sizes.

    The first generation is a sequence of greedy simplifications of the skeleton. Mutation edits a
    model's structure, crossover exchanges branches, and every offspring is fitted to the picture.
    """

    island_count, migration_interval = 2, 2
    population_size = migrant_count = 40
    niche_capacity = 2
    offspring_count = 10
    crossover_probability = 0.2
    postprocessing_fraction = 0.08
    min_front_count = 8

    def __init__(self, problem: Problem, target: Image) -> None:
        super().__init__(problem)
        self.silhouette = get_silhouette(target)

    @cached_property
    def tracing(self) -> Nodes:
        """The unsimplified model, from which the first generation is made."""
        return trace_model(self.silhouette)

    def to_system(self, genome: Nodes) -> LSystem:
        return build_system(genome, self.silhouette)

    def from_system(self, system: Any) -> Nodes:
        """Trace the system's render, which preserves its shape but not its rules."""
        mask = self.silhouette.render_system(system)[..., 3] > 127
        if not mask.any():
            raise EvaluationError("the system draws nothing in the picture's frame")
        graph = SkeletonGraph(mask)
        nodes = trace_tree(graph, np.zeros(len(graph.points), np.int64))
        return fit_colors(nodes, self.silhouette)

    def to_json(self, genome: Nodes) -> Any:
        return [[depth, point.real, point.imag, *rest] for depth, point, *rest in genome.tolist()]

    def from_json(self, data: Any) -> Nodes:
        if isinstance(data, str):  # checkpoint format 1 stores every L-system as text
            return self.from_system(LSystem.from_document(Document.parse(data)))
        nodes = np.array([(depth, complex(x, y), *rest) for depth, x, y, *rest in data], NODE)
        check_model(nodes, len(self.silhouette.palette))
        return nodes

    def compute_size(self, genome: Nodes) -> int:
        return count_symbols(write_productions(genome, self.silhouette).values())

    def compute_niche(self, genome: Nodes) -> Hashable:
        return int(math.log(len(genome), _NICHE_SIZE_RATIO))

    def evaluate_fitness(self, genome: Nodes, seed: int) -> float:
        penalty = _SIZE_PENALTY * math.sqrt(self.compute_size(genome))
        return 1 - math.hypot(1 - score_model(genome, self.silhouette), penalty)

    def create_genome(self, rng: Generator) -> Nodes:
        symbol_cost = estimate_symbol_cost(self.tracing, self.silhouette) * 10 ** rng.uniform(0, 2)
        return simplify_model(self.tracing, self.silhouette, symbol_cost)

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterator[Nodes]:
        return generate_simplifications(self.tracing, self.silhouette, rng)

    def select_parents(
        self, ranked: Sequence[Individual[Nodes]], count: int, rng: Generator
    ) -> Sequence[Individual[Nodes]]:
        """Draw some parents from the best few, and the others from the whole front."""
        is_elite = rng.random(count) < _ELITE_PROBABILITY
        limits = np.where(is_elite, min(_ELITE_COUNT, len(ranked)), len(ranked))
        return [ranked[index] for index in rng.integers(limits)]

    def mutate(self, genome: Nodes, rng: Generator) -> Nodes:
        silhouette = self.silhouette
        symbol_cost = estimate_symbol_cost(genome, silhouette) * rng.lognormal(
            0, _SYMBOL_COST_NOISE
        )
        edit_count = int(rng.integers(1, 2 + len(genome) // _NODES_PER_EDIT))
        match rng.choice([*_EDIT_PROBABILITIES], p=[*_EDIT_PROBABILITIES.values()]):
            case "fold":
                return fold_subtrees(genome, silhouette, _REFIT_FACTOR * symbol_cost, rng)
            case "unfold":
                return unfold_call(genome, rng)
            case "split":
                genome = fit_geometry(split_edges(genome, rng, edit_count), silhouette, _EDIT_STEPS)
            case "add":
                genome = add_branches(genome, silhouette, rng, edit_count)
                genome = fit_geometry(genome, silhouette, _EDIT_STEPS)
        # "simplify" is this step alone; it also follows "split" and "add".
        genome = prune_branches(genome, silhouette, symbol_cost)
        return merge_edges(genome, silhouette, _REFIT_FACTOR * symbol_cost)

    def mate(self, genome: Nodes, other: Nodes, rng: Generator) -> Nodes:
        return graft_branch(genome, other, rng)

    def refine(self, genome: Nodes, rng: Generator) -> Nodes:
        step_size = rng.choice(_STEP_SIZES) * max(1, _SMALL_NODE_COUNT / len(genome))
        genome = fit_geometry(genome, self.silhouette, _OFFSPRING_STEPS, step_size)
        return fit_colors(genome, self.silhouette)

    def diagnose_result(self, genome: Nodes, score: Any) -> str | None:
        return super().diagnose_result(genome, score) or diagnose_similarity(score)

    def postprocess_front(
        self, front: Sequence[Individual[Nodes]], rng: Generator
    ) -> Sequence[Nodes]:
        """Keep the best of each niche, so that the front spans all sizes with few members."""
        best_by_niche = {
            self.compute_niche(individual.genome): individual.genome for individual in front[::-1]
        }
        return [*best_by_niche.values()][::-1]
