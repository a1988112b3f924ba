"""A delayed-response task, which requires memory."""

from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_below
from prodsys.core.validation import check_integer
from prodsys.environments.base import Environment, Episode, write_bits

_CUE, _STEP_COUNT = 0, 1  # indices into the state


class DelayedCue(Environment):
    """A cue is shown, and `delay` steps later the action with its index earns 1.

    The first input bit is set while the cue is shown, and the second when the response is due.
    The other bits encode the cue while it is shown. The score is the accuracy of the responses.

    Parameters
    ----------
    delay : int, default 1
        The number of steps between the cue and the response.
    cues : int, default 2
        The number of cues and of actions, from 2 to 1,024.
    """

    delay: int
    cues: int
    state_size = 2
    perfect_score = 1.0

    def __init__(self, delay: int = 1, cues: int = 2) -> None:
        self.delay = check_integer("delay", delay, 1, 10**6)
        self.cues = check_integer("cues", cues, 2, 1024)
        super().__init__(2 + (self.cues - 1).bit_length(), self.cues, self.delay + 1)

    @verb
    def reset(self, episode: Episode) -> None:
        cue = next_below(episode.draws, self.cues)
        episode.state[_CUE], episode.state[_STEP_COUNT] = cue, 0
        write_bits(episode.observation, cue)
        episode.observation[0] = 1

    @verb
    def step(self, episode: Episode, action: float) -> None:
        state = episode.state
        episode.terminated = state[_STEP_COUNT] == self.delay
        episode.reward = episode.terminated and action == state[_CUE]
        state[_STEP_COUNT] += 1
        for index in range(len(episode.observation)):
            episode.observation[index] = index == 1 and state[_STEP_COUNT] == self.delay
