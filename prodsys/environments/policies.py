"""Policies, which map rows of inputs to actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import IntRows, Ints
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.environments.features import EncodedRows

Action = int | str

# A function of rows, or an object with `predict(rows)`. If its `memory` is nonzero, it also has
# `recall(rows, registers)`, which returns the actions and the next registers. If its
# `accepts_action_mask` is true, both methods take the keyword `action_mask`.
Policy = Any


def create_label_array(actions: tuple[Action, ...]) -> NDArray[Any]:
    """Return the action labels as an array, without converting integer labels to strings."""
    return np.array(actions, dtype=object if len(set(map(type, actions))) > 1 else None)


def make_constant_policy(action: Action) -> Policy:
    """Return the policy that chooses `action` for every row."""
    return lambda rows: [action] * len(rows)


def get_memory_bits(policy: Policy) -> int:
    """Return the width of the policy's memory register, which is 0 for a stateless policy."""
    return getattr(policy, "memory", 0)


def check_stateless(name: str, policy: Policy) -> None:
    """Raise ProdsysError if the policy given as the parameter `name` has a memory register."""
    if bit_count := get_memory_bits(policy):
        raise ProdsysError(f"{name} must have no memory, got memory={bit_count}")


def query_policy(
    policy: Policy,
    rows: EncodedRows,
    actions: tuple[Action, ...],
    registers: Ints | None = None,
    action_mask: IntRows | None = None,
) -> tuple[NDArray[Any], Ints]:
    """Run a policy on a batch of observations.

    Parameters
    ----------
    policy : Policy
    rows : EncodedRows of shape (row_count, input_count)
    actions : tuple
        The environment's action labels; empty if actions are continuous.
    registers : ndarray of shape (row_count,), optional
        The memory register of each row; 0 by default.
    action_mask : ndarray of shape (row_count, action_count), optional
        Nonzero where an action is allowed. It is passed to policies that accept it.

    Returns
    -------
    chosen : ndarray of shape (row_count,)
        Indices into `actions`, or the continuous actions.
    registers : ndarray of shape (row_count,)
        The next memory registers.
    """
    registers = np.zeros(len(rows), dtype=np.int64) if registers is None else registers
    if action_mask is not None and getattr(policy, "accepts_action_mask", False):
        # The policy may list the same actions in another order, or only some of them.
        columns = _to_action_indices(create_label_array(policy.actions), actions)
        outputs, registers = policy.recall(rows, registers, action_mask=action_mask[:, columns])
    elif get_memory_bits(policy):
        outputs, registers = policy.recall(rows, registers)
    elif callable(predict := getattr(policy, "predict", policy)):
        outputs = predict(rows)
    else:
        raise ProdsysError(
            f"policy must be a function or have a predict method, got {format_excerpt(policy)}"
        )
    outputs = np.asarray(outputs)
    if outputs.shape != (len(rows),):
        raise ProdsysError(
            f"policy must return one action for each of {format_count(len(rows), 'row')}, "
            f"got the shape {outputs.shape}"
        )
    return _to_action_indices(outputs, actions) if actions else outputs.astype(float), registers


def _to_action_indices(labels: NDArray[Any], actions: tuple[Action, ...]) -> Ints:
    are_indices = labels.dtype.kind == "i" and actions == tuple(range(len(actions)))
    if are_indices and labels.min() >= 0 and labels.max() < len(actions):
        return labels.astype(np.int64, copy=False)
    indices = {action: index for index, action in enumerate(actions)}
    try:
        return np.array([indices[label] for label in labels.tolist()], dtype=np.int64)
    except KeyError as error:
        raise ProdsysError(f"{error} is not among the actions {format_excerpt(actions)}") from None
