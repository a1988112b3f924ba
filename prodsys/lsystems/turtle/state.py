"""The layout of the turtle's state, which is one row of a float array.

The array `states` is the stack of open branches, and ``states[depth]`` is the current state.
"""

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector

Frame = tuple[Vector, Vector, Vector, Vector]  # position, heading, left and up

NO_INDEX = -1  # in a column that refers to a segment, a control point, a contour or a colour

# The columns that every turtle has. The frame is four vectors.
POSITION, HEADING, LEFT, UP, FRAME_SIZE = range(0, 13, 3)
WIDTH = 12
COLOR = 13
PARENT = 14  # the index of the segment that ends at the turtle
STEP = 15  # the length of a move by 1
TURN_SIGN = 16  # -1 while Fractint's turtle exchanges left and right, and otherwise 1
FREE_HEADING = 17  # Fractint's second heading, in degrees
STATE_SIZE = 18

# The columns of generalized cylinders. A control point is a copy of the first POINT_SIZE columns.
BACK_COLOR = 18
TEXTURE = 19
CONTOUR = 20  # the index of the cylinder's cross section; without one, lines are plain
SIDES = 21  # the number of faces around the cylinder
STRIPS = 22  # the number of faces between two control points
TANGENT_IN, TANGENT_OUT = 23, 24  # the lengths of the axis's tangents, in chords
RADIUS_TANGENT_IN, RADIUS_TANGENT_OUT = 25, 27  # each a pair (along the axis, radial)
SCALES_RADIUS_TANGENTS = 29  # whether their radial parts are in chords
LAST_POINT, FIRST_POINT = 30, 31  # the rows of the curve's latest and first control points
DISTANCE = 32  # along the curve from its first control point
TEXTURE_ROW = 33  # that distance in circumferences
CURVE_TYPE = 34
POINT_SIZE = 35

# The other columns of `extension` and `cpfg`.
MOVES_ADD_POINTS = 35  # whether each move adds a control point
TWISTS = 36  # whether the contour follows the turtle's rolls
LAST_FRUSTUM = 37  # the index of the placement whose tip takes the next width
POINT_DEPTH = 38  # the branch depth at which LAST_POINT or LAST_FRUSTUM was set
LINE_HEADING, LINE_UP = 39, 42  # the axes of the last line, from which a tropism turns
ELASTICITY = 45  # of the `tropism` setting
TROPISM_ELASTICITIES = 46  # from here on, one column for each declared tropism

# The values of CURVE_TYPE, as cpfg numbers them.
NO_CURVE, OPEN_HERMITE, CLOSED_HERMITE, OPEN_BSPLINE, CLOSED_BSPLINE = range(5)

MAX_WIDTH = 1e30  # fits the output's float32
MAX_INDEX = 2e9  # fits the output's int32


@inner
def load_vector(array: FloatArray, row: int, column: int) -> Vector:
    """Return three consecutive elements of `row`."""
    return array[row, column], array[row, column + 1], array[row, column + 2]


@inner
def store_vector(array: FloatArray, row: int, column: int, vector: Vector) -> None:
    """Assign three consecutive elements of `row`."""
    array[row, column], array[row, column + 1], array[row, column + 2] = vector


@inner
def load_frame(array: FloatArray, row: int) -> Frame:
    """Return the frame in the first `FRAME_SIZE` columns of `row`."""
    position, heading = load_vector(array, row, POSITION), load_vector(array, row, HEADING)
    return position, heading, load_vector(array, row, LEFT), load_vector(array, row, UP)


@inner
def store_frame(array: FloatArray, row: int, frame: Frame) -> None:
    """Assign the first `FRAME_SIZE` columns of `row`."""
    position, heading, left, up = frame
    store_vector(array, row, POSITION, position)
    store_vector(array, row, HEADING, heading)
    store_vector(array, row, LEFT, left)
    store_vector(array, row, UP, up)
