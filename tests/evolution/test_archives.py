"""MAP-Elites, and DEAP's archives in `evolve`."""

import random

import numpy as np
import pytest
from deap import algorithms, tools

import prodsys as ps
from prodsys.environments import Multiplexer
from prodsys.evolution import GridArchive, toolbox
from tests.evolution.spelling import FITNESS, START, run_evolution


def create_counter(letter):
    return lambda system: system.run().count(letter)


def create_archive():
    return GridArchive({name: (create_counter(name), 0, 4) for name in "uv"}, bins=4)


def test_each_cell_holds_the_best_candidate_that_reached_it():
    expected = np.full((4, 4), np.nan)

    def record_score(system):
        cell = tuple(min(system.run().count(letter), 3) for letter in "uv")
        expected[cell] = np.fmax(expected[cell], FITNESS(system))
        return FITNESS(system)

    snapshots, archive = [], create_archive()
    result = run_evolution(
        record_score,
        generations=40,
        archive=archive,
        callback=lambda _: snapshots.append(expected.copy()),
    )
    assert result.archive is archive and archive.coverage == len(archive) / 16 >= 15 / 16
    np.testing.assert_array_equal(archive.scores, snapshots[-1])
    for cell, (system, score, descriptors) in archive.elites.items():
        assert descriptors == {letter: system.run().count(letter) for letter in "uv"}
        assert cell == tuple(min(value, 3) for value in descriptors.values())
        assert score == FITNESS(system)


@pytest.mark.parametrize("generations", [5, 7, 12])
def test_archive_is_the_same_on_threads_and_after_a_resume(tmp_path, generations):
    options = {"checkpoint": tmp_path / "run.json", "archive": create_archive()}
    run_evolution(generations=generations, **options)
    resumed = run_evolution(generations=12, workers=2, **options).archive
    assert resumed.elites == run_evolution(generations=12, archive=create_archive()).archive.elites


def test_elites_have_the_target_score_when_the_search_uses_a_surrogate():
    target = ps.targets.Behaviour(Multiplexer(6))
    archive = GridArchive({"rules": (lambda system: len(system.rules), 1, 9)})
    result = run_evolution(target, ps.Classifier, generations=4, archive=archive)
    assert result.stopped_by == "generations" and len(archive) > 3
    assert all(elite.score == target(elite.system) for elite in archive.elites.values())


def test_grid_archive_is_a_deap_hall_of_fame():
    random.seed(1)
    deap_toolbox, archive = toolbox(START, FITNESS, seed=1), create_archive()
    algorithms.eaSimple(
        deap_toolbox.population(n=30), deap_toolbox, 0.5, 0.5, 10, halloffame=archive, verbose=False
    )
    assert len(archive) > 4
    assert all(elite.score == FITNESS(elite.system) for elite in archive.elites.values())


def test_deap_archives_receive_all_offspring():
    hall_of_fame = run_evolution(generations=25, archive=tools.HallOfFame(5)).archive
    assert hall_of_fame[0].system.run() == "zyxwef"
    assert len({member.system for member in hall_of_fame}) == 5
    result = run_evolution(
        lambda s: (s.run().count("u"), s.run().count("v")),
        generations=6,
        archive=tools.ParetoFront(),
    )
    best_objectives = tuple(np.max([member.score for member in result.archive], axis=0))
    assert best_objectives == result.history[-1]["best"]


@pytest.mark.parametrize("letters", ["u", "uv", "uvw"])
def test_plot_shows_a_thumbnail_and_the_best_score_per_cell(tmp_path, letters):
    archive = GridArchive({name: (create_counter(name), 0, 3) for name in letters}, bins=3)
    run_evolution(generations=6, archive=archive)
    axes = archive.plot(tmp_path / "grid.png").axes[0]
    expected = np.fmax.reduce(archive.scores.reshape(3, 3 if letters[1:] else 1, -1), axis=2)
    np.testing.assert_array_equal(axes.collections[0].get_array().filled(np.nan), expected.T)
    assert len(axes.images) == np.isfinite(expected).sum() and axes.get_xlabel() == "u"
    assert all(image.zorder > axes.collections[0].zorder for image in axes.images)
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GridArchive([len]), "descriptors must be a dict"),
        (lambda: GridArchive({"a": len}), r"'a': it must be \(function, minimum, maximum\)"),
        (lambda: GridArchive({"a": (len, 2, 2)}), "minimum must be below maximum"),
        (lambda: GridArchive({"a": (len, 0, 1)}, bins=[2, 2]), "bins must have 1 value,"),
        (lambda: GridArchive({"a": (len, 0, 1)}, bins=10**9), "the grid needs"),
        (lambda: create_archive().plot(), "the archive is empty"),
        (lambda: run_evolution(archive=GridArchive({"a": (str, 0, 1)})), "descriptor 'a'"),
        (lambda: run_evolution(lambda s: (1, 2), archive=create_archive()), "one objective"),
        (lambda: run_evolution(archive=create_archive(), select=tools.selBest), "select cannot"),
    ],
)
def test_invalid_use_is_named(call, message):
    with pytest.raises(ps.ProdsysError, match=message):
        call()
