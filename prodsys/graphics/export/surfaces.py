"""Conversion of capsules to `Instances`, and of those to plain meshes, for the writers.

The `colors` and `back_colors` of these instances are indices into the scene's materials.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, Int32Array, IntArray
from prodsys.core.limits import check_limit, get_limits
from prodsys.graphics.export.tubes import build_tube_mesh
from prodsys.graphics.geometry import Instances, Mesh, transform_vertices
from prodsys.graphics.materials import ResolvedMaterial
from prodsys.graphics.scene import Capsules
from prodsys.graphics.simplification import build_detail_levels
from prodsys.graphics.vectors import Vector

_SIDE_COUNTS = ((2_000, 16), (20_000, 8), (200_000, 5), (np.inf, 3))  # by maximum segment count
_MIN_SIMPLIFIED_INSTANCES = 16
_TOLERANCE_COUNT = 33  # quantiles of the cell sizes that simplification tries
# A twig is a thin capsule that is exported as an instance of a shared tube.
_TWIG_SIDE_COUNT = 6
_TWIG_TAPER_LEVELS = 16
_TWIG_LENGTH = 25.0  # of the shared mesh, in radii; its caps and its texture stretch with it
_SAMPLED_TEXTURE_SIZE = (2, 16)  # keeps a gradient along an organ, and averages a pattern


def check_triangle_count(triangle_count: int) -> None:
    """Raise `LimitError` if `triangle_count` exceeds the `segments` limit."""
    check_limit("segments", triangle_count, "the mesh, with each triangle counted as a segment,")


def count_triangles(groups: Sequence[Instances]) -> int:
    """Return the number of triangles of all instances."""
    return sum(len(group.transforms) * len(group.mesh.triangles) for group in groups)


def select_instances(group: Instances, mask: BoolArray) -> Instances:
    """Return the instances of `group` at which `mask` holds."""
    assert group.back_colors is not None
    transforms, colors = group.transforms[mask], group.colors[mask]
    return replace(group, transforms=transforms, colors=colors, back_colors=group.back_colors[mask])


def simplify_instances(groups: Sequence[Instances], limit_fraction: float) -> list[Instances]:
    """Simplify repeated meshes until they fit in `limit_fraction` of the `segments` limit.

    All share one tolerance in world units, so small organs lose their detail first.
    """
    repeated = [group for group in groups if len(group.transforms) >= _MIN_SIMPLIFIED_INSTANCES]
    budget = limit_fraction * get_limits().segments
    if count_triangles(repeated) <= budget:
        return list(groups)

    candidates = []  # each group, its meshes, and their cell sizes by instance and level
    for group in repeated:
        levels = build_detail_levels(group.mesh)
        cell_sizes = group.compute_sizes()[:, None] / [level.resolution for level in levels]
        candidates.append((group, [group.mesh, *(level.mesh for level in levels)], cell_sizes))

    # Raise the tolerance until the budget is met. Each instance takes the coarsest level whose
    # cells are within it.
    all_sizes = np.concatenate([[0.0], *(sizes.ravel() for _, _, sizes in candidates)])
    for tolerance in np.quantile(all_sizes, np.linspace(0, 1, _TOLERANCE_COUNT), method="higher"):
        simplified = []
        for group, meshes, cell_sizes in candidates:
            level_indices = (cell_sizes <= tolerance * (1 + 1e-9)).sum(axis=1)
            for index in np.flatnonzero(np.bincount(level_indices)):
                selected = select_instances(group, level_indices == index)
                simplified.append(replace(selected, mesh=meshes[index]))
        if count_triangles(simplified) <= budget:
            break
    return [group for group in groups if group not in repeated] + simplified


def select_capsules(capsules: Capsules, is_selected: BoolArray) -> Capsules:
    """Set the radii of the other capsules to 0, which keeps the indices of their parents valid."""
    return capsules._replace(radii=capsules.radii * is_selected.repeat(2))


def tessellate_capsules(
    capsules: Capsules,
    parents: Int32Array,
    has_seam: bool = False,
    view_direction: Vector = (0.0, 0.0, 0.0),
) -> list[Instances]:
    """Return one mesh of joined tubes per material; see `build_tube_mesh`."""
    if not (segment_count := np.count_nonzero(capsules.radii[::2])):
        return []
    side_count = next(sides for maximum, sides in _SIDE_COUNTS if segment_count <= maximum)
    check_triangle_count(2 * int(segment_count) * side_count)
    mesh, materials = build_tube_mesh(capsules, parents, side_count, has_seam, view_direction)
    return list(_split_by_material(mesh, materials))


def instance_capsules(capsules: Capsules) -> Iterator[Instances]:
    """Yield the capsules whose radius is not 0 as instances of one tube per degree of taper."""
    indices = np.flatnonzero(capsules.radii[::2])
    starts, ends = capsules.endpoints[2 * indices], capsules.endpoints[2 * indices + 1]
    radii, axes = capsules.radii[2 * indices], ends - starts
    axes[:, 1] += radii * ~axes.any(axis=1)  # a capsule of length 0 is still visible

    # Each transform maps the shared tube, of radius 1 along the y axis, on to its capsule.
    directions = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    radials = np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=1)])
    radials *= (radii / np.linalg.norm(radials, axis=1))[:, None]
    columns = [radials, axes / _TWIG_LENGTH, np.cross(radials, directions), starts]
    transforms, materials = np.stack(columns, axis=2), capsules.materials[indices].astype(np.int32)

    # An affine map cannot taper, so each quantized ratio of the end radii has its own mesh.
    levels = np.ceil(capsules.radii[2 * indices + 1] / radii * _TWIG_TAPER_LEVELS - 1e-6)
    for level in np.unique(levels):
        endpoints = np.array([[0, 0, 0], [0, _TWIG_LENGTH, 0]])
        twig_radii = np.array([1, max(level, 1) / _TWIG_TAPER_LEVELS])
        twig = Capsules(endpoints, twig_radii, np.zeros(1, np.int64))
        mesh, _ = build_tube_mesh(twig, np.full(1, -1, np.int32), _TWIG_SIDE_COUNT, has_seam=True)
        colors = materials[levels == level]
        yield Instances(mesh, transforms[levels == level], colors, colors, is_solid=True)


def _flatten_triangles(mesh: Mesh, transforms: FloatArray) -> Int32Array:
    """Return the triangles of consecutive copies of `mesh`. A mirrored copy keeps its front."""
    is_mirrored = np.linalg.det(transforms[:, :, :3]) < 0
    offsets = np.arange(len(transforms), dtype=np.int32) * len(mesh.vertices)
    triangles: Int32Array = mesh.triangles + offsets[:, None, None]
    triangles[is_mirrored] = triangles[is_mirrored, :, ::-1]
    return triangles.reshape(-1, 3)


def concatenate_triangles(groups: Sequence[Instances]) -> Int32Array:
    """Return the triangles of all instances, indexing their vertices in the order of `groups`."""
    triangles, vertex_count = [], 0
    for group in groups:
        triangles.append(_flatten_triangles(group.mesh, group.transforms) + vertex_count)
        vertex_count += len(group.transforms) * len(group.mesh.vertices)
    return np.vstack(triangles)


def flatten_instances(mesh: Mesh, transforms: FloatArray) -> Mesh:
    """Return one mesh with a copy of `mesh` for each of `transforms`."""
    count, axes = len(transforms), transforms[:, :, :3].mT
    check_triangle_count(count * len(mesh.triangles))
    # The cofactor matrix transforms normals, even if the transform is singular.
    cofactors = np.cross(np.roll(axes, -1, axis=1), np.roll(axes, -2, axis=1))
    cofactors[np.linalg.det(axes) < 0] *= -1
    normals = (mesh.normals @ cofactors).reshape(-1, 3)
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    is_degenerate = lengths == 0
    normals[is_degenerate], lengths[is_degenerate] = (0, 1, 0), 1
    return Mesh(
        transform_vertices(mesh, transforms).reshape(-1, 3),
        _flatten_triangles(mesh, transforms),
        normals / lengths[:, None],
        np.tile(mesh.uvs, (count, 1)),
        None if mesh.vertex_colors is None else np.tile(mesh.vertex_colors, (count, 1)),
    )


def compute_vertex_colors(
    mesh: Mesh, material_indices: Int32Array, materials: Sequence[ResolvedMaterial]
) -> tuple[ByteArray, IntArray]:
    """Bake materials into colours, for the formats without textures.

    Returns the RGBA colours (m, v, 4) of `mesh` in each distinct material, and the row of each of
    `material_indices`.
    """
    distinct_indices, rows = np.unique(material_indices, return_inverse=True)
    colors = np.empty((len(distinct_indices), len(mesh.vertices), 4), np.uint8)
    for row, index in zip(colors, distinct_indices, strict=True):
        material = materials[index]
        row.view(np.uint32)[:] = np.frombuffer(bytes(material.color), np.uint32)  # a fast fill
        if mesh.vertex_colors is not None:
            row[:, :3] = mesh.vertex_colors
        if material.texture is not None:
            row[:, :3] = row[:, :3] * _sample_texture(material.texture, mesh.uvs)
        if any(material.emission[:3]):
            row[:, :3] = np.minimum(row[:, :3] + np.array(material.emission[:3]), 255)
    return colors, rows


def _sample_texture(texture: ByteArray, uvs: FloatArray) -> FloatArray:
    """Return the RGB factors (v, 3), from 0 to 1, of a blurred `texture` at `uvs`."""
    blurred = Image.fromarray(texture).resize(_SAMPLED_TEXTURE_SIZE, Image.Resampling.BOX)
    texels = np.asarray(blurred)[::-1, :, :3]  # v points up
    wrapped = np.where(uvs == 1, 1 - 1e-9, uvs % 1)  # the tip of a leaf does not wrap to its base
    columns, rows = ((wrapped * _SAMPLED_TEXTURE_SIZE).astype(int) % _SAMPLED_TEXTURE_SIZE).T
    return np.asarray(texels[rows, columns] / 255)


def _split_by_material(mesh: Mesh, materials: IntArray) -> Iterator[Instances]:
    """Yield the triangles of each material as a solid."""
    used_materials = np.flatnonzero(np.bincount(materials)).tolist()
    for material in used_materials:
        part = mesh if len(used_materials) == 1 else _select_triangles(mesh, materials == material)
        colors = np.full(1, material, np.int32)
        yield Instances(part, np.eye(3, 4)[None], colors, colors, is_solid=True)


def _select_triangles(mesh: Mesh, mask: BoolArray) -> Mesh:
    """Return the triangles at `mask`, with only the vertices that they use."""
    triangles = mesh.triangles.compress(mask, axis=0)
    is_used = np.bincount(triangles.ravel(), minlength=len(mesh.vertices)) > 0
    new_indices = np.cumsum(is_used, dtype=np.int32) - 1
    vertices, normals, uvs = (
        array.compress(is_used, axis=0) for array in (mesh.vertices, mesh.normals, mesh.uvs)
    )
    return Mesh(vertices, new_indices[triangles], normals, uvs)
