"""The exceptions that user input can cause, and helpers that compose their messages."""

import difflib
import re
from collections.abc import Iterable

_MAX_LISTED_CHOICES = 24
_MAX_QUERY_LENGTH = 100  # the search for a similar name takes quadratic time
_SYNONYMS = {  # other programs' keywords, with the names that may have their meaning here
    "bailout": ("test", "while"),
    "cmap": ("palette",),
    "color": ("palette", "color_by"),
    "colormap": ("palette",),
    "colors": ("palette",),
    "depth": ("steps",),
    "epsilon": ("exploration", "target_error"),
    "escape_radius": ("test", "while"),
    "generations": ("steps",),
    "height": ("size",),
    "iterations": ("points", "quality", "steps"),
    "max_iter": ("steps",),
    "max_iterations": ("steps",),
    "maxiter": ("steps",),
    "probabilities": ("weights",),
    "productions": ("rules",),
    "random_state": ("seed",),
    "width": ("size", "line_width"),
}
_LINE_PREFIX = re.compile(r"line (\d+)[:,]")


class ProdsysError(ValueError):
    """Invalid input. The message names the location (file, line, rule) and the cause.

    Parameters
    ----------
    message : str
        The location and the cause.
    fragment : str, optional
        The offending text, from which a reader computes `column`.
    advice : str, optional
        What to do about the error in Python or on the command line. It ends the message.
    code : str, optional
        Identifies the error, for an interface that has its own advice: ``"ambiguous_entry"``,
        ``"no_embedded_rules"``, or the name of the limit that a `LimitError` exceeds.

    Attributes
    ----------
    source : str or None
        The file or preset that was being loaded.
    line, column : int or None
        The position in the text that was being read, counted from 1.
    """

    def __init__(
        self, message: str = "", fragment: str = "", *, advice: str = "", code: str = ""
    ) -> None:
        super().__init__(f"{message}; {advice}" if advice else message)
        self.fragment, self.advice, self.code = fragment, advice, code
        self.source: str | None = None
        self.line = _parse_line_prefix(message)
        self.column: int | None = None

    def format_message(self, advice: str) -> str:
        """Return the message with other advice.

        Parameters
        ----------
        advice : str
            It takes the place of the error's own.

        Returns
        -------
        str
            The location, the cause and `advice`.
        """
        return f"{str(self).removesuffix(f'; {self.advice}')}; {advice}"


class LimitError(ProdsysError):
    """The job would exceed a size limit; `prodsys.limits` adjusts them."""


class EvaluationError(ProdsysError):
    """Well-formed rules gave no usable result: a division by zero, divergence, an empty drawing."""


class prefix_errors:  # not `@contextmanager`, which is slower
    """Prepend `location` to the message of any `ProdsysError` raised in the block.

    A location that starts with ``line N`` also sets the error's `line`, and one that `is_source`
    its `source`. The innermost of each is kept.
    """

    def __init__(self, location: str, is_source: bool = False) -> None:
        self._location, self._is_source = location, is_source

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ProdsysError):
            # A message such as "gamma must be ..." already names its location.
            if (location := self._location) and not str(error).startswith(f"{location} must "):
                error.args = (f"{location}: {error}",)
            error.line = error.line or _parse_line_prefix(str(error))
            error.source = error.source or (location if self._is_source else None)


def _parse_line_prefix(message: str) -> int | None:
    return int(match[1]) if (match := _LINE_PREFIX.match(str(message))) else None


def format_excerpt(text: object, max_length: int = 60) -> str:
    """Return `text` in quotes, truncated to `max_length` characters."""
    text = str(text)
    return repr(text if len(text) <= max_length else text[: max_length - 3] + "...")


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the regular plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _get_initials(name: str) -> str:
    return "".join(word[:1] for word in name.split("_"))


def make_unknown_name_error(label: str, name: object, choices: Iterable[str]) -> ProdsysError:
    """Return the error for a `name` that is not in `choices`, with the nearest choice as a hint.

    >>> print(make_unknown_name_error("preset", "fren", ["fern", "koch"]))
    unknown preset 'fren'; did you mean 'fern'?
    >>> print(make_unknown_name_error("setting", "fov", ["field_of_view", "view"]))
    unknown setting 'fov'; did you mean 'field_of_view'?
    >>> print(make_unknown_name_error("setting", "width", ["line_width", "size", "view"]))
    unknown setting 'width'; did you mean 'size' or 'line_width'?
    """
    excluded = ("", name if isinstance(name, str) else "")  # a related call may accept `name`
    by_lower_case = {choice.lower(): choice for choice in choices if choice not in excluded}
    query = str(name).lower()[:_MAX_QUERY_LENGTH]
    expansions = [key for key in by_lower_case if "_" in key and query == _get_initials(key)]
    synonyms = [key for key in _SYNONYMS.get(query, ()) if key in by_lower_case]
    if nearest := synonyms or expansions[:1] or difflib.get_close_matches(query, by_lower_case, 1):
        hint = f"; did you mean {' or '.join(repr(by_lower_case[key]) for key in nearest)}?"
    elif 0 < len(by_lower_case) <= _MAX_LISTED_CHOICES:
        hint = f"; choose from {', '.join(by_lower_case.values())}"
    else:
        hint = ""
    return ProdsysError(f"unknown {label} {format_excerpt(name)}{hint}", fragment=str(name))
