"""The characteristic function of a density: its Fourier transform φ(ω) = E[exp(iω·x)].

Coordinates are standardized, so that the density has mean 0 and total variance 1. The target is a
blurred histogram. A Gaussian blur multiplies φ by a Gaussian, so a division removes it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ComplexArray, FloatArray
from prodsys.evolution.ifs.fourier_fit import FrequencyBand
from prodsys.evolution.ifs.maps import LocalFrame
from prodsys.evolution.targets.density import Density

_SAMPLE_COUNT = 1024  # points drawn from the density
_CELL_VARIANCE = 1 / 12  # of a uniform distribution over one cell
_TABLE_RADIUS = 160  # grid nodes on each side of ω = 0

# The highest tabulated frequency is the least of three limits.
_MAX_FREQUENCY = 36.0  # radians per standardized unit
_MAX_BLUR_FREQUENCY = 2.4  # radians per σ of the blur; deblurring amplifies noise 18-fold there
_MAX_CELL_FREQUENCY = 2.5  # radians per cell, below the Nyquist frequency

# A band is a set of frequencies within an ellipse, at which a fit compares φ.
_FREQUENCY_COUNT_BY_CUTOFF = {5: 32, 9: 64, 16: 128, 30: 320}
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_RADIAL_EXPONENT = 0.6  # 0.5 is uniform over the disk; this favours low frequencies
_ISOTROPIC_VARIANCE = 0.25  # added along both axes, which limits the ellipse's elongation
_ISOTROPIC_DEVIATION = 0.87  # about sqrt(0.5 + 0.25): an isotropic density gets the nominal cutoff


class Spectrum:
    """The deblurred characteristic function of a density, and its moments.

    Attributes
    ----------
    bands : list of FrequencyBand
        From coarse to fine.
    frame : LocalFrame
        The origin and the unit of the standardized coordinates, in those of the picture.
    covariance_root : ndarray of shape (2, 2)
        The Cholesky factor of the covariance.
    samples : ndarray of shape (1024, 2)
        Points drawn from the density.
    """

    def __init__(self, target: Density) -> None:
        self._masses = target.masses
        mean, offsets, covariance = _compute_moments(target.masses)
        radius = math.sqrt(covariance.trace())  # cells per standardized unit
        self.frame = LocalFrame(mean * target.cell_size, radius * target.cell_size)
        self.covariance_root = np.linalg.cholesky(covariance / radius**2)
        rng = np.random.default_rng(0)
        self.samples = rng.choice(offsets / radius, _SAMPLE_COUNT, p=target.masses.ravel())

        row_count, column_count = target.masses.shape
        mean_x, mean_y = mean
        self._column_x = (np.arange(column_count) + 0.5 - mean_x) / radius
        self._row_y = (np.arange(row_count) + 0.5 - mean_y) / radius
        self._blur_variance = (target.cell_blur**2 + _CELL_VARIANCE) / radius**2
        blur_limit = _MAX_BLUR_FREQUENCY / math.sqrt(self._blur_variance)
        self._max_frequency = min(_MAX_FREQUENCY, blur_limit, _MAX_CELL_FREQUENCY * radius)

        self._spacing = self._max_frequency / _TABLE_RADIUS
        self._table = self._compute_table()
        self.bands = [
            self._create_band(cutoff, count) for cutoff, count in _FREQUENCY_COUNT_BY_CUTOFF.items()
        ]

    def _compute_table(self) -> NDArray[np.complex64]:
        """Return φ on a square grid of frequencies, divided by the transform of the blur.

        The Fourier kernel is separable, so the transform is a product of three matrices.
        """
        frequencies = np.arange(-_TABLE_RADIUS, _TABLE_RADIUS + 1) * self._spacing
        deblurring = np.exp(self._blur_variance * frequencies**2 / 2)[:, None]
        row_basis = np.exp(1j * np.outer(frequencies, self._row_y)) * deblurring
        column_basis = np.exp(1j * np.outer(frequencies, self._column_x)) * deblurring
        return np.asarray(row_basis @ self._masses @ column_basis.T, np.complex64)

    def _transform_masses(self, frequencies: FloatArray) -> ComplexArray:
        """Return φ of the blurred density at `frequencies`, which has shape (n, 2)."""
        x_frequencies, y_frequencies = frequencies.T
        row_basis = np.exp(1j * np.outer(y_frequencies, self._row_y))
        column_basis = np.exp(1j * np.outer(x_frequencies, self._column_x))
        return np.asarray(((row_basis @ self._masses) * column_basis).sum(axis=1))

    def _create_band(self, cutoff: float, count: int) -> FrequencyBand:
        """Return φ at `count` frequencies, under a Gaussian taper of width `cutoff`."""
        # φ decays most slowly along the density's minor axis, so the cutoff is highest there.
        variances, axes = np.linalg.eigh(self.covariance_root @ self.covariance_root.T)
        variances += _ISOTROPIC_VARIANCE
        axis_cutoffs = cutoff / np.sqrt(variances) * _ISOTROPIC_DEVIATION
        axis_cutoffs = np.minimum(axis_cutoffs, self._max_frequency)
        frequencies = (_sample_spiral(count) * axis_cutoffs) @ axes.T

        taper = np.exp(-(((frequencies @ axes) ** 2 @ variances) / cutoff**2))
        values = self._transform_masses(frequencies) * taper
        expected = values.astype(np.complex64).view(np.float32)  # interleaved real and imaginary

        # `expected` is blurred and the table is not, so the weights blur the fit's prediction.
        blurring = np.exp(-self._blur_variance * (frequencies**2).sum(axis=1) / 2)
        return FrequencyBand(self._table, self._spacing, frequencies, taper * blurring, expected)


def _compute_moments(masses: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean (x, y), each cell centre's offset from it, and the covariance, in cells."""
    y, x = (np.indices(masses.shape) + 0.5).reshape(2, -1)
    mean = np.array([x, y]) @ masses.ravel()
    offsets = np.column_stack([x, y]) - mean
    covariance = (offsets.T * masses.ravel()) @ offsets + _CELL_VARIANCE * np.eye(2)
    return mean, offsets, covariance


def _sample_spiral(count: int) -> FloatArray:
    """Return `count` points of a sunflower (Vogel) spiral in the unit disk; shape (count, 2).

    The angle step is halved, because φ(-ω) is the conjugate of φ(ω) and so adds no information.
    """
    ranks = np.arange(count) + 0.5
    radii = (ranks / count) ** _RADIAL_EXPONENT
    angles = ranks * _GOLDEN_ANGLE / 2
    return np.asarray(np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None])
