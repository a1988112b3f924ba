"""The palette and the background that an L-system takes from a picture."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray
from prodsys.evolution.targets.image import Image

_MAX_COLOR_COUNT = 8
_MAX_SAMPLE_COUNT = 1500
_MIN_COLOR_DISTANCE = 36  # in RGB levels; closer clusters are merged
_MIN_COLOR_FRACTION = 0.012
_MAX_THIN_INTERIOR_FRACTION = 0.1  # a colour with fewer interior pixels occurs only in thin lines
_MAX_TINT_FRACTION = 0.95  # of another colour's difference from the background
_WHITE, _NEARLY_BLACK = (255, 255, 255), (24, 24, 24)
_NEARLY_WHITE_LEVEL = 224


def extract_palette(images: Sequence[Image]) -> ByteArray:
    """Return the main foreground colours, most frequent first; shape (colours, 3).

    They are the medians of an average-linkage clustering in RGB.
    """
    colors = np.concatenate([image.foreground_colors[image.mask] for image in images])
    is_interior = np.concatenate(
        [ndimage.minimum_filter(image.mask, 5)[image.mask] for image in images]
    )

    # Cluster an evenly spaced sample, and keep the largest clusters.
    stride = math.ceil(len(colors) / _MAX_SAMPLE_COUNT)
    colors, is_interior = colors[::stride].astype(float), is_interior[::stride]
    labels = np.zeros(len(colors), np.int64)
    if np.ptp(colors, axis=0).max() > 0:
        labels = fcluster(linkage(colors, "average"), _MIN_COLOR_DISTANCE, "distance")
    counts = np.bincount(labels)
    largest = np.argsort(-counts, kind="stable")[:_MAX_COLOR_COUNT]
    largest = largest[counts[largest] >= min(_MIN_COLOR_FRACTION * len(colors), counts.max())]
    palette = np.array([np.median(colors[labels == label], axis=0) for label in largest])

    # Drop each colour that is close to a more frequent one.
    distances = np.linalg.norm(palette[:, None] - palette, axis=2)
    is_redundant = np.tril(distances < _MIN_COLOR_DISTANCE, -1).any(axis=1)
    if background := images[0].background:
        # Antialiasing gives thin lines paler shades of their colour, which are not in the palette.
        interior_fractions = np.array([is_interior[labels == label].mean() for label in largest])
        is_thin = interior_fractions < _MAX_THIN_INTERIOR_FRACTION
        is_redundant |= is_thin & _find_tints(palette - background)
    kept = palette[:1] if is_redundant.all() else palette[~is_redundant]
    return kept.astype(np.uint8)


def choose_background(image: Image, foreground: ByteArray) -> tuple[int, ...]:
    """Return the picture's background; for a cut-out, white unless `foreground` is nearly white."""
    return image.background or (_NEARLY_BLACK if foreground.min() > _NEARLY_WHITE_LEVEL else _WHITE)


def _find_tints(contrasts: FloatArray) -> BoolArray:
    """Return which differences from the background are a fraction of another one."""
    # `fractions[i, j]` is the coefficient of the projection of contrast i onto contrast j.
    fractions = contrasts @ contrasts.T / (np.square(contrasts).sum(axis=1) + 1e-9)
    residuals = np.linalg.norm(contrasts[:, None] - fractions[..., None] * contrasts, axis=2)
    is_collinear = residuals < _MIN_COLOR_DISTANCE / 2
    is_tint = is_collinear & (fractions > 0) & (fractions < _MAX_TINT_FRACTION)
    return np.asarray(is_tint.any(axis=1))
