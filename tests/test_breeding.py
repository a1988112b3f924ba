"""`mutate` and `crossover` of IFSs and L-systems."""

import numpy as np
import pytest
from PIL import ImageFilter

import prodsys as ps
from prodsys.core.variants import sample_variant
from prodsys.lsystems.derivation import Deriver


def render_coverage(system):
    image = system.render((48, 48), seed=0, palette="black", background="white").convert("L")
    return (255.0 - np.asarray(image.filter(ImageFilter.GaussianBlur(1)))).ravel()


def measure_similarities(parent, strength):
    mutants = [parent.mutate(seed, strength=strength) for seed in range(6)]
    return [np.corrcoef(render_coverage(parent), render_coverage(m))[0, 1] for m in mutants]


@pytest.mark.parametrize("name", ["fern", "sierpinski", "plant"])
def test_mutants_differ_visibly_and_resemble_their_parent(name):
    weak, strong = (measure_similarities(ps.load(name), strength) for strength in (0.2, 1))
    assert min(weak) > 0.4
    assert max(weak) < 0.999
    assert np.mean(strong) < np.mean(weak) - 0.1


@pytest.mark.parametrize(
    "name", ["forbidden-corner", "tetrahedron", "meadow", "koch-island", "lily"]
)
def test_children_are_reproducible_and_survive_saving(name):
    parent = ps.load(name)
    first, second = parent.mutate(1), parent.mutate(2)
    child = first.crossover(second, 1)
    assert len({parent, first, second}) == 3
    assert ps.parse(parent.to_text()).mutate(1) == first
    assert ps.parse(first.to_text()).crossover(ps.parse(second.to_text()), 1) == child


def test_a_mutant_changes_the_shapes_of_organs():
    parent = ps.load("lily")
    assert parent.mutate(1).settings["organs"] != parent.settings["organs"]


@pytest.mark.parametrize(
    "parent",
    [
        "lily",
        "meadow",
        "dragon-curve",
        "sunflower-head",
        ps.LSystem("F+BF+AF+A", ["B < A -> AF-B", "A -> F+A"], angle=50, steps=200, ignore="F+-"),
        ps.LSystem("A(1)", ["A(n) -> F(ran(n))+A(n + 1)"], angle=50, steps=200),
    ],
    ids=["organs", "stochastic", "colors", "depth-first", "long-context", "long-stochastic"],
)
def test_a_new_mutant_is_rendered_without_a_second_derivation(parent, monkeypatch):
    mutant = (ps.load(parent) if isinstance(parent, str) else parent).mutate(3)
    expected = ps.parse(mutant.to_text()).render(64, seed=1, samples=1)
    monkeypatch.setattr(Deriver, "derive", None)
    image = mutant.render(64, seed=1, samples=1)
    assert (image.tobytes(), image.info) == (expected.tobytes(), expected.info)


@pytest.mark.parametrize("options", [{"seed": 2}, {"steps": 2}, {"angle": 70}])
def test_other_arguments_derive_a_new_mutant_again(options):
    mutant, options = ps.load("meadow").mutate(3), {"seed": 1} | options
    expected = ps.parse(mutant.to_text()).render(64, **options)
    assert mutant.render(64, **options).tobytes() == expected.tobytes()
    assert mutant.render(64, seed=1).tobytes() != expected.tobytes()


def test_a_fixed_camera_follows_the_size_of_a_mutant():
    camera = {"look_at": (0, 1, 0), "camera_distance": 10, "field_of_view": 20}
    mutant = ps.LSystem("A", ["A -> F(2)"], steps=1, **camera).mutate(2)
    points = mutant.geometry().segments.reshape(-1, 3)
    low, high = points.min(axis=0), points.max(axis=0)
    assert mutant.style.camera_distance != 10
    assert mutant.style.camera_distance == pytest.approx(5 * (high - low).max(), rel=1e-3)
    assert mutant.style.look_at == pytest.approx((low + high) / 2, abs=1e-3)


def test_a_mutant_keeps_the_proportions_of_a_polygon():
    parent = ps.LSystem("A", ["A -> F(3){f(1)+(120)f(1)+(120)f(1)}"], steps=1)
    for seed in range(4):
        corners = parent.mutate(seed, strength=0.2).geometry().vertices[:3]
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
        assert sides == pytest.approx([sides[0]] * 3)


def test_a_mutant_has_about_as_many_segments():
    parent = ps.load("koch-island")
    counts = [len(parent.mutate(seed, strength=1).geometry().segments) for seed in range(8)]
    assert 2048 / 5 <= min(counts) <= max(counts) <= 3 * 2048


def measure_line_density(system):
    segments = system.geometry().segments
    extent = np.ptp(segments.reshape(-1, 3), axis=0).max()
    return np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).sum() / extent


def test_mutants_of_a_dense_curve_neither_tangle_nor_unfold():
    parent = ps.load("row-of-trees")
    densities = [measure_line_density(parent.mutate(seed)) for seed in range(100, 112)]
    ratios = np.divide(densities, measure_line_density(parent))
    assert ratios.max() <= 2
    assert np.median(ratios) > 0.5


@pytest.mark.parametrize("name", ["fern", "plant"])
def test_invalid_arguments_are_rejected(name):
    with pytest.raises(ps.ProdsysError, match="strength"):
        ps.load(name).mutate(strength=0)
    with pytest.raises(ps.ProdsysError, match=r"IFS|LSystem"):
        ps.load(name).crossover(ps.load("rule-30"))


def test_a_grammar_that_draws_nothing_is_rejected():
    with pytest.raises(ps.EvaluationError, match="nothing is drawn"):
        ps.LSystem("A", ["A -> AB"], steps=3).mutate(1)


def test_a_near_copy_gets_one_more_attempt_with_a_larger_step():
    reference, step_sizes = np.ones((2, 2)), []

    def sample(step_size):
        step_sizes.append(step_size)
        return step_size, reference * (1 if len(step_sizes) == 1 else 0.7)

    assert sample_variant(sample, reference, 0.4, max_attempts=1) == 0.8
    assert step_sizes == [0.4, 0.8]
