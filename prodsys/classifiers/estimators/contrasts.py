"""Orthonormal contrasts of columns and labels, from which feature screening builds its tests."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from prodsys.classifiers.decision_lists.binning import BinnedTable
from prodsys.core.arrays import FloatArray, IntArray

MAX_LEVELS = 10  # a column with more values gets only its first contrasts
_SMOOTH_CONTRAST_COUNT = 3  # for such a column, if it is numeric
_MAX_CONTRAST = 3.0  # clipping keeps coincidences of rare values from dominating the scores
_MAX_TARGET_COUNT = 3


def multiply_contrasts(
    products: NDArray[np.float32], contrasts: NDArray[np.float32], subsets: IntArray
) -> NDArray[np.float32]:
    """Return `products` times each product of the contrasts of each subset's columns.

    `products` has the shape (1, target_count, row_count), `contrasts` that of `compute_contrasts`,
    and `subsets` (subset_count, order). The result is (subset_count, product_count, row_count).
    """
    for columns in subsets.T:
        products = products[:, :, None] * contrasts[columns][:, None]
        products = products.reshape(len(subsets), -1, contrasts.shape[2])
    return products


def whiten_rows(matrix: FloatArray) -> FloatArray:
    """Return an orthogonal basis of the row space of `matrix`, with a mean square of 1."""
    variances, directions = np.linalg.eigh(matrix @ matrix.T / matrix.shape[1])
    is_kept = variances > 1e-8
    return (directions[:, is_kept] / np.sqrt(variances[is_kept])).T @ matrix  # type: ignore[no-any-return]


def encode_labels(labels: FloatArray, class_count: int, rng: Generator) -> FloatArray:
    """Return the targets, shape (target_count, row_count): clipped numbers, or class contrasts."""
    if not class_count:
        return np.clip(labels, *np.quantile(labels, [0.01, 0.99]))[None]
    target_count = min(class_count - 1, _MAX_TARGET_COUNT)
    # Each target gives every class a random value.
    return rng.normal(size=(target_count, class_count))[:, labels.astype(np.int64)]


def compute_contrasts(table: BinnedTable) -> tuple[NDArray[np.float32], IntArray]:
    """Return the columns' contrasts, and the number of them for each column.

    The contrasts are cosines of the rank, from low to high frequency, orthonormalized under the
    column's distribution. Their shape is (column_count, max_count, row_count), padded with zeros.
    """
    by_column = []
    for codes, is_ordered in zip(table.codes, table.is_ordered, strict=True):
        fractions = np.bincount(codes) / len(codes)
        level_count = int(np.count_nonzero(fractions))
        is_smooth = is_ordered and level_count > MAX_LEVELS
        count = _SMOOTH_CONTRAST_COUNT if is_smooth else min(level_count, MAX_LEVELS) - 1

        # Orthonormalize under the bins' frequencies: QR of the cosines, weighted by their roots.
        midranks = fractions.cumsum() - fractions / 2
        cosines = np.cos(np.pi * np.outer(midranks, range(count + 1)))
        roots = np.sqrt(fractions)[:, None]
        basis = np.linalg.qr(roots * cosines).Q[:, 1:]  # without the constant
        values = (basis / np.maximum(roots, 1e-9)).clip(-_MAX_CONTRAST, _MAX_CONTRAST)
        # Clipping shifts the mean, so center again.
        by_column.append((values - fractions @ values).T.astype(np.float32))

    # Expand each contrast from one value per bin to one per row.
    counts = np.array([*map(len, by_column)])
    contrasts = np.zeros((len(counts), max(counts.max(), 1), len(table.codes.T)), np.float32)
    for padded, values, codes in zip(contrasts, by_column, table.codes, strict=True):
        padded[: len(values)] = values[:, codes]
    return contrasts, counts
