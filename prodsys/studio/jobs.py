"""Background jobs: cancellable, size-limited, and confined to the uploaded files."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import prodsys as ps
from prodsys.studio.messages import strip_upload_directory
from prodsys.studio.storage import get_directory

Output = TypeVar("Output")

# A typing error in a grammar must not exhaust the memory of the process that serves all tabs.
# The command's `--limit` updates these.
job_limits: dict[str, float] = {
    "modules": 20_000_000,
    "segments": 5_000_000,
    "pixels": 70_000_000,
    "loop_iterations": 20_000_000,
}


class JobListener(ps.Listener):
    """Collects a job's notices, and counts the kernels that all jobs are compiling."""

    compilation_count = 0  # Numba compiles on one thread at a time

    def __init__(self) -> None:
        self.notices: list[str] = []

    @contextmanager
    def track_compilation(self) -> Iterator[None]:
        JobListener.compilation_count += 1
        try:
            yield
        finally:
            JobListener.compilation_count -= 1

    def show_notice(self, message: str) -> None:
        if (message := strip_upload_directory(message)) not in self.notices:
            self.notices.append(message)

    show_warning = show_notice


@contextmanager
def collect_notices() -> Iterator[list[str]]:
    """Yield a list that receives the library's notices and warnings. Use it inside a job."""
    with ps.use_listener(listener := JobListener()):
        yield listener.notices


def start_job(function: Callable[[], Output], cancel_event: threading.Event) -> Future[Output]:
    """Run `function` on a daemon thread, until it returns or `cancel_event` is set."""
    future: Future[Output] = Future()
    future.set_running_or_notify_cancel()

    def run_function() -> None:
        try:
            with (
                ps.limits(**job_limits),
                ps.cancel_on(cancel_event),
                ps.restrict_reads(get_directory("uploads")),
                collect_notices(),
            ):
                future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    return future


class JobRunner:
    """Runs one job at a time off the event loop. A new job cancels the previous one."""

    def __init__(self) -> None:
        self._cancel_event = threading.Event()
        self._thread_slots = asyncio.Semaphore(2)  # a stale job may be slow to stop

    def cancel(self) -> None:
        """Cancel the current job."""
        self._cancel_event.set()

    async def run(self, function: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Output:
        """Return ``function(*args, **kwargs)``.

        If the job is cancelled, this raises `asyncio.CancelledError`, which ends an event handler
        silently. A stale result or error is thus never displayed.
        """
        self.cancel()
        cancel_event = self._cancel_event = threading.Event()
        try:
            async with self._thread_slots:
                job = start_job(partial(function, *args, **kwargs), cancel_event)
                return await asyncio.wrap_future(job)
        finally:
            was_cancelled = cancel_event.is_set()
            cancel_event.set()  # stops the thread if the awaiting task was cancelled
            if was_cancelled:
                raise asyncio.CancelledError
