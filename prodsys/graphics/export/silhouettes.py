"""The boundary, silhouette and crease edges of projected meshes.

The winding of a projected edge is the number of its faces on its left minus that on its right. It
is 0 inside a surface, ±1 on a boundary, and ±2 on a silhouette, where the surface folds back.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.export.plotter_kernels import cluster_values
from prodsys.graphics.geometry import Mesh
from prodsys.graphics.vectors import compute_signed_area

Windings = NDArray[np.int8]

_CREASE_COSINE = 0.75  # between the normals on the two sides of an edge
_MIN_AREA = 1e-10  # twice the projected area, below which a face is edge-on
_NONE = -1  # a missing face, or the end of a linked list


class MeshEdges(NamedTuple):
    """The edges of a mesh whose coincident vertices are welded."""

    ends: IntArray  # (e, 2): vertex indices
    apexes: IntArray  # (e, 2): the third vertex of each face; on a boundary, the second is `_NONE`
    is_crease: BoolArray  # (e,)


class OutlineLoops(NamedTuple):
    """The points of closed polylines, in order."""

    instances: IntArray
    vertices: IntArray
    is_start: BoolArray  # whether the point starts a loop


def extract_outlines(
    mesh: Mesh, points: FloatArray, has_creases: bool
) -> tuple[FloatArray, IntArray]:
    """Return the outline segments (m, 2, 3) of the instances of `mesh`, and the instance of each.

    `points` (n, v, 3) are the projected vertices. With `has_creases`, sharp edges are included.
    """
    edges = _find_edges(mesh)
    is_drawn = (_compute_windings(points, edges) != 0) | (edges.is_crease & has_creases)
    instance_indices, edge_indices = is_drawn.nonzero()
    point_indices = edges.ends[edge_indices] + points.shape[1] * instance_indices[:, None]
    return points.reshape(-1, 3).take(point_indices, axis=0), instance_indices


def trace_outline_loops(mesh: Mesh, points: FloatArray) -> OutlineLoops:
    """Join the outline of each instance of `mesh` into loops that cover it by the nonzero rule.

    `points` (n, v, 3) are the projected vertices.
    """
    edges = _find_edges(mesh)
    windings = _compute_windings(points, edges)
    count = np.abs(windings).sum()
    instances, vertices = np.empty((2, count), np.int64)
    loops = OutlineLoops(instances, vertices, is_start=np.empty(count, bool))
    _walk_loops(windings, edges.ends, len(mesh.vertices), loops)
    return loops


def _find_edges(mesh: Mesh) -> MeshEdges:
    """Return the edges of `mesh`. One with more than two faces is a boundary of each."""
    welded = _weld_vertices(mesh.vertices)
    corners = welded[mesh.triangles]
    triangles = mesh.triangles[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]

    # Each face has three half-edges: two ends, in ascending order, and the opposite vertex (apex).
    ends = triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)
    apexes = welded[triangles[:, [2, 0, 1]]].ravel()
    is_reversed = welded[ends[:, 0]] > welded[ends[:, 1]]
    ends[is_reversed] = ends[is_reversed, ::-1]

    # Sorting by the ends makes the two halves of an interior edge adjacent.
    keys = welded[ends[:, 0]] * len(welded) + welded[ends[:, 1]]
    order = np.argsort(keys)
    _, face_counts = np.unique(keys, return_counts=True)
    is_paired = (face_counts == 2).repeat(face_counts)
    firsts, seconds = order[is_paired].reshape(-1, 2).T
    boundaries = order[~is_paired]

    # An edge is a crease if the normals of its two faces differ at both ends.
    cosines = (mesh.normals[ends[firsts]] * mesh.normals[ends[seconds]]).sum(axis=2)
    is_crease = np.pad((cosines < _CREASE_COSINE).all(axis=1), (0, len(boundaries)))
    kept = np.concatenate([firsts, boundaries])
    second_apexes = np.concatenate([apexes[seconds], np.full(len(boundaries), _NONE)])
    return MeshEdges(welded[ends[kept]], np.column_stack([apexes[kept], second_apexes]), is_crease)


def _weld_vertices(vertices: FloatArray) -> IntArray:
    """Return for each of `vertices` the index of the first one at the same position."""
    labels = np.zeros(len(vertices), np.int64)
    for coordinates in vertices.T / (np.abs(vertices).max() or 1):
        labels, members = cluster_values(labels, np.ascontiguousarray(coordinates))
    return members[labels]


@kernel
def _compute_windings(points: FloatArray, edges: MeshEdges) -> Windings:
    """Return the winding (n, e) of each edge in each instance, given their `points` (n, v, 3)."""
    ends, apexes, _ = edges
    windings = np.empty((len(points), len(ends)), np.int8)
    for instance in range(len(points)):
        vertices = borrow_arrays(points)[instance]
        for edge in range(len(ends)):
            start, end = ends[edge, 0], ends[edge, 1]
            winding = _get_side(vertices, start, end, apexes[edge, 0])
            if apexes[edge, 1] != _NONE:
                winding += _get_side(vertices, start, end, apexes[edge, 1])
            windings[instance, edge] = winding
    return windings


@inner
def _get_side(points: FloatArray, start: int, end: int, apex: int) -> int:
    """Return 1 or -1. An edge-on face counts as counterclockwise in the order of its indices."""
    area = compute_signed_area(points, start, end, apex)
    if abs(area) < _MIN_AREA:
        return -1 if start < apex < end else 1
    return 1 if area > 0 else -1


@kernel
def _walk_loops(windings: Windings, ends: IntArray, vertex_count: int, loops: OutlineLoops) -> None:
    """Fill `loops` with one point for each unit of `windings` (n, e)."""
    heads = np.full(vertex_count, _NONE)  # the adjacency lists of a directed graph
    links, targets = np.empty(2 * len(ends), np.int64), np.empty(2 * len(ends), np.int64)
    point = 0
    for instance in range(len(windings)):
        # Link each edge in the direction of its winding, once per unit of it.
        link = 0
        for edge in range(len(ends)):
            source, target = ends[edge, 0], ends[edge, 1]
            if windings[instance, edge] < 0:
                source, target = target, source
            for _ in range(abs(windings[instance, edge])):
                links[link], targets[link], heads[source] = heads[source], target, link
                link += 1

        # Walk the edges, unlinking each. In-degree equals out-degree, so every walk is a loop.
        for start in range(vertex_count):
            vertex, first_point = start, point
            while heads[vertex] != _NONE:
                loops.instances[point], loops.vertices[point] = instance, vertex
                loops.is_start[point] = point == first_point
                point += 1
                link = heads[vertex]
                heads[vertex], vertex = links[link], targets[link]
