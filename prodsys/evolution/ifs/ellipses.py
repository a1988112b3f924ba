"""The search for the ellipse over which a signed gain image has the largest sum."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel

_STEP_COUNT = 250
_MIN_RADIUS = 0.75  # in pixels; an ellipse always contains a pixel centre
_MAX_RADIUS_FRACTION = 1 / 3  # of the longer side of the image
# The step size is log-normal, and relative to the radii.
_MEDIAN_STEP = 0.3
_STEP_SPREAD = 0.8
_MINOR_STEP_FRACTION = 0.7  # the second radius changes less than the first
_INITIAL_ANGLE_SPREAD = 9  # radians; so wide a normal distribution is uniform on the circle


class _Ellipse(NamedTuple):
    """In pixels. The radius `a` lies along `angle`, and `b` across it."""

    x: float
    y: float
    a: float
    b: float
    angle: float


def find_best_ellipse(
    gains: Float32Array, start_indices: IntArray, rng: Generator
) -> tuple[float, BoolArray]:
    """Return the best sum of `gains` found by hill climbing, and the mask of its ellipse.

    There is one climb from each of `start_indices`, which are flat pixel indices.
    """
    rows, columns = gains.shape
    prefix_sums = np.zeros((rows, columns + 1))
    np.cumsum(gains, axis=1, out=prefix_sums[:, 1:])
    noises = rng.normal(size=(len(start_indices), _STEP_COUNT, 6))
    total, ellipse = max(
        _optimize_ellipse(prefix_sums, index % columns + 0.5, index // columns + 0.5, noise)
        for index, noise in zip(start_indices, noises, strict=True)
    )
    return total, _rasterize_ellipse(ellipse, rows, columns)


def _rasterize_ellipse(ellipse: _Ellipse, rows: int, columns: int) -> BoolArray:
    """Return the pixels whose centres lie in `ellipse` or, if there are none, the nearest."""
    dx, dy = np.arange(columns) + 0.5 - ellipse.x, np.arange(rows)[:, None] + 0.5 - ellipse.y
    cos, sin = math.cos(ellipse.angle), math.sin(ellipse.angle)
    distances = ((dx * cos + dy * sin) / ellipse.a) ** 2 + ((dy * cos - dx * sin) / ellipse.b) ** 2
    return np.asarray(distances <= max(1, distances.min()))


@inner
def _sum_over_ellipse(prefix_sums: FloatArray, ellipse: _Ellipse) -> float:
    """Sum the ellipse's chord in each row, as a difference of two of that row's `prefix_sums`."""
    x, y, a, b, angle = ellipse
    cos, sin, last_column = math.cos(angle), math.sin(angle), prefix_sums.shape[1] - 1
    half_height = math.sqrt((a * sin) ** 2 + (b * cos) ** 2)
    # The midpoints of the horizontal chords lie on the line dx = shear * dy.
    shear, total = (a * a - b * b) * sin * cos / half_height**2, 0.0
    first_row, end_row = int(y - half_height + 0.5), int(y + half_height + 0.5)
    for row in range(max(first_row, 0), min(end_row, len(prefix_sums))):
        dy = row + 0.5 - y
        half_width = a * b / half_height * math.sqrt(max(1 - (dy / half_height) ** 2, 0.0))
        middle = x + shear * dy + 0.5  # with 0.5, `int` rounds to the nearest pixel edge
        total += prefix_sums[row, min(max(int(middle + half_width), 0), last_column)]
        total -= prefix_sums[row, min(max(int(middle - half_width), 0), last_column)]
    return total


@inner
def _perturb_ellipse(ellipse: _Ellipse, normals: FloatArray, max_radius: float) -> _Ellipse:
    """Return a random neighbour of `ellipse`, given six standard `normals`."""
    x, y, a, b, angle = ellipse
    along, across, a_change, b_change, turn, step_noise = normals
    step = _MEDIAN_STEP * math.exp(_STEP_SPREAD * step_noise)
    u, v = along * a * step / 2, across * b * step / 2
    new_a = a * math.exp(a_change * step)
    new_b = b * math.exp(b_change * step * _MINOR_STEP_FRACTION)
    return _Ellipse(
        x + u * math.cos(angle) - v * math.sin(angle),
        y + u * math.sin(angle) + v * math.cos(angle),
        min(max(new_a, _MIN_RADIUS), max_radius),
        min(max(new_b, _MIN_RADIUS), max_radius),
        # An elongated ellipse turns less, as its ends move farther.
        angle + turn * step * min(a, b) / (abs(a - b) + 1),
    )


@kernel(fastmath=True)
def _optimize_ellipse(
    prefix_sums: FloatArray, x: float, y: float, noise: FloatArray
) -> tuple[float, _Ellipse]:
    """Climb from a small ellipse at (x, y); return the best sum and its ellipse.

    `noise`, shape (steps, 6), holds the standard normal samples of each trial.
    """
    max_radius = _MAX_RADIUS_FRACTION * max(prefix_sums.shape)
    best = _Ellipse(x, y, a=2.0, b=1.0, angle=_INITIAL_ANGLE_SPREAD * noise[0, 0])
    best_total = _sum_over_ellipse(prefix_sums, best)
    for normals in noise:
        candidate = _perturb_ellipse(best, normals, max_radius)
        total = _sum_over_ellipse(prefix_sums, candidate)
        if total > best_total:
            best, best_total = candidate, total
    return best_total, best
