"""Learning tasks. Each evaluates any policy: a Classifier, a learner or a function of rows."""

from prodsys.environments.arena import Arena
from prodsys.environments.base import Environment, Episode, Evaluation
from prodsys.environments.bin_packing import BinPacking
from prodsys.environments.blocks import Blocks
from prodsys.environments.boolean import (
    Carry,
    CountOnes,
    MajorityOn,
    Multiplexer,
    Parity,
    ParityMultiplexer,
)
from prodsys.environments.cart import Cart
from prodsys.environments.charger import Charger
from prodsys.environments.delayed_cue import DelayedCue
from prodsys.environments.features import Input, Inputs
from prodsys.environments.frog import Frog
from prodsys.environments.gymnasium_adapter import Gym
from prodsys.environments.maze import Maze
from prodsys.environments.predicates import World
from prodsys.environments.registry import named
from prodsys.environments.supervised import Table
from prodsys.environments.tic_tac_toe import TicTacToe

__all__ = [
    "Arena", "BinPacking", "Blocks", "Carry", "Cart", "Charger", "CountOnes", "DelayedCue",
    "Environment", "Episode", "Evaluation", "Frog", "Gym", "Input", "Inputs", "MajorityOn", "Maze",
    "Multiplexer", "Parity", "ParityMultiplexer", "Table", "TicTacToe", "World", "named",
]  # fmt: skip
