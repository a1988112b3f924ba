"""Distillation of a rule ensemble into a short decision list."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.conditions import Clauses
from prodsys.classifiers.decision_lists.binning import BinMask, BinnedTable
from prodsys.classifiers.decision_lists.optimizer import CandidateRules, DecisionListOptimizer
from prodsys.classifiers.estimators.calibration import fit_scale
from prodsys.classifiers.estimators.ensemble import RuleEnsemble, compute_probabilities
from prodsys.classifiers.estimators.model_selection import FittedFold, Selection
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, FloatArray, IntArray

_MAX_REAL_ROWS = 25_000
_MAX_SYNTHETIC_ROWS = 5000
_MAX_FOLD_SYNTHETIC_ROWS = 1200  # for a list that serves only for calibration
_SYNTHETIC_ROWS_PER_REAL_ROW = 10
_MIXING_FRACTION = 0.2  # of a synthetic row's cells, taken from a second row
_CANDIDATE_COUNT = 1500
_LEVEL_COUNT = 24  # evenly spaced output values, and as many at quantiles
_SYNTHETIC_WEIGHT = 0.7  # the maximum fraction of the total
_CALIBRATION_ROW_COUNT = 120  # outside the largest class; each fold costs one more distillation
_SHARPENING = 4.0  # a factor on the votes
_RULE_PENALTY = 0.7  # in rows, before scaling by noise and class count
_PREDICATE_PENALTY = 0.65
_NOISE_ERROR_COUNT = 150  # expected errors at which the squared penalties double
_PSEUDOCOUNT = 0.1  # rows added to each rule's class totals, divided equally
_MAX_RANK_DISTANCE = 20  # between the labels of two similar rows


class DistilledList(NamedTuple):
    """A decision list as parallel arrays. Its last condition is empty."""

    bin_masks: list[BinMask]
    outputs: FloatArray  # for each rule, the class probabilities, or the mean label as one column
    sizes: FloatArray  # the total weight of the training rows that each rule decides


class _Objective(NamedTuple):
    targets: FloatArray  # shape (class_count or 1, row_count)
    costs: FloatArray  # shape (choice_count, row_count)
    rule_penalty: float
    predicate_penalty: float


class _Mixture(NamedTuple):
    """Real rows followed by synthetic ones, each of which mixes the cells of two real rows."""

    first_parents: IntArray  # a real row is its own parent
    second_parents: IntArray
    is_from_second: BoolArray  # shape (column_count, row_count)
    weights: FloatArray

    def mix_rows(self, table: BinnedTable) -> BinnedTable:
        """Return the table of the mixture, given the table of the parents."""
        first = table.codes.take(self.first_parents, axis=1)
        second = table.codes.take(self.second_parents, axis=1)
        return table.with_codes(np.where(self.is_from_second, second, first))


def distill_selection(
    selection: Selection, table: BinnedTable, max_rules: int, rng: Generator
) -> DistilledList:
    """Return a calibrated list of at most `max_rules` rules and a default.

    `table` has the rows and columns of ``selection.data``, in the finer bins that the list uses.
    The list also learns from synthetic rows that the ensemble labels, which locate the decision
    boundaries between the real rows.
    """
    distiller = _Distiller(selection.data, table, max_rules, rng)
    all_rows = np.arange(len(selection.data.labels))
    distilled = distiller.distill_ensemble(selection.ensemble, all_rows, _MAX_SYNTHETIC_ROWS)
    # A table with a single fold is large enough for the probabilities to be accurate as they are.
    if selection.data.class_count and len(selection.folds) > 1 and len(distilled.bin_masks) > 1:
        return distiller.calibrate_list(distilled, selection.folds)
    return distilled


class _Distiller(NamedTuple):
    data: TrainingSet
    table: BinnedTable
    max_rules: int
    rng: Generator

    def distill_ensemble(
        self, ensemble: RuleEnsemble, rows: IntArray, max_synthetic_count: int
    ) -> DistilledList:
        """Return the list that imitates `ensemble` on the training `rows` and mixtures of them."""
        data, rows = self.data, self.rng.permutation(rows)[:_MAX_REAL_ROWS]
        real, mixture = (
            data.select_rows(rows),
            _create_mixture(data, rows, max_synthetic_count, self.rng),
        )
        weights = mixture.weights

        # Compute the votes on the synthetic rows, and from them the cost of each output.
        is_default = np.arange(len(ensemble.weights)) < max(data.class_count, 1)
        ensemble = ensemble.select_rules(is_default | (ensemble.weights > 0))
        coverage = ensemble.rules.compute_coverage(mixture.mix_rows(data.table))
        ensemble = ensemble._replace(coverage=coverage)
        synthetic_votes = ensemble.compute_votes(len(weights))[:, len(rows) :]
        if data.class_count:
            objective = _create_class_objective(real.labels, synthetic_votes)
        else:
            objective = _create_numeric_objective(real.labels, synthetic_votes[0])

        optimizer = DecisionListOptimizer(
            mixture.mix_rows(self.table),
            objective.costs * weights,
            objective.rule_penalty,
            objective.predicate_penalty,
        )
        if ensemble.rules.count_predicates().any():
            candidates = self._select_candidates(ensemble, weights, optimizer.costs)
            optimizer.grow_list(candidates, self.max_rules)
        return _summarize_list(optimizer, objective.targets, weights, real)

    def _select_candidates(
        self, ensemble: RuleEnsemble, weights: FloatArray, costs: FloatArray
    ) -> CandidateRules:
        """Return the rules with the largest product of weight and coverage."""
        effects = ensemble.weights * ensemble.sum_over_matches(weights)
        best = ensemble.select_rules(np.argsort(-effects, kind="stable")[:_CANDIDATE_COUNT])
        rules, choices = best.rules, best.rules.choices
        if not self.data.class_count:  # the output level with the lowest cost on the rule's rows
            choices = np.argmin([*map(best.sum_over_matches, costs)], axis=0)

        @functools.cache
        def create_condition(rule: int) -> Clauses:
            return self.data.table.to_clauses(rules.to_bin_mask(rule, self.data.table))

        return CandidateRules(
            choices,
            best.coverage,
            rules.count_predicates(),
            lambda rule: self.table.to_bin_mask(create_condition(rule)),
        )

    def calibrate_list(self, distilled: DistilledList, folds: list[FittedFold]) -> DistilledList:
        """Shrink the class probabilities toward the priors, as far as the folds' lists need it."""
        # Distill one fold after another, and predict its validation rows, until there are enough.
        data, baseline = self.data, self.data.compute_baseline()
        indices: list[int] = []
        outputs, distiller = [], self._replace(table=data.table)  # the coarser bins are faster
        for is_validation, ensemble in folds:
            training_rows = np.flatnonzero(~is_validation)
            fold_list = distiller.distill_ensemble(
                ensemble, training_rows, _MAX_FOLD_SYNTHETIC_ROWS
            )
            codes = data.table.codes[:, is_validation]
            matches = [np.take_along_axis(mask, codes, 1).all(0) for mask in fold_list.bin_masks]
            outputs.append(fold_list.outputs[np.argmax(matches, axis=0)])
            indices.extend(np.flatnonzero(is_validation))
            if np.sum(data.labels[indices] != baseline.argmax()) >= _CALIBRATION_ROW_COUNT:
                break

        # Temperature scaling of the log probabilities, which keeps each rule's predicted class.
        validation = data.select_rows(np.array(indices))
        scale = min(fit_scale(np.log(np.vstack(outputs)).T, baseline, validation)[1], 1)
        scaled = compute_probabilities(baseline + scale * (np.log(distilled.outputs) - baseline))
        return distilled._replace(outputs=_normalize_rows(scaled, distilled.outputs.argmax(axis=1)))


def _normalize_rows(totals: FloatArray, choices: IntArray) -> FloatArray:
    """Return probabilities, raising each row's entry in `choices` until it is the argmax."""
    totals[np.arange(len(totals)), choices] = totals.max(axis=1) * (1 + 1e-6)
    return totals / totals.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _create_class_objective(labels: FloatArray, synthetic_votes: FloatArray) -> _Objective:
    """Return the expected 0-1 loss, with the synthetic rows' probabilities sharpened."""
    class_count = len(synthetic_votes)
    indicators = np.arange(class_count)[:, None] == labels
    sharpened = compute_probabilities(_SHARPENING * synthetic_votes.T).T
    expected_errors = len(labels) * np.mean(1 - sharpened.max(axis=0))
    # Noise makes more rules look useful; many classes need more rules, and longer ones.
    scale = math.sqrt((1 + expected_errors / _NOISE_ERROR_COUNT) / class_count)
    return _Objective(
        np.hstack([indicators, compute_probabilities(synthetic_votes.T).T]),
        -np.hstack([indicators, sharpened]),
        _RULE_PENALTY * scale,
        _PREDICATE_PENALTY * scale / math.sqrt(class_count),
    )


def _create_numeric_objective(labels: FloatArray, synthetic_estimates: FloatArray) -> _Objective:
    """Return the squared error of each of a set of output levels."""
    targets, fractions = np.r_[labels, synthetic_estimates][None], np.linspace(0, 1, _LEVEL_COUNT)
    levels = np.r_[np.quantile(labels, fractions), labels.min() + np.ptp(labels) * fractions]
    penalty = max(0.7, len(labels) / 1000)  # a rule must explain 0.1% of the variance
    return _Objective(targets, (levels[:, None] - targets) ** 2, penalty, penalty / 2)


def _summarize_list(
    optimizer: DecisionListOptimizer, targets: FloatArray, weights: FloatArray, real: TrainingSet
) -> DistilledList:
    """Return the rules that decide a real row, each with the mean of its rows' `targets`.

    The list was fitted to the real labels, so the calibrated votes on the synthetic rows count
    too in its class probabilities.
    """
    first_matches, entries = optimizer.find_first_matches(), optimizer.entries
    sizes = np.bincount(first_matches[: len(real.labels)], real.weights, len(entries)).astype(float)
    if not real.class_count:
        weights = np.r_[real.weights, np.zeros(len(weights) - len(real.weights))]

    sums_by_target = [np.bincount(first_matches, weights * row, len(entries)) for row in targets]
    sums: FloatArray = np.transpose(sums_by_target)
    if real.class_count:
        choices = np.array([entry.choice for entry in entries])
        outputs = _normalize_rows(sums + _PSEUDOCOUNT / real.class_count, choices)
    else:
        outputs = sums / np.maximum(sizes, 1e-9)[:, None]

    kept = [*np.flatnonzero(sizes[:-1]), len(entries) - 1]
    return DistilledList([entries[index].bin_mask for index in kept], outputs[kept], sizes[kept])


def _create_mixture(data: TrainingSet, rows: IntArray, max_count: int, rng: Generator) -> _Mixture:
    """Mix each of `rows` with others: half of the time with a similar label, or else with any."""
    count = min(_SYNTHETIC_ROWS_PER_REAL_ROW * len(rows), max_count)
    first = np.arange(count) % len(rows)
    order = np.argsort(data.labels[rows], kind="stable")
    offsets = rng.integers(-_MAX_RANK_DISTANCE, _MAX_RANK_DISTANCE + 1, count)
    similar = order.take(np.argsort(order)[first] + offsets, mode="clip")
    second = np.where(rng.random(count) < 0.5, similar, rng.integers(len(rows), size=count))
    shape = len(data.table.inputs), len(rows) + count
    is_from_second = rng.random(shape, dtype=np.float32) < _MIXING_FRACTION

    # A synthetic row has its first parent's weight, scaled so that the totals are about equal.
    real_weights, fraction = data.weights[rows], _SYNTHETIC_WEIGHT * min(count / len(rows), 1)
    synthetic_weights = real_weights[first] * len(rows) / count
    weights = np.r_[(1 - fraction) * real_weights, fraction * synthetic_weights]
    return _Mixture(np.r_[rows, rows[first]], np.r_[rows, rows[second]], is_from_second, weights)
