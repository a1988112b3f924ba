"""RuleClusterer: the number of clusters, robustness and saved rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import prodsys as ps
from prodsys.classifiers import RuleClusterer

POINTS, TRUE_LABELS = make_blobs(
    200, centers=[(0, 0), (10, 0), (100, 0), (100, 10)], random_state=0
)


def test_passes_scikit_learn_estimator_checks():
    check_estimator(RuleClusterer(population=100, trials=5000), on_skip=None)


@pytest.mark.parametrize(("radius", "expected"), [(1.6, 4), (10, 2), (500, 1)])
def test_radius_sets_cluster_count(radius, expected):
    assert RuleClusterer(radius=radius, random_state=1).fit(POINTS).n_clusters_ == expected


def test_close_clusters_among_distant_ones_are_separated():
    assert RuleClusterer(random_state=1).fit(POINTS).n_clusters_ == 4


def test_result_is_robust_to_scale_dimension_and_outliers():
    rows, true_labels = make_blobs(300, 30, centers=5, random_state=1)
    rows[0] = 1e7
    labels = RuleClusterer(random_state=1).fit_predict(1e3 * rows + 1e9)
    assert adjusted_rand_score(true_labels[1:], labels[1:]) == 1


def test_saved_rules_predict_nearest_center(tmp_path):
    frame = pd.DataFrame(POINTS, columns=["east km", "north"])
    model = RuleClusterer(radius=1.6, random_state=1).fit(frame)
    model.system_.save(tmp_path / "clusters.rules")
    nearest = np.linalg.norm(POINTS[:, None] / 2 - model.cluster_centers_, axis=2).argmin(axis=1)
    assert (ps.load(tmp_path / "clusters.rules").predict(frame / 2) == nearest).all()
    assert adjusted_rand_score(TRUE_LABELS, model.labels_) == 1


def test_identical_rows_form_one_cluster():
    assert RuleClusterer().fit(np.ones((20, 2))).n_clusters_ == 1


@pytest.mark.parametrize(
    ("options", "rows"),
    [({"radius": 0}, POINTS), ({"trials": 1}, POINTS), ({}, [[np.nan]]), ({}, [["a"], ["b"]])],
)
def test_failed_fit_preserves_previous_fit(options, rows):
    model = RuleClusterer(trials=1000, random_state=1).fit(POINTS)
    with pytest.raises(ps.ProdsysError):
        model.set_params(**options).fit(rows)
    assert (model.predict(POINTS) == model.labels_).all()


@pytest.mark.parametrize("distribution", ["uniform", "normal", "exponential"])
@pytest.mark.parametrize("shape", [(500, 1), (80, 2), (1500, 3), (300, 12)])
def test_unimodal_data_forms_one_cluster(distribution, shape):
    rows = getattr(np.random.default_rng(7), distribution)(size=shape)
    model = RuleClusterer(random_state=1).fit(rows)
    assert model.n_clusters_ == 1
    assert not model.labels_.any()
    assert model.cluster_centers_[0] == pytest.approx(np.median(rows, axis=0))


def test_overlapping_clusters_are_not_merged_into_one():
    rows, true_labels = make_blobs(600, centers=[(0, 0), (4, 0), (2, 3.5)], random_state=3)
    model = RuleClusterer(random_state=1).fit(rows)
    assert model.silhouette_ < 0.6
    assert adjusted_rand_score(true_labels, model.labels_) > 0.8


def test_explicit_radius_partitions_unimodal_data():
    rows = np.random.default_rng(7).random((500, 2))
    assert RuleClusterer(radius=0.15, random_state=1).fit(rows).n_clusters_ > 3
