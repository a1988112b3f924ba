"""Leaves and petals: a flat outline that is folded, cupped and curled.

A blade has length 1 along y, and its midrib is the y axis. It is built in four steps:

1. `outlines` traces the right margin, for a pinnate or a palmate blade.
2. Straight rows from the midrib to the margin form a flat grid, and teeth displace its edge.
3. The grid is mirrored, and both halves are bent: across the midrib, and then along it.
4. A petiole is added.

The constants are chosen for a natural appearance.
"""

from dataclasses import dataclass

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.settings import declare_field
from prodsys.graphics.geometry import Mesh
from prodsys.lsystems.organs import outlines
from prodsys.lsystems.organs.shapes import BentShape, declare_angle, declare_fraction
from prodsys.lsystems.organs.tessellation import (
    MAX_UV,
    MIN_UV,
    build_grid_mesh,
    merge_meshes,
    normalize_vectors,
    resample_curve,
)

# The mesh resolution, before `detail` applies.
_ROW_COUNT = 36
_ROWS_PER_LOBE = 14
_COLUMN_COUNT = 3
_CUP_DEGREES_PER_COLUMN = 30
_TURN_WEIGHT = 0.1  # adds rows where the margin curves
_NARROW_WIDTH = 0.15  # a narrower blade needs only one column, and rows only for its curl
_NARROW_ROW_COUNT = 8
_CURL_DEGREES_PER_ROW = 8

_RIPPLE_COUNT = 4.5
_RIPPLE_CHIRP = 0.3  # shortens the wavelength toward the tip
_RIPPLE_HEIGHT = 0.12  # at `wave` = 1, relative to the width
_MAX_RIPPLE_WIDTH = 0.5  # the ripples of a wider blade are no higher
_LOBE_TEXTURE_SCALE = 1.3  # narrows the texture to fit across a palmate lobe

_STALK_SECTION = ((0, 1), (1, -0.6), (-1, -0.6), (0, 1))  # x and z of a closed triangle
_STALK_BASE_RADIUS = 0.01
_STALK_TIP_RADIUS = 0.0064
_STALK_OVERLAP = 0.02  # the length by which the petiole extends into the blade
_STALK_MIN_ROWS = 2
_STALK_ROWS_PER_LENGTH = 8
_STALK_UV = (0.5, 0.01)  # the base of the texture's midrib


@dataclass(frozen=True)
class Blade(BentShape):
    """A leaf or a petal. Its upper side faces the turtle's up vector."""

    width: float = declare_field(0.55, "Width relative to the length.", above=0, maximum=10)
    widest: float = declare_field(
        0.4, "Position of the widest point, from base to tip.", minimum=0.01, maximum=0.99
    )
    base: float = declare_field(
        0.6, "Shape of the base: 0.5 is round, 1 a wedge, 2 drawn out.", minimum=0.1, maximum=5
    )
    tip: float = declare_field(1.3, "Shape of the tip, as for `base`.", minimum=0.1, maximum=5)
    heart: float = declare_fraction(0.0, "Size of the two lobes of a heart-shaped base.")
    notch: float = declare_field(0.0, "Depth of a notch in the tip.", minimum=0, maximum=0.5)
    lobes: int = declare_field(
        0, "Lobes on each side or, with `span`, in total.", minimum=0, maximum=40
    )
    lobe_depth: float = declare_fraction(0.5, "Depth of the sinuses between lobes.")
    span: float = declare_field(
        0.0, "Degrees over which a palmate blade spreads; 0 is pinnate.", minimum=0, maximum=360
    )
    teeth: int = declare_field(0, "Teeth on each side.", minimum=0, maximum=200)
    tooth_depth: float = declare_fraction(0.4, "Depth of the teeth relative to their spacing.")
    stalk: float = declare_field(
        0.0, "The fraction of the length that is petiole.", minimum=0, maximum=0.95
    )
    fold: float = declare_angle(0.0, "Degrees by which each half rises from the midrib.")
    cup: float = declare_angle(0.0, "Degrees by which each half curves up toward its margin.")
    wave: float = declare_fraction(0.0, "Height of the ripples in the margin.")
    converging: bool = declare_field(
        False, "Whether the texture follows the outline, as the veins of petals and grasses do."
    )

    def build_copy(self) -> Mesh:
        x, y = self._build_flat_half()
        map_texture = self._map_palmate_texture if self.span else self._map_pinnate_texture
        offsets, v = map_texture(x, y)
        parts = []
        for side in (-1, 1):  # separate vertices keep the fold sharp
            points = self._deform_half(x, y, side)
            uvs = np.stack([0.5 + side * offsets, v], axis=-1).clip(MIN_UV, MAX_UV)
            # Reversing the columns of the left half keeps its front up.
            parts.append(build_grid_mesh(points[:, ::side], uvs[:, ::side]))
        if self.stalk:
            parts.append(self._build_stalk())
        return merge_meshes(parts)

    def _build_flat_half(self) -> tuple[FloatArray, FloatArray]:
        """Return x and y, of shape (rows, columns). Each row runs from the midrib to the margin."""
        x, y, midrib_y = self._trace_outline()
        x = x * (self.width / 2 / x.max())
        row_count, column_count = self._choose_resolution()

        # Teeth need evenly spaced rows, and the same number each.
        tooth_count = max(self.teeth, 1)
        rows_per_tooth = max(round(row_count / tooth_count), 2)
        fractions = np.linspace(0, 1, rows_per_tooth * tooth_count + 1)
        turn_weight = 0.0 if self.teeth else _TURN_WEIGHT
        x, y, midrib_y = resample_curve(np.column_stack([x, y, midrib_y]), fractions, turn_weight).T

        margin, midrib = np.column_stack([x, y]), np.column_stack([np.zeros_like(x), midrib_y])
        columns = np.linspace(0, 1, column_count + 1)[:, None]
        grid = midrib[:, None] + columns * (margin - midrib)[:, None]
        if self.teeth:
            grid[:, -1] += outlines.compute_tooth_offsets(margin, rows_per_tooth, self.tooth_depth)
        return grid[..., 0], grid[..., 1]

    def _trace_outline(self) -> outlines.Margin:
        if self.span:
            return outlines.trace_palmate(self.span, self.lobes, self.lobe_depth, self.tip)
        outline = outlines.trace_pinnate(self.widest, self.base, self.tip, self.heart, self.notch)
        if self.lobes:
            return outlines.cut_pinnate_lobes(outline, self.lobes, self.lobe_depth, self.width)
        return outline

    def _choose_resolution(self) -> tuple[int, int]:
        """Return the numbers of rows and of columns of faces in one half."""
        if self.width < _NARROW_WIDTH and not self.wave:
            row_count = _NARROW_ROW_COUNT + abs(self.curl) / _CURL_DEGREES_PER_ROW
            column_count = 1.0
        else:
            row_count = _ROW_COUNT
            column_count = _COLUMN_COUNT + abs(self.cup) // _CUP_DEGREES_PER_COLUMN
        row_count += _ROWS_PER_LOBE * self.lobes
        return self.scale_resolution(row_count), self.scale_resolution(column_count)

    def _map_pinnate_texture(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the offset of u from the midrib, and v, on the flat grid of a pinnate blade."""
        v = (y - y.min()) / np.ptp(y)
        if self.converging:  # u follows the columns
            return np.broadcast_to(np.linspace(0, 0.5, x.shape[1]), x.shape), v
        return x / self.width, v

    def _map_palmate_texture(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the same for a palmate blade, in polar coordinates about its base."""
        radii = np.hypot(x, y)
        angles = np.broadcast_to(np.arctan2(x[:, -1:], y[:, -1:]), x.shape)  # of each row's margin
        if self.converging or not self.lobes:
            return angles / np.radians(self.span), radii
        angles = outlines.compute_lobe_angles(angles, self.span, self.lobes)  # a midrib per lobe
        return _LOBE_TEXTURE_SCALE * radii * np.sin(angles), radii * np.cos(angles)

    def _deform_half(self, x: FloatArray, y: FloatArray, side: int) -> FloatArray:
        """Return the points (rows, columns, 3) of the left (`side` -1) or right (1) half."""
        # Each row is a circular arc that leaves the midrib at the angle `fold`, and turns by `cup`
        # up to the full width. The chord of an arc is parallel to the tangent at its middle.
        width_fractions = 2 * x / self.width
        arc_angles = np.radians(self.cup) * width_fractions
        chords = x * np.sinc(arc_angles / (2 * np.pi))
        chord_angles = np.radians(self.fold) + arc_angles / 2
        x, z = side * chords * np.cos(chord_angles), chords * np.sin(chord_angles)
        z += self._compute_ripples(y, phase=side) * width_fractions**2

        length = 1 - self.stalk  # the blade fits above the petiole
        return self.bend_points(length * x, self.stalk + length * y, length * z)

    def _compute_ripples(self, y: FloatArray, phase: float) -> FloatArray:
        """Return the height of the margin at `y`: a chirped sine with the `phase` in radians."""
        cycles = _RIPPLE_COUNT * (y + _RIPPLE_CHIRP * y**2) / (1 + _RIPPLE_CHIRP)
        amplitude = _RIPPLE_HEIGHT * self.wave * min(self.width, _MAX_RIPPLE_WIDTH)
        return amplitude * np.sin(2 * np.pi * cycles + phase)

    def _build_stalk(self) -> Mesh:
        """Return the petiole: a tapered triangular tube that overlaps the blade slightly."""
        row_count = self.scale_resolution(_STALK_MIN_ROWS + _STALK_ROWS_PER_LENGTH * self.stalk)
        y = np.linspace(0, self.stalk + _STALK_OVERLAP, row_count + 1)[:, None]
        radii = np.linspace(_STALK_BASE_RADIUS, _STALK_TIP_RADIUS, row_count + 1)[:, None]
        x, z = normalize_vectors(np.array(_STALK_SECTION)).T
        points = self.bend_points(radii * x, y, radii * z)
        return build_grid_mesh(points, np.full((*points.shape[:2], 2), _STALK_UV), is_welded=True)
