"""Grid navigation with a shaped reward."""

from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below
from prodsys.core.validation import check_integer
from prodsys.environments.base import Environment, Episode, write_bits

_NORTH, _EAST, _SOUTH, _WEST = range(4)  # the actions, and the indices of the direction bits
_DIRECTION_COUNT = 4
_ROBOT_X, _ROBOT_Y, _CHARGER_X, _CHARGER_Y = range(4)  # indices into the state


class Charger(Environment):
    """Steer a robot to its charger on a square grid.

    Four input bits tell whether the charger is to the north, east, south and west, and the rest
    encode its Manhattan distance. Actions 0 to 3 move in those directions. A step that reduces the
    distance earns 1, and any other -1. The score is the mean return.

    Parameters
    ----------
    size : int, default 10
        The side of the grid, from 2 to 10,000.
    """

    size: int
    state_size = 4

    def __init__(self, size: int = 10) -> None:
        self.size = check_integer("size", size, 2, 10_000)
        distance_bits = (2 * self.size - 2).bit_length()
        super().__init__(
            _DIRECTION_COUNT + distance_bits, _DIRECTION_COUNT, max_steps=5 * self.size
        )

    @verb
    def reset(self, episode: Episode) -> None:
        cell_count = self.size**2
        robot = next_below(episode.draws, cell_count)
        charger = (robot + 1 + next_below(episode.draws, cell_count - 1)) % cell_count
        episode.state[_ROBOT_X], episode.state[_ROBOT_Y] = divmod(robot, self.size)
        episode.state[_CHARGER_X], episode.state[_CHARGER_Y] = divmod(charger, self.size)
        _update_observation(episode)

    @verb
    def step(self, episode: Episode, action: float) -> None:
        direction = int(action)
        index = _ROBOT_Y if direction in (_NORTH, _SOUTH) else _ROBOT_X
        step = 1 if direction in (_NORTH, _EAST) else -1
        episode.reward = 1.0 if episode.observation[direction] else -1.0
        episode.state[index] = min(max(episode.state[index] + step, 0), self.size - 1)
        _update_observation(episode)


@inner
def _update_observation(episode: Episode) -> None:
    state, observation = episode.state, episode.observation
    east, north = state[_CHARGER_X] - state[_ROBOT_X], state[_CHARGER_Y] - state[_ROBOT_Y]
    observation[_NORTH], observation[_SOUTH] = north > 0, north < 0
    observation[_EAST], observation[_WEST] = east > 0, east < 0
    distance = int(abs(east) + abs(north))
    write_bits(observation[_DIRECTION_COUNT:], distance)
    episode.terminated = distance == 0
