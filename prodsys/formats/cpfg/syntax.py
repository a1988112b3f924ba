"""The parser of a preprocessed model. `expressions` and `model` translate its syntax trees."""

import functools
import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Lark, UnexpectedInput

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Expression, Name, Number, make_call
from prodsys.core.expressions.nodes import INDEX
from prodsys.formats.cpfg.preprocessor import Location, Source
from prodsys.lsystems.productions import Pattern, Term, Terms
from prodsys.lsystems.tokens import QUERIES

# The lexer is contextual, so `+` is a symbol in a word and an operator in parentheses. A line end
# is a token only where a line may end, and is otherwise skipped, as in a block. An expression that
# ends with its line is therefore read as TEXT, and parsed separately.
_GRAMMAR = r"""
model: (item? _NEWLINE)*
item: KEYWORD TEXT? -> build_item
    | AXIOM optional_word -> build_item
    | BLOCK_NAME outer_block -> build_item
    | DEFINE definitions -> build_item
    | pattern guard ARROW optional_word [":" [TEXT]] -> build_production

pattern: word [_LEFT word] [_RIGHT word] -> build_pattern
guard: [":" [block] condition [block]] -> build_list
?condition: expression | "*" -> build_true
?optional_word: word | -> build_word
word: module+ -> build_word | "*" -> build_word
module: SYMBOL ["(" arguments ")"] -> build_module

definitions: "{" definition* "}" -> build_concatenation
definition: "array" array ("," array)* ";" -> build_list
          | "external" variable ("," variable)* ";" -> reject_external
array: variable ["=" "{" arguments "}"] -> build_list

outer_block: "{" statement* "}" -> build_list
block: "{" statement* "}" -> build_list
?statement: variable "=" expression ";" -> build_assignment
          | expression ";" -> build_evaluation
          | conditional
          | "while" "(" expression ")" block -> build_loop
          | "do" block "while" "(" expression ")" ";" -> build_do_loop
conditional: "if" "(" expression ")" block ["else" alternative] -> build_conditional
?alternative: block | conditional -> build_list

arguments: expression ("," expression)* -> build_list
?expression: disjunction | disjunction "?" expression ":" expression -> build_choice
?disjunction: conjunction | disjunction OR conjunction -> build_infix
?conjunction: equality | conjunction AND equality -> build_infix
?equality: comparison | equality EQUALS comparison -> build_infix
?comparison: sum | comparison COMPARE sum -> build_infix
?sum: product | sum (PLUS | MINUS) product -> build_infix
?product: power | product (STAR | DIVIDE) power -> build_infix
?power: signed | power POWER signed -> build_infix
?signed: atom | (MINUS | NOT) signed -> build_prefix | PLUS signed -> build_last
?atom: NUMBER -> build_number
     | variable
     | "&" variable
     | NAME "(" [arguments] ")" -> build_call
     | "(" expression ")"
variable: NAME ("[" expression "]")* -> build_variable

KEYWORD.3: /(lsystem|seed|derivation ?length|maximum +depth|ignore|consider) *:/i NO_ARROW
         | /(ring +l-?system|endlsystem|decomposition|homomorphism) *:?/i NO_ARROW
AXIOM.3: /axiom *:/i NO_ARROW
BLOCK_NAME.3: /(start|end) ?(each)? *:/i NO_ARROW
DEFINE.3: /define *:/i NO_ARROW
NO_ARROW: /(?![^\n]*-->)/
ARROW.2: "-->" | "-o>"
_LEFT: "<"
_RIGHT: ">"
_NEWLINE.2: /\n(?!\t)/
TEXT: /\S([^\n]|\n\t)*/
SYMBOL: /[^<>:*()\s]/
OR: "||"
AND: "&&"
EQUALS.2: "==" | "!=" | "<>"
COMPARE: "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
STAR: "*"
DIVIDE: "/" | "%"
POWER: "^"
NOT: "!"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /[A-Za-z]\w*/
SPACE: /\s/
BACKSLASH.-1: "\\"
%ignore SPACE
%ignore BACKSLASH
"""


class Assignment(NamedTuple):
    """``target = value;``, or the evaluation of `value` if there is no `target`."""

    target: Expression | None
    value: Expression


class Conditional(NamedTuple):
    """``if (condition) { body } else { alternative }``."""

    condition: Expression
    body: "Block"
    alternative: "Block"


class Loop(NamedTuple):
    """``while (condition) { body }``, or ``do { body } while (condition);``."""

    condition: Expression
    body: "Block"
    is_tested_first: bool


Block = list[Assignment | Conditional | Loop]


class Production(NamedTuple):
    """``pattern : {pre_statements} condition {post_statements} --> successor : weight``."""

    pattern: Pattern
    pre_statements: Block
    condition: Expression | None
    post_statements: Block
    successor: Terms
    weight: Expression | None
    location: Location


class Item(NamedTuple):
    """The value that follows a keyword."""

    value: Any
    location: Location


@dataclass
class Section:
    """Productions, and the items before them by keyword, in lower case and without spaces."""

    items: dict[str, Item] = field(default_factory=dict)
    productions: list[Production] = field(default_factory=list)


# One L-system: its sections `lsystem`, `decomposition` and `homomorphism`.
Sections = dict[str, Section]

_SECTION_KEYWORDS = {  # the items that belong to each section
    "decomposition": ("maximumdepth",),
    "homomorphism": ("maximumdepth", "seed"),
}
_NUMERIC_KEYWORDS = ("seed", "derivationlength", "maximumdepth")
_STRING_ARGUMENT = re.compile(r'([(,]\s*)"[^"\n]*"(?=\s*[,)])')


class _Line(NamedTuple):
    """An item with its keyword, or a production, whose `keyword` is empty."""

    number: int  # in the preprocessed text, from 1
    keyword: str
    value: Any


def parse_model(source: Source) -> list[Sections]:
    """Parse the main L-system, followed by its sub-L-systems."""
    systems: list[Sections] = []
    section_name = None  # outside an L-system
    for line in _parse_lines(source):
        location = source.locations[line.number - 1]
        with prefix_errors(str(location)):
            if section_name is None and systems and line.keyword != "lsystem":
                raise ProdsysError("only `Lsystem: n` can follow `endlsystem`")
            if section_name is None or line.keyword == "lsystem":
                systems.append({name: Section() for name in ("lsystem", *_SECTION_KEYWORDS)})
                section_name = "lsystem"
            if line.keyword == "endlsystem":
                section_name = None
            elif line.keyword in _SECTION_KEYWORDS:
                section_name = line.keyword
            else:
                _add_line(systems[-1], section_name, line, location)
    if section_name is not None or not systems:
        raise ProdsysError("the last line of a cpfg model, `endlsystem`, is missing")
    return systems


def _add_line(system: Sections, section_name: str, line: _Line, location: Location) -> None:
    """Add a production or an item. An item of the L-system itself is accepted in any section."""
    _, keyword, value = line
    if not keyword:
        pattern, before, condition, after, successor, weight = value
        weight = _parse_expression(weight) if weight else None
        production = Production(pattern, before, condition, after, successor, weight, location)
        system[section_name].productions.append(production)
        return
    if keyword not in _SECTION_KEYWORDS.get(section_name, ()):
        section_name = "lsystem"
    if keyword in _NUMERIC_KEYWORDS:
        value = _parse_expression(value or "")
    system[section_name].items[keyword] = Item(value, location)


def _parse_lines(source: Source) -> list[_Line]:
    """Return the items and productions of `source`."""
    # As in cpfg, a string's value is its number. Only labels and output would use its text.
    string_numbers = map(str, itertools.count())
    text = _STRING_ARGUMENT.sub(lambda match: match[1] + next(string_numbers), source.text)
    try:
        items: list[_Line] = _create_parser().parse(text + "\n", "model")
    except UnexpectedInput as error:
        lines = text.split("\n")
        index = min(error.line, len(lines)) - 1
        rest = lines[index][error.column - 1 :].strip()
        cause = f"unexpected {format_excerpt(rest)}" if rest else "the line ends too soon"
        raise ProdsysError(
            f"{source.locations[index]}: cannot read {format_excerpt(lines[index].strip())}: "
            f"{cause}; in cpfg, a production is `predecessor --> successor`, and a line that "
            "starts with a tab continues the previous one"
        ) from None
    return items


def _parse_expression(text: str) -> Expression:
    try:
        expression: Expression = _create_parser().parse(text, "expression")
    except UnexpectedInput:
        raise ProdsysError(f"cannot read the expression {format_excerpt(text.strip())}") from None
    return expression


class _TreeBuilder:
    """Lark calls the method that each production names with the production's children."""

    model = build_list = list

    def build_item(self, children: list[Any]) -> _Line:
        token, *values = children
        return _Line(token.line, re.sub("[^a-z]", "", token.lower()), values[0] if values else None)

    def build_production(self, children: list[Any]) -> _Line:
        pattern, (before, condition, after), arrow, successor, weight = children
        parts = pattern, before or [], condition, after or [], successor, weight
        return _Line(arrow.line, "", parts)

    def build_pattern(self, children: list[Any]) -> Pattern:
        left, predecessor, right = children
        if predecessor is None:  # without a `<`, the first word is the predecessor
            left, predecessor = Terms(), left
        return Pattern(predecessor, left, right or Terms())

    def build_true(self, children: list[Any]) -> None:
        return None

    def build_word(self, children: list[Term]) -> Terms:
        terms: list[Term] = []
        for term in children:  # a query is two modules in cpfg, and one here
            if term.arguments and terms[-1:] == [Term("?")] and f"?{term.symbol}" in QUERIES:
                term = Term(terms.pop().symbol + term.symbol, term.arguments)
            terms.append(term)
        return Terms(terms)

    def build_module(self, children: list[Any]) -> Term:
        return Term(str(children[0]), tuple(children[1] or ()))

    def build_concatenation(self, children: list[list[Any]]) -> list[Any]:
        return [element for child in children for element in child]

    def reject_external(self, children: list[Any]) -> None:
        raise ProdsysError("`external` variables of sub-L-systems are not supported")

    def build_assignment(self, children: list[Expression]) -> Assignment:
        return Assignment(*children)

    def build_evaluation(self, children: list[Expression]) -> Assignment:
        return Assignment(None, children[0])

    def build_conditional(self, children: list[Any]) -> Conditional:
        return Conditional(children[0], children[1], children[2] or [])

    def build_loop(self, children: list[Any]) -> Loop:
        return Loop(children[0], children[1], is_tested_first=True)

    def build_do_loop(self, children: list[Any]) -> Loop:
        return Loop(children[1], children[0], is_tested_first=False)

    def build_choice(self, children: list[Expression]) -> Expression:
        return make_call("if", *children)

    def build_infix(self, children: list[Any]) -> Expression:
        left, operator, right = children
        return make_call(str(operator).replace("<>", "!="), left, right)

    def build_prefix(self, children: list[Any]) -> Expression:
        return make_call(str(children[0]), children[1])

    def build_last(self, children: list[Expression]) -> Expression:
        return children[-1]

    def build_number(self, children: list[str]) -> Expression:
        if math.isinf(value := float(children[0])):
            raise ProdsysError(f"the number {format_excerpt(children[0])} is too large")
        return Number(value)

    def build_variable(self, children: list[Any]) -> Expression:
        name, *indices = children
        return make_call(INDEX, Name(str(name)), *indices) if indices else Name(str(name))

    def build_call(self, children: list[Any]) -> Expression:
        return make_call(str(children[0]), *(children[1] or ()))


@functools.cache
def _create_parser() -> Any:
    builder: Any = _TreeBuilder()
    return Lark(_GRAMMAR, parser="lalr", start=["model", "expression"], transformer=builder)
