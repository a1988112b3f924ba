"""Rejection sampling of mutants by their visual distance from the parent.

One mutation step may leave a drawing unchanged or alter it entirely. Each candidate is therefore
reduced to a *silhouette*, a small blurred image, and compared with its parent's.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import EvaluationError, ProdsysError

Item = TypeVar("Item")
Variant = TypeVar("Variant")

_RESOLUTION = 20  # pixels per side of a silhouette
_PIXEL_INDICES = np.arange(_RESOLUTION)
_BLUR_FALLOFF = 0.7  # per squared pixel, which is a standard deviation of 0.85 pixels
_GAUSSIAN_BLUR = np.exp(-_BLUR_FALLOFF * (_PIXEL_INDICES[:, None] - _PIXEL_INDICES) ** 2)
_FILL_FRACTION = 0.999  # of a silhouette's side, so that no point lies on its far edge
_EPSILON = 1e-9

# The expected Jaccard distance from the parent is linear in the strength of the mutation.
_MIN_DISTANCE = 0.08
_DISTANCE_PER_STRENGTH = 0.5
_NEAR_COPY_RATIO = 0.4  # a candidate nearer than this fraction of it is a *near copy*

# A candidate's penalty is the logarithm of its distance relative to the expected one.
_MAX_ACCEPTED_PENALTY = 0.3
_SIMILARITY_WEIGHT = 2.5  # too little change is worse than too much
_MIN_RELATIVE_AREA = 0.5  # a candidate that covers less of its parent's area is also penalized

# Empirical factors on the step size, by the outcome of the last attempt.
_NEAR_COPY_GROWTH = 2
_STEP_GROWTH = 1.4
_STEP_SHRINKAGE = 0.7
_MAX_STEP_SIZE = 1.5
_MAX_FAILURES = 40


def choose_item(items: Sequence[Item], rng: np.random.Generator) -> Item:
    """Return a uniformly random item, unconverted and many times faster than `Generator.choice`."""
    return items[int(rng.random() * len(items))]


def compute_silhouette(points: FloatArray) -> FloatArray:
    """Return the blurred coverage of the bounding square of `points` (n, 2 or 3), seen along z."""
    x, y = points[:, 0], points[:, 1]
    if not _EPSILON < (extent := max(np.ptp(x), np.ptp(y))) < math.inf:
        raise EvaluationError("the shape is a single point, or is unbounded")

    def find_pixels(values: FloatArray) -> IntArray:
        centered = (values - (values.min() + values.max()) / 2) / extent
        return np.asarray((centered * _FILL_FRACTION + 0.5) * _RESOLUTION).astype(int)

    counts = np.bincount(find_pixels(y) * _RESOLUTION + find_pixels(x), minlength=_RESOLUTION**2)
    # A pixel is fully covered from the median count on, so that dense parts do not dominate.
    coverage = np.sqrt(np.minimum(counts / np.median(counts[counts > 0]), 1))
    # Without the blur, thin lines would never overlap.
    return np.asarray(_GAUSSIAN_BLUR @ coverage.reshape(_RESOLUTION, -1) @ _GAUSSIAN_BLUR)


def sample_variant(
    sample: Callable[[float], tuple[Variant, FloatArray]],
    reference: FloatArray,
    strength: float,
    max_attempts: int,
    retry_copies: bool = True,
) -> Variant:
    """Sample candidates, with an adaptive step size, until one differs as much as requested.

    Parameters
    ----------
    sample : callable
        Maps a step size to a candidate and its silhouette, or raises `ProdsysError`.
    reference : ndarray
        The parent's silhouette.
    strength : float
        In (0, 1]. It sets the expected Jaccard distance and the first step size.
    max_attempts : int
        The number of valid candidates after which the best is returned.
    retry_copies : bool
        Whether to make one more attempt if all of those are near copies of the parent.

    Returns
    -------
    object
        The first acceptable candidate, or else the best.

    Raises
    ------
    EvaluationError
        If no candidate is valid.
    """
    expected_distance, step_size = _MIN_DISTANCE + _DISTANCE_PER_STRENGTH * strength, strength
    candidates: list[Variant] = []
    penalties: list[float] = []
    attempt_count = max_attempts + 1 if retry_copies else max_attempts
    for _ in range(max_attempts + _MAX_FAILURES):
        try:
            candidate, silhouette = sample(step_size)
        except ProdsysError:
            continue
        distance_ratio = _compute_jaccard_distance(silhouette, reference) / expected_distance
        penalty = _compute_penalty(distance_ratio, silhouette.sum() / reference.sum())
        candidates.append(candidate)
        penalties.append(penalty)
        if distance_ratio >= _NEAR_COPY_RATIO:
            attempt_count = max_attempts
        if penalty <= _MAX_ACCEPTED_PENALTY or len(candidates) >= attempt_count:
            break
        step_size = min(step_size * _get_step_factor(distance_ratio), _MAX_STEP_SIZE)
    if not candidates:
        raise EvaluationError(f"none of {max_attempts + _MAX_FAILURES} variants can be drawn")
    return candidates[np.argmin(penalties)]


def _compute_jaccard_distance(first: FloatArray, second: FloatArray) -> float:
    return float(1 - np.minimum(first, second).sum() / np.maximum(first, second).sum())


def _compute_penalty(distance_ratio: float, relative_area: float) -> float:
    log_ratio = math.log(distance_ratio + _EPSILON)
    area_penalty = max(_MIN_RELATIVE_AREA / relative_area - 1, 0)
    return max(log_ratio, -_SIMILARITY_WEIGHT * log_ratio) + area_penalty


def _get_step_factor(distance_ratio: float) -> float:
    if distance_ratio < _NEAR_COPY_RATIO:
        return _NEAR_COPY_GROWTH
    return _STEP_GROWTH if distance_ratio < 1 else _STEP_SHRINKAGE
