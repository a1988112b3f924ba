"""Conversion of the turtle's control points to generalized cylinders.

A span is the curve between two consecutive control points, and an axis is a whole chain of spans.
A Hermite span joins its two points. A span of a uniform cubic B-spline needs four points, and is
converted to Hermite form.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.errors import EvaluationError
from prodsys.core.limits import check_limit
from prodsys.graphics.geometry import Instances, Mesh
from prodsys.graphics.plotting import PlottableGeometry
from prodsys.lsystems.organs import cylinders
from prodsys.lsystems.organs.cylinders import Cylinder, Rings, Spans
from prodsys.lsystems.organs.tessellation import normalize_vectors
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.turtle import state
from prodsys.lsystems.turtle.commands import list_organs
from prodsys.lsystems.turtle.placements import group_rows, select_colors

# With more round spans than this, only the thickest axes are swept, and the others become lines.
# The swept count falls as the tree grows, as a span takes 200 times the bytes of a line in a GLB.
MAX_ROUND_SPANS = 1000
_MIN_SWEPT_SPANS = 200
_MIN_SIDES = 3


class _MeshKey(NamedTuple):
    """The attributes that the spans of one mesh share."""

    is_line: int  # 1 if they are drawn as lines instead
    color: int
    back_color: int
    texture: int
    side_count: int
    contour: int
    end_contour: int  # cpfg blends the contour at the start of a span into this one


def add_cylinders(
    geometry: PlottableGeometry, settings: LSystemSettings, points: FloatArray
) -> PlottableGeometry:
    """Return `geometry` with the cylinders through the control `points` (n, POINT_SIZE)."""
    if not np.isfinite(points).all():
        raise EvaluationError("a cylinder is so long or so wide that its position is infinite")
    configure = _configure_cpfg_spans if settings.turtle == "cpfg" else _configure_organ_spans
    instances, triangle_count = list(geometry.instances), 0
    for key, spans in _iter_span_groups(points, settings):
        key, cylinder, contours = configure(settings, key, spans)
        triangle_count += (1 if key.is_line else 2 * key.side_count) * int(spans.strip_counts.sum())
        check_limit("segments", triangle_count, "the mesh of the cylinders", "use fewer strips")
        rings = cylinders.compute_rings(spans, cylinder)
        if key.is_line:
            geometry = _append_polylines(geometry, rings, key.color)
        else:
            mesh = cylinders.sweep_contours(spans, rings, contours, cylinder.is_solid)
            instances.append(_instantiate_mesh(mesh, key, cylinder.is_solid))
    return replace(geometry, instances=tuple(instances))


def _iter_span_groups(
    points: FloatArray, settings: LSystemSettings
) -> Iterator[tuple[_MeshKey, Spans]]:
    """Yield each set of spans that share a mesh, ordered axis by axis."""
    spans, starts, ends = _build_spans(points, settings)
    sources = starts if settings.turtle == "cpfg" else ends
    attributes = sources[
        :, [state.COLOR, state.BACK_COLOR, state.TEXTURE, state.SIDES, state.CONTOUR]
    ]
    is_line = _find_line_spans(settings, spans, ends)
    keys = np.trunc(np.column_stack([is_line, attributes, ends[:, state.CONTOUR]]))
    for rows in group_rows(keys):
        rows = rows[ends[rows, state.FIRST_POINT].argsort(kind="stable")]
        yield _MeshKey(*map(int, keys[rows[0]])), Spans._make(field[rows] for field in spans)


def _configure_organ_spans(
    settings: LSystemSettings, key: _MeshKey, spans: Spans
) -> tuple[_MeshKey, Cylinder, FloatArray]:
    """Apply a declared cylinder to `spans` and `key`; also return it and the two end contours."""
    _, organ = list_organs(settings)[key.contour]
    cylinder = organ.shape
    assert isinstance(cylinder, Cylinder), "only a cylinder's module selects a contour"
    spans.strip_counts[:] = 1 if key.is_line else cylinder.strips
    spans.has_caps[:] &= cylinder.is_solid and not key.is_line
    color = int(select_colors(organ, key.contour, np.array([key.color]))[0])
    contours = np.array([cylinder.sample_contour(cylinder.side_count)] * 2)
    return key._replace(color=color, side_count=cylinder.side_count), cylinder, contours


def _configure_cpfg_spans(
    settings: LSystemSettings, key: _MeshKey, spans: Spans
) -> tuple[_MeshKey, Cylinder, FloatArray]:
    """Do as `_configure_organ_spans` does, for cpfg's numbered contours and textures."""
    repeats = dict(enumerate(settings.cpfg_options.texture_repeats or (), 1))
    spans.texture_rows[:] *= repeats.get(key.texture, 1)
    side_count = min(max(key.side_count, _MIN_SIDES), cylinders.MAX_SIDES)
    start, end = (_find_cpfg_cylinder(settings, each) for each in (key.contour, key.end_contour))
    contours = np.array([_sample_cpfg_contour(each, side_count) for each in (start, end)])
    return key._replace(side_count=side_count), start, contours


def _instantiate_mesh(mesh: Mesh, key: _MeshKey, is_solid: bool) -> Instances:
    """Return the single instance of a mesh that is in world coordinates."""
    colors, back_colors = np.array([key.color], np.int32), None
    if key.back_color >= 0:  # only cpfg has one, and its front is the inside of a circle
        colors, back_colors = np.array([key.back_color], np.int32), colors
    texture = key.texture if key.texture > 0 else None
    return Instances(mesh, np.eye(3, 4)[None], colors, back_colors, texture, is_solid)


def _find_line_spans(settings: LSystemSettings, spans: Spans, ends: FloatArray) -> BoolArray:
    """Return which spans become lines: the twigs of a large tree, or all in cpfg's pixel style."""
    if settings.turtle == "cpfg":
        return np.full(len(ends), not settings.width_unit)
    contours = [getattr(organ.shape, "contour", None) for _, organ in list_organs(settings)]
    is_circle = np.array([contour == "circle" for contour in contours])
    is_round = is_circle[ends[:, state.CONTOUR].astype(int)]
    if (round_count := int(is_round.sum())) <= MAX_ROUND_SPANS:
        return np.zeros(len(ends), bool)

    # Rank the round spans by the largest radius of their axis, so that no axis is split. At most
    # `swept_count` of them are swept.
    axes = ends[:, state.FIRST_POINT].astype(int)
    axis_radii = np.zeros(axes.max() + 1)
    np.maximum.at(axis_radii, axes, spans.radii.max(axis=1))
    radii = axis_radii[axes]
    swept_count = max(MAX_ROUND_SPANS**2 // round_count, _MIN_SWEPT_SPANS)
    is_line: BoolArray = is_round & (radii <= np.sort(radii[is_round])[-swept_count - 1])
    return is_line


def _build_spans(
    points: FloatArray, settings: LSystemSettings
) -> tuple[Spans, FloatArray, FloatArray]:
    """Return the curves between `points`, and the points whose attributes their ends have."""
    # Each point ends a window of four, and at most one span.
    windows = _link_points(points)
    p0, p1, p2, p3 = points[windows.T, state.POSITION : state.POSITION + 3]
    is_bspline = points[:, state.CURVE_TYPE] >= state.OPEN_BSPLINE
    bspline_positions = np.stack([p0 + 4 * p1 + p2, p1 + 4 * p2 + p3], axis=1) / 6
    positions = np.where(is_bspline[:, None, None], bspline_positions, np.stack([p2, p3], axis=1))

    # Keep the spans that have all their control points, and a length.
    lengths = np.linalg.norm(positions[:, 1] - positions[:, 0], axis=1)
    first_required = np.where(is_bspline, windows[:, 0], windows[:, 2])
    is_drawn = (first_required != state.NO_INDEX) & (lengths > 0)
    indices = np.where(is_bspline[:, None], windows[:, 1:3], windows[:, 2:])[is_drawn]
    ends, lengths = points[indices], lengths[is_drawn, None]  # (n, 2, POINT_SIZE) and (n, 1)

    # A Hermite tangent is the heading, scaled in chords. A B-spline's is a central difference.
    headings = ends[..., state.HEADING : state.HEADING + 3]
    chord_factors = np.stack([ends[:, 0, state.TANGENT_OUT], ends[:, 1, state.TANGENT_IN]], axis=1)
    hermite_tangents = headings * (chord_factors * lengths)[..., None]
    bspline_tangents = np.stack([p2 - p0, p3 - p1], axis=1)[is_drawn] / 2
    tangents = np.where(is_bspline[is_drawn, None, None], bspline_tangents, hermite_tangents)
    radii = ends[..., state.WIDTH] * (settings.width_unit or 1) / 2
    fractions = _compute_axis_fractions(points)[indices]
    spans = Spans(
        positions=positions[is_drawn],
        tangents=tangents,
        headings=headings,
        ups=ends[..., state.UP : state.UP + 3],
        radii=radii,
        radius_tangents=_compute_radius_tangents(ends, radii, lengths),
        axis_fractions=fractions,
        texture_rows=ends[..., state.TEXTURE_ROW],
        strip_counts=points[is_drawn, state.STRIPS].clip(1, cylinders.MAX_STRIPS).astype(np.int64),
        has_caps=(fractions == (0, 1)) & (settings.turtle != "cpfg"),
    )
    return spans, ends[:, 0], ends[:, 1]


def _link_points(points: FloatArray) -> IntArray:
    """Return the rows (n, 4) of each point's three predecessors, or NO_INDEX, and its own."""
    # The appended element makes NO_INDEX, the last index, its own predecessor.
    previous = np.append(points[:, state.LAST_POINT].astype(np.int64), state.NO_INDEX)
    columns = [np.arange(len(points))]
    for _ in range(3):
        columns.insert(0, previous[columns[0]])
    return np.column_stack(columns)


def _compute_axis_fractions(points: FloatArray) -> FloatArray:
    """Return each point's distance from the base of its axis, relative to the axis's length."""
    axes, distances = points[:, state.FIRST_POINT].astype(int), points[:, state.DISTANCE]
    axis_lengths = np.zeros(len(points))
    np.maximum.at(axis_lengths, axes, distances)
    fractions: FloatArray = distances / axis_lengths[axes].clip(np.finfo(float).tiny)
    return fractions


def _compute_radius_tangents(
    ends: FloatArray, radii: FloatArray, lengths: FloatArray
) -> FloatArray:
    """Return the tangents that ``@Gr`` has set (n, 2, 2), or else those of a linear taper."""
    outgoing = ends[:, 0, state.RADIUS_TANGENT_OUT : state.RADIUS_TANGENT_OUT + 2]
    incoming = ends[:, 1, state.RADIUS_TANGENT_IN : state.RADIUS_TANGENT_IN + 2]
    tangents = np.stack([outgoing, incoming], axis=1)
    tangents[..., 1] *= np.where(ends[:, 1:, state.SCALES_RADIUS_TANGENTS], lengths, 1)
    linear = np.stack([np.ones(len(radii)), radii[:, 1] - radii[:, 0]], axis=1)[:, None]
    return np.where(tangents.any(axis=2, keepdims=True), tangents, linear)


def _find_cpfg_cylinder(settings: LSystemSettings, contour_id: int) -> Cylinder:
    organ = dict(settings.organs or {}).get(f"contour{contour_id}")
    return organ.shape if organ and isinstance(organ.shape, Cylinder) else Cylinder()


def _sample_cpfg_contour(cylinder: Cylinder, side_count: int) -> FloatArray:
    """Return a contour whose x runs along cpfg's up vector. A closed one starts on that axis."""
    points = cylinder.sample_contour(side_count)
    # Rotate the first point onto the x axis.
    if cylinder.is_solid and points[0].any():
        cos, sin = normalize_vectors(points[0])
        points = points @ [[cos, -sin], [sin, cos]]
    return points[:, ::-1] * (1, -1)


def _append_polylines(geometry: PlottableGeometry, rings: Rings, color: int) -> PlottableGeometry:
    """Return `geometry` with a segment between the centres of each two adjacent `rings`."""
    rows = np.flatnonzero(np.diff(rings.span_indices) == 0)
    segments = rings.centers[rows[:, None] + (0, 1)]
    # A segment that starts where the previous one ends is its child.
    is_continued = np.append(False, (segments[1:, 0] == segments[:-1, 1]).all(axis=1))
    parents = np.where(is_continued, len(geometry.segments) + np.arange(len(rows)) - 1, -1)
    widths = np.abs(2 * rings.radii[rows]) / (geometry.width_unit or 1)
    return replace(
        geometry,
        segments=np.concatenate([geometry.segments, segments]),
        widths=np.append(geometry.widths, widths.astype(np.float32)),
        colors=np.append(geometry.colors, np.full(len(rows), color, np.int32)),
        parents=np.append(geometry.parents, parents.astype(np.int32)),
    )
