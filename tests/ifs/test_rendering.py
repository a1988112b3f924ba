"""Densities and images of affine attractors."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.formats.presets import find_presets

SLOW_ROTATION = 0.999 * np.array([np.cos(0.3), -np.sin(0.3), np.sin(0.3), np.cos(0.3)])
SYSTEMS = {
    "fern": lambda: ps.load("fern"),
    "transitions": lambda: ps.IFS(
        ps.load("fern").maps, transitions=np.random.default_rng(1).random((4, 4)) ** 3
    ),
    "slow": lambda: ps.IFS([[*SLOW_ROTATION, 0, 0], [0.2, 0, 0, 0.2, 1, 0]], [0.99, 0.01]),
    "unbounded": lambda: ps.IFS([[1.1, 0.3, -0.3, 1.1, 0, 0], [0.4, 0, 0, 0.4, 1, 0]], [1, 1]),
}


def compute_reference_density(system, view, size):
    """Return the histogram of a direct chaos game with 500 orbits."""
    rng, maps = np.random.default_rng(1), system.maps
    rows = system.transitions
    if rows is None:
        rows = np.tile(system.weights, (len(maps), 1))
    x, y, map_indices = np.zeros(500), np.zeros(500), np.zeros(500, int)
    samples = []
    for _ in range(3000):
        map_indices = (rows.cumsum(axis=1)[map_indices, :-1] < rng.random((500, 1))).sum(axis=1)
        a, b, c, d, e, f = maps[map_indices].T
        x, y = a * x + b * y + e, c * x + d * y + f
        samples.append((y, x))
    ys, xs = np.concatenate(samples[len(samples) // 3 :], axis=1)
    return np.histogram2d(ys, xs, size, [view[1::2], view[0::2]])[0][::-1] / len(xs)


def compute_foreground_mask(image):
    return (np.asarray(image.convert("RGB")) != image.getpixel((0, 0))[:3]).any(axis=2)


@pytest.mark.parametrize("name", SYSTEMS)
def test_density_equals_reference_chaos_game(name):
    system = SYSTEMS[name]()
    low, high = np.quantile(system.points(500_000, seed=1), [0.01, 0.99])
    view = (low, low, high, high)
    actual = system.density(16, view=view, points=4e6, seed=1)
    assert np.abs(actual - compute_reference_density(system, view, 16)).sum() < 0.04


def test_slowly_contracting_maps_give_normal_distribution():
    system = ps.IFS([[*SLOW_ROTATION, -1, 0], [*SLOW_ROTATION, 1, 0]])
    edge = 2 * np.sqrt(1 / (1 - 0.999**2) / 2)  # two standard deviations
    actual = system.density(4, view=(-edge, -edge, edge, edge), points=8e6, seed=1)
    bands = np.array([0.1359, 0.3413, 0.3413, 0.1359])
    assert np.abs(actual - np.outer(bands, bands)).sum() < 0.02


def test_density_is_invariant_under_large_translation():
    fern = ps.load("fern")
    maps = fern.maps
    maps[:, 4:] += 1e6 * (1 - maps[:, :4].reshape(-1, 2, 2).sum(axis=2))
    translated = ps.IFS(maps, fern.weights).density(128, seed=1)
    assert np.abs(translated - fern.density(128, seed=1)).sum() < 0.01


def test_copy_with_weight_of_one_millionth_has_its_measure():
    system = ps.IFS(ps.load("sierpinski").maps, [0.5, 0.5, 1e-6])
    assert system.density(64, view=(0, 0, 1, 1), seed=1)[:38].sum() == pytest.approx(1e-6, rel=0.01)


def test_bin_accumulates_beyond_float32_precision():
    density = ps.load("sierpinski").density(1, points=2**25, seed=1)
    assert density[0, 0] == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("corner", [0, 0.5])
def test_zoom_of_one_billion_is_self_similar(corner):
    triangle, side = ps.load("sierpinski"), 2.0**-30
    full_density = triangle.density(64, view=(0, 0, 1, 1), points=4e6, seed=1)
    zoomed_density = triangle.density(64, view=(corner, 0, corner + side, side), points=4e6, seed=1)
    assert np.abs(zoomed_density * 3.0**30 - full_density)[9:].sum() < 0.05


def test_zoom_into_overlapping_copies_has_no_empty_pixel():
    system = ps.IFS(
        [[0.8, 0.1, -0.1, 0.8, 0, 0], [0.8, -0.2, 0.2, 0.8, 1, 0], [0.7, 0, 0, 0.7, 0, 1]]
    )
    x, y = system.points(1, seed=1)[0]
    assert system.density(64, view=(x - 1e-9, y - 1e-9, x + 1e-9, y + 1e-9), seed=1).all()


@pytest.mark.parametrize(
    "name", [n for n, path in find_presets().items() if path.parent.name == "ifs"]
)
def test_preset_is_centered_and_fills_viewport(name):
    rows, columns = np.nonzero(compute_foreground_mask(ps.load(name).render(100, seed=1)))
    assert 90 <= max(np.ptp(rows), np.ptp(columns)) <= 93
    assert [rows.min(), columns.min()] == pytest.approx(
        [99 - rows.max(), 99 - columns.max()], abs=2
    )


@pytest.mark.parametrize("name", ["fern", "dragon", "tetrahedron"])
def test_image_is_independent_of_worker_count(name):
    serial, parallel = (ps.load(name).render((300, 400), seed=1, workers=n) for n in (1, 3))
    assert serial.tobytes() == parallel.tobytes()
    assert ps.parse(serial.info["rules"]) == ps.load(name)


def test_color_by_map_on_transparent_background():
    options = {"color_by": "map", "palette": "red lime blue", "background": "transparent"}
    pixels = np.asarray(ps.load("sierpinski").render(100, seed=1, **options))
    for part, channel in [(pixels[52:, :48], 0), (pixels[52:, 52:], 1), (pixels[:48], 2)]:
        foreground = part[part[..., 3] > 0]
        assert (foreground[:, :3] == 255 * np.eye(3)[channel]).all()
        assert 0 < len(foreground) < part[..., 3].size / 2


def test_color_by_copies_adds_outlines():
    without_outlines, with_outlines = (
        compute_foreground_mask(ps.load("fern").render(200, seed=1, color_by=c))
        for c in ("map", "copies")
    )
    assert with_outlines[without_outlines].mean() > 0.999
    assert with_outlines.sum() > without_outlines.sum() + 300


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_each_step_keeps_three_quarters_of_area(steps):
    image = ps.load("sierpinski").render(200, steps=steps, palette="black", view=(0, 0, 1, 1))
    area = 1 - np.asarray(image.convert("L")).mean() / 255
    assert area == pytest.approx(np.sqrt(3) / 4 * 0.75**steps, rel=0.02)


def test_large_step_count_renders_attractor():
    attractor, iterated = (
        ps.load("carpet").render(64, seed=1, steps=steps) for steps in (None, 1000)
    )
    assert attractor.tobytes() == iterated.tobytes()


@pytest.mark.parametrize("count", [100, 100.0, np.int64(100)])
def test_point_count_bounds_foreground_pixel_count(count):
    image = ps.load("carpet").render(400, points=count, seed=1)
    assert 50 < compute_foreground_mask(image).sum() <= 101
    assert image == ps.load("carpet").render(400, points=100, seed=1)


@pytest.mark.parametrize("steps", [None, 2])
@pytest.mark.parametrize("rows", [[[0.5, 0, 0, 0.5, 1, 1]], [[0.3, 0, 0, 0, e, 0] for e in (0, 1)]])
def test_degenerate_attractor_is_visible(rows, steps):
    assert compute_foreground_mask(ps.IFS(rows).render(600, steps=steps, seed=1)).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": 1e15}, "limit"),
        ({"points": 0}, "at least 1"),
        ({"size": 60_000}, "limit"),
        ({"color_by": "mop"}, "did you mean 'map'"),
        ({"color_by": "depth"}, "needs a 3D system"),
        ({"quality": 3}, "unknown setting"),
        ({"steps": 2, "points": 10}, "give steps"),
        ({"view": (1, 1, 1 + 1e-15, 1 + 1e-15)}, "too small"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.load("fern").render(**options)


def test_curve_coverage_is_independent_of_image_size():
    def measure_coverage(size, **style):
        image = ps.load("koch-curve-ifs").render(size, seed=1, **style)
        return 1 - np.asarray(image.convert("L")).mean() / 255

    assert measure_coverage(4096) == pytest.approx(measure_coverage(1024), rel=0.15)
    assert measure_coverage(256, line_width=12) == pytest.approx(
        measure_coverage(512, line_width=12), rel=0.15
    )
    assert measure_coverage(256, line_width=12) > 2 * measure_coverage(256)
