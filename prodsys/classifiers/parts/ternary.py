"""Ternary conditions over bit strings of any length."""

import math
from typing import Any

import numpy as np

from prodsys.classifiers.parts.base import list_set_bits
from prodsys.classifiers.parts.bitset_index import BitsetIndex
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Floats, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import count_set_bits, count_trailing_zeros
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_bits, next_uniform
from prodsys.core.schemata import Schema

WILDCARD = -1  # the symbol #, beside 0 and 1

_GROUP_BITS = 4  # the index has a key for each value of each group of this many inputs
_GROUP_VALUES = 2**_GROUP_BITS

# Bit `index` of a bitset is bit ``index & 63`` of word ``index >> 6``. The value bit of a # is 0.


class Ternary(BitsetIndex):
    """Conditions over the alphabet {0, 1, #}, with niche mutation and uniform crossover.

    A row is `mask_word_count` words that mark the specified bits, then as many with their values.
    """

    length: int
    mask_word_count: int
    specificity: float
    mutation: float
    _specified_indices: Ints

    def prepare(self, setup: Setup) -> None:
        if not setup.condition_inputs.are_bits:
            raise ProdsysError("ternary conditions need inputs that are bits")
        self.length = len(setup.condition_inputs)
        self.mask_word_count = math.ceil(self.length / 64)
        group_count = math.ceil(self.length / _GROUP_BITS)
        self.specificity, self.mutation = setup.settings.specificity, setup.settings.mutation
        self._specified_indices = np.zeros(self.length, dtype=np.int64)
        self.allocate(2 * self.mask_word_count)
        self.allocate_index(group_count * _GROUP_VALUES, group_count)

    def describe(self, rule: int) -> Schema:
        bits = np.unpackbits(self.words[rule].astype("<i8").view(np.uint8), bitorder="little")
        mask, values = bits.reshape(2, -1)[:, : self.length]
        return Schema(np.where(mask, values + ord("0"), ord("#")).tobytes().decode())

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        if not isinstance(written.condition, Schema):
            raise ProdsysError(
                f"this learner's conditions are schemata, got {format_excerpt(written.condition)}"
            )
        self.words[rule] = self.encode_pattern(written.condition.pattern)

    def encode_pattern(self, pattern: str) -> Ints:
        """Convert a schema to a row.

        Parameters
        ----------
        pattern : str
            A string of 0, 1 and #.

        Returns
        -------
        ndarray of shape (2 * mask_word_count,)
        """
        symbols = np.frombuffer(pattern.ljust(64 * self.mask_word_count, "#").encode(), "S1")
        bits = np.concatenate([symbols != b"#", symbols == b"1"])
        return np.packbits(bits, bitorder="little").view("<i8")

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        for index in range(self.length):
            symbol = get_symbol(self, rule, index)
            if symbol != WILDCARD and symbol != inputs[index]:
                return False
        return True

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        # Pack the inputs of each group into an integer, which selects the group's key.
        for group in range((self.length + _GROUP_BITS - 1) // _GROUP_BITS):
            value = 0
            for index in range(group * _GROUP_BITS, min((group + 1) * _GROUP_BITS, self.length)):
                value |= (inputs[index] != 0) << (index % _GROUP_BITS)
            self.active_keys[group] = group * _GROUP_VALUES + value
        return self.query_index(matched)

    @verb
    def admit(self, rule: int) -> None:
        # In each group that has a specified bit, toggle the rule's bit for every value of the group
        # that contradicts the condition.
        rule_bit = 1 << (rule & 63)
        for word in range(self.mask_word_count):
            pending, values = self.words[rule, word], self.words[rule, self.mask_word_count + word]
            while pending:
                # The offset and the specified bits of the lowest group not yet visited.
                shift = count_trailing_zeros(pending) // _GROUP_BITS * _GROUP_BITS
                group_mask = (pending >> shift) & (_GROUP_VALUES - 1)
                first_key = (64 * word + shift) // _GROUP_BITS * _GROUP_VALUES
                for value in range(_GROUP_VALUES):
                    mismatch = (value ^ (values >> shift)) & group_mask
                    self.exclusions[first_key + value, rule >> 6] ^= rule_bit if mismatch else 0
                pending &= ~((_GROUP_VALUES - 1) << shift)  # clear the group

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        for word in range(2 * self.mask_word_count):
            self.words[rule, word] = 0
        for index in range(self.length):
            if next_uniform(self.population.draws) < self.specificity:
                self.mutate_predicate(rule, index, inputs)

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        # Both positions are sampled from the parent's, so that the changes never cancel.
        draws, specified = self.population.draws, self._specified_indices
        adds, removes = next_uniform(draws) < self.mutation, next_uniform(draws) < self.mutation
        if not (adds or removes):
            return
        count = list_set_bits(self.words[rule][: self.mask_word_count], specified)
        if adds and count < self.length:
            # Sample a wildcard's rank, and skip the specified positions to get its index.
            index = next_below(draws, self.length - count)
            for specified_index in specified[:count]:
                index += specified_index <= index
            self.mutate_predicate(rule, index, inputs)
        if removes and count:
            self.mutate_predicate(rule, specified[next_below(draws, count)], inputs)

    @verb
    def is_tested(self, rule: int, index: int) -> bool:
        return bool((self.words[rule, index >> 6] >> (index & 63)) & 1)

    @verb
    def mutate_predicate(self, rule: int, index: int, inputs: Floats) -> None:
        # Replace a specified bit by #, or a # by the current input bit.
        words, mask_word, bit = self.words, index >> 6, 1 << (index & 63)
        value_word = self.mask_word_count + mask_word
        words[rule, mask_word] ^= bit
        words[rule, value_word] |= bit if inputs[index] else 0
        words[rule, value_word] &= words[rule, mask_word]

    @verb
    def swap_predicates(self, first: int, second: int, index: int) -> None:
        self._swap_symbols(first, second, index >> 6, 1 << (index & 63))

    @verb
    def cross(self, first: int, second: int) -> None:
        for word in range(self.mask_word_count):
            random_mask: Any = np.int64(next_bits(self.population.draws))
            self._swap_symbols(first, second, word, random_mask)

    @verb
    def _swap_symbols(self, first: int, second: int, word: int, swap_mask: int) -> None:
        """Exchange the mask and value bits of one word at the set bits of `swap_mask`."""
        for column in range(word, self.words.shape[1], self.mask_word_count):
            difference = (self.words[first, column] ^ self.words[second, column]) & swap_mask
            self.words[first, column] ^= difference
            self.words[second, column] ^= difference

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        wide, narrow, offset = self.words[general], self.words[special], self.mask_word_count
        for word in range(offset):
            # A position that `general` specifies is # in `special`, or has the other value.
            if wide[word] & (~narrow[word] | (wide[offset + word] ^ narrow[offset + word])):
                return False
        return True


@inner
def get_symbol(part: Ternary, rule: int, index: int) -> int:
    """Return 0, 1 or WILDCARD."""
    word, shift = index >> 6, index & 63
    value: int = (part.words[rule, part.mask_word_count + word] >> shift) & 1
    return value if (part.words[rule, word] >> shift) & 1 else WILDCARD


@inner
def set_symbol(part: Ternary, rule: int, index: int, symbol: int) -> None:
    """Write 0, 1 or WILDCARD."""
    row, mask_word, bit = part.words[rule], index >> 6, 1 << (index & 63)
    value_word = part.mask_word_count + mask_word
    row[mask_word] = row[mask_word] & ~bit if symbol == WILDCARD else row[mask_word] | bit
    row[value_word] = row[value_word] | bit if symbol == 1 else row[value_word] & ~bit


@inner
def compute_distance(part: Ternary, first: int, second: int) -> int:
    """Return the Hamming distance: the number of positions with different symbols."""
    distance, offset = 0, part.mask_word_count
    left, right = part.words[first], part.words[second]
    for word in range(offset):
        # The symbols differ where the masks or the values do.
        difference = (left[word] ^ right[word]) | (left[offset + word] ^ right[offset + word])
        distance += count_set_bits(difference)
    return distance


@inner
def generalize_to_cover(part: Ternary, rule: int, other: int) -> None:
    """Replace `rule`'s condition by the least general one that also subsumes `other`'s."""
    row, other_row, offset = part.words[rule], part.words[other], part.mask_word_count
    for word in range(offset):
        # A position stays specified only if both specify it with the same value.
        row[word] &= other_row[word] & ~(row[offset + word] ^ other_row[offset + word])
        row[offset + word] &= row[word]


@inner
def overlaps(part: Ternary, first: int, second: int) -> bool:
    """Test whether some input matches both conditions."""
    left, right, offset = part.words[first], part.words[second], part.mask_word_count
    for word in range(offset):
        # Both specify a position, with different values.
        if left[word] & right[word] & (left[offset + word] ^ right[offset + word]):
            return False
    return True


@inner
def has_wildcard(part: Ternary, rule: int) -> bool:
    """Test whether a condition contains #."""
    for word in range(part.mask_word_count):
        bit_count = min(part.length - 64 * word, 64)
        full_mask = ~(-2 << (bit_count - 1))  # the lowest `bit_count` bits, with no shift by 64
        if part.words[rule, word] != full_mask:
            return True
    return False
