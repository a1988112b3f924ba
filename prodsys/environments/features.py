"""Input features (bits, numbers and categories) and their encoding as floats."""

import functools
import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.core import progress
from prodsys.core.arrays import FloatRows, Floats
from prodsys.core.errors import ProdsysError, format_count, format_excerpt, prefix_errors
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.cells.missing import is_missing, is_missing_category
from prodsys.environments.cells.numbers import DECIMAL_MARKS, ParsedColumn
from prodsys.environments.cells.spelling import (
    match_categories,
    normalize_category,
)
from prodsys.environments.records import get_fields, match_keys, split_into_records

MAX_INPUTS = 100_000


@dataclass(frozen=True, slots=True)
class Input:
    """One named feature: numeric, categorical or binary.

    Parameters
    ----------
    name : str
        The name by which conditions and data frames refer to the feature.
    low, high : float, default 0 and 1
        The typical range of a numeric feature. Values outside it are accepted.
    categories : sequence of str, optional
        The values of a categorical feature.
    gaps : bool, default False
        Whether missing values are allowed.
    bit : bool, default False
        Whether the feature is binary.
    is_open : bool, default False
        Whether values outside `categories` are expected. They count as missing either way, but
        otherwise cause a warning.

    Raises
    ------
    ProdsysError
        If `high` is below `low`, or `categories` has duplicates.
    """

    name: str
    low: float = 0.0
    high: float = 1.0
    categories: tuple[str, ...] = ()
    gaps: bool = False
    bit: bool = False
    is_open: bool = False

    def __post_init__(self) -> None:
        with prefix_errors(f"input {format_excerpt(self.name)}"):
            if not isinstance(self.name, str):
                raise ProdsysError(f"name must be a string, got {type(self.name).__name__}")
            if isinstance(self.categories, str):
                raise ProdsysError(f"categories must be a list, got {self.categories!r}")
            object.__setattr__(self, "low", check_real("low", self.low))
            object.__setattr__(self, "high", check_real("high", self.high, self.low))
            object.__setattr__(self, "categories", tuple(map(normalize_category, self.categories)))
            if len(set(self.categories)) < len(self.categories):
                listed = format_excerpt(self.categories)
                raise ProdsysError(f"categories must be unique, got {listed}")

    @property
    def midpoint(self) -> float:
        """The centre of the range from `low` to `high`."""
        return self.low / 2 + self.high / 2


class Inputs(tuple[Input, ...]):
    """The features of a row, in column order.

    An encoded row is a vector of floats, with a category as its index and a missing value as NaN.

    Parameters
    ----------
    inputs : iterable of Input
        The features.

    Raises
    ------
    ProdsysError
        If two features have the same name.
    """

    def __new__(cls, inputs: Iterable[Input] = ()) -> Self:
        self = super().__new__(cls, inputs)
        if not all(isinstance(feature, Input) for feature in self):
            raise ProdsysError(
                f"inputs must be a bit count or a list of Input, got {format_excerpt(self)}"
            )
        for index, feature in enumerate(self):
            if self.positions[feature.name] != index:
                raise ProdsysError(f"two inputs are named {format_excerpt(feature.name)}")
        return self

    @classmethod
    def from_spec(cls, inputs: int | Iterable[Input]) -> "Inputs":
        """Create features from the `inputs` argument of a public function.

        Parameters
        ----------
        inputs : int or iterable of Input
            A number of bits, which are named ``x0``, ``x1`` ..., or the features.

        Returns
        -------
        Inputs
        """
        if isinstance(inputs, Iterable):
            return inputs if isinstance(inputs, Inputs) else cls(inputs)
        return _create_bit_inputs(check_integer("inputs", inputs, 1, MAX_INPUTS))

    @classmethod
    def from_bounds(cls, low: Iterable[float], high: Iterable[float]) -> Self:
        """Create numeric features named ``x0``, ``x1`` ...

        Parameters
        ----------
        low, high : iterable of float
            The range of each feature.

        Returns
        -------
        Inputs
        """
        ranges = zip(low, high, strict=True)
        return cls(Input(f"x{index}", *bounds) for index, bounds in enumerate(ranges))

    @classmethod
    def from_data(cls, rows: Any, names: Sequence[str] | None = None) -> "Inputs":
        """Infer features from a table.

        A column that contains text is categorical. An unnamed array of 0 and 1 is binary. The
        features describe exactly these rows: every category is kept, and only a column with
        missing values allows them.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            The table.
        names : sequence of str, optional
            The column names. By default those of the data frame, or ``x0``, ``x1`` ...

        Returns
        -------
        Inputs

        Raises
        ------
        ProdsysError
            If the table is empty, or `names` has another length than its rows.
        """
        names = getattr(rows, "columns", None) if names is None else names
        cells = _to_cell_array(rows)
        if cells.ndim != 2 or not cells.size:
            raise ProdsysError(f"rows must be a non-empty 2-D table, got the shape {cells.shape}")
        column_count = cells.shape[1]
        if names is None and cells.dtype != object and ((cells == 0) | (cells == 1)).all():
            return cls.from_spec(column_count)
        names = [f"x{index}" for index in range(column_count)] if names is None else names
        if len(names) != column_count:
            raise ProdsysError(f"names must have length {column_count}, got {len(names)}")
        return cls(map(_infer_input, map(str, names), cells.T))

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        """The column index of each feature, by name."""
        return {feature.name: index for index, feature in enumerate(self)}

    @functools.cached_property
    def are_bits(self) -> bool:
        """Whether every feature is binary."""
        return all(feature.bit for feature in self)

    @functools.cached_property
    def are_positional(self) -> bool:
        """Whether the names are the generated ``x0``, ``x1`` ..."""
        return all(feature.name == f"x{index}" for index, feature in enumerate(self))

    @functools.cached_property
    def midpoints(self) -> Floats:
        """The centre of each feature's range."""
        return np.array([feature.midpoint for feature in self])

    @functools.cached_property
    def _categorical_indices(self) -> list[int]:
        return [index for index, feature in enumerate(self) if feature.categories]

    def with_register(self, bit_count: int) -> "Inputs":
        """Append the bits of a memory register, least significant first.

        Parameters
        ----------
        bit_count : int
            The width of the register.

        Returns
        -------
        Inputs
        """
        if self.are_bits:
            return _create_bit_inputs(len(self) + bit_count)
        register = [Input(f"memory{index}") for index in range(bit_count)]
        return Inputs([*self, *register]) if register else self

    def encode(
        self, rows: Any, gaps: bool = False, used_names: Collection[str] | None = None
    ) -> FloatRows:
        """Validate rows and encode them as floats. An unknown category is a missing value.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count), dict or list of dict
            A data frame's columns and a dict's keys are matched by name. A dict is one row or, if
            its values are sequences, the columns of several.
        gaps : bool, default False
            Allow missing values in every feature, not only in those declared with `gaps`.
        used_names : collection of str, optional
            The features to read; by default all. The others may be absent from a data frame, or
            hold anything, and are encoded as 0.

        Returns
        -------
        ndarray of shape (row_count, input_count)

        Raises
        ------
        ProdsysError
            If the shape is wrong, a column is absent or a value is invalid.
        """
        if isinstance(rows, EncodedRows) and (rows.inputs is self or rows.inputs == self):
            return np.asarray(rows)
        if isinstance(rows, EncodedRows) and rows.inputs and rows.inputs._categorical_indices:
            # Category indices of other features mean nothing here, so restore their names.
            rows = np.array([*map(rows.inputs.decode, rows)], dtype=object)
        is_used = [used_names is None or name in used_names for name in self.positions]
        cells = self._gather_cells(rows, is_used)
        if cells.dtype == object or self._categorical_indices:
            values = np.zeros(cells.shape)
            for index in np.flatnonzero(is_used):
                values[:, index] = _encode_column(self[index], cells[:, index])
        else:
            used_cells = cells if all(is_used) else np.where(is_used, cells, 0)
            values = np.ascontiguousarray(used_cells, np.float64)
        self._check_values(values, cells, gaps)
        return values

    def encode_row(self, row: Any) -> Floats:
        """Validate and encode a single row.

        Parameters
        ----------
        row : sequence, dict or series
            A dict or series whose keys are names is matched by name, as a data frame is.

        Returns
        -------
        ndarray of shape (input_count,)
        """
        keys = [*row.keys()] if hasattr(row, "keys") else []
        names = [key for key in keys if isinstance(key, str)]
        if names and (not self.are_positional or self.positions.keys() <= set(names)):
            row = get_fields({name: row[name] for name in names}, self.positions)
        return self.encode([row])[0]  # type: ignore[no-any-return]

    def check_encoded_row(self, row: Floats) -> None:
        """Validate a row that is already encoded.

        Parameters
        ----------
        row : ndarray of shape (input_count,)
            The encoded row.

        Raises
        ------
        ProdsysError
            If the shape is wrong or a value is invalid.
        """
        if row.shape != (len(self),):
            expected = format_count(len(self), "input")
            raise ProdsysError(f"expected {expected}, got the shape {row.shape}")
        # For a short row, as an environment produces at every step, NumPy's overhead dominates.
        values = row.tolist()
        if not ({*values} <= {0, 1} if self.are_bits else math.isfinite(sum(values))):
            self._check_values(row[None], row[None], allow_missing=False)
        for index in self._categorical_indices:
            code, last_code = values[index], len(self[index].categories) - 1
            if not ((0 <= code <= last_code and code.is_integer()) or math.isnan(code)):
                check_integer(f"the category index of {self[index].name}", code, 0, last_code)

    def decode(self, row: Iterable[float]) -> tuple[float | str | None, ...]:
        """Invert `encode_row`.

        Parameters
        ----------
        row : iterable of float
            An encoded row.

        Returns
        -------
        tuple
            Numbers, category names, and None for missing values.
        """
        return tuple(_decode_value(*pair) for pair in zip(self, row, strict=True))

    def _gather_cells(self, rows: Any, is_used: list[bool]) -> NDArray[Any]:
        """Return the cells of any supported table, in the shape (row_count, input_count)."""
        if isinstance(rows, Mapping):
            rows = split_into_records(rows)
        if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
            return self._select_fields(rows, is_used)
        cells = _to_cell_array(self._select_columns(rows, is_used))
        if cells.ndim == 1 and (len(self) == 1 or not cells.size):
            cells = cells.reshape(-1, len(self))
        if cells.ndim != 2 or cells.shape[1] != len(self):
            raise ProdsysError(f"expected the shape (rows, {len(self)}), got {cells.shape}")
        return cells

    def _select_fields(self, records: Sequence[Any], is_used: list[bool]) -> NDArray[Any]:
        """Arrange the values of one dict per row by name."""
        cells = np.zeros((len(records), len(self)), dtype=object)
        names, indices = [*itertools.compress(self.positions, is_used)], np.flatnonzero(is_used)
        for number, (record, row) in enumerate(zip(records, cells, strict=True), 1):
            with prefix_errors(f"row {number}"):
                if not isinstance(record, Mapping):
                    raise ProdsysError(f"expected a dict, got {format_excerpt(record)}")
                for index, value in zip(indices, get_fields(record, names), strict=True):
                    row[index] = value
        return cells

    def _select_columns(self, rows: Any, is_used: list[bool]) -> Any:
        """Reorder the columns of a data frame by name. Other tables are returned unchanged."""
        headers = {str(key) for key in getattr(rows, "columns", ())}
        if not headers or (self.are_positional and headers.isdisjoint(self.positions)):
            return rows
        keys = match_keys(rows.columns, itertools.compress(self.positions, is_used))
        selected = _to_cell_array(rows[keys])
        cells = np.zeros((len(rows), len(self)), selected.dtype)
        if selected.shape[1] != len(keys):
            raise ProdsysError("the table has several columns with the same name")
        cells[:, is_used] = selected
        return cells

    def _check_values(self, values: FloatRows, cells: NDArray[Any], allow_missing: bool) -> None:
        is_valid = (values == 0) | (values == 1) if self.are_bits else np.isfinite(values)
        if is_valid.all():
            return
        is_valid |= np.isnan(values) & [allow_missing or feature.gaps for feature in self]
        if not is_valid.all():
            row, index = np.argwhere(~is_valid)[0]
            feature = self[index]
            expected = "0 or 1" if feature.bit else "a finite number"
            expected = "a known category" if feature.categories else expected
            raise ProdsysError(
                f"row {row + 1}, input {format_excerpt(feature.name)}: "
                f"expected {expected}, got {format_excerpt(cells[row, index])}"
            )


class EncodedRows(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of encoded rows, tagged with its features so that it is not encoded twice."""

    inputs: Inputs | None = None

    @classmethod
    def from_array(cls, rows: NDArray[Any], inputs: Inputs) -> "EncodedRows":
        """Tag `rows`, of shape (row_count, input_count), as encoded by `inputs`."""
        tagged = np.ascontiguousarray(rows, dtype=np.float64).view(cls)
        tagged.inputs = inputs
        return tagged


@functools.lru_cache(maxsize=64)
def _create_bit_inputs(count: int) -> Inputs:
    return Inputs(Input(f"x{index}", bit=True) for index in range(count))


def _to_cell_array(rows: Any) -> NDArray[Any]:
    """Return a numeric array if every cell is a number, and otherwise an object array."""
    try:
        cells = np.asarray(rows)
    except ValueError:
        raise ProdsysError("the rows differ in length") from None
    return cells if cells.dtype.kind in "biuf" else np.asarray(rows, dtype=object)


def create_numeric_input(name: str, values: Floats, allow_missing: bool) -> Input:
    """Return a numeric feature with the range of the finite `values`, or [0, 1] without any."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    return Input(name, low, high, gaps=allow_missing)


def _infer_input(name: str, cells: NDArray[Any]) -> Input:
    """Return the feature that describes exactly `cells`, taking their types as given."""
    if cells.dtype == object:
        distinct = set(cells.tolist())
        present = [cell for cell in distinct if not is_missing(cell)]
        if not all(isinstance(cell, numbers.Real) for cell in present):
            categories = tuple(sorted(set(map(normalize_category, present))))
            return Input(name, categories=categories, gaps=len(present) < len(distinct))
    values = _encode_column(Input(name), cells)
    return create_numeric_input(name, values, allow_missing=bool(np.isnan(values).any()))


def _encode_column(feature: Input, cells: NDArray[Any]) -> Floats:
    """Return the numbers or category indices of `cells`, with NaN for a missing value."""
    try:
        are_numbers = cells.dtype != object or {*map(type, cells)} <= {int, float}
        if are_numbers and not feature.categories:
            return cells.astype(np.float64)
        values = cells.tolist()
        if feature.categories:
            distinct = [cell for cell in dict.fromkeys(values) if not is_missing(cell)]
            codes = _encode_categories(feature, distinct)
        else:
            codes = _parse_numbers(ParsedColumn(values))
        return np.array([codes.get(cell, math.nan) for cell in values], dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ProdsysError(f"input {format_excerpt(feature.name)}: {error}") from None


def _encode_categories(feature: Input, cells: list[Any]) -> Mapping[Any, float]:
    """Return the index of each cell that is a category, and warn of unexpected cells."""
    codes = match_categories(cells, feature.categories)
    unknown = [cell for cell in cells if cell not in codes and not is_missing_category(cell)]
    if unknown and feature.gaps and not feature.is_open:
        progress.show_warning(
            f"column {format_excerpt(feature.name)}: unknown categories, such as "
            f"{format_excerpt(unknown[0])}, count as missing"
        )
    return codes


def _parse_numbers(column: ParsedColumn) -> dict[Any, float]:
    """Return the value of each cell of a data frame's column that is not missing.

    Text without a comma has a decimal point, unless only a decimal comma parses all of it.
    """
    advice = "; correct it, or fit with the column's dtype set to 'category'"
    marks = column.find_valid_marks(DECIMAL_MARKS, advice)
    default_mark = None if any("," in text for text in column.texts) else "."
    values = column.resolve_values(marks, default_mark, "; convert it to a number")
    others = (cell for cell in column.cells if not (isinstance(cell, str) or is_missing(cell)))
    return {cell: float(cell) for cell in others} | values


def _decode_value(feature: Input, value: float) -> float | str | None:
    if math.isnan(value):
        return None
    return feature.categories[int(value)] if feature.categories else float(value)
