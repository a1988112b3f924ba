"""Detection of comments, natural-language words and misspelt names in rule text.

Any character is a valid symbol, so such text would otherwise parse as modules without an error.
"""

import difflib
import re

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import mask_quoted
from prodsys.lsystems.tokens import ModuleNames, compile_tokenizer, mask_arguments

MIN_SIMILARITY = 0.75  # of a misspelt name to the intended one, as `difflib` measures it

_FOREIGN_COMMENT = re.compile(r"\s(?://|/\*|;|#)\s*([A-Za-z][a-z]{2,})\w*")  # F // remark
_LOWERCASE_WORD = re.compile(r"\s[^\w\s]?([a-z]{3,})\b(?!\()")  # F the stem


def check_no_foreign_comment(text: str, names: ModuleNames = (), marker: str = "# ") -> None:
    """Reject a comment that starts with another language's marker instead of `marker`."""
    if (match := _FOREIGN_COMMENT.search(mask_quoted(text))) and not match[1].startswith(names):
        raise ProdsysError(
            f"{format_excerpt(match[0].strip())} would be read as symbols; "
            f"a comment starts with `{marker}`"
        )


def check_no_prose(text: str, names: ModuleNames = ()) -> None:
    """Reject natural-language words in an axiom or a successor, which would become modules."""
    check_no_foreign_comment(text, names)
    if names:
        _check_name_spelling(text, names)
    for word in _LOWERCASE_WORD.findall(mask_arguments(text)):
        # A natural word has a vowel and at least three different letters.
        is_natural = len(set(word)) > 2 and re.search("[aeiou]", word)
        if is_natural and not any(name in word for name in names):
            raise ProdsysError(
                f"{word!r} would be read as symbols; start a comment with `# `, declare a name "
                f"with `modules: {word}`, or remove the space before the symbols"
            )


def _check_name_spelling(text: str, names: ModuleNames) -> None:
    """Reject adjacent symbols that resemble one of the declared `names`."""
    # Keep the single-character symbols. Any other token, or a space, ends a run of letters.
    tokens = compile_tokenizer(names).findall(mask_arguments(text).replace(" ", "."))
    symbols = "".join(symbol if len(symbol) == 1 else " " for *_, symbol in tokens)
    spellings = {name.lower(): name for name in names if len(name) > 2}

    # A run is suspect if it contains a name in any letter case, or is a near match of one.
    for word in re.findall("[A-Za-z]{3,}", symbols):
        matches = [spelling for spelling in spellings if spelling in word.lower()]
        if re.search("[a-z]{2}", word):
            matches += difflib.get_close_matches(word.lower(), spellings, cutoff=MIN_SIMILARITY)
        if matches:
            raise ProdsysError(
                f"{word!r} would be read as single symbols; did you mean "
                f"{spellings[matches[0]]!r}? Otherwise, separate them with spaces",
                fragment=word,
            )
