"""Progress, notices and warnings, which go to the listener of the current context."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

from prodsys.core.cancellation import check_cancelled
from prodsys.core.errors import ProdsysError, format_excerpt


class ProgressCallback(Protocol):
    """Reports progress on one task."""

    def __call__(self, amount: float = 1, status: str = "") -> None:
        """Add `amount` to the completed work, and display `status` beside it."""


class Listener:
    """Receives the library's reports, on whichever thread does the work.

    Override the methods for what you display, and install an instance with `use_listener`. By
    default a warning goes to `warnings.warn`, and every other report is discarded.
    """

    def track_task(
        self, description: str, total: float | None
    ) -> AbstractContextManager[ProgressCallback]:
        """Return a context manager that spans a long task. Tasks may nest or overlap.

        Parameters
        ----------
        description : str
            What the task does, such as "Rendering".
        total : float or None
            Its amount of work, if that is known.

        Returns
        -------
        context manager
            It yields ``advance(amount=1, status="")``, which the task calls with each increment.
        """
        return nullcontext(lambda amount=1, status="": None)

    def track_compilation(self) -> AbstractContextManager[object]:
        """Return a context manager that spans the compilation of a kernel. Compilations nest.

        Returns
        -------
        context manager
            It is entered only for a kernel that is not yet cached on this machine.
        """
        return nullcontext()

    def show_notice(self, message: str) -> None:
        """Display a remark on the input or the result, such as a skipped row of a table.

        Parameters
        ----------
        message : str
            One line of plain text.
        """

    def show_warning(self, message: str) -> None:
        """Display a warning that the result may not be the intended one.

        Parameters
        ----------
        message : str
            One line of plain text.
        """
        frame, stack_level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("prodsys."):
            frame, stack_level = frame.f_back, stack_level + 1
        warnings.warn(message, stacklevel=stack_level)


class _MutedListener(Listener):
    """Forwards only warnings and compilations, which explain a delay."""

    def __init__(self, parent: Listener) -> None:
        self._parent = parent

    def track_compilation(self) -> AbstractContextManager[object]:
        return self._parent.track_compilation()

    def show_warning(self, message: str) -> None:
        self._parent.show_warning(message)


_NULL_LISTENER = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_NULL_LISTENER)


@contextmanager
def use_listener(listener: Listener | None = None) -> Iterator[None]:
    """Send the reports of the work in a ``with`` block to `listener`.

    Parameters
    ----------
    listener : Listener, optional
        It replaces the enclosing one, for this thread and its workers. Without one, tasks and
        notices are muted.

    Yields
    ------
    None
    """
    if not isinstance(listener, Listener | None):
        raise ProdsysError(f"listener must be a Listener instance, got {format_excerpt(listener)}")
    token = _listener.set(_MutedListener(_listener.get()) if listener is None else listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def track_task(description: str, total: float | None = None) -> Iterator[ProgressCallback]:
    """Report a task to the current listener. Each report is a point of cancellation.

    >>> with track_task("Learning", total=5000) as advance:
    ...     advance(1000, "98% correct")
    """
    with _listener.get().track_task(description, total) as callback:

        def report_progress(amount: float = 1, status: str = "") -> None:
            check_cancelled()
            callback(amount, status)

        yield report_progress


def track_compilation() -> AbstractContextManager[object]:
    """Report the compilation of a kernel to the current listener."""
    return _listener.get().track_compilation()


def show_notice(message: str) -> None:
    """Send `message` to the current listener."""
    _listener.get().show_notice(message)


def show_warning(message: str) -> None:
    """Send the warning `message` to the current listener.

    Use it in place of `warnings.warn`, whose state is process-wide: while Numba compiles, it
    captures the warnings of all threads and issues them again on its own.
    """
    _listener.get().show_warning(message)
