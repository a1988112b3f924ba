"""Bit-parallel simulation of binary cellular automata, with 64 cells in a word.

The truth table is compiled to a binary decision diagram (BDD). Each node is a bitwise
multiplexer, evaluated for a block of words at a time so that the loop vectorizes. An outer
totalistic rule on the Moore neighbourhood, such as Life, gets a much smaller diagram over the
bits of the neighbour count.

A *register* holds one such block: a constant, an input of the diagram, or the value of a node.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ByteArray, IntArray
from prodsys.core.jit.memory import allocate_aligned
from prodsys.core.kernels import inner, kernel

WordArray = NDArray[np.uint64]

_BLOCK_SIZE = 448  # words per register; keeps the registers in the L1 cache
_ZEROS, _ONES, _FIRST_INPUT = range(3)  # the registers; those of the BDD nodes follow the inputs
_SELECTOR, _LOW, _HIGH = range(3)  # the columns of a node, each of which names a register
_WORDS_PER_CALL = 2**24  # bounds the latency of KeyboardInterrupt
_MIN_STATE_COST = 64  # of a yielded state, in steps; this bounds the memory of a batch


class DecisionDiagram(NamedTuple):
    """A compiled update rule. The last node computes the next state."""

    offsets: IntArray  # (input_count, 2): row and column offsets of the neighbourhood
    nodes: IntArray  # (node_count, 3): a node's value is `high` where its selector is 1, else `low`
    is_totalistic: bool  # if so, the inputs are the 4 bits of the neighbour count and the cell


class PackedGridLayout(NamedTuple):
    """The layout of a bit-packed grid, surrounded by a halo of ghost cells."""

    row_count: int
    column_count: int
    halo_rows: int
    halo_columns: int
    stride: int  # words per row
    wrap: bool

    @property
    def word_count(self) -> int:
        """The buffer size, including a guard word at each end that shifted loads read."""
        return (self.row_count + 2 * self.halo_rows) * self.stride + 2


def compile_diagram(table: ByteArray, offsets: Sequence[tuple[int, int]]) -> DecisionDiagram:
    """Compile the truth table of a neighbourhood to a reduced ordered BDD."""
    is_moore = len(offsets) == 9 and offsets[0] == (-1, -1)
    totalistic_table = _reduce_to_totalistic(table) if is_moore else None
    nodes: list[tuple[int, int, int]] = []
    registers = {b"\0": _ZEROS, b"\1": _ONES}  # by subtable, so that equal subtables share a node

    def compile_subtable(subtable: bytes, selector: int) -> int:
        """Return the register of `subtable`, whose halves are for input `selector` = 0 and 1."""
        if subtable not in registers:
            middle = len(subtable) // 2
            low = compile_subtable(subtable[:middle], selector + 1)
            high = compile_subtable(subtable[middle:], selector + 1)
            if low == high:  # the result ignores the input
                registers[subtable] = low
            elif (low, high) == (_ZEROS, _ONES):  # the result is the input
                registers[subtable] = selector
            else:
                registers[subtable] = _FIRST_INPUT + len(offsets) + len(nodes)
                nodes.append((selector, low, high))
        return registers[subtable]

    table = table if totalistic_table is None else totalistic_table
    root = compile_subtable(table.tobytes(), _FIRST_INPUT)
    nodes = nodes or [(root, _ZEROS, _ONES)]  # a constant or a single input is copied by one node
    return DecisionDiagram(np.array(offsets), np.array(nodes), totalistic_table is not None)


def _reduce_to_totalistic(table: ByteArray) -> ByteArray | None:
    """Index a 3 x 3 table by ``2 * neighbour_count + cell``; None if it is not outer totalistic."""
    indices, reduced = np.arange(len(table)), np.empty(32, np.uint8)
    cells = indices >> 4 & 1  # the center of the 9 bits
    reduced_indices = 2 * (np.bitwise_count(indices) - cells) + cells
    reduced[reduced_indices] = table
    reduced[18:] = reduced[2:16]  # counts above 8 cannot occur; copied entries add no nodes
    return reduced if (reduced[reduced_indices] == table).all() else None


def iterate_states(
    diagram: DecisionDiagram, cells: ByteArray, wrap: bool, interval: int, state_count: int
) -> Iterator[ByteArray]:
    """Yield `state_count` successors of `cells`, `interval` steps apart, in batches.

    `cells` has shape (rows, columns), and each batch has shape (batch_size, rows, columns).
    """
    # Add the halo and pack each row into whole words, with column 0 in the lowest bit.
    row_count, column_count = cells.shape
    top, left = np.abs(diagram.offsets).max(axis=0).tolist()
    stride = -(-(column_count + 2 * left) // 64)
    layout = PackedGridLayout(row_count, column_count, top, left, stride, wrap)
    padded = np.pad(cells, [(top, top), (left, 64 * stride - column_count - left)])
    words = np.pad(np.packbits(padded, bitorder="little").view(np.uint64), 1)

    # One kernel call fills a batch of states, which are then unpacked and cropped.
    steps_per_call = max(_WORDS_PER_CALL // layout.word_count, 1)
    batch_size = max(steps_per_call // max(interval, _MIN_STATE_COST), 1)
    register_count = _FIRST_INPUT + len(diagram.offsets) + len(diagram.nodes)
    registers = allocate_aligned(register_count, _BLOCK_SIZE, np.uint64)
    registers[_ONES] = ~np.uint64(0)
    for first_state in range(0, state_count, batch_size):
        batch = np.empty((min(batch_size, state_count - first_state), len(words)), np.uint64)
        for first_step in range(0, interval, steps_per_call):  # repeats only if batch_size is 1
            step_count = min(steps_per_call, interval - first_step)
            _run_steps(diagram, layout, registers, words, words.copy(), batch, step_count)
        bits = np.unpackbits(batch[:, 1:-1].view(np.uint8), axis=1, bitorder="little")
        yield bits.reshape(-1, *padded.shape)[:, top : top + row_count, left : left + column_count]


@kernel
def _run_steps(
    diagram: DecisionDiagram,
    layout: PackedGridLayout,
    registers: WordArray,
    words: WordArray,
    buffer: WordArray,
    snapshots: WordArray,
    interval: int,
) -> None:
    """Advance `words` in place, filling the next row of `snapshots` every `interval` steps.

    `words`, its copy `buffer` and each snapshot have the length ``layout.word_count``.
    `registers` has the shape (register_count, _BLOCK_SIZE).
    """
    # Each step reads `current` and writes `following`, for the rows between the halos.
    first_word = 1 + layout.halo_rows * layout.stride
    end_word = first_word + layout.row_count * layout.stride
    current, following = words, buffer
    for snapshot in range(len(snapshots)):
        for _ in range(interval):
            _fill_halo(layout, current)
            for start in range(first_word, end_word, _BLOCK_SIZE):
                count = min(_BLOCK_SIZE, end_word - start)
                if diagram.is_totalistic:
                    _load_neighbour_counts(current, start, count, layout.stride, registers)
                else:
                    _load_neighbours(diagram, current, start, count, layout.stride, registers)
                _evaluate_diagram(diagram, count, registers, following[start:])
            current, following = following, current
        _copy_words(current, snapshots[snapshot], len(current))
    _copy_words(current, words, len(current))


@inner
def _load_neighbours(
    diagram: DecisionDiagram,
    words: WordArray,
    start: int,
    count: int,
    stride: int,
    registers: WordArray,
) -> None:
    """Fill each input register with `count` words, shifted by that neighbour's offset."""
    for neighbour in range(len(diagram.offsets)):
        row_offset, column_offset = diagram.offsets[neighbour, 0], diagram.offsets[neighbour, 1]
        # Each shifted word straddles two stored words: `low` and `high`.
        first_word = start + row_offset * stride + (column_offset >> 6)
        low, high = words[first_word:], words[first_word + 1 :]
        register = registers[_FIRST_INPUT + neighbour]
        low_shift, high_shift = np.uint64(column_offset & 63), np.uint64(63 - (column_offset & 63))
        for index in range(count):  # two left shifts, because a shift by 64 is undefined
            register[index] = low[index] >> low_shift | high[index] << high_shift << np.uint64(1)


@inner
def _load_neighbour_counts(
    words: WordArray, start: int, count: int, stride: int, registers: WordArray
) -> None:
    """Fill the input registers with the bit planes of the Moore neighbour count, and the cell."""
    # The three rows start one word early, so that word `index + 1` is the current one.
    upper, middle = words[start - stride - 1 :], words[start - 1 :]
    lower = words[start + stride - 1 :]
    inputs = registers[_FIRST_INPUT:]
    eights, fours, twos, ones, cells = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    for index in range(count):
        # Count the neighbours in each row, as a sum bit and a carry bit.
        upper_sum, upper_carry = _add_bits(
            _load_west(upper, index), upper[index + 1], _load_east(upper, index)
        )
        lower_sum, lower_carry = _add_bits(
            _load_west(lower, index), lower[index + 1], _load_east(lower, index)
        )
        side_sum, side_carry = _add_bits(
            _load_west(middle, index), np.uint64(0), _load_east(middle, index)
        )
        # Add the three sum bits (weight 1) and the three carry bits (weight 2), then propagate.
        one, carry = _add_bits(upper_sum, side_sum, lower_sum)
        two, four = _add_bits(upper_carry, side_carry, lower_carry)
        ones[index], twos[index] = one, two ^ carry
        fours[index], eights[index] = four ^ (two & carry), four & two & carry
    _copy_words(middle[1:], cells, count)


@inner
def _add_bits(first: np.uint64, second: np.uint64, third: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the sum and carry bits of 64 full adders."""
    return first ^ second ^ third, first & second | (first ^ second) & third


@inner
def _load_west(row: WordArray, index: int) -> Any:
    """Return the west neighbours of the cells in word ``index + 1``."""
    return row[index + 1] << np.uint64(1) | row[index] >> np.uint64(63)


@inner
def _load_east(row: WordArray, index: int) -> Any:
    """Return the east neighbours of the cells in word ``index + 1``."""
    return row[index + 1] >> np.uint64(1) | row[index + 2] << np.uint64(63)


@inner
def _evaluate_diagram(
    diagram: DecisionDiagram, count: int, registers: WordArray, output: WordArray
) -> None:
    """Evaluate every node for `count` words, writing the root's value to `output`."""
    nodes, first_node = diagram.nodes, _FIRST_INPUT + len(diagram.offsets)
    for node in range(len(nodes)):
        selector = registers[nodes[node, _SELECTOR]]
        target = registers[first_node + node] if node < len(nodes) - 1 else output
        low, high = registers[nodes[node, _LOW]], registers[nodes[node, _HIGH]]
        for index in range(count):
            target[index] = low[index] ^ (selector[index] & (low[index] ^ high[index]))


@inner
def _fill_halo(layout: PackedGridLayout, words: WordArray) -> None:
    """Copy the opposite edges into the ghost cells, or clear them if the grid does not wrap."""
    left, column_count, stride = layout.halo_columns, layout.column_count, layout.stride
    top, row_count = layout.halo_rows, layout.row_count
    # The left and right ghost columns, bit by bit. Masking with `wrap` copies or clears the bit.
    for ghost in range(2 * left):
        column = ghost if ghost < left else column_count + ghost
        source_column = left + (column - left) % column_count
        for row in range(top, top + row_count):
            source = 1 + row * stride + (source_column >> 6)
            target = 1 + row * stride + (column >> 6)
            bit = words[source] >> np.uint64(source_column & 63) & np.uint64(layout.wrap)
            shift = np.uint64(column & 63)
            words[target] = words[target] & ~(np.uint64(1) << shift) | bit << shift

    # The top and bottom ghost rows, with their corners. Without `wrap` they are never written.
    if layout.wrap:
        for ghost in range(2 * top):
            row = ghost if ghost < top else row_count + ghost
            source_row = top + (row - top) % row_count
            _copy_words(words[1 + source_row * stride :], words[1 + row * stride :], stride)


@inner
def _copy_words(source: WordArray, target: WordArray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
