"""Systems as flat gene sequences, which DEAP's stock crossovers and mutations can edit.

The encodings are closed under those operators: any selection of genes, in any order, decodes.

- IFS: real numbers; for each map, its coefficients and then its weight.
- L-system: a `SuccessorGene` for each module or whole branch of a successor, so brackets stay
  balanced and parameters stay with the rule that binds them.
- Any other kind: its rules.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.rules import Rule

AnyRule = Rule[Any, Any]

_MIN_GENE_COUNT = 2  # cxOnePoint and mutShuffleIndexes raise on shorter sequences
_DEPTH_CHANGES = {"[": 1, "]": -1}


class SuccessorGene(NamedTuple):
    """A module or a bracketed branch, with the rule to whose successor it belongs."""

    rule_key: Hashable  # equal for corresponding rules of different L-systems
    rule: AnyRule
    modules: tuple[Any, ...]


def encode_genes(system: Any, frozen_rules: Mapping[int, AnyRule]) -> list[Any]:
    """Return the genes of the rules that are not frozen, padded with None to a length of two."""
    indices = [i for i, rule in enumerate(system.rules) if rule not in frozen_rules.values()]
    genes = [system.rules[index] for index in indices]
    if system.kind == "ifs":
        weights = [rule.weight for rule in system.rules]
        table = np.column_stack([system.maps, system.weights if None in weights else weights])
        return list(table[indices].ravel().tolist())
    if system.kind == "lsystem":
        genes = list(_split_successors(genes))
    return genes + [None] * (_MIN_GENE_COUNT - len(genes))


def decode_genes(genes: Sequence[Any], parent: Any, frozen_rules: Mapping[int, AnyRule]) -> Any:
    """Return the system `parent` with the rules that `genes` encode, and the frozen rules."""
    rules = [gene for gene in genes if gene is not None]
    if parent.kind == "ifs":
        rules = _decode_maps(rules, parent, frozen_rules)
    elif parent.kind == "lsystem":
        rules = _join_successors(rules)
    for index, rule in frozen_rules.items():
        rules.insert(index, rule)
    return parent.with_rules(rules)


def _split_successors(rules: Sequence[AnyRule]) -> Iterator[SuccessorGene]:
    occurrences: Counter[Hashable] = Counter()
    for rule in rules:
        head = (rule.condition, rule.guard, str(rule.attributes))
        occurrences[head] += 1
        depths = accumulate(_DEPTH_CHANGES.get(module.symbol, 0) for module in rule.result)
        cuts = [end for end, depth in enumerate(depths, 1) if not depth and end < len(rule.result)]
        for start, end in pairwise([0, *cuts, len(rule.result)]):
            yield SuccessorGene((head, occurrences[head]), rule, tuple(rule.result[start:end]))


def _join_successors(genes: Sequence[SuccessorGene]) -> list[AnyRule]:
    successors: dict[Hashable, tuple[AnyRule, list[Any]]] = {}
    for gene in genes:
        successors.setdefault(gene.rule_key, (gene.rule, []))[1].extend(gene.modules)
    return [
        rule.replace(result=type(rule.result)(successor)) for rule, successor in successors.values()
    ]


def _decode_maps(
    genes: Sequence[float], parent: Any, frozen_rules: Mapping[int, AnyRule]
) -> list[AnyRule]:
    """Decode whole rows; each map keeps the attributes, such as colour, of the parent's."""
    row_length = parent.maps.shape[1] + 1
    table = np.reshape(genes[: len(genes) - len(genes) % row_length], (-1, row_length))
    templates = [rule for rule in parent.rules if rule not in frozen_rules.values()]
    if not len(table) or not templates:
        return []
    rules = []
    for index, rule in enumerate(type(parent)(table[:, :-1]).rules):
        template = templates[index % len(templates)]
        weight = None if template.weight is None else abs(float(table[index, -1]))
        rules.append(template.replace(result=rule.result, weight=weight))
    return rules
