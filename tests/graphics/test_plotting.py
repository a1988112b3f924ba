import numpy as np
import pytest
from matplotlib.figure import Figure


def test_2d_axes_use_world_units(make_geometry):
    geometry = make_geometry([[(0, 0), (0, 5)]], [[(0, 5), (3, 6), (1, 9)]], colors=3)
    ax = Figure().add_subplot()
    assert geometry.plot(ax, palette="red blue") is ax
    polygons, lines = ax.collections
    assert np.array(lines.get_segments()).tolist() == [[[0, 0], [0, 5]]]
    assert lines.get_color().tolist() == [[0, 0, 1, 1]]
    assert polygons.get_facecolor().tolist() == [[1, 0, 0, 1]]
    assert ax.dataLim.bounds == (0, 0, 3, 9)


def test_3d_axes_are_z_up_and_ignore_uninitialized_memory(make_geometry, monkeypatch):
    leaves = [[(0, 9, 0), (1, 9, 1), (1, 8, 0)], [(0, 5, 0), (1, 5, 1), (1, 4, 0), (0, 4, 0)]]
    monkeypatch.setattr(np, "empty", lambda shape, dtype=float, **_: np.full(shape, 99, dtype))
    ax = Figure().add_subplot(projection="3d")
    make_geometry([[(0, 0, 0), (1, 10, 1)]], leaves).plot(ax)
    ax.figure.draw_without_rendering()
    assert ax.get_zlim() == pytest.approx((0, 10), abs=1)
