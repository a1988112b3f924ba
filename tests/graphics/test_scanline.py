from itertools import pairwise

import numpy as np
import pytest

from prodsys import EvaluationError
from prodsys.graphics.raster.rendering import render_geometry
from prodsys.graphics.style import Style

SQUARE = [(8, 8), (56, 8), (56, 56), (8, 56)]


def render_image(*chunks, size=64, workers=1, **options):
    """By default a unit is a pixel, and lines are black and 4 pixels wide."""
    defaults = {"view": (0, 0, 64, 64), "palette": "black", "line_width": 64}
    return render_geometry(
        lambda: iter(chunks), size, Style().with_options(**defaults | options), workers
    )


def render_coverage(*chunks, **options):
    return 1 - np.asarray(render_image(*chunks, **options))[..., 0] / 255


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45, 60, 90])
@pytest.mark.parametrize("width", [0.3, 1, 7])
def test_line_coverage_equals_its_area(make_geometry, degrees, width):
    half = 20 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    line = make_geometry([(31.3 - half, 31.3 + half)])
    area = 40 * width + np.pi * width**2 / 4
    assert render_coverage(line, line_width=16 * width).sum() == pytest.approx(area, abs=2)


def test_coverage_matches_a_supersampled_reference(make_geometry):
    ends = np.random.default_rng(1).uniform(-10, 74, (6, 2, 2))
    steps = (np.arange(64 * 8) + 0.5) / 8
    points = np.stack(np.meshgrid(steps, 64 - steps), axis=-1)
    coverage = np.zeros(points.shape[:2], bool)
    for start, end in ends:
        t = ((points - start) @ (end - start) / np.sum((end - start) ** 2)).clip(0, 1)
        coverage |= np.linalg.norm(points - start - t[..., None] * (end - start), axis=2) < 2
    expected = coverage.reshape(64, 8, 64, 8).mean(axis=(1, 3))
    assert np.abs(render_coverage(make_geometry(ends)) - expected).max() < 0.14


@pytest.mark.parametrize("palette", ["black", "#00000080"])
@pytest.mark.parametrize("polygons", [[], [SQUARE]])
def test_subpixel_segments_sum_to_the_whole_line(make_geometry, palette, polygons):
    points = np.linspace((10, 12), (50, 41), 2000)
    options = {"palette": [palette, "orange"], "line_width": 10}
    fragments = make_geometry(list(pairwise(points)), polygons, polygon_colors=1)
    whole = make_geometry([points[[0, -1]]], polygons, polygon_colors=1)
    errors = render_coverage(fragments, **options) - render_coverage(whole, **options)
    assert np.abs(errors).max() < 0.04


def test_subpixel_segments_keep_gaps_and_colors(make_geometry):
    x_values = np.arange(10, 50, 0.01)
    fragments = [[(x, y), (x + 0.01, y)] for y in (16, 48) for x in x_values]
    image = render_image(
        make_geometry(fragments, colors=np.tile(x_values > 30, 2)), palette="red blue"
    )
    colors = [image.getpixel(pixel) for pixel in [(20, 16), (40, 48), (30, 32)]]
    assert colors == [(255, 0, 0), (0, 0, 255), (255, 255, 255)]


def test_adjacent_polygons_have_no_seam(make_geometry):
    a, b, c, d = SQUARE
    halves = make_geometry(polygons=[[a, b, c], [a, d, c]], polygon_colors=[0, 1])
    pixels = np.asarray(render_image(halves, palette="red blue", background="transparent"))
    assert (pixels[8:56, 8:56, 3] == 255).all()
    assert pixels[..., 3].sum() == 255 * 48**2
    assert pixels[50, 50, :3].tolist() == [255, 0, 0]
    assert pixels[10, 10, :3].tolist() == [0, 0, 255]


def test_concave_polygon_is_clipped_to_the_view(make_geometry):
    notched = [(-99, -99), (99, -99), (99, 64), (64, 64), (32, 32), (0, 64), (-99, 64)]
    coverage = render_coverage(make_geometry(polygons=[notched]))
    assert coverage.sum() == pytest.approx(64**2 - 32**2, abs=3)


def test_edges_keep_their_color_on_a_transparent_background(make_geometry):
    line = make_geometry([[(5, 5), (60, 40)]])
    pixels = np.asarray(render_image(line, palette="orange", background="transparent"))
    assert len(np.unique(pixels[..., 3])) > 16
    assert (pixels[pixels[..., 3] > 0][:, :3] == (255, 165, 0)).all()


def test_later_segments_are_on_top_and_color_indices_wrap(make_geometry):
    cross = make_geometry([[(0, 32), (64, 32)], [(32, 0), (32, 64)]], colors=[4, -1])
    image = render_image(cross, palette="red blue")
    assert [image.getpixel(pixel) for pixel in [(5, 32), (32, 32)]] == [(255, 0, 0), (0, 0, 255)]


def test_deep_zoom_is_exact(make_geometry):
    long = make_geometry([[(-1e11, -1e11), (1e11, 1e11)]])
    short = make_geometry([[(-9, -9), (99, 99)]])
    assert np.abs(render_coverage(long) - render_coverage(short)).max() < 0.04
    with pytest.raises(EvaluationError, match="view is too small"):
        render_image(long, view=(0, 0, 1e-30, 1e-30))


@pytest.mark.parametrize("depth", [0, 1])
def test_result_is_independent_of_threads_and_chunks(make_geometry, depth):
    steps = np.random.default_rng(2).normal(size=(30_001, 3)) * (1, 1, depth)
    segments, colors = list(pairwise(steps.cumsum(axis=0))), np.arange(30_000) // 99
    options = {"view": None, "line_width": None, "palette": None, "size": (150, 130)}
    whole = make_geometry(segments, colors=colors)
    parts = [make_geometry(segments[s], colors=colors[s]) for s in (slice(99), slice(99, None))]
    expected = render_image(whole, **options).tobytes()
    assert render_image(whole, workers=3, **options).tobytes() == expected
    assert render_image(*parts, **options).tobytes() == expected


@pytest.mark.parametrize("depth", [0, 1])
def test_appearance_is_independent_of_size(make_geometry, depth):
    steps = np.random.default_rng(3).normal(size=(2000, 3)) * (1, 1, depth)
    walk = make_geometry(list(pairwise(steps.cumsum(axis=0))))
    options = {"view": None, "line_width": None}
    small = render_coverage(walk, size=128, **options)
    large = render_coverage(walk, size=1024, **options).reshape(128, 8, 128, 8).mean(axis=(1, 3))
    assert small.sum() == pytest.approx(large.sum(), rel=0.03)
    assert np.abs(small - large).max() < 0.25


def test_wide_lines_fit_in_the_image(make_geometry):
    coverage = render_coverage(
        make_geometry([[(0, 0), (0, 1)]]), view=None, line_width=256, margin=0
    )
    assert coverage.sum() == pytest.approx(48 * 16 + np.pi * 64, rel=0.01)


def test_default_color_contrasts_with_a_dark_background(make_geometry):
    image = render_image(make_geometry([[(0, 32), (64, 32)]]), palette=None, background="black")
    assert min(image.getpixel((32, 32))) > 200


def test_invalid_geometry_is_rejected(make_geometry):
    for geometry, message in [
        (make_geometry(), "nothing to draw"),
        (make_geometry([[(0, 0), (1, 1)]], widths=0), "width of 0"),
        (make_geometry([[(0, 0), (1, np.nan)]]), "not a number"),
        (make_geometry(polygons=[[(0, 0), (1, 1), (np.nan, 0)]]), "not a number"),
    ]:
        with pytest.raises(EvaluationError, match=message):
            render_image(geometry)


@pytest.mark.parametrize("length", [10, 40])
def test_absolute_widths_are_in_world_units(make_geometry, length):
    line = make_geometry([[(32, 10), (32, 10 + length)]], widths=3, width_unit=2)
    assert render_coverage(line, line_width=None)[50].sum() == pytest.approx(6, abs=0.1)
    assert render_coverage(line, line_width=64)[50].sum() == pytest.approx(4, abs=0.1)


def test_absolute_widths_fit_in_the_image(make_geometry):
    line = make_geometry([[(0, 0), (0, 3)]], width_unit=1)
    coverage = render_coverage(line, view=None, line_width=None, margin=0)
    assert coverage.sum() == pytest.approx(48 * 16 + np.pi * 64, rel=0.01)
