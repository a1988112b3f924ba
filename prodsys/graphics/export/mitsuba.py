"""Conversion of a `Scene` to Mitsuba 3's shapes, BSDFs, environment map and sensor.

Mitsuba computes in single precision, so its scene is scaled to a bounding sphere of radius 1 at the
origin. The `mitsuba` arguments are its module, which only the caller imports.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.graphics.export import surfaces
from prodsys.graphics.geometry import Geometry, Instances, Mesh
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import MIN_OPAQUE_ALPHA, ResolvedMaterial, decode_color
from prodsys.graphics.scene import SKY_COLOR, build_lights, convert_polygons, iter_scenes
from prodsys.graphics.simplification import build_detail_levels

Description = dict[str, Any]
SidedMesh = tuple[Mesh, ResolvedMaterial, ResolvedMaterial]  # with its front and its back

_MIN_SIMPLIFIED_TRIANGLES = 2_000_000
_MAX_CELL_PIXELS = 2.5  # of the grid of a level of detail
_MAP_HEIGHT = 256
_MIN_SOFTNESS = 1.5  # a smaller sun could fall between the texels of the environment map
_NADIR_BRIGHTNESS = 0.5  # of the sky, relative to the zenith
_MAX_ALBEDO = 0.92  # of reflection and transmission together
_MIN_ROUGHNESS = 0.1
_HORIZON_BAND = 0.3  # the sky fades to the nadir's brightness within this sine of the elevation
_GROUND_OFFSET = 1e-4  # keeps the ground below the vertices that are clamped to its height
_EXPOSURE = 1.35  # lights are brighter and albedos lower by this, so that white petals stay white


class SceneConverter:
    """Converts the geometry of one layout."""

    def __init__(self, mitsuba: Any, layout: Layout) -> None:
        self._mitsuba, self._layout = mitsuba, layout
        self._center, self._radius = layout.bounding_sphere

    def convert_chunks(self, chunks: Iterable[Geometry]) -> list[SidedMesh]:
        """Return the geometry as plain meshes, within the `segments` limit."""
        meshes, triangle_count = [], 0
        for scene in iter_scenes(chunks, self._layout):
            tubes = surfaces.tessellate_capsules(scene.capsules, scene.parents, has_seam=True)
            for group in (*tubes, *convert_polygons(scene), *scene.instances):
                mesh = self._select_level(group)
                triangle_count += len(group.transforms) * len(mesh.triangles)
                surfaces.check_triangle_count(triangle_count)
                sides = np.column_stack([group.colors, group.back_colors])  # type: ignore[list-item]
                for front, back in np.unique(sides, axis=0):
                    transforms = group.transforms[(sides == (front, back)).all(axis=1)]
                    flattened = surfaces.flatten_instances(mesh, transforms)
                    meshes.append((flattened, scene.materials[front], scene.materials[back]))
        return meshes

    def _select_level(self, group: Instances) -> Mesh:
        """Return the coarsest level of detail that resolves the largest instance of `group`."""
        mesh = group.mesh
        if surfaces.count_triangles([group]) >= _MIN_SIMPLIFIED_TRIANGLES:
            magnifications = self._layout.camera.compute_magnification(group.transforms[:, :, 3])
            size = (group.compute_sizes() * abs(magnifications)).max() * self._layout.viewport.scale
            for level in build_detail_levels(group.mesh):
                if size <= level.resolution * _MAX_CELL_PIXELS:
                    mesh = level.mesh
        return mesh

    def create_shape(
        self, mesh: Mesh, front: ResolvedMaterial, back: ResolvedMaterial, is_visible: bool
    ) -> Any:
        """Create a `mitsuba.Mesh`. Unless `is_visible`, it only casts shadows and reflects."""
        mitsuba, vertices, triangles = self._mitsuba, mesh.vertices, mesh.triangles
        if self._layout.shows_ground:  # the ground is in another layer, so it hides nothing
            ground_height = self._layout.ground_height
            triangles = triangles[(vertices[:, 1] >= ground_height)[triangles].any(axis=1)]
            if not len(triangles):  # a mesh needs a face, which may be degenerate
                triangles = np.zeros((1, 3), np.int32)
            vertices = np.maximum(vertices, [-np.inf, ground_height, -np.inf])
        properties = mitsuba.Properties()
        properties["bsdf"] = mitsuba.load_dict(self._describe_bsdf(mesh, front, back))
        properties["visibility"] = "all" if is_visible else "secondary"
        if any(front.emission[:3]):
            radiance = {"type": "rgb", "value": decode_color(front.emission).tolist()}
            properties["emitter"] = mitsuba.load_dict({"type": "area", "radiance": radiance})
        shape = mitsuba.Mesh(properties)
        positions = (vertices - self._center) / self._radius
        fields = [field.astype(np.float32) for field in (positions, mesh.normals, mesh.uvs)]
        shape.from_fields(triangles.astype(np.uint32), *fields)
        if mesh.vertex_colors is not None:
            [colors], _ = surfaces.compute_vertex_colors(mesh, np.zeros(1, np.int32), [front])
            albedos = decode_color(colors) / _EXPOSURE
            shape.add_attribute("vertex_color", albedos.astype(np.float32))
        return shape

    def describe_ground(self, albedo: FloatArray, radius: float, is_visible: bool) -> Description:
        """Describe a matte square on the ground plane."""
        height = (self._layout.ground_height - self._center[1]) / self._radius - _GROUND_OFFSET
        matrix = [[radius, 0, 0, 0], [0, 0, 1, height], [0, -radius, 0, 0], [0, 0, 0, 1]]
        return {
            "type": "rectangle",
            "to_world": self._mitsuba.ScalarTransform4f(matrix),
            "bsdf": {"type": "diffuse", "reflectance": {"type": "rgb", "value": albedo.tolist()}},
            "visibility": "all" if is_visible else "secondary",
        }

    def _describe_bsdf(
        self, mesh: Mesh, front: ResolvedMaterial, back: ResolvedMaterial
    ) -> Description:
        """Describe two-sided reflection, blended with diffuse transmission and masked by alpha."""
        # Mitsuba divides the albedo between reflection and transmission, where a material adds.
        gain = 1 + front.translucency
        bsdf: Description = {"type": "twosided"}
        for name, material in (("front", front), ("back", back)):
            bsdf[name] = {
                "type": "principled",
                "base_color": self._describe_albedo(mesh, material, gain),
                "roughness": max(material.roughness, _MIN_ROUGHNESS),
                "specular": min(material.specular * gain / _EXPOSURE, 1.0),
            }
        if front.translucency:
            albedo = self._describe_albedo(mesh, front, gain)
            transmission = {"type": "principledthin", "base_color": albedo, "diff_trans": 2.0}
            bsdf = {"type": "blendbsdf", "weight": 1 - 1 / gain, "a": bsdf, "b": transmission}
        opacity: Any = front.color[3] / 255
        if front.texture is not None and front.has_holes:
            is_opaque = front.texture[..., 3:] >= MIN_OPAQUE_ALPHA
            opacity = self._describe_bitmap(mesh, opacity * is_opaque)
        return bsdf if opacity == 1 else {"type": "mask", "opacity": opacity, "bsdf": bsdf}

    def _describe_albedo(self, mesh: Mesh, material: ResolvedMaterial, gain: float) -> Description:
        """Describe the vertex colours, or else the colour or texture of `material` times `gain`."""
        if mesh.vertex_colors is not None:
            return {"type": "mesh_attribute", "name": "vertex_color"}
        albedo = decode_color(material.color)
        if material.texture is not None:
            albedo = albedo * decode_color(material.texture)
        albedo *= min(gain / _EXPOSURE, _MAX_ALBEDO / max(albedo.max(), 1e-9))
        if material.texture is None:
            return {"type": "rgb", "value": albedo.tolist()}
        return self._describe_bitmap(mesh, albedo)

    def _describe_bitmap(self, mesh: Mesh, values: FloatArray) -> Description:
        """Describe linear `values` (height, width, channels), top row first, as a texture."""
        # A bitmap texture needs at least 2 x 2 texels.
        repeats = (2 if values.shape[0] == 1 else 1, 2 if values.shape[1] == 1 else 1, 1)
        bitmap = self._mitsuba.Bitmap(np.tile(values[::-1], repeats).astype(np.float32))
        wrap_mode = "repeat" if mesh.uvs.min() < 0 or mesh.uvs.max() > 1 else "clamp"
        return {"type": "bitmap", "bitmap": bitmap, "raw": True, "wrap_mode": wrap_mode}


def build_environment_map(layout: Layout) -> Float32Array:
    """Return the sky with a disc for each light.

    The map is in Mitsuba's latitude-longitude layout, with shape (height, 2 * height, 3).
    """
    # The direction and the solid angle of each texel.
    polar_angles = np.linspace(0, np.pi, _MAP_HEIGHT)[:, None]
    azimuths = (np.arange(2 * _MAP_HEIGHT) + 0.5) * (np.pi / _MAP_HEIGHT)
    sines = np.sin(polar_angles)
    heights = np.cos(polar_angles).repeat(len(azimuths), axis=1)
    directions = np.dstack([sines * np.sin(azimuths), heights, -sines * np.cos(azimuths)])
    solid_angles = sines * (4 * np.pi / (sines.sum() * len(azimuths)))

    # A gradient for the sky, and discs whose radiance gives each light its irradiance.
    brightness = (
        np.interp(heights, (-_HORIZON_BAND, _HORIZON_BAND), (_NADIR_BRIGHTNESS, 1))
        * layout.style.sky_factor
    )
    radiances = brightness[..., None] * SKY_COLOR
    for light in build_lights(layout):
        angular_radius = math.radians(max(light.softness, _MIN_SOFTNESS)) / 2
        is_inside = directions @ light.direction >= math.cos(angular_radius)
        radiances[is_inside] += light.color * np.pi / (is_inside * solid_angles).sum()
    return np.asarray(_EXPOSURE * radiances, np.float32)


def describe_sensor(mitsuba: Any, layout: Layout, size: Sequence[int]) -> Description:
    """Describe a sensor that sees the viewport of `layout` on a film of `size`."""
    center, radius = layout.bounding_sphere
    viewport = layout.viewport
    camera = layout.camera
    extent = np.array(viewport[:2]) / viewport.scale
    view_center = np.array([viewport.left, viewport.top]) + extent * (0.5, -0.5)
    # Mitsuba's camera looks along +z, with +x on the left.
    to_world = np.eye(4)
    to_world[:3, :3] = camera.rotation.T * (-1, 1, -1)
    film = {"type": "hdrfilm", "width": size[0], "height": size[1], "pixel_format": "rgba"}
    sensor = {"film": film | {"rfilter": {"type": "box"}}, "sampler": {"type": "multijitter"}}
    if camera.is_perspective:
        to_world[:3, 3] = (camera.position - center) / radius
        # A viewport that is off the optical axis is a lens shift.
        shift = (view_center - (camera.rotation @ camera.target)[:2]) / extent
        lens = {
            "type": "perspective",
            "fov": math.degrees(2 * math.atan(extent[0] / 2 / camera.distance)),
            "principal_point_offset_x": shift[0],
            "principal_point_offset_y": -shift[1],
            "near_clip": 1e-4,
        }
    else:
        # The rays start in front of the geometry and of the ground near it.
        eye = np.array([*view_center, camera.rotation[2] @ center + 20 * radius]) @ camera.rotation
        to_world[:3, 3] = (eye - center) / radius
        to_world[:3, :2] *= extent[0] / 2 / radius
        lens = {"type": "orthographic"}
    return sensor | lens | {"to_world": mitsuba.ScalarTransform4f(to_world.tolist())}
