"""The points of a line drawing at which the turtle may have started a plant.

The *stem* of a candidate point is the longest straight line that starts there, as a complex
vector. Candidates are ranked by a linear score, whose softmax gives their probabilities.
"""

import cmath
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray
from prodsys.evolution.lsystems.drawings.centerlines import Centerlines

_MAX_ROOT_COUNT = 24
_MIN_WEIGHT = 0.1  # divided by a root's rank, so that every root has a chance of being sampled
_EPSILON = 1e-9  # added to a vector, so that its angle is defined

# The candidates.
_EXTREME_DIRECTION_COUNT = 16  # directions in which the outermost point is a candidate
_LONG_LINE_COUNT = 4  # straight lines whose ends are candidates
_SAME_POINT_DISTANCE = 3  # pixels

# The tolerance of a heading is the angle that a position error subtends at the stem's far end.
_STEM_END_ERROR = 1.5  # pixels
_TOLERANCE_LENGTH_OFFSET = 2  # pixels added to the stem, which bounds the angle for a short one
_MIN_TOLERANCE = 0.003  # radians

# The features of a candidate, and their weights in its logit. The other features have weight 1.
_CONVERGENCE_WEIGHT = 4
_STEM_LENGTH_WEIGHT = 1.5
_STEM_LENGTH_OFFSET = 5  # pixels; bounds the logarithm of the length from below
_CROWDING_OFFSET = 0.003  # bounds the logarithm of the crowding from below
_CROWDING_RADIUS = 0.12  # as a fraction of the picture's size
_TIP_SAMPLE_SIZE = 300  # the most tips over which a feature is averaged
_POINT_SAMPLE_SIZE = 500  # the most centerline points over which a feature is averaged


class Root(NamedTuple):
    """A point at which the turtle may have started."""

    position: complex
    heading: float  # in radians
    tolerance: float  # of the heading, in radians


def find_roots(centerlines: Centerlines) -> tuple[list[Root], FloatArray]:
    """Return the likeliest roots of a plant, best first, and their probabilities."""
    positions = _find_candidates(centerlines)
    stems = centerlines.cast_rays(positions) + _EPSILON
    logits = _score_candidates(positions, stems, centerlines)
    order = np.argsort(-logits)[:_MAX_ROOT_COUNT]
    weights = np.exp(logits[order] - logits.max()) + _MIN_WEIGHT / (1 + np.arange(len(order)))
    tolerances = _MIN_TOLERANCE + _STEM_END_ERROR / (np.abs(stems) + _TOLERANCE_LENGTH_OFFSET)
    roots = [
        Root(complex(positions[index]), cmath.phase(stems[index]), tolerances[index])
        for index in order
    ]
    return roots, weights / weights.sum()


def _find_candidates(centerlines: Centerlines) -> ComplexArray:
    """Return the tips, the other extreme points, and both ends of the longest straight lines."""
    points, tips = centerlines.points, centerlines.find_tips(centerlines.reference.line_radius + 1)

    directions = np.exp(2j * np.pi * np.arange(_EXTREME_DIRECTION_COUNT) / _EXTREME_DIRECTION_COUNT)
    extremes = points[(points[:, None] * directions).real.argmax(axis=0)]
    tip_distances = np.abs(extremes[:, None] - tips).min(axis=1, initial=np.inf)
    extremes = extremes[tip_distances > _SAME_POINT_DISTANCE]

    starts, vectors = centerlines.runs
    longest = np.argsort(-np.abs(vectors))[:_LONG_LINE_COUNT]
    ends = (starts + vectors)[longest]
    both_ends = np.concatenate([ends, ends + centerlines.cast_rays(ends)]).round()
    return np.concatenate([tips, np.unique(extremes), np.unique(both_ends)])


def _score_candidates(
    positions: ComplexArray, stems: ComplexArray, centerlines: Centerlines
) -> FloatArray:
    """Return the logit that each of `positions` is the root, given its stem."""
    points, size = centerlines.points, centerlines.reference.size

    # The stems of the tips, which come first in `positions`, point toward the root.
    from_tips = positions[:, None] - positions[:_TIP_SAMPLE_SIZE] + _EPSILON
    convergence = np.cos(np.angle(from_tips) - np.angle(stems[:_TIP_SAMPLE_SIZE])).mean(axis=1)

    # The root's own stem is long, and points toward the rest of the drawing.
    log_length = np.log(np.abs(stems) + _STEM_LENGTH_OFFSET)
    to_points = points[:: 1 + len(points) // _POINT_SAMPLE_SIZE] - positions[:, None] + _EPSILON
    alignment = np.cos(np.angle(to_points) - np.angle(stems)[:, None]).mean(axis=1)

    # Few lines surround the root (a Gaussian density estimate), and it is often the lowest point.
    crowding = np.exp(-((np.abs(to_points) / (_CROWDING_RADIUS * size)) ** 2)).mean(axis=1)
    is_lowest = positions.imag < points.imag.min() + _SAME_POINT_DISTANCE

    logits: FloatArray = (
        _CONVERGENCE_WEIGHT * convergence
        + _STEM_LENGTH_WEIGHT * log_length
        - np.log(crowding + _CROWDING_OFFSET)
        + alignment
    )
    logits[is_lowest] += 1
    return logits
