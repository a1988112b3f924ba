"""Stages, z, the 3D camera, direct color, tone settings and registered variations."""

import math

import numpy as np
import pytest

import prodsys as ps
from prodsys.ifs.flames.variations import VARIATIONS


def find_unique_points(flame):
    return np.unique(flame.points(2000, seed=1).round(6), axis=0).tolist()


def render_center_pixel(rule="x, y -> square(x, y)", **settings):
    settings = {"palette": "#c86432 #c86432", "brightness": 0.5, "gamma": 1} | settings
    image = ps.Flame([rule], scale=4, size=8, quality=2000, **settings).render(seed=1)
    return np.array(image.getpixel((4, 4)))


@pytest.fixture
def restore_variations():
    names = set(VARIATIONS)
    yield
    for name in VARIATIONS.keys() - names:
        del VARIATIONS[name]


@pytest.mark.parametrize(
    ("variations", "expected"),
    [
        ("pre_spherical + 3*linear", (1.5, 0)),
        ("post_spherical + 3*linear", (1 / 6, 0)),
        ("post_add_spherical + linear", (2.5, 0)),
        ("linear + post_splits(x=1) + post_spherical", (1 / 3, 0)),
        ("linear + post_spherical + post_splits(x=1)", (1.5, 0)),
        ("linear + inline_post_spherical + linear", (2.5, 0)),
        ("5*pre_ztranslate + pre_rotate_y + linear", (-5, 0)),
    ],
)
def test_stages_apply_in_order(variations, expected):
    flame = ps.Flame([f"x, y -> 2, 0 then {variations}"])
    assert flame.run(1) == pytest.approx(expected, abs=1e-6)
    assert find_unique_points(flame) == [pytest.approx(expected, abs=1e-6)]
    assert ps.parse(flame.to_text()) == flame


@pytest.mark.parametrize(("preserve_z", "z"), [(False, 1), (True, 2)])
def test_z_is_iterated_and_seen_from_the_side(preserve_z, z):
    rule = "x, y -> 2, 0 then 0.5*linear + ztranslate"
    flame = ps.Flame([rule], preserve_z=preserve_z, cam_pitch=math.pi / 2)
    assert flame.run(60).z == pytest.approx(z)
    np.testing.assert_allclose(flame.points(99, seed=1), [(1, -z)] * 99, atol=1e-4)


def test_z_is_not_iterated_unless_it_affects_the_image():
    flame = ps.Flame(["x, y -> bubble(x, y)"], preserve_z=True)
    assert not flame.create_chaos_game().compile_program().has_z
    assert flame.replace(cam_persp=0.1).create_chaos_game().compile_program().has_z


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"cam_yaw": math.pi / 2}, (2, -1)),
        ({"cam_roll": math.pi / 2}, (3, 2)),
        ({"cam_yaw": math.pi / 2, "cam_pitch": math.pi / 2, "cam_persp": 1}, (1, -1.5)),
        ({"cam_persp": 0.25, "cam_zpos": 1}, (2, 4)),
        ({"cam_persp": 0.25, "cam_zpos": 1, "cam_model": "jwildfire"}, (4, 8)),
    ],
)
def test_camera_projects_point(settings, expected):
    flame = ps.Flame(["x, y -> 1, 2 then linear + 3*ztranslate"], **settings)
    assert find_unique_points(flame) == [pytest.approx(expected)]


def test_jwildfire_camera_clips_points_behind_it():
    rules = ["x, y -> 1, 0 then linear + 3*ztranslate", "x, y -> 5, 0"]
    assert find_unique_points(ps.Flame(rules, cam_persp=1)) == [[-0.5, 0], [5, 0]]
    assert find_unique_points(ps.Flame(rules, cam_persp=1, cam_model="jwildfire")) == [[5, 0]]


@pytest.mark.parametrize(
    ("model", "focus", "radius"),
    [("apophysis", 1, 0.4), ("jwildfire", 1, 0), ("jwildfire", 4, 0.2)],
)
def test_depth_of_field_grows_with_defocus(model, focus, radius):
    flame = ps.Flame(["x, y -> 3*ztranslate"], cam_dof=2, cam_zpos=focus, cam_model=model)
    assert np.hypot(*flame.points(5000, seed=1).T).max() == pytest.approx(radius, abs=0.002)


@pytest.mark.parametrize(("var_color", "expected"), [(1, 0.75), (0.5, 0.375)])
def test_direct_color_replaces_blended_color(var_color, expected):
    rule = f"x, y -> 0.5, 0 then dc_linear(angle=0, scale=1) with color=0 var_color={var_color}"
    assert ps.Flame([rule]).run(1).color == pytest.approx(expected)


@pytest.mark.parametrize("is_final", [False, True])
def test_hidden_points_are_not_plotted(is_final):
    crop = "circlecrop(radius=0.4, hide=1)"
    rules = ["x, y -> square" if is_final else f"x, y -> square + post_{crop}"]
    points = ps.Flame(rules, final=f"x, y -> {crop}" if is_final else None).points(2000, seed=1)
    assert 0 < np.hypot(*points.T).min() < 0.39 < np.hypot(*points.T).max() <= 0.4


def test_smartcrop_repeats_an_uncropped_point():
    crop = "post_smartcrop(radius=0.2, cropmode=2)"
    points = ps.Flame([f"x, y -> square + {crop}", "x, y -> 9, 9"]).points(40_000, seed=1)
    inside = points[points[:, 0] < 9]
    assert len(inside) == pytest.approx(20_000, rel=0.03)
    assert np.abs(inside).max() <= 0.2
    assert inside.std(axis=0) == pytest.approx(0.4 / math.sqrt(12), rel=0.05)


@pytest.mark.parametrize("invert", [0, 1])
def test_mandelbrot_samples_have_expected_escape_time(invert):
    rule = f"x, y -> mandelbrot(iter=30, invert={invert}, skin={1 if invert else 0.012})"
    c = ps.Flame([rule]).points(5000, seed=1) @ [1, 1j]
    z, counts = c.copy(), np.zeros(len(c))
    for _ in range(30):
        counts += (is_bounded := np.abs(z) < 2)
        z = np.where(is_bounded, z * z + c, z)
    assert (counts == 30).all() if invert else ((counts >= 3) & (counts < 30)).all()
    assert len(np.unique(c)) > 500


def test_partly_applied_final_rule_keeps_points_where_it_is_undefined():
    flame = ps.Flame(["x, y -> 0, 0"], final="x, y -> log(x, y) with opacity=0.5")
    assert find_unique_points(flame) == [[0, 0]]


@pytest.mark.parametrize(
    ("rule", "inverse"),
    [
        ("circlize(hole=0)", f"{math.pi / 4}*post_squarize"),
        (
            "lazytravis(spin_in=0.3, spin_out=0.3, space=0)",
            "post_lazytravis(spin_in=1.7, spin_out=1.7, space=0)",
        ),
        ("bswirl(in=1, out=2)", "post_bswirl(in=-1, out=-2)"),
        ("eswirl(in=1, out=2)", "post_eswirl(in=-1, out=-2)"),
        ("escale(scale=0.5)", "post_escale(scale=2)"),
        ("loonie2(circle=1)", "post_loonie"),
        ("pow_block(numerator=0.5)", "post_juliaq(power=1)"),
        ("gnarly(twist=2)", "post_gnarly(twist=-2)"),
        ("epush(push=0.3, rotate=1)", "post_epush(push=-0.3) + post_erotate(rotate=-1)"),
        ("hypertile(p=4, q=5, n=1)", "post_hypertile3d(p=4, q=5, n=3)"),
        ("poincare3d(r=0.4, a=0.3, b=0.5)", "post_poincare3d(r=-0.4, a=0.3, b=0.5)"),
        ("smartshape(distortion=0.5)", "post_smartshape(distortion=-0.5)"),
        ("bmod(distance=0)", "post_bcollide + post_emod + post_ecollide + post_emotion"),
    ],
)
def test_variation_is_undone_by_its_inverse(rule, inverse):
    flame = ps.Flame([f"x, y -> {rule} + {inverse}"])
    for start in np.random.default_rng(0).uniform(-0.7, 0.7, (8, 2)):
        assert flame.run(1, start=start) == pytest.approx(start, abs=1e-7)


def test_tone_settings_change_pixel():
    color = render_center_pixel()
    assert render_center_pixel(color_gain=(1, 0.5, 2)) == pytest.approx(color * [1, 0.5, 2], abs=2)
    assert render_center_pixel(saturation=0) == pytest.approx((color[0] + color[2]) / 2, abs=1)
    curved = render_center_pixel(overall_curve="0 1 1 0", red_curve="0 0 1 0.5")
    assert curved == pytest.approx((255 - color) * [0.5, 1, 1], abs=2)
    ratio = 3 * math.log(1 + 1 / 3) / math.log(2)  # the density is 1
    assert render_center_pixel(contrast=3) == pytest.approx(color * ratio, abs=2)


def test_curve_passes_through_control_point():
    level = render_center_pixel()[0] + 0.5
    curve = (0, 0, level / 255, 0.8, 1, 1)
    assert render_center_pixel(red_curve=curve)[0] == pytest.approx(0.8 * 255, abs=2)


@pytest.mark.usefixtures("restore_variations")
def test_registered_variation_renders_as_built_in_one():
    @ps.register_variation
    def fold(p, factor=1.0):
        return p.w * np.where(p.x < 0, factor * p.x, p.x), p.w * p.y

    registered, built_in = (
        ps.Flame([f"x, y -> square + post_{term}"], scale=8, size=24)
        for term in ("fold(factor=2)", "bent2(x=2)")
    )
    reloaded = ps.parse(registered.to_text())
    assert reloaded.render(seed=1).tobytes() == built_in.render(seed=1).tobytes()


@pytest.mark.usefixtures("restore_variations")
def test_registered_variation_with_its_own_random_numbers_is_rejected():
    rng = np.random.default_rng(1)

    @ps.register_variation
    def jitter(p):
        return p.x + rng.choice([-1, 1]), p.y

    with pytest.raises(ps.ProdsysError, match=r"jitter: the result changes .* use p\.u"):
        ps.Flame(["x, y -> jitter(x, y)"])


def test_post_depth_adds_to_the_input_of_the_regular_variations():
    flame = ps.Flame(["x, y -> 2*linear + 3*ztranslate + 0.5*post_depth(power=2)"])
    point = flame.run(1, start=(1, 2))
    assert (*point, point.z) == ((1 + 9 * 2) / 2, (2 + 9 * 4) / 2, 9 * 3 / 2)


@pytest.mark.usefixtures("restore_variations")
@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("swirl", lambda p: (p.x, p.y), "built-in"),
        ("pre_fold", lambda p: (p.x, p.y), "no prefix"),
        ("fold", lambda p, size: (p.x, size), "size must have .* a numeric default"),
        ("fold", lambda p: p.x, r"expected the result \(x, y\)"),
        ("fold", lambda p: (p.x if p.x > 0 else 0, p.y), "use numpy.where"),
        ("fold", lambda p: (math.sin(p.x), p.y), "NumPy's functions"),
        ("fold", lambda p: (np.cbrt(p.x), p.y), "numpy.cbrt"),
    ],
)
def test_invalid_variation_is_rejected(name, function, message):
    def render_variation():
        ps.register_variation(function)
        ps.Flame([f"x, y -> {name}(x, y)"]).render(8)

    function.__name__ = name
    with pytest.raises(ps.ProdsysError, match=message):
        render_variation()


def test_perspective_at_distance_0_adds_nothing():
    assert ps.Flame(["x, y -> 0.5*linear + perspective"]).run(1, start=(1, 2)) == (0.5, 1)
