"""The 3D render pipeline: supersampled depth buffer, shadow maps, then deferred shading."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.core.executors import parallel_map
from prodsys.core.limits import check_limit
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import ResolvedMaterial
from prodsys.graphics.raster.backdrop import NO_OCCLUSION, build_ground, draw_ground, draw_sky
from prodsys.graphics.raster.capsules import rasterize_capsules
from prodsys.graphics.raster.depth_buffer import MAX_MATERIALS, DepthBuffer, build_camera_projection
from prodsys.graphics.raster.instances import InstanceRasterizer
from prodsys.graphics.raster.light_rig import LightRig
from prodsys.graphics.raster.lighting import shade_pixels
from prodsys.graphics.raster.pixels import PackedColors
from prodsys.graphics.raster.polygons import rasterize_polygons
from prodsys.graphics.raster.reflection import tabulate_materials
from prodsys.graphics.raster.texturing import TextureAtlas, build_atlas
from prodsys.graphics.scene import Scene, convert_polygons, iter_scenes
from prodsys.graphics.scene_style import MAX_BUILTIN_SAMPLES

_SUPERSAMPLING = ((240, 5), (300, 4), (2048, 3), (math.inf, 2))  # by the shorter side in pixels
_TRANSPARENCY_SUPERSAMPLING = 4  # at least; stochastic transparency is noisy with fewer samples

# A strip takes 12 bytes per sample and one pass over the geometry, so it grows with the geometry.
_MIN_STRIP_SAMPLES = 8_000_000
_MAX_STRIP_SAMPLES = 80_000_000
_STRIP_SAMPLES_PER_POINT = 32
_BAND_HEIGHT = 64  # pixel rows per shading task


class _PreparedScene(NamedTuple):
    scene: Scene
    rasterizers: list[InstanceRasterizer]
    atlas: TextureAtlas
    is_plain: bool  # orthographic, opaque, untextured and without instances


def render_shaded(chunks: Iterable[Geometry], layout: Layout, workers: int) -> PackedColors:
    """Return the shaded pixels, with shape (height, width).

    A large image is rendered in horizontal strips, which requires all chunks to stay in memory.
    """
    width, height = layout.viewport.width, layout.viewport.height
    supersampling = _choose_supersampling(layout)
    if width * height * supersampling**2 > _MAX_STRIP_SAMPLES:
        segment_count = layout.statistics.segment_count
        check_limit("segments", segment_count, "a large shaded image", "try a smaller size")
    strip_height = _choose_strip_height(layout, supersampling)
    scenes: Iterable[_PreparedScene] = _prepare_scenes(chunks, layout)
    if strip_height < height:
        scenes = list(scenes)

    pixels, rig = draw_sky(layout), LightRig(layout)
    for top, camera in _iter_camera_buffers(layout, supersampling, strip_height):
        strip = pixels[top : top + strip_height]
        buffers = [camera] if top else [camera, *rig.shadow_maps]
        materials: Sequence[ResolvedMaterial] = ()
        for prepared in scenes:
            list(parallel_map(partial(_rasterize_scene, prepared), buffers, workers))
            materials = prepared.scene.materials
        _shade_strip(strip, camera, rig, tabulate_materials(materials), workers)
    return pixels


def _choose_supersampling(layout: Layout) -> int:
    """Return the number of samples along the side of a pixel."""
    side = min(layout.viewport.width, layout.viewport.height)
    factor = next(factor for max_side, factor in _SUPERSAMPLING if side <= max_side)
    if any(material.opacity < 1 for material in (layout.style.materials or {}).values()):
        factor = max(factor, _TRANSPARENCY_SUPERSAMPLING)
    return min(factor, math.isqrt(layout.style.samples or MAX_BUILTIN_SAMPLES))


def _choose_strip_height(layout: Layout, supersampling: int) -> int:
    """Return the number of pixel rows per strip; the last strip may have fewer."""
    point_count = layout.statistics.segment_count + layout.statistics.vertex_count
    max_samples = max(_STRIP_SAMPLES_PER_POINT * point_count, _MIN_STRIP_SAMPLES)
    max_samples = min(max_samples, _MAX_STRIP_SAMPLES)
    max_height = max(max_samples // (layout.viewport.width * supersampling**2), _BAND_HEIGHT)
    strip_count = math.ceil(layout.viewport.height / max_height)
    return math.ceil(layout.viewport.height / strip_count)


def _iter_camera_buffers(
    layout: Layout, supersampling: int, strip_height: int
) -> Iterator[tuple[int, DepthBuffer]]:
    """Yield the first pixel row and the empty buffer of each strip. All share their memory."""
    width, height = layout.viewport.width, layout.viewport.height
    shape = (strip_height * supersampling, width * supersampling)
    depths, surfaces = np.zeros(shape, np.float32), np.empty(shape, np.int64)
    for top in range(0, height, strip_height):
        if top:
            depths.fill(0)
        projection, lens = build_camera_projection(layout, supersampling, top)
        rows = slice((height - top) * supersampling)
        yield top, DepthBuffer(projection, lens, depths[rows], surfaces[rows], supersampling)


def _prepare_scenes(chunks: Iterable[Geometry], layout: Layout) -> Iterator[_PreparedScene]:
    atlas, seeds = build_atlas(()), itertools.count()
    for scene in iter_scenes(chunks, layout):
        if len(scene.materials) > MAX_MATERIALS:
            raise ProdsysError(f"a shaded image must use at most {MAX_MATERIALS:,} colours")
        if len(scene.materials) > len(atlas.colors):
            atlas = build_atlas(scene.materials)
        has_effects = (atlas.offsets >= 0).any() or (atlas.opacities < 1).any()
        is_plain = not (has_effects or layout.camera.is_perspective or scene.instances)
        groups = [] if is_plain else [*convert_polygons(scene), *scene.instances]
        rasterizers = [InstanceRasterizer(group, atlas, next(seeds)) for group in groups]
        yield _PreparedScene(scene, rasterizers, atlas, is_plain)


def _rasterize_scene(prepared: _PreparedScene, buffer: DepthBuffer) -> None:
    scene, rasterizers, atlas, is_plain = prepared
    for rasterizer in rasterizers:
        rasterizer.rasterize(buffer)
    if is_plain and len(scene.polygons.triangles):
        rasterize_polygons(buffer, scene.polygons, scene.back_materials, atlas.colors)
    if len(scene.capsules.materials):
        rasterize_capsules(buffer, scene.capsules, atlas.colors, None if is_plain else atlas)


def _shade_strip(
    pixels: PackedColors, camera: DepthBuffer, rig: LightRig, materials: FloatArray, workers: int
) -> None:
    lights, environment = rig.build_light_maps(camera), rig.build_environment(camera)
    ground = build_ground(rig.layout, camera.projection)
    shadows = rig.build_ground_shadows(camera) if rig.layout.shows_ground else None

    def shade_band(top: int) -> None:
        rows = (top, min(top + _BAND_HEIGHT, len(pixels)))
        if shadows:
            draw_ground(
                pixels, camera.lens, camera.supersampling, ground, shadows, NO_OCCLUSION, rows
            )
        shade_pixels(pixels, camera, lights, environment, materials, rows)

    list(parallel_map(shade_band, range(0, len(pixels), _BAND_HEIGHT), workers))
