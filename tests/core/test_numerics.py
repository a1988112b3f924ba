"""Roulette-wheel selection and damped least squares."""

import numpy as np
import pytest

from prodsys.core.numerics import (
    sample_cumulative_index,
    sample_weighted_index,
    solve_damped_least_squares,
)


@pytest.mark.parametrize("weights", [[1], [0, 3, 0, 1], [2, 2, 4, 0, 0], [1, 1, 1, 1, 1, 1, 2]])
def test_roulette_frequencies_equal_the_weights(weights):
    weights = np.array(weights, float)
    uniforms = np.arange(64) / 64
    indices = [sample_weighted_index(weights, uniform) for uniform in uniforms]
    assert np.array_equal(np.bincount(indices, minlength=len(weights)) / 64, weights / sum(weights))
    cumulative = np.cumsum(weights)[None]
    assert indices == [sample_cumulative_index(cumulative, 0, uniform) for uniform in uniforms]


def test_roulette_without_weight_selects_nothing():
    assert sample_weighted_index(np.zeros(3), 0.5) == -1


def test_damped_least_squares_equals_ridge_regression():
    rng = np.random.default_rng(0)
    jacobian, residuals = rng.normal(size=(20, 3)), rng.normal(size=20)
    augmented = np.vstack([jacobian, 2 * np.eye(3)])
    expected = np.linalg.lstsq(augmented, np.r_[residuals, 0, 0, 0])[0]
    assert np.allclose(solve_damped_least_squares(jacobian, residuals, damping=4), expected)
