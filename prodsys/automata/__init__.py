"""Automata: cellular automata, state machines, circuits, the broadcast language, a tag model."""

from prodsys.automata.broadcast.system import Broadcast
from prodsys.automata.cellular.system import Cellular
from prodsys.automata.circuits.system import Circuit
from prodsys.automata.circuits.variable import Mechanism, VariableCircuit
from prodsys.automata.circuits.wiring import Wiring
from prodsys.automata.state_machines.finite import StateMachine
from prodsys.automata.state_machines.fuzzy import FuzzyMachine
from prodsys.automata.tag_model.system import Society

__all__ = [
    "Broadcast", "Cellular", "Circuit", "FuzzyMachine", "Mechanism", "Society", "StateMachine",
    "VariableCircuit", "Wiring",
]  # fmt: skip
