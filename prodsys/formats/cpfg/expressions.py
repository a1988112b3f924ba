"""Translation of cpfg's expressions and statements into those of a `.rules` file."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, format_count, format_excerpt, make_unknown_name_error
from prodsys.core.expressions import Call, Expression, Name, Number, make_call, walk_expression
from prodsys.core.expressions.evaluator import FUNCTIONS, evaluate
from prodsys.core.expressions.nodes import INDEX
from prodsys.formats.cpfg.syntax import Assignment, Block, Conditional, Loop

STEP_COUNTER = "Q"  # predefined in cpfg, like the derivation length
DERIVATION_LENGTH = "Z"

_RENAMED_FUNCTIONS = {"fabs": "abs", "trunc": "round"}  # cpfg's `trunc` rounds
_RANDOM_FUNCTIONS = ("ran", "nran", "bran", "biran")
_SAME_FUNCTIONS = ("exp", "log", "sqrt", "floor", "ceil", "sign", *_RANDOM_FUNCTIONS)
_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")
_GRAPHICAL_FUNCTIONS = ("func", "curveX", "curveY", "curveZ")
# These only write output, or pause the animation in cpfg's window.
_OUTPUT_FUNCTIONS = ("printf", "fprintf", "fopen", "fclose", "fflush", "play", "Display", "stop")
_UNSUPPORTED_FUNCTIONS = {
    "fscanf": "a model cannot read files; put the values in an array of `define:`",
    "inblob": "it needs an environmental field",
    "srand": "it must be a statement of its own",
    "SetDerivationLength": "the number of steps is fixed before a derivation",
    **dict.fromkeys(
        ["vvXmin", "vvXmax", "vvYmin", "vvYmax", "vvZmin", "vvZmax", "vvScale"],
        "a derivation does not depend on the camera",
    ),
}
_RESERVED_NAMES = ("pi", "subsystem", "if", "else", "while", "with")
_MAX_REPEATED_NODES = 100
_RADIANS_PER_DEGREE = Number(math.pi / 180)


@dataclass
class Globals:
    """What the expressions of a whole model can refer to. The names are translated ones."""

    function_names: Mapping[str, list[str]]  # by the call that selects one of them by its number
    curve_lengths: list[float]
    steps: int = 0
    variables: set[str] = field(default_factory=set)
    array_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)


def translate_name(name: str) -> str:
    """Return `name`, with a suffix if it has a meaning in a `.rules` file."""
    return f"{name}_" if name.rstrip("_") in _RESERVED_NAMES else name


def is_random(expression: Expression) -> bool:
    """Return whether `expression` samples a random number."""
    nodes = walk_expression(expression)
    return any(isinstance(node, Call) and node.function in _RANDOM_FUNCTIONS for node in nodes)


def iter_assigned_names(block: Block) -> Iterator[str]:
    """Yield the translated name of each scalar that `block` assigns to."""
    for statement in block:
        match statement:
            case Assignment(Name(name)):
                yield translate_name(name)
            case Conditional(_, body, alternative):
                yield from iter_assigned_names(body + alternative)
            case Loop(_, body):
                yield from iter_assigned_names(body)


class Translator:
    """Translates the expressions of one production or block, in the order of their execution."""

    def __init__(
        self, model: Globals, parameters: Iterable[str] = (), assigned_names: Iterable[str] = ()
    ) -> None:
        self._model = model
        self._defined = set(parameters)
        self._locals = set(assigned_names) - model.variables - self._defined
        self.renamed: dict[str, str] = {}
        self.uninitialized: set[str] = set()  # the locals that may be read before they are assigned

    def translate_block(self, block: Block) -> str:
        """Return the text of the statements."""
        return "; ".join(filter(None, map(self._translate_statement, block)))

    def translate_expression(self, node: Expression) -> Expression:
        """Return the expression with the same value, in which constant parts are evaluated."""
        if isinstance(node, Number):
            return node
        if isinstance(node, Name):
            return self._translate_variable(translate_name(node.name))
        if node.function == INDEX:
            return self._translate_subscript(node)
        if node.function in _OUTPUT_FUNCTIONS:
            return Number(0.0)
        if reason := _UNSUPPORTED_FUNCTIONS.get(node.function):
            raise ProdsysError(f"{node.function} is not supported: {reason}")
        return self._translate_call(node.function, *map(self.translate_expression, node.arguments))

    def evaluate_integer(self, name: str, node: Expression) -> int:
        """Return the truncated value of the constant expression `name`."""
        return int(self.evaluate_constant(name, node))

    def evaluate_constant(self, name: str, node: Expression) -> float:
        """Return the value of the constant expression `name`."""
        if not isinstance(result := self.translate_expression(node), Number):
            raise ProdsysError(f"{name} must be a finite constant, got {format_excerpt(result)}")
        return result.value

    def _translate_statement(self, statement: Assignment | Conditional | Loop) -> str:
        match statement:
            case Assignment(None, Call("srand", (seed,))):
                return f"srand({self.translate_expression(seed)})"
            case Assignment(Name(name), value):
                text = str(self.translate_expression(value))
                self._defined.add(name := translate_name(name))
                return f"{self.renamed.get(name, name)} = {text}"
            case Assignment(target, value):
                text = str(self.translate_expression(value))  # without a target, only checked
                return f"{self.translate_expression(target)} = {text}" if target else ""
            case Conditional():
                return self._translate_conditional(statement)
            case Loop():
                return self._translate_loop(statement)

    def _translate_conditional(self, statement: Conditional) -> str:
        condition = self.translate_expression(statement.condition)
        body, defined_by_body = self._translate_branch(statement.body)
        alternative, defined_by_alternative = self._translate_branch(statement.alternative)
        self._defined |= defined_by_body & defined_by_alternative
        return f"if {condition} {body}" + (f" else {alternative}" if statement.alternative else "")

    def _translate_loop(self, loop: Loop) -> str:
        if loop.is_tested_first:
            condition = self.translate_expression(loop.condition)
            body, _ = self._translate_branch(loop.body)
            return f"while {condition} {body}"
        # A `do` loop becomes a `while` loop on a flag, whose name differs from a nested loop's.
        flag = f"repeat_{_measure_nesting(loop.body)}_"
        body = self.translate_block(loop.body)
        update = f"{flag} = {self.translate_expression(loop.condition)}"
        return f"{flag} = 1; while {flag} {{{'; '.join(filter(None, [body, update]))}}}"

    def _translate_branch(self, block: Block) -> tuple[str, set[str]]:
        """Return the text of a block that may be skipped, and the names defined after it."""
        defined_before = set(self._defined)
        text = f"{{{self.translate_block(block)}}}"
        defined_after, self._defined = self._defined, defined_before
        return text, defined_after

    def _translate_variable(self, name: str) -> Expression:
        if name in self._locals and name not in self._defined:
            self.uninitialized.add(name)
        if name in self._locals or name in self._defined or name in self._model.variables:
            return Name(self.renamed.get(name, name))
        if name == DERIVATION_LENGTH:
            return Number(self._model.steps)
        if name == STEP_COUNTER:
            self._model.variables.add(name)
            return Name(name)
        if name in self._model.array_shapes:
            raise ProdsysError(f"the array {name} needs a subscript")
        progress.show_warning(f"the name {name} is undefined, and is 0 as in cpfg")
        return Number(0.0)

    def _translate_subscript(self, node: Call) -> Expression:
        name, indices = translate_name(str(node.arguments[0])), node.arguments[1:]
        if (shape := self._model.array_shapes.get(name)) is None:
            raise make_unknown_name_error("array", name, self._model.array_shapes)
        if len(indices) != len(shape):
            expected = format_count(len(shape), "subscript")
            raise ProdsysError(f"the array {name} needs {expected}, got {len(indices)}")
        clamped_indices = []  # cpfg uses the nearest element for an index out of range
        for index, size in zip(indices, shape, strict=True):
            non_negative = _fold_call("max", self.translate_expression(index), Number(0))
            clamped_indices.append(_fold_call("min", non_negative, Number(size - 1)))
        return make_call(INDEX, Name(name), *clamped_indices)

    def _translate_call(self, function: str, *arguments: Expression) -> Expression:
        match function, arguments:
            case "/", (dividend, divisor):
                return _fold_call("/", dividend, _fold_call("nonzero", divisor))
            case "%", _:
                return _fold_call(
                    "fmod", *(_fold_call("trunc", argument) for argument in arguments)
                )
            case "sin" | "cos" | "tan", (angle,):
                return _fold_call(function, _fold_call("*", angle, _RADIANS_PER_DEGREE))
            case "asin" | "acos" | "atan" | "atan2", _:
                return _fold_call("/", _fold_call(function, *arguments), _RADIANS_PER_DEGREE)
            case "GetDerivationLength", _:
                return Number(self._model.steps)
            case "curveGAL", (index,):
                lengths = map(Number, self._model.curve_lengths)
                return _select_by_index(function, index, list(lengths))
            case _, (index, x) if function in _GRAPHICAL_FUNCTIONS:
                names = self._model.function_names.get(function, [])
                return _select_by_index(function, index, [make_call(name, x) for name in names])
        if function in (*_GRAPHICAL_FUNCTIONS, "curveGAL", *_TRIGONOMETRY):
            raise ProdsysError(f"{function} cannot take {len(arguments)} arguments")
        known_names = (*_RENAMED_FUNCTIONS, *_SAME_FUNCTIONS, *_TRIGONOMETRY, *_GRAPHICAL_FUNCTIONS)
        if function.isidentifier() and function not in (*known_names, "if"):
            raise make_unknown_name_error("function", function, known_names)
        return _fold_call(_RENAMED_FUNCTIONS.get(function, function), *arguments)


def _fold_call(function: str, *arguments: Expression) -> Expression:
    """Return the call, or its value if that is a finite constant."""
    call = make_call(function, *arguments)
    is_pure = function in FUNCTIONS and len(arguments) in FUNCTIONS[function].arities
    is_constant = is_pure and all(isinstance(argument, Number) for argument in arguments)
    if is_constant and math.isfinite(value := float(evaluate(call, {}))):
        return Number(value)
    return call


def _select_by_index(function: str, index: Expression, choices: list[Expression]) -> Expression:
    """Return the expression that is the choice numbered `index`, counting from 1."""
    if not choices or (isinstance(index, Number) and not 1 <= index.value < len(choices) + 1):
        available = format_count(len(choices), "function" if function == "func" else "curve")
        raise ProdsysError(
            f"{function} refers to number {index}, but the view file has {available}"
        )
    if isinstance(index, Number):
        return choices[int(index.value) - 1]
    # The index is repeated for each choice, and each choice repeats the argument.
    repeated_nodes = walk_expression(make_call("+", index, choices[0]))
    is_long = len([*islice(repeated_nodes, _MAX_REPEATED_NODES + 1)]) > _MAX_REPEATED_NODES
    if is_random(index) or is_long:
        raise ProdsysError(
            f"the number of {function} is random, or varies and has long arguments; assign the "
            "arguments to variables first"
        )

    # Nest conditionals from the last choice outward: if(index < 2, first, if(index < 3, ...)).
    selection = choices[-1]
    for number in range(len(choices) - 1, 0, -1):
        is_chosen = make_call("<", index, Number(number + 1))
        selection = make_call("if", is_chosen, choices[number - 1], selection)
    return selection


def _measure_nesting(block: Block) -> int:
    """Return the depth of the blocks within `block`."""
    parts = (part for statement in block for part in statement if isinstance(part, list))
    return max((1 + _measure_nesting(part) for part in parts), default=0)
