"""Feature screening finds pure interactions, and selects nothing from noise."""

import numpy as np
import pytest

from prodsys.classifiers.decision_lists.binning import BinnedTable
from prodsys.classifiers.estimators.screening import select_columns
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.environments.features import Input, Inputs


def screen_table(rows, labels, class_count=2, categories=()):
    inputs = Inputs(Input(f"x{i}", categories=categories, gaps=True) for i in range(rows.shape[1]))
    data = TrainingSet(
        BinnedTable(inputs, rows * 1.0), labels * 1.0, np.ones(len(rows)), class_count
    )
    return select_columns(data, len(inputs), np.random.default_rng(0)).tolist()


@pytest.mark.parametrize("columns", [[39], [0, 39], [0, 1, 2], [37, 38, 39], [3, 17, 18, 30]])
def test_pure_parity_is_found(columns):
    rng = np.random.default_rng(0)
    rows = rng.binomial(2, 0.5, (500, 40))
    labels = (rows[:, columns] == 1).sum(axis=1) % 2 ^ (rng.random(500) < 0.2)
    assert screen_table(rows, labels) == columns


def test_product_is_found_beside_a_main_effect_in_regression():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 30))
    labels = 5 * rows[:, 1] + rows[:, 4] * rows[:, 9] + rng.normal(size=600)
    rows[rng.random(rows.shape) < 0.01] = np.nan
    assert screen_table(rows, labels, class_count=0) == [1, 4, 9]


def test_modular_sum_of_categories_is_found():
    rows = np.random.default_rng(0).integers(6, size=(500, 20))
    assert screen_table(rows, (rows[:, 2] + rows[:, 7]) % 6, 6, tuple("abcdef")) == [2, 7]


@pytest.mark.parametrize("positive_rate", [0.5, 0.03])
def test_random_labels_select_nothing_among_rare_and_duplicate_columns(positive_rate):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.binomial(2, rng.uniform(0, 0.3, 15), (800, 15)), 2)
    assert screen_table(rows, rng.random(800) < positive_rate) == []
