"""`XCS.from_published`, against published results and a plain reference implementation."""

import inspect

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import UCS, XCS
from prodsys.cli.app import run_command
from prodsys.environments import Environment, Maze, Multiplexer
from tests.classifiers.reference_xcs import ReferenceXCS


def assert_equal_means(first, second):
    """Compare two arrays of shape (run_count, ...) to within four standard errors."""
    variance = sum(np.var(runs, axis=0, ddof=1) for runs in (first, second))
    standard_error = np.sqrt(variance / min(len(first), len(second)))
    assert (abs(np.mean(first, axis=0) - np.mean(second, axis=0)) <= 4 * standard_error).all()


def test_multiplexer_learning_curves_agree_with_the_reference():
    task, curves, reference_curves = Multiplexer(11), [], []
    for seed in range(6):
        agent, reference = XCS.from_published(seed=seed, N=400), ReferenceXCS(11, 2, seed, N=400)
        curves.append([(task.score(agent.learn(task, 1500)), agent.size) for _ in range(3)])
        reference_curves.append([
            (task.score(reference.learn_function(task, 1500)), len(reference.population))
            for _ in range(3)
        ])  # fmt: skip
    assert_equal_means(curves, reference_curves)
    assert np.mean(curves, axis=0)[0, 0] + 0.05 < np.mean(curves, axis=0)[-1, 0]


def test_maze_population_agrees_with_the_reference():
    maze, parameters = Maze.named("woods1"), {"N": 400, "mu": 0.01}
    agents = [XCS.from_published(seed=seed, **parameters).learn(maze, 250) for seed in range(5)]
    references = [
        ReferenceXCS(16, 8, seed, **parameters).learn_maze(maze, 250) for seed in range(5)
    ]
    assert_equal_means(
        [(maze.score(agent), agent.size, agent.steps) for agent in agents],
        [(maze.score(agent), len(agent.population), agent.time) for agent in references],
    )


def test_20_multiplexer_is_solved():
    task = Multiplexer(20)
    agent = XCS.from_published(
        seed=1, N=2000, beta=0.2, alpha=0.1, epsilon_0=10, nu=5, gamma=0.71, theta_ga=25, chi=0.8,
        mu=0.04, theta_del=20, delta=0.1, theta_sub=20, p_hash=0.5,
    ).learn(task, 75_000)  # fmt: skip
    assert (task.score(agent), agent.trials, agent.steps) == (1, 75_000, 75_000)


def test_woods2_is_solved_with_few_rules():
    maze = Maze.named("woods2")
    agent = XCS.from_published(seed=1, N=800, mu=0.01).learn(maze, 4000)
    assert maze.score(agent) == 1
    assert agent.size < 150


def test_gradient_updates_solve_maze6():
    maze, parameters = Maze.named("maze6"), {"mu": 0.01, "p_hash": 0.3, "epsilon_0": 1}
    agent = XCS.from_published(seed=1, N=3000, gamma=0.7, gradient=True, **parameters)
    assert maze.score(agent.learn(maze, 3000)) == 1


def test_gradient_scales_the_update_by_the_share_of_fitness():
    task = Multiplexer(11)
    step = XCS.from_published(seed=1, gradient=True).learn(task, 500).trace(task)[0]
    fitness_sum = sum(rule.weight for rule in step.action_set)
    assert max(rule.attributes["experience"] for rule in step.updated) >= 5
    for old, new in zip(step.action_set, step.updated, strict=True):
        before, count = old.attributes["prediction"], new.attributes["experience"]
        rate = 1 / count if count < 5 else 0.2 * old.weight / fitness_sum
        assert new.attributes["prediction"] == pytest.approx(before + rate * (step.reward - before))


def test_specify_specializes_only_where_the_error_is_high():
    def count_specialized(specify):
        agent = XCS.from_published(seed=1, p_hash=1, theta_ga=1e9, specify=specify).start(6, 3)
        for row in np.random.default_rng(0).integers(2, size=(300, 6)):
            agent.reward(1000 * row[0] if agent.act(row) == 2 else 0)
        return [
            sum(r.condition.order > 0 for r in agent.system.rules if r.result == a)
            for a in range(3)
        ]

    assert count_specialized(False) == [0, 0, 0]
    assert [count > 0 for count in count_specialized(True)] == [False, False, True]


@pytest.mark.parametrize("name", ["do_ga_subsumption", "do_action_set_subsumption"])
def test_each_subsumption_shrinks_the_population(name):
    task, off = Multiplexer(6), {"do_ga_subsumption": False, "do_action_set_subsumption": False}
    plain, subsuming = (
        XCS.from_published(seed=1, N=400, **options).learn(task, 5000)
        for options in (off, off | {name: True})
    )
    assert subsuming.size < 0.8 * plain.size
    assert sum(rule.attributes["numerosity"] for rule in subsuming.system.rules) == 400


def test_covering_uses_theta_mna_and_the_initial_values():
    agent = XCS.from_published(seed=1, theta_mna=3, p_i=7, epsilon_i=2, f_i=0.5, nu=2.5).start(4, 8)
    action, rules = agent.act([0, 1, 0, 1]), agent.system.rules
    assert len(rules) == len({rule.result for rule in rules} | {action}) == 3
    assert {(r.attributes["prediction"], r.attributes["error"], r.weight) for r in rules} == {
        (7, 2, 0.5)
    }


def test_explore_and_exploit_trials_alternate():
    class Bandit(Environment):
        def reset(self, episode):
            pass

        def step(self, episode, action):
            actions.append(action)
            episode.reward, episode.terminated = 1000.0 * (action == 3), True

    actions = []
    agent = XCS.from_published(seed=1, mu=0).learn(Bandit(1, 4), 200)
    assert (len(actions), agent.trials) == (400, 200)
    assert (set(actions[100::2]), set(actions[101::2])) == ({0, 1, 2, 3}, {3})


def test_real_inputs_are_learned():
    task = Multiplexer(6, real=True)
    assert task.score(XCS.from_published(seed=1, N=800).learn(task, 20_000)) > 0.95


@pytest.mark.parametrize(
    ("create_learner", "message"),
    [
        (lambda: XCS(beta=0.2), r"use learning_rate, or XCS.from_published\(beta="),
        (lambda: XCS(N=400), "use population"),
        (lambda: UCS(theta_GA=25), "use ga_interval"),
        (lambda: XCS(p_hash=0.3), "use specificity, which is 1 - p_hash"),
        (lambda: XCS(alpha=0.1), r"use XCS.from_published\(alpha="),
        (lambda: XCS.from_published(population=400), "takes N in place of population"),
        (lambda: XCS.from_published(mu=2), "mu must be at most 1"),
        (lambda: XCS.from_published(theta_mna=3).start(2, 2), "at most the 2 actions"),
    ],
)
def test_error_names_the_right_parameter(create_learner, message):
    with pytest.raises(ps.ProdsysError, match=message):
        create_learner()


def test_help_and_the_command_use_the_symbols(tmp_path):
    assert {"N", "theta_mna", "seed"} <= inspect.signature(XCS.from_published).parameters.keys()
    path = tmp_path / "model.rules"
    options = ["--trials", "50", "--set", "N=300", "--set", "theta_GA=30"]
    assert run_command(["learn", "published", "mux6", "-o", str(path), *options]) == 0
    settings = XCS.load(path, beta=0.1).settings
    assert (settings.N, settings.theta_ga, settings.learning_rate) == (300, 30, 0.1)
