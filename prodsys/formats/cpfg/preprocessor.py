"""The C preprocessor, through which cpfg passes a model and its view."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pcpp

from prodsys.core import progress
from prodsys.core.errors import LimitError, ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import read_text
from prodsys.formats.cpfg.files import ModelFiles

MAX_EXPANSION_LENGTH = 100_000
MAX_INCLUDES = 200
MAX_TEXT_LENGTH = 2_000_000

# Text that has a meaning in C but is ordinary symbols in a word. Characters of the private use
# area replace it while pcpp runs: a `#` that starts a line but no directive, a quote, and the
# first character of a trigraph.
_DIRECTIVE = "define|undef|include|ifdef|ifndef|if|elif|else|endif|error|warning|pragma|line"
_SYMBOLS = re.compile(rf"^[ \t]*#(?![ \t]*(?:{_DIRECTIVE})\b)|'|\?(?=\?)", re.MULTILINE)
_PLACEHOLDERS = "\ue000\ue001\ue002"
_REPLACEMENT = str.maketrans("#'?", _PLACEHOLDERS)
_RESTORATION = str.maketrans(_PLACEHOLDERS, "#'?")

_DOUBLE_ROLL = re.compile(r"[^\s;}]//([^\sa-z]|$)")  # as in F//F, where a comment is unlikely
_FINAL_COMMENT = "/*\ue003*/"  # ends an unclosed comment, which pcpp would read as symbols


class Location(NamedTuple):
    """A line before preprocessing. `file_name` is empty except in an included file."""

    file_name: str
    line: int

    def __str__(self) -> str:
        return f"{self.file_name}, line {self.line}" if self.file_name else f"line {self.line}"


class Source(NamedTuple):
    """Preprocessed text, and the origin of each of its lines."""

    text: str
    locations: list[Location]


def preprocess_text(text: str, files: ModelFiles, macros: Mapping[str, int] = {}) -> Source:
    """Expand the macros, includes and conditionals of `text`, and remove its comments."""
    preprocessor = _Preprocessor(files)
    for name, value in macros.items():
        preprocessor.define(f"{name} {value}")
    parts: list[str] = []
    locations = [Location("", 1)]
    try:
        for token in preprocessor.parse_file(text, ""):
            if not parts or parts[-1] == "\n":
                locations[-1] = Location(token.source or "", token.lineno)
            if token.type != "CPP_LINECONT":
                parts.append(token.value)
                locations += locations[-1:] * token.value.count("\n")
    except (IndexError, AssertionError):  # pcpp does not check that a directive has arguments
        raise ProdsysError(f"{preprocessor.location}: the directive is malformed") from None
    if preprocessor.double_rolls:
        comment = preprocessor.double_rolls[0]
        progress.show_warning(f"{comment} is a comment, as in cpfg; for two rolls, write / /")
    return Source("".join(parts).translate(_RESTORATION), locations)


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """Raises errors, bounds the expansion, and includes files only through `ModelFiles`.

    pcpp evaluates ``#if`` with its own parser, so no text is run as Python.
    """

    def __init__(self, files: ModelFiles) -> None:
        super().__init__()
        self.rewrite_paths: list[Any] = []
        self.location = Location("", 1)  # of the latest directive
        self.double_rolls: list[str] = []  # the comments that look like part of a word
        self._files = files
        self._text_length = self._expansion_length = self._include_count = 0

    def parse_file(self, text: str, file_name: str) -> Iterator[Any]:
        """Yield the preprocessed tokens of a file."""
        self._text_length += len(text)
        if self._text_length > MAX_TEXT_LENGTH:
            raise LimitError(f"the text, with its includes, exceeds {MAX_TEXT_LENGTH:,} characters")
        text = _SYMBOLS.sub(lambda match: match[0].translate(_REPLACEMENT), text)
        yield from self.parsegen(f"{text}\n\n{_FINAL_COMMENT}", file_name, file_name)

    def include(self, tokens: list[Any], original_line: list[Any]) -> Iterator[Any]:
        name = "".join(token.value for token in tokens).strip('"<>')
        with prefix_errors(f"{self.location}: #include"):
            self._include_count += 1
            if self._include_count > MAX_INCLUDES:
                raise LimitError(f"more than {MAX_INCLUDES} files are included")
            text = read_text(self._files.resolve_name(name))
        if name not in self.include_once:
            yield from self.parse_file(text, name)

    def expand_macros(self, tokens: list[Any], expanding_from: list[str] = []) -> Any:  # noqa: B006
        if expanding_from:
            self._expansion_length += 1 + sum(len(token.value) for token in tokens)
            if self._expansion_length > MAX_EXPANSION_LENGTH:
                raise LimitError(
                    f"the macro {expanding_from[0]} takes the expansion of macros above "
                    f"{MAX_EXPANSION_LENGTH:,} characters"
                )
        return super().expand_macros(tokens, expanding_from)

    def evalexpr(self, tokens: list[Any]) -> Any:
        # pcpp computes a shift in unbounded integers, which can exhaust the memory.
        for token in self.expand_macros(list(tokens)):
            if token.value == "<<":
                raise ProdsysError(f"{self.location}: << is not supported in #if")
        return super().evalexpr(tokens)

    def on_directive_handle(self, directive: Any, *arguments: Any) -> bool:
        self.location = Location(directive.source or "", directive.lineno)
        return True

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *arguments: Any) -> bool:
        if directive.value == "error":
            raise ProdsysError(f"{self.location}: #error {''.join(t.value for t in tokens)}")
        return True

    def on_comment(self, token: Any) -> bool:
        previous = token.lexer.lexdata[token.lexpos - 1 : token.lexpos]
        location = Location(token.source or "", token.lineno)
        if token.value.endswith(_FINAL_COMMENT) and token.value != _FINAL_COMMENT:
            raise ProdsysError(f"{location}: the comment is never closed")
        if _DOUBLE_ROLL.match(previous + token.value):
            self.double_rolls.append(f"{location}: {format_excerpt(token.value, 20)}")
        # By default `//` leaves a second line end, which would end a continued production.
        token.type, token.value = "CPP_WS", " "
        return True

    def on_error(self, file_name: str | None, line: int, message: str) -> None:
        raise ProdsysError(f"{Location(file_name or '', line)}: {message}")
