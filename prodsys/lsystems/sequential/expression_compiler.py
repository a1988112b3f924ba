"""Compilation of statements and expressions to the instructions of `bytecode`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prodsys.core.expressions import Call, Expression, Name, Number, make_call
from prodsys.core.expressions.evaluator import CONSTANTS, evaluate
from prodsys.core.expressions.nodes import INDEX
from prodsys.core.expressions.statements import (
    Assignment,
    Conditional,
    Loop,
    ProcedureCall,
    Statement,
    Statements,
)
from prodsys.lsystems.evaluation import PURE_FUNCTIONS, RANDOM_FUNCTIONS
from prodsys.lsystems.namespace import RESEED, SUBSYSTEM, Namespace
from prodsys.lsystems.productions import Production
from prodsys.lsystems.sequential import bytecode
from prodsys.lsystems.sequential.arithmetic import MATH_FUNCTIONS
from prodsys.lsystems.sequential.passes import expand_short_circuit

NO_SEED = -1.0  # the value of the register `RESEED` until that procedure is called

_OPCODES = {
    "+": bytecode.ADD,
    "-": bytecode.SUBTRACT,
    "*": bytecode.MULTIPLY,
    "/": bytecode.DIVIDE,
    "<": bytecode.LESS,
    "<=": bytecode.LESS_EQUAL,
    "=": bytecode.EQUAL,
    "==": bytecode.EQUAL,
    "!=": bytecode.NOT_EQUAL,
}
_SWAPPED_OPCODES = {">": bytecode.LESS, ">=": bytecode.LESS_EQUAL}  # x > y is y < x


class Instruction(NamedTuple):
    """An opcode and its operands. `d` is the target of a jump."""

    opcode: int
    a: int
    b: int
    c: int
    d: int


class Source(NamedTuple):
    """The origin of an instruction, for error messages."""

    owner: Production | str  # a rule, or the name of a block
    statement: Statement | None
    expression: Expression | None


class ExpressionCompiler:
    """Collects instructions, and the initial value of each register.

    Every constant, variable and intermediate result has a register of its own.
    """

    def __init__(self, namespace: Namespace) -> None:
        self.namespace, self.registers = namespace, [0.0]
        self.instructions: list[Instruction] = []
        self.sources: list[Source] = []
        self.owner: Production | str = ""
        self.local_registers: dict[str, int] = {}
        self.global_registers = {
            name: self.allocate(np.ravel(value).tolist())
            for name, value in {**namespace.variables, RESEED: NO_SEED}.items()
        }
        self.samples_binomials = False  # one such instruction may take as long as thousands
        self._statement: Statement | None = None
        self._table_registers: dict[str, int] = {}

    @property
    def address(self) -> int:
        """The address of the next instruction."""
        return len(self.instructions)

    def allocate(self, values: Sequence[float] = (0.0,)) -> int:
        """Return the first of consecutive new registers that hold `values`."""
        self.registers += values
        return len(self.registers) - len(values)

    def emit(
        self, opcode: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0,
        node: Expression | None = None,
    ) -> int:  # fmt: skip
        """Append an instruction that computes or tests `node`, and return its address."""
        self.instructions.append(Instruction(opcode, a, b, c, d))
        self.sources.append(Source(self.owner, self._statement, node))
        return self.address - 1

    def patch_jumps(self, *addresses: int) -> None:
        """Make the instructions at `addresses` jump to the next instruction."""
        for address in addresses:
            self.instructions[address] = self.instructions[address]._replace(d=self.address)

    def compile_test(self, test: Expression) -> list[int]:
        """Return the addresses of the jumps that are taken if `test` is false."""
        if isinstance(test, Call) and test.function == "&&":
            return [address for part in test.arguments for address in self.compile_test(part)]
        return [self.emit(bytecode.BRANCH, self.compile_expression(test), node=test)]

    def compile_statements(self, statements: Statements) -> None:
        """Append the instructions of `statements`."""
        outer_statement = self._statement
        for self._statement in statements:
            match self._statement:
                case Assignment(Name(name), value):
                    self._compile_finite(value, self._get_register(name))
                case Assignment(Call() as element, value):
                    register = self._compile_finite(value, self.allocate())
                    self.emit(bytecode.STORE, register, *self._compile_element(element))
                case ProcedureCall(Call(_, (seed,))):
                    register = self._compile_finite(seed, self.allocate())
                    self.emit(bytecode.RESEED, self.global_registers[RESEED], register)
                case Conditional(test, body, alternative):
                    jumps = self.compile_test(test)
                    self.compile_statements(body)
                    exits = [self.emit(bytecode.JUMP)] if alternative else []
                    self.patch_jumps(*jumps)
                    self.compile_statements(alternative)
                    self.patch_jumps(*exits)
                case Loop(test, body):
                    start, jumps = self.address, self.compile_test(test)
                    self.compile_statements(body)
                    self.emit(bytecode.REPEAT, d=start)
                    self.patch_jumps(*jumps)
        self._statement = outer_statement

    def compile_expression(self, node: Expression, target: int | None = None) -> int:
        """Return the register that holds the value of `node`: `target`, if it is given."""
        return self._compile_folded(self.fold_constants(node), target)

    def fold_constants(self, node: Expression) -> Expression:
        """Return `node` with each subexpression that reads no variable replaced by its value."""
        if isinstance(node, Name) and not self._is_variable(node.name):
            return Number({**CONSTANTS, **self.namespace.constants}[node.name])
        if not isinstance(node, Call):
            return node
        folded = Call(node.function, tuple(map(self.fold_constants, node.arguments)))
        if node.function in PURE_FUNCTIONS and all(isinstance(a, Number) for a in folded.arguments):
            value = float(evaluate(folded, {}, PURE_FUNCTIONS))
            return Number(value) if np.isfinite(value) else folded
        return folded

    def _compile_folded(self, node: Expression, target: int | None = None) -> int:
        if isinstance(node, Call):
            target = self.allocate() if target is None else target
            self._compile_call(node, target)
            return target
        if isinstance(node, Name):
            register = self._get_register(node.name)
        else:
            register = self.allocate([node.value])
        if target is not None:
            self.emit(bytecode.COPY, target, register)
        return register if target is None else target

    def _compile_call(self, node: Call, target: int) -> None:
        function, arguments = node.function, node.arguments
        if function in ("if", "&&", "||"):
            test, if_true, if_false = expand_short_circuit(node)
            branch = self.emit(bytecode.BRANCH, self._compile_folded(test), node=test)
            self._compile_folded(if_true, target)
            jump = self.emit(bytecode.JUMP)
            self.patch_jumps(branch)
            self._compile_folded(if_false, target)
            self.patch_jumps(jump)
        elif function == INDEX:
            self.emit(bytecode.LOAD, target, *self._compile_element(node))
        elif function == "!":
            self._compile_call(make_call("==", *arguments, Number(0.0)), target)
        elif function == "-" and len(arguments) == 1:
            self._compile_call(make_call("*", *arguments, Number(-1.0)), target)
        else:
            registers = [*map(self._compile_folded, arguments)]
            self._emit_operation(node, target, registers[0], registers[-1])

    def _emit_operation(self, node: Call, target: int, x: int, y: int) -> None:
        if (function := node.function) in _OPCODES:
            self.emit(_OPCODES[function], target, x, y, node=node)
        elif function in _SWAPPED_OPCODES:
            self.emit(_SWAPPED_OPCODES[function], target, y, x, node=node)
        elif function in RANDOM_FUNCTIONS:
            self.samples_binomials |= function == "biran"
            self.emit(bytecode.SAMPLE, target, x, y, RANDOM_FUNCTIONS.index(function))
        elif function in MATH_FUNCTIONS:
            self.emit(bytecode.APPLY, target, x, y, MATH_FUNCTIONS.index(function), node)
        else:
            table = self.namespace.functions[function].table
            if function not in self._table_registers:
                self._table_registers[function] = self.allocate(table.ravel().tolist())
            self.emit(
                bytecode.INTERPOLATE, target, x, self._table_registers[function], table.shape[1]
            )

    def _compile_finite(self, node: Expression, target: int) -> int:
        self.emit(bytecode.ASSIGN, target, self.compile_expression(node), node=node)
        return target

    def _compile_element(self, node: Call) -> tuple[int, int]:
        """Return the register of the flat index of ``array[i, j]``, and that of ``array[0, 0]``."""
        name, flat_index = str(node.arguments[0]), self.allocate()
        indices = [*map(self.compile_expression, node.arguments[1:])]
        for index, size in zip(indices, self.namespace.variables[name].shape, strict=True):
            previous, flat_index = flat_index, self.allocate()
            self.emit(bytecode.INDEX, flat_index, previous, index, size, node)
        return flat_index, self.global_registers[name]

    def _is_variable(self, name: str) -> bool:
        is_subsystem = name == SUBSYSTEM and self.namespace.has_subsystems
        return is_subsystem or name in self.local_registers or name in self.namespace.variables

    def _get_register(self, name: str) -> int:
        """Return the register of the variable `name`. A local one hides a global one."""
        if name in self.local_registers:
            return self.local_registers[name]
        if name in self.namespace.variables:
            return self.global_registers[name]
        return bytecode.SUBSYSTEM_REGISTER
