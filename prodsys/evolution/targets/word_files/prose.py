"""Recognition of the titles above the words and of the remarks beside them.

The words of a derivation get longer from step to step and share a small alphabet. Prose is
recognised by its foreign letters, which are those that no word has.
"""

import re
from itertools import zip_longest

from prodsys.core.errors import format_excerpt
from prodsys.core.progress import show_notice
from prodsys.evolution.targets.word_files.cells import (
    DELIMITERS,
    INTEGER,
    MAX_TITLE_COUNT,
    MIN_GROWTH,
    QUOTED,
    STEP_LABEL,
    Rows,
    compute_growth,
    has_digit,
    split_columns,
)

_PHRASE = re.compile(r"\w\w \w\w")  # two words of two or more characters
_TITLE = re.compile(
    rf"{_PHRASE.pattern}|^[A-Z][a-z]{{3,}}|(?i:word|step|string|sequence)"
    r"|^([a-z]\d+){2,}$"  # numbered columns, as in w1, w2
)
_MIN_FOREIGN_LETTERS = 3  # of a title or a column of remarks
_PROSE = re.compile(r"[^\W\d_A-Z]{2}")  # two adjacent letters that are not ASCII capitals
_MEASUREMENT = re.compile(r"\d[-./:,]\d|\d\s*%")  # a date, time, decimal or percentage
# A word with a remark: it follows a step number, or more than a space separates the two.
_ANNOTATED_WORD = re.compile(r"\d+[\s,]+(?P<numbered>[^\s,]+)|(?P<leading>[^\s,]+)(?:,|\s[\s/(])")


def count_title_rows(rows: Rows) -> int:
    """Count the leading rows that read as prose or column names, in letters that never recur."""
    for count in range(min(MAX_TITLE_COUNT, len(rows) - 2), 0, -1):
        body = ["".join(row) for row in rows[count:] if row]
        alphabet = set().union(*body, " ")
        if len(body) > 1 and all(_is_title(row, alphabet) for row in rows[:count] if row):
            return count
    return 0


def _is_title(row: list[str], alphabet: set[str]) -> bool:
    """Return whether `row` is prose, and not a word over `alphabet` followed by a remark."""
    if match := _ANNOTATED_WORD.match(",".join(row)):
        word = match["numbered"] or match["leading"]
        if set(word) <= alphabet and not _TITLE.search(match.group()):
            return False
    text = "".join(row)
    return len(set(text) - alphabet) >= _MIN_FOREIGN_LETTERS and bool(_TITLE.search(text))


def drop_remarks(lines: list[str]) -> list[str]:
    """Remove the columns of free text, dates or measurements beside a column of words."""
    labels = [match.group() if (match := STEP_LABEL.match(line)) else "" for line in lines]
    contents = [line.removeprefix(label) for line, label in zip(lines, labels, strict=True)]
    delimiter = _choose_delimiter("\n".join(contents))
    rows = [split_columns(content, delimiter) for content in contents]
    dropped = _find_remark_columns(_collect_columns(rows))
    if not dropped:
        return lines

    for example in dropped.values():
        show_notice(f"ignoring a column of remarks, such as {format_excerpt(example)}")
    return [
        label + delimiter.join(cell for index, cell in enumerate(row) if index not in dropped)
        for label, row in zip(labels, rows, strict=True)
    ]


def _choose_delimiter(text: str) -> str:
    unquoted = QUOTED.sub("", text)
    return next((character for character in DELIMITERS if character in unquoted), " ")


def _collect_columns(rows: Rows) -> Rows:
    """Return the unquoted cells of the nonblank `rows` by column, padded with empty cells."""
    nonblank_rows = [row for row in rows if "".join(row).strip()]
    columns = zip_longest(*nonblank_rows, fillvalue="")
    return [[cell.strip(' "') for cell in column] for column in columns]


def _find_remark_columns(columns: Rows) -> dict[int, str]:
    """Return the first nonempty cell of each column of remarks, by the column's index."""
    candidates = list(filter(_may_hold_words, columns))
    if not candidates:
        return {}
    # The words grow most steadily and, of equally steady columns, have the smallest alphabet.
    words = max(candidates, key=lambda cells: (compute_growth([cells]), -len(set("".join(cells)))))
    return {
        index: next(filter(None, cells))
        for index, cells in enumerate(columns)
        if cells is not words and _is_remark(cells, words)
    }


def _may_hold_words(cells: list[str]) -> bool:
    is_growing = len(cells) > 2 and compute_growth([cells]) > MIN_GROWTH
    return is_growing and not any(map(_MEASUREMENT.search, cells))


def _is_remark(cells: list[str], words: list[str]) -> bool:
    """Return whether `cells` are measurements or prose, and not integers or more `words`."""
    text, alphabet = " ".join(cells), set("".join(words[1:]))  # the first row may be a header
    if all(INTEGER.fullmatch(cell) for cell in cells[1:]):
        return False
    if _MEASUREMENT.search(text) and not has_digit(alphabet):
        return True
    return _is_foreign_prose(text, alphabet) and not _resembles_words(cells, words, alphabet)


def _is_foreign_prose(text: str, alphabet: set[str]) -> bool:
    """Return whether `text` is prose in which most distinct letters are not in `alphabet`."""
    foreign_count = len(set(filter(str.isalpha, text)) - alphabet)
    shared_count = len(alphabet & set(text))
    is_foreign = foreign_count >= _MIN_FOREIGN_LETTERS and foreign_count > shared_count
    return is_foreign and bool(_PROSE.search(text))


def _resembles_words(cells: list[str], words: list[str], alphabet: set[str]) -> bool:
    """Return whether `cells` grow like another sequence, or could be each word's next step."""
    if any(map(_PHRASE.search, cells)):
        return False
    if all(cells) and compute_growth([cells]) >= compute_growth([words]):
        return True
    are_longer = all(len(cell) > len(word) for cell, word in zip(cells, words, strict=True))
    return are_longer and alphabet <= set(" ".join(cells))
