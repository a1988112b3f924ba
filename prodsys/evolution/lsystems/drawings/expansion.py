"""Kernels that locate points of a grammar's drawing without deriving its word.

A symbol that is rewritten d times always draws the same figure, up to a rotation and a translation.
Its net effect on the turtle therefore follows from the effects of its successor's symbols after
d - 1 rewritings, by dynamic programming. The *expansion table* stores these effects, with the
turtle's position and heading at each symbol of each successor. A point of the drawing is then found
by descending the derivation tree, with one complex multiplication per step.

Positions and headings are complex numbers. A segment has length 1, and the initial heading is 1.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ByteArray, ComplexArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel

SYMBOLS = "FGXYZ"  # F and G draw
MAX_GENE_COUNT = 110
MAX_STEPS = 16

# A character's code is its index here. Rule k is that of the symbol with code k, and rule 0 is the
# axiom. Every rule ends with the code END.
_ALPHABET = f"|{SYMBOLS}+-[]"
END, _LAST_DRAWING_SYMBOL, _LEFT, _RIGHT, _PUSH, _POP = map(_ALPHABET.index, "|G+-[]")
_CODES = bytes.maketrans(_ALPHABET.encode(), bytes(range(len(_ALPHABET))))
_RULE_COUNT = len(SYMBOLS) + 1

# Each rule has an entry for each of its symbols, and then an END entry, which describes the whole
# successor: the turtle's final position and heading, and the totals.
_ENTRY = np.dtype(
    [
        ("code", np.int32),
        ("child", np.int32),  # the index of the first entry of the symbol's own rule
        ("position", np.complex128),  # of the turtle, relative to the start of the successor
        ("heading", np.complex128),
        ("segment_count", np.float64),  # that the symbol draws
        ("radius", np.float64),  # an upper bound on the distance that it draws from its start
    ]
)
# Of _ENTRY, shape (depth, entry). In row d, each symbol is rewritten d times.
ExpansionTable = NDArray[Any]

_MAX_SEGMENT_COUNT = 300_000
_GOLDEN_FRACTION = (5**0.5 - 1) / 2


class Occurrence(NamedTuple):
    """A symbol in a successor, with the turtle's state there."""

    predecessor: str
    symbol: str
    position: complex
    heading: complex


def encode_genes(genes: str) -> ByteArray:
    """Return the codes that the kernels take for `genes`, with a final `END`."""
    return np.frombuffer(f"{genes}|".encode().translate(_CODES), np.uint8)


def compute_sample_fractions(count: int) -> FloatArray:
    """Return the start of a low-discrepancy sequence in [0, 1), so any prefix is evenly spread."""
    return np.asarray(np.arange(1, count + 1) * _GOLDEN_FRACTION % 1, np.float64)


@inner
def compute_squared_norm(vector: complex) -> float:
    """Return ``abs(vector) ** 2``, without the cost of a square root."""
    return vector.real**2 + vector.imag**2


@inner
def allocate_table() -> ExpansionTable:
    """Return storage that `expand_grammar` can fill any number of times."""
    return np.empty((MAX_STEPS + 1, MAX_GENE_COUNT + 1), _ENTRY)


@kernel
def expand_grammar(codes: ByteArray, steps: int, angle: float, table: ExpansionTable) -> float:
    """Fill rows 0 to `steps` of `table`; return the drawing's segment count, or 0 if too large."""
    # Rule k has the entries from rule_bounds[k] to rule_bounds[k + 1].
    rule_bounds = np.empty(_RULE_COUNT + 1, np.int64)
    rule_bounds[0] = rule_count = entry_count = 0
    for code in codes:
        if code < _RULE_COUNT:
            entry_count += 1
        if code == END:
            rule_count += 1
            rule_bounds[rule_count] = entry_count

    left_turn = complex(np.cos(angle), np.sin(angle))
    stack = np.empty((MAX_GENE_COUNT // 2, 2), np.complex128)
    for depth in range(steps + 1):
        _fill_row(table, depth, codes, rule_bounds, left_turn, stack)
    axiom_end = table[steps, rule_bounds[1] - 1]
    return axiom_end.segment_count if axiom_end.segment_count <= _MAX_SEGMENT_COUNT else 0.0


@inner
def _fill_row(
    table: ExpansionTable,
    depth: int,
    codes: ByteArray,
    rule_bounds: IntArray,
    left_turn: complex,
    stack: ComplexArray,
) -> None:
    """Run the turtle over each rule, with each symbol as one move that the previous row gives.

    `stack` is scratch space for a position and a heading per open bracket.
    """
    entry_index = stack_size = 0
    position, heading, segment_count, radius = 0j, 1 + 0j, 0.0, 0.0
    for code in codes:
        if code == _LEFT:
            heading *= left_turn
        elif code == _RIGHT:
            heading *= left_turn.conjugate()
        elif code == _PUSH:
            stack[stack_size, 0], stack[stack_size, 1] = position, heading
            stack_size += 1
        elif code == _POP:
            stack_size -= 1
            position, heading = stack[stack_size, 0], stack[stack_size, 1]
        else:
            entry = table[depth, entry_index]
            entry.code, entry.child = code, rule_bounds[code]
            entry.position, entry.heading = position, heading
            entry_index += 1
            if code == END:
                entry.segment_count, entry.radius = segment_count, radius
                position, heading, segment_count, radius = 0j, 1 + 0j, 0.0, 0.0
                continue

            distance = np.sqrt(compute_squared_norm(position))
            if depth == 0:  # the symbol draws one segment or nothing
                entry.segment_count = entry.radius = 1.0 if code <= _LAST_DRAWING_SYMBOL else 0.0
                position += heading * entry.segment_count
            else:
                effect = table[depth - 1, rule_bounds[code + 1] - 1]  # the END entry of its rule
                entry.segment_count, entry.radius = effect.segment_count, effect.radius
                position += heading * effect.position
                heading *= effect.heading
            segment_count += entry.segment_count
            radius = max(radius, distance + entry.radius)


@inner
def locate_point(table: ExpansionTable, steps: int, path_length: float) -> tuple[complex, complex]:
    """Return the turtle's position and heading after it draws `path_length` segments."""
    position, heading, index, remaining = 0j, 1 + 0j, 0, path_length
    # Descend from the axiom, each time into the symbol whose drawing contains the point.
    for depth in range(steps, -1, -1):
        while remaining >= table[depth, index].segment_count:
            if table[depth, index + 1].code == END:
                break
            remaining -= table[depth, index].segment_count
            index += 1
        entry = table[depth, index]
        position, heading = position + heading * entry.position, heading * entry.heading
        index = entry.child
        if entry.segment_count == 0:  # reached only by rounding
            break
    return position + heading * remaining, heading


@kernel
def locate_points(
    codes: ByteArray, steps: int, angle: float, fractions: FloatArray
) -> ComplexArray:
    """Return the positions and the headings at `fractions` of the drawing's length: (2, n).

    The result has no columns if the grammar draws no segments or too many.
    """
    table = allocate_table()
    segment_count = expand_grammar(codes, steps, angle, table)
    point_count = len(fractions) if segment_count else 0
    states = np.empty((2, point_count), np.complex128)
    for index in range(point_count):
        path_length = fractions[index] * segment_count
        states[0, index], states[1, index] = locate_point(table, steps, path_length)
    return states


def locate_occurrences(genes: str, steps: int, angle: float) -> Iterator[Occurrence]:
    """Yield each symbol of each successor, where the symbols are rewritten `steps` times."""
    table = allocate_table()
    expand_grammar(encode_genes(genes), steps, angle, table)
    entries = iter(table[steps])
    for rule in range(_RULE_COUNT):
        while (entry := next(entries))["code"] != END:
            if rule > 0:
                position, heading = complex(entry["position"]), complex(entry["heading"])
                yield Occurrence(_ALPHABET[rule], _ALPHABET[entry["code"]], position, heading)
