"""Compaction and condensation."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import UCS, XCS, XCSF
from prodsys.environments import Carry, Environment, Maze, Multiplexer, Table, TicTacToe
from prodsys.environments.features import EncodedRows


@pytest.mark.parametrize("agent", [XCS(seed=1), XCS.from_published(seed=1, N=800, mu=0.01)])
def test_woods2_policy_takes_few_rules(agent):
    maze = Maze.named("woods2")
    before, rules = agent.learn(maze, 3000).system, agent.compact()
    assert len(rules.rules) <= 40
    assert (rules.predict(maze.observations) == agent.predict(maze.observations)).all()
    assert ps.parse(rules.to_text()) == rules
    assert agent.system == before


def test_multiplexer_takes_no_more_rules_than_its_optimal_conditions():
    task = Multiplexer(20)
    rules = XCS(seed=1).learn(task, 60_000).compact()
    assert len(rules.rules) <= 32
    assert task.evaluate(rules, 20_000, seed=99).score == 1


def test_errors_of_a_half_trained_learner_are_reproduced():
    task = Multiplexer(11)
    agent = XCS(seed=1).learn(task, 1000)
    rows, _ = task.cases
    assert task.score(agent) < 0.95
    assert (agent.compact().predict(rows) == agent.predict(rows)).all()


def test_every_input_of_a_small_boolean_task_is_reproduced():
    agent = XCS(seed=1, population=400).learn(Carry(14), 5000)
    rows = np.arange(2**14)[:, None] >> np.arange(14) & 1
    assert (agent.compact().predict(rows) == agent.predict(rows)).all()


def test_list_that_fails_on_held_out_inputs_is_not_returned():
    task = Multiplexer(20)
    agent, rows = XCS(seed=1, population=400).learn(task, 1000), task.sample(5000, seed=99)
    assert np.mean(agent.compact().predict(rows) == agent.predict(rows)) >= 0.99


def test_memory_is_kept():
    maze = Maze.named("woods101")
    agent = XCS(seed=1, memory=1).learn(maze, 5000)
    rules = agent.compact()
    assert maze.evaluate(rules) == maze.evaluate(agent)
    assert len(rules.rules) <= 18


def test_rare_states_of_a_game_are_kept():
    game = TicTacToe()
    agent = XCS(seed=1).learn(game, 100_000)
    assert game.losses(rules := agent.compact()) == game.losses(agent)
    assert len(rules.rules) < agent.size / 5


def test_action_masks_are_respected():
    class Market(Environment):
        """Action 1 pays more, and a mask that the observation does not show may exclude it."""

        def reset(self, episode):
            episode.draws[1] += 1
            episode.observation[0] = episode.draws[1] % 2
            episode.action_mask = [1, episode.draws[1] % 3 > 0, 1]

        def step(self, episode, action):
            episode.reward, episode.terminated = [0, 2, 1][int(action)], True

    rules = XCS(seed=1).learn(Market(1, 3, max_steps=1000), 300).compact()
    masks = [[1, 1, 1], [1, 0, 1]] * 2
    assert rules.predict([[0], [0], [1], [1]], action_mask=masks).tolist() == [1, 2, 1, 2]


def test_table_with_numbers_categories_and_missing_values():
    rng = np.random.default_rng(0)
    sizes, hues = rng.normal(size=500), rng.choice(list("abc"), 500)
    rows = [[None if size > 1.5 else size, hue] for size, hue in zip(sizes, hues, strict=True)]
    table = Table(rows, np.where((sizes > 0) & (hues != "a"), "yes", "no"))
    agent = UCS(seed=1).learn(table, 10_000)
    rules = agent.compact()
    assert len(rules.rules) <= 8
    assert (rules.predict(rows) == agent.predict(rows)).all()


def test_linear_predictions_keep_their_actions():
    task = Multiplexer(6, real=True)
    agent = XCS(seed=1, prediction="linear", population=200).learn(task, 2000)
    rows = EncodedRows.from_array(task.sample(300), task.inputs)
    assert (agent.compact(rows).predict(rows) == agent.predict(rows)).all()


def test_loaded_learner_enumerates_few_inputs_and_otherwise_needs_data():
    small, large = (
        XCS.from_system(XCS(seed=1).learn(Multiplexer(size), 5000).system) for size in (6, 20)
    )
    assert Multiplexer(6).score(small.compact()) == 1
    with pytest.raises(ps.ProdsysError, match=r"call compact\(environment\)"):
        large.compact()
    with pytest.raises(ps.ProdsysError, match="discrete actions"):
        XCSF().learn(Table([[0.0], [0.5]], [0.0, 0.5]), 10).compact()


@pytest.mark.parametrize("agent", [XCS(seed=1), XCS.from_published(seed=1, N=800)])
def test_condensation_leaves_about_the_optimal_population(agent):
    task = Multiplexer(11)
    size = agent.learn(task, 20_000).size
    assert agent.condense(task, 30_000).size <= 40 < size
    assert task.score(agent) == 1
    assert agent.learn(task, 2000).size > 50
