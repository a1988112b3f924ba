"""The ``key: value`` lines of a view or animation file."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import read_text
from prodsys.core.validation import check_integer
from prodsys.formats.cpfg.data_files import parse_numbers
from prodsys.formats.cpfg.files import ModelFiles
from prodsys.formats.cpfg.preprocessor import preprocess_text

Value = TypeVar("Value")

MAX_LINES = 1000  # each may read a file


class ViewLine(NamedTuple):
    """A line whose `key` is in lower case. `location` names it in error messages."""

    key: str
    value: str
    location: str


class View(NamedTuple):
    """The lines of a file in their order, and the directory of the files that they name."""

    lines: list[ViewLine]
    files: ModelFiles

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and preprocess the file at `path`."""
        files, text = ModelFiles(path), read_text(path)
        with prefix_errors(path.name):
            source = preprocess_text(text, files)
        lines = []
        for line, location in zip(source.text.split("\n"), source.locations, strict=True):
            key, _, value = line.partition(":")
            if key := " ".join(key.lower().split()):
                lines.append(ViewLine(key, value.strip(), f"{path.name}: {location}: {key}"))
        check_integer(f"the line count of {path.name}", len(lines), 0, MAX_LINES)
        return cls(lines, files)

    def iter_lines(self, *keys: str) -> Iterator[ViewLine]:
        """Yield the lines that have one of `keys`."""
        return (line for line in self.lines if line.key in keys)

    def parse_last(self, parsers: Mapping[str, Callable[[str], Value]], default: Value) -> Value:
        """Parse the last line that has a key of `parsers`, all of which set the same quantity."""
        if not (lines := [*self.iter_lines(*parsers)]):
            return default
        key, value, location = lines[-1]
        with prefix_errors(location):
            return parsers[key](value)

    def get_numbers(self, key: str, *default: float) -> list[float]:
        """Return as many numbers of `key` as there are in `default`."""
        return self.parse_last({key: lambda text: parse_numbers(text, len(default))}, [*default])

    def get_number(self, key: str, default: float) -> float:
        """Return the first number of `key`."""
        return self.get_numbers(key, default)[0]

    def get_flag(self, key: str, default: bool) -> bool:
        """Return whether `key` is ``on``."""
        return self.parse_last({key: lambda text: parse_choice(text, "off", "on") == "on"}, default)


def parse_choice(text: str, *choices: str) -> str:
    """Parse one of `choices`, or its number, counting from 1."""
    word = next(iter(text.lower().split()), "")
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    if word not in (*choices, *numbered):
        raise ProdsysError(f"expected one of {', '.join(choices)}, got {format_excerpt(text)}")
    return numbered.get(word, word)


def parse_fields(text: str, counts: Mapping[str, int]) -> dict[str, list[float]]:
    """Parse fields such as ``T: 0 1 0 E: 0.2``. `counts` has the number of values of each label."""
    prefix, *parts = re.split(r"(?<![\w.])([A-Za-z])[A-Za-z]*\s*:?", text)
    labels = [label.upper() for label in parts[::2]]
    if prefix.strip() or not counts.keys() >= {*labels}:
        expected = " ".join(f"{label}:" for label in counts)
        raise ProdsysError(f"expected fields among {expected}, got {format_excerpt(text)}")
    return {
        label: parse_numbers(values, counts[label])
        for label, values in zip(labels, parts[1::2], strict=True)
    }
