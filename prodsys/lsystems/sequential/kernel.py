"""The dispatch loop of the virtual machine that `bytecode` specifies."""

import math

from prodsys.core.arrays import FloatArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import RngState, next_uniform
from prodsys.lsystems.sequential import bytecode, module_stack
from prodsys.lsystems.sequential.arithmetic import apply_math_function, interpolate_table
from prodsys.lsystems.sequential.bytecode import RUNNING, Bytecode, Record, Records, Workspace
from prodsys.lsystems.sequential.sampling import reseed, sample_function


@kernel
def run_bytecode(program: Bytecode, memory: Workspace, fuel: int) -> int:
    """Execute instructions from the stored address, and return the status that stops the machine.

    `fuel` is the approximate number of instructions after which the status is PAUSED.
    """
    program, memory = borrow_arrays((program, memory))
    state, registers = memory.state[0], memory.registers
    address, status = state.address, RUNNING
    while fuel >= 0:
        instruction, next_address = program.instructions[address], address + 1
        opcode, a, b, d = instruction.opcode, instruction.a, instruction.b, instruction.d
        if opcode <= bytecode.ASSIGN:
            status = _execute_operation(instruction, registers, memory.rng_state)
        elif opcode in (bytecode.FETCH, bytecode.KEEP):
            next_address = module_stack.fetch_module(program, memory, opcode == bytecode.KEEP)
            fuel -= d
        elif opcode == bytecode.CUT:
            module_stack.skip_branch(program, memory)
            next_address = program.fetch_address
        elif opcode == bytecode.BIND:
            module_stack.bind_parameters(memory, a, memory.frames[state.top].parameter_position, b)
        elif opcode == bytecode.MATCH:
            if not module_stack.match_terms(program, memory, a, b, instruction.c):
                next_address = d
        elif opcode == bytecode.PROPOSE:
            status = _add_candidate(state, memory.candidates, registers[a], d)
        elif opcode == bytecode.CHOOSE:
            if state.candidate_count:
                uniform = next_uniform(memory.rng_state)
                next_address = _choose_candidate(state, memory.candidates, uniform, d)
        elif opcode == bytecode.EMIT:
            status = module_stack.apply_rule(program, memory, a, b)
            next_address = program.fetch_address
        elif opcode == bytecode.RESEED:
            registers[a] = reseed(memory.rng_state, registers[b])
            state.samples_by_key = False
        elif opcode == bytecode.JUMP:
            next_address = d
        elif opcode == bytecode.SKIP:
            next_address = d if state.candidate_count else next_address
        elif opcode == bytecode.BRANCH:
            status = RUNNING if math.isfinite(registers[a]) else bytecode.NOT_FINITE
            next_address = d if registers[a] == 0 else next_address
        elif opcode == bytecode.REPEAT:
            state.iteration_count += 1
            fuel -= next_address - d  # the length of the loop's body
            next_address = d
        else:  # HALT
            status = bytecode.DONE
        if status != RUNNING:
            break
        address = next_address
    state.address = address
    return bytecode.PAUSED if status == RUNNING else status


@inner
def _execute_operation(instruction: Record, r: FloatArray, rng_state: RngState) -> int:
    """Execute an operation on the registers `r`, and return the status."""
    opcode, status = instruction.opcode, RUNNING
    a, b, c, d = instruction.a, instruction.b, instruction.c, instruction.d
    if opcode == bytecode.COPY:
        r[a] = r[b]
    elif opcode == bytecode.ADD:
        r[a] = r[b] + r[c]
    elif opcode == bytecode.SUBTRACT:
        r[a] = r[b] - r[c]
    elif opcode == bytecode.MULTIPLY:
        r[a] = r[b] * r[c]
    elif opcode == bytecode.DIVIDE:
        r[a] = r[b] / r[c]
    elif opcode == bytecode.LESS:
        r[a] = r[b] < r[c]
    elif opcode == bytecode.LESS_EQUAL:
        r[a] = r[b] <= r[c]
    elif opcode == bytecode.EQUAL:
        r[a] = r[b] == r[c]
    elif opcode == bytecode.NOT_EQUAL:
        r[a] = r[b] != r[c]
    elif opcode == bytecode.APPLY:
        r[a] = apply_math_function(d, r[b], r[c])
    elif opcode == bytecode.SAMPLE:
        r[a] = sample_function(d, r[b], r[c], rng_state)
    elif opcode == bytecode.INTERPOLATE:
        r[a] = interpolate_table(r, r[b], c, d)
    elif opcode == bytecode.INDEX:
        status = RUNNING if -1 < r[c] < d else bytecode.BAD_INDEX
        r[a] = r[b] * d + int(r[c])
    elif opcode == bytecode.LOAD:
        r[a] = r[c + int(r[b])]
    elif opcode == bytecode.STORE:
        r[c + int(r[b])] = r[a]
    elif math.isfinite(r[b]):  # ASSIGN
        r[a] = r[b]
    else:
        status = bytecode.NOT_FINITE
    return status


@inner
def _add_candidate(state: Record, candidates: Records, weight: float, address: int) -> int:
    """Append the weighted rule whose code continues at `address`, and return the status."""
    count = state.candidate_count
    total_weight = candidates[count - 1].cumulative_weight if count else 0.0
    candidates[count].cumulative_weight = total_weight + weight
    candidates[count].address = address
    state.candidate_count += 1
    if weight < 0:
        return bytecode.BAD_WEIGHT
    return RUNNING if weight < math.inf else bytecode.NOT_FINITE


@inner
def _choose_candidate(state: Record, candidates: Records, uniform: float, fallback: int) -> int:
    """Clear the candidates, and return the address of the one that roulette selection chooses.

    `uniform` is a sample from [0, 1). If all weights are 0, the address is `fallback`.
    """
    count, state.candidate_count = state.candidate_count, 0
    threshold, chosen = uniform * candidates[count - 1].cumulative_weight, 0
    for index in range(count):  # branch-free, as the comparison is unpredictable
        chosen += candidates[index].cumulative_weight <= threshold
    return int(candidates[chosen].address) if chosen < count else fallback
