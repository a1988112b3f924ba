"""The reader of Fractint's ``.l`` files."""

import math
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Name, Number
from prodsys.core.rules import Rule
from prodsys.core.validation import check_integer
from prodsys.formats.entries import Entry
from prodsys.formats.fractint.blocks import Block, iter_blocks
from prodsys.lsystems import LSystem
from prodsys.lsystems.productions import Pattern, Term, Terms
from prodsys.lsystems.prose import check_no_foreign_comment
from prodsys.lsystems.tokens import HOMOGLYPHS, ZERO_WIDTH

_ENTRY_START = re.compile(r"\n[ \t]*(?!angle\b|axiom\b)([^\s={]+)[ \t]*\{", re.IGNORECASE)
_SETTING = re.compile(r"(ANGLE|AXIOM)(?:\s*[=:]\s*|\s+|(?=[0-9])|$)(.*)")
_RULE = re.compile(r"(\S)\s*=(.*)")
# A symbol, the I and Q modifiers of @, and the number of a command that takes one.
_COMMAND = re.compile(r"(.)((?<=@)(?:IQ|QI|I|Q))?((?<=[@\\/C<>])[0-9.]+|(?(2)[0-9.]*))")
_NORMALIZATION = str.maketrans(string.ascii_lowercase, string.ascii_uppercase, ZERO_WIDTH)
_NORMALIZATION |= {ord(glyph): ord(sign) for glyph, sign in HOMOGLYPHS.items() if sign in "+-|"}


def read_entries(text: str) -> list[Entry]:
    """Return the file's entries, each of which is parsed when it is read."""
    blocks = (part for block in iter_blocks(text) for part in _split_unclosed_block(block))
    return [Entry(block.header, partial(read_block, block)) for block in blocks]


def _split_unclosed_block(block: Block) -> Iterator[Block]:
    """Separate an entry that lacks its ``}`` from the entries that follow it."""
    header, start, line_number = block.header, 0, block.line
    for match in _ENTRY_START.finditer(block.body):
        yield Block(header, "", line_number, is_closed=False)
        line_number += block.body.count("\n", start, match.end())
        header, start = match[1], match.end()
    yield Block(header, block.body[start:], line_number, block.is_closed)


def read_block(block: Block) -> LSystem:
    """Read one entry."""
    if not block.is_closed:
        raise ProdsysError(f"line {block.line}: the {{ is never closed")
    angle, axiom_text, bodies = _parse_lines(block)
    if not axiom_text:
        raise ProdsysError(f"line {block.line}: the entry has no `Axiom word` line")
    axiom = Terms(_parse_commands(axiom_text))
    successors = {symbol: Terms(_parse_commands(body)) for symbol, body in bodies.items()}
    # A letter is a symbol with its number of arguments.
    letters = {letter for terms in (axiom, *successors.values()) for letter in terms.letters}
    if angle is None and letters & {("+", 0), ("-", 0), ("|", 0)}:
        raise ProdsysError(f"line {block.line}: the entry turns, but has no `Angle n` line")
    predecessors = [Term(symbol) for symbol in successors]
    predecessors += [Term(symbol, (Name("n"),)) for symbol in successors if (symbol, 1) in letters]
    rules = [Rule(Pattern(Terms([term])), successors[term.symbol]) for term in predecessors]
    return LSystem(axiom, rules, angle, turtle="fractint")


def _parse_lines(block: Block) -> tuple[float | None, str, dict[str, str]]:
    """Return the angle in degrees, the text of the axiom, and that of each symbol's successor."""
    angle, axiom_text = None, ""
    bodies: dict[str, str] = defaultdict(str)  # Fractint concatenates the rules of one symbol
    for line_number, raw_line in enumerate(block.body.split("\n"), block.line):
        with prefix_errors(f"line {line_number}"):
            check_no_foreign_comment(raw_line, marker=";")
            line = raw_line.translate(_NORMALIZATION).strip()
            if setting := _SETTING.fullmatch(line):
                keyword, value = setting.groups()
                if keyword == "AXIOM":
                    axiom_text = value
                else:
                    angle = _parse_angle(value.rstrip("{ \t"))
            elif rule := _RULE.fullmatch(line):
                symbol, body = rule.groups()
                if symbol in "[]":
                    raise ProdsysError("no rule can replace a bracket")
                bodies[symbol] += body
            elif line:
                raise ProdsysError(
                    f"{format_excerpt(line)} is not `Angle n`, `Axiom word` or `x=word`"
                )
    return angle, axiom_text, bodies


def _parse_angle(text: str) -> float | None:
    """Convert ``Angle n``, the number of turns in a circle, to degrees; 0 means no angle."""
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", text):
        raise ProdsysError(
            f"Angle must be the number of turns in a circle, got {format_excerpt(text)}"
        )
    turn_count = check_integer("Angle, the number of turns in a circle,", float(text))
    return 360 / turn_count if turn_count else None


def _parse_commands(body: str) -> Iterator[Term]:
    """Yield the terms of `body`, up to any unmatched ``]``, and close any open branches."""
    depth = 0
    for symbol, modifiers, digits in _COMMAND.findall("".join(body.split())):
        depth += {"[": 1, "]": -1}.get(symbol, 0)
        if depth < 0:
            return
        yield Term(symbol, (Number(_parse_argument(modifiers, digits)),) if digits else ())
    yield from [Term("]")] * depth


def _parse_argument(modifiers: str, digits: str) -> float:
    value = float("0" + ".".join(digits.split(".")[:2]))  # a second point ends the number
    value = math.sqrt(value) if "Q" in modifiers else value
    value = 1 / value if "I" in modifiers and value else value
    if math.isinf(value):
        raise ProdsysError(f"the number {format_excerpt(digits)} is too large")
    return value
