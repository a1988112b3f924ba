"""A mask in the search's frame: centred on the origin, with its longer side 256 units long."""

import math

import numpy as np
from scipy import ndimage

from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.evolution.ifs.grids import MaskGrid
from prodsys.evolution.ifs.maps import LocalFrame
from prodsys.evolution.targets.pixels import (
    choose_block_size,
    find_bounding_box,
    measure_extent,
    sum_blocks,
)

_NORMALIZED_SIDE = 256
_BORDER_WIDTH = 8
_SAMPLE_COUNT = 1024
_COARSE_SIDE = 100
_MEDIUM_PIXEL_COUNT = 6000
_SUPPORT_DIRECTION_COUNT = 16
_CANDIDATES_PER_SAMPLE = 5
_BOUNDARY_SORT_SCALE = 0.2  # a boundary pixel is five times as likely to be a candidate
_INTERIOR_PRIORITY = 0.15  # the factor on an interior candidate's squared distance


class MaskPyramid:
    """A mask at three resolutions, with point samples and shape statistics.

    Attributes
    ----------
    fine, medium, coarse : MaskGrid
        `fine` has the resolution at which the target scores.
    samples : ndarray of shape (n, 2)
        Foreground points; every prefix is spread over the whole shape.
    hull : ndarray of shape (m, 2)
        Up to 16 vertices of the convex hull.
    whitening : ndarray of shape (2, 2)
        The matrix that gives `samples` unit covariance.
    frame : LocalFrame
        The search's frame within the picture's.
    radius : float
        The root mean square distance of `samples` from the origin.
    """

    def __init__(self, mask: BoolArray) -> None:
        extent, block_size = measure_extent(mask), choose_block_size(mask)
        pixels = sum_blocks(mask[::-1], block_size)
        pixel_size = _NORMALIZED_SIDE / extent * block_size
        samples = _sample_farthest_points(pixels)
        center = samples.mean(axis=0)
        self.samples = (samples - center) * pixel_size

        # The downsampling factors of the fine, medium and coarse grids.
        factors = (
            1,
            math.sqrt(pixels.sum() / _MEDIUM_PIXEL_COUNT),
            extent / block_size / _COARSE_SIDE,
        )
        self.fine, self.medium, self.coarse = (
            _create_grid(pixels, math.ceil(factor), center, pixel_size) for factor in factors
        )

        covariance = self.samples.T @ self.samples / len(samples) + np.eye(2)
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        self.radius = math.sqrt(covariance.trace())
        self.hull = find_support_points(self.samples)
        picture_pixel_size = block_size / max(mask.shape)
        self.frame = LocalFrame(center * picture_pixel_size, picture_pixel_size / pixel_size)


def find_support_points(points: FloatArray) -> FloatArray:
    """Return the distinct extremes of `points`, shape (n, 2), in 16 directions."""
    angles = np.linspace(0, 2 * np.pi, _SUPPORT_DIRECTION_COUNT, endpoint=False)
    indices = np.unique((points @ [np.cos(angles), np.sin(angles)]).argmax(axis=0))
    return np.asarray(points[indices])


def _create_grid(mask: BoolArray, factor: int, center: FloatArray, pixel_size: float) -> MaskGrid:
    """Downsample `mask` by `factor` and crop it. `center`, in its pixels, becomes the origin."""
    mask = sum_blocks(mask, factor)
    rows, columns = find_bounding_box(mask)
    mask = np.ascontiguousarray(np.pad(mask[rows, columns], _BORDER_WIDTH))
    nearest = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
    nearest = np.ascontiguousarray(np.moveaxis(nearest, 0, -1), np.int16)
    left, bottom = (center / factor + _BORDER_WIDTH - (columns.start, rows.start)).tolist()
    return MaskGrid(mask, nearest, 1 / (pixel_size * factor), left, bottom)


def _sample_farthest_points(mask: BoolArray) -> FloatArray:
    """Return pixel centres by farthest-point sampling, biased toward the boundary."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(mask)
    on_boundary = ~ndimage.binary_erosion(mask)[rows, columns]
    # Draw a random subset of the pixels as candidates.
    sort_keys = rng.random(len(rows)) * np.where(on_boundary, _BOUNDARY_SORT_SCALE, 1)
    subset = np.argsort(sort_keys)[: _CANDIDATES_PER_SAMPLE * _SAMPLE_COUNT]
    x, y = columns[subset] + 0.5, rows[subset] + 0.5
    priorities = np.where(on_boundary[subset], 1, _INTERIOR_PRIORITY)
    priorities *= rng.uniform(0.3, 1, len(subset))  # so that the samples form no lattice

    # Repeatedly take the candidate with the largest weighted distance from those taken.
    order, distances = [], np.full(len(subset), 1e9)
    for _ in range(min(_SAMPLE_COUNT, len(subset))):
        index = (distances * priorities).argmax()
        order.append(index)
        distances = np.minimum(distances, (x - x[index]) ** 2 + (y - y[index]) ** 2)
    return np.stack([x[order], y[order]], axis=1)
