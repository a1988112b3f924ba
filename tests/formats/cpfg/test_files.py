"""The view of a cpfg model, and the files that it names."""

import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.graphics.bounds import iter_points

RAMP = "points: 4\n0 0\n0.25 1\n0.75 3\n1 4\n"  # y = 4x
STEP = "points: 4\n0 0\n0.5 0\n0.5 1\n1 1\n"
PATCH = "\n".join("  ".join(f"{x} {y} 0" for x in (0, 1, 2, 3)) for y in (10, 12, 14, 16))
SURFACE = f"""0 3 10 16 0 0
CONTACT POINT  X: 0 Y: 10 Z: 0
END POINT  X: 0 Y: 16 Z: 0
HEADING  X: 0 Y: 1 Z: 0
UP  X: 0 Y: 0 Z: 1
SIZE: 6
Blade
TOP COLOR: 0 DIFFUSE: 0 BOTTOM COLOR: 0 DIFFUSE: 0
AL: ~ A: ~ AR: ~
L: ~ R: ~
BL: ~ B: ~ BR: ~
{PATCH}
"""


@pytest.fixture
def load_model(tmp_path):
    def load(axiom="F", view="", files=None, header="", **options):
        model = f"Lsystem: 1\n{header}\nAxiom: {axiom}\nendlsystem\n"
        (directory := tmp_path / "model").mkdir(exist_ok=True)
        for name, data in ({"plant.l": model, "plant.v": view} | (files or {})).items():
            if data is not None:
                (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)
        system = ps.load(directory / "plant.l", **options)
        assert ps.parse(system.to_text()) == system
        return system

    return load


def measure_box(system):
    points = np.concatenate([*iter_points(system.geometry())])
    return np.array([points.min(axis=0), points.max(axis=0)])


@pytest.mark.parametrize(
    ("view", "angle"),
    [
        ("cue range: 0\n", 45),
        ("angle factor: 6 /* a hexagon */\n", 60),
        ("angle factor: 4\r\nAngle  Increment: 22.5\r\n", 22.5),
        ("#define A 30\nangle increment: A // degrees", 30),
    ],
)
def test_view_sets_the_angle(load_model, view, angle):
    assert load_model(view=view, files={"other.v": "angle increment: 1"}).angle == angle


def test_view_is_chosen_by_argument_then_command_line_then_name(load_model, tmp_path):
    (view_file := tmp_path / "elsewhere.v").write_text("angle increment: 1")
    files = {"plant.v": None, "a.v": "angle increment: 2", "panel.v": "type: SLIDER"}
    assert load_model(files=files).angle == 2
    with pytest.raises(ps.ProdsysError, match=r"a\.v or b\.v.*view_file="):
        load_model(files=files | {"b.v": "angle increment: 3"})
    assert load_model(files={"specifications": "generate:\n\tcpfg plant.l b.v"}).angle == 3
    assert load_model(view_file=view_file).angle == 1


def test_missing_view_gives_a_warning(load_model):
    with pytest.warns(UserWarning, match="no view file"):
        assert load_model(files={"plant.v": None}).angle == 45


def test_view_file_is_only_for_cpfg():
    with pytest.raises(ps.ProdsysError, match="view_file is for a cpfg model"):
        ps.load("fern", view_file="plant.v")


@pytest.mark.parametrize(
    ("view", "files", "expected"),
    [
        ("function: A.func", {"a.func": f"range: 0 1\n{STEP}"}, [0.106, 1]),
        ("function: a.func 3", {"a.func": f"range: 0 1\n{STEP}"}, [0.25, 1]),
        ("function: a.func 3", {"a.func": f"fver 1 1\nname: a\nsamples: 0\n{STEP}"}, [0.106, 1]),
    ],
)
def test_function_is_a_clamped_spline_or_its_samples(load_model, view, files, expected):
    word = load_model("A(func(1, 0.25), func(1, 7))", view, files).run()
    assert word.parameters == pytest.approx(expected, abs=1e-3)


def test_function_set_defines_macros(load_model):
    records = [
        f"fver 1 1\nname: {n}\nsamples: 0\nflip: off\n{p}" for n, p in [("s", STEP), ("UP", RAMP)]
    ]
    files = {"all.fset": "funcgalleryver 1 1\nitems: 2\n" + "".join(records)}
    axiom, header = "A(func(UP, 0.25), func(i, 0.5), func(i - 1, 0.5))", "Start: {i = 2;}"
    word = load_model(axiom, "function set: all.fset", files, header).run()
    assert word.parameters == pytest.approx([1, 2, 0.5], abs=1e-3)


def test_curve_is_read_by_arc_length(load_model):
    files = {"c.con": "version: 1.4\npoints: 2\ntype: bspline\n0 0 0 3\n3 4 0 3\n"}
    word = load_model("A(curveGAL(1), curveX(1, 0.2), curveY(1, 1))", "curve: c.con", files).run()
    assert word.parameters == pytest.approx([5, 0.6, 4])


def test_surface_is_scaled_and_moves_the_turtle(load_model):
    system = load_model("~l(2)F", "surface: l leaf.s 1.5 4 4", {"leaf.s": SURFACE})
    assert measure_box(system) == pytest.approx(np.array([[-1.5, 0, 0], [0, 4, 0]]), abs=1e-6)


@pytest.mark.parametrize(
    "contour",
    [
        "6 3 open\n" + "-1 0 0\n" * 3 + "1 0 0\n" * 3,
        "6 2 open\n" + "-1 0\n" * 3 + "1 0\n" * 3,
        "cver 1 3\nname: c\npoints: 2 6\ntype: or\nsamples: 8\n-1 0 0 3\n1 0 0 3\n",
    ],
)
def test_contour_is_the_cross_section(load_model, contour):
    view = "line style: cylinder\ncontour: 1 c.con"
    system = load_model("@#(1)#(4)@Gsf@Ge(1)", view, {"c.con": contour})
    assert sorted(np.ptp(measure_box(system), axis=0)) == pytest.approx([0, 1, 4], abs=1e-2)


@pytest.mark.parametrize(
    ("view", "axiom", "degrees"),
    [
        ("tropism direction: 1,0,0\ninitial elasticity: 0.5", "FF", 30),
        ("tropism: T: 1 0 0 E: 0.5", "F", np.degrees(0.5)),
        ("tropism direction: 1,0,0\ntropism: T: 1,0,0", "FF", 0),
    ],
)
def test_tropism_bends_the_last_segment(load_model, view, axiom, degrees):
    start, end = load_model(axiom, view).geometry().segments[-1]
    assert np.degrees(np.arctan2(*(end - start)[:2])) == pytest.approx(degrees)


def test_color_map_gives_the_background_and_the_colors(load_model):
    color_map = bytes([0, 0, 90, 200, 0, 0, 0, 200, 0]).ljust(768, b"\0")
    system = load_model("F;F", "initial color: 1\ninitial line width: 0.5", {"a.map": color_map})
    image = system.render(32).convert("RGB")
    colors = [image.getpixel(point) for point in [(0, 0), (16, 22), (16, 10)]]
    assert colors == [(0, 0, 90), (200, 0, 0), (0, 200, 0)]


def test_command_line_numbers_the_color_maps(load_model):
    files = {"a.map": bytes([1] * 768), "a.map2": bytes([2] * 768), "plant.mat": b""}
    files["specifications"] = "cpfg -m2 a.map2 -m1 a.map plant.l"
    palette = load_model(files=files).style.palette
    assert [color[0] for color in palette] == [1] * 256 + [2] * 256


def test_shaded_surface_has_a_lower_entry_of_its_ramp(load_model):
    files = {"a.s": SURFACE, "a.map": np.arange(256, dtype=np.uint8).repeat(3).tobytes()}
    view = "shade mode: 3\nsurface ambient: 0.5\nsurface diffuse: 0\nsurface: s a.s 1"
    system = load_model(";(104)~s", view, files)
    (index,) = system.geometry().instances[0].colors
    assert system.style.palette[index][:3] == (84, 84, 84)


@pytest.mark.parametrize(("field", "axis"), [("S:", 1), ("", 0)])
def test_texture_covers_the_surface_or_each_patch(load_model, tmp_path, field, axis):
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png")
    files = {"a.s": SURFACE, "a.png": (tmp_path / "a.png").read_bytes()}
    system = load_model("~s", f"texture: F: a.png {field}\nsurface: s a.s 1 4 4 1", files)
    mesh = system.geometry().instances[0].mesh
    assert mesh.uvs[:, axis] == pytest.approx(mesh.vertices[:, 1])


def test_triangle_surface_is_scaled(load_model):
    files = {"a.ray": "triangle\n0 0 0 0 0 1\n0 1 0 0 0 1\n1 2 0 0 0 1\n"}
    system = load_model("~t", "tsurface: t a.ray 2", files)
    assert measure_box(system) == pytest.approx(np.array([[-2, 0, 0], [0, 4, 0]]))


def test_material_table_is_indexed_by_its_records(load_model):
    records = [[0, 0, *[0] * 6, 1, 2, 3, 0, 0, 0, 0], [7, 51, 0, 0, 0, 9, 99, 9, *[0] * 7]]
    style = load_model(files={"plant.mat": bytes(np.ravel(records).tolist())}).style
    assert style.background[:3] == (1, 2, 3)
    assert (style.materials[7].color[:3], style.materials[7].opacity) == ((9, 99, 9), 0.8)


def test_view_sets_the_camera_lights_and_texture(load_model, tmp_path):
    Image.new("RGB", (2, 2), "red").save(tmp_path / "red.rgb", "SGI")
    view = (
        "projection: perspective\nviewpoint: 8,1,0\nview reference point: 0,1,0\nscale factor: 2\n"
        "twist: 100\nrender mode: shaded\nlight: V: 0,1,1 D 0.5 0.5 0.5\ntexture: F: red.rgb H: l"
    )
    style = load_model(view=view, files={"red.rgb": (tmp_path / "red.rgb").read_bytes()}).style
    assert (style.camera, style.look_at, style.camera_distance) == ((90, 0), (0, 1, 0), 4)
    assert [(light.azimuth, light.elevation, light.intensity) for light in style.lights] == [
        (-90, 45, 0.5)
    ]
    assert style.textures[1].pixels[0, 0].tolist() == [255, 0, 0, 255]


def test_include_may_be_nested_and_errors_name_its_line(load_model):
    files = {"a.h": '#include "b.h"\n', "b.h": "#define N 3\n"}
    assert load_model("A(N)", files=files, header='#include "a.h"').run() == "A(3)"
    with pytest.raises(ps.ProdsysError, match=r"b\.h, line 2: cannot read 'B\)'"):
        load_model(files={"b.h": "\nB)"}, header='#include "a.h"')


@pytest.mark.parametrize(
    "name", ["../private.h", "{}/private.h", "link.h", "LINK.H", "up/private.h"]
)
def test_file_outside_the_directory_is_not_read(load_model, tmp_path, name):
    (tmp_path / "private.h").write_text("")
    load_model()
    (tmp_path / "model/link.h").symlink_to(tmp_path / "private.h")
    (tmp_path / "model/up").symlink_to(tmp_path)
    name = name.format(tmp_path)
    for options in [
        {"header": f'#include "{name}"'},
        {"view": f"#include <{name}>"},
        {"view": f"surface: s {name} 1"},
        {"view": f"texture: F: {name}"},
    ]:
        with pytest.raises(ps.ProdsysError, match="outside the directory"):
            load_model(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axiom": "?E(0)", "files": {"a.e": "executable: chiba -e a.e"}}, "program `chiba`"),
        ({"header": '#include "plant.l"'}, "more than 200 files"),
        ({"view": "\nangle increment: ?"}, r"plant\.v: line 2: angle increment: expected a number"),
        ({"view": "angle increment: 22,5"}, "expected a number"),
        ({"view": "function: a.func"}, r"no file 'a\.func'"),
        ({"view": "function: a", "files": {"a": RAMP[:-5]}}, "`points` is 4, but there are 3"),
        ({"view": "surface: s a 1", "files": {"a": SURFACE[:-20]}}, "patch 1 has"),
        ({"view": "function: a\0b"}, "cannot read"),
        ({"view": "function: " + "a" * 5000}, "no file"),
        ({"view": "twist: 0\n" * 1001}, r"line count of plant\.v must be at most 1,000"),
        ({"view": "function: a 10000\n" * 21, "files": {"a": RAMP}}, "count of all functions"),
        ({"files": {"plant.map": b"0 0 0"}}, "768 bytes, got 5"),
        ({"files": {"plant.mat": bytes(16)}}, "records of 15 bytes"),
    ],
)
def test_malformed_or_unsupported_file_is_rejected(load_model, options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        load_model(**options)


@pytest.mark.parametrize("view", ["surface: s absent.s 1", "background scene: sky.dat"])
def test_omitted_geometry_gives_a_warning(load_model, view):
    with pytest.warns(UserWarning, match="left out|not drawn"):
        load_model(view=view)


@pytest.mark.parametrize(
    ("view", "message"),
    [("texture: F: a.png E: d", "decal"), ("front distance: 9\nback distance: -9", "far parts")],
)
def test_approximated_view_gives_a_warning(load_model, tmp_path, view, message):
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png")
    with pytest.warns(UserWarning, match=message):
        load_model(view=view, files={"a.png": (tmp_path / "a.png").read_bytes()})


def test_texture_ratio_stretches_it_along_a_cylinder(load_model, tmp_path):
    Image.new("RGB", (8, 2)).save(tmp_path / "a.png")
    view = "initial line width: 1 shaded\ntexture: F: a.png R: 0.5"
    files = {"a.png": (tmp_path / "a.png").read_bytes()}
    (instances,) = load_model("@Tx(1)@Gsf(3.14159)@Ge", view, files).geometry().instances
    assert instances.mesh.uvs[:, 1].max() == pytest.approx(8, rel=1e-4)


@pytest.mark.parametrize(("width", "expected"), [(0.01, 1), (3, 3), (10, 10)])
def test_pixel_width_is_absolute(load_model, width, expected):
    system = load_model(view=f"initial line width: {width} pixels")
    row = np.asarray(system.render(512, palette=["black"]).convert("L"))[256]
    assert (1 - row / 255).sum() == pytest.approx(expected, rel=0.3, abs=0.5)
