"""The lexical syntax of L-system productions: special symbols, masking and the tokenizer."""

import re
from functools import lru_cache

from prodsys.core.errors import ProdsysError, format_excerpt

CUT = "%"  # removes the remainder of its branch
BRANCH_CHANGES = {"[": 1, "]": -1}  # how a symbol changes the nesting depth of branches
QUERIES = ("?P", "?H", "?L", "?U", "?E")  # position, heading, left, up and environment
EMPTY_WORDS = ("*", "∗", "ε")  # alone, each denotes an empty context or successor

ModuleNames = tuple[str, ...]  # the declared symbols of more than one character

# Typeset characters, and the ASCII symbols that they stand for.
HOMOGLYPHS = dict.fromkeys("−–—‐‑‒－", "-") | dict.fromkeys("∧ˆ˄", "^") | dict.fromkeys("’′", "'")
HOMOGLYPHS |= {"＋": "+", "∗": "*", "∣": "|"}
ZERO_WIDTH = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"

# A capitalized word that contains a turtle move (F, f or G), such as Leaf or Flower.
NAME_WITH_MOVES = re.compile(r"(?=.*[aeiou])(?=.*[FfG])[A-Z][a-z]{2,}")

_QUOTATION = re.compile(r"`(.[^`]*)`")


def mask_arguments(text: str) -> str:
    """Replace the contents of quotations and parameter lists by NUL characters.

    The length is preserved, so the span of a match in the result is also valid in `text`.
    """
    if not re.search("[()`]", text):
        return text
    characters = list(_QUOTATION.sub(lambda match: "`" + "\0" * len(match[1]) + "`", text))
    depth = 0
    for index, character in enumerate(characters):
        if character == ")":
            depth -= 1
        if depth < 0:
            raise ProdsysError(f"{format_excerpt(text)} has a ) that closes nothing")
        if depth > 0:
            characters[index] = "\0"
        if character == "(":
            depth += 1
    if depth:
        raise ProdsysError(f"{format_excerpt(text)} has a ( that is never closed")
    return "".join(characters)


@lru_cache(maxsize=64)
def compile_tokenizer(names: ModuleNames) -> re.Pattern[str]:
    """Return the pattern of a quotation, a parameter list or a symbol, in masked text."""
    longest_first = map(re.escape, sorted(names, key=len, reverse=True))
    symbol = "|".join([*longest_first, r"\?[PHLUE](?=\s*\()", rf"[^\s{ZERO_WIDTH}]"])
    return re.compile(rf"(?P<quoted>`\0+`)|(?P<parameters>\(\0*\))|(?P<symbol>{symbol})")
