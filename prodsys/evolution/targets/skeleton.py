"""The skeleton of a mask, with the measurements that the searches and descriptors take of it."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from prodsys.core.arrays import BoolArray, FloatArray, IntArray


class Skeleton:
    """A mask thinned to a width of one pixel.

    Per-pixel values are in row-major order, as ``array[skeleton.pixels]`` gives them.

    Parameters
    ----------
    mask : ndarray of bool, shape (height, width)
        The foreground, with a margin of background.

    Attributes
    ----------
    pixels : ndarray of bool, shape (height, width)
        The thinned mask.
    """

    def __init__(self, mask: BoolArray) -> None:
        from skimage.morphology import skeletonize

        self._mask = mask
        self.pixels: BoolArray = skeletonize(mask)

    @cached_property
    def radii(self) -> FloatArray:
        """Half the width of the stroke at each pixel."""
        return np.asarray(ndimage.distance_transform_edt(self._mask)[self.pixels] - 0.5)

    @cached_property
    def degrees(self) -> IntArray:
        """The number of 8-connected neighbours of each pixel: 1 at a tip, over 2 at a junction."""
        counts = ndimage.correlate(self.pixels.astype(np.int64), np.ones((3, 3)), mode="constant")
        return np.asarray(counts[self.pixels] - 1)

    @property
    def thin_radius(self) -> float:
        """The radius of the thinner strokes, which have not merged; 0 for an empty mask."""
        return float(np.quantile(self.radii, 0.25)) if len(self.radii) else 0.0
