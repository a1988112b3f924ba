"""Passes that turn an `ir` program into one that refers to registers only."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence

from prodsys.core.expressions.ir import Instruction, is_temporary


def coalesce_copies(
    instructions: Sequence[Instruction],
    copy_opcode: int,
    fold_copy: Callable[[Instruction, Instruction], Instruction | None] = lambda each, _: each,
) -> list[Instruction]:
    """Merge ``t = f(...); r = copy(t)`` into ``r = f(...)`` where nothing else reads ``t``.

    The pair is kept if control flow or an access to ``r`` separates it. It is also kept if ``f``
    reads ``r``, for the reason given in `allocate_registers`.

    Parameters
    ----------
    instructions : sequence of Instruction
    copy_opcode : int
    fold_copy : callable, optional
        For a copy that has immediates. Given ``f`` and the copy, it returns ``f`` with those
        folded in, or None if that is not possible.

    Returns
    -------
    list of Instruction
    """
    use_counts = Counter(operand for each in instructions for operand in each.operands)
    merged: list[Instruction] = []
    producer_indices: dict[int, int] = {}  # of the temporaries that have one use, in this block
    last_access_indices: dict[int | None, int] = {}
    for instruction in instructions:
        opcode, target, operands, _ = instruction

        # A copy can merge into its producer if `target` was not accessed from there on.
        index = producer_indices.get(operands[0], -1) if opcode == copy_opcode else -1
        is_movable = index > last_access_indices.get(target, -1)
        if is_movable and (folded := fold_copy(merged[index], instruction)):
            merged[index], last_access_indices[target] = folded._replace(target=target), index
            continue

        # Otherwise keep the instruction. Control flow ends the basic block.
        if target is None:
            producer_indices.clear()
        elif is_temporary(target) and use_counts[target] == 1:
            producer_indices[target] = len(merged)
        last_access_indices |= dict.fromkeys([target, *operands], len(merged))
        merged.append(instruction)
    return merged


def allocate_registers(instructions: Sequence[Instruction], first_free: int) -> list[Instruction]:
    """Replace temporaries with registers, and remove instructions whose result is never read.

    This is a backward linear scan. A result never shares a register with an operand of its own
    instruction, because LLVM's runtime alias check would then select the scalar loop.

    Parameters
    ----------
    instructions : sequence of Instruction
        A program without backward jumps.
    first_free : int
        The lowest register that may hold a temporary.

    Returns
    -------
    list of Instruction
        The live instructions in their original order.
    """
    live: dict[int, int] = {}  # the register of each temporary that a later instruction reads
    released: list[int] = []  # a min-heap of the free registers
    allocated = []
    for opcode, target, operands, immediates in reversed(instructions):
        if is_temporary(target) and target not in live:
            continue  # dead code

        # In reverse order, a temporary becomes live at its last read. If no register is free, all
        # that were used so far are live, so ``first_free + len(live)`` is a new one.
        for operand in operands:
            if is_temporary(operand) and operand not in live:
                live[operand] = heapq.heappop(released) if released else first_free + len(live)

        # Its definition frees the register, but only after the operands have got theirs.
        if target in live:
            heapq.heappush(released, target := live.pop(target))
        registers = tuple(live.get(operand, operand) for operand in operands)
        allocated.append(Instruction(opcode, target, registers, immediates))
    return allocated[::-1]
