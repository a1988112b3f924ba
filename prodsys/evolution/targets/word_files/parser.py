"""From the text of a file to its sequences of words."""

import re
from itertools import chain

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import strip_comment
from prodsys.core.progress import show_notice
from prodsys.evolution.targets.word_files.cells import Rows, compute_growth, split_cells
from prodsys.evolution.targets.word_files.layouts import (
    drop_row_numbers,
    parse_table,
    split_at_empty_rows,
    split_at_spaces,
)
from prodsys.evolution.targets.word_files.named_columns import read_named_columns
from prodsys.evolution.targets.word_files.prose import count_title_rows, drop_remarks

_MARKUP_PREFIXES = ("```", "sep=")  # a code fence, and Excel's declaration of the delimiter
_ELLIPSIS_ROW = re.compile(r"(?:(?:\. ?\. ?\.|[…⋮])[\s,;]*)+")

_MAX_SHRINKAGE = 0.2  # the fraction of steps at which a word in an unnamed column gets shorter
# A decimal, an amount, a percentage or a date.
_NUMERIC_VALUE = re.compile(r"[-+$€£]?\d+(\.\d+|(\.\d+)?\s*%)|\d+([-./:])\d\d?\3\d+")
_HINT = "if a column holds the words, give it the header 'word'"


def parse_sequences(text: str) -> Rows:
    """Parse one word per line, or one sequence per row or column.

    Comments, titles, and columns of numbers or remarks are skipped.

    >>> parse_sequences("step,word\\n0,A\\n1,AB\\n2,ABA")
    [['A', 'AB', 'ABA']]
    """
    # Empty lines are kept, since they may separate sequences.
    lines = [
        strip_comment(line.strip())
        for line in text.splitlines()
        if not line.startswith(_MARKUP_PREFIXES) and (strip_comment(line) or not line.strip())
    ]
    lines = [line for line in lines if not _ELLIPSIS_ROW.fullmatch(line)]
    if (table := read_named_columns(lines)) is not None:
        return list(map(_drop_truncated_word, parse_table(table)))
    sequences = list(map(_drop_truncated_word, _parse_unnamed_columns(lines)))
    if word := next(filter(_NUMERIC_VALUE.fullmatch, chain.from_iterable(sequences)), None):
        raise ProdsysError(
            f"expected words, got the number or date {format_excerpt(word)}; {_HINT}"
        )
    return sequences


def _drop_truncated_word(words: list[str]) -> list[str]:
    """Remove a last word that ends in an ellipsis, unless the dot is a letter."""
    if not words or not words[-1].endswith(("...", "…")) or "." in "".join(words[:-1]):
        return words
    show_notice(f"ignoring the incomplete word {format_excerpt(words[-1])}")
    return words[:-1]


def _parse_unnamed_columns(lines: list[str]) -> Rows:
    """Infer the layout of a file that has no header for its words."""
    # Remove titles and remarks.
    lines = lines[count_title_rows(list(map(split_cells, lines))) :]
    rows = list(map(split_cells, drop_remarks(lines)))
    rows = rows[count_title_rows(rows) :]  # a remark may have had the letters of a title
    if all(len(row) <= 1 for row in rows):
        rows = split_at_spaces(rows)

    # The layout is one word per line, a single row, rows of unequal length, or a table.
    nonempty_rows = [row for row in rows if row]
    if all(len(row) == 1 for row in nonempty_rows):
        return split_at_empty_rows(rows)
    if len(nonempty_rows) == 1:
        return nonempty_rows
    is_ragged = len(set(map(len, nonempty_rows))) > 1
    sequences = (drop_row_numbers if is_ragged else parse_table)(nonempty_rows)

    # Reject a table of other data: its cells often get shorter, or are pairs of numbers.
    shrinkage = compute_growth([sequence[::-1] for sequence in sequences])
    body = sequences[1:] or sequences  # the first row may be a header
    are_number_pairs = all(len(item) == 2 and "".join(item).isdecimal() for item in body)
    if shrinkage > _MAX_SHRINKAGE or are_number_pairs:
        raise ProdsysError(f"no row or column of the table grows like a derivation; {_HINT}")
    return sequences
