"""An intermediate representation (IR) for the vector interpreters of flames and escape time.

A program is a list of instructions in execution order. The opcodes belong to the interpreter.
An operand is an integer: a *register* (0 or above) has a fixed meaning in the interpreter and may
be overwritten, while a *temporary* (negative) is assigned exactly once and gets its register from
`compiler.allocate_registers`.

>>> builder = ProgramBuilder()
>>> builder.emit(7, 0, 1), builder.emit(7, 0, 1)
(-1, -1)
>>> builder.emit_store(3, 0, -1)
>>> builder.emit(7, 0, 1)
-3
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Instruction(NamedTuple):
    """``target = opcode(*operands, *immediates)``. Control flow has no target."""

    opcode: int
    target: int | None
    operands: tuple[int, ...] = ()
    immediates: tuple[float, ...] = ()


def is_temporary(operand: int | None) -> bool:
    """Return whether `operand` is a temporary, as opposed to a register or None."""
    return operand is not None and operand < 0


class ProgramBuilder:
    """Collects instructions, and eliminates common subexpressions by value numbering."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._available: dict[Hashable, int] = {}
        self._store_counts: Counter[int] = Counter()  # the version of each register

    def emit(
        self, opcode: int, *operands: int, immediates: tuple[float, ...] = (), is_pure: bool = True
    ) -> int:
        """Return a temporary that holds the result, and append an instruction if none does yet.

        An operation that is not pure, such as sampling a random number, is always appended.
        """
        key = (opcode, operands, immediates, *(self._store_counts[each] for each in operands))
        if not (is_pure and key in self._available):
            self._available[key] = temporary = ~len(self.instructions)
            self.instructions.append(Instruction(opcode, temporary, operands, immediates))
        return self._available[key]

    def emit_store(
        self, opcode: int, register: int, *operands: int, immediates: tuple[float, ...] = ()
    ) -> None:
        """Append an instruction that overwrites `register`."""
        self._store_counts[register] += 1
        self.instructions.append(Instruction(opcode, register, operands, immediates))

    @contextmanager
    def open_conditional(self, begin_opcode: int, end_opcode: int, test: int) -> Iterator[None]:
        """Enclose instructions that the interpreter may skip; their results are not reused."""
        self.instructions.append(Instruction(begin_opcode, None, (test,)))
        available_count = len(self._available)
        yield
        while len(self._available) > available_count:
            self._available.popitem()
        self.instructions.append(Instruction(end_opcode, None))
