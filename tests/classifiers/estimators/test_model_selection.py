"""Regularization, calibration and row weights of the estimators."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

import prodsys as ps
from prodsys.classifiers import RuleClassifier, RuleRegressor
from prodsys.cli.app import run_command

SMALL = {"population": 200, "random_state": 0}
both_forms = pytest.mark.parametrize("compact", [False, True])


def create_noisy_xor(row_count, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(row_count, 30))
    return rows, (rows[:, 4] > 0) ^ (rows[:, 21] > 0.2) ^ (rng.random(row_count) < 0.15)


@both_forms
def test_interaction_is_learned_and_calibrated_without_memorizing_noise(compact):
    train, test = create_noisy_xor(800, 0), create_noisy_xor(3000, 1)
    model = RuleClassifier(compact=compact, **SMALL).fit(*train)
    assert model.score(*test) > 0.82
    assert model.score(*train) < 0.89
    confidence = model.predict_proba(test[0]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(*test), abs=0.04)
    assert model.feature_importances_[[4, 21]].min() > 0.4
    assert model.feature_importances_.sum() == pytest.approx(1)
    if compact:
        assert max(len(rule.condition) for rule in model.system_.rules) <= 2


@both_forms
def test_random_labels_give_the_class_priors_or_the_mean(compact):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(400, 10)), rng.random(400) < 0.3
    classifier = RuleClassifier(compact=compact, **SMALL).fit(rows, labels)
    assert classifier.predict_proba(rows)[:, 1] == pytest.approx(labels.mean(), abs=0.02)
    regressor = RuleRegressor(compact=compact, **SMALL).fit(rows, labels * 1.0)
    assert regressor.predict(rows) == pytest.approx(labels.mean(), abs=0.02)


@both_forms
def test_sample_weight_resolves_conflicting_labels(compact):
    rows = np.random.default_rng(0).random((400, 3))
    labels, is_trusted = rows[:, 0] > 0.5, np.arange(400) % 3 == 0
    observed, weights = labels ^ ~is_trusted, np.where(is_trusted, 1e-3, 1e-5)
    for estimator_class, minimum in [(RuleClassifier, 0.95), (RuleRegressor, 0.8)]:
        model = estimator_class(compact=compact, **SMALL).fit(rows, observed * 1.0, weights)
        assert model.score(rows, labels * 1.0) > minimum


@both_forms
def test_balanced_class_weight_raises_minority_recall(compact):
    rng = np.random.default_rng(0)
    rows = rng.random((600, 2))
    labels = np.where(rng.random(600) < 0.3 * (rows[:, 0] > 0.6), "rare", "common")

    def compute_recall(class_weight):
        model = RuleClassifier(compact=compact, class_weight=class_weight, **SMALL)
        return np.mean(model.fit(rows, labels).predict(rows[labels == "rare"]) == "rare")

    assert compute_recall(None) < 0.4
    assert compute_recall("balanced") > 0.9


def test_row_with_zero_weight_is_omitted():
    frame = pd.DataFrame({"city": ["Oslo", "Lima"] * 30 + ["Pune"]})
    model = RuleClassifier(**SMALL).fit(frame, [0, 1] * 30 + [2], [1] * 60 + [0])
    assert "Pune" not in model.system_.to_text()
    assert model.predict_proba(frame[:2]).round(1).tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [1, np.inf, 1], [1, 1], [0, 0, 0]])
def test_invalid_sample_weight_is_rejected(weights):
    with pytest.raises(ps.ProdsysError, match="weight"):
        RuleClassifier(**SMALL).fit(np.eye(3), [0, 1, 1], weights)


@pytest.mark.parametrize("estimator_class", [RuleClassifier, RuleRegressor])
def test_command_names_its_algorithm_and_equals_the_estimator(estimator_class, tmp_path, capsys):
    rows, labels = create_noisy_xor(200, 0)
    frame = pd.DataFrame(rows[:, [4, 21, 0]].round(2), columns=[*"abc"])
    labels = np.where(labels, "yes", "no") if estimator_class is RuleClassifier else labels + 0.5
    frame.assign(label=labels).to_csv(table := tmp_path / "table.csv", index=False)
    options = ["--label=label", "--seed=0", "--set=population=200", f"-o{tmp_path / 'm.rules'}"]
    assert run_command(["learn", "xcs", str(table), *options]) == 0
    assert f"{estimator_class.__name__} (rules from gradient boosting" in capsys.readouterr().err
    assert ps.load(tmp_path / "m.rules") == estimator_class(**SMALL).fit(frame, labels).system_


@both_forms
def test_rare_class_in_a_large_table_is_learned(compact):
    labels = np.arange(30_000) < 19  # none is in a stratified fold of 1,500 rows
    rows = np.c_[labels, np.random.default_rng(0).random(30_000)]
    model = RuleClassifier(compact=compact, **SMALL).fit(rows, labels)
    assert model.score(rows, labels) == 1


def test_list_is_calibrated_on_a_small_hard_table():
    rows, labels = make_classification(
        3200, 15, n_informative=8, n_classes=4, flip_y=0.05, random_state=200
    )
    model = RuleClassifier(compact=True, **SMALL).fit(rows[:200], labels[:200])
    confidence = model.predict_proba(rows[200:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(rows[200:], labels[200:]), abs=0.07)


@both_forms
def test_classes_of_two_rows_are_learned(compact):
    labels = np.arange(60) // 2
    rows = np.c_[labels + np.arange(60) % 2 / 10]
    assert RuleClassifier(compact=compact, **SMALL).fit(rows, labels).score(rows, labels) > 0.8


def create_bit_rows(column_count):
    return np.array([*itertools.product([0, 1], repeat=column_count)])


@both_forms
@pytest.mark.parametrize("column_count", [2, 3, 5])
def test_truth_table_is_learned_exactly(column_count, compact):
    rows = create_bit_rows(column_count)
    counts = rows.sum(axis=1)
    for labels in [counts % 2, counts == column_count, counts > 0, counts]:
        assert RuleClassifier(compact=compact, **SMALL).fit(rows, labels).score(rows, labels) == 1


def test_truth_table_with_text_and_a_constant_column_gives_a_minimal_list():
    frame = pd.DataFrame(np.where(create_bit_rows(3), "on", "off"), columns=[*"abc"]).assign(d=1)
    labels = (frame.a == "on") & (frame.b == "on")
    model = RuleClassifier(compact=True, **SMALL).fit(frame, labels)
    assert model.score(frame, labels) == 1
    assert [len(rule.condition) for rule in model.system_.rules] == [2]


@pytest.mark.parametrize(
    "rows",
    [np.arange(32)[:, None], create_bit_rows(8)[::7], create_bit_rows(7)],
    ids=["one numeric column", "incomplete", "cross-validated"],
)
def test_random_labels_outside_a_truth_table_give_few_rules(rows):
    labels = np.random.default_rng(0).random(len(rows)) < 0.5
    assert len(RuleClassifier(compact=True, **SMALL).fit(rows, labels).system_.rules) <= 3


def test_skewed_weights_do_not_make_noise_significant():
    constant_count = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rows, labels = rng.normal(size=(300, 5)), rng.random(300) < 0.5
        model = RuleClassifier(**SMALL).fit(rows, labels, rng.lognormal(0, 2, 300))
        constant_count += not model.feature_importances_.any()
    assert constant_count >= 7


def test_extreme_class_weight_keeps_separable_classes():
    rows = np.random.default_rng(0).random((400, 2))
    labels = rows[:, 0] > 0.5
    model = RuleClassifier(class_weight={True: 1000}, **SMALL).fit(rows, labels)
    assert model.score(rows, labels) > 0.9
