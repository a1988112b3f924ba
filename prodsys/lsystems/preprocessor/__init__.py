"""Translation of grammars as books and web pages print them into `.rules` notation.

Every line is translated, passed on unchanged, or rejected with its line number. The stages are:

1. `saved` sets aside the lines that `to_text` wrote, and `foreign` rejects other programs' files.
2. `lists` removes bullets and labels, and splits each line into statements.
3. `settings` and `rules` translate each statement.
4. `ambiguity` rejects a result that parses, but probably means something else.

>>> for _, line in preprocess_lines(enumerate(["n=5, δ=25.7°", "F", "p1 : F ⇒ F[+F]F"])):
...     print(line)
steps: 5
angle: 25.7°
axiom: F
F -> F[+F]F
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from prodsys.core.documents import Line
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import RuleText, find_arrow, strip_comment
from prodsys.lsystems.preprocessor.ambiguity import check_against_alphabet, check_typography
from prodsys.lsystems.preprocessor.foreign import check_not_foreign
from prodsys.lsystems.preprocessor.lists import (
    HEADING,
    find_bullet,
    split_statements,
    strip_bullets,
)
from prodsys.lsystems.preprocessor.rules import is_rule, strip_terminator, translate_rule
from prodsys.lsystems.preprocessor.saved import find_saved_lines
from prodsys.lsystems.preprocessor.settings import translate_setting
from prodsys.lsystems.tokens import ModuleNames

_BLOCK_COMMENT = re.compile(r"(?<!\S)/\*\s.{0,500}?\*/")  # /* remark */
_CAPTION = re.compile(r"[nδθ]\s*=\s*\d.*")  # n=5, δ=25°
_SUBFIGURE_LABEL = re.compile(r"\(?[a-h][.)]?")  # (a)
_RULE_WITH_COLON = re.compile(r"[A-Za-z]\s*:\s*[^\s\d=:][^\s>→=]*")  # F: F+F
_ALPHABET = re.compile(
    r"""(variables|alphabet)\s*[:=][^=]*         # variables: F G
      | constants\s*:(?!.*(\d\d|\.\d))[^=]*      # constants: + -, but no numbers
      | [VΣ]\s*=\s*\{[^{}()]*,[^{}()]*\},?       # V = {F, G}
    """,
    re.IGNORECASE | re.VERBOSE,
)


def preprocess_lines(lines: Iterable[Line]) -> list[Line]:
    """Translate the numbered lines of a file. One line may yield several, or none.

    In a saved file, the lines that still have the saved form are kept literally.
    """
    lines = list(lines)
    saved_lines = find_saved_lines(lines)
    saved_numbers = {number for number, _ in saved_lines}
    typed_lines = [
        (number, text)
        for number, line in lines
        if number not in saved_numbers and (text := _BLOCK_COMMENT.sub("", line).strip())
    ]
    if not typed_lines:
        return saved_lines
    check_not_foreign(typed_lines)
    declarations = " ".join(line for _, line in lines if line.lower().startswith("modules"))
    names = tuple(re.findall(r"\w+", declarations))  # such a name is no synonym of a setting
    translated = _translate_lines([*strip_bullets(typed_lines)], names)
    result = sorted([*saved_lines, *translated], key=lambda line: line[0])
    check_against_alphabet(result, saved_numbers)
    return result


@lru_cache(maxsize=4096)
def preprocess_rules(text: str, names: ModuleNames) -> tuple[RuleText, ...]:
    """Translate one element of the `rules` argument of `LSystem`."""
    ((_, line),) = strip_bullets([(0, strip_comment(_BLOCK_COMMENT.sub("", text)))])
    rules = []
    for statement in split_statements(line):
        if not statement.startswith(names) and translate_setting(statement, names):
            raise ProdsysError(
                f"{format_excerpt(statement)} is a setting, not a rule; pass it by keyword"
            )
        rules.append(rule := RuleText.parse(translate_rule(statement)))
        with rule.prefix_errors():
            check_typography(rule.result, names)
    return tuple(rules)


def translate_settings(line: str) -> list[tuple[str, str]]:
    """Return each statement of `line` as it is written, and with a setting's key translated.

    It rejects nothing, so that an editor can use it on invalid text.

    >>> translate_settings("n=5, δ=25°")
    [('n=5', 'steps: 5'), ('δ=25°', 'angle: 25°')]
    """
    line = _BLOCK_COMMENT.sub("\n", line).strip().partition("\n")[0]
    line = line.removeprefix(find_bullet(line)).strip()
    try:
        statements = [] if _is_heading_or_alphabet(line) else split_statements(line)
    except ProdsysError:  # unbalanced parentheses
        statements = [line]
    return [(statement, translate_setting(statement, ()) or statement) for statement in statements]


def _translate_lines(lines: list[Line], names: ModuleNames) -> Iterator[Line]:
    """Translate `lines`. As in ABOP's figures, a lone word under a caption is the axiom."""
    follows_caption = False
    for (number, line), (_, next_line) in pairwise([*lines, (0, "")]):
        if _SUBFIGURE_LABEL.fullmatch(line) and _CAPTION.fullmatch(next_line):
            continue
        with prefix_errors(f"line {number}"):
            parts = [] if _is_heading_or_alphabet(line) else split_statements(line)
            statements = [_translate_statement(part, names) for part in parts]
        is_lone_word = statements == [line] and not re.search("[:=#→>]", line)
        if follows_caption and is_lone_word:
            statements = [f"axiom: {line}"]
        yield from ((number, statement) for statement in statements)
        is_directive = line.startswith("#")
        follows_caption = bool(_CAPTION.fullmatch(line)) or (follows_caption and is_directive)


def _is_heading_or_alphabet(line: str) -> bool:
    return bool(HEADING.fullmatch(line) or (_ALPHABET.fullmatch(line) and not find_arrow(line)))


def _translate_statement(statement: str, names: ModuleNames) -> str:
    if setting := translate_setting(statement, names):
        return setting
    if _RULE_WITH_COLON.fullmatch(statement):
        raise ProdsysError(f"{statement!r} has no arrow; write a rule as `F -> F+F`")
    return translate_rule(strip_terminator(statement)) if is_rule(statement) else statement
