"""Compiled simulation of a synchronous circuit."""

from typing import NamedTuple

import numpy as np

from prodsys.automata.truth_tables import UNCHANGED
from prodsys.core.arrays import ByteArray, IntArray
from prodsys.core.kernels import kernel


class Netlist(NamedTuple):
    """A flattened circuit. Its signals are the external inputs, then one output per gate."""

    truth_tables: ByteArray  # concatenated
    table_offsets: IntArray  # (gate_count,)
    input_signals: IntArray  # the signal indices that the gates read, concatenated
    input_offsets: IntArray  # (gate_count + 1,)


@kernel
def propagate_signals(netlist: Netlist, signals: ByteArray, step_count: int) -> bool:
    """Update `signals` in place for `step_count` steps; return True on reaching a fixed point."""
    outputs = np.empty(len(netlist.table_offsets), np.uint8)
    first_output = len(signals) - len(outputs)
    for _ in range(step_count):
        for gate in range(len(outputs)):
            row = 0
            for index in range(netlist.input_offsets[gate], netlist.input_offsets[gate + 1]):
                row = 2 * row + signals[netlist.input_signals[index]]
            output = netlist.truth_tables[netlist.table_offsets[gate] + row]
            outputs[gate] = signals[first_output + gate] if output == UNCHANGED else output
        change_count = 0
        for gate in range(len(outputs)):
            change_count += signals[first_output + gate] != outputs[gate]
            signals[first_output + gate] = outputs[gate]
        if not change_count:
            return True
    return False
