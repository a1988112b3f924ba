import cmath
import math
from decimal import Decimal

import gmpy2
import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.cli.app import run_command

MANDELBROT = ps.EscapeTime(["z -> z^2 + pixel"])
SEAHORSE = "-0.743643887037158704752191506114774, 0.131825904205311970493132056385139"


def iterate_directly(system, size, row, column):
    location = system.location
    with gmpy2.context(precision=4 * location.zoom.adjusted() + 150):
        offset = gmpy2.mpc(column - (size - 1) / 2, (size - 1) / 2 - row)
        z, c = 0, gmpy2.mpc("({} {})".format(*location.center))
        c += offset * 4 / gmpy2.mpfr(str(location.zoom)) / size
        for count in range(1, system.steps + 1):
            if abs(complex(z := z * z + c)) > 256:
                return count
    return math.inf


def find_minibrot(period):
    """Return the center and the size of the real component of `period` nearest to -2."""
    with gmpy2.context(precision=8 * period + 100):
        c = gmpy2.mpfr(-2)
        for _ in range(30):
            z = derivative = 0
            for _ in range(period):
                z, derivative = z * z + c, 2 * z * derivative + 1
            c -= z / derivative
        return str(c), 6 * gmpy2.const_pi() ** 2 / gmpy2.mpfr(16) ** period


def assert_counts_are_exact(system, size):
    expected = [iterate_directly(system, size, *pixel) for pixel in np.ndindex(size, size)]
    assert system.times(size).ravel().tolist() == expected
    assert len(np.unique(expected)) > 2


@pytest.mark.parametrize(
    ("center", "zoom", "steps"),
    [
        ("0, 1", "1e13", 99),
        ("0, 1", "3e400", 2000),
        ("-2, 0", "1e700", 2000),
        (SEAHORSE, 1e13, 9999),
    ],
)
def test_counts_equal_multiprecision_iteration(center, zoom, steps):
    assert_counts_are_exact(MANDELBROT.replace(center=center, zoom=zoom, steps=steps), 4)


@pytest.mark.parametrize("period", [20, 300, 600])  # at 600, values of the orbit underflow
def test_minibrot_equals_multiprecision_iteration(period):
    real, size = find_minibrot(period)
    system = MANDELBROT.replace(center=(real, 0), zoom=str(1 / size), steps=16 * period + 3)
    assert_counts_are_exact(system, 6)
    assert np.isinf(system.times(7)[3, 3])


@pytest.mark.parametrize("first", ["z -> 0", "z -> pixel"])
@pytest.mark.parametrize("test", ["norm(z) <= 4", "norm(z) < 1e6"])
def test_perturbation_continues_the_quadratic_kernel(first, test):
    system = ps.EscapeTime(["z -> z^2 + pixel"], [first], test, 99, center=1j, rotation=20)
    shallow, deep = (
        system.times(8, zoom=5e11 * factor, smooth=True) for factor in (1 - 1e-9, 1 + 1e-9)
    )
    np.testing.assert_allclose(deep, shallow, atol=0.01)


def test_corpus_location_equals_multiprecision_iteration(corpus):
    assert_counts_are_exact(ps.load(corpus / "deep" / "flake.toml"), 3)


@pytest.mark.parametrize("center", [0.5 - 2j, "0.5-2i", "0.5 - 2i", "(0.5, -2)", ("0.5", -2)])
def test_center_and_zoom_equal_view(center):
    expected = MANDELBROT.times((6, 4), steps=9, view=(-1.5, -4, 2.5, 0))
    assert np.array_equal(MANDELBROT.times((6, 4), steps=9, center=center, zoom=1), expected)


def test_rotation_is_counterclockwise():
    upright, turned = (MANDELBROT.times(8, center=0.1j, rotation=angle) for angle in (0, 90))
    assert np.array_equal(turned, np.rot90(upright))


def test_location_round_trips_and_view_replaces_it():
    system = MANDELBROT.replace(center=SEAHORSE, zoom=10**400, skew=3)
    saved = ps.parse(system.to_text())
    assert saved.location == system.location
    assert saved.location.center[0] == Decimal(SEAHORSE.split(",")[0])
    assert saved.replace(view=(0, 0, 1, 1)).location.zoom is None


@pytest.mark.parametrize("zoom", [1e10, 1e20])
def test_iteration_limit_follows_zoom_unless_given(zoom):
    system = ps.load("mandelbrot").replace(center=SEAHORSE, zoom=zoom)
    assert np.isinf(system.times(16)).mean() < 0.02
    assert np.isinf(system.replace(steps=256).times(16)).mean() > 0.98


@pytest.mark.parametrize(
    "options", [{"zoom": 0}, {"zoom": "1e999999"}, {"zoom": math.inf}, {"center": "1,2,3"}]
)
def test_invalid_location_is_rejected(options):
    with pytest.raises(ps.ProdsysError, match=f"{next(iter(options))} must"):
        MANDELBROT.render(4, **options)


def test_command_writes_zoom_animation(tmp_path):
    arguments = ["render", "mandelbrot", "--center", "0,1", "--zoom", "1e30", "--size", "16"]
    assert run_command([*arguments, "--frames", "3", "-o", str(tmp_path / "a.gif")]) == 0
    assert run_command([*arguments[:-2], "-o", str(tmp_path / "a.rules")]) == 0
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames == 3
        animation.seek(2)
        last_frame = np.asarray(animation.convert("RGB"), float)
    assert np.abs(last_frame - np.asarray(ps.load(tmp_path / "a.rules").render(16))).mean() < 4


KFR = "Re: 0\nIm: 1.000000000000000000000000000001\nZoom: 2.5E400\nIterations: 5000\nPower: 2\n"
TOML = 'real = "0"\nimag = "1.000000000000000000000000000001"\nzoom = "2.5E400"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.kfr", KFR),
        ("a.txt", KFR.upper().replace("\n", "\r\n")),
        ("a.toml", TOML + "iterations = 5000"),
        ("a.toml", TOML.replace('"', "") + "iterations = 5000"),
        ("a.f3.toml", f"[location]\n{TOML}[bailout]\niterations = 5000"),
    ],
)
def test_location_file_loads(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    center = ("0", "1.000000000000000000000000000001")
    assert ps.load(tmp_path / name) == MANDELBROT.replace(center=center, zoom="2.5e400", steps=5000)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Power: 2", "Power: 3", "power is '3'"),
        ("Power: 2", "real: 0", "real is '0'"),
        ("Power: 2", "Colors: 1,2", "Colors must"),
        ("Im:", "In:", "`Im"),
        ("2.5", "2,5", "zoom must"),
    ],
)
def test_unsupported_location_is_rejected(old, new, message, tmp_path):
    (tmp_path / "a.kfr").write_text(KFR.replace(old, new))
    with pytest.raises(ps.ProdsysError, match=message):
        ps.load(tmp_path / "a.kfr")


def test_other_formula_in_opcodes_is_rejected(tmp_path):
    (tmp_path / "a.toml").write_text(TOML + '[[formula]]\nopcodes = "absx absy sqr add"')
    with pytest.raises(ps.ProdsysError, match="opcodes"):
        ps.load(tmp_path / "a.toml")


@pytest.mark.parametrize("points_up", [0, 1])
def test_kfr_orientation_is_applied(points_up):
    system = ps.parse(f"Re: 0\nIm: 0\nZoom: 1\nRotateAngle: 30\nImagPointsUp: {points_up}")
    points = system.location.create_grid(system.style, 2).compute_points(np.arange(4))
    expected = np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j]) * cmath.rect(1, math.radians(30))
    np.testing.assert_allclose(points, expected.conj() if points_up else expected)


def test_kfr_colors_are_applied():
    colors = "Zoom: 1\nIm: 0\nColors: 0,0,0,20,40,200,\nInteriorColor: 1,2,3,\nIterDiv: 1e6\n"
    exterior, interior = (ps.parse(f"Re: {real}\n{colors}ColorOffset: 512") for real in (1, 0))
    assert exterior.render(1).getpixel((0, 0)) == (200, 40, 20)
    assert interior.render(1).getpixel((0, 0)) == (3, 2, 1)
    assert ps.parse(exterior.to_text()) == exterior
    assert not ps.parse(f"Re: 0\n{colors}Slopes: 1").coloring


@pytest.mark.parametrize(
    ("name", "steps"), [("mandelbrot", 500), ("julia", 1000), ("burning-ship", 256)]
)
def test_preset_has_its_own_limit_in_its_own_view(name, steps):
    system = ps.parse(ps.load(name).to_text())
    assert system.steps == int(system.render(8).info["steps"]) == steps


def test_limit_stays_low_in_shallow_and_interior_views():
    for view in [(-0.8, 0, -0.3, 0.5), (0, 0, 0.001, 0.001)]:
        assert MANDELBROT.render(8, view=view).info["steps"] == "256"


def test_automatic_limit_stays_within_the_iterations_limit():
    with ps.limits(iterations=1500 * 40**2):
        assert MANDELBROT.render(40, center=SEAHORSE, zoom=1e5).info["steps"] == "1024"


def test_image_records_the_rendered_location():
    options = {"center": SEAHORSE, "zoom": 100}
    assert ps.parse(MANDELBROT.render(4, **options).info["rules"]) == MANDELBROT.replace(**options)


def test_julia_zoom_below_the_rounding_of_its_constant_is_rejected():
    with pytest.raises(ps.ProdsysError, match="double precision"):
        ps.EscapeTime.julia(1j).times(8, center=0, zoom=1e20)
