"""The arguments of the turtle's interpreter loop. K is the number of letters in the alphabet."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import Float32Array, FloatArray, Int32Array, IntArray
from prodsys.graphics.vectors import Vector
from prodsys.lsystems.word import JitterKeys

CommandCodes = NDArray[np.unsignedinteger[Any]]

COUNTERS_DTYPE = np.dtype(
    [
        ("parameter_offset", np.int64),  # of the next module's parameters
        ("depth", np.int64),  # the number of open branches
        ("cut_depth", np.int64),  # 0, or after a cut, the open branches from its own branch on
        ("polygon_depth", np.int64),  # the number of open polygons
        ("segment_offset", np.int64),  # the number of segments in earlier chunks
        ("segment_count", np.int64),  # this and the next two count the current chunk's output
        ("polygon_count", np.int64),
        ("query_count", np.int64),
        ("has_overflow", np.bool_),  # whether a position was not finite
    ],
    align=True,
)
POLYGON_DTYPE = np.dtype(
    [
        ("start", np.int64),  # its vertices are this range of `TurtleMemory.open_vertices`
        ("stop", np.int64),
        ("has_implicit_vertex", np.bool_),
        ("has_dot", np.bool_),
    ],
    align=True,
)
TURN_DTYPE = np.dtype([("degrees", np.float64), ("cos", np.float64), ("sin", np.float64)])


class TurtleInput(NamedTuple):
    """A chunk of n consecutive modules of a `Word`."""

    codes: CommandCodes  # (n,)
    parameters: FloatArray  # of the whole word
    jitter_keys: JitterKeys  # (n,), or empty without jitter
    maturities: FloatArray  # (n,), or empty if all are 1


class TurtleCommands(NamedTuple):
    """The command table, indexed by letter code, and the settings that apply to every command."""

    actions: IntArray  # (K,)
    arities: IntArray  # (K,)
    operands: IntArray  # (K,)
    default_amounts: FloatArray  # (K,): for a module without parameters
    parameter_factors: FloatArray  # (K,): convert a module's first parameter to its amount
    tropism: Vector  # multiplied by the elasticity
    angle_jitter: float
    length_jitter: float


class TurtleMemory(NamedTuple):
    """The state that persists from one chunk of a word to the next."""

    counters: NDArray[np.void]  # (1,) of COUNTERS_DTYPE
    states: FloatArray  # (capacity, columns of `state`)
    polygon_stack: NDArray[np.void]  # of POLYGON_DTYPE; element 0 is empty, and never open
    open_vertices: FloatArray  # (capacity, 3)
    last_turns: NDArray[np.void]  # (K,) of TURN_DTYPE: the latest turn of each letter
    adds_implicit_vertices: bool  # whether a polygon that begins with a move includes its start


class TurtleOutput(NamedTuple):
    """Buffers for the fields of a `Geometry`, and for the turtle's frame at each query."""

    segments: FloatArray  # (n, 6): the start and the end
    widths: Float32Array
    colors: Int32Array
    parents: Int32Array
    vertices: FloatArray
    polygon_starts: IntArray
    polygon_colors: Int32Array
    frames: FloatArray  # (queries, FRAME_SIZE)
