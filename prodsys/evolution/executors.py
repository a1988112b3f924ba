"""Where the islands' offspring are generated: in this thread, in a thread pool or on Dask."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from prodsys.core.errors import ProdsysError
from prodsys.core.executors import limit_threads, open_executor
from prodsys.core.interrupts import allow_interrupts
from prodsys.evolution.budget import Clock, get_remaining_seconds, is_past_deadline, start_clock
from prodsys.evolution.islands import Island, IslandModel, Offspring

_POLL_SECONDS = 0.1
_CLUSTER_TIMEOUT_SECONDS = 20  # past the deadline; a worker may be compiling


class IslandExecutor:
    """Generates the offspring of each island in turn, in the calling thread."""

    def generate(
        self,
        model: IslandModel,
        batches: list[Offspring],
        islands: Sequence[Island],
        generation: int,
        evaluate: bool,
    ) -> None:
        """Fill `batches`, one per island. After an error they hold the finished candidates."""
        for index, island in enumerate(islands):
            model.generate_offspring(batches[index], island, index, generation, evaluate)

    def has_prefetched_generations(self) -> bool:
        """Return whether the next generation is already computed, and so costs no time."""
        return False


@dataclass
class _ThreadExecutor(IslandExecutor):
    pool: futures.Executor
    clock: Clock

    def generate(
        self,
        model: IslandModel,
        batches: list[Offspring],
        islands: Sequence[Island],
        generation: int,
        evaluate: bool,
    ) -> None:
        generate = model.generate_offspring
        try:
            jobs = [
                self.pool.submit(generate, batches[index], island, index, generation, evaluate)
                for index, island in enumerate(islands)
            ]
            for job in futures.as_completed(jobs):
                job.result()
        except BaseException:
            self.clock.deadline = -math.inf  # the other threads stop after their current candidate
            raise


class _EpochError(Exception):
    """Carries a worker's finished batches along with the error that is its `__cause__`."""


def _run_epoch(
    model: IslandModel, island: Island, island_index: int, generations: range, seconds: float
) -> tuple[list[Offspring], float]:
    """Return an island's offspring in each of `generations`, and the seconds spent compiling."""
    batches: list[Offspring] = []
    try:
        with limit_threads(1), start_clock(seconds) as clock:
            for generation in generations:
                batches.append(batch := Offspring())
                model.generate_offspring(batch, island, island_index, generation, evaluate=True)
                island = model.accept_offspring(batch, island, island_index, generation)
                if is_past_deadline():
                    break
    except Exception as error:
        raise _EpochError(batches) from error
    return batches, clock.compile_seconds


class _ClusterExecutor(IslandExecutor):
    """Runs whole epochs remotely, as a task can cost more than a generation, and replays them."""

    def __init__(self, pool: Any, clock: Clock, max_generations: float) -> None:
        self.pool, self.clock, self.max_generations = pool, clock, max_generations
        self.prefetched: deque[Sequence[Offspring | None]] = deque()

    def has_prefetched_generations(self) -> bool:
        return bool(self.prefetched)

    def generate(
        self,
        model: IslandModel,
        batches: list[Offspring],
        islands: Sequence[Island],
        generation: int,
        evaluate: bool,
    ) -> None:
        if not self.prefetched:
            jobs = self._submit_epoch(model, islands, generation)
            try:
                if not self._wait(jobs, batches, can_cancel=generation > 1):
                    return
            finally:
                for job in jobs:
                    job.cancel()
            epochs, compile_seconds = zip(*(job.result() for job in jobs), strict=True)
            self.clock.compile_seconds += max(compile_seconds)
            self.prefetched.extend(zip_longest(*epochs))
        batches[:] = [batch or Offspring() for batch in self.prefetched.popleft()]

    def _submit_epoch(
        self, model: IslandModel, islands: Sequence[Island], first: int
    ) -> list[futures.Future[Any]]:
        # The first generation runs alone, so that there is soon a result to keep.
        # Any other epoch lasts until the next migration.
        interval = model.search.migration_interval
        last = 1 if first == 1 else math.ceil(first / interval) * interval
        generations = range(first, int(min(last, self.max_generations)) + 1)
        # Tasks get a duration, not a time of day, because the workers' clocks may differ.
        round_count = math.ceil(len(islands) / self.pool.check_workers())
        seconds = get_remaining_seconds() / round_count
        return [
            self.pool.submit(_run_epoch, model, island, index, generations, seconds)
            for index, island in enumerate(islands)
        ]

    def _wait(
        self, jobs: Sequence[futures.Future[Any]], batches: list[Offspring], can_cancel: bool
    ) -> bool:
        """Return whether all jobs finished; meanwhile collect their individuals in `batches`."""
        pending = set(jobs)
        while pending:
            done, pending = futures.wait(pending, _POLL_SECONDS)
            for job in done:
                error = futures.CancelledError() if job.cancelled() else job.exception()
                if not isinstance(error, _EpochError | None):
                    raise ProdsysError(f"the Dask cluster could not run an island: {error!r}")
                finished_batches = error.args[0] if error else job.result()[0]
                for batch in finished_batches:
                    batches[jobs.index(job)].individuals += batch.individuals
                if error:
                    raise error.__cause__ or error
            if can_cancel and self.clock.is_cancelled():
                return False
            if pending and not done:
                self.pool.check_workers()  # raises if the cluster has lost all its workers
            if self.clock.get_elapsed_seconds() > self.clock.deadline + _CLUSTER_TIMEOUT_SECONDS:
                raise ProdsysError(
                    f"the Dask cluster returned no result within {_CLUSTER_TIMEOUT_SECONDS} s "
                    "of the deadline"
                )
        return True


@contextmanager
def open_island_executor(
    thread_count: int, scheduler: str | None, clock: Clock, max_generations: float
) -> Iterator[IslandExecutor]:
    """Open the Dask cluster at `scheduler`, or else `thread_count` local threads."""
    if scheduler is None and thread_count == 1:
        yield IslandExecutor()
        return
    stack = ExitStack()
    pool = stack.enter_context(open_executor(thread_count, scheduler))
    try:
        if scheduler is None:
            yield _ThreadExecutor(pool, clock)
        else:
            yield _ClusterExecutor(pool, clock, max_generations)
    finally:
        with allow_interrupts():  # a second Ctrl-C abandons the wait for slow candidates
            stack.close()
