"""Checkpoints that a release wrote must open in every later one. Never write these files again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers.pruning import prune_inputs
from prodsys.environments import Maze, Multiplexer
from prodsys.evolution.ifs import mask_pyramid
from prodsys.evolution.pittsburgh.search import ListSearch

STORED = Path(__file__).parent / "stored"

Y, X = np.mgrid[:64, :64]
GASKET = np.pad((X & Y) == 0, 4)
FORK = np.pad(np.where(Y < 32, abs(X - 32) == 32 - Y, X == 32), 4)
ROWS = np.column_stack([np.arange(60) % 7, np.arange(60) / 4])


def four_maps(system):  # stored/function.json identifies the function by this name
    return -abs(len(system.rules) - 4)


PROBLEMS = {
    "function": lambda: (ps.IFS, four_maps),
    "mask": lambda: (ps.IFS, ps.targets.Image(GASKET)),
    "density": lambda: (ps.IFS, ps.targets.Density(GASKET)),
    "drawing": lambda: (ps.LSystem, ps.targets.Image(FORK)),
    "words": lambda: (ps.LSystem, ps.targets.Words([["a", "ab", "abb"], ["a", "ba", "bab"]])),
    "traits": lambda: (
        ps.LSystem("X", ["X -> F[+X]X", "F -> FF"], angle=25, steps=3),
        ps.targets.Traits("light", "height"),
    ),
    "multiplexer": lambda: (ps.Classifier, ps.targets.Behaviour(Multiplexer(6))),
    "maze": lambda: (ps.Classifier, ps.targets.Behaviour(Maze.named("woods1"))),
    "table": lambda: (ps.Classifier, ps.targets.Behaviour(ROWS, ["a"] * 25 + ["b"] * 35)),
    "numbers": lambda: (ps.Classifier, ps.targets.Behaviour(ROWS, ROWS[:, 1] / 3)),
}


def resume_stored_run(name, directory, generations=1, edit=str):
    """Return the content of a stored one-generation run, and the result of resuming it."""
    path = Path(shutil.copy(STORED / f"{name}.json", directory))
    stored = json.loads(path.read_text())
    path.write_text(edit(path.read_text()))
    return stored, ps.evolve(*PROBLEMS[name](), generations=generations, checkpoint=path, workers=1)


@pytest.mark.parametrize("name", PROBLEMS)
def test_stored_run_resumes(name, tmp_path):
    stored, result = resume_stored_run(name, tmp_path, generations=2)
    assert (result.seed, result.generations) == (7, 2)
    assert result.history[0]["evaluations"] == stored["history"][0][1] < result.evaluations
    expected = ps.parse(stored["best"])
    is_table = name in ("table", "numbers")  # the results omit the ranges of unused columns
    assert result.improvements[0] == (1, prune_inputs(expected) if is_table else expected)


def test_changed_default_sizes_are_not_a_mismatch(tmp_path, monkeypatch):
    monkeypatch.setattr(ListSearch, "island_count", 5)
    monkeypatch.setattr(ListSearch, "population_size", 31)
    assert resume_stored_run("maze", tmp_path, generations=2)[1].generations == 2


def test_start_is_compared_as_a_system(tmp_path):
    def reformat_start(text):
        assert "angle: 25\\n" in text
        return text.replace("angle: 25\\n", "angle:  25.0\\n", 1)

    assert resume_stored_run("traits", tmp_path, edit=reformat_start)[1].seed == 7


def test_maps_are_converted_to_a_changed_search_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(mask_pyramid, "_NORMALIZED_SIDE", 200)
    stored, result = resume_stored_run("mask", tmp_path)
    assert result.improvements[0][1].maps == pytest.approx(ps.parse(stored["best"]).maps, abs=1e-5)


def test_changed_fitness_function_reevaluates_the_individuals(tmp_path, monkeypatch):
    score = ListSearch.evaluate_fitness
    monkeypatch.setattr(ListSearch, "evaluate_fitness", lambda *arguments: score(*arguments) - 5)
    assert resume_stored_run("multiplexer", tmp_path, generations=2)[1].history[1]["best"] < 0
