"""Adjustable bounds on the size of a job, so that an infeasible one is rejected early."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from prodsys.core.cancellation import check_cancelled
from prodsys.core.errors import LimitError, make_unknown_name_error
from prodsys.core.validation import check_integer


class Limits(NamedTuple):
    """The value of each limit. `limits` describes them."""

    modules: int = 250_000_000
    segments: int = 20_000_000
    pixels: int = 150_000_000
    points: int = 100_000_000
    iterations: int = 1_000_000_000_000
    steps: int = 10_000_000
    rules: int = 1_000_000
    file_bytes: int = 500_000_000
    loop_iterations: int = 100_000_000


_DEFAULT_LIMITS = Limits()
_active_limits: ContextVar[Limits] = ContextVar("limits", default=_DEFAULT_LIMITS)


def get_limits() -> Limits:
    """Return the limits of the current context."""
    return _active_limits.get()


@contextmanager
def limits(
    *,
    modules: float | None = None,
    segments: float | None = None,
    pixels: float | None = None,
    points: float | None = None,
    iterations: float | None = None,
    steps: float | None = None,
    rules: float | None = None,
    file_bytes: float | None = None,
    loop_iterations: float | None = None,
    **unknown: float,
) -> Iterator[Limits]:
    """Raise or lower size limits inside a ``with`` block, for this thread and its workers.

    Parameters
    ----------
    modules : int, optional
        Modules in a word, or elements of another state.
    segments : int, optional
        Segments, vertices or triangles held in memory at once.
    pixels : int, optional
        Pixels in an image, or in all frames of an animation.
    points : int, optional
        Points held in an array.
    iterations : int, optional
        Iterations of a chaos game or an escape-time image.
    steps : int, optional
        Steps of a run.
    rules : int, optional
        Rules in a rule set or a population.
    file_bytes : int, optional
        Size of a file that is read.
    loop_iterations : int, optional
        Iterations of an L-system's loops in one step, with the recursions that yield no module.
    **unknown
        Any other name is an error that suggests the nearest limit.

    Yields
    ------
    Limits
        The limits in force, as a named tuple.

    Raises
    ------
    ProdsysError
        If a name is unknown or a value is not a positive integer.

    Examples
    --------
    >>> with limits(modules=1e9) as active:
    ...     active.modules
    1000000000
    """
    for name in unknown:
        raise make_unknown_name_error("limit", name, Limits._fields)
    values = (
        modules,
        segments,
        pixels,
        points,
        iterations,
        steps,
        rules,
        file_bytes,
        loop_iterations,
    )
    changes = {
        name: check_integer(name, value, 1, 2**62)
        for name, value in zip(Limits._fields, values, strict=True)
        if value is not None
    }
    token = _active_limits.set(get_limits()._replace(**changes))
    try:
        yield get_limits()
    finally:
        _active_limits.reset(token)


def check_limit(name: str, amount: float, subject: str, advice: str = "") -> None:
    """Raise `LimitError` if `subject` ("the image") needs an `amount` above the limit `name`."""
    check_cancelled()  # a limit is checked before each large step
    limit = getattr(get_limits(), name)
    if amount > limit:
        required = f"{int(amount):,}" if amount < 1e18 else "more than 10^18"
        cause = f"{subject} needs {required} {name.replace('_', ' ')} and the limit is {limit:,}"
        raise LimitError(
            f"{cause}; {advice}" if advice else cause,
            advice=f"to raise it, use --limit {name}=N or ps.limits({name}=N)",
            code=name,
        )
