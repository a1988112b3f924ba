"""An inverted index that matches 64 rules per machine operation."""

from abc import abstractmethod

import numpy as np

from prodsys.classifiers.parts.interfaces import Conditions
from prodsys.core.arrays import Floats, IntRows, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import count_trailing_zeros

_UNROLL = 4  # the keys applied in one pass over the candidates


class BitsetIndex(Conditions):
    """Conjunctions of one predicate per input, with a bitset of the rules that each key excludes.

    A key is one value of one group of inputs. A subclass toggles a rule's bits in `admit`, so that
    a second call removes it, and sets `active_keys` before it calls `query_index`.
    """

    exclusions: IntRows  # (key_count + 1, word_count); the last key excludes no rule
    active_keys: Ints  # one for each group, padded with the last key to a multiple of _UNROLL
    _candidates: Ints  # a bitset of slots
    _word_indices: Ints  # starts with those of the nonzero words of `_candidates`

    def allocate_index(self, key_count: int, group_count: int) -> None:
        """Allocate an empty index.

        Parameters
        ----------
        key_count, group_count : int
            The total number of keys, and the number that are active for one row.
        """
        self._candidates, self._word_indices = np.zeros((2, len(self.population.alive)), np.int64)
        self.exclusions = np.zeros((key_count + 1, len(self._candidates)), dtype=np.int64)
        self.active_keys = np.full(group_count + -group_count % _UNROLL, key_count)

    @verb
    def query_index(self, matched: Ints) -> int:
        """Find the rules that no active key excludes.

        Parameters
        ----------
        matched : ndarray of shape (slot_count,)
            Receives their slots.

        Returns
        -------
        int
            Their count.
        """
        candidates = self._candidates[: self.population.extent]
        exclusions, keys = self.exclusions, self.active_keys
        for word in range(len(candidates)):
            candidates[word] = self.population.alive[word]
        for start in range(0, len(keys), _UNROLL):
            first, second = exclusions[keys[start]], exclusions[keys[start + 1]]
            third, fourth = exclusions[keys[start + 2]], exclusions[keys[start + 3]]
            for word in range(len(candidates)):
                candidates[word] &= ~(first[word] | second[word] | third[word] | fourth[word])
        return self._list_candidates(matched)

    @verb
    def _list_candidates(self, matched: Ints) -> int:
        """Do as `list_set_bits`, with no branch to mispredict for a word of at most two bits."""
        words, word_indices = self._candidates, self._word_indices

        # List the nonzero words.
        word_count = count = np.uint64(0)
        for word_index in range(self.population.extent):
            word_indices[word_count] = word_index
            word_count += np.uint64(words[word_index] != 0)

        # Extract two bits per iteration. A write for an exhausted word does not advance `count`.
        for position in range(word_count):
            word_index = word_indices[position]
            word = words[np.uint64(word_index)]
            while word:
                for _ in range(2):
                    matched[count] = 64 * word_index + count_trailing_zeros(word)
                    count += np.uint64(word != 0)
                    word &= word - 1  # clear the lowest set bit
        return count  # type: ignore[return-value]

    @verb
    def retire(self, rule: int) -> None:
        self.admit(rule)

    @verb
    @abstractmethod
    def is_tested(self, rule: int, index: int) -> bool:
        """Test whether a condition restricts an input.

        Parameters
        ----------
        rule, index : int
            The slot, and the index of the input.

        Returns
        -------
        bool
        """

    @verb
    @abstractmethod
    def mutate_predicate(self, rule: int, index: int, inputs: Floats) -> None:
        """Add the predicate on one input or, if there is one, remove or change it.

        Parameters
        ----------
        rule, index : int
            The slot, and the index of the input.
        inputs : ndarray of shape (input_count,)
            The current row, which the condition still matches afterwards.
        """

    @verb
    @abstractmethod
    def swap_predicates(self, first: int, second: int, index: int) -> None:
        """Exchange the predicates of two conditions on one input.

        Parameters
        ----------
        first, second, index : int
            The two slots, and the index of the input.
        """
