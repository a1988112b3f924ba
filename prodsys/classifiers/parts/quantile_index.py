"""Quantile binning of numeric inputs, and frequency binning of categorical ones.

Each input has `BIN_COUNT` bins, so that a set of bins fits one bit mask:

- Bin i of a numeric input holds the values above quantile i - 1, up to and including quantile i.
- Bin i of a categorical input holds one of its most frequent categories; the rest share `RARE_BIN`.
- `MISSING_BIN` holds NaN.

The *rank* of a value is its position in the input's distribution, from 0 to 1, interpolated
linearly between the quantiles. Covering and mutation move a bound by a step in rank, so they are
independent of the input's scale and skew.
"""

import numpy as np

from prodsys.classifiers.parts.base import NONE
from prodsys.classifiers.parts.bitset_index import BitsetIndex
from prodsys.classifiers.settings import MAX_TILED_INPUTS, Setup
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.settings import declare_field
from prodsys.environments.features import Input

QUANTILE_COUNT = 30
RARE_BIN = QUANTILE_COUNT  # of the categories that have no bin of their own
MISSING_BIN = QUANTILE_COUNT + 1
BIN_COUNT = MISSING_BIN + 1
VALUE_BINS_MASK = (1 << MISSING_BIN) - 1
ALL_BINS_MASK = (1 << BIN_COUNT) - 1

_QUANTILE_RANKS = np.linspace(0, 1, QUANTILE_COUNT)
_RANGE_TOLERANCE = 0.05  # the fraction of a range by which a value must exceed it to extend it
_WARM_UP_STEPS = 50  # during which `extend_ranges` replaces the quantiles
_UNIFORM_FRACTION = 0.8  # of the sample that `_mix_with_uniform` replaces
_MAX_MAGNITUDE = 1e100  # keeps the width of a range finite
_BIN_WIDTH_DIGITS = 2  # a bound is rounded to this many decimal digits below its bin's width
_MAX_EXACT_EXPONENT = 22  # larger powers of ten are inexact in float64


class QuantileIndex(BitsetIndex):
    """An index with one key for each of the `BIN_COUNT` bins of each input.

    Attributes
    ----------
    quantiles : ndarray of shape (input_count, QUANTILE_COUNT)
        Each input's ascending quantiles or, if it is categorical, its most frequent category
        codes. A row is padded with its maximum.
    quantile_counts : ndarray of shape (input_count,)
        The length of each row of `quantiles` without the padding.
    category_counts : ndarray of shape (input_count,)
        The number of categories of each input; 0 if it is numeric.
    allows_missing : ndarray of shape (input_count,)
        Whether each input may be NaN.
    """

    quantiles: FloatRows = declare_field(key="ladder")
    quantile_counts: Ints
    category_counts: Ints
    allows_missing: Ints
    saved = ("quantiles",)

    def _prepare_bins(self, setup: Setup) -> None:
        """Compute the bins from a sample of the inputs, and allocate their keys."""
        self.inputs = setup.condition_inputs
        self.category_counts = np.array([len(feature.categories) for feature in self.inputs])
        self.allows_missing = np.array([feature.gaps for feature in self.inputs])
        is_control_task = setup.max_steps > 1 and len(self.inputs) <= MAX_TILED_INPUTS
        quantiles = []
        for feature, values in zip(self.inputs, setup.sample_inputs().T, strict=True):
            sample = _mix_with_uniform(feature, values) if is_control_task else values
            quantiles.append(_compute_quantiles(feature, sample))
        self.quantiles = np.array(quantiles)
        self.allocate_index(BIN_COUNT * len(self.inputs), len(self.inputs))
        self.restored()

    def restored(self) -> None:
        """Validate `quantiles`, and rebuild the attributes that are derived from it."""
        increments = np.diff(self.quantiles)
        is_sorted = (increments >= 0).all(axis=1)
        if not is_sorted.all():
            first_unsorted = format_excerpt(self.quantiles[~is_sorted][0].tolist())
            raise ProdsysError(f"quantiles must be non-decreasing, got {first_unsorted}")
        self.quantile_counts = 1 + np.count_nonzero(increments, axis=1)
        self._category_bins = [
            _list_category_bins(codes, count)
            for codes, count in zip(self.quantiles.tolist(), self.category_counts, strict=True)
        ]

    def extend_ranges(self, row: Floats) -> None:
        """Extend the quantiles of each input whose value in `row` is well outside them.

        Bounds lie between the quantiles, so no rule could otherwise distinguish such values.

        Parameters
        ----------
        row : ndarray of shape (input_count,)
            An encoded observation.
        """
        if self._find_out_of_range(row) == NONE:
            return
        # The index is keyed by bin, so remove all rules while the bins change.
        rules = np.flatnonzero(self.population.numerosity[: self.population.nursery]).tolist()
        for rule in rules:
            self.retire(rule)
        while (index := self._find_out_of_range(row)) != NONE:
            self._extend_range(index, row[index])
        for rule in rules:
            self.admit(rule)

    def _extend_range(self, index: int, value: float) -> None:
        """Make `value` the lowest or highest quantile of the input at `index`."""
        quantiles, feature = self.quantiles[index], self.inputs[index]
        if self.population.time < _WARM_UP_STEPS:
            # This early, the declared range was evidently wrong. Keep only its opposite end.
            extended = np.unique([min(quantiles[0], value), max(quantiles[-1], value)])
        elif value > quantiles[-1]:
            # Replace only an earlier extension, so that outliers do not reduce the resolution.
            extended = np.unique([*quantiles[quantiles <= feature.high], value])
        else:
            extended = np.unique([value, *quantiles[quantiles >= feature.low]])
        self.quantiles[index] = _pad_quantiles(extended)
        self.quantile_counts[index] = len(extended)

    @verb
    def _find_out_of_range(self, row: Floats) -> int:
        """Return the first input that needs another quantile and has room for it, or NONE."""
        for index in range(len(row)):
            low, high = self.quantiles[index, 0], self.quantiles[index, QUANTILE_COUNT - 1]
            distance = max(row[index] - high, low - row[index])
            is_outside = distance > _RANGE_TOLERANCE * (high - low)
            has_room = self.quantile_counts[index] < QUANTILE_COUNT
            is_numeric = not self.category_counts[index]
            if is_outside and has_room and is_numeric and abs(row[index]) < _MAX_MAGNITUDE:
                return index
        return NONE

    @verb
    def _find_bin(self, index: int, value: float) -> int:
        """Return the bin that holds `value`, for the input at `index`."""
        if np.isnan(value):
            return MISSING_BIN
        # Count the lower quantiles. Unlike a binary search, this loop has no branch to mispredict.
        bin_index = 0
        for position in range(QUANTILE_COUNT):
            bin_index += self.quantiles[index, position] < value
        is_categorical = self.category_counts[index] > 0
        is_rare = is_categorical and (
            bin_index == QUANTILE_COUNT or self.quantiles[index, bin_index] != value
        )
        return RARE_BIN if is_rare else bin_index

    @verb
    def _compute_rank(self, index: int, value: float) -> float:
        """Return the rank of `value`, from 0 to 1, for the numeric input at `index`."""
        quantiles, last = self.quantiles[index], self.quantile_counts[index] - 1
        upper = self._find_bin(index, value)
        if upper == 0:
            return 0.0
        if upper > last:
            return 1.0
        bin_width = quantiles[upper] - quantiles[upper - 1]
        fraction_above: float = (quantiles[upper] - value) / bin_width
        return float((upper - fraction_above) / last)

    @verb
    def _compute_quantile(self, index: int, rank: float) -> float:
        """Invert `_compute_rank`, rounding to about 1% of the bin width for readable rules."""
        quantiles, last = self.quantiles[index], self.quantile_counts[index] - 1
        if not 0 < rank < 1 or last == 0:
            return float(quantiles[last if rank >= 1 else 0])

        # Interpolate between the two adjacent quantiles.
        position = rank * last
        lower = min(int(position), last - 1)
        bin_width = quantiles[lower + 1] - quantiles[lower]
        value: float = quantiles[lower] + bin_width * (position - lower)

        # Round as ``round(value, decimals)`` does; `decimals` may be negative.
        width_exponent = np.floor(np.log10(bin_width) + 0.5)
        decimals = _BIN_WIDTH_DIGITS - width_exponent
        if not abs(decimals) < _MAX_EXACT_EXPONENT:
            return value
        scale = 10.0 ** int(abs(decimals))
        if decimals > 0:
            return float(np.rint(value * scale)) / scale + 0.0  # the sum turns -0.0 into 0.0
        return float(np.rint(value / scale)) * scale


def _list_category_bins(frequent_codes: list[float], category_count: int) -> list[int]:
    """Return the bin of each category code: its index in `frequent_codes`, or RARE_BIN."""
    return [
        frequent_codes.index(code) if code in frequent_codes else RARE_BIN
        for code in range(category_count)
    ]


def _mix_with_uniform(feature: Input, values: Floats) -> Floats:
    """Replace most of the sample `values` with evenly spaced values from the declared range.

    A control task is sampled with a random policy, which visits few of the states that a trained
    one does. Discrete inputs are left unchanged.
    """
    count = int(_UNIFORM_FRACTION * len(values))
    if feature.categories or len(np.unique(values)) <= QUANTILE_COUNT:
        return values
    return np.append(np.linspace(feature.low, feature.high, count), values[count:])


def _compute_quantiles(feature: Input, values: Floats) -> Floats:
    """Return the quantiles of a numeric input, or the codes of the most frequent categories."""
    present = values[~np.isnan(values)]
    if feature.categories:
        counts = np.bincount(present.astype(np.int64), minlength=len(feature.categories))
        frequent_codes = np.argsort(-counts, kind="stable")[:QUANTILE_COUNT]
        return _pad_quantiles(np.sort(frequent_codes).astype(np.float64))
    distinct = np.unique(np.append(present, [feature.low, feature.high]))
    if len(distinct) <= QUANTILE_COUNT:
        return _pad_quantiles(distinct)
    indices = np.rint(_QUANTILE_RANKS * (len(distinct) - 1)).astype(int)
    return distinct.take(indices)


def _pad_quantiles(quantiles: Floats) -> Floats:
    """Repeat the last element up to the length QUANTILE_COUNT."""
    return quantiles.take(np.arange(QUANTILE_COUNT), mode="clip")
