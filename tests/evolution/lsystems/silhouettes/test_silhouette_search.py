import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage.morphology import skeletonize

import prodsys as ps
from prodsys.evolution.lsystems.drawing_search import is_line_drawing
from prodsys.evolution.lsystems.silhouettes import get_silhouette, trace_silhouette
from prodsys.evolution.problems import create_problem, create_search


def read_mask(picture):
    return np.asarray(picture.convert("L")) < 175


def compute_iou(first, second):
    first, second = read_mask(first), read_mask(second)
    return (first & second).sum() / (first | second).sum()


def locate_root(picture):
    silhouette = get_silhouette(ps.targets.Image(picture))
    root = silhouette.graph.points[silhouette.graph.rooted_tree[0][0]]
    return silhouette.origin + silhouette.pixel_size * root


def evolve_picture(picture, **options):
    options = {"generations": 2, "seed": 1} | options
    return ps.evolve(ps.LSystem, ps.targets.Image(picture), **options)


@pytest.fixture(scope="module")
def result(tree_picture):
    return evolve_picture(tree_picture)


def test_the_saved_system_renders_the_picture_in_its_frame(result, tree_picture, tmp_path):
    result.best.save(tmp_path / "tree.rules")
    system = ps.load(tmp_path / "tree.rules")
    assert compute_iou(system.render(size=tree_picture.size), tree_picture) > 0.9
    length = np.linalg.norm(np.diff(system.geometry().segments, axis=1), axis=2).sum()
    assert length < 1.5 * skeletonize(read_mask(tree_picture)).sum()
    assert result.score == pytest.approx(result.target(system))


def test_widths_do_not_depend_on_the_shape_of_the_render(result, tree_picture):
    square = result.best.render(size=300)
    assert compute_iou(square.crop((0, 30, 300, 270)), tree_picture) > 0.9


def test_the_system_has_the_colors_of_the_picture(result, tree_picture):
    drawn, expected = np.asarray(result.best.render(size=(300, 240))), np.asarray(tree_picture)
    for color in [(100, 60, 30), (40, 150, 50), (255, 255, 240)]:
        assert np.median(drawn[(expected == color).all(axis=2)], axis=0) == pytest.approx(
            color, abs=4
        )


def test_the_plant_grows_from_its_base(result):
    system = result.best
    masks = [read_mask(system.render((300, 240), steps=n)) for n in range(1, system.steps + 3)]
    areas = [mask.sum() for mask in masks]
    assert system.steps >= 4
    assert masks[0][215, 115:125].any()
    assert areas[0] < 0.35 * areas[-1]
    assert (np.diff(areas[:-3]) > 0).all()
    assert np.array_equal(masks[-3], masks[-1])


def test_the_front_runs_from_few_rules_to_the_best(result):
    assert result.front[0].system == result.best
    assert len(result.front) >= 4
    assert result.front[-1].size < result.front[0].size / 3
    assert len(result.front[-1].system.rules) <= 6


def test_repeated_leaflets_become_one_rule(frond_picture):
    system = evolve_picture(frond_picture, generations=3, islands=1, population=20).best
    assert sum(str(rule.result).count("Motif") for rule in system.rules) >= 8
    assert compute_iou(system.render(size=frond_picture.size), frond_picture) > 0.85


@pytest.mark.parametrize("angle", [0, 50, 90, 180, 250])
def test_the_root_is_found_at_any_rotation(tree_picture, angle):
    rotated = tree_picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="ivory")
    expected = complex(*rotated.size) / 2 + (-30 - 100j) * np.exp(1j * np.radians(angle))
    assert abs(locate_root(rotated) - expected) < 12


def test_a_resumed_run_equals_an_uninterrupted_one(result, tree_picture, tmp_path):
    evolve_picture(tree_picture, generations=1, checkpoint=tmp_path / "run.json", workers=2)
    assert evolve_picture(tree_picture, checkpoint=tmp_path / "run.json").best == result.best


def test_a_custom_mutation_receives_and_returns_systems(tree_picture):
    options = {"population": 8, "islands": 1}
    best = evolve_picture(tree_picture, mutate=lambda system, rng: system, **options).best
    assert compute_iou(best.render(size=tree_picture.size), tree_picture) > 0.9


@pytest.mark.parametrize("line_width", [2, 6])
def test_a_dense_line_drawing_is_not_a_silhouette(line_width):
    bush = ps.LSystem("F", ["F -> FF-[-F+F+F]+[+F-F-F]"], angle=22, steps=4)
    target = ps.targets.Image(bush.render(512, line_width=line_width, palette="#a02010"))
    assert is_line_drawing(target)
    (color,) = get_silhouette(target).palette.tolist()
    assert color == pytest.approx((160, 32, 16), abs=20)


def test_tapered_plants_are_not_line_drawings(tree_picture, frond_picture):
    for picture in (tree_picture, frond_picture):
        assert not is_line_drawing(ps.targets.Image(picture))


def test_a_detached_leaflet_below_the_stem_is_not_the_root(frond_picture):
    picture = ImageOps.expand(frond_picture, (0, 0, 0, 70), "white")
    ImageDraw.Draw(picture).line([(118, 305), (112, 362)], "black", 9)
    assert abs(locate_root(picture) - (120 + 80j)) < 10


def test_markings_in_a_wide_stroke_do_not_become_rings():
    picture = Image.new("RGB", (120, 240), "white")
    draw = ImageDraw.Draw(picture)
    draw.rounded_rectangle((40, 10, 80, 230), 20, "red")
    for y in (50, 120, 190):
        draw.circle((60, y), 14, "gold")
    best = trace_silhouette(ps.targets.Image(picture))[0]
    assert {best.style.palette[index][:3] for index in best.geometry().colors} == {(255, 0, 0)}


Y, X = np.mgrid[:60, :60]
DEGENERATE_MASKS = {
    "disc": np.hypot(X - 30, Y - 30) < 20,
    "ring": abs(np.hypot(X - 30, Y - 30) - 20) < 3,
    "bar": (abs(X - 30) < 3) & (abs(Y - 30) < 25),
    "collinear discs": np.hypot(X % 20 - 10, Y - 30) < 5,
    "parallel bars": (abs(Y % 30 - 15) < 3) & (abs(X - 30) < 25),
    "two discs": np.hypot(X % 30 - 15, Y - 30) < 8,
}


@pytest.mark.parametrize("name", DEGENERATE_MASKS)
def test_shapes_without_branches_are_traced(name):
    picture = Image.fromarray(~DEGENERATE_MASKS[name])
    best = trace_silhouette(ps.targets.Image(picture))[0]
    assert compute_iou(best.render(size=60), picture) > 0.8


def test_only_a_poor_match_has_a_warning(result):
    search = create_search(create_problem(ps.LSystem, result.target))
    assert result.warning is None
    assert "similarity to the picture is 0.54" in search.diagnose_result(search.tracing, 0.54)
