"""Syntax of the broadcast language: strings, the units that they encode, and pattern matching.

Besides 0 and 1, ``*`` starts a unit and ``:`` separates its arguments. ``?`` matches one symbol
or, in last position, any suffix. ``x`` and ``y`` bind a prefix or suffix, and ``s`` one symbol.
A leading ``p`` makes a string persistent, and ``'`` quotes the next symbol.
"""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt

VARIABLES = frozenset("xys")

_SYMBOL_PATTERN = "'*[^']"  # a symbol with its leading quotes
_SYMBOL_TRANSLATION = str.maketrans("◊◇∇▽▼Δ△’′", "??xxyss''", "` \t")


class Unit(NamedTuple):
    """A broadcast unit: a production rule encoded in a string."""

    required: tuple[str, ...]  # patterns that must each match a string
    output: str
    forbidden: str = ""  # a pattern that must match no string
    deletes: bool = False  # if so, `output` is the pattern of a persistent string to delete

    @property
    def is_instantaneous(self) -> bool:
        """Whether the output appears in the same step as the two required signals."""
        return len(self.required) == 2 and not {*VARIABLES, "'*"} & set(split_symbols(self.output))

    def __str__(self) -> str:
        if self.forbidden:
            return f"*:{self.forbidden}:{self.output}"
        separator = "::" if self.deletes else ":"
        return f"*{':'.join(self.required)}{separator}{self.output}"


def normalize_string(text: object) -> str:
    """Validate a string, converting upper case and Holland's symbols to the ASCII alphabet."""
    string = text.translate(_SYMBOL_TRANSLATION).lower() if isinstance(text, str) else ""
    if not re.fullmatch(r"(?:'*[01*:?xysp])+", string):
        raise ProdsysError(
            f"a string must consist of 0 1 * : ? x y s p and ', not {format_excerpt(text)}"
        )
    return string


def split_symbols(string: str) -> list[str]:
    """Split a string into symbols, each with its leading quotes."""
    return re.findall(_SYMBOL_PATTERN, string)


def is_persistent(string: str) -> bool:
    """Return whether the string starts with ``p`` or contains an unquoted ``*``."""
    return string.startswith("p") or bool(re.search(r"(?<!')\*", string))


@functools.lru_cache(maxsize=4096)
def parse_units(string: str) -> tuple[Unit, ...]:
    """Parse the well-formed units, ignoring text before the first ``*`` or after a third ``:``."""
    units = []
    for text in re.split(r"(?<!')\*", string)[1:]:
        match re.split(r"(?<!'):", text)[:3]:
            case [first, output] if first and output:
                units.append(Unit((first,), output))
            case ["", forbidden, output] if forbidden and output:
                units.append(Unit((), output, forbidden=forbidden))
            case [first, "", output] if first and output:
                units.append(Unit((first,), output, deletes=True))
            case [first, second, output] if first and output:
                units.append(Unit((first, second), output))
    return tuple(units)


@functools.lru_cache(maxsize=4096)
def compile_pattern(argument: str, bound: frozenset[str] = frozenset()) -> re.Pattern[str]:
    """Compile a unit's argument to a regular expression with a group for each variable it binds.

    An argument binds one string variable, at either end, and its leftmost ``s``. Other
    variables, and those that are already `bound`, match the empty string.
    """
    symbols = split_symbols(argument)
    binding_indices, parts = _find_binding_indices(symbols), []
    for index, symbol in enumerate(symbols):
        if symbol == "?":
            parts.append(".*" if index == len(symbols) - 1 else _SYMBOL_PATTERN)
        elif symbol not in VARIABLES:
            parts.append(re.escape(symbol.removeprefix("'")))
        elif index in binding_indices and symbol not in bound:
            body = _SYMBOL_PATTERN if symbol == "s" else f"(?:{_SYMBOL_PATTERN})*?"
            parts.append(f"(?P<{symbol}>{body})")
    return re.compile("".join(parts))


def _find_binding_indices(symbols: list[str]) -> list[int]:
    """Return the indices of the first ``s``, and of the first ``x`` or ``y`` if it is at an end."""
    indices = [symbols.index("s")] if "s" in symbols else []
    first = next((index for index, symbol in enumerate(symbols) if symbol in ("x", "y")), None)
    return [*indices, first] if first is not None and first in (0, len(symbols) - 1) else indices


def expand_output(output: str, bindings: Mapping[str, str]) -> list[str]:
    """Return the substrings of a broadcast: variables substituted, one quote level removed."""
    return [
        bindings.get(symbol, "") if symbol in VARIABLES else symbol.removeprefix("'")
        for symbol in split_symbols(output)
    ]


def substitute_quoted(argument: str, bindings: Mapping[str, str]) -> str:
    """Substitute each bound variable with its value, quoted so that it matches literally."""
    quoted = {name: re.sub(_SYMBOL_PATTERN, r"'\g<0>", value) for name, value in bindings.items()}
    return "".join(quoted.get(symbol, symbol) for symbol in split_symbols(argument))
