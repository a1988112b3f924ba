"""The scene that renderers and exporters share: primitives, materials and lights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, Int32Array, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.limits import check_limit
from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.geometry import Geometry, Instances, Mesh
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import (
    Light,
    Material,
    ResolvedMaterial,
    decode_color,
    resolve_material,
)
from prodsys.graphics.textures import Texture, compute_max_level
from prodsys.graphics.triangulation import triangulate_polygons

_TIP_RADIUS_RATIO = 0.6  # end radius over start radius of a segment without children
_CAMERA_SUN_ANGLES = (-48.0, 36.0)  # azimuth and elevation in camera coordinates
_PLAIN_MATERIAL = Material()

SUN_COLOR = np.array([1.2, 1.06, 0.82])
SKY_COLOR = np.array([0.46, 0.51, 0.62])


class Capsules(NamedTuple):
    """Volumes swept by a sphere whose radius changes linearly along a segment."""

    endpoints: FloatArray  # (2n, 3): capsule k runs from row 2k to row 2k + 1
    radii: FloatArray  # (2n,)
    materials: IntArray  # (n,)


class Polygons(NamedTuple):
    """Triangulated two-sided polygons."""

    vertices: FloatArray  # (v, 3)
    triangles: IntArray  # (m, 3): vertex indices
    polygon_indices: IntArray  # (m,): the polygon of each triangle
    normals: FloatArray  # (p, 3)
    materials: IntArray  # (p,)


class DirectionalLight(NamedTuple):
    """A light at infinity."""

    direction: FloatArray  # (3,): the unit vector toward the light, in world coordinates
    color: FloatArray  # (3,): linear RGB of a white matte surface that faces the light
    softness: float  # angular diameter in degrees
    has_shadows: bool


class Scene(NamedTuple):
    """Geometry with its style resolved. Every material or colour index points into `materials`."""

    capsules: Capsules
    polygons: Polygons
    instances: tuple[Instances, ...]  # with `back_colors` set and `texture` None
    materials: tuple[ResolvedMaterial, ...]  # only those in use
    back_materials: IntArray  # (p,): the material of the back of each polygon
    lights: tuple[DirectionalLight, ...]
    parents: Int32Array  # (n,): the capsule at whose end each capsule starts, or -1


def build_scene(geometry: Geometry, layout: Layout) -> Scene:
    """Resolve the widths, materials and lights of `geometry` in `layout`."""
    return next(iter_scenes([geometry], layout))


def iter_scenes(chunks: Iterable[Geometry], layout: Layout) -> Iterator[Scene]:
    """Yield the scene of each chunk. The `materials` of each extend those of the previous one."""
    table, lights = _MaterialTable(layout), build_lights(layout)
    for chunk in chunks:
        radii = _compute_radii(chunk, layout)
        line_materials = table.add_materials(chunk.colors, is_solid=True)
        capsules = Capsules(chunk.segments.reshape(-1, 3), radii, line_materials)
        triangulation = triangulate_polygons(chunk.vertices, chunk.polygon_starts)
        polygons = Polygons(
            chunk.vertices, *triangulation, table.add_materials(chunk.polygon_colors)
        )
        back_materials = table.add_materials(chunk.polygon_colors, is_back=True)
        instances = tuple(
            table.resolve_instances(group)
            for group in chunk.instances
            if len(group.transforms) and len(group.mesh.triangles)
        )
        materials = tuple(table.materials)
        yield Scene(capsules, polygons, instances, materials, back_materials, lights, chunk.parents)


def build_lights(layout: Layout) -> tuple[DirectionalLight, ...]:
    """Convert the lights of the style to world coordinates. The default sun follows the camera."""
    if layout.style.lights is None and not layout.style.ground:
        direction = compute_view_rotation(_CAMERA_SUN_ANGLES)[2] @ layout.camera.rotation
        return (DirectionalLight(direction, SUN_COLOR, Light.softness, True),)
    x, _, z = layout.camera.heading
    camera_azimuth = float(np.degrees(np.arctan2(-x, -z)))
    lights = []
    for light in [Light()] if layout.style.lights is None else layout.style.lights:
        direction = compute_view_rotation((camera_azimuth + light.azimuth, light.elevation))[2]
        color = decode_color(light.color) if light.color else SUN_COLOR
        lights.append(
            DirectionalLight(direction, light.intensity * color, light.softness, light.shadows)
        )
    return tuple(lights)


class _MaterialTable:
    """The resolved materials that are in use, in order of first use."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._indices: dict[tuple[int, bool, bool, Texture | None], int] = {}
        self._texture_ids: set[int] = set()
        self._texel_count = 0
        self.materials: list[ResolvedMaterial] = []

    def resolve_instances(self, group: Instances) -> Instances:
        """Return `group` with indices into `materials` as its colours."""
        textures, texture_index = self._layout.style.textures or {}, group.texture
        if texture_index is not None and texture_index not in textures:
            raise ProdsysError(
                f"texture {texture_index} is not defined: add a line such as "
                f"`texture {texture_index}: bark`"
            )
        texture = None if texture_index is None else textures[texture_index]
        back_colors = group.colors if group.back_colors is None else group.back_colors
        add_materials = partial(self.add_materials, is_solid=group.is_solid, texture=texture)
        front = add_materials(group.colors)
        back = add_materials(back_colors, is_back=group.back_colors is None)
        return replace(
            group, colors=front.astype(np.int32), back_colors=back.astype(np.int32), texture=None
        )

    def add_materials(
        self,
        colors: Int32Array,
        is_solid: bool = False,
        is_back: bool = False,
        texture: Texture | None = None,
    ) -> IntArray:
        """Add the materials that the colour indices `colors` select, and return their indices."""
        palette = self._layout.line_colors if is_solid else self._layout.fill_colors
        declared, colors = self._layout.style.materials or {}, colors % len(palette)
        lookup = np.zeros(len(palette), np.int64)
        for color in np.flatnonzero(np.bincount(colors)).tolist():
            material = declared.get(color, _PLAIN_MATERIAL)
            back_color = material.back_color if is_back else None
            key = (color, is_solid, back_color is not None, texture)
            if key not in self._indices:
                if back_color or texture:
                    material = material.replace(color=back_color, texture=texture)
                self._indices[key] = len(self.materials)
                self._append_material(resolve_material(material, palette[color], is_solid))
            lookup[color] = self._indices[key]
        return lookup[colors]

    def _append_material(self, material: ResolvedMaterial) -> None:
        self.materials.append(material)
        if material.texture is not None and id(material.texture) not in self._texture_ids:
            self._texture_ids.add(id(material.texture))
            self._texel_count += 4 ** compute_max_level(material.texture)
            check_limit("pixels", self._texel_count, "the set of textures in use")


def _compute_radii(geometry: Geometry, layout: Layout) -> FloatArray:
    """Return the start and end radii (2n,). If widths vary, each tapers to its widest child."""
    start_radii = np.abs(geometry.widths, dtype=float) * (layout.width_unit / 2)
    end_radii = start_radii
    if not layout.statistics.has_uniform_width:
        child_radii = np.zeros(len(start_radii) + 1)  # the extra element absorbs the parent -1
        np.maximum.at(child_radii, geometry.parents, start_radii)
        end_radii = np.where(
            child_radii[:-1] > 0,
            np.minimum(start_radii, child_radii[:-1]),
            _TIP_RADIUS_RATIO * start_radii,
        )
    return np.stack([start_radii, end_radii], axis=1).ravel()


def convert_polygons(scene: Scene) -> list[Instances]:
    """Return the polygons of `scene` as meshes, one for each material."""
    polygons, groups = scene.polygons, []
    triangle_materials = polygons.materials[polygons.polygon_indices]
    order = np.argsort(triangle_materials, kind="stable")
    boundaries = np.flatnonzero(np.diff(triangle_materials[order])) + 1
    for selection in np.split(order, boundaries) if len(order) else ():
        corners = polygons.triangles[selection].ravel()
        used, triangles = np.unique(corners, return_inverse=True)
        owners = np.empty(len(used), np.int64)  # the polygon of each vertex
        owners[triangles] = np.repeat(polygons.polygon_indices[selection], 3)
        vertices, normals = polygons.vertices[used], polygons.normals[owners]
        front, back = polygons.materials[owners[:1]], scene.back_materials[owners[:1]]
        has_texture = scene.materials[front[0]].texture is not None
        uvs = _compute_uvs(vertices, normals, owners) if has_texture else np.zeros((len(used), 2))
        mesh = Mesh(vertices, triangles.reshape(-1, 3).astype(np.int32), normals, uvs)
        transforms = np.eye(3, 4)[None]
        groups.append(Instances(mesh, transforms, front.astype(np.int32), back.astype(np.int32)))
    return groups


def _compute_uvs(vertices: FloatArray, normals: FloatArray, owners: IntArray) -> FloatArray:
    """Return UVs that fit each polygon, with v from its first vertex toward its centroid."""
    _, starts, counts = np.unique(owners, return_index=True, return_counts=True)
    centroids = np.add.reduceat(vertices, starts) / counts[:, None]
    v_axes = np.repeat(centroids - vertices[starts], counts, axis=0)
    uvs = np.einsum("aij,ij->ia", np.array([np.cross(v_axes, normals), v_axes]), vertices)
    uvs -= np.repeat(np.minimum.reduceat(uvs, starts), counts, axis=0)
    extents = np.repeat(np.maximum.reduceat(uvs, starts), counts, axis=0)
    return np.ascontiguousarray(uvs / np.maximum(extents, 1e-300))
