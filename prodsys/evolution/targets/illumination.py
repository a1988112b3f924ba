"""Flat-field correction for scans and photographs with uneven illumination."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from prodsys.core.arrays import BoolArray, Float32Array
from prodsys.evolution.targets.pixels import get_border_pixels, resize_array

_THUMBNAIL_SIDE = 192  # illumination varies slowly, so it is estimated at low resolution
_MIN_ILLUMINATION = 0.02
_BLUR_PER_NOISE = 40  # pixels of smoothing, up to 1, per unit of difference between neighbours
_MEDIAN_TO_DEVIATION = 1.5  # of the absolute value of a normal variable
_MIN_SIGNAL_TO_NOISE = 10
_MIN_SHEET_COVERAGE = 0.99  # of a pixel by the upsampled sheet mask

# A sheet of paper on a darker surface.
_MAX_LIGHT_BORDER_FRACTION = 0.95  # with more, the paper fills the frame
_MIN_SHEET_FRACTION = 0.25  # of the frame
_MIN_SOLIDITY = 0.97  # the fraction of its convex hull that the sheet fills
_EDGE_WIDTH = 3  # thumbnail pixels
_MAX_SURROUND_RATIO = 0.55  # of the paper's luminance
_MAX_MARK_RATIO = 0.8  # of the paper's luminance
_MIN_EDGE_RATIO = 1.3  # of the luminance on the two sides of the edge; a vignette has less

# The illumination.
_TREND_ITERATIONS = 6
_MIN_BACKGROUND_RATIO = 0.9  # of the trend; a darker pixel is excluded from the next fit
_LOG_OFFSET = 0.05  # added to relative luminance, so that its logarithm is finite at black
_MAX_SHADOW_GRADIENT = 0.25  # in log luminance
_MAX_RELATIVE_GRADIENT = 0.4  # of the largest gradient on the sheet
_SHADOW_SIGMAS = 24, 6, 1.5  # thumbnail pixels
_COARSER_WEIGHT = 0.01  # of the last estimate, which fills in where no background is near


def compute_flat_field_contrast(picture: Image.Image, dark: bool | None) -> Float32Array:
    """Return 1 - luminance / illumination for each pixel, or all zeros if that is only noise.

    `dark` is whether the foreground is darker than the background; None infers it. Pixels outside
    the sheet of paper, if one is found, are 0.
    """
    grey = np.asarray(picture.convert("L"), np.float32) / np.float32(255)
    thumbnail = resize_array(grey, min(1, _THUMBNAIL_SIDE / max(grey.shape)) * np.array(grey.shape))

    # Without a sheet, use the whole frame, inverted if necessary so that the marks are dark.
    sheet = None if dark is False else _find_sheet(thumbnail)
    if sheet is None:
        sheet = np.ones(thumbnail.shape, np.bool_)
        if dark is False or (dark is None and _is_light_on_dark(thumbnail)):
            grey, thumbnail = 1 - grey, 1 - thumbnail

    # Smooth in proportion to the noise, and divide by the illumination.
    pixel_noise = float(np.median(np.abs(np.diff(grey.ravel()))))
    grey = ndimage.gaussian_filter(grey, min(1.0, _BLUR_PER_NOISE * pixel_noise))
    contrast = 1 - grey / resize_array(_estimate_illumination(thumbnail, sheet), grey.shape)
    on_sheet = resize_array(sheet, grey.shape) > _MIN_SHEET_COVERAGE

    # Only noise is brighter than the paper, so negative contrast measures its standard deviation.
    negative = contrast[on_sheet & (contrast < 0)]
    noise = -_MEDIAN_TO_DEVIATION * np.median(negative) if len(negative) else 0
    has_signal = contrast.max(where=on_sheet, initial=0) > _MIN_SIGNAL_TO_NOISE * noise
    return np.asarray(contrast * (on_sheet & has_signal), np.float32)


def _is_light_on_dark(thumbnail: Float32Array) -> bool:
    """Return whether the border is dark and the largest deviation from its trend is lighter."""
    border = np.ones(thumbnail.shape, np.bool_)
    border[2:-2, 2:-2] = False
    residual = thumbnail - _fit_quadratic_surface(thumbnail, border)
    return bool(residual.max() > -residual.min() and np.median(get_border_pixels(thumbnail)) < 0.5)


def _find_sheet(thumbnail: Float32Array) -> BoolArray | None:
    """Return the interior of a convex, marked sheet of paper on a darker surface, if any."""
    from skimage.filters import threshold_otsu
    from skimage.morphology import convex_hull_image

    # The candidate is the largest light component, with its holes (the marks) filled.
    light_mask = thumbnail > threshold_otsu(thumbnail)
    labels, label_count = ndimage.label(light_mask)
    if not label_count or get_border_pixels(light_mask).mean() > _MAX_LIGHT_BORDER_FRACTION:
        return None
    paper = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
    sheet = ndimage.binary_fill_holes(paper)

    # It must be large and convex, with a visible surround.
    interior: BoolArray = ndimage.binary_erosion(sheet, iterations=_EDGE_WIDTH, border_value=1)
    surround = ndimage.binary_dilation(sheet, iterations=_EDGE_WIDTH) & ~sheet
    is_convex = sheet.sum() >= _MIN_SOLIDITY * convex_hull_image(sheet).sum()
    if interior.mean() < _MIN_SHEET_FRACTION or not is_convex or not surround.any():
        return None

    # It must be lighter than the surround, end in a sharp edge, and contain dark marks.
    surround_level = np.median(thumbnail[surround])
    is_lighter = surround_level < _MAX_SURROUND_RATIO * np.median(thumbnail[paper])
    has_sharp_edge = np.median(thumbnail[sheet & ~interior]) > _MIN_EDGE_RATIO * surround_level
    paper_level = _fit_quadratic_surface(thumbnail, interior & light_mask)
    has_marks = (thumbnail < _MAX_MARK_RATIO * paper_level)[interior].any()
    return interior if is_lighter and has_sharp_edge and has_marks else None


def _fit_quadratic_surface(values: Float32Array, sample_mask: BoolArray) -> NDArray[Any]:
    """Return the least-squares quadratic through the masked `values`, at every pixel."""
    y, x = np.indices(values.shape) / max(values.shape)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    coefficients = np.linalg.lstsq(terms[sample_mask], values[sample_mask], rcond=1e-4)[0]
    return np.asarray(terms @ coefficients)


def _estimate_illumination(thumbnail: Float32Array, sheet: BoolArray) -> Float32Array:
    """Return the luminance of the paper without its marks: a quadratic trend times shadows."""
    # Fit the trend repeatedly, each time without the pixels that are much darker than it.
    background = sheet
    for _ in range(_TREND_ITERATIONS):
        trend = np.maximum(_fit_quadratic_surface(thumbnail, background), _MIN_ILLUMINATION)
        threshold = np.minimum(_MIN_BACKGROUND_RATIO * trend, thumbnail[sheet].max())
        background = sheet & (thumbnail >= threshold)
    ratio = thumbnail / trend

    # Shadows have soft edges and marks have sharp ones, so flood-fill through low gradients.
    gradient = ndimage.morphological_gradient(np.log(ratio + _LOG_OFFSET), 3)
    max_gradient = min(_MAX_SHADOW_GRADIENT, _MAX_RELATIVE_GRADIENT * gradient[sheet].max())
    is_smooth = sheet & (gradient < max_gradient)
    flooded = ndimage.binary_propagation(background & is_smooth, mask=is_smooth)
    background = flooded | (background & (ratio > 1))

    # Interpolate the ratio to the trend from the background across the marks.
    shadows = np.ones_like(ratio)
    for sigma in _SHADOW_SIGMAS:  # normalized convolution, coarse to fine
        weighted_sum = ndimage.gaussian_filter(ratio * background, sigma)
        weight = ndimage.gaussian_filter(background.astype(float), sigma)
        shadows = (weighted_sum + _COARSER_WEIGHT * shadows) / (weight + _COARSER_WEIGHT)
    return np.asarray(np.maximum(trend * shadows, _MIN_ILLUMINATION), np.float32)
