"""Alignment of the words of two consecutive steps, which preserves their branching structure.

A module is identified by its letter and its jitter key, which it keeps from step to step.
"""

import numpy as np

from prodsys.core.arrays import BoolArray, ByteArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.lsystems.turtle.actions import CUT, NO_OP, POP, PUSH
from prodsys.lsystems.word import MAX_LETTERS, JitterKeys


def align_words(
    codes: ByteArray, keys: JitterKeys, old_length: int, actions: IntArray
) -> tuple[IntArray, IntArray]:
    """Align two concatenated words, without the modules that are inert or cut off.

    `actions` is the turtle's action for each letter. For each module of the merged word, returns
    its index in the first word and its index in the second, or -1 for a word that lacks it.
    """
    old_indices = _find_executed_modules(codes[:old_length], actions)
    new_indices = _find_executed_modules(codes[old_length:], actions) + old_length
    old_codes, new_codes = codes[old_indices], codes[new_indices]

    # Match the modules that have the same key and letter in both words.
    old_ids = keys[old_indices].astype(np.int64) * MAX_LETTERS + old_codes
    new_ids = keys[new_indices].astype(np.int64) * MAX_LETTERS + new_codes
    _, old_matches, new_matches = np.intersect1d(old_ids, new_ids, return_indices=True)
    matches = np.full(len(old_codes), -1)
    matches[old_matches] = new_matches
    is_matched = np.zeros(len(new_codes), np.bool_)
    is_matched[new_matches] = True

    branch_ends = _find_branch_ends(new_codes, actions)
    old_rows, new_rows = np.full((2, len(old_codes) + len(new_codes)), -1)
    count = _merge_words(
        old_codes, new_codes, actions, matches, is_matched, branch_ends, old_rows, new_rows
    )
    # The appended element maps the index -1, a missing module, to -1.
    return np.append(old_indices, -1)[old_rows[:count]], np.append(new_indices, -1)[
        new_rows[:count]
    ]


def find_supporting_modules(codes: ByteArray, actions: IntArray, is_target: BoolArray) -> BoolArray:
    """Return the mask of the modules whose turtle state is inherited by a later target module.

    Such a target lies between the module and the end of the branch that continues after it.
    """
    targets_before = np.append(0, np.cumsum(is_target))
    is_supporting: BoolArray = (
        targets_before[_find_branch_ends(codes, actions)[1:]] > targets_before[1:]
    )
    return is_supporting


def _find_executed_modules(codes: ByteArray, actions: IntArray) -> IntArray:
    """Return the indices of the modules that have an action and are not cut off."""
    is_executed = (actions != NO_OP)[codes]
    if len(cuts := np.flatnonzero((actions == CUT)[codes])):
        # A difference array: +1 at each cut, and -1 at the end of its branch.
        changes = -np.bincount(_find_branch_ends(codes, actions)[cuts], minlength=len(codes) + 1)
        changes[cuts] += 1
        is_executed &= np.cumsum(changes)[:-1] == 0
    return np.flatnonzero(is_executed)


def _find_branch_ends(codes: ByteArray, actions: IntArray) -> IntArray:
    """Return the index of the ``]`` that ends the branch of each module, or the word's length.

    A ``[`` belongs to the enclosing branch. The result has one more element, for the word's end.
    """
    branch_ends = np.full(len(codes) + 1, len(codes))
    _fill_branch_ends(codes, actions, np.empty(len(codes), np.int64), branch_ends)
    return branch_ends


@kernel
def _fill_branch_ends(
    codes: ByteArray, actions: IntArray, stack: IntArray, branch_ends: IntArray
) -> None:
    end, depth = len(codes), 0
    for index in range(len(codes) - 1, -1, -1):
        if actions[codes[index]] == POP:
            stack[depth] = end
            depth += 1
            end = index
        elif actions[codes[index]] == PUSH and depth:
            depth -= 1
            end = stack[depth]
        branch_ends[index] = end


@kernel
def _merge_words(
    old_codes: ByteArray,
    new_codes: ByteArray,
    actions: IntArray,
    matches: IntArray,
    is_matched: BoolArray,
    branch_ends: IntArray,
    old_rows: IntArray,
    new_rows: IntArray,
) -> int:
    """Store each merged module's old and new index, where it has one, and return their count.

    `matches` has the new index of each old module, or -1. A match is kept if it lies ahead in the
    corresponding branch. Otherwise the module is paired with the next new one, if that has the
    same letter and `is_matched` is false for it. A branch whose ``[`` is unpaired is removed
    whole, so brackets stay balanced.
    """
    count = 0
    cursor = 0  # the first new module that has no row yet
    removed_depth = 0  # the number of open branches that are being removed
    for index in range(len(old_codes)):
        action = actions[old_codes[index]]
        match, end = matches[index], branch_ends[cursor]
        if removed_depth:
            match = -1
        elif action == POP:
            match = end if end < len(new_codes) else -1
        elif match < cursor or branch_ends[match] != end:
            is_unmatched = cursor < end and not is_matched[cursor]
            match = cursor if is_unmatched and new_codes[cursor] == old_codes[index] else -1
        if match >= 0:
            count = _append_new_modules(new_rows, count, cursor, match)
            cursor = match + 1
        else:
            removed_depth = max(removed_depth + (action == PUSH) - (action == POP), 0)
        old_rows[count], new_rows[count] = index, match
        count += 1
    return _append_new_modules(new_rows, count, cursor, len(new_codes))


@inner
def _append_new_modules(new_rows: IntArray, count: int, start: int, stop: int) -> int:
    """Add a row for each new module from `start` to `stop`, and return the new row count."""
    for index in range(start, stop):
        new_rows[count + index - start] = index
    return count + stop - start
