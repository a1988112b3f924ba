"""Value numbering, copy coalescing and register allocation."""

import numpy as np
import pytest

from prodsys.core.expressions.compiler import allocate_registers, coalesce_copies
from prodsys.core.expressions.ir import Instruction, ProgramBuilder

COPY, ADD, MULTIPLY, BEGIN, END = range(5)
OPERATIONS = {
    COPY: lambda a: a,
    ADD: lambda a, b: (a + b) % 997,
    MULTIPLY: lambda a, b: a * b % 997,
}


@pytest.mark.parametrize("seed", range(30))
def test_compiled_program_equals_direct_evaluation(seed):
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    values = {0: 2, 1: 3, 2: 5}
    registers = dict(values)
    for _ in range(60):
        opcode = int(rng.integers(3))
        operands = rng.choice([0, 1, 2, *list(values)[-3:]], 1 if opcode == COPY else 2).tolist()
        result = OPERATIONS[opcode](*(values[operand] for operand in operands))
        if opcode == COPY:
            builder.emit_store(COPY, target := int(rng.integers(3)), *operands)
        else:
            target = builder.emit(opcode, *operands)
        values[target] = result
    program = allocate_registers(coalesce_copies(builder.instructions, COPY), first_free=3)
    for opcode, target, operands, _ in program:
        assert opcode == COPY or target not in operands
        registers[target] = OPERATIONS[opcode](*(registers[operand] for operand in operands))
    assert [registers[index] for index in range(3)] == [values[index] for index in range(3)]


def test_impure_operation_is_not_merged():
    builder = ProgramBuilder()
    assert builder.emit(ADD, 0, 1, is_pure=False) != builder.emit(ADD, 0, 1, is_pure=False)


def test_result_of_conditional_block_is_not_reused():
    builder = ProgramBuilder()
    outer = builder.emit(ADD, 0, 1)
    with builder.open_conditional(BEGIN, END, outer):
        inner = builder.emit(MULTIPLY, 0, 1)
    assert builder.emit(ADD, 0, 1) == outer
    assert builder.emit(MULTIPLY, 0, 1) != inner


def test_chain_needs_two_registers_and_no_copy():
    builder, value = ProgramBuilder(), 0
    builder.emit(MULTIPLY, 0, 0)  # dead
    for _ in range(100):
        value = builder.emit(ADD, value, 0)
    builder.emit_store(COPY, 1, value)
    program = allocate_registers(coalesce_copies(builder.instructions, COPY), first_free=2)
    assert len(program) == 100
    assert {instruction.target for instruction in program} == {1, 2, 3}
    assert program[-1] == Instruction(ADD, 1, (2, 0))


def test_copy_is_merged_across_instructions_but_not_out_of_a_conditional_block():
    builder = ProgramBuilder()
    first, second = builder.emit(ADD, 0, 0), builder.emit(MULTIPLY, 0, 0)
    builder.emit_store(COPY, 1, first)
    with builder.open_conditional(BEGIN, END, 0):
        builder.emit_store(COPY, 2, second)
    program = coalesce_copies(builder.instructions, COPY)
    expected = [(ADD, 1), (MULTIPLY, second), (BEGIN, None), (COPY, 2), (END, None)]
    assert [(each.opcode, each.target) for each in program] == expected
