"""Files saved in format 1 open in every release. Add to stored/, and never change what is there."""

import json
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
import prodsys.automata
from prodsys.core.systems import SYSTEM_CLASSES

STORED = Path(__file__).parent / "stored"
STATES = json.loads((STORED / "states.json").read_text(encoding="utf-8"))


def to_json_value(state):
    """Convert a state to the representation in states.json."""
    if isinstance(state, str | int):
        return state
    if isinstance(state, float):
        return round(state, 9)
    if isinstance(state, np.ndarray | np.generic):
        return to_json_value(state.tolist())
    if hasattr(state, "position"):
        return to_json_value([state.position, state.output, state.memory])
    if isinstance(state, dict):
        return {name: to_json_value(value) for name, value in state.items()}
    if isinstance(state, set | frozenset):
        return sorted(map(to_json_value, state))
    return [*map(to_json_value, state)] if isinstance(state, tuple | list) else str(state)


def test_every_kind_has_a_stored_file():
    exported = {getattr(prodsys.automata, name) for name in prodsys.automata.__all__}
    kinds = {kind for kind in SYSTEM_CLASSES if SYSTEM_CLASSES.lookup(kind) in exported}
    assert kinds == STATES.keys()


@pytest.mark.parametrize("kind", STATES)
def test_stored_file_runs_to_recorded_state(kind):
    system = ps.load(STORED / f"{kind}.rules")
    assert system.kind == kind
    assert to_json_value(system.run(seed=4)) == STATES[kind]
    assert ps.parse(system.to_text()) == system
