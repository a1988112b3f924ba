"""The instructions that read modules from the stack and write them to the stack or the output."""

import math
from typing import Any

import numpy as np

from prodsys.core.kernels import inner
from prodsys.core.randomness import derive_key
from prodsys.lsystems.jitter import KEY_SHIFT, derive_jitter_key
from prodsys.lsystems.sequential import bytecode
from prodsys.lsystems.sequential.bytecode import Bytecode, ModuleBuffer, Record, Workspace

_as_signed: Any = np.int64  # in a kernel, `int` leaves an unsigned integer unsigned
_ONE = np.uint64(1)  # adding a signed 1 would change the type of an unsigned index


@inner
def fetch_module(program: Bytecode, memory: Workspace, keeps_current: bool) -> int:
    """Keep modules until one has rules, and return their address or else that after FETCH.

    With `keeps_current`, the current module is kept even though it has rules.
    """
    state = memory.state[0]
    while True:
        frame = memory.frames[state.top]
        address = _keep_modules(program, memory, frame, keeps_current)
        if address != bytecode.NO_RULES:
            break
        if state.top == 0:
            return program.fetch_address + 1
        state.top, keeps_current = state.top - 1, False

    # Select the subsystem and the random sequence of the module's rules.
    if state.top == 0 and len(memory.subsystems):
        memory.registers[bytecode.SUBSYSTEM_REGISTER] = memory.subsystems[frame.position]
    if state.samples_by_key:
        memory.rng_state[0] = derive_key(state.jitter_stream, frame.depth)
        memory.rng_state[1] = _as_signed(memory.stack.keys[frame.position]) << KEY_SHIFT
    return address


@inner
def _keep_modules(program: Bytecode, memory: Workspace, frame: Record, keeps_current: bool) -> int:
    """Copy modules of `frame` to the output, and return the address of the next one's rules."""
    state, stack, output = memory.state[0], memory.stack, memory.output
    position, source = frame.position, frame.parameter_position
    length, target = state.output_length, state.output_parameter_count
    row, end, address = int(state.top > 0), frame.end, bytecode.NO_RULES
    while position < end:
        code = stack.codes[position]
        address = bytecode.NO_RULES if keeps_current else program.entries[row, code]
        if address != bytecode.NO_RULES:
            break
        keeps_current = False
        output.codes[length] = code % bytecode.FINAL
        if len(stack.keys):
            output.keys[length] = stack.keys[position]
        for _ in range(program.arities[code]):
            output.parameters[target] = stack.parameters[source]
            source, target = source + _ONE, target + _ONE
        position, length = position + _ONE, length + _ONE
    frame.position, frame.parameter_position = position, source
    state.output_length, state.output_parameter_count = length, target
    return address


@inner
def skip_branch(program: Bytecode, memory: Workspace) -> None:
    """Advance to the module that closes the current branch or subsystem."""
    frame = memory.frames[memory.state[0].top]
    branch_depth = subsystem_depth = 0
    while frame.position < frame.end:
        code = memory.stack.codes[frame.position]
        branch_depth += program.branch_changes[code]
        if branch_depth == 0:  # a subsystem cannot end the cut within a side branch
            subsystem_depth += program.subsystem_changes[code]
        if branch_depth < 0 or subsystem_depth < 0:
            break
        frame.position += 1
        frame.parameter_position += program.arities[code]


@inner
def bind_parameters(memory: Workspace, register: int, offset: int, count: int) -> None:
    """Copy `count` parameters from `offset` on the stack to the registers from `register` on."""
    for index in range(count):
        memory.registers[register + index] = memory.stack.parameters[offset + index]


@inner
def match_terms(program: Bytecode, memory: Workspace, register: int, start: int, stop: int) -> bool:
    """Return whether the left side ``terms[start:stop]`` matches at the current module.

    The parameters of the matched modules are copied to the registers from `register` on. The
    contexts of a module in a successor are those of its ancestors in the input word.
    """
    state = memory.state[0]
    frame = memory.frames[state.top]
    next_position, next_offset = _as_signed(frame.position), _as_signed(frame.parameter_position)
    cursor = _as_signed(state.root_start if state.top else frame.position)  # of a context search
    for index in range(start, stop):
        term = program.terms[index]
        if term.kind == bytecode.PREDECESSOR_TERM:
            position, offset, is_found = next_position, next_offset, next_position < frame.end
            next_position, next_offset = position + 1, offset + term.arity
            cursor = _as_signed(state.root_stop) - 1 if state.top else position
        else:
            if term.kind == bytecode.LEFT_TERM:
                position = cursor = memory.left[cursor]
                is_found = position >= 0
            else:
                position = cursor = memory.right[term.kind, cursor + 1]
                is_found = position < memory.frames[0].end
            offset = memory.offsets[position] if is_found and term.arity else 0
        if not is_found or memory.stack.codes[position] % bytecode.FINAL != term.code:
            return False
        bind_parameters(memory, register, offset, term.arity)
        register += term.arity
    return True


@inner
def apply_rule(program: Bytecode, memory: Workspace, rule_index: int, register: int) -> int:
    """Replace the predecessor at the current module by its successor, and return the status.

    The successor's parameters are in the registers from `register` on. It becomes a new frame if a
    recursive rule may rewrite it, and otherwise goes to the output.
    """
    rule, state = program.rules[rule_index], memory.state[0]
    frame = memory.frames[state.top]
    depth = frame.depth + rule.is_recursive
    if not _has_capacity(memory, frame, rule):
        return bytecode.FULL
    if depth > program.max_depth:
        return bytecode.TOO_DEEP

    if state.top == 0:
        state.root_start, state.root_stop = frame.position, frame.position + rule.predecessor_length
    if rule.is_revisited and (depth < program.max_depth or program.is_depth_error):
        start, offset = frame.end, frame.parameter_end
        is_finite = _write_successor(program, memory, rule, register, memory.stack, start, offset)
        state.top += 1
        child = memory.frames[state.top]
        child.position, child.end, child.depth = start, start + rule.successor_length, depth
        child.parameter_position = offset
        child.parameter_end = offset + rule.successor_parameter_count
    else:
        start, offset = state.output_length, state.output_parameter_count
        is_finite = _write_successor(program, memory, rule, register, memory.output, start, offset)
        state.output_length = start + rule.successor_length
        state.output_parameter_count = offset + rule.successor_parameter_count
    frame.position += rule.predecessor_length
    frame.parameter_position += rule.predecessor_parameter_count
    memory.fire_counts[rule_index] += 1
    return bytecode.RUNNING if is_finite else bytecode.NOT_FINITE


@inner
def _has_capacity(memory: Workspace, frame: Record, rule: Record) -> bool:
    """Return whether the successor of `rule` fits on the stack, and the stack then in the output.

    The second condition lets `_keep_modules` write without a test.
    """
    state = memory.state[0]
    end = frame.end + rule.successor_length
    parameter_end = frame.parameter_end + rule.successor_parameter_count
    return bool(
        end <= len(memory.stack.codes)
        and parameter_end <= len(memory.stack.parameters)
        and state.output_length + end <= len(memory.output.codes)
        and state.output_parameter_count + parameter_end <= len(memory.output.parameters)
    )


@inner
def _write_successor(
    program: Bytecode,
    memory: Workspace,
    rule: Record,
    register: int,
    target: ModuleBuffer,
    start: int,
    offset: int,
) -> bool:
    """Write modules from `start` and parameters from `offset`; return whether those are finite."""
    for index in range(rule.successor_length):  # the output's 8-bit codes drop FINAL
        target.codes[start + index] = program.successors[rule.successor_start + index]
    if len(target.keys):
        state = memory.state[0]
        frame = memory.frames[state.top]
        stream_key = state.jitter_stream ^ (frame.depth + rule.is_recursive)
        parent_key = _as_signed(memory.stack.keys[frame.position])
        for index in range(_as_signed(rule.successor_length)):
            key = derive_jitter_key(stream_key, parent_key, index, rule.inheriting_offset)
            target.keys[start + index] = key
    is_finite = True
    for index in range(rule.successor_parameter_count):
        value = memory.registers[register + index]
        value = np.float32(value) if program.is_single_precision else value
        target.parameters[offset + index] = value
        is_finite &= math.isfinite(value)
    return is_finite
