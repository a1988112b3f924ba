"""Triangle meshes from grids of points, and the curves that shapes are defined by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prodsys.core.arrays import FloatArray, Int32Array, IntArray
from prodsys.graphics.geometry import Mesh

MIN_UV, MAX_UV = 0.002, 0.998  # a repeating texture would blend its opposite edges at 0 and 1

_BSPLINE_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SAMPLES_PER_SPAN = 24
_MIN_SMOOTH_COSINE = 0.82  # between the normals of a vertex and of its faces: 35 degrees


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale the last axis of `vectors` to unit length. Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    units: FloatArray = vectors / np.maximum(lengths, 1e-300)
    return units


def sample_bspline(points: FloatArray, is_closed: bool) -> FloatArray:
    """Sample the uniform cubic B-spline of `points` densely. An open one ends at its end points."""
    # A span has four consecutive control points. A closed curve wraps around, and an open one
    # triples each end point.
    indices = np.arange(len(points) + 3)
    if not is_closed:
        indices = np.arange(-2, len(points) + 2).clip(0, len(points) - 1)
    spans = np.lib.stride_tricks.sliding_window_view(indices % len(points), 4)

    # Evaluate all spans (spans, samples, coordinates), and drop the duplicates at their joints.
    weights = np.linspace(0, 1, _SAMPLES_PER_SPAN + 1)[:, None] ** np.arange(4) @ _BSPLINE_BASIS
    curves = weights @ points[spans]
    return np.concatenate([*curves[:, :-1], curves[-1, -1:]])


def resample_curve(points: FloatArray, fractions: FloatArray, turn_weight: float = 0) -> FloatArray:
    """Interpolate `points` at `fractions` of the arc length of their first two columns.

    Each radian that the curve turns counts as an arc of length `turn_weight`.
    """
    # With chords as complex numbers, a turn is the argument of one times the conjugate of the
    # previous one.
    chords = np.diff(points[:, 0] + 1j * points[:, 1])
    turns = np.abs(np.angle(np.append(1, chords[1:] * chords[:-1].conj())))
    lengths = np.append(0, (np.abs(chords) + turn_weight * turns).cumsum())
    return np.stack(
        [np.interp(fractions * lengths[-1], lengths, column) for column in points.T], axis=-1
    )


def triangulate_strips(rows: IntArray, column_count: int) -> Int32Array:
    """Join each of `rows` to the next row. The front has columns rightward and rows upward."""
    # Each quad is two triangles, given as offsets from its lower left corner.
    corners = rows[:, None] * column_count + np.arange(column_count - 1)
    offsets = np.array([0, 1, column_count + 1, 0, column_count + 1, column_count])
    return (corners.astype(np.int32)[..., None] + offsets.astype(np.int32)).reshape(-1, 3)


def build_mesh(
    vertices: FloatArray, triangles: Int32Array, uvs: FloatArray, is_welded: bool = False
) -> Mesh:
    """Add area-weighted normals. With `is_welded`, coincident vertices share their normal."""
    first, second, third = vertices[triangles.T]
    face_normals = np.cross(second - first, third - first)

    # Sum the normals of the faces at each vertex. Their lengths are twice the areas.
    indices = np.arange(len(vertices))
    if is_welded:  # adding 0 turns -0 into 0
        indices = np.unique(vertices.round(9) + 0.0, axis=0, return_inverse=True)[1].ravel()
    sums = np.zeros_like(vertices)
    np.add.at(sums, indices[triangles], face_normals[:, None])
    normals = normalize_vectors(sums[indices])

    # A vertex without a normal gets an arbitrary one, and faces without area are dropped.
    normals[~normals.any(axis=1)] = (0, 0, 1)
    return Mesh(vertices, triangles[face_normals.any(axis=1)], normals, uvs)


def split_sharp_vertices(mesh: Mesh) -> Mesh:
    """Give each face its own copy, with its own normal, of the vertices on a sharp edge."""
    first, second, third = mesh.vertices[mesh.triangles.T]
    face_normals = normalize_vectors(np.cross(second - first, third - first))

    # A vertex is sharp if its normal deviates from that of any of its faces. `is_split` marks each
    # corner of a triangle (triangles, 3) that uses one.
    cosines = np.einsum("tki,ti->tk", mesh.normals[mesh.triangles], face_normals)
    is_split = np.isin(mesh.triangles, mesh.triangles[cosines < _MIN_SMOOTH_COSINE])

    # Append one vertex for each such corner. `sources` maps every vertex to its original.
    sources = np.concatenate([np.arange(len(mesh.vertices)), mesh.triangles[is_split]])
    triangles = mesh.triangles.copy()
    triangles[is_split] = np.arange(len(mesh.vertices), len(sources))
    normals = np.concatenate([mesh.normals, face_normals[is_split.nonzero()[0]]])
    colors = None if mesh.vertex_colors is None else mesh.vertex_colors[sources]
    return Mesh(mesh.vertices[sources], triangles, normals, mesh.uvs[sources], colors)


def build_grid_mesh(points: FloatArray, uvs: FloatArray, is_welded: bool = False) -> Mesh:
    """Triangulate `points` of shape (rows, columns, 3)."""
    triangles = triangulate_strips(np.arange(len(points) - 1), points.shape[1])
    return build_mesh(points.reshape(-1, 3).copy(), triangles, uvs.reshape(-1, 2).copy(), is_welded)


def transform_mesh(mesh: Mesh, rotation: FloatArray, offset: FloatArray, scale: float = 1) -> Mesh:
    """Scale and rotate `mesh`, and then translate it."""
    vertices = mesh.vertices @ (scale * rotation.T) + offset
    return replace(mesh, vertices=vertices, normals=mesh.normals @ rotation.T)


def merge_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Concatenate `meshes`, of which all or none have vertex colours."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)], dtype=np.int32)
    colors = [mesh.vertex_colors for mesh in meshes if mesh.vertex_colors is not None]
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.triangles + starts[index] for index, mesh in enumerate(meshes)]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.uvs for mesh in meshes]),
        np.concatenate(colors) if colors else None,
    )
