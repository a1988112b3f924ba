"""A scikit-learn clusterer that determines the number of clusters with XCSF."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils.validation import validate_data

from prodsys.classifiers.clustering.centroids import CentroidDistance
from prodsys.classifiers.clustering.selection import (
    MIN_CLUSTER_FRACTION,
    Clustering,
    assign_labels,
    extract_clustering,
    has_cluster_structure,
)
from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.classifiers.estimators.sklearn_api import NotFittedError
from prodsys.classifiers.learners import XCSF
from prodsys.classifiers.system import Classifier, ClassifierRule
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.core.rules import Rule
from prodsys.core.validation import check_integer, check_positive
from prodsys.environments.features import Inputs
from prodsys.environments.supervised import Table

_RELATIVE_RADII = np.geomspace(0.03, 0.9, 14)  # fractions of the radius of the whole data
_SAMPLE_SIZE = 1000  # rows on which clusterings are extracted and compared
_MAX_TRIALS_PER_RADIUS, _TRIALS_PER_ROW = 2000, 20  # by default
_XCSF_SETTINGS: dict[str, Any] = {
    "learning_rate": 0.05,
    "accuracy_power": 5,
    "spread": 0.3,
    "ga_interval": 12,
    "mutation": 0.4,
    "crossover": 0.5,
    "subsumption_experience": 20,
}


class _InvalidDataError(ProdsysError, TypeError):
    """scikit-learn's estimator checks require a TypeError for non-numeric data."""


class RuleClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clustering with an accuracy-based classifier system, after Tamee, Bull and Pinngern (2007).

    Box-shaped rules generalize until the mean distance of their rows from their centroid reaches
    `radius`. A greedy cover by accurate rules gives the centers, and each row joins the nearest.

    Parameters
    ----------
    radius : float, optional
        The scale of a cluster, in the units of the data. By default 14 radii are tried. The one
        with the most well-separated clusters is chosen, or else the one with the best silhouette.
        Data without significant cluster structure then gives one cluster.
    population : int, default 400
        The maximum number of rules.
    trials : int, optional
        The number of training samples over all radii; by default 28,000, or 280 per row if fewer.
    random_state : int or numpy.random.RandomState, optional
        The seed.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row; 0 is the largest.
    n_clusters_ : int
        The number of clusters.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The median of each cluster.
    radius_, silhouette_ : float
        The chosen radius, and the mean silhouette, which is 0 for one cluster.
    system_ : Classifier
        Rules that reproduce `predict` and can be saved.
    seed_ : int
        The seed that repeats the fit.
    """

    def __init__(
        self,
        *,
        radius: float | None = None,
        population: int = 400,
        trials: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.radius, self.population = radius, population
        self.trials, self.random_state = trials, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array_like or data frame of shape (n_samples, n_features)
            Finite numbers. Distances are Euclidean, so the columns need comparable scales.
        y : None
            Ignored.

        Returns
        -------
        RuleClusterer
            The fitted estimator.

        Raises
        ------
        ProdsysError
            If `X` or a parameter is invalid. An earlier fit is then unchanged.
        """
        rows = _validate_rows(clone(self), X, reset=True)
        state = self.random_state
        seed = resolve_seed(state.randint(2**31) if hasattr(state, "randint") else state)
        names = getattr(X, "columns", [f"x{index}" for index in range(rows.shape[1])])
        inputs, origin = Inputs.from_data(rows, names), np.median(rows, axis=0)
        scale = _estimate_radius(rows - origin)
        _, silhouette, radius, centers = self._find_clustering((rows - origin) / scale, scale, seed)
        rules = list(_create_rules(rows, inputs, centers, origin, scale))
        _validate_rows(self, X, reset=True)  # the first change to self, after all that can fail
        self.system_ = Classifier(rules, inputs, len(centers), decision="payoff")
        self.silhouette_, self.radius_, self.seed_ = silhouette, radius * scale, seed
        self.cluster_centers_, self.n_clusters_ = origin + scale * centers, len(centers)
        self.labels_ = self.system_.predict(rows)
        return self

    def predict(self, X: Any) -> IntArray:
        """Assign each row to the nearest cluster center.

        Parameters
        ----------
        X : array_like or data frame of shape (n_samples, n_features)
            Finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,)
            The cluster indices.

        Raises
        ------
        ProdsysError
            If the estimator is not fitted, or `X` does not fit it.
        """
        if not hasattr(self, "system_"):
            raise NotFittedError("this RuleClusterer is not fitted yet: call `fit` first")
        return self.system_.predict(_validate_rows(self, X, reset=False))

    def _find_clustering(self, rows: FloatArray, scale: float, seed: int) -> Clustering:
        """Train one population on increasing radii, and choose among the clusterings of `rows`."""
        radii, trials = _RELATIVE_RADII.tolist(), self.trials
        if trials is None:
            trials = len(radii) * min(_MAX_TRIALS_PER_RADIUS, _TRIALS_PER_ROW * len(rows))
        if self.radius is not None:
            radii = [check_positive("radius", self.radius) / scale]
        trials_per_radius = check_integer("trials", trials, len(radii)) // len(radii)

        # XCSF covers the rows with rules whose error is the distance from their centroid.
        inputs = Inputs.from_bounds(rows.min(axis=0), rows.max(axis=0))
        table = Table(rows, np.zeros(len(rows)), inputs=inputs, regression=True)
        settings: dict[str, Any] = _XCSF_SETTINGS | {
            "population": self.population,
            "specificity": min(4 / len(inputs), 1),
        }
        agent = XCSF(seed=seed, prediction=CentroidDistance(), **settings).learn(table, 0)
        parts: Any = agent.parts

        # Each radius gives one candidate clustering, which is scored on a sample of the rows.
        sample = rows[create_generator(seed).permutation(len(rows))[:_SAMPLE_SIZE]]
        distances, candidates = cdist(sample, sample), []
        for radius in radii:
            parts["credit"].target_error = radius
            agent.learn(table, trials_per_radius)
            coverage = np.zeros((len(parts["prediction"].numbers), len(sample)))
            parts["prediction"].fill_coverage(sample, coverage)
            candidates.append(extract_clustering(coverage, sample, distances, radius))
        best = max(candidates, key=attrgetter("separated_count", "silhouette"))
        if self.radius is None and not has_cluster_structure(best, sample):
            return Clustering(0, 0.0, 1.0, np.zeros((1, len(inputs))))
        return best


def _validate_rows(estimator: RuleClusterer, rows: Any, reset: bool) -> FloatArray:
    try:
        return np.asarray(validate_data(estimator, rows, dtype=np.float64, reset=reset))
    except (TypeError, ValueError) as error:
        raise _InvalidDataError(str(error)) from error


def _estimate_radius(offsets: FloatArray) -> float:
    """Return the winsorized mean length of `offsets`, or a positive fallback if that is 0."""
    if (largest := np.abs(offsets).max()) > 1e150:
        raise ProdsysError(f"values in X differ by {largest:.3g}; the maximum is 1e150")
    lengths = np.linalg.norm(offsets, axis=1)
    clipped = np.minimum(lengths, np.quantile(lengths, 1 - MIN_CLUSTER_FRACTION))
    return float(clipped.mean() or largest or 1)


def _create_rules(
    rows: FloatArray, inputs: Inputs, centers: FloatArray, origin: FloatArray, scale: float
) -> Iterator[ClassifierRule]:
    """Yield each cluster's bounding box with weight 0, then the rules that decide.

    The nearest center ``c`` maximizes ``c.x - c.c / 2``, which is a linear prediction.
    """
    labels = assign_labels((rows - origin) / scale, centers)
    for label in range(len(centers)):
        members = rows[labels == label]
        lows, highs = members.min(axis=0).tolist(), members.max(axis=0).tolist()
        box = map(Clause, inputs.positions, lows, highs)
        yield Rule(Clauses(box), label, 0.0, attributes={"prediction": 0.0, "rows": len(members)})
    for label, center in enumerate(centers):
        coefficients = (-center @ (center / 2 + origin / scale), *center / scale)
        yield Rule(Clauses(), label, attributes={"prediction": tuple(map(float, coefficients))})
