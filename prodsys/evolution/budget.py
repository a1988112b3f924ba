"""The budget of a run, and the clock that measures it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from numba.core import event

from prodsys.core.validation import check_integer, check_positive

DEFAULT_SECONDS = 30.0

# Benchmarks set `time.process_time`, so that other load on the machine does not count.
time_source: ContextVar[Callable[[], float]] = ContextVar("time_source", default=time.monotonic)


class Budget(NamedTuple):
    """Upper bounds on a run; an unset bound is infinite."""

    seconds: float = math.inf
    generations: float = math.inf
    evaluations: float = math.inf


def create_budget(
    seconds: float | None, generations: int | None, evaluations: int | None
) -> Budget:
    """Validate the bounds; without any, the budget is `DEFAULT_SECONDS`."""
    if seconds is None and generations is None and evaluations is None:
        return Budget(DEFAULT_SECONDS)
    return Budget(
        math.inf if seconds is None else check_positive("seconds", seconds),
        math.inf if generations is None else check_integer("generations", generations, 1),
        math.inf if evaluations is None else check_integer("evaluations", evaluations, 1, 2**62),
    )


class Clock(event.Listener):  # type: ignore[misc]
    """A stopwatch that pauses while Numba compiles, with a deadline in elapsed seconds."""

    def __init__(self, deadline: float, cancel: threading.Event | None) -> None:
        self.deadline, self.cancel = deadline, cancel
        self.compile_seconds = 0.0
        self._read_time = time_source.get()
        self._start_time = self._pause_time = self._read_time()
        self._compile_depth = 0

    def get_elapsed_seconds(self) -> float:
        """Return the seconds since creation, excluding compilation."""
        now = self._pause_time if self._compile_depth else self._read_time()
        return now - self._start_time - self.compile_seconds

    def is_cancelled(self) -> bool:
        """Return whether the cancellation event is set."""
        return self.cancel is not None and self.cancel.is_set()

    def on_start(self, _event: object) -> None:
        """Pause; Numba calls this when a compilation starts."""
        if not self._compile_depth:
            self._pause_time = self._read_time()
        self._compile_depth += 1

    def on_end(self, _event: object) -> None:
        """Resume; Numba calls this when a compilation ends."""
        if self._compile_depth == 1:
            self.compile_seconds += self._read_time() - self._pause_time
        # A compilation in another thread may have started before this listener was installed.
        self._compile_depth = max(self._compile_depth - 1, 0)


_active_clock: ContextVar[Clock | None] = ContextVar("clock", default=None)


@contextmanager
def start_clock(
    deadline: float = math.inf, cancel: threading.Event | None = None
) -> Iterator[Clock]:
    """Start the clock that `get_remaining_seconds` reads in this thread and its workers."""
    clock = Clock(deadline, cancel)
    token = _active_clock.set(clock)
    try:
        with event.install_listener("numba:compile", clock):
            yield clock
    finally:
        _active_clock.reset(token)


def get_remaining_seconds() -> float:
    """Return the time left for the current phase: the search or the postprocessing.

    It is infinite without a budget in seconds, and minus infinity once the run is cancelled.
    """
    if (clock := _active_clock.get()) is None:
        return math.inf
    return -math.inf if clock.is_cancelled() else clock.deadline - clock.get_elapsed_seconds()


def is_past_deadline() -> bool:
    """Return whether the current phase has used its time, or the run is cancelled."""
    return get_remaining_seconds() <= 0
