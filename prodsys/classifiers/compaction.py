"""Reduction of a population to a short decision list with the same greedy actions.

This module collects the examples on which the actions must agree, and validates the result.
"""

import itertools
import math
from typing import Any

import numpy as np

from prodsys.classifiers.agents import Agent
from prodsys.classifiers.memory import copy_registers
from prodsys.classifiers.sequential_covering import Examples, compact_rules
from prodsys.classifiers.settings import are_discrete
from prodsys.classifiers.system import Classifier
from prodsys.core.arrays import FloatRows
from prodsys.core.errors import ProdsysError
from prodsys.environments.base import Environment
from prodsys.environments.boolean import BooleanFunction
from prodsys.environments.features import EncodedRows, Inputs

_MAX_ENUMERATED_ROWS = 2**16
_MIN_AGREEMENT = 0.99  # with the learner, on a held-out sample of an environment

# An environment is sampled in rounds of greedy episodes and random steps.
_ROUND_STEPS = 20_000  # the most that the greedy episodes can take
_MIN_ROUND_EPISODES = 10
_RANDOM_POLICY_STEPS = 5000
_MAX_ROUNDS = 30
_MAX_SAMPLED_ROWS = 10_000  # no further round starts beyond this many distinct rows
_MAX_CALLS = 20_000  # or beyond this many calls of the policy
_HELD_OUT_SEED = _MAX_ROUNDS  # each round uses its index as the seed


class _RecordingPolicy:
    """Acts as a learner does, and records the distinct situations in which it is queried."""

    accepts_action_mask = True

    def __init__(self, learner: Agent[Any, Any]) -> None:
        self.learner, self.actions, self.memory = learner, learner.actions, learner.memory
        self.records: dict[bytes, None] = {}  # an ordered set
        self.has_seen_mask, self.call_count = False, 0

    def predict(self, rows: Any) -> Any:
        return self.recall(rows, None)[0]

    def recall(self, rows: Any, registers: Any, action_mask: Any = None) -> Any:
        self.call_count += 1
        self.record(self.learner.task.inputs.encode(rows), registers, action_mask)
        return self.learner.recall(rows, registers, action_mask=action_mask)

    def record(self, rows: FloatRows, registers: Any, action_mask: Any = None) -> None:
        self.has_seen_mask |= action_mask is not None
        masks = np.ones((len(rows), len(self.actions))) if action_mask is None else action_mask
        # A record is the bytes of one float64 row: the inputs, the register and the action mask.
        table = np.column_stack([rows, copy_registers(registers, len(rows)), masks])
        self.records.update(dict.fromkeys(row.tobytes() for row in table))

    def record_all_registers(self, rows: FloatRows) -> None:
        for register in range(1 << self.memory):
            self.record(rows, np.full(len(rows), register))

    def to_examples(self) -> Examples:
        table = np.frombuffer(b"".join(self.records)).reshape(len(self.records), -1)
        input_count = len(self.learner.task.inputs)
        rows, registers, masks = np.hsplit(table, [input_count, input_count + 1])
        return Examples(rows.copy(), registers.ravel().astype(int), masks.astype(int))


def compact_learner(learner: Agent[Any, Any], data: Any) -> Classifier:
    """Compact on examples from `data`; return all rules if the result fails a held-out sample."""
    if isinstance(data, BooleanFunction) and _is_enumerable(learner.task.inputs):
        data = None
    examples = _collect_examples(learner, data)
    system = compact_rules(learner.system, examples)
    if not (isinstance(data, Environment) and examples.action_masks.all()):
        return system
    rows = EncodedRows.from_array(data.sample(_RANDOM_POLICY_STEPS, _HELD_OUT_SEED), system.inputs)
    agreement = np.mean(system.predict(rows) == learner.predict(rows))
    return system if agreement >= _MIN_AGREEMENT else learner.system


def _collect_examples(learner: Agent[Any, Any], data: Any) -> Examples:
    """Collect examples from an environment, from rows or, if `data` is None, from all inputs."""
    recorder, inputs = _RecordingPolicy(learner), learner.task.inputs
    if isinstance(data, Environment):
        _sample_environment(data, recorder)
    else:
        rows = _enumerate_rows(inputs) if data is None else inputs.encode(data)
        recorder.record_all_registers(rows)
    if not recorder.records:
        raise ProdsysError("data must have at least one row, got none")
    return recorder.to_examples()


def _sample_environment(environment: Environment, recorder: _RecordingPolicy) -> None:
    """Record rounds of episodes, until one finds no new situation or a limit is reached."""
    environment.evaluate(recorder)
    episode_count = max(_ROUND_STEPS // environment.max_steps, _MIN_ROUND_EPISODES)
    for seed in range(1, _MAX_ROUNDS):
        previous_count = len(recorder.records)
        environment.evaluate(recorder, episode_count, seed)
        if not recorder.has_seen_mask:
            recorder.record_all_registers(environment.sample(_RANDOM_POLICY_STEPS, seed))
        is_growing = previous_count < len(recorder.records) < _MAX_SAMPLED_ROWS
        if not is_growing or recorder.call_count > _MAX_CALLS:
            break


def _list_domains(inputs: Inputs) -> list[list[float]]:
    """List the encoded values of each discrete input, with NaN if it may be missing."""
    domains: list[list[float]] = []
    for feature in inputs:
        values = range(len(feature.categories) or 2)
        domains.append([*values, math.nan] if feature.gaps else [*values])
    return domains


def _is_enumerable(inputs: Inputs) -> bool:
    row_count = math.prod(map(len, _list_domains(inputs)))
    return are_discrete(inputs) and row_count <= _MAX_ENUMERATED_ROWS


def _enumerate_rows(inputs: Inputs) -> FloatRows:
    if not _is_enumerable(inputs):
        raise ProdsysError(
            "the learner was loaded or trained without an environment, and its inputs are too "
            "many to enumerate; call compact(environment) or compact(rows)"
        )
    return np.array([*itertools.product(*_list_domains(inputs))], dtype=np.float64)
