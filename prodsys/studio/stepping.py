"""One step of a run: its state, and the rules that fired."""

import math
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import prodsys as ps
from prodsys.core.randomness import StepRng
from prodsys.lsystems import Word

_MAX_TRACED_MODULES = 200_000  # the reference step runs in Python
_MAX_IFS_COPIES = 50_000
_MAX_STATE_LENGTH = 1200
_MAX_LISTED_RULES = 12


class StepReport(NamedTuple):
    """The state after a step, the rules that fired as text, and their counts by line number."""

    state: str
    fired: str
    counts_by_line: dict[int, int]


def count_steps(system: Any) -> int:
    """Return the last step that the step slider reaches."""
    if system.kind == "ifs":  # its picture at step n has all compositions of n maps
        return int(math.log(_MAX_IFS_COPIES, max(len(system.rules), 2)))
    return max(int(system.steps), 1)


def trace_step(system: Any, text: str, step: int, start_text: str, seed: int) -> StepReport:
    """Run `system`, which was parsed from `text`, up to `step`. `start_text` may be empty."""
    start = _parse_start(system, start_text)
    state = system.run(max(step - 1, 0), start, seed)
    if not step:
        return StepReport(_format_state(state), "", {})
    if system.kind == "lsystem" and len(state) > _MAX_TRACED_MODULES:
        note = f"Rules are traced in words of up to {_MAX_TRACED_MODULES:,} modules."
        return StepReport(_format_state(system.run(step, start, seed)), note, {})
    state, fired = system.step(state, StepRng(seed, step - 1))
    rules = {id(match.rule): match.rule for match in fired}
    counts: Counter[ps.Rule[Any, Any]] = Counter()
    for rule_id, count in Counter(id(match.rule) for match in fired).items():  # hashing is slow
        counts[rules[rule_id]] += count
    listed = (f"{count:,} × {rule}"[:200] for rule, count in counts.most_common(_MAX_LISTED_RULES))
    rule_lines = ps.RulesSource(text).find_rule_lines(system)
    counts_by_line = {line: counts[rule] for rule, line in rule_lines.items()}
    return StepReport(_format_state(state), "\n".join(listed) or "No rule fired.", counts_by_line)


def _parse_start(system: Any, text: str) -> Any:
    if system.kind not in ("classifier", "fuzzy"):
        return text.strip() or None
    if not text.strip():
        raise ps.ProdsysError("type an input, as bits or as values separated by commas")
    is_bits = not text.strip("01 ")
    return text if is_bits else [_parse_cell(cell.strip()) for cell in text.split(",")]


def _parse_cell(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return text or None


def _format_state(state: Any) -> str:
    if isinstance(state, np.ndarray):
        return f"{np.count_nonzero(state):,} of {state.size:,} cells are live"
    if hasattr(state, "escaped"):
        values = (f"{name} = {z.real:.6g} {z.imag:+.6g}i" for name, z in state.values.items())
        return "\n".join([*values, "escaped"] if state.escaped else values)
    if isinstance(state, Word) and len(state) > _MAX_STATE_LENGTH:
        prefix = "".join(map(str, islice(state, _MAX_STATE_LENGTH)))
        return f"{len(state):,} modules: {prefix[:_MAX_STATE_LENGTH]}…"
    text = str(state)
    return text if len(text) <= _MAX_STATE_LENGTH else f"{text[:_MAX_STATE_LENGTH]}…"
