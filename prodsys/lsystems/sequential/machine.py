"""Execution of a compiled pass: its buffers and its limits."""

import operator
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.expressions.evaluator import Variables
from prodsys.core.limits import check_limit, get_limits
from prodsys.core.randomness import StepRng
from prodsys.lsystems.jitter import JITTER_STREAM
from prodsys.lsystems.namespace import RESEED
from prodsys.lsystems.rewriting import ContextIndexer, compute_parameter_offsets
from prodsys.lsystems.sequential import bytecode
from prodsys.lsystems.sequential.bytecode import ModuleBuffer, Workspace
from prodsys.lsystems.sequential.expression_compiler import NO_SEED
from prodsys.lsystems.sequential.faults import locate_instruction, raise_fault
from prodsys.lsystems.sequential.kernel import run_bytecode
from prodsys.lsystems.sequential.passes import Pass, apply_stored_seed
from prodsys.lsystems.sequential.rule_compiler import RuleCompiler
from prodsys.lsystems.word import Alphabet, Word

FUEL = 1 << 24  # the instruction budget of one kernel call; Ctrl-C is handled between calls
MIN_CAPACITY = 1 << 12  # the spare elements of a new buffer

_BINOMIAL_FUEL_DIVISOR = 100  # reduces the budget of a program that calls the slow `biran`

# The initial size of the output, relative to the input. Pages that are never written cost nothing.
_MODULE_GROWTH = 8
_PARAMETER_GROWTH = 4

_EMPTY = np.empty(0, np.uint32)
_NO_SUBSYSTEMS = np.empty(0, np.int32)


class _Size(NamedTuple):
    module_count: int
    parameter_count: int


class Machine:
    """Runs one `Pass` on the words of one alphabet."""

    def __init__(self, rule_pass: Pass, alphabet: Alphabet) -> None:
        self._pass, self._rules = rule_pass, rule_pass.rules
        self._program = program = RuleCompiler(rule_pass, alphabet)
        self._registers = np.array(program.registers)
        self._indexer = ContextIndexer(rule_pass.recursive._replace(rules=self._rules), alphabet)
        self._has_context_parameters = any(
            rule.condition.left.arguments or rule.condition.right.arguments for rule in self._rules
        )
        self._max_successor = max(
            (max(len(rule.result), len(rule.result.arguments)) for rule in self._rules), default=0
        )
        # The frames of the input word, of a production, and of each level of recursion.
        self._frame_count = 2 + (program.bytecode.max_depth if rule_pass.recursive.rules else 0)
        self._fuel_divisor = _BINOMIAL_FUEL_DIVISOR if program.samples_binomials else 1
        self._first_recursive = len(self._rules) - len(rule_pass.recursive.rules)

    def rewrite(
        self, word: Word, rng: StepRng, check_size: Callable[[int, int], None]
    ) -> tuple[Word, IntArray]:
        """Return the next word and the fire counts. `check_size` is as in `Rewriter.rewrite`."""
        memory, status = self._create_workspace(word, apply_stored_seed(word, rng)), bytecode.PAUSED
        while status != bytecode.DONE:
            status = run_bytecode(self._program.bytecode, memory, FUEL // self._fuel_divisor)
            if status in bytecode.FAULTS:
                raise_fault(self._program, status, memory.state["address"][0], memory.registers)
            stack_size, output_size = _get_used_sizes(memory)
            check_size(*map(max, stack_size, output_size))
            self._check_iterations(memory, len(word) + output_size.module_count, status)
            if status == bytecode.FULL:
                memory = self._grow_buffers(memory)

        codes, parameters, keys = memory.output
        next_word = Word(
            word.alphabet,
            codes[: output_size.module_count],
            parameters[: output_size.parameter_count],
            None if word.jitter_keys is None else keys[: output_size.module_count],
            variables=self._read_variables(memory.registers) or None,
        )
        return next_word, memory.fire_counts

    def _create_workspace(self, word: Word, rng: StepRng) -> Workspace:
        """Return the machine's memory, with `word` as the only frame on its stack."""
        state = np.zeros(1, bytecode.STATE_DTYPE)
        if (keys := word.jitter_keys) is not None:
            state["jitter_stream"] = rng.derive_key(JITTER_STREAM)
            state["samples_by_key"] = self._pass.samples_by_key
        frames = np.empty(self._frame_count, bytecode.FRAME_DTYPE)
        frames[0] = 0
        frames["end"][0], frames["parameter_end"][0] = size = _Size(len(word), len(word.parameters))

        stack = ModuleBuffer(
            _copy_array(word.codes, size.module_count + MIN_CAPACITY, np.uint16),
            _copy_array(word.parameters, size.parameter_count + MIN_CAPACITY),
            _EMPTY if keys is None else _copy_array(keys, size.module_count + MIN_CAPACITY),
        )
        output_length = _MODULE_GROWTH * size.module_count + MIN_CAPACITY
        output = ModuleBuffer(
            np.empty(output_length, np.uint8),
            np.empty(_PARAMETER_GROWTH * size.parameter_count + MIN_CAPACITY),
            _EMPTY if keys is None else np.empty(output_length, np.uint32),
        )
        context_index = self._indexer.build_index(word)
        has_subsystems = bool(self._pass.subsystem_numbers)
        return Workspace(
            state=state,
            registers=self._create_registers(word.variables or {}),
            rng_state=np.array([rng.derive_key(), 0]),
            fire_counts=np.zeros(len(self._rules), np.int64),
            frames=frames,
            candidates=np.empty(len(self._rules), bytecode.CANDIDATE_DTYPE),
            stack=stack,
            output=output,
            offsets=compute_parameter_offsets(word) if self._has_context_parameters else _EMPTY,
            left=context_index.left,
            right=context_index.right,
            subsystems=self._pass.find_subsystems(word) if has_subsystems else _NO_SUBSYSTEMS,
        )

    def _grow_buffers(self, memory: Workspace) -> Workspace:
        """Make room for the longest successor on the stack, and for the stack in the output."""
        stack_size, output_size = _get_used_sizes(memory)
        stack_capacity = _Size(*(count + self._max_successor for count in stack_size))
        output_capacity = _Size(*map(operator.add, output_size, stack_capacity))
        return memory._replace(
            stack=_grow_buffer(memory.stack, stack_size, stack_capacity),
            output=_grow_buffer(memory.output, output_size, output_capacity),
        )

    def _create_registers(self, variables: Variables) -> FloatArray:
        """Return the initial registers, with the global `variables` in theirs."""
        registers = self._registers.copy()
        for name, value in variables.items():
            first = self._program.global_registers[name]
            if isinstance(value, np.ndarray):
                registers[first : first + value.size] = value.ravel()
            else:
                registers[first] = value
        return registers

    def _read_variables(self, registers: FloatArray) -> Variables:
        """Return the global variables in `registers`, and the seed if ``srand`` has set one."""
        variables, addresses = {}, self._program.global_registers
        for name, initial in self._pass.namespace.variables.items():
            first = addresses[name]
            variables[name] = (
                registers.item(first)
                if isinstance(initial, float)
                else registers[first : first + initial.size].reshape(initial.shape)
            )
        seed = registers.item(addresses[RESEED])
        return variables if seed == NO_SEED else variables | {RESEED: seed}

    def _check_iterations(self, memory: Workspace, module_count: int, status: int) -> None:
        """Limit the work that the `modules` limit does not: loops, and recursion without output."""
        # Up to two recursive firings per module are free; the rest count as iterations.
        recursions = sum(memory.fire_counts[self._first_recursive :].tolist())
        iterations = memory.state["iteration_count"][0] + max(recursions - 2 * module_count, 0)
        if iterations > get_limits().loop_iterations:
            is_done = status == bytecode.DONE
            address = memory.state["address"][0]
            with nullcontext() if is_done else locate_instruction(self._program, address):
                check_limit("loop_iterations", iterations, "the step", "check that every loop ends")


def _get_used_sizes(memory: Workspace) -> tuple[_Size, _Size]:
    """Return the sizes of the stack and of the output."""
    state = memory.state[0]
    frame = memory.frames[state["top"]]
    return (
        _Size(int(frame["end"]), int(frame["parameter_end"])),
        _Size(int(state["output_length"]), int(state["output_parameter_count"])),
    )


def _grow_buffer(buffer: ModuleBuffer, used: _Size, required: _Size) -> ModuleBuffer:
    """Give each array that is shorter than `required` twice that size, keeping its `used` part."""
    codes, parameters, keys = buffer
    if len(codes) < required.module_count:
        codes = _copy_array(codes[: used.module_count], 2 * required.module_count)
        keys = _copy_array(keys[: used.module_count], len(codes)) if len(keys) else keys
    if len(parameters) < required.parameter_count:
        parameters = _copy_array(parameters[: used.parameter_count], 2 * required.parameter_count)
    return ModuleBuffer(codes, parameters, keys)


def _copy_array(array: Any, capacity: int, dtype: Any = None) -> Any:
    """Return an array of `capacity` elements that starts with those of `array`."""
    extended = np.empty(capacity, dtype or array.dtype)
    extended[: len(array)] = array
    return extended
