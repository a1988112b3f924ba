"""From a population of boxes to a clustering, and the choice among clusterings."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bdtr
from sklearn.metrics import silhouette_samples

from prodsys.core.arrays import BoolArray, FloatArray, IntArray

MIN_CLUSTER_FRACTION = 0.01

_RADIUS_TOLERANCE = 1.1  # evolution keeps the errors near the radius, on either side
_SEPARATED_SILHOUETTE = 0.65  # the two halves of a unimodal cluster do not both reach this
_STRONG_SILHOUETTE = 0.7  # Kaufman and Rousseeuw's threshold for strong structure
_SIGNIFICANCE_LEVEL = 0.05
_MAX_TESTED_CLUSTERS = 12
_WINDOW_RADIUS = 0.2  # as a fraction of the distance between two centers
_CYLINDER_QUANTILE = 0.9  # of the members' distances from the axis


class Clustering(NamedTuple):
    """A candidate partition, which is ranked by `separated_count` and then by `silhouette`."""

    separated_count: int  # the number of clusters if all are well separated, and otherwise 0
    silhouette: float
    radius: float
    centers: FloatArray  # largest cluster first


def assign_labels(rows: FloatArray, centers: FloatArray) -> IntArray:
    """Return the index of the nearest center for each row."""
    labels: IntArray = cdist(rows, centers).argmin(axis=1)
    return labels


def extract_clustering(
    coverage: FloatArray, rows: FloatArray, distances: FloatArray, radius: float
) -> Clustering:
    """Compact a population to cluster centers, and score them.

    Parameters
    ----------
    coverage : ndarray of shape (rule_count, row_count)
        1 where a rule matches a row, and otherwise 0.
    rows : ndarray of shape (row_count, input_count)
        The sample.
    distances : ndarray of shape (row_count, row_count)
        Its pairwise distances.
    radius : float
        The target error of the rules.
    """
    # Refine the centers by one k-medians step, and order them by cluster size.
    labels = assign_labels(rows, _select_centers(coverage[coverage.any(axis=1)], rows, radius))
    by_size = sorted(set(labels.tolist()), key=lambda label: -np.sum(labels == label))
    centers = np.array([np.median(rows[labels == label], axis=0) for label in by_size])
    used, labels = np.unique(assign_labels(rows, centers), return_inverse=True)
    if not 1 < len(used) < len(rows):
        return Clustering(0, 0.0, radius, centers[used])

    # The clusters are well separated if each one's mean silhouette is above the threshold.
    scores = silhouette_samples(distances, labels, metric="precomputed")
    is_separated = (np.bincount(labels, scores) > _SEPARATED_SILHOUETTE * np.bincount(labels)).all()
    return Clustering(len(used) * int(is_separated), float(scores.mean()), radius, centers[used])


def _select_centers(coverage: FloatArray, rows: FloatArray, radius: float) -> FloatArray:
    """Cover the rows greedily with accurate rules, and return those rules' centroids."""
    sizes = coverage.sum(axis=1)
    centroids = coverage @ rows / sizes[:, None]
    total_errors = (cdist(centroids, rows) * coverage).sum(axis=1)
    is_accurate = total_errors <= _RADIUS_TOLERANCE * radius * sizes
    uncovered, selected = np.ones(len(rows)), list[int]()
    while True:
        gains = coverage @ uncovered
        gains *= is_accurate & (2 * gains > sizes)  # a mostly covered rule is not a new cluster
        if gains.max(initial=0) <= MIN_CLUSTER_FRACTION * len(rows):
            return centroids[selected] if selected else rows[:1]
        selected.append(int(gains.argmax()))
        uncovered *= 1 - coverage[selected[-1]]


def has_cluster_structure(clustering: Clustering, rows: FloatArray) -> bool:
    """Return whether the clusters are well separated, or some pair has a density dip between."""
    if clustering.separated_count or clustering.silhouette > _STRONG_SILHOUETTE:
        return True
    centers, labels = clustering.centers, assign_labels(rows, clustering.centers)
    pairs = [list(pair) for pair in combinations(range(min(len(centers), _MAX_TESTED_CLUSTERS)), 2)]
    p_values = (_test_density_dip(rows, centers[pair], np.isin(labels, pair)) for pair in pairs)
    return any(p_value * len(pairs) < _SIGNIFICANCE_LEVEL for p_value in p_values)  # Bonferroni


def _test_density_dip(rows: FloatArray, centers: FloatArray, is_member: BoolArray) -> float:
    """Return the p-value of the hypothesis that density does not dip between two centers.

    It counts the rows in three equal sections of a cylinder around the axis: at each center and
    halfway. Under a log-concave density, the middle section is never the sparsest.
    """
    # Project the rows onto the axis, on which the centers are at 0 and 1.
    axis, offsets = centers[1] - centers[0], rows - centers[0]
    positions = offsets @ axis / (axis @ axis)
    distances = np.linalg.norm(offsets - np.outer(positions, axis), axis=1)
    positions = positions[distances <= np.quantile(distances[is_member], _CYLINDER_QUANTILE) + 1e-9]

    # A one-sided binomial test of the middle count against the smaller count at a center.
    first, middle, last = (np.abs(positions - [[0], [0.5], [1]]) < _WINDOW_RADIUS).sum(axis=1)
    return float(bdtr(middle, middle + min(first, last), 0.5))
