"""A readable record of each learning step."""

import math
from typing import Any, NamedTuple

from prodsys.classifiers.actions import Result, decode_choice
from prodsys.classifiers.engine import Engine
from prodsys.classifiers.serialization import export_rule
from prodsys.classifiers.settings import Task
from prodsys.classifiers.system import ClassifierRule
from prodsys.core.selection import get_weight
from prodsys.environments.base import Episode


class TracedStep(NamedTuple):
    """One step of `Learner.trace`. Printing it gives a report."""

    inputs: tuple[float | str | None, ...]
    match_set: list[ClassifierRule]  # after covering
    prediction_array: dict[Result, float]
    action: Any
    explored: bool
    reward: float
    future: float  # the undiscounted value of the next state
    action_set: list[ClassifierRule]
    updated: list[ClassifierRule]  # the action set after its update

    def __str__(self) -> str:
        votes = ", ".join(f"{result}: {vote:.4g}" for result, vote in self.prediction_array.items())
        mode = "explored" if self.explored else "greedy"
        return "\n".join([
            "inputs: " + " ".join(map(_format_briefly, self.inputs)),
            "match set:",
            *(f"  {rule.condition} -> {rule.result}" for rule in self.match_set),
            f"prediction array: {votes}",
            f"action: {self.action} ({mode}); reward: {self.reward:g}; future: {self.future:.4g}",
            "action set, before and after:",
            *map(_format_update, self.action_set, self.updated),
        ])  # fmt: skip


def trace_updates(engine: Engine, episode: Episode, task: Task, memory: int) -> list[TracedStep]:
    """Do the work of `Engine.reinforce`, and return the updated steps in chronological order."""
    steps, is_update_due = [], engine.record_outcome(episode)
    while is_update_due:
        steps.append(_trace_credit_assignment(engine, task, memory))
        engine.run_discovery()
        is_update_due = engine.pop_buffered_step()
    return steps[::-1]


def _trace_credit_assignment(engine: Engine, task: Task, memory: int) -> TracedStep:
    current, actions = engine.current, task.actions
    matched = current.matched[: current.match_count].tolist()
    before = {slot: export_rule(engine.pool, task.inputs, slot) for slot in matched}
    votes = {
        decode_choice(choice, actions, memory) if actions else choice: vote
        for choice, vote in enumerate(current.votes.tolist())
        if math.isfinite(vote)
    }
    engine.assign_credit()
    acting = current.acting[: current.action_count].tolist()
    return TracedStep(
        inputs=task.inputs.with_register(memory).decode(current.inputs),
        match_set=list(before.values()),
        prediction_array=votes,
        action=actions[int(current.action)] if actions else current.action,
        explored=current.exploring,
        reward=current.reward,
        future=current.future,
        action_set=[before[slot] for slot in acting],
        updated=[export_rule(engine.pool, task.inputs, slot) for slot in acting],
    )


def _format_briefly(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_format_briefly, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _format_update(old: ClassifierRule, new: ClassifierRule) -> str:
    pairs = {name: (old.attributes[name], new.attributes[name]) for name in old.attributes}
    pairs["fitness"] = get_weight(old), get_weight(new)
    changes = [
        f"{name} {_format_briefly(before)} to {_format_briefly(after)}"
        for name, (before, after) in pairs.items()
        if before != after
    ]
    return f"  {old.condition} -> {old.result}   {'; '.join(changes)}"
