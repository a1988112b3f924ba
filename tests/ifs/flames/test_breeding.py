"""`random`, `mutate`, `crossover` and `blend` of flames."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.ifs.flames.screening import Preview

XAOS_RULES = [
    "x, y -> x/2, y/2 : 2 with next=0,1,3",
    "x, y -> x/2 + 0.5, y/2 then julian(x, y, power=2) with opacity=0.8",
    "x, y -> x/2, y/2 + 0.5 then linear(x, y) + post_crop(x, y)",
]


def render_levels(flame):
    image = flame.render(40, quality=100, supersample=1, seed=1, workers=1)
    return np.asarray(image, float)


def compute_correlation(first, second):
    return np.corrcoef(first.sum(axis=2).ravel(), second.sum(axis=2).ravel())[0, 1]


def test_seed_determines_each_operator():
    flame, other = ps.Flame.random(seed=1), ps.Flame.random(seed=2)
    assert ps.Flame.random(seed=1) == flame != other
    assert flame.mutate(seed=1) == flame.mutate(seed=1) != flame.mutate(seed=2)
    assert flame.crossover(other, seed=1) == flame.crossover(other, seed=1)
    assert flame == ps.Flame.random(seed=1)


@pytest.mark.parametrize("seed", range(100, 108))
def test_random_flame_is_framed_exposed_and_exportable(tmp_path, seed):
    flame = ps.Flame.random(seed)
    levels = render_levels(flame)
    assert (levels.max(axis=2) > 40).mean() > 0.15
    assert (levels.min(axis=2) > 240).mean() < 0.05
    assert ps.parse(flame.to_text()) == flame
    ps.export(flame, tmp_path / "a.flame")
    assert "version=" not in (tmp_path / "a.flame").read_text()  # it marks extensions of flam3
    assert compute_correlation(levels, render_levels(ps.load(tmp_path / "a.flame"))) > 0.97


@pytest.mark.parametrize(("symmetry", "transform"), [(4, np.rot90), (-1, np.fliplr)])
def test_symmetry_survives_mutation(symmetry, transform):
    flame = ps.Flame.random(seed=5, symmetry=symmetry)
    for each in (flame, flame.mutate(seed=1)):
        levels = render_levels(each.replace(center=(0, 0)))
        assert compute_correlation(levels, transform(levels)) > 0.9


@pytest.mark.parametrize(
    "rules", [["x, y -> gaussian_blur(x, y)"], ["x, y -> x/2, 0", "x, y -> x/2 + 1, 0"]]
)
def test_filter_rejects_a_blur_and_a_line(rules):
    assert Preview.from_game(ps.Flame(rules).create_chaos_game()).compute_penalty() > 0.3


@pytest.mark.parametrize("name", ["nautilus", "night-bloom"])
def test_mutants_differ_from_their_parent_by_strength(name):
    parent = ps.load(name)
    levels = render_levels(parent)
    weak, default = (
        [compute_correlation(levels, render_levels(parent.mutate(i, **options))) for i in range(3)]
        for options in ({"strength": 0.1}, {})
    )
    assert 0.4 < min(default) <= max(default) < 0.95
    assert np.mean(weak) > np.mean(default) + 0.05


def test_mutation_handles_a_parameter_named_weight():
    flame = ps.Flame(["x, y -> auger(x, y, weight=0.3)"])
    rng = np.random.default_rng(1)
    mutants = [flame.mutate_rule(flame.rules[0], rng) for _ in range(30)]
    assert len({rule.result.terms[0].parameters for rule in mutants}) > 1


def test_child_has_variations_of_both_parents():
    first = ps.Flame([f"x, y -> x + {i}, y then spherical(x, y)/2" for i in (-1, 0, 1)])
    second = ps.Flame([f"x, y -> x, y + {i} then julia(x, y)" for i in (-1, 1)], size=(300, 200))
    child = second.crossover(first, seed=1)
    assert {"spherical", "julia"} <= {t.name for rule in child.rules for t in rule.result.terms}
    assert child.settings.size == (300, 200)


def test_operators_keep_forbidden_transitions_and_attribution():
    flame = ps.Flame(XAOS_RULES, name="Title", nick="Author")
    for result in (flame.mutate(seed=1), flame.crossover(flame, seed=1), flame.blend(flame, 0.3)):
        assert (result.transitions == 0).tolist() == (flame.transitions == 0).tolist()
        assert result.metadata == {"nick": "Author"}
        assert ps.parse(result.to_text()) == result


@pytest.mark.parametrize("name", ["nautilus", "night-bloom"])
def test_blend_is_continuous_at_both_ends(name):
    first, final = ps.load(name), "x, y -> post_crop(x, y) + linear(x, y)"
    second = ps.Flame(XAOS_RULES, final=final, rotate=40, background="navy")
    for flame, fractions in [(first, (0, 1e-5)), (second, (1, 1 - 1e-5))]:
        for fraction in fractions:
            assert (
                abs(render_levels(first.blend(second, fraction)) - render_levels(flame)).mean() < 4
            )


def test_blend_interpolates_rotation_camera_and_palette():
    first = ps.Flame(["x, y -> x/2, y/2 then julian(x, y, power=2)"], scale=100, palette="red red")
    second = ps.Flame(
        ["x, y -> -y/2, x/2 + 2 then julian(x, y, power=4)"], scale=400, palette="blue blue"
    )
    blend = first.blend(second, 0.5)
    xform, cosine = blend.rules[0].result, 0.5**1.5
    assert xform.pre == pytest.approx([cosine, -cosine, cosine, cosine, 0, 1])
    assert xform.terms[0].parameters == (("power", 3),)
    assert blend.settings.scale == pytest.approx(200)
    assert blend.resolve_colors()[0].tolist() == [127.5, 0, 127.5, 255]


@pytest.mark.parametrize(
    ("term", "xform_count"),
    [("swirl(x, y)", 1), ("lazysusan(x, y, x=1)", 2), ("circlize(x, y)", 2), ("target(x, y)", 2)],
)
def test_blend_cross_fades_a_term_that_does_not_vanish_with_its_weight(term, xform_count):
    first, second = (ps.Flame([f"x, y -> {each}"], scale=9) for each in ("bubble(x, y)", term))
    assert len(first.blend(second, 0.01).rules) == xform_count


def test_rule_mutation_changes_colors():
    flame, rng = ps.Flame(["x, y -> swirl(x, y) with color=0.5"]), np.random.default_rng(1)
    assert len({flame.mutate_rule(flame.rules[0], rng).attributes["color"] for _ in range(50)}) > 2


def test_blend_cross_fades_powers_of_opposite_sign():
    first, second = (ps.Flame([f"x, y -> x + 1, y then julian(x, y, power={n})"]) for n in (2, -2))
    assert first.blend(second, 0.25).weights.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda flame: flame.random(symmetry=0), "symmetry"),
        (lambda flame: flame.mutate(strength=2), "strength"),
        (lambda flame: flame.replace(center=(99, 99)).mutate(), "too few points"),
        (lambda flame: flame.crossover(ps.load("fern")), "only with another flame"),
        (lambda flame: flame.blend(flame, 1.5), "share"),
    ],
)
def test_invalid_argument_is_rejected(call, message):
    with pytest.raises(ps.ProdsysError, match=message):
        call(ps.load("nautilus"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("variations", ["PDJ, bwraps", ["pdj", "bwraps"]])
def test_random_flame_uses_the_given_variations(variations, seed):
    flame = ps.Flame.random(seed, variations=variations)
    names = {term.name for rule in flame.rules for term in rule.result.terms}
    assert flame.final is None
    assert {"linear"} < names | {"linear"} <= {"linear", "pdj", "bwraps"}


def test_random_flame_rejects_unknown_variation():
    with pytest.raises(ps.ProdsysError, match="unknown variation 'swril'"):
        ps.Flame.random(1, variations="swril")
