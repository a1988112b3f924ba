"""Inference of features from raw data, for the command and the estimators alike.

Unlike `Inputs.from_data`, which takes cells as they are typed, this parses numbers in text, merges
spellings, drops rare categories, and allows missing values in future rows.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.cells.missing import is_missing_category
from prodsys.environments.cells.numbers import ParsedColumn
from prodsys.environments.cells.spelling import merge_spellings, normalize_category
from prodsys.environments.features import Input, Inputs, create_numeric_input

MAX_CATEGORIES = 300
MAX_LEVELS = 30  # a column with more distinct values is a measurement or an identifier

_PADDED_OR_LONG = re.compile("0[0-9]|[0-9]{16}")


def infer_features(rows: Any) -> Inputs:
    """Return the features of a data frame or a 2-D array."""
    if not hasattr(rows, "columns"):
        return Inputs(infer_feature(f"x{index}", cells) for index, cells in enumerate(rows.T))
    features = []
    for index, name in enumerate(map(str, rows.columns)):
        column = rows.iloc[:, index]
        if column.dtype.kind in "mMc":
            raise ProdsysError(
                f"column {format_excerpt(name)} has the dtype {column.dtype}; convert it to numbers"
            )
        features.append(infer_feature(name, np.asarray(column), column.dtype == "category"))
    return Inputs(features)


def infer_feature(name: str, cells: NDArray[Any], is_categorical: bool = False) -> Input:
    """Return the feature for one column. Any feature allows missing values in future rows."""
    if is_categorical or cells.dtype.kind not in "biuf":
        counts = Counter(cells.tolist())
        if is_categorical or not has_numeric_values(ParsedColumn(counts)):
            return _infer_categorical_feature(name, counts)
    values = Inputs([Input(name, gaps=True)]).encode(cells[:, None])
    return create_numeric_input(name, values, allow_missing=True)


def create_unused_input(name: str, is_categorical: bool) -> Input:
    """Return a feature that accepts any value of its type, and records none."""
    return Input(name, categories=("other",) * is_categorical, gaps=True, is_open=is_categorical)


def has_numeric_values(column: ParsedColumn) -> bool:
    """Return whether a column is numeric.

    A few codes of one width are categories if they are zero-padded, or too long for a float.
    """
    codes = [cell for cell in column.cells if isinstance(cell, str) and cell.isdigit()]
    are_codes = (
        len(codes) <= MAX_LEVELS
        and len(set(map(len, codes))) == 1
        and any(_PADDED_OR_LONG.match(code) for code in codes)
        and len(codes) == sum(not is_missing_category(cell) for cell in column.cells)
    )
    return not are_codes and column.is_numeric()


def _infer_categorical_feature(name: str, cell_counts: Counter[Any]) -> Input:
    """Keep the frequent categories, each in its most frequent spelling."""
    name_counts, counts = Counter[str](), Counter[str]()
    for cell, count in cell_counts.most_common():
        if not is_missing_category(cell):
            name_counts[normalize_category(cell)] += count
    for spelling, category in merge_spellings(name_counts).items():
        counts[category] += name_counts[spelling]
    min_count = 1 if len(counts) <= MAX_LEVELS else 2
    kept = sorted(key for key, count in counts.most_common(MAX_CATEGORIES) if count >= min_count)
    if not kept:
        return create_unused_input(name, is_categorical=True)
    return Input(name, categories=tuple(kept), gaps=True, is_open=len(kept) < len(counts))
