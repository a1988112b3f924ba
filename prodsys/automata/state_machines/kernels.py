"""The compiled transducer. A finite machine is a fuzzy one with crisp inputs and unit weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner, kernel

WILDCARD = 2  # the code of `#`


class TransitionTable(NamedTuple):
    """The rules of a machine, with each symbol coded as 0, 1 or `WILDCARD`."""

    conditions: NDArray[np.int8]  # (rule_count, input_count + memory_size)
    results: NDArray[np.int8]  # (rule_count, output_count + memory_size)
    weights: FloatArray  # (rule_count,)


@kernel
def transduce(
    table: TransitionTable, tapes: FloatArray, memories: FloatArray, outputs: FloatArray
) -> None:
    """Run the machine over each tape.

    Parameters
    ----------
    table : TransitionTable
        The rules in priority order.
    tapes : ndarray of shape (tape_count, step_count, input_count)
        The inputs.
    memories : ndarray of shape (tape_count, memory_size)
        The initial memories, updated in place.
    outputs : ndarray of shape (tape_count, step_count, output_count)
        Zeros on entry; receives the outputs.
    """
    input_count, output_count, memory_size = tapes.shape[2], outputs.shape[2], memories.shape[1]
    values = np.empty(input_count + memory_size)
    for tape in range(len(tapes)):
        for step in range(tapes.shape[1]):
            # The conditions read a copy, because firing rules update the memory in place.
            for index in range(input_count):
                values[index] = tapes[tape, step, index]
            for index in range(memory_size):
                values[input_count + index] = memories[tape, index]

            # Each rule takes its degree's share of the activation that earlier rules left, and
            # moves the output and the memory toward its result by that amount.
            remaining = 1.0
            for rule in range(len(table.weights)):
                degree = _compute_degree(table, rule, values) * table.weights[rule]
                activation = remaining * degree
                if activation <= 0:
                    continue
                for index in range(output_count):
                    outputs[tape, step, index] += activation * table.results[rule, index]
                for index in range(memory_size):
                    target = table.results[rule, output_count + index]
                    if target != WILDCARD:
                        memories[tape, index] += activation * (target - values[input_count + index])
                remaining -= activation
                if remaining <= 0:
                    break


@inner
def _compute_degree(table: TransitionTable, rule: int, values: FloatArray) -> float:
    """Return the minimum truth value of the rule's specified symbols."""
    degree = 1.0
    for index in range(len(values)):
        symbol = table.conditions[rule, index]
        if symbol != WILDCARD:
            degree = min(degree, values[index] if symbol else 1 - values[index])
    return degree
