"""Kernels that follow turtle paths of equal segments along the centerlines of a picture.

A path is a sequence of turns, each an integer multiple of the angle and followed by one segment.
The paths from one start form a trie, whose nodes are computed on first use. Each node holds the
state of the filter in `kalman` at the end of its path, and the path's cost in nats.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.evolution.lsystems.drawings.expansion import compute_squared_norm
from prodsys.evolution.lsystems.drawings.kalman import (
    ANGLE,
    STATE_SIZE,
    STEP_LENGTH,
    X,
    Y,
    correct_state,
    measure_misfit,
    predict_move,
    predict_turn,
)
from prodsys.evolution.lsystems.drawings.placement import Fields
from prodsys.evolution.lsystems.raster_kernels import find_pixel

OFF_LINE = -1  # the child of a node for a segment that is not in the picture

_CAPACITY = 50_000  # nodes
_MAX_TURN = 16
_NOT_COMPUTED = 0  # in `children`; node 0 is the start, so it is no node's child
_NODE = np.dtype(
    [
        ("mean", np.float64, (STATE_SIZE,)),
        ("covariance", np.float64, (STATE_SIZE, STATE_SIZE)),
        ("midpoint", np.complex128),  # of the last segment
        ("cost", np.float32),  # the negative log-likelihood of the path
        ("recent_cost", np.float32),  # a moving average of the cost per segment
        ("retraced_rate", np.float32),  # a moving average of whether segments were drawn before
        ("new_count", np.int32),  # of segments that were not
        ("parent", np.int32),
        ("turn", np.int32),
        ("children", np.int32, (2 * _MAX_TURN + 1,)),  # by turn + _MAX_TURN
    ]
)

_COST_SMOOTHING = 0.2  # the weight of the last segment in `recent_cost`
_MAX_RECENT_COST = 3.5
_RETRACE_SMOOTHING = 0.08  # the weight of the last segment in `retraced_rate`
_RETRACE_LIMIT_SLOPE = 0.1  # the decrease in the allowed `retraced_rate` per nat of `retrace_cost`
_RETRACE_WINDOW = 48  # segments
_RETRACE_DISTANCE = 0.2  # between the midpoints of one segment drawn twice, in step lengths

_TURN_COST = 1.2
_EXTRA_TURN_COST = 0.7  # for each multiple of the angle beyond 1
# The limits on one turn if the angle does not divide the circle.
_MAX_TURN_COUNT = 3
_MAX_TURN_ANGLE = 3.3  # radians; just over a half turn

# A free path is one that no grammar constrains.
_FREE_PATH_LENGTH = 16  # segments
_FREE_BEAM_WIDTH = 4
_MISSING_SEGMENT_COST = 5.0  # where a free path ends early
_DENSITY_WEIGHT = 0.5  # of the cost of a segment that lies among dense lines


class Trie(NamedTuple):
    """The paths from one start, in storage of fixed capacity."""

    nodes: NDArray[Any]  # of _NODE; node 0 is the start
    node_count: IntArray  # shape (1,), so that kernels can update it


class Start(NamedTuple):
    """The prior of a path."""

    mean: FloatArray  # of the filter's state, shape (5,)
    deviation: FloatArray  # shape (5,)
    period: int  # the number of turns in a full circle, or 0 if that is not an integer
    variance: float  # of a centerline's position, in square pixels
    retrace_cost: float = 2.0  # of a segment that was drawn before, in nats


def allocate_trie() -> Trie:
    """Return storage that `reset_trie` can initialize any number of times."""
    return Trie(np.empty(_CAPACITY, _NODE), np.zeros(1, np.int64))


@inner
def reset_trie(trie: Trie, start: Start) -> None:
    """Make `trie` hold only the empty path at `start`."""
    trie.node_count[0] = 1
    root = trie.nodes[0]
    root.cost = root.recent_cost = root.retraced_rate = root.new_count = root.parent = 0
    root.children[:] = _NOT_COMPUTED
    root.covariance[:] = 0
    for index in range(STATE_SIZE):
        root.mean[index] = start.mean[index]
        root.covariance[index, index] = start.deviation[index] ** 2


@inner
def get_turn_range(start: Start) -> tuple[int, int]:
    """Return the least and greatest multiple of the angle that a successor may hold."""
    if start.period:
        return -((start.period - 1) // 2), start.period // 2
    limit = max(1, min(_MAX_TURN_COUNT, int(_MAX_TURN_ANGLE / abs(start.mean[ANGLE]))))
    return -limit, limit


@inner
def compute_turn_cost(turn: int) -> float:
    """Return the description length, in nats, of a turn."""
    return _TURN_COST + _EXTRA_TURN_COST * max(abs(turn) - 1, 0)


@inner
def find_child(trie: Trie, parent: int, turn: int, start: Start, fields: Fields) -> int:
    """Return the node that extends the path `parent` by a turn and a segment, or `OFF_LINE`."""
    if start.period:  # reduce the turn to the range of `get_turn_range`
        half = (start.period - 1) // 2
        turn = (turn + half) % start.period - half
    if abs(turn) > _MAX_TURN:
        return OFF_LINE
    children = trie.nodes[parent].children
    if children[turn + _MAX_TURN] == _NOT_COMPUTED:
        children[turn + _MAX_TURN] = _create_child(trie, parent, turn, start, fields.nearest)
    return int(children[turn + _MAX_TURN])


@kernel
def _create_child(
    trie: Trie, parent: int, turn: int, start: Start, nearest: NDArray[np.complex64]
) -> int:
    """Append the node for one more segment, unless it misses the lines or the trie is full."""
    index = trie.node_count[0]
    if index == len(trie.nodes):
        return OFF_LINE
    trie.nodes[index] = trie.nodes[parent]
    node = trie.nodes[index]

    # Run the filter over the turn and the segment.
    predict_turn(node.mean, node.covariance, turn)
    cost = correct_state(node.mean, node.covariance, start.variance, nearest)
    if cost == np.inf:
        return OFF_LINE
    cost += measure_misfit(node.mean, start.variance, nearest)
    node.cost += cost
    node.recent_cost += _COST_SMOOTHING * (cost - node.recent_cost)
    if node.recent_cost > _MAX_RECENT_COST:
        return OFF_LINE
    node.midpoint = predict_move(node.mean, node.covariance, start.variance)

    # Penalize a segment that the path has already drawn. A path of mostly such is in a cycle.
    if _is_retraced(trie, parent, node.midpoint, node.mean[STEP_LENGTH]):
        node.retraced_rate += _RETRACE_SMOOTHING * (1 - node.retraced_rate)
        node.cost += start.retrace_cost
    else:
        node.retraced_rate -= _RETRACE_SMOOTHING * node.retraced_rate
        node.new_count += 1
    if node.retraced_rate > 1 - _RETRACE_LIMIT_SLOPE * start.retrace_cost:
        return OFF_LINE

    node.children[:] = _NOT_COMPUTED
    node.parent, node.turn = parent, turn
    trie.node_count[0] += 1
    return int(index)


@inner
def _is_retraced(trie: Trie, index: int, midpoint: complex, step_length: float) -> bool:
    """Return whether one of the last segments of the path `index` has nearly this midpoint."""
    for _ in range(_RETRACE_WINDOW):
        if index == 0:
            break
        offset = trie.nodes[index].midpoint - midpoint
        if compute_squared_norm(offset) < (_RETRACE_DISTANCE * step_length) ** 2:
            return True
        index = trie.nodes[index].parent
    return False


@kernel
def track_free_path(trie: Trie, start: Start, fields: Fields) -> tuple[float, int]:
    """Return the mean cost per segment and the last node of the best short path of any turns.

    This is a beam search. A beam is the last node and the cost of each of its paths.
    """
    reset_trie(trie, start)
    nodes, costs = np.zeros(_FREE_BEAM_WIDTH, np.int64), np.zeros(_FREE_BEAM_WIDTH)
    next_nodes, next_costs = np.zeros(_FREE_BEAM_WIDTH, np.int64), np.zeros(_FREE_BEAM_WIDTH)
    size, length = 1, 0
    while length < _FREE_PATH_LENGTH:
        # The first segment follows the initial heading, without a turn.
        min_turn, max_turn = get_turn_range(start) if length else (0, 0)
        next_size = 0
        for index in range(size):
            for turn in range(min_turn, max_turn + 1):
                child = find_child(trie, nodes[index], turn, start, fields)
                if child == OFF_LINE:
                    continue
                # A segment among dense lines is weak evidence, so it costs more.
                node = trie.nodes[child]
                baseline = fields.baseline[find_pixel(fields.baseline.shape, node.midpoint)]
                cost = costs[index] + node.cost - trie.nodes[nodes[index]].cost
                cost += compute_turn_cost(turn) - _DENSITY_WEIGHT * np.log(1 - baseline)
                worst = next_costs.argmax()
                if next_size < _FREE_BEAM_WIDTH:
                    next_nodes[next_size], next_costs[next_size] = child, cost
                    next_size += 1
                elif cost < next_costs[worst]:
                    next_nodes[worst], next_costs[worst] = child, cost
        if not next_size:
            break
        nodes, next_nodes = next_nodes, nodes
        costs, next_costs = next_costs, costs
        size, length = next_size, length + 1

    best = costs[:size].argmin()
    total_cost = costs[best] + _MISSING_SEGMENT_COST * (_FREE_PATH_LENGTH - length)
    return total_cost / _FREE_PATH_LENGTH, nodes[best]


def fit_first_segment(trie: Trie, first: int, last: int) -> tuple[complex, complex]:
    """Return the start and the vector of the first segment of the path from `first` to `last`.

    They are the similarity that best maps the ideal path of those turns onto the tracked one.
    """
    path, parents = [last], trie.nodes["parent"]
    while path[-1] != first:
        path.append(parents[path[-1]])
    nodes = trie.nodes[path[::-1]]
    tracked = nodes["mean"][:, X] + 1j * nodes["mean"][:, Y]

    # The ideal path starts at 0 with the unit step 1.
    turns = np.cumsum(nodes["turn"][1:]) - nodes["turn"][1:2]
    ideal = np.append(0, np.cumsum(np.exp(1j * turns * nodes["mean"][-1, ANGLE])))
    centered = ideal - ideal.mean()
    vector = np.vdot(centered, tracked) / np.vdot(centered, centered)
    return complex(tracked.mean() - vector * ideal.mean()), complex(vector)
