"""Matching of category names and column headers whose spellings differ."""

import numbers
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.expressions import format_number
from prodsys.environments.cells.numbers import BOOLEAN_VALUES

# The group is the number without its leading zeros and without the trailing zeros of its fraction.
_ZERO_PADDED_NUMBER = re.compile(r"0*(?:([0-9]+\.[0-9]*[1-9])0*|([0-9]+)(?:\.0*)?)")
_WORD = re.compile(r"[^\W\d_]+")
_MAX_CODE_LENGTH = 2


def normalize_category(cell: object) -> str:
    """Return the category name of a cell, which is the same for 1, 1.0 and "1"."""
    is_float = isinstance(cell, numbers.Real) and not isinstance(cell, numbers.Integral)
    return format_number(cell) if is_float else str(cell)  # type: ignore[arg-type]


def has_mixed_case(text: str) -> bool:
    """Return whether a word, such as ``mWh``, is not in lower case, upper case or capitalized."""
    words = _WORD.findall(text)
    return any(word not in (word.lower(), word.upper(), word.capitalize()) for word in words)


def _fold_spelling(text: str) -> str:
    """Return the same key for ``Dark red``, ``dark_red`` and ``DARK RED``, but not for ``mWh``."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").split())
    return text if has_mixed_case(text) else text.casefold()


def merge_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each name in a column to the most frequent spelling of its category.

    In a column of short codes, such as ``Aa`` and ``AA``, every spelling is its own category.
    """
    are_codes = all(len(name) <= _MAX_CODE_LENGTH for name in counts)
    keys = {name: name if are_codes else _fold_spelling(name) for name, _ in counts.most_common()}
    spellings: dict[str, str] = {}
    return {name: spellings.setdefault(key, name) for name, key in keys.items()}


def compute_category_key(name: str) -> str:
    """Return a key that survives a spreadsheet or pandas: 007 equals 7, and TRUE equals 1."""
    if name.lower() in BOOLEAN_VALUES:
        return format_number(BOOLEAN_VALUES[name.lower()])
    if match := _ZERO_PADDED_NUMBER.fullmatch(name.strip()):
        return match[1] or match[2]  # a decimal fraction, or an integer
    return _fold_spelling(name)


def match_categories(cells: Iterable[object], categories: Sequence[str]) -> dict[object, int]:
    """Return the index of each cell's category: the equal one, or the only equivalent one."""
    indices_by_name = {name: index for index, name in enumerate(categories)}
    names = {cell: normalize_category(cell) for cell in cells}
    if unmatched_names := set(names.values()) - indices_by_name.keys():
        indices_by_key = defaultdict(list)
        for index, name in enumerate(categories):
            indices_by_key[compute_category_key(name)].append(index)
        for name in unmatched_names:
            if len(indices := indices_by_key[compute_category_key(name)]) == 1:
                indices_by_name[name] = indices[0]
    return {cell: indices_by_name[name] for cell, name in names.items() if name in indices_by_name}


def normalize_header(name: str) -> str:
    """Return the same key for ``Petal Width``, ``petal_width`` and `` PETAL-WIDTH ``."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip() or name


def find_column_index(headers: Sequence[str], name: str) -> int:
    """Return the index of the column `name`, matched exactly or else by `normalize_header`."""
    normalize: Callable[[str], str] = str if name in headers else normalize_header
    key = normalize(name)
    indices = [index for index, header in enumerate(headers) if normalize(header) == key]
    if len(indices) > 1:
        raise ProdsysError(f"{len(indices)} columns are named {format_excerpt(name)}")
    if not indices:
        message = str(make_unknown_name_error("column", name, headers))
        hint = message.partition(format_excerpt(name))[2]  # the suggestion that follows the name
        raise ProdsysError(f"the table has no column {format_excerpt(name)}{hint}")
    return indices[0]
