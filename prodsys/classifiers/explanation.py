"""The rules that decide each prediction of a classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prodsys.classifiers.actions import Linear, get_action
from prodsys.classifiers.conditions import Clauses
from prodsys.classifiers.system import Classifier, ClassifierRule
from prodsys.core.arrays import IntArray
from prodsys.core.rules import Rule
from prodsys.core.selection import get_weight
from prodsys.environments.features import EncodedRows

_BATCH_SIZE = 2048


def find_first_matches(system: Classifier, rows: Any) -> IntArray:
    """Return the index of the first matching rule for each row, or else the rule count."""
    matched = system.matches(rows, gaps=True)
    return np.pad(matched, [(0, 0), (0, 1)], constant_values=True).argmax(axis=1)  # type: ignore[no-any-return]


def find_deciding_rules(system: Classifier, rows: Any) -> Iterator[list[ClassifierRule]]:
    """Yield each row's supporting rules by descending weight, or else ``any -> default``."""
    default: list[ClassifierRule] = [
        Rule(Clauses(), Linear(system.default) if system.is_regression else system.default)
    ]
    if system.decision == "first":
        rules = [*system.rules, *default]
        yield from ([rules[index]] for index in find_first_matches(system, rows))
        return
    order = np.argsort([-get_weight(rule) for rule in system.rules], kind="stable")
    rules = [system.rules[index] for index in order]
    results = np.array([get_action(rule.result) for rule in rules], object)
    has_action = {action: results == action for action in system.actions}
    values = system.inputs.encode(rows, True, system.used_input_names)
    for start in range(0, len(values), _BATCH_SIZE):
        batch = EncodedRows.from_array(values[start : start + _BATCH_SIZE], system.inputs)
        predictions = system.predict(batch).tolist()
        for matched, prediction in zip(system.matches(batch)[:, order], predictions, strict=True):
            is_supporting = matched & has_action.get(prediction, True)
            yield [rules[index] for index in np.flatnonzero(is_supporting)] or default
