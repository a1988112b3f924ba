"""Liang-Barsky clipping of line segments to a rectangle."""

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.core.kernels import inner, kernel

Window = tuple[float, float, float, float]  # minimum x and y, maximum x and y


@kernel
def clip_segments(segments: FloatArray, window: Window) -> BoolArray:
    """Clip `segments` (n, 2, 2) in place and return the mask of those that intersect `window`."""
    is_visible = np.empty(len(segments), np.bool_)
    for index in range(len(segments)):
        ends = segments[index]
        is_visible[index], ends[0, 0], ends[0, 1], ends[1, 0], ends[1, 1] = clip_segment(
            ends[0, 0], ends[0, 1], ends[1, 0], ends[1, 1], window
        )
    return is_visible


@inner
def clip_segment(
    x0: float, y0: float, x1: float, y1: float, window: Window
) -> tuple[bool, float, float, float, float]:
    """Return whether a segment intersects `window`, and the end points of the intersection."""
    dx, dy = x1 - x0, y1 - y0
    t0, t1 = clip_interval(x0, dx, window[0], window[2], 0.0, 1.0)
    t0, t1 = clip_interval(y0, dy, window[1], window[3], t0, t1)
    return t0 <= t1, x0 + t0 * dx, y0 + t0 * dy, x0 + t1 * dx, y0 + t1 * dy


@inner
def clip_interval(
    start: float, delta: float, low: float, high: float, t0: float, t1: float
) -> tuple[float, float]:
    """Restrict ``[t0, t1]`` to the values of t with ``low <= start + t * delta <= high``."""
    if delta == 0:
        return (t0, t1) if low <= start <= high else (1.0, 0.0)
    t_low, t_high = (low - start) / delta, (high - start) / delta
    return max(t0, min(t_low, t_high)), min(t1, max(t_low, t_high))
