"""Detection of turtle commands that belong to other L-system programs."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from prodsys.core.errors import EvaluationError
from prodsys.lsystems.productions import Production
from prodsys.lsystems.word import Alphabet, Letter

STEP_SCALE = ('"', 1)  # the command of Houdini and Lparser that the turtle supports

_TURNS = {*"+-&^\\/"}
_COMMANDS = {*"FGf|!#'", *_TURNS}
_FOREIGN_SYMBOLS = {
    "@": "a command of cpfg, L-Py or Fractint",
    "~": "a surface in cpfg and L-Py, and a random turn in Houdini",
    '"': 'a step scale of Houdini and Lparser; give its factor, as in "(0.5)',
    ";": "a colour command of cpfg; use '(index)",
    ",": "a colour command of cpfg; use '(index)",
    "_": "the elasticity in cpfg, and a scale or width command in L-Py and Houdini",
    "?": "a sub-L-system in cpfg, and a width command of Houdini and Lparser",
    "<": "a roll in Lparser, and a colour command of Fractint",
    ">": "a roll in Lparser, and a colour command of Fractint",
}


def find_foreign_commands(
    alphabet: Alphabet, settings: Mapping[str, Any], rules: Collection[Production]
) -> Iterator[str]:
    """Describe each module that another program would execute and ABOP's turtle would skip.

    A module that a left side mentions, or that draws a line, has a meaning in this system.
    """
    # Most alphabets have no letter that could be foreign, so the rules need no scan.
    if not any(s in _FOREIGN_SYMBOLS or s.isdigit() or arity > 1 for s, arity in alphabet):
        return
    matched_letters = {letter for rule in rules for letter in rule.condition.letters}
    defined_symbols = {
        *settings["draws"],
        *(settings["organs"] or ()),
        *(symbol for symbol, _ in matched_letters),
    }
    defined_symbols |= {"?", settings["subsystem_end"]} if settings["subsystems"] else set()
    for terms in (settings["axiom"], *(rule.result for rule in rules)):
        for index, letter in enumerate(terms.letters):
            if letter != STEP_SCALE and letter not in matched_letters:
                following = [term.symbol for term in terms[index + 1 : index + 3]]
                if description := _describe_command(letter, following, defined_symbols):
                    yield description


def _describe_command(letter: Letter, following: list[str], defined: set[str]) -> str | None:
    """Return why `letter` looks like a foreign command, or None if it does not.

    `following` has the symbols of up to two next modules, and `defined` those that have a meaning
    in this system.
    """
    symbol, arity = letter
    suffix = "".join(following)
    if symbol in _FOREIGN_SYMBOLS and symbol not in defined:
        if symbol == "~" and defined.intersection(following[:1]):
            return None  # ABOP's notation for a surface that this system's rules define
        # Quote the name after the symbol: one letter for ~, and one or two for @, as in @O or @Gc.
        name_length = 1 if symbol in ("~", "@") else 0
        if symbol == "@" and suffix[1:].islower():
            name_length = 2
        return f"{symbol}{suffix[:name_length]} is {_FOREIGN_SYMBOLS[symbol]}"
    if arity > 1 and symbol in _COMMANDS:
        return (
            f"{symbol} has {arity} parameters, but the turtle reads one and no rule reads the "
            "others; for F(length, width) of Houdini and L-Py, write !(width)F(length)"
        )
    if symbol in _TURNS and len(suffix) == 2 and suffix.isdigit() and not defined & {*following}:
        return f"{symbol}{suffix} is a turn with a bare angle, as in Fractint; use parentheses"
    return None


def check_no_foreign_commands(
    alphabet: Alphabet, settings: Mapping[str, Any], rules: Collection[Production]
) -> None:
    """Raise `EvaluationError` for the first foreign command."""
    for description in find_foreign_commands(alphabet, settings, rules):
        raise EvaluationError(
            f"unsupported turtle command: {description}. Define it with an interpretation rule, "
            "or skip such commands with `foreign_commands: ignore`"
        )
