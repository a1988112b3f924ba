"""Lowering of an escape-time formula through the shared IR to an `EscapeProgram`."""

from collections.abc import Iterable, Mapping

import numpy as np

from prodsys.core.errors import LimitError
from prodsys.core.expressions import Call, Expression, Name, Number, collect_names
from prodsys.core.expressions.compiler import allocate_registers, coalesce_copies
from prodsys.core.expressions.ir import Instruction, ProgramBuilder
from prodsys.escape.formula import Assignment, Formula
from prodsys.escape.functions import DERIVED_FUNCTIONS, SIGNED_ZERO_FUNCTIONS, parse_definition
from prodsys.escape.interpreter import (
    BAILOUT,
    FIRST_VARIABLE,
    OPCODE,
    PREVIOUS_BAILOUT,
    REGISTER_SIZE,
    TARGET,
    TEST,
    EscapeProgram,
    Opcode,
)

_MAX_INSTRUCTIONS = 20_000
_MAX_UNROLLED_POWER = 64  # integer powers up to this one become multiplications
_OPCODES = {
    "+": Opcode.ADD, "-": Opcode.SUBTRACT, "*": Opcode.MULTIPLY, "/": Opcode.DIVIDE,
    ",": Opcode.PAIR, "<": Opcode.LESS, "<=": Opcode.LESS_EQUAL,
    "==": Opcode.EQUAL, "norm": Opcode.NORM, "flip": Opcode.FLIP, "conj": Opcode.CONJUGATE,
    "fold": Opcode.FOLD, "floor": Opcode.FLOOR, "trunc": Opcode.TRUNCATE, "exp": Opcode.EXP,
    "log": Opcode.LOG, "sqrt": Opcode.SQRT, "sin": Opcode.SIN, "cos": Opcode.COS,
}  # fmt: skip


def compile_formula(formula: Formula) -> tuple[EscapeProgram, list[str]]:
    """Return the program, and the names of its variables in register order."""
    # The variables that an iteration assigns come first, as cycle detection compares only those.
    mutable_names = {rule.condition for rule in formula.rules} | {"rand"}
    names = sorted(formula.collect_variable_names(), key=lambda name: name not in mutable_names)

    # Lower both blocks, and allocate their temporaries in the registers after the constants.
    lowering = _Lowering(names, formula)
    blocks = [lowering.lower_initializers(), lowering.lower_iteration()]
    first_free = lowering.first_constant + len(lowering.constants)
    prologue, loop = (
        _encode_instructions(allocate_registers(coalesce_copies(block, Opcode.COPY), first_free))
        for block in blocks
    )
    if len(prologue) + len(loop) > _MAX_INSTRUCTIONS:
        raise LimitError(f"the formula has more than {_MAX_INSTRUCTIONS:,} operations")

    # Size the register file by the highest target. That of a SKIP is a distance, not a register.
    code = np.array(prologue + loop, dtype=np.int64)
    last_register = code[code[:, OPCODE] != Opcode.SKIP, TARGET].max() // REGISTER_SIZE
    initial_values = np.zeros(max(first_free, last_register + 1), np.complex128)
    initial_values[lowering.first_constant : first_free] = list(lowering.constants)

    mutable_count = len(mutable_names.intersection(names))
    program = EscapeProgram(code, len(prologue), len(names), mutable_count, initial_values)
    if formula.collect_output_names():
        # If the interior is colored by its final values, a periodic orbit must run to the limit.
        detects_cycles = not formula.collect_output_names(interior=True)
        program = program._replace(output_count=len(names), detects_cycles=detects_cycles)
    return program, names


def _encode_instructions(instructions: Iterable[Instruction]) -> list[list[int]]:
    """Return rows in the format of `EscapeProgram.code`, with jump distances resolved."""
    rows: list[list[int]] = []
    skip_index = 0
    for opcode, target, operands, _ in instructions:
        if opcode == Opcode.END_SKIP:
            rows[skip_index][TARGET] = len(rows) - skip_index - 1
            continue
        if opcode == Opcode.SKIP:
            skip_index = len(rows)
        # A row has a target and three operands; unused ones are 0.
        registers = (target or 0, *operands, 0, 0, 0)[:4]
        rows.append([opcode, *(register * REGISTER_SIZE for register in registers)])
    return rows


class _Lowering:
    """Translates expression trees to IR, and assigns registers to variables and constants."""

    def __init__(self, names: list[str], formula: Formula) -> None:
        first_variable = FIRST_VARIABLE // REGISTER_SIZE
        self.first_constant = first_variable + 2 * len(names)  # the variables and their snapshot
        self.constants: dict[complex, int] = {}
        self._variables = {name: index for index, name in enumerate(names, first_variable)}
        self._formula = formula
        self._known_values: Mapping[str, complex] = {}
        self._builder = ProgramBuilder()

    def lower_initializers(self) -> list[Instruction]:
        self._lower_rules(self._formula.initializers)
        return self._builder.instructions

    def lower_iteration(self) -> list[Instruction]:
        self._known_values = self._formula.propagate_constants()
        self._lower_rules(self._formula.rules)
        store, bailout = self._builder.emit_store, BAILOUT // REGISTER_SIZE
        if sides := self._formula.find_bailout_inequality():
            # Smooth coloring interpolates between the sides in the last two iterations.
            store(Opcode.COPY, PREVIOUS_BAILOUT // REGISTER_SIZE, bailout)
            store(Opcode.PAIR, bailout, *map(self._lower_expression, sides))
        store(Opcode.COPY, TEST // REGISTER_SIZE, self._lower_expression(self._formula.test))
        return self._builder.instructions

    def _lower_rules(self, rules: Iterable[Assignment]) -> None:
        """Start a new block with the instructions for `rules`."""
        builder = self._builder = ProgramBuilder()
        if "rand" in self._variables:
            builder.emit_store(Opcode.RANDOM, self._variables["rand"])
        for rule in rules:
            variable = self._variables[rule.condition]
            if rule.guard is None:
                builder.emit_store(Opcode.COPY, variable, self._lower_expression(rule.result))
                continue
            test = self._lower_expression(rule.guard)
            # The block is skipped only if the guard fails in every lane, so each lane selects too.
            with builder.open_conditional(Opcode.SKIP, Opcode.END_SKIP, test):
                result = self._lower_expression(rule.result)
                selected = builder.emit(Opcode.SELECT, test, result, variable)
                builder.emit_store(Opcode.COPY, variable, selected)

    def _lower_expression(
        self, node: Expression, arguments: Mapping[str, int] | None = None
    ) -> int:
        """Return the operand that holds `node`. `arguments` are set inside a derived function."""
        match node:
            case Number(value):
                return self._intern_constant(value)
            case Name(name):
                return (arguments or self._variables)[name]
            case Call(",", (Number(real), Number(imaginary))):
                return self._intern_constant(complex(real, imaginary))
            case Call("^", (base, exponent)) if power := self._fold_exponent(exponent):
                return self._lower_integer_power(self._lower_expression(base, arguments), power)
        operands = [self._lower_expression(argument, arguments) for argument in node.arguments]
        function = self._formula.aliases.get(node.function, node.function)
        if function in DERIVED_FUNCTIONS:
            bindings = dict(zip("zw", operands, strict=False))
            return self._lower_expression(parse_definition(function), bindings)
        if function in SIGNED_ZERO_FUNCTIONS and (arguments or not self._formula.signed_zero):
            # Adding 0 turns -0 into 0, so that the branch cut is approached from above.
            operands[0] = self._builder.emit(Opcode.ADD, operands[0], self._intern_constant(0))
        if function == "^":
            return self._lower_power(*operands)
        if function == "if":
            return self._builder.emit(Opcode.SELECT, *operands)
        is_negation = function == "-" and len(operands) == 1
        return self._builder.emit(Opcode.NEGATE if is_negation else _OPCODES[function], *operands)

    def _fold_exponent(self, node: Expression) -> int | None:
        """Return the value of `node` if it is the same small positive integer at every pixel."""
        if not collect_names(node) <= self._known_values.keys():
            return None
        value = complex(self._formula.evaluate(node, self._known_values))
        return int(value.real) if value in range(1, _MAX_UNROLLED_POWER + 1) else None

    def _lower_power(self, base: int, exponent: int) -> int:
        """Emit exp(exponent * log(base)), or 0 for a base of 0."""
        emit = self._builder.emit
        logarithm = emit(Opcode.LOG, base)
        power = emit(Opcode.EXP, emit(Opcode.MULTIPLY, exponent, logarithm))
        is_zero = emit(Opcode.EQUAL, logarithm, self._intern_constant(-np.inf))
        return emit(Opcode.SELECT, is_zero, self._intern_constant(0), power)

    def _lower_integer_power(self, base: int, exponent: int) -> int:
        """Emit exponentiation by squaring."""
        if exponent == 1:
            return base
        root = self._lower_integer_power(base, exponent // 2)
        square = self._builder.emit(Opcode.MULTIPLY, root, root)
        return self._builder.emit(Opcode.MULTIPLY, square, base) if exponent % 2 else square

    def _intern_constant(self, value: complex) -> int:
        value += 0  # -0 and 0 are one key
        return self.constants.setdefault(value, self.first_constant + len(self.constants))
