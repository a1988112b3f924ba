"""Projected L-BFGS against an exact solver."""

import numpy as np
import pytest
from scipy.optimize import nnls

from prodsys.classifiers.estimators.lbfgs import minimize_nonnegative


@pytest.mark.parametrize("seed", range(5))
def test_nonnegative_least_squares_reaches_the_exact_minimum(seed):
    rng = np.random.default_rng(seed)
    matrix, targets = rng.normal(size=(60, 30)), rng.normal(size=60)

    def evaluate(point):
        residuals = matrix @ point - targets
        return residuals @ residuals, 2 * residuals @ matrix

    point = minimize_nonnegative(evaluate, rng.random(30), 100)
    assert point.min() == 0
    assert evaluate(point)[0] == pytest.approx(nnls(matrix, targets)[1] ** 2, rel=2e-3)
