"""Shadow maps in one array, and their lookup by percentage-closer filtering."""

import math
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray
from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector, add_scaled, dot, get_row

# Biases that keep a surface from shadowing itself, in texels of a shadow map.
_NORMAL_OFFSET = 1.5  # moves the lookup away from the surface
_DEPTH_BIAS = 3.0
_SLOPE_BIAS = 1.5  # per unit of the tangent of the angle of incidence
_MAX_SLOPE_BIAS = 6.0

_MIN_SQUARED_COSINE = 1e-3  # keeps that tangent finite at grazing incidence
_FADE_DEPTH = np.float32(2)  # the range of depths, in texels, over which an occluder fades in
_TENT_SUM = 4  # of the weights of `_apply_tent_filter`


class LightMaps(NamedTuple):
    """Lights and a square map for each, in the coordinates of the camera's buffer."""

    directions: FloatArray  # (n, 3): toward each light
    colors: FloatArray  # (k, 3): of the first k lights; the others sample the sky
    projections: FloatArray  # (3n, 4): to the column, row and depth of each map
    texel_sizes: FloatArray  # (n,)
    sides: IntArray  # (n,): 0 for a light without shadows
    offsets: IntArray  # (n,): of each map in `texels`
    texels: Float32Array


NO_LIGHTS = LightMaps(
    directions=np.empty((0, 3)),
    colors=np.empty((0, 3)),
    projections=np.empty((0, 4)),
    texel_sizes=np.empty(0),
    sides=np.empty(0, np.int64),
    offsets=np.empty(0, np.int64),
    texels=np.empty(0, np.float32),
)


@inner
def project_to_map(projections: FloatArray, light: int, point: Vector) -> Vector:
    """Return the column, row and depth of `point` in the map of `light`."""
    row = 3 * light
    return (
        dot(get_row(projections, row), point) + projections[row, 3],
        dot(get_row(projections, row + 1), point) + projections[row + 1, 3],
        dot(get_row(projections, row + 2), point) + projections[row + 2, 3],
    )


@inner
def sample_shadows(
    lights: LightMaps, point: Vector, normal: Vector, is_sheet: bool, visibilities: FloatArray
) -> None:
    """Fill `visibilities` (n,) with the fraction of each light that reaches `point`.

    A sheet, such as a leaf, can be lit from either side of its `normal`.
    """
    directions, _, projections, texel_sizes, sides, offsets, texels = lights
    for light in range(len(directions)):
        if not sides[light]:
            visibilities[light] = 1.0
            continue
        cosine = dot(get_row(directions, light), normal)
        lit_side = -1.0 if is_sheet and cosine < 0 else 1.0
        offset_point = add_scaled(point, lit_side * _NORMAL_OFFSET * texel_sizes[light], normal)
        x, y, depth = project_to_map(projections, light, offset_point)

        tangent = math.sqrt(max(1 / max(cosine * cosine, _MIN_SQUARED_COSINE) - 1, 0.0))
        depth += _DEPTH_BIAS + min(_SLOPE_BIAS * tangent, _MAX_SLOPE_BIAS)
        visibilities[light] = _filter_depth_tests(texels, offsets[light], sides[light], x, y, depth)


@inner
def _filter_depth_tests(
    texels: Float32Array, offset: int, side: int, x: float, y: float, depth: float
) -> float:
    """Return the tent-weighted fraction of the texels around (`x`, `y`) that lie behind `depth`.

    The square map of `side` starts at `offset` in `texels`. Depth increases toward the light.
    """
    left, x_phase = _locate_window(x, side)
    top, y_phase = _locate_window(y, side)
    start, reference = offset + top * side + left, np.float32(depth)
    total = _apply_tent_filter(
        _filter_row(texels, start, reference, x_phase),
        _filter_row(texels, start + side, reference, x_phase),
        _filter_row(texels, start + 2 * side, reference, x_phase),
        _filter_row(texels, start + 3 * side, reference, x_phase),
        y_phase,
    )
    return float(total / (_FADE_DEPTH * _TENT_SUM**2))


@inner
def _locate_window(center: float, side: int) -> tuple[int, np.float32]:
    """Return the first of the four texels around `center`, kept inside the map, and the phase."""
    start = min(max(center, 2.0), side - 3.0) - 1.5
    return int(start), np.float32(start - int(start))


@inner
def _filter_row(texels: Float32Array, start: int, depth: np.float32, phase: np.float32) -> Any:
    """Filter the depth tests of four consecutive `texels`."""
    return _apply_tent_filter(
        _test_depth(texels, start, depth),
        _test_depth(texels, start + 1, depth),
        _test_depth(texels, start + 2, depth),
        _test_depth(texels, start + 3, depth),
        phase,
    )


@inner
def _test_depth(texels: Float32Array, index: int, depth: np.float32) -> Any:
    """Return how far texel `index` lies behind `depth`, from 0 to `_FADE_DEPTH`."""
    return min(max(depth - texels[np.uint64(index)], np.float32(0)), _FADE_DEPTH)


@inner
def _apply_tent_filter(a: Any, b: Any, c: Any, d: Any, phase: np.float32) -> Any:
    """Return the sum with the weights ``1 - phase, 2 - phase, 1 + phase, phase``."""
    return a + b + b + c + phase * (c + d - a - b)
