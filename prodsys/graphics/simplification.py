"""Levels of detail of a mesh, by vertex clustering."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.geometry import Mesh

_RESOLUTIONS = (48, 24, 12, 6, 3)
_MAX_TRIANGLE_RATIO = 0.7  # a level that saves less is omitted
_MAX_AREA_ERROR = 0.25  # clustering erases thin parts such as needles; such a level is omitted


class DetailLevel(NamedTuple):
    """A simplified mesh, with about the same outline and area as the original."""

    mesh: Mesh
    resolution: int  # grid cells along the longest side of the bounding box


def build_detail_levels(mesh: Mesh) -> list[DetailLevel]:
    """Return the simplifications of `mesh`, from the finest to the coarsest. There may be none."""
    levels, area, triangle_count = [], _compute_area(mesh), len(mesh.triangles)
    for resolution in _RESOLUTIONS if area else ():
        simplified = _cluster_vertices(mesh, resolution)
        area_ratio = _compute_area(simplified) / area
        is_smaller = len(simplified.triangles) <= _MAX_TRIANGLE_RATIO * triangle_count
        if is_smaller and abs(area_ratio - 1) <= _MAX_AREA_ERROR:
            # Restoring the area keeps the density of foliage.
            center = mesh.vertices.mean(axis=0)
            vertices = center + (simplified.vertices - center) / np.sqrt(area_ratio)
            levels.append(DetailLevel(replace(simplified, vertices=vertices), resolution))
            triangle_count = len(simplified.triangles)
    return levels


def _cluster_vertices(mesh: Mesh, resolution: int) -> Mesh:
    """Merge the vertices of each grid cell into the outermost one, which keeps the outline."""
    # Assign the vertices to nearly cubic cells, at least two along each axis.
    extents = np.ptp(mesh.vertices, axis=0)
    positions = (mesh.vertices - mesh.vertices.min(axis=0)) / np.maximum(extents, 1e-300)
    cell_counts = np.ceil(resolution * extents / extents.max()).clip(2)
    cells = np.minimum(positions * cell_counts, cell_counts - 1).astype(np.int64)
    keys = cells @ [resolution**2, resolution, 1]

    # With the vertices sorted from the outside in, the first of each cell represents it.
    order = np.argsort(-np.linalg.norm(positions - 0.5, axis=1), kind="stable")
    cell_keys, first_indices = np.unique(keys[order], return_index=True)

    # Index the triangles by cell, and drop those with two corners in one cell.
    triangles = np.searchsorted(cell_keys, keys)[mesh.triangles]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    kept = order[first_indices]
    colors = None if mesh.vertex_colors is None else mesh.vertex_colors[kept]
    return Mesh(
        mesh.vertices[kept], triangles.astype(np.int32), mesh.normals[kept], mesh.uvs[kept], colors
    )


def _compute_area(mesh: Mesh) -> float:
    corners: FloatArray = mesh.vertices[mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return float(np.linalg.norm(normals, axis=1).sum() / 2)
