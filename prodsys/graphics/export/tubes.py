"""Tessellation of capsules as watertight tubes with mitred joints.

A tube is a chain of capsules. It has a ring of vertices at each end and at each joint where it
bends or tapers, and a low cone closes each end.
"""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, Int32Array, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.geometry import Mesh
from prodsys.graphics.scene import Capsules
from prodsys.graphics.vectors import (
    Vector,
    add_scaled,
    compute_perpendicular,
    cross,
    dot,
    get_row,
    normalize,
    scale_vector,
    subtract,
)

_MIN_MITRE_COSINE = -0.2  # a sharper turn starts a new tube
_MAX_RADIUS_STEP = 0.1  # relative; a larger one starts a new tube
_STRAIGHTNESS_OFFSET = 3  # added to the cosine in a child's score, so that its radius counts more
_CAP_HEIGHT = 0.6  # of the cone that closes a tube, relative to its radius
_NO_CHILD = -1


class _TubeRings(NamedTuple):
    """Elliptical cross-sections. Those of one tube are consecutive."""

    centers: FloatArray  # (r, 3)
    axes: FloatArray  # (r, 2, 3): the semi-axes; the first points to the ring's first vertex
    tube_indices: IntArray  # (r,): the index of the tube's first capsule


def build_tube_mesh(
    capsules: Capsules,
    parents: Int32Array,
    side_count: int,
    has_seam: bool = False,
    view_direction: Vector = (0.0, 0.0, 0.0),
) -> tuple[Mesh, IntArray]:
    """Tessellate the `capsules` whose radius is not 0; return the mesh and each face's material.

    At a fork, a tube continues into its straightest and widest child. With `has_seam`, a ring
    repeats its first vertex, as a texture needs. With a `view_direction`, a tube starts with
    vertices on its exact silhouette.
    """
    capsules, parents = _extend_zero_length_capsules(capsules, parents)
    rings = _compute_rings(capsules, parents, view_direction)
    is_first = np.diff(rings.tube_indices, prepend=-1) != 0
    is_last = np.diff(rings.tube_indices, append=-1) != 0

    # The vertices are those of each ring, then the apex of each start cap and of each end cap.
    cap_rings = np.concatenate([np.flatnonzero(is_first), np.flatnonzero(is_last)])
    turns = np.arange(side_count + 1 if has_seam else side_count) / side_count
    vertex_rings = np.concatenate([np.arange(len(is_first)).repeat(len(turns)), cap_rings])
    offsets = _compute_vertex_offsets(rings.axes, cap_rings, turns)
    vertices = rings.centers.take(vertex_rings, axis=0) + offsets
    normals = offsets / np.sqrt(np.einsum("ij,ij->i", offsets, offsets))[:, None]

    u = np.concatenate([np.tile(turns, len(is_first)), np.full(len(cap_rings), 0.5)])
    v = _compute_ring_distances(rings, is_first)[vertex_rings]
    faces = _build_faces(is_last, cap_rings, side_count, len(turns))
    vertex_materials = capsules.materials[rings.tube_indices][vertex_rings]
    mesh = Mesh(vertices, faces, normals, np.stack([u, v], axis=1))
    return mesh, vertex_materials.take(faces[:, 0])


def _compute_vertex_offsets(axes: FloatArray, cap_rings: IntArray, turns: FloatArray) -> FloatArray:
    """Return the vector (v, 3) to each vertex from the centre of its ring.

    `axes` (r, 2, 3) are the semi-axes of the rings, `cap_rings` index the first and then the last
    ring of each tube, and `turns` are the angles of a ring's vertices as fractions of a circle.
    """
    # The Kronecker product turns a small matrix product per ring into one large one.
    circle = np.stack([np.cos(math.tau * turns), np.sin(math.tau * turns)])
    ring_offsets = axes.reshape(-1, 6) @ np.kron(circle, np.eye(3))

    first_axes, second_axes = axes[cap_rings].transpose(1, 0, 2)
    heights = np.repeat([-_CAP_HEIGHT, _CAP_HEIGHT], len(cap_rings) // 2)
    heights /= np.linalg.norm(first_axes, axis=1)
    apex_offsets = np.cross(first_axes, second_axes) * heights[:, None]
    return np.concatenate([ring_offsets.reshape(-1, 3), apex_offsets])


def _compute_ring_distances(rings: _TubeRings, is_first: BoolArray) -> FloatArray:
    """Return the distance of each ring from the start of its tube, in circumferences."""
    radii = np.linalg.norm(rings.axes[:, 0], axis=1)
    lengths = np.linalg.norm(rings.centers - np.roll(rings.centers, 1, axis=0), axis=1)
    distances: FloatArray = np.cumsum(np.where(is_first, 0, lengths) / (math.tau * radii))
    distances -= distances[is_first][np.cumsum(is_first) - 1]
    return distances


def _build_faces(
    is_last: BoolArray, cap_rings: IntArray, side_count: int, ring_size: int
) -> Int32Array:
    """Return the triangles (t, 3): two per side between adjacent rings, and a fan per cap.

    `is_last` (r,) marks the rings that end a tube. A ring has `ring_size` vertices: `side_count`,
    or one more with a seam.
    """
    left, right = np.arange(side_count), (np.arange(side_count) + 1) % ring_size
    next_left, next_right = left + ring_size, right + ring_size
    wall = np.stack([left, right, next_right, left, next_right, next_left], axis=1).reshape(-1, 3)
    ring_starts = np.flatnonzero(~is_last).astype(np.int32) * ring_size
    wall_faces = ring_starts[:, None, None] + wall.astype(np.int32)

    cap_faces = cap_rings[:, None, None] * ring_size + np.stack([left, right, left], axis=1)
    cap_faces[:, :, 2] = len(is_last) * ring_size + np.arange(len(cap_rings))[:, None]  # the apex
    start_caps = slice(len(cap_rings) // 2)
    cap_faces[start_caps] = cap_faces[start_caps, :, ::-1]  # they face backward
    return np.concatenate([wall_faces.reshape(-1, 3), cap_faces.reshape(-1, 3)], dtype=np.int32)


def _extend_zero_length_capsules(
    capsules: Capsules, parents: Int32Array
) -> tuple[Capsules, Int32Array]:
    """Replace each capsule of length 0, which renders as a sphere, by a short detached one."""
    is_sphere = (capsules.endpoints[::2] == capsules.endpoints[1::2]).all(axis=1)
    endpoints, radii = capsules.endpoints.copy(), capsules.radii.copy()
    radii[1::2][is_sphere] = radii[::2][is_sphere]
    half_length = 1 - _CAP_HEIGHT  # in radii; with its caps, the tube is as tall as the sphere
    endpoints[:, 1] += np.outer(is_sphere, (-half_length, half_length)).ravel() * radii
    parents = np.where(is_sphere | is_sphere[parents], -1, parents)
    return Capsules(endpoints, radii, capsules.materials), parents


def _compute_rings(capsules: Capsules, parents: Int32Array, view_direction: Vector) -> _TubeRings:
    """Chain `capsules` into tubes, and return their rings."""
    continuations = np.full(len(parents), _NO_CHILD)
    _choose_continuations(capsules, parents, continuations, np.zeros(len(parents)))
    is_first = np.ones(len(parents), bool)
    is_first[continuations[continuations != _NO_CHILD]] = False

    capacity = 2 * len(parents)
    centers, axes = np.empty((capacity, 3)), np.empty((capacity, 2, 3))
    rings = _TubeRings(centers, axes, np.empty(capacity, np.int64))
    count = _sweep_tubes(capsules, np.flatnonzero(is_first), continuations, view_direction, rings)
    return _TubeRings(centers[:count], axes[:count], rings.tube_indices[:count])


@inner
def _compute_direction(capsules: Capsules, index: int) -> Vector:
    """Return a capsule's unit axis, or the zero vector if it has no volume."""
    start, end = get_row(capsules.endpoints, 2 * index), get_row(capsules.endpoints, 2 * index + 1)
    return normalize(subtract(end, start)) if capsules.radii[2 * index] > 0 else (0.0, 0.0, 0.0)


@kernel
def _choose_continuations(
    capsules: Capsules, parents: Int32Array, continuations: IntArray, best_scores: FloatArray
) -> None:
    """Store for each capsule the child that continues its tube, if any, and that child's score."""
    capsules = borrow_arrays(capsules)
    for child in range(len(parents)):
        parent = parents[child]
        if parent < 0 or capsules.materials[parent] != capsules.materials[child]:
            continue
        before, after = _compute_direction(capsules, parent), _compute_direction(capsules, child)
        cosine, radius = dot(before, after), capsules.radii[2 * child]
        has_same_radius = abs(radius - capsules.radii[2 * parent + 1]) < _MAX_RADIUS_STEP * radius
        # The score is 0 if either capsule has no volume.
        score = radius * (_STRAIGHTNESS_OFFSET + cosine) * dot(before, before) * dot(after, after)
        if has_same_radius and cosine > _MIN_MITRE_COSINE and score > best_scores[parent]:
            continuations[parent], best_scores[parent] = child, score


@kernel
def _sweep_tubes(
    capsules: Capsules,
    tube_indices: IntArray,
    continuations: IntArray,
    view_direction: Vector,
    rings: _TubeRings,
) -> int:
    """Fill `rings` for the tubes that start at `tube_indices`, and return the number of rings."""
    capsules, rings = borrow_arrays((capsules, rings))
    count = 0
    for tube in tube_indices:
        direction = _compute_direction(capsules, tube)
        if not dot(direction, direction):
            continue
        radial = _choose_radial(direction, view_direction, tube)
        _set_ring(rings, count, capsules, 2 * tube, direction, direction, radial)
        rings.tube_indices[count] = tube
        count += 1

        current = tube
        while current != _NO_CHILD:
            child, next_direction, is_straight = continuations[current], direction, False
            if child != _NO_CHILD:
                next_direction = _compute_direction(capsules, child)
                is_cylinder = capsules.radii[2 * current] == capsules.radii[2 * child + 1]
                is_straight = is_cylinder and dot(direction, next_direction) >= 1 - 1e-12
            if not is_straight:
                # The ring lies in the plane that bisects the bend. Reflecting `radial` in that
                # plane carries it to the next capsule without twist.
                mitre = normalize(add_scaled(direction, 1.0, next_direction))
                _set_ring(rings, count, capsules, 2 * current + 1, direction, mitre, radial)
                rings.tube_indices[count] = tube
                count += 1
                radial = add_scaled(radial, -2 * dot(radial, mitre), mitre)
            direction, current = next_direction, child
    return count


@inner
def _choose_radial(direction: Vector, view_direction: Vector, tube_index: int) -> Vector:
    """Return the unit vector from the axis of a tube to the first vertex of its first ring."""
    radial = cross(direction, view_direction)
    if dot(radial, radial) < 1e-12:
        # A roll per tube keeps touching tubes from sharing vertices (non-manifold edges).
        radial = compute_perpendicular(direction)
        radial = add_scaled(radial, math.tan(tube_index), cross(direction, radial))
    return normalize(radial)


@inner
def _set_ring(
    rings: _TubeRings,
    index: int,
    capsules: Capsules,
    endpoint: int,
    direction: Vector,
    mitre: Vector,
    radial: Vector,
) -> None:
    """Store the ellipse in which the plane with the normal `mitre` cuts a tube at `endpoint`."""
    centers, axes, _ = rings
    centers[index, 0], centers[index, 1], centers[index, 2] = get_row(capsules.endpoints, endpoint)
    # Each semi-axis is a radial vector, projected along the tube on to the plane.
    for axis in range(2):
        projected = add_scaled(radial, -dot(radial, mitre) / dot(direction, mitre), direction)
        x, y, z = scale_vector(projected, capsules.radii[endpoint])
        axes[index, axis, 0], axes[index, axis, 1], axes[index, axis, 2] = x, y, z
        radial = cross(direction, radial)
