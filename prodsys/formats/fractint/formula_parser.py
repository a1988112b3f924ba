"""Parser of one line of a Fractint formula into expression trees, where ``=`` is assignment.

Fractint's precedence differs from ours: ``-z^2`` is ``(-z)^2``, ``a^b^c`` is ``(a^b)^c``, and
``&&`` and ``||`` have equal precedence.
"""

import functools
import re
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    Number,
    make_call,
    negate_expression,
    parse_expression,
)

_GRAMMAR = r"""
start: statement? ("," statement?)*
?statement: logic | NAME "=" statement -> build_assignment
?logic: comparison | logic LOGIC comparison -> build_infix
?comparison: sum | comparison COMPARE sum -> build_infix
?sum: product | sum (PLUS | MINUS) product -> build_arithmetic
?product: power | product TIMES power -> build_arithmetic
?power: signed | power POWER signed -> build_arithmetic
?signed: atom | MINUS signed -> build_negation | "+" signed
?atom: NUMBER -> build_number
     | NAME -> build_name
     | NAME group -> build_call
     | "|" statement "|" -> build_norm
     | group
?group: "(" statement ")" | "(" statement "," statement ")" -> build_pair
LOGIC.2: "&&" | "∨"
COMPARE.2: "<=" | ">=" | "==" | "!=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/"
POWER: "^"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?/
NAME: /[a-z_][a-z0-9_]*/
"""


def parse_statements(line: str) -> list[Expression]:
    """Parse comma-separated statements, ignoring white space and letter case."""
    from lark import UnexpectedInput

    # `||` is replaced before spaces are removed, because `| |` is two modulus bars.
    text = re.sub(r"\s", "", line.lower().replace("−", "-").replace("||", "∨"))
    try:
        return list(_create_parser().parse(text))
    except UnexpectedInput as error:
        is_at_end = getattr(error, "token", None) == ""
        unexpected = "end of line" if is_at_end else format_excerpt(text[error.pos_in_stream :])
        raise ProdsysError(
            f"cannot parse {format_excerpt(line.strip())}: unexpected {unexpected}"
        ) from None


class _TreeBuilder:
    """The Lark transformer: one method for each alias in the grammar."""

    start = list

    def build_assignment(self, children: list[Any]) -> Expression:
        return make_call("=", Name(str(children[0])), children[1])

    def build_infix(self, children: list[Any]) -> Expression:
        left, operator, right = children
        return make_call(operator.replace("∨", "||"), left, right)

    def build_arithmetic(self, children: list[Any]) -> Expression:
        match children[0]:
            case Call("=", (name, value)):  # in (a = b) + c, Fractint assigns the whole sum to a
                return make_call("=", name, self.build_arithmetic([value, *children[1:]]))
        return self.build_infix(children)

    def build_negation(self, children: list[Expression]) -> Expression:
        return negate_expression(children[1])

    def build_number(self, children: list[str]) -> Expression:
        return parse_expression(str(children[0]))

    def build_name(self, children: list[str]) -> Expression:
        return Name(str(children[0]))

    def build_call(self, children: list[Any]) -> Expression:
        return make_call(str(children[0]), children[1])

    def build_norm(self, children: list[Expression]) -> Expression:
        return make_call("|", *children)

    def build_pair(self, children: list[Expression]) -> Expression:
        if not all(isinstance(child, Number) for child in children):
            raise ProdsysError("a pair (re, im) takes only numbers; write x + flip(y)")
        return make_call(",", *children)


@functools.cache
def _create_parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_TreeBuilder())
