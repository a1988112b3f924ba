"""The error messages for an instruction at which the virtual machine has stopped."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError, format_excerpt, prefix_errors
from prodsys.lsystems.evaluation import check_index, round_parameters
from prodsys.lsystems.namespace import locate_statement
from prodsys.lsystems.sequential import bytecode
from prodsys.lsystems.sequential.passes import check_decomposition_depth
from prodsys.lsystems.sequential.rule_compiler import RuleCompiler


def locate_instruction(program: RuleCompiler, address: int) -> AbstractContextManager[None]:
    """Return a context that prepends the instruction's rule, or its line and block."""
    owner, statement, _ = program.sources[address]
    if not isinstance(owner, str):
        return owner.to_rule_text().prefix_errors()
    return locate_statement(statement, owner) if statement else nullcontext()


def raise_fault(
    program: RuleCompiler, status: int, address: int, registers: FloatArray
) -> NoReturn:
    """Raise the error that the machine's `status` denotes.

    `address` is the index of the failed instruction, and `registers` holds the values at that time.
    """
    opcode, a, b, c, d = program.instructions[address]  # `bytecode` documents the operands
    owner, _, node = program.sources[address]
    with locate_instruction(program, address):
        # Repeat the failed check in Python, where it raises an error with a message.
        if status == bytecode.TOO_DEEP:
            check_decomposition_depth(program.bytecode.max_depth + 1)
        if status == bytecode.BAD_INDEX:
            with prefix_errors(format_excerpt(node)):
                check_index(registers[c], d)  # the index and the size of its dimension
        if status == bytecode.BAD_WEIGHT:
            raise EvaluationError(f"the weight is negative: {registers[a]:g}")

        # The status is NOT_FINITE. Report a division by zero, or else the offending value.
        _check_divisions(program, address, registers)
        if opcode == bytecode.EMIT and not isinstance(owner, str):
            # Find the first non-finite parameter of the successor.
            values = registers[b : b + len(owner.result.arguments)]
            if np.isfinite(values).all():
                round_parameters(values)  # raises the overflow
            index = np.isfinite(values).argmin()
            node, value = owner.result.arguments[index], values[index]
        else:
            # ASSIGN checks its source register; the other opcodes check their first operand.
            value = registers[b if opcode == bytecode.ASSIGN else a]
        cause = "undefined" if math.isnan(value) else "infinite"
        raise EvaluationError(f"{format_excerpt(node)} is {cause}")


def _check_divisions(program: RuleCompiler, address: int, registers: FloatArray) -> None:
    """Report a division by zero in the statement or rule of the instruction at `address`."""
    owner, statement, _ = program.sources[address]
    for instruction, source in zip(program.instructions[:address], program.sources, strict=False):
        is_related = source.owner is owner and source.statement is statement
        if is_related and instruction.opcode == bytecode.DIVIDE:
            quotient, divisor = registers[instruction.a], registers[instruction.c]
            if divisor == 0 and not math.isfinite(quotient):
                raise EvaluationError(f"division by zero in {format_excerpt(source.expression)}")
