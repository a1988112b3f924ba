"""The parser of statement lists and declarations. Line breaks and semicolons are optional.

>>> from prodsys.core.expressions.statements import format_block
>>> print(format_block(parse_statements("while n<3 { n += 1  a[n][0] = n }")))
{while n < 3 {n += 1; a[n, 0] = n}}
"""

import functools
import re
from typing import Any

from prodsys.core.errors import LimitError, ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions.nodes import ARRAY, INDEX, Expression, Name, make_call
from prodsys.core.expressions.parser import GRAMMAR, TreeBuilder
from prodsys.core.expressions.statements import (
    Assignment,
    Conditional,
    Loop,
    ProcedureCall,
    Statement,
    Statements,
    walk_statements,
)

MAX_NESTING = 100  # statements are compiled and formatted recursively

_HINTS = {  # by start symbol, for the syntax of other languages
    "statements": {
        r"\w(\+\+|--)": "write `n += 1` or `n -= 1`",
        r"\bfor\b": "the only loop is `while condition { ... }`",
    },
    "declarations": {
        r"^\s*\w+\(": "a function is `name = spline((x, y), ...)` or `polyline(...)`, not a formula"
    },
}

_GRAMMAR = r"""
statements: (statement | ";")* -> build_tuple
?block: "{" statements "}"
?statement: NAME _subscript* (ASSIGN | UPDATE) disjunction -> build_assignment
          | NAME "(" (disjunction ("," disjunction)*)? ")" -> build_procedure_call
          | WHILE disjunction block -> build_loop
          | conditional
conditional: IF disjunction block ("else" (block | conditional))? -> build_conditional
declarations: (declaration | ";" | ",")* -> build_tuple
declaration: NAME ASSIGN initializer -> build_assignment
?initializer: disjunction | "[" initializer ("," initializer)* ","? "]" -> build_array
IF: "if"
WHILE: "while"
ASSIGN: "="
UPDATE.2: "+=" | "-=" | "*=" | "/="
%ignore /#[^\n]*/
"""


class _StatementBuilder(TreeBuilder):
    """Adds the methods that the productions of `_GRAMMAR` name."""

    build_tuple = tuple

    def build_assignment(self, children: list[Any]) -> Statement:
        name, *indices, operator, value = children
        target = make_call(INDEX, Name(str(name)), *indices) if indices else Name(str(name))
        value = value if operator == "=" else make_call(operator[0], target, value)
        return Assignment(target, value, name.line)

    def build_procedure_call(self, children: list[Any]) -> Statement:
        return ProcedureCall(make_call(str(children[0]), *children[1:]), children[0].line)

    def build_loop(self, children: list[Any]) -> Statement:
        keyword, test, body = children
        return Loop(test, body, keyword.line)

    def build_conditional(self, children: list[Any]) -> Statement:
        keyword, test, body, *rest = children
        is_else_block = rest and isinstance(rest[0], tuple)  # as opposed to `else if`, or no `else`
        alternative = rest[0] if is_else_block else tuple(rest)
        return Conditional(test, body, alternative, keyword.line)

    def build_array(self, children: list[Expression]) -> Expression:
        return make_call(ARRAY, *children)


@functools.cache
def _create_parser() -> Any:
    from lark import Lark

    start = ["statements", "declarations"]
    return Lark(GRAMMAR + _GRAMMAR, parser="lalr", start=start, transformer=_StatementBuilder())


@functools.lru_cache(maxsize=1024)
def parse_statements(text: str, start: str = "statements", section: str = "") -> Statements:
    """Parse statements or, with ``start="declarations"``, assignments of numbers and arrays.

    Given the name of a `section`, an error names it and the line in `text`.
    """
    from lark import UnexpectedInput

    try:
        statements: Statements = _create_parser().parse(text, start=start)
    except UnexpectedInput as error:
        is_at_end = getattr(error, "token", None) == ""
        line = text.split("\n")[error.line - 1]
        rest = line[error.column - 1 :]
        cause = "it ends too soon" if is_at_end else f"unexpected {format_excerpt(rest)}"
        with prefix_errors(section and f"line {error.line}, [{section}]"):
            message = f"cannot read {format_excerpt(line.strip())}: {cause}"
            hints = (hint for pattern, hint in _HINTS[start].items() if re.search(pattern, line))
            raise ProdsysError("; ".join([message, *hints]), fragment=rest) from None
    if any(depth > MAX_NESTING for _, depth in walk_statements(statements)):
        raise LimitError(f"statements are nested more than {MAX_NESTING} deep")
    return statements
