import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

import prodsys as ps


@pytest.mark.parametrize("name", ["fern", "menger"])
def test_fractint_export_round_trips(tmp_path, name):
    ps.export(system := ps.load(name), tmp_path / "a.ifs", name=name, seed=1)
    reloaded = ps.load(tmp_path / "a.ifs", name)
    assert np.array_equal(reloaded.maps, system.maps)
    assert reloaded.weights == pytest.approx(system.weights)


@pytest.mark.parametrize("name", ["fern", "tetrahedron"])
def test_point_cloud_files_equal_points(tmp_path, name):
    import trimesh

    points = ps.load(name).points(500, seed=1)
    for suffix in ("npy", "PLY"):
        ps.export(ps.load(name), tmp_path / f"a.{suffix}", points=500, seed=1)
    assert np.array_equal(np.load(tmp_path / "a.npy"), points)
    assert np.array_equal(trimesh.load(tmp_path / "a.PLY").vertices[:, : points.shape[1]], points)


def test_svg_has_one_triangle_per_copy(tmp_path):
    ps.export(ps.load("sierpinski"), tmp_path / "a.svg", steps=3)
    paths = ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}path")
    assert [path.get("d").count("L") for path in paths] == [2] * 27


@pytest.mark.parametrize(
    ("name", "file", "options", "count"),
    [
        ("fern", "a.gif", {"morph_to": "sierpinski", "frames": 6}, 6),
        ("tetrahedron", "a.webp", {"frames": 4}, 4),
        ("carpet", "a.gif", {"steps": 2}, 3),
    ],
)
def test_animation_has_distinct_frames(tmp_path, name, file, options, count):
    options = {key: ps.load(v) if key == "morph_to" else v for key, v in options.items()}
    ps.export(ps.load(name), tmp_path / file, size=64, seed=1, **options)
    with Image.open(tmp_path / file) as animation:
        frames = [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(animation)]
    assert len(frames) == count
    assert len(set(frames)) >= 3


@pytest.mark.parametrize(
    ("name", "file", "options", "message"),
    [
        ("forbidden-corner", "a.ifs", {}, "cannot hold transitions"),
        ("fern", "a.npy", {"size": 5}, "unknown option"),
        ("fern", "a.gif", {"animate": "turntable"}, "needs a 3D system"),
        ("fern", "a.gif", {"morph_to": "sierpinski"}, "only with another"),
        ("fern", "a.gif", {"frames": 9000}, "limit"),
        ("fern", "a.ply", {"points": 1e12}, "limit"),
    ],
)
def test_failed_export_leaves_no_file(tmp_path, name, file, options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.export(ps.load(name), tmp_path / file, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("sides", "paper"), [((1, 2), "a4"), ((2, 1), "a4 landscape")])
def test_svg_on_paper_fills_long_side_of_page(tmp_path, sides, paper):
    rectangle = ps.IFS([[0.5, 0, 0, 0.5, x, y] for x in (0, sides[0]) for y in (0, sides[1])])
    ps.export(rectangle, tmp_path / "a.svg", paper=paper, steps=0)
    paths = ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}path")
    numbers = re.findall(r"-?[\d.]+", " ".join(path.get("d") for path in paths))
    extent = np.ptp(np.array(numbers, float).reshape(-1, 2), axis=0)
    assert extent.max() == pytest.approx(297 - 2 * 0.04 * 210, abs=1)


def test_turntable_turns_counterclockwise_seen_from_above(tmp_path):
    corners = [(1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]
    system = ps.IFS([[*np.eye(3).ravel() / 20, *corner] for corner in corners], camera=(0, 90))
    options = {"color_by": "map", "palette": "red black black black", "line_width": 40}
    ps.export(system, tmp_path / "a.gif", frames=4, size=64, seed=1, **options)
    with Image.open(tmp_path / "a.gif") as animation:
        animation.seek(1)
        pixels = np.asarray(animation.convert("RGB"), int)
    rows, _ = np.nonzero(pixels[..., 0] - pixels[..., 1] > 100)
    assert rows.max() < 16  # the copy at +x has moved from the right to the top


def test_growth_rejects_both_steps_and_frames(tmp_path):
    with pytest.raises(ps.ProdsysError, match="give steps or frames, not both"):
        ps.export(ps.load("fern"), tmp_path / "a.gif", steps=5, frames=3)
