"""The bin-packing heuristics, compared with reference implementations."""

import itertools

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.randomness import create_rng_state
from prodsys.environments import BinPacking
from prodsys.environments.base import create_episode


def compute_first_bin_load(sizes, action, capacity=100):
    task = BinPacking([sizes], capacity)
    episode = create_episode(task, create_rng_state(0))
    task.reset(episode)
    task.step(episode, task.actions.index(action))
    return round((1 + episode.reward) * capacity)


def count_first_fit_decreasing_bins(sizes, capacity):
    spaces = [capacity] * len(sizes)
    for size in sorted(sizes, reverse=True):
        spaces[next(index for index, space in enumerate(spaces) if space >= size)] -= size
    return sum(space < capacity for space in spaces)


def test_each_heuristic_gives_its_expected_load():
    sizes = [50, 45, 44, 14, 13, 12, 11, 2]
    loads = [compute_first_bin_load(sizes, name) for name in ("next", "largest", "best3", "best5")]
    assert loads == [95, 97, 97, 100]


@pytest.mark.parametrize("max_count", [3, 5])
@pytest.mark.parametrize("seed", range(10))
def test_best_subset_equals_brute_force(seed, max_count):
    sizes = np.random.default_rng(seed).integers(3, 30, 8).tolist()
    sums = [
        sum(subset)
        for count in range(max_count + 1)
        for subset in itertools.combinations(sizes, count)
    ]
    expected = 60 + max(total for total in sums if total <= 70)
    assert compute_first_bin_load([60, *sizes], f"best{max_count}", 130) == expected


def test_largest_equals_first_fit_decreasing_and_every_item_is_packed():
    problems = [BinPacking.cut_up(8, 90, [2, 3, 6], 5, seed) for seed in range(20)]
    task = BinPacking(problems, 90)
    expected = [count_first_fit_decreasing_bins(sizes, 90) for sizes in problems]
    assert task.bins("largest").tolist() == expected
    assert set(task.fewest_bins) == {8}
    episode, total_reward, step_count = create_episode(task, create_rng_state(0)), 0, 0
    task.reset(episode)
    while not episode.terminated:
        task.step(episode, (5 * step_count + 1) % 8)
        total_reward, step_count = total_reward + episode.reward, step_count + 1
    assert total_reward == pytest.approx(8 - step_count)


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: BinPacking([], 10), "no problems"),
        (lambda: BinPacking([3, 4], 10), "problem 1: expected a list"),
        (lambda: BinPacking([[3], [11]], 10), "problem 2: a size must be at most 10"),
        (lambda: BinPacking([[3]], 10).bins("worst"), "not among the actions"),
        (lambda: BinPacking.cut_up(2, 10, [4], 3), "pieces must be at most 3"),
    ],
)
def test_invalid_arguments_are_rejected(create, message):
    with pytest.raises(ps.ProdsysError, match=message):
        create()
