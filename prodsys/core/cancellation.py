"""Cooperative cancellation of work that runs on another thread."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

_cancel_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancel_events", default=())


@contextmanager
def cancel_on(event: threading.Event) -> Iterator[None]:
    """Stop the work in a ``with`` block soon after another thread sets `event`.

    Parameters
    ----------
    event : threading.Event
        It is polled between chunks of work, on this thread and its workers. The events of
        enclosing blocks still apply.

    Yields
    ------
    None
        The block raises `concurrent.futures.CancelledError` once `event` is set.
    """
    token = _cancel_events.set((*_cancel_events.get(), event))
    try:
        check_cancelled()
        yield
    finally:
        _cancel_events.reset(token)


def check_cancelled() -> None:
    """Raise `CancelledError` if the event of an enclosing `cancel_on` block is set."""
    for event in _cancel_events.get():
        if event.is_set():
            raise CancelledError
