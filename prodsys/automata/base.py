"""The base class of the automata."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import parse_expression
from prodsys.core.expressions.evaluator import check_expression
from prodsys.core.notation import RuleText
from prodsys.core.rules import Condition, Result, Rule, RuleSet
from prodsys.core.settings import Settings
from prodsys.core.systems import State, System


class Automaton(System[State, Condition, Result]):
    """A system with declared settings, which runs for a fixed number of steps.

    A subclass caches the compiled form of its rules in a property named ``_compiled``.
    """

    halts = False
    settings_class: ClassVar[type[Settings]]
    allows_guard: ClassVar[bool] = False  # on `n`, the number of active inputs
    allows_weight: ClassVar[bool] = False
    settings: Settings

    def parse_rules(
        self, rules: Iterable[Rule[Condition, Result] | RuleText | str]
    ) -> RuleSet[Condition, Result]:
        if not isinstance(rules, Iterable):
            raise ProdsysError(f"rules must be a list or a string, not {format_excerpt(rules)}")
        if not isinstance(rules, str):  # kernels do not check bounds, so Rule objects are reparsed
            rules = [rule.to_rule_text() if isinstance(rule, Rule) else rule for rule in rules]
        return super().parse_rules(rules)

    def parse_rule(self, text: RuleText) -> Rule[Condition, Result]:
        if text.weight and not self.allows_weight:
            raise ProdsysError(f"a rule of kind {self.kind} takes no weight")
        if text.guard and not self.allows_guard:
            raise ProdsysError(f"a rule of kind {self.kind} takes no guard")
        if text.guard:
            check_expression(parse_expression(text.guard), ["n"])
        return Rule.from_text(text, *self._parse_sides(text.condition, text.result))

    @abstractmethod
    def _parse_sides(self, condition: str, result: str) -> tuple[Condition, Result]:
        """Parse and validate the two sides of a rule."""

    @classmethod
    def from_document(cls, document: Document) -> Self:
        options = cls.settings_class.take_options(document) | cls._take_arguments(document)
        return cls(document.take_rules(), **options)

    @classmethod
    def _take_arguments(cls, document: Document) -> dict[str, Any]:
        """Take the constructor arguments other than the rules and the settings."""
        return {"start": document.take("start", str, "")}

    def to_document(self) -> Document:
        return Document(self.settings.to_dict(), [rule.to_rule_text() for rule in self.rules])

    def with_rules(self, rules: Iterable[Rule[Condition, Result] | str]) -> Self:
        system = super().with_rules(rules)
        vars(system).pop("_compiled", None)
        return system


def split_items(items: Any) -> list[Any]:
    """Split a string at commas and whitespace; list an iterable; wrap anything else in a list."""
    if isinstance(items, str):
        return items.replace(",", " ").split()
    return list(items) if isinstance(items, Iterable) else [items]


def parse_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Validate identifiers, given as an iterable or as a string for `split_items`."""
    for name in (items := split_items(names)):
        if not (isinstance(name, str) and name.isidentifier()):
            raise ProdsysError(
                f"a name must consist of letters, digits and _, not {format_excerpt(name)}"
            )
    return tuple(items)
