"""A CSV file as a table to learn from, or as rows to predict."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core import progress
from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.core.errors import ProdsysError, format_count, format_excerpt, prefix_errors
from prodsys.core.files import PathLike, read_text
from prodsys.environments.cells.missing import is_missing_category
from prodsys.environments.cells.numbers import ParsedColumn, parse_number
from prodsys.environments.cells.spelling import normalize_header
from prodsys.environments.columns import MAX_LEVELS, has_numeric_values, infer_feature
from prodsys.environments.features import EncodedRows, Input, Inputs
from prodsys.environments.supervised import Table
from prodsys.formats.tabular.labels import parse_classes
from prodsys.formats.tabular.numeric_columns import convert_numeric_columns
from prodsys.formats.tabular.parser import TextTable, parse_table, read_header

_MIN_TOTAL_TERMS = 5
_MIN_TOTAL_RATIO = 3  # of a total to its largest term; a geometric series stays below it
_FRACTION = re.compile(r"[.,][0-9]*[1-9]|[0-9] ?%")


def read_table(
    path: PathLike,
    label: str,
    *,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    regression: bool | None = None,
) -> Table:
    """Read a CSV file as a supervised task that predicts the column `label`.

    Parameters
    ----------
    path : str or path-like
        The file.
    label : str
        The column to predict. Rows in which it is missing are skipped.
    ignore, categorical : str or iterable of str
        Columns to omit, and columns to read as categories whatever they contain.
    decimal : {".", ","}, optional
        The decimal mark, if the file is ambiguous.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    regression : bool, optional
        Whether the label is a number. By default it is if it has fractions or many values.

    Returns
    -------
    Table
        The task.

    Raises
    ------
    ProdsysError
        If the file is unreadable or malformed, lacks a named column, or has two labels that may
        be spellings of one class.
    """
    text = read_text(path, encoding)
    with prefix_errors(str(path)):
        table = parse_table(text, [label])
        label_index = table.find_column(label)
        indices = _select_feature_columns(table, {label_index, *_find_columns(table, ignore)})
        if not indices:
            raise ProdsysError(f"there is no column to predict {format_excerpt(label)} from")
        categorical_indices = _find_columns(table, categorical)
        is_label_categorical = label_index in categorical_indices
        label_column = ParsedColumn(table.columns[label_index])
        if regression is None:
            regression = not is_label_categorical and _is_regression_target(label_column)

        # Convert the numeric columns together, as one can determine another's decimal mark.
        numeric_columns = {
            index: column
            for index in indices
            if index not in categorical_indices
            and has_numeric_values(column := ParsedColumn(table.columns[index]))
        }
        if regression:
            numeric_columns[label_index] = label_column
        advice = "; correct it, or give --categorical or --ignore for the column"
        numbers = convert_numeric_columns(table, numeric_columns, decimal, advice)
        if regression:
            labels = numbers[label_index]
        else:
            with table.locate_errors(label_index):
                labels = parse_classes(table.columns[label_index], is_label_categorical)

        # Encode the rows that have a label.
        is_labelled = _find_labelled_rows(table, label, labels)
        if regression:
            _exclude_total_row(table, labels, is_labelled)
        rows = _encode_features(table, indices, numbers, is_labelled)
        return Table(rows, labels[is_labelled], inputs=rows.inputs, regression=regression)


def read_column_names(path: PathLike, *, encoding: str | None = None) -> list[str]:
    """Read the header of a CSV file, skipping any title above it.

    Parameters
    ----------
    path : str or path-like
        The file.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    list of str
        The distinct nonempty names, from left to right.

    Raises
    ------
    ProdsysError
        If the file is unreadable or malformed.
    """
    text = read_text(path, encoding)
    with prefix_errors(str(path)):
        return [*dict.fromkeys(filter(None, parse_table(text, ()).names))]


def read_rows(
    path: PathLike,
    inputs: Inputs,
    used_names: Collection[str],
    *,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[EncodedRows, TextTable]:
    """Return the rows of a CSV file encoded as `inputs`, and its cells as text.

    Only the columns in `used_names` are needed and parsed.
    """
    text = read_text(path, encoding)
    with prefix_errors(str(path)):
        parse = _parse_positional_table if inputs.are_positional else parse_table
        table = parse(text, [*inputs.positions])
        indices = {name: table.find_column(name) for name in used_names}
        categorical_names = {feature.name for feature in inputs if feature.categories}
        numeric = [index for name, index in indices.items() if name not in categorical_names]
        columns = {index: ParsedColumn(table.columns[index]) for index in numeric}
        numbers = convert_numeric_columns(table, columns, decimal)
        cells = np.full((len(table.lines), len(inputs)), np.nan, dtype=object)
        for name, index in indices.items():
            cells[:, inputs.positions[name]] = _get_cells(table, numbers, index)
        return EncodedRows.from_array(inputs.encode(cells, True, used_names), inputs), table


def _find_columns(table: TextTable, names: Iterable[str]) -> set[int]:
    return set(map(table.find_column, [names] if isinstance(names, str) else names))


def _encode_features(
    table: TextTable, indices: list[int], numbers: dict[int, FloatArray], is_used: BoolArray
) -> EncodedRows:
    """Infer a feature from the used rows of each column in `indices`, and encode those rows."""
    features, columns = [], []
    for index in indices:
        cells = _get_cells(table, numbers, index)[is_used]
        feature = infer_feature(table.names[index], cells, is_categorical=index not in numbers)
        values = Inputs([feature]).encode(cells[:, None])
        _report_unusable_column(feature, values[:, 0])
        features.append(feature)
        columns.append(values)
    return EncodedRows.from_array(np.hstack(columns), Inputs(features))


def _get_cells(table: TextTable, numbers: dict[int, FloatArray], index: int) -> NDArray[Any]:
    return numbers[index] if index in numbers else np.array(table.columns[index], dtype=object)


def _report_unusable_column(feature: Input, values: FloatArray) -> None:
    """Show a notice if the encoded `values` look like identifiers."""
    name = format_excerpt(feature.name)
    if not feature.categories and len(values) > MAX_LEVELS and (np.diff(values) == 1).all():
        progress.show_notice(f"column {name} counts the rows; if it is an id, list it in --ignore")
    if feature.is_open and np.isnan(values).mean() > 0.5:
        progress.show_notice(
            f"column {name} is text whose values seldom repeat, so most count as missing; "
            "to use dates or times, convert them to numbers"
        )


def _parse_positional_table(text: str, names: list[str]) -> TextTable:
    """Parse a table whose header is optional; its columns get `names` unless the header has any."""
    header, separator = read_header(text, names)
    if set(names) & set(map(normalize_header, header)):
        return parse_table(text, names)
    if len(header) == len(names) and any("." in parse_number(cell) for cell in header):
        table = parse_table(f"{separator.join(names)}\n{text}", names)  # the first row is data
        return table._replace(lines=[line - 1 for line in table.lines])
    table = parse_table(text, names)
    return table._replace(names=names) if len(table.names) == len(names) else table


def _select_feature_columns(table: TextTable, excluded: set[int]) -> list[int]:
    """Return the indices of the columns that have a name and at least one value."""
    indices = []
    for index, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if index in excluded or all(map(is_missing_category, set(cells))):
            continue
        if name:
            indices.append(index)
        else:
            progress.show_notice(f"column {index + 1} is skipped, as it has no name")
    return indices


def _is_regression_target(column: ParsedColumn) -> bool:
    has_fraction = any(map(_FRACTION.search, column.texts))
    return (has_fraction or len(column.texts) > MAX_LEVELS) and column.is_numeric()


def _exclude_total_row(table: TextTable, labels: FloatArray, is_used: BoolArray) -> None:
    """Clear `is_used` for a first or last label that is the sum of the others, in any language."""
    indices = np.flatnonzero(is_used)
    for index in indices[[0, -1]] if len(indices) > _MIN_TOTAL_TERMS else ():
        others = labels[indices[indices != index]]
        is_sum = np.isclose(others.sum(), labels[index], rtol=1e-3, atol=0)  # cells are rounded
        if is_sum and abs(labels[index]) > _MIN_TOTAL_RATIO * np.abs(others).max():
            is_used[index] = False
            progress.show_notice(f"line {table.lines[index]} is skipped, as it is the rows' total")


def _find_labelled_rows(table: TextTable, label: str, labels: NDArray[Any]) -> BoolArray:
    is_labelled: BoolArray = labels == labels  # false for NaN
    if not is_labelled.any():
        raise ProdsysError(f"the column {format_excerpt(label)} is empty")
    if count := np.count_nonzero(~is_labelled):
        first_line = table.lines[int(is_labelled.argmin())]
        rows = format_count(int(count), "row")
        progress.show_notice(f"skipped {rows} without a label, from line {first_line}")
    return is_labelled
