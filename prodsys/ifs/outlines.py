"""Copies of an attractor as polygons or polyhedra: the images of its convex hull."""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray, IntArray
from prodsys.graphics.geometry import Geometry
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.subdivision import Copies

_MIN_VERTEX_AREA = 2e-3  # relative to the polygon's area
_MIN_FILLED_THICKNESS = 0.25  # in pixels
_MIN_COPLANAR_COSINE = 0.999  # between the normals of adjacent triangles


class Outline(NamedTuple):
    """A convex polygon or polyhedron."""

    vertices: FloatArray  # (n, 4)
    faces: IntArray  # (faces, vertices per face)
    edges: IntArray  # (edges, 2)


def build_outlines(attractor: Attractor) -> list[Outline]:
    """Return the simplified convex hull of each state."""
    build_outline = _build_polygon if attractor.dimensions == 2 else _build_polyhedron
    if attractor.state_hulls is None:  # it is unbounded, so all states share a sample's hull
        return [build_outline(attractor.visible_hull)] * len(attractor.game.predecessor_weights)
    return list(map(build_outline, attractor.state_hulls))


def build_geometry(
    copies: Copies, outlines: list[Outline], color_indices: IntArray, filled: bool
) -> Geometry:
    """Return the outlines of `copies` in pixel units with y up.

    They are polygons if `filled`, except for degenerate ones, and otherwise flat line segments.
    """
    faces, face_colors, edges, edge_colors = [], [], [], []
    for state, outline in enumerate(outlines):
        in_state = copies.states == state
        colors = color_indices[in_state]
        vertices = outline.vertices @ copies.matrices[in_state].swapaxes(1, 2)  # (copies, n, 3)
        # Rows count downward, so y is negated. Unfilled outlines have no depth.
        vertices *= (1, -1, 1 if filled else 0)

        # A copy that is too thin to cover pixels is drawn by its edges instead of its faces.
        is_filled = np.zeros(len(vertices), bool)
        if filled:
            is_filled = _compute_thickness(vertices, outline) > _MIN_FILLED_THICKNESS
        faces.append(vertices[is_filled][:, outline.faces].reshape(-1, outline.faces.shape[1], 3))
        face_colors.append(colors[is_filled].repeat(len(outline.faces)))
        edges.append(vertices[~is_filled][:, outline.edges].reshape(-1, 2, 3))
        edge_colors.append(colors[~is_filled].repeat(len(outline.edges)))

    segments = np.concatenate(edges)
    polygon_sizes = [np.full(len(group), group.shape[1]) for group in faces]
    return Geometry(
        segments,
        widths=np.ones(len(segments), np.float32),
        colors=np.concatenate(edge_colors).astype(np.int32),
        parents=np.full(len(segments), -1, np.int32),
        vertices=np.concatenate([group.reshape(-1, 3) for group in faces]),
        polygon_starts=np.concatenate([[0], *polygon_sizes]).cumsum(),
        polygon_colors=np.concatenate(face_colors).astype(np.int32),
    )


def _compute_thickness(vertices: FloatArray, outline: Outline) -> FloatArray:
    """Return projected area over length for each copy in `vertices` (copies, n, 3)."""
    points = vertices[..., 0] + 1j * vertices[..., 1]
    points = points - points[:, :1]
    areas = _compute_polygon_areas(points[:, outline.faces]).sum(axis=1)
    return np.asarray(areas / np.maximum(np.abs(points).max(axis=1), 1e-9))


def _compute_polygon_areas(vertices: ComplexArray) -> FloatArray:
    """Apply the shoelace formula along the last axis of `vertices`, which are x + iy."""
    cross_products = (vertices.conj() * np.roll(vertices, 1, axis=-1)).imag
    return np.asarray(np.abs(cross_products.sum(axis=-1)) / 2)


def _build_polygon(hull: FloatArray) -> Outline:
    """Simplify counterclockwise support points by the Visvalingam-Whyatt algorithm."""
    points = (hull - hull[0]) @ (1, 1j, 0, 0)  # as x + iy
    indices = np.flatnonzero(points != np.roll(points, 1))
    indices = indices if len(indices) else np.arange(2)  # a single point becomes a segment
    total_area = _compute_polygon_areas(points)

    # Remove the vertex whose triangle with its neighbors is smallest, until all are significant.
    while len(indices) > 2:
        vertices = points[indices]
        # The real part is the dot product of a vertex's edges, and the imaginary one their cross.
        products = (np.roll(vertices, 1) - vertices).conj() * (np.roll(vertices, -1) - vertices)
        areas = np.abs(products.imag) / 2
        if total_area == 0:  # keep the endpoints of a line, whose dot products are positive
            areas += np.maximum(products.real, 0) / 2
        if areas.min() > _MIN_VERTEX_AREA * total_area:
            break
        indices = np.delete(indices, areas.argmin())

    order = np.arange(len(indices))
    return Outline(hull[indices], order[None], np.column_stack([order, np.roll(order, -1)]))


def _build_polyhedron(hull: FloatArray) -> Outline:
    """Triangulate support points. Edges between coplanar triangles are omitted."""
    from scipy.spatial import ConvexHull

    normalized = (hull[:, :3] - hull[0, :3]) / (np.ptp(hull, axis=0).max() or 1)
    _, indices = np.unique(normalized.round(2), axis=0, return_index=True)  # merges near vertices
    indices = np.resize(indices, max(len(indices), 4))  # Qhull needs a tetrahedron
    jitter = np.random.default_rng(0).normal(0, 1e-7, (len(indices), 3))  # for coplanar points
    mesh = ConvexHull(normalized[indices] + jitter)

    # Keep an edge only if the normals of its two triangles differ.
    normals = mesh.equations[:, :3]
    is_crease = np.einsum("fk,fnk->fn", normals, normals[mesh.neighbors]) < _MIN_COPLANAR_COSINE
    edges = mesh.simplices[:, [[1, 2], [0, 2], [0, 1]]]  # in the order of `neighbors`
    return Outline(hull[indices], mesh.simplices, np.unique(np.sort(edges[is_crease]), axis=0))
