"""Fractint's `.frm` files: ``name(symmetry)[options] { initializers : statements, test }``."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prodsys.core.errors import ProdsysError, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    Number,
    collect_names,
    make_call,
    walk_expression,
)
from prodsys.core.rules import Rule
from prodsys.escape import EscapeTime
from prodsys.escape.formula import PREDEFINED_NAMES, Assignment
from prodsys.escape.functions import (
    FRACTINT_FUNCTION_NAMES,
    SIGNED_ZERO_FUNCTIONS,
    UNARY_FUNCTION_NAMES,
)
from prodsys.formats.fractint.blocks import Block
from prodsys.formats.fractint.formula_parser import parse_statements

_DEFAULT_ALIASES = {"fn1": "sin", "fn2": "sqr", "fn3": "sinh", "fn4": "cosh"}
# Our name for each function of Fractint.
_FUNCTION_NAMES = {name: name for name in [*UNARY_FUNCTION_NAMES, *_DEFAULT_ALIASES]}
_FUNCTION_NAMES |= FRACTINT_FUNCTION_NAMES | {"srand": "ident", "|": "norm"}

_LINE_CONTINUATION = re.compile(r"\\[ \t]*\n")
_ULTRA_FRACTAL_SECTION = re.compile(
    r"^\s*(global|init|loop|bailout|final|default|switch|transform|fractal|mapping):\s*$|#pixel\b",
    re.MULTILINE | re.IGNORECASE,
)


class _Statement(NamedTuple):
    line: int
    expression: Expression


class _OpenConditional(NamedTuple):
    """An ``if`` whose ``endif`` has not been reached."""

    line: int
    outer_guard: Expression | None
    else_guard: Expression | None  # true where no branch was taken so far; None after ``else``


def get_name(block: Block) -> str:
    """Return the name in the header, without a prefix such as ``frm:`` or any options."""
    return re.split(r"[(\[]", re.sub("(?i)^(frm|ifs|lsys):", "", block.header))[0].strip(" \t=")


def read_formula(
    block: Block, function_names: str = "", values: Mapping[str, complex] | None = None
) -> EscapeTime:
    """Translate a formula, with a parameter set's ``function=`` and `values` of its variables."""
    with prefix_errors(f"line {block.line}"):
        if _ULTRA_FRACTAL_SECTION.search(block.body):
            raise ProdsysError("this is an Ultra Fractal entry; only Fractint's are supported")
        if not block.is_closed:
            raise ProdsysError("the entry has no closing brace; the file may be truncated")
    sections = _parse_sections(block)
    if len(sections) > 2 or not sections[-1]:
        raise ProdsysError(f"line {block.line}: expected `initializers : statements, test`")

    # Translate both sections, with temporaries that avoid the formula's own names.
    statements = itertools.chain.from_iterable(sections)
    nodes = [node for statement in statements for node in walk_expression(statement.expression)]
    names = {node.name for node in nodes if isinstance(node, Name)} - {"else", "endif"}
    translator = _Translator(names)
    initializers, _ = translator.translate(sections[0] if len(sections) == 2 else [], False)
    rules, test = translator.translate(sections[-1], has_test=True)

    # Unassigned names become constants, which the user can set. Fractint does not predefine i.
    unassigned = names - {rule.condition for rule in (*initializers, *rules)} - PREDEFINED_NAMES
    values = {"i": 0, "ismand": 1, **(values or {})}
    constants = {name: values.get(name, 0) for name in sorted(unassigned | names & values.keys())}

    # Keep the aliases fn1 to fn4 that the formula calls.
    called = {node.function for node in nodes if isinstance(node, Call)}
    aliases = _read_aliases(block.header, function_names)
    functions = {alias: name for alias, name in aliases.items() if alias in called}
    return EscapeTime(
        rules,
        initializers,
        test,
        constants=constants,
        functions=functions,
        function_names="fractint" if functions else "prodsys",
        signed_zero=not called.isdisjoint({*SIGNED_ZERO_FUNCTIONS, *functions}),
    )


def _read_aliases(header: str, function_names: str) -> dict[str, str]:
    """Return what fn1 to fn4 denote: by `function_names`, by ``[function=...]`` or by default."""
    option = re.search(r"\[.*\bfunction\s*=\s*([\w/]+)", header.lower())
    aliases = dict(_DEFAULT_ALIASES)
    for names in (option[1] if option else "", function_names):
        pairs = zip(_DEFAULT_ALIASES, names.split("/"), strict=False)
        aliases |= {alias: name for alias, name in pairs if name}
    return aliases


def _parse_sections(block: Block) -> list[list[_Statement]]:
    """Return the statements of each colon-separated section."""
    sections: list[list[_Statement]] = [[]]
    number = block.line
    for line in re.findall(rf"(?:{_LINE_CONTINUATION.pattern}|.)*\n", block.body + "\n"):
        for index, fragment in enumerate(_LINE_CONTINUATION.sub("", line).split(":")):
            if index:
                sections.append([])
            with prefix_errors(f"line {number}"):
                sections[-1] += [_Statement(number, each) for each in parse_statements(fragment)]
        number += line.count("\n")
    return sections


class _Translator:
    """Converts branches to guards (if-conversion), and nested assignments to separate rules."""

    def __init__(self, used_names: set[str]) -> None:
        self._used_names = used_names
        self._suffixes = itertools.count(1)
        self._rules: list[Assignment] = []
        self._guard: Expression | None = None
        self._conditionals: list[_OpenConditional] = []

    def translate(
        self, statements: list[_Statement], has_test: bool
    ) -> tuple[list[Assignment], Expression]:
        """Return the rules, and the value of the last statement that is executed."""
        self._rules = []
        # A test that ends in `endif` depends on the branch, so each statement stores its value.
        is_test_conditional = has_test and statements[-1].expression == Name("endif")
        result: Expression = self._create_temporary("test") if is_test_conditional else Name("")
        for line, expression in statements:
            with prefix_errors(f"line {line}"):
                if not self._translate_keyword(line, expression):
                    value = self._translate_expression(expression)
                    result = self._emit_assignment(result, value) if is_test_conditional else value
        if self._conditionals:
            raise ProdsysError(f"line {self._conditionals[-1].line}: this if has no endif")
        return self._rules, result

    def _translate_keyword(self, line: int, statement: Expression) -> bool:
        """Handle ``if``, ``elseif``, ``else`` and ``endif``; return False for other statements."""
        match statement:
            case Call("if", (condition,)):
                self._open_branch(_OpenConditional(line, self._guard, self._guard), condition)
            case Call("elseif", (condition,)):
                self._open_branch(self._close_branch("elseif"), condition)
            case Name("else"):
                conditional = self._close_branch("else")
                self._conditionals.append(conditional._replace(else_guard=None))
                self._guard = conditional.else_guard
            case Name("endif"):
                self._guard = self._close_branch("endif").outer_guard
            case _:
                return False
        return True

    def _open_branch(self, conditional: _OpenConditional, condition: Expression) -> None:
        """Store the condition in a temporary, since the branch may assign its variables."""
        self._guard = reachable = conditional.else_guard
        value, is_taken = self._translate_expression(condition), self._create_temporary("branch")
        self._rules.append(Rule(is_taken.name, _conjoin(reachable, value)))
        else_guard = _conjoin(reachable, make_call("!", is_taken))
        self._conditionals.append(conditional._replace(else_guard=else_guard))
        self._guard = is_taken

    def _close_branch(self, keyword: str) -> _OpenConditional:
        if not self._conditionals or not (keyword == "endif" or self._conditionals[-1].else_guard):
            raise ProdsysError(f"this {keyword} has no if")
        return self._conditionals.pop()

    def _translate_expression(self, node: Expression) -> Expression:
        """Emit rules for the side effects of `node`, and return its value with our names."""
        match node:
            case Name("if" | "elseif" | "else" | "endif") | Call("if" | "elseif"):
                raise ProdsysError("if, elseif, else and endif must be statements of their own")
            case Call("=", (Name() as name, value)):
                return self._emit_assignment(name, self._translate_expression(value))
            case Call(function, (operand,)):
                if function != "-" and function not in _FUNCTION_NAMES:
                    names = filter(str.isalnum, _FUNCTION_NAMES)
                    raise make_unknown_name_error("function", function, names)
                operand = self._translate_expression(operand)
                if "lastsqr" in self._used_names and _may_be_sqr(function):
                    operand = self._emit_lastsqr(function, operand)
                return make_call(_FUNCTION_NAMES.get(function, function), operand)
            case Call(operator, (left, right)):
                left = self._translate_expression(left)
                # The right operand's assignments become earlier rules, so save what they overwrite.
                if not collect_names(left).isdisjoint(_iter_assigned_names(right)):
                    left = self._emit_assignment(self._create_temporary("temp"), left)
                return make_call(operator, left, self._translate_expression(right))
        return node

    def _emit_lastsqr(self, function: str, operand: Expression) -> Expression:
        """Emit the update of ``lastsqr`` by a call, and return a temporary for its operand."""
        operand = self._emit_assignment(self._create_temporary("temp"), operand)
        value = make_call("norm", operand)
        if function != "sqr":  # an alias can be changed later, and only sqr maps 3 to 9
            is_sqr = make_call("==", make_call(function, Number(3)), Number(9))
            value = make_call("if", is_sqr, value, Name("lastsqr"))
        self._emit_assignment(Name("lastsqr"), value)
        return operand

    def _emit_assignment(self, name: Expression, value: Expression) -> Expression:
        """Append the rule ``name -> value`` under the current guard, and return `name`."""
        self._rules.append(Rule(str(name), value, guard=self._guard))
        return name

    def _create_temporary(self, prefix: str) -> Name:
        names = (f"{prefix}{suffix}" for suffix in self._suffixes)
        return Name(next(name for name in names if name not in self._used_names))


def _conjoin(left: Expression | None, right: Expression) -> Expression:
    return right if left is None else make_call("&&", left, right)


def _may_be_sqr(function: str) -> bool:
    return function == "sqr" or function in _DEFAULT_ALIASES


def _iter_assigned_names(expression: Expression) -> Iterator[str]:
    """Yield the variables that evaluating `expression` may change."""
    for node in walk_expression(expression):
        if isinstance(node, Call) and node.function == "=":
            yield str(node.arguments[0])
        elif isinstance(node, Call) and _may_be_sqr(node.function):
            yield "lastsqr"
