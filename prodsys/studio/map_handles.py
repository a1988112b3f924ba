"""The handles with which the maps of a 2D IFS are dragged.

Each map is drawn as its image of the attractor's bounding box. The handle at the centre translates
it; those at the middle of the right and top sides rotate, scale and shear it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import prodsys as ps
from prodsys.studio.navigation import Frame

MAX_MAP_COUNT = 64

_HANDLES_PER_MAP = 3  # the centre, the right side and the top, in that order
_CENTER = 0
_COLORS = ("#e8553a", "#2a7fe0", "#d99a00", "#a24fd6", "#00a88f", "#e0479e")
_PICK_RADIUS = 0.025  # in picture widths
_MAX_SCALE = 0.98  # of a dragged map; one that expands has no bounded attractor
_MIN_BOX_ASPECT = 0.1  # the shorter side of the bounding box, relative to the longer
_DECIMAL_COUNT = 4  # of a map's coefficients in the text

# The sizes of the picture and of the handles, in the units of the SVG overlay.
_SVG_WIDTH = 1000
_CENTER_RADIUS, _SIDE_RADIUS = 10, 7
_SELECTION_GROWTH = 4  # of the selected handle's radius


class MapHandles:
    """The handles of the IFS in `frame`, whose source is `text`. Handle 3 i + j is on map i."""

    def __init__(self, frame: Frame, text: str) -> None:
        self.view, self._source = frame.image.info["view"], ps.RulesSource(text)
        self._width = self.view[2] - self.view[0]
        self._view_center = np.reshape(self.view, (2, 2)).mean(axis=0)

        # An unbounded attractor uses the view as its box.
        bounds = frame.system.bounds()
        low, high = bounds if np.isfinite(bounds).all() else np.reshape(self.view, (2, 2))
        self._box_center = (low + high) / 2
        self._half_sides = np.maximum(high - low, _MIN_BOX_ASPECT * (high - low).max() or 1) / 2

        # `_points` (maps, 3, 2) holds the images of the centre, the right side and the top.
        anchors = self._box_center + np.vstack([[0, 0], np.diag(self._half_sides)])
        linear_parts, translations = np.hsplit(frame.system.maps, [4])
        self._points = anchors @ linear_parts.reshape(-1, 2, 2).mT + translations[:, None]

    @property
    def count(self) -> int:
        """The number of handles."""
        return _HANDLES_PER_MAP * len(self._points)

    def find_handle(self, position: complex) -> int | None:
        """Return the index of the handle at `position` in the picture, if there is one."""
        distances = np.abs(self._to_positions(self._points).ravel() - position)
        return int(distances.argmin()) if distances.min() < _PICK_RADIUS else None

    def move_handle(self, index: int, offset: complex) -> str:
        """Move a handle by `offset`, and return the text with its map changed."""
        map_index, handle_index = divmod(index, _HANDLES_PER_MAP)
        points = self._points[map_index]
        max_scale = max(float(np.linalg.norm(self._compute_linear_part(points), 2)), _MAX_SCALE)

        # Move a view of `_points` in place: one side handle, or all three for the centre.
        moved_points = points if handle_index == _CENTER else points[handle_index]
        moved_points += np.array([offset.real, offset.imag]) * self._width

        # Clip the singular values, so that the map expands no more than `max_scale`, and move the
        # side handles to match.
        left_vectors, scales, right_vectors = np.linalg.svd(self._compute_linear_part(points))
        linear = (left_vectors * np.minimum(scales, max_scale)) @ right_vectors
        points[1:] = points[_CENTER] + (linear * self._half_sides).T
        return self._write_map(map_index, linear, points[_CENTER])

    def _write_map(
        self, index: int, linear: NDArray[np.float64], center: NDArray[np.float64]
    ) -> str:
        """Write a map that moves the box to `center`. Its translation is rounded for the view."""
        linear = linear.round(_DECIMAL_COUNT)
        decimal_count = _DECIMAL_COUNT - math.floor(math.log10(self._width))
        translation = (center - linear @ self._box_center).round(decimal_count)
        [rule] = ps.IFS([[*linear.flat, *translation]]).rules
        self._source = self._source.with_result(index, rule.result)
        return self._source.text

    def to_svg(self, selected_index: int | None) -> str:
        """Return the outlines and the handles, with the picture's centre as the origin."""
        shapes = []
        # The conjugate flips y, which points down in SVG.
        for map_index, positions in enumerate(self._to_positions(self._points).conj() * _SVG_WIDTH):
            color = _COLORS[map_index % len(_COLORS)]
            shapes.append(_format_outline(positions, color))
            for index, position in enumerate(positions, _HANDLES_PER_MAP * map_index):
                is_center = index % _HANDLES_PER_MAP == _CENTER
                shapes.append(_format_handle(position, color, is_center, index == selected_index))
        view_box = f"{-_SVG_WIDTH // 2} -1 {_SVG_WIDTH} 2"
        return f'<svg viewBox="{view_box}" stroke-width="2">{"".join(shapes)}</svg>'

    def _compute_linear_part(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the 2 x 2 matrix of the map whose handles are at `points` (3, 2)."""
        return np.asarray((points[1:] - points[_CENTER]).T / self._half_sides)

    def _to_positions(self, points: NDArray[np.float64]) -> Any:
        """Convert `points` (..., 2) to complex positions in the picture, as in `navigation`."""
        return (points - self._view_center) @ np.array([1, 1j]) / self._width


def _format_outline(positions: NDArray[np.complex128], color: str) -> str:
    """Return the translucent parallelogram that has its handles at `positions`."""
    center, right, top = positions
    corners = [right + top - center, center + top - right]
    corners += [2 * center - corner for corner in corners]
    points = " ".join(f"{corner.real:.1f},{corner.imag:.1f}" for corner in corners)
    return f'<polygon points="{points}" stroke="{color}" fill="{color}14"/>'


def _format_handle(position: complex, color: str, is_center: bool, is_selected: bool) -> str:
    radius, fill = (_CENTER_RADIUS, color) if is_center else (_SIDE_RADIUS, "white")
    radius += _SELECTION_GROWTH if is_selected else 0
    coordinates = f'cx="{position.real:.1f}" cy="{position.imag:.1f}"'
    return f'<circle {coordinates} r="{radius}" stroke="{color}" fill="{fill}"/>'
