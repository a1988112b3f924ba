"""Rules partitioned into organizations, each with a private message."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from prodsys.classifiers.holland.messages import MessageRule, Messages
from prodsys.classifiers.holland.system import MessageSystem, compute_message
from prodsys.core.documents import Document
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.notation import RuleText, format_value, parse_numbers
from prodsys.core.randomness import StepRng
from prodsys.core.selection import Match, by_auction, get_weight
from prodsys.core.systems import System
from prodsys.core.validation import check_integer, check_real

if TYPE_CHECKING:
    from prodsys.classifiers.holland.organizations.message_list import OrganizationMessageList

MAX_ORGANIZATIONS = 10_000
INITIAL_REPUTATION = 0.5


class OrganizationSystem(MessageSystem):
    """The rule system that `OCS` learns.

    A rule joins an organization by ``with organization=N``, and otherwise forms its own. In each
    organization the satisfied rule with the highest weight posts. Among those that post an action,
    the organization with the highest of `reputations` acts. A state is the shared message followed
    by each organization's private message, with "" for none.
    """

    kind = "organizations"

    def __init__(
        self,
        rules: Iterable[MessageRule | RuleText | str] = (),
        start: Any = (),
        steps: int = 1,
        *,
        reputations: Iterable[float] = (),
        inputs: int | None = None,
        actions: Any = None,
        learner: Document | None = None,
    ) -> None:
        super().__init__(rules, start, steps, inputs=inputs, actions=actions, learner=learner)
        self.reputations = tuple(check_real("standing", value) for value in reputations)
        self.memberships = _assign_organizations(self.rules)

    @property
    def _list_capacity(self) -> int:
        return max(len(self.rules), max(self.memberships, default=0) + 1)

    def match(self, state: Messages, chance: StepRng) -> Iterable[Match]:
        for rule, organization in zip(self.rules, self.memberships, strict=True):
            visible = tuple(filter(None, state[:1] + state[1 + organization :][:1]))
            if message := compute_message(rule, visible):
                yield Match(rule, organization, message, get_weight(rule))

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        return by_auction(1)(matches, chance)

    def apply(self, state: Messages, fired: Sequence[Match], chance: StepRng) -> Messages:
        messages = {match.where: match.bindings for match in fired}
        return ("", *(messages.get(index, "") for index in range(self._list_capacity)))

    def advance(self, steps: int, state: Messages, seed: int) -> Messages:
        return System.advance(self, steps, state, seed)

    def _create_message_list(self) -> "OrganizationMessageList":
        from prodsys.classifiers.holland.organizations.message_list import OrganizationMessageList

        capacity = self._list_capacity
        reputations = [*self.reputations, *[INITIAL_REPUTATION] * capacity][:capacity]
        return OrganizationMessageList(self._create_rule_table(), self.memberships, reputations)

    @classmethod
    def _take_options(cls, document: Document) -> dict[str, Any]:
        return {"reputations": document.take("standing", parse_numbers, ())}

    def _get_stored_options(self) -> dict[str, Any]:
        return {"standing": self.reputations or None}

    def facts(self) -> dict[str, object]:
        return super().facts() | {"organizations": len(set(self.memberships))}

    def with_rules(self, rules: Iterable[MessageRule | str]) -> Self:
        system = super().with_rules(rules)
        system.memberships = _assign_organizations(system.rules)
        return system


def _assign_organizations(rules: Sequence[MessageRule]) -> list[int]:
    """Return each rule's organization index; a rule that names none gets the lowest unused one."""
    check_integer("the number of rules", len(rules), 0, MAX_ORGANIZATIONS)
    explicit = {}
    for index, rule in enumerate(rules):
        if (value := rule.attributes.get("organization")) is not None:
            number = parse_number(format_value(value))
            explicit[index] = check_integer("organization", number, 0, MAX_ORGANIZATIONS)
    unused = itertools.filterfalse(set(explicit.values()).__contains__, itertools.count())
    return [explicit[index] if index in explicit else next(unused) for index in range(len(rules))]
