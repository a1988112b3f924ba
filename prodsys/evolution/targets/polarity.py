"""Foreground polarity: which class of a thresholded picture is the shape, from its layout alone.

The class that covers the picture's border is normally the background. Three layouts differ:

- A bold glyph in a tight crop covers much of the border. Its gaps are the parts of its bounding
  box that it leaves empty.
- A carpet, such as Sierpinski's, covers all of the border, and has many holes of different sizes.
- A light page lies inside a thin dark border, and the shape is on the page.
"""

import numpy as np
from scipy import ndimage

from prodsys.core.arrays import BoolArray, IntArray
from prodsys.evolution.targets.pixels import find_bounding_box, get_border_pixels

_NEARLY_ALL = 0.99

# A picture whose border has both classes is ambiguous while the dark fraction is this near a half.
_AMBIGUOUS_MARGIN = 0.25
_CONTRADICTED_MARGIN = 0.4  # if the corners disagree with the rest of the border
_MAX_DARK_FRACTION = 0.6  # of an ambiguous picture; above a half, since most shapes are dark

# A bold glyph. The fractions are of the frame, unless stated.
_GLYPH_BORDER_RANGE = 0.25, 0.97  # the fraction of the border that it covers
_GLYPH_AREA_RANGE = 0.3, 0.93
_MIN_GLYPH_BOX_FRACTION = 0.7  # a crop to its advance width leaves the side bearings empty
_MAX_GAP_COUNT = 8
_MIN_GAP_FRACTION = 0.005  # of the area of all gaps; a smaller gap is noise
_MIN_LARGE_GAP_TOTAL = 0.97  # of the area of all gaps

# A background that resembles a glyph, and whose gaps are the shape.
_MIN_BACKGROUND_FRACTION = 0.68
_MAX_SMALL_BOX_FRACTION = 0.4
_MIN_LARGE_BOX_FRACTION = 0.8
_MIN_ENCLOSING_FRACTION = 0.9  # of the border of its own bounding box

# A page
_MIN_PAGE_FRACTION = 0.85  # of the frame
_MAX_MARKED_EDGE_FRACTION = 0.02  # of the page's border
_PAGE_INSET_DIVISOR = 200  # of the shorter side; the inset skips the border's antialiased edge

# The holes of a carpet
_HOLE_AREA_RANGE = 0.2, 0.75  # of the frame
_MAX_CARPET_MARGIN = 0.04  # of the side, between each edge and the nearest hole
_MIN_HOLE_COUNT = 20
_MIN_HOLE_SIZE_RATIO = 30  # of the largest hole to the median
_MAX_HOLE_FRACTION = 0.45  # of the largest hole, in the area of all


def is_foreground_dark(dark_mask: BoolArray) -> bool:
    """Return whether the dark class is the foreground.

    The background normally covers the border. In a tight crop both classes reach the border, and
    the foreground is a bold glyph if there is one, otherwise the minority class.
    """
    dark_fill, light_fill = _measure_glyph_fill(dark_mask), _measure_glyph_fill(~dark_mask)
    if dark_fill or light_fill:
        return dark_fill >= light_fill

    # If neither class clearly holds the border, decide by area.
    border_fraction = get_border_pixels(dark_mask).mean()
    corners = dark_mask[np.ix_([0, -1], [0, -1])]
    corners_agree = (corners == (border_fraction > 0.5)).all()
    if abs(border_fraction - 0.5) < (_AMBIGUOUS_MARGIN if corners_agree else _CONTRADICTED_MARGIN):
        return bool(dark_mask.mean() < _MAX_DARK_FRACTION)

    # The class on the border is the background, unless the other class is the holes of a carpet.
    if border_fraction > 0.5:
        return _are_carpet_holes(~dark_mask)
    return not _are_carpet_holes(dark_mask)


def find_page_in_border(dark_mask: BoolArray) -> tuple[slice, ...] | None:
    """Return the slices of a light, marked page inside a thin dark border, as in a screenshot."""
    if get_border_pixels(dark_mask).mean() < _NEARLY_ALL or dark_mask.all():
        return None
    inset = 1 + min(dark_mask.shape) // _PAGE_INSET_DIVISOR
    page = tuple(
        slice(span.start + inset, span.stop - inset) for span in find_bounding_box(~dark_mask)
    )
    marks = dark_mask[page]
    if marks.size < _MIN_PAGE_FRACTION * dark_mask.size or not marks.any():
        return None
    has_marked_edge = get_border_pixels(marks).mean() > _MAX_MARKED_EDGE_FRACTION
    return None if has_marked_edge or _are_carpet_holes(marks) else page


def _measure_glyph_fill(mask: BoolArray) -> float:
    """Return the fraction of the frame that a bold glyph's bounding box fills, or 0 for no glyph.

    A bold glyph is one component that nearly spans the frame, covers much of the border, and
    leaves a few large gaps in its bounding box.
    """
    covers_border = _is_within(get_border_pixels(mask).mean(), _GLYPH_BORDER_RANGE)
    if not (covers_border and _is_within(mask.mean(), _GLYPH_AREA_RANGE)):
        return 0.0
    glyph = mask[find_bounding_box(mask)]
    fill = glyph.size / mask.size
    is_connected = _measure_components(glyph).max() > _NEARLY_ALL * glyph.sum()
    is_glyph = fill >= _MIN_GLYPH_BOX_FRACTION and is_connected and _has_letter_gaps(glyph, mask)
    return fill if is_glyph else 0.0


def _has_letter_gaps(glyph: BoolArray, mask: BoolArray) -> bool:
    """Return whether the gaps of `glyph`, the cropped `mask`, are counters and apertures.

    Otherwise `mask` is a background, and its gaps are the shape.
    """
    sizes = _measure_components(~glyph)
    large_sizes = sizes[sizes > _MIN_GAP_FRACTION * sizes.sum()]
    has_only_large_gaps = large_sizes.sum() > _MIN_LARGE_GAP_TOTAL * sizes.sum()
    if not (1 <= len(large_sizes) <= _MAX_GAP_COUNT and has_only_large_gaps):
        return False

    # The gaps are the shape if they are one small figure on a full-frame background, if one spans
    # most of the frame, or if `glyph` encloses them.
    box_fraction = _measure_largest_box(~glyph) / mask.size
    is_background = glyph.size == mask.size and mask.mean() > _MIN_BACKGROUND_FRACTION
    is_small_shape = len(large_sizes) == 1 and box_fraction < _MAX_SMALL_BOX_FRACTION
    is_large_shape = box_fraction > _MIN_LARGE_BOX_FRACTION
    is_enclosed = get_border_pixels(glyph).mean() > _MIN_ENCLOSING_FRACTION
    return not ((is_small_shape and is_background) or is_large_shape or is_enclosed)


def _are_carpet_holes(mask: BoolArray) -> bool:
    """Return whether the components are many, of very different sizes, and near every edge."""
    if not _is_within(mask.mean(), _HOLE_AREA_RANGE):
        return False
    spans = zip(find_bounding_box(mask), mask.shape, strict=True)
    if any(max(span.start, side - span.stop) > _MAX_CARPET_MARGIN * side for span, side in spans):
        return False
    sizes = _measure_components(mask)
    spans_scales = sizes.max() > _MIN_HOLE_SIZE_RATIO * np.median(sizes)
    has_dominant_hole = sizes.max() >= _MAX_HOLE_FRACTION * sizes.sum()
    return bool(len(sizes) > _MIN_HOLE_COUNT and spans_scales and not has_dominant_hole)


def _is_within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] < value < bounds[1]


def _measure_components(mask: BoolArray) -> IntArray:
    """Return the pixel count of each 8-connected component."""
    return np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:]


def _measure_largest_box(mask: BoolArray) -> int:
    """Return the area of the largest bounding box among the 8-connected components."""
    boxes = ndimage.find_objects(ndimage.label(mask, np.ones((3, 3)))[0])
    return max((mask[box].size for box in boxes), default=0)
