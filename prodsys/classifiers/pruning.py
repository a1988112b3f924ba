"""Removal of the training data's values from a model whose rules do not need them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

from prodsys.classifiers.conditions import Clause, Clauses
from prodsys.classifiers.system import Classifier
from prodsys.environments.cells.spelling import compute_category_key
from prodsys.environments.columns import create_unused_input
from prodsys.environments.features import Input, Inputs


def prune_inputs(system: Classifier) -> Classifier:
    """Return a classifier with equal predictions that stores only the values its rules use."""
    conditions = [rule.condition for rule in system.rules if isinstance(rule.condition, Clauses)]
    inputs = compute_pruned_inputs(system.inputs, conditions, system.used_input_names)
    return _replace_inputs(system, inputs)


def compute_pruned_inputs(
    inputs: Inputs, conditions: Iterable[Clauses], other_names: Collection[str] = ()
) -> list[Input]:
    """Return `inputs` with only the values that `conditions` test. `other_names` are used too.

    An unused input keeps only its name and type, so that arrays can still be given by position.
    """
    if inputs.are_bits:
        return [*inputs]
    clauses_by_name = defaultdict(list)
    for clause in chain.from_iterable(conditions):
        clauses_by_name[clause.name].append(clause)
    return [
        _prune_categories(feature, clauses_by_name[feature.name])
        if feature.name in clauses_by_name or feature.name in other_names
        else create_unused_input(feature.name, bool(feature.categories))
        for feature in inputs
    ]


def restore_inputs(system: Classifier, inputs: Inputs) -> Classifier:
    """Invert `prune_inputs`, given the table's `inputs`, so that new rules can use all values."""
    if system.inputs.are_bits or system.inputs.positions != inputs.positions:
        return system
    restored = []
    for feature, original in zip(system.inputs, inputs, strict=True):
        if feature.name in system.used_input_names:
            is_pruned = feature.is_open and set(feature.categories) < set(original.categories)
        else:
            is_pruned = feature == create_unused_input(feature.name, bool(original.categories))
        restored.append(original if is_pruned else feature)
    return _replace_inputs(system, restored)


def _replace_inputs(system: Classifier, inputs: list[Input]) -> Classifier:
    if tuple(inputs) == system.inputs:
        return system
    return Classifier(
        system.rules,
        inputs,
        system.actions,
        decision=system.decision,
        default=system.default,
        memory=system.memory,
        style=system.style,
    )


def _prune_categories(feature: Input, clauses: list[Clause]) -> Input:
    """An undeclared category is encoded as missing, so drop only those that match like missing."""
    if any(clause.missing or clause.categories is None for clause in clauses):
        return feature
    tested = {category for clause in clauses for category in clause.categories or ()}
    tested_keys = set(map(compute_category_key, tested))  # keep what could be confused with them
    kept = tuple(c for c in feature.categories if compute_category_key(c) in tested_keys)
    if not kept or len(kept) == len(feature.categories):
        return feature
    return replace(feature, categories=kept, gaps=True, is_open=True)
