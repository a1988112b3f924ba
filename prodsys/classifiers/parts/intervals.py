"""Interval and set conditions over numeric and categorical inputs, with missing values."""

from typing import Any

import numpy as np

from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.classifiers.parts.interval_clauses import create_clause, encode_clause
from prodsys.classifiers.parts.quantile_index import (
    ALL_BINS_MASK,
    BIN_COUNT,
    MISSING_BIN,
    QUANTILE_COUNT,
    RARE_BIN,
    VALUE_BINS_MASK,
    QuantileIndex,
)
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Floats, IntRows, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_bits, next_normal, next_uniform

# A rule's row has one predicate for each input. These are the offsets of a predicate's fields.
_LOW, _HIGH, _MASK = range(3)
_PREDICATE_WIDTH = 3
_TOGGLE_MISSING_PROBABILITY = 0.2
_MAX_STEP_SCALE = 0.5  # of a bound's mutation, relative to `spread`
_MIN_LOG_STEP_SCALE = -4.0  # relative to the maximum


class Intervals(QuantileIndex):
    """Conditions that are a conjunction of one predicate for each input.

    A predicate is a lower bound, an upper bound and a mask of accepted bins. A numeric input is
    binned by its quantiles. Its bounds are exact, but are sampled and mutated in rank space, so
    that scale, skew and outliers have no effect. A categorical input has a bin for each of its 30
    most frequent categories. The rest share a bin, from which equal bounds select one category.
    """

    specificity: float
    mutation: float
    spread: float
    _tested_inputs: IntRows  # by rule: starts with the indices of the inputs that it restricts
    _tested_counts: Ints

    def prepare(self, setup: Setup) -> None:
        self._prepare_bins(setup)
        settings = setup.settings
        self.specificity, self.mutation = settings.specificity, settings.mutation
        self.spread = settings.spread
        self.allocate(_PREDICATE_WIDTH * len(self.inputs))
        self._tested_inputs = np.zeros((len(self.words), len(self.inputs)), dtype=np.int64)
        self._tested_counts = np.zeros(len(self.words), dtype=np.int64)

    def describe(self, rule: int) -> Clauses:
        indices = self._tested_inputs[rule, : self._tested_counts[rule]].tolist()
        return Clauses(self._describe_predicate(rule, index) for index in indices)

    def _describe_predicate(self, rule: int, index: int) -> Clause:
        start = _PREDICATE_WIDTH * index
        low, high = self.numbers.item(rule, start + _LOW), self.numbers.item(rule, start + _HIGH)
        mask = self.words.item(rule, start + _MASK)
        return create_clause(self.inputs[index], self._category_bins[index], low, high, mask)

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        if not isinstance(written.condition, Clauses):
            raise ProdsysError(
                "this learner's conditions are ranges and categories, "
                f"got {format_excerpt(written.condition)}"
            )
        self.clear(rule)
        for clause in written.condition:
            index = self.inputs.positions[clause.name]
            low, high, mask = encode_clause(self.inputs[index], self._category_bins[index], clause)
            # Several clauses on one input intersect.
            old_low, old_high, old_mask = _get_predicate(self, rule, index)
            mask = old_mask & (mask | (clause.missing << MISSING_BIN))
            _write_predicate(self, rule, index, max(old_low, low), min(old_high, high), mask)

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        for index in range(len(inputs)):
            _, _, mask = _get_predicate(self, rule, index)
            if not ((mask >> self._find_bin(index, inputs[index])) & 1):
                return False
        return _is_within_bounds(self, rule, inputs)

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        for index in range(len(inputs)):
            # One key per input: the bin of its value.
            self.active_keys[index] = BIN_COUNT * index + self._find_bin(index, inputs[index])

        # The index resolves only whole bins, so filter its candidates by their exact bounds.
        count = 0
        for rule in matched[: self.query_index(matched)]:
            matched[count] = rule
            count += _is_within_bounds(self, rule, inputs)
        return count

    @verb
    def admit(self, rule: int) -> None:
        # List the tested inputs, and toggle the rule's bit in each bin that it excludes.
        count, rule_bit = 0, 1 << (rule & 63)
        for index in range(len(self.quantile_counts)):
            if not _is_tested(self, rule, index):
                continue
            low, high, mask = _get_predicate(self, rule, index)
            self._tested_inputs[rule, count] = index
            count += 1
            if not self.category_counts[index]:
                # Set the bits from the bin of `low` to the bin of `high`, inclusive.
                spanned = (2 << self._find_bin(index, high)) - (1 << self._find_bin(index, low))
                mask &= spanned | (1 << MISSING_BIN)
            for bin_index in range(BIN_COUNT):
                if not ((mask >> bin_index) & 1):
                    self.exclusions[BIN_COUNT * index + bin_index, rule >> 6] ^= rule_bit
        self._tested_counts[rule] = count

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        self.clear(rule)
        for index in range(len(inputs)):
            if next_uniform(self.population.draws) < self.specificity:
                self._sample_predicate(rule, index, inputs[index])

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        # List the tested inputs in ``tested[:count]``.
        draws, tested, count = self.population.draws, self._tested_inputs[rule], 0
        for index in range(len(inputs)):
            tested[count] = index
            count += _is_tested(self, rule, index)

        # Three independent mutations: perturb a predicate, remove one, and add one.
        if count and next_uniform(draws) < 2 * self.mutation:
            index = tested[next_below(draws, count)]
            self._perturb_predicate(rule, index, inputs[index])
        if count and next_uniform(draws) < self.mutation / 2:
            index = tested[next_below(draws, count)]
            _write_predicate(self, rule, index, -np.inf, np.inf, ALL_BINS_MASK)
        if next_uniform(draws) < self.mutation / 2:
            # Add an untested input or, if all were tested, replace a predicate.
            skipped_count = count if count < len(inputs) else 0
            index = next_below(draws, len(inputs) - skipped_count)
            for tested_index in tested[:skipped_count]:
                index += tested_index <= index
            self._sample_predicate(rule, index, inputs[index])

    @verb
    def is_tested(self, rule: int, index: int) -> bool:
        return _is_tested(self, rule, index)

    @verb
    def mutate_predicate(self, rule: int, index: int, inputs: Floats) -> None:
        if not _is_tested(self, rule, index):
            self._sample_predicate(rule, index, inputs[index])
        elif next_uniform(self.population.draws) < 0.5:
            self._perturb_predicate(rule, index, inputs[index])
        else:
            _write_predicate(self, rule, index, -np.inf, np.inf, ALL_BINS_MASK)

    @verb
    def swap_predicates(self, first: int, second: int, index: int) -> None:
        _swap_predicates(self, first, second, index, -1)

    @verb
    def cross(self, first: int, second: int) -> None:
        # Uniform crossover, with one random bit per input. Negating the bit gives the swap mask.
        swap_bits = 0
        for index in range(len(self.quantile_counts)):
            if index % 64 == 0:
                swap_bits = np.int64(next_bits(self.population.draws))  # type: ignore[assignment]
            _swap_predicates(self, first, second, index, -((swap_bits >> (index % 64)) & 1))

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        # `special` must accept no additional bin, and have no wider bound.
        for position in range(self._tested_counts[general]):
            index = self._tested_inputs[general, position]
            low, high, mask = _get_predicate(self, general, index)
            special_low, special_high, special_mask = _get_predicate(self, special, index)
            if special_mask & ~mask or special_low < low or special_high > high:
                return False
        return True

    @verb
    def clear(self, rule: int) -> None:
        """Make a condition match every input.

        Parameters
        ----------
        rule : int
            The slot.
        """
        for index in range(len(self.quantile_counts)):
            _write_predicate(self, rule, index, -np.inf, np.inf, ALL_BINS_MASK)

    @verb
    def set_predicate(self, rule: int, index: int, low: float, high: float, mask: int) -> None:
        """Set a predicate in canonical form, so that equivalent rules have equal rows.

        Parameters
        ----------
        rule, index : int
            The slot, and the index of the input.
        low, high : float
            Inclusive bounds. One at or beyond the outermost quantile becomes infinite.
        mask : int
            A bit for each accepted bin.
        """
        category_count = self.category_counts[index]
        if not category_count:
            low = -np.inf if low <= self.quantiles[index, 0] else low
            high = np.inf if high >= self.quantiles[index, QUANTILE_COUNT - 1] else high

        # Drop the bins that the input cannot take. If all others pass, the input is untested.
        used_bins = (1 << category_count) - 1 if 0 < category_count <= RARE_BIN else VALUE_BINS_MASK
        used_bins |= self.allows_missing[index] << MISSING_BIN
        accepts_all = low == -np.inf and high == np.inf and (mask & used_bins) == used_bins
        _write_predicate(
            self, rule, index, low, high, ALL_BINS_MASK if accepts_all else mask & used_bins
        )

    @verb
    def _sample_predicate(self, rule: int, index: int, value: float) -> None:
        """Give an input a random predicate that accepts `value`."""
        draws, value_bin = self.population.draws, self._find_bin(index, value)
        mask = 1 << value_bin
        if self.allows_missing[index] and next_uniform(draws) < 0.5:
            mask |= 1 << MISSING_BIN
        if self.category_counts[index]:
            self._sample_categories(rule, index, value, mask)
        elif value_bin == MISSING_BIN and next_uniform(draws) < 0.5:
            self.set_predicate(rule, index, -np.inf, np.inf, mask)  # accepts only missing values
        else:
            self._sample_interval(rule, index, value, mask)

    @verb
    def _sample_categories(self, rule: int, index: int, value: float, mask: int) -> None:
        """Accept the rare category `value` alone, or add random bins to `mask`."""
        draws, low, high = self.population.draws, -np.inf, np.inf
        is_rare = _shares_bin(self, index, self._find_bin(index, value))
        if is_rare and next_uniform(draws) >= self.spread:
            low = high = value
        else:
            for other_bin in range(min(self.category_counts[index], RARE_BIN + 1)):
                mask |= (next_uniform(draws) < self.spread / 2) << other_bin
        self.set_predicate(rule, index, low, high, mask)

    @verb
    def _sample_interval(self, rule: int, index: int, value: float, mask: int) -> None:
        """Extend by up to `spread` on each side of the rank of `value`, or of a random rank."""
        draws = self.population.draws
        rank = next_uniform(draws) if np.isnan(value) else self._compute_rank(index, value)
        low = self._compute_quantile(index, rank - self.spread * next_uniform(draws))
        high = self._compute_quantile(index, rank + self.spread * next_uniform(draws))
        low, high = _extend_interval(low, high, value)  # rounding may have excluded it
        self.set_predicate(rule, index, low, high, mask | VALUE_BINS_MASK)

    @verb
    def _perturb_predicate(self, rule: int, index: int, value: float) -> None:
        """Toggle a bin, isolate a rare category or move a bound, and still accept `value`."""
        draws, category_count = self.population.draws, self.category_counts[index]
        low, high, mask = _get_predicate(self, rule, index)
        if self.allows_missing[index] and next_uniform(draws) < _TOGGLE_MISSING_PROBABILITY:
            mask ^= 1 << MISSING_BIN
        elif _shares_bin(self, index, self._find_bin(index, value)) and next_uniform(draws) < 0.5:
            # Isolate the rare category `value`.
            low, high, mask = value, value, mask & (1 << MISSING_BIN)
        elif category_count:
            low, high = -np.inf, np.inf
            mask ^= 1 << next_below(draws, min(category_count, RARE_BIN + 1))
        elif mask & VALUE_BINS_MASK:
            step = sample_bound_step(draws, self.spread)
            if next_uniform(draws) < 0.5:
                rank = self._compute_rank(index, low) + step
                low = min(self._compute_quantile(index, rank), high)
            else:
                rank = self._compute_rank(index, high) + step
                high = max(self._compute_quantile(index, rank), low)

        low, high = _extend_interval(low, high, value)
        if category_count and low < high:  # bounds select a single category or none
            low, high = -np.inf, np.inf
        self.set_predicate(rule, index, low, high, mask | (1 << self._find_bin(index, value)))


@inner
def sample_bound_step(rng_state: Ints, spread: float) -> float:
    """Sample a Gaussian step whose scale is log-uniform, for both coarse and fine changes."""
    step = next_normal(rng_state) * spread * _MAX_STEP_SCALE
    return float(step * np.exp(_MIN_LOG_STEP_SCALE * next_uniform(rng_state)))


@inner
def _extend_interval(low: float, high: float, value: float) -> tuple[float, float]:
    """Widen an interval to contain `value`. NaN changes neither bound."""
    return value if value < low else low, value if value > high else high


@inner
def _shares_bin(part: Intervals, index: int, bin_index: int) -> bool:
    """Test whether a bin of an input holds several categories."""
    return bin_index == RARE_BIN and part.category_counts[index] > RARE_BIN + 1


@inner
def _get_predicate(part: Intervals, rule: int, index: int) -> tuple[float, float, int]:
    start = _PREDICATE_WIDTH * index
    low, high = part.numbers[rule, start + _LOW], part.numbers[rule, start + _HIGH]
    return low, high, part.words[rule, start + _MASK]


@inner
def _is_tested(part: Intervals, rule: int, index: int) -> bool:
    low, high, mask = _get_predicate(part, rule, index)
    return mask != ALL_BINS_MASK or low > -np.inf or high < np.inf


@inner
def _swap_predicates(part: Intervals, first: int, second: int, index: int, swap_mask: int) -> None:
    """Swap without branching: `swap_mask` is -1 to swap, and 0 to change nothing."""
    for column in range(_PREDICATE_WIDTH * index, _PREDICATE_WIDTH * (index + 1)):
        difference = (part.words[first, column] ^ part.words[second, column]) & swap_mask
        part.words[first, column] ^= difference
        part.words[second, column] ^= difference


@inner
def _write_predicate(
    part: Intervals, rule: int, index: int, low: float, high: float, mask: int
) -> None:
    start = _PREDICATE_WIDTH * index
    part.numbers[rule, start + _LOW], part.numbers[rule, start + _HIGH] = low, high
    part.words[rule, start + _MASK] = mask


@inner
def _is_within_bounds(part: Intervals, rule: int, inputs: Floats) -> bool:
    """Test the bounds of the tested inputs. A missing value passes, as NaN compares false."""
    is_outside = False
    for position in range(part._tested_counts[rule]):
        index = part._tested_inputs[rule, position]
        low, high, _ = _get_predicate(part, rule, index)
        is_outside |= (inputs[index] < low) | (inputs[index] > high)
    return not is_outside
