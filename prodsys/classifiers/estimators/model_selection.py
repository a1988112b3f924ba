"""Cross-validated choice of an ensemble's columns, regularization and calibration.

Rules fit the rows on which they were discovered, so each fold discovers its own. The final
ensemble pools the rules of all folds.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.estimators.calibration import fit_scale, scale_votes
from prodsys.classifiers.estimators.discovery import RuleDiscoverer
from prodsys.classifiers.estimators.ensemble import RuleEnsemble
from prodsys.classifiers.estimators.folds import create_folds, find_rare_rows
from prodsys.classifiers.estimators.generalization import generalize_rules
from prodsys.classifiers.estimators.rule_arrays import RuleArrays, concatenate_rules
from prodsys.classifiers.estimators.screening import select_columns
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, IntArray

MIN_VALIDATED_ROWS = 40

_REGULARIZATIONS = (16.0, 2.0, 0.25, 0.03)
_INITIAL_REGULARIZATION = 2.0
_MAX_SELECTED_FRACTION = 0.6  # of the columns; a larger selection is not worth its own rules
_MAX_COMPARED_ROWS = 20_000
_SAMPLE_ROW_COUNT = 10_000  # of a larger table, for the rules on its screened columns
# Factors on the discoverer's effort.
_SCREENED_EFFORT = 0.3
_SAMPLE_EFFORT = 0.2
_FINAL_EFFORT = 0.7  # on all rows, after validation
# To reject a candidate after one fold.
_MIN_DECISIVE_ROWS = 150
_DECISIVE_LOSS_RATIO = 1.03
_MIN_IMPROVEMENT = 0.002  # of the loss, to justify another regularization


class _Candidate(NamedTuple):
    loss: float
    regularization: float
    scale: float
    ensembles: list[RuleEnsemble]  # one for each fold
    data: TrainingSet  # with the columns to which their rules refer


class FittedFold(NamedTuple):
    """A mask of validation rows, and the ensemble that was fitted to the other rows."""

    is_validation: BoolArray
    ensemble: RuleEnsemble


class Selection(NamedTuple):
    """A calibrated ensemble, the columns to which its rules refer, and its folds, if any."""

    ensemble: RuleEnsemble
    data: TrainingSet
    folds: list[FittedFold]


def select_ensemble(data: TrainingSet, discoverer: RuleDiscoverer, rng: Generator) -> Selection:
    """Return the ensemble with the lowest cross-validated loss.

    A very small table, or an interrupted discovery, gets a fixed regularization and no folds.
    """
    row_count = len(data.labels)
    if row_count < MIN_VALIDATED_ROWS or 2 * find_rare_rows(data).sum() > row_count:
        parts = [discoverer.discover_rules(data, 1)]
        if data.is_truth_table:  # discovery may miss a minterm, as in parity
            parts.append(RuleArrays.from_rows(data.labels, data.table))
        ensemble = RuleEnsemble.from_rules(parts, data)
        regularization = 1 / data.weights.mean()  # so that weights count as repeated rows
        return Selection(ensemble.fit(data, regularization), data, [])

    search = _CandidateSearch(data, discoverer, rng)
    best, folds = search.find_best_candidate(), search.folds
    if best is None:
        ensemble = RuleEnsemble.from_rules([*chain(*search.rules_by_fold)], data)
        return Selection(ensemble.fit(data, 1), data, [])

    data, ensembles = best.data, best.ensembles
    if len(folds) > 1 and best.scale:  # a small table cannot spare a fold's rows in discovery
        rules = discoverer.discover_rules(data, _FINAL_EFFORT)
        ensembles = [*ensembles, RuleEnsemble.from_rules([rules], data)]
    # Pooled rules share one fold's penalty, and a rule that several folds found has several shares.
    ensemble, copy_counts = _pool_ensembles(ensembles)
    ensemble = ensemble.fit(data, best.regularization, len(folds) / copy_counts)
    baseline = data.compute_baseline()
    fitted_folds = [
        FittedFold(fold, scale_votes(fold_ensemble, baseline, best.scale))
        for fold, fold_ensemble in zip(folds, best.ensembles, strict=True)
    ]
    return Selection(scale_votes(ensemble, baseline, best.scale), data, fitted_folds)


class _CandidateSearch:
    """Compares rules on the screened columns with those same rules plus rules on all columns."""

    def __init__(self, data: TrainingSet, discoverer: RuleDiscoverer, rng: Generator) -> None:
        self.data, self.discoverer, self.rng = data, discoverer, rng
        self.folds = create_folds(data, rng)
        self.rules_by_fold: list[list[RuleArrays]] = [[] for _ in self.folds]

    def find_best_candidate(self) -> _Candidate | None:
        """Return the better candidate, or None if interrupted."""
        column_count = len(self.data.table.inputs)
        max_count = _MAX_SELECTED_FRACTION * column_count
        columns = select_columns(self.data, max_count, self.rng)
        rival = self._evaluate_screened(columns) if 0 < len(columns) <= max_count else None
        if self.discoverer.is_interrupted:
            return None
        are_all_relevant = len(columns) == column_count
        candidate = self._evaluate_columns(self.data, 1, generalizes=are_all_relevant, rival=rival)
        return rival if rival and candidate and rival.loss <= candidate.loss else candidate

    def _evaluate_screened(self, columns: IntArray) -> _Candidate | None:
        """Add each fold's rules on `columns`, and cross-validate them unless the table is large.

        Irrelevant columns do little harm in a large table, so it needs no comparison.
        """
        screened = self.data._replace(table=self.data.table.select_columns(columns))
        candidate = None
        if len(screened.labels) > _MAX_COMPARED_ROWS:
            sample = screened.select_rows(~self.folds[0]).sample_rows(_SAMPLE_ROW_COUNT, self.rng)
            rules = self.discoverer.discover_rules(sample, _SAMPLE_EFFORT)
            self.rules_by_fold[0] = [rules, generalize_rules(rules, sample, self.rng)]
        else:
            candidate = self._evaluate_columns(screened, _SCREENED_EFFORT, generalizes=True)
        for parts in self.rules_by_fold:
            parts[:] = [rules.map_columns(columns) for rules in parts]
        return candidate

    def _evaluate_columns(
        self,
        data: TrainingSet,
        effort: float,
        generalizes: bool,
        rival: _Candidate | None = None,
    ) -> _Candidate | None:
        """Add each fold's rules on the columns of `data`, and cross-validate all rules so far.

        The result is `rival` if the first fold already favours it, and None if interrupted.
        """
        ensembles = []
        for parts, fold in zip(self.rules_by_fold, self.folds, strict=True):
            training = data.select_rows(~fold)
            parts.append(self.discoverer.discover_rules(training, effort, len(self.folds)))
            if self.discoverer.is_interrupted:
                return None
            if generalizes:
                parts.append(generalize_rules(concatenate_rules(parts), training, self.rng))
            ensembles.append(RuleEnsemble.from_rules(parts, data))
            if rival and len(ensembles) == 1 and self._is_inferior(ensembles[0], rival):
                return rival
        regularization = rival.regularization if rival else _INITIAL_REGULARIZATION
        return _select_regularization(ensembles, data, self.folds, regularization)

    def _is_inferior(self, ensemble: RuleEnsemble, rival: _Candidate) -> bool:
        """Return whether the first fold alone shows that `ensemble` is worse than `rival`."""
        if len(self.folds) == 1 or np.count_nonzero(self.folds[0]) < _MIN_DECISIVE_ROWS:
            return False
        loss, rival_loss = (
            _cross_validate([item], self.data, self.folds[:1], rival.regularization).loss
            for item in (ensemble, rival.ensembles[0])
        )
        return loss > _DECISIVE_LOSS_RATIO * rival_loss


def _select_regularization(
    ensembles: list[RuleEnsemble], data: TrainingSet, folds: list[BoolArray], regularization: float
) -> _Candidate:
    """Step from `regularization`, with warm starts, while the calibrated loss falls.

    The calibration's scale gives the direction: above 1 the votes are too weak, so the
    regularization is lowered. The search ends when that direction reverses.
    """
    best = _cross_validate(ensembles, data, folds, regularization)
    is_underfitted, index = best.scale > 1, _REGULARIZATIONS.index(regularization)
    steps = _REGULARIZATIONS[index + 1 :] if is_underfitted else _REGULARIZATIONS[:index][::-1]
    for step in steps:
        candidate = _cross_validate(best.ensembles, data, folds, step)
        if candidate.loss >= best.loss * (1 - _MIN_IMPROVEMENT):
            break
        best = candidate
        if (best.scale > 1) != is_underfitted:
            break
    return best


def _cross_validate(
    ensembles: list[RuleEnsemble], data: TrainingSet, folds: list[BoolArray], regularization: float
) -> _Candidate:
    """Fit each ensemble to the rows outside its fold, and calibrate the votes inside the folds."""
    fitted, votes = [], []
    for ensemble, fold in zip(ensembles, folds, strict=True):
        fitted.append(ensemble.fit(data._replace(weights=data.weights * ~fold), regularization))
        votes.append(fitted[-1].compute_votes(len(fold))[:, fold])
    validation = data.select_rows(np.concatenate([*map(np.flatnonzero, folds)]))
    loss, scale = fit_scale(np.hstack(votes), data.compute_baseline(), validation)
    return _Candidate(loss, regularization, scale, fitted, data)


def _pool_ensembles(ensembles: list[RuleEnsemble]) -> tuple[RuleEnsemble, IntArray]:
    """Return the distinct rules of `ensembles` with their mean weights, and their counts."""
    rules = concatenate_rules([ensemble.rules for ensemble in ensembles])
    coverage = np.concatenate([ensemble.coverage for ensemble in ensembles])
    distinct, inverse = rules.find_distinct()
    totals = np.bincount(inverse, np.concatenate([ensemble.weights for ensemble in ensembles]))
    pooled = RuleEnsemble(rules.select_rules(distinct), coverage[distinct], totals / len(ensembles))
    return pooled, np.bincount(inverse)
