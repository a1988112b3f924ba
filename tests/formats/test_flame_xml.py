"""Reading and writing of flame XML."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.formats.flam3 import palettes
from prodsys.formats.flam3.writer import write_ifs_as_flame

XML = """<flame name="one &amp; two" nick="me" size="64 48" center="0.1 0" scale="20" quality="9"
  oversample="2" background="0 0.2 1" gamma="3">
 <xform weight="2" color="0.25 0" symmetry="0.5" julian="0.5" julian_power="3" linear="1"
   coefs="0.1 0.2 0.3 0.4 0.5 0.6" post="0 1 1 0 0 0" chaos="1 0"/>
 <xform weight="1" spherical="1" opacity="0.5" coefs="1 0 0 1 0 0"/>
 <finalxform color="0" color_speed="0" bubble="1" coefs="1 0 0 1 0 0"/>
 <color index="0" rgb="255 0 10.5"/>
 <color index="128" rgb="0 255 0"/>
</flame>"""


def parse_xform(attributes, children="", settings=""):
    return ps.parse(f'<flame {settings}><xform weight="1" {attributes}/>{children}</flame>')


def test_rules_settings_and_palette_are_read():
    flame = ps.parse(XML)
    assert str(flame.rules).splitlines() == [
        "x, y -> 0.1*x + 0.3*y + 0.5, 0.2*x + 0.4*y + 0.6 then 0.5*julian(x, y, power=3)"
        " + linear(x, y) then y, x : 2 with color=0.25 color_speed=0.25 next=1,0",
        "x, y -> spherical(x, y) : 1 with color=1 opacity=0.5",
    ]
    assert flame.metadata == {"name": "one & two", "nick": "me"}
    assert (flame.settings.supersample, flame.style.background) == (2, (0, 51, 255, 255))
    assert flame.colors[64] == flame.colors[192] == (127.5, 127.5, 5.25, 255)


@pytest.mark.parametrize("suffix", [".rules", ".flame", ".flam3"])
def test_export_round_trips(suffix, tmp_path):
    ps.export(flame := ps.parse(XML), path := tmp_path / f"copy{suffix}")
    assert ps.load(path) == flame


@pytest.mark.parametrize("options", [{}, {"size": 48, "view": "-1,-1,2,2", "palette": "ember"}])
def test_exported_flame_renders_same_image(options, tmp_path):
    rules = ["x, y -> x/2, y/2 + 1", "x, y -> x - 1, y then bubble(x, y)"]
    flame = ps.Flame(rules, final="x, y -> swirl(x, y)", size=40, rotate=30, name='<"\0>')
    ps.export(flame, path := tmp_path / "typed.flame", **options)
    images = [ps.load(path).render(seed=1), flame.render(seed=1, **options)]
    assert np.abs(np.subtract(*images, dtype=float)).mean() < 0.01
    assert ps.entries(path) == ['<"\ufffd>']


def test_exported_ifs_keeps_its_orientation(tmp_path):
    system = ps.IFS([[0.5, 0.1, 0, 0.5, 0, 1], [0.4, 0, 0.2, 0.3, 1, 0]], weights=[1, 3])
    write_ifs_as_flame(system, path := tmp_path / "affine.flame")
    mean = ps.load(path).points(50_000, seed=1).mean(axis=0)
    assert mean * [1, -1] == pytest.approx(system.points(50_000, seed=1).mean(axis=0), abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        f'<?xml version="1.0" encoding="windows-1252"?>\n<Flames name="a&b">{XML}</Flames>',
        f"<!-- <flame name='old'></flame> -->\nMy flame:\n{XML}",
        XML.replace("&amp;", "&").replace("\n", "\r\n"),
        XML.replace("xform", "XForm").replace("julian", "JuliaN").replace('"', "'"),
        XML.replace("linear=", 'flatten="1" name="" var_color="1" linear3D='),
        XML.replace("spherical=", 'crackle="0" crackle_cellsize="2" spherical='),
        XML.replace("chaos=", 'color_type="DIFFUSION" material="2" linear_fx_priority="0" chaos='),
        XML.replace(
            "chaos=",
            'xCurve_enabled="false" xCurve_x0="3" wfield_type="NONE" wfield_seed="1" chaos=',
        ),
        XML.replace(
            "nick=", 'post_symmetry_type="NONE" post_symmetry_order="5" cam_pitch="0.0" nick='
        ),
        XML.replace(
            "nick=", 'batches="20" preserve_z="1" grad_edit_hue_curve_enabled="true" nick='
        ),
        XML.replace("</flame>", '<edit><edit action="x"/></edit></flame>'),
    ],
)
def test_editor_dialects_give_same_flame(text):
    assert ps.parse(text) == ps.parse(XML)


@pytest.mark.parametrize(
    ("attributes", "result"),
    [
        ('var1="2"', "spherical(x, y)"),
        ('var="0 0.5 0 1"', "0.5*sinusoidal(x, y) + swirl(x, y)"),
        ('Mobius="1" Re_A="2" Mobius_Im_B="3"', "mobius(x, y, re_a=2, im_b=3)"),
        ('oscilloscope="1" oscope_damping="2"', "oscilloscope(x, y, damping=2)"),
        ('pre_gaussian_blur="2" hemisphere="1"', "2*pre_blur(x, y) + hemisphere(x, y)"),
        ('linear="1" linear3D="1" curl_c1="5"', "2*linear(x, y)"),
        ('Spherical3D="1"', "spherical(x, y)"),
        ("", "0*linear(x, y)"),
    ],
)
def test_variation_aliases_are_read(attributes, result):
    assert str(parse_xform(attributes).rules[0].result) == result


@pytest.mark.parametrize(
    "palette",
    [
        f'<palette count="256" format="RGB">{"0A141E " * 256}</palette>',
        f'<palette count="256" format="RGBA">{"0a141eff" * 256}</palette>',
        f'<palette count="512" format="RGB">{"0A141E" * 512}</palette>',
        f'<colors count="256" data="{"000A141E" * 256}"/>',
    ],
)
def test_hexadecimal_palette_is_read(palette):
    assert set(parse_xform('linear="1"', palette).colors) == {(10, 20, 30, 255)}


def test_numbered_palette_is_loaded_from_installed_library(tmp_path, monkeypatch):
    monkeypatch.delenv("flam3_palettes", raising=False)
    monkeypatch.setattr(palettes, "_INSTALL_PREFIXES", [tmp_path])
    with pytest.raises(ps.ProdsysError, match=r"palette 7 of flam3-palettes\.xml"):
        parse_xform("", settings='palette="7"')
    (directory := tmp_path / "share" / "flam3").mkdir(parents=True)
    library = f'<palettes><palette number="7" name="red" data="{"00ff0000" * 256}"/></palettes>'
    (directory / "flam3-palettes.xml").write_text(library)
    assert parse_xform("", settings='palette="7" hue="0.5"').colors[9] == (0, 255, 255, 255)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "spherical=",
            'subflame_wf_length="2" subflame_wf=',
            "xform 2: unknown variation or attribute 'subflame_wf'",
        ),
        ('weight="2"', 'weight="-2"', "xform 1: weight must be at least 0"),
        ('weight="2"', 'weight="0,5"', "decimals take a point"),
        ("0.5 0.6", "0.5", "coefs must be 6 space-separated numbers"),
        ("0.5 0.6", "0.5 nan", "coefs must be 6 space-separated numbers"),
        ('gamma="3"', 'gamma="0"', "gamma must be above 0"),
        ('<color index="128"', '<color index="128" <', "line 8: invalid XML"),
        ("nick=", 'cam_pos_x="1" nick=', "cam_pos_x='1' asks for a camera position"),
        ("nick=", 'cam_dof="1" cam_dof_shape="HEART" nick=', "cam_dof_shape"),
        ("nick=", 'mixer_mode="RGB" nick=', "mixer_mode"),
        ("nick=", 'fg_opacity="0.2" nick=', "fg_opacity"),
        ("nick=", 'red_curve="0 0.5 1" nick=', "red_curve must be"),
        ("chaos=", 'splits="1" splits_lshear="2" chaos=', "splits_lshear"),
        ("chaos=", 'truchet="1" truchet_extended="1" chaos=', "truchet: only extended=0"),
        ("nick=", 'motion_blur_length="9" nick=', "motion_blur_length"),
        ("nick=", 'camZoomCurve_enabled="true" nick=', "camzoomcurve_enabled"),
        ("nick=", 'background_type="GRADIENT_2X2" background_ul="1 0 0" nick=', "background_type"),
        ("nick=", 'post_symmetry_type="SPIRAL" nick=', "post_symmetry_type"),
        ("chaos=", 'color_type="TARGET" chaos=', "color_type='TARGET'"),
        ("chaos=", 'linear_fx_priority="2" chaos=', "linear_fx_priority"),
        ("chaos=", 'wfield_type="PERLIN_NOISE" chaos=', "wfield_type"),
        ("chaos=", 'xCurve_x0="3" xCurve_enabled="true" chaos=', "xcurve_enabled"),
        ("chaos=", 'voronoi="1" voronoi_color mode="1" chaos=', "attribute 'voronoi'"),
        ("<flame ", "<jwf-flame ", "jwf-flame"),
        ("</flame>", "", "truncated"),
        ("</flame>", '<symmetry kind="99999999"/></flame>', "at most 1,000"),
        ("</flame>", '<palette count="256">FFFFFF</palette></flame>', "expected 256 colors, got 1"),
        ("<flame ", '<!DOCTYPE f [<!ENTITY a "b">]><flame url="&a;" ', "undefined entity"),
    ],
)
def test_invalid_xml_is_rejected(old, new, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.parse(XML.replace(old, new))


def test_invalid_flame_does_not_block_other_entries():
    text = XML.replace("spherical", "unheard_of") + XML.replace("one &amp; two", "good")
    assert ps.parse(text, entry="good").metadata["name"] == "good"


@given(st.integers(0, len(XML)), st.integers(0, 6), st.text('0123456789e-. "<>/=a', max_size=5))
def test_corrupted_xml_round_trips_or_is_rejected(start, length, inserted):
    with suppress(ps.ProdsysError):
        flame = ps.parse(XML[:start] + inserted + XML[start + length :])
        assert ps.parse(flame.to_text()) == flame


def test_command_renders_and_converts(tmp_path):
    (source := tmp_path / "a.flam3").write_text(XML)
    for name in ("a.png", "a.rules", "b.flame"):
        arguments = ["render", str(source), "-o", str(tmp_path / name), "--quality", "5"]
        assert run_command(arguments) == 0
    assert ps.load(tmp_path / "a.rules") == ps.load(tmp_path / "b.flame")
    assert ps.load(tmp_path / "b.flame").settings.quality == 5


def test_corpus_flame_round_trips_or_names_unsupported_feature(corpus):
    for path in sorted(corpus.glob("flame/*/*")):
        for index in range(0, len(ps.entries(path)), 4):
            try:
                flame = ps.load(path, index)
            except ps.ProdsysError as error:
                assert re.search("unknown variation|not supported|not installed", str(error))
            else:
                assert ps.parse(flame.to_text()) == flame


def test_cam_zoom_multiplies_scale():
    xml = '<flame size="200 200" scale="40" estimator_radius="0" filter="0" cam_zoom="2">{}</flame>'
    left, _, right, _ = ps.parse(xml.format('<xform weight="1" square="1"/>')).render().getbbox()
    assert right - left == 80


def test_post_symmetry_is_read_and_exported(tmp_path):
    settings = 'post_symmetry_type="POINT" post_symmetry_order="4" post_symmetry_centre_x="1"'
    flame = parse_xform(
        'linear="1" coefs="0 0 0 0 3 0"', '<color index="0" rgb="9 9 9"/>', settings
    )
    points = np.unique(flame.points(1000, seed=1).round(6), axis=0)
    assert points.tolist() == [[-1, 0], [1, -2], [1, 2], [3, 0]]
    ps.export(flame, path := tmp_path / "copy.flame")
    assert ps.load(path) == flame


def test_apophysis_angle_is_used_without_rotate():
    assert parse_xform("", settings='angle="1.570796327"').settings.rotate == pytest.approx(-90)
    assert parse_xform("", settings='angle="1" rotate="30"').settings.rotate == 30


@pytest.mark.parametrize(("color_type", "speed"), [("", 0), ('color_type="DIFFUSION"', 0.5)])
def test_jwildfire_defaults_are_applied(color_type, speed):
    final = f'<finalxform color="1" symmetry="0" linear="1" {color_type}/>'
    corners = " ".join(f'background_{name}="1 0 0"' for name in ("ul", "ur", "ll", "lr", "cc"))
    settings = f'version="JWildfire V7.30" background_type="GRADIENT_2X2_C" {corners}'
    flame = parse_xform('pdj="1" pdj_a="5"', final, settings)
    assert str(flame.rules[0].result) == "pdj(x, y, a=5, b=2, c=3, d=4)"
    assert flame.create_chaos_game().final.color_speed == speed
    assert flame.style.background == (255, 0, 0, 255)


def test_long_palette_spans_whole_color_range():
    digits = "".join(f"{index // 4:02X}0000" for index in range(1024))
    colors = parse_xform("", f'<palette count="1024" format="RGB">{digits}</palette>').colors
    assert [color[0] for color in colors] == list(range(256))


@pytest.mark.parametrize("suffix", [".rules", ".flame"])
@pytest.mark.parametrize("digits", ["C0401060", "C0401000"])
def test_premultiplied_palette_round_trips(suffix, digits, tmp_path):
    flame = parse_xform("", f'<palette count="256" format="RGBA">{digits * 256}</palette>')
    ps.export(flame, path := tmp_path / f"copy{suffix}")
    red, _, _, alpha = ps.load(path).colors[7]
    assert red * alpha / 255 == pytest.approx(0xC0)


def test_estimator_curve_of_zero_is_exported_as_constant_radius(tmp_path):
    ps.export(ps.parse(XML), path := tmp_path / "copy.flame", estimator_curve=0)
    settings = ps.load(path).settings
    assert settings.estimator_curve > 0
    assert 8.99 < settings.estimator_minimum < settings.estimator_radius == 9
