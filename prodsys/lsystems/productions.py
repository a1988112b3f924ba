"""Syntax trees of L-system productions, and their formatting as rule text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from prodsys.core.expressions import Expression, Number, make_call
from prodsys.core.expressions.statements import Statements, collect_assigned_names, format_block
from prodsys.core.notation import RuleText
from prodsys.core.rules import Rule
from prodsys.lsystems.tokens import (
    EMPTY_WORDS,
    HOMOGLYPHS,
    NAME_WITH_MOVES,
    ZERO_WIDTH,
    ModuleNames,
)
from prodsys.lsystems.word import Letter

# Characters that the parser reads as symbols only in backticks.
_RESERVED = {*"`:#→⟶()=?", *ZERO_WIDTH, *HOMOGLYPHS}
# The first character of a line that would parse as a comment (; or //) or a continuation (...).
_LINE_MARKER = re.compile(r"^(;|/(?=/)|\.(?=\.\.))")


class Term(NamedTuple):
    """A module in a production, with a variable name or an expression for each parameter."""

    symbol: str
    arguments: tuple[Expression, ...] = ()


class Terms(tuple[Term, ...]):
    """A sequence of terms: an axiom, a predecessor, a context or a successor."""

    @cached_property
    def letters(self) -> tuple[Letter, ...]:
        """The symbol and the arity of each term."""
        return tuple((symbol, len(arguments)) for symbol, arguments in self)

    @cached_property
    def arguments(self) -> tuple[Expression, ...]:
        """The concatenated arguments of all terms."""
        return tuple(argument for term in self for argument in term.arguments)

    @cached_property
    def unmatched_brackets(self) -> tuple[int, int]:
        """The numbers of unmatched ``]`` and of unmatched ``[``."""
        closing_count = depth = 0
        for symbol, _ in self:
            if symbol == "[":
                depth += 1
            elif symbol == "]" and depth:
                depth -= 1
            elif symbol == "]":
                closing_count += 1
        return closing_count, depth

    @cached_property
    def _argument_lists(self) -> list[str]:
        """The text of each term's arguments, which is slow to format."""
        return [f"({', '.join(map(str, arguments))})" if arguments else "" for _, arguments in self]

    def to_text(self, separator: str = "", reserved: str = "") -> str:
        """Format the terms, quoting `reserved` symbols and any that would parse as notation."""
        parts, previous = [], ""
        for (symbol, _), arguments in zip(self, self._argument_lists, strict=True):
            is_quoted = (
                symbol in _RESERVED
                or symbol in reserved
                or symbol.isspace()
                or previous + symbol == "->"
                or (len(self) == 1 and symbol in EMPTY_WORDS)
            )
            parts.append(f"`{symbol}`{arguments}" if is_quoted else symbol + arguments)
            previous = symbol
        return separator.join(parts)

    def __str__(self) -> str:
        return self.to_text()


class Pattern(NamedTuple):
    """The left side of a production: ``left < predecessor > right``."""

    predecessor: Terms
    left: Terms = Terms()
    right: Terms = Terms()

    @property
    def has_context(self) -> bool:
        """Whether there is a left or a right context."""
        return bool(self.left or self.right)

    @property
    def letters(self) -> tuple[Letter, ...]:
        """The letters of the left context, the predecessor and the right context."""
        return self.left.letters + self.predecessor.letters + self.right.letters

    @property
    def variables(self) -> list[str]:
        """The names of the formal parameters, from left to right."""
        names = self.left.arguments + self.predecessor.arguments + self.right.arguments
        return [str(name) for name in names]

    def to_text(self, separator: str = "") -> str:
        """Format the pattern with `separator` between modules."""
        predecessor, left, right = (part.to_text(separator, reserved="<>") for part in self)
        if not separator and NAME_WITH_MOVES.match(predecessor):
            # The parser would reject the unquoted text as an undeclared module name.
            predecessor = f"`{predecessor[0]}`{predecessor[1:]}"
        text = f"{left} < {predecessor}" if left else predecessor
        if right:
            text += f" > {right}"
        return _LINE_MARKER.sub(r"`\1`", text)

    def __str__(self) -> str:
        return self.to_text()


Production = Rule[Pattern, Terms]


@dataclass(frozen=True, repr=False)
class ProceduralRule(Rule[Pattern, Terms]):
    """A production ``pattern : {before} guard {after} -> successor : weight_expression``.

    `before` runs whenever the pattern matches, and `after` only if the rule fires.
    """

    before: Statements = ()
    after: Statements = ()
    weight_expression: Expression | None = None  # with one, `weight` is 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_expression and self.weight != 1:  # a mutation of the weight scales it
            scaled = None
            if self.weight is not None:
                scaled = make_call("*", Number(self.weight), self.weight_expression)
            object.__setattr__(self, "weight_expression", scaled)
            object.__setattr__(self, "weight", None if scaled is None else 1.0)

    def get_weight_expression(self) -> Expression:
        """Return the weight of a weighted rule, as an expression."""
        return self.weight_expression or Number(self.weight or 0.0)

    def list_local_names(self, global_names: Collection[str]) -> list[str]:
        """Return the formal parameters, and then the other local variables."""
        assigned = collect_assigned_names(self.before + self.after)
        local_names = (name for name in assigned if name not in global_names)
        return [*dict.fromkeys([*self.condition.variables, *local_names])]

    def to_rule_text(self) -> RuleText:
        text = super().to_rule_text()
        parts = [format_block(self.before), text.guard or "*"] if self.before else [text.guard]
        if self.after:
            parts.append(format_block(self.after))
        weight = str(self.weight_expression or text.weight)
        return text._replace(guard=" ".join(parts).strip(), weight=weight)


def as_procedural(rule: Production) -> ProceduralRule:
    """Return `rule` as a `ProceduralRule`, which may have no statements."""
    if isinstance(rule, ProceduralRule):
        return rule
    return ProceduralRule(rule.condition, rule.result, rule.weight, rule.guard, line=rule.line)


def format_production(rule: Production, names: ModuleNames = ()) -> RuleText:
    """Format `rule`. With declared `names`, spaces keep adjacent symbols from spelling one."""
    text = rule.to_rule_text()
    if not names:
        return text
    return text._replace(condition=rule.condition.to_text(" "), result=rule.result.to_text(" "))


def format_symbols(symbols: Iterable[str], names: ModuleNames = ()) -> str:
    """Format a set of symbols so that `parse_symbols` reads it back."""
    return Terms(map(Term, symbols)).to_text(" " if names else "")
