"""Construction of a short decision list that agrees with a classifier on given examples.

Sequential covering appends the rule that decides the most remaining examples without an error,
until a default action decides the rest. A set of examples is a bitset.

References
----------
J. R. Quinlan, "Learning logical definitions from relations", Machine Learning 5, 1990 (FOIL).
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.actions import decode_choice, encode_choice
from prodsys.classifiers.conditions import Clause, Clauses, Condition
from prodsys.classifiers.inference import BatchEvaluator
from prodsys.classifiers.memory import append_register_bits
from prodsys.classifiers.system import Classifier
from prodsys.core.arrays import FloatArray, FloatRows, IntRows, Ints
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.environments.features import EncodedRows, Inputs

_BATCH_SIZE = 4096  # rows; a multiple of 64, so that the bitsets of batches can be concatenated

Bitsets = NDArray[np.uint64]


class Examples(NamedTuple):
    """The situations in which a compact classifier must agree with the learner."""

    rows: FloatRows  # encoded
    registers: Ints
    action_masks: IntRows


class _Candidate(NamedTuple):
    """A rule that could be appended to the list."""

    condition: Condition
    choice: int
    covered: Bitsets  # the remaining examples that it decides


def compact_rules(system: Classifier, examples: Examples) -> Classifier:
    """Return a classifier that agrees with `system` on `examples`, with few rules."""
    rows = append_register_bits(examples.rows, examples.registers, system.memory)
    matches = _match_conditions([rule.condition for rule in system.rules], system, rows)
    is_used = _count_bits(matches) > 0
    rules = [*itertools.compress(system.rules, is_used)]
    decision_list = _ListBuilder(system, examples, rows, rules, matches[is_used]).build_list()
    return decision_list or system.with_rules(rules)


class _ListBuilder:
    """Sequential covering with the population's rules, and with conjunctions of their clauses.

    A choice is an action with a register value, as in `encode_choice`. `rows` are the examples'
    rows with their register bits appended, and `matches` has a bitset for each of `rules`.

    Attributes
    ----------
    targets : ndarray of shape (example_count,)
        The choice of `system` for each example.
    positives, allowed : ndarray of shape (choice_count, word_count)
        The examples in which each choice is the target, and those in which its action is allowed.
    choices : ndarray of shape (rule_count,)
        Each rule's choice.
    firings : ndarray of shape (rule_count, word_count)
        The examples that each rule matches and that allow its action.
    clause_matches : ndarray of shape (clause_count, word_count)
        The examples that satisfy each of `clauses`.
    remaining : ndarray of shape (word_count,)
        The examples that the list does not decide yet.
    """

    def __init__(
        self,
        system: Classifier,
        examples: Examples,
        rows: FloatRows,
        rules: list[Any],
        matches: Bitsets,
    ) -> None:
        self.system, self.rules, actions = system, rules, system.actions
        encoded = EncodedRows.from_array(examples.rows, system.inputs)
        labels, registers = system.recall(
            encoded, examples.registers, action_mask=examples.action_masks
        )
        self.targets = registers * len(actions) + [*map(actions.index, labels.tolist())]
        choices = np.arange(len(actions) << system.memory)
        self.positives = _pack_bits(self.targets == choices[:, None])  # by choice
        self.allowed = _pack_bits(examples.action_masks.T != 0)[choices % len(actions)]

        self.choices = np.array(
            [encode_choice(rule.result, actions, system.memory) for rule in rules], dtype=np.int64
        )
        self.firings = matches & self.allowed[self.choices]

        self.clauses = _list_clauses(system)
        singletons = [Clauses([clause]) for clause in self.clauses]
        self.clause_matches = _match_conditions(singletons, system, rows)
        self.clause_counts = np.zeros(len(rows), dtype=np.int64)  # of true clauses, by example
        for bitset in self.clause_matches:
            self.clause_counts += _unpack_bits(bitset, len(rows))
        self.remaining = _pack_bits(np.ones(len(rows), dtype=np.bool_))

    def build_list(self) -> Classifier | None:
        """Add rules until a default action decides all remaining examples.

        Return None if the examples are inseparable, or the list would not be shorter.
        """
        system, rules = self.system, list[Any]()
        while len(rules) < len(self.rules):
            indices = np.flatnonzero(_unpack_bits(self.remaining, len(self.targets)))
            choices = self.targets[indices].tolist() or [0]
            # The default action clears the register, so it can only be a choice that does too.
            if len(set(choices)) == 1 and choices[0] < len(system.actions):
                return Classifier(
                    rules, system.inputs, system.actions,
                    decision="first", default=system.actions[choices[0]], memory=system.memory,
                )  # fmt: skip

            # Grow a new rule and select an existing one; append the one that decides more.
            seed = int(indices[self.clause_counts[indices].argmax()])
            candidates = [*filter(None, [self._grow_rule(seed), self._select_rule()])]
            if not candidates:
                break
            condition, choice, covered = max(candidates, key=lambda rule: _count_bits(rule.covered))
            rules.append(Rule(condition, decode_choice(choice, system.actions, system.memory)))
            self.remaining &= ~covered
        return None

    def _select_rule(self) -> _Candidate | None:
        """Find the population's rule that decides the most remaining examples without an error."""
        covered = self.firings & self.remaining
        has_error = (covered & ~self.positives[self.choices]).any(axis=1)
        counts = np.where(has_error, 0, _count_bits(covered))
        if not counts[best := counts.argmax()]:
            return None
        return _Candidate(self.rules[best].condition, int(self.choices[best]), covered[best])

    def _grow_rule(self, seed: int) -> _Candidate | None:
        """Add clauses that the example `seed` satisfies, by FOIL's gain, until there is no error.

        If `seed` satisfies the most clauses, their conjunction excludes every example that differs
        from it in any clause.
        """
        choice, selected = int(self.targets[seed]), list[int]()
        candidates = np.flatnonzero(_get_bit(self.clause_matches, seed))
        matches, positives = self.clause_matches[candidates], self.positives[choice]
        covered = self._find_covered(choice, selected)
        while (covered & ~positives).any():
            gains = _compute_gains(matches, covered, positives)
            if gains.max(initial=-np.inf) == -np.inf:
                return None
            selected.append(int(candidates[gains.argmax()]))
            covered = covered & self.clause_matches[selected[-1]]

        selected = self._drop_redundant_clauses(choice, selected)
        clauses = [self.clauses[index] for index in sorted(selected)]
        condition = _create_condition(clauses, self.system.condition_inputs)
        return _Candidate(condition, choice, self._find_covered(choice, selected))

    def _drop_redundant_clauses(self, choice: int, selected: list[int]) -> list[int]:
        """Remove each clause that later ones have made unnecessary."""
        for index in selected[:-1]:
            others = [other for other in selected if other != index]
            if not (self._find_covered(choice, others) & ~self.positives[choice]).any():
                selected = others
        return selected

    def _find_covered(self, choice: int, clause_indices: list[int]) -> Bitsets:
        """Return the remaining examples that allow `choice` and satisfy all of the clauses."""
        covered: Bitsets = self.remaining & self.allowed[choice]
        for index in clause_indices:
            covered &= self.clause_matches[index]
        return covered


def _compute_gains(matches: Bitsets, covered: Bitsets, positives: Bitsets) -> FloatArray:
    """Return FOIL's gain of each clause, or minus infinity if it excludes no negative example.

    The gain is the count of positives that are kept, times the log of the ratio of precisions.
    """
    positive_counts = _count_bits(matches & (covered & positives))
    negative_counts = _count_bits(matches & (covered & ~positives))
    old_precision = _count_bits(covered & positives) / _count_bits(covered)
    ratios = positive_counts / (positive_counts + negative_counts) / old_precision
    is_useful = negative_counts < _count_bits(covered & ~positives)
    return np.where(is_useful, positive_counts * np.log(ratios), -np.inf)


def _list_clauses(system: Classifier) -> list[Clause]:
    """List both values of each bit, or else the distinct clauses of the rules, by input."""
    inputs = system.condition_inputs
    if inputs.are_bits:
        return [Clause(feature.name, bit, bit) for feature in inputs for bit in (0, 1)]
    conditions = [rule.condition for rule in system.rules if isinstance(rule.condition, Clauses)]
    clauses = dict.fromkeys(itertools.chain(*conditions))
    return sorted(clauses, key=lambda clause: inputs.positions[clause.name])


def _create_condition(clauses: list[Clause], inputs: Inputs) -> Condition:
    if not inputs.are_bits:
        return Clauses(clauses)
    symbols = {clause.name: str(int(clause.low)) for clause in clauses}
    return Schema("".join(symbols.get(feature.name, "#") for feature in inputs))


def _match_conditions(conditions: list[Any], system: Classifier, rows: FloatRows) -> Bitsets:
    """Return the bitset of the rows that each condition matches."""
    rules = [Rule(condition, 0) for condition in conditions]
    evaluator = BatchEvaluator(rules, system.condition_inputs, "first", [0] * len(rules), 1)
    batches = np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE))
    return np.hstack([_pack_bits(evaluator.compute_matches(batch).T) for batch in batches])


def _pack_bits(flags: NDArray[np.bool_]) -> Bitsets:
    """Pack the last axis into 64-bit words, lowest bit first and padded with zeros."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    padding = [(0, 0)] * (packed.ndim - 1) + [(0, -packed.shape[-1] % 8)]
    return np.ascontiguousarray(np.pad(packed, padding)).view(np.uint64)


def _unpack_bits(bitset: Bitsets, count: int) -> NDArray[np.uint8]:
    return np.unpackbits(bitset.view(np.uint8), count=count, bitorder="little")


def _get_bit(bitsets: Bitsets, index: int) -> NDArray[Any]:
    return (bitsets.view(np.uint8)[:, index // 8] >> (index % 8)) & 1


def _count_bits(bitsets: Bitsets) -> Any:
    return np.bitwise_count(bitsets).sum(axis=-1, dtype=np.int64)
