"""The separable spatial filter that downsamples histogram bins to pixels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from prodsys.core.arrays import Float32Array


def _evaluate_cubic(t: Any, b: float, c: float) -> Any:
    """Return the unnormalized Mitchell-Netravali kernel with parameters B and C."""
    near = (12 - 9 * b - 6 * c) * t**3 + (12 * b + 6 * c - 18) * t**2 + 6 - 2 * b
    far = -(b + 6 * c) * t**3 + (6 * b + 30 * c) * t**2 - (12 * b + 48 * c) * t + 8 * b + 24 * c
    return np.where(t < 1, near, far * (t < 2))


def _evaluate_quadratic_spline(t: Any) -> Any:
    return np.where(t < 0.5, 0.75 - t**2, 0.5 * np.maximum(1.5 - t, 0) ** 2)


def _evaluate_windowed_sinc(t: Any, *coefficients: float) -> Any:
    """Return sinc times the cosine-sum window with these coefficients."""
    return np.sinc(t) * sum(c * np.cos(n * np.pi * t) for n, c in enumerate(coefficients))


# The support and the kernel of each shape. From lanczos3 on, flam3 applies a different kernel than
# the name says; this table reproduces flam3.
FILTER_SHAPES: dict[str, tuple[float, Callable[[Any], Any]]] = {
    "gaussian": (1.5, lambda t: np.exp(-2 * t**2)),
    "hermite": (1, lambda t: _evaluate_cubic(t, 0, 0)),
    "box": (0.5, lambda t: 1.0 * (t <= 0.5)),
    "triangle": (1, lambda t: np.maximum(1 - t, 0)),
    "bell": (1.5, _evaluate_quadratic_spline),
    "quadratic": (1.5, _evaluate_quadratic_spline),
    "bspline": (2, lambda t: _evaluate_cubic(t, 1, 0)),
    "lanczos3": (2, lambda t: _evaluate_cubic(t, 1 / 3, 1 / 3)),
    "lanczos2": (1, lambda t: _evaluate_windowed_sinc(t, 0.42, 0.5, 0.08)),
    "mitchell": (2, lambda t: _evaluate_cubic(t, 0, 1 / 2)),
    "blackman": (1, lambda t: _evaluate_windowed_sinc(t, 0.5, 0.5)),
    "catrom": (1, lambda t: _evaluate_windowed_sinc(t, 0.54, 0.46)),
    "hamming": (3, lambda t: np.sinc(t) * np.sinc(t / 3) ** 2 * (t < 3)),
    "hanning": (2, lambda t: np.sinc(t) * np.sinc(t / 2) ** 2 * (t < 2)),
}


def compute_filter_taps(shape: str, radius: float, supersample: int) -> Float32Array:
    """Return the normalized 1D weights of the bins around a pixel; `radius` is in pixels."""
    support, kernel = FILTER_SHAPES[shape]
    width_in_bins = 2 * support * supersample * radius
    tap_count = int(width_in_bins) + 1
    # With the parity of `supersample`, the taps are centered on the pixel.
    tap_count += (tap_count - supersample) % 2
    # The distance of each tap from the center, in the units of the kernel's argument.
    distances = np.abs(2 * np.arange(tap_count) + 1 - tap_count) * support / (width_in_bins or 1)
    taps = kernel(np.minimum(distances, 4 * support))
    taps = taps if taps.sum() > 1e-9 else np.ones(tap_count)  # the kernel is narrower than a bin
    return np.asarray(taps / taps.sum(), dtype=np.float32)


def downsample_bins(bins: Float32Array, taps: Float32Array, supersample: int) -> Float32Array:
    """Convolve `bins` (rows, columns, 4) along both axes in valid mode, stride `supersample`."""
    # Each pass filters the first axis and transposes, so two passes restore the orientation.
    for _ in range(2):
        length = len(bins) - len(taps) + 1
        total = taps[0] * bins[:length:supersample]
        for offset in range(1, len(taps)):
            total += taps[offset] * bins[offset : offset + length : supersample]
        bins = total.swapaxes(0, 1)
    return bins
