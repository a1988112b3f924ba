"""The wording of errors and counts on the page."""

import logging
import re

import prodsys as ps
from prodsys.studio.storage import get_directory

_MAX_ERROR_LENGTH = 1000


def format_error(error: BaseException) -> str:
    """Return the message to display for `error`. An unexpected one is also logged."""
    if isinstance(error, MemoryError):
        message = "out of memory; try a smaller size or fewer steps"
    elif isinstance(error, ps.ProdsysError) and (advice := _get_advice(error)):
        message = error.format_message(advice)
    elif isinstance(error, ps.ProdsysError | OSError):
        message = str(error)
    else:
        logging.getLogger(__name__).error("unexpected error", exc_info=error)
        message = f"unexpected {type(error).__name__}: {error}"
    return strip_upload_directory(message)[:_MAX_ERROR_LENGTH]


def _get_advice(error: ps.ProdsysError) -> str | None:
    """Return the advice that replaces the library's, where that does not apply in the studio."""
    if isinstance(error, ps.LimitError) and error.code:
        return f"to raise it, restart with `prodsys studio --limit {error.code}=N`"
    if error.code == "no_embedded_rules":
        return "to fit rules to an image, drop it on the Evolve screen"
    return None


def strip_upload_directory(message: str) -> str:
    """Reduce the paths of uploaded files in `message` to their names."""
    return re.sub(rf"{re.escape(str(get_directory('uploads')))}.[0-9a-f]+.", "", message)


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the regular plural of `noun`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
