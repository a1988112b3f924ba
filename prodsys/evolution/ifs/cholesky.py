"""A linear solver for kernels, whose systems are too small to repay a call to LAPACK."""

import math

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import kernel


@kernel(fastmath=True)
def solve_cholesky(matrix: FloatArray, vector: FloatArray) -> None:
    """Overwrite `vector` with the solution, and the lower triangle of `matrix` with its factor."""
    size = len(vector)
    for row in range(size):
        for column in range(row + 1):
            remainder = matrix[row, column]
            for k in range(column):
                remainder -= matrix[row, k] * matrix[column, k]
            if column < row:
                matrix[row, column] = remainder * matrix[column, column]
            else:  # the diagonal is stored inverted
                matrix[row, row] = 1 / math.sqrt(remainder) if remainder > 1e-12 else 0.0
        for k in range(row):
            vector[row] -= matrix[row, k] * vector[k]
        vector[row] *= matrix[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] *= matrix[row, row]
        for k in range(row):
            vector[k] -= matrix[row, k] * vector[row]
