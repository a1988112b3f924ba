"""Standard error: messages and progress bars. Results go to standard output."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prodsys.core.progress import Listener, ProgressCallback

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_INTERVAL_SECONDS = 5


def print_message(message: str) -> None:
    """Print `message` to standard error."""
    print(message, file=sys.stderr, flush=True)


class TerminalListener(Listener):
    """Shows progress bars on a terminal, or else logs a line periodically. Notices appear once."""

    def __init__(self) -> None:
        self._shown_messages: set[str] = set()
        self._bars: Progress | None = None
        self._lock = threading.Lock()

    def show_notice(self, message: str) -> None:
        with self._lock:
            if message not in self._shown_messages:
                self._shown_messages.add(message)
                print_message(message)

    @contextmanager
    def track_compilation(self) -> Iterator[None]:
        self.show_notice("Compiling for this machine; later runs reuse the result.")
        yield

    @contextmanager
    def track_task(self, description: str, total: float | None) -> Iterator[ProgressCallback]:
        if not sys.stderr.isatty():
            yield _make_log_callback(description, total)
            return
        with self._lock:
            bars = self._bars = self._bars or _create_progress_bars()
            bar = bars.add_task(description, total=total, status="")
            bars.start()

        def advance(amount: float = 1, status: str = "") -> None:
            bars.update(bar, advance=amount, status=status)

        try:
            yield advance
        finally:
            with self._lock:
                bars.remove_task(bar)
                if not bars.tasks:
                    bars.stop()


def _make_log_callback(description: str, total: float | None) -> ProgressCallback:
    """Return a callback that logs an unfinished task's percentage or, if unknown, its status."""
    completed, last_log_time = 0.0, time.monotonic()

    def advance(amount: float = 1, status: str = "") -> None:
        nonlocal completed, last_log_time
        completed += amount
        is_informative = 0 < completed < total if total else bool(status)
        if is_informative and time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            percentage = f" {completed / total:.0%}" if total else ""
            print_message(f"{description}{percentage}" + (f": {status}" if status else ""))

    return advance


def _create_progress_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
