"""Wilson's frog problem, a single-step task with a continuous action."""

from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_uniform
from prodsys.environments.base import Environment, Episode
from prodsys.environments.features import Input


class Frog(Environment):
    """A frog observes x = 1 - d of a fly at a distance d in [0, 1], and jumps a distance a.

    The reward is ``1 - abs(x + a - 1)``. The score is the mean reward.
    """

    perfect_score = 1.0

    def __init__(self) -> None:
        super().__init__([Input("x")], actions=())

    @verb
    def reset(self, episode: Episode) -> None:
        episode.observation[0] = next_uniform(episode.draws)

    @verb
    def step(self, episode: Episode, action: float) -> None:
        episode.reward = 1.0 - abs(episode.observation[0] + action - 1.0)
        episode.terminated = True
