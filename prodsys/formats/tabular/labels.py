"""The classes that the label column of a CSV file names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.errors import format_excerpt
from prodsys.environments.cells.missing import is_missing_category
from prodsys.environments.cells.numbers import CellError
from prodsys.environments.cells.spelling import (
    compute_category_key,
    has_mixed_case,
    merge_spellings,
)

_MISSING_LABELS = ("", "?", "#N/A", "<NA>")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # exact as a float, and with a single spelling
_SECTION_NUMBER = re.compile(r"[0-9]+\.0*[1-9][0-9]*")  # 1.1 and 1.10 are different sections
_INNER_HYPHEN = re.compile(r"\b-\b")


def parse_classes(cells: Sequence[str], allow_similar: bool) -> NDArray[Any]:
    """Return the class of each cell, or NaN if it has none.

    The classes are integers if that loses nothing. Otherwise they are text, with the spellings
    merged as those of a categorical feature are.

    Raises
    ------
    CellError
        If two classes may be spellings of one, unless `allow_similar` is true.
    """
    counts = Counter(cell for cell in cells if cell not in _MISSING_LABELS)
    classes: Mapping[str, Any] = {cell: int(cell) for cell in counts if _INTEGER.fullmatch(cell)}
    if not (classes and all(map(is_missing_category, counts.keys() - classes.keys()))):
        spellings = merge_spellings(counts)
        if not allow_similar:
            _check_distinct(spellings.values())
        classes = {cell: unicodedata.normalize("NFC", name) for cell, name in spellings.items()}
    return np.array([classes.get(cell, np.nan) for cell in cells], dtype=object)


def _check_distinct(names: Iterable[str]) -> None:
    """Reject names that differ only in case, inner hyphens, a final period or zero padding."""
    names_by_key: dict[str, str] = {}
    for name in names:
        key = compute_category_key(_INNER_HYPHEN.sub(" ", name).removesuffix(".").casefold())
        other = names_by_key.setdefault(key, name)
        if other != name and not (_is_exact_spelling(other) and _is_exact_spelling(name)):
            raise CellError(
                f"the labels {format_excerpt(other)} and {format_excerpt(name)} may be one class; "
                "spell them alike, or give --categorical for the column to keep them apart",
                name,
            )


def _is_exact_spelling(name: str) -> bool:
    """Return whether every character of `name` is evidently significant, as in ``mWh``."""
    return has_mixed_case(name) or bool(_SECTION_NUMBER.fullmatch(name))
