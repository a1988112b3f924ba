"""The structure of a `.rules` file: settings, rules and sections, with values still as text.

A line is a setting (``angle: 90``), a rule (``F -> FF``), a section heading (``[view]``) or, if it
is none of these, data. To *take* an entry is to read it and to record that it has been read.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, overload

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error, prefix_errors
from prodsys.core.notation import (
    RuleText,
    find_arrow,
    format_value,
    mask_quoted,
    parse_count,
    strip_comment,
)
from prodsys.core.registry import normalize_name

FORMAT_VERSION = 2
END_MARK = "# end of file"  # format 2 requires this line, so that truncation is detected
# A key that declares a name, which keeps its letter case.
DECLARATION_KEY = re.compile(r"(organ|tropism)\s+(\w+)", re.IGNORECASE)
# In an L-system, the lines of these sections are never settings or rules, whatever they contain.
VERBATIM_SECTIONS = ("variables", "functions", "start", "before step", "after step", "end")

Value = TypeVar("Value")
Default = TypeVar("Default")
Line = tuple[int, str]  # the 1-based line number and the text

_SECTION = re.compile(r"\[\s*([^\W\d][\w .-]*)\]")
_SETTING = re.compile(r"([^\W\d][\w -]*):(.*)")
# As in `angle = 90`. A shorter or mixed-case left side is that of a rule, as in `F = FF`.
_SETTING_WITH_EQUALS = re.compile(r"([A-Za-z][a-z_]{2,}|[A-Z_]{4,})\s*=(.*)")
# Letters that indicate prose rather than a string of symbols.
_NATURAL_WORD = re.compile(r"[a-z]{2}|[A-Z]{4}|[^\W\x00-\x7f]{2}")
# A token such as `F[+F]`: it has an operator or a bracket, and no run of three lowercase letters.
_FORMULA_TOKEN = re.compile(r"(?<!\S)(?!\S*[a-z]{3})\S*[\[\]+*<>|^]")
_LEADING_HEADING_OR_KEY = re.compile(r"\[.*?\]|\w+")
_FORMAT_LINE = re.compile(r"format\s*:\s*(\d{1,9})", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_MIN_KEY_SIMILARITY = 0.75  # the difflib ratio from which a word counts as a misspelt key
_MAX_COMPARED_LENGTH = 100  # difflib is slow on longer words
_MAX_HEADER_LINE_COUNT = 8  # the number of lines that are searched for the format line
# Rules and data lines have no key, so `Document._requested` records them under these names.
_RULES_KEY = "(rules)"
_DATA_KEY = "(data)"


@dataclass
class Document:
    """The settings, rules and named sections of a `.rules` file. A section is a document too.

    A reader takes the entries that it knows; `check_all_taken` then rejects the rest, so that a
    misspelt setting is never ignored.

    Attributes
    ----------
    settings : dict
        Values by key. A writer may use any value that `format_value` accepts; None is omitted.
    rules : list of RuleText
        The rules, in order.
    sections : dict of str to Document
        The sections, by name.
    data : list of str
        Lines that are neither settings nor rules.
    directory : Path, optional
        The directory of the file, in whose tree the document may name other files.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    rules: list[RuleText] = field(default_factory=list)
    sections: dict[str, "Document"] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    directory: Path | None = None
    # The line number of each setting's key, section heading and data line.
    _line_numbers: dict[str, int] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _verbatim_lines: list[Line] = field(default_factory=list, init=False, repr=False, compare=False)
    # The keys and headings that a reader has asked for, whether or not the file has them.
    _requested: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Document":
        """Parse the text of a `.rules` file."""
        return cls.from_lines(split_numbered_lines(text))

    @classmethod
    def from_lines(cls, lines: Iterable[Line]) -> "Document":
        """Parse numbered lines that contain no comments."""
        document = section = cls()
        is_verbatim = False
        for line_number, line, has_verbatim_name in mark_verbatim_lines(lines):
            with prefix_errors(f"line {line_number}"):
                if heading := _SECTION.fullmatch(line):
                    section = document._open_section(heading[1].strip(), line_number)
                    is_verbatim = has_verbatim_name and document._is_lsystem
                elif is_verbatim:
                    section._add_data(line, line_number)
                    section._verbatim_lines.append((line_number, line))
                else:
                    section._add_line(line, line_number)
        return document

    def __str__(self) -> str:
        present = {key: value for key, value in self.settings.items() if value is not None}
        lines = [f"{key}: {format_value(value)}".rstrip() for key, value in present.items()]
        lines += [*map(str, self.rules), *self.data]
        lines += [f"\n[{name}]\n{section}".rstrip() for name, section in self.sections.items()]
        return "".join(f"{line}\n" for line in lines)

    @overload
    def take(self, key: str, parse: Callable[[str], Value]) -> Value | None: ...
    @overload
    def take(
        self, key: str, parse: Callable[[str], Value], default: Default
    ) -> Value | Default: ...
    def take(self, key: str, parse: Callable[[str], Any], default: Any = None) -> Any:
        """Return the setting `key`, converted by `parse`, or `default` if it is absent."""
        self._requested.add(key)
        self._convert_data_to_setting(key)
        if self.settings.get(key) is None:
            return default
        with prefix_errors(self._format_location(key)), prefix_errors(key):
            return parse(format_value(self.settings[key]))

    def require(self, key: str, parse: Callable[[str], Value]) -> Value:
        """Return the setting `key`, converted by `parse`; its absence is an error."""
        if (value := self.take(key, parse)) is None:
            self._reject_unrequested("setting", difflib.get_close_matches(key, self.settings))
            raise ProdsysError(f"a line `{key}: ...` is missing")
        return value

    def take_section(self, name: str) -> "Document":
        """Return the section ``[name]``, in any letter case, or an empty one if it is absent."""
        self._requested.add(_format_heading(name))
        for key, section in self.sections.items():
            if key.lower() == name.lower():
                return section
        return Document()

    def take_format_version(self) -> int:
        """Take the ``format`` setting, which a typed file may omit, and reject a later version."""
        version = self.take("format", parse_count, FORMAT_VERSION)
        if not 1 <= version <= FORMAT_VERSION:
            raise ProdsysError(
                f"the file has format {version}; this release reads formats 1 to {FORMAT_VERSION}"
            )
        return version

    def take_rules(self) -> list[RuleText]:
        """Return the rules, and mark them as read."""
        self._requested.add(_RULES_KEY)
        return self.rules

    def take_data(self) -> list[str]:
        """Return the data lines, and mark them as read."""
        self._requested.add(_DATA_KEY)
        return self.data

    def take_source(self) -> str:
        """Return a verbatim section as text, padded with empty lines to keep its line numbers."""
        lines = dict(self._verbatim_lines or enumerate(self.data, 1))
        self._requested.add(_DATA_KEY)
        return "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1))

    @contextmanager
    def locate_setting_errors(self) -> Iterator[None]:
        """Set the line number of a `ProdsysError` that a setting causes.

        If the message starts with a key or a section heading, the error gets the line of that
        entry. If the error is about a name declared in a ``constants`` setting that no reader has
        taken, it is replaced by an error on the line of that setting.
        """
        try:
            yield
        except ProdsysError as error:
            self._reject_unread_constant(error.fragment)
            if match := _LEADING_HEADING_OR_KEY.match(str(error).lower()):
                error.line = error.line or self._line_numbers.get(match[0])
            raise

    def check_all_taken(self) -> None:
        """Raise `ProdsysError` for the first entry that no reader has taken."""
        self._reject_unrequested("setting", self.settings)
        self._reject_unrequested("section", map(_format_heading, self.sections))
        if self.rules and _RULES_KEY not in self._requested:
            with self.rules[0].prefix_errors():
                raise ProdsysError("no rules belong in this section")
        if _DATA_KEY not in self._requested:
            self._reject_data_except_titles()
        for section in self.sections.values():
            section.check_all_taken()

    @property
    def _is_lsystem(self) -> bool:
        if "kind" in self.settings:
            return normalize_name(self.settings["kind"]) == "lsystem"
        return any(entry.lower().startswith("axiom") for entry in [*self.settings, *self.data])

    def _open_section(self, name: str, line_number: int) -> "Document":
        if (heading := _format_heading(name)) in self._line_numbers:
            location = self._format_location(heading)
            raise ProdsysError(f"the section [{name}] was opened on {location}")
        self._line_numbers[heading] = line_number
        return self.sections.setdefault(name, Document())

    def _add_line(self, line: str, line_number: int) -> None:
        has_arrow = find_arrow(line) is not None
        setting = _SETTING.fullmatch(line) or _SETTING_WITH_EQUALS.fullmatch(line)
        if setting and not has_arrow:
            self._add_setting(setting[1], setting[2], line_number)
        elif has_arrow or "=" in mask_quoted(line):
            self.rules.append(RuleText.parse(line, line_number))
        else:
            self._add_data(line, line_number)

    def _add_data(self, line: str, line_number: int) -> None:
        self.data.append(line)
        self._line_numbers.setdefault(line, line_number)

    def _add_setting(self, key: str, value: str, line_number: int) -> None:
        if declaration := DECLARATION_KEY.fullmatch(key.strip()):
            key = f"{declaration[1].lower()} {declaration[2]}"
        else:
            key = normalize_key(key)
        if key in self.settings:
            raise ProdsysError(f"{key} was already set on {self._format_location(key)}")
        self.settings[key] = value.strip()
        self._line_numbers[key] = line_number

    def _convert_data_to_setting(self, key: str) -> None:
        """Turn a data line that starts with `key`, such as ``angle 90``, into a setting."""
        matching_lines = [line for line in self.data if line.lower().split()[0] == key]
        for line in matching_lines:
            self.data.remove(line)
            with prefix_errors(self._format_location(line)):
                self._add_setting(key, line[len(key) :], self._line_numbers[line])

    @property
    def _known_keys(self) -> set[str]:
        """The settings and section headings that a reader has requested."""
        return self._requested - {_RULES_KEY, _DATA_KEY}

    def _is_title(self, line: str) -> bool:
        """Return whether `line` is prose above all settings and rules, and resembles neither."""
        if not _NATURAL_WORD.search(line) or _FORMULA_TOKEN.search(line):
            return False
        first_word = line.lower().split()[0][:_MAX_COMPARED_LENGTH]
        if difflib.get_close_matches(first_word, self._known_keys, cutoff=_MIN_KEY_SIMILARITY):
            return False
        first_entry_line = min((self._line_numbers.get(key, 0) for key in self.settings), default=0)
        if self.rules:
            first_entry_line = min(first_entry_line, self.rules[0].line)
        return self._line_numbers[line] < first_entry_line

    def _reject_data_except_titles(self) -> None:
        for line in self.data:
            if not self._is_title(line):
                raise ProdsysError(
                    f"{self._format_location(line)}: {format_excerpt(line)} is neither a setting "
                    "(key: value), a rule (condition -> result) nor a comment (# )"
                )

    def _reject_unread_constant(self, name: str) -> None:
        """Raise if ``constants`` declares `name` but no reader has taken that setting."""
        declared_names = re.findall(r"(\w+)\s*=", str(self.settings.get("constants")))
        if name in declared_names and "constants" not in self._requested:
            with prefix_errors(self._format_location("constants")):
                raise ProdsysError(
                    f"this kind of system has no constants; write the value in place of {name}, "
                    "and remove this line"
                ) from None

    def _reject_unrequested(self, label: str, names: Iterable[str]) -> None:
        """Raise for the first of `names`, which are keys or headings, that no reader requested."""
        for name in names:
            if name not in self._requested:
                keys, is_heading = self._known_keys, name.startswith("[")
                candidates = sorted(key for key in keys if key.startswith("[") == is_heading)
                with prefix_errors(self._format_location(name)):
                    raise make_unknown_name_error(label, name, candidates)

    def _format_location(self, name: str) -> str:
        return f"line {self._line_numbers[name]}" if name in self._line_numbers else ""


def normalize_key(key: str) -> str:
    """Return the key of a setting in snake case: ``Line-Width`` becomes ``line_width``."""
    return "_".join(key.lower().replace("-", " ").split())


def split_numbered_lines(text: str) -> list[Line]:
    """Return the non-empty lines of `text` without comments, and reject a truncated saved file."""
    raw_lines = _split_lines(text)
    lines = [(number, line) for number, line in enumerate(map(strip_comment, raw_lines), 1) if line]
    if _find_format_version(lines) == FORMAT_VERSION and END_MARK not in map(str.strip, raw_lines):
        last_line_number, _ = lines[-1]
        raise ProdsysError(
            f"the file is truncated: it stops at line {last_line_number}, without the line "
            f"`{END_MARK}` that ends a saved file; if it is complete, add that line"
        )
    return lines


def mark_verbatim_lines(lines: Iterable[Line]) -> Iterator[tuple[int, str, bool]]:
    """Yield ``(line_number, line, is_verbatim)``; a heading counts as part of its section."""
    is_verbatim = False
    for line_number, line in lines:
        if heading := _SECTION.fullmatch(line):
            is_verbatim = heading[1].strip().lower() in VERBATIM_SECTIONS
        yield line_number, line, is_verbatim


@contextmanager
def locate_error_columns(text: str) -> Iterator[None]:
    """Set the `column` of a `ProdsysError` that has a line number in `text` but no column."""
    try:
        yield
    except ProdsysError as error:
        lines = _split_lines(text)
        if error.line and error.line <= len(lines) and not error.column:
            error.column = 1 + _find_fragment(lines[error.line - 1], error.fragment.strip())
        raise


def _find_fragment(line: str, fragment: str) -> int:
    """Return the index of `fragment` in `line`, or else that of the first non-blank character.

    A match of a whole word takes precedence over an earlier match inside a word.
    """
    if not fragment or fragment not in line:
        return line.find(line.strip())
    whole_word = re.search(rf"(?<!\w){re.escape(fragment)}(?!\w)", line)
    return whole_word.start() if whole_word else line.index(fragment)


def _find_format_version(lines: list[Line]) -> int | None:
    for _, line in lines[:_MAX_HEADER_LINE_COUNT]:
        if match := _FORMAT_LINE.fullmatch(line):
            return int(match[1])
    return None


def _split_lines(text: str) -> list[str]:
    return _LINE_END.split(text.removeprefix("\ufeff"))


def _format_heading(name: str) -> str:
    return f"[{name.lower()}]"
