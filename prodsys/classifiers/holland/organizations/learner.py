"""The learner that partitions given rules into organizations."""

import numpy as np

from prodsys.classifiers.holland.agent import MessageAgent, check_population_size
from prodsys.classifiers.holland.messages import MessageRule
from prodsys.classifiers.holland.organizations.engine import OrganizationEngine
from prodsys.classifiers.holland.organizations.system import INITIAL_REPUTATION, OrganizationSystem
from prodsys.classifiers.holland.settings import OrganizationSettings
from prodsys.classifiers.serialization import StoredFields, get_stored_fields
from prodsys.classifiers.settings import Task
from prodsys.core.errors import ProdsysError


class OCS(MessageAgent[OrganizationEngine]):
    """An organizational classifier system, after Wilcox (1995).

    It partitions a fixed rule set into organizations, which grow and shrink by reputation.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        The rules, as `MessageSystem` takes them. ``with organization=N`` sets a rule's initial
        organization.
    seed : int, optional
        The seed of the learner and of its training episodes.

    Raises
    ------
    ProdsysError
        If a setting is unknown or invalid.
    """

    name = "ocs"
    system_kind = OrganizationSystem.kind
    settings_class = OrganizationSettings

    def _create_engine(self, task: Task) -> OrganizationEngine:
        system = OrganizationSystem(
            self._initial_rules, inputs=len(task.inputs), actions=task.actions
        )
        if not system.rules:
            raise ProdsysError("OCS creates no rules, so it needs initial ones: OCS(rules)")
        check_population_size(len(system.rules), system.message_length)
        memberships = system.memberships
        if max(memberships) >= len(memberships):  # a saved model has one organization per rule
            memberships = np.unique(memberships, return_inverse=True)[1].tolist()
        system = system.with_rules(map(_set_organization, system.rules, memberships))
        return OrganizationEngine(system._create_message_list(), self._resolve_settings(task))

    def _get_stored_fields(self) -> StoredFields:
        memberships = get_stored_fields(self.engine.message_list, ["memberships"])
        return super()._get_stored_fields() | memberships

    def _create_system(self) -> OrganizationSystem:
        memberships, reputations = self.engine.get_accepted_structure()
        rules = map(self.engine.rules.export_rule, range(self.size))
        return OrganizationSystem(
            map(_set_organization, rules, memberships),
            reputations=reputations,
            inputs=len(self.task.inputs),
            actions=self.task.actions,
            learner=self._create_learner_section(),
        )


def _set_organization(rule: MessageRule, organization: int) -> MessageRule:
    reputation = INITIAL_REPUTATION if rule.weight is None else rule.weight
    return rule.replace(weight=reputation, attributes={"organization": organization})
