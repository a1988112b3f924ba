"""A duel on a grid, with optional reward shaping by hints."""

import itertools

import numpy as np

from prodsys.core.arrays import Ints
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.base import Environment, Episode, Evaluation
from prodsys.environments.features import EncodedRows, Input
from prodsys.environments.policies import (
    Policy,
    check_stateless,
    make_constant_policy,
    query_policy,
)

_NO_HINT = "none"
_INITIAL_LIVES = 3
_MAX_TURNS = 40
_MONSTER_ACTION_PROBABILITY = 0.6
_INPUTS = (
    Input("across", categories=("far-west", "west", "level", "east", "far-east")),
    Input("along", categories=("far-south", "south", "level", "north", "far-north")),
    Input("side", categories=("west", "open", "east")),
    Input("end", categories=("south", "open", "north")),
    Input("gun", categories=("empty", "loaded")),
)
_CATEGORY_COUNTS = tuple(len(feature.categories) for feature in _INPUTS)
_ACTIONS = ("east", "north", "west", "south", "fire", "reload")
_EAST, _NORTH, _WEST, _SOUTH, _FIRE, _RELOAD = range(len(_ACTIONS))
_X, _Y = 0, 1  # the axes, which increase to the east and to the north
_FAR = 2  # the offset from which the monster is observed as far
_LOWER_WALL, _NO_WALL, _UPPER_WALL = range(3)  # the categories of "side" and "end"

# Indices into the observation and the state. Add the axis to those of a pair of coordinates.
_DIRECTION, _WALL, _GUN = 0, 2, 4
_PLAYER, _MONSTER = 0, 2
_LOADED, _PLAYER_LIVES, _MONSTER_LIVES, _REWARDED_SCORE, _TURN_COUNT = range(4, 9)


class Arena(Environment):
    """A player with a single-shot gun fights a monster that approaches and bites.

    Each has 3 lives. The player observes the monster's direction (``across``, ``along``), the
    adjacent walls (``side``, ``end``) and its ``gun``. A shot hits along a row or a column. The
    score, from -3 to 3, is hits minus bites.

    Parameters
    ----------
    size : int, default 7
        The side of the grid, from 3 to 20.
    delayed : bool, default False
        Whether the score is rewarded only at the end of the episode.
    hints : Classifier or callable, optional
        A policy without memory that returns an action or ``"none"``.
    fine : float, default 0.5
        The penalty for each action that contradicts a hint. Evaluation omits it.

    Raises
    ------
    ProdsysError
        If `hints` has memory or returns an unknown action.
    """

    size: int
    delayed: bool
    fine: float
    _hinted_actions: Ints  # by observation index; the action count stands for no hint
    state_size = _TURN_COUNT + 1
    perfect_score = float(_INITIAL_LIVES)

    def __init__(
        self, size: int = 7, *, delayed: bool = False, hints: Policy = None, fine: float = 0.5
    ) -> None:
        super().__init__(_INPUTS, _ACTIONS, max_steps=_MAX_TURNS)
        self.size, self.delayed = check_integer("size", size, 3, 20), delayed
        self.fine = check_real("fine", fine, 0, 1e6)
        check_stateless("hints", hints)
        observations = np.array([*itertools.product(*map(range, _CATEGORY_COUNTS))])
        rows = EncodedRows.from_array(observations, self.inputs)
        hints = make_constant_policy(_NO_HINT) if hints is None else hints
        self._hinted_actions, _ = query_policy(hints, rows, (*_ACTIONS, _NO_HINT))

    def evaluate(self, policy: Policy, episodes: int = 100, seed: int = 0) -> Evaluation:
        return Environment.evaluate(Arena(self.size), policy, episodes, seed)

    @verb
    def reset(self, episode: Episode) -> None:
        state, cell_count = episode.state, self.size**2
        player = next_below(episode.draws, cell_count)
        monster = (player + 1 + next_below(episode.draws, cell_count - 1)) % cell_count
        state[_PLAYER + _X], state[_PLAYER + _Y] = divmod(player, self.size)
        state[_MONSTER + _X], state[_MONSTER + _Y] = divmod(monster, self.size)
        state[_PLAYER_LIVES] = state[_MONSTER_LIVES] = _INITIAL_LIVES
        state[_LOADED] = state[_REWARDED_SCORE] = state[_TURN_COUNT] = 0
        self._update_observation(episode)

    @verb
    def step(self, episode: Episode, action: float) -> None:
        state = episode.state
        episode.reward = -self.fine if self._contradicts_hint(episode, int(action)) else 0.0
        if action < _FIRE:
            self._move_player(episode, int(action))
        else:
            self._use_gun(episode, int(action))
        if state[_MONSTER_LIVES] and next_uniform(episode.draws) < _MONSTER_ACTION_PROBABILITY:
            self._apply_monster_action(episode)

        state[_TURN_COUNT] += 1
        episode.terminated = state[_PLAYER_LIVES] == 0 or state[_MONSTER_LIVES] == 0
        if episode.terminated or state[_TURN_COUNT] == _MAX_TURNS or not self.delayed:
            score = state[_PLAYER_LIVES] - state[_MONSTER_LIVES]
            episode.reward += score - state[_REWARDED_SCORE]
            state[_REWARDED_SCORE] = score
        self._update_observation(episode)

    @verb
    def _contradicts_hint(self, episode: Episode, action: int) -> bool:
        observation_index = 0  # in mixed radix, as `itertools.product` enumerates them
        for index, count in enumerate(_CATEGORY_COUNTS):
            observation_index = observation_index * count + int(episode.observation[index])
        hint: int = self._hinted_actions[observation_index]
        return hint < len(_ACTIONS) and hint != action

    @verb
    def _move_player(self, episode: Episode, action: int) -> None:
        """Take one step, unless a wall or the monster blocks it."""
        axis, other_axis = (_X, _Y) if action in (_EAST, _WEST) else (_Y, _X)
        step = 1 if action in (_EAST, _NORTH) else -1
        is_blocked = _get_offset(episode, other_axis) == 0 and _get_offset(episode, axis) == step
        if not is_blocked and 0 <= episode.state[_PLAYER + axis] + step < self.size:
            episode.state[_PLAYER + axis] += step

    @verb
    def _use_gun(self, episode: Episode, action: int) -> None:
        """Fire or reload."""
        is_in_line = _get_offset(episode, _X) == 0 or _get_offset(episode, _Y) == 0
        if action == _FIRE and episode.state[_LOADED] and is_in_line:
            episode.state[_MONSTER_LIVES] -= 1
        episode.state[_LOADED] = action == _RELOAD

    @verb
    def _apply_monster_action(self, episode: Episode) -> None:
        """Bite an adjacent player, or else approach along the axis of the larger distance."""
        x_distance, y_distance = abs(_get_offset(episode, _X)), abs(_get_offset(episode, _Y))
        if x_distance + y_distance == 1:
            episode.state[_PLAYER_LIVES] -= 1
            return
        axis = _Y if y_distance > x_distance else _X
        if x_distance == y_distance:
            axis = next_below(episode.draws, 2)
        episode.state[_MONSTER + axis] -= np.sign(_get_offset(episode, axis))

    @verb
    def _update_observation(self, episode: Episode) -> None:
        """Write the category index of each of `_INPUTS`."""
        observation = episode.observation
        for axis in (_X, _Y):
            offset = min(max(_get_offset(episode, axis), -_FAR), _FAR)
            observation[_DIRECTION + axis] = _FAR + offset
            position = episode.state[_PLAYER + axis]
            if 0 < position < self.size - 1:
                observation[_WALL + axis] = _NO_WALL
            else:
                observation[_WALL + axis] = _LOWER_WALL if position == 0 else _UPPER_WALL
        observation[_GUN] = episode.state[_LOADED]


@inner
def _get_offset(episode: Episode, axis: int) -> int:
    """Return the monster's coordinate relative to the player."""
    return int(episode.state[_MONSTER + axis] - episode.state[_PLAYER + axis])
