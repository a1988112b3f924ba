import numpy as np
import pytest

from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.raster import shading
from prodsys.graphics.raster.rendering import render_geometry
from prodsys.graphics.style import Style


def render_pixels(geometry, size=64, **options):
    defaults = {"view": (-8, -8, 8, 8), "camera": (0, 0), "background": "transparent"}
    style = Style().with_options(**defaults | {"line_width": 256} | options)
    return np.asarray(render_geometry(lambda: [geometry], size, style, 1)).astype(int)


def test_view_rotation_axes():
    assert compute_view_rotation((0, 0)) == pytest.approx(np.eye(3))
    assert compute_view_rotation((90, 0))[2] == pytest.approx([1, 0, 0])
    assert compute_view_rotation((0, 90))[2] == pytest.approx([0, 1, 0])
    assert np.linalg.det(compute_view_rotation()) == pytest.approx(1)


def test_nearer_capsule_occludes_the_farther(make_geometry):
    cross = make_geometry([[(-6, 0, 3), (6, 0, 3)], [(0, -6, -3), (0, 6, -3)]], colors=[0, 1])
    front = render_pixels(cross, palette="red blue", camera=(0, 0))[32, 32]
    back = render_pixels(cross, palette="red blue", camera=(180, 0))[32, 32]
    assert front[0] > 2 * front[2]
    assert back[2] > 2 * back[0]


@pytest.mark.parametrize(("end", "length"), [((5, 0, 0), 20), ((3, 4, 9), 20), ((0, 0, 5), 0)])
def test_capsule_silhouette_area(make_geometry, end, length):
    area = render_pixels(make_geometry([[(0, 0, 0), end]]))[..., 3].sum() / 255
    assert area == pytest.approx(16 * length + np.pi * 64, rel=0.01)


def test_capsule_tapers_to_its_child_and_is_lit_from_the_left(make_geometry):
    stem = make_geometry([[(0, -6), (0, 2)], [(0, 2), (0, 7)]], widths=[1, 0.5], parents=[-1, 0])
    pixels = render_pixels(stem, palette="grey")
    assert pixels[[55, 40, 24], :, 3].sum(axis=1) / 255 == pytest.approx([16, 12, 8], abs=0.5)
    assert pixels[50, 28, 0] > pixels[50, 37, 0] + 20


def test_polygon_casts_a_shadow(make_geometry):
    wall = [(-8, -8, 0), (8, -8, 0), (8, 8, 0), (-8, 8, 0)]
    leaf = [(-6, 2, 3), (-2, 2, 3), (-2, 6, 3), (-6, 6, 3)]
    pixels = render_pixels(make_geometry(polygons=[wall, leaf]), palette="grey")
    assert (pixels[..., 3] == 255).all()
    assert pixels[30, 30, 0] < 0.75 * pixels[56, 8, 0]


def test_zoom_magnifies_capsules(make_geometry):
    stem = make_geometry([[(0, -8), (0, 8)]])
    wide, close = (render_pixels(stem, line_width=None, view=(-r, -r, r, r)) for r in (8, 1))
    assert close[32, :, 3].sum() == pytest.approx(8 * wide[32, :, 3].sum(), rel=0.25)


def test_strips_have_no_seams(make_geometry, monkeypatch):
    geometry = make_geometry(np.random.default_rng(1).uniform(-8, 8, (20, 2, 3)))
    whole = render_pixels(geometry, 200, line_width=50, background="white")
    monkeypatch.setattr(shading, "_MAX_STRIP_SAMPLES", 1)
    in_strips = render_pixels(geometry, 200, line_width=50, background="white")
    assert np.abs(in_strips - whole).mean() < 0.01
