"""Checks that reject typed text which parses as symbols but probably means something else."""

import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager

from prodsys.core.documents import DECLARATION_KEY, Line
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import RuleText
from prodsys.lsystems.parser import parse_pattern, parse_symbols
from prodsys.lsystems.preprocessor.rules import is_rule
from prodsys.lsystems.preprocessor.settings import SETTING_NAMES
from prodsys.lsystems.prose import check_no_prose
from prodsys.lsystems.settings import check_module_names
from prodsys.lsystems.tokens import ModuleNames, mask_arguments

_TRAILING_TEXT = re.compile(
    r"""=                       # a second rule or setting
      | \s or\s | …             # an alternative, or an omission
      | \s \d+% | \s \d?\.\d+$  # a probability
      | \s [A-Z][a-z]{2,}\b     # a capitalized remark
      | \d+°                    # an angle
    """,
    re.VERBOSE,
)
_EMPTY_WORD_NAMES = ("λ", "Λ", "ϵ", "∅", "nothing", "empty")
# Cyrillic and Greek capitals, and the Latin ones that look the same.
_LATIN_HOMOGLYPHS = str.maketrans("АВСЕНКМОРТХУΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "ABCEHKMOPTXYABEZHIKMNOPTYX")
_SETTING_HINTS = {"angle": "angle|degree|°", "steps": "iteration|generation|step"}


def check_against_alphabet(lines: list[Line], saved_numbers: set[int]) -> None:
    """Reject prose that would become a rule, and rules or settings that would pass as a title.

    The lines with `saved_numbers` contribute their symbols, but are not checked.
    """
    # Separate the rules from the settings, and collect what the text defines.
    rules = {line: _parse_rule(*line) for line in lines if is_rule(line[1])}
    pairs = (text.partition(":") for number, text in lines if (number, text) not in rules)
    settings = {key.strip().lower(): value for key, colon, value in pairs if colon}
    names = _collect_module_names(lines, settings.get("modules", ""))
    left_sides = " ".join([*names, *(rule.condition for rule in rules.values())])

    # Check the axiom and the successors, and collect the symbols that they produce.
    words = [*_iter_words(lines, rules)]
    has_polygons = any("{" in word for *_, word in words)
    produced: set[str] = set()
    for number, error_context, word in words:
        with error_context:
            if number not in saved_numbers:
                _check_word(word, names, left_sides, has_polygons)
            produced.update(parse_symbols(word, names))

    # Check the predecessors and the titles against those symbols.
    typed_lines = [(number, text) for number, text in lines if number not in saved_numbers]
    for number, text in typed_lines:
        with prefix_errors(f"line {number}"):
            if rule := rules.get((number, text)):
                _check_predecessor(rule.condition, names, produced)
            elif not _is_setting_or_section(text):
                _check_title(text, produced, settings)
    if not saved_numbers:
        _check_no_homoglyphs({*produced, *left_sides})


def _collect_module_names(lines: list[Line], modules_setting: str) -> ModuleNames:
    """Return the names in the setting `modules`, and those of the declared organs and tropisms."""
    matches = (DECLARATION_KEY.match(text) for _, text in lines if not is_rule(text))
    declared = [match[2] for match in matches if match and match[2].isidentifier()]
    locations = (f"line {number}" for number, text in lines if text.lower().startswith("modules"))
    with prefix_errors(next(locations, "")):
        return check_module_names("modules", [modules_setting, *declared])


def _parse_rule(number: int, text: str) -> RuleText:
    with prefix_errors(f"line {number}"):
        return RuleText.parse(text, number)


def _iter_words(
    lines: list[Line], rules: dict[Line, RuleText]
) -> Iterator[tuple[int, AbstractContextManager[None], str]]:
    """Yield the line number, the context for errors and the text of the axiom and successors."""
    for number, text in lines:
        if rule := rules.get((number, text)):
            yield number, rule.prefix_errors(), rule.result
        elif text.lower().startswith("axiom"):
            yield number, prefix_errors(f"line {number}: axiom"), text[len("axiom") :].lstrip(": ")


def _is_setting_or_section(text: str) -> bool:
    return bool(re.search(r"^\[.*\]$|:", text)) or text.split()[0].lower() in SETTING_NAMES


def check_typography(word: str, names: ModuleNames) -> None:
    """Reject dashes, bars and parentheses whose typesetting allows two readings of `word`."""
    masked = mask_arguments(word)
    # Word processors replace two hyphens with a dash.
    if dash := re.search("[—–]" if "-" in masked else "—", masked):
        raise ProdsysError(f"the dash {dash[0]!r} may stand for - or --; type the hyphens")
    if not names and re.fullmatch(r"[^\s|]+(\s+\|\s+[^\s|]+)+", masked):  # F+F | F-F
        raise ProdsysError(
            "' | ' may separate alternatives or turn by 180 degrees; write one rule for each "
            "alternative with a weight, as in `: 0.5`, or remove the spaces"
        )
    if match := re.fullmatch(r"\S{2,}\s+(\([\d.]+\))", word):  # F+F (0.5)
        raise ProdsysError(
            f"{match[1]!r} may be a parameter, a weight or a label; remove the space before a "
            "parameter, write a weight after `:`, or a comment after `# `"
        )


def _check_word(word: str, names: ModuleNames, left_sides: str, has_polygons: bool) -> None:
    """Reject prose and punctuation in an axiom or a successor, unless `left_sides` define it."""
    check_no_prose(word, names)
    word = word.strip()
    check_typography(word, names)
    for match in _TRAILING_TEXT.finditer(mask_arguments(word)):
        token = match[0].strip()
        is_module_name = token.istitle() and (token in left_sides or token.startswith(names))
        if not is_module_name:
            raise ProdsysError(
                f"{token!r} would be read as symbols; put each rule and setting on its own line, "
                "a weight after `:`, a comment after `# `, or a symbol in backticks"
            )
    if word in _EMPTY_WORD_NAMES and word not in left_sides:
        raise ProdsysError(
            f"{word!r} may be the empty word or symbols; write nothing after the arrow, or put "
            "the symbols in backticks"
        )
    is_sentence = word.endswith(".") and not has_polygons
    is_quoted = re.fullmatch(r"'[^'(][^']*'", word)
    if (is_sentence or is_quoted) and word[-1] not in left_sides:
        raise ProdsysError(
            f"the final {word[-1]!r} may be punctuation or a turtle command; delete it, or put it "
            "in backticks"
        )


def _check_predecessor(condition: str, names: ModuleNames, produced: Collection[str]) -> None:
    """Reject a predecessor that never occurs because it includes a label."""
    symbols = [term.symbol for term in parse_pattern(condition, names).predecessor]
    missing = [symbol for symbol in symbols if symbol not in produced]
    has_only_capitals = re.fullmatch(r"[A-Z]+(\(.*\))?", condition)  # unlike a label such as p1
    if len(symbols) > 1 and missing and not has_only_capitals:
        raise ProdsysError(
            f"{format_excerpt(condition)} would be a predecessor of {len(symbols)} modules, but "
            f"no word contains {missing[0]!r}; remove any label, or declare a name in `modules`"
        )


def _check_no_homoglyphs(symbols: Collection[str]) -> None:
    """Reject two letters of different scripts that look the same, as Latin and Cyrillic A do."""
    letters: dict[str, str] = {}
    for symbol in sorted(symbol for symbol in symbols if len(symbol) == 1):
        if (other := letters.setdefault(symbol.translate(_LATIN_HOMOGLYPHS), symbol)) != symbol:
            raise ProdsysError(
                f"{other!r} (U+{ord(other):04X}) and {symbol!r} (U+{ord(symbol):04X}) are letters "
                "of different scripts; use one of them for both"
            )


def _check_title(text: str, symbols: set[str], setting_names: Collection[str]) -> None:
    """Reject a line that would be skipped as a title, but holds a setting or a word."""
    has_setting = re.search(r"\d", text) and any(
        key not in setting_names and re.search(pattern, text.lower())
        for key, pattern in _SETTING_HINTS.items()
    )
    has_word = any(
        len(token) > 1 and {*token} <= symbols for token in re.findall(r"[^\s\d]+", text)
    )
    if has_setting or has_word:
        raise ProdsysError(
            f"{format_excerpt(text)} is neither a setting (key: value) nor a rule "
            "(predecessor -> successor); start a comment with `# `"
        )
