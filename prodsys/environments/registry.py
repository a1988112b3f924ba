"""Environments by their command-line names."""

import os
import re

from prodsys.core.errors import make_unknown_name_error
from prodsys.core.registry import normalize_name
from prodsys.environments.arena import Arena
from prodsys.environments.base import Environment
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
from prodsys.environments.frog import Frog
from prodsys.environments.gymnasium_adapter import Gym
from prodsys.environments.maze import Maze
from prodsys.environments.tic_tac_toe import TicTacToe

_CLASSES = {
    "arena": Arena, "cart": Cart, "charger": Charger, "delayedcue": DelayedCue, "frog": Frog,
}  # fmt: skip
_SIZED_CLASSES = {
    "parity": Parity, "carry": Carry, "majority": MajorityOn, "majorityon": MajorityOn,
    "countones": CountOnes, "paritymux": ParityMultiplexer, "paritymultiplexer": ParityMultiplexer,
}  # fmt: skip
_SUGGESTIONS = [
    "mux6", "mux11", "mux20", "mux37", "real-mux6", "layered-mux11", "parity5", "charger",
    "tic-tac-toe", "tic-tac-toe-random", "tic-tac-toe-mixed", "cart", "CartPole-v1", "arena",
    "frog", "stack4", "unstack4", "on4", "coached-stack4", "delayed-cue", "carry6",
    "majority-on7", "count-ones20", "parity-mux6",
]  # fmt: skip


def named(name: str) -> Environment:
    """Create an environment from the name that ``prodsys learn`` takes.

    Parameters
    ----------
    name : str
        A maze's path or name, a Gymnasium id, or a name such as ``mux11``, ``real-mux6``,
        ``layered-mux11``, ``parity5``, ``carry6``, ``majority-on7``, ``count-ones20``,
        ``parity-mux6``, ``tic-tac-toe[-random|-mixed]``, ``[coached-]stack4``,
        ``unstack4``, ``on4``, ``arena``, ``cart``, ``charger``, ``delayed-cue`` or ``frog``.

    Returns
    -------
    Environment

    Raises
    ------
    ProdsysError
        If the name is unknown, or the file is not a maze.
    """
    key = normalize_name(name)
    if os.path.isfile(name):  # noqa: PTH113  Path.is_file raises on a name that is too long
        return Maze.load(name)
    if key in _CLASSES:
        return _CLASSES[key]()  # type: ignore[no-any-return]
    if key in Maze.names():
        return Maze.named(key)
    if match := re.fullmatch(r"(real|layered)?(?:mux|multiplexer)([0-9]{1,9})", key):
        return Multiplexer(int(match[2]), real=match[1] == "real", layered=match[1] == "layered")
    if match := re.fullmatch(f"({'|'.join(_SIZED_CLASSES)})([0-9]{{1,9}})", key):
        return _SIZED_CLASSES[match[1]](int(match[2]))  # type: ignore[no-any-return]
    if match := re.fullmatch(r"tictactoe(perfect|random|mixed)?", key):
        return TicTacToe(match[1] or "perfect")
    if match := re.fullmatch(r"(coached)?(stack|unstack|on)([0-9]{1,9})", key):
        return Blocks(int(match[3]), match[2], coached=bool(match[1]))
    if re.fullmatch(r"[\w/-]+-v[0-9]+", name):
        return Gym(name)
    if re.search(r"[./\\]", name):
        return Maze.load(name)  # raises an error that names the missing file
    raise make_unknown_name_error("task", name, [*_SUGGESTIONS, *Maze.names()])
