"""Expression trees encoded in prefix order, as DEAP stores them, in rows of floats.

A row holds the node count, and then two numbers per node: its opcode, and a constant's value or an
input's index.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from prodsys.classifiers.conditions import Clauses, Condition
from prodsys.core.arrays import FloatArray, Floats
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import (
    Expression,
    Name,
    Number,
    make_call,
    parse_expression,
    walk_expression,
)
from prodsys.core.kernels import inner
from prodsys.core.schemata import Schema
from prodsys.environments.features import Inputs

MAX_NODES = 63
NODE_COUNT = 0  # the index of the node count in a row
NODE_WIDTH = 2
ROW_WIDTH = 1 + NODE_WIDTH * MAX_NODES
CONSTANT, INPUT, NOT, AND, OR, LESS, PLUS, MINUS, TIMES = range(9)  # opcodes
OPCODES = {"!": NOT, "&&": AND, "||": OR, "<": LESS, "+": PLUS, "-": MINUS, "*": TIMES}

_OPERATOR_SYMBOLS = {opcode: symbol for symbol, opcode in OPCODES.items()}


@inner
def get_node(row: Floats, node: int) -> tuple[float, float]:
    """Return the opcode and the operand of a node."""
    start = np.uint64(1 + NODE_WIDTH * node)
    return row[start], row[start + np.uint64(1)]


@inner
def set_node(row: Floats, node: int, opcode: float, operand: float) -> None:
    """Overwrite a node. The node count does not change."""
    start = 1 + NODE_WIDTH * node
    row[start], row[start + 1] = opcode, operand


@inner
def evaluate_tree(row: Floats, inputs: Floats, stack: Floats) -> bool:
    """Evaluate a tree as a condition, reading it backward as postfix code.

    `stack` is scratch space for `MAX_NODES` values. A missing input makes the condition false.
    """
    top, depth = 0.0, 0  # the top of the stack is kept outside `stack`
    for node in range(int(row[NODE_COUNT]) - 1, -1, -1):
        opcode, operand = get_node(row, node)
        if opcode <= INPUT:  # a leaf
            stack[depth] = top
            depth += 1
            top = operand if opcode == CONSTANT else inputs[int(operand)]
            if np.isnan(top):
                return False
        elif opcode == NOT:
            top = top == 0
        else:
            depth -= 1
            top = _apply_binary_operator(opcode, top, stack[depth])
    return abs(top) > 0


@inner
def _apply_binary_operator(opcode: float, left: float, right: float) -> float:
    if opcode <= OR:  # AND and OR share a branch, which avoids mispredictions on Boolean trees
        true_count = int(left != 0) + int(right != 0)
        return true_count >= (2 if opcode == AND else 1)
    if opcode == LESS:
        return left < right
    if opcode == TIMES:
        return left * right
    return left + right if opcode == PLUS else left - right


def get_arity(symbol: str) -> int:
    """Return the number of operands of an operator."""
    return 1 if symbol == "!" else 2


def interpolate_quantiles(quantiles: FloatArray, probabilities: Any) -> Any:
    """Evaluate the piecewise linear quantile function that evenly spaced `quantiles` define."""
    return np.interp(probabilities * (len(quantiles) - 1), np.arange(len(quantiles)), quantiles)


def check_expression_inputs(inputs: Inputs) -> None:
    """Reject inputs that an expression cannot use."""
    for feature in inputs:
        if feature.categories or feature.gaps or not feature.name.isidentifier():
            raise ProdsysError(
                f"the input {format_excerpt(feature.name)} cannot be used in an expression, which "
                "needs numbers or bits, no missing values, and one-word names"
            )


def convert_to_expression(condition: Condition) -> Expression:
    """Convert a parsed condition; a simple expression such as ``x < 1`` parses as clauses."""
    if isinstance(condition, Clauses):
        return parse_expression(str(condition)) if condition else Number(1.0)
    if isinstance(condition, Schema):
        raise ProdsysError(f"the condition must be an expression, not the schema {condition}")
    return condition


def encode_tree(expression: Expression, inputs: Inputs) -> Floats:
    """Encode `expression` as a row of length `ROW_WIDTH`."""
    nodes = [_encode_node(node, inputs) for node in walk_expression(expression)]
    if len(nodes) > MAX_NODES:
        raise ProdsysError(f"{format_excerpt(expression)} has more than {MAX_NODES} nodes")
    write_nodes(nodes, row := np.empty(ROW_WIDTH))
    return row


def _encode_node(node: Expression, inputs: Inputs) -> tuple[float, float]:
    if isinstance(node, Number):
        return CONSTANT, node.value
    if isinstance(node, Name):
        if node.name in inputs.positions:
            return INPUT, inputs.positions[node.name]
    elif node.function in OPCODES and len(node.arguments) == get_arity(node.function):
        return OPCODES[node.function], 0
    raise ProdsysError(
        f"a tree may contain inputs, numbers and {' '.join(OPCODES)}, not {format_excerpt(node)}"
    )


def write_nodes(nodes: list[tuple[float, float]], row: Floats) -> None:
    """Fill `row` from the opcode and the operand of each node, and pad it with zeros."""
    values = [len(nodes), *chain.from_iterable(nodes)]
    row[: len(values)], row[len(values) :] = values, 0.0


def iterate_nodes(row: Floats) -> Iterator[tuple[float, float]]:
    """Yield the opcode and the operand of each node, in prefix order."""
    values = row[1 : 1 + NODE_WIDTH * int(row[NODE_COUNT])].tolist()
    return zip(values[::2], values[1::2], strict=True)


def decode_tree(row: Floats, inputs: Inputs) -> Expression:
    """Invert `encode_tree`."""
    nodes = iterate_nodes(row)

    def decode_subtree() -> Expression:
        opcode, operand = next(nodes)
        if opcode <= INPUT:
            return Number(operand) if opcode == CONSTANT else Name(inputs[int(operand)].name)
        symbol = _OPERATOR_SYMBOLS[int(opcode)]
        return make_call(symbol, *[decode_subtree() for _ in range(get_arity(symbol))])

    return decode_subtree()
