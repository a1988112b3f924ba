import cmath
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import prodsys as ps
from prodsys.formats.fractint.escape_time import _load_builtin_types

GRAY_RAMP = "colors=#000000<254>#ffffff"  # a pixel's level is its palette index
JULIA = "frm:Jul { z = pixel: z = z*z + p1, |z| <= 4 }"


def parse_entry(settings, definitions=""):
    system = ps.parse(f"View {{ ; a comment\n reset=2004 {settings}\n}}\n{definitions}")
    assert ps.parse(system.to_text()) == system
    return system


def render_index(settings, point):
    view = f"center-mag={point.real}/{point.imag}/1"
    return parse_entry(f"{view} {GRAY_RAMP} {settings}").render(1).getpixel((0, 0))[0]


# From z = c, the orbit of 0.5 + 0.5i escapes in iteration 4, at 3.28515625 + 1.34375i.
@pytest.mark.parametrize(
    ("settings", "point", "expected"),
    [
        ("", 0.5 + 0.5j, 4),
        ("maxiter=4 inside=77", 0.5 + 0.5j, 77),
        ("outside=9", 0.5 + 0.5j, 9),
        ("outside=real", 0.5 + 0.5j, 14),
        ("outside=imag", 0.5 + 0.5j, 12),
        ("outside=summ", 0.5 + 0.5j, 8),
        ("outside=mult", 0.5 + 0.5j, 9),
        ("outside=atan", 0.5 + 0.5j, 22),
        ("outside=tdis", 0.5 + 0.5j, 3),
        ("outside=fmod proximity=2", 0.5 + 0.5j, 160),
        ("decomp=256", 0.5 - 0.5j, 240),
        ("bailoutest=real", 0.5 + 0.5j, 4),
        ("biomorph=-1", 0.5 + 0.5j, 4),
        ("bailout=100", 0.5 + 0.5j, 5),
        ("ranges=0/2/-1/9", 0.5 + 0.5j, 3),
        ("maxiter=1000", 0.2501, 311 - 255),
        ("maxiter=1000 logmap=yes", 0.2501, int(255 * math.log(311) / math.log(1000)) + 1),
        ("maxiter=1000 logmap=300", 0.2501, 11),
        ("inside=maxiter", 0j, 150),
        ("inside=zmag", 0.24, int(0.4**2 * 75 + 1 - 1e-6)),
        ("inside=bof60", 0.1, 7),
        ("inside=bof61", -1, 2),
        ("inside=epsiloncross", 0.1, 6),
        ("type=julia params=0/0", 1.1, 2),
        ("invert=1/0/0", 1 + 1j, 4),
    ],
)
def test_palette_index_has_the_expected_value(settings, point, expected):
    assert render_index(settings, complex(point)) == expected


def test_colors_are_decoded_across_lines():
    palette = parse_entry("type=mandel colors=000<2>z0\\\n   `Aa_").style.palette
    assert [color[:3] for color in palette[:6]] == [
        (0, 0, 0), (85, 0, 48), (170, 0, 101), (255, 0, 150), (40, 154, 146), (162, 162, 162)
    ]  # fmt: skip


@pytest.mark.parametrize("stretch", [1.5, -1.5])
def test_outermost_pixels_lie_on_corners(stretch):
    width, shear, rotation = 0.5 / 0.75 / stretch, 0.5 * math.tan(0.2), cmath.rect(1, -0.7)
    offsets = shear - width + 0.5j, width - shear - 0.5j, -width - shear - 0.5j
    first, last, third = corners = [0.1 + 0.2j + offset * rotation for offset in offsets]
    numbers = first.real, last.real, last.imag, first.imag, third.real, third.imag
    for view in (
        f"center-mag=0.1/0.2/2/{stretch}/{math.degrees(0.7)}/{math.degrees(0.2)}",
        "corners=" + "/".join(map(str, numbers)),
    ):
        system = parse_entry(view)
        grid = system.location.create_grid(system.style, (8, 6))
        points = grid.compute_points(np.array([0, 40, 47]))[[0, 2, 1]]
        np.testing.assert_allclose(points, corners)


@pytest.mark.parametrize("name", _load_builtin_types())
def test_builtin_type_renders_several_colors(name):
    parameters = {
        "dividebrot5": "params=3/1",
        "manfn+exp": "bailout=1e4",
        "julia(fn||fn)": "params=0.5/0.5/8",
    }.get(name, "")
    assert len(parse_entry(f"type={name} {parameters} maxiter=40").render((12, 9)).getcolors()) > 1


def test_quoted_and_reflowed_entries_load():
    text = "View {\n reset=2004 type=formula formulaname=jul center-mag=0/0/\\\n 3.5\n}\n" + JULIA
    quoted = "Someone wrote:\n" + "".join(f"> > {line}\n" for line in text.split("\n"))
    assert ps.parse(quoted, "View") == ps.parse(text.replace("\n", " ")) == ps.parse(text)


def test_embedded_formula_equals_builtin_type():
    view = "params=-0.4/0.6 corners=-1.5/1.5/-1/1"
    formula = parse_entry(f"type=formula formulafile=gone.frm formulaname=jul {view}", JULIA)
    assert np.array_equal(formula.times(9), parse_entry(f"type=julia {view}").times(9))


def test_functions_and_assigned_parameters_are_set():
    settings = "type=formula formulaname=f function=/cabs params=3/4"
    system = parse_entry(settings, "frm:f { p1 = 2*p1, z = fn2(p1), 0 }")
    assert system.run().values["z"] == 10


def test_negative_zero_selects_side_of_branch_cut():
    body = "frm:f { a = real(pixel): z = (-a)^0.5, imag(z) > 0 }"
    system = parse_entry("type=formula formulaname=f center-mag=4/0/1", body)
    assert system.run(start=4).values["z"] == pytest.approx(-2j)
    assert system.times(1)[0, 0] == 1
    assert np.isinf(system.replace(signed_zero=False).times(1)[0, 0])


def test_symmetry_mirrors_top_half():
    settings = "type=formula formulaname=jul params=0.3/0.6 symmetry="
    mirrored, plain = (parse_entry(settings + s, JULIA).times((8, 6)) for s in ("xaxis", "none"))
    assert np.array_equal(mirrored, [*plain[:3], *plain[2::-1]])
    assert not np.array_equal(mirrored, plain)


def test_ifs_and_lsystem_load():
    maps = "ifs:tri { .5 0 0 .5 0 0 .3\n .5 0 0 .5 1 0 .3\n .5 0 0 .5 0 1 .4 }"
    upright, turned = (
        parse_entry(f"type=ifs ifs=Tri center-mag=1/1/1/1/{angle}", maps) for angle in (0, 90)
    )
    assert upright.style.view == pytest.approx((-1 / 3, 0, 7 / 3, 2))
    assert turned.maps[1, 4:] == pytest.approx([0, 1])
    koch = parse_entry("type=lsystem lname=k params=3", "lsys:k {\nangle 6\naxiom F\nF=F+F--F+F\n}")
    assert str(koch.run()).count("F") == 4**3


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("type=plasma", "type 'plasma' is not supported"),
        ("distest=1/71", "distest=1/71"),
        ("stereo=2", "stereo=2"),
        ("logmap=2", "logmap=2"),
        ("passes=b fillcolor=0", "fillcolor"),
        ("type=3Dmandel", "quoted-printable"),
        ("inside=startrail", "startrail"),
        ("colors=000<5>", "cannot decode"),
        ("colors=@gone", "cannot find 'gone'"),
        ("center-mag=0/0/0", "zoom must"),
        ("corners=0/0/0/0", "no area"),
        ("params=1,5/2", "params must be a decimal number"),
        ("type=formula formulaname=gone", "cannot find formulaname 'gone'"),
    ],
)
def test_unsupported_setting_is_rejected_by_name(setting, message):
    with pytest.raises(ps.ProdsysError, match=message):
        parse_entry(setting)


@pytest.mark.parametrize(
    "key", ["colors=@{}.map", "type=formula formulaname=jul formulafile={}.frm"]
)
def test_only_files_in_own_tree_are_read(key, tmp_path):
    (inner := tmp_path / "pars" / "Inner").mkdir(parents=True)
    for directory, stem in ((tmp_path, "outer"), (inner, "OWN")):
        (directory / f"{stem}.map").write_text("1 2 3")
        (directory / f"{stem}.frm").write_text(JULIA)
    for suffix in (".map", ".frm"):
        (inner.parent / f"link{suffix}").symlink_to(tmp_path / f"outer{suffix}")
    (path := inner.parent / "a.par").write_text("a { reset " + key.format(r"inner\own") + " }")
    assert ps.load(path).kind == "escape"
    for name in ("../outer", "inner/../../outer", tmp_path / "outer", "link"):
        path.write_text("a { reset " + key.format(name) + " }")
        with pytest.raises(ps.ProdsysError, match="cannot find"):
            ps.load(path)


def test_stored_sample_opens():
    system = ps.load(Path(__file__).with_name("format-2-escape.rules"))
    assert system.location.zoom == 4
    assert system.signed_zero
    assert system.render(1).getpixel((0, 0)) == (22, 22, 22)


@pytest.mark.parametrize("name", ["petals", "slithy_tove", "monument"])
def test_corpus_entry_matches_fractint(name, corpus):
    path = corpus / "par" / "gold" / f"{name}.par"
    images = ps.load(path).render((200, 150)), Image.open(path.with_suffix(".gif"))
    small = [i.convert("L").resize((200, 150)).filter(ImageFilter.GaussianBlur(2)) for i in images]
    assert np.corrcoef(*map(np.ravel, small))[0, 1] > 0.9


@pytest.mark.parametrize("colors", ["zzz<1>#000000", "#ffffff<1>000"])
def test_interpolation_between_6_bit_and_8_bit_colors(colors):
    palette = parse_entry(f"type=mandel colors={colors}").style.palette
    assert [color[0] for color in palette[:3]] == [255, 128, 0]
