"""The blocks world, compared with breadth-first search."""

import itertools

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.randomness import create_rng_state
from prodsys.environments import Blocks, World
from prodsys.environments.base import create_episode


def iterate_successors(supports):
    clear = [block for block in range(len(supports)) if block not in supports]
    for block, destination in itertools.product(clear, [-1, *clear]):
        if destination != block:
            yield (*supports[:block], destination, *supports[block + 1 :])


def search_breadth_first(frontier):
    distances, distance = {}, 0
    while frontier:
        distances |= dict.fromkeys(frontier, distance)
        frontier = {new for old in frontier for new in iterate_successors(old)} - distances.keys()
        distance += 1
    return distances


def compute_plan_lengths(size, is_goal):
    return search_breadth_first(set(filter(is_goal, search_breadth_first({(-1,) * size}))))


@pytest.mark.parametrize(
    ("goal", "is_goal"),
    [
        ("stack", lambda supports: supports.count(-1) == 1),
        ("unstack", lambda supports: max(supports) == -1),
        ("on", lambda supports: supports[0] == 1),
    ],
)
def test_plan_length_is_optimal_and_every_unsolved_state_is_a_start(goal, is_goal):
    lengths, task = compute_plan_lengths(6, is_goal), Blocks(6, goal)
    assert len(lengths) == 4051
    assert {state: task._compute_plan_length(np.array(state)) for state in lengths} == lengths
    task, starts = Blocks(3, goal), set()
    episode = create_episode(task, create_rng_state(1))
    for _ in range(300):
        task.reset(episode)
        starts.add(tuple(episode.state))
    assert starts == {state for state, length in compute_plan_lengths(3, is_goal).items() if length}


def test_observation_lists_the_true_facts_and_an_illegal_move_has_no_effect():
    task = Blocks(4, "on")
    episode = create_episode(task, create_rng_state(1))
    episode.state[:] = -1, 0, 1, -1
    task._update_observation(episode)
    task.step(episode, task.actions.index("move(a,b)"))
    expected = "clear(c) clear(d) floor(a) floor(d) highest(c) on(b,a) on(c,b) above(b,a)"
    expected += " above(c,a) above(c,b) goal(a,b) drop(c) move(c,d) move(d,c)"
    assert [*itertools.compress(task.inputs.positions, episode.observation)] == expected.split()


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: Blocks(1), "size"),
        (lambda: Blocks(4, "stak"), "did you mean 'stack'"),
        (lambda: World(["a", "b"], {"on": 2}, {"on": 2}), "both"),
        (lambda: World(["a b"], {"on": 1}, {"go": 1}), "not a fact"),
        (lambda: World([f"b{n}" for n in range(99)], {"on": 3}, {"go": 1}), "at most"),
    ],
)
def test_invalid_arguments_are_rejected(create, message):
    with pytest.raises(ps.ProdsysError, match=message):
        create()
