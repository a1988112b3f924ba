"""Clustering and graph algorithms of the pen-plotter path optimizer."""

import math

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, Int32Array, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel

TOLERANCE = 2e-7  # relative to the drawing's size, or in radians
PEN_UP = -1  # separates the trails of `find_euler_trails`

_NONE = -1  # an empty slot of a hash table, or the end of a linked list
_HASH_MULTIPLIER = 0x1E3779B97F4A7C15  # from the golden ratio
_CELL_WIDTH = 16  # in tolerances, so that most searches visit one cell


def cluster_values(groups: IntArray, values: FloatArray) -> tuple[IntArray, IntArray]:
    """Cluster the `values` of each group that are within `TOLERANCE` of a cluster's first member.

    This is leader clustering with a spatial hash: a cluster is stored under its group and the grid
    cell of its first member, and a search visits the cells within the tolerance.

    Parameters
    ----------
    groups, values : ndarray, shape (n,)

    Returns
    -------
    labels : ndarray, shape (n,)
        The cluster of each value.
    members : ndarray, shape (k,)
        The index of the first value of each cluster.
    """
    bit_count = (len(values) + 1).bit_length() + 1  # keeps the table less than half full
    table = np.full(1 << bit_count, _NONE, np.int32)
    labels, members = np.empty((2, len(values)), np.int64)
    cluster_count = _assign_clusters(groups, values, table, bit_count, labels, members)
    return labels, members[:cluster_count]


@kernel
def _assign_clusters(
    groups: IntArray,
    values: FloatArray,
    table: Int32Array,
    bit_count: int,
    labels: IntArray,
    members: IntArray,
) -> int:
    """Fill the results of `cluster_values`, and return the number of clusters."""
    groups, values, table, members = borrow_arrays((groups, values, table, members))
    cluster_count = 0
    for index in range(len(values)):
        position = values[index] / (_CELL_WIDTH * TOLERANCE)
        own_cell = math.floor(position)
        step = 1 / _CELL_WIDTH if position - own_cell > 0.5 else -1 / _CELL_WIDTH

        # Search the cell one tolerance toward the nearer boundary, and then the value's own.
        cell = math.floor(position + step)
        slot = _find_slot(groups, values, table, bit_count, members, index, cell)
        if table[slot] == _NONE and cell != own_cell:
            slot = _find_slot(groups, values, table, bit_count, members, index, own_cell)
        if table[slot] == _NONE:
            table[slot], members[cluster_count] = cluster_count, index
            cluster_count += 1
        labels[index] = table[slot]
    return cluster_count


@inner
def _find_slot(
    groups: IntArray,
    values: FloatArray,
    table: Int32Array,
    bit_count: int,
    members: IntArray,
    index: int,
    cell: int,
) -> int:
    """Probe linearly from the hash of `cell`, to the cluster of value `index` or an empty slot."""
    key, mask = (groups[index] * _HASH_MULTIPLIER + cell) * _HASH_MULTIPLIER, len(table) - 1
    slot: int = key >> (63 - bit_count) & mask
    while table[slot] != _NONE:
        member = members[table[slot]]
        if groups[member] == groups[index] and abs(values[member] - values[index]) <= TOLERANCE:
            break
        slot = (slot + 1) & mask
    return slot


def find_covering_intervals(intervals: IntArray, point_count: int) -> IntArray:
    """For each gap from point k to k + 1, return the last of `intervals` (n, 2) over it, or -1."""
    covering = np.full(point_count, -1)
    _claim_gaps(intervals, covering, np.arange(point_count))
    return covering


@kernel
def _claim_gaps(intervals: IntArray, covering: IntArray, next_uncovered: IntArray) -> None:
    """Fill `covering` from the last interval to the first.

    `next_uncovered` is a union-find forest that skips the gaps that are already covered.
    """
    for index in range(len(intervals) - 1, -1, -1):
        gap = min(intervals[index, 0], intervals[index, 1])
        end = max(intervals[index, 0], intervals[index, 1])
        while gap < end:
            if next_uncovered[gap] == gap:
                covering[gap], next_uncovered[gap] = index, gap + 1
            next_uncovered[gap] = next_uncovered[next_uncovered[gap]]  # path compression
            gap = next_uncovered[gap]


def find_euler_trails(endpoints: IntArray, node_count: int) -> IntArray:
    """Return the nodes of the fewest trails that use each edge once, each enclosed by `PEN_UP`.

    Edge k joins ``endpoints[2k]`` and ``endpoints[2k + 1]``. Joining every node of odd degree to a
    virtual pen-up node makes all degrees even, and Hierholzer's algorithm finds the circuits.
    """
    odd_nodes = np.flatnonzero(np.bincount(endpoints) % 2)
    virtual_edges = np.column_stack([np.full_like(odd_nodes, PEN_UP), odd_nodes])
    nodes = np.append(endpoints, virtual_edges) - PEN_UP  # renumbered, so the pen-up node is 0
    heads, links = _build_linked_lists(nodes, node_count + 1)

    edge_count = len(nodes) // 2
    is_used, stack = np.zeros(edge_count, bool), np.empty(edge_count + 1, np.int64)
    circuits = np.zeros(len(nodes) + node_count + 2, np.int64)
    length = _trace_circuits(nodes, heads, links, is_used, stack, circuits)
    return circuits[:length] + PEN_UP


@kernel
def _trace_circuits(
    nodes: IntArray,
    heads: IntArray,
    links: IntArray,
    is_used: BoolArray,
    stack: IntArray,
    circuits: IntArray,
) -> int:
    """Write an Euler circuit of each component to `circuits`, and return their total length.

    Half-edge h is at ``nodes[h]``, and ``h ^ 1`` is the other half of its edge. `heads` and `links`
    list the half-edges of each node. A 0 remains before and after each circuit.
    """
    length = 1
    for start in range(len(heads)):
        if heads[start] == _NONE:
            continue
        # Follow unused edges depth-first, and output a node when it has none left.
        stack[0], depth = start, 1
        length += 1
        while depth:
            node = stack[depth - 1]
            half_edge = heads[node]
            if half_edge == _NONE:
                circuits[length] = node
                length, depth = length + 1, depth - 1
                continue
            heads[node] = links[half_edge]
            if not is_used[half_edge // 2]:
                is_used[half_edge // 2], stack[depth] = True, nodes[half_edge ^ 1]
                depth += 1
    return length + 1


def order_by_nearest_neighbor(endpoints: FloatArray, x: float, y: float) -> IntArray:
    """Return the endpoint at which to start each stroke, greedily from the pen position (x, y).

    Stroke k has the `endpoints` 2k and 2k + 1, in the unit square. The search uses a uniform grid.
    """
    side = math.isqrt(len(endpoints)) + 1
    columns, rows = np.minimum((endpoints * side).astype(np.int64), side - 1).T
    heads, links = _build_linked_lists(rows * side + columns, side * side)
    order = np.empty(len(endpoints) // 2, np.int64)
    is_drawn = np.zeros(len(order), bool)
    _visit_strokes(endpoints, heads.reshape(side, side), links, x, y, order, is_drawn)
    return order


@kernel
def _visit_strokes(
    endpoints: FloatArray,
    heads: IntArray,
    links: IntArray,
    x: float,
    y: float,
    order: IntArray,
    is_drawn: BoolArray,
) -> None:
    """Fill `order`. `heads` (side, side) and `links` list the endpoints in each grid cell."""
    side = len(heads)
    for rank in range(len(order)):
        # Search square rings of cells around the pen, until no ring can hold a nearer endpoint.
        nearest, min_distance, ring = _NONE, np.inf, 0
        pen_column, pen_row = min(int(x * side), side - 1), min(int(y * side), side - 1)
        while min_distance > (ring - 1) / side:
            for row in range(max(pen_row - ring, 0), min(pen_row + ring + 1, side)):
                stride = 1 if abs(row - pen_row) == ring else 2 * ring  # skips the interior
                for column in range(pen_column - ring, min(pen_column + ring + 1, side), stride):
                    index = heads[row, column] if column >= 0 else _NONE
                    while index != _NONE:
                        dx, dy = endpoints[index, 0] - x, endpoints[index, 1] - y
                        distance = math.sqrt(dx * dx + dy * dy)
                        if distance < min_distance and not is_drawn[index // 2]:
                            nearest, min_distance = index, distance
                        index = links[index]
            ring += 1
        order[rank], is_drawn[nearest // 2] = nearest, True
        x, y = endpoints[nearest ^ 1, 0], endpoints[nearest ^ 1, 1]  # the stroke's other end


def _build_linked_lists(keys: IntArray, key_count: int) -> tuple[IntArray, IntArray]:
    """Return the last index of each key, and for each index the previous one with the same key."""
    heads, links = np.full(key_count, _NONE), np.empty_like(keys)
    _link_indices(keys, heads, links)
    return heads, links


@kernel
def _link_indices(keys: IntArray, heads: IntArray, links: IntArray) -> None:
    for index in range(len(keys)):
        links[index], heads[keys[index]] = heads[keys[index]], index
