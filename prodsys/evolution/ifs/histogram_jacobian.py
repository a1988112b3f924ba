"""Kernels for the histogram of a chaos game and its derivatives by the maps and weights.

A point's derivatives by the maps follow by forward-mode differentiation along the orbit. The choice
of maps is discrete, so derivatives by the weights use the score-function estimator instead, over a
window of the latest choices.
"""

import numpy as np

from prodsys.core.arrays import ByteArray, Float32Array, FloatArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import apply_affine_map
from prodsys.evolution.ifs.grids import clamp_index
from prodsys.evolution.ifs.maps import TERM_SIZE, WEIGHT_COLUMN

_WINDOW = 5  # the latest map choices, which determine a point's cell
_DENORMAL_GUARD = np.float32(1e-20)  # derivatives would otherwise decay into slow denormals


@kernel(fastmath=True)
def accumulate_histogram(maps: FloatArray, map_indices: ByteArray, masses: Float32Array) -> None:
    """Add the orbit of `maps`, in pixel units, to `masses`. Its border collects what is outside."""
    rows, columns = masses.shape
    x, y, point_mass = columns / 2, rows / 2, np.float32(1 / len(map_indices))
    for k in map_indices:
        x, y = apply_affine_map(maps, k, x, y)
        masses[clamp_index(y + 1, rows), clamp_index(x + 1, columns)] += point_mass


@kernel(fastmath=True)
def accumulate_jacobian(
    terms: FloatArray,
    map_indices: ByteArray,
    offsets: FloatArray,
    scale: float,
    nodes: Float32Array,
) -> None:
    """Splat each orbit point, at scale*point + its offset, bilinearly into `nodes`.

    Parameters
    ----------
    terms : ndarray of shape (maps, 7)
        Rows a b c d e f p.
    map_indices : ndarray of shape (steps,)
        The map that each step applies.
    offsets : ndarray of shape (steps, 2)
        In nodes, along x and y.
    scale : float
        Nodes per unit of length.
    nodes : ndarray of shape (rows, columns, terms.size + 1)
        Accumulates the derivatives of each node's mass by `terms`, with log p in place of p, and
        then the mass itself.
    """
    rows, columns, size = nodes.shape
    x_gradient, y_gradient = np.zeros(size, np.float32), np.zeros(size, np.float32)

    # The derivative of the window's log-probability by a map's log p is the count of that map in
    # the window, less its expected count.
    mass_gradient = np.zeros(size, np.float32)
    mass_gradient[-1] = 1  # accumulates the mass itself
    for k in range(len(terms)):
        mass_gradient[TERM_SIZE * k + WEIGHT_COLUMN] = -_WINDOW * terms[k, WEIGHT_COLUMN]

    x = y = 0.0
    for step in range(len(map_indices)):
        k = int(map_indices[step])
        _advance_gradients(terms, k, x, y, scale, x_gradient, y_gradient)
        x, y = apply_affine_map(terms, k, x, y)
        mass_gradient[TERM_SIZE * k + WEIGHT_COLUMN] += 1
        if step >= _WINDOW:
            mass_gradient[TERM_SIZE * map_indices[step - _WINDOW] + WEIGHT_COLUMN] -= 1
            column, row = x * scale + offsets[step, 0], y * scale + offsets[step, 1]
            if 0 <= row < rows - 1 and 0 <= column < columns - 1:
                _splat_gradients(nodes, row, column, x_gradient, y_gradient, mass_gradient)


@inner
def _advance_gradients(
    terms: FloatArray,
    k: int,
    x: float,
    y: float,
    scale: float,
    x_gradient: Float32Array,
    y_gradient: Float32Array,
) -> None:
    """Turn the gradients of scale * (x, y) into those of its image under map `k`, in place."""
    a, b = np.float32(terms[k, 0]), np.float32(terms[k, 1])
    c, d = np.float32(terms[k, 2]), np.float32(terms[k, 3])
    for n in range(len(x_gradient)):
        u, v = x_gradient[n], y_gradient[n]
        x_gradient[n] = a * u + b * v + _DENORMAL_GUARD
        y_gradient[n] = c * u + d * v + _DENORMAL_GUARD

    # Add the derivatives by the map's own coefficients: a b e for x, and c d f for y.
    first = TERM_SIZE * k
    for axis, gradient in enumerate((x_gradient, y_gradient)):
        gradient[first + 2 * axis] += x * scale
        gradient[first + 2 * axis + 1] += y * scale
        gradient[first + 4 + axis] += scale


@inner
def _splat_gradients(
    nodes: Float32Array,
    row: float,
    column: float,
    x_gradient: Float32Array,
    y_gradient: Float32Array,
    mass_gradient: Float32Array,
) -> None:
    """Add the gradient of a point's bilinear weight to each of the four nodes around it."""
    for corner in range(4):
        di, dj = corner // 2, corner % 2
        i, j = int(row) + di, int(column) + dj
        # The weight is height * width.
        height, width = np.float32(1 - abs(row - i)), np.float32(1 - abs(column - j))
        x_slope = height if dj == 1 else -height
        y_slope = width if di == 1 else -width
        for n in range(len(mass_gradient)):
            displacement_term = x_slope * x_gradient[n] + y_slope * y_gradient[n]
            nodes[i, j, n] += displacement_term + height * width * mass_gradient[n]
