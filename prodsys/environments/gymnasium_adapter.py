"""An adapter for Gymnasium environments with discrete actions."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.core.randomness import derive_key
from prodsys.core.validation import check_integer
from prodsys.environments.base import MAX_STEPS, Environment, Episode
from prodsys.environments.features import Input, Inputs
from prodsys.environments.observations import (
    Layout,
    ObservationInputs,
    count_bits,
    flatten_observation,
)

DEFAULT_MAX_STEPS = 1000

_UNBOUNDED = 1e9  # a Box bound of this magnitude counts as infinite
_RANGE_SAMPLE_SIZE = 2000
_BIT = Input("", bit=True)


class Gym(Environment):
    """A Gymnasium environment with a ``Discrete`` action space. The score is the mean return.

    A ``Box`` observation is numeric inputs, ``MultiBinary`` is bits, and ``Discrete`` is a category
    or, above 30 values, the bits of its index. ``Tuple``, ``Dict`` and ``MultiDiscrete`` are their
    members in order. The range of an unbounded ``Box`` is estimated under a random policy. A model
    trained here also accepts the environment's own observations.

    Parameters
    ----------
    environment : str or gymnasium.Env
        An environment, or its registered id.
    max_steps : int, optional
        The step limit. By default that of the environment's ``TimeLimit`` wrapper, or 1,000 if it
        has none. It replaces the registered limit of an id, and cannot extend that of an object.
    use_action_mask : bool, default True
        Whether to restrict actions to those that ``info["action_mask"]`` allows.

    Raises
    ------
    ProdsysError
        If the id is unknown, or a space is not supported.
    """

    def __init__(
        self, environment: Any, max_steps: int | None = None, *, use_action_mask: bool = True
    ) -> None:
        import gymnasium

        if max_steps is not None:
            max_steps = check_integer("max_steps", max_steps, 1, MAX_STEPS)
        if isinstance(environment, str):
            try:
                environment = gymnasium.make(environment, max_episode_steps=max_steps)
            except (gymnasium.error.Error, ImportError) as error:
                raise ProdsysError(f"Gymnasium cannot make {environment!r}: {error}") from error
        space = getattr(environment, "action_space", None)
        if not isinstance(space, gymnasium.spaces.Discrete):
            raise ProdsysError(f"a Gymnasium environment needs Discrete actions, got {space}")
        self._environment, self._use_action_mask = environment, use_action_mask
        self._layout, features = _describe_space(environment.observation_space)
        limits = filter(None, [max_steps, *_iterate_step_limits(environment)])
        actions = range(int(space.start), int(space.start) + int(space.n))
        super().__init__(_name_inputs(features), actions, min(limits, default=DEFAULT_MAX_STEPS))
        # The categories of a Discrete space are consecutive integers from its start.
        self._category_offsets = [int(next(iter(item.categories), 0)) for item in self.inputs]
        self.inputs = self._estimate_unbounded_ranges()
        if not isinstance(self._layout, int) or len(environment.observation_space.shape) != 1:
            self.inputs = ObservationInputs.from_layout(self.inputs, self._layout)

    def _estimate_unbounded_ranges(self) -> Inputs:
        is_unbounded = [max(-feature.low, feature.high) >= _UNBOUNDED for feature in self.inputs]
        if not any(is_unbounded):
            return self.inputs
        columns = self.sample(_RANGE_SAMPLE_SIZE).T
        return Inputs(
            Input(feature.name, values.min(), values.max()) if unbounded else feature
            for feature, unbounded, values in zip(self.inputs, is_unbounded, columns, strict=True)
        )

    def reset(self, episode: Episode) -> None:
        episode.draws[1] += 1  # the generator's counter, so that each episode has another seed
        self._observe(episode, *self._environment.reset(seed=derive_key(*episode.draws.tolist())))

    def step(self, episode: Episode, action: float) -> None:
        label = self.actions[int(action)]
        observation, reward, terminated, truncated, info = self._environment.step(label)
        episode.reward = float(reward)
        episode.terminated, episode.truncated = bool(terminated), bool(truncated)
        self._observe(episode, observation, info)

    def _observe(self, episode: Episode, observation: Any, info: dict[str, Any]) -> None:
        values = flatten_observation(observation, self._layout)
        episode.observation[:] = [*map(operator.sub, values, self._category_offsets)]
        mask = info.get("action_mask") if self._use_action_mask else None
        if mask is not None or len(episode.action_mask):
            episode.action_mask = np.ravel(() if mask is None else mask)


def _iterate_step_limits(environment: Any) -> Iterator[int | None]:
    """Yield the limit of every ``TimeLimit`` wrapper, or else that of the spec."""
    from gymnasium import Wrapper, wrappers

    spec_limit = getattr(environment.spec, "max_episode_steps", None)
    while isinstance(environment, Wrapper):
        if isinstance(environment, wrappers.TimeLimit):
            spec_limit = None
            yield environment._max_episode_steps  # without a spec, no public attribute has it
        environment = environment.env
    yield spec_limit


def _name_inputs(features: list[Input]) -> int | list[Input]:
    """Name the features. Among other types a bit is a category, which a model file can declare."""
    if all(feature.bit for feature in features):
        return len(features)
    return [
        Input(f"x{index}", categories=("0", "1"))
        if feature.bit
        else replace(feature, name=f"x{index}")
        for index, feature in enumerate(features)
    ]


def _describe_space(space: Any) -> tuple[Layout, list[Input]]:
    """Return the layout of a space's observations, and the unnamed features they flatten to."""
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        bounds = np.array([space.low.ravel(), space.high.ravel()], dtype=float)
        ranges = bounds.clip(-_UNBOUNDED, _UNBOUNDED).T
        return len(ranges), [Input("", low, high) for low, high in ranges]
    if isinstance(space, spaces.MultiBinary):
        bit_count = int(np.prod(space.shape))
        return bit_count, [_BIT] * bit_count
    if isinstance(space, spaces.Discrete):
        first, count = int(space.start), int(space.n)
        layout = f"{first}..{first + count - 1}"
        if bit_count := count_bits(count):
            return layout, [_BIT] * bit_count
        return layout, [Input("", categories=tuple(map(str, range(first, first + count))))]
    if isinstance(space, spaces.Dict):
        members = list(space.values())
    elif isinstance(space, spaces.Tuple):
        members = list(space.spaces)
    elif isinstance(space, spaces.MultiDiscrete):
        members = [space[index] for index in range(len(space.nvec))]
    else:
        raise ProdsysError(f"the observation space {space} is not supported")
    described = [_describe_space(member) for member in members]
    layouts = [layout for layout, _ in described]
    features = [feature for _, member_features in described for feature in member_features]
    if isinstance(space, spaces.Dict):
        return dict(zip(map(str, space.keys()), layouts, strict=True)), features
    return layouts, features
