import csv
from contextlib import nullcontext

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import UCS, XCS, Learner, draw_policy, experiment
from prodsys.cli.app import run_command
from prodsys.core import progress
from prodsys.environments import Maze, Multiplexer


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_curves_are_independent_of_the_worker_count_and_written_to_csv(tmp_path):
    task = Multiplexer(6)
    serial, parallel = (
        experiment([XCS(seed=s) for s in range(4)], task, 3000, points=6, csv="c.csv", workers=n)
        for n in (1, 2)
    )
    assert serial.runs == parallel.runs
    assert serial.learners[3].system == XCS(seed=3).learn(task, 3000).system
    assert serial.curves("trials")[0].tolist() == [500, 1000, 1500, 2000, 2500, 3000]
    low, mean, high = serial.band("error")
    assert mean[-1] < mean[0] / 2
    radius = 3.182 * serial.curves("error").std(axis=0, ddof=1) / 2  # t with 3 degrees of freedom
    assert (high - low) / 2 == pytest.approx(radius, rel=1e-3)
    rows = list(csv.DictReader((tmp_path / "c.csv").read_text().splitlines()))
    assert [float(row["score"]) for row in rows] == serial.curves("score").ravel().tolist()
    assert serial.plot((600, 200)).size == (600, 200)


def test_sweep_keeps_its_settings_apart(tmp_path):
    task = Multiplexer(6)
    learners = [XCS(seed=seed, population=size) for seed in range(2) for size in (20, 400)]
    result = experiment(learners, task, 2000, points=4, csv="c.csv")
    assert list(result.groups) == ["population=20", "population=400"]
    alone = experiment([XCS(seed=seed, population=400) for seed in range(2)], task, 2000, points=4)
    assert result.band("score").shape == (3, 2, 4)
    assert (result.band("score")[:, 1] == alone.band("score")).all()
    rows = list(csv.DictReader((tmp_path / "c.csv").read_text().splitlines()))
    assert [(row["group"], row["population"]) for row in rows[3:5]] == [
        ("population=20", "20"),
        ("population=400", "400"),
    ]
    pixels = set(map(tuple, np.asarray(result.plot()).reshape(-1, 3).tolist()))
    assert {(31, 119, 180), (255, 127, 14)} <= pixels  # one colour for each group


def test_classes_and_parts_form_groups_and_an_explicit_default_does_not():
    learners = [XCS(), XCS(crossover=1), UCS(), XCS(prediction="linear"), XCS.from_published()]
    groups = experiment(learners, Multiplexer(6), 10, points=1).groups
    assert [len(group.runs) for group in groups.values()] == [2, 1, 1, 1]


def test_optimal_fraction_counts_the_optimal_rules():
    task = Multiplexer(11)
    result = experiment([XCS(seed=1), UCS(seed=1)], task, 20_000, points=10)
    curves = result.curves("optimal")
    assert curves[0, 0] < 0.9
    assert curves[:, -1].tolist() == [1, 1]
    (agent,) = (short := experiment([XCS(seed=1)], task, 2000, points=1)).learners
    count = sum(rule.condition.pattern in task.optimal_conditions for rule in agent.system.rules)
    assert short.curves("optimal").item() == count / 32
    assert np.isnan(experiment([XCS()], Maze.named("woods1"), 5).curves("optimal")).all()


def test_policy_picture_marks_the_cells_that_never_reach_food():
    maze = Maze("OOOOO\nO..FO\nO.OOO\nOOOOO")
    pixels = np.asarray(draw_policy(maze, lambda rows: [2] * len(rows), (500, 400), margin=0))
    is_red = pixels[..., 0] > pixels[..., 1].astype(int) + 50
    assert (is_red[205, 105], is_red[105, 105]) == (True, False)


def test_learn_command_writes_a_loadable_model(capsys):
    assert run_command(["learn", "xcs", "mux11", "-o", "mux.rules"]) == 0
    output = capsys.readouterr()
    assert "100.00% correct" in output.out
    assert "seed: " in output.err
    assert Multiplexer(11).score(ps.load("mux.rules")) == 1


def test_learn_command_runs_several_seeds_and_resumes_the_best(tmp_path, capsys):
    options = "--trials 200 --runs 3 --seed 5 --set memory=1 --curves c.csv --policy p.png"
    assert run_command(["learn", "XCS", "woods101", "-o", "a.rules", *options.split()]) == 0
    assert capsys.readouterr().out.count("truncated at 50 steps") == 3
    assert len((tmp_path / "c.csv").read_text().splitlines()) == 1 + 3 * 50
    assert run_command(["learn", "a.rules", "woods101", "-o", "b.rules", "--trials", "100"]) == 0
    seed = Learner.load("a.rules").seed
    assert ps.load("b.rules") == XCS(seed=seed, memory=1).learn(Maze.named("woods101"), 300).system


def test_keyboard_interrupt_saves_a_resumable_learner(monkeypatch):
    class InterruptingListener(progress.Listener):
        def track_task(self, description, total):
            return nullcontext(self.interrupt if total else lambda *report: None)

        def interrupt(self, amount, status):
            raise KeyboardInterrupt

    monkeypatch.setattr("prodsys.cli.app.TerminalListener", InterruptingListener)
    assert run_command(["learn", "xcs", "mux20", "-o", "m.rules", "--seed", "1"]) == 130
    agent, task = Learner.load("m.rules"), Multiplexer(20)
    assert 0 < agent.trials < 3000
    assert agent.learn(task, 3000 - agent.trials).system == XCS(seed=1).learn(task, 3000).system


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("xsc mux6 -o m.rules", "unknown learner"),
        ("xcs mux12 -o m.rules", "a multiplexer has 3, 6, 11"),
        ("xcs mux6 -o m.png", "must end in .rules"),
        ("xcs mux6 -o m.rules --set population", "NAME=VALUE"),
        ("xcs mux6 -o m.rules --set populaton=9", "did you mean 'population'"),
        ("xcs mux6 -o m.rules --policy p.png", "draws a maze"),
        ("xcs mux6 -o m.rules --runs 0", "runs must be at least 1"),
        ("xcs absent.txt -o m.rules", "cannot read absent.txt"),
        ("m.rules mux6 -o m.rules", "also uses it"),
    ],
)
def test_invalid_arguments_print_an_error_and_write_no_file(arguments, message, capsys, tmp_path):
    assert run_command(["learn", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
