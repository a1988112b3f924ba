"""The logic of Breed, Evolve and Learn, and the code that they offer, without a browser."""

import runpy
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import prodsys as ps
from prodsys.studio import breeding, evolving, learning, runs, storage


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PRODSYS_STUDIO", str(tmp_path / "studio"))
    monkeypatch.chdir(tmp_path)


def run_script(code):
    Path("script.py").write_text(code)
    runpy.run_path("script.py")


def execute_run(function, snapshot):
    run = runs.Run("tab", function, snapshot)
    run.future.result(timeout=600)
    assert run.snapshot["error"] is None
    return run.snapshot


@pytest.mark.parametrize("kind, name", [("lsystem", "plant"), ("ifs", "fern"), ("ifs", None)])
def test_the_script_of_a_generation_saves_its_variants(kind, name):
    parents = [ps.load(name).mutate(seed).to_text() for seed in range(2)] if name else []
    generation = breeding.create_generation("name", kind, parents, 0.4, seed=7)
    generation["variants"][:4] = [
        breeding.create_variant(generation, index)[0] for index in range(4)
    ]
    run_script(breeding.format_script(generation))
    saved = [Path(f"variant-{number}.rules").read_text() for number in range(1, 5)]
    assert saved == [variant["text"] for variant in generation["variants"][:4]]
    assert len(set(saved)) == 4


def test_pruning_bounds_the_history_and_keeps_favourites():
    generations = []
    for seed in range(105):
        generation = breeding.create_generation("name", "ifs", [], 0.4, seed)
        previous = len(generations) - 1 if generations else None
        generation.update(previous=previous, variants=[{"text": ""}] * 12, selected=[2])
        generations.append(generation)
        breeding.prune_generations(generations)
    assert [generation["seed"] for generation in generations] == [*range(5, 105)]
    assert [generation["previous"] for generation in generations] == [None, *range(99)]
    assert [index for index, variant in enumerate(generations[0]["variants"]) if variant] == [2]
    assert all(generations[-3]["variants"])


def test_an_oversized_parent_is_refused():
    with pytest.raises(ps.LimitError, match="200,001 characters"):
        breeding.create_generation("mesh", "lsystem", ["F" * 200_001], 0.4, seed=1)


def test_other_kinds_do_not_breed():
    with pytest.raises(ps.ProdsysError, match="julia is of kind escape"):
        breeding.create_generation("julia", "escape", [], 0.4, seed=1)


def test_a_continued_training_equals_its_python():
    settings = {"task": "woods1", "learner": "XCS", "trials": 3, "seed": 5}
    snapshot = execute_run(learning.run_learning, execute_run(learning.run_learning, settings))
    assert [trials for trials, _ in snapshot["curve"]] == [1, 2, 3, 4, 5, 6]
    run_script(learning.format_code(snapshot)["Python"])
    assert ps.load("model.rules") == ps.parse(snapshot["model"])


def test_the_model_of_a_table_equals_its_command_and_its_python():
    path = learning.store_sample_table()
    options = {"ignore": ["age"], "categorical": [], "decimal": None}
    settings = {"path": str(path), "label": "granted", "compact": True, "csv_options": options}
    snapshot = execute_run(learning.run_learning, settings | {"seed": 2})
    assert snapshot["curve"][-1][0] == 480
    assert learning.compute_match_set(snapshot["model"], [80_000, "rents"])[0] == "yes"
    command = shlex.split(learning.format_code(snapshot)["Command"])
    subprocess.run([sys.executable, "-m", *command], cwd=path.parent, check=True)
    assert ps.load(path.parent / "model.rules") == ps.parse(snapshot["model"])
    shutil.copy(path, ".")
    run_script(learning.format_code(snapshot)["Python"])
    assert ps.load("model.rules") == ps.parse(snapshot["model"])


@pytest.mark.parametrize("bit, condition", [(0, "otherwise"), (1, "1#")])
def test_the_match_set_of_a_decision_list_has_its_default_only_without_a_match(bit, condition):
    model = ps.Classifier(["1# -> 1"], decision="first", default=0)
    prediction, count, rules = learning.compute_match_set(model.to_text(), [bit, 0])
    assert (prediction, count, [rule["condition"] for rule in rules]) == (bit, bit, [condition])


def test_the_header_of_a_table_is_read_in_the_chosen_encoding():
    (path := Path("ages.csv")).write_bytes("возраст;класс\n1;а\n2;б\n".encode("cp1251"))
    assert learning.read_column_names(path, "cp1251") == ["возраст", "класс"]


def test_an_error_in_a_table_names_fields_instead_of_options():
    lines = ["size,label", *(f"{index},a" for index in range(40)), "1.2.3,b"]
    (path,) = storage.store_files({"sizes.csv": "\n".join(lines).encode()})
    run = runs.Run(
        "tab", learning.run_learning, {"path": str(path), "label": "label", "csv_options": {}}
    )
    run.future.result(timeout=600)
    assert "“Categorical columns” or “Columns to ignore”" in run.snapshot["error"]


def test_a_stopped_evolution_continues_from_its_checkpoint():
    def stop_after_one_generation(run):
        publish = run.publish

        def publish_and_stop(**changes):
            publish(**changes)
            if "curve" in changes:
                run.stop_event.set()

        run.publish = publish_and_stop
        return evolving.run_evolution(run)

    settings = evolving.create_settings(str(evolving.store_sample("sierpinski")), "ifs", 600)
    first = execute_run(stop_after_one_generation, settings)
    assert ps.parse(first["front"][0]["text"]).kind == "ifs"
    second = execute_run(stop_after_one_generation, first)
    assert second["curve"][-1][1] == second["front"][0]["score"]
    assert [number for number, _ in second["curve"]] == [1, 2][: 1 + first["can_continue"]]


def test_an_unfinished_run_keeps_its_last_snapshot():
    has_published = threading.Event()

    def publish_and_wait(run):
        run.publish(front=["best"])
        has_published.set()
        run.stop_event.wait()
        raise ps.ProdsysError("no result")

    run = runs.Run("tab", publish_and_wait, {})
    has_published.wait()
    assert runs.read_snapshot(run.id)["status"] == "Copied from a run in another tab"
    run.stop_event.set()
    run.future.result(timeout=600)
    snapshot = runs.read_snapshot(run.id)
    assert (snapshot["front"], snapshot["error"]) == (["best"], "no result")
