"""Cart centring, with a continuous action and a delayed reward."""

from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_uniform
from prodsys.environments.base import Environment, Episode
from prodsys.environments.features import Input

_EPISODE_LENGTH = 30
_TIME_STEP = 0.2
_REWARD_RADIUS = 0.5  # the distance from the centre at which the proximity reaches 0
_POSITION, _SPEED = 0, 1  # indices into the observation
_STEP_COUNT, _PROXIMITY_SUM = 0, 1  # indices into the state


class Cart(Environment):
    """Centre a cart on a frictionless track, from a random position and speed.

    The action is a force from -1 to 1. The only reward comes after 30 steps: the mean proximity
    to the centre, from 0 to 1. The score is the mean return.
    """

    state_size = 2
    action_range = (-1.0, 1.0)

    def __init__(self) -> None:
        super().__init__([Input("position", -1, 1), Input("speed", -1, 1)], (), _EPISODE_LENGTH)

    @verb
    def reset(self, episode: Episode) -> None:
        for index in range(2):
            episode.observation[index] = 2 * next_uniform(episode.draws) - 1
            episode.state[index] = 0.0

    @verb
    def step(self, episode: Episode, action: float) -> None:
        observation, state = episode.observation, episode.state
        observation[_SPEED] += _TIME_STEP * min(max(action, -1.0), 1.0)
        observation[_POSITION] += _TIME_STEP * observation[_SPEED]
        state[_STEP_COUNT] += 1
        state[_PROXIMITY_SUM] += max(1.0 - abs(observation[_POSITION]) / _REWARD_RADIUS, 0.0)
        episode.terminated = state[_STEP_COUNT] == _EPISODE_LENGTH
        episode.reward = state[_PROXIMITY_SUM] / _EPISODE_LENGTH if episode.terminated else 0.0
