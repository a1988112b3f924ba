"""The notation, the chaos game, the bounds and the dimensions of affine systems."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps

TRIANGLE_MAPS = [[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, 0.5, 0], [0.5, 0, 0, 0.5, 0, 0.5]]
COEFFICIENTS = st.floats(-1e100, 1e100) | st.sampled_from([0, 1, -1, 11, 0.1])


@given(
    st.sampled_from([6, 12]).flatmap(lambda n: st.lists(st.tuples(*[COEFFICIENTS] * n), min_size=1))
)
def test_text_round_trip_is_bit_exact(rows):
    assert ps.parse(ps.IFS(rows).to_text()).maps.tolist() == [list(row) for row in rows]


def test_settings_and_transitions_survive_round_trip_and_deepcopy():
    options = {"start": (1, 2), "steps": 3, "color_by": "map", "view": (0, 0, 1, 1)}
    system = ps.IFS(TRIANGLE_MAPS, [1, 2, 3], transitions=1 - np.eye(3), **options)
    for copy in (ps.parse(system.to_text()), deepcopy(system)):
        assert (copy, copy.start, copy.steps) == (system, (1, 2), 3)
        assert copy.transitions[0] == pytest.approx([0, 0.4, 0.6])


@pytest.mark.parametrize(
    "rule", ["X,Y → (x+1)/2, -y*0.25", "(x, y) -> (1/2 + x/2, 0*x - y/4)", "x y -> .5*(1+x), y/-4"]
)
def test_equivalent_notations_parse_to_same_map(rule):
    assert ps.IFS([rule]).maps.tolist() == [[0.5, 0, 0, -0.25, 0.5, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x, y -> x*y, y", "line 2.*'x\\*y' is not affine"),
        ("x, y -> 0,5*x, 0,5*y", "decimals take a point"),
        ("x, y -> x/0, y", "must be finite"),
        ("x, y -> x, w", "unknown name 'w'"),
        ("x, y -> x, y with nxt=1", "did you mean 'next'"),
        ("x, y -> x, y\nx, y, z -> x, y, z", "cannot be mixed"),
        ("", "at least one map"),
    ],
)
def test_invalid_rule_is_rejected(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(f"kind: ifs\n{text}")


@pytest.mark.parametrize(
    "arguments",
    [
        ([[1, 2, 3]],),
        ([[1] * 6, [1] * 5],),
        (None,),
        ([[np.nan] * 6],),
        (TRIANGLE_MAPS, [1, -1, 1]),
    ],
)
def test_invalid_array_is_rejected(arguments):
    with pytest.raises(ps.ProdsysError):
        ps.IFS(*arguments)


def test_default_weights_are_proportional_to_area_and_positive():
    weights = ps.IFS(ps.load("fern").maps).weights
    assert weights == pytest.approx([0.01, 0.77, 0.11, 0.11], abs=0.01)
    assert weights[0] > 0.005


@pytest.mark.parametrize("seed", range(12))
def test_compiled_run_equals_reference_step(seed):
    rng = np.random.default_rng(seed)
    count, width = rng.integers(1, 9), (6, 12)[seed % 2]
    transitions = rng.integers(0, 3, (count, count)) + np.eye(count) if seed % 3 else None
    rows = rng.uniform(-0.6, 0.6, (count, width))
    system = ps.IFS(rows, rng.random(count), transitions=transitions)
    *_, (state, fired) = system.trace(30, seed=seed)
    assert system.run(30, seed=seed) == state
    assert system.run(30, seed=seed).rule_index == fired[0].bindings


def test_points_have_fern_mean_for_any_worker_count():
    points = ps.load("fern").points(500_000, seed=1, workers=1)
    assert points.mean(axis=0) == pytest.approx([0.796833, 6.167579], abs=0.03)
    assert np.array_equal(points, ps.load("fern").points(500_000, seed=1, workers=3))


def test_weight_of_one_millionth_is_not_rounded():
    points = ps.IFS(TRIANGLE_MAPS, [0.5, 0.5, 1e-6]).points(20_000_000, seed=1)
    assert 8 <= np.count_nonzero(points[:, 1] >= 0.5) <= 35


def test_burn_in_suffices_for_slow_contraction():
    points = ps.IFS([[0.999, 0, 0, 0.5, 0.001, 0], [0.999, 0, 0, 0.5, -0.001, 0]]).points(2**22, 1)
    assert points[:, 0].std() == pytest.approx(0.001 / np.sqrt(1 - 0.999**2), rel=0.05)


@pytest.mark.parametrize("row", [[1.1, 0, 0, 1.1, 0, 0], [0, -1, 1, 0, 1, 0], [1, 0, 0, 0.1, 1, 0]])
def test_noncontracting_map_is_rejected(row):
    with pytest.raises(ps.EvaluationError, match="do not contract on average"):
        ps.IFS([row]).render(32)


def test_maps_that_contract_only_on_average_are_accepted():
    system = ps.IFS([[2, 0, 0, 0.1, 1, 0], [0.1, 0, 0, 2, 0, 1]])
    assert np.median(system.points(10_000, seed=1)) < 10
    assert np.isinf(system.bounds()[1]).all()


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("fern", [[-2.181921, 0], [2.655783, 9.998265]]),
        ("dragon", [[-1 / 3, -1 / 3], [7 / 6, 2 / 3]]),
        ("levy-ifs", [[-0.5, -1], [1.5, 0.25]]),
        ("menger", [[0, 0, 0], [1, 1, 1]]),
    ],
)
def test_bounds_equal_reference_values(name, bounds):
    assert ps.load(name).bounds() == pytest.approx(np.array(bounds), abs=1e-6)


def test_bounds_with_transitions_and_slow_contraction():
    alternating = ps.IFS(TRIANGLE_MAPS[:2], transitions=[[0, 1], [1, 0]])
    assert alternating.bounds()[:, 0] == pytest.approx([1 / 3, 2 / 3])
    slow = ps.IFS([[-0.999, 0, 0, 0, 0.001, 0], [-0.999, 0, 0, 0, -0.001, 0]])
    assert slow.bounds()[:, 0] == pytest.approx([-1, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "dimension"),
    [
        ("koch-curve-ifs", 1.261860),
        ("sierpinski", 1.584963),
        ("forbidden-corner", 1.584963),
        ("carpet", 1.892789),
        ("menger", 2.726833),
    ],
)
def test_dimensions_equal_reference_values(name, dimension):
    assert ps.load(name).similarity_dimension() == pytest.approx(dimension, abs=1e-6)
    assert ps.load(name).box_dimension() == pytest.approx(dimension, abs=0.04)


def test_fern_has_no_similarity_dimension():
    assert "similarity dimension" not in ps.load("fern").facts()


@pytest.mark.parametrize("seed", range(10))
def test_random_system_contracts_and_has_moderate_coverage(seed):
    system = ps.IFS.random(seed=seed)
    assert system == ps.IFS.random(seed=seed)
    assert system.create_chaos_game().spectral_norms.max() < 1
    assert 0.05 < (system.density(128, seed=1) > 0).mean() < 0.5


@pytest.mark.parametrize("name", ["fern", "tetrahedron", "forbidden-corner"])
def test_random_and_mutated_rules_contract(name):
    system, rng = ps.load(name), np.random.default_rng(1)
    for _ in range(20):
        rules = system.rules.put(0, system.mutate_rule(system.rules[0], rng))
        system = system.with_rules(rules.add(system.random_rule(rng)))
    assert system.create_chaos_game().spectral_norms.max() < 1
    assert ps.parse(system.to_text()) == system


@pytest.mark.parametrize("other", ["sierpinski", "forbidden-corner"])
def test_blend_endpoints_equal_input_attractors(other):
    fern, other = ps.load("fern"), ps.load(other)
    for fraction, end in enumerate([fern, other]):
        actual, expected = (
            s.density(32, points=2e6, seed=1) for s in (fern.blend(other, fraction), end)
        )
        assert np.abs(actual - expected).sum() < 0.05


def test_replace_keeps_omitted_arguments_and_accepts_none():
    system = ps.IFS(TRIANGLE_MAPS, [1, 2, 1], steps=3, color_by="map", background="navy")
    assert system.replace() == system
    assert system.replace(steps=None, background=None) == ps.IFS(system.rules, color_by="map")
    assert system.replace(weights=[1, 1, 2]).weights.tolist() == [0.25, 0.25, 0.5]
