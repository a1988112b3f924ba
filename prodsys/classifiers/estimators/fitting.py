"""The fit of a classifier to a table, shared by the estimators and the command."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from prodsys.classifiers.actions import Linear
from prodsys.classifiers.decision_lists.binning import MAX_THRESHOLDS, BinnedTable
from prodsys.classifiers.estimators.discovery import RuleDiscoverer
from prodsys.classifiers.estimators.distillation import DistilledList, distill_selection
from prodsys.classifiers.estimators.model_selection import (
    MIN_VALIDATED_ROWS,
    Selection,
    select_ensemble,
)
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.classifiers.explanation import find_first_matches
from prodsys.classifiers.pruning import compute_pruned_inputs, prune_inputs
from prodsys.classifiers.system import Classifier, ClassifierRule
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.executors import limit_threads
from prodsys.core.interrupts import catch_interrupt
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.core.rules import Rule
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.features import EncodedRows, Inputs
from prodsys.environments.supervised import Table

MAX_CLASSES = 1000
DEFAULT_MAX_RULES = 150

_MAX_LIST_LENGTH = 10_000  # the upper bound of `max_rules`
_MAX_LABEL_MAGNITUDE = 1e150  # so that the variance does not overflow
_TRUTH_TABLE_WEIGHT = 100.0  # of each row, so that one error costs more than any rule
_BASE_THRESHOLD_COUNT = 200  # for each numeric column of a vote
_ROWS_PER_THRESHOLD = 200  # for further ones


class FittedRules(NamedTuple):
    """A fitted classifier, and what the estimators report besides."""

    system: Classifier
    importances: FloatArray  # for each input
    class_probabilities: FloatArray | None = None  # of a list: for each rule, then the default


def fit_rules(
    table: Table,
    seed: int | None = None,
    *,
    weights: FloatArray | None = None,
    compact: bool = False,
    max_rules: int | None = None,
    population: int | None = None,
    trials: int | None = None,
    interrupted: threading.Event | None = None,
) -> FittedRules:
    """Fit rules to a table, as the estimators and ``prodsys learn`` do.

    Parameters
    ----------
    table : Table
        The training rows, with classes or numbers as labels.
    seed : int, optional
        The random seed.
    weights : ndarray of shape (row_count,), optional
        A positive weight for each row.
    compact : bool, default False
        Whether to return a short decision list instead of a weighted vote.
    max_rules : int, optional
        The maximum length of the list, by default 150. Giving it implies `compact`.
    population, trials : int, optional
        For each run of rule discovery, the maximum number of rules from covering and from
        boosting, and the number of rows that are presented for covering.
    interrupted : threading.Event, optional
        If given, Ctrl-C sets this event, and the result is the vote of the rules found so far.

    Returns
    -------
    FittedRules
        A named tuple with the `Classifier` as `system`, and the inputs' `importances`.

    Raises
    ------
    ProdsysError
        If an argument is invalid, or there are more than 1,000 classes.
    """
    if not isinstance(table, Table):
        raise ProdsysError(f"table must be a Table, got {type(table).__name__}")
    if not isinstance(compact, bool | np.bool_):
        raise ProdsysError(f"compact must be True or False, not {compact!r}")
    compact = compact or max_rules is not None
    max_rules = DEFAULT_MAX_RULES if max_rules is None else max_rules
    max_rules = check_integer("max_rules", max_rules, 1, _MAX_LIST_LENGTH)
    if population is not None:
        population = check_integer("population", population, 2)
        check_limit("rules", population, "the population")
    trials = None if trials is None else check_integer("trials", trials, 1)
    if len(table.actions) > MAX_CLASSES:
        raise ProdsysError(
            f"there are {len(table.actions):,} classes; the limit is {MAX_CLASSES:,}"
        )
    indices, weights = _merge_small_table(table, weights)
    data = _create_training_set(table, indices, weights)
    scaler = _LabelScaler(data)
    if data.is_regression:
        data = data._replace(labels=(data.labels - scaler.mean) / scaler.deviation)
    elif data.is_truth_table:  # it has no unseen row to generalize to, so it is fitted exactly
        data = data._replace(weights=np.full(len(indices), _TRUTH_TABLE_WEIGHT))

    rng = create_generator(resolve_seed(seed))
    discoverer = RuleDiscoverer(rng, population, trials, interrupted)
    with limit_threads(1):
        selection = select_ensemble(data, discoverer, rng)
        if compact and not discoverer.is_interrupted:
            with catch_interrupt(interrupted):
                binned = _bin_finely(table, indices, selection.data.table.inputs)
                distilled = distill_selection(selection, binned, max_rules, rng)
                return _create_list(table, distilled, binned, scaler, data.is_regression)
        return _create_vote(table, selection, scaler)


def _create_training_set(table: Table, indices: IntArray, weights: FloatArray) -> TrainingSet:
    threshold_count = _BASE_THRESHOLD_COUNT + len(indices) // _ROWS_PER_THRESHOLD
    binned = BinnedTable(table.inputs, table.rows[indices], min(threshold_count, MAX_THRESHOLDS))
    return TrainingSet(binned, table.labels[indices], weights, len(table.actions))


def _bin_finely(table: Table, indices: IntArray, inputs: Inputs) -> BinnedTable:
    """Return the rows at `indices` and the columns of `inputs`, with all thresholds for a list."""
    columns = np.array([table.inputs.positions[feature.name] for feature in inputs])
    return BinnedTable(inputs, table.rows[np.ix_(indices, columns)], MAX_THRESHOLDS)


def _merge_small_table(table: Table, weights: FloatArray | None) -> tuple[IntArray, FloatArray]:
    """Return the indices of the training rows, and their weights with a mean of 1.

    If there are too few distinct rows to validate on, duplicates are merged instead, and a weight
    counts as that many repetitions.
    """
    weights = np.ones(len(table.rows)) if weights is None else np.asarray(weights, float)
    if weights.shape != (len(table.rows),) or not np.all((weights > 0) & (weights < np.inf)):
        raise ProdsysError(f"weights must be {len(table.rows):,} positive finite numbers")

    # Group the equal rows, but stop as soon as there are enough distinct ones.
    indices: dict[tuple[bytes, float], list[int]] = {}
    for index, (row, label) in enumerate(zip(table.rows, table.labels, strict=True)):
        indices.setdefault((row.tobytes(), label), []).append(index)
        if len(indices) == MIN_VALIDATED_ROWS:
            return np.arange(len(weights)), weights / weights.mean()

    groups = [indices[key] for key in sorted(indices)]
    # Weights with a mean below 1, such as fractions that sum to 1, are scaled up to that mean.
    # As repetitions they would be so few that the penalties remove every rule.
    totals = np.array([weights[group].sum() for group in groups]) / min(weights.mean(), 1)
    return np.array([group[0] for group in groups]), totals


class _LabelScaler:
    """The weighted mean and standard deviation of numeric labels."""

    def __init__(self, data: TrainingSet) -> None:
        check_real("the largest label", abs(data.labels).max(), maximum=_MAX_LABEL_MAGNITUDE)
        self.mean = float(np.average(data.labels, weights=data.weights))
        variance = np.average((data.labels - self.mean) ** 2, weights=data.weights)
        self.deviation = math.sqrt(variance) if np.ptp(data.labels) and variance else 1.0

    def create_result(self, standardized: float) -> Linear:
        """Return the constant for a standardized label, to a thousandth of the deviation."""
        label = float(self.mean + self.deviation * standardized)
        digit_count = 3 - math.floor(math.log10(self.deviation))
        return Linear(round(label, digit_count) + 0.0)  # adding 0 converts -0 to 0


def _create_vote(table: Table, selection: Selection, scaler: _LabelScaler) -> FittedRules:
    """Return the ensemble as a classifier, with its rules by descending rounded weight."""
    ensemble, data = selection.ensemble, selection.data
    if data.is_regression:
        weights = np.array([float(f"{weight:.3g}") for weight in ensemble.weights])
    else:
        weights = ensemble.weights.round(3)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    ensemble = ensemble._replace(weights=weights).select_rules(order)

    # A rule's effect is its weight times its coverage and, in regression, times its |value|.
    effects = ensemble.weights * ensemble.sum_over_matches(data.weights)
    results: list[Any]
    if data.is_regression:
        assert ensemble.values is not None
        results = [*map(scaler.create_result, ensemble.values.tolist())]
        effects *= abs(ensemble.values)
    else:
        results = [table.actions[choice] for choice in ensemble.rules.choices.tolist()]
    conditions = ensemble.rules.to_conditions(data.table)
    rules: list[Any] = [*map(Rule, conditions, results, ensemble.weights.tolist())]
    system = Classifier(rules, compute_pruned_inputs(table.inputs, conditions), table.actions)
    return FittedRules(system, _compute_importances(rules, effects, table.inputs))


def _create_list(
    table: Table,
    distilled: DistilledList,
    binned: BinnedTable,
    scaler: _LabelScaler,
    is_regression: bool,
) -> FittedRules:
    """Return the list as a classifier, with each rule's training row count and correct count."""
    conditions = [*map(binned.to_clauses, distilled.bin_masks)]
    conditions_only: list[Any] = [Rule(condition, 0) for condition in conditions[:-1]]
    rows = EncodedRows.from_array(table.rows, table.inputs)
    first_matches = find_first_matches(Classifier(conditions_only, table.inputs, 1), rows)
    results: list[Any]
    if is_regression:
        results = [*map(scaler.create_result, distilled.outputs[:, 0])]
        default = results[-1].constant
    else:
        results = [table.actions[choice] for choice in distilled.outputs.argmax(axis=1)]
        default = results[-1]
    rules: list[ClassifierRule] = []
    for index, output in enumerate(distilled.outputs):
        labels = table.labels[first_matches == index]
        attributes: dict[str, Any] = {"rows": len(labels)}
        if not is_regression:
            attributes["right"] = int(np.count_nonzero(labels == output.argmax()))
        rules.append(Rule(conditions[index], results[index], attributes=attributes))
    system = Classifier(rules[:-1], table.inputs, table.actions, decision="first", default=default)

    # A rule's effect is its coverage times the distance of its output from the default rule's.
    effects = distilled.sizes * abs(distilled.outputs - distilled.outputs[-1]).sum(axis=1)
    importances = _compute_importances(rules, effects, table.inputs)
    class_probabilities = None if is_regression else distilled.outputs
    return FittedRules(prune_inputs(system), importances, class_probabilities)


def _compute_importances(rules: list[Any], effects: FloatArray, inputs: Inputs) -> FloatArray:
    """Divide each rule's effect equally among its columns, and normalize the totals to sum 1."""
    totals = [0.0] * len(inputs)
    for rule, effect in zip(rules, effects.tolist(), strict=True):
        for clause in rule.condition:
            totals[inputs.positions[clause.name]] += effect / len(rule.condition)
    return np.array(np.divide(totals, sum(totals) or 1))
