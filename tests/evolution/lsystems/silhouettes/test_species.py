import itertools

import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import skeletonize

import prodsys as ps

TRUE_GRAMMAR = ps.LSystem(
    "X",
    ["X -> F[+X]F[-X]FX : 2", "X -> F[-X]FX : 1", "X -> F[+X]FX : 1", "F -> FF"],
    angle=30,
    steps=4,
    line_width=8,
    palette="#206030",
)


def render_masks(system, seeds):
    return [np.asarray(system.render(200, seed=seed).convert("L")) < 160 for seed in seeds]


def measure_plant(mask):
    rows, columns = np.nonzero(mask)
    skeleton = skeletonize(mask)
    is_tip = skeleton & (ndimage.convolve(skeleton.astype(int), np.ones((3, 3), int)) == 2)
    return np.ptp(columns) / np.ptp(rows), mask.mean(), is_tip.sum()


def compute_max_iou(masks):
    return max((a & b).sum() / (a | b).sum() for a, b in itertools.combinations(masks, 2))


@pytest.fixture(scope="module")
def target():
    return ps.targets.Examples(TRUE_GRAMMAR.render(200, seed=seed) for seed in range(6))


@pytest.fixture(scope="module")
def result(target):
    return ps.evolve(ps.LSystem, target, generations=2, islands=1, population=4, seed=1)


def test_samples_have_the_statistics_of_the_true_grammar(result):
    systems = (ps.parse(result.best.to_text()), TRUE_GRAMMAR)
    actual, expected = (
        np.mean([measure_plant(mask) for mask in render_masks(system, range(50, 80))], axis=0)
        for system in systems
    )
    assert actual == pytest.approx(expected, rel=0.25)
    assert result.best.style.palette[0][:3] == pytest.approx((32, 96, 48), abs=15)


def test_samples_are_not_copies(result):
    examples = render_masks(TRUE_GRAMMAR, range(6))
    samples = render_masks(result.best, range(8))
    assert max(compute_max_iou([*samples, example]) for example in examples) < 0.6


def test_the_score_rejects_copies_and_other_species(target):
    one_plant = TRUE_GRAMMAR.replace(axiom=str(TRUE_GRAMMAR.run(seed=0)), steps=0)
    assert target(one_plant) < 0.05
    assert target(TRUE_GRAMMAR.replace(angle=70)) < target.min_acceptable_score


def test_compare_shows_examples_and_samples(result):
    picture = np.asarray(result.compare(size=120).convert("L"))
    assert all((half[:120] < 200).any() for half in np.array_split(picture, 2, axis=1))


def test_one_silhouette_gives_different_trees_with_its_widths_and_colors(tree_picture):
    target = ps.targets.Examples(tree_picture)
    system = ps.evolve(ps.LSystem, target, generations=1, islands=1, seed=1).best
    assert compute_max_iou(render_masks(system, range(5))) < 0.85
    geometry = system.geometry(seed=0)
    assert geometry.widths.max() > 4 * geometry.widths.min()
    assert system.style.palette[geometry.colors[0]][:3] == pytest.approx((100, 60, 30), abs=5)
    assert "Shoot" not in str(system.run(seed=0))


def test_a_resumed_run_equals_an_uninterrupted_one(result, target, tmp_path):
    options = {"islands": 1, "population": 4, "seed": 1, "checkpoint": tmp_path / "run.json"}
    ps.evolve(ps.LSystem, target, generations=1, **options)
    assert ps.evolve(ps.LSystem, target, generations=2, **options).best == result.best


@pytest.mark.parametrize(
    ("pictures", "message"),
    [([], "got 0"), (["a.png"] * 65, "got 65"), (["absent.png"], "absent.png"), (None, "shape")],
)
def test_invalid_pictures_are_rejected(pictures, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.targets.Examples(pictures)


def test_other_kinds_of_system_are_rejected(target):
    with pytest.raises(ps.ProdsysError, match="L-systems"):
        ps.evolve(ps.IFS, target, generations=1)


def test_a_tightly_cropped_picture_can_be_scored():
    picture = TRUE_GRAMMAR.render(200, seed=0)
    cropped = picture.crop(picture.convert("L").point(lambda level: level < 128).getbbox())
    assert 0 < ps.targets.Examples(cropped)(TRUE_GRAMMAR) < 1
