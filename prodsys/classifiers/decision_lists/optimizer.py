"""Greedy construction of a decision list that minimizes a cost matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prodsys.classifiers.decision_lists.binning import BinMask, BinnedTable
from prodsys.classifiers.decision_lists.cost_kernels import find_best_positions, optimize_condition
from prodsys.classifiers.decision_lists.coverage import CoverageBits
from prodsys.core import progress
from prodsys.core.arrays import BoolArray, FloatArray, IntArray

_OPTIMIZED_CANDIDATE_COUNT = 4  # candidates that are optimized for each added rule
_PRUNING_GROWTH = 1.2  # the factor by which the list grows between prunings


class CandidateRules(NamedTuple):
    """Rules that may be inserted, as parallel arrays. Few of them ever need a `BinMask`."""

    choices: IntArray
    coverage: CoverageBits
    predicate_counts: IntArray
    create_bin_mask: Callable[[int], BinMask]  # from a rule's index


class _ListEntry(NamedTuple):
    bin_mask: BinMask
    choice: int
    is_matched: BoolArray  # for each row


class DecisionListOptimizer:
    """Minimizes the sum of ``costs[choice, row]`` plus a penalty per rule and per predicate.

    `entries` is the current list. Its last entry is the default rule, which matches every row.
    """

    def __init__(
        self, table: BinnedTable, costs: FloatArray, penalty: float, predicate_penalty: float
    ) -> None:
        self.table, self.costs = table, np.ascontiguousarray(costs)
        self.penalty, self.predicate_penalty = penalty, predicate_penalty
        all_rows = np.ones(costs.shape[1], dtype=np.bool_)
        default_choice = int(costs.sum(axis=1).argmin())
        self.entries = [_ListEntry(table.create_full_mask(), default_choice, all_rows)]

    def grow_list(self, candidates: CandidateRules, max_rules: int) -> None:
        """Add rules greedily, and prune whenever the list has grown by 20% or none can be added."""
        pruned_length, is_stalled = 0, False
        with progress.track_task("Building the decision list") as advance:
            for _ in range(2 * max_rules):
                has_grown = len(self.entries) <= max_rules and self._add_rule(candidates)
                # Pruning may make another rule worthwhile, so stop only at a second failure.
                if is_stalled and not has_grown:
                    return
                is_stalled = not has_grown
                if is_stalled or len(self.entries) > _PRUNING_GROWTH * pruned_length:
                    self._prune_rules()
                    pruned_length = len(self.entries)
                advance(1, f"{len(self.entries)} rules")
        self._prune_rules()

    def _add_rule(self, candidates: CandidateRules) -> bool:
        """Optimize the best candidates at their best positions, and insert one if it has a gain."""
        choices, coverage, predicate_counts, create_bin_mask = candidates

        # Rank the candidates as they are. `savings` has the shape (choice_count, row_count).
        first_matches = self.find_first_matches()
        current_choices = np.array([entry.choice for entry in self.entries])[first_matches]
        savings = self.costs[current_choices, np.arange(len(current_choices))] - self.costs
        gains, positions = find_best_positions(
            coverage, choices, savings, first_matches, len(self.entries)
        )
        gains -= self.predicate_penalty * predicate_counts

        # Optimize the best ones, on the rows that no rule before their position decides.
        proposals = []
        for rule in np.argsort(-gains, kind="stable")[:_OPTIMIZED_CANDIDATE_COUNT]:
            row_gains = savings[choices[rule]] * (first_matches >= positions[rule])
            net_gain, entry = self._optimize_rule(create_bin_mask(rule), choices[rule], row_gains)
            proposals.append((net_gain, entry, positions[rule]))

        net_gain, entry, position = max(proposals, key=lambda proposal: proposal[0])
        if net_gain > 0:
            self.entries.insert(position, entry)
        return net_gain > 0

    def _prune_rules(self) -> None:
        """Reoptimize each rule from the last to the first, and remove those without a net gain."""
        first_matches, last = self.find_first_matches(), len(self.entries) - 1
        kept = [self.entries[last]._replace(choice=self._find_best_choice(first_matches == last))]
        fallback_costs = self.costs[kept[0].choice]  # of each row, under the later rules in `kept`
        for position in reversed(range(last)):
            choice = self._find_best_choice(first_matches == position)
            row_gains = (fallback_costs - self.costs[choice]) * (first_matches >= position)
            bin_mask = self.entries[position].bin_mask
            net_gain, entry = self._optimize_rule(bin_mask, choice, row_gains)
            if net_gain > 0:
                # An unconditional rule makes all later ones unreachable.
                kept = [entry] if entry.bin_mask.all() else [*kept, entry]
                fallback_costs = np.where(entry.is_matched, self.costs[choice], fallback_costs)
        self.entries = kept[::-1]

    def find_first_matches(self) -> IntArray:
        """Return the position of the first matching rule for each row."""
        return np.array([entry.is_matched for entry in self.entries]).argmax(axis=0)  # type: ignore[no-any-return]

    def _find_best_choice(self, rows: BoolArray) -> int:
        return int(self.costs[:, rows].sum(axis=1).argmin())

    def _optimize_rule(
        self, bin_mask: BinMask, choice: int, row_gains: FloatArray
    ) -> tuple[float, _ListEntry]:
        """Improve `bin_mask` in place; return the gain net of all penalties, and the entry."""
        is_matched, penalty = np.empty(len(row_gains), dtype=np.bool_), self.predicate_penalty
        net_gain = optimize_condition(bin_mask, self.table.arrays, row_gains, penalty, is_matched)
        return net_gain - self.penalty, _ListEntry(bin_mask, choice, is_matched)
