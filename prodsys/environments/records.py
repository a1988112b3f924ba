"""Tables given as dicts: their rows, and the matching of their keys to input names."""

import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Set, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.cells.spelling import find_column_index, normalize_header


def match_keys(keys: Iterable[Any], names: Iterable[str]) -> list[Any]:
    """Return the key that spells each name, exactly or else as `find_column_index` allows."""
    by_header = {str(key): key for key in keys}
    headers = [*by_header]
    return [
        by_header[name if name in by_header else headers[find_column_index(headers, name)]]
        for name in names
    ]


def get_fields(record: Mapping[Any, Any], names: Collection[str]) -> list[Any]:
    """Return the value for each of `names`. An absent key is an error, as it may be misspelled."""
    try:
        return [record[key] for key in match_keys(record, names)]
    except ProdsysError:
        headers = {normalize_header(str(key)) for key in record}
        for name in names:
            if normalize_header(name) not in headers:
                raise ProdsysError(
                    f"no column {format_excerpt(name)} among the keys {reprlib.repr([*record])}; "
                    "for a missing value, use None"
                ) from None
        raise


def split_into_records(table: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """Convert a dict of columns to one dict per row. A dict of scalars is a single row."""
    columns = {key: _to_scalar_or_column(key, values) for key, values in table.items()}
    shapes = {column.shape for column in columns.values()}
    if shapes <= {()}:
        return [table]
    if len(shapes) > 1:
        raise ProdsysError(
            f"a dict must hold scalars or columns of one length, got the shapes {sorted(shapes)}"
        )
    # pandas aligns series by their index, so pairing them by position would mix the rows.
    indexes = [values.index for values in table.values() if hasattr(values, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ProdsysError(
            "the series in a dict must have equal indexes; align them in a DataFrame"
        )
    return [dict(zip(table, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _to_scalar_or_column(key: Any, values: Any) -> NDArray[Any]:
    """Return `values` as an object array of at most one dimension."""
    is_iterator = isinstance(values, Iterator | ValuesView)  # NumPy takes these for scalars
    cells = np.asarray([*values] if is_iterator else values, dtype=object)
    if cells.ndim > 1 or isinstance(values, Mapping | Set):
        raise ProdsysError(
            f"the value of the key {format_excerpt(key)} must be a scalar or a 1-D sequence, "
            f"got {format_excerpt(values)}"
        )
    return cells
