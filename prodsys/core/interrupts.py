"""Ctrl-C and SIGTERM for long work that must keep its partial result."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

_TERMINATION_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_DEFAULT_HANDLERS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    **dict.fromkeys(_TERMINATION_SIGNALS, signal.SIG_DFL),
}
_GRACE_PERIOD_SECONDS = 30  # after a first signal; a later one interrupts even a hung cleanup


@dataclass
class InterruptState:
    """The signals received inside the outermost `defer_interrupts` block."""

    signals: list[int] = field(default_factory=list)
    is_allowed: bool = False
    is_pending: bool = False
    grace_deadline: float = math.inf

    def handle_signal(self, signal_number: int, _frame: object) -> None:
        """Record a signal, and raise KeyboardInterrupt if that is allowed now."""
        self.signals.append(signal_number)
        self.is_pending = True
        self.is_allowed |= time.monotonic() >= self.grace_deadline
        self.grace_deadline = min(self.grace_deadline, time.monotonic() + _GRACE_PERIOD_SECONDS)
        self.raise_if_pending()

    def raise_if_pending(self) -> None:
        """Raise one KeyboardInterrupt; later signals are deferred, so that cleanup can run."""
        if self.is_pending and self.is_allowed:
            self.is_pending = self.is_allowed = False
            raise KeyboardInterrupt


_local = threading.local()  # only the main thread, which receives the signals, has a state


@contextmanager
def defer_interrupts(*, resend_termination: bool = True) -> Iterator[InterruptState]:
    """Hold back SIGINT, SIGTERM and SIGHUP, except inside nested `allow_interrupts` blocks.

    Blocks nest. Signals for which the program has its own handler are left alone, and outside
    the main thread the block has no effect.

    Parameters
    ----------
    resend_termination : bool
        Whether a SIGTERM or SIGHUP terminates the process when the outermost block exits.

    Yields
    ------
    InterruptState
        Its `signals` lists the signal numbers received so far.
    """
    if hasattr(_local, "state") or threading.current_thread() is not threading.main_thread():
        with _set_allowed(False) as state:
            yield state
        return
    state = _local.state = InterruptState()
    replaced = [key for key in _DEFAULT_HANDLERS if signal.getsignal(key) == _DEFAULT_HANDLERS[key]]
    for signal_number in replaced:
        signal.signal(signal_number, state.handle_signal)
    try:
        yield state
    finally:
        del _local.state
        for signal_number in replaced:
            signal.signal(signal_number, _DEFAULT_HANDLERS[signal_number])
        for signal_number in state.signals:
            if resend_termination and signal_number in _TERMINATION_SIGNALS:
                signal.raise_signal(signal_number)


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Turn the first signal into KeyboardInterrupt, and ignore repeats while a command saves."""
    with defer_interrupts(resend_termination=False), allow_interrupts():
        yield


def allow_interrupts() -> AbstractContextManager[InterruptState]:
    """Return a block in which a new or deferred signal raises KeyboardInterrupt."""
    return _set_allowed(True)


@contextmanager
def catch_interrupt(interrupted: threading.Event | None) -> Iterator[None]:
    """Let an interrupt end the block and set `interrupted`. If that is None, it propagates."""
    try:
        with allow_interrupts():
            yield
    except KeyboardInterrupt:
        if interrupted is None:
            raise
        interrupted.set()


@contextmanager
def _set_allowed(is_allowed: bool) -> Iterator[InterruptState]:
    """Allow or defer interrupts in the block; a pending one is raised as soon as it is allowed."""
    state = getattr(_local, "state", None) or InterruptState()
    was_allowed, state.is_allowed = state.is_allowed, is_allowed
    try:
        state.raise_if_pending()
        yield state
    finally:
        state.is_allowed = was_allowed
    state.raise_if_pending()
