import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.classifiers.actions import Linear
from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.environments import Input, Inputs

MIXED = Inputs(
    [
        Input("age", 0, 90, gaps=True),
        Input("net pay", -5, 5),
        Input("hue", categories=("red", "dark blue", "1", "missing"), gaps=True),
    ]
)


def create_random_system(rng, inputs, actions, decision, memory=0):
    empty = ps.Classifier([], inputs, actions, decision=decision, memory=memory)
    rules = []
    for _ in range(rng.integers(12)):
        rule = empty.mutate_rule(empty.random_rule(rng), rng)
        slopes = [*rng.normal(size=2), 0] if inputs is MIXED else []
        payoff = [rng.integers(3), *slopes * rng.integers(2)]
        if not actions:
            rule = rule.replace(result=Linear(rng.normal(), (("age", rng.normal()),)))
        rules.append(rule.replace(weight=rng.integers(3), attributes={"prediction": (*payoff,)}))
    return empty.with_rules(rules)


def create_random_rows(rng, inputs, count=25):
    def sample_cell(feature):
        if feature.gaps and rng.random() < 0.2:
            return None
        if feature.categories:
            return str(rng.choice(feature.categories))
        return int(rng.integers(2)) if feature.bit else rng.uniform(feature.low, feature.high)

    return [[sample_cell(feature) for feature in inputs] for _ in range(count)]


@pytest.mark.parametrize("decision", ["vote", "first", "payoff"])
@pytest.mark.parametrize(
    ("inputs", "actions", "memory"),
    [
        (Inputs.from_spec(5), 3, 0),
        (Inputs.from_spec(3), 2, 2),
        (MIXED, ("no", 7, "7"), 0),
        (MIXED, (), 0),
    ],
    ids=["bits", "memory", "mixed", "numbers"],
)
def test_batch_inference_equals_the_reference_step_and_text_round_trips(
    inputs, actions, memory, decision
):
    rng = np.random.default_rng(1)
    for _ in range(8):
        system = create_random_system(rng, inputs, actions, decision, memory)
        rows = create_random_rows(rng, inputs)
        expected = [system.run(start=row) for row in rows]
        assert system.predict(rows).tolist() == (expected if actions else pytest.approx(expected))
        parsed = ps.parse(system.to_text())
        assert (parsed, parsed.rules, parsed.inputs) == (system, system.rules, system.inputs)
        assert parsed.predict(rows).tolist() == system.predict(rows).tolist()


@given(st.text(), st.text(min_size=1), st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_any_name_category_action_and_bound_round_trips(name, category, action, bound):
    inputs = [Input(name), Input(name + "!", categories=(category, category + ","))]
    clauses = Clauses([Clause(name, bound), Clause(name + "!", categories=frozenset([category]))])
    for system in (
        ps.Classifier([ps.Rule(clauses, action)], inputs, [action]),
        ps.Classifier([ps.Rule(clauses, Linear(bound, ((name, bound),)))], inputs, ()),
    ):
        parsed = ps.parse(system.to_text())
        assert (parsed.rules, parsed.inputs, parsed.actions) == (
            system.rules,
            system.inputs,
            system.actions,
        )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x > 1", [0, 0, 1, 0]),
        ("x>=1", [0, 1, 1, 0]),
        ("x = 1", [0, 1, 0, 0]),
        ("0 < x <= 2 AND y < 2", [0, 1, 0, 0]),
        ("x in [0, 1] or missing", [1, 1, 0, 1]),
        ("x is missing", [0, 0, 0, 1]),
        ("x is not missing", [1, 1, 1, 0]),
        ("any", [1, 1, 1, 1]),
        ("x = y", [0, 1, 1, 0]),
        ("x-y < 0", [1, 0, 0, 0]),
        ("x != 1", [1, 0, 1, 0]),
        ("(x < 1)", [1, 0, 0, 0]),
        ("x < 1 | y > 1", [1, 0, 1, 0]),
    ],
)
def test_condition_syntax(condition, expected):
    inputs = [Input("x", gaps=True), Input("y")]
    system = ps.Classifier([f"{condition} -> 1"], inputs, 2)
    assert system.predict([[0, 1], [1, 1], [2, 2], [None, 0]]).tolist() == expected
    assert ps.parse(system.to_text()).rules == system.rules


def test_inputs_and_actions_are_inferred_from_the_rules():
    system = ps.parse("kind: classifier\nsky = rain & wind > 30 -> coat\nwind < x -> hat")
    assert [feature.name for feature in system.inputs] == ["sky", "wind", "x"]
    assert system.predict([["rain", 40, 0], ["sun", 40, 50]]).tolist() == ["coat", "hat"]
    equal = ps.parse("kind: classifier\ndefault: 0\nx0 == x1 -> 1")
    assert equal.predict([[2, 2], [2, 3]]).tolist() == [1, 0]


def test_unknown_category_is_missing_and_missing_values_must_be_allowed():
    system = ps.load("weather-advice")
    assert system.predict([[25, 0, "hail"], [25, 0, "snow"]]).tolist() == ["shirt", "jacket"]
    with pytest.raises(ps.ProdsysError, match="row 1, input 'temperature'"):
        system.predict([[None, 0, "rain"]])
    assert system.predict([[None, 0, "rain"]], gaps=True).tolist() == ["umbrella"]
    assert system.predict([]).shape == (0,)


def test_action_mask_skips_rules_and_the_default():
    system = ps.Classifier(["1 -> a", "# -> b"], 1, list("abcd"), decision="first", default="d")
    masks = [[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 1, 0]]
    assert system.predict([[1]] * 4, action_mask=masks).tolist() == ["a", "b", "d", "c"]


def test_trace_lists_the_fired_rules():
    _, step = ps.load("default-hierarchy").trace(start="01 0000")
    assert (step.state, [str(match.rule) for match in step.fired]) == (0, ["01#0## -> 0"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01# -> 0\n01 -> 1", "line 3.*has 2 bits"),
        ("0x# -> 0", "line 2.*only 0, 1 and #"),
        ("01 ->", "line 2.*action is missing"),
        ("actions: left, right\n01 -> lfet", "line 3.*did you mean 'left'"),
        ("decision: payoff\n01 -> 1", "line 3.*prediction"),
        ("decision: frist\n01 -> 1", "did you mean 'first'"),
        ("memory: 1\n011 -> 1", "action / bits"),
        ("agee > 1 -> 1\n[inputs]\nage in [0, 9]", "line 2.*did you mean 'age'"),
        ("hue is rde -> 1\n[inputs]\nhue in {red}", "did you mean 'red'"),
        ("hue > 1 -> 1\n[inputs]\nhue in {red}", "has no order"),
        ("3 < x < 1 -> 1", "is empty"),
        ("x > 1,5 -> 1", "comma"),
        ("x > 1e999 -> 1", "too large"),
    ],
)
def test_invalid_file_is_rejected_with_its_location(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(f"kind: classifier\n{text}")


def test_picture_shows_the_specified_bits():
    def count_red_pixels(rule):
        image = ps.Classifier([rule]).render(300, palette=["red"])
        return (np.asarray(image) == (255, 0, 0)).all(axis=2).sum()

    assert (
        count_red_pixels("1111 -> 0")
        > 1.8 * count_red_pixels("11## -> 0")
        > count_red_pixels("#### -> 0")
        == 0
    )
    assert ps.load("weather-advice").render(64, background="transparent").mode == "RGBA"


@pytest.mark.parametrize(
    ("conjunction", "single_clause"),
    [
        ("age > 30 & age < 60", "30 < age < 60"),
        ("hue is red & hue in {red, 1}", "hue is red"),
    ],
)
def test_clauses_on_one_input_are_drawn_and_counted_as_one(conjunction, single_clause):
    actual, expected = (ps.Classifier([f"{c} -> 0"], MIXED) for c in (conjunction, single_clause))
    assert actual.render(300).tobytes() == expected.render(300).tobytes()
    assert actual.facts()["inputs tested by a rule"] == "1.00"
