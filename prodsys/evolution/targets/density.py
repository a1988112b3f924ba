"""The target for a distribution of points."""

import io
import math
import os
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.files import PathLike, read_bytes
from prodsys.core.limits import check_limit
from prodsys.core.systems import System
from prodsys.core.validation import check_real
from prodsys.evolution.targets import pixels
from prodsys.evolution.targets.base import Target, compute_digest
from prodsys.evolution.targets.blur import create_blur_matrix, estimate_blur
from prodsys.graphics.images import open_image

_POINT_COUNT = 250_000
_MAX_BORDER_MASS = 2e-4  # more in the outermost cells shows that the density is cropped
_MAX_CELL_COUNT = 256  # along the longer side
_MIN_SCORING_BLUR = 1.0  # in cells; with less, the score would mostly measure sampling noise
# The penalty for the fraction m of the mass outside the frame is m^exponent + slope * m. For a
# cropped density it must stay below the sampling error, or inexact maps that keep their mass inside
# outscore the true ones.
_OUTSIDE_PENALTY = 4, 0.02  # exponent and slope
_CROPPED_OUTSIDE_PENALTY = 10, 0.0005
_BACKGROUND_QUANTILE = 0.25  # of the border; low, because a cropped density covers part of it
_NEGATIVE_TOLERANCE = 1e-6  # of the maximum; a blur by FFT leaves tiny negative values


class Density(Target):
    """The mass of an attractor in each pixel, to evolve an IFS's maps and weights toward.

    The score is 1 minus the Hellinger distance between the target and the system's histogram,
    both blurred by at least one pixel, on at most 256 pixels a side.

    Parameters
    ----------
    array : array_like of shape (rows, columns), path or PIL.Image.Image
        The mass in any unit, with row 0 on top; a file is a picture or a ``.npy`` array. In a
        picture, mass is proportional to the difference between a pixel's grey level and the
        background's, times its opacity.
    blur : float, optional
        The standard deviation, in pixels, of a Gaussian that has smoothed the density. By default
        it is estimated from the power spectrum.
    dark : bool, optional
        For a picture, whether mass is darker than the background. By default it is if the border
        is mostly light.

    Attributes
    ----------
    array : ndarray of shape (rows, columns)
        The mass, normalized to a total of 1.
    blur : float
        The given or estimated blur.
    original : PIL.Image.Image or None
        The picture in mode RGBA, if one was given.

    Raises
    ------
    ProdsysError
        If the density is not two-dimensional, is zero everywhere, or has a negative or non-finite
        value.
    """

    max_score = 1.0
    min_acceptable_score = 0.7

    def __init__(
        self,
        array: ArrayLike | PathLike | PIL.Image.Image,
        *,
        blur: float | None = None,
        dark: bool | None = None,
    ) -> None:
        self.original = None
        location = str(array) if isinstance(array, str | os.PathLike) else ""
        if location.lower().endswith(".npy"):
            array = read_array(location)
        if isinstance(array, str | os.PathLike | PIL.Image.Image):
            self.original = open_image(array).convert("RGBA")
            array = _measure_picture_mass(self.original, dark)
        elif dark is not None:
            raise ProdsysError("dark applies to a picture, not to an array of masses")
        with prefix_errors(location):
            self.array = _normalize_masses(array)

        # Downsample to cells, and find the blur that the density already has.
        side = max(self.array.shape)
        block_size = math.ceil(side / _MAX_CELL_COUNT)
        self.masses = pixels.sum_blocks(self.array[::-1], block_size)  # cells; row 0 at the bottom
        self.cell_size = block_size / side
        self._explicit_blur = blur = None if blur is None else check_real("blur", blur, 0, side)
        self.blur = estimate_blur(self.masses) * block_size if blur is None else blur
        self.cell_blur = self.blur / block_size
        self.is_cropped = bool(1 - self.masses[1:-1, 1:-1].sum() > _MAX_BORDER_MASS)

        # A histogram gets the whole scoring blur, and the target only the part that it lacks.
        sigma, shape = max(self.cell_blur, _MIN_SCORING_BLUR), self.masses.shape
        self._blur_matrices = [create_blur_matrix(length, sigma, sigma) for length in shape]
        extra_sigma = math.sqrt(sigma**2 - self.cell_blur**2)
        rows, columns = (create_blur_matrix(length, extra_sigma, sigma) for length in shape)
        self._mass_roots = np.sqrt(rows @ self.masses @ columns.T)

    def __call__(self, system: System[Any, Any, Any]) -> float:
        """Return the score of a planar system, from 0 to 1."""
        points = pixels.sample_planar_points(system, _POINT_COUNT) / self.cell_size
        return self.score_histogram(pixels.bin_points(points, self.masses.shape)[0] / _POINT_COUNT)

    def score_histogram(self, masses: NDArray[Any]) -> float:
        """Score an unblurred histogram.

        Parameters
        ----------
        masses : ndarray with the shape of `self.masses`
            The fraction of all points in each cell, with row 0 at the bottom.

        Returns
        -------
        float
            From 0 to 1.
        """
        rows, columns = self._blur_matrices
        total = float(masses.sum())
        roots = np.sqrt(rows @ masses @ columns.T)
        # The squared Hellinger distance is 1 minus the Bhattacharyya coefficient. It compares the
        # mass inside the frame, renormalized; the mass outside is penalized separately.
        bhattacharyya = np.vdot(roots, self._mass_roots) / math.sqrt(total or 1)
        outside = max(1 - total, 0)
        exponent, slope = _CROPPED_OUTSIDE_PENALTY if self.is_cropped else _OUTSIDE_PENALTY
        penalty = outside**exponent + slope * outside
        return 1 - math.sqrt(min(max(1 - bhattacharyya + penalty, 0), 1))

    def compute_fingerprint(self) -> str:
        return compute_digest(self.array.astype(np.float32), self._explicit_blur)

    def picture(self) -> PIL.Image.Image:
        """Return the density as a picture.

        Returns
        -------
        PIL.Image.Image
            The square root of the mass, dark on white, in mode L.
        """
        darkness = np.sqrt(self.array / self.array.max())
        return PIL.Image.fromarray((255 * (1 - darkness)).round().astype(np.uint8))

    def render_system(self, system: System[Any, Any, Any], size: int) -> PIL.Image.Image:
        return pixels.render_in_frame(system, self.array.shape, size)

    def __repr__(self) -> str:
        return f"<Density target of {self.array.shape[1]} x {self.array.shape[0]} pixels>"


def read_array(path: PathLike) -> NDArray[Any]:
    """Return the array in the ``.npy`` file `path`, which must contain no pickled objects."""
    data = read_bytes(path)
    try:
        return np.asarray(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False))
    except ValueError as error:
        raise ProdsysError(f"{path}: the file is not an array of numbers: {error}") from error


def _measure_picture_mass(picture: PIL.Image.Image, dark: bool | None) -> FloatArray:
    """Return each pixel's contrast with the background, in grey levels."""
    grey, alpha = np.asarray(picture.convert("LA"), np.float64).transpose(2, 0, 1)
    opacity = alpha / 255
    if dark is None and opacity.min() == 0:  # a cut-out, whose ink may be of either tone
        dark = bool((grey * opacity).sum() < 128 * opacity.sum())
    if dark is None:
        dark = bool(np.median(pixels.get_border_pixels(grey)) > (grey.min() + grey.max()) / 2)
    levels = (255 - grey if dark else grey) * opacity
    background = np.quantile(pixels.get_border_pixels(levels), _BACKGROUND_QUANTILE)
    return np.asarray(np.maximum(levels - background, 0))


def _normalize_masses(array: ArrayLike) -> FloatArray:
    try:
        values = np.array(array, dtype=np.float64)
    except (TypeError, ValueError):
        raise ProdsysError(
            "a density must be an array of numbers, a path or a Pillow image"
        ) from None
    if values.ndim != 2 or not values.size:
        raise ProdsysError(f"a density must have shape (rows, columns), got {values.shape}")
    check_limit("pixels", values.size, "the density")
    if not np.isfinite(values).all():
        raise ProdsysError("a density must be finite, but it contains NaN or infinity")
    if values.min() < -_NEGATIVE_TOLERANCE * values.max():
        raise ProdsysError(f"a density cannot be negative, but its minimum is {values.min():g}")
    if values.max() == 0:
        raise ProdsysError("the density is blank: its total mass is 0")
    values = values.clip(0) / values.max()
    return np.asarray(values / values.sum())
