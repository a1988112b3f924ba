"""Gaussian blur of a density: applying it, and estimating it from the power spectrum."""

import math

import numpy as np

from prodsys.core.arrays import Float32Array, FloatArray, IntArray

_MIN_SIGMA = 0.01  # cells; avoids a division by zero
_TRUNCATION_SIGMAS = 5
_MIN_SPECTRUM_LENGTH = 8  # wavenumbers
_MIN_FITTED_LENGTH = 6
# Quantization and a truncated kernel leave a noise floor, which the fit must exclude. These
# values are differences of the natural logarithm of the power.
_MIN_FALL_TO_FLOOR = 12  # a spectrum that falls this far has reached the floor
_FLOOR_MARGIN = 3  # above the floor, where the fit ends
_MAX_FITTED_FALL = 22
_MAX_RELATIVE_SIGMA = 1 / 32  # of the side, so that a smooth density is not read as a blurred point


def create_blur_matrix(length: int, sigma: float, stride: float) -> Float32Array:
    """Return the mass-preserving matrix that blurs a line of cells and sums blocks of `stride`."""
    offsets = np.arange(length)[:, None] - np.arange(length)
    matrix = np.exp(-0.5 * (offsets / max(sigma, _MIN_SIGMA)) ** 2)
    matrix *= np.abs(offsets) <= _TRUNCATION_SIGMAS * sigma
    starts = np.arange(0, length, max(round(stride), 1))
    return np.add.reduceat(matrix / matrix.sum(axis=0), starts).astype(np.float32)


def estimate_blur(masses: FloatArray) -> float:
    """Return the standard deviation σ, in cells, of the Gaussian that has smoothed `masses`.

    The power spectrum is fitted as an attractor's power law in ω times the blur's exp(-σ²ω²).
    """
    side = max(masses.shape)
    wavenumbers = np.arange(2, side // 2)
    if len(wavenumbers) < _MIN_SPECTRUM_LENGTH:
        return 0.0
    log_power = np.log(_compute_radial_power(masses, wavenumbers))

    # Exclude the wavenumbers at which the spectrum has reached the noise floor.
    count = len(log_power)
    if log_power[0] - log_power.min() > _MIN_FALL_TO_FLOOR:
        floor = max(log_power.min() + _FLOOR_MARGIN, log_power[0] - _MAX_FITTED_FALL)
        count = max(int(np.argmax(log_power < floor)), _MIN_FITTED_LENGTH)

    # Linear regression: log power = a + b log ω - σ²ω².
    frequencies = 2 * np.pi * wavenumbers[:count] / side
    design = np.c_[np.ones(count), np.log(frequencies), -(frequencies**2)]
    (_, _, variance), *_ = np.linalg.lstsq(design, log_power[:count])
    return min(math.sqrt(max(variance, 0)), _MAX_RELATIVE_SIGMA * side)


def _compute_radial_power(masses: FloatArray, wavenumbers: IntArray) -> FloatArray:
    """Return the median power on the ring of each of `wavenumbers`."""
    side = max(masses.shape)
    # The window tapers the edges, where a cropped density would look sharp.
    rows, columns = (np.sin(np.pi * np.minimum(2 * np.hanning(n), 0.5)) ** 2 for n in masses.shape)
    power = np.abs(np.fft.rfft2(masses * np.outer(rows, columns), (side, side))) ** 2 + 1e-30
    radii = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side
    return np.array([np.median(power[np.abs(radii - radius) <= 0.5]) for radius in wavenumbers])
