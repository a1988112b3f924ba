"""Kernels that evaluate a rule set on a batch of rows. Inner loops run along the rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatRows, Floats, Ints
from prodsys.core.kernels import inner, kernel

TIE_TOLERANCE = 1e-9  # relative; makes the greedy choice independent of the order of summation

CLAUSE_DTYPE = np.dtype(
    [
        ("column", np.int64),
        ("low", np.float64),
        ("high", np.float64),
        ("accepts_missing", np.bool_),
        ("mask_offset", np.int64),  # in `category_masks`, or NO_CATEGORIES
    ],
    align=True,
)
NO_CATEGORIES = -1


class ClauseArrays(NamedTuple):
    """The clauses of all rules. Rule ``r`` has ``clauses[starts[r] : starts[r + 1]]``."""

    starts: Ints
    clauses: NDArray[np.void]  # of `CLAUSE_DTYPE`
    category_masks: BoolArray  # for each categorical clause, whether it accepts each category


@kernel
def match_rows(rules: ClauseArrays, columns: FloatRows, matches: BoolArray) -> None:
    """Fill `matches` (rule_count, row_count) from `columns` (input_count, row_count)."""
    for rule in range(len(matches)):
        is_match = matches[rule]
        for row in range(len(is_match)):
            is_match[row] = True
        for index in range(rules.starts[rule], rules.starts[rule + 1]):
            clause = rules.clauses[index]
            values, low, high = columns[clause["column"]], clause["low"], clause["high"]
            accepts_missing, offset = clause["accepts_missing"], clause["mask_offset"]
            if offset == NO_CATEGORIES:
                for row in range(len(is_match)):
                    value = values[row]
                    is_inside = (low <= value) & (value <= high)
                    is_match[row] &= is_inside | (accepts_missing & np.isnan(value))
            else:
                for row in range(len(is_match)):
                    if np.isnan(values[row]):
                        is_match[row] &= accepts_missing
                    else:
                        is_match[row] &= rules.category_masks[offset + int(values[row])]


@kernel
def keep_first_matches(matches: BoolArray, is_decided: BoolArray) -> None:
    """Clear all but the first match of each row. `is_decided` (row_count,) starts as False."""
    for rule in range(len(matches)):
        is_match = matches[rule]
        for row in range(len(is_match)):
            is_match[row] &= not is_decided[row]
            is_decided[row] |= is_match[row]


@kernel
def accumulate_votes(
    matches: BoolArray, choices: Ints, coefficients: FloatRows, columns: FloatRows, votes: FloatRows
) -> None:
    """Add each matching rule's value to `votes` (choice_count, row_count).

    A row of `coefficients` is a constant, optionally followed by a slope for each of `columns`.
    """
    for rule in range(len(matches)):
        is_match, totals, constant = matches[rule], votes[choices[rule]], coefficients[rule, 0]
        for row in range(len(is_match)):
            totals[row] += constant if is_match[row] else 0.0
        for index in range(coefficients.shape[1] - 1):
            slope, values = coefficients[rule, index + 1], columns[index]
            if slope:
                for row in range(len(is_match)):
                    totals[row] += slope * values[row] if is_match[row] else 0.0


@kernel
def select_best_choices(votes: FloatRows, default: int, best: Ints) -> None:
    """Fill `best` (row_count,) with the greedy choices of `votes` (choice_count, row_count)."""
    for row in range(len(best)):
        best[row] = find_greedy_choice(votes[:, row], default)


@inner
def find_greedy_choice(votes: Floats, default: int) -> int:
    """Return the first choice with the highest vote, or `default` if there is no vote."""
    best_choice, threshold = default, -np.inf
    for choice in range(len(votes)):
        if votes[choice] > threshold:
            best_choice, threshold = choice, votes[choice] + TIE_TOLERANCE * abs(votes[choice])
    return best_choice
