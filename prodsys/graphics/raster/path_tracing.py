"""Path tracing of a `Scene` with Mitsuba 3, in the framing and backdrop of the rasterizer.

The geometry and the ground are traced as two layers. The ground's layer only supplies shadows, so
that the ground can fade or be transparent, and can be traced at half the resolution.
"""

import importlib
import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.graphics.export.mitsuba import (
    SceneConverter,
    SidedMesh,
    build_environment_map,
    describe_sensor,
)
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.layout import Layout
from prodsys.graphics.materials import decode_color
from prodsys.graphics.palettes import BLACK
from prodsys.graphics.raster.backdrop import build_ground, draw_ground, draw_sky
from prodsys.graphics.raster.depth_buffer import build_camera_projection
from prodsys.graphics.raster.pixels import PackedColors
from prodsys.graphics.raster.reflection import apply_tone_curve
from prodsys.graphics.raster.shadow_maps import NO_LIGHTS

_VARIANT = "scalar_rgb"  # needs neither LLVM nor CUDA
_DEFAULT_SAMPLES = 64  # paths per pixel
_PASS_SAMPLES = 16
_MAX_PATH_DEPTH = 8
_MIN_THREADS = 2  # with one, Mitsuba 3.10 deadlocks while it loads a scene
_GROUND_RADIUS = 12.0  # in bounding radii; the ground has faded before that
_GROUND_ALBEDO_FACTOR = 0.45  # sun and sky together are brighter than a white surface appears
_MIN_GROUND_ALBEDO = 0.05  # a black ground would show no shadows

_mitsuba_lock = threading.Lock()


def trace_paths(chunks: Iterable[Geometry], layout: Layout, workers: int) -> PackedColors:
    """Return the path-traced pixels, with shape (height, width)."""
    if layout.style.shading == "flat":
        raise ProdsysError("renderer 'mitsuba' cannot draw shading 'flat'; use renderer 'builtin'")
    with _open_mitsuba(workers) as mitsuba:
        return _trace_layers(mitsuba, chunks, layout)


def _trace_layers(mitsuba: Any, chunks: Iterable[Geometry], layout: Layout) -> PackedColors:
    converter, pixels = SceneConverter(mitsuba, layout), draw_sky(layout)
    meshes = converter.convert_chunks(chunks)
    radiances = build_environment_map(layout)
    emitter = {"type": "envmap", "bitmap": mitsuba.Bitmap(radiances), "visibility": "secondary"}
    ground_color = decode_color(layout.style.ground or BLACK)
    albedo = np.maximum(_GROUND_ALBEDO_FACTOR * ground_color, _MIN_GROUND_ALBEDO)
    samples, size = layout.style.samples or _DEFAULT_SAMPLES, layout.viewport[:2]

    def trace_layer(is_ground: bool, meshes: Iterable[SidedMesh]) -> FloatArray:
        shapes = [converter.create_shape(*mesh, is_visible=not is_ground) for mesh in meshes]
        if layout.shows_ground:
            shapes.append(converter.describe_ground(albedo, _GROUND_RADIUS, is_ground))
        film_size = [(side + 1) // 2 for side in size] if is_ground else size
        description = {f"shape_{index}": shape for index, shape in enumerate(shapes)}
        description |= {"sky": emitter, "sensor": describe_sensor(mitsuba, layout, film_size)}
        return _render_passes(mitsuba, description, 2 * samples if is_ground else samples)

    if layout.shows_ground:
        # Both layers use the same random numbers, so their noise cancels outside the shadows.
        shaded, unshaded = (trace_layer(True, casters)[..., :3] for casters in (meshes, ()))
        _draw_traced_ground(pixels, layout, (unshaded - shaded) / np.maximum(unshaded, 1e-9))
    return _composite_layer(trace_layer(False, meshes), pixels)


@contextmanager
def _open_mitsuba(workers: int) -> Iterator[Any]:
    """Yield Mitsuba's module. Its variant and its thread count are global, and are restored."""
    try:
        mitsuba, drjit = map(importlib.import_module, ("mitsuba", "drjit"))
    except ImportError as error:
        raise ProdsysError(
            "renderer 'mitsuba' needs an extra; in the clone, run: "
            f"pip install '.[mitsuba]' ({error})"
        ) from None
    with _mitsuba_lock:
        previous_variant, previous_count = mitsuba.variant(), drjit.thread_count()
        mitsuba.set_variant(_VARIANT)
        # The frames of an animation come from worker threads, and take turns with the whole pool.
        is_main_thread = threading.current_thread() is threading.main_thread()
        drjit.set_thread_count(max(workers if is_main_thread else previous_count, _MIN_THREADS))
        try:
            yield mitsuba
        finally:
            drjit.set_thread_count(previous_count)
            mitsuba.set_variant(previous_variant or _VARIANT)


def _render_passes(mitsuba: Any, description: dict[str, Any], samples: int) -> FloatArray:
    """Return premultiplied linear RGBA. Passes allow progress reports and Ctrl-C."""
    scene = mitsuba.load_dict({"type": "scene", **description})
    # A fixed block size makes the result independent of the number of threads.
    integrator = mitsuba.load_dict({"type": "path", "max_depth": _MAX_PATH_DEPTH, "block_size": 16})
    pass_count = math.ceil(samples / _PASS_SAMPLES)
    total: Any = 0.0
    with progress.track_task("Tracing paths", pass_count) as advance:
        for seed in range(pass_count):
            image = integrator.render(scene, seed=seed, spp=math.ceil(samples / pass_count))
            total = total + np.nan_to_num(np.array(image))
            advance()
    mean: FloatArray = total / pass_count
    return mean


def _draw_traced_ground(pixels: PackedColors, layout: Layout, occlusions: FloatArray) -> None:
    """Draw the ground with `occlusions` (rows, columns, 3), enlarged to the size of `pixels`."""
    channels = (Image.fromarray(occlusions[..., index].astype(np.float32)) for index in range(3))
    size = layout.viewport[:2]
    enlarged = np.dstack(
        [np.asarray(channel.resize(size, Image.Resampling.BILINEAR)) for channel in channels]
    )
    shadows: Float32Array = enlarged.clip(0, 1)
    projection, lens = build_camera_projection(layout, 1, 0)
    ground = build_ground(layout, projection)
    draw_ground(pixels, lens, 1, ground, NO_LIGHTS, shadows, (0, len(pixels)))


def _composite_layer(layer: FloatArray, backdrop: PackedColors) -> PackedColors:
    """Tone-map the premultiplied linear RGBA `layer`, and composite it over `backdrop`."""
    alpha = layer[..., 3:].clip(0, 1)
    radiances = np.maximum(layer[..., :3] / np.maximum(alpha, 1e-6), 0)
    levels = np.linspace(0, 3, 1024) ** 2  # a lookup table of the scalar tone curve
    colors = np.interp(radiances, levels, [apply_tone_curve(level, 0.0) for level in levels])
    image = Image.fromarray((255 * np.dstack([colors, alpha])).round().astype(np.uint8))
    below = Image.fromarray(backdrop.view(np.uint8).reshape(*backdrop.shape, 4))
    return np.array(Image.alpha_composite(below, image)).view(np.uint32)[..., 0].copy()
