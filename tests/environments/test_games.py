"""The Cart, Charger, TicTacToe and Arena environments."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.randomness import create_rng_state
from prodsys.environments import Arena, Cart, Charger, TicTacToe
from prodsys.environments.base import create_episode
from prodsys.environments.policies import make_constant_policy


def test_random_policy_samples_the_whole_action_range():
    _, speeds = Cart().sample(6000).T
    assert speeds.mean() == pytest.approx(0, abs=0.2)


def test_following_the_charger_direction_earns_a_reward_at_every_step():
    result = Charger().evaluate(lambda rows: rows[:, :4].argmax(axis=1))
    assert result.mean_return == result.mean_steps > 5
    assert result.capped == 0


def test_minimax_draws_against_itself_and_beats_a_naive_policy():
    game = TicTacToe()

    def play_minimax(rows):
        boards = rows.astype(int) @ (1 << np.arange(18))
        return [int(moves).bit_length() - 1 for moves in game.best_moves[boards]]

    def play_first_free_cell(rows):
        return (rows[:, :9] + rows[:, 9:]).argmin(axis=1)

    assert (game.losses(play_minimax), TicTacToe("random").losses(play_minimax)) == (0, 0)
    assert game.score(play_minimax) == 0 < TicTacToe("random").score(play_minimax)
    assert TicTacToe("random").losses(play_first_free_cell) > game.losses(play_first_free_cell) > 0
    assert game.score(make_constant_policy(4)) == -1


def collect_random_rewards(task):
    episode, rng, rewards = create_episode(task, create_rng_state(1)), np.random.default_rng(1), []
    task.reset(episode)
    while not episode.terminated and len(rewards) < task.max_steps:
        task.step(episode, rng.integers(6))
        rewards.append(episode.reward)
    return np.array(rewards)


def test_hints_and_delay_do_not_change_the_arena_score():
    fire = make_constant_policy("fire")
    immediate = collect_random_rewards(Arena())
    delayed = collect_random_rewards(Arena(delayed=True))
    hinted = collect_random_rewards(Arena(hints=fire))
    assert delayed[-1] == immediate.sum() != 0
    assert not delayed[:-1].any()
    assert set(immediate - hinted) == {0, 0.5}
    assert Arena(hints=make_constant_policy("east")).score(fire) == Arena().score(fire) == -3


def test_unknown_hint_is_rejected():
    with pytest.raises(ps.ProdsysError, match="not among the actions"):
        Arena(hints=make_constant_policy("hide"))
