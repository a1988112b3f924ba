"""Scan conversion of opaque, untextured polygons into an orthographic depth buffer.

`triangles` draws the same samples, but compiles several times longer and needs indexed meshes.
"""

from prodsys.core.arrays import IntArray
from prodsys.core.kernels import kernel
from prodsys.graphics.raster.depth_buffer import DepthBuffer, get_sample_range, pack_surface
from prodsys.graphics.raster.edges import MIN_DETERMINANT, compute_edges, compute_span, solve_edges
from prodsys.graphics.raster.pixels import PackedColors
from prodsys.graphics.scene import Polygons
from prodsys.graphics.vectors import (
    FAST_MATH,
    dot,
    get_row,
    normalize,
    scale_vector,
    transform_direction,
    transform_point,
)


@kernel(fastmath=FAST_MATH)
def rasterize_polygons(
    buffer: DepthBuffer, polygons: Polygons, back_materials: IntArray, colors: PackedColors
) -> None:
    """Draw `polygons` into `buffer`. `colors` is indexed by material."""
    projection, _, depths, surfaces, _ = buffer
    vertices, triangles, polygon_indices, normals, materials = polygons
    for index in range(len(triangles)):
        # Project the triangle, and skip it if it covers no sample.
        x0, y0, z0 = transform_point(projection, get_row(vertices, triangles[index, 0]))
        x1, y1, z1 = transform_point(projection, get_row(vertices, triangles[index, 1]))
        x2, y2, z2 = transform_point(projection, get_row(vertices, triangles[index, 2]))
        left, right = get_sample_range(min(min(x0, x1), x2), max(max(x0, x1), x2), depths.shape[1])
        top, bottom = get_sample_range(min(min(y0, y1), y2), max(max(y0, y1), y2), depths.shape[0])
        if left >= right or top >= bottom:
            continue
        determinant, edges = compute_edges((x0, y0, 1.0), (x1, y1, 1.0), (x2, y2, 1.0))
        if abs(determinant) < MIN_DETERMINANT:
            continue

        # The triangle is flat, so all its samples share one G-buffer entry. A shadow map has none.
        surface = 0
        if len(surfaces):
            polygon, is_back = polygon_indices[index], determinant > 0  # the projection mirrors
            material = back_materials[polygon] if is_back else materials[polygon]
            normal = normalize(transform_direction(projection, get_row(normals, polygon)))
            normal = scale_vector(normal, -1.0 if is_back else 1.0)
            surface = pack_surface(material, normal, colors[material] & 0xFFFFFF)

        # Fill each row's span. The edge functions are barycentric weights of the corners' depths.
        bounds = solve_edges(edges)
        for row in range(top, bottom):
            first, last = compute_span(bounds, row + 0.5, left, right)
            for column in range(first, last):
                sample = (column + 0.5, row + 0.5, 1.0)
                depth = z0 + (z1 - z0) * dot(edges[1], sample) + (z2 - z0) * dot(edges[2], sample)
                if depth > depths[row, column]:
                    depths[row, column] = depth
                    if len(surfaces):
                        surfaces[row, column] = surface
