"""The camera, the precision, the limits and the diagnostics of flame rendering."""

from contextlib import suppress

import numpy as np
import pytest

import prodsys as ps
from prodsys.ifs.flames import chaos_game, rendering
from prodsys.ifs.flames.chaos_game_kernels import accumulate_histogram
from prodsys.ifs.flames.histogram import FlameHistogram, build_color_table, merge_rows

TRIANGLE = ps.Flame(["x, y -> x/2, y/2", "x, y -> x/2 + 0.5, y/2", "x, y -> x/2, y/2 + 0.5"])
UNFILTERED = {"estimator_radius": 0, "filter": 0, "seed": 1}


def test_image_is_independent_of_threads_and_strips(monkeypatch):
    monkeypatch.setattr(chaos_game, "_MAX_WALKERS", 8)
    flame = ps.load("apollonian-glow").replace(quality=40, palette_mode="linear", passes=2)
    expected = flame.render(96, seed=1, workers=1)
    assert flame.render(96, seed=1, workers=3) == expected
    assert flame.render(96, seed=2, workers=1).tobytes() != expected.tobytes()
    monkeypatch.setattr(rendering, "MAX_HISTOGRAM_BYTES", 1_500_000)
    assert flame.render(96, seed=1, workers=2) == expected


def test_default_view_shows_all_points_with_y_down():
    image = TRIANGLE.render(100, **UNFILTERED)
    assert image.getbbox() == pytest.approx((4, 4, 96, 96), abs=1)
    assert any(image.getpixel((94, 4))) and not any(image.getpixel((94, 94)))


def test_view_is_scaled_to_image_size():
    flame = TRIANGLE.replace(size=(40, 20), center=(0.5, 0.5), scale=10)
    assert flame.render(seed=1).size == (40, 20)
    assert flame.render((80, 40), **UNFILTERED).getbbox() == (30, 10, 50, 30)
    assert flame.render(80, **UNFILTERED).getbbox() == (30, 30, 50, 50)
    assert flame.render(80, margin=0.25, **UNFILTERED).getbbox() == (35, 35, 45, 45)
    assert flame.render(80, view=(0, 0, 2, 2), **UNFILTERED).getbbox() == (0, 0, 40, 40)


def test_brightness_is_independent_of_image_size():
    flame = ps.Flame(["x, y -> blur(x, y)"], quality=60, estimator_radius=0)
    small, large = (np.mean(flame.render(size, seed=1)) for size in (64, 192))
    assert small == pytest.approx(large, rel=0.04)


def test_style_and_metadata_are_applied():
    image = TRIANGLE.render(40, palette="red", background="transparent", dpi=300, **UNFILTERED)
    pixels = np.asarray(image)
    assert pixels[-1, -1, 3] == 0 and pixels[2, 2].tolist() == [255, 0, 0, 255]
    assert image.info["dpi"] == (300, 300)
    assert ps.parse(image.info["rules"]).render(40, seed=int(image.info["seed"])) == image
    assert TRIANGLE.render(40, background="#123456").getpixel((39, 39)) == (0x12, 0x34, 0x56)


def test_image_is_invariant_under_large_translation():
    def render_at(offset):
        shifts = [(0, 0), (0.5, 0), (0, 0.5)]
        rules = [f"x, y -> x/2 + {offset / 2 + e}, y/2 + {f}" for e, f in shifts]
        flame = ps.Flame(rules, center=(offset + 0.5, 0.5), scale=1000, gamma=1, brightness=0.5)
        return np.asarray(flame.render(64, **UNFILTERED), float)

    assert np.abs(render_at(1e6) - render_at(0)).mean() < 0.1 < render_at(0).mean()


def test_bin_accumulates_beyond_32_bits():
    flame = ps.Flame(["x, y -> 0.5, 0.5"], palette="white")
    program = flame.create_chaos_game().compile_program()
    walkers = flame.create_chaos_game().create_walkers(program, 3, np.random.default_rng(0))
    histogram = FlameHistogram(np.zeros(1, np.uint64), np.full((1, 4), 255.0 * 2**33), 1, 1, 0)
    accumulate_histogram(
        program, walkers, 500, build_color_table(flame.resolve_colors(), "step"), histogram
    )
    assert (merge_rows([histogram], 0, 1) / 255 == 2**33 + 1500).all()


@pytest.mark.parametrize(
    ("flame", "expected"),
    [
        (TRIANGLE, np.float32),
        (TRIANGLE.replace(center=(0, 0), scale=1e9), np.float64),
        (ps.Flame(["x, y -> square(x, y) then x + 1e5, y"]), np.float64),
        (
            ps.Flame(["x, y -> square(x, y) then x + 1e5, y"], final="x, y -> x - 1e5, y"),
            np.float64,
        ),
        (  # the orbits separate where a distant point meets the sine, but no rounding is visible
            ps.Flame(
                [
                    "x, y -> 0.6*x - 0.5*y + 0.5, 0.4*x + 0.6*y then spherical(x, y)",
                    "x, y -> 0.55*x + 0.3*y - 0.4, 0.55*y - 0.3*x + 0.3 then swirl(x, y)",
                    "x, y -> 0.9*x - 0.3*y, 0.2*x + 0.8*y + 0.7 then sinusoidal(x, y)",
                ],
                scale=60,
            ),
            np.float32,
        ),
        (  # orbits wander toward the origin, from where float32 cannot return after an underflow
            ps.Flame(["x, y -> disc(x, y) : 2", "x, y -> 0.25*x, 0.25*y"], scale=100),
            np.float64,
        ),
        (  # a rare xform rounds its points to a visible lattice
            ps.Flame(
                [
                    "x, y -> square(x, y) : 100000",
                    "x, y -> x + 1e6, y then sinusoidal(x, y) : 1",
                ],
                scale=60,
            ),
            np.float64,
        ),
    ],
)
def test_float32_is_selected_only_where_it_is_accurate(flame, expected, monkeypatch):
    monkeypatch.setattr(rendering, "_MIN_FLOAT32_POINTS", 0)
    flame = flame.replace(size=256, quality=0.1)
    arguments = flame.create_chaos_game(), flame.resolve_camera(), flame.resolve_colors()
    renderer = rendering.FlameRenderer(*arguments, seed=1)
    with suppress(ps.EvaluationError):  # a deep zoom is blank at this quality
        renderer.render_pixels((0, 0, 0, 255), workers=1)
    assert renderer._real is expected


@pytest.mark.parametrize(
    ("flame", "message"),
    [
        (TRIANGLE.replace(view=(50, 50, 51, 51)), "no point is in view; most have x from 0"),
        (TRIANGLE.replace(palette="black"), "palette is black"),
        (TRIANGLE.replace(brightness=0), "brightness is 0"),
        (ps.Flame(["x, y -> x, y with opacity=0"]), "opacity of 0"),
        (ps.Flame(["x, y -> x, y : 0"]), "no rule has a weight"),
        (ps.Flame(["x, y -> julian(x, y, power=0)"], scale=9), "undefined"),
        (ps.Flame(["x, y -> 1e20*square(x, y)"]), "escape"),
        (ps.Flame(["x, y -> 2*x, 2*y"]), "do not contract"),
    ],
)
def test_blank_image_reports_cause(flame, message):
    with pytest.raises(ps.EvaluationError, match=message):
        flame.render(32, seed=1)


def test_translations_tile_the_plane():
    rules = ["x, y -> square(x, y) : 2", "x, y -> x + 1, y", "x, y -> x - 1, y"]
    assert ps.Flame(rules, size=40, scale=10).render(**UNFILTERED).getbbox() == (0, 15, 40, 25)
    assert ps.Flame(rules[1:], size=40, scale=10).render(**UNFILTERED).getbbox()


@pytest.mark.parametrize(
    "options",
    [
        {"size": 60_000},
        {"quality": 1e12},
        {"zoom": 50},
        {"supersample": 16, "estimator_radius": 100},
        {"size": (65_000, 100), "supersample": 16},
    ],
)
def test_excessive_work_raises_limit_error(options):
    with pytest.raises(ps.LimitError):
        TRIANGLE.render(**options)


def test_unknown_option_is_rejected():
    with pytest.raises(ps.ProdsysError, match="did you mean 'quality'"):
        TRIANGLE.render(32, qualty=3)


def test_render_keyword_is_not_suggested_for_itself():
    with pytest.raises(ps.ProdsysError, match=r"unknown option 'seed'$"):
        TRIANGLE.replace(seed=1)


def test_estimator_curve_of_zero_gives_constant_radius():
    options = {"size": 32, "seed": 1, "estimator_radius": 3}
    expected = TRIANGLE.render(estimator_minimum=3, **options)
    assert TRIANGLE.render(estimator_curve=0, **options).tobytes() == expected.tobytes()


def test_undefined_direct_color_does_not_persist_in_the_orbit():
    rules = [
        "x, y -> square(x, y) : 1 with color=1",
        "x, y -> 0*x, 0*y then log(x, y) + dc_linear(x, y) : 0.01 with color=1",
    ]
    pixels = np.asarray(ps.Flame(rules, palette="red blue", scale=20, size=32).render(seed=1))
    red, _, blue = pixels[12:20, 12:20].mean(axis=(0, 1))
    assert blue > 10 * red
