"""The parser of L-system productions.

>>> print(parse_production(RuleText.parse("A(x) < B(y) > * : x > y --> B(x+y)[−C]")))
A(x) < B(y) : x > y -> B(x + y)[-C]
"""

import re
from dataclasses import replace
from functools import lru_cache

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    parse_expression,
    parse_expressions,
    walk_expression,
)
from prodsys.core.expressions.evaluator import CONSTANTS, FUNCTIONS
from prodsys.core.expressions.statement_parser import parse_statements
from prodsys.core.expressions.statements import Statements
from prodsys.core.notation import RuleText
from prodsys.core.rules import Rule
from prodsys.lsystems.productions import Pattern, Production, Term, Terms, as_procedural
from prodsys.lsystems.prose import check_no_prose
from prodsys.lsystems.tokens import (
    EMPTY_WORDS,
    HOMOGLYPHS,
    NAME_WITH_MOVES,
    QUERIES,
    ModuleNames,
    compile_tokenizer,
    mask_arguments,
)

# Another arrow or definition in a masked successor, as in "F, G -> GG" or "F; G = GG".
_SECOND_RULE = re.compile(r"\s-?->(\s|$)|[→⟶]|[,;]\s*\w[\w\0()]*\s*(-?->|=)")
# A letter, other than the exponent marker of a number such as 1e-3.
_IDENTIFIER_LETTER = re.compile(r"[^\W\deE]|(?<![\d.])[eE]")
_LEFT_SIDE = re.compile(r"(?:(?P<left>[^<>]*)<)?(?P<predecessor>[^<>]*)(?:>(?P<right>[^<>]*))?")


def parse_production(text: RuleText, names: ModuleNames = ()) -> Production:
    """Parse the pattern, guard, successor and weight of `text`, given the declared `names`."""
    _check_predecessor_name(text.condition, names)
    if text.attributes:
        raise ProdsysError("an L-system rule takes no `with name=value`")
    pattern = parse_pattern(text.condition, names)
    successor = _parse_successor(text.result, names)

    # Only statements or a variable weight need a `ProceduralRule`.
    weight = _parse_variable_weight(text.weight)
    if not (weight or "{" in text.guard):
        return Rule.from_text(text, pattern, successor)
    before, guard, after = _split_guard(text.guard)
    text = text._replace(guard=guard, weight="1" if weight else text.weight)
    rule = Rule.from_text(text, pattern, successor)
    if not (before or after or weight):
        return rule
    return replace(as_procedural(rule), before=before, after=after, weight_expression=weight)


def _check_predecessor_name(left_side: str, names: ModuleNames) -> None:
    """Reject an undeclared predecessor such as Leaf, whose f would move the turtle."""
    name = left_side.partition("(")[0].strip()
    if name not in names and NAME_WITH_MOVES.fullmatch(name):
        raise ProdsysError(
            f"each letter of {name} is a separate module, and some move the turtle; to make it "
            f"one module, declare it with `modules: {name}`"
        )


def _parse_successor(text: str, names: ModuleNames) -> Terms:
    """Parse the right side of a rule, rejecting text that is not meant as modules."""
    if _SECOND_RULE.search(mask_arguments(text)):
        raise ProdsysError("the successor contains a second rule; put each rule on its own line")
    check_no_prose(text, names)
    return _parse_optional_terms(text, names)


def _parse_variable_weight(text: str) -> Expression | None:
    """Return the expression of a weight that has a variable or a user's function, or else None."""
    if not _IDENTIFIER_LETTER.search(text):
        return None
    expression = parse_expression(text)
    for node in walk_expression(expression):
        if isinstance(node, Name) and node.name not in CONSTANTS:
            return expression
        if isinstance(node, Call) and node.function not in FUNCTIONS:
            return expression
    return None


def _split_guard(text: str) -> tuple[Statements, str, Statements]:
    """Split ``{before} guard {after}``. Statements without a guard come after it."""
    before = ""
    if text.startswith("{") and (end := _find_block_end(text)) < len(text):
        before, text = text[1 : end - 1], text[end:]
    guard, opening, after = (part.strip() for part in text.partition("{"))
    if opening and not after.endswith("}"):
        raise ProdsysError("a guard with statements is `{statements} condition {statements}`")
    return parse_statements(before), "" if guard == "*" else guard, parse_statements(after[:-1])


def _find_block_end(text: str) -> int:
    """Return the index after the brace that closes the first one, or else the length of `text`."""
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)


@lru_cache(maxsize=1024)
def parse_pattern(text: str, names: ModuleNames = ()) -> Pattern:
    """Parse ``left < predecessor > right``, where both contexts are optional."""
    match = _LEFT_SIDE.fullmatch(mask_arguments(text))
    if not match or not match["predecessor"].strip():
        raise ProdsysError(
            "a left side is `left < module > right`; a < or > that is a symbol goes in backticks"
        )
    return Pattern(
        predecessor=parse_terms(text[slice(*match.span("predecessor"))], names),
        left=_parse_optional_terms(text[slice(*match.span("left"))], names),
        right=_parse_optional_terms(text[slice(*match.span("right"))], names),
    )


@lru_cache(maxsize=4096)
def parse_terms(text: str, names: ModuleNames = ()) -> Terms:
    """Parse modules. Each character is a symbol, except white space, `names` and the queries."""
    terms: list[Term] = []
    for match in compile_tokenizer(names).finditer(mask_arguments(text)):
        token = text[slice(*match.span())]
        if match.lastgroup == "quoted":
            terms += map(Term, token[1:-1])
        elif match.lastgroup == "symbol":
            terms.append(Term(HOMOGLYPHS.get(token, token)))
        elif not terms or terms[-1].arguments:
            raise ProdsysError(f"the parameters {format_excerpt(token)} follow no symbol")
        elif token[1:-1].strip():
            terms[-1] = Term(terms[-1].symbol, tuple(parse_expressions(token[1:-1])))
    return Terms(terms)


def parse_symbols(text: str, names: ModuleNames = ()) -> tuple[str, ...]:
    """Parse a set of symbols, such as the value of `ignore`."""
    return tuple(dict.fromkeys(term.symbol for term in parse_terms(text, names + QUERIES)))


def _parse_optional_terms(text: str, names: ModuleNames) -> Terms:
    """Parse a context or a successor, which may be one of `EMPTY_WORDS`."""
    return parse_terms("" if text.strip() in EMPTY_WORDS else text, names)
