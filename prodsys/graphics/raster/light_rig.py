"""The lights of a layout with their shadow maps, and their conversion to camera coordinates."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import decode_color
from prodsys.graphics.raster.backdrop import build_ground
from prodsys.graphics.raster.depth_buffer import ORTHOGRAPHIC_LENS, DepthBuffer, build_projection
from prodsys.graphics.raster.ground_shadows import project_shadow
from prodsys.graphics.raster.reflection import Environment
from prodsys.graphics.raster.shadow_maps import LightMaps
from prodsys.graphics.scene import SKY_COLOR, DirectionalLight, build_lights
from prodsys.graphics.vectors import as_vector, compute_perpendicular

# Azimuth and elevation of the samples of the sky, relative to the camera.
_SKY_ANGLES = ((0, 85), (-85, 20), (-25, -10), (20, 40), (75, 5), (140, 40))
_DRAFT_SKY_ANGLES = ((-30, 25),)  # each sample rasterizes the whole scene
_SKY_MAP_SIZE = 160
_SKY_SOFTNESS = 75.0  # the angular diameter of the sky that lights the ground
_AMBIENT_COLOR = np.array([0.1, 0.1, 0.1])
_BOUNCE_FRACTION = 0.22  # of the light that the ground reflects
_SCATTERED_FRACTION = 0.1  # of the direct light
_REALISTIC_AMBIENT = 0.4  # this factor and the next make room for the indirect light
_REALISTIC_SKY = 0.8
_UNSHADOWED_FRACTION = 0.12  # of the irradiance of the ground
_SHADOW_DITHER_PERIOD = 2  # the side of the tiles in which transparency is stratified
_MAX_MAP_SIZE = 1536  # in texels, for a light whose softness is at most 1 degree
_MAX_MAP_SOFTNESS = 16  # a softer light gets no smaller map
_MIN_DRAFT_MAP_SIZE = 256


class LightRig:
    """The lights of a layout. `shadow_maps` must be rasterized before any method is called."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self._is_lit = layout, layout.style.shading != "flat"
        self._ambient = layout.style.sky_factor
        self._lights = build_lights(layout)
        self._light_maps = [
            self._create_map(_build_rotation(light.direction), _choose_map_size(light, layout))
            for light in self._lights
        ]
        self._sky_maps = [
            self._create_map(compute_view_rotation(angles) @ layout.camera.rotation, _SKY_MAP_SIZE)
            for angles in (_DRAFT_SKY_ANGLES if layout.style.samples == 1 else _SKY_ANGLES)
        ]
        skylight = DirectionalLight(np.array([0.0, 1.0, 0.0]), SKY_COLOR, _SKY_SOFTNESS, True)
        self._ground_lights = (skylight, *self._lights)
        self._reverse_maps = [self._create_reverse_map(light) for light in self._ground_lights]
        maps = [*self._light_maps, *self._sky_maps, *self._reverse_maps]
        self.shadow_maps = [shadow_map for shadow_map in maps if shadow_map.depths.size]

    def build_light_maps(self, camera: DepthBuffer) -> LightMaps:
        """Return the lights and the samples of the sky, in the coordinates of `camera`."""
        colors = [light.color for light in self._lights]
        return _pack_maps([*self._light_maps, *self._sky_maps], colors, camera)

    def build_environment(self, camera: DepthBuffer) -> Environment:
        """Return the undirected light and the ground plane, in the coordinates of `camera`."""
        layout, style = self.layout, self.layout.style
        # Plain lines and polygons are diagrams; indirect light is for models with real surfaces.
        is_realistic = bool(layout.statistics.has_instances or style.materials or style.ground)
        ambient, sky, scattered = _AMBIENT_COLOR, SKY_COLOR, np.zeros(3)
        if is_realistic:
            ambient, sky = _REALISTIC_AMBIENT * ambient, _REALISTIC_SKY * sky
            scattered += _SCATTERED_FRACTION * sum(light.color for light in self._lights)
        ground_color = decode_color(style.ground) if style.ground else np.zeros(3)
        ground = build_ground(layout, camera.projection)
        return Environment(
            ambient=as_vector(self._ambient * ambient),
            sky=as_vector(self._ambient * sky),
            bounce=as_vector(_BOUNCE_FRACTION * ground_color * sum(self._ground_irradiances)),
            scattered=as_vector(scattered),
            sheen=float(is_realistic),
            ground_normal=ground.normal,
            ground_offset=ground.offset if layout.shows_ground else 1e300,
            is_lit=self._is_lit,
        )

    def build_ground_shadows(self, camera: DepthBuffer) -> LightMaps:
        """Return the shadows on the ground, with each light's share of its irradiance."""
        shares = self._ground_irradiances / np.maximum(sum(self._ground_irradiances), 1e-9)
        return _pack_maps(self._ground_shadows, (1 - _UNSHADOWED_FRACTION) * shares, camera)

    @cached_property
    def _ground_irradiances(self) -> FloatArray:
        """The irradiance of open ground from the sky, and then from each light."""
        direct = [light.color * max(light.direction[1], 0) for light in self._lights]
        return np.array([self._ambient * SKY_COLOR, *direct])

    @cached_property
    def _ground_shadows(self) -> list[DepthBuffer]:
        """The result of `project_shadow` for the sky, and then for each light."""
        shadows = []
        for index, light in enumerate(self._ground_lights):
            maps = [self._reverse_maps[index]]
            if not maps[0].depths.size:
                shadows.append(maps[0])
                continue
            if index > 0:  # the sky has no map from above
                maps.append(_halve_map(self._light_maps[index - 1]))
            shadows.append(project_shadow(maps, self.layout.ground_height, light.softness))
        return shadows

    def _create_reverse_map(self, light: DirectionalLight) -> DepthBuffer:
        """Allocate a map that looks toward `light`, to find the occluders nearest to the ground."""
        lights_ground = self.layout.shows_ground and light.direction[1] > 1e-3
        side = _choose_map_size(light, self.layout) // 2 if lights_ground else 0
        return self._create_map(_build_rotation(light.direction) * [[1], [1], [-1]], side)

    def _create_map(self, rotation: FloatArray, side: int) -> DepthBuffer:
        """Allocate a shadow map of the bounding sphere. A `side` of 0 stands for no shadows."""
        side = side if self._is_lit else 0
        center, radius = self.layout.bounding_sphere
        origin = rotation @ center + (-radius, radius, -radius)
        projection = build_projection(rotation, origin, max(side, 1) / (2 * radius))
        depths, surfaces = np.zeros((side, side), np.float32), np.empty((0, 0), np.int64)
        return DepthBuffer(projection, ORTHOGRAPHIC_LENS, depths, surfaces, _SHADOW_DITHER_PERIOD)


def _choose_map_size(light: DirectionalLight, layout: Layout) -> int:
    """Return the side of the shadow map of `light`. A smaller map gives a softer shadow."""
    side = _MAX_MAP_SIZE / math.sqrt(min(max(light.softness, 1), _MAX_MAP_SOFTNESS))
    if layout.style.samples == 1:  # a draft resolves no more than its pixels
        image_side = max(layout.viewport.width, layout.viewport.height)
        side = min(side, max(2 * image_side, _MIN_DRAFT_MAP_SIZE))
    return 2 * round(side / 2) if light.has_shadows else 0  # even, for `_halve_map`


def _halve_map(shadow_map: DepthBuffer) -> DepthBuffer:
    return shadow_map._replace(
        projection=shadow_map.projection / 2, depths=shadow_map.depths[::2, ::2] / np.float32(2)
    )


def _build_rotation(backward: FloatArray) -> FloatArray:
    """Return a view rotation (3, 3) whose last row is the unit vector `backward`."""
    right = np.array(compute_perpendicular(as_vector(backward)))
    return np.array([right, np.cross(backward, right), backward])


def _pack_maps(
    maps: Sequence[DepthBuffer], colors: Sequence[FloatArray] | FloatArray, camera: DepthBuffer
) -> LightMaps:
    """Concatenate `maps`, with projections from the buffer coordinates of `camera`."""
    to_world = np.linalg.inv(np.vstack([camera.projection, [0, 0, 0, 1]]))
    projections = np.vstack([shadow_map.projection for shadow_map in maps]) @ to_world
    gradients = projections[2::3, :3]  # of the depth, which grows toward the light
    texel_sizes = 1 / np.linalg.norm(gradients, axis=1)
    sides = np.array([len(shadow_map.depths) for shadow_map in maps], np.int64)
    return LightMaps(
        gradients * texel_sizes[:, None],
        np.array(colors, float).reshape(-1, 3),
        projections,
        texel_sizes,
        sides,
        np.cumsum(sides**2) - sides**2,
        np.concatenate([shadow_map.depths.ravel() for shadow_map in maps]),
    )
