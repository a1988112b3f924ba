"""The structure of a line drawing: its centerlines, its tips and its likely turn angles."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from prodsys.core.arrays import BoolArray, ComplexArray, FloatArray
from prodsys.evolution.lsystems.drawings.placement import Anchors, Fields
from prodsys.evolution.lsystems.drawings.rays import cast_rays
from prodsys.evolution.lsystems.reference import Reference

CANDIDATE_ANGLES = np.radians(np.arange(8, 90.1, 0.5))

_RUN_COUNT = 600
_MAX_RUN_WEIGHT = 30  # pixels of length; a longer run has no more exact a direction
_CELL_SIDE = 3  # pixels
_MAX_DISTANCE = 2.5  # pixels from a centerline within which a segment covers it
_STRAY_PENALTY = 0.7  # for a cell far from the lines; a cell of an isolated line gains about 0.6
_BASELINE_RADIUS = 3  # pixels; the sigma of the local mean in `Fields.baseline`
_MAX_BASELINE = 0.95
# The standard deviation of a center's position: in pixels, and per pixel of line radius.
_MIN_POSITION_ERROR, _RELATIVE_POSITION_ERROR = 0.45, 0.12
_MAX_TIP_COUNT = 1500
_MIN_ANCHOR_DISTANCE = 0.1  # of the picture's size; a nearer anchor gives too rough a pose
_MAX_CACHED_ROOTS = 96
_ANGLE_SHARPNESS = 6  # the exponent that turns a peak's height into a weight
_UNIFORM_ANGLE_PROBABILITY = 0.25
_DIRECTION_BIN_COUNT = 360  # over a half turn
_LOCAL_MEAN_SIGMA = 20  # bins, over which the autocorrelation's local mean is taken
_HARMONIC_WEIGHT = 0.5  # of the peak at twice the angle


class Centerlines:
    """The points that the middle of the pen may have visited in `reference`.

    These are the skeleton and the interior of the regions where lines have merged.

    Attributes
    ----------
    points : ndarray of complex
        The pixels of the skeleton, with subpixel precision.
    variance : float
        The variance of their error, in square pixels.
    fields : Fields
        The arrays from which the kernels measure coverage.
    """

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        depth = np.maximum(-reference.signed_distance, 0)
        is_center = reference.skeleton.pixels | (depth > reference.line_radius + 0.5)
        rows, columns = np.indices(depth.shape)
        # A line of even width has its center between two pixels, so each position is the
        # centroid of its 3 x 3 neighborhood, weighted by the depth inside the line.
        weights = depth**2 + 1e-6
        centroids = ndimage.uniform_filter((columns + 1j * rows) * weights)
        centroids /= ndimage.uniform_filter(weights)
        self.points: ComplexArray = centroids[reference.skeleton.pixels]
        self.variance = (
            _MIN_POSITION_ERROR + _RELATIVE_POSITION_ERROR * reference.line_radius
        ) ** 2
        self.fields = _compute_fields(is_center, centroids)
        self._anchors: dict[complex, Anchors] = {}

    def cast_rays(self, points: ComplexArray) -> ComplexArray:
        """Return the longest vector from each of `points` that stays on the lines."""
        return cast_rays(points, 2 * math.sqrt(self.variance), self.fields.distance)

    def find_tips(self, min_length: float) -> ComplexArray:
        """Return a random sample of the skeleton's free ends that are far from a junction."""
        skeleton = self.reference.skeleton
        is_junction = skeleton.pixels.copy()
        is_junction[skeleton.pixels] = skeleton.degrees > 2
        junction_distances = ndimage.distance_transform_edt(~is_junction)[skeleton.pixels]
        is_tip = (skeleton.degrees == 1) & (junction_distances > min_length)
        return np.random.default_rng(0).permutation(self.points[is_tip])[:_MAX_TIP_COUNT]

    @cached_property
    def tips(self) -> ComplexArray:
        """The ends of lines, without the spurs that thinning leaves at sharp corners."""
        return self.find_tips(2 * self.reference.line_radius + 3)

    @cached_property
    def runs(self) -> tuple[ComplexArray, ComplexArray]:
        """Random points of the skeleton, and the longest straight vector from each."""
        points = np.random.default_rng(0).choice(self.points, _RUN_COUNT)
        return points, self.cast_rays(points)

    @cached_property
    def angle_probabilities(self) -> FloatArray:
        """The probability of each of `CANDIDATE_ANGLES` as a plant's turn angle.

        The directions of the lines differ by multiples of that angle, so it is a peak of their
        histogram's autocorrelation, relative to the local mean.
        """
        # The smoothed histogram of the directions of the runs, in which long runs count more.
        vectors = self.runs[1]
        weights = np.minimum(np.abs(vectors), _MAX_RUN_WEIGHT) ** 2 + 1e-9
        directions = np.angle(vectors) % np.pi
        histogram, _ = np.histogram(directions, _DIRECTION_BIN_COUNT, (0, np.pi), weights=weights)
        histogram = np.sqrt(ndimage.gaussian_filter1d(histogram, 1, mode="wrap"))

        # Its circular autocorrelation, relative to the local mean.
        correlation = np.fft.irfft(np.abs(np.fft.rfft(histogram)) ** 2).clip(1e-9)
        correlation /= ndimage.gaussian_filter1d(correlation, _LOCAL_MEAN_SIGMA, mode="wrap")

        # Weight each angle by the peaks at it and at its double, and mix in a uniform floor.
        bins = np.rint(CANDIDATE_ANGLES / np.pi * _DIRECTION_BIN_COUNT).astype(int)
        harmonics = correlation[2 * bins % _DIRECTION_BIN_COUNT]
        weights = (correlation[bins] + _HARMONIC_WEIGHT * harmonics) ** _ANGLE_SHARPNESS
        uniform = _UNIFORM_ANGLE_PROBABILITY
        return np.asarray((1 - uniform) * weights / weights.sum() + uniform / len(bins))

    @cached_property
    def _thinned_points(self) -> ComplexArray:
        """One point of the skeleton per cell."""
        return self.points[np.unique((self.points / _CELL_SIDE).round(), return_index=True)[1]]

    def get_anchors(self, root: complex) -> Anchors:
        """Return the cached points on which a grammar that starts at `root` may end."""
        if (anchors := self._anchors.get(root)) is None:
            offsets = self._thinned_points - root
            offsets = offsets[np.abs(offsets) > _MIN_ANCHOR_DISTANCE * self.reference.size]
            offsets = offsets[np.argsort(np.angle(offsets))]
            directions = np.angle(offsets)
            # A second period lets a range of directions wrap around; infinity is a sentinel.
            directions = np.concatenate([directions, directions + 2 * np.pi, [np.inf]])
            if len(self._anchors) > _MAX_CACHED_ROOTS:
                self._anchors = {}
            anchors = self._anchors[root] = Anchors(directions, np.tile(offsets, 2))
        return anchors


def _compute_fields(is_center: BoolArray, centroids: ComplexArray) -> Fields:
    """Return the fields of the centerline pixels, whose subpixel positions are in `centroids`."""
    rows, columns = np.indices(is_center.shape)
    indices = tuple(ndimage.distance_transform_edt(~is_center, return_indices=True)[1])
    nearest = centroids[indices]
    distance = np.abs(nearest - (columns + 1j * rows)).astype(np.float32)

    # A pixel near a line joins the cell of its nearest center. Others have cells of their own.
    patches = rows // _CELL_SIDE * is_center.shape[1] + columns // _CELL_SIDE
    is_near = distance < _MAX_DISTANCE
    keys = np.where(is_near, patches[indices], patches + patches.size)
    _, first_pixels, labels = np.unique(keys, return_index=True, return_inverse=True)

    # Any grammar hits lines where lines are dense, so only closeness beyond chance is a gain.
    closeness = np.maximum(1 - (distance / _MAX_DISTANCE) ** 2, 0)
    local_mean = ndimage.gaussian_filter(closeness, _BASELINE_RADIUS)
    baseline = np.minimum(local_mean, np.float32(_MAX_BASELINE))
    gain = closeness - baseline - _STRAY_PENALTY * np.clip(distance / _MAX_DISTANCE - 1, 0, 1)

    # Normalize, so that drawing exactly on all the lines gains about 1.
    line_cell_pixels = first_pixels[is_near.flat[first_pixels]]  # one for each cell on a line
    gain /= (1 - baseline.flat[line_cell_pixels]).sum()
    cells = labels.reshape(is_center.shape).astype(np.int32)
    return Fields(distance, nearest.astype(np.complex64), baseline, cells, gain)
