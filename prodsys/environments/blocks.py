"""The blocks world, observed as ground facts.

The state is each block's *support*: the index of the block that it stands on.
"""

import itertools
import string

import numpy as np

from prodsys.core.arrays import Floats, IntRows, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import create_rng_state, next_below
from prodsys.core.validation import check_choice, check_integer
from prodsys.environments.base import (
    EVALUATION_STREAM,
    Environment,
    Episode,
    Evaluation,
    create_episode,
)
from prodsys.environments.policies import Policy
from prodsys.environments.predicates import World

_GOALS = ("stack", "unstack", "on")
_STACK, _UNSTACK, _A_ON_B = range(len(_GOALS))
_BLOCK_A, _BLOCK_B = 0, 1
_ON_FLOOR = -1  # the support of a block that is on no other block

# The arity of each relation and each move, and their indices in that order.
_RELATIONS = {"clear": 1, "floor": 1, "highest": 1, "on": 2, "above": 2, "goal": 2}
_MOVES = {"drop": 1, "move": 2}
_CLEAR, _FLOOR, _HIGHEST, _ON, _ABOVE, _GOAL, _DROP, _MOVE = range(8)


class Blocks(Environment):
    """The blocks world, with blocks named a, b, c ...

    ``drop(a)`` puts a clear block on the floor, and ``move(a,b)`` puts it on another clear block.
    An illegal action has no effect. Reaching the goal earns 1. The score is `optimal_steps`
    divided by the mean episode length.

    Parameters
    ----------
    size : int, default 4
        The number of blocks, from 2 to 26.
    goal : {"stack", "unstack", "on"}, default "stack"
        One tower, every block on the floor, or a on b.
    coached : bool, default False
        Reward shaping: whether every step of a shortest plan earns 1.

    Attributes
    ----------
    world : World
        The objects, relations and moves.
    """

    size: int
    goal: int
    coached: bool
    _fact_indices: IntRows  # [relation, x * size + y] is the input index of relation(x, y)
    _moved_blocks: Ints  # by action
    _destinations: Ints  # by action: the new support
    perfect_score = 1.0

    def __init__(self, size: int = 4, goal: str = "stack", *, coached: bool = False) -> None:
        self.size = self.state_size = check_integer("size", size, 2, 26)
        self.goal, self.coached = _GOALS.index(check_choice("goal", goal, _GOALS)), coached
        self.world = World(tuple(string.ascii_lowercase[: self.size]), _RELATIONS, _MOVES)
        super().__init__(self.world.inputs, self.world.actions, max_steps=4 * self.size)
        indices = self.world.places
        self._fact_indices = np.array([np.resize(indices[name], self.size**2) for name in indices])
        drops = [(block, _ON_FLOOR) for block in range(self.size)]
        moves = itertools.permutations(range(self.size), 2)
        self._moved_blocks, self._destinations = np.transpose([*drops, *moves])

    def optimal_steps(self, episodes: int = 100, seed: int = 0) -> float:
        """Compute the mean length of a shortest plan.

        Parameters
        ----------
        episodes, seed : int, default 100 and 0
            The initial states are those of `evaluate` with these arguments.

        Returns
        -------
        float
        """
        episode, total = create_episode(self, create_rng_state(seed, EVALUATION_STREAM)), 0
        for _ in range(check_integer("episodes", episodes, 1)):
            self.reset(episode)
            total += self._compute_plan_length(episode.state)
        return total / episodes

    def evaluate(self, policy: Policy, episodes: int = 100, seed: int = 0) -> Evaluation:
        result = super().evaluate(policy, episodes, seed)
        return result._replace(score=self.optimal_steps(episodes, seed) / result.mean_steps)

    @verb
    def reset(self, episode: Episode) -> None:
        self._sample_supports(episode)
        while self._compute_plan_length(episode.state) == 0:
            self._sample_supports(episode)
        self._update_observation(episode)

    @verb
    def _sample_supports(self, episode: Episode) -> None:
        """Insert each block on the floor, or directly above or below an earlier block."""
        supports = episode.state
        for block in range(self.size):
            neighbor = next_below(episode.draws, block + 1) - 1  # an earlier block, or _ON_FLOOR
            supports[block] = neighbor
            if neighbor == _ON_FLOOR:
                continue
            if next_below(episode.draws, 2):  # below `neighbor`
                supports[block], supports[neighbor] = supports[neighbor], block
            else:  # above it, and under any block that was on it
                for other in range(block):
                    if supports[other] == neighbor:
                        supports[other] = block

    @verb
    def step(self, episode: Episode, action: float) -> None:
        move, old_length = int(action), self._compute_plan_length(episode.state)
        are_legal = episode.observation[-len(self._destinations) :]  # the moves are the last inputs
        if are_legal[move]:
            episode.state[self._moved_blocks[move]] = self._destinations[move]
            self._update_observation(episode)
        new_length = self._compute_plan_length(episode.state)
        episode.terminated = new_length == 0
        episode.reward = new_length < old_length if self.coached else new_length == 0

    @verb
    def _compute_plan_length(self, supports: Floats) -> int:
        """Return the length of a shortest plan."""
        max_height, stacked_count, obstacle_count = 0, 0, 0
        for block in range(self.size):
            below, height, is_above_a_or_b = int(supports[block]), 1, False
            while below != _ON_FLOOR:
                is_above_a_or_b |= below in (_BLOCK_A, _BLOCK_B)
                below, height = int(supports[below]), height + 1
            max_height = max(max_height, height)
            stacked_count += height > 1
            obstacle_count += is_above_a_or_b

        if self.goal == _STACK:
            return self.size - max_height  # every other block moves onto the tallest tower
        if self.goal == _UNSTACK:
            return stacked_count
        if supports[_BLOCK_A] == _BLOCK_B:
            return 0
        return obstacle_count + 1  # clear a and b, then move a

    @verb
    def _update_observation(self, episode: Episode) -> None:
        """Write the truth value of every ground fact, and the legality of every move."""
        supports, facts = episode.state, episode.observation
        indices, size = self._fact_indices, self.size
        for index in range(len(facts)):
            facts[index] = 0.0

        # Walk down from each block for `above` and `on`. The masks have one bit per block.
        max_height, covered_mask, highest_mask = 0, 0, 0
        for block in range(size):
            below, height = int(supports[block]), 1
            while below != _ON_FLOOR:
                facts[indices[_ABOVE, block * size + below]] = 1.0
                facts[indices[_ON, block * size + below]] = height == 1
                covered_mask |= 1 << below
                below, height = int(supports[below]), height + 1
            if height > max_height:
                max_height, highest_mask = height, 0
            highest_mask |= (height == max_height) << block

        # The other relations and the moves follow from the masks.
        for block in range(size):
            is_clear = not covered_mask >> block & 1
            facts[indices[_CLEAR, block]] = is_clear
            facts[indices[_FLOOR, block]] = supports[block] == _ON_FLOOR
            facts[indices[_HIGHEST, block]] = highest_mask >> block & 1
            facts[indices[_DROP, block]] = is_clear and supports[block] != _ON_FLOOR
            for other in range(size):
                if other != block:
                    is_legal = is_clear and not covered_mask >> other & 1
                    facts[indices[_MOVE, block * size + other]] = is_legal
        facts[indices[_GOAL, _BLOCK_A * size + _BLOCK_B]] = self.goal == _A_ON_B
