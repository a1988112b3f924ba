"""Edge functions of a triangle in homogeneous coordinates (Olano and Greer, 1997)."""

from prodsys.core.kernels import inner
from prodsys.graphics.raster.depth_buffer import get_sample_range
from prodsys.graphics.vectors import Vector, cross, dot, scale_vector

MIN_DETERMINANT = 1e-7  # a triangle with a smaller one is degenerate

_EDGE_TOLERANCE = 1e-7  # in barycentric coordinates; it closes cracks between triangles


@inner
def compute_edges(a: Vector, b: Vector, c: Vector) -> tuple[float, tuple[Vector, Vector, Vector]]:
    """Return the determinant and the edge functions of corners given as (column * w, row * w, w).

    At (column, row, 1), each edge function is a barycentric coordinate divided by w.
    """
    determinant = dot(a, cross(b, c))
    return determinant, (
        scale_vector(cross(b, c), 1 / determinant),
        scale_vector(cross(c, a), 1 / determinant),
        scale_vector(cross(a, b), 1 / determinant),
    )


@inner
def solve_edges(edges: tuple[Vector, Vector, Vector]) -> tuple[Vector, Vector, Vector]:
    """Return the three lines that bound a triangle, for `compute_span`."""
    return _solve_edge(edges[0]), _solve_edge(edges[1]), _solve_edge(edges[2])


@inner
def _solve_edge(edge: Vector) -> Vector:
    """Return (side, a, b): the edge function is positive on that side of ``x = a*y + b``."""
    slope, y_slope, constant = edge
    factor = -1 / (slope if slope else 1e-30)
    return -factor, factor * y_slope, factor * (constant + _EDGE_TOLERANCE)


@inner
def compute_span(bounds: tuple[Vector, ...], y: float, left: int, right: int) -> tuple[int, int]:
    """Return the start and end of the columns from `left` to `right` that lie within `bounds`."""
    low, high = float(left), float(right)
    for side, a, b in bounds:
        low = max(low, a * y + b if side > 0 else low)
        high = min(high, high if side > 0 else a * y + b)
    return get_sample_range(low, high, right)
