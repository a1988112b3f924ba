import json

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from skimage import data
from skimage.morphology import convex_hull_image

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.evolution.budget import start_clock
from prodsys.evolution.ifs.coverage_fit import CoverageFitter
from prodsys.evolution.ifs.maps import LocalFrame
from prodsys.evolution.individuals import Individual
from prodsys.evolution.problems import create_problem, create_search

# In the frame of a picture twice as wide as it is high; the second map is a reflection.
TRUE_IFS = ps.IFS(
    [
        [0.5, -0.25, 0.12, 0.4, 0.13, 0.0],
        [-0.4, 0.2, 0.1, 0.5, 0.85, 0.03],
        [0.3, 0.35, -0.15, 0.3, 0.25, 0.38],
    ]
)
LEAF_COLOR, STEM_COLOR, PAPER_COLOR = (200, 30, 40), (60, 50, 20), (250, 240, 210)


def rasterize_attractor(system, seed, shape=(96, 192)):
    x, y = system.points(1_000_000, seed=seed).T * max(shape)
    return np.histogram2d(y, x, shape, [(0, shape[0]), (0, shape[1])])[0][::-1] > 0


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def run_evolution(start, target, **options):
    return ps.evolve(start, target, **({"seed": 1, "workers": 1} | options))


def draw_frond():
    """Draw 24 thin leaflets on a stem, which is not self-similar."""
    picture = PIL.Image.new("RGB", (120, 160), PAPER_COLOR)
    canvas = PIL.ImageDraw.Draw(picture)
    for index in range(24):
        y, length = 25 + 5 * index, (-1) ** index * (30 + 7 * index % 23)
        canvas.line([60, y, 60 + length, y - 12], LEAF_COLOR, 4)
    canvas.line([60, 10, 60, 155], STEM_COLOR, 7)
    return picture


@pytest.fixture(scope="module")
def target():
    return ps.targets.Image(rasterize_attractor(TRUE_IFS, 1))


@pytest.fixture(scope="module")
def frond_result():
    return run_evolution(ps.IFS, ps.targets.Image(draw_frond()), generations=3)


def test_maps_are_recovered_in_the_picture_frame(target):
    result = run_evolution(ps.IFS, target, generations=6)
    assert len(result.best.rules) == 3
    assert np.abs(result.best.maps[:, None] - TRUE_IFS.maps).max(axis=2).min(axis=0).max() < 0.01
    iou = compute_iou(rasterize_attractor(result.best, 2), target.mask)
    assert iou > 0.96
    assert result.score == pytest.approx(iou, abs=0.01)
    assert result.warning is None
    assert result.best.style.palette is None  # a bare mask has no colours


def test_thin_shape_keeps_its_structure(frond_result):
    mask = frond_result.target.mask
    assert compute_iou(convex_hull_image(mask), mask) < 0.5
    assert compute_iou(rasterize_attractor(frond_result.best, 2, mask.shape), mask) > 0.8


def test_saved_result_renders_in_the_picture_colors(frond_result):
    best, expected = ps.parse(frond_result.best.to_text()), np.asarray(draw_frond())
    actual = np.asarray(best.render(size=(120, 160), view=(0, 0, 0.75, 1), seed=0))
    for color in (LEAF_COLOR, STEM_COLOR, PAPER_COLOR):
        pixels = actual[(expected == color).all(axis=2)]
        # Gaps between the copies blend in the background, so compare the best covered quarter.
        assert np.quantile(np.abs(pixels.astype(int) - color).max(axis=1), 0.25) < 30


def test_comparison_shows_the_original_picture_in_the_same_frame(frond_result):
    original, evolved = np.split(np.asarray(frond_result.compare(size=160), float)[:168], 2, axis=1)
    assert np.abs(original - LEAF_COLOR).max(axis=2).min() == 0
    assert np.abs(original - evolved).mean() < np.abs(original - np.roll(evolved, 3, 0)).mean() / 2


def test_cover_keeps_frozen_rules_and_the_start_palette():
    start = ps.IFS([[0.02, 0, 0, 0.8, 0.37, 0.1]], [0.1], palette="ember")
    result = run_evolution(start, ps.targets.Image(draw_frond()), frozen=0, generations=2)
    assert len(result.best.rules) > 20
    assert (result.best.rules[0], result.best.style) == (start.rules[0], start.style)
    assert result.score > 0.7


def test_cover_of_a_solid_shape_stays_in_the_picture():
    horse = ps.targets.Image(~data.horse())
    search, rng = create_search(create_problem(ps.IFS, horse)), np.random.default_rng(2)
    cover = search.covers.fit_cover(*search.covers.create_cover(40, rng))
    assert horse(search.to_system(search.build_genome(*cover))) > 0.85


def count_new_covers(search, population, generation=13):
    return len(list(search.create_immigrants(population, generation, np.random.default_rng(0))))


@pytest.mark.parametrize(
    ("remaining_seconds", "collage_iou", "expected_count"),
    [(95, 0.5, 0), (50, 0.5, 1), (50, 0.85, 1), (50, 0.95, 0)],
)
def test_cover_is_created_after_a_delay_unless_the_shape_is_self_similar(
    target, remaining_seconds, collage_iou, expected_count
):
    with start_clock(100):
        search = create_search(create_problem(ps.IFS, target))
    collage = Individual(search.from_system(TRUE_IFS), (collage_iou,), 3)
    with start_clock(remaining_seconds):
        assert count_new_covers(search, [collage]) == expected_count


@pytest.mark.parametrize(
    ("map_count", "generation", "expected_count"), [(3, 12, 0), (3, 13, 1), (2, 2, 1)]
)
def test_plausible_collage_delays_the_cover_for_some_generations(
    target, map_count, generation, expected_count
):
    search = create_search(create_problem(ps.IFS, target))
    genome = search.build_genome(search.from_system(TRUE_IFS).maps[:map_count])
    population = [Individual(genome, (0.09,), map_count)]
    assert count_new_covers(search, population, generation) == expected_count


@pytest.mark.parametrize(("collage_iou", "is_bred"), [(0.5, True), (0.85, True), (0.95, False)])
def test_cover_is_bred_unless_the_shape_is_self_similar(target, collage_iou, is_bred):
    search = create_search(create_problem(ps.IFS, target))
    collage = Individual(search.from_system(TRUE_IFS), (collage_iou,), 3)
    cover = Individual(search.from_system(ps.IFS(np.tile(TRUE_IFS.maps, (10, 1)))), (0.8,), 30)
    parents = search.select_parents([cover, collage], 500, np.random.default_rng(0))
    assert (cover in parents) == is_bred
    assert count_new_covers(search, [cover, collage]) == 0


def test_coverage_gradient_matches_finite_differences():
    fitter = CoverageFitter(ps.targets.Image(draw_frond()), LocalFrame(np.zeros(2), 1), 64, 10)
    rng = np.random.default_rng(0)
    histogram = rng.random((*fitter.foreground.shape, 4)) * 0.1 / fitter.area
    delta = histogram * rng.normal(0, 0.02, histogram.shape)  # well above float32 rounding
    gradient = fitter.compute_loss(histogram)[1]
    upper, lower = (fitter.compute_loss(histogram + sign * delta)[0] for sign in (1, -1))
    expected = (upper - lower) / 2
    assert np.vdot(gradient, delta) == pytest.approx(expected, rel=0.01)


def test_poor_result_has_a_warning():
    noise = np.pad(np.random.default_rng(0).random((90, 90)) < 0.1, 4)
    assert "poor fit" in run_evolution(ps.IFS, ps.targets.Image(noise), evaluations=8).warning


def test_poor_result_of_the_generic_search_has_a_warning(target):
    start = ps.IFS(TRUE_IFS.maps * 0.4, transitions=1 - np.eye(3))
    assert "poor fit" in run_evolution(start, target, evaluations=1).warning


def test_large_picture_is_scored_at_a_resolution_that_the_points_fill():
    large = ps.targets.Image(rasterize_attractor(TRUE_IFS, 1, (600, 1200)))
    assert large(TRUE_IFS) > 0.95
    assert run_evolution(TRUE_IFS, large, evaluations=8).score > 0.95


def test_points_outside_the_picture_lower_the_score():
    square = np.pad(np.ones((32, 32)), [(32, 0), (0, 32)])
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
    exact, wide = (
        ps.IFS([[0.5, 0, 0, 0.5, x * width, y / 4] for x, y in corners]) for width in (0.25, 1)
    )
    assert ps.targets.Image(square, dark=False)(exact) == pytest.approx(1, abs=0.04)
    assert ps.targets.Image(square, dark=False)(wide) == pytest.approx(0.25, abs=0.02)


def test_solid_shape_is_filled_by_contractions():
    y, x = np.mgrid[-1:1:80j, -1:1:80j]
    heart = np.hypot(x, y + 0.5 * abs(x) - 0.15) < 0.7
    best = run_evolution(ps.IFS, ps.targets.Image(heart), generations=5).best
    assert compute_iou(rasterize_attractor(best, 1, heart.shape), heart) > 0.9
    assert np.linalg.norm(best.maps[:, :4].reshape(-1, 2, 2), 2, axis=(1, 2)).max() < 1


@pytest.mark.parametrize("weights", [None, [5, 4, 3]])
def test_frozen_rules_keep_their_values_and_indices(target, weights):
    start = ps.IFS([[0.3, 0, 0, 0.3, 0, 0], *TRUE_IFS.maps[1:]], weights, background="navy")
    result = run_evolution(start, target, frozen=[1, 2], generations=2)
    assert result.best.rules[1:3] == start.rules[1:]
    assert result.best.style == start.style
    assert result.score > 0.95


def test_fully_frozen_start_is_unchanged(target):
    assert run_evolution(TRUE_IFS, target, frozen="rules", evaluations=40).best == TRUE_IFS


def test_start_in_another_frame_is_aligned_with_the_shape(target):
    search = create_search(create_problem(ps.IFS(TRUE_IFS.maps * [1, 1, 1, 1, 30, 30]), target))
    genomes = list(search.create_initial_genomes(0, np.random.default_rng(0)))[:3]
    assert max(target(search.to_system(genome)) for genome in genomes) > 0.5


def test_redundant_map_is_pruned(target):
    redundant = [0.05, 0, 0, 0.05, *TRUE_IFS.points(1, seed=1)[0] * 0.95]
    start = ps.IFS([*TRUE_IFS.maps, redundant])
    assert len(run_evolution(start, target, evaluations=1).best.rules) == 3


def test_result_is_independent_of_workers_and_resuming(target, tmp_path):
    run_evolution(ps.IFS, target, generations=1, checkpoint=tmp_path / "run")
    resumed = run_evolution(ps.IFS, target, generations=2, checkpoint=tmp_path / "run")
    assert resumed.best == run_evolution(ps.IFS, target, generations=2, workers=2).best


@pytest.mark.parametrize("pixels", [np.s_[4, 5], np.s_[4, :], np.s_[::9, ::11]])
def test_shapes_of_a_few_pixels_are_fitted(pixels):
    picture = np.zeros((10, 12))
    picture[pixels] = 1
    assert run_evolution(ps.IFS, ps.targets.Image(picture), evaluations=48).score > 0.4


@pytest.mark.parametrize(
    ("start", "frozen", "message"),
    [
        (ps.IFS([[0.5, 0, 0, 0, 0.5, 0, 0, 0, 0.5, 0, 0, 0]]), (), "planar"),
        (ps.IFS([[1.2, 0, 0, 0.5, 0, 0], [0.1, 0, 0, 0.1, 1, 0]]), 0, "must contract"),
    ],
)
def test_invalid_start_is_rejected(target, start, frozen, message):
    with pytest.raises(ps.ProdsysError, match=message):
        run_evolution(start, target, frozen=frozen, generations=1)


@pytest.mark.parametrize(
    "stored",
    [
        "[[[0.5, 0, 0, 0.5, 0]], [1], true, 0]",
        "[[[0.5, 0, 0, 0.5, 0, 0]], [1, 1], true, 0]",
        "[[[2, 0, 0, 0.5, 0, 0]], [1], true, 0]",
        "[[[0.5, 0, 0, 0.5, NaN, 0]], [1], true, 0]",
        "[[[0.5, 0, 0, 0.5, 1e300, 0]], [1], true, 0]",
        "[[[0.5, 0, 0, 0.5, 0, 0]], [-1], true, 0]",
        "[[], [], true, 0]",
    ],
)
def test_corrupt_genome_is_rejected(target, stored):
    with pytest.raises(ValueError, match="maps"):
        create_search(create_problem(ps.IFS, target)).from_json([*json.loads(stored), [0, 0, 1]])


def test_unrefined_collage_can_be_the_best_result(target):
    def keep_first_map(system, rng):
        return system.with_rules(system.rules[:1])

    result = run_evolution(ps.IFS, target, evaluations=32, refine=None, mutate=keep_first_map)
    assert result.score > result.front[0].score - 0.02


def test_command_evolves_an_ifs(target, tmp_path):
    PIL.Image.fromarray(~target.mask).save(picture := tmp_path / "shape.png")
    output = tmp_path / "best.rules"
    run_command(["evolve", "ifs", str(picture), "-o", str(output), "--generations=6", "--seed=2"])
    assert compute_iou(rasterize_attractor(ps.load(output), 1), target.mask) > 0.95
