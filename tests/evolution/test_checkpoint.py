"""Writing, resuming and rejecting checkpoints."""

import pytest

import prodsys as ps
from prodsys.evolution import GridArchive
from tests.evolution.spelling import START, create_fitness, run_evolution, summarize_result


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.mark.parametrize("generations", [1, 5, 7])
def test_larger_budget_extends_a_run(path, generations):
    first = summarize_result(run_evolution(generations=generations, checkpoint=path))
    assert summarize_result(run_evolution(generations=generations, checkpoint=path)) == first
    extended = run_evolution(generations=11, checkpoint=path, seed=None)
    assert summarize_result(extended) == summarize_result(run_evolution(generations=11))


def test_checkpoint_is_written_after_the_first_generation(path):
    result = run_evolution(generations=5, checkpoint=path, callback=lambda _: path.exists())
    assert result.generations == 1


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"seed": 2}, "seed"),
        ({"fitness": lambda system: 1}, "target"),
        ({"fitness": create_fitness("uuuuuu")}, "target"),
        ({"start": START.with_rules(["a -> v"])}, "start"),
        ({"start": [START, START.with_rules(["a -> v"])]}, "other_starts"),
        ({"frozen": [0]}, "frozen"),
        ({"islands": 2}, "islands"),
        ({"refine": None}, "refine"),
        ({"crossover_probability": 0.9}, "crossover_probability"),
        ({"archive": GridArchive({"rules": (lambda s: len(s.rules), 0, 8)})}, "archive"),
    ],
)
def test_mismatched_checkpoint_is_rejected_and_unchanged(path, change, name):
    run_evolution(generations=2, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ps.ProdsysError, match=rf"run.json: .* differs in its {name} "):
        run_evolution(generations=4, checkpoint=path, **change)
    assert path.read_bytes() == content


def test_omitting_an_optional_setting_is_a_mismatch(path):
    run_evolution(generations=2, checkpoint=path, crossover_probability=0.9)
    with pytest.raises(ps.ProdsysError, match="differs in its crossover_probability"):
        run_evolution(generations=4, checkpoint=path)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda text: text[:500],
        lambda text: "my notes",
        lambda text: "[" * 100_000,
        lambda text: text.replace('checkpoint": 1', 'checkpoint": 2'),
        lambda text: text.replace('"front": [', '"front": [3, '),
        lambda text: text.replace("[[3.0]", "[[NaN]"),
    ],
)
def test_corrupt_checkpoint_is_rejected_and_unchanged(path, corrupt):
    run_evolution(generations=1, checkpoint=path)
    path.write_text(text := corrupt(path.read_text()))
    with pytest.raises(ps.ProdsysError, match=r"checkpoint .*run.json: "):
        run_evolution(generations=2, checkpoint=path)
    assert path.read_text() == text
