"""Binary mechanisms, defined by rules with a schema on the inputs and a guard on their sum."""

from collections.abc import Iterable

import numpy as np

from prodsys.automata.schemata import compute_bit_masks
from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import Expression
from prodsys.core.expressions.evaluator import evaluate_finite
from prodsys.core.schemata import Schema

MAX_INPUTS = 13  # a truth table has 2**input_count rows
UNCHANGED = 2  # the table entry for inputs that no rule matches


def parse_bit(text: str) -> int:
    """Parse the next state of a binary mechanism."""
    if text not in ("0", "1"):
        raise ProdsysError(f"the next state must be 0 or 1, not {format_excerpt(text)}")
    return int(text)


def evaluate_guard(guard: Expression | None, active_count: int) -> bool:
    """Evaluate an optional guard with ``n = active_count``."""
    return guard is None or bool(evaluate_finite(guard, {"n": float(active_count)}))


def build_truth_table(
    rules: Iterable[tuple[Schema, Expression | None, int]],
    input_count: int,
    uncounted_mask: int = 0,
) -> ByteArray:
    """Tabulate the result of the first matching rule for every input combination.

    Parameters
    ----------
    rules : iterable of (schema, guard, result)
        The rules in priority order.
    input_count : int
        Length of the schemata.
    uncounted_mask : int
        Bit mask of the inputs that do not contribute to a guard's ``n``.

    Returns
    -------
    ndarray of shape (2**input_count,)
        0, 1 or `UNCHANGED`. The first input is the most significant bit of the index.
    """
    indices = np.arange(2**input_count)
    table = np.full(len(indices), UNCHANGED, np.uint8)
    active_counts = np.bitwise_count(indices & ~uncounted_mask)
    for schema, guard, result in rules:
        mask, value = compute_bit_masks(schema)
        matches = (table == UNCHANGED) & (indices & mask == value)
        if guard is not None:
            variables = {"n": active_counts[matches].astype(float)}
            matches[matches] = evaluate_finite(guard, variables) != 0
        table[matches] = result
    return table
