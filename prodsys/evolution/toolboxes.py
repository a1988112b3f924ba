"""DEAP toolboxes: the one that a run uses, and the one for a user's own loop."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from deap import base, tools

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.evolution.crossover import mate_individuals
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, Evaluator
from prodsys.evolution.individuals import Objectives
from prodsys.evolution.mutation import mutate_individual
from prodsys.evolution.problems import Frozen, Start, create_problem, create_search
from prodsys.evolution.targets.base import get_callable_name
from prodsys.evolution.variation import DeapIndividual, GenomeOperators, Operator


def toolbox(
    start: Start, target: Callable[[Any], Any], *, frozen: Frozen = None, seed: int | None = None
) -> Any:
    """Create a DEAP toolbox with the operators that `evolve` would use.

    It works with `eaSimple`, `eaMuPlusLambda`, `varAnd` and the other DEAP algorithms. An
    individual is a mutable sequence of genes, so DEAP's stock operators can be registered in place
    of the built-in ones. The built-in `individual`, `mutate` and `mate` refine their results.

    Parameters
    ----------
    start : System, list of System, or type
        The systems to start from, or a kind such as `ps.IFS`.
    target : callable
        A function of a system, or one of `ps.targets`.
    frozen : int, str, Rule or iterable of these, optional
        Parts of the start that stay unchanged, as in `evolve`.
    seed : int, optional
        Seeds the built-in operators. DEAP's own follow `random.seed`.

    Returns
    -------
    deap.base.Toolbox
        With `individual()`, `population(n)`, `mutate`, `mate`, `select`, `evaluate` (minus
        infinity for a failed candidate) and `system(individual)`.

    Raises
    ------
    ProdsysError
        If an argument is invalid.
    """
    search, seed = create_search(create_problem(start, target, frozen)), resolve_seed(seed)
    operators = GenomeOperators(
        Evaluator(search, seed),
        search.mutate,
        search.mate,
        search.refine,
        create_generator(seed, 0),
        is_standalone=True,
        objective_count=len(search.problem.target.objective_names) or 1,
    )
    exported = create_toolbox({})
    exported.register("individual", _create_individual, operators)
    exported.register("population", tools.initRepeat, list, exported.individual)
    exported.register("select", tools.selTournament, tournsize=search.tournament_size)
    exported.register("system", attrgetter("system"))
    return exported


def _create_individual(operators: GenomeOperators) -> DeapIndividual:
    return DeapIndividual(operators, operators.apply(operators.evaluator.search.create_genome))


def _evaluate_individual(individual: DeapIndividual) -> Objectives:
    operators = individual.operators
    try:
        with operators.evaluator.sandbox():
            objectives: Objectives = operators.evaluator.evaluate(individual.genome).fitness.wvalues
    except CANDIDATE_ERRORS:
        return (-math.inf,) * operators.objective_count
    operators.objective_count = len(objectives)
    return objectives


_BUILT_IN_OPERATORS: dict[str, Operator] = {
    "mutate": mutate_individual,
    "mate": mate_individuals,
    "evaluate": _evaluate_individual,
}


def create_toolbox(custom_operators: dict[str, Operator]) -> Any:
    """Return a toolbox of the built-in operators, overridden by `custom_operators`."""
    result = base.Toolbox()
    for name, operator in (_BUILT_IN_OPERATORS | custom_operators).items():
        result.register(name, operator)
    return result


def extract_custom_operators(user_toolbox: Any) -> dict[str, Operator]:
    """Return the operators of a user's toolbox that differ from the built-in ones."""
    if user_toolbox is None:
        return {}
    if not isinstance(user_toolbox, base.Toolbox):
        raise ProdsysError(
            f"toolbox must be a deap.base.Toolbox, got {format_excerpt(user_toolbox)}"
        )
    registered = {
        name: getattr(user_toolbox, name)
        for name in (*_BUILT_IN_OPERATORS, "select")
        if hasattr(user_toolbox, name)
    }
    if not registered:
        raise ProdsysError("toolbox must register at least one of mate, mutate, select, evaluate")
    return {
        name: operator
        for name, operator in registered.items()
        if getattr(operator, "func", operator) is not _BUILT_IN_OPERATORS.get(name)
    }


def describe_operator(operator: Operator) -> str:
    """Return a registered operator's name and scalar keywords, to identify it in a checkpoint."""
    keywords = sorted(getattr(operator, "keywords", {}).items())
    arguments = [
        f"{key}={value}" for key, value in keywords if isinstance(value, int | float | str)
    ]
    return f"{get_callable_name(getattr(operator, 'func', operator))}({', '.join(arguments)})"
