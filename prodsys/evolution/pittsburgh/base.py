"""What all searches for a classifier share."""

from typing import Any

from prodsys.classifiers.pruning import prune_inputs
from prodsys.environments.supervised import Table
from prodsys.evolution.individuals import Genome
from prodsys.evolution.rule_search import RuleSearch
from prodsys.evolution.search import AnySystem, Search


class ClassifierSearch(Search[Genome]):
    """A search toward a `Behaviour`. A result for a table stores only the values it uses."""

    def to_result(self, genome: Genome) -> AnySystem:
        system: Any = self.to_system(genome)
        target: Any = self.problem.target
        return prune_inputs(system) if isinstance(target.task, Table) else system


class ClassifierRuleSearch(ClassifierSearch[AnySystem], RuleSearch):
    """The generic search, for a classifier that is not a decision list over finite cases."""
