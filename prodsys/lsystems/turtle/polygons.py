"""The turtle's polygons, which may nest.

A polygon gets a vertex at each dot and at the end of each move. If it begins with a move, the start
of that move is an *implicit* vertex, which is discarded if dots mark enough others.
"""

from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector, dot, subtract
from prodsys.lsystems.turtle import actions
from prodsys.lsystems.turtle.buffers import TurtleMemory, TurtleOutput
from prodsys.lsystems.turtle.state import Frame, load_vector, store_vector

_MIN_VERTEX_COUNT = 3


@inner
def execute_action(
    memory: TurtleMemory, output: TurtleOutput, action: int, frame: Frame, color: float
) -> None:
    """Begin a polygon, add the turtle's position to the innermost one, or end that one."""
    counters = memory.counters[0]
    polygon = memory.polygon_stack[counters.polygon_depth]
    if action == actions.BEGIN_POLYGON:
        counters.polygon_depth += 1
        nested = memory.polygon_stack[counters.polygon_depth]
        nested.start = nested.stop = polygon.stop
        nested.has_implicit_vertex = nested.has_dot = False
    elif action == actions.VERTEX and counters.polygon_depth:
        position, _, _, _ = frame
        polygon.has_dot = True
        _add_vertex(memory, position)
    elif action == actions.END_POLYGON and counters.polygon_depth:
        counters.polygon_depth -= 1
        start, stop = polygon.start, polygon.stop
        if polygon.has_dot and polygon.has_implicit_vertex and stop - start > _MIN_VERTEX_COUNT:
            start += 1
        if stop - start >= _MIN_VERTEX_COUNT:
            first = output.polygon_starts[counters.polygon_count]
            for index in range(stop - start):
                vertex = load_vector(memory.open_vertices, start + index, 0)
                store_vector(output.vertices, first + index, 0, vertex)
            output.polygon_colors[counters.polygon_count] = color
            counters.polygon_count += 1
            output.polygon_starts[counters.polygon_count] = first + stop - start


@inner
def add_edge(memory: TurtleMemory, start: Vector, end: Vector) -> None:
    """Add the move from `start` to `end` to the innermost polygon."""
    polygon = memory.polygon_stack[memory.counters[0].polygon_depth]
    if memory.adds_implicit_vertices and polygon.stop == polygon.start:
        polygon.has_implicit_vertex = True
        _add_vertex(memory, start)
    _add_vertex(memory, end)


@inner
def _add_vertex(memory: TurtleMemory, point: Vector) -> None:
    """Append `point` to the innermost polygon, unless it repeats the previous vertex."""
    polygon = memory.polygon_stack[memory.counters[0].polygon_depth]
    if polygon.stop > polygon.start:
        offset = subtract(point, load_vector(memory.open_vertices, polygon.stop - 1, 0))
        if dot(offset, offset) == 0:
            return
    store_vector(memory.open_vertices, polygon.stop, 0, point)
    polygon.stop += 1
