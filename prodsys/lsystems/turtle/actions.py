"""The actions of the turtle: the opcodes to which its symbols are mapped.

An action has an `amount`, which is its module's first parameter or a default, and may have a fixed
`operand`. Related actions are consecutive, so that a kernel can test for a range of them.
"""

ACTION_COUNT = 53
(
    NO_OP,
    # Moves by `amount` steps
    LINE,  # draws a line
    EDGE,  # draws a line, and adds a vertex to an open polygon
    MOVE,  # only adds the vertex
    JUMP,  # does neither
    FREE_LINE,  # EDGE and MOVE along Fractint's second heading
    FREE_MOVE,
    # Turns by `amount` degrees
    YAW,
    REVERSE,  # a yaw without jitter or mirroring
    PITCH,
    ROLL,
    # Structure
    PUSH,
    POP,
    BEGIN_POLYGON,
    VERTEX,
    END_POLYGON,
    CUT,  # skips the rest of the branch
    QUERY,  # records the frame
    # Attributes
    LEVEL,  # rolls until the left vector is horizontal
    SET_WIDTH,
    SCALE_WIDTH,
    SET_COLOR,
    ADD_COLOR,
    FREE_YAW,  # turns Fractint's second heading
    MIRROR,  # exchanges left and right turns
    SCALE_STEP,
    # The actions of `extension`, where `operand` is the index of an organ or a column of the state
    ORGAN,
    ROUND_ORGAN,  # its default size is the line width
    UNROTATED_ORGAN,  # a ROUND_ORGAN that is aligned with the world's axes
    SELECT_CYLINDER,
    SET_VALUE,
    # The actions of `cpfg`, with their symbols
    BEGIN_CURVE,  # @Gs
    CURVE_POINT,  # @Gc
    END_CURVE,  # @Ge
    BEGIN_CONTROL_POLYGON,  # { with the type of a curve, or else BEGIN_POLYGON
    CONTROL_VERTEX,  # .
    END_CONTROL_POLYGON,  # }
    SET_INDEX,  # sets or changes the colour, texture or contour in column `operand`
    ADD_INDEX,
    ADD_VALUE,  # _
    DIVIDE_STEP,  # @Dd
    SET_SCALED_WIDTH,  # # and !, whose amounts are in steps
    ADD_SCALED_WIDTH,
    SET_TANGENTS,  # @Gt
    SET_RADIUS_TANGENTS,  # @Gr
    SET_POSITION,  # @M
    SET_HEADING,  # @R
    KEEP_ROLL,  # @Tf
    UNDO_ROLL,  # @Tp
    BEGIN_SUBSYSTEM,  # ?(number, scale)
    END_SUBSYSTEM,  # $
    SET_ELASTICITY,  # @Ts
    ADD_ELASTICITY,  # @Ti and @Td
) = range(ACTION_COUNT)

FIRST_MOVE, LAST_MOVE = LINE, FREE_MOVE
FIRST_TURN, LAST_TURN = YAW, ROLL
FIRST_ATTRIBUTE, LAST_ATTRIBUTE = LEVEL, SCALE_STEP

# In continuous growth, an action that cannot be executed in part takes effect at this maturity.
SWITCH_MATURITY = 0.5

LINE_ACTIONS = (LINE, EDGE, FREE_LINE)
ORGAN_ACTIONS = (ORGAN, ROUND_ORGAN, UNROTATED_ORGAN)
CURVE_ACTIONS = (SELECT_CYLINDER, *range(BEGIN_CURVE, END_CONTROL_POLYGON + 1))
SIZED_ACTIONS = (*range(FIRST_MOVE, LAST_MOVE + 1), *ORGAN_ACTIONS)  # `amount` is a length
INDEX_ACTIONS = (SET_COLOR, ADD_COLOR, SET_INDEX, ADD_INDEX)  # `amount` has no values in between
