"""Vectorized evaluation of a classifier's rules."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from prodsys.classifiers.actions import Linear, parse_prediction
from prodsys.classifiers.conditions import Clause, Clauses, Condition, match_expression
from prodsys.classifiers.inference_kernels import (
    CLAUSE_DTYPE,
    NO_CATEGORIES,
    ClauseArrays,
    accumulate_votes,
    keep_first_matches,
    match_rows,
)
from prodsys.core.arrays import BoolArray, FloatRows, IntRows
from prodsys.core.expressions import Expression
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.core.selection import get_weight
from prodsys.environments.features import Inputs

_BATCH_CELLS = 2**20  # rules times rows, so that a batch fits in the CPU cache
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 128, 4096  # rows

_ClauseRecord = tuple[int, float, float, bool, int]  # the fields of CLAUSE_DTYPE


class BatchEvaluator:
    """Rules in array form, which are matched against batches of rows.

    Parameters
    ----------
    rules : sequence of Rule
    inputs : Inputs
        The features that the conditions test, including any register bits.
    decision : {"vote", "first", "payoff"}
        As in `Classifier`.
    choices : sequence of int
        The index in the prediction array that each rule advocates.
    choice_count : int
        The length of the prediction array.
    """

    def __init__(
        self,
        rules: Sequence[Rule[Condition, Any]],
        inputs: Inputs,
        decision: str,
        choices: Sequence[int],
        choice_count: int,
    ) -> None:
        self.inputs, self.decision, self.choice_count = inputs, decision, choice_count
        self.choices = np.array(choices, dtype=np.int64)
        self.expressions: list[Expression] = []
        self.clause_arrays = self._compile_conditions([rule.condition for rule in rules])
        weights = [1.0 if decision == "first" else get_weight(rule) for rule in rules]
        self.weights = np.array(weights).reshape(-1, 1)
        self.outputs = self.payoffs = None  # linear coefficients, one row for each rule
        if rules and isinstance(rules[0].result, Linear):
            self.outputs = np.array([rule.result.to_coefficients(inputs) for rule in rules])
        if rules and decision == "payoff":
            payoffs = [parse_prediction(rule, inputs) for rule in rules]
            width = max(map(len, payoffs))
            self.payoffs = np.array([[*row, *[0.0] * (width - len(row))] for row in payoffs])

    def compute_matches(self, rows: FloatRows) -> BoolArray:
        """Return whether each rule matches each encoded row, shape (row_count, rule_count)."""
        return np.concatenate([matches.T for _, matches, _ in self._iterate_batches(rows)])

    def compute_votes(self, rows: FloatRows, action_mask: IntRows | None = None) -> FloatRows:
        """Return the votes, shape (choice_count, row_count), with NaN where no rule matches.

        A rule is ignored where `action_mask` (row_count, action_count) excludes its action.
        """
        votes = []
        for batch, matches, columns in self._iterate_batches(rows):
            if action_mask is not None:
                matches &= action_mask[batch].T[self.choices % action_mask.shape[1]] != 0
            votes.append(self._compute_batch_votes(matches, columns))
        return np.concatenate(votes, axis=1)

    def _compute_batch_votes(self, matches: BoolArray, columns: FloatRows) -> FloatRows:
        """Return the votes (choice_count, batch_size) for `matches` (rule_count, batch_size).

        A vote is the weighted mean of the matching rules' outputs or payoffs or, if they have
        neither, the sum of their weights. `matches` is overwritten.
        """

        def sum_over_matches(coefficients: FloatRows) -> FloatRows:
            totals = np.zeros((self.choice_count, matches.shape[1]))
            accumulate_votes(matches, self.choices, coefficients, columns, totals)
            return totals

        averaged = self.payoffs if self.outputs is None else self.outputs
        if averaged is not None:
            # A linear function reads a missing input as the midpoint of its range.
            columns = columns[: len(self.inputs)]
            columns = np.where(np.isnan(columns), self.inputs.midpoints[:, None], columns)

        # Only one rule counts in a decision list, or in a regression by highest predicted payoff.
        if self.decision == "first":
            keep_first_matches(matches, np.zeros(matches.shape[1], dtype=np.bool_))
        elif self.outputs is not None and self.payoffs is not None:
            constants, slopes = self.payoffs[:, :1], self.payoffs[:, 1:]
            payoffs = constants + slopes @ columns[: slopes.shape[1]]
            best_rules = np.where(matches, payoffs, -np.inf).argmax(axis=0)
            matches &= np.arange(len(matches))[:, None] == best_rules

        weights = sum_over_matches(self.weights)
        weights[weights == 0] = np.nan
        return weights if averaged is None else sum_over_matches(averaged * self.weights) / weights

    def _iterate_batches(self, rows: FloatRows) -> Iterator[tuple[slice, BoolArray, FloatRows]]:
        """Yield each batch's slice, its matches (rule_count, batch_size) and its columns."""
        batch_size = _BATCH_CELLS // (len(self.choices) + 1)
        batch_size = min(max(batch_size, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
        for start in range(0, max(len(rows), 1), batch_size):
            batch = slice(start, start + batch_size)
            columns = np.ascontiguousarray(rows[batch].T)
            if self.expressions:
                # Append each expression's truth values as a column, which its rule's clause tests.
                variables = dict(zip(self.inputs.positions, columns, strict=True))
                truth_columns = [
                    np.broadcast_to(match_expression(expression, variables), columns.shape[1])
                    for expression in self.expressions
                ]
                columns = np.vstack([columns, *truth_columns])
            matches = np.empty((len(self.choices), columns.shape[1]), dtype=np.bool_)
            match_rows(self.clause_arrays, columns, matches)
            yield batch, matches, columns

    def _compile_conditions(self, conditions: Sequence[Condition]) -> ClauseArrays:
        """A schema becomes one clause per specified bit, and an expression one on a new column."""
        starts, records, category_masks = [0], list[_ClauseRecord](), list[bool]()
        for condition in conditions:
            if isinstance(condition, Schema):
                symbols = enumerate(condition.pattern)
                records += [_encode_bit(column, bit) for column, bit in symbols if bit != "#"]
            elif isinstance(condition, Clauses):
                records += [self._encode_clause(clause, category_masks) for clause in condition]
            else:
                records.append(_encode_bit(len(self.inputs) + len(self.expressions), "1"))
                self.expressions.append(condition)
            starts.append(len(records))
        clauses = np.array(records, dtype=CLAUSE_DTYPE)
        return ClauseArrays(np.array(starts), clauses, np.array(category_masks, dtype=np.bool_))

    def _encode_clause(self, clause: Clause, category_masks: list[bool]) -> _ClauseRecord:
        """Return the record of a clause, and append the mask of any categories."""
        column, offset = self.inputs.positions[clause.name], NO_CATEGORIES
        if clause.categories:
            offset = len(category_masks)
            category_masks += map(clause.matches, self.inputs[column].categories)
        # A NaN bound fails every comparison, so empty categories accept no value.
        low = clause.low if clause.categories is None else math.nan
        return column, low, clause.high, clause.missing, offset


@functools.cache
def _encode_bit(column: int, symbol: str) -> _ClauseRecord:
    """Return the record of the clause that a column equals "0" or "1"."""
    return column, float(symbol), float(symbol), False, NO_CATEGORIES
