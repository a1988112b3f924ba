"""Framing, exposure and quality measures of a flame, from a coarse histogram of its points."""

import math
from typing import NamedTuple, Self

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.ifs.affine import create_rotation
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.framing import estimate_bounds
from prodsys.ifs.flames.random_xforms import round_values
from prodsys.ifs.flames.settings import FlameSettings

_POINT_COUNT = 80_000
_ORBIT_LENGTH = 1000  # more walkers with shorter orbits fill the vector lanes
_RESOLUTION = 64
_FRAMING_QUANTILES = (0.002, 0.1, 0.9, 0.998)  # for `estimate_bounds`
_MARGIN_FACTOR = 1.12  # the size of the view over that of the bounds
_MAX_PIXEL_SIZE = 1e6  # in the flame's units; its reciprocal is the minimum
_EXPOSURE_QUANTILE = 0.9  # of the nonempty bins
_EXPOSURE_LEVEL = 0.65  # the log density that a bin at this quantile gets
_MAX_BRIGHTNESS = 1e4

_MIN_COVERED_COUNT = 2  # a bin with more points counts as covered
_MIN_DENSE_COUNT = 8  # a bin with more points counts toward the detail
_COUNT_SCALE = 4  # the count around which the log density of a bin turns linear
# The median squared difference between a Poisson count and the mean of four others, over its mean.
_SHOT_NOISE_FACTOR = 0.57

# The ranges within which an image has no penalty.
_MIN_COVERAGE, _MAX_COVERAGE = 0.22, 0.75
_MIN_ENTROPY_COVERAGE = 0.12  # the perplexity of the histogram, as a fraction of its bins
_MIN_DETAIL = 0.2


class Preview(NamedTuple):
    """A histogram of the view of a flame."""

    counts: FloatArray  # (_RESOLUTION, _RESOLUTION)
    settings: FlameSettings  # with `center` and `scale`

    @classmethod
    def from_game(cls, game: FlameChaosGame) -> Self:
        """Sample `game`. If its settings have no `scale`, the view is fitted to the points."""
        settings = game.settings
        rotation = create_rotation(math.radians(settings.rotate))
        points = game.sample_points(_POINT_COUNT, seed=0, orbit_length=_ORBIT_LENGTH) @ rotation.T
        if settings.scale is None:
            settings = _fit_view(settings, points, rotation)
        center = rotation @ (settings.center or (0, 0))
        return cls(_count_points(points, center, _compute_view_size(settings)), settings)

    @property
    def coverage(self) -> float:
        """The fraction of the bins that hold more than isolated points."""
        return float((self.counts > _MIN_COVERED_COUNT).mean())

    @property
    def view_size(self) -> FloatArray:
        """The width and the height of the view, in the flame's units."""
        return _compute_view_size(self.settings)

    def compute_penalty(self) -> float:
        """Return 0, or by how much the image is too sparse, too full, too peaked or too smooth."""
        if not self.coverage:
            return math.inf
        probabilities = self.counts[self.counts > 0] / self.counts.sum()
        entropy_coverage = math.exp(-probabilities @ np.log(probabilities)) / self.counts.size
        violations = (
            1 - self.coverage / _MIN_COVERAGE,
            self.coverage / _MAX_COVERAGE - 1,
            1 - entropy_coverage / _MIN_ENTROPY_COVERAGE,
            1 - self._compute_detail() / _MIN_DETAIL,
        )
        return sum(max(violation, 0) for violation in violations)

    def compute_distance(self, other: "Preview") -> float:
        """Return ``sqrt(1 - r)``, where r is the correlation of the two log densities."""
        first, second = (np.log1p(each.counts / _COUNT_SCALE).ravel() for each in (self, other))
        if not (first.std() and second.std()):
            return 1.0
        return math.sqrt(max(1 - np.corrcoef(first, second)[0, 1], 0))

    def fit_exposure(self) -> FlameSettings:
        """Return the settings with a `brightness` that suits the density in the view."""
        bin_area = self.view_size.prod() / self.counts.size
        count = np.quantile(self.counts[self.counts > 0], _EXPOSURE_QUANTILE)
        brightness = _EXPOSURE_LEVEL / math.log1p(count / _POINT_COUNT / bin_area)
        return self.settings.replace(brightness=float(f"{min(brightness, _MAX_BRIGHTNESS):.3g}"))

    def _compute_detail(self) -> float:
        """Return the median relative deviation of a bin from its neighbors, beyond shot noise."""
        counts, centers = self.counts, self.counts[1:-1, 1:-1]
        neighbor_sums = counts[:-2, 1:-1] + counts[2:, 1:-1] + counts[1:-1, :-2] + counts[1:-1, 2:]
        differences, means = centers - neighbor_sums / 4, (centers + neighbor_sums / 4) / 2
        if not (is_dense := means > _MIN_DENSE_COUNT).any():
            return 0.0
        variances = differences[is_dense] ** 2 - _SHOT_NOISE_FACTOR * means[is_dense]
        return math.sqrt(max(np.median(variances / means[is_dense] ** 2), 0))


def _fit_view(settings: FlameSettings, points: FloatArray, rotation: FloatArray) -> FlameSettings:
    """Return `settings` with a view around `points` (n, 2), to which `rotation` was applied."""
    low, high = estimate_bounds(points, _FRAMING_QUANTILES, padding_divisor=2.5)
    pixel_size = max((high - low) / settings.size) * _MARGIN_FACTOR
    if not 1 / _MAX_PIXEL_SIZE < pixel_size < _MAX_PIXEL_SIZE:
        raise EvaluationError("the attractor is a single point, or is unbounded")
    x, y, scale = round_values([*((low + high) / 2 @ rotation), 1 / pixel_size])
    return settings.replace(center=(x, y), scale=scale, zoom=0)


def _count_points(points: FloatArray, center: FloatArray, view_size: FloatArray) -> FloatArray:
    """Return the histogram of the view. `numpy.histogram2d` is slower, as it searches for bins."""
    x, y = (((points[:, i] - center[i]) / view_size[i] + 0.5) * _RESOLUTION for i in range(2))
    is_in_view = (x >= 0) & (x < _RESOLUTION) & (y >= 0) & (y < _RESOLUTION)
    indices = x[is_in_view].astype(int) * _RESOLUTION + y[is_in_view].astype(int)
    return np.bincount(indices, minlength=_RESOLUTION**2).reshape(_RESOLUTION, -1).astype(float)


def _compute_view_size(settings: FlameSettings) -> FloatArray:
    return np.asarray(np.divide(settings.size, (settings.scale or 1) * 2.0**settings.zoom))
