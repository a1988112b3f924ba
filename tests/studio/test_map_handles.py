"""The map handles of an IFS that expands, or would after a drag."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.studio.map_handles import MapHandles
from prodsys.studio.navigation import Frame

EXPANDING_TEXT = "x, y -> 1.2*x, y/2 : 1\nx, y -> x/4 + 1, y/4 + 1 : 3\n"


def create_handles(text):
    system = ps.parse(text)
    return MapHandles(Frame(system, system.render(64, seed=1)), text)


def test_a_dragged_map_keeps_contracting():
    handles = create_handles("x, y -> x/2, y/2\nx, y -> x/2 + 0.5, y/2 + 0.5\n")
    system = ps.parse(handles.move_handle(1, 2))
    assert system.maps[0, :4] == pytest.approx([0.98, 0, 0, 0.5])


def test_an_unbounded_attractor_has_distinct_handles():
    handles = create_handles(EXPANDING_TEXT)
    assert "nan" not in handles.to_svg(None)
    maps = ps.parse(handles.move_handle(0, 0.1)).maps
    assert maps[0, :4] == pytest.approx([1.2, 0, 0, 0.5])
    assert maps[0, 4] == pytest.approx(0.1 * np.ptp(handles.view[::2]), rel=1e-2)
