"""FuzzySystem: inference, notation and evolution."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import FuzzySystem
from prodsys.cli.app import run_command
from prodsys.environments import Frog, Input

FAN_RULES = """kind: fuzzy
sets: cold, mild, hot
output: 0, 100
heat is cold -> cold
heat in {mild, hot} & damp is hot -> {mild, hot} : 2
[inputs]
heat in [10, 30]
damp in [0, 1]
"""


def test_inference_matches_manual_calculation():
    # At (12.5, 1) the degrees are 0.75 and 0.25, and the results 0 and 75.
    rows = [[12.5, 1], [-40, 0], [99, 1], [30, 0]]
    assert ps.parse(FAN_RULES).predict(rows) == pytest.approx([0.5 * 75 / 1.25, 0, 75, 50])


def test_command_predicts(tmp_path, capsys):
    (tmp_path / "fan.rules").write_text(FAN_RULES)
    (tmp_path / "days.csv").write_text("damp,heat\n1,30\n0,10\n")
    assert run_command(["predict", str(tmp_path / "fan.rules"), str(tmp_path / "days.csv")]) == 0
    assert capsys.readouterr().out.split() == ["prediction", "75.0", "0.0"]


def test_compiled_prediction_equals_reference_step():
    rng = np.random.default_rng(1)
    inputs = [Input("a", -3, 4, gaps=True), Input("b"), Input("c", 2, 2)]
    for sets in (2, 5, 31):
        empty = FuzzySystem([], inputs, sets=sets, output=(-2, 9))
        masks = rng.integers(2**sets, size=(12, 4)) * (rng.random((12, 4)) < 0.6)
        system = empty.with_rules(
            f"{empty.sets.decode_condition(condition, empty.inputs)} -> "
            f"{empty.sets.decode_union(result or 1)} : {weight}"
            for weight, (result, *condition) in enumerate(masks.tolist())
        )
        rows = rng.uniform((-4, -0.2, 1), (5, 1.2, 3), (30, 3))
        rows[:4, 0] = np.nan
        assert system.predict(rows) == pytest.approx([system.run(start=row) for row in rows])
        assert ps.parse(system.to_text()) == system


def test_alternative_notations_parse_equally():
    text = FAN_RULES.replace("is cold -> cold", "IS Cold → COLD").replace(" & ", " and ")
    assert ps.parse(text.replace("-> {mild, hot}", "-> hot, mild")) == ps.parse(FAN_RULES)


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("is cold", "is colt", "line 4.*did you mean 'cold'"),
        ("heat is", "heap is", "did you mean 'heat'"),
        ("is cold", "< 12", "must have the form"),
        ("damp is", "heat is", "tested twice"),
        ("0, 100", "100", "two numbers"),
        ("damp in [0, 1]", "damp in {wet, dry}", "must be numeric"),
    ],
)
def test_invalid_text_names_the_cause(original, replacement, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(FAN_RULES.replace(original, replacement))


def test_system_evolves_toward_behaviour_target():
    start = FuzzySystem(["any -> low"], Frog().inputs, sets=2)
    best = ps.evolve(start, ps.targets.Behaviour(Frog()), generations=8, seed=1, workers=1).best
    assert Frog().score(best) > 0.9 > Frog().score(start)
