"""A task's training cases. A set of cases is an int bitset, so matching takes a few ANDs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from operator import eq, ge, le, ne
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from prodsys.classifiers.decision_lists.binning import compute_thresholds, round_midpoints
from prodsys.classifiers.decision_lists.predicates import (
    Conjunction,
    DecisionList,
    Predicate,
    get_operators,
)
from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.randomness import create_generator
from prodsys.environments.base import Environment
from prodsys.environments.boolean import BooleanFunction
from prodsys.environments.features import Input
from prodsys.environments.maze import FOOD, Maze
from prodsys.environments.supervised import SupervisedEnvironment

MAX_CASES = 20_000  # the search sees a sample of a larger table

_COMPARISONS = {"<=": le, ">=": ge, "==": eq, "!=": ne}
_MAX_VALUES_PER_COLUMN = 48
_MAX_WORDS_PER_COUNT = 40_000  # 64-bit words that one call of `count_matches` reads
_MAX_CACHED_BITS = 2**27
_MIN_BITS_PER_ENTRY = 2048  # the cache's own memory for an entry
_NOISE_PENALTY = 0.04  # times the square root of the case count, as a chance gain grows


class Cases(ABC):
    """The cases of a task, with the `candidates` for a rule's predicates.

    The penalties are the costs of a rule and of a predicate, in cases.
    """

    rule_penalty = 1e-3  # small enough to only break ties
    predicate_penalty = 1e-5

    def __init__(self, task: Environment, rows: FloatArray) -> None:
        self.task, self.rows, self.count = task, np.asfortranarray(rows), len(rows)
        self.all_cases = (1 << self.count) - 1
        self.candidates = [
            predicate
            for index, column in enumerate(task.inputs)
            for predicate in _iterate_candidates(index, column, self.rows[:, index])
        ]
        self._match_cache: dict[Conjunction, int] = {}
        # Each candidate's bitset as 64-bit words, for counting the matches of many at once.
        self._words = np.empty((len(self.candidates), math.ceil(self.count / 64)), dtype=np.uint64)
        for words, predicate in zip(self._words, self.candidates, strict=True):
            words[:] = self._to_words(self._match_predicate(predicate))

    @abstractmethod
    def score_list(self, rules: DecisionList) -> float:
        """Return the task's score for `rules`, from 0 to 1."""

    @abstractmethod
    def find_correct_cases(self, rules: DecisionList) -> Sequence[int]:
        """Return, for each action, the cases in which it is optimal given `rules`."""

    def match_conjunction(self, predicates: Conjunction) -> int:
        """Return the cases that satisfy all `predicates`."""
        if (cases := self._match_cache.get(predicates)) is None:
            if len(predicates) == 1:
                cases = self._match_predicate(predicates[0])
            else:  # through the cache of the single predicates
                cases = self.all_cases
                for predicate in predicates:
                    cases &= self.match_conjunction((predicate,))
            if len(self._match_cache) * max(self.count, _MIN_BITS_PER_ENTRY) > _MAX_CACHED_BITS:
                self._match_cache = {}
            self._match_cache[predicates] = cases
        return cases

    def iterate_decisions(self, rules: DecisionList) -> Iterator[tuple[int, int]]:
        """Yield, for each rule, the cases in which it is the first match, and its action."""
        remaining = self.all_cases
        for predicates, action in rules:
            decided_cases = remaining & self.match_conjunction(predicates)
            remaining ^= decided_cases
            yield decided_cases, action

    def sample_candidates(self, rng: Generator) -> IntArray:
        """Return the indices of a random slice of `candidates`, or of all if they are few."""
        length = max(_MAX_WORDS_PER_COUNT // self._words.shape[1], 1)
        if len(self.candidates) <= length:
            return np.arange(len(self.candidates))
        first = int(rng.integers(-length, len(self.candidates)))  # the ends as often as the middle
        first = min(max(first, 0), len(self.candidates) - length)
        return np.arange(first, first + length)

    def filter_candidates(self, indices: IntArray, case: int) -> IntArray:
        """Return those of the candidates at `indices` that match `case`."""
        word_index, bit = divmod(case, 64)
        return indices[self._words[indices, word_index] & (1 << bit) != 0]  # type: ignore[no-any-return]

    def count_matches(self, indices: IntArray, cases: int) -> IntArray:
        """Return how many of `cases` each of the candidates at `indices` matches."""
        matches = self._words[indices] & self._to_words(cases)
        return np.bitwise_count(matches).sum(axis=1, dtype=np.int64)  # type: ignore[no-any-return]

    def optimize_threshold(self, predicate: Predicate, gains: int, losses: int) -> Predicate:
        """Return `predicate` with the threshold that maximizes matched `gains` minus `losses`."""
        values = self.rows[:, predicate.column]
        is_relevant = self.to_mask(gains | losses) & ~np.isnan(values)
        distinct, positions = np.unique(values[is_relevant], return_inverse=True)
        if len(distinct) < 2:
            return predicate

        # Scan all thresholds with a cumulative sum. ">=" matches the cases above a threshold, so
        # its best one has the least net gain below.
        signs = np.where(self.to_mask(gains)[is_relevant], 1.0, -1.0)
        net_gains = np.bincount(positions, signs).cumsum()[:-1]  # of the cases below each threshold
        index = int(net_gains.argmax() if predicate.operator == "<=" else net_gains.argmin())
        threshold = float(round_midpoints(distinct[index], distinct[index + 1]))
        return predicate._replace(value=_to_bound(predicate.operator, threshold))

    def to_mask(self, cases: int) -> BoolArray:
        """Convert a bitset to a Boolean array."""
        packed = self._to_words(cases).view(np.uint8)
        return np.unpackbits(packed, count=self.count, bitorder="little").view(np.bool_)

    def _to_words(self, cases: int) -> NDArray[np.uint64]:
        return np.frombuffer(cases.to_bytes(8 * self._words.shape[1], "little"), np.uint64)

    def _match_predicate(self, predicate: Predicate) -> int:
        values = self.rows[:, predicate.column]
        passes = _COMPARISONS[predicate.operator](values, predicate.value)
        return _to_bitset(np.where(np.isnan(values), predicate.missing, passes))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_match_cache": {}}


class SupervisedCases(Cases):
    """Labelled rows. Sampled data gets higher penalties, so that a list does not fit noise."""

    def __init__(self, task: SupervisedEnvironment) -> None:
        rows, labels = task.cases
        if len(rows) > MAX_CASES:
            sample = create_generator(0).choice(len(rows), MAX_CASES, replace=False)
            rows, labels = rows[sample], labels[sample]
        super().__init__(task, rows)
        self._correct_cases = [_to_bitset(labels == action) for action in range(len(task.actions))]
        noiseless = isinstance(task, BooleanFunction) and task.inputs.are_bits
        if not (noiseless or _is_full_factorial(rows)):
            self.rule_penalty = self.predicate_penalty = _NOISE_PENALTY * math.sqrt(self.count)

    def score_list(self, rules: DecisionList) -> float:
        correct_cases = self._correct_cases
        correct = sum(
            (cases & correct_cases[action]).bit_count()
            for cases, action in self.iterate_decisions(rules)
        )
        return correct / self.count

    def find_correct_cases(self, rules: DecisionList) -> Sequence[int]:
        return self._correct_cases


class MazeCases(Cases):
    """The free cells of a maze. A move is optimal if the list's path from there is shortest."""

    rule_penalty = 1e-5
    predicate_penalty = 1e-7

    def __init__(self, maze: Maze) -> None:
        super().__init__(maze, maze.observations)
        self.maze = maze

    def score_list(self, rules: DecisionList) -> float:
        return int(self.maze.distances.sum()) / int(self._simulate_steps(rules).sum())

    def find_correct_cases(self, rules: DecisionList) -> Sequence[int]:
        leads_to = self.maze.leads_to
        # The steps that the list still needs after each move; shape (cells, moves).
        remaining_steps = np.where(leads_to == FOOD, 0, self._simulate_steps(rules)[leads_to])
        return [*map(_to_bitset, (remaining_steps == remaining_steps.min(axis=1, keepdims=True)).T)]

    def _simulate_steps(self, rules: DecisionList) -> IntArray:
        """Return the number of steps that `rules` take from each free cell."""
        moves = np.empty(self.count, dtype=np.int64)
        for cases, action in self.iterate_decisions(rules):
            moves[self.to_mask(cases)] = action
        return self.maze.simulate_episodes(lambda rows: moves)[0]


def _is_full_factorial(rows: FloatArray) -> bool:
    """Return whether `rows` holds every combination of a few values per column."""
    counts = [len(np.unique(column)) for column in rows.T]
    is_small = max(counts) <= _MAX_VALUES_PER_COLUMN and math.prod(counts) <= len(rows)
    return is_small and math.prod(counts) <= len(np.unique(rows, axis=0))


def _to_bitset(mask: BoolArray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _iterate_candidates(index: int, column: Input, values: FloatArray) -> Iterator[Predicate]:
    """Yield the predicates on column `index`: its most frequent categories, or thresholds."""
    if column.bit or column.categories:
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        constants = distinct[np.argsort(-counts, kind="stable")[:_MAX_VALUES_PER_COLUMN]]
    else:
        constants = compute_thresholds(values, _MAX_VALUES_PER_COLUMN)
    for missing in (False, True) if column.gaps else (False,):
        yield from (
            Predicate(index, operator, _to_bound(operator, constant), missing)
            for constant in constants.tolist()
            for operator in get_operators(column)
        )


def _to_bound(operator: str, threshold: float) -> float:
    """Return the inclusive bound for `operator`. A threshold belongs to the lower side."""
    return math.nextafter(threshold, math.inf) if operator == ">=" else threshold
