"""Kernels that sample and stroke pixel grids. The point ``x + 1j * y`` is in row y, column x."""

import numpy as np

from prodsys.core.arrays import ComplexArray, Float32Array, FloatArray
from prodsys.core.kernels import inner, kernel

# The compass search. A move changes the size of the drawing, its x or its y, in pixels.
_MOVES = ((0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))
_INITIAL_STEP, _MIN_STEP = 2.0, 0.2
_MAX_ITERATIONS = 12
_ROBUST_SCALE = 3  # pixels of protrusion, at which the Geman-McClure loss is half saturated


@inner
def find_pixel(shape: tuple[int, ...], point: complex) -> tuple[int, int]:
    """Return the row and column nearest `point`, clamped so that the next of each exists too."""
    row = max(0.0, min(point.imag, shape[0] - 2.0))
    column = max(0.0, min(point.real, shape[1] - 2.0))
    return int(row + 0.5), int(column + 0.5)


@inner
def interpolate_field(field: Float32Array, point: complex) -> float:
    """Return the bilinear interpolation of `field` at `point`, clamped to the edges."""
    row, column = find_pixel(field.shape, point - (0.5 + 0.5j))
    up = max(0.0, min(point.imag - row, 1.0))
    right = max(0.0, min(point.real - column, 1.0))
    below = field[row, column] * (1 - right) + field[row, column + 1] * right
    above = field[row + 1, column] * (1 - right) + field[row + 1, column + 1] * right
    return float(below * (1 - up) + above * up)


@kernel
def sample_centerlines(
    segments: ComplexArray, widths: Float32Array, shape: tuple[int, ...]
) -> tuple[ComplexArray, Float32Array]:
    """Return one point and the largest width for each pixel that `segments` (n, 2) cross."""
    indices = np.full(shape, -1, np.int32)  # each pixel's index in `points`, or -1
    points, point_widths = np.empty(indices.size, np.complex128), np.empty(indices.size, np.float32)
    count = 0
    for segment in range(len(segments)):
        start, vector = segments[segment, 0], segments[segment, 1] - segments[segment, 0]
        interval_count = int(max(abs(vector.real), abs(vector.imag))) + 1
        for sample in range(interval_count + 1):
            point = start + vector * (sample / interval_count)
            pixel = find_pixel(shape, point)
            if indices[pixel] < 0:
                indices[pixel], point_widths[count] = count, -1
                count += 1
            if widths[segment] > point_widths[indices[pixel]]:
                points[indices[pixel]], point_widths[indices[pixel]] = point, widths[segment]
    return points[:count], point_widths[:count]


@kernel
def stroke_points(
    points: ComplexArray, radii: Float32Array, shape: tuple[int, ...]
) -> Float32Array:
    """Return each pixel's least squared distance to a point in units of its radius, up to 2.

    The pixel that holds a point gets 0, so no line is thinner than a pixel.
    """
    distances = np.full(shape, 2, np.float32)
    for index in range(len(points)):
        point, radius = points[index], max(radii[index], 1e-3)
        bottom, left = find_pixel(shape, point - complex(radius, radius))
        top, right = find_pixel(shape, point + complex(radius, radius))
        inverse = 1 / radius**2
        for row in range(bottom, top + 1):
            for column in range(left, right + 1):
                distance = ((row - point.imag) ** 2 + (column - point.real) ** 2) * inverse
                distances[row, column] = min(distances[row, column], distance)
        distances[find_pixel(shape, point)] = 0
    return distances


@kernel
def refine_registration(
    points: ComplexArray, radii: FloatArray, center: complex, signed_distance: Float32Array
) -> tuple[float, complex]:
    """Return the scale and center at which the discs protrude least, by a compass search.

    Line caps and pruned tips make bounding boxes disagree by a few pixels.
    """
    scale, least_cost, step = 1.0, np.inf, _INITIAL_STEP
    scale_per_pixel = 2 / max(signed_distance.shape)
    for _ in range(_MAX_ITERATIONS):
        previous_cost = least_cost
        for size_change, x_change, y_change in _MOVES:
            trial_scale = scale + size_change * step * scale_per_pixel
            trial_center = center + step * complex(x_change, y_change)
            cost = 0.0
            for index in range(len(points)):
                point = trial_center + trial_scale * points[index]
                protrusion = max(interpolate_field(signed_distance, point) + radii[index], 0)
                cost += protrusion**2 / (protrusion**2 + _ROBUST_SCALE**2)
            if cost < least_cost:
                scale, center, least_cost = trial_scale, trial_center, cost
        if least_cost >= previous_cost:
            step /= 2
            if step < _MIN_STEP:
                break
    return scale, center
