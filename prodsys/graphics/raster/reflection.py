"""The local reflection model of the rasterizer: Blinn-Phong with sky light and translucency.

It is not physically based. Its coefficients are chosen for the look of plants.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner
from prodsys.graphics.materials import ResolvedMaterial, decode_color
from prodsys.graphics.raster.shadow_maps import LightMaps
from prodsys.graphics.vectors import (
    Vector,
    add_scaled,
    dot,
    get_row,
    multiply,
    normalize,
    scale_vector,
)

# The columns of the table of materials; the emission takes three.
ALPHA, SHININESS, SPECULAR, TRANSLUCENCY, IS_SHEET, EMISSION = range(6)

# Wrap lighting: an offset of the cosine, which softens the terminator.
_SKY_WRAP = 0.2
_LIGHT_WRAP = 0.15

_MIN_SKY_WEIGHT = 1e-3  # of a sky sample behind the surface; keeps the sum of weights above 0
_SKY_GRADIENT = 0.25  # the sky loses this fraction of its radiance at the horizon, and twice below
_MIN_SCATTERED = 0.1  # the fraction of the scattered light that reaches a fully occluded surface
_TINT_OFFSET = (-0.5, -0.5, -0.5)  # with `_TINT_GAIN`, saturates the light that passes a leaf
_TINT_GAIN = 0.9

# A Schlick-like Fresnel term for the reflection of the sky.
_BASE_REFLECTANCE = 0.06
_GRAZING_REFLECTANCE = 0.6

_HIGHLIGHT_GAIN = 0.054
_MAX_LOBE_EXPONENT = 8  # beyond it, a highlight is too dim to see
_SHOULDER = 0.8  # the radiance at which the tone curve stops being linear


class Environment(NamedTuple):
    """The light that has no direction of its own, in linear RGB."""

    ambient: Vector  # never occluded
    sky: Vector
    bounce: Vector  # reflected by the ground
    scattered: Vector  # passed between neighbouring surfaces, so it takes their colour
    sheen: float  # strength of the sky's reflection, and of the tint of transmitted light
    ground_normal: Vector
    ground_offset: float  # the height of a point p is ``dot(ground_normal, p) + ground_offset``
    is_lit: bool


class SurfacePoint(NamedTuple):
    """A point to be shaded, with directions in the coordinates of the camera's buffer."""

    material: int  # a row of the table of `tabulate_materials`
    color: Vector  # sRGB, from 0 to 1
    normal: Vector
    to_eye: Vector


def tabulate_materials(materials: Sequence[ResolvedMaterial]) -> FloatArray:
    """Return a row for each of `materials`, with the columns from `ALPHA` to `EMISSION`."""
    table = np.empty((len(materials), EMISSION + 3))
    for row, material in zip(table, materials, strict=True):
        # The rasterizers have already applied the opacity.
        row[ALPHA] = min(material.color[3] / 255 / max(material.opacity, 1e-9), 1)
        row[SHININESS] = 24 * 256 ** (0.5 - material.roughness)  # from 384 down to 1.5
        row[SPECULAR], row[TRANSLUCENCY] = material.specular, material.translucency
        row[IS_SHEET], row[EMISSION:] = not material.is_solid, decode_color(material.emission)
    return table


@inner
def shade_surface(
    surface: SurfacePoint,
    materials: FloatArray,
    lights: LightMaps,
    visibilities: FloatArray,
    environment: Environment,
) -> Vector:
    """Return the sRGB colour of `surface`, given the `visibilities` (n,) of `sample_shadows`."""
    material, color, normal, to_eye = surface
    is_sheet, translucency = materials[material, IS_SHEET] > 0, materials[material, TRANSLUCENCY]
    specular, shininess = materials[material, SPECULAR], materials[material, SHININESS]
    albedo = multiply(color, color)  # linear, by a gamma of 2
    hue = scale_vector(albedo, 1 / (max(max(albedo[0], albedo[1]), albedo[2]) + 1e-6))

    sky_visibility = _compute_sky_visibility(lights, visibilities, normal, is_sheet)
    skylight, irradiance = _compute_indirect_light(environment, sky_visibility, normal, hue)
    grazing = (1 - min(abs(dot(normal, to_eye)), 1.0)) ** 4
    fresnel = _BASE_REFLECTANCE + _GRAZING_REFLECTANCE * grazing
    highlight = scale_vector(skylight, environment.sheen * specular * fresnel)

    # Each light adds diffuse reflection, diffuse transmission and a spherical Gaussian highlight.
    tint = add_scaled((1.0, 1.0, 1.0), environment.sheen, add_scaled(_TINT_OFFSET, _TINT_GAIN, hue))
    for light in range(len(lights.colors)):
        direction = get_row(lights.directions, light)
        incident = scale_vector(get_row(lights.colors, light), visibilities[light])
        cosine = dot(normal, direction)
        wrapped = cosine if is_sheet else (cosine + _LIGHT_WRAP) / (1 + _LIGHT_WRAP)
        transmitted = multiply(incident, tint)
        irradiance = add_scaled(irradiance, max(wrapped, 0.0), incident)
        irradiance = add_scaled(irradiance, translucency * max(-cosine, 0.0), transmitted)
        exponent = shininess * (1 - dot(normal, normalize(add_scaled(direction, 1.0, to_eye))))
        if wrapped > 0 and exponent < _MAX_LOBE_EXPONENT:
            peak = _HIGHLIGHT_GAIN * specular * math.sqrt(shininess)
            highlight = add_scaled(highlight, peak * math.exp(-exponent), incident)

    red, green, blue = add_scaled(highlight, 1.0, multiply(albedo, irradiance))
    return (
        apply_tone_curve(red, materials[material, EMISSION]),
        apply_tone_curve(green, materials[material, EMISSION + 1]),
        apply_tone_curve(blue, materials[material, EMISSION + 2]),
    )


@inner
def _compute_sky_visibility(
    lights: LightMaps, visibilities: FloatArray, normal: Vector, is_sheet: bool
) -> float:
    """Return the ambient occlusion factor: the cosine-weighted visibility of the sky's samples."""
    total = total_weight = 0.0
    for light in range(len(lights.colors), len(lights.directions)):
        cosine = dot(get_row(lights.directions, light), normal)
        weight = abs(cosine) + _SKY_WRAP if is_sheet else max(cosine + _SKY_WRAP, _MIN_SKY_WEIGHT)
        total += weight * visibilities[light]
        total_weight += weight
    return total / total_weight


@inner
def _compute_indirect_light(
    environment: Environment, sky_visibility: float, normal: Vector, hue: Vector
) -> tuple[Vector, Vector]:
    """Return the irradiance from the sky alone, and that from the whole `environment`."""
    gradient = 1 - _SKY_GRADIENT * (1 + normal[1])  # the y axis points down
    skylight = scale_vector(environment.sky, sky_visibility * gradient)
    facing_ground = (1 - dot(normal, environment.ground_normal)) / 2
    scattering = _MIN_SCATTERED + (1 - _MIN_SCATTERED) * sky_visibility
    irradiance = add_scaled(environment.ambient, 1.0, skylight)
    irradiance = add_scaled(irradiance, sky_visibility * facing_ground, environment.bounce)
    return skylight, add_scaled(irradiance, scattering, multiply(hue, environment.scattered))


@inner
def apply_tone_curve(radiance: float, emission: float) -> float:
    """Compress the highlights, add `emission` and encode with a gamma of 2."""
    if radiance > _SHOULDER:  # a hyperbola that starts with a slope of 1 and approaches 1
        headroom = 1 - _SHOULDER
        radiance = 1 - headroom * headroom / (radiance - _SHOULDER + headroom)
    return math.sqrt(min(radiance + emission, 1.0))
