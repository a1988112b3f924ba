"""Fitting an attractor's own histogram to a density, by Gauss-Newton steps on a mesh.

Unlike the collage equation, this also holds for a cropped density, and for one that no IFS
generates exactly.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.numerics import solve_damped_least_squares
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.ifs.histogram_jacobian import accumulate_jacobian
from prodsys.evolution.ifs.map_sequences import MapSampler
from prodsys.evolution.ifs.maps import (
    MAP_COLUMNS,
    TERM_SIZE,
    WEIGHT_COLUMN,
    LocalFrame,
    clip_spectral_norms,
)
from prodsys.evolution.targets.density import Density

_DAMPING = 0.004  # added to the diagonal of the normal matrix
_RELATIVE_DAMPING = 0.002  # the fraction by which that diagonal is increased
_OVERRELAXATION = 1.3  # the factor on each step
_MIN_STRIDE = 1.5  # cells between nodes
_PSEUDOCOUNT = 4  # points added to each node's variance


class HistogramFitter:
    """Fits rows a b c d e f p on a mesh whose nodes are `spacing` apart in `frame`.

    The nodes on the mesh's border are ignored.
    """

    def __init__(
        self, target: Density, frame: LocalFrame, spacing: float, point_count: int
    ) -> None:
        # Splat the target onto the mesh with the bilinear weights that the orbit will use.
        stride = max(spacing * frame.unit / target.cell_size, _MIN_STRIDE)
        rows, columns = (_create_tent_matrix(side, stride) for side in target.masses.shape)
        self._shape = len(rows), len(columns)
        self._expected = (rows @ target.masses @ columns.T)[1:-1, 1:-1].ravel()
        self._expected /= self._expected.sum() or 1

        # A point's mesh position is scale * point + offset. The offsets carry the target's blur.
        self._scale = frame.unit / target.cell_size / stride
        self._sampler = MapSampler(point_count)
        jitter = np.random.default_rng(0).normal(0, target.cell_blur, (point_count, 2))
        self._offsets = (frame.origin / target.cell_size + jitter) / stride

    def fit(self, terms: FloatArray, frozen_count: int, iteration_count: int) -> FloatArray:
        """Return `terms` with all but the first `frozen_count` rows fitted."""
        terms = terms.copy()
        for _ in range(iteration_count):
            if is_past_deadline():
                break
            step, free = self._solve_step(terms, frozen_count), terms[frozen_count:]
            free[:, MAP_COLUMNS] = clip_spectral_norms((free + step)[:, MAP_COLUMNS])
            free[:, WEIGHT_COLUMN] *= np.exp(step[:, WEIGHT_COLUMN].clip(-1, 1))
            terms[:, WEIGHT_COLUMN] /= terms[:, WEIGHT_COLUMN].sum()
        return terms

    def _solve_step(self, terms: FloatArray, frozen_count: int) -> FloatArray:
        """Return the Gauss-Newton update of a b c d e f and log p, shape (free maps, 7)."""
        nodes = np.zeros((*self._shape, terms.size + 1), np.float32)
        map_indices = self._sampler.sample_indices(terms[:, WEIGHT_COLUMN])
        accumulate_jacobian(terms, map_indices, self._offsets, self._scale, nodes)
        # One row for each interior node: the derivatives of its mass, and then the mass.
        table: NDArray[Any] = nodes[1:-1, 1:-1].reshape(-1, terms.size + 1)
        is_hit = table[:, -1] > 0
        masses, jacobian = table[is_hit, -1], table[is_hit, TERM_SIZE * frozen_count : -1]

        # The target gives only the distribution conditional on lying within the frame, so the
        # masses are normalized, and their derivatives follow by the quotient rule.
        total, expected = float(masses.sum()) or 1.0, self._expected[is_hit]
        masses = masses / total
        jacobian = (jacobian - np.outer(masses, jacobian.sum(axis=0))) / total

        # Chi-squared weights: the variance of a count is proportional to its mean.
        weights = 1 / (masses + expected + _PSEUDOCOUNT / self._sampler.length)
        step = solve_damped_least_squares(
            jacobian, expected - masses, weights, _DAMPING, _RELATIVE_DAMPING
        )
        return _OVERRELAXATION * step.reshape(-1, TERM_SIZE)


def _create_tent_matrix(cell_count: int, stride: float) -> FloatArray:
    """Return the linear interpolation weights from cells to nodes, shape (nodes, cell_count)."""
    nodes = np.arange(max(cell_count // stride + 1, 3))[:, None]
    return np.asarray(np.maximum(1 - np.abs((np.arange(cell_count) + 0.5) / stride - nodes), 0))
