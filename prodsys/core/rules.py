"""Rules and rule sets: immutable, hashable and printable."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from prodsys.core.errors import format_excerpt, prefix_errors
from prodsys.core.expressions import Expression, format_number, parse_expression
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, quote
from prodsys.core.validation import check_real

Condition = TypeVar("Condition")
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Rule(Generic[Condition, Result]):
    """A production rule, written ``condition : guard -> result : weight with name=value``.

    Parameters
    ----------
    condition, result : object
        The left and right sides. Each kind of system chooses their types; ``str`` of each is its
        notation, and plain strings are quoted where necessary.
    weight : float, optional
        A non-negative relative probability.
    guard : Expression, optional
        A predicate that must hold for the rule to match.
    attributes : mapping, optional
        Values that take no part in equality, such as a learned fitness or a color.
    line : int, optional
        The line of the text that the rule was read from, for error messages; 0 if there is none.

    Raises
    ------
    ProdsysError
        If `weight` is negative or not finite.

    Examples
    --------
    >>> print(Rule("F", "FF", weight=0.5, attributes={"color": 1}))
    F -> FF : 0.5 with color=1
    """

    condition: Condition
    result: Result
    weight: float | None = None
    guard: Expression | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict, compare=False)
    line: int = field(default=0, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", _Attributes(self.attributes))
        weight = self.weight
        is_valid_float = type(weight) is float and 0 <= weight < float("inf")  # a fast path
        if weight is not None and not is_valid_float:
            with prefix_errors(f"rule {format_excerpt(f'{self.condition} -> {self.result}')}"):
                object.__setattr__(self, "weight", check_real("a weight", weight, minimum=0))

    @classmethod
    def from_text(cls, text: RuleText, condition: Condition, result: Result) -> Self:
        """Create a rule from its parsed sides and the rest of its text.

        Parameters
        ----------
        text : RuleText
            Supplies the weight, the guard and the attributes.
        condition, result : object
            The parsed sides.

        Returns
        -------
        Rule
            The rule.
        """
        weight = check_real("a weight", parse_number(text.weight), 0) if text.weight else None
        guard = parse_expression(text.guard) if text.guard else None
        return cls(condition, result, weight, guard, text.attributes, line=text.line)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields replaced.

        Parameters
        ----------
        **changes
            New values for any of the constructor's parameters.

        Returns
        -------
        Rule
            The copy.
        """
        return replace(self, **changes)

    def to_rule_text(self) -> RuleText:
        """Convert each part of the rule to text.

        Returns
        -------
        RuleText
            The parts, as a `Document` holds them.
        """
        return RuleText(
            condition=_format_side(self.condition),
            result=_format_side(self.result),
            weight="" if self.weight is None else format_number(self.weight),
            guard="" if self.guard is None else str(self.guard),
            attributes=self.attributes,
            line=self.line,
        )

    def __str__(self) -> str:
        return str(self.to_rule_text())

    def __repr__(self) -> str:
        return f"<Rule {self}>"


def _format_side(side: object) -> str:
    return quote(side) if isinstance(side, str) else str(side)


class _Attributes(Mapping[str, Any]):
    """A read-only mapping that, unlike ``MappingProxyType``, can be copied and pickled."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class RuleSet(tuple[Rule[Condition, Result], ...]):
    """An immutable sequence of rules. Every edit returns a new rule set.

    Parameters
    ----------
    rules : iterable of Rule, optional
        The rules, in order.

    Raises
    ------
    LimitError
        If their number exceeds the ``rules`` limit.
    """

    def __new__(cls, rules: Iterable[Rule[Condition, Result]] = ()) -> Self:
        rule_set = super().__new__(cls, rules)
        check_limit("rules", len(rule_set), "the rule set")
        return rule_set

    def add(self, rule: Rule[Condition, Result], index: int | None = None) -> Self:
        """Insert a rule.

        Parameters
        ----------
        rule : Rule
            The new rule.
        index : int, optional
            Its index; by default it is appended.

        Returns
        -------
        RuleSet
            The edited copy.
        """
        index = len(self) if index is None else index
        return type(self)((*self[:index], rule, *self[index:]))

    def drop(self, index: int) -> Self:
        """Remove a rule.

        Parameters
        ----------
        index : int
            The index of the rule.

        Returns
        -------
        RuleSet
            The edited copy.
        """
        rules = list(self)
        del rules[index]
        return type(self)(rules)

    def put(self, index: int, rule: Rule[Condition, Result]) -> Self:
        """Replace a rule.

        Parameters
        ----------
        index : int
            The index of the rule to replace.
        rule : Rule
            The new rule.

        Returns
        -------
        RuleSet
            The edited copy.
        """
        rules = list(self)
        rules[index] = rule
        return type(self)(rules)

    def swap(self, first: int, second: int) -> Self:
        """Exchange two rules.

        Parameters
        ----------
        first, second : int
            Their indices.

        Returns
        -------
        RuleSet
            The edited copy.
        """
        return self.put(first, self[second]).put(second, self[first])

    def cross(self, mate: "RuleSet[Condition, Result]", cut: int, mate_cut: int) -> Self:
        """Apply one-point crossover with another rule set.

        Parameters
        ----------
        mate : RuleSet
            The other parent.
        cut, mate_cut : int
            The crossover points in this rule set and in `mate`.

        Returns
        -------
        RuleSet
            ``self[:cut]`` followed by ``mate[mate_cut:]``.
        """
        return type(self)((*self[:cut], *mate[mate_cut:]))

    def __str__(self) -> str:
        return "\n".join(map(str, self))
