"""Scan conversion of instanced meshes into a depth buffer.

Triangles are rasterized in homogeneous coordinates, which interpolates with perspective
correction and needs no clipping at the eye.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, Int32Array, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.materials import MIN_OPAQUE_ALPHA
from prodsys.graphics.raster.depth_buffer import (
    MIN_DIVISOR,
    DepthBuffer,
    Lens,
    compute_divisor,
    get_sample_range,
    pack_surface,
)
from prodsys.graphics.raster.edges import MIN_DETERMINANT, compute_edges, compute_span, solve_edges
from prodsys.graphics.raster.pixels import round_color
from prodsys.graphics.raster.texturing import (
    TextureAtlas,
    multiply_colors,
    sample_texture,
    select_level,
)
from prodsys.graphics.raster.transparency import is_masked
from prodsys.graphics.vectors import (
    FAST_MATH,
    Vector,
    add_scaled,
    compute_signed_area,
    cross,
    dot,
    get_row,
    normalize,
    scale_vector,
    transform_point,
)

# The columns of the projected vertices. The first three are the homogeneous coordinates.
_COLUMN_TIMES_W, _ROW_TIMES_W, _W, _DEPTH, _COLUMN, _ROW = range(6)
_FRONT, _BACK = range(2)  # the columns of the materials of the instances
_OPAQUE_WHITE = 0xFFFFFFFF

Matrix = tuple[Vector, Vector, Vector]  # by rows
Corners = tuple[int, int, int]  # the vertex indices of a triangle
Box = tuple[int, int, int, int]  # half-open ranges of columns and rows: left, right, top, bottom


class MeshArrays(NamedTuple):
    """The arrays of a `Mesh`, writable and C-contiguous so that the kernel compiles once."""

    vertices: FloatArray
    triangles: Int32Array
    normals: FloatArray
    uvs: FloatArray
    vertex_colors: FloatArray  # empty without vertex colours
    surface_ids: IntArray  # see `generate_surface_ids`; empty if the mesh is opaque


class _Triangle(NamedTuple):
    """A projected triangle. A plane holds the coefficients of a sample's (column, row, 1)."""

    corners: Corners
    box: Box
    edges: Matrix  # the planes of each barycentric coordinate / w
    inverse_w_plane: Vector
    depth_plane: Vector  # of depth / w
    determinant: float  # its sign is the winding order
    area: float  # twice the number of samples that it covers


class _Appearance(NamedTuple):
    """The properties of the visible side of a triangle."""

    material: int
    normal_sign: float  # -1 on the back
    opacity: float
    surface_id: int  # see `is_masked`
    is_textured: bool
    mipmap_level: int


@kernel(fastmath=FAST_MATH)
def rasterize_instances(
    buffer: DepthBuffer,
    mesh: MeshArrays,
    transforms: FloatArray,
    materials: IntArray,
    indices: IntArray,
    atlas: TextureAtlas,
) -> None:
    """Draw the instances of `mesh` at `indices` into `buffer`.

    `transforms` (n, 3, 4) map each instance to the world, and `materials` (n, 2) holds the indices
    in `atlas` of its front and its back.
    """
    buffer, mesh, transforms, atlas = borrow_arrays((buffer, mesh, transforms, atlas))
    projection, lens, depths, surfaces, _ = buffer
    is_shadow_map = len(surfaces) == 0
    matrix, points = np.empty((3, 4)), np.empty((len(mesh.vertices), 6))
    for instance in indices:
        _compose_matrices(projection, transforms, instance, matrix)
        box, max_depth = _project_vertices(matrix, lens, mesh.vertices, points, depths.shape)
        if _is_occluded(depths, box, max_depth):
            continue
        normal_matrix, is_mirrored = _compute_normal_matrix(matrix)
        for index in range(len(mesh.triangles)):
            corners = mesh.triangles[index, 0], mesh.triangles[index, 1], mesh.triangles[index, 2]
            box, max_depth = _bound_triangle(points, corners, depths.shape)
            if _is_occluded(depths, box, max_depth):
                continue
            triangle = _set_up_triangle(points, corners, box)
            if abs(triangle.determinant) < MIN_DETERMINANT:
                continue

            is_back = (triangle.determinant > 0) == is_mirrored
            material = materials[instance, _BACK if is_back else _FRONT]
            appearance = _select_appearance(
                atlas, mesh, triangle, instance, material, is_back, is_shadow_map
            )
            if is_shadow_map and appearance.opacity == 1 and not appearance.is_textured:
                _draw_depths(depths, triangle)
            else:
                _draw_samples(buffer, atlas, mesh, normal_matrix, triangle, appearance)


@inner
def _set_up_triangle(points: FloatArray, corners: Corners, box: Box) -> _Triangle:
    """Compute the planes of the triangle whose `corners` index the projected vertices `points`."""
    a, b, c = get_row(points, corners[0]), get_row(points, corners[1]), get_row(points, corners[2])
    determinant, edges = compute_edges(a, b, c)
    z0, z1, z2 = _get_corner_values(points, corners, _DEPTH)
    inverse_w_plane = add_scaled(add_scaled(edges[0], 1.0, edges[1]), 1.0, edges[2])
    depth_plane = add_scaled(add_scaled(scale_vector(edges[0], z0), z1, edges[1]), z2, edges[2])
    area = abs(determinant / (a[_W] * b[_W] * c[_W]))
    return _Triangle(corners, box, edges, inverse_w_plane, depth_plane, determinant, area)


@inner
def _select_appearance(
    atlas: TextureAtlas,
    mesh: MeshArrays,
    triangle: _Triangle,
    instance: int,
    material: int,
    is_back: bool,
    is_shadow_map: bool,
) -> _Appearance:
    """Look up `material`, and choose one mipmap level for the whole of `triangle`."""
    a, b, c = triangle.corners
    opacity = atlas.opacities[material]
    surface_id = instance + mesh.surface_ids[a] if opacity < 1 else 0

    # A shadow map needs a texture only for its holes.
    is_textured = atlas.offsets[material] >= 0 and (atlas.has_holes[material] or not is_shadow_map)
    level = 0
    if is_textured:
        uv_area = abs(compute_signed_area(mesh.uvs, a, b, c)) + 1e-30
        level = select_level(atlas.max_levels[material], triangle.area / uv_area)
    return _Appearance(material, -1.0 if is_back else 1.0, opacity, surface_id, is_textured, level)


@inner
def _draw_depths(depths: Float32Array, triangle: _Triangle) -> None:
    """Draw an opaque `triangle` into a shadow map, which is orthographic, so that w is 1."""
    left, right, top, bottom = triangle.box
    bounds = solve_edges(triangle.edges)
    for row in range(top, bottom):
        first, last = compute_span(bounds, row + 0.5, left, right)
        for column in range(first, last):
            depth = dot(triangle.depth_plane, (column + 0.5, row + 0.5, 1.0))
            depths[row, column] = max(float(depths[row, column]), depth)


@inner
def _draw_samples(
    buffer: DepthBuffer,
    atlas: TextureAtlas,
    mesh: MeshArrays,
    normal_matrix: Matrix,
    triangle: _Triangle,
    appearance: _Appearance,
) -> None:
    """Store the samples of `triangle` that pass the depth, transparency and alpha tests."""
    _, _, depths, surfaces, supersampling = buffer
    corners, (left, right, top, bottom), edges, inverse_w_plane, depth_plane, _, _ = triangle
    material, normal_sign, opacity, surface_id, is_textured, level = appearance
    bounds = solve_edges(edges)
    for row in range(top, bottom):
        first, last = compute_span(bounds, row + 0.5, left, right)
        for column in range(first, last):
            # Test the depth and the near plane, both without dividing by 1 / w.
            sample = (column + 0.5, row + 0.5, 1.0)
            inverse_w, depth_over_w = dot(inverse_w_plane, sample), dot(depth_plane, sample)
            if depth_over_w <= depths[row, column] * inverse_w or inverse_w * MIN_DIVISOR > 1:
                continue
            if is_masked(opacity, supersampling, row, column, surface_id):
                continue

            # Barycentric weights, with perspective correction.
            weights = scale_vector(_apply_matrix(edges, sample), 1 / inverse_w)
            texel = _OPAQUE_WHITE
            if is_textured:
                u = dot(weights, _get_corner_values(mesh.uvs, corners, 0))
                v = dot(weights, _get_corner_values(mesh.uvs, corners, 1))
                texel = sample_texture(atlas.texels, atlas.offsets[material], level, u, v)
                if texel >> 24 < MIN_OPAQUE_ALPHA:
                    continue

            depths[row, column] = depth_over_w / inverse_w
            if len(surfaces):
                albedo = atlas.colors[material] & 0xFFFFFF
                if len(mesh.vertex_colors):
                    albedo = round_color(_interpolate_rows(mesh.vertex_colors, corners, weights))
                if is_textured:
                    albedo = multiply_colors(albedo, texel)
                normal = _interpolate_rows(mesh.normals, corners, weights)
                normal = normalize(_apply_matrix(normal_matrix, normal))
                normal = scale_vector(normal, normal_sign)
                surfaces[row, column] = pack_surface(material, normal, albedo)


@inner
def _compose_matrices(
    projection: FloatArray, transforms: FloatArray, instance: int, matrix: FloatArray
) -> None:
    """Store in `matrix` (3, 4) the transform of `instance`, followed by `projection` (3, 4)."""
    for column in range(4):
        vector = (
            transforms[instance, 0, column],
            transforms[instance, 1, column],
            transforms[instance, 2, column],
        )
        for row in range(3):
            matrix[row, column] = dot(get_row(projection, row), vector)
    for row in range(3):
        matrix[row, 3] += projection[row, 3]


@inner
def _compute_normal_matrix(matrix: FloatArray) -> tuple[Matrix, bool]:
    """Return a positive multiple of the inverse transpose of `matrix`, and whether it mirrors."""
    x, y, z = get_row(matrix, 0), get_row(matrix, 1), get_row(matrix, 2)
    # The projection mirrors, so a singular transform counts as one that does not.
    if dot(x, cross(y, z)) <= 0:
        return (cross(z, y), cross(x, z), cross(y, x)), True
    return (cross(y, z), cross(z, x), cross(x, y)), False


@inner
def _apply_matrix(matrix: Matrix, vector: Vector) -> Vector:
    return dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)


@inner
def _project_vertices(
    matrix: FloatArray, lens: Lens, vertices: FloatArray, points: FloatArray, shape: tuple[int, ...]
) -> tuple[Box, float]:
    """Fill `points`, and return the samples that they may cover and their largest depth.

    `points` (v, 6) receives the homogeneous coordinates of `vertices`, then their depth, column and
    row. `shape` is that of the buffer.
    """
    min_x = min_y = min_w = 1e300
    max_x = max_y = max_depth = -1e300
    for vertex in range(len(vertices)):
        x, y, depth = transform_point(matrix, get_row(vertices, vertex))
        w = compute_divisor(lens, depth)
        x, y = x + lens.column * (w - 1), y + lens.row * (w - 1)
        points[vertex, _COLUMN_TIMES_W], points[vertex, _ROW_TIMES_W], points[vertex, _W] = x, y, w
        x, y = x / w, y / w
        points[vertex, _COLUMN], points[vertex, _ROW], points[vertex, _DEPTH] = x, y, depth
        min_x, min_y, min_w = min(min_x, x), min(min_y, y), min(min_w, w)
        max_x, max_y, max_depth = max(max_x, x), max(max_y, y), max(max_depth, depth)
    if min_w < MIN_DIVISOR:  # it reaches behind the eye
        return (0, shape[1], 0, shape[0]), max_depth
    left, right = get_sample_range(min_x, max_x, shape[1])
    top, bottom = get_sample_range(min_y, max_y, shape[0])
    return (left, right, top, bottom), max_depth


@inner
def _is_occluded(depths: Float32Array, box: Box, max_depth: float) -> bool:
    """Return whether all of `box` is nearer than `max_depth`."""
    left, right, top, bottom = box
    for row in range(top, bottom):
        for column in range(left, right):
            if depths[np.uint64(row), np.uint64(column)] <= max_depth:
                return False
    return True


@inner
def _bound_triangle(
    points: FloatArray, corners: Corners, shape: tuple[int, ...]
) -> tuple[Box, float]:
    """Return the samples that a triangle may cover, and its largest depth."""
    z0, z1, z2 = _get_corner_values(points, corners, _DEPTH)
    w0, w1, w2 = _get_corner_values(points, corners, _W)
    max_depth = max(z0, z1, z2)
    if min(w0, w1, w2) < MIN_DIVISOR:  # it reaches behind the eye
        bottom = shape[0] if max(w0, w1, w2) > MIN_DIVISOR else 0
        return (0, shape[1], 0, bottom), max_depth
    x0, x1, x2 = _get_corner_values(points, corners, _COLUMN)
    y0, y1, y2 = _get_corner_values(points, corners, _ROW)
    left, right = get_sample_range(min(x0, x1, x2), max(x0, x1, x2), shape[1])
    top, bottom = get_sample_range(min(y0, y1, y2), max(y0, y1, y2), shape[0])
    return (left, right, top, bottom), max_depth


@inner
def _get_corner_values(values: FloatArray, corners: Corners, column: int) -> Vector:
    return values[corners[0], column], values[corners[1], column], values[corners[2], column]


@inner
def _interpolate_rows(values: FloatArray, corners: Corners, weights: Vector) -> Vector:
    """Return the sum of the rows `corners` of `values` (v, 3), weighted by `weights`."""
    total = scale_vector(get_row(values, corners[0]), weights[0])
    total = add_scaled(total, weights[1], get_row(values, corners[1]))
    return add_scaled(total, weights[2], get_row(values, corners[2]))
