"""A vectorized kernel for z -> z^2 + c.

It iterates one point in each of 64 SIMD *lanes*, for a *block* of 12 iterations at a time, and
records every value. Between blocks, a lane whose point has finished gets the next point. A point
finishes when it escapes, reaches the iteration limit, or repeats a value (Brent's cycle detection).

The loops over lanes have no branches and store unconditionally, because masked stores are slow on
some processors.
"""

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray, IntArray
from prodsys.core.jit.memory import allocate_aligned
from prodsys.core.kernels import inner, kernel
from prodsys.escape.extended import extract_exponent

_LANE_COUNT = 64
_ROW_SIZE = _LANE_COUNT + 8  # padded so that rows map to different cache sets
_BLOCK_LENGTH = 12

# The state is one flat array of rows, with a column per lane. These are the rows' offsets.
(
    _CX,
    _CY,
    _COUNT,  # the iterations before the current block
    _SAVED_X,  # a snapshot of z, for cycle detection
    _SAVED_Y,
    _NEXT_SAVE,  # the count at which the snapshot is renewed
    _IS_FINISHED,
    _ESCAPE_BITS,  # a binary fraction whose digit n is 1 if z is beyond the bailout at step n
    _X,  # z at step 0 of the block; the pairs of rows of the later steps follow
    _Y,
) = range(0, 10 * _ROW_SIZE, _ROW_SIZE)
_STEP_STRIDE = 2 * _ROW_SIZE
_LAST_X = _X + _BLOCK_LENGTH * _STEP_STRIDE
_LAST_Y = _Y + _BLOCK_LENGTH * _STEP_STRIDE

_STEP_BITS = np.append(0, 0.5 ** np.arange(1, _BLOCK_LENGTH + 1))  # step 0 is not tested
_NO_SNAPSHOT = 1e300  # equals no bounded z
_IDLE = -1  # the point index of a lane for which no point remains


def iterate_quadratic(
    z_values: ComplexArray, c_values: ComplexArray, max_norm: float, max_iterations: int
) -> tuple[IntArray, FloatArray]:
    """Iterate each of n points while ``norm(z) <= max_norm``.

    Parameters
    ----------
    z_values : ndarray of shape (n,)
        The initial values. Each is replaced by the first value beyond the bailout, if there is one.
    c_values : ndarray of shape (n,)
    max_norm : float
    max_iterations : int

    Returns
    -------
    counts : ndarray of shape (n,)
        The iteration in which each point escapes, or 0.
    previous_norms : ndarray of shape (n,)
        The norm of z before that iteration; NaN if it is the first.
    """
    counts, previous_norms = np.zeros(len(z_values), np.int64), np.ones(len(z_values))
    # Allocating these in the kernel would add half to its compilation time.
    state = allocate_aligned(1, _LAST_Y + _ROW_SIZE).ravel()
    scratch = state, np.full(_LANE_COUNT, _IDLE), np.arange(_LANE_COUNT)
    _run_blocks(z_values, c_values, max_norm, max_iterations, counts, previous_norms, *scratch)
    return counts, previous_norms


@kernel
def _run_blocks(
    z_values: ComplexArray,
    c_values: ComplexArray,
    max_norm: float,
    max_iterations: int,
    counts: IntArray,
    previous_norms: FloatArray,
    state: FloatArray,
    point_indices: IntArray,
    free_lanes: IntArray,
) -> None:
    """Compute the results of `iterate_quadratic`. The last two arrays have an element per lane."""
    next_index, finished_count, free_count = 0, 0, _LANE_COUNT
    while finished_count < len(z_values):
        # Give each free lane the next point.
        for position in range(free_count):
            lane = free_lanes[position] & (_LANE_COUNT - 1)  # so that indices need no sign check
            point_indices[lane] = _IDLE
            if next_index < len(z_values):
                _load_point(state, lane, z_values[next_index], c_values[next_index])
                point_indices[lane] = next_index
                next_index += 1

        _iterate_block(state, max_norm)
        free_count = _find_finished_lanes(state, max_norm, max_iterations, free_lanes)

        # Store the results of the points that have escaped.
        for position in range(free_count):
            lane = free_lanes[position] & (_LANE_COUNT - 1)
            index, escape_bits = point_indices[lane], state[_ESCAPE_BITS + lane]
            if index == _IDLE:
                continue
            finished_count += 1
            step = -extract_exponent(escape_bits)  # the position of the first digit 1
            count = np.int64(state[_COUNT + lane]) + step
            if escape_bits > 0 and count <= max_iterations:
                counts[index], z_values[index] = count, _get_z(state, lane, step)
                z = _get_z(state, lane, step - 1)
                previous_norms[index] = z.real * z.real + z.imag * z.imag if count > 1 else np.nan


@inner
def _get_z(state: FloatArray, lane: int, step: int) -> complex:
    offset = step * _STEP_STRIDE + lane
    return complex(state[np.uint64(_X + offset)], state[np.uint64(_Y + offset)])


@inner
def _load_point(state: FloatArray, lane: int, z: complex, c: complex) -> None:
    """Put a point in `lane`, as if a block had ended with the value `z` after 0 iterations."""
    state[_LAST_X + lane], state[_LAST_Y + lane] = z.real, z.imag
    state[_CX + lane], state[_CY + lane] = c.real, c.imag
    state[_COUNT + lane], state[_NEXT_SAVE + lane] = -_BLOCK_LENGTH, 0
    state[_SAVED_X + lane] = state[_SAVED_Y + lane] = _NO_SNAPSHOT


@inner
def _iterate_block(state: FloatArray, max_norm: float) -> None:
    """Continue every lane from the end of the previous block, and test all values but the last."""
    for lane in range(_LANE_COUNT):
        state[_X + lane], state[_Y + lane] = state[_LAST_X + lane], state[_LAST_Y + lane]
        state[_COUNT + lane] += _BLOCK_LENGTH
        state[_ESCAPE_BITS + lane] = 0
    for first_step in range(0, _BLOCK_LENGTH, 2):  # two steps share their loads
        for lane in range(_LANE_COUNT):
            offset = first_step * _STEP_STRIDE + lane
            x, y, escape_bits = state[_X + offset], state[_Y + offset], state[_ESCAPE_BITS + lane]
            cx, cy = state[_CX + lane], state[_CY + lane]
            for index in range(2):
                escape_bits += 0.0 if x * x + y * y <= max_norm else _STEP_BITS[first_step + index]
                x, y = x * x - y * y + cx, (x + x) * y + cy
                offset += _STEP_STRIDE
                state[_X + offset], state[_Y + offset] = x, y
            state[_ESCAPE_BITS + lane] = escape_bits


@inner
def _find_finished_lanes(
    state: FloatArray, max_norm: float, max_iterations: int, finished_lanes: IntArray
) -> int:
    """Test the block's last values, list the lanes that have finished, and return their number."""
    for lane in range(_LANE_COUNT):
        x, y, count = state[_LAST_X + lane], state[_LAST_Y + lane], state[_COUNT + lane]
        saved_x, saved_y = state[_SAVED_X + lane], state[_SAVED_Y + lane]
        state[_ESCAPE_BITS + lane] += 0.0 if x * x + y * y <= max_norm else _STEP_BITS[-1]
        has_escaped = state[_ESCAPE_BITS + lane] > 0
        is_at_limit = count >= max_iterations - _BLOCK_LENGTH
        is_periodic = (x == saved_x) & (y == saved_y)
        state[_IS_FINISHED + lane] = has_escaped | is_at_limit | is_periodic

        # Renew the snapshot at growing intervals. LLVM would turn a selection into a masked store.
        blend = 1.0 if count >= state[_NEXT_SAVE + lane] else 0.0
        state[_SAVED_X + lane] = blend * x + (1 - blend) * saved_x
        state[_SAVED_Y + lane] = blend * y + (1 - blend) * saved_y
        state[_NEXT_SAVE + lane] += blend * (count / 2 + _BLOCK_LENGTH)

    finished_count = 0
    for lane in range(_LANE_COUNT):  # a branchless append; a branch would be mispredicted
        finished_lanes[np.uint64(finished_count)] = lane
        finished_count += 1 if state[_IS_FINISHED + lane] > 0 else 0
    return finished_count
