"""Recording of the control points of generalized cylinders, from which `sweeping` builds meshes.

Each row of `points` (capacity, POINT_SIZE) is a copy of the turtle's state. Its column LAST_POINT
links it to the previous point of its curve, so branches can share the start of a curve.
"""

import math

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.vectors import add_scaled, dot, normalize, scale_vector, subtract
from prodsys.lsystems.turtle import state
from prodsys.lsystems.turtle.rotations import transport_vector
from prodsys.lsystems.turtle.state import (
    DISTANCE,
    HEADING,
    LAST_POINT,
    NO_INDEX,
    POSITION,
    UP,
    WIDTH,
    load_vector,
    store_vector,
)

_MIN_SMOOTH_COSINE = -0.2  # a sharper turn starts a new cylinder
_MAX_TEXTURE_REPEATS = 1e3  # along one span, however thin it is


@kernel
def append_point(
    points: FloatArray,
    point_count: IntArray,
    states: FloatArray,
    depth: int,
    sources: FloatArray,
    source_row: int,
) -> int:
    """Extend the turtle's curve by a copy of a state or of a point, and return the copy's row.

    `point_count` has shape (1,), and is incremented.
    """
    # Copy the source, and link the copy to the latest point of the curve.
    row, last = int(point_count[0]), int(states[depth, LAST_POINT])
    point_count[0] += 1
    for column in range(state.POINT_SIZE):
        points[row, column] = sources[source_row, column]
    points[row, LAST_POINT], states[depth, LAST_POINT] = last, row
    if last == NO_INDEX:  # it is the first point
        points[row, state.FIRST_POINT] = row
        points[row, DISTANCE] = points[row, state.TEXTURE_ROW] = 0
        return row

    # Accumulate the distance along the curve, in units and in circumferences.
    chord = subtract(load_vector(points, row, POSITION), load_vector(points, last, POSITION))
    length = math.sqrt(dot(chord, chord))
    circumference = math.pi * (points[row, WIDTH] + points[last, WIDTH]) / 2
    repeats = length / max(circumference, length / _MAX_TEXTURE_REPEATS) if length else 0.0
    points[row, state.FIRST_POINT] = points[last, state.FIRST_POINT]
    points[row, DISTANCE] = points[last, DISTANCE] + length
    points[row, state.TEXTURE_ROW] = points[last, state.TEXTURE_ROW] + repeats

    # Without twist, the previous up vector is transported and replaces the turtle's.
    if not states[depth, state.TWISTS]:
        old_heading, heading = load_vector(points, last, HEADING), load_vector(points, row, HEADING)
        up = transport_vector(load_vector(points, last, UP), old_heading, heading)
        store_vector(points, row, UP, up)
    return row


@inner
def sweep_line(
    points: FloatArray, point_count: IntArray, states: FloatArray, depth: int, length: float
) -> None:
    """Add the line of `length` that ends at the turtle to the cylinder of the turtle's branch."""
    # `append_point` copies the state, so its heading and position change temporarily.
    position, heading = load_vector(states, depth, POSITION), load_vector(states, depth, HEADING)
    chord = scale_vector(heading, length)
    direction = normalize(chord)  # opposite to the heading if the length is negative
    store_vector(states, depth, HEADING, direction)

    # The line continues a cylinder of the same branch, unless the turn is too sharp.
    last = int(states[depth, LAST_POINT])
    has_cylinder = last != NO_INDEX and states[depth, state.POINT_DEPTH] == depth
    if has_cylinder and dot(load_vector(points, last, HEADING), direction) >= _MIN_SMOOTH_COSINE:
        # The joint takes this line's width, and a tangent between the two lines.
        previous, old_heading = int(points[last, LAST_POINT]), load_vector(points, last, HEADING)
        previous_length = points[last, DISTANCE] - points[previous, DISTANCE]
        tangent = normalize(add_scaled(chord, previous_length, old_heading))
        up = transport_vector(load_vector(points, last, UP), old_heading, tangent)
        store_vector(points, last, HEADING, tangent)
        store_vector(points, last, UP, up)
        points[last, WIDTH] = states[depth, WIDTH]
    elif length:  # a new cylinder begins at the start of the line
        states[depth, LAST_POINT], states[depth, state.POINT_DEPTH] = NO_INDEX, depth
        store_vector(states, depth, POSITION, subtract(position, chord))
        append_point(points, point_count, states, depth, states, depth)
        store_vector(states, depth, POSITION, position)
    if length:
        append_point(points, point_count, states, depth, states, depth)
    store_vector(states, depth, HEADING, heading)
