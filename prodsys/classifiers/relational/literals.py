"""Literals and their conjunctions: the syntax of relational rules.

>>> print(Conjunction.parse("clear(X) and not on(X,Y)"))
clear(X) & !on(X, Y)
"""

import re
from dataclasses import dataclass
from typing import Self

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.predicates import parse_fact


@dataclass(frozen=True, slots=True)
class Literal:
    """A relation applied to distinct variables, possibly negated."""

    relation: str
    variables: tuple[str, ...]
    negated: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse text such as ``!on(X, Y)``."""
        negation = re.match(r"\s*(?:!|not\s)", text, re.IGNORECASE)
        relation, variables = parse_fact(text[negation.end() if negation else 0 :])
        if not all(name[0].isupper() for name in variables) or len({*variables}) < len(variables):
            raise ProdsysError(
                f"the arguments of {format_excerpt(text.strip())} must be distinct variables, "
                "such as X, Y"
            )
        return cls(relation, variables, bool(negation))

    def __str__(self) -> str:
        return f"{'!' * self.negated}{self.relation}({', '.join(self.variables)})"


class Conjunction(tuple[Literal, ...]):
    """Literals that must all be true. The empty conjunction is written ``any``."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse literals separated by ``&``, ``&&``, ``and`` or commas."""
        if text.lower() in ("any", "else"):
            return cls()
        return cls(map(Literal.parse, re.split(r"(?<=\))\s*(?:&&?|,|(?i:and)\s)", text)))

    def __str__(self) -> str:
        return " & ".join(map(str, self)) or "any"
