"""Foreground segmentation of drawings, cut-outs, scans and photographs."""

import numpy as np
from PIL import Image
from scipy import ndimage

from prodsys.core.arrays import BoolArray, ByteArray, Float32Array
from prodsys.core.errors import ProdsysError
from prodsys.evolution.targets.illumination import compute_flat_field_contrast
from prodsys.evolution.targets.pixels import get_border_pixels
from prodsys.evolution.targets.polarity import find_page_in_border, is_foreground_dark

MIN_CONTRAST = 0.04  # as a fraction of the range from black to white
BLANK_MESSAGE = "the picture is blank: no shape differs from the background"

# Thresholds on the normalized intensity. JPEG ringing stays below the first.
_DRAWING_THRESHOLD = 0.2
_PHOTOGRAPH_THRESHOLD = 0.4
_FULL_INTENSITY_QUANTILE = 0.9  # of the contrast of the clearly marked pixels

# A foreground pixel has its true colour if its intensity is near the peak in its neighbourhood.
_MIN_UNBLENDED_RATIO = 0.9
_PEAK_WINDOW = 15  # pixels

# An opaque picture within a transparent margin fills its box, and has contrast of its own.
_MIN_OPAQUE_FRACTION = 0.95
_MIN_OPAQUE_RANGE = 64  # grey levels

# A uniform background
_COLOR_TOLERANCE = 12  # levels, in each channel
_MIN_UNIFORM_FRACTION = 0.85  # of its border pixels, within that tolerance
_MAX_CROPPED_BACKGROUND_FRACTION = 0.9  # of the border of a tight crop
_MIN_EDGE_DENSITY = 0.08  # edges per pixel, in fine detail
_MIN_PURE_FRACTION = 0.3  # of such a picture's background that is pure white or pure black


def segment_foreground(picture: Image.Image, dark: bool | None) -> tuple[Float32Array, BoolArray]:
    """Separate the foreground of a picture from its background.

    Parameters
    ----------
    picture : PIL.Image.Image
        In mode L, LA, RGB or RGBA.
    dark : bool or None
        Whether the foreground is darker than the background. None infers it.

    Returns
    -------
    intensity : ndarray of float32, shape (rows, columns)
        The contrast with the background, normalized to [0, 1].
    support : ndarray of bool, shape (rows, columns)
        The pixels whose intensity is above the noise threshold.

    Raises
    ------
    ProdsysError
        If there is no foreground.
    """
    # A cut-out is segmented by its alpha channel.
    if picture.mode.endswith("A"):
        if _is_cutout(picture):
            alpha = np.asarray(picture.getchannel("A"), np.float32) / np.float32(255)
            return _normalize_contrast(alpha, _DRAWING_THRESHOLD)
        picture = _fill_transparent_margin(picture.convert("RGBA"))

    # A provisional threshold at the midrange shows the layout.
    pixels = np.atleast_3d(np.asarray(picture))
    grey = np.asarray(picture.convert("L"))
    if np.ptp(grey) < 255 * MIN_CONTRAST:  # only the hue differs
        grey = pixels[..., np.ptp(pixels, axis=(0, 1)).argmax()]
    dark_mask = grey < (int(grey.min()) + int(grey.max()) + 1) // 2

    # A page inside a dark border is segmented alone.
    if dark is None and (page := find_page_in_border(dark_mask)):
        rows, columns = page
        cropped = picture.crop((columns.start, rows.start, columns.stop, rows.stop))
        intensity, support = np.zeros(grey.shape, np.float32), np.zeros(grey.shape, np.bool_)
        intensity[page], support[page] = segment_foreground(cropped, True)
        return intensity, support

    # Measure the contrast with a uniform background colour, or else with the illumination.
    is_dark = is_foreground_dark(dark_mask) if dark is None else dark
    background = _find_uniform_background(pixels, dark_mask != is_dark)
    if background is None:
        contrast = compute_flat_field_contrast(picture, dark)
        return _normalize_contrast(contrast, _PHOTOGRAPH_THRESHOLD)
    difference = np.maximum(pixels, background) - np.minimum(pixels, background)
    return _normalize_contrast(difference.max(axis=2) / np.float32(255), _DRAWING_THRESHOLD)


def remove_fringe(intensity: Float32Array, support: BoolArray) -> BoolArray:
    """Drop antialiased edge pixels by a local threshold, which preserves hairlines and dots."""
    return np.asarray(support & (2 * intensity >= ndimage.maximum_filter(intensity, 3)))


def extend_foreground_colors(
    colors: ByteArray, intensity: Float32Array, mask: BoolArray
) -> ByteArray:
    """Give each pixel the colour of the nearest foreground pixel that is not blended with paper."""
    is_interior = ndimage.minimum_filter(mask, 5)
    peaks = ndimage.maximum_filter(intensity, _PEAK_WINDOW)
    is_unblended = is_interior | (mask & (intensity >= _MIN_UNBLENDED_RATIO * peaks))
    nearest = ndimage.distance_transform_edt(
        ~is_unblended, return_distances=False, return_indices=True
    )
    return np.asarray(colors[tuple(nearest)])


def _normalize_contrast(contrast: Float32Array, threshold: float) -> tuple[Float32Array, BoolArray]:
    """Scale `contrast` so that typical foreground is 1, and threshold it."""
    peak = float(contrast.max())
    if peak < MIN_CONTRAST:
        raise ProdsysError(BLANK_MESSAGE)
    full_contrast = np.quantile(contrast[contrast > peak / 3], _FULL_INTENSITY_QUANTILE)
    intensity = np.clip(contrast / full_contrast, 0, 1)
    return intensity, intensity >= threshold


def _is_cutout(picture: Image.Image) -> bool:
    """Return whether alpha defines the shape, rather than a margin around an opaque picture."""
    alpha_channel = picture.getchannel("A")
    alpha = np.asarray(alpha_channel)
    # Alpha with so little contrast defines no shape. A fully transparent picture counts as a
    # cut-out, so that it is reported as blank.
    if 2 * int(alpha.min()) >= alpha.max():
        return not alpha.any()
    content = picture.crop(alpha_channel.getbbox())
    is_opaque = np.asarray(content.getchannel("A")) > alpha.max() // 2
    grey_range = np.ptp(np.asarray(content.convert("L"))[is_opaque])
    return bool(is_opaque.mean() < _MIN_OPAQUE_FRACTION or grey_range < _MIN_OPAQUE_RANGE)


def _fill_transparent_margin(picture: Image.Image) -> Image.Image:
    """Composite an RGBA picture over the median colour of its opaque part's border."""
    content = np.asarray(picture.crop(picture.getbbox()).convert("RGB"))
    color = tuple(np.median(get_border_pixels(content), axis=0).astype(int))
    return Image.alpha_composite(Image.new("RGBA", picture.size, color), picture).convert("RGB")


def _find_uniform_background(pixels: ByteArray, background_mask: BoolArray) -> ByteArray | None:
    """Return the background colour if it is constant, as in a synthetic picture."""
    border_mask = get_border_pixels(background_mask)
    samples = (
        get_border_pixels(pixels)[border_mask] if border_mask.any() else pixels[background_mask]
    )
    if not len(samples):
        return np.asarray(pixels[0, 0])

    # Most samples must equal the median exactly, and nearly all within a tolerance.
    color = np.median(samples, axis=0)
    differences = np.abs(samples - color).max(axis=1)
    uniform_fraction = np.mean(differences <= _COLOR_TOLERANCE)
    if np.mean(differences == 0) > 0.5 and uniform_fraction > _MIN_UNIFORM_FRACTION:
        return np.asarray(color, np.uint8)

    # In a tight crop of fine detail, most border pixels are blended with the foreground.
    is_tight_crop = border_mask.mean() < _MAX_CROPPED_BACKGROUND_FRACTION
    has_fine_detail = np.mean(background_mask[1:] != background_mask[:-1]) > _MIN_EDGE_DENSITY
    if is_tight_crop and has_fine_detail:
        for level in (255, 0):
            if np.mean((pixels[background_mask] == level).all(axis=1)) > _MIN_PURE_FRACTION:
                return np.full(pixels.shape[2], level, np.uint8)
    return None
