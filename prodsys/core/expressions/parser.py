"""The parser of the expression language."""

import functools
import math
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions.nodes import (
    INDEX,
    Expression,
    Expressions,
    Name,
    Number,
    make_call,
    negate_expression,
)

GRAMMAR = r"""
start: disjunction ("," disjunction)*
?disjunction: conjunction | disjunction OR conjunction -> build_infix
?conjunction: negation | conjunction AND negation -> build_infix
?negation: comparison | "!" negation -> build_not
?comparison: sum | sum COMPARE sum -> build_infix
?sum: product | sum (PLUS | MINUS) product -> build_infix
?product: signed | product TIMES signed -> build_infix
?signed: power | MINUS signed -> build_minus | PLUS signed -> build_plus
?power: atom | atom POWER signed -> build_infix
?atom: NUMBER -> build_number
     | NAME -> build_name
     | NAME "(" (disjunction ("," disjunction)*)? ")" -> build_call
     | NAME _subscript+ -> build_index
     | "(" disjunction ")"
     | "(" disjunction ("," disjunction)+ ")" -> build_pair
_subscript: "[" disjunction ("," disjunction)* "]"
OR: "||" | "|"
AND: "&&" | "&"
COMPARE: "<=" | ">=" | "==" | "!=" | "<>" | "<" | ">" | "=" | "≤" | "≥" | "≠"
PLUS: "+"
MINUS: "-" | "−" | "–"
POWER.2: "^" | "**" | "∧"
TIMES: "*" | "/" | "%" | "×" | "·" | "∗"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""

_OPERATOR_ALIASES = {"|": "||", "&": "&&", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_OPERATOR_ALIASES |= {"−": "-", "–": "-", "**": "^", "∧": "^", "×": "*", "·": "*", "∗": "*"}


class TreeBuilder:
    """Lark calls the method that each production names with the production's children."""

    start = Expressions

    def build_infix(self, children: list[Any]) -> Expression:
        left, operator, right = children
        return make_call(_OPERATOR_ALIASES.get(operator, str(operator)), left, right)

    def build_not(self, children: list[Expression]) -> Expression:
        return make_call("!", *children)

    def build_minus(self, children: list[Expression]) -> Expression:
        return negate_expression(children[1])

    def build_plus(self, children: list[Expression]) -> Expression:
        return children[1]

    def build_number(self, children: list[str]) -> Expression:
        if math.isinf(value := float(children[0])):
            raise ProdsysError(f"the number {format_excerpt(children[0])} is too large")
        return Number(value)

    def build_name(self, children: list[str]) -> Expression:
        return Name(str(children[0]))

    def build_call(self, children: list[Any]) -> Expression:
        return make_call(str(children[0]), *children[1:])

    def build_index(self, children: list[Any]) -> Expression:
        return make_call(INDEX, Name(str(children[0])), *children[1:])

    def build_pair(self, children: list[Expression]) -> Expression:
        return make_call(",", *children)


@functools.cache
def _create_parser() -> Any:
    from lark import Lark

    return Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=TreeBuilder())


@functools.lru_cache(maxsize=4096)
def parse_expressions(text: str) -> Expressions:
    """Parse expressions separated by commas."""
    from lark import UnexpectedInput

    try:
        expressions: Expressions = _create_parser().parse(text)
    except UnexpectedInput as error:
        is_at_end = getattr(error, "token", None) == ""
        rest = text[error.pos_in_stream :]
        cause = "it ends too soon" if is_at_end else f"unexpected {format_excerpt(rest)}"
        hint = "; for an absolute value, write abs(...)" if rest.startswith("|") else ""
        message = f"cannot read the expression {format_excerpt(text)}: {cause}{hint}"
        raise ProdsysError(message, fragment=rest) from None
    return expressions


def parse_expression(text: str) -> Expression:
    """Parse one expression.

    Parameters
    ----------
    text : str
        An expression in the language of `.rules` files, such as ``"x^2 + y^2 < 1"``.

    Returns
    -------
    Expression
        The root of the tree. Its ``str`` parses to an equal tree.

    Raises
    ------
    ProdsysError
        If `text` is not exactly one well-formed expression.
    """
    expression, *others = parse_expressions(text)
    if others:
        raise ProdsysError(
            f"{format_excerpt(text)} has a comma; expected one value, with a decimal point"
        )
    return expression
