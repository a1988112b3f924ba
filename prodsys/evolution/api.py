"""`evolve`: an optimizer's ask-and-tell loop, with budgets, workers and checkpoints."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.executors import limit_threads, resolve_worker_count
from prodsys.core.files import PathLike
from prodsys.core.interrupts import allow_interrupts, defer_interrupts
from prodsys.evolution.budget import Budget, Clock, create_budget, is_past_deadline, start_clock
from prodsys.evolution.checkpoint import Checkpoint
from prodsys.evolution.evaluation import CANDIDATE_ERRORS
from prodsys.evolution.executors import open_island_executor
from prodsys.evolution.optimizer import Optimizer
from prodsys.evolution.postprocessing import postprocess
from prodsys.evolution.problems import Frozen, Start
from prodsys.evolution.result import Result
from prodsys.evolution.targets.base import format_score
from prodsys.evolution.variation import Operator

_MAX_FAILED_GENERATIONS = 20  # without one valid candidate
_INTERRUPTED_POSTPROCESSING_SECONDS = 1.0
_FINAL_EVALUATION_FRACTION = 0.04  # of a budget in seconds, allowed past its end


class Generation(NamedTuple):
    """The argument of `evolve`'s callback.

    Attributes
    ----------
    number : int
        The generation, counted from 1.
    best : System
        The best system so far, before postprocessing.
    score : float or tuple of float
        Its fitness in the search.
    evaluations, failures : int
        Totals so far.
    """

    number: int
    best: Any
    score: Any
    evaluations: int
    failures: int


def evolve(
    start: Start,
    target: Callable[[Any], Any],
    *,
    seconds: float | None = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seed: int | None = None,
    frozen: Frozen = None,
    toolbox: Any = None,
    mutate: Operator | None = None,
    mate: Operator | None = None,
    select: Operator | None = None,
    refine: Operator | bool | None = True,
    crossover_probability: float | None = None,
    archive: Any = None,
    callback: Callable[[Generation], object] | None = None,
    cancel: threading.Event | None = None,
    population: int | None = None,
    islands: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
) -> Result:
    """Evolve the rules that maximise a target's score.

    The run ends when the first budget is spent, when no better score is possible, or when it is
    stopped by `callback`, `cancel` or Ctrl-C. It then returns the best system so far.

    Parameters
    ----------
    start : System, list of System, or type
        The systems to start from, all of one kind, or a kind such as `ps.IFS`. An earlier
        `Result.front`, a DEAP population or a hall of fame counts as a list of its systems.
    target : callable
        One of `ps.targets`, or a function from a system to a number or a tuple of objectives.
    seconds : float, optional
        Wall time, including postprocessing and excluding compilation. 30 if no budget is given.
    generations : int, optional
        The number of generations; the first is the initial population.
    evaluations : int, optional
        The exact number of candidates that the search evaluates; postprocessing adds more.
    seed : int, optional
        By default the checkpoint's seed, or a random one.
    frozen : int, str, Rule or iterable of these, optional
        Parts of the first start that stay unchanged: rules by index or as text, settings by name,
        or "rules" for the whole rule set.
    toolbox : deap.base.Toolbox, optional
        Its `mate`, `mutate`, `select` and `evaluate` replace the built-in operators. They get
        DEAP individuals, as from `prodsys.evolution.toolbox`.
    mutate : callable, optional
        `mutate(system, rng)` returns a child; `rng` is a NumPy generator.
    mate : callable, optional
        `mate(system, other, rng)` returns a child.
    select : callable, optional
        A DEAP selection `select(individuals, count)`, which chooses the survivors among parents
        and offspring. Parents are then drawn uniformly.
    refine : callable, bool or None
        `refine(system, rng)` improves each child locally. True is the built-in local search, and
        False or None turns it off.
    crossover_probability : float, optional
        The fraction of offspring from crossover; the others come from mutation. By default it
        suits the target, and is 0.3 with a custom `mate`.
    archive : GridArchive, deap.tools.HallOfFame or deap.tools.ParetoFront, optional
        A `GridArchive` makes the run MAP-Elites. A DEAP archive is updated with all offspring.
    callback : callable, optional
        Called with a `Generation` after each one. Returning True stops the run.
    cancel : threading.Event, optional
        Setting it, from any thread, stops the run after the current candidates.
    population, islands : int, optional
        The size of each population, and their number. The defaults suit the target.
    workers : int, optional
        The number of threads. By default all cores, but user-supplied functions are called from
        one thread at a time.
    scheduler : str, optional
        The address of a Dask scheduler on which to run the islands.
    checkpoint : path-like, optional
        A JSON file in which the run is stored, and from which the same call resumes it.

    Returns
    -------
    Result
        The best system, its score, the front and the history.

    Raises
    ------
    ProdsysError
        If an argument is invalid, the checkpoint belongs to another run, or the cluster fails.
    EvaluationError
        If every candidate fails. Any other error from the target propagates, with the best so far
        as its `result` attribute.
    """
    budget = create_budget(seconds, generations, evaluations)
    if callback is not None and not callable(callback):
        raise ProdsysError(f"callback must be a function, got {format_excerpt(callback)}")
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise ProdsysError(f"cancel must be a threading.Event, got {format_excerpt(cancel)}")
    if target is None:
        raise ProdsysError("target must be a function of a system or one of ps.targets, got None")
    with defer_interrupts(), start_clock(budget.seconds, cancel) as clock, limit_threads(workers):
        with allow_interrupts():
            optimizer = Optimizer(
                start,
                target,
                seed=seed,
                frozen=frozen,
                toolbox=toolbox,
                mutate=mutate,
                mate=mate,
                select=select,
                refine=refine,
                crossover_probability=crossover_probability,
                archive=archive,
                population=population,
                islands=islands,
            )
            store = None if checkpoint is None else Checkpoint(checkpoint, optimizer)
            if store and store.restore(seed=seed, islands=islands, population=population):
                progress.show_notice(
                    f"resuming {checkpoint} after generation {optimizer.generation}"
                )
        if seed is None:
            progress.show_notice(f"seed: {optimizer.state.seed}")
        is_thread_safe = optimizer.problem.target.is_thread_safe and not optimizer.runs_user_code
        thread_count = resolve_worker_count() if workers or is_thread_safe else 1
        return _Runner(optimizer, budget, clock, store, callback).run(thread_count, scheduler)


@dataclass
class _Runner:
    """Drives an optimizer until there is a reason to stop, and then postprocesses its front."""

    optimizer: Optimizer
    budget: Budget
    clock: Clock
    checkpoint: Checkpoint | None
    callback: Callable[[Generation], object] | None

    def __post_init__(self) -> None:
        self.search, self.state = self.optimizer.search, self.optimizer.state
        self.evaluator = self.optimizer.model.evaluator
        self.optimizer.model.max_evaluations = self.budget.evaluations
        self.resumed_seconds = self.state.elapsed_seconds

    def run(self, thread_count: int, scheduler: str | None) -> Result:
        """Return the result; an error gets the best so far as its `result`."""
        try:
            return self._postprocess(self._search(thread_count, scheduler))
        except Exception as error:
            if front := self.optimizer.compute_front():
                result = self.optimizer.create_result(front, "error", is_postprocessed=False)
                error.result = result  # type: ignore[attr-defined]
                error.add_note(f"The best so far is this error's `result.best`:\n{result.best}")
            raise

    def _search(self, thread_count: int, scheduler: str | None) -> str:
        """Run generations, and return the reason for stopping."""
        search_seconds = self.budget.seconds * (1 - self.search.postprocessing_fraction)
        self.clock.deadline = search_seconds - self.resumed_seconds
        thread_count = min(thread_count, self.search.island_count)
        executor = open_island_executor(
            thread_count, scheduler, self.clock, self.budget.generations
        )
        try:
            with allow_interrupts(), executor as self.optimizer.executor:
                return self._run_generations()
        except KeyboardInterrupt:
            if not self.optimizer.compute_front():
                raise
            return "interrupt"
        finally:
            if self.checkpoint:
                self.checkpoint.write()

    def _run_generations(self) -> str:
        optimizer, state = self.optimizer, self.state
        reported_fraction = 0.0
        needs_warm_up = not self.evaluator.is_exact and self.budget.seconds < math.inf
        with progress.track_task("Evolving", 1) as advance:
            while not (reason := self._get_stop_reason()):
                optimizer.ask(evaluate=True)
                if self.clock.is_cancelled():
                    return "cancel"  # untold, so that a resumed run repeats the whole generation
                with defer_interrupts():
                    optimizer.tell()
                    state.elapsed_seconds = self.resumed_seconds + self.clock.get_elapsed_seconds()
                    if self.checkpoint:
                        self.checkpoint.write_if_due()
                if (best := state.best) is None:
                    continue
                if self._call_callback(best.genome, best.score):
                    return "callback"
                used = (state.elapsed_seconds, state.generation, state.evaluation_count)
                fraction = max(item / limit for item, limit in zip(used, self.budget, strict=True))
                status = f"best {format_score(best.score)}, size {best.size}"
                advance(fraction - reported_fraction, status)
                reported_fraction = fraction
                if needs_warm_up:  # so that the target's first-use cost falls within the budget
                    needs_warm_up = False
                    with suppress(*CANDIDATE_ERRORS), self.evaluator.sandbox():
                        self.search.evaluate_final_fitness(best.genome, 0)
        return reason

    def _call_callback(self, genome: Any, score: Any) -> bool:
        """Return whether the callback asks to stop."""
        if self.callback is None:
            return False
        state, system = self.state, self.search.to_result(genome)
        answer = self.callback(
            Generation(state.generation, system, score, state.evaluation_count, state.failure_count)
        )
        return answer is True or answer is np.True_

    def _get_stop_reason(self) -> str | None:
        state = self.state
        if not state.generation:
            return None
        if self._is_solved():
            return "solved"
        if state.best is None and state.generation >= _MAX_FAILED_GENERATIONS:
            return "failures"
        if state.generation >= self.budget.generations:
            return "generations"
        if state.evaluation_count >= self.budget.evaluations:
            return "evaluations"
        if self.clock.is_cancelled():
            return "cancel"
        is_late = is_past_deadline() and not self.optimizer.executor.has_prefetched_generations()
        return "seconds" if is_late else None

    def _is_solved(self) -> bool:
        has_own_fitness = "evaluate" in self.optimizer.operator_names
        if not self.state.improvements or self.optimizer.model.is_map_elites or has_own_fitness:
            return False
        generation, best = self.state.improvements[-1]
        is_stagnant = self.state.generation - generation >= self.search.max_stagnant_generations
        return is_stagnant and not best.is_multi_objective and self.search.is_solved(best)

    def _postprocess(self, reason: str) -> Result:
        """Postprocess in full; after an interrupt, briefly; after a second one, not at all."""
        create_result, front = self.optimizer.create_result, self.optimizer.compute_front()
        if front and reason not in ("interrupt", "cancel"):
            seconds = self.budget.seconds
            remaining = seconds - self.resumed_seconds - self.clock.get_elapsed_seconds()
            if self.resumed_seconds:
                remaining = max(remaining, seconds * self.search.postprocessing_fraction)
            grace_seconds = 0 if seconds == math.inf else seconds * _FINAL_EVALUATION_FRACTION
            clock = start_clock(remaining, self.clock.cancel)
            with suppress(KeyboardInterrupt), allow_interrupts(), clock:
                return create_result(postprocess(self.evaluator, front, grace_seconds), reason)
            reason = "interrupt"
        with suppress(KeyboardInterrupt), allow_interrupts() as interrupts:
            if front and len(interrupts.signals) < 2:
                with start_clock(_INTERRUPTED_POSTPROCESSING_SECONDS):
                    return create_result(postprocess(self.evaluator, front, 0), reason)
        return create_result(front, reason, is_postprocessed=False)
