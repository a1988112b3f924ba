"""Tree conditions, code fragments, GCS and FOXCS: the learners of docs/more-classifiers.md."""

import pickle
import random

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import FOXCS, GCS, XCS, Fragments, Learner, Spans, Trees, fragments_of
from prodsys.classifiers.genetic_programming.operators import TreeOperators
from prodsys.cli.app import run_command
from prodsys.environments import Blocks, Frog, Multiplexer, Table

ROWS = np.random.default_rng(0).random((200, 3)) * [1, 10, -5]
CASES = {
    "logic": (XCS, {"condition": Trees(["||"], max_nodes=9)}, Multiplexer),
    "numbers": (XCS, {"condition": "trees"}, lambda: Table(ROWS, ROWS[:, 0] * ROWS[:, 1] > 2)),
    "fragments": (XCS, {"condition": Fragments(["x0 && !x1", "x2"])}, Multiplexer),
    "no fragments": (XCS, {"condition": "fragments"}, Multiplexer),
    "spans": (GCS, {"action": Spans(-1, 2)}, Frog),
    "relational": (FOXCS, {"variables": 4}, lambda: Blocks(4, "on")),
}


@pytest.fixture(params=CASES)
def case(request):
    learner_class, options, task = CASES[request.param]
    return lambda seed=1: learner_class(seed=seed, population=120, **options), task()


def test_saved_or_pickled_learner_resumes_exactly(case, tmp_path):
    create_agent, task = case
    agent = create_agent().learn(task, 200)
    agent.save(tmp_path / "a.rules")
    assert ps.load(tmp_path / "a.rules") == agent.system
    copies = Learner.load(tmp_path / "a.rules"), pickle.loads(pickle.dumps(agent))  # noqa: S301
    expected = create_agent().learn(task, 400).system
    assert all(copy.learn(task, 200).system == expected for copy in (agent, *copies))
    assert create_agent(2).learn(task, 400).system != expected
    assert sum(rule.attributes["numerosity"] for rule in expected.rules) <= 120


def test_system_predicts_as_learner_and_reference_step(case):
    create_agent, task = case
    agent, rows = create_agent().learn(task, 600), task.sample(200, 3)
    system, names = agent.system, np.array(list(task.inputs.positions))
    assert agent.predict(rows).tolist() == pytest.approx(system.predict(rows).tolist())
    starts = [names[row > 0] if system.kind == "relational" else row for row in rows[:8]]
    expected = [system.run(start=start) for start in starts]
    assert system.predict(rows[:8]).tolist() == pytest.approx(expected)


def test_trees_respect_operators_size_and_global_generator():
    state = random.getstate()
    agent = XCS(seed=1, condition=Trees("!", 8), population=200).learn(Multiplexer(), 500)
    for rule in agent.system.rules:
        text = str(rule.condition)
        node_count = text.count("x") + text.count("!") + text.replace("&&", "&").count("&")
        assert "|" not in text
        assert node_count <= 8
    assert random.getstate() == state


def test_interrupt_inside_deap_leaves_loadable_learner(monkeypatch):
    def interrupt_randomly(*arguments):
        if next(samples) < 0.3:
            raise KeyboardInterrupt

    samples = iter(np.random.default_rng(0).random(1000))
    agent = XCS(seed=1, condition=Trees(), population=40).learn(Multiplexer(), 200)
    monkeypatch.setattr(TreeOperators, "mutate_tree", interrupt_randomly)
    for _ in range(8):
        with pytest.raises(KeyboardInterrupt):
            agent.learn(Multiplexer(), 1000)
        assert XCS.from_system(agent.system).trials == agent.trials


def load_with_added_rule(condition_part, condition):
    text = XCS(seed=1, condition=condition_part).learn(Multiplexer(), 5).system.to_text()
    rule = f"{condition} -> 1 with prediction=1"
    return XCS.from_system(ps.parse(text.replace("\n\n[learner]", f"\n{rule}\n[learner]")))


def test_tree_that_parses_as_clauses_round_trips():
    agent = XCS(seed=1, condition=Trees()).learn(Table(ROWS, ROWS[:, 0] > 0.5), 5)
    rule = "x0 < 0.5 && x2 < -1 -> 1 with prediction=1"
    text = agent.system.to_text().replace("\n\n[inputs]", f"\n{rule}\n[inputs]")
    system = XCS.from_system(ps.parse(text)).system
    assert "x0 < 0.5 & x2 < -1 -> 1" in system.to_text()
    assert ps.parse(system.to_text()) == system


def test_default_action_is_range_midpoint():
    agent, rows = GCS(seed=1, action=Spans(2, 3)).learn(Frog(), 1), np.linspace(0, 1, 20)
    actions = agent.predict(rows)
    assert 2.5 in actions
    assert actions.min() >= 2
    assert actions.max() <= 3
    assert actions.tolist() == agent.system.predict(rows).tolist()


def test_user_added_tree_is_loaded():
    agent = load_with_added_rule(Trees(), "!x0 && !x1 && x2")
    assert "!x0 && !x1 && x2 -> 1" in agent.system.to_text()


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: Trees(["xor"]), "unknown operator"),
        (lambda: Trees(max_nodes=500), "max_nodes"),
        (lambda: XCS(condition=Trees("+")).learn(Multiplexer(), 1), "over bits"),
        (lambda: XCS(condition=Trees()).learn(Table([["a"], ["b"]], [0, 1]), 1), "input 'x0'"),
        (lambda: load_with_added_rule(Trees(), "x0 + x1"), "mixes truth values"),
        (lambda: load_with_added_rule(Trees(), "sin(x0)"), "a tree may contain"),
        (lambda: load_with_added_rule(Fragments(), "x0 || x1"), "edited"),
        (lambda: XCS(condition=Fragments(["x9"])).learn(Multiplexer(), 1), "x9"),
        (lambda: XCS(condition=Fragments()).learn(Multiplexer(real=True), 1), "bits"),
        (lambda: fragments_of(XCS().learn(Multiplexer(), 1)), "Fragments"),
        (lambda: Spans(1, 1), "below high"),
        (lambda: GCS().learn(Multiplexer(), 1), "is a number"),
        (lambda: GCS(prediction="constant").learn(Frog(), 1), "prediction=Planes"),
        (lambda: FOXCS().learn(Multiplexer(), 1), "not a fact"),
        (lambda: FOXCS(variables=5).learn(Blocks(4), 1), "variables must be at most 4"),
        (lambda: FOXCS(variables=5).learn(Blocks(5), 1), "at most 63"),
        (lambda: FOXCS(condition="ternary").learn(Blocks(4), 1), "condition=Literals"),
    ],
)
def test_invalid_arguments_name_the_cause(create, message):
    with pytest.raises(ps.ProdsysError, match=message):
        create()


@pytest.mark.parametrize(
    "arguments",
    ["gcs frog", "foxcs coached-on4 --set discount=0", "xcs mux6 --set condition=trees"],
)
def test_command_trains_and_resumes(arguments, tmp_path):
    first, second = str(tmp_path / "a.rules"), str(tmp_path / "b.rules")
    learner, task, *options = [*arguments.split(), "--trials=20", "--seed=1"]
    assert run_command(["learn", learner, task, *options, "-o", first]) == 0
    assert run_command(["learn", first, task, "--trials=20", "-o", second]) == 0
    assert Learner.load(second).trials == 40


@pytest.mark.parametrize("seed", range(4))
def test_trees_are_robust_to_an_outlier(seed):
    rows = np.random.default_rng(seed).random((1000, 2))
    rows[0] = 1e4
    table = Table(rows, (rows > 0.5).all(axis=1))
    assert table.score(XCS(seed=seed, condition=Trees(), population=400).learn(table, 6000)) > 0.95
