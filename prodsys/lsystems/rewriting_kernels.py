"""The kernels of a derivation step, which operate on a word's letter codes.

A step has two phases: it selects an outcome for each module, and then concatenates their
successors. With R rules and K letters, an outcome is the index of the rule that fires, R plus the
module's code if the module is kept, or R + K if it is deleted. The word has n modules.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, Int32Array, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import sample_uniform_at
from prodsys.lsystems.grammar import FIND_MODULE
from prodsys.lsystems.jitter import derive_jitter_key
from prodsys.lsystems.word import JitterKeys

Outcomes = NDArray[np.uint16]
Offsets = NDArray[np.uint32]

# The role of a letter in the search for a context: a module that is compared or skipped, or a
# bracket. A right search stops at a CLOSING bracket, and passes an IGNORED_CLOSING one.
CONSIDERED, IGNORED, OPENING, CLOSING, IGNORED_CLOSING = range(5)

NO_GUARD = -1
UNKNOWN_OUTCOME = np.iinfo(np.uint16).max

# Indices are unsigned, so that Numba omits its test for a negative one.
PATTERN_DTYPE = np.dtype(
    [
        ("start", np.uint32),  # the left side is this range of `PatternTable.codes`
        ("predecessor_start", np.uint32),
        ("right_start", np.uint32),
        ("stop", np.uint32),
        ("priority", np.int64),
        ("guard_row", np.int64),  # of the guard values, or NO_GUARD
        ("weight", np.float64),
        ("has_weight", np.bool_),
    ],
    align=True,
)


class PatternTable(NamedTuple):
    """The left sides of a grammar's rules."""

    rules: NDArray[np.void]  # (R,) of PATTERN_DTYPE
    codes: IntArray  # the concatenated left sides, with each left context reversed
    search_modes: Offsets  # for each of `codes`, its row of `ContextIndex.right`
    candidates: Offsets  # rule indices, sorted by first predecessor code and then by priority
    candidate_starts: Offsets  # (K + 1,): offsets into `candidates`
    is_cacheable: BoolArray  # (K,): whether a letter and its two neighbours determine its outcome
    # By the letter's code, and 1 + that of its left and of its right neighbour or else 0.
    cache: Outcomes  # an outcome, or UNKNOWN_OUTCOME


class SuccessorTable(NamedTuple):
    """The modules that each outcome produces."""

    starts: IntArray  # (R + K + 2,): offsets into `codes`
    codes: ByteArray
    parameter_counts: IntArray  # (R + K + 1,)


class MatchScratch(NamedTuple):
    """Temporary arrays for the selection of one module's rule."""

    rules: IntArray  # (R,): the rules that match
    cumulative_weights: FloatArray  # (R,)
    term_positions: IntArray  # like `PatternTable.codes`


class ContextIndex(NamedTuple):
    """A word's codes, and the position of each module's neighbours in the branching structure."""

    codes: ByteArray
    left: Int32Array  # (n,): the position of the left neighbour, or -1
    right: Int32Array  # (modes, n + 1): the first position from here at which a search stops


@kernel
def count_outcomes(outcomes: Outcomes, counts: IntArray) -> None:
    """Add the histogram of `outcomes` to `counts`; `np.bincount` would copy them to 64 bits."""
    for outcome in outcomes:
        counts[outcome] += 1


@kernel
def find_left_neighbors(
    codes: ByteArray, roles: IntArray, neighbors: Int32Array, stack: Int32Array
) -> int:
    """Store the previous considered module on the path to the root; return the word's last."""
    previous, depth = -1, 0
    for position in range(len(codes)):
        neighbors[position] = previous
        role = roles[codes[position]]
        previous = position if role == CONSIDERED else previous
        if role == OPENING:
            stack[depth] = previous
            depth += 1
        elif role == CLOSING:
            depth -= 1
            previous = stack[depth]
    return previous


@kernel
def find_right_neighbors(
    codes: ByteArray, roles: IntArray, neighbors: Int32Array, stack: Int32Array
) -> None:
    """Store the position of the next considered module or ``]``, skipping whole branches."""
    following, depth = len(codes), 0
    neighbors[following] = following
    for position in range(len(codes) - 1, -1, -1):
        role = roles[codes[position]]
        following = position if role == CONSIDERED else following
        if role in (CLOSING, IGNORED_CLOSING):
            stack[depth] = following
            depth += 1
            following = position if role == CLOSING else following
        elif role == OPENING:
            depth -= 1
            following = stack[depth]
        neighbors[position] = following


@kernel
def fill_parameter_offsets(codes: ByteArray, arities: IntArray, offsets: Offsets) -> None:
    """Store the exclusive prefix sum of the modules' arities."""
    total = 0
    for position in range(len(codes)):
        offsets[position] = total
        total += arities[codes[position]]


@kernel
def find_matches(
    patterns: PatternTable, rule: int, word: ContextIndex, starts: IntArray, positions: IntArray
) -> int:
    """Fill a row of `positions` for each of `starts` at which `rule` matches; return the count.

    A row has the position of each matched module, in the order of `PatternTable.codes`.
    """
    patterns, word, positions = borrow_arrays((patterns, word, positions))
    count = 0
    for start in starts:
        count += _match_pattern(patterns, rule, word, start, positions[count])
    return count


@inner
def _match_pattern(
    patterns: PatternTable, rule: int, word: ContextIndex, start: int, positions: IntArray
) -> bool:
    """Return whether the left side of `rule` matches at `start`, and store the terms' positions."""
    pattern, position = patterns.rules[rule], start
    for term in range(pattern.start, pattern.stop):
        if term < pattern.predecessor_start:
            position = word.left[position]
        elif term < pattern.right_start:
            position = start + term - pattern.predecessor_start
        else:
            position = word.right[patterns.search_modes[term], position + 1]
        if not 0 <= position < len(word.codes) or word.codes[position] != patterns.codes[term]:
            return False
        positions[term - pattern.start] = position
    return True


@kernel
def look_up_outcomes(codes: ByteArray, letter_outcomes: Outcomes, outcomes: Outcomes) -> None:
    """Fill `outcomes` for a grammar in which a module's letter alone determines its outcome."""
    for position in range(len(codes)):
        outcomes[position] = letter_outcomes[codes[position]]


@kernel
def select_outcomes(
    patterns: PatternTable,
    word: ContextIndex,
    start: int,
    guard_values: BoolArray,
    key: int,
    sample_indices: JitterKeys,
    scratch: MatchScratch,
    outcomes: Outcomes,
) -> None:
    """Fill `outcomes` for the block at `start` as `by_priority` would, with the same samples.

    The first rule that matches fires if it has no weight. Otherwise, the weighted rules of its
    priority compete by roulette selection. `guard_values` has shape (guards, block length). If
    `sample_indices` is empty, the positions index the random stream `key`.
    """
    patterns, word, guard_values, scratch = borrow_arrays((patterns, word, guard_values, scratch))
    codes, left, right = word
    matches, cumulative_weights, _ = scratch
    for index in range(len(outcomes)):
        position, left_key, right_key = start + index, 0, 0
        code = codes[position]
        if len(left) and left[position] >= 0:
            left_key = 1 + codes[left[position]]
        if len(right) and right[FIND_MODULE, position + 1] < len(codes):
            right_key = 1 + codes[right[FIND_MODULE, position + 1]]
        outcome = patterns.cache[code, left_key, right_key]
        if outcome == UNKNOWN_OUTCOME:
            outcome = len(patterns.rules) + code  # the module is kept
            count = _collect_matches(patterns, word, position, guard_values, index, scratch)
            if count and not patterns.rules[matches[0]].has_weight:
                outcome = matches[0]
            elif count:
                sample_index = int(sample_indices[position]) if len(sample_indices) else position
                threshold = sample_uniform_at(key, sample_index) * cumulative_weights[count - 1]
                selected = 0
                for match in range(count):  # branch-free, as the comparison is unpredictable
                    selected += cumulative_weights[match] <= threshold
                outcome = matches[selected] if selected < count else outcome
            if patterns.is_cacheable[code]:
                patterns.cache[code, left_key, right_key] = outcome
        outcomes[index] = outcome


@inner
def _collect_matches(
    patterns: PatternTable,
    word: ContextIndex,
    position: int,
    guard_values: BoolArray,
    column: int,
    scratch: MatchScratch,
) -> int:
    """Store the rules that compete at `position` in `scratch`, and return their count.

    They are either one rule without a weight, or weighted rules of one priority. `column` is that
    of `position` in `guard_values`.
    """
    matches, cumulative_weights, term_positions = scratch
    code, count, total_weight = word.codes[position], 0, 0.0
    for row in range(patterns.candidate_starts[code], patterns.candidate_starts[code + 1]):
        rule = patterns.candidates[row]
        pattern = patterns.rules[rule]
        if count and not (
            pattern.has_weight and pattern.priority == patterns.rules[matches[0]].priority
        ):
            continue
        if pattern.guard_row != NO_GUARD and not guard_values[pattern.guard_row, column]:
            continue
        is_one_module = pattern.stop - pattern.start == 1  # which is known to match
        if is_one_module or _match_pattern(patterns, rule, word, position, term_positions):
            total_weight += pattern.weight
            matches[count], cumulative_weights[count] = rule, total_weight
            count += 1
            if not pattern.has_weight:
                break
    return count


@kernel
def delete_consumed_modules(
    codes: ByteArray, roles: IntArray, spans: IntArray, outcomes: Outcomes
) -> None:
    """Mark as deleted the modules that an earlier match or a cut consumes.

    ``spans[outcome]`` is the length of the predecessor, or 0 for a cut, which ends its branch.
    """
    deleted, position = len(spans) - 1, 0
    while position < len(codes):
        span = spans[outcomes[position]]
        if span:
            for consumed in range(position + 1, position + span):
                outcomes[consumed] = deleted
            position += span
            continue
        depth = 0
        while position < len(codes) and (depth or roles[codes[position]] != CLOSING):
            role = roles[codes[position]]
            depth += (role == OPENING) - (role == CLOSING)
            outcomes[position] = deleted
            position += 1


@kernel
def expand_outcomes(
    starts: IntArray, values: ByteArray, outcomes: Outcomes, output: ByteArray
) -> None:
    """Concatenate ``values[starts[outcome]:starts[outcome + 1]]`` for all `outcomes`."""
    length = 0
    for outcome in outcomes:
        start, end = starts[outcome], starts[outcome + 1]
        if end - start == 1:  # the common case; the loop's setup would cost more than the copy
            output[length] = values[start]
        else:  # unsigned indices need no test for a negative value, so the loop vectorizes
            for index in range(np.uint64(end - start)):
                output[np.uint64(length) + index] = values[np.uint64(start) + index]
        length += end - start


@kernel
def expand_jitter_keys(
    starts: IntArray,
    inheriting_offsets: IntArray,
    outcomes: Outcomes,
    stream_key: int,
    keys: JitterKeys,
    output: JitterKeys,
) -> None:
    """Store the jitter key of each module of the next word."""
    length = 0
    for position in range(len(outcomes)):
        outcome, parent_key = outcomes[position], int(keys[position])
        for offset in range(starts[outcome + 1] - starts[outcome]):
            inheriting_offset = inheriting_offsets[outcome]
            output[length] = derive_jitter_key(stream_key, parent_key, offset, inheriting_offset)
            length += 1


@kernel
def copy_kept_parameters(
    parameter_counts: IntArray,
    rule_count: int,
    outcomes: Outcomes,
    offsets: Offsets,
    parameters: FloatArray,
    output: FloatArray,
    output_offsets: IntArray,
) -> int:
    """Copy the parameters of kept modules to `output`, and return the length that all will take.

    `offsets` locates each module's parameters in `parameters`. `output_offsets` receives the start
    of its successor's in `output`, where the caller evaluates those of the rules that fired.
    """
    length = 0
    for index in range(len(outcomes)):
        output_offsets[index] = length
        count = parameter_counts[outcomes[index]]
        if outcomes[index] >= rule_count:
            for parameter in range(count):
                output[length + parameter] = parameters[offsets[index] + parameter]
        length += count
    return length
