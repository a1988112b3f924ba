"""Flame XML from Apophysis, Fractorium and JWildfire."""

import math

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.progress import Listener, use_listener
from prodsys.ifs.flames.variations import VARIATIONS

APOPHYSIS, FRACTORIUM, JWILDFIRE = (
    f'version="{version}"' for version in ("Apophysis 7x", "EMBER-WIN-22.21", "JWildfire V7.30")
)

STORED_FLAME = """
format: 2
kind: flame
palette_mode: nearest
preserve_z: yes
cam_yaw: 0.1
cam_roll: 0.2
cam_pitch: 0.3
cam_persp: 0.4
cam_zpos: 0.5
cam_dof: 0.6
cam_model: jwildfire
blur_curve: 7
contrast: 0.8
low_density_brightness: 0.9
color_gain: 1,2,3
saturation: 1.1
overall_curve: 0,0,0.5,0.6,1,1
red_curve: 0,0,1,0.9
green_curve: 0,0,1,0.8
blue_curve: 0,0,1,0.7
center: 0,0
scale: 100
x, y -> 2*pre_crop(x, y, zero=1, hide=1) + dc_linear(x, y) + inline_post_spherical(x, y) \
+ zcone(x, y) + post_add_log(x, y, base=3) : 1 with color=0 var_color=0.5
# end of file
"""


def parse_xform(attributes, settings=""):
    return ps.parse(f'<flame {settings}><xform weight="1" {attributes}/></flame>')


def export_with_notices(flame, path):
    notices, listener = [], Listener()
    listener.show_notice = notices.append
    with use_listener(listener):
        ps.export(flame, path)
    return notices


@pytest.mark.parametrize(
    ("settings", "attributes", "expected"),
    [
        ("", 'linear="1" pre_spherical="1"', "linear + pre_spherical"),
        (FRACTORIUM, 'pre_Mobius="1" pre_Mobius_Re_A="2"', "pre_mobius(re_a=2) + linear"),
        (
            FRACTORIUM,
            'pre_blur="1" pre_gaussian_blur="2" disc="1"',
            "pre_add_blur + 2*pre_blur + disc",
        ),
        (FRACTORIUM, 'disc="1" hypershift="1" swirl="1"', "hypershift + swirl"),
        (FRACTORIUM, 'post_curl="2" post_curl_c1="3"', "2*post_curl(c1=3)"),
        (APOPHYSIS, 'post_curl="2" post_curl_c1="3"', "post_curl(c1=6)"),
        (APOPHYSIS, 'bwraps="1" bwraps_cellsize="8" bwraps_gain="6"', "bwraps(cellsize=8, gain=3)"),
        (APOPHYSIS, 'bwraps7="1" bwraps7_gain="6"', "bwraps(gain=6)"),
        (APOPHYSIS, 'nBlur="1" nb_numEdges="5"', "nblur(numedges=5)"),
        (APOPHYSIS, 'pow_block="1" pow_root="2"', "pow_block(root=2)"),
        (APOPHYSIS, 'linearT="1" lT_powX="2"', "lineart(powx=2)"),
        (APOPHYSIS, 'MobiusN="1" MobiusNRe_B="2" MobiusN_Power="3"', "mobiusn(re_b=2, power=3)"),
        (APOPHYSIS, 'cpow2="1" cpow_r="2" cpow_spread="3"', "cpow2(r=2, range=3)"),
        (APOPHYSIS, 'cpow3="1" cpow_d="2" cpow_spread="3"', "cpow3(d=2, spread=3)"),
        (
            APOPHYSIS,
            'phoenix_julia="1" phoenix_power="2" x_distort="1"',
            "phoenix_julia(power=2, x_distort=1)",
        ),
        (APOPHYSIS, 'cylinder="1" zcone="1"', "cylinder"),
        (APOPHYSIS + ' cam_pitch="1"', 'cylinder="1" zcone="1"', "cylinder_apo + zcone"),
        (APOPHYSIS, 'Spherical3D="1" zcone="1"', "spherical3d + zcone"),
        (JWILDFIRE, 'log="1" log#1#="2" log#1#_base="3"', "log + 2*log(base=3)"),
        (JWILDFIRE, 'disc="1" crop="1" elliptic="1"', "crop(hide=1) + elliptic(mode=1)"),
        (JWILDFIRE, 'disc="1" disc_fx_priority="1"', "post_add_disc"),
        ("", 'log_="2" post_y="1" post_y_star="3"', "2*log + post_faber_y(star=3)"),
        (JWILDFIRE, 'post_crop="1" post_crop_fx_priority="-1"', "pre_crop(hide=1)"),
        (JWILDFIRE, 'post_juliaq="1" post_juliaq_fx_priority="0"', "inline_post_juliaq"),
        (JWILDFIRE, 'pre_blur="1" pre_blur_fx_priority="0" disc="1"', "disc"),
        (
            JWILDFIRE,
            'linear="1" post_disc="1" post_disc_fx_priority="0" linear3D="2"',
            "linear + inline_post_disc + 2*linear3d",
        ),
        (APOPHYSIS, 'linear="1" dc_linear="1" linear3D="2"', "linear + dc_linear + 2*linear3d"),
    ],
)
def test_variations_are_converted(settings, attributes, expected):
    actual = parse_xform(attributes, settings).rules[0].result
    assert actual == ps.Flame([f"x, y -> {expected}"]).rules[0].result


def test_first_xform_follows_fractorium_xform_without_successor():
    xforms = '<xform weight="1" linear="1"/><xform weight="1" linear="1" chaos="0 0"/>'
    transitions = ps.parse(f"<flame {FRACTORIUM}>{xforms}</flame>").transitions
    assert transitions.tolist() == [[0.5, 0.5], [1, 0]]


def test_unrelated_variation_of_same_name_is_rejected():
    with pytest.raises(ps.ProdsysError, match="JWildfire's variation bwraps"):
        parse_xform('bwraps="1"', JWILDFIRE)


@pytest.mark.parametrize(("xy", "suffix"), [("coefs", "Coefs"), ("post", "Post")])
def test_3d_affine_map_translates_last(xy, suffix):
    maps = f'{xy}="2 0 0 3 10 20" yz{suffix}="0 1 1 0 100 200" zx{suffix}="1 0 1 1 1000 2000"'
    point = parse_xform(f'linear3D="1" {maps}', JWILDFIRE).run(1, start=(1, 1))
    assert (*point, point.z) == (2 + 3 + 1010, 120, 3 + 2200)


def test_jwildfire_3d_camera_rotates_about_origin():
    settings = parse_xform("", f'{JWILDFIRE} cam_persp="0.1" rotate="90" center="1 0"').settings
    assert settings.center == pytest.approx((0, -1))


def test_jwildfire_tone_is_converted():
    tone = 'brightness="3" contrast="0.9" white_level="400" balancing_red="3" saturation="1.2"'
    settings = parse_xform("", f"{JWILDFIRE} {tone}").settings
    assert settings.brightness * 268 / 256 == pytest.approx(3 * 2 / math.log(10))
    assert (settings.contrast, settings.saturation) == (0.9, 1.2)
    assert settings.color_gain == (1.5, 0.5, 0.5)


def test_color_curves_are_read_unless_they_are_the_identity():
    settings = parse_xform("", 'red_curve="0 0 0.5 0.7 1 1" blue_curve="0 0 0.5 0.5 1 1"').settings
    assert (settings.red_curve, settings.blue_curve) == ((0, 0, 0.5, 0.7, 1, 1), None)
    identity = "0 0 1 0 0 1 1 1 1 1 1 1 "
    settings = parse_xform("", f'curves="0 0 1 0 1 1 1 1 1 1 1 1 {identity * 3}"').settings
    assert np.interp(0.5, *np.reshape(settings.overall_curve, (-1, 2)).T) == 7 / 8
    assert settings.red_curve is None


@pytest.mark.parametrize(
    ("kind", "frame", "x"), [("LINEAR", 15, 3), ("SPLINE", 10, 4), ("SPLINE", 99, 2)]
)
def test_motion_curve_is_evaluated_at_frame(kind, frame, x):
    values = {"enabled": "true", "interpolation": kind, "point_count": 3}
    values |= {"x0": 0, "y0": 0, "x1": 10, "y1": 4, "x2": 20, "y2": 2}
    curve = " ".join(f'xyCoeff20Curve_{key}="{value}"' for key, value in values.items())
    assert parse_xform(f'linear="1" {curve}', f'frame="{frame}"').run(1) == pytest.approx((x, 0))


def test_stored_flame_keeps_extensions():
    assert set(ps.parse(STORED_FLAME).to_text().split("\n")) == set(STORED_FLAME.split("\n"))


def test_export_names_what_flam3_lacks_and_round_trips(tmp_path):
    flame = ps.parse(STORED_FLAME)
    (notice,) = export_with_notices(flame, path := tmp_path / "copy.flame")
    assert all(name in notice for name in ("flam3", "pre_crop", "cam_pitch", "red_curve"))
    assert (ps.load(path).rules, ps.load(path).settings) == (flame.rules, flame.settings)


def test_export_keeps_z_variations_without_a_3d_camera(tmp_path):
    flame = ps.Flame(["x, y -> linear3d(x, y) + zcone(x, y)"], scale=1, preserve_z=True)
    ps.export(flame, path := tmp_path / "copy.flame")
    assert ps.load(path).rules[0].result == flame.rules[0].result
    assert ps.load(path).settings.preserve_z


def test_export_of_planar_flame_has_no_notice(tmp_path):
    flame = parse_xform(
        'linear3D="1" bubble="1" flatten="1" log="1"', f'{FRACTORIUM} new_linear="1"'
    )
    assert export_with_notices(flame, path := tmp_path / "copy.flame") == []
    assert "log_base" not in path.read_text()


def test_export_rejects_repeated_variation(tmp_path):
    with pytest.raises(ps.ProdsysError, match="swirl twice"):
        ps.export(ps.Flame(["x, y -> swirl + swirl"]), tmp_path / "copy.flame")


@pytest.mark.parametrize("suffix", [".rules", ".flame"])
def test_every_variation_round_trips(suffix, tmp_path):
    rules = [f"x, y -> {name}(x, y) + 2*post_{name}(x, y)" for name in VARIATIONS]
    flame = ps.Flame(rules, scale=1, cam_pitch=1)
    ps.export(flame, path := tmp_path / f"copy{suffix}")
    assert [rule.result for rule in ps.load(path).rules] == [rule.result for rule in flame.rules]
