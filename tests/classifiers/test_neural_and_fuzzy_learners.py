"""The neural and fuzzy learners of docs/soft-rules.md."""

import inspect
import pickle

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import ELF, XCS, FuzzyLCS, Learner, Networks, NeuralLCS
from prodsys.cli.app import run_command
from prodsys.environments import Cart, Frog, Input, Maze, Multiplexer, Table

ROWS = np.random.default_rng(0).uniform((0, 500), (1, 900), (300, 2))
SURFACE = Table(ROWS, ROWS[:, 0] * ROWS[:, 1])
HALVES = Table(ROWS, 400 * ROWS[:, 0] + 500 > ROWS[:, 1])

CASES = {
    "neural": (lambda seed: NeuralLCS(seed=seed, sharing=2), Multiplexer(11)),
    "networks": (lambda seed: XCS(seed=seed, condition=Networks(3), population=60), HALVES),
    "fuzzy": (lambda seed: FuzzyLCS(seed=seed, sets=4, population=60), SURFACE),
    "elf": (lambda seed: ELF(seed=seed, sets="left mid right", population=20), Cart()),
}


@pytest.mark.parametrize("name", CASES)
def test_saved_learner_resumes_exactly(name, tmp_path):
    create, task = CASES[name]
    agent = create(1).learn(task, 3000)
    create(1).learn(task, 1234).save(tmp_path / "part.rules")
    assert Learner.load(tmp_path / "part.rules").learn(task, 1766).system == agent.system
    assert create(2).learn(task, 3000).system != agent.system
    assert ps.parse(agent.system.to_text()) == agent.system
    assert agent.size <= agent.settings.population
    assert task.score(pickle.loads(pickle.dumps(agent))) == task.score(agent)  # noqa: S301
    assert "match set" in str(agent.trace(task)[0])


@pytest.mark.parametrize("name", CASES)
def test_exported_system_predicts_as_engine(name):
    create, task = CASES[name]
    agent, rows = create(1).learn(task, 3000), task.sample(200, seed=5)
    outputs = np.empty(len(rows))
    agent.engine.predict(rows, np.zeros(len(rows), dtype=np.int64), outputs)
    is_covered = ~np.isnan(outputs)
    assert is_covered.mean() > 0.9
    assert agent.system.predict(rows)[is_covered] == pytest.approx(outputs[is_covered])


def test_fuzzy_lcs_fits_inputs_of_different_scales():
    assert SURFACE.score(FuzzyLCS(seed=1).learn(SURFACE, 30_000)) > 0.97


def test_fuzzy_lcs_accepts_missing_values_and_constant_columns():
    rows = np.column_stack([ROWS[:, 0], np.where(ROWS[:, 1] > 800, np.nan, 7)])
    table = Table(rows, ROWS[:, 0])
    assert table.score(FuzzyLCS(seed=1).learn(table, 20_000)) > 0.9


def test_elf_learns_through_act_and_reward():
    agent, rng = ELF(seed=1, sets=3).start([Input("x")], ()), np.random.default_rng(1)
    for x in rng.random(2000):
        agent.reward(-abs(agent.act([x]) - (1 - x)))
    assert Frog().score(agent) > 0.99


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: NeuralLCS(shareing=1), "did you mean 'sharing'"),
        (lambda: NeuralLCS(sharing=-1), "at least 0"),
        (lambda: NeuralLCS(population=10**5).learn(Multiplexer(6)), "at most 2,000"),
        (lambda: NeuralLCS().learn(Maze.named("maze4")), "two classes"),
        (lambda: NeuralLCS().learn(HALVES), "bits"),
        (lambda: NeuralLCS().learn(Multiplexer(6), 1).act([0] * 6), "answers"),
        (lambda: Networks(0), "at least 1"),
        (lambda: XCS(condition="networks").learn(Table([["a"], ["b"]], [0, 1])), "needs numbers"),
        (lambda: ELF(memory=1), "unknown setting"),
        (lambda: ELF(sets=1), "at least 2"),
        (lambda: ELF(sets=["a", "A"]), "distinct"),
        (lambda: ELF(output=(1, 0)), "upper bound"),
        (lambda: ELF().learn(HALVES), "discrete actions"),
        (lambda: FuzzyLCS().learn(Cart()), "ELF learns from rewards"),
    ],
)
def test_invalid_arguments_name_the_cause(create, message):
    with pytest.raises(ps.ProdsysError, match=message):
        create()


def test_duplicate_hidden_unit_raises():
    text = NeuralLCS(seed=1).learn(Multiplexer(6), 10).system.to_text()
    with pytest.raises(ps.ProdsysError, match="numerosity=1"):
        NeuralLCS.from_system(ps.parse(text.replace("numerosity=1", "numerosity=2", 1)))


def test_command_trains_and_resumes(tmp_path):
    first, second = str(tmp_path / "a.rules"), str(tmp_path / "b.rules")
    assert run_command(["learn", "elf", "cart", "-o", first, "--trials=50", "--set=sets=3"]) == 0
    assert run_command(["learn", first, "cart", "-o", second, "--trials=50"]) == 0
    assert ELF.load(second).trials == 100
    assert len(ps.load(second).sets) == 3


@pytest.mark.parametrize(
    ("learner_class", "accepted", "fixed"),
    [
        (NeuralLCS, "sharing", "discount"),
        (FuzzyLCS, "sets", "memory"),
        (ELF, "output", "crossover"),
    ],
)
def test_signature_lists_only_accepted_settings(learner_class, accepted, fixed):
    parameters = inspect.signature(learner_class).parameters
    assert accepted in parameters
    assert fixed not in parameters
    assert "condition" not in parameters


def test_rejected_task_does_not_fix_the_output_range():
    agent = FuzzyLCS(seed=1)
    with pytest.raises(ps.ProdsysError):
        agent.learn(HALVES)
    assert agent.learn(SURFACE, 1).system.output[1] == SURFACE.labels.max()
