from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageSequence

import prodsys as ps
from prodsys.cli.app import run_command

SUFFIXES = [".svg", ".obj", ".ply", ".stl", ".glb", ".gif"]


@pytest.fixture
def plant():
    return ps.LSystem("F", ["F -> F[+F]F : 1", "F -> F[&F]F : 1"], angle=30, steps=3)


def read_foreground_boxes(path):
    with Image.open(path) as animation:
        masks = [
            np.asarray(frame.convert("L")) < 235 for frame in ImageSequence.Iterator(animation)
        ]
    return np.array([Image.fromarray(mask).getbbox() for mask in masks])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_output_depends_only_on_the_seed(plant, tmp_path, suffix):
    paths = [tmp_path / f"{name}{suffix}" for name in "abc"]
    for path, seed, workers in zip(paths, (1, 1, 2), (1, 2, 1), strict=True):
        ps.export(plant, path, seed=seed, size=48, workers=workers)
    first, repeated, other = (path.read_bytes() for path in paths)
    assert first == repeated != other


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_invalid_input_writes_no_file(plant, tmp_path, suffix):
    with pytest.raises(ps.ProdsysError, match="line_width"):
        ps.export(plant, tmp_path / f"a{suffix}", line_widht=2)
    with pytest.raises(ps.EvaluationError, match="draws"):
        ps.export(ps.LSystem("A", ["A -> AB"], steps=2), tmp_path / f"a{suffix}")
    assert not any(tmp_path.iterdir())


def test_svg_metadata_reproduces_the_file(tmp_path):
    source, first, second = tmp_path / "a.rules", tmp_path / "a.svg", tmp_path / "b.svg"
    source.write_text("axiom: A\nangle: 60\nA -> A+A : 1\nA -> A-A : 1\n")
    run_command(
        ["render", str(source), "-o", str(first), "--paper", "a5", "--draws", "A", "--steps", "4"]
    )
    root = ElementTree.parse(first).getroot()
    rules, seed, steps = (element.text for element in root.find("{*}metadata"))
    ps.export(ps.parse(rules), second, seed=int(seed), steps=int(steps), paper="a5")
    assert second.read_text() == first.read_text()


@pytest.mark.parametrize(("name", "frames", "count"), [("a.gif", 4, 4), ("a.webp", 9, 9)])
def test_growth_keeps_the_root_fixed(plant, tmp_path, name, frames, count):
    ps.export(plant, tmp_path / name, frames=frames, size=128, line_width=30, seed=1)
    boxes = read_foreground_boxes(tmp_path / name)
    assert len(boxes) == count
    assert (np.diff(boxes[:, 1]) < 0).all()
    assert np.ptp(boxes[:, 3]) <= 1


def test_turntable_keeps_planar_geometry_in_view(tmp_path):
    fork = ps.LSystem("F[+F][-F]", angle=60)
    options = {"frames": 4, "size": 64, "camera": (0, 0), "line_width": 30}
    ps.export(fork, tmp_path / "a.gif", animate="turntable", **options)
    left, top, right, bottom = read_foreground_boxes(tmp_path / "a.gif").T
    assert ((right - left) > 50).tolist() == [True, False, True, False]
    assert len({*top}) == len({*bottom}) == 1
    assert 0 < left.min() < right.max() < 64


def test_invalid_animation_options_are_rejected(plant, tmp_path):
    with pytest.raises(ps.ProdsysError, match="turntable"):
        ps.export(plant, tmp_path / "a.gif", animate="turntabel")
    with pytest.raises(ps.LimitError, match="fewer frames"):
        ps.export(plant, tmp_path / "a.gif", frames=5000)


@pytest.mark.parametrize(("palette", "count"), [("black red", 2), (None, 6), ("viridis", 8)])
def test_plot_in_drawing_order_has_one_layer_per_pen(tmp_path, palette, count):
    system = ps.LSystem("F+F-" * 40, color_by="order", palette=palette)
    ps.export(system, tmp_path / "a.svg", paper="a4")
    layers = ElementTree.parse(tmp_path / "a.svg").findall("{*}g")
    assert len(layers) == count
    if palette == "black red":
        assert [layer.get("stroke") for layer in layers] == ["#000000", "#ff0000"]


@pytest.mark.parametrize(
    ("word", "options", "diameter"),
    [
        ("!(2)F(10)", {}, 2),
        ("#(0.1)F(10)", {}, 0.1),
        ("!(2)F(10)", {"width_unit": 0.25}, 0.5),
        ("!(2)F(10)", {"line_width": 10, "margin": 0.25, "camera": (0, 0)}, 10 / 1024 * 20),
    ],
)
def test_width_commands_set_the_mesh_diameter(tmp_path, word, options, diameter):
    ps.export(ps.LSystem(word), tmp_path / "a.obj", **options)
    assert trimesh.load(tmp_path / "a.obj").extents[0] == pytest.approx(diameter, rel=0.02)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".svg", {"paper": "a5", "paper_margin": "1in", "pen_width": 0.5, "pens": 1}),
        (".svg", {"paper": "a5", "hidden_lines": "keep"}),
        (".glb", {"height": 0.3, "instancing": "gpu"}),
        (".obj", {"unit_length": 0.01}),
    ],
)
def test_command_equals_the_api(tmp_path, suffix, options):
    system = ps.LSystem("A", ["A -> F[&Leaf]/A"], 50, organs={"Leaf": "leaf"})
    system.save(source := tmp_path / "a.rules")
    paths = [tmp_path / f"{name}{suffix}" for name in "ab"]
    options = {"steps": 3.5, "seed": 1, **options}
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    run_command(["render", str(source), "-o", str(paths[0]), *arguments])
    ps.export(system, paths[1], **options)
    assert paths[0].read_bytes() == paths[1].read_bytes()
