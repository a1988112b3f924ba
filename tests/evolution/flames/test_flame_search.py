import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from skimage import data

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.evolution.flames.color_fit import ColorFitter, Picture
from prodsys.evolution.flames.search import FlameSearch
from prodsys.evolution.individuals import Individual
from prodsys.evolution.problems import create_problem, create_search

SIZE = (96, 64)


def draw_flower(size=SIZE):
    """Draw an off-centre, asymmetric cut-out."""
    picture = PIL.Image.new("RGBA", (384, 256))
    canvas = PIL.ImageDraw.Draw(picture)
    canvas.line([250, 120, 290, 230], "green", 16)
    canvas.ellipse([190, 30, 310, 140], "crimson")
    canvas.ellipse([235, 55, 280, 100], "gold")
    return picture.resize(size, PIL.Image.Resampling.LANCZOS)


def compute_psnr(actual, expected):
    backdrop = PIL.Image.new("RGBA", expected.size, "white")
    expected = PIL.Image.alpha_composite(backdrop, expected.convert("RGBA")).convert("RGB")
    return -10 * np.log10(np.mean((np.subtract(actual, expected, dtype=float) / 255) ** 2))


def run_evolution(start, picture, **options):
    return ps.evolve(start, ps.targets.Image(picture), **({"seed": 1, "workers": 1} | options))


@pytest.fixture(scope="module")
def result():
    return run_evolution(ps.Flame, draw_flower(), generations=2)


@pytest.fixture(scope="module")
def search():
    return create_search(create_problem(ps.Flame, ps.targets.Image(draw_flower())))


def test_score_is_the_psnr_of_the_render(result):
    assert result.score == pytest.approx(
        compute_psnr(result.best.render(seed=5), draw_flower()), abs=0.5
    )
    assert result.score > 32
    assert result.warning is None


@pytest.mark.parametrize("suffix", [".rules", ".flame"])
def test_saved_flame_renders_in_the_picture_frame_at_any_size(result, suffix, tmp_path):
    path = tmp_path / f"best{suffix}"
    ps.export(result.best, path)
    large = ps.load(path).render(size=(288, 192), quality=40, seed=1)
    assert compute_psnr(large.resize(SIZE, PIL.Image.Resampling.LANCZOS), draw_flower()) > 30


def test_photograph_beats_a_thumbnail_with_as_many_numbers():
    photograph = PIL.Image.fromarray(data.coffee()).resize((48, 32), PIL.Image.Resampling.LANCZOS)
    thumbnail = photograph.resize((14, 14), PIL.Image.Resampling.LANCZOS)
    baseline = compute_psnr(thumbnail.resize((48, 32), PIL.Image.Resampling.LANCZOS), photograph)
    result = run_evolution(ps.Flame, photograph, generations=6, islands=1)
    assert len(result.best.rules) == 64
    assert compute_psnr(result.best.render(seed=1), photograph) > baseline + 2
    assert len(result.front) >= 4


def test_model_matches_the_renderer(search):
    genome = search.create_genome(np.random.default_rng(0))
    genome[:, 6:8] = 0.3, -0.2
    fitter = search.final_fitter
    model_psnr = -10 * np.log10(fitter.compute_loss(fitter.render_histogram(genome))[0])
    rendered = search.to_system(genome).render(seed=0)
    assert compute_psnr(rendered, draw_flower()) == pytest.approx(model_psnr, abs=1)


def test_tone_gradient_matches_finite_differences():
    fitter, rng = ColorFitter(Picture.from_image(draw_flower()), 16), np.random.default_rng(0)
    masses = rng.uniform(0.05, 0.9, (*fitter.foreground.shape, 1)) / fitter.area
    colors = rng.uniform(0.1, 0.8, (*fitter.foreground.shape, 3))
    histogram = (masses * np.dstack([colors, np.ones_like(masses)])).astype(np.float32)
    delta = (histogram * rng.normal(0, 2e-3, histogram.shape)).astype(np.float32)
    expected = fitter.compute_loss(histogram + delta)[0] - fitter.compute_loss(histogram - delta)[0]
    assert 2 * np.vdot(fitter.compute_loss(histogram)[1], delta) == pytest.approx(
        expected, rel=0.02
    )


def test_earlier_result_is_a_start_without_loss(result, search):
    start = ps.parse(result.best.to_text())
    assert isinstance(create_search(create_problem(start, result.target)), FlameSearch)
    assert result.target(search.to_system(search.from_system(start))) > result.score - 0.5


def test_other_start_keeps_its_variations_and_frozen_rules():
    start = ps.Flame(["x, y -> x/2, y/2 then swirl(x, y)", "x, y -> x/2 + 1, y/2"], quality=5)
    result = run_evolution(start, draw_flower(), frozen=0, evaluations=6)
    assert result.best.rules[0] == start.rules[0]
    assert result.score >= result.target(start)


def test_rule_search_crosses_xforms_and_keeps_colors_weights_and_frozen_rules():
    first, second = (
        ps.Flame([f"x, y -> x + {i}, y then {name}(x, y) : {i} with color=0.{i}" for i in indices])
        for name, indices in [("swirl", (1, 2, 3)), ("disc", (4, 5))]
    )
    search = create_search(create_problem(first, lambda flame: 0.0, frozen=0))
    for seed in range(5):
        child = search.mate(first, second, np.random.default_rng(seed))
        names = [rule.result.terms[0].name for rule in child.rules]
        assert child.rules[0] == first.rules[0]
        assert sorted(names) == ["disc", "swirl", "swirl"]
        assert [(rule.weight, rule.attributes) for rule in child.rules] == [
            (rule.weight, rule.attributes) for rule in first.rules
        ]


def test_generic_search_interprets_its_score_as_psnr(result):
    start = result.best.with_rules(result.best.rules[:2])
    target = ps.targets.Image(draw_flower())
    search = create_search(create_problem(start, target, frozen=0))
    assert not search.is_solved(Individual(start, (12.0,), 2))
    assert "its PSNR is 12.0 dB" in search.diagnose_result(start, 12.0)


def test_custom_operator_may_return_any_flame():
    def add_rule(flame, rng):
        return flame.with_rules([*flame.rules, "x, y -> x/4, y/4 then sinusoidal(x, y) : 0.01"])

    result = run_evolution(ps.Flame, draw_flower((24, 16)), generations=2, mutate=add_rule)
    assert result.failures == 0
    assert result.score > 25


def test_result_is_independent_of_workers_and_resuming(tmp_path):
    picture, checkpoint = draw_flower((24, 16)), tmp_path / "run.json"
    run_evolution(ps.Flame, picture, generations=1, checkpoint=checkpoint)
    resumed = run_evolution(ps.Flame, picture, generations=2, checkpoint=checkpoint)
    assert resumed.best == run_evolution(ps.Flame, picture, generations=2, workers=2).best


@pytest.mark.parametrize(
    "array",
    [np.eye(2), np.pad([[1.0]], 40), np.linspace(0, 1, 50)[None], np.pad(np.ones((3, 3)), 700)],
    ids=["2 x 2", "one pixel", "one row", "small shape in a large frame"],
)
def test_degenerate_pictures_are_fitted(array):
    assert run_evolution(ps.Flame, array, evaluations=1).score > 12


def test_white_cut_out_is_rejected():
    picture = draw_flower()
    picture.paste("white", mask=picture.getchannel("A").point(lambda level: 255 * (level > 0)))
    with pytest.raises(ps.ProdsysError, match="over white"):
        run_evolution(ps.Flame, picture, evaluations=1)


@pytest.mark.parametrize("stored", [[], [[0.5] * 11], [[np.nan] * 12], [[0.1] * 12] * 65])
def test_corrupt_genome_is_rejected(search, stored):
    with pytest.raises(ValueError, match="flame genome"):
        search.from_json(stored)


def test_command_evolves_a_flame(tmp_path):
    draw_flower((48, 32)).save(picture := tmp_path / "flower.png")
    output = tmp_path / "best.rules"
    run_command(["evolve", "flame", str(picture), "-o", str(output), "--generations=1", "--seed=1"])
    assert compute_psnr(ps.load(output).render(seed=1), draw_flower((48, 32))) > 28
