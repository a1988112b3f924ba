"""Rewards and scores of the supervised environments."""

import pytest

import prodsys as ps
from prodsys.core.randomness import create_rng_state
from prodsys.environments import Environment, Multiplexer, Parity, Table
from prodsys.environments.base import create_episode


def test_multiplexer_address_comes_first_with_its_most_significant_bit_first():
    rows = [[0, 1, 0, 1, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 0]]
    assert Multiplexer(6).answers(rows).tolist() == [1, 0, 1]
    assert Multiplexer(6).score(ps.load("multiplexer")) == 1
    assert Multiplexer(6).score(ps.load("default-hierarchy")) == 1


@pytest.mark.parametrize(
    "task", [Multiplexer(70), Multiplexer(11, real=True, threshold=0.75), Parity(9, relevant=4)]
)
def test_episode_rewards_agree_with_the_answers(task):
    assert Environment.evaluate(task, task.answers).mean_return == 1000
    assert Environment.evaluate(task, lambda rows: 1 - task.answers(rows)).mean_return == 0


def test_layered_multiplexer_has_wilsons_payoff_levels():
    task, rewards = Multiplexer(6, layered=True), set()
    episode = create_episode(task, create_rng_state(1))
    for _ in range(200):
        task.reset(episode)
        task.step(episode, episode.answer)
        rewards.add(round(episode.reward))
    assert rewards == set(range(300, 1001, 100))


def test_table_infers_its_classes_and_scores_accuracy():
    table = Table([[1.5], [2], [3]], ["b", "a", "b"])
    assert table.actions == ("a", "b")
    assert table.score(lambda rows: ["b"] * 3) == 2 / 3


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, None], "row 2 has no label"),
        ([1], r"one label per row, got the shape \(1,\) for 2 rows"),
    ],
)
def test_invalid_labels_are_rejected(labels, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Table([[1.0], [2.0]], labels)
