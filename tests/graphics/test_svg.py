import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

from prodsys import ProdsysError
from prodsys.graphics.export import svg
from prodsys.graphics.export.plotter import merge_strokes, remove_overlaps
from prodsys.graphics.export.settings import PlotSettings, as_paper
from prodsys.graphics.style import Style

INKSCAPE = "{http://www.inkscape.org/namespaces/inkscape}"


@pytest.fixture
def export_svg(tmp_path):
    """Return a writer that gives the root element. By default, world units are page units."""

    def write(geometry, style=(), **options):
        plot = PlotSettings.pop_from(options)
        style = Style().with_options(**{"view": (0, 0, 100, 100), **dict(style)})
        svg.write_svg(geometry, tmp_path / "a.svg", 100, style, plot, **options)
        return ElementTree.parse(tmp_path / "a.svg").getroot()

    return write


def parse_strokes(element):
    data = "".join(path.get("d") for path in element.findall(".//{*}path"))
    return [np.array(re.findall(r"[-\d.]+", d), float).reshape(-1, 2) for d in data.split("M")[1:]]


def split_strokes(segments):
    points, is_start = merge_strokes(segments, np.zeros(2))
    return np.split(points, np.flatnonzero(is_start)[1:])


def compute_length(lines):
    return sum(np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in lines)


@pytest.mark.parametrize("seed", range(8))
def test_lattice_edges_are_drawn_once_in_the_fewest_strokes(seed):
    rng = np.random.default_rng(seed)
    moves = np.array([1, 1j, -1, -1j])[rng.integers(4, size=300)]
    counts = rng.integers(1, 4, size=300)
    visited = np.cumsum([0, *moves.repeat(counts)])
    edges = {frozenset(edge) for edge in pairwise(visited)}
    _, degrees = np.unique([end for edge in edges for end in edge], return_counts=True)
    rotated = np.cumsum([0, *moves * counts * np.exp(1j * np.radians(15 * seed))])
    points = np.stack([rotated.real, rotated.imag], axis=1)
    parts, _ = remove_overlaps(np.stack([points[:-1], points[1:]], axis=1))
    lines = split_strokes(parts)
    assert compute_length(lines) == pytest.approx(len(edges))
    assert len(lines) == max(np.count_nonzero(degrees % 2) // 2, 1)


def test_strokes_are_ordered_by_nearest_endpoint():
    dashes = np.random.default_rng(1).uniform(size=(300, 2, 2))
    lines = split_strokes(dashes)
    assert len(lines) == 300
    for index in range(1, 300):
        travel = np.linalg.norm(np.array(lines[index:]) - lines[index - 1][-1], axis=2)
        assert travel[0, 0] == travel.min()


def test_collinear_segments_merge_with_y_down(make_geometry, export_svg):
    [line] = parse_strokes(export_svg(make_geometry([[(10, 10), (10, 30)], [(10, 20), (10, 70)]])))
    assert line.tolist() == [[10, 30], [10, 90]]


def test_only_isolated_dots_are_drawn(make_geometry, export_svg):
    geometry = make_geometry([[(5, 5), (5, 9)], [(5, 9), (5, 9)], [(50, 50), (50, 50)]])
    dot, line = parse_strokes(export_svg(geometry))
    assert (dot.tolist(), line.tolist()) == ([[50, 50], [50, 50]], [[5, 91], [5, 95]])


def test_each_color_is_a_layer_and_the_later_wins_an_overlap(make_geometry, export_svg):
    lines = make_geometry(
        [[(0, 5), (60, 5)], [(40, 5), (90, 5)], [(0, 9), (7, 9)]], colors=[0, 1, 2]
    )
    layers = export_svg(lines, {"palette": "red blue"}).findall("{*}g")
    assert {layer.get(INKSCAPE + "groupmode") for layer in layers} == {"layer"}
    lengths = {layer.get("stroke"): compute_length(parse_strokes(layer)) for layer in layers}
    assert lengths == {"#ff0000": 47, "#0000ff": 50}


def test_lines_are_clipped_to_the_page(make_geometry, export_svg):
    root = export_svg(make_geometry([[(-1e9, 50), (1e9, 50)], [(200, 0), (300, 0)]]))
    assert compute_length(parse_strokes(root)) == pytest.approx(100)
    assert parse_strokes(export_svg(make_geometry([[(200, 0), (300, 0)]]))) == []


def test_paper_has_outlines_and_no_background(make_geometry, export_svg):
    tiles = [[(x, 0), (x + 10, 0), (x + 10, 10), (x, 10)] for x in (0, 10)]
    geometry, style = make_geometry(polygons=tiles), {"background": "navy", "palette": "red"}
    root = export_svg(geometry, style, paper="10x10cm")
    assert (root.get("width"), root.get("viewBox")) == ("100mm", "0 0 100 100")
    assert root.find("{*}rect") is None
    assert compute_length(parse_strokes(root)) == pytest.approx(70)
    screen = export_svg(geometry, style)
    assert screen.find("{*}rect").get("fill") == "#000080"
    assert [path.get("fill") for path in screen.findall(".//{*}path")] == ["#ff0000"] * 2


def test_long_stroke_is_split_for_xml_parsers(make_geometry, export_svg, monkeypatch):
    monkeypatch.setattr(svg, "_MAX_PATH_POINTS", 10)
    root = export_svg(make_geometry(list(pairwise((3 * n, 4 * (n % 2)) for n in range(31)))))
    assert len(root.findall(".//{*}path")) == 3
    assert compute_length(parse_strokes(root)) == pytest.approx(150)


def test_short_strokes_are_not_split(make_geometry, export_svg, monkeypatch):
    monkeypatch.setattr(svg, "_MAX_PATH_POINTS", 10)
    root = export_svg(make_geometry([[(x, 0), (x, 5)] for x in range(31)]))
    assert [len(stroke) for stroke in parse_strokes(root)] == [2] * 31


def test_metadata_is_escaped(make_geometry, export_svg):
    rules = "A < B > C -> &F ]]> --> </metadata><script/>"
    root = export_svg(make_geometry([[(0, 0), (9, 9)]]), rules=rules + "\x01", seed=0)
    assert root.find(".//{urn:prodsys}rules").text == rules + "\ufffd"
    assert root.find(".//{urn:prodsys}seed").text == "0"


def test_paper_sizes():
    assert as_paper("Letter") == as_paper("8.5 in × 11 in") == (215.9, 279.4)
    assert as_paper("a3-landscape") == as_paper((420, 297)) == (420, 297)
    for invalid in ["a44", "0x5mm", 7, "10x10 furlongs"]:
        with pytest.raises(ProdsysError, match="paper"):
            as_paper(invalid)


def test_wide_dot_at_the_start_is_drawn(make_geometry, export_svg):
    segments = [[(5, 5), (5, 5)], [(5, 5), (5, 9)], [(50, 50), (50, 60)]]
    strokes = parse_strokes(export_svg(make_geometry(segments, widths=[4, 1, 4])))
    assert [[5, 95], [5, 95]] in [stroke.tolist() for stroke in strokes]
