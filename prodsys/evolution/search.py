"""The interface between the optimizer and one genome representation."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple

from numpy.random import Generator

from prodsys.core.rules import Rule
from prodsys.core.systems import System
from prodsys.evolution.genes import decode_genes, encode_genes
from prodsys.evolution.individuals import Genome, Individual
from prodsys.evolution.selection import select_tournament
from prodsys.evolution.targets.base import Score, Target

AnySystem = System[Any, Any, Any]


class Problem(NamedTuple):
    """What to evolve, toward which target, and which parts must not change."""

    kind: type[AnySystem]
    target: Target
    start: AnySystem | None = None
    frozen_rules: frozenset[int] = frozenset()  # indices into `start.rules`
    frozen_settings: frozenset[str] = frozenset()  # such as "angle"; "rules" also forbids new rules
    other_starts: tuple[AnySystem, ...] = ()  # each has the frozen parts of `start`

    @property
    def starts(self) -> tuple[AnySystem, ...]:
        """All starting systems; empty if the search starts from a kind."""
        return () if self.start is None else (self.start, *self.other_starts)

    def get_frozen_rules(self) -> dict[int, Rule[Any, Any]]:
        """Return the frozen rules by their index in `start`, in increasing order."""
        rules = () if self.start is None else self.start.rules
        return {index: rules[index] for index in sorted(self.frozen_rules)}


class Search(ABC, Generic[Genome]):
    """The genome representation, operators and parameters for one `Problem`.

    A genome is a small immutable value. Threads share a search and Dask pickles it, so its only
    mutable state is caches of pure functions, and it draws only from the `rng` that it is given.
    Any method may raise one of `evaluation.CANDIDATE_ERRORS` to fail its candidate. Long methods
    poll `budget.is_past_deadline()`.

    Each island runs a (mu + lambda) scheme: an offspring comes from `mate` or `mutate` and then
    `refine`, and competes with the parents for a slot in its niche.

    Attributes
    ----------
    island_count : int
        The number of populations, independent of the number of workers.
    population_size : int
        The maximum per island. The best of every niche survives before the second of any.
    niche_capacity : int
        The maximum number of individuals per niche and island.
    offspring_count : int
        Offspring per island and generation.
    crossover_probability : float
        The fraction of offspring from `mate`; the others come from `mutate`.
    tournament_size : int
        Used by the default `select_parents`.
    migration_interval : int
        Generations between migrations.
    migrant_count : int
        Individuals sent to the next island of the ring. If it is at least `population_size`, the
        islands merge into one shared population.
    max_stagnant_generations : int
        Generations without improvement after `is_solved`, spent looking for a smaller genome.
    postprocessing_fraction : float
        The fraction of a budget in seconds that is reserved for `postprocess_front`.
    min_front_count : int
        How many results of `postprocess_front`, evenly spaced by size, get their final fitness
        even after the deadline. The first result always does.
    uses_exact_fitness : bool
        Whether `evaluate_fitness` is the target's score, as opposed to a surrogate.
    freezable_settings : tuple of str
        The names allowed in `Problem.frozen_settings`, besides "rules".
    """

    island_count = 4
    population_size = 24
    niche_capacity = 8
    offspring_count = 12
    crossover_probability = 0.3
    tournament_size = 3
    migration_interval = 5
    migrant_count = 4
    max_stagnant_generations = 0
    postprocessing_fraction = 0.04
    min_front_count = 0
    uses_exact_fitness = False
    freezable_settings: tuple[str, ...] = ()

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    # Representation

    @abstractmethod
    def to_system(self, genome: Genome) -> AnySystem:
        """Decode a genome."""

    def to_result(self, genome: Genome) -> AnySystem:
        """Decode a genome for the user, without data that only variation needs."""
        return self.to_system(genome)

    @abstractmethod
    def from_system(self, system: AnySystem) -> Genome:
        """Encode any system of the problem's kind, or raise EvaluationError."""

    @abstractmethod
    def to_json(self, genome: Genome) -> Any:
        """Return lists, strings and numbers from which `from_json` restores the genome exactly."""

    @abstractmethod
    def from_json(self, data: Any) -> Genome:
        """Restore a genome from untrusted data; raise ValueError if it is unsafe for a kernel."""

    def to_genes(self, genome: Genome) -> list[Any]:
        """Return the flat sequence that DEAP's stock operators edit, without the frozen rules."""
        return encode_genes(self.to_system(genome), self.problem.get_frozen_rules())

    def from_genes(self, genes: Sequence[Any], parent: Genome) -> Genome:
        """Return `parent` with its genes replaced by `genes`."""
        frozen_rules = self.problem.get_frozen_rules()
        return self.from_system(decode_genes(genes, self.to_system(parent), frozen_rules))

    @abstractmethod
    def compute_size(self, genome: Genome) -> int:
        """Return the complexity that the front trades against the score, in rules or symbols."""

    # Variation

    @abstractmethod
    def create_genome(self, rng: Generator) -> Genome:
        """Return a random genome that contains the frozen parts."""

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[Genome]:
        """Return an island's first generation, which is consumed lazily until the deadline.

        The optimizer refines each genome, and adds the starts themselves unrefined.
        """
        return (self.create_genome(rng) for _ in range(self.population_size))

    def create_immigrants(
        self, ranked: Sequence[Individual[Genome]], generation: int, rng: Generator
    ) -> Iterable[Genome]:
        """Return parentless genomes to add to the first island, whose population is `ranked`.

        The optimizer calls this in every generation after the first, and refines each genome.
        """
        return ()

    @abstractmethod
    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        """Return a mutant of `genome`."""

    @abstractmethod
    def mate(self, genome: Genome, other: Genome, rng: Generator) -> Genome:
        """Return one child of two genomes."""

    def refine(self, genome: Genome, rng: Generator) -> Genome:
        """Apply Lamarckian local search to a new genome."""
        return genome

    # Evaluation and selection

    @abstractmethod
    def evaluate_fitness(self, genome: Genome, seed: int) -> Score:
        """Return the fitness to maximise. All candidates of a run get the same `seed`."""

    def is_stochastic(self, genome: Genome) -> bool:
        """Return whether the score depends on the seed, so that a mean should be reported."""
        return False

    def compute_niche(self, genome: Genome) -> Hashable:
        """Return the key of the niche in which the genome competes."""
        return self.compute_size(genome)

    def are_similar(self, first: Individual[Genome], second: Individual[Genome]) -> bool:
        """Return whether two members of a niche are near-duplicates; only the better survives."""
        return first.fitness.wvalues == second.fitness.wvalues

    def select_parents(
        self, ranked: Sequence[Individual[Genome]], count: int, rng: Generator
    ) -> Sequence[Individual[Genome]]:
        """Draw `count` parents, with replacement, from a population that is sorted best first."""
        return select_tournament(ranked, count, self.tournament_size)

    def is_solved(self, best: Individual[Genome]) -> bool:
        """Return whether no better score is possible, which ends the run early."""
        max_score = self.problem.target.max_score
        return max_score is not None and best.fitness.wvalues[0] >= max_score

    # Postprocessing

    def postprocess_front(
        self, front: Sequence[Individual[Genome]], rng: Generator
    ) -> Sequence[Genome]:
        """Refine and simplify the score-against-size front, which is sorted best first.

        The first genome returned is the run's best. All get their final fitness, and the
        non-dominated ones become `Result.front`; they need not come from `front`.
        """
        return [individual.genome for individual in front]

    def evaluate_final_fitness(self, genome: Genome, seed: int) -> Score:
        """Return the score to report. Unseeded runs of the system derive their seed from `seed`."""
        return self.problem.target(self.to_system(genome))

    def diagnose_result(self, genome: Genome, score: Any) -> str | None:
        """Return `Result.warning`: one sentence if the best genome is a poor fit, else None."""
        return self.problem.target.diagnose_result(self.to_system(genome), score)
