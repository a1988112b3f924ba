"""Ray casting along the centerlines of a picture."""

import numpy as np

from prodsys.core.arrays import ComplexArray, Float32Array
from prodsys.core.kernels import kernel
from prodsys.evolution.lsystems.raster_kernels import interpolate_field

_MAX_SCORE_DROP = 5  # a ray gains 1 for each pixel on a line, and ends this far below its peak
# The search over directions goes from coarse to fine.
_RAY_COUNTS = 30, 5, 5  # in each pass, on either side of the best direction so far
_SPACING_RATIO = 6  # between consecutive passes


@kernel
def cast_rays(points: ComplexArray, tolerance: float, distance: Float32Array) -> ComplexArray:
    """Return the longest vector from each of `points` that stays on the centerlines.

    `distance` holds each pixel's distance from them. A ray's score rises at the pixels that are
    nearer than `tolerance`, and falls at the others.
    """
    vectors = np.zeros(len(points), np.complex128)
    for index in range(len(points)):
        best_score, best_direction, spacing = 0.0, 0.0, np.pi / _RAY_COUNTS[0]
        for ray_count in _RAY_COUNTS:
            center = best_direction
            for ray in range(-ray_count, ray_count + 1):
                direction = center + ray * spacing
                unit = complex(np.cos(direction), np.sin(direction))
                score, peak, length = 0.0, 0.0, 0
                while score > peak - _MAX_SCORE_DROP:
                    length += 1
                    gap = interpolate_field(distance, points[index] + length * unit)
                    score += 1 - (gap / tolerance) ** 2
                    peak = max(peak, score)
                    if score > best_score:
                        best_score, best_direction = score, direction
                        vectors[index] = length * unit
            spacing /= _SPACING_RATIO
    return vectors
