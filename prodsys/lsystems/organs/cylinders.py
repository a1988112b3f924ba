"""Generalized cylinders: a contour that is swept along cubic curves between control points.

The axis and the radius are cubic Hermite curves. The contour follows the axis by parallel
transport, so it does not twist unless the control points do.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_choice
from prodsys.graphics.geometry import Mesh
from prodsys.lsystems.organs.shapes import Numbers, declare_numbers
from prodsys.lsystems.organs.tessellation import (
    MAX_UV,
    MIN_UV,
    normalize_vectors,
    resample_curve,
    sample_bspline,
    triangulate_strips,
)

MAX_SIDES = MAX_STRIPS = 1024

_BASE_CAP_RING_COUNT = 1  # the base is flat
_TIP_CAP_RING_COUNT = 3  # the tip is a dome

# The default numbers of faces around the axis.
_CIRCLE_SIDES = 12
_CLOSED_CONTOUR_SIDES = 40
_OPEN_CONTOUR_SIDES = 8

_PROFILE_STEP = 1e-4  # of the finite difference
_EPSILON = 1e-6  # keeps a velocity from vanishing


def _build_polar_points(radii: list[float], repeat_count: int) -> Numbers:
    """Return flat x,y pairs at evenly spaced angles, cycling `repeat_count` times over `radii`."""
    angles = np.linspace(0, 2 * np.pi, len(radii) * repeat_count, endpoint=False)
    points = np.tile(radii, repeat_count) * np.stack([np.cos(angles), np.sin(angles)])
    return tuple(points.T.ravel())


# The flat x,y control points of each named contour but the circle. A tripled point is a corner.
_CLOSED_CONTOURS: dict[str, Numbers] = {
    "ellipse": (1.5, 0, 0, 0.7, -1.5, 0, 0, -0.7),
    "square": tuple(np.repeat([[1, 1], [-1, 1], [-1, -1], [1, -1]], 3, axis=0).ravel()),
    "star": _build_polar_points([1.4, 0.45], repeat_count=5),
    "fluted": _build_polar_points([1.15, 0.75], repeat_count=8),
}
_OPEN_CONTOURS: dict[str, Numbers] = {
    "flat": (1, 0, -1, 0),
    "channel": (1, 0.55, 0.6, -0.1, -0.6, -0.1, -1, 0.55),
    "keel": (1, 0.45, 0.5, 0.35, 0, 0, 0, 0, 0, 0, -0.5, 0.35, -1, 0.45),
}
_CONTOURS = _CLOSED_CONTOURS | _OPEN_CONTOURS
_CONTOUR_POINTS = declare_numbers(None, "", 2).metadata["spec"]


def _check_contour(name: str, value: Any) -> Any:
    if isinstance(value, str) and value.strip().isalpha():
        return check_choice(name, value, ["circle", *_CONTOURS])
    points = _CONTOUR_POINTS.convert(name, value)
    if not np.ptp(np.reshape(points, (-1, 2)), axis=0).any():
        raise ProdsysError(f"{name} needs at least two different points, got {points[:2]}")
    return points


@dataclass(frozen=True)
class Cylinder(Settings):
    """The settings of a generalized cylinder."""

    contour: str | Numbers = declare_field(
        "circle",
        "The cross-section: `circle`, `ellipse`, `square`, `star`, `fluted`; the open `flat`, "
        "`channel`, `keel`; or B-spline control points `x,y` in radii, counterclockwise.",
        convert=_check_contour,
    )
    closed: bool = declare_field(True, "Whether a `contour` of control points is a closed curve.")
    profile: Numbers | None = declare_numbers(
        None, "Factors of the width, at even distances from the base of an axis to its tip.", 1
    )
    sides: int | None = declare_field(
        None,
        "Faces around the axis. By default 12 for a circle, 8 for an open contour, and else 40.",
        minimum=1,
        maximum=MAX_SIDES,
    )
    strips: int = declare_field(4, "Rows of faces per line.", minimum=1, maximum=MAX_STRIPS)
    twist: bool = declare_field(False, "Whether the contour follows the turtle's rolls.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.profile and min(self.profile) < 0:
            raise ProdsysError(f"profile must not be negative, got {min(self.profile):g}")

    @property
    def is_solid(self) -> bool:
        """Whether the contour is closed."""
        if isinstance(self.contour, str):
            return self.contour not in _OPEN_CONTOURS
        return self.closed

    @property
    def side_count(self) -> int:
        """The number of faces around the axis."""
        if self.contour == "circle":
            return self.sides or _CIRCLE_SIDES
        return self.sides or (_CLOSED_CONTOUR_SIDES if self.is_solid else _OPEN_CONTOUR_SIDES)

    def sample_contour(self, side_count: int) -> FloatArray:
        """Return ``side_count + 1`` evenly spaced points, with shape (n, 2)."""
        fractions = np.linspace(0, 1, side_count + 1)
        if self.contour == "circle":
            return np.stack([np.cos(2 * np.pi * fractions), np.sin(2 * np.pi * fractions)], axis=1)
        points = _CONTOURS[self.contour] if isinstance(self.contour, str) else self.contour
        return resample_curve(sample_bspline(np.reshape(points, (-1, 2)), self.is_solid), fractions)

    def evaluate_profile(self, fractions: FloatArray) -> FloatArray:
        """Return the factor of the width at `fractions` of the length of an axis."""
        if not self.profile or len(self.profile) == 1:
            return np.full_like(fractions, self.profile[0] if self.profile else 1)
        from scipy.interpolate import PchipInterpolator

        knots = np.linspace(0, 1, len(self.profile))
        return np.asarray(PchipInterpolator(knots, self.profile)(fractions))


class Spans(NamedTuple):
    """Hermite curves between control points. An axis of length 2 holds the start and the end."""

    positions: FloatArray  # (n, 2, 3)
    tangents: FloatArray  # (n, 2, 3)
    headings: FloatArray  # (n, 2, 3): the unit vectors to which `ups` are perpendicular
    ups: FloatArray  # (n, 2, 3)
    radii: FloatArray  # (n, 2)
    radius_tangents: FloatArray  # (n, 2, 2): the derivatives of curve parameter and radius
    axis_fractions: FloatArray  # (n, 2): the distance from the base, relative to the whole axis
    texture_rows: FloatArray  # (n, 2): the distance from the base, in circumferences
    strip_counts: IntArray  # (n,)
    has_caps: BoolArray  # (n, 2)


class Rings(NamedTuple):
    """The cross-sections of `Spans`, in order."""

    span_indices: IntArray
    parameters: FloatArray  # from 0 to 1 within the span
    cap_angles: FloatArray  # the latitude on an end cap, or 0
    centers: FloatArray
    tangents: FloatArray  # unit vectors
    radii: FloatArray
    slopes: FloatArray  # the derivative of the radius by arc length


def compute_rings(spans: Spans, cylinder: Cylinder) -> Rings:
    """Evaluate the axis and the radius of `spans` at the edges of their strips."""
    indices, strips, cap_angles = _enumerate_rings(spans)
    t, t_rates, radii, radius_rates = _evaluate_radii(spans, indices, strips)

    # Multiply the radius by the profile, and differentiate by the product rule.
    start, end = spans.axis_fractions[indices].T
    factors = cylinder.evaluate_profile(start + t * (end - start))
    next_factors = cylinder.evaluate_profile(start + (t + _PROFILE_STEP) * (end - start))
    factor_rates = t_rates * (next_factors - factors) / _PROFILE_STEP
    radii, radius_rates = radii * factors, radius_rates * factors + radii * factor_rates

    # Evaluate the axis at t. Its speed converts the rate of the radius to a slope.
    ends = spans.positions[indices]
    centers, velocities = _evaluate_hermite_curves(ends, spans.tangents[indices], t)
    velocities += _EPSILON * (ends[:, 1] - ends[:, 0])  # defines the direction at a cusp
    speeds = np.linalg.norm(velocities, axis=1) * np.abs(t_rates).clip(_EPSILON)
    tangents = normalize_vectors(velocities)
    return Rings(indices, t, cap_angles, centers, tangents, radii, radius_rates / speeds)


def _evaluate_radii(
    spans: Spans, indices: IntArray, strips: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the parameter t of the axis and its derivative, then the radius and its derivative.

    The radius of a span is a plane curve (t, radius), which is sampled evenly by its strips.
    """
    ends = np.stack([np.broadcast_to([0.0, 1.0], spans.radii.shape), spans.radii], axis=-1)
    fractions = strips / spans.strip_counts[indices]
    tangents = spans.radius_tangents[indices]
    values, rates = _evaluate_hermite_curves(ends[indices], tangents, fractions)
    (t, radii), (t_rates, radius_rates) = values.T, rates.T
    return t, t_rates, radii, radius_rates


def _enumerate_rings(spans: Spans) -> tuple[IntArray, IntArray, FloatArray]:
    """Return each ring's span, the number of strips before it, and its latitude on a cap."""
    has_base, has_tip = spans.has_caps.T
    base_counts = np.where(has_base, _BASE_CAP_RING_COUNT, 0)
    ring_counts = base_counts + spans.strip_counts + 1 + np.where(has_tip, _TIP_CAP_RING_COUNT, 0)

    # Number the rings of each span from 0 at the start of its first strip.
    indices = np.arange(len(ring_counts)).repeat(ring_counts)
    ring_numbers = np.arange(len(indices)) - (ring_counts.cumsum() - ring_counts)[indices]
    ring_numbers -= base_counts[indices]  # negative on the cap at the base

    # A cap's rings all lie at the end of the span, at latitudes up to 90 degrees.
    strips = ring_numbers.clip(0, spans.strip_counts[indices])
    cap_ring_counts = np.where(ring_numbers > 0, _TIP_CAP_RING_COUNT, _BASE_CAP_RING_COUNT)
    return indices, strips, np.pi / 2 * (ring_numbers - strips) / cap_ring_counts


def sweep_contours(spans: Spans, rings: Rings, contours: FloatArray, is_closed: bool) -> Mesh:
    """Return the mesh that blends ``contours[0]`` into ``contours[1]`` along each span.

    `contours` has shape (2, points, 2), and the mesh has that many vertices on each ring.
    """
    # Each ring's plane has two axes (rings, 2, 3).
    ups = _compute_ring_ups(spans, rings)
    axes = np.stack([np.cross(rings.tangents, ups), ups], axis=1)
    outline, outline_normals = _blend_contours(contours, is_closed, rings.parameters)

    # On a cap, the contour shrinks with the latitude, and at the tip it rises to a dome.
    cos, sin = np.cos(rings.cap_angles)[:, None, None], np.sin(rings.cap_angles)[:, None, None]
    cap_heights = np.linalg.norm(contours, axis=-1).min() * sin.clip(0)  # the base is flat
    tangents, radii = rings.tangents[:, None], rings.radii[:, None, None]
    vertices = rings.centers[:, None] + radii * (cos * (outline @ axes) + cap_heights * tangents)

    # A normal tilts against the change of the radius, and toward the axis on a cap.
    tilts = rings.slopes[:, None] * (outline * outline_normals).sum(axis=-1)
    normals = normalize_vectors(outline_normals @ axes - tilts[..., None] * tangents)
    normals = normalize_vectors(cos * normals + sin * tangents)
    normals[~normals.any(axis=-1)] = (0, 0, 1)

    # Join adjacent rings of the same span.
    point_count = contours.shape[1]
    rows = np.flatnonzero(np.diff(rings.span_indices) == 0)
    triangles = triangulate_strips(rows, point_count)[:, ::-1].copy()
    uvs = _compute_uvs(spans, rings, point_count, is_closed)
    return Mesh(vertices.reshape(-1, 3), triangles, normals.reshape(-1, 3), uvs.reshape(-1, 2))


def _blend_contours(
    contours: FloatArray, is_closed: bool, fractions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the points and the normals of each ring, which broadcast to (rings, points, 2)."""
    start, end = contours
    start_normals, end_normals = _compute_contour_normals(contours, is_closed)
    if np.array_equal(start, end):
        return start, start_normals
    weights = fractions[:, None, None]
    return start + weights * (end - start), start_normals + weights * (end_normals - start_normals)


def _compute_uvs(spans: Spans, rings: Rings, point_count: int, is_closed: bool) -> FloatArray:
    """Return the texture coordinates (rings, points, 2), with u around the contour.

    v repeats along a closed cylinder, and spans an open one once.
    """
    limits = spans.texture_rows if is_closed else spans.axis_fractions
    start, end = limits[rings.span_indices].T
    v = start + rings.parameters * (end - start)
    if not is_closed:
        v = v.clip(MIN_UV, MAX_UV)
    return np.stack(np.meshgrid(np.linspace(0, 1, point_count), v), axis=-1)


def _evaluate_hermite_curves(
    ends: FloatArray, tangents: FloatArray, t: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the points and the derivatives at `t` (n,). `ends` and `tangents` are (n, 2, d)."""
    # Row k has the coefficients of t**k for the start, the end, and their tangents.
    basis = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]])
    powers, controls = np.vander(t, 4, increasing=True), np.concatenate([ends, tangents], axis=1)
    points = np.einsum("nk,nkd->nd", powers @ basis, controls)
    derivatives = np.einsum("nk,nkd->nd", (powers[:, :3] * (1, 2, 3)) @ basis[1:], controls)
    return points, derivatives


def _compute_contour_normals(contours: FloatArray, is_closed: bool) -> FloatArray:
    """Return the unit tangents of `contours` (2, points, 2), turned clockwise by 90 degrees."""
    tangents = np.gradient(contours, axis=1)
    if is_closed:
        tangents[:, 0] = tangents[:, -1] = contours[:, 1] - contours[:, -2]
    return normalize_vectors(tangents[..., ::-1] * (1, -1))


def _transport_vectors(vectors: FloatArray, sources: FloatArray, targets: FloatArray) -> FloatArray:
    """Apply the shortest rotations from `sources` to `targets` to perpendicular `vectors`."""
    bisectors = normalize_vectors(sources + targets)
    projections: FloatArray = np.einsum("ni,ni->n", vectors, bisectors)[:, None] * bisectors
    return vectors - 2 * projections


def _compute_ring_ups(spans: Spans, rings: Rings) -> FloatArray:
    """Carry each start's up vector along the span, and roll it evenly to meet the end's."""
    start_headings, end_headings = spans.headings.swapaxes(0, 1)
    start_ups, end_ups = spans.ups.swapaxes(0, 1)

    # A span's twist is the signed angle from the transported up vector to the end's.
    carried = _transport_vectors(start_ups, start_headings, end_headings)
    sines = (np.cross(end_headings, carried) * end_ups).sum(axis=1)
    twists, indices = np.arctan2(sines, (carried * end_ups).sum(axis=1)), rings.span_indices

    # Transport the up vector to each ring, and roll it by its fraction of the twist.
    angles = (twists[indices] * rings.parameters)[:, None]
    ups = _transport_vectors(start_ups[indices], start_headings[indices], rings.tangents)
    rolled: FloatArray = ups * np.cos(angles) + np.cross(rings.tangents, ups) * np.sin(angles)
    return rolled
