"""A target picture at the working resolution, with the distance fields that comparisons read."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from prodsys.core.arrays import BoolArray, Float32Array
from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.pixels import find_bounding_box
from prodsys.evolution.targets.skeleton import Skeleton

MAX_SIDE = 512  # pixels
PADDING = 20  # background pixels on every side
_MIN_RIDGE_LEVEL = 0.17  # the intensity of the faintest line
_RIDGE_WINDOW = 7  # pixels
_MIN_RIDGE_RATIO = 1.5  # of a line's intensity to the mean in that window
_MIN_PEAK_FRACTION = 0.3  # of the darkest neighbour; a fainter pixel is the fringe of a line
_SPECK_DISTANCE_DIVISOR = 30  # components within the side divided by this count as one
_MIN_COMPONENT_FRACTION = 0.003  # of the foreground; a smaller isolated component is noise


class Reference:
    """The foreground of a picture: cropped, downsampled and padded, with y up.

    Pixel ``[row, column]`` is centered on the point ``column + 1j * row``.

    Parameters
    ----------
    mask : ndarray of bool, shape (height, width)
        The foreground, with row 0 on top.
    max_side : int
        A longer foreground is downsampled to this many pixels.
    """

    def __init__(self, mask: BoolArray, max_side: int = MAX_SIDE) -> None:
        denoised = _remove_specks(_downsample_mask(mask[::-1], 2 * MAX_SIDE))
        self.mask: BoolArray = np.pad(_downsample_mask(denoised, max_side), PADDING)
        self.size = max(self.mask.shape) - 2 * PADDING

    @cached_property
    def signed_distance(self) -> Float32Array:
        """The distance of each pixel from the foreground's edge, negative inside."""
        inside, outside = map(ndimage.distance_transform_edt, (self.mask, ~self.mask))
        return np.asarray(np.where(self.mask, 0.5 - inside, outside - 0.5), np.float32)

    @cached_property
    def skeleton(self) -> Skeleton:
        """The foreground thinned to a width of one pixel."""
        return Skeleton(self.mask)

    @cached_property
    def line_radius(self) -> float:
        """Half the width of the thinner lines, in pixels."""
        return self.skeleton.thin_radius


_references: WeakKeyDictionary[Image, dict[int, Reference]] = WeakKeyDictionary()


def get_reference(target: Image, max_side: int = MAX_SIDE) -> Reference:
    """Return the cached `Reference` of `target` at one resolution."""
    by_side = _references.setdefault(target, {})
    if max_side not in by_side:
        by_side[max_side] = Reference(_recover_hairlines(target), max_side)
    return by_side[max_side]


def _recover_hairlines(target: Image) -> BoolArray:
    """Return the target's mask plus the faint ridges that connect to it (hysteresis).

    Blur and antialiasing leave a single thin line much lighter than a cluster of lines.
    """
    intensity = target.ink
    is_ridge = intensity > _MIN_RIDGE_LEVEL
    is_ridge &= intensity > _MIN_RIDGE_RATIO * ndimage.uniform_filter(intensity, _RIDGE_WINDOW)
    is_ridge &= intensity > _MIN_PEAK_FRACTION * ndimage.maximum_filter(intensity, 3)
    return np.asarray(
        ndimage.binary_propagation(target.mask, np.ones((3, 3)), target.mask | is_ridge)
    )


def _downsample_mask(mask: BoolArray, max_side: int) -> BoolArray:
    """Crop to the foreground and max-pool to at most `max_side`, which preserves hairlines."""
    mask = mask[find_bounding_box(mask)]
    if (factor := max(mask.shape) / max_side) > 1:
        for axis, length in enumerate(mask.shape):
            starts = np.arange(0, length - 0.5, factor).astype(int)
            mask = np.logical_or.reduceat(mask, starts, axis)
    return mask


def _remove_specks(mask: BoolArray) -> BoolArray:
    """Remove small components that lie far from the rest, as they would change the framing."""
    window = 1 + max(mask.shape) // _SPECK_DISTANCE_DIVISOR
    labels, _ = ndimage.label(ndimage.maximum_filter(mask, window))
    areas = np.bincount(labels[mask], minlength=labels.max() + 1)
    is_kept: BoolArray = areas >= min(_MIN_COMPONENT_FRACTION * areas.sum(), areas.max())
    return np.asarray(mask & is_kept[labels])
