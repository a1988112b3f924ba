"""The search that edits a flame's rules with the operators of `Flame.mutate` and `crossover`."""

from collections.abc import Iterable
from typing import Any

from numpy.random import Generator

from prodsys.core.rules import Rule
from prodsys.evolution.rule_search import RuleSearch
from prodsys.evolution.search import AnySystem
from prodsys.ifs.flames.random_xforms import cross_xforms


class FlameRuleSearch(RuleSearch):
    """A rule search whose target replaces the breeding filter. The camera and the palette stay."""

    def mate(self, genome: AnySystem, other: AnySystem, rng: Generator) -> AnySystem:
        indices = self.get_mutable_indices(genome.rules)
        donors = [other.rules[index].result for index in self.get_mutable_indices(other.rules)]
        parents = [rule.result for rule in genome.rules]
        if indices and donors and "rules" not in self.problem.frozen_settings:
            children = cross_xforms(parents, indices, donors, rng)
            if children != parents:
                pairs = zip(genome.rules, children, strict=True)
                return self.replace_rules(genome, [rule.replace(result=new) for rule, new in pairs])
        return self.mutate(genome, rng)

    def replace_rules(self, system: AnySystem, rules: Iterable[Rule[Any, Any]]) -> AnySystem:
        """Keep frozen rules at their indices, on which default colors and ``next`` depend."""
        ordered = list(rules)
        frozen_rules = self.problem.get_frozen_rules().items()
        present = [(index, rule) for index, rule in frozen_rules if rule in ordered]
        for _, rule in present:
            ordered.remove(rule)
        for index, rule in present:
            ordered.insert(index, rule)
        return super().replace_rules(system, ordered)
