"""Kernels that fit weighted maps to a density through its characteristic function φ.

An invariant measure satisfies φ(ω) = Σ p·exp(iω·t)·φ(Aᵀω), summed over its maps x → Ax + t of
weight p. With the target's φ on both sides, this is a least-squares problem with an exact
Jacobian and no sampling noise. A row of `terms` is a b c d e f p.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.kernels import inner, kernel
from prodsys.evolution.ifs.cholesky import solve_cholesky
from prodsys.evolution.ifs.grids import clamp_index
from prodsys.evolution.ifs.maps import TERM_SIZE, WEIGHT_COLUMN, clip_spectral_norm, copy_rows

_MIN_WEIGHT = 0.002
_OVERRELAXATION = 1.3  # the factor on each step
_INITIAL_DAMPING = 0.05
_DAMPING_DECAY = 0.4  # after a step that lowers the error
_DAMPING_GROWTH = 6  # after one that does not
_CONVERGED_ERROR_RATIO = 0.985  # of successive errors


class FrequencyBand(NamedTuple):
    """Samples of the characteristic function, with a table for evaluating it elsewhere."""

    table: NDArray[np.complex64]  # φ on a square grid centred on ω = 0, indexed by y and then x
    spacing: float  # of that grid
    frequencies: FloatArray  # (n, 2): ω
    tapers: FloatArray  # (n,): the weight of each frequency
    expected: Float32Array  # (2n,): the terms' sum, real and imaginary parts interleaved


@inner
def _interpolate_table(band: FrequencyBand, u: float, v: float) -> tuple[complex, complex, complex]:
    """Return φ(u, v) and its two partial derivatives, by bilinear interpolation."""
    table, side, scale = band.table, len(band.table), 1 / band.spacing
    column, row = u * scale + side // 2, v * scale + side // 2
    i, j = clamp_index(row, side - 1), clamp_index(column, side - 1)
    low_slope, high_slope = table[i, j + 1] - table[i, j], table[i + 1, j + 1] - table[i + 1, j]
    low, high = table[i, j] + low_slope * (column - j), table[i + 1, j] + high_slope * (column - j)
    slope = low_slope + (high_slope - low_slope) * (row - i)
    return low + (high - low) * (row - i), slope * scale, (high - low) * scale


@kernel(fastmath=True)
def _compute_error(
    terms: FloatArray, band: FrequencyBand, residuals: Float32Array, jacobian: Float32Array
) -> float:
    """Return the squared error; fill `residuals` (2n,) and `jacobian` (terms.size, 2n).

    `residuals` is the expected value minus the terms' sum, and `jacobian` differentiates that sum.
    """
    frequencies = band.frequencies
    for i in range(len(residuals)):
        residuals[i] = band.expected[i]
    for k in range(len(terms)):
        a, b, c, d = terms[k, 0], terms[k, 1], terms[k, 2], terms[k, 3]
        e, f, weight = terms[k, 4], terms[k, 5], terms[k, WEIGHT_COLUMN]
        for i in range(len(frequencies)):
            # The term is weight * phase * φ(Aᵀω), for the frequency ω = (u, v).
            u, v, taper = frequencies[i, 0], frequencies[i, 1], band.tapers[i]
            phi, phi_du, phi_dv = _interpolate_table(band, a * u + c * v, b * u + d * v)
            phase = complex(taper * math.cos(e * u + f * v), taper * math.sin(e * u + f * v))
            value = phi * phase
            residuals[2 * i] -= weight * value.real
            residuals[2 * i + 1] -= weight * value.imag

            # Its derivatives by both components of Aᵀω and by the angle give those by a to p.
            du, dv = phi_du * phase * weight, phi_dv * phase * weight
            d_angle = complex(-value.imag * weight, value.real * weight)
            row = (du * u, dv * u, du * v, dv * v, d_angle * u, d_angle * v, value)
            for j in range(TERM_SIZE):
                jacobian[TERM_SIZE * k + j, 2 * i] = row[j].real
                jacobian[TERM_SIZE * k + j, 2 * i + 1] = row[j].imag
    return _compute_dot(residuals, residuals)


@kernel(fastmath=True)
def _compute_dot(first: Float32Array, second: Float32Array) -> float:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return float(total)


@inner
def _form_normal_equations(
    jacobian: Float32Array, residuals: Float32Array, normal: FloatArray, gradient: FloatArray
) -> None:
    """Fill the lower triangle of `normal` with J Jᵀ, and `gradient` with J r."""
    for i in range(len(gradient)):
        gradient[i] = _compute_dot(jacobian[i], residuals)
        for j in range(i + 1):
            normal[i, j] = _compute_dot(jacobian[i], jacobian[j])


@inner
def _apply_step(
    terms: FloatArray, step: FloatArray, max_norms: FloatArray, trial: FloatArray
) -> None:
    """Set `trial` to `terms` plus the flat `step`, projected onto the constraints."""
    for k in range(len(terms)):
        for j in range(TERM_SIZE):
            trial[k, j] = terms[k, j] + _OVERRELAXATION * step[TERM_SIZE * k + j]
        trial[k, WEIGHT_COLUMN] = max(trial[k, WEIGHT_COLUMN], _MIN_WEIGHT)
        clip_spectral_norm(trial, k, max_norms[k])


@kernel(fastmath=True)
def fit_jointly(
    terms: FloatArray, band: FrequencyBand, max_norms: FloatArray, max_iterations: int
) -> float:
    """Improve `terms` in place by Levenberg-Marquardt, within `max_norms`; return the error."""
    size, trial = terms.size, terms.copy()
    residuals = np.empty(len(band.expected), np.float32)
    jacobian = np.empty((size, len(residuals)), np.float32)
    normal, gradient = np.empty((size, size)), np.empty(size)
    error = _compute_error(terms, band, residuals, jacobian)
    damping, is_accepted = _INITIAL_DAMPING, True
    for _ in range(max_iterations):
        if is_accepted:  # after a rejected step, the previous equations still hold
            _form_normal_equations(jacobian, residuals, normal, gradient)
        matrix, step = normal.copy(), gradient.copy()
        for i in range(size):
            matrix[i, i] += damping * (normal[i, i] + error + 1e-9)
        solve_cholesky(matrix, step)
        _apply_step(terms, step, max_norms, trial)

        trial_error = _compute_error(trial, band, residuals, jacobian)
        is_accepted = trial_error < error
        damping *= _DAMPING_DECAY if is_accepted else _DAMPING_GROWTH
        if is_accepted:
            copy_rows(trial, terms)
            if trial_error > _CONVERGED_ERROR_RATIO * error:
                return trial_error
            error = trial_error
    return error


@kernel
def fit_separately(
    terms: FloatArray, band: FrequencyBand, max_norms: FloatArray, max_iterations: int
) -> FloatArray:
    """Apply `fit_jointly` to each term alone, and return the errors."""
    errors = np.empty(len(terms))
    for k in range(len(terms)):
        errors[k] = fit_jointly(terms[k : k + 1], band, max_norms, max_iterations)
    return errors


def subtract_terms(band: FrequencyBand, terms: FloatArray) -> FrequencyBand:
    """Return `band` with the contribution of `terms` removed from its expected values."""
    residuals = np.empty_like(band.expected)
    _compute_error(terms, band, residuals, np.empty((terms.size, len(residuals)), np.float32))
    return band._replace(expected=residuals)
