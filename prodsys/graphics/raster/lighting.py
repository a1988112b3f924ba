"""The deferred shading pass: from a supersampled G-buffer and shadow maps to pixels.

As in multisample antialiasing, the samples of a pixel that lie on one surface form a fragment,
which is shaded once. The pixel is the mean of its fragments, weighted by their sample counts.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.raster.depth_buffer import (
    DepthBuffer,
    compute_eye_direction,
    get_albedo,
    get_material,
    get_normal,
    unproject_sample,
)
from prodsys.graphics.raster.pixels import PackedColors, composite_over, round_color
from prodsys.graphics.raster.reflection import (
    ALPHA,
    IS_SHEET,
    Environment,
    SurfacePoint,
    shade_surface,
)
from prodsys.graphics.raster.shadow_maps import LightMaps, sample_shadows
from prodsys.graphics.vectors import FAST_MATH, Vector, add_scaled, dot, normalize, scale_vector

# Two samples of one material lie on one surface if their normals and their depths are this close.
_MIN_NORMAL_COSINE = 0.92
_MAX_DEPTH_PIXELS = 4

_ROW, _COLUMN, _SURFACE = range(3)  # the columns of the array of a pixel's samples


class _Fragment(NamedTuple):
    """The mean of the samples of a pixel that lie on one surface."""

    sample_count: int
    material: int
    position: Vector  # column, row and depth
    normal: Vector
    albedo: Vector  # sRGB, from 0 to 1


@kernel(fastmath=FAST_MATH)
def shade_pixels(
    pixels: PackedColors,
    buffer: DepthBuffer,
    lights: LightMaps,
    environment: Environment,
    materials: FloatArray,
    rows: tuple[int, int],
) -> None:
    """Shade `buffer`, and composite it over the half-open range `rows` of `pixels` (height, width).

    `materials` is the table of `tabulate_materials`.
    """
    buffer, lights, materials = borrow_arrays((buffer, lights, materials))
    _, lens, depths, surfaces, supersampling = buffer
    max_depth_gap = _MAX_DEPTH_PIXELS * supersampling
    samples = np.empty((supersampling * supersampling, 3), np.int64)
    visibilities = np.empty(len(lights.directions))
    for row in range(rows[0], rows[1]):
        for column in range(pixels.shape[1]):
            unshaded_count = _collect_samples(depths, surfaces, supersampling, row, column, samples)
            color_sum, weight_sum, shadow_depth = (0.0, 0.0, 0.0), 0.0, -np.inf
            while unshaded_count:
                fragment = _pop_fragment(samples, unshaded_count, depths, max_depth_gap)
                sample_count, material, (x, y, depth), normal, color = fragment
                unshaded_count -= sample_count
                point = unproject_sample(lens, x, y, depth)

                # Shadows are soft, so fragments at similar depths share the lookups.
                if abs(depth - shadow_depth) > max_depth_gap:
                    shadow_depth = depth
                    is_sheet = materials[material, IS_SHEET] > 0
                    sample_shadows(lights, point, normal, is_sheet, visibilities)
                if environment.is_lit:
                    to_eye = compute_eye_direction(lens, x, y)
                    surface = SurfacePoint(material, color, normal, to_eye)
                    color = shade_surface(surface, materials, lights, visibilities, environment)

                # The ground hides what lies below it, with an edge that is one pixel wide.
                height = dot(environment.ground_normal, point) + environment.ground_offset
                above_ground = min(max(height / supersampling + 0.5, 0.0), 1.0)
                weight = sample_count * materials[material, ALPHA] * above_ground
                color_sum, weight_sum = add_scaled(color_sum, weight, color), weight_sum + weight

            if weight_sum:
                mean_color = round_color(scale_vector(color_sum, 255 / weight_sum))
                coverage = weight_sum / len(samples)
                pixels[row, column] = composite_over(mean_color, coverage, pixels[row, column])


@inner
def _collect_samples(
    depths: Float32Array,
    surfaces: IntArray,
    supersampling: int,
    row: int,
    column: int,
    samples: IntArray,
) -> int:
    """Store the samples of a pixel that hit a surface in `samples`, and return their count."""
    count = 0
    for y in range(row * supersampling, (row + 1) * supersampling):
        for x in range(column * supersampling, (column + 1) * supersampling):
            if depths[np.uint64(y), np.uint64(x)]:  # unsigned indices need no wraparound
                samples[count, _ROW], samples[count, _COLUMN] = y, x
                samples[count, _SURFACE] = surfaces[y, x]
                count += 1
    return count


@inner
def _pop_fragment(
    samples: IntArray, count: int, depths: Float32Array, max_depth_gap: int
) -> _Fragment:
    """Remove from ``samples[:count]`` those on the surface of the first, and return their mean."""
    first_surface, first_depth = samples[0, _SURFACE], depths[samples[0, _ROW], samples[0, _COLUMN]]
    material, first_normal = get_material(first_surface), get_normal(first_surface)
    position = normal = albedo = (0.0, 0.0, 0.0)
    duplicate_count = kept_count = 0
    for index in range(count):
        y, x, surface = samples[index, _ROW], samples[index, _COLUMN], samples[index, _SURFACE]
        is_near = index == 0 or abs(depths[y, x] - first_depth) <= max_depth_gap
        if is_near and surface == first_surface:  # common on a flat face, and needs no unpacking
            duplicate_count += 1
        elif (
            is_near
            and get_material(surface) == material
            and dot(get_normal(surface), first_normal) > _MIN_NORMAL_COSINE
        ):
            normal = add_scaled(normal, 1.0, get_normal(surface))
            albedo = add_scaled(albedo, 1.0, get_albedo(surface))
        else:
            samples[kept_count, _ROW], samples[kept_count, _COLUMN] = y, x
            samples[kept_count, _SURFACE] = surface
            kept_count += 1
            continue
        position = add_scaled(position, 1.0, (x + 0.5, y + 0.5, float(depths[y, x])))

    size = count - kept_count
    normal = normalize(add_scaled(normal, float(duplicate_count), first_normal))
    albedo = add_scaled(albedo, float(duplicate_count), get_albedo(first_surface))
    position, albedo = scale_vector(position, 1 / size), scale_vector(albedo, 1 / (255 * size))
    return _Fragment(size, material, position, normal, albedo)
