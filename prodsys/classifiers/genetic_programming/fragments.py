"""Conditions made of code fragments, which a learner can transfer to a larger task."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from prodsys.classifiers.conditions import Clauses, Condition
from prodsys.classifiers.genetic_programming.encoding import (
    MAX_NODES,
    ROW_WIDTH,
    encode_tree,
    evaluate_tree,
)
from prodsys.classifiers.parts.base import list_set_bits
from prodsys.classifiers.parts.interfaces import Conditions
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.errors import ProdsysError
from prodsys.core.expressions import (
    Expression,
    Expressions,
    Name,
    make_call,
    parse_expression,
    parse_expressions,
    walk_expression,
)
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.validation import check_integer

if TYPE_CHECKING:
    from prodsys.classifiers.michigan import Learner

MAX_FRAGMENTS = 12  # per condition

# A fragment is one word that denotes ``root(left(leaf0, leaf1), right(leaf2, leaf3))``. From the
# lowest bit, it holds the four leaf indices and the three gates. The word 0 is an empty slot.
_LEAF_COUNT = 4
_LEAF_BITS = 10
_LEAF_MASK = (1 << _LEAF_BITS) - 1
_MAX_LEAVES = 2**_LEAF_BITS  # inputs plus inherited fragments
_GATE_BITS = 4
_GATE_MASK = 2**_GATE_BITS - 1
_LEFT_SHIFT = _LEAF_COUNT * _LEAF_BITS
_RIGHT_SHIFT = _LEFT_SHIFT + _GATE_BITS
_ROOT_SHIFT = _RIGHT_SHIFT + _GATE_BITS
_MAX_WORD = 2 ** (_ROOT_SHIFT + _GATE_BITS) - 1

# A gate is a truth table, in which bit ``left + 2 * right`` is the output.
_IDENTITY = 0b1010  # of the left operand
_NOT = 0b0101  # of the left operand
_AND = 0b1000
_OR = 0b1110
_NAND = 0b0111
_NOR = 0b0001
_BINARY_GATES = (_AND, _OR, _NAND, _NOR)

_DEPTHS = (0, 0, 1, 2)  # of a new fragment; each entry is equally likely


class Fragments(Conditions):
    """Conditions that are conjunctions of code fragments, after Iqbal, Browne and Zhang.

    A condition has up to 12 fragments, each a Boolean tree of depth at most 2 over binary inputs.

    Parameters
    ----------
    inherited : iterable of expression or str, optional
        Boolean expressions that serve as further leaves, such as those from `fragments_of`.

    Raises
    ------
    ProdsysError
        If an expression is malformed.
    """

    inherited_trees: FloatRows
    leaf_values: Ints  # for the current inputs
    stack: Floats
    mean_fragment_count: float  # in a covering rule
    mutation_rate: float
    saved = ("inherited",)

    def __init__(self, inherited: Iterable[Expression | str] = ()) -> None:
        items = [inherited] if isinstance(inherited, str) else inherited
        self.inherited = str(Expressions(parse_expression(str(item)) for item in items))

    def prepare(self, setup: Setup) -> None:
        if not setup.condition_inputs.are_bits:
            raise ProdsysError("code fragments need inputs that are bits")
        self.inputs, self.mutation_rate = setup.condition_inputs, setup.settings.mutation
        self.mean_fragment_count = setup.settings.specificity * len(self.inputs)
        self.stack, self.leaf_values = np.zeros(ROW_WIDTH), np.zeros(_MAX_LEAVES, dtype=np.int64)
        self.allocate(MAX_FRAGMENTS)
        self.restored()

    def restored(self) -> None:
        inherited = parse_expressions(self.inherited) if self.inherited else ()
        self._leaves = [*map(Name, self.inputs.positions), *inherited]
        check_integer("the number of inputs and fragments", len(self._leaves), 1, _MAX_LEAVES)
        rows = [encode_tree(expression, self.inputs) for expression in inherited]
        self.inherited_trees = np.reshape(rows, (-1, ROW_WIDTH))

    def _decode_fragments(self, rule: int) -> list[Expression]:
        return [self._decode_fragment(word) for word in self.words[rule].tolist() if word]

    def _decode_fragment(self, word: int) -> Expression:
        leaves = [self._leaves[_get_leaf(word, index)] for index in range(_LEAF_COUNT)]
        left = _decode_gate((word >> _LEFT_SHIFT) & _GATE_MASK, *leaves[:2])
        right = _decode_gate((word >> _RIGHT_SHIFT) & _GATE_MASK, *leaves[2:])
        return _decode_gate((word >> _ROOT_SHIFT) & _GATE_MASK, left, right)

    def describe(self, rule: int) -> Condition:
        fragments = self._decode_fragments(rule)
        return reduce(partial(make_call, "&&"), fragments) if fragments else Clauses()

    def state(self, rule: int) -> list[float]:
        return list(self.words[rule].tolist())

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        self.words[rule] = [check_integer("a fragment", word, 0, _MAX_WORD) for word in state]
        try:
            is_consistent = str(self.describe(rule)) == str(written.condition)
        except (IndexError, KeyError):
            is_consistent = False
        if not is_consistent:
            raise ProdsysError("learning cannot resume from code fragments that have been edited")

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        _evaluate_leaves(self, inputs)
        for word in self.words[rule]:
            if word and not _evaluate_fragment(word, self.leaf_values):
                return False
        return True

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        # Filtering the candidates slot by slot keeps the inner loop branchless.
        _evaluate_leaves(self, inputs)
        count = list_set_bits(self.population.alive[: self.population.extent], matched)
        for slot in range(MAX_FRAGMENTS):
            candidate_count, count, any_fragment = count, 0, 0
            for rule in matched[:candidate_count]:
                word = self.words[rule, slot]
                matched[count] = rule
                count += _evaluate_fragment(word, self.leaf_values) | (word == 0)
                any_fragment |= word
            if not any_fragment:
                break
        return count

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        for slot in range(MAX_FRAGMENTS):
            self.words[rule, slot] = 0
        # The fragment count is binomial, with the mean `mean_fragment_count`.
        for _ in range(MAX_FRAGMENTS):
            if next_uniform(self.population.draws) * MAX_FRAGMENTS < self.mean_fragment_count:
                _add_fragment(self, rule, inputs)

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        # Independently remove a random fragment, and add one that matches `inputs`.
        rng_state, count = self.population.draws, 0
        for word in self.words[rule]:
            count += word != 0
        if next_uniform(rng_state) < self.mutation_rate:
            self.words[rule, next_below(rng_state, count)] = 0
            _canonicalize(self.words[rule])
        if next_uniform(rng_state) < self.mutation_rate:
            _add_fragment(self, rule, inputs)

    @verb
    def cross(self, first: int, second: int) -> None:
        # Move the common fragments to the front, then exchange the others at random.
        left, right, common_count = self.words[first], self.words[second], 0
        for slot in range(MAX_FRAGMENTS):
            for other in range(common_count, MAX_FRAGMENTS):
                if left[slot] and left[slot] == right[other]:
                    left[slot], left[common_count] = left[common_count], left[slot]
                    right[other], right[common_count] = right[common_count], right[other]
                    common_count += 1
                    break
        for slot in range(common_count, MAX_FRAGMENTS):
            other = common_count + next_below(self.population.draws, MAX_FRAGMENTS - common_count)
            if next_uniform(self.population.draws) < 0.5:
                left[slot], right[other] = right[other], left[slot]
        _canonicalize(left)
        _canonicalize(right)

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        count = 0  # both rows are sorted, so one pass decides the subset relation
        for word in self.words[special]:
            count += word != 0 and word == self.words[general, count]
        return count == MAX_FRAGMENTS or not self.words[general, count]


@inner
def _evaluate_leaves(part: Fragments, inputs: Floats) -> None:
    """Fill `part.leaf_values` with the input bits, followed by the inherited fragments' values."""
    for index in range(len(inputs)):
        part.leaf_values[index] = inputs[index] != 0
    for index in range(len(part.inherited_trees)):
        value = evaluate_tree(part.inherited_trees[index], inputs, part.stack)
        part.leaf_values[len(inputs) + index] = value


@inner
def _evaluate_fragment(word: int, leaf_values: Ints) -> int:
    """Return 0 or 1."""
    left = _apply_gate(
        word >> _LEFT_SHIFT, leaf_values[_get_leaf(word, 0)], leaf_values[_get_leaf(word, 1)]
    )
    right = _apply_gate(
        word >> _RIGHT_SHIFT, leaf_values[_get_leaf(word, 2)], leaf_values[_get_leaf(word, 3)]
    )
    return _apply_gate(word >> _ROOT_SHIFT, left, right)


@inner
def _get_leaf(word: int, index: int) -> int:
    return (word >> (_LEAF_BITS * index)) & _LEAF_MASK


@inner
def _apply_gate(table: int, left: int, right: int) -> int:
    """Look up two bits in the truth table in the lowest bits of `table`."""
    return (table >> (left + 2 * right)) & 1


@inner
def _sample_fragment(part: Fragments, depth: int, input_count: int) -> int:
    """Return a random fragment. The gates that `depth` does not need are the identity."""
    rng_state, inherited_count = part.population.draws, len(part.inherited_trees)
    word = 0
    for index in range(2**depth):
        if inherited_count and next_uniform(rng_state) < 0.5:
            leaf = input_count + next_below(rng_state, inherited_count)
        else:
            leaf = next_below(rng_state, input_count)
        word |= leaf << (_LEAF_BITS * index)
    for shift in (_LEFT_SHIFT, _RIGHT_SHIFT, _ROOT_SHIFT):
        gate = _IDENTITY
        if depth == 2 or (depth == 1 and shift == _LEFT_SHIFT):
            gate = _BINARY_GATES[next_below(rng_state, len(_BINARY_GATES))]
        word |= gate << shift
    return word


@inner
def _add_fragment(part: Fragments, rule: int, inputs: Floats) -> None:
    """Add a random fragment that is true for `inputs`, if a slot is free."""
    depth = _DEPTHS[next_below(part.population.draws, len(_DEPTHS))]
    word = _sample_fragment(part, depth, len(inputs))
    _evaluate_leaves(part, inputs)
    if not _evaluate_fragment(word, part.leaf_values):
        word ^= _GATE_MASK << (_ROOT_SHIFT if depth == 2 else _LEFT_SHIFT)  # negate the top gate

    # Empty slots sort last, so the last one is free unless the condition is full.
    if not part.words[rule, MAX_FRAGMENTS - 1]:
        part.words[rule, MAX_FRAGMENTS - 1] = word
        _canonicalize(part.words[rule])


@inner
def _canonicalize(row: Ints) -> None:
    """Sort the fragments in descending order, and replace duplicates by empty slots."""
    for slot in range(MAX_FRAGMENTS):
        for other in range(slot + 1, MAX_FRAGMENTS):
            if row[other] == row[slot]:
                row[other] = 0
            elif row[other] > row[slot]:
                row[slot], row[other] = row[other], row[slot]


def _decode_gate(table: int, left: Expression, right: Expression) -> Expression:
    """Return the expression that applies the gate with the truth table `table` to its operands."""
    if table in (_NOT, _NAND, _NOR):
        return make_call("!", _decode_gate(table ^ _GATE_MASK, left, right))
    return left if table == _IDENTITY else make_call({_AND: "&&", _OR: "||"}[table], left, right)


def fragments_of(learner: "Learner", most: int = 6) -> list[Expression]:
    """Extract the code fragments of a learner's accurate, experienced rules.

    Parameters
    ----------
    learner : Learner
        A trained learner with ``condition=Fragments()``.
    most : int, default 6
        The maximum number of fragments.

    Returns
    -------
    list of expression
        The fragments, in descending order of the total fitness of the rules that use them.

    Raises
    ------
    ProdsysError
        If the learner has other conditions.
    """
    part, population = learner.engine.pool.conditions, learner.engine.pool.population
    if not isinstance(part, Fragments):
        raise ProdsysError(f"learner must have condition=Fragments(), not {type(part).__name__}")
    is_reliable = population.experience > learner.settings.subsumption_experience
    is_reliable &= (population.error < population.tolerance) & (population.numerosity > 0)
    fitness: dict[Expression, float] = defaultdict(float)
    for rule in np.flatnonzero(is_reliable).tolist():
        for fragment in part._decode_fragments(rule):
            if len([*walk_expression(fragment)]) <= MAX_NODES:
                fitness[fragment] += population.fitness[rule]
    return sorted(fitness, key=fitness.__getitem__, reverse=True)[: check_integer("most", most, 1)]
