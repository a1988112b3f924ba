"""The notation, the reference step and the sampled points of flames."""

import inspect

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.randomness import create_generator
from prodsys.formats.presets import find_presets

TRIANGLE = ["x, y -> x/2, y/2", "x, y -> x/2 + 0.5, y/2", "x, y -> x/2, y/2 + 0.5"]
FLAME_TEXT = """
kind: flame
name: `"A: b # c"`
size: 640x480
center: 0.5, -1/4
scale: 120
gamma: 3
background: navy
x, y -> x/2, y/3 + 1 then 0.7*swirl(x, y) - julian(x, y, power=3)/4 then -y, x : 2 with color=0.2
x, y -> spherical(x, y) with opacity=0.5 next=1,0 color_speed=0.1
[final]
x, y -> bubble(x, y)
"""


def test_text_round_trip_keeps_rules_and_settings():
    flame = ps.parse(FLAME_TEXT)
    reloaded = ps.parse(flame.to_text())
    assert reloaded == flame
    assert (reloaded.rules, reloaded.final) == (flame.rules, flame.final)
    assert reloaded.settings == flame.settings
    assert reloaded.metadata == {"name": "A: b # c"}
    assert [term.weight for term in reloaded.rules[0].result.terms] == [0.7, -0.25]
    assert reloaded.transitions.tolist() == [[2 / 3, 1 / 3], [1, 0]]


@pytest.mark.parametrize(
    "result",
    [
        "0.5*swirl(x/2, y + 1) + linear(x/2, y + 1)",
        "(X/2, Y + 1) THEN Swirl(x, y)/2 + Linear(x, y)",
        "x/2, y + 1 then 0.5*swirl + linear",
        "x/2, y + 1 then (swirl() + 2*linear())*0.5 then x, y",
    ],
)
def test_equivalent_notations_parse_to_same_rule(result):
    expected = "x, y -> 0.5*x, y + 1 then 0.5*swirl(x, y) + linear(x, y)"
    assert str(ps.Flame([f"x, y -> {result}"]).rules) == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("x, y -> swril(x, y)", "unknown variation 'swril'; did you mean 'swirl'"),
        ("x, y -> julian(x, y, pwer=2)", "did you mean 'power'"),
        ("x, y -> julian(x, y, 2)", "name=value"),
        ("x, y -> swirl(x, y) + linear(y, x)", "same two expressions"),
        ("x, y -> pre_swril(x, y)", "did you mean 'pre_swirl'"),
        ("x, y -> synth(x, y, mode=77)", "synth: mode must be"),
        ("x, y -> swirl(x, y)*x", "unknown name 'x'"),
        ("x, y -> x*y, y", "nonlinear maps are variations"),
        ("x, y -> x, y then swirl(y, x)", r"called on \(x, y\)"),
        ("x, y -> 0,5*x, 0,5*y", "decimals take a point"),
        ("x, y -> swirl(x, y) with colr=1", "did you mean 'color'"),
        ("x, y -> swirl(x, y) with opacity=-1", "opacity"),
        ("x, y, z -> x, y, z", "before the arrow"),
    ],
)
def test_invalid_rule_is_rejected(rule, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.Flame([rule])


def test_reference_step_applies_all_stages():
    flame = ps.Flame(["x, y -> 2*x, y + 1 then 3*spherical(x, y) then x + 1, -y with color=1"])
    point = flame.run(1, start=(1, 0), seed=0)
    assert point == pytest.approx((1 + 6 / 5, -3 / 5))
    assert (point.color, point.rule_index) == (0.5, 0)


def test_trace_matches_run_and_restarts_diverged_point():
    flame = ps.Flame(["x, y -> 1000*x + 1, y", "x, y -> blur(x, y) + linear(x, y)"])
    states = [step.state for step in flame.trace(60, seed=3)]
    assert states[-1] == flame.run(60, seed=3)
    assert np.abs(states).max() <= 1e10


def test_points_have_distribution_of_reference_step():
    flame = ps.Flame(
        [
            "x, y -> x/2, y/2 + 1 then julia(x, y) : 3 with next=0.2,1,1",
            "x, y -> y, x - 1 then sinusoidal(x, y) with next=1,0,3",
            "x, y -> 0.3*gaussian_blur(x, y) + bubble(x, y) then x + 1, y",
        ]
    )
    reference = np.array([step.state for step in flame.trace(3000, seed=1)])
    compiled, quantiles = flame.points(100_000, seed=1), [0.1, 0.3, 0.5, 0.7, 0.9]
    for axis in range(2):
        fractions = [
            np.mean(reference[:, axis] < edge) for edge in np.quantile(compiled[:, axis], quantiles)
        ]
        assert fractions == pytest.approx(quantiles, abs=0.03)


@pytest.mark.parametrize("count", [1, 3, 41])
def test_rule_frequency_follows_weight(count):
    weights = np.arange(1, count + 1) % 3
    flame = ps.Flame([f"x, y -> {index}, 0 : {weight}" for index, weight in enumerate(weights)])
    counts = np.bincount(flame.points(70_000, seed=1)[:, 0].astype(int), minlength=count)
    assert counts / 70_000 == pytest.approx(weights / weights.sum(), rel=0.1)


def test_weight_of_one_millionth_is_not_rounded():
    flame = ps.Flame(["x, y -> 0, 0 : 1", "x, y -> 1, 0 : 1e-6"])
    assert 2 <= flame.points(10_000_000, seed=1, workers=1)[:, 0].sum() <= 22


def test_points_apply_final_rule_and_omit_invisible_rules():
    flame = ps.Flame(["x, y -> 1, 2", "x, y -> 5, 5 with opacity=0"], final="x, y -> 10*x, y")
    assert np.unique(flame.points(1000, seed=1), axis=0).tolist() == [[10, 2]]
    assert flame.points(0).shape == (0, 2)


def test_mutated_rules_round_trip():
    flame, rng = ps.Flame(TRIANGLE), create_generator(1)
    for _ in range(20):
        rule = flame.mutate_rule(flame.random_rule(rng), rng)
        changed = flame.with_rules(flame.rules.add(rule))
        assert ps.parse(changed.to_text()).rules == changed.rules != flame.rules


@pytest.mark.parametrize("path", [p for p in find_presets().values() if p.parent.name == "flame"])
def test_preset_has_moderate_coverage(path):
    image = ps.load(path).render(64, quality=30, seed=1)
    assert 0.2 < (np.asarray(image).max(axis=2) > 24).mean() < 0.98


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"type": "point", "order": 4}, {(3, 1): 0.4, (1, 3): 0.2, (-1, 1): 0.2, (1, -1): 0.2}),
        ({"type": "x_axis", "distance": 2, "rotation": 0}, {(4, 1): 0.5, (-2, 1): 0.5}),
        ({"type": "x_axis", "distance": 0, "rotation": 90}, {(1, -1): 1}),
        ({"type": "y_axis", "distance": 2, "rotation": 0}, {(3, 2): 0.5, (3, 0): 0.5}),
    ],
)
def test_post_symmetry_copies_output_points(settings, expected):
    settings = settings | {"centre_x": 1, "centre_y": 1}
    flame = ps.Flame(["x, y -> 3, 1"], **{f"post_symmetry_{k}": v for k, v in settings.items()})
    points, counts = np.unique(flame.points(20_000, seed=1).round(6), axis=0, return_counts=True)
    frequencies = dict(zip(map(tuple, points), counts / 20_000, strict=True))
    assert frequencies == pytest.approx(expected, abs=0.02)
    assert ps.parse(flame.to_text()).settings == flame.settings


@pytest.mark.parametrize("function", [ps.Flame, ps.Flame.render, ps.Flame.replace])
def test_signature_and_docstring_list_settings(function):
    assert {"quality", "gamma", "palette"} <= inspect.signature(function).parameters.keys()
    assert "estimator_radius : float" in function.__doc__
