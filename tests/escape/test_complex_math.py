import numpy as np
import pytest

from prodsys.escape import complex_math


@pytest.mark.parametrize("name", ["sin", "cos", "exp", "log", "sqrt"])
@pytest.mark.parametrize("scale", [1e-200, 1e-5, 1, 100])
def test_function_has_double_precision(name, scale):
    points = np.random.default_rng(1).normal(0, scale, (300, 2)) @ [1, 1j]
    actual = [getattr(complex_math, name)(z) for z in points]
    absolute_tolerance = 1e-15 if name == "log" else 0  # its relative error is unbounded at 1
    np.testing.assert_allclose(actual, getattr(np, name)(points), 1e-15, absolute_tolerance)


@pytest.mark.parametrize("name", ["log", "sqrt"])
@pytest.mark.parametrize("z", [complex(-4, -0.0), -4 + 0j, 1e300 + 1e300j, 0j])
def test_branch_cut_and_extreme_values(name, z):
    with np.errstate(all="ignore"):
        actual, expected = getattr(complex_math, name)(np.complex128(z)), getattr(np, name)(z)
    np.testing.assert_allclose(actual, expected, 1e-15)
