import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.graphics.materials import Light, Material
from prodsys.graphics.patterns import PATTERNS, draw_pattern

SCENE = """
axiom: F[&F]
Material 2: rgb(0, 128, 0) Back_Colour=#88aa66, texture=Veins
material 3:
texture 1: spots
lights: azimuth=120 elevation=30; red shadows=no
ground: transparent
sky: skyblue
look_at: 0 1 0
"""


def test_typed_scene_options_are_parsed_and_round_trip():
    system = ps.parse(SCENE)
    assert system.style.materials == {
        2: Material(color="green", back_color="#88aa66", texture="veins"),
        3: Material(),
    }
    assert system.style.lights == (Light(120, 30), Light(color="red", shadows=False))
    assert ps.parse(system.to_text()) == system


@pytest.mark.parametrize("lights", [[], [{}], "intensity=2"])
def test_lights_round_trip(lights):
    system = ps.LSystem("F", lights=lights)
    assert ps.parse(system.to_text()).style.lights == system.style.lights


def test_image_texture_is_embedded_losslessly(tmp_path):
    pixels = np.random.default_rng(1).integers(256, size=(40, 30, 4), dtype=np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "my leaf.png")
    text = ps.LSystem("F", materials={1: {"texture": path}}, textures={7: pixels}).to_text()
    path.unlink()
    style = ps.parse(text).style
    assert (style.materials[1].texture.pixels == pixels).all()
    assert (style.textures[7].pixels == pixels).all()


@pytest.mark.parametrize("pixels", [[[0.2, 1.0]], [[51, 255]], [[[0.2] * 3, [1.0] * 3]]])
def test_texture_array_may_have_any_numeric_type(pixels):
    assert Material(texture=np.array(pixels)).texture.pixels[0, :, 0].tolist() == [51, 255]


@pytest.mark.parametrize("pixels", [[[2.0]], [[-1]], [[np.nan]], [1, 2], [["red"]], [[]]])
def test_invalid_texture_array_is_rejected(pixels):
    with pytest.raises(ps.ProdsysError, match="texture array"):
        Material(texture=np.array(pixels))


def test_file_reads_textures_in_its_own_directory_tree_only(tmp_path):
    (path := tmp_path / "model" / "plant.rules").parent.mkdir()
    for directory in (tmp_path, path.parent):
        Image.new("RGB", (2, 2), "red").save(directory / "leaf.png")
    for line in ("material 1: texture={}", "texture 1: {}", "organ Leaf: leaf texture={}"):
        path.write_text(f"axiom: F\n{line.format('leaf.png')}")
        assert "png:iVBOR" in ps.load(path).to_text()
        path.write_text(f"axiom: F\n{line.format('../leaf.png')}")
        with pytest.raises(ps.ProdsysError, match="outside the directory"):
            ps.load(path)


def test_replace_merges_materials():
    materials = ps.parse(SCENE).replace(materials={3: "red", 4: "blue"}).style.materials
    colors = [material.color[:3] for material in materials.values()]
    assert colors == [(0, 128, 0), (255, 0, 0), (0, 0, 255)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("material 1: texture=leaf.png", "line 2.*cannot open the texture"),
        ("texture 1: ../leaf.png", "cannot open the texture"),
        ("texture 1: png:AAAA", "cannot decode"),
        ("material 1: texture=vein", "veins"),
        ("material 1: rougness=1", "roughness"),
        ("material 1: opacity=2", "opacity"),
        ("material 4096: red", "4095|4,095"),
        ("material 1: red\nmaterial1: blue", "twice"),
        ("lights: elevation=100", "elevation"),
        ("fov: 30", "field_of_view"),
        ("look_at: 1,2", "x,y,z"),
        ("camera_distance: 5", "field_of_view"),
        ("ground_height: 0", "set ground"),
        ("samples: 26", "got 26: set renderer"),
        ("field_of_view: 30\ncamera_distance: 1\nlook_at: 0,0,-9\ncamera: 0,0", "behind"),
    ],
)
def test_invalid_scene_option_is_named(line, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(f"axiom: F\n{line}").render(8)


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern_is_opaque_and_has_contrast(name):
    pixels = draw_pattern(name)
    assert pixels[..., 3].min() == 255
    assert np.ptp(pixels[..., 1]) > 30


def test_command_selects_the_morph_target_from_a_pack(tmp_path, capsys):
    (pack := tmp_path / "pack.ifs").write_text("a {.5 0 0 .5 0 0 1}\nb {.5 0 0 .5 1 0 1}\n")
    command = ["render", "fern", "-o", str(tmp_path / "out.gif"), "--morph-to", str(pack)]
    assert run_command(command) != 0
    assert "--morph-entry" in capsys.readouterr().err
    assert run_command([*command, "--morph-entry", "b", "--frames", "2", "--size", "16"]) == 0


def test_command_stores_scene_options(tmp_path):
    (source := tmp_path / "in.rules").write_text(SCENE)
    Image.new("RGB", (2, 2), "red").save(image := tmp_path / "leaf.png")
    options = ["--material", f"5: texture={image}", "--texture", f"2:{image}", "--ground", "tan"]
    options += ["--light", "azimuth=1", "--light", "azimuth=2", "--field-of-view", "20"]
    assert run_command(["render", str(source), "-o", str(tmp_path / "out.rules"), *options]) == 0
    expected = ps.load(source).replace(
        materials={5: {"texture": image}},
        textures={2: image},
        ground="tan",
        lights="azimuth=1; azimuth=2",
        field_of_view=20,
    )
    assert ps.load(tmp_path / "out.rules") == expected
    assert list(expected.style.materials) == [2, 3, 5]
