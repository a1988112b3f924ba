"""The similarity of a turtle drawing and a picture.

The drawing is registered to the picture by scale and translation, and stroked with its relative
widths at the overall line width that gives it the picture's area. Points are complex numbers.
"""

import math

import numpy as np

from prodsys.core.arrays import ComplexArray, Float32Array
from prodsys.core.errors import EvaluationError
from prodsys.evolution.lsystems.raster_kernels import (
    refine_registration,
    sample_centerlines,
    stroke_points,
)
from prodsys.evolution.lsystems.reference import PADDING, Reference
from prodsys.graphics.geometry import Geometry

_FREE_LENGTH_RATIO = 1.5  # drawn length per skeleton pixel that is not penalized
_REGISTRATION_POINT_COUNT = 1000
_MIN_ACCEPTABLE_SIMILARITY = 0.7

# The distance within which a pixel matches.
_RELATIVE_TOLERANCE = 1 / 256  # of the picture's size
_MIN_TOLERANCE = 1.5  # pixels
_RADIUS_TOLERANCE = 0.7  # of a thick line's radius, as renderers differ in their caps and joins

# Per unit of the logarithm of excess length.
_EXCESS_EXPONENT = 0.5  # added to the score's exponent
_EXCESS_DIVISOR = 0.01  # added to its divisor


def compute_similarity(geometry: Geometry, reference: Reference) -> float:
    """Return the similarity of the segments of `geometry`, seen along z, to `reference`.

    The base is the Jaccard index ``F1 / (2 - F1)`` of the two areas, where a pixel matches within
    a tolerance of 2 pixels in 512. Line length beyond the skeleton's amplifies the mismatch, so a
    drawing gains nothing by hatching or overdrawing, while an exact one whose lines merge or
    coincide still scores about 1.

    Raises
    ------
    EvaluationError
        If `geometry` has no segments.
    """
    if not len(geometry.segments):
        raise EvaluationError("nothing is drawn: the geometry has no segments")
    segments: ComplexArray = np.asarray(geometry.segments[..., 0] + 1j * geometry.segments[..., 1])
    widths = geometry.widths.clip(0) / np.float32(max(geometry.widths.max(), 1e-30))

    # Scale the drawing to the foreground's bounding box, and sample it once per pixel.
    scale, offset = fit_bounding_box(segments.ravel(), 0, reference)
    segments = scale * segments + offset
    points, widths = sample_centerlines(segments, widths, reference.mask.shape)

    # Alternate between registration and fitting the line radius. The first radius is
    # area / (2 * length), limited to that of the thickest part of the foreground.
    area = int(reference.mask.sum())
    radius = min(area / (2 * float(widths.sum()) + 1e-9), 0.5 - reference.signed_distance.min())
    for _ in range(2):  # merged lines make the first radius too small, and it sets the framing
        points, scale = _register_points(points, radius * widths, reference)
        segments, previous_radius = segments * scale, radius
        radius = _fit_line_radius(points, widths, radius, reference)
        if radius < previous_radius + 1:
            break

    # Compare the areas, and penalize excess line length.
    jaccard = _compute_jaccard_index(points, (radius * widths).astype(np.float32), reference)
    drawn_length = float(np.abs(segments[:, 1] - segments[:, 0]).sum())
    free_length = _FREE_LENGTH_RATIO * max(int(reference.skeleton.pixels.sum()), reference.size)
    log_excess = math.log(max(drawn_length / free_length, 1))
    exponent = 1 + _EXCESS_EXPONENT * log_excess
    return float(jaccard**exponent / (1 + _EXCESS_DIVISOR * log_excess))


def _compute_jaccard_index(
    points: ComplexArray, radii: Float32Array, reference: Reference
) -> float:
    """Compare the discs at `points` with the foreground, within a tolerance."""
    tolerance = max(_MIN_TOLERANCE, _RELATIVE_TOLERANCE * reference.size)
    tolerance += _RADIUS_TOLERANCE * max(reference.line_radius - 1, 0)
    drawn = stroke_points(points, radii, reference.mask.shape) <= 1
    dilated = stroke_points(points, radii + np.float32(tolerance), reference.mask.shape) <= 1
    precision = float(np.mean(reference.signed_distance[drawn] <= tolerance - 0.5))
    recall = float(np.mean(dilated[reference.mask]))
    return precision * recall / max(precision + recall - precision * recall, 1e-12)


def diagnose_similarity(score: float) -> str | None:
    """Return a warning if `score`, from 0 to 1, is a poor match to a picture."""
    if score >= _MIN_ACCEPTABLE_SIMILARITY:
        return None
    return (
        f"the best system's similarity to the picture is {score:.2f}, and a good match has at "
        f"least {_MIN_ACCEPTABLE_SIMILARITY}; try a larger budget or another seed"
    )


def fit_bounding_box(
    points: ComplexArray, radii: Float32Array | float, reference: Reference
) -> tuple[float, complex]:
    """Return the scale and offset that center discs of `radii` pixels in the foreground's box."""
    height, width = (side - 2 * PADDING for side in reference.mask.shape)
    scale = (reference.size - 1) / max(np.ptp(points.real), np.ptp(points.imag), 1e-12)
    margins = np.maximum(radii - 0.5, 0)

    def measure_box(scale: float) -> tuple[complex, complex]:
        x, y = scale * points.real, scale * points.imag
        low = complex((x - margins).min(), (y - margins).min())
        return low, complex((x + margins).max(), (y + margins).max()) - low

    low, span = measure_box(scale)
    for _ in range(2 if np.any(margins) else 0):  # the margins do not scale, so this iterates
        scale *= (reference.size - 1) / max(span.real, span.imag)
        low, span = measure_box(scale)
    center = complex(PADDING + (width - 1) / 2, PADDING + (height - 1) / 2)
    return float(scale), center - low - span / 2


def _register_points(
    points: ComplexArray, radii: Float32Array, reference: Reference
) -> tuple[ComplexArray, float]:
    """Return `points` scaled and translated onto the foreground, and the scale."""
    scale, offset = fit_bounding_box(points, radii, reference)
    points = scale * points + offset
    center, stride = points.mean(), 1 + len(points) // _REGISTRATION_POINT_COUNT
    correction, shift = refine_registration(
        points[::stride] - center, radii[::stride].astype(float), center, reference.signed_distance
    )
    return (points - center) * correction + shift, scale * correction


def _fit_line_radius(
    points: ComplexArray, widths: Float32Array, estimate: float, reference: Reference
) -> float:
    """Return the radius of the widest line at which the stroked area equals the foreground's."""
    area, max_radius = int(reference.mask.sum()), 1.5 - float(reference.signed_distance.min())
    # Stroke with an upper bound on the radius, doubled until it covers more than `area` pixels. The
    # distance of the pixel of rank `area` then gives the radius that covers exactly as many.
    bound = min(1.5 * estimate + 1, max_radius)
    while True:
        distances = stroke_points(points, np.float32(bound) * widths, reference.mask.shape)
        if len(covered := distances[distances <= 1]) > area:
            return bound * math.sqrt(np.partition(covered, area)[area])
        if bound >= max_radius:
            return bound
        bound = min(2 * bound, max_radius)
