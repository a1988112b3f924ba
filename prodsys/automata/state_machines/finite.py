"""Finite state machines."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from prodsys.automata.state_machines.base import Machine, MachineState
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.randomness import StepRng
from prodsys.core.schemata import Schema, to_bit_string
from prodsys.core.selection import Match


class StateMachine(Machine):
    """A Mealy machine over bit vectors.

    The first matching rule fires. If none matches, the output is 0 and the memory is unchanged.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules ``input, memory -> output, memory``, or ``input -> output`` without memory. A state
        name stands for the leading memory bits, and ``#`` in a result keeps a memory bit.
    inputs, outputs : int, default 1
        The numbers of input and output bits.
    memory : int, optional
        The number of memory bits, at most 16; by default what `states` needs.
    states : str or iterable of str, optional
        Up to 256 names for the values of the leading memory bits. The first is initial.
    start : array_like of shape (steps, inputs), or str, optional
        The tape that `run` and `trace` read by default.

    Raises
    ------
    ProdsysError
        If a rule, a setting or the tape is invalid.

    Examples
    --------
    >>> parity = StateMachine(["1, 0 -> 1, 1", "1, 1 -> 0, 0", "0, 1 -> 1, 1"], memory=1)
    >>> parity.respond("10110")[:, 0]
    array([1, 1, 0, 1, 1])
    """

    kind = "state_machine"
    value_type = int
    max_memory = 16

    def _encode_states(self, names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
        bit_count = (len(names) - 1).bit_length()
        codes = {name: f"{index:0{bit_count}b}" for index, name in enumerate(names)}
        return codes, codes

    def match(self, state: MachineState, chance: StepRng) -> Iterator[Match]:
        bits = to_bit_string(state.condition_values)
        return (Match(rule) for rule in self.rules if Schema(rule.condition.pattern).matches(bits))

    def apply(self, state: MachineState, fired: Sequence[Match], chance: StepRng) -> MachineState:
        if not fired:
            return state.advance([0] * self.outputs, state.memory)
        result = fired[0].rule.result
        memory = result[1].fill(state.memory) if self.memory else ""
        return state.advance(map(int, result[0].pattern), map(int, memory))

    def predict(self, rows: ArrayLike) -> IntArray:
        """Compute the action for each row from the initial memory.

        Parameters
        ----------
        rows : array_like of shape (n, inputs)
            Binary observations.

        Returns
        -------
        ndarray of shape (n,)
            Each output, read as a binary number.
        """
        return self.recall(rows, 0)[0]

    def recall(self, rows: ArrayLike, registers: ArrayLike) -> tuple[IntArray, IntArray]:
        """Take one step for each row from the given memories (predict with state).

        Parameters
        ----------
        rows : array_like of shape (n, inputs)
            Binary observations.
        registers : int or array_like of shape (n,)
            Each row's memory, as a binary number.

        Returns
        -------
        actions, registers : ndarray of shape (n,)
            The outputs and the next memories, as binary numbers.
        """
        tapes = self._parse_tape(rows).reshape(-1, 1, self.inputs)
        shifts = np.arange(self.memory)[::-1]
        memories = np.broadcast_to(registers, len(tapes))[:, None] >> shifts & 1
        outputs, next_memories = self._transduce(tapes, memories)
        return _pack_bits(outputs[:, 0]), _pack_bits(next_memories)


def _pack_bits(bits: FloatArray) -> IntArray:
    """Read each row as a binary number, most significant bit first."""
    return bits.astype(np.int64) @ (1 << np.arange(bits.shape[1])[::-1])
