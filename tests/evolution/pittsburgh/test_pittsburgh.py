import itertools
import json
import pickle

import numpy as np
import pytest

import prodsys as ps
from prodsys.environments import Environment, Maze, Multiplexer, Parity, Table
from prodsys.evolution.problems import create_problem, create_search

Behaviour = ps.targets.Behaviour


def evolve_classifier(task, generations, start=ps.Classifier, **options):
    options = {"seed": 1, "workers": 1} | options
    return ps.evolve(start, Behaviour(task), generations=generations, **options)


def create_mixed_table():
    """Numbers, categories and missing values, with three classes."""
    rng = np.random.default_rng(0)
    ages, colours = rng.uniform(0, 90, 300), rng.choice(["red", "green", "blue"], 300)
    labels = np.where(colours == "red", "a", np.where(ages > 40, "b", "c"))
    rows = np.array([*zip(ages.tolist(), colours.tolist(), rng.random(300), strict=True)], object)
    rows[rng.random(rows.shape) < 0.05] = None
    return Table(rows, labels, ["age", "colour", "noise"])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_11_multiplexer_needs_nine_rules(seed):
    result = evolve_classifier(task := Multiplexer(11), 15, seed=seed)
    rows = np.array([*itertools.product([0, 1], repeat=11)])
    assert (result.best.predict(rows) == task.answers(rows)).all()
    assert (result.score, len(result.best.rules)) == (1, 9)
    assert result.best.rules[-1].condition.order == 0


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_woods1_policy_is_optimal(seed):
    maze = Maze.named("woods1")
    assert maze.mean_steps(evolve_classifier(maze, 25, seed=seed).best) == 1.6875


def test_complete_truth_table_is_fitted_exactly():
    assert evolve_classifier(Table(*Parity(4).cases), 20).score == 1


def test_monk_1_is_learnt_from_a_sample():
    rows = np.array([*itertools.product("abc", "abc", "ab", "abc", "abcd", "ab")], dtype=object)
    labels = ((rows[:, 0] == rows[:, 1]) | (rows[:, 4] == "a")).astype(int)
    training = np.random.default_rng(0).choice(432, 124, replace=False)
    best = evolve_classifier(Table(rows[training], labels[training]), 30).best
    assert (best.predict(rows) == labels).all() and len(best.rules) <= 5


def test_label_noise_adds_few_rules():
    rng = np.random.default_rng(0)
    rows = rng.random((1500, 4))
    truth = (rows[:, 0] > 0.3) & (rows[:, 1] < 0.6)
    labels = truth ^ (rng.random(1500) < 0.1)
    target = Behaviour(rows[:500], labels[:500])
    best = ps.evolve(ps.Classifier, target, generations=20, seed=1).best
    assert np.mean(best.predict(rows[500:]) == truth[500:]) > 0.96 and len(best.rules) <= 4


@pytest.mark.parametrize("task", [create_mixed_table(), Multiplexer(6), Maze.named("woods7")])
def test_bitset_score_matches_classifier_and_genomes_round_trip(task):
    search = pickle.loads(  # noqa: S301
        pickle.dumps(create_search(create_problem(ps.Classifier, Behaviour(task))))
    )
    rng = np.random.default_rng(1)
    genome = search.create_genome(rng)
    for _ in range(40):
        genome = search.mate(search.mutate(genome, rng), search.create_genome(rng), rng)
        genome = search.refine(genome, rng) if rng.random() < 0.5 else genome
        system = search.to_system(genome)
        assert search.cases.score_list(genome) == pytest.approx(task.score(system))
        assert search.from_json(json.loads(json.dumps(search.to_json(genome)))) == genome
        parsed = search.from_system(ps.parse(system.to_text()))
        assert search.cases.score_list(parsed) == search.cases.score_list(genome)


def test_run_is_reproducible_across_threads_and_resume(tmp_path):
    task, file = create_mixed_table(), tmp_path / "run.json"
    evolve_classifier(task, 7, checkpoint=file)
    resumed = evolve_classifier(create_mixed_table(), 13, checkpoint=file, workers=2)
    uninterrupted = evolve_classifier(task, 13)
    assert (resumed.front, resumed.history) == (uninterrupted.front, uninterrupted.history)
    with pytest.raises(ps.ProdsysError, match="differs in its target"):
        evolve_classifier(Multiplexer(6), 13, checkpoint=file)


def test_start_keeps_its_frozen_rule():
    start = ps.Classifier(["001### -> 1", "1##### -> 1"], actions=2, decision="first")
    result = evolve_classifier(Multiplexer(6), 15, start, frozen=[1])
    assert start.rules[1] in result.best.rules and result.score > Multiplexer(6).score(start)
    assert evolve_classifier(Multiplexer(6), 15, start).score == 1


def test_regression_fits_a_step_function():
    rows = np.linspace(0, 1, 50)[:, None]
    result = evolve_classifier(Table(rows, 1e6 + 0.5 + 1000 * (rows[:, 0] > 0.4)), 10)
    assert (result.score, len(result.best.rules)) == (pytest.approx(1), 1)


def test_custom_environment_is_supported():
    class Echo(Environment):
        perfect_score = 2

        def reset(self, episode):
            episode.observation[0] = 0

        def step(self, episode, action):
            episode.reward = float(action == episode.observation[0])
            episode.observation[0] = 1

    best = evolve_classifier(Echo(1, 2, max_steps=2), 2, population=4).best
    assert best.predict([0, 1]).tolist() == [0, 1]


@pytest.mark.parametrize("rows", [[[1.5]] * 4, [[0.1], [0.2], [0.3], [0.4]]])
def test_unpredictable_labels_give_the_default_rule(rows):
    labels = ["a", "a", "a", "b" if rows[0] == rows[1] else "a"]
    assert str(evolve_classifier(Table(rows, labels), 3).best.rules) == "any -> a"


def test_a_behaviour_needs_a_task():
    with pytest.raises(ps.ProdsysError, match="task must be an environment"):
        Behaviour(3)


def create_private_table(label_column, regression=False):
    rng = np.random.default_rng(0)
    columns = {
        "city": rng.choice(["Oslo", "Lima", "Pune"], 200),
        "doctor": rng.choice(["Dr Ames", "Dr Bell"], 200),
        "salary": rng.integers(1, 50, 200) + 77000,
    }
    labels = np.isin(columns[label_column], ["Oslo", "Dr Bell"]) + 0.5 * regression
    return Table(np.array([*columns.values()], object).T, labels, [*columns])


@pytest.mark.parametrize("regression", [False, True])
def test_result_stores_only_used_values_and_works_as_a_start(regression, tmp_path):
    task, path = create_private_table("city", regression), tmp_path / "best.rules"
    result = evolve_classifier(task, 20)
    result.best.save(path)
    assert task.score(ps.load(path)) == result.score == pytest.approx(1)
    for text in (path.read_text(), result.front[0].system.to_text()):
        assert "Dr " not in text and "770" not in text
    other_task = create_private_table("doctor", regression)
    assert evolve_classifier(other_task, 20, ps.load(path)).score == pytest.approx(1)
