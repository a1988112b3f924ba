"""The kernels' algebra, against NumPy and against finite differences."""

import numpy as np
import pytest
from scipy import ndimage

from prodsys.evolution.ifs import transfer_operator
from prodsys.evolution.ifs.cholesky import solve_cholesky
from prodsys.evolution.ifs.ellipses import find_best_ellipse
from prodsys.evolution.ifs.map_sequences import MapSampler
from prodsys.evolution.ifs.maps import clip_spectral_norms, compute_quotients
from prodsys.evolution.ifs.mask_pyramid import MaskPyramid
from prodsys.evolution.ifs.nearest_pixels import find_nearest_pixels
from prodsys.evolution.ifs.orbits import Orbit, compute_jacobian, compute_orbit_iou


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_clipping_limits_singular_values_and_keeps_singular_vectors(rng):
    maps = rng.normal(0, 0.8, (200, 6))
    left, values, right = np.linalg.svd(maps[:, :4].reshape(-1, 2, 2))
    expected = left * np.minimum(values, 0.97)[:, None] @ right
    assert clip_spectral_norms(maps) == pytest.approx(np.c_[expected.reshape(-1, 4), maps[:, 4:]])


def test_cholesky_solution_matches_numpy(rng):
    root, vector = rng.normal(size=(9, 12)), rng.normal(size=9)
    expected = np.linalg.solve(root @ root.T, vector)
    solve_cholesky(np.tril(root @ root.T), vector)
    assert vector == pytest.approx(expected)


def test_map_frequencies_follow_weights():
    indices = MapSampler(100_000).sample_indices(np.array([0.7, 0, 0.3]))
    assert np.bincount(indices) / 100_000 == pytest.approx([0.7, 0, 0.3], abs=0.005)


def test_quotients_factor_a_composed_map():
    outer, inner = np.array([0.5, 0, 0, 0.6, 1, 0]), np.array([0, 0.5, 0.5, 0, 0, 2])
    quotients = compute_quotients(np.array([inner, [0, 0.25, 0.3, 0, 1, 1.2]]), 1)
    assert np.abs(quotients - outer).max(axis=1).min() < 1e-9


def test_nearest_pixels_approximate_the_exact_distance_transform(rng):
    mask = rng.random((40, 60)) < 0.05
    offsets = np.array(find_nearest_pixels(mask))
    assert mask[tuple((np.indices(mask.shape) + offsets)[:, 8:-8, 8:-8])].all()
    errors = np.hypot(*offsets) - ndimage.distance_transform_edt(~mask)
    assert errors[8:-8, 8:-8].mean() < 0.1


def test_orbit_jacobian_matches_finite_differences(rng):
    grid, maps = MaskPyramid(np.eye(9, dtype=bool)).fine, rng.uniform(-0.4, 0.4, (3, 6))
    indices = MapSampler(200).sample_indices(np.ones(3) / 3)
    steps = np.arange(100, 200, dtype=np.int32)

    def compute_orbit(maps):
        orbit = Orbit.allocate(indices, grid)
        compute_orbit_iou(maps, grid, orbit)
        return orbit

    delta, normal = rng.normal(0, 1e-3, maps.shape), np.array([0.6, 0.8])
    orbit, moved = compute_orbit(maps), compute_orbit(maps + delta)
    expected = np.c_[moved.x - orbit.x, moved.y - orbit.y][steps] @ normal
    jacobian = compute_jacobian(maps, orbit, steps, np.tile(normal, (100, 1)))
    assert jacobian @ delta.ravel() == pytest.approx(expected, abs=1e-4)


def test_transfer_operator_adjoint_matches_finite_differences(rng):
    frame = transfer_operator.GridFrame(20.0, 22.0, 25.0, 24.0)
    parameters = np.array(
        [
            [0.5, 0.2, -0.1, 0.45, 0.2, -0.1, 0.2, -0.1, -0.5, 0.9, 0.4, 0.1],
            [-0.2, 0.1, 0.15, 0.3, -0.3, 0.3, -0.1, 0.3, -1.0, 0.2, 0.5, 0.7],
        ]
    )
    source = rng.random((48, 50, 4), np.float32)
    table = transfer_operator.compute_summed_area_table(source)
    y, x = np.mgrid[:48, :50, :4][:2] / 16
    coefficients = np.sin(x + 0.7 * y + np.arange(4)).astype(np.float32)

    def compute_loss(parameters, table):
        weights = np.exp(parameters[:, 8])
        histogram = transfer_operator.push_forward(parameters, weights, table, frame)
        return np.vdot(histogram.astype(float), coefficients)

    gradient, source_gradient = transfer_operator.backpropagate(
        parameters, np.exp(parameters[:, 8]), table, frame, coefficients
    )
    deltas = 1e-3 * np.eye(24).reshape(24, 2, 12)
    expected = [
        (compute_loss(parameters + delta, table) - compute_loss(parameters - delta, table)) / 2e-3
        for delta in deltas
    ]
    assert gradient.ravel() == pytest.approx(expected, abs=2e-3)
    # The loss is linear in the source, so the adjoint predicts it for any other source.
    source[:20] *= 5
    predicted = np.vdot(source_gradient, source[..., 3]) / source[..., 3].sum()
    table = transfer_operator.compute_summed_area_table(source)
    assert predicted == pytest.approx(compute_loss(parameters, table), abs=1e-4)


def test_ellipse_search_recovers_a_thin_oblique_ellipse(rng):
    y, x = np.mgrid[:90, :120] + 0.5
    u, v = (x - 70) * 0.8 + (y - 40) * 0.6, (y - 40) * 0.8 - (x - 70) * 0.6
    expected = np.hypot(u / 35, v / 5) < 1
    gains = np.where(expected, 1, -1).astype(np.float32)
    total, region = find_best_ellipse(gains, rng.choice(np.flatnonzero(expected), 8), rng)
    assert total == gains[region].sum() > 0.9 * expected.sum()
