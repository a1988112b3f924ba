"""One-dimensional bin packing as a hyper-heuristic task: each action fills one bin."""

from collections.abc import Iterable, Sequence

import numpy as np

from prodsys.core.arrays import Floats, IntRows, Ints
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import create_generator, create_rng_state, next_below, resolve_seed
from prodsys.core.validation import check_integer
from prodsys.environments.base import Environment, Episode, Evaluation, create_episode, write_bits
from prodsys.environments.features import EncodedRows
from prodsys.environments.policies import (
    Policy,
    check_stateless,
    make_constant_policy,
    query_policy,
)

MAX_ITEMS, MAX_CAPACITY = 1000, 10_000

_HEURISTICS = ("largest", "next", "best3", "best5")
_LARGEST, _NEXT, _BEST3, _BEST5 = range(len(_HEURISTICS))
_ACTIONS = (*_HEURISTICS, *(f"{name}+filler" for name in _HEURISTICS))
_MAX_SUBSET_SIZE = 5

# The observation has two bits for each size class, and then three for the remaining fraction.
_CLASS_DIVISORS = (2.0, 3.0, 4.0, np.inf)  # a class has the items larger than capacity / divisor
_LEVEL_DIVISORS = (10, 5, 2)  # a class's level is how many of item count / divisor its size exceeds
_CLASS_BITS = 2
_FRACTION_BITS = 3
_INPUT_COUNT = _CLASS_BITS * len(_CLASS_DIVISORS) + _FRACTION_BITS

# The state is three counts, the remaining items, each bin's free space, and a subset-sum table.
_BIN_COUNT, _ITEM_COUNT, _INITIAL_ITEM_COUNT, _ITEMS = range(4)


class BinPacking(Environment):
    """Bin packing in which a policy selects the heuristic for each bin, after Ross et al. (2002).

    "largest" takes the largest item that fits until none does, and "next" stops at the first that
    does not fit. "best3" and "best5" (Djang and Finch) fill a third of the bin with the largest
    items, and then add the best subset of up to 3 or 5. A "+filler" action then also puts items
    into any bin that has space.

    Two input bits each quantize the fraction of the remaining items that are over 1/2, 1/3, 1/4
    and 0 of a bin, and three the fraction of items that remain. A step's reward is minus the free
    space that it adds, in bins. The score is the total of `fewest_bins` over the total of `bins`.

    Parameters
    ----------
    problems : iterable of sequence of int
        The item sizes of each instance, at most 1,000 items each.
    capacity : int
        The size of a bin, at most 10,000.

    Attributes
    ----------
    fewest_bins : ndarray of shape (problem_count,)
        A lower bound on the number of bins.

    Raises
    ------
    ProdsysError
        If there are no problems, or an item does not fit in a bin.
    """

    problems: IntRows  # in decreasing order, padded with 0
    capacity: int
    max_item_count: int
    _spaces_offset: int  # in the state
    _table_offset: int
    perfect_score = 1.0

    def __init__(self, problems: Iterable[Sequence[int]], capacity: int) -> None:
        self.capacity = check_integer("capacity", capacity, 1, MAX_CAPACITY)
        instances = [self._sort_sizes(sizes, number) for number, sizes in enumerate(problems, 1)]
        if not instances:
            raise ProdsysError("there are no problems to pack")
        self.max_item_count = width = max(map(len, instances))
        self.problems = np.array([sizes + [0] * (width - len(sizes)) for sizes in instances])
        self.fewest_bins = np.ceil(self.problems.sum(axis=1) / self.capacity).astype(np.int64)
        self._spaces_offset, self._table_offset = _ITEMS + width, _ITEMS + 2 * width
        self.state_size = self._table_offset + (_MAX_SUBSET_SIZE + 1) * (self.capacity + 1)
        super().__init__(_INPUT_COUNT, _ACTIONS, max_steps=width)

    def _sort_sizes(self, sizes: Sequence[int], number: int) -> list[int]:
        with prefix_errors(f"problem {number}"):
            if not isinstance(sizes, Iterable) or not 0 < len(sizes) <= MAX_ITEMS:
                raise ProdsysError(
                    f"expected a list of 1 to {MAX_ITEMS:,} sizes, got {format_excerpt(sizes)}"
                )
            sizes = [check_integer("a size", size, 1, self.capacity) for size in sizes]
        return sorted(sizes, reverse=True)

    @staticmethod
    def cut_up(
        bins: int, capacity: int, pieces: Sequence[int], smallest: int = 1, seed: int | None = None
    ) -> list[int]:
        """Generate an instance with a known optimum, by cutting full bins into items.

        Parameters
        ----------
        bins : int
            The optimal number of bins.
        capacity : int
            The size of a bin.
        pieces : sequence of int
            The possible numbers of items in a bin.
        smallest : int, default 1
            The minimum item size.
        seed : int, optional
            The seed of the cuts.

        Returns
        -------
        list of int
            The item sizes.

        Raises
        ------
        ProdsysError
            If a number of `pieces` of size `smallest` exceeds the capacity.
        """
        rng, sizes = create_generator(resolve_seed(seed)), []
        max_count = check_integer("capacity", capacity, 1, MAX_CAPACITY)
        max_count //= check_integer("smallest", smallest, 1, capacity)
        counts = [check_integer("a number of pieces", count, 1, max_count) for count in pieces]
        for count in rng.choice(counts or [1], check_integer("bins", bins, 1, MAX_ITEMS)):
            slack = capacity - count * smallest
            cuts = np.sort(rng.integers(slack + 1, size=count - 1))
            sizes += (smallest + np.diff([0, *cuts, slack])).tolist()
        return sizes

    def bins(self, policy: Policy) -> Ints:
        """Pack every instance.

        Parameters
        ----------
        policy : learner, Classifier, callable or str
            A policy without memory, or the one action to use throughout.

        Returns
        -------
        ndarray of shape (problem_count,)
            The number of bins used.

        Raises
        ------
        ProdsysError
            If the policy has memory or returns an unknown action.
        """
        check_stateless("policy", policy)
        # Tabulate the policy on every possible observation, so that the packing loop is compiled.
        observations = np.arange(2**_INPUT_COUNT)[:, None] >> np.arange(_INPUT_COUNT) & 1
        policy = make_constant_policy(policy) if isinstance(policy, str) else policy
        rows = EncodedRows.from_array(observations, self.inputs)
        action_table, _ = query_policy(policy, rows, self.actions)
        bin_counts = np.zeros(len(self.problems), dtype=np.int64)
        self._pack_all(create_episode(self, create_rng_state(0)), action_table, bin_counts)
        return bin_counts

    def evaluate(self, policy: Policy, episodes: int = 0, seed: int = 0) -> Evaluation:
        mean_bins = float(self.bins(policy).mean())
        mean_volume = float(self.problems.sum(axis=1).mean() / self.capacity)
        score = float(self.fewest_bins.mean() / mean_bins)
        return Evaluation(score, mean_volume - mean_bins, mean_bins, 0.0)

    @verb
    def reset(self, episode: Episode) -> None:
        self._load_problem(episode, next_below(episode.draws, len(self.problems)))

    @verb
    def step(self, episode: Episode, action: float) -> None:
        state = episode.state
        has_filler, heuristic = divmod(int(action), len(_HEURISTICS))
        items = state[_ITEMS : _ITEMS + int(state[_ITEM_COUNT])]
        spaces = state[self._spaces_offset :][: int(state[_BIN_COUNT]) + 1]

        # Fill a new bin.
        if heuristic in (_LARGEST, _NEXT):
            space = self._take_largest(items, self.capacity, 0.0, heuristic == _NEXT)
        else:
            space = self._take_largest(items, self.capacity, self.capacity * 2 / 3, False)
            max_count = 3 if heuristic == _BEST3 else _MAX_SUBSET_SIZE
            table = state[self._table_offset :]
            self._tabulate_subsets(items, int(space), max_count, table)
            space = self._take_best_subset(items, int(space), max_count, table)
        spaces[-1] = added_space = space

        if has_filler:
            for index in range(len(spaces)):
                added_space -= spaces[index]
                spaces[index] = self._take_largest(items, spaces[index], 0.0, False)
                added_space += spaces[index]

        state[_BIN_COUNT] += 1
        episode.reward = -added_space / self.capacity
        self._update_observation(episode)

    @verb
    def _pack_all(self, episode: Episode, action_table: Ints, bin_counts: Ints) -> None:
        """Fill `bin_counts`. `action_table` is indexed by the observation; input i is bit i."""
        for problem in range(len(bin_counts)):
            self._load_problem(episode, problem)
            while not episode.terminated:
                code = 0
                for index in range(_INPUT_COUNT):
                    code |= int(episode.observation[index]) << index
                self.step(episode, action_table[code])
            bin_counts[problem] = episode.state[_BIN_COUNT]

    @verb
    def _load_problem(self, episode: Episode, problem: int) -> None:
        state = episode.state
        state[_BIN_COUNT] = state[_INITIAL_ITEM_COUNT] = 0
        state[_ITEM_COUNT] = self.max_item_count
        for index in range(self.max_item_count):
            state[_ITEMS + index] = self.problems[problem, index]
            state[_INITIAL_ITEM_COUNT] += self.problems[problem, index] > 0
        self._update_observation(episode)

    @verb
    def _take_largest(
        self, items: Floats, space: float, target_space: float, stops_at_misfit: bool
    ) -> float:
        """Take items, setting them to 0, until `space` is at most `target_space`; return it."""
        for index in range(len(items)):
            if space <= target_space or (stops_at_misfit and items[index] > space):
                break
            if items[index] <= space:
                space, items[index] = space - items[index], 0.0
        return space

    @verb
    def _tabulate_subsets(self, items: Floats, space: int, max_count: int, table: Floats) -> None:
        """Solve subset sum by dynamic programming, for up to `max_count` items and `space`.

        ``table[count * (space + 1) + total]`` becomes the least index of a last item that completes
        `count` items of sum `total`, or ``len(items)`` if there is none.
        """
        width, unreachable = space + 1, len(items)
        for index in range((max_count + 1) * width):
            table[index] = unreachable
        table[0] = -1  # the empty subset, which any item can extend

        # Extend each subset of earlier items by `item`, unless it is taken or too large.
        for item in range(len(items)):
            size = int(items[item])
            if not 0 < size <= space:
                continue
            for count in range(max_count):
                source, target = table[count * width :], table[(count + 1) * width + size :]
                for total in range(width - size):
                    last_item = item if source[total] < item else unreachable
                    target[total] = min(target[total], last_item)

    @verb
    def _take_best_subset(self, items: Floats, space: int, max_count: int, table: Floats) -> float:
        """Take the subset in `table` with the largest sum and fewest items; return the space."""
        width, unreachable = space + 1, len(items)
        for total in range(space, 0, -1):
            for count in range(1, max_count + 1):
                if table[count * width + total] < unreachable:
                    remainder = total  # backtrack from the last item
                    for remaining_count in range(count, 0, -1):
                        item = int(table[remaining_count * width + remainder])
                        remainder -= int(items[item])
                        items[item] = 0.0
                    return space - total
        return space

    @verb
    def _update_observation(self, episode: Episode) -> None:
        """Remove the packed items from the state, and describe the remaining ones."""
        state, item_count = episode.state, 0
        for size in state[_ITEMS : _ITEMS + int(state[_ITEM_COUNT])]:
            state[_ITEMS + item_count] = size
            item_count += size > 0
        state[_ITEM_COUNT], episode.terminated = item_count, item_count == 0

        # The items are in decreasing order, so each size class is a run.
        end = 0
        for size_class, size_divisor in enumerate(_CLASS_DIVISORS):
            start, threshold = end, self.capacity / size_divisor
            while end < item_count and state[_ITEMS + end] > threshold:
                end += 1
            level = 0
            for count_divisor in _LEVEL_DIVISORS:
                level += (end - start) * count_divisor > item_count
            write_bits(episode.observation[_CLASS_BITS * size_class :][:_CLASS_BITS], level)

        level_count = 2**_FRACTION_BITS
        level = min(int(level_count * item_count / state[_INITIAL_ITEM_COUNT]), level_count - 1)
        write_bits(episode.observation[-_FRACTION_BITS:], level)
