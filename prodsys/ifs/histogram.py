"""The histogram of an attractor's invariant measure, by stratified sampling.

A direct chaos game leaves low-density regions noisy and accesses memory at random. Here it only
samples a point cloud, which is then mapped through small copies of the attractor. Each copy gets
points mostly in proportion to its area, weighted so that they sum to its measure.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.executors import parallel_map, resolve_worker_count
from prodsys.core.kernels import kernel
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_generator
from prodsys.core.validation import check_integer
from prodsys.graphics.style import Viewport
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.chaos_game import PointCloud
from prodsys.ifs.subdivision import Copies, round_stochastically

_MIN_CLOUD_SIZE, _MAX_CLOUD_SIZE = 1 << 12, 1 << 17
_MAX_POINTS_PER_CLOUD = 1 << 28
_DEFAULT_POINTS_PER_BIN = 24
_MIN_DEFAULT_POINTS = 1 << 18
_POINTS_PER_CLOUD_POINT = 8  # how often a cloud below the maximum size is reused
_POINTS_PER_EXTRA_CLOUD = 4 * _MAX_CLOUD_SIZE  # for copies that show a cloud's single points
_MAX_EXTRA_CLOUD_COUNT = 16
_AREA_WEIGHT, _MASS_WEIGHT = 0.8, 0.2  # in the division of the points among the copies
_MIN_BAND_HEIGHT = 16  # rows per thread, besides twice the height of a copy
_BATCH_SIZE = 512  # points per vectorized loop


class PlotJobs(NamedTuple):
    """For each of n copies, the cyclic slice of a point cloud to map through it."""

    matrices: FloatArray  # (n, 3, 4): from a point to (column, row, value)
    point_weights: FloatArray  # (n,): the measure that one point carries
    point_counts: IntArray  # (n,): the length of the slice
    first_indices: IntArray  # (n,): its start
    range_starts: IntArray  # (n,): it wraps from range_stops to range_starts
    range_stops: IntArray  # (n,)


def compute_histogram(
    attractor: Attractor,
    copies: Copies,
    viewport: Viewport,
    point_count: float | None,
    seed: int,
    workers: int | None,
    channel_count: int = 1,
    keep_maximum: bool = False,
) -> FloatArray:
    """Accumulate weighted points into one bin per pixel of `viewport`.

    Each thread fills its own band of rows, so the result does not depend on `workers`.

    Parameters
    ----------
    attractor : Attractor
        The source of the point clouds.
    copies : Copies
        The copies of `attractor` that are in view.
    viewport : Viewport
        The size of the histogram.
    point_count : float or None
        The number of points to plot; by default it is proportional to the covered area.
    seed : int
        The random seed.
    workers : int or None
        The number of threads; by default, one per core.
    channel_count : {1, 2}
        Channel 0 sums the weights. Channel 1 sums weight times *value*, the third output of a
        copy's matrix.
    keep_maximum : bool
        Make channel 1 the maximum value instead, as a depth buffer.

    Returns
    -------
    ndarray of shape (height, width, channel_count)
        The bins. Row 0 is the top.
    """
    width, height = viewport.width, viewport.height
    padded = np.zeros((height, _pad_row_length(width), channel_count))
    centers, half_extents = copies.compute_boxes(attractor.hull)
    half_width, half_height, _ = np.minimum(half_extents, max(width, height)).T
    areas = (2 * half_width + 1) * (2 * half_height + 1)  # of the bounding boxes, in bins
    point_count = _resolve_point_count(point_count, min(areas.sum() / 2, width * height))
    if not copies.masses.any():
        return padded[:, :width]

    # Divide the points among the copies, and the rows into bands with equal numbers of points.
    masses = copies.masses
    point_fractions = _AREA_WEIGHT * areas / areas.sum() + _MASS_WEIGHT * masses / masses.sum()
    copy_height = 2 * float(point_fractions @ half_height)
    cloud_size, cloud_count = _plan_clouds(point_count, copy_height > max(width, height) / 2)
    cloud_workers = workers if cloud_size == _MAX_CLOUD_SIZE else 1
    # A copy that spans two bands is transformed twice, so bands are kept tall.
    max_band_count = max(1, int(height / (2 * copy_height + _MIN_BAND_HEIGHT)))
    band_count = min(resolve_worker_count(workers), max_band_count)
    band_edges = _split_rows(centers[:, 1], point_fractions, height, band_count)

    def plot_band(
        jobs: PlotJobs, cloud: PointCloud, row_ranges: tuple[FloatArray, FloatArray], band: int
    ) -> None:
        """Plot the copies whose rows can intersect the band with index `band`."""
        (top, bottom), (first_rows, last_rows) = band_edges[band : band + 2], row_ranges
        mask = (last_rows >= top) & (first_rows <= bottom) & (jobs.point_counts > 0)
        band_jobs = PlotJobs._make(field[mask] for field in jobs)
        _accumulate_points(band_jobs, cloud.coordinates, padded[top:bottom], top, keep_maximum)

    # Sample one cloud at a time, and map it through the copies in all bands in parallel.
    with progress.track_task("Plotting", cloud_count * band_count) as advance:
        for cloud_index in range(cloud_count):
            rng = create_generator(seed, cloud_index)
            cloud = attractor.game.sample_cloud(cloud_size, rng, cloud_workers)
            jobs = _create_jobs(copies, cloud, point_fractions * point_count, cloud_count, rng)
            task = partial(plot_band, jobs, cloud, _compute_row_ranges(copies, cloud))
            for _ in parallel_map(task, range(band_count), workers if band_count > 1 else 1):
                advance()
    return padded[:, :width]


def _pad_row_length(width: int) -> int:
    """Round up to an odd number of cache lines, so that adjacent rows use different cache sets."""
    bins_per_line = 8
    return bins_per_line * (2 * (width // (2 * bins_per_line)) + 3)


def _resolve_point_count(point_count: float | None, covered_area: float) -> int:
    """Return `point_count`, validated; by default it is proportional to `covered_area` in bins."""
    if point_count is None:
        point_count = max(int(_DEFAULT_POINTS_PER_BIN * covered_area), _MIN_DEFAULT_POINTS)
    point_count = check_integer("points", point_count, minimum=1)
    check_limit("iterations", point_count, "the image")
    return point_count


def _plan_clouds(point_count: int, has_large_copies: bool) -> tuple[int, int]:
    """Return the size and the number of the point clouds from which to plot `point_count`."""
    cloud_count = math.ceil(point_count / _MAX_POINTS_PER_CLOUD)
    if has_large_copies:  # they would show the individual points of a single cloud
        extra_count = min(point_count // _POINTS_PER_EXTRA_CLOUD, _MAX_EXTRA_CLOUD_COUNT)
        cloud_count = max(cloud_count, extra_count)
    cloud_size = max(point_count // _POINTS_PER_CLOUD_POINT, _MIN_CLOUD_SIZE)
    return min(cloud_size, _MAX_CLOUD_SIZE), cloud_count


def _split_rows(rows: FloatArray, weights: FloatArray, height: int, band_count: int) -> list[int]:
    """Return the edges of bands that hold equal parts of `weights`, which lie at `rows`."""
    quantiles = np.arange(1, band_count) / band_count
    edges = np.quantile(rows, quantiles, weights=weights, method="inverted_cdf")
    return [0, *edges.clip(0, height).astype(int).tolist(), height]


def _create_jobs(
    copies: Copies,
    cloud: PointCloud,
    expected_counts: FloatArray,
    cloud_count: int,
    rng: np.random.Generator,
) -> PlotJobs:
    """Return the jobs for one of `cloud_count` clouds; `expected_counts` are totals over all."""
    # A copy reads the points of its own state, from a random index on.
    starts, stops = cloud.state_offsets[copies.states], cloud.state_offsets[copies.states + 1]
    counts = round_stochastically(expected_counts / cloud_count, rng) * (stops > starts)
    first_indices = starts + (rng.random(copies.size) * (stops - starts)).astype(np.int64)
    weights = copies.masses / expected_counts
    return PlotJobs(copies.matrices, weights, counts, first_indices, starts, stops)


def _compute_row_ranges(copies: Copies, cloud: PointCloud) -> tuple[FloatArray, FloatArray]:
    """Return bounds on the first and the last row that each copy of `cloud` can reach."""
    corners = [[*cloud.coordinates.min(axis=1), 1], [*cloud.coordinates.max(axis=1), 1]]
    centers, half_extents = copies.compute_boxes(np.array(corners))
    return centers[:, 1] - half_extents[:, 1] - 1, centers[:, 1] + half_extents[:, 1] + 1


@kernel(fastmath={"contract"})
def _accumulate_points(
    jobs: PlotJobs, coordinates: FloatArray, band: FloatArray, top: int, keep_maximum: bool
) -> None:
    """Add the points of `jobs` to `band` (rows, columns, channels), whose first row is `top`.

    `coordinates` (3, points) is the cloud. The bin offsets, -1 outside the band, are computed in a
    separate loop, which vectorizes.
    """
    height, width, channel_count = band.shape
    bins = band.reshape(-1)
    offsets, values = np.empty(_BATCH_SIZE, np.int32), np.empty(_BATCH_SIZE)
    for job in range(len(jobs.point_counts)):
        # The coefficients of the column, the row and the value, as affine functions of a point.
        a, b, c, d = jobs.matrices[job, 0]
        e, f, g, h = jobs.matrices[job, 1]
        p, q, r, s = jobs.matrices[job, 2]
        weight, remaining = jobs.point_weights[job], jobs.point_counts[job]
        first, stop = jobs.first_indices[job], jobs.range_stops[job]
        while remaining > 0:
            # Transform a batch of points, which ends at the latest where the slice wraps around.
            count = min(remaining, _BATCH_SIZE, stop - first)
            xs, ys, zs = coordinates[0, first:], coordinates[1, first:], coordinates[2, first:]
            for i in range(count):
                column = np.floor(a * xs[i] + b * ys[i] + c * zs[i] + d)
                row = np.floor(e * xs[i] + f * ys[i] + g * zs[i] + h) - top
                is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                offsets[i] = np.int32((row * width + column) * channel_count if is_inside else -1.0)
                values[i] = p * xs[i] + q * ys[i] + r * zs[i] + s

            # Add the batch to its bins.
            for i in range(count):
                if offsets[i] >= 0:
                    offset = np.uint32(offsets[i])
                    bins[offset] += weight
                    if channel_count > 1:
                        old = bins[offset + np.uint32(1)]
                        new = max(old, values[i]) if keep_maximum else old + weight * values[i]
                        bins[offset + np.uint32(1)] = new

            remaining -= count
            first = first + count if first + count < stop else jobs.range_starts[job]
