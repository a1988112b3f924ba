"""The individual that DEAP's operators see, and the genome operators behind it."""

from collections.abc import Callable, MutableSequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from numpy.random import Generator

from prodsys.core.errors import EvaluationError, ProdsysError, format_excerpt
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, Evaluator
from prodsys.evolution.individuals import Fitness, Individual, Objectives, to_score
from prodsys.evolution.search import AnySystem, Problem, Search

Operator = Callable[..., Any]  # of one or two genomes (or systems), and then a generator

_MAX_ATTEMPTS = 100


@dataclass
class GenomeOperators:
    """The operators on genomes, with the generator that they draw from.

    `is_standalone` is true in a user's own DEAP loop, which has no refinement step and cannot
    count a failure: there each operator refines its child, and is retried until it succeeds.
    """

    evaluator: Evaluator
    mutate: Operator
    mate: Operator
    refine: Operator
    rng: Generator
    is_standalone: bool = False
    objective_count: int = 1  # of the last successful evaluation

    def apply(self, operator: Operator, *genomes: Any) -> Any:
        """Return the genome that `operator` makes from `genomes`."""
        if not self.is_standalone:
            return operator(*genomes, self.rng)
        with self.evaluator.sandbox():
            for _ in range(_MAX_ATTEMPTS - 1):
                with suppress(*CANDIDATE_ERRORS):
                    return self.refine(operator(*genomes, self.rng), self.rng)
            return self.refine(operator(*genomes, self.rng), self.rng)


class DeapIndividual(MutableSequence[Any]):
    """A system as a mutable sequence of genes with a DEAP `fitness`.

    Genes are encoded on first access and decoded when the system is next needed. If edited genes
    do not form a valid system, the individual reverts to its last valid one.

    Attributes
    ----------
    fitness : deap.base.Fitness
        Any number of objectives, all maximised.
    """

    def __init__(
        self, operators: GenomeOperators, genome: Any, objectives: Objectives = ()
    ) -> None:
        self.operators, self.fitness = operators, Fitness(objectives)
        self.genome = genome

    @property
    def search(self) -> Search[Any]:
        """The search that defines the genome."""
        return self.operators.evaluator.search

    @property
    def genome(self) -> Any:
        """The search's own representation of the system."""
        if self._is_edited:
            genome = self._genome
            if "rules" not in self.search.problem.frozen_settings:
                with suppress(ProdsysError, ArithmeticError):
                    genome = self.search.from_genes(self._get_genes(), genome)
            self.genome = genome
        return self._genome

    @genome.setter
    def genome(self, genome: Any) -> None:
        self._genome, self._is_edited = genome, False
        self._genes: list[Any] | None = None

    @property
    def system(self) -> AnySystem:
        """The system that the genes encode."""
        return self.search.to_system(self.genome)

    @property
    def size(self) -> int:
        """The number of rules or symbols, as in `Result.front`."""
        return self.search.compute_size(self.genome)

    @property
    def score(self) -> Any:
        """The fitness as a number, or as a tuple if there are several objectives."""
        return to_score(self.fitness.wvalues)

    def _get_genes(self) -> list[Any]:
        if self._genes is None:
            self._genes = self.search.to_genes(self._genome)
        return self._genes

    def __len__(self) -> int:
        return len(self._get_genes())

    def __getitem__(self, index: Any) -> Any:
        return self._get_genes()[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._get_genes()[index] = value
        self._is_edited = True

    def __delitem__(self, index: Any) -> None:
        del self._get_genes()[index]
        self._is_edited = True

    def insert(self, index: int, value: Any) -> None:
        """Insert the gene `value` before `index`."""
        self[index:index] = [value]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = memo[id(self)] = type(self)(self.operators, self.genome, self.fitness.wvalues)
        # DEAP's tools add attributes, such as `history_index` and `strategy`.
        for name in vars(self).keys() - vars(clone).keys():
            setattr(clone, name, deepcopy(getattr(self, name), memo))
        return clone

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeapIndividual) and self.system == other.system

    def __hash__(self) -> int:
        return hash(self.system)

    def __repr__(self) -> str:
        return f"<DeapIndividual of {self.system!r} with fitness {self.fitness}>"


def to_deap_individual(individual: Individual[Any], operators: GenomeOperators) -> DeapIndividual:
    """Return a mutable copy of an evaluated individual."""
    return DeapIndividual(operators, individual.genome, individual.fitness.wvalues)


@dataclass
class SystemOperator:
    """Adapts a user's operator on systems to genomes, and enforces the frozen parts."""

    name: str
    operator: Operator
    search: Search[Any]
    problem: Problem  # as the user stated it; a search may freeze more

    def __call__(self, *arguments: Any) -> Any:
        *genomes, rng = arguments
        child = self.operator(*map(self.search.to_system, genomes), rng)
        child = child[0] if type(child) is tuple and child else child  # DEAP's convention
        if not isinstance(child, self.problem.kind):
            raise ProdsysError(
                f"{self.name} must return a {self.problem.kind.__name__}, "
                f"got {format_excerpt(child)}"
            )
        genome = self.search.from_system(child)
        if part := find_changed_frozen_part(self.problem, self.search.to_system(genome)):
            raise EvaluationError(f"{self.name} changed the frozen {part}")
        return genome


def find_changed_frozen_part(problem: Problem, system: AnySystem) -> str | None:
    """Return a description of a frozen part of `problem.start` that differs in `system`."""
    for rule in problem.get_frozen_rules().values():
        if rule not in system.rules:
            return f"rule {format_excerpt(rule)}"
    if problem.start is None or not problem.frozen_settings:
        return None
    expected, actual = _get_parts(problem.start), _get_parts(system)
    for name in sorted(problem.frozen_settings):
        if expected.get(name) != actual.get(name):
            return f"part {name!r}"
    return None


def _get_parts(system: AnySystem) -> dict[str, Any]:
    """Return the value of every part that can be frozen by name."""
    constants = dict(getattr(system, "constants", {}))
    parts = {"rules": system.rules, "constants": constants, "steps": system.steps}
    named = {name.lower(): value for name, value in constants.items()}
    return dict(system.to_document().settings) | named | parts
