import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw

import prodsys as ps
from prodsys.graphics.export.hidden_lines import remove_hidden_parts
from prodsys.graphics.export.plotter_kernels import TOLERANCE, cluster_values
from prodsys.graphics.export.settings import PlotSettings
from prodsys.graphics.export.svg import write_svg
from prodsys.graphics.scene_style import SceneStyle


@pytest.fixture
def export_svg(tmp_path):
    """Return a writer that gives the root element. By default, world units are millimetres."""

    def write(geometry, **options):
        plot = PlotSettings.pop_from(options := {"paper": "100x100mm", **options})
        style = SceneStyle(**{"view": (0, 0, 100, 100), "camera": (0, 0), **options})
        write_svg(geometry, tmp_path / "a.svg", 100, style, plot)
        return ElementTree.parse(tmp_path / "a.svg").getroot()

    return write


def parse_strokes(element):
    data = "".join(path.get("d") for path in element.findall(".//{*}path"))
    return [np.array(re.findall(r"[-\d.]+", d), float).reshape(-1, 2) for d in data.split("M")[1:]]


def compute_length(element):
    return sum(np.hypot(*np.diff(line, axis=0).T).sum() for line in parse_strokes(element))


def compute_bounds(element):
    points = np.vstack(parse_strokes(element))
    return [*points.min(axis=0), *points.max(axis=0)]


def test_close_values_share_a_cluster_across_cell_boundaries():
    values = np.arange(-2000, 2000) * 3.1 * TOLERANCE
    labels, members = cluster_values(np.zeros(8000, int), np.append(values, values - TOLERANCE / 2))
    assert labels.tolist() == 2 * members.tolist() == 2 * list(range(4000))


@pytest.mark.parametrize("seed", range(3))
def test_visible_parts_agree_with_ray_casting(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(10, 90, (150, 1, 3)) + rng.normal(0, 12, (150, 3, 3))
    segments, triangles = rng.uniform(0, 100, (40, 2, 3)), np.arange(450, dtype=np.int32)
    parts, indices = remove_hidden_parts(
        segments, corners.reshape(-1, 3), triangles.reshape(-1, 3), (100, 100)
    )
    inverses = np.linalg.inv(np.dstack([corners[..., :2], np.ones((150, 3))]))
    for index, (start, end) in enumerate(segments):
        samples = start + np.linspace(0, 1, 500)[:, None] * (end - start)
        weights = np.column_stack([samples[:, :2], np.ones(500)]) @ inverses
        is_behind = (weights @ corners[..., 2:])[..., 0] > samples[:, 2]
        is_hidden = ((weights > 0).all(axis=2) & is_behind).any(axis=0)
        low, high = np.sort(parts[indices == index, :, 0], axis=1).T[..., None]
        is_drawn = ((low <= samples[:, 0] + 1e-9) & (samples[:, 0] - 1e-9 <= high)).any(axis=0)
        assert (is_drawn != is_hidden).all()


@pytest.mark.parametrize(
    ("depths", "hidden_lines", "visible_length"),
    [
        ((-5, -5), "remove", 60),
        ((5, 5), "remove", 80),
        ((-5, 5), "remove", 70),
        ((-5, -5), "keep", 80),
    ],
)
def test_polygon_hides_the_line_behind_it(
    make_geometry, export_svg, depths, hidden_lines, visible_length
):
    square = [(40, 40), (60, 40), (60, 60), (40, 60)]
    geometry = make_geometry([[(10, 50, depths[0]), (90, 50, depths[1])]], [square], width_unit=0.1)
    root = export_svg(geometry, hidden_lines=hidden_lines)
    assert compute_length(root) == pytest.approx(80 + visible_length, abs=0.01)


def test_ink_of_a_thick_branch_has_its_width(make_geometry, export_svg):
    trunk = make_geometry([[(50, 10), (50, 90)]], width_unit=10)
    root = export_svg(trunk, pen_width="0.1cm")
    [outline] = parse_strokes(root)
    assert root.find(".//{*}path").get("stroke-width") == "1"
    assert compute_bounds(root)[::2] == pytest.approx([45.5, 54.5])
    assert outline[0].tolist() == outline[-1].tolist()
    assert compute_length(export_svg(trunk, pen_width=6)) == pytest.approx(80)


def test_crossing_branches_have_one_outline(make_geometry, export_svg):
    cross = make_geometry([[(50, 10), (50, 90)], [(10, 50), (90, 50)]], width_unit=10)
    points = np.vstack(parse_strokes(export_svg(cross, camera=None, pen_width=1)))
    assert np.abs(points - 50).max(axis=1).min() == pytest.approx(4.5, abs=0.01)


def test_plain_curve_is_not_outlined(tmp_path):
    ps.export(ps.LSystem("F+F-F"), tmp_path / "a.svg", paper="a3", pen_width=0.1)
    [stroke] = parse_strokes(ElementTree.parse(tmp_path / "a.svg"))
    assert len(stroke) == 4


def test_organs_are_outlined_and_hide_each_other(make_geometry, make_squares, export_svg):
    squares = make_squares([(10, 10, 0), (20, 20, 1)], size=20)
    root = export_svg(replace(make_geometry(), instances=(squares,)))
    assert compute_length(root) == pytest.approx(160 - 20, abs=0.01)


@pytest.mark.parametrize("paper", ["100x100mm", None])
def test_perspective_magnifies_the_nearer_organ(make_geometry, make_squares, export_svg, paper):
    squares = make_squares([(-3, 0, 0), (1, 0, 5), (0, 0, 20)], size=0.2)  # the last is behind
    lens = {"field_of_view": 90, "camera_distance": 10, "look_at": (0, 0, 0), "view": None}
    root = export_svg(replace(make_geometry(), instances=(squares,)), paper=paper, **lens)
    sizes = sorted(np.ptp(stroke[:, 0]) for stroke in parse_strokes(root))
    assert sizes == pytest.approx([1, 2], abs=0.01)


@pytest.mark.parametrize("size", [4, 40])
def test_screen_paints_the_nearer_organ_last(make_geometry, make_squares, export_svg, size):
    squares = make_squares([(10, 10, 1), (10 + size / 2, 10, 0)], size=size, colors=[0, 1])
    root = export_svg(
        replace(make_geometry(), instances=(squares,)), paper=None, palette="red blue"
    )
    image = Image.new("RGB", (100, 100))
    for path in root.findall(".//{*}path"):
        points = np.array(re.findall(r"[-\d.]+", path.get("d")), float)
        ImageDraw.Draw(image).polygon(points.tolist(), path.get("fill"))
    row = np.asarray(image)[88]
    assert [row[10 + size * quarter // 4].argmax() for quarter in (1, 3, 5)] == [0, 0, 2]


@pytest.mark.parametrize(("word", "width_unit"), [("F+F+F+F", None), ("!(0.5)F[+F][-F]", 1)])
def test_ink_reaches_the_margin_and_stays_inside(tmp_path, word, width_unit):
    options = {"paper": "a4", "paper_margin": "2cm", "pen_width": 1, "width_unit": width_unit}
    ps.export(ps.LSystem(word), tmp_path / "a.svg", **options)
    left, top, right, bottom = compute_bounds(ElementTree.parse(tmp_path / "a.svg"))
    assert (left, right) == pytest.approx((20.5, 189.5), abs=0.01)
    assert 20.5 < top == pytest.approx(297 - bottom, abs=0.02)


def test_view_is_clipped_at_the_margin(make_geometry, export_svg):
    root = export_svg(make_geometry([[(-500, 50), (500, 50)]]), paper_margin=10, pen_width=2)
    assert compute_bounds(root) == [11, 50, 89, 50]


def test_similar_colors_share_the_pen_of_the_most_used(make_geometry, export_svg):
    lines = make_geometry([[(0, n), (10 * n, n)] for n in range(1, 5)], colors=[0, 1, 2, 3])
    layers = export_svg(lines, palette="#f00 #00f #e00 #00e", pens=2).findall("{*}g")
    lengths = {layer.get("stroke"): compute_length(layer) for layer in layers}
    assert lengths == {"#ee0000": 40, "#0000ee": 60}


def test_short_trunk_keeps_a_pen_apart_from_two_greens(export_svg):
    tree = ps.LSystem("-f(5)+F'F(30)'F(20)").geometry(0)
    layers = export_svg(tree, palette="#6b4f3a #1f5a26 #7aaa50", pens=2).findall("{*}g")
    assert {layer.get("stroke") for layer in layers} == {"#6b4f3a", "#1f5a26"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.svg", {"pens": 2}, "pens applies only to a plot"),
        ("a.png", {"pen_width": 2}, "pen_width applies only to an .svg"),
        ("a.svg", {"paper": "a6", "paper_margin": 60}, "no room"),
        ("a.svg", {"paper": "a6", "pen_width": "thin"}, "pen_width must be a length"),
        ("a.svg", {"paper": "a6", "pens": 0}, "pens"),
    ],
)
def test_invalid_plot_options_are_rejected(tmp_path, name, options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.export(ps.LSystem("F"), tmp_path / name, **options)
