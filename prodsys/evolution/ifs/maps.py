"""Algebra on arrays of affine maps. A row a b c d e f is x' = ax + by + e, y' = cx + dy + f."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner, kernel

MAX_SPECTRAL_NORM = 0.97
NO_MAPS: FloatArray = np.empty((0, 6))
# The columns in the order a b e c d f of a 2 x 3 matrix.
MATRIX_ORDER = np.array([0, 1, 4, 2, 3, 5])
# A term is a map and its weight: a row a b c d e f p.
TERM_SIZE = 7
MAP_COLUMNS = slice(0, 6)
WEIGHT_COLUMN = 6

_MIN_NORM_BOUND = 0.72  # one fit may raise any norm up to this,
_MAX_NORM_GROWTH = 0.04  # and a larger norm by this much
_MIN_DETERMINANT = 1e-3  # of a map that is inverted


class LocalFrame(NamedTuple):
    """A coordinate system within another: parent = origin + unit * local."""

    origin: FloatArray
    unit: float

    def to_parent(self, maps: FloatArray) -> FloatArray:
        """Return the same maps in the parent's coordinates."""
        return np.hstack([maps[:, :4], self.unit * maps[:, 4:6] + self._compute_offsets(maps)])

    def to_local(self, maps: FloatArray) -> FloatArray:
        """Return the same maps in local coordinates."""
        return np.hstack([maps[:, :4], (maps[:, 4:6] - self._compute_offsets(maps)) / self.unit])

    def _compute_offsets(self, maps: FloatArray) -> FloatArray:
        return self.origin - maps[:, :4].reshape(-1, 2, 2) @ self.origin


@inner
def compute_spectral_norm(a: float, b: float, c: float, d: float) -> float:
    """Return the larger singular value of [[a, b], [c, d]]; also elementwise, for arrays."""
    norm: float = np.sqrt((a + d) ** 2 + (b - c) ** 2) + np.sqrt((a - d) ** 2 + (b + c) ** 2)
    return norm / 2


def compute_spectral_norms(maps: FloatArray) -> FloatArray:
    """Return the contraction factor of each map."""
    return np.asarray(compute_spectral_norm(*maps.T[:4]))


@kernel
def clip_spectral_norm(maps: FloatArray, index: int, max_norm: float) -> None:
    """Clip both singular values of one map to `max_norm` in place, keeping the singular vectors."""
    a, b, c, d = maps[index, 0], maps[index, 1], maps[index, 2], maps[index, 3]
    # A 2 x 2 matrix is the sum of a scaled rotation and a scaled reflection.
    rotation = math.sqrt((a + d) ** 2 + (c - b) ** 2) / 2
    reflection = math.sqrt((a - d) ** 2 + (c + b) ** 2) / 2
    if rotation + reflection > max_norm:
        smaller = min(max(rotation - reflection, -max_norm), max_norm)
        rotation_scale = (max_norm + smaller) / (4 * rotation + 1e-300)
        reflection_scale = (max_norm - smaller) / (4 * reflection + 1e-300)
        maps[index, 0] = rotation_scale * (a + d) + reflection_scale * (a - d)
        maps[index, 1] = reflection_scale * (c + b) - rotation_scale * (c - b)
        maps[index, 2] = reflection_scale * (c + b) + rotation_scale * (c - b)
        maps[index, 3] = rotation_scale * (a + d) - reflection_scale * (a - d)


def clip_spectral_norms(maps: FloatArray, max_norm: float = MAX_SPECTRAL_NORM) -> FloatArray:
    """Return a copy of `maps` in which no spectral norm exceeds `max_norm`."""
    maps = np.array(maps, order="C")
    for index in np.flatnonzero(compute_spectral_norms(maps) > max_norm).tolist():
        clip_spectral_norm(maps, index, max_norm)
    return maps


def compute_norm_bounds(maps: FloatArray) -> FloatArray:
    """Return each map's largest norm after one fit. Near the identity, any collage is exact."""
    return np.clip(
        compute_spectral_norms(maps) + _MAX_NORM_GROWTH, _MIN_NORM_BOUND, MAX_SPECTRAL_NORM
    )


def compute_quotients(maps: FloatArray, index: int) -> FloatArray:
    """Return the contractions that give map `index` when composed with another of `maps`."""
    matrices = np.zeros((len(maps), 3, 3))
    matrices[:, :2], matrices[:, 2, 2] = maps[:, MATRIX_ORDER].reshape(-1, 2, 3), 1
    inverses = np.linalg.inv(matrices[np.abs(np.linalg.det(matrices)) > _MIN_DETERMINANT])
    products = np.r_[matrices[index] @ inverses, inverses @ matrices[index]]
    quotients: FloatArray = products[:, :2].reshape(-1, 6)[:, np.argsort(MATRIX_ORDER)]
    return quotients[compute_spectral_norms(quotients) < MAX_SPECTRAL_NORM]


def sample_orthogonal_matrices(count: int, rng: Generator) -> FloatArray:
    """Return uniform rotations and reflections, shape (count, 2, 2)."""
    angles, signs = rng.uniform(0, 2 * np.pi, count), rng.choice([-1, 1], count)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([cos, -sin * signs, sin, cos * signs]).T.reshape(-1, 2, 2)


def splice_by_half_plane(
    first: FloatArray, second: FloatArray, pivot: FloatArray, rng: Generator
) -> FloatArray:
    """Cross over along a random line through `pivot`, which separates the rows' translations."""
    normal = rng.normal(size=2)
    first_sides, second_sides = ((rows[:, 4:6] - pivot) @ normal for rows in (first, second))
    return np.concatenate([first[first_sides <= 0], second[second_sides > 0]])


@inner
def copy_rows(source: FloatArray, destination: FloatArray) -> None:
    """Copy a 2D array; in a kernel this compiles much faster than slice assignment."""
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            destination[row, column] = source[row, column]
