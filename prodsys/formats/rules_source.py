"""Queries and edits of the text of a `.rules` file, for editors."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from prodsys.core.documents import normalize_key
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.files import PathLike, read_text
from prodsys.core.notation import find_arrow, format_value, parse_assignments, strip_comment
from prodsys.core.rules import Rule
from prodsys.core.systems import System
from prodsys.core.validation import check_integer
from prodsys.formats import loading
from prodsys.formats.presets import find_source
from prodsys.formats.rules_file import is_lsystem, parse_document

_SECTION = re.compile(r"\s*\[\s*[^\W\d][\w .-]*\]")
_KEY_WITH_COLON = re.compile(r"\s*[^\W\d][\w -]*:")
_SETTING = re.compile(
    r"""(?: (?P<key>[^\W\d][\w -]*)[:=]\s*
          | (?P<bare_key>[^\W\d]\w*)\s+(?=[-+.\d])  # only a number tells `Angle 25` from a title
        )(?P<value>.*)""",
    re.VERBOSE,
)
_DEFINE = re.compile(r"\s*#define\s+(?P<name>\w+)\s+(?P<value>.+?)\s*(?:/\*|$)")
# A section heading, the key of a setting, or `#define`.
_HIGHLIGHTED_KEY = re.compile(r"\s*(?:\[[^\W\d][\w .-]*\]$|[^\W\d][\w -]*(?=:)|#define\b)")
_SEPARATORS = ",; "  # between the statements of one line


class _Setting(NamedTuple):
    """A setting's normalized key, and the spans of its statement and its value in the text."""

    key: str
    span: slice
    value_span: slice


@dataclass(frozen=True)
class RulesSource:
    r"""The text of a `.rules` file, with edits that keep its comments and its layout.

    Parameters
    ----------
    text : str
        The text. It need not be valid; `parse` validates it.

    Examples
    --------
    >>> source = RulesSource("axiom: F\nAngle = 25  # degrees\nF -> F+F")
    >>> print(source.with_settings({"angle": 30, "steps": 4}).text)
    axiom: F
    steps: 4
    Angle = 30  # degrees
    F -> F+F
    """

    text: str

    @classmethod
    def load(cls, source: PathLike, entry: str | int | None = None) -> Self:
        """Load a system as text that names no other file.

        Parameters
        ----------
        source, entry
            As for `load`.

        Returns
        -------
        RulesSource
            A self-contained `.rules` file as it was written, or else the system's `to_text`.
        """
        system = loading.load(source, entry)
        path = find_source(source)
        if path.suffix.lower() in (".rules", ".txt", ""):
            with suppress(ProdsysError):
                text = read_text(path)
                if loading.parse(text) == system:
                    return cls(text)
        return cls(system.to_text())

    def find_settings(self, keys: Iterable[str]) -> dict[str, slice]:
        """Locate the values of settings, under any spelling or synonym of their keys.

        Parameters
        ----------
        keys : iterable of str
            The keys, as `list_settings` gives them.

        Returns
        -------
        dict of str to slice
            The position of the value in `text`, for each of `keys` that is set.
        """
        keys_by_name = {normalize_key(key): key for key in keys}
        return {
            keys_by_name[setting.key]: setting.value_span
            for setting in self._iter_settings()
            if setting.key in keys_by_name
        }

    def find_constants(self) -> dict[str, slice]:
        """Locate the values of the constants in ``constants:`` and in ``#define``.

        Returns
        -------
        dict of str to slice
            The position of each value in `text`, by name.
        """
        spans = {}
        for offset, line in self._iter_header_lines():
            if match := _DEFINE.match(line):
                spans[match["name"]] = _get_span(match, offset, "value")
        span = self.find_settings(["constants"]).get("constants")
        if span is None:
            return spans
        position = span.start
        with suppress(ProdsysError):  # an invalid line has no constants
            for name, value in parse_assignments(self.text[span]).items():
                equals_index = self.text.index("=", position)
                start = self.text.index(value, equals_index + 1)
                position = start + len(value)
                spans[name] = slice(start, position)
        return spans

    def find_rule_lines(self, system: System[Any, Any, Any]) -> dict[Rule[Any, Any], int]:
        """Locate the rules of a system, such as those that fire in its `trace`.

        Parameters
        ----------
        system : System
            The result of parsing `text`.

        Returns
        -------
        dict of Rule to int
            The first line of each rule, counted from 1. Rules that do not correspond one to one
            with lines are omitted.
        """
        document = parse_document(self.text)
        groups = [(system.rules, document.rules)]
        for name, rules in getattr(system, "tables", {}).items():
            groups.append((rules, document.take_section(f"table {name}").rules))
        line_numbers: dict[Rule[Any, Any], int] = {}
        # In reverse order, so that the first of several equal rules determines the line.
        for rules, rule_texts in reversed(groups):
            if len(rules) == len(rule_texts):
                for rule, rule_text in reversed(list(zip(rules, rule_texts, strict=True))):
                    line_numbers[rule] = rule_text.line
        return line_numbers

    def iter_tokens(self) -> Iterator[tuple[str, slice]]:
        """Iterate over the tokens to highlight.

        Yields
        ------
        kind : {"key", "arrow", "comment"}
            A section's heading counts as a key.
        span : slice
            The position in `text`.
        """
        for (offset, code), line in zip(self._iter_lines(), self.text.split("\n"), strict=True):
            if arrow := find_arrow(code):
                yield "arrow", _get_span(arrow, offset)
            elif key := _HIGHLIGHTED_KEY.match(code):
                yield "key", _get_span(key, offset)
            if line[len(code) :].strip():
                yield "comment", slice(offset + len(code), offset + len(line))

    def with_settings(self, values: Mapping[str, object]) -> Self:
        """Return a copy with settings changed, added or removed.

        Keys are not validated until the text is parsed. A constant is not a setting: to change
        one, replace the part of `text` that `find_constants` locates.

        Parameters
        ----------
        values : mapping of str to object
            The new values by key, as text or as numbers. None removes a setting.

        Returns
        -------
        RulesSource
            The copy.

        Raises
        ------
        ProdsysError
            If a value has several lines.
        """
        source = self
        for key, value in values.items():
            if value is None:
                source = source._remove_setting(key)
            else:
                source = source._assign_setting(key, _check_single_line(key, format_value(value)))
        return source

    def with_result(self, index: int, result: object) -> Self:
        """Return a copy in which one rule has another result, and keeps the rest of its line.

        Parameters
        ----------
        index : int
            The index of the rule, among those above the first section.
        result : object
            The new result, or its text.

        Returns
        -------
        RulesSource
            The copy.

        Raises
        ------
        ProdsysError
            If there is no such rule, or its result is not written out on the rule's first line.
        """
        rules = parse_document(self.text).rules
        rule = rules[check_integer("index", index, 0, len(rules) - 1)]
        offset, line = list(self._iter_lines())[rule.line - 1]
        arrow = find_arrow(line) or re.search("=", line)
        if not (arrow and rule.result and rule.result in line[arrow.end() :]):
            raise ProdsysError(f"line {rule.line}: the line does not contain the rule's result")
        start = offset + line.index(rule.result, arrow.end())
        span = slice(start, start + len(rule.result))
        return self._replace_span(span, _check_single_line("result", str(result)))

    def _iter_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the offset of each line, and the line without its comment."""
        offset = 0
        for line in self.text.split("\n"):
            code = strip_comment(line)
            yield offset, line[: line.index(code) + len(code)]
            offset += len(line) + 1

    def _iter_header_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the offset and the code of each line above the first section."""
        for offset, line in self._iter_lines():
            if _SECTION.fullmatch(line):
                return
            yield offset, line

    def _iter_header_statements(self) -> Iterator[tuple[int, str, str]]:
        """Yield the offset, the text and the canonical form of each statement above the sections.

        A line of an L-system may have several statements, in the notation of the literature:
        ``n=5, δ=25`` stands for ``steps: 5`` and ``angle: 25``. Any other line is one statement.
        """
        lines = list(self._iter_header_lines())
        if not is_lsystem([line.strip() for _, line in lines]):
            for offset, line in lines:
                statement = line.strip()
                yield offset + line.index(statement), statement, statement
            return

        from prodsys.lsystems.preprocessor import translate_settings

        for offset, line in lines:
            end = 0
            for statement, canonical_form in translate_settings(line.strip()):
                start = line.index(statement, end)
                end = start + len(statement)
                yield offset + start, statement, canonical_form

    def _iter_settings(self) -> Iterator[_Setting]:
        """Yield the settings above the first section."""
        for offset, statement, canonical_form in self._iter_header_statements():
            match = _SETTING.fullmatch(canonical_form)
            if match and not find_arrow(statement):
                value_start = offset + statement.rindex(match["value"])
                yield _Setting(
                    key=normalize_key(match["key"] or match["bare_key"]),
                    span=slice(offset, offset + len(statement)),
                    value_span=slice(value_start, value_start + len(match["value"])),
                )

    def _remove_setting(self, key: str) -> Self:
        """Remove a setting, with its line unless that holds other statements or a comment."""
        for setting in self._iter_settings():
            if setting.key == normalize_key(key):
                return self._remove_statement(setting.span)
        return self

    def _remove_statement(self, span: slice) -> Self:
        line_start = self.text.rfind("\n", 0, span.start) + 1
        line_end = self._find_line_end(span.stop)
        remainder = _join_remaining_statements(
            before=self.text[line_start : span.start], after=self.text[span.stop : line_end]
        )
        replacement = f"{remainder}\n" if remainder else ""
        return self._replace_span(slice(line_start, line_end + 1), replacement)

    def _assign_setting(self, key: str, value: str) -> Self:
        """Replace the value of the setting `key`, or insert a line for it if it is absent."""
        if value_span := self.find_settings([key]).get(key):
            return self._replace_span(value_span, value)
        position = self._find_insertion_offset()
        if position is None or position > len(self.text):
            return type(self)(f"{self.text}\n{key}: {value}")
        return self._replace_span(slice(position, position), f"{key}: {value}\n")

    def _find_insertion_offset(self) -> int | None:
        """Return the offset of the line after the last setting that precedes the rules.

        If there is no such setting, return the offset of the first rule or section, or else None.
        """
        position = None
        for offset, line in self._iter_lines():
            if find_arrow(line) or _SECTION.fullmatch(line):
                return offset if position is None else position
            if position is None and "=" in line:  # it may be a rule, as in `F = FF`
                return offset
            opens_block = line.endswith((":", "{"))
            if _KEY_WITH_COLON.match(line) and not opens_block:
                position = self._find_line_end(offset) + 1
        return position

    def _replace_span(self, span: slice, text: str) -> Self:
        return type(self)(self.text[: span.start] + text + self.text[span.stop :])

    def _find_line_end(self, offset: int) -> int:
        index = self.text.find("\n", offset)
        return index if index >= 0 else len(self.text)


def _join_remaining_statements(before: str, after: str) -> str:
    """Join the parts of a line around a removed statement, and drop that statement's separator."""
    after = after.lstrip(_SEPARATORS)
    if not strip_comment(after):  # no statement follows
        has_previous_statement = re.search(r"\w", before)  # not just indentation or a bullet
        before = before.rstrip(_SEPARATORS) + " " if has_previous_statement else ""
    return (before + after).rstrip()


def _get_span(match: re.Match[str], offset: int, group: int | str = 0) -> slice:
    """Return the span of `group` in the text, for a `match` in the line at `offset`."""
    return slice(offset + match.start(group), offset + match.end(group))


def _check_single_line(name: str, text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ProdsysError(f"{name} must be one line, got {format_excerpt(text)}")
    return text
