import inspect
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.formats.presets import find_presets

PRESETS = [name for name, path in find_presets().items() if path.parent.name == "lsystem"]


@pytest.mark.parametrize("name", PRESETS)
def test_preset_renders_and_round_trips(name):
    system = ps.load(name)
    assert ps.parse(system.to_text()).settings == system.settings
    assert np.asarray(system.render(64, seed=1, workers=1).convert("L")).std() > 3


def test_algae_preset_derives_the_expected_words():
    assert [str(step.state) for step in ps.load("algae").trace(4)] == ["A", "B", "AA", "BB", "AAAA"]


def test_replace_updates_dependent_constants():
    system = ps.LSystem("F(a)F(b)", constants={"a": 1, "b": "2*a"}, angle=30, palette="red")
    changed = system.replace(constants={"a": 5})
    assert (changed.run(0), changed.angle, changed.style) == ("F(5)F(10)", 30, system.style)
    assert system.run(0) == "F(1)F(2)"


def test_summary_predicts_a_length_above_the_limit():
    facts = ps.LSystem("X", ["X -> F[X]X", "F -> FF"], steps=100).facts()
    assert facts["modules"] == f"{100 * 2**99 + 2**100 + 2 * (2**100 - 1):,}"


def test_summary_reports_a_failed_run():
    assert "division" in str(ps.LSystem("A(0)", ["A(x) -> A(1/x)"], steps=1).facts()["a run fails"])


def test_show_lists_inert_symbols_and_fire_counts(tmp_path, capsys):
    ps.LSystem("X", ["X -> F[X]X", "Q -> F"], steps=3).save(path := tmp_path / "a.rules")
    assert run_command(["show", str(path)]) == 0
    output = capsys.readouterr().out
    for expected in ("modules: 29", "draw nothing: X Q", " 7  X -> F[X]X", " 0  Q -> F"):
        assert expected in output
    assert ps.parse(output) == ps.load(path)


@pytest.mark.parametrize("name", ["plant", "meadow", "monopodial-tree", "signal-plant"])
def test_mutation_always_gives_a_valid_system(name):
    rng, system = np.random.default_rng(1), ps.load(name)
    texts = set()
    for iteration in range(120):
        index = rng.integers(len(system.rules))
        rules = system.rules.put(index, system.mutate_rule(system.rules[index], rng))
        system = system.with_rules(rules if iteration % 30 else rules.add(system.random_rule(rng)))
        texts.add(system.to_text())
    assert len(texts) > 80
    assert ps.parse(system.to_text()).run(2, seed=1) == system.run(2, seed=1)


@pytest.mark.parametrize("function", [ps.LSystem, ps.LSystem.render, ps.LSystem.replace])
def test_help_shows_every_keyword(function):
    parameters = inspect.signature(function).parameters
    assert {"palette", "camera", "tropism", "draws", "modules"} <= parameters.keys()
    assert "tropism : " in function.__doc__


def test_stored_format_1_file_opens_with_its_original_results():
    path = Path(__file__).parent / "stored" / "format-1.rules"
    system = ps.load(path)
    assert {*path.read_text().splitlines()[1:]} <= {*system.to_text().splitlines()}
    assert (
        system.run(seed=1)
        == 'F(15,2)"(0.5)[++Leaf]@F(7.5,2)"(0.5)[+Leaf]@F(3.75,2)"(0.5)[+Leaf]@Bud(1.875)'
    )
    assert system.geometry(seed=1).segments[-1, 1] == pytest.approx([0.0, 26.25, 0.0])


def test_default_line_symbols_follow_the_turtle():
    system = ps.LSystem("FGD")
    assert system.replace(turtle="fractint") == ps.LSystem("FGD", turtle="fractint")
    assert system.replace(draws="G").replace(angle=5).settings["draws"] == ("G",)


def test_setting_follows_the_constants_that_it_uses():
    system = ps.parse("constants: spread=80, n=3\nangle: spread/2\nsteps: n\naxiom: F")
    assert (system.angle, system.steps) == (40, 3)
    changed = ps.parse(system.to_text()).replace(constants={"spread": 90})
    assert (changed.angle, changed.steps) == (45, 3)
    assert system.replace(angle=10).replace(constants={"spread": 90}).angle == 10


def test_summary_prints_declared_names_and_an_unrepeated_recursion():
    rules = ["Flower(n) : n > 0 -> F Flower(n - 1)"]
    facts = ps.LSystem("Flower(3)", interpretation=rules, modules="Flower", steps=1).facts()
    assert facts["times fired"].endswith(f"1  {rules[0]}")
    assert "interpretation_depth" in facts["Flower is interpreted once"]
