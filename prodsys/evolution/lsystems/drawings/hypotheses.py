"""Partial grammars of an unbranched curve, which derive their word from left to right.

A *hypothesis* is a grammar of one or two rules, some of whose variables are undecided, together
with the state of its derivation. When the derivation needs an undecided variable, the hypothesis
forks over its values, and each fork adds the description length of its value to its cost. The
derivation tree grows upward from the path's first segment, so the number of steps need not be
known, and the path may start at any copy of a successor.

A successor is a sequence of *slots*, with one edge between consecutive slots. Each slot has a turn:
those of ``F -> F+F--F+F`` are 0, 1, -2, 1 and 0. In edge rewriting, a slot's label is the rule of
the edge that follows it. In node rewriting, every edge is a constant F, and a slot's label is the
rule of an optional symbol within the turn, as in ``+X-``.

The derivation is a stack of *frames*, each a rule and a slot in it. A frame's *level* is its height
in the derivation tree; a frame at level 1 draws single segments.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.kernels import inner
from prodsys.evolution.lsystems.drawings.tracker import Start, compute_turn_cost, get_turn_range

MAX_EDGE_COUNT = 33  # in a successor

# The variables of a slot.
TURN = 0  # in multiples of the angle
LABEL = 1  # the rule index 0 or 1, or NO_SYMBOL
SPLIT = 2  # in node rewriting, the part of the turn that precedes the symbol
IS_LAST = 3  # 1 if the slot ends the successor, else 0
NO_SYMBOL = 2
UNDECIDED = -128  # the initial value of every variable

# The events at which a derivation pauses, besides an undecided variable.
DRAW = 4  # a segment follows
RETURN = 5  # a successor has ended
_MISSING_PARENT = 6  # the frame to return to does not exist yet

# Description lengths, in nats.
_BIT_COST = 0.7
_LIKELY_COST = 0.3  # of a balanced successor, or of a path that starts with its successor
_INNER_START_COST = 2.0  # of a path that starts within a successor
_SECOND_RULE_COST = 2.0
_EDGE_COST = 0.2  # of continuing a successor
_END_COST = 1.0  # of ending it

_MAX_LEVEL = 12
_LEVELS = (_MAX_LEVEL + 2,)  # the shape of an array that is indexed by level
_BEFORE_PATH = 2**16 - 1  # the first node of a frame that began before the path did
HYPOTHESIS = np.dtype(
    [
        # The grammar.
        ("slots", np.int8, (2, MAX_EDGE_COUNT + 1, 4)),  # by rule, slot index and variable
        ("rule_count", np.int8),
        ("cost", np.float32),  # the description length of the decided variables
        # The path so far.
        ("node", np.int32),  # its index in the trie
        ("pending_turn", np.int16),  # since the last segment
        ("total_cost", np.float32),  # `cost` plus that of the path; the beam is ranked by it
        ("score", np.float64),  # the path's distinct segments, less its misfit and `cost`
        # The stack of frames.
        ("level", np.int8),  # of the current frame
        ("rules", np.int8, _LEVELS),
        ("slot_indices", np.int8, _LEVELS),
        ("is_past_node", np.int8, _LEVELS),  # whether the slot's symbol is already derived
        ("first_nodes", np.uint16, _LEVELS),  # the path when the frame was entered
        # The highest subtree of the derivation that the path contains whole.
        ("subtree_level", np.uint16),
        ("subtree_rule", np.uint16),
        ("subtree_first_node", np.uint16),
        ("subtree_last_node", np.uint16),
    ]
)
Hypotheses = NDArray[Any]  # of HYPOTHESIS


class Family(NamedTuple):
    """The grammars that one search considers."""

    rewrites_nodes: bool
    max_rule_count: int
    max_edge_count: int
    is_balanced: bool  # whether every successor ends in the heading that it starts in


@inner
def initialize_hypothesis(hypothesis: Any, family: Family) -> None:
    """Start rule 0 at level 1 with an empty path, and with nearly every variable undecided."""
    hypothesis.node = hypothesis.cost = hypothesis.pending_turn = hypothesis.subtree_level = 0
    hypothesis.rule_count = 1
    hypothesis.rules[:] = hypothesis.slots[:] = UNDECIDED
    _enter_rule(hypothesis, 1, 0)
    hypothesis.slots[0, 0, IS_LAST] = hypothesis.slots[1, 0, IS_LAST] = 0
    # A leading turn in these rules only rotates the drawing.
    hypothesis.slots[0, 0, TURN] = 0
    if family.rewrites_nodes:
        hypothesis.slots[1, 0, TURN] = 0


@inner
def advance_derivation(hypothesis: Any, rewrites_nodes: bool) -> int:
    """Continue the derivation; return the next event, or the slot's variable that is undecided."""
    while True:
        level = hypothesis.level
        rule, is_past_node = hypothesis.rules[level], hypothesis.is_past_node[level]
        if rule == UNDECIDED:
            return _MISSING_PARENT
        slot = hypothesis.slots[rule, hypothesis.slot_indices[level]]

        # In node rewriting, make the first part of the turn and derive the slot's symbol.
        if rewrites_nodes and level > 1 and not is_past_node and slot[LABEL] != NO_SYMBOL:
            if slot[LABEL] == UNDECIDED:
                return LABEL
            if slot[SPLIT] == UNDECIDED:
                return SPLIT
            hypothesis.pending_turn += slot[SPLIT]
            hypothesis.is_past_node[level] = True
            _enter_rule(hypothesis, level - 1, slot[LABEL])
            continue

        # Make the rest of the turn, once all that it and the next edge depend on is decided.
        is_constant_edge = rewrites_nodes or level == 1
        if is_past_node and slot[SPLIT] == UNDECIDED:
            return SPLIT
        if slot[IS_LAST] == UNDECIDED:
            return IS_LAST
        if slot[TURN] == UNDECIDED:
            return TURN
        if not (is_constant_edge or slot[IS_LAST]) and slot[LABEL] == UNDECIDED:
            return LABEL
        hypothesis.pending_turn += slot[TURN] - (slot[SPLIT] if is_past_node else 0)
        hypothesis.slot_indices[level] += 1
        hypothesis.is_past_node[level] = False

        # End the successor, draw its next edge, or derive that edge.
        if slot[IS_LAST]:
            _leave_rule(hypothesis)
            return RETURN
        if is_constant_edge:
            return DRAW
        _enter_rule(hypothesis, level - 1, slot[LABEL])


@inner
def _enter_rule(hypothesis: Any, level: int, rule: int) -> None:
    """Make the start of `rule` at `level` the current frame."""
    hypothesis.level, hypothesis.rules[level] = level, rule
    hypothesis.slot_indices[level], hypothesis.is_past_node[level] = 0, False
    hypothesis.first_nodes[level] = hypothesis.node


@inner
def _leave_rule(hypothesis: Any) -> None:
    """Return from the current frame, and record it if it is the highest whole subtree so far."""
    level = hypothesis.level
    first_node = hypothesis.first_nodes[level]
    if level > hypothesis.subtree_level and first_node != _BEFORE_PATH:
        hypothesis.subtree_level, hypothesis.subtree_rule = level, hypothesis.rules[level]
        hypothesis.subtree_first_node, hypothesis.subtree_last_node = first_node, hypothesis.node
    hypothesis.level += 1


@inner
def push_forks(
    stack: Hypotheses, size: int, event: int, start: Start, family: Family, max_cost: float
) -> int:
    """Replace ``stack[size]`` by its forks that cost less than `max_cost`; return the new size.

    `event` is from `advance_derivation`. The stack's last entry is scratch space for the original.
    Each fork is written to ``stack[size]``, and is kept only if `size` then grows.
    """
    stack[-1] = stack[size]
    max_size = len(stack) - 2
    if event == _MISSING_PARENT:  # one fork for each slot that could have derived the top frame
        for rule in range(family.max_rule_count):
            for slot_index in range(family.max_edge_count + 1):
                if _can_add_parent(stack[-1], rule, slot_index, family):
                    stack[size] = stack[-1]
                    stack[size].cost += _add_parent(stack[size], rule, slot_index, family)
                    if stack[size].cost < max_cost and size < max_size:
                        size += 1
        return size

    # One fork for each value of the variable. In node rewriting, a label may also be NO_SYMBOL.
    low, high = _get_value_range(stack[-1], event, start, family)
    last_option = high + 1 if event == LABEL and family.rewrites_nodes else high
    for option in range(low, last_option + 1):
        stack[size] = stack[-1]
        value = option if option <= high else NO_SYMBOL
        stack[size].cost += _assign_variable(stack[size], event, value, start.period, family)
        if stack[size].cost < max_cost and size < max_size:
            size += 1
    return size


@inner
def _can_add_parent(hypothesis: Any, rule: int, slot_index: int, family: Family) -> bool:
    """Return whether a slot of `rule` can derive the top frame, which has just returned."""
    slots, child_rule = hypothesis.slots, hypothesis.rules[hypothesis.level - 1]
    is_last, label = slots[rule, slot_index, IS_LAST], slots[rule, slot_index, LABEL]
    if hypothesis.level > _MAX_LEVEL or is_last == UNDECIDED:
        return False
    if is_last and not family.rewrites_nodes:  # no edge follows the last slot
        return False
    if rule == child_rule and slots[rule, 1, IS_LAST] == 1:  # a single edge would derive itself
        return False
    return bool((label == UNDECIDED) | (label == child_rule))


@inner
def _add_parent(hypothesis: Any, rule: int, slot_index: int, family: Family) -> float:
    """Create the parent of the top frame, and return the cost of that decision."""
    level = hypothesis.level
    hypothesis.slots[rule, slot_index, LABEL] = hypothesis.rules[level - 1]
    # The parent resumes at the next slot or, in node rewriting, just past the node of this one.
    hypothesis.rules[level], hypothesis.is_past_node[level] = rule, family.rewrites_nodes
    hypothesis.slot_indices[level] = slot_index if family.rewrites_nodes else slot_index + 1
    if slot_index == 0:
        hypothesis.first_nodes[level], start_cost = hypothesis.first_nodes[level - 1], _LIKELY_COST
    else:
        hypothesis.first_nodes[level], start_cost = _BEFORE_PATH, _INNER_START_COST
    return _compute_label_cost(hypothesis, rule, family) + start_cost


@inner
def _get_value_range(
    hypothesis: Any, variable: int, start: Start, family: Family
) -> tuple[int, int]:
    """Return the least and greatest value of the current slot's `variable`, `NO_SYMBOL` aside."""
    if variable == IS_LAST:
        return 0, 1
    if variable == LABEL:
        return 0, family.max_rule_count - 1
    slots = hypothesis.slots[hypothesis.rules[hypothesis.level]]
    is_last = slots[hypothesis.slot_indices[hypothesis.level], IS_LAST]
    if variable == TURN and family.is_balanced and is_last and slots[0, TURN] != UNDECIDED:
        closing_turn = -_sum_turns(hypothesis)  # the only one that balances the successor
        return closing_turn, closing_turn
    return get_turn_range(start)


@inner
def _assign_variable(
    hypothesis: Any, variable: int, value: int, period: int, family: Family
) -> float:
    """Set the undecided `variable`, and return the cost of `value`: infinite if it is invalid."""
    level, slots = hypothesis.level, hypothesis.slots
    rule, slot_index = hypothesis.rules[level], hypothesis.slot_indices[level]
    slots[rule, slot_index, variable] = value
    if variable == LABEL:
        return _compute_label_cost(hypothesis, value, family)
    if variable == IS_LAST and value:
        min_edge_count = 2 if rule == 0 else 1
        return _END_COST if slot_index >= min_edge_count else np.inf
    if variable == IS_LAST:
        return _EDGE_COST if slot_index < family.max_edge_count else np.inf
    if variable == SPLIT or not slots[rule, slot_index, IS_LAST]:
        return compute_turn_cost(value)

    # This is the closing turn of a successor, which is cheap if it restores the heading.
    net_turn = _sum_turns(hypothesis) + value
    if slots[rule, 0, TURN] == UNDECIDED:  # the path began after the opening turn
        if family.is_balanced:
            slots[rule, 0, TURN] = -net_turn
        return compute_turn_cost(value)
    is_balanced = (net_turn % period if period else net_turn) == 0
    return _LIKELY_COST if is_balanced else compute_turn_cost(value) + _BIT_COST


@inner
def _compute_label_cost(hypothesis: Any, label: int, family: Family) -> float:
    """Return the description length of `label`, and count its rule as used."""
    if label == 1 and hypothesis.rule_count == 1:
        hypothesis.rule_count = 2
        return _SECOND_RULE_COST
    # About one bit for each option beyond the first. In node rewriting, `NO_SYMBOL` is an option.
    option_count = hypothesis.rule_count + (1 if family.rewrites_nodes else 0)
    return _BIT_COST * float(option_count - 1)


@inner
def _sum_turns(hypothesis: Any) -> int:
    """Return the sum of the decided turns before the current slot."""
    rule, total = hypothesis.rules[hypothesis.level], 0
    for slot_index in range(hypothesis.slot_indices[hypothesis.level]):
        if hypothesis.slots[rule, slot_index, TURN] != UNDECIDED:
            total += hypothesis.slots[rule, slot_index, TURN]
    return total
