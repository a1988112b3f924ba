"""The ask-and-tell optimizer, on which `evolve` runs."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from numpy.random import Generator

from prodsys.core.errors import EvaluationError, ProdsysError, format_count, format_excerpt
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.core.validation import check_real
from prodsys.evolution.archives import GridArchive, compute_cell
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, Evaluator, to_objectives
from prodsys.evolution.executors import IslandExecutor
from prodsys.evolution.individuals import Individual, Population
from prodsys.evolution.islands import Island, IslandModel, Offspring
from prodsys.evolution.postprocessing import postprocess
from prodsys.evolution.problems import Frozen, Start, create_problem, create_search, resize_search
from prodsys.evolution.result import Candidate, Result
from prodsys.evolution.search import AnySystem, Search
from prodsys.evolution.selection import select_elites, select_pareto_front
from prodsys.evolution.state import RunState
from prodsys.evolution.targets.base import get_callable_name
from prodsys.evolution.toolboxes import create_toolbox, describe_operator, extract_custom_operators
from prodsys.evolution.variation import (
    DeapIndividual,
    GenomeOperators,
    Operator,
    SystemOperator,
    to_deap_individual,
)


class Optimizer:
    """An evolutionary run that the caller drives, one generation at a time.

    `ask` returns the systems of the next generation and `tell` takes their scores, which may come
    from anywhere: a simulation, an experiment or a person's ratings. A loop that tells a function's
    values goes through the same generations as `evolve` with that function and seed.

    Parameters
    ----------
    start : System, list of System, or type
        The systems to start from, or a kind such as `ps.IFS`.
    target : callable, optional
        A function of a system, or one of `ps.targets`. It selects the specialised search, and
        scores the systems when `tell` gets no scores.
    seed, frozen, toolbox, mutate, mate, select, refine : optional
        As in `evolve`.
    crossover_probability, archive, population, islands : optional
        As in `evolve`.

    Raises
    ------
    ProdsysError
        If an argument is invalid.

    Examples
    --------
    >>> import prodsys as ps
    >>> optimizer = Optimizer(ps.LSystem("A", ["A -> AB"], steps=1), seed=1)
    >>> for _ in range(10):
    ...     optimizer.tell([-abs(len(system.run()) - 5) for system in optimizer.ask()])
    >>> len(optimizer.get_result().best.run())
    5
    """

    def __init__(
        self,
        start: Start,
        target: Callable[[Any], Any] | None = None,
        *,
        seed: int | None = None,
        frozen: Frozen = None,
        toolbox: Any = None,
        mutate: Operator | None = None,
        mate: Operator | None = None,
        select: Operator | None = None,
        refine: Operator | bool | None = True,
        crossover_probability: float | None = None,
        archive: Any = None,
        population: int | None = None,
        islands: int | None = None,
    ) -> None:
        self._custom_operators = extract_custom_operators(toolbox)
        custom_refine = None if isinstance(refine, bool) else refine
        arguments = {"mutate": mutate, "mate": mate, "select": select, "refine": custom_refine}
        overrides = {name: operator for name, operator in arguments.items() if operator is not None}
        _check_operators(overrides, self._custom_operators, archive)
        self.operator_names = (
            dict.fromkeys(arguments, "default")
            | ({} if refine else {"refine": "none"})
            | {name: get_callable_name(operator) for name, operator in overrides.items()}
            | {name: describe_operator(item) for name, item in self._custom_operators.items()}
        )
        self.runs_user_code = bool(overrides or self._custom_operators) or archive is not None
        self.problem = create_problem(start, _raise_no_target if target is None else target, frozen)
        self.search = search = create_search(self.problem)
        resize_search(search, islands, population)
        if crossover_probability is not None:
            probability = check_real("crossover_probability", crossover_probability, 0, 1)
            search.crossover_probability = probability
            self.operator_names["crossover_probability"] = str(probability)
        elif self.operator_names["mate"] != "default":  # a search may have little use for its own
            search.crossover_probability = Search.crossover_probability
        if "select" in overrides:
            self._custom_operators["select"] = overrides.pop("select")
        self._genome_operators = self._adapt_operators(overrides, bool(refine))
        self.archive, self.executor = archive, IslandExecutor()
        self.start_run(resolve_seed(seed))

    def _adapt_operators(
        self, overrides: dict[str, Operator], refines: bool
    ) -> dict[str, Operator]:
        """Return the search's operators on genomes, with the user's operators in their place."""
        search = self.search
        operators: dict[str, Operator] = {
            "mutate": search.mutate,
            "mate": search.mate,
            "refine": search.refine if refines else _skip_refinement,
        }
        for name, operator in overrides.items():
            operators[name] = SystemOperator(name, operator, search, self.problem)
        if "mutate" in overrides:  # a search also mutates to initialize, and in place of crossover
            search.mutate = operators["mutate"]  # type: ignore[method-assign]
        return operators

    def start_run(self, seed: int) -> None:
        """Start an empty run with `seed` and the search's current sizes."""
        search, custom = self.search, self._custom_operators
        rng = create_generator(seed, 0)
        operators = GenomeOperators(Evaluator(search, seed), **self._genome_operators, rng=rng)  # type: ignore[arg-type]
        fitness_function: Operator | None = None
        cell_function = None
        if isinstance(self.archive, GridArchive):
            cell_function = partial(compute_cell, self.archive.axes)
            if not search.uses_exact_fitness:  # elites are reported without postprocessing
                fitness_function = search.evaluate_final_fitness
        if "evaluate" in custom:
            fitness_function = partial(_call_custom_evaluate, custom["evaluate"], operators)
        self.model = IslandModel(
            Evaluator(search, seed, fitness_function, cell_function),
            operators,
            create_toolbox(custom),
            has_custom_variation="mate" in custom or "mutate" in custom,
        )
        self.state = RunState(seed, [Island()] * search.island_count)
        self._has_external_scores = False
        self._asked_islands: Sequence[Island] | None = None
        self._batches: list[Offspring] = []

    @property
    def generation(self) -> int:
        """The number of generations told so far."""
        return self.state.generation

    def ask(self, *, evaluate: bool = False) -> Sequence[Any]:
        """Generate the next generation. Asking again before `tell` gives the same systems.

        Parameters
        ----------
        evaluate : bool
            Whether to score each system on the target as soon as it is generated, and to leave
            out those that fail. `evolve` does this, so that a deadline wastes no work.

        Returns
        -------
        sequence of System
            The offspring of all islands; the first call returns the initial population.
        """
        generation = self.generation + 1
        self._asked_islands = None
        islands = self.model.migrate(self.state.islands, generation)
        self._batches = [Offspring() for _ in islands]
        self.executor.generate(self.model, self._batches, islands, generation, evaluate)
        self._asked_islands = islands
        genomes = [genome for batch in self._batches for genome in _get_genomes(batch)]
        systems = _LazySystems(self.search, genomes)
        return systems if evaluate else list(systems)

    def tell(self, scores: Iterable[Any] | None = None) -> None:
        """Complete the generation that `ask` returned: select the survivors and log it.

        Parameters
        ----------
        scores : iterable of float or of tuple of float, optional
            One score per system, in order; higher is better. None or NaN fails a system. By
            default the target scores the systems.

        Raises
        ------
        ProdsysError
            If `ask` was not called, or `scores` has the wrong length or type. The generation can
            then be told again.
        """
        if self._asked_islands is None:
            raise ProdsysError("tell() needs a preceding call to ask()")
        batches = self._evaluate_batches() if scores is None else self._assign_scores(scores)
        islands = [
            self.model.accept_offspring(batches[index], island, index, self.generation + 1)
            for index, island in enumerate(self._asked_islands)
        ]
        self.state.record_generation(islands)
        self._has_external_scores |= scores is not None
        self._asked_islands, self._batches = None, []
        self.update_archive(individual for batch in batches for individual in batch.individuals)

    def _evaluate_batches(self) -> list[Offspring]:
        """Return copies of the batches in which the target has scored every genome."""
        evaluate = self.model.evaluator.evaluate
        return [
            self._score_genomes(
                Offspring([*batch.individuals], failures=[*batch.failures]),
                [partial(evaluate, genome) for genome in batch.unevaluated_genomes],
            )
            for batch in self._batches
        ]

    def _assign_scores(self, scores: Iterable[Any]) -> list[Offspring]:
        expected_count = sum(len(_get_genomes(batch)) for batch in self._batches)
        values = list(scores) if isinstance(scores, Iterable) else [scores]
        if len(values) != expected_count:
            raise ProdsysError(
                f"tell() needs {format_count(expected_count, 'score')}, one per system of ask(), "
                f"got {len(values)}"
            )
        remaining = iter(values)

        def create_individual(genome: Any, score: Any) -> Individual[Any]:
            objectives = to_objectives(math.nan if score is None else score)
            return self.model.evaluator.create_individual(genome, objectives)

        return [
            self._score_genomes(
                Offspring(failures=[*batch.failures]),
                [
                    partial(create_individual, genome, next(remaining))
                    for genome in _get_genomes(batch)
                ],
            )
            for batch in self._batches
        ]

    def _score_genomes(
        self, batch: Offspring, factories: Iterable[Callable[[], Individual[Any]]]
    ) -> Offspring:
        """Add the individual or the failure of each factory to `batch`."""
        with self.model.evaluator.sandbox():
            for create_individual in factories:
                try:
                    batch.individuals.append(create_individual())
                except CANDIDATE_ERRORS as error:
                    batch.failures.append(str(error))
        return batch

    def update_archive(self, newcomers: Iterable[Individual[Any]]) -> None:
        """Refill a `GridArchive` from the populations, or pass `newcomers` to a DEAP archive."""
        operators = self.model.operators
        if isinstance(self.archive, GridArchive):
            self.archive.clear()  # it mirrors the populations, which are what a checkpoint stores
            for elite in select_elites(self.state.population):
                copy = to_deap_individual(elite, operators)
                self.archive._insert(copy, elite.niche, elite.descriptors)
        elif self.archive is not None:
            self.archive.update([to_deap_individual(newcomer, operators) for newcomer in newcomers])

    def get_result(self) -> Result:
        """Return the best system so far; the run can continue afterwards.

        If the target gave all the scores, the front is refined, simplified and scored on new
        seeds, as in `evolve`. Otherwise it is returned as it was told.

        Returns
        -------
        Result
            The result, with `stopped_by` equal to "caller".

        Raises
        ------
        EvaluationError
            If no system has a score yet.
        """
        front = self.compute_front()
        if front and not self._has_external_scores:
            return self.create_result(postprocess(self.model.evaluator, front, 0), "caller")
        return self.create_result(front, "caller", is_postprocessed=False)

    def compute_front(self) -> Population:
        """Return the front, including the evaluated part of an unfinished generation."""
        unfinished = [individual for batch in self._batches for individual in batch.individuals]
        return self.state.compute_front(unfinished)

    def create_result(
        self, finalists: Population, stopped_by: str, is_postprocessed: bool = True
    ) -> Result:
        """Return the result whose best is `finalists[0]`."""
        state, to_result = self.state, self.search.to_result
        if not finalists:
            if not state.generation:
                raise EvaluationError("there is no result before the first call to tell()")
            cause = max(island.last_failure for island in state.islands)  # any that is not empty
            raise EvaluationError(f"all {state.failure_count:,} candidates failed, as in: {cause}")
        best, warning = finalists[0], None
        if is_postprocessed:
            warning = self.search.diagnose_result(best.genome, best.score)
        elif not (self._has_external_scores or self.model.evaluator.is_exact):
            warning = "the run stopped before its final evaluation, so the score is an estimate"
        return Result(
            best=to_result(best.genome),
            score=best.score,
            front=[
                Candidate(to_result(individual.genome), individual.score, individual.size)
                for individual in select_pareto_front(finalists)
            ],
            history=state.to_logbook(),
            seed=state.seed,
            generations=state.generation,
            evaluations=state.evaluation_count,
            failures=state.failure_count,
            stopped_by=stopped_by,
            target=self.search.problem.target,
            improvements=[
                (number, to_result(individual.genome)) for number, individual in state.improvements
            ],
            warning=warning,
            archive=self.archive,
        )


class _LazySystems(Sequence[AnySystem]):
    """Decodes genomes on access, because `evolve` never reads the systems that it asks for."""

    def __init__(self, search: Search[Any], genomes: list[Any]) -> None:
        self._search, self._genomes = search, genomes

    def __len__(self) -> int:
        return len(self._genomes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(self._search.to_system, self._genomes[index]))
        return self._search.to_system(self._genomes[index])


def _get_genomes(batch: Offspring) -> list[Any]:
    return batch.unevaluated_genomes or [individual.genome for individual in batch.individuals]


def _check_operators(
    overrides: dict[str, Any], toolbox_operators: dict[str, Operator], archive: Any
) -> None:
    for name, operator in overrides.items():
        if not callable(operator):
            raise ProdsysError(f"{name} must be a function, got {format_excerpt(operator)}")
        if name in toolbox_operators:
            raise ProdsysError(f"{name} is given both as an argument and in toolbox")
    if isinstance(archive, GridArchive):
        if "select" in overrides or "select" in toolbox_operators:
            raise ProdsysError(
                "select cannot be combined with a GridArchive, which selects the survivors; "
                "remove it, or call toolbox.unregister('select')"
            )
    elif archive is not None and not (hasattr(archive, "update") and hasattr(archive, "insert")):
        raise ProdsysError(
            "archive must be a GridArchive, or a DEAP HallOfFame or ParetoFront, "
            f"got {format_excerpt(archive)}"
        )


def _call_custom_evaluate(
    evaluate: Operator, operators: GenomeOperators, genome: Any, _seed: int
) -> Any:
    return evaluate(DeapIndividual(operators, genome))


def _skip_refinement(genome: Any, _rng: Generator) -> Any:
    return genome


def _raise_no_target(_system: AnySystem) -> float:
    raise ProdsysError("an Optimizer without a target needs scores: call tell(scores)")
