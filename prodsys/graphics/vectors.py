"""3D vector arithmetic for kernels. Vectors are tuples, which Numba keeps in registers."""

import math

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner

Vector = tuple[float, float, float]

# Numba compiles an inlined function once for each set of flags, so all 3D kernels use the same.
FAST_MATH = {"contract", "nnan", "nsz", "arcp", "reassoc"}


def as_vector(values: FloatArray) -> Vector:
    """Convert an array of three numbers, outside a kernel."""
    x, y, z = map(float, values)
    return x, y, z


@inner
def get_row(points: FloatArray, index: int) -> Vector:
    """Return the first three columns of row `index`."""
    return points[index, 0], points[index, 1], points[index, 2]


@inner
def add_scaled(first: Vector, factor: float, second: Vector) -> Vector:
    """Return ``first + factor * second``."""
    x, y, z = second
    return first[0] + factor * x, first[1] + factor * y, first[2] + factor * z


@inner
def scale_vector(vector: Vector, factor: float) -> Vector:
    """Return ``factor * vector``."""
    return factor * vector[0], factor * vector[1], factor * vector[2]


@inner
def multiply(first: Vector, second: Vector) -> Vector:
    """Return the elementwise product."""
    return first[0] * second[0], first[1] * second[1], first[2] * second[2]


@inner
def subtract(first: Vector, second: Vector) -> Vector:
    """Return ``first - second``."""
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


@inner
def dot(first: Vector, second: Vector) -> float:
    """Return the dot product."""
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@inner
def cross(first: Vector, second: Vector) -> Vector:
    """Return the cross product."""
    (a, b, c), (x, y, z) = first, second
    return b * z - c * y, c * x - a * z, a * y - b * x


@inner
def normalize(vector: Vector) -> Vector:
    """Scale `vector` to unit length. The zero vector is returned unchanged."""
    inverse_length = 1 / max(math.sqrt(dot(vector, vector)), 1e-300)
    return vector[0] * inverse_length, vector[1] * inverse_length, vector[2] * inverse_length


@inner
def compute_perpendicular(direction: Vector) -> Vector:
    """Return an arbitrary unit vector that is perpendicular to the unit vector `direction`."""
    axis = (1.0, 0.0, 0.0) if abs(direction[0]) < 0.7 else (0.0, 1.0, 0.0)
    return normalize(cross(direction, axis))


@inner
def compute_signed_area(points: FloatArray, a: int, b: int, c: int) -> float:
    """Return twice the area of triangle abc in the first two columns, negative if clockwise."""
    x, y = points[a, 0], points[a, 1]
    return float((points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x))


@inner
def transform_direction(matrix: FloatArray, direction: Vector) -> Vector:
    """Apply the linear part of an affine `matrix` of shape (3, 4)."""
    return (
        dot(get_row(matrix, 0), direction),
        dot(get_row(matrix, 1), direction),
        dot(get_row(matrix, 2), direction),
    )


@inner
def transform_point(matrix: FloatArray, point: Vector) -> Vector:
    """Apply an affine `matrix` of shape (3, 4)."""
    x, y, z = transform_direction(matrix, point)
    return x + matrix[0, 3], y + matrix[1, 3], z + matrix[2, 3]
