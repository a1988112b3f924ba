"""Lookup by name of objects whose modules are imported on first use."""

import importlib
import re
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from prodsys.core.errors import make_unknown_name_error

Value = TypeVar("Value")


class Registry(Generic[Value]):
    """Objects by name. Lookup ignores letter case, spaces, hyphens and underscores.

    Parameters
    ----------
    label : str
        What a name denotes in error messages, such as "kind" or "learner".
    locations : mapping of str to str, optional
        For each built-in name, ``"package.module:attribute"``, or ``"package.module"`` if
        importing the module calls `register`.

    Examples
    --------
    >>> Registry("codec", {"json-reader": "json:loads"}).lookup("JSON reader")("[1]")
    [1]
    """

    def __init__(self, label: str, locations: Mapping[str, str] | None = None) -> None:
        self.label = label
        self.locations = dict(locations or {})
        self._values: dict[str, Value] = {}

    def register(self, name: str, value: Value) -> None:
        """Add `value` under `name`, replacing any earlier entry."""
        self._values[name] = value

    def lookup(self, name: str) -> Value:
        """Return the entry for `name`, or raise a `ProdsysError` that suggests the nearest name."""
        if (key := self._find_key(name)) is None:
            raise make_unknown_name_error(self.label, name, self)
        if key not in self._values:
            module_name, _, attribute = self.locations[key].partition(":")
            module = importlib.import_module(module_name)
            if attribute:
                self._values[key] = getattr(module, attribute)
        return self._values[key]

    def _find_key(self, name: str) -> str | None:
        if name in self._values:
            return name
        return next((key for key in self if normalize_name(key) == normalize_name(name)), None)

    def __contains__(self, name: str) -> bool:
        return self._find_key(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.locations, *self._values]))


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", str(name).lower())
