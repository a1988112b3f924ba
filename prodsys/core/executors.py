"""Executors for parallel work: local threads, or a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from prodsys.core.cancellation import check_cancelled
from prodsys.core.cluster import connect_to_cluster
from prodsys.core.validation import check_integer

Item = TypeVar("Item")
Output = TypeVar("Output")

_MAX_WORKERS = 1024

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def resolve_worker_count(workers: int | None = None) -> int:
    """Return `workers`, validated; by default the enclosing thread limit or the CPU count."""
    if workers is not None:
        return check_integer("workers", workers, 1, _MAX_WORKERS)
    get_affinity = getattr(os, "sched_getaffinity", None)
    return _thread_limit.get() or (len(get_affinity(0)) if get_affinity else os.cpu_count() or 1)


@contextmanager
def limit_threads(workers: int | None) -> Iterator[None]:
    """Limit all work in the block to `workers` threads, and BLAS to one."""
    from threadpoolctl import threadpool_limits

    token = _thread_limit.set(resolve_worker_count(workers))
    try:
        with threadpool_limits(1):
            yield
    finally:
        _thread_limit.reset(token)


class _ContextThreadPool(ThreadPoolExecutor):
    """Its jobs inherit the caller's limits and listener, and start no nested threads."""

    def submit(self, fn: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        context = copy_context()
        context.run(_thread_limit.set, 1)
        return super().submit(context.run, fn, *args, **kwargs)


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Yield a pool of `workers` threads, or the Dask cluster at the address `scheduler`."""
    if scheduler is not None:
        with connect_to_cluster(scheduler) as cluster:
            yield cluster
        return
    pool = _ContextThreadPool(resolve_worker_count(workers))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def map_ordered(
    function: Callable[[Item], Output], items: Iterable[Item], pool: Executor, max_pending: int
) -> Iterator[Output]:
    """Map `function` over `items` on `pool`, in order, buffering at most `max_pending` results."""
    pending: deque[Future[Output]] = deque()
    for item in items:
        check_cancelled()
        pending.append(pool.submit(function, item))
        if len(pending) > max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def parallel_map(
    function: Callable[[Item], Output], items: Iterable[Item], workers: int | None = None
) -> Iterator[Output]:
    """Map `function` over `items` on local threads. It should release the GIL."""
    worker_count = resolve_worker_count(workers)
    if worker_count == 1:
        for item in items:
            check_cancelled()
            yield function(item)
        return
    with open_executor(worker_count) as pool:
        yield from map_ordered(function, items, pool, max_pending=2 * worker_count)
