"""Expression trees, which represent guards, parameters, maps and evolved conditions.

>>> formula = parse_expression("-x^2 + 2*(y - 1)")
>>> print(formula)
-x^2 + 2*(y - 1)
>>> sorted(collect_names(formula))
['x', 'y']
"""

from prodsys.core.expressions.nodes import (
    MAX_DEPTH,
    Call,
    Expression,
    Expressions,
    Name,
    Number,
    collect_names,
    format_number,
    make_call,
    negate_expression,
    walk_expression,
)
from prodsys.core.expressions.parser import parse_expression, parse_expressions

__all__ = [
    "MAX_DEPTH",
    "Call",
    "Expression",
    "Expressions",
    "Name",
    "Number",
    "collect_names",
    "format_number",
    "make_call",
    "negate_expression",
    "parse_expression",
    "parse_expressions",
    "walk_expression",
]
