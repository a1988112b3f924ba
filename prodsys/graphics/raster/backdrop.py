"""What lies behind the geometry: the sky's gradient, and a ground plane with soft shadows."""

import math
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.layout import Layout
from prodsys.graphics.palettes import BLACK
from prodsys.graphics.raster.depth_buffer import Lens, compute_eye_direction
from prodsys.graphics.raster.ground_shadows import sample_bilinear
from prodsys.graphics.raster.pixels import PackedColors, composite_over, pack_color
from prodsys.graphics.raster.shadow_maps import LightMaps, project_to_map
from prodsys.graphics.vectors import (
    FAST_MATH,
    Vector,
    add_scaled,
    as_vector,
    dot,
    get_row,
    scale_vector,
)

_HORIZON_FRACTION = 0.75  # of the image's height, at which the sky meets a ground

# The ground fades behind the geometry. Both are distances from its centre, in bounding radii.
_FADE_START = 0.7
_FADE_LENGTH = 2.2
_MIN_OPACITY = 1e-3  # below it, the faded ground is not drawn

NO_OCCLUSION = np.empty((0, 0, 3), np.float32)


class Ground(NamedTuple):
    """The appearance of the ground, in the coordinates of the camera's buffer."""

    color: int  # packed
    normal: Vector
    offset: float  # the height of a point p is ``dot(normal, p) + offset``
    center: Vector  # of the geometry
    recession: Vector  # the horizontal direction away from the camera, over the bounding radius


def build_ground(layout: Layout, projection: FloatArray) -> Ground:
    """Return the ground plane of `layout` in the buffer coordinates of `projection`."""
    scale = np.linalg.norm(projection[0, :3])
    center, radius = layout.bounding_sphere
    normal = projection[:, 1] / scale
    return Ground(
        pack_color(layout.style.ground or BLACK),
        as_vector(normal),
        float(-normal @ projection @ [0, layout.ground_height, 0, 1]),
        as_vector(projection @ [*center, 1]),
        as_vector(projection[:, :3] @ layout.camera.heading / (scale * scale * radius)),
    )


def draw_sky(layout: Layout) -> PackedColors:
    """Return the pixels of the background, with the gradient from the style's `sky`."""
    width, height = layout.viewport[:2]
    horizon = height * (_HORIZON_FRACTION if layout.style.ground else 1)
    fractions = np.minimum((np.arange(height)[:, None] + 0.5) / horizon, 1)
    fractions = np.sin(np.pi / 2 * fractions) ** 1.5  # reaches the horizon without a crease
    top, bottom = np.array(layout.style.sky or layout.background), np.array(layout.background)
    for color, other_color in ((top, bottom), (bottom, top)):
        if not color[3]:  # a transparent end has no colour to blend
            color[:3] = other_color[:3]
    rows = (top + fractions * (bottom - top)).round().astype(np.uint8).view("<u4")
    return np.repeat(rows, width, axis=1)


@kernel(fastmath=FAST_MATH)
def draw_ground(
    pixels: PackedColors,
    lens: Lens,
    supersampling: int,
    ground: Ground,
    shadows: LightMaps,
    occlusions: Float32Array,
    rows: tuple[int, int],
) -> None:
    """Composite `rows` of the ground over `pixels`. Where nothing shades it, it has its colour.

    The `colors` of `shadows` are each light's share of the irradiance, and its maps are those of
    `project_shadow`. `occlusions` (height, width, 3), unless empty, is further shadow by pixel.
    """
    _, shares, projections, _, sides, offsets, texels = shadows
    normal = ground.normal
    for row in range(rows[0], rows[1]):
        for column in range(pixels.shape[1]):
            # Intersect the ray through the pixel's centre with the ground plane.
            x, y = (column + 0.5) * supersampling, (row + 0.5) * supersampling
            to_eye = compute_eye_direction(lens, x, y)
            cosine = dot(normal, to_eye)
            if cosine < -1e-9:  # above the horizon
                continue
            height = dot(normal, (x, y, lens.depth)) + ground.offset
            point = add_scaled((x, y, lens.depth), -height / max(cosine, 1e-9), to_eye)

            # The ground fades with the distance behind the geometry.
            recession = dot(add_scaled(point, -1.0, ground.center), ground.recession)
            opacity = math.exp(-((max(recession - _FADE_START, 0.0) / _FADE_LENGTH) ** 2))
            if opacity < _MIN_OPACITY:
                continue

            # Subtract the occluded share of each light.
            light = (1.0, 1.0, 1.0)
            if len(occlusions):
                red, green = occlusions[row, column, 0], occlusions[row, column, 1]
                light = add_scaled(light, -opacity, (red, green, occlusions[row, column, 2]))
            for index in range(len(shares)):
                x, y, _ = project_to_map(projections, index, point)
                occlusion = sample_bilinear(texels, offsets[index], sides[index], x, y)
                light = add_scaled(light, -opacity * min(occlusion, 1.0), get_row(shares, index))
            color = composite_over(ground.color, opacity, pixels[row, column])
            pixels[row, column] = _darken_color(color, light)


@inner
def _darken_color(color: int, light: Vector) -> int:
    """Multiply `color` by the linear `light`. A transparent colour gains opacity instead."""
    factors = (  # encoded with a gamma of 2
        math.sqrt(max(light[0], 0.0)),
        math.sqrt(max(light[1], 0.0)),
        math.sqrt(max(light[2], 0.0)),
    )
    # The shadow is black composited over `color`, whose channels are not premultiplied.
    alpha = 255 - (255 - (color >> 24)) * factors[1]
    factors = scale_vector(factors, (color >> 24) / max(alpha, 1e-9))
    darkened = int(alpha + 0.5) << 24
    for channel in range(3):
        darkened |= int((color >> 8 * channel & 255) * factors[channel] + 0.5) << 8 * channel
    return darkened
