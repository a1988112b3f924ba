"""The performance of the learners with their default settings."""

import numpy as np
import pytest

from prodsys.classifiers import UCS, XCS, XCSF, ZCS
from prodsys.environments import (
    Carry,
    Charger,
    CountOnes,
    Gym,
    Maze,
    Multiplexer,
    Parity,
    ParityMultiplexer,
    Table,
    TicTacToe,
)


@pytest.mark.parametrize(
    ("learner_class", "task", "trials", "options"),
    [
        (XCS, Multiplexer(20), 50_000, {}),
        (XCS, Multiplexer(11, layered=True), 30_000, {}),
        (XCS, Multiplexer(11), 30_000, {"selection": "roulette"}),
        (XCS, Multiplexer(11), 30_000, {"niche": "match"}),
        (XCS, Parity(6), 30_000, {}),
        (XCS, Carry(6), 30_000, {}),
        (XCS, CountOnes(20), 100_000, {}),
        (XCS, ParityMultiplexer(3, 2), 30_000, {}),
        (UCS, Multiplexer(37), 100_000, {}),
    ],
)
def test_boolean_functions_are_solved(learner_class, task, trials, options):
    assert task.score(learner_class(seed=1, **options).learn(task, trials)) == 1


def test_fittest_rules_are_the_optimal_population():
    rules = XCS(seed=1).learn(Multiplexer(11), 60_000).system.rules[:32]
    assert {rule.condition.order for rule in rules} == {4}
    assert not any("#" in rule.condition.pattern[:3] for rule in rules)
    assert [round(rule.attributes["prediction"]) for rule in rules] == [1000] * 16 + [0] * 16


def test_learning_is_invariant_to_the_reward_scale():
    small, large = (XCS(seed=1).learn(Multiplexer(11, reward=r), 5000).system for r in (1, 1024))
    assert [rule.condition for rule in small.rules] == [rule.condition for rule in large.rules]


@pytest.mark.parametrize("rewards", [{}, {"reward": 1}, {"reward": 0, "step_reward": -1}])
@pytest.mark.parametrize("name", ["woods1", "maze6"])
def test_maze_policy_is_near_optimal(name, rewards):
    maze = Maze.named(name, **rewards)
    assert maze.mean_steps(XCS(seed=1).learn(maze, 5000)) <= 1.02 * maze.optimal_steps


@pytest.mark.parametrize(("name", "max_size"), [("woods2", 100), ("maze6", 200)])
def test_maze_rules_generalize(name, max_size):
    maze = Maze.named(name)
    agent = XCS(seed=1).learn(maze, 5000)
    assert maze.score(agent) == 1
    assert agent.size <= max_size < 8 * len(np.unique(maze.observations, axis=0))


@pytest.mark.parametrize("seed", range(10))
def test_combined_rules_stay_optimal(seed):
    maze = Maze.named("woods1")
    agent = XCS(seed=seed).learn(maze, 1000)
    assert [maze.score(agent.learn(maze, 200)) for _ in range(20)] == [1] * 20


def test_heavily_discounted_payoffs_stay_distinct():
    maze = Maze.named("woods14")
    assert maze.score(XCS(seed=1, discount=0.5).learn(maze, 5000)) == 1


def test_memory_disambiguates_aliased_states():
    maze = Maze.named("woods101")
    assert maze.mean_steps(XCS(seed=1, memory=1).learn(maze, 5000)) <= 3
    assert maze.evaluate(XCS(seed=1).learn(maze, 5000)).capped > 0


@pytest.mark.parametrize("rewards", [{}, {"reward": 0, "step_reward": -1}])
def test_zcs_outperforms_a_random_walk(rewards):
    maze = Maze.named("woods1", **rewards)
    agent = ZCS(seed=1).learn(maze, 4000)
    previous_steps = agent.steps
    assert (agent.learn(maze, 1000).steps - previous_steps) / 1000 < 4  # a random walk takes 27


def test_real_inputs_noise_and_class_imbalance_are_learned():
    real, noisy = Multiplexer(6, real=True, threshold=0.6), Multiplexer(11, noise=300)
    assert real.score(XCS(seed=1).learn(real, 20_000)) > 0.985
    assert noisy.score(XCS(seed=1).learn(noisy, 30_000)) > 0.98
    rows, answers = noisy.cases
    repeats = np.where(answers, 1, 100)
    imbalanced = Table(rows.repeat(repeats, axis=0), answers.repeat(repeats))
    assert noisy.score(XCS(seed=1).learn(imbalanced, 80_000)) > 0.99


@pytest.mark.parametrize("scale", [1, 1e6])
def test_xcsf_fits_a_sine_at_any_scale(scale):
    x = np.random.default_rng(0).random((3000, 1))
    table = Table(scale * (x + 5), scale * np.sin(2 * np.pi * x), regression=True)
    assert -table.evaluate(XCSF(seed=1).learn(table, 20_000)).mean_return < 0.005 * scale


def test_categories_missing_values_and_skewed_numbers_are_learned():
    def create_table(seed):
        rng = np.random.default_rng(seed)
        sizes, hues = np.exp(rng.normal(0, 4, 3000)), rng.choice(list("abcde"), 3000)
        is_missing = rng.random(3000) < 0.2
        labels = np.where((sizes > 0.1) & np.isin(hues, ["a", "d"]), "yes", "no")
        rows = [*zip(np.where(is_missing, None, sizes), hues.tolist(), strict=True)]
        return Table(rows, np.where(is_missing, "absent", labels))

    agent = UCS(seed=1).learn(create_table(1), 20_000)
    assert create_table(2).score(agent) > 0.99
    best_rules = [f"{rule.condition} -> {rule.result}" for rule in agent.system.rules[:9]]
    assert "x0 is missing -> absent" in best_rules


@pytest.mark.parametrize("learner_class", [XCS, UCS])
def test_categories_beyond_the_30_most_frequent_are_distinguished(learner_class):
    labels = np.random.default_rng(0).integers(2, size=80)
    table = Table([[f"city {index}"] for index in range(80)], labels)
    covering_only = learner_class(seed=1, spread=0, specificity=1, ga_cooling=1)
    assert table.score(covering_only.learn(table, 2000)) == 1
    merged_accuracy_bound = (30 + np.bincount(labels[30:]).max()) / 80
    assert table.score(learner_class(seed=1).learn(table, 50_000)) > merged_accuracy_bound + 0.1


def test_charger_policy_is_optimal():
    result = Charger().evaluate(XCS(seed=1).learn(Charger(), 3000))
    assert result.mean_return == result.mean_steps


def test_tic_tac_toe_is_never_lost():
    assert TicTacToe().losses(XCS(seed=1).learn(TicTacToe())) == 0


def test_frozen_lake_is_learned():
    task = Gym("FrozenLake-v1")
    assert task.score(XCS(seed=1).learn(task, 3000)) > 0.65  # optimal: 0.74; random: 0.01


def test_cart_pole_is_learned():
    task = Gym("CartPole-v1")
    assert task.evaluate(XCS(seed=1).learn(task, 300), episodes=5).mean_return > 100  # random: 22
