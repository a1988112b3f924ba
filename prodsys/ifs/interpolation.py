"""Interpolation between two affine systems, whose numbers of maps may differ."""

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.chaos_game import ChaosGame


def interpolate_maps(first: Attractor, second: Attractor, fraction: float) -> ChaosGame:
    """Interpolate linearly between maps that are paired by an optimal assignment.

    The system with fewer maps repeats some. Maps are compared and interpolated in coordinates in
    which both attractors have the same center and size.
    """

    def interpolate(start: FloatArray, end: FloatArray) -> FloatArray:
        return (1 - fraction) * start + fraction * end

    start, end = first.game, second.game
    start_basis, end_basis = _compute_basis(first), _compute_basis(second)
    start_maps = np.linalg.inv(start_basis) @ start.matrices @ start_basis
    end_maps = np.linalg.inv(end_basis) @ end.matrices @ end_basis
    # The pairs with the largest dot products have the least squared differences.
    dot_products = start_maps.reshape(-1, 16) @ end_maps.reshape(-1, 16).T
    start_indices, end_indices = pair_maps(-dot_products)
    normalized_maps = interpolate(start_maps[start_indices], end_maps[end_indices])
    basis = interpolate(start_basis, end_basis)
    matrices = basis @ normalized_maps @ np.linalg.inv(basis)
    if start.transitions is None and end.transitions is None:
        start_weights = split_weights(start.weights, start_indices)
        end_weights = split_weights(end.weights, end_indices)
        return ChaosGame(matrices, interpolate(start_weights, end_weights), None)
    start_rows = expand_transitions(start.weights, start.transitions, start_indices)
    end_rows = expand_transitions(end.weights, end.transitions, end_indices)
    equal_weights = np.full(len(matrices), 1 / len(matrices))
    return ChaosGame(matrices, equal_weights, interpolate(start_rows, end_rows))


def pair_maps(costs: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the rows and columns of an optimal assignment; the shorter side repeats cyclically."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = (np.resize(np.arange(count), max(costs.shape)) for count in costs.shape)
    _, order = linear_sum_assignment(costs[np.ix_(rows, columns)])
    return rows, columns[order]


def _compute_basis(attractor: Attractor) -> FloatArray:
    """Return the (4, 4) matrix that maps the centered unit cube to one around `attractor`."""
    low, high = attractor.visible_hull.min(axis=0), attractor.visible_hull.max(axis=0)
    size = (high - low).max()
    is_single_point = size <= 1e-9 * np.abs(high[:3]).max()
    matrix = np.eye(4) * (1 if is_single_point else size)
    matrix[:, 3] = (low + high) / 2
    return matrix


def split_weights(weights: FloatArray, map_indices: IntArray) -> FloatArray:
    """Index the last axis, and divide the weight of a repeated map among its repetitions."""
    return np.asarray(weights[..., map_indices] / np.bincount(map_indices)[map_indices])


def expand_transitions(
    weights: FloatArray, transitions: FloatArray | None, map_indices: IntArray
) -> FloatArray:
    """Return the transition matrix among the possibly repeated maps `map_indices`."""
    if transitions is None:
        return split_weights(np.tile(weights, (len(map_indices), 1)), map_indices)
    return split_weights(transitions[map_indices], map_indices)
