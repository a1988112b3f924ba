"""The Gymnasium adapter: observation spaces, step limits and action masks."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, TimeLimit

import prodsys as ps
from prodsys.classifiers import XCS, XCSF, ZCS, Holland
from prodsys.environments import Gym


class RandomObservations(gymnasium.Env):
    """Never terminates, and rewards the action's own value."""

    def __init__(self, observation_space=None, action_space=None):
        if observation_space is None:
            observation_space = spaces.Discrete(3)
        self.observation_space = observation_space
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), action, False, False, {}


class MaskedChain(gymnasium.Env):
    """Three steps with random masks that the observation does not reveal. Action a earns a."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, self.sample_info()

    def step(self, action):
        assert self.mask[action], "a masked action was taken"
        self.position += 1
        return self.position, action, self.position == 3, False, self.sample_info()

    def sample_info(self):
        self.mask = np.full(3, self.position < 3, dtype=np.int8)
        self.mask[self.np_random.integers(3)] = 0
        return {"action_mask": self.mask}


NESTED_SPACE = spaces.Dict(
    {
        "a -> # b": spaces.Box(-1, 1, (2,)),
        "b": spaces.Discrete(3, start=1),
        "c": spaces.MultiDiscrete([2, 40]),
        "d": spaces.MultiBinary(1),
    }
)
DISCRETE_SPACES = [
    spaces.Discrete(5, start=-2),
    spaces.Discrete(500),
    spaces.Discrete(100, dtype=np.uint64),
    spaces.Discrete(100, start=-100, dtype=np.int8),
    spaces.MultiBinary((2, 3)),
    spaces.MultiDiscrete([[3, 50], [2, 4]], start=[[1, 7], [0, 0]], dtype=np.uint8),
    spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11), spaces.Discrete(2)]),
    spaces.Dict(door=spaces.Discrete(3), keys=spaces.MultiBinary(2)),
]
CONTINUOUS_SPACES = [spaces.Box(0, 1, (2, 2)), spaces.Box(0, 1, ()), NESTED_SPACE]


def test_nested_space_is_flattened_in_order():
    task = Gym(RandomObservations(NESTED_SPACE))
    observation = {"d": [1], "c": np.array([1, 33]), "b": 3, "a -> # b": np.array([0.5, -1])}
    assert task.inputs.decode(task.inputs.encode_row(observation)) == (0.5, -1, *"311000011")


@pytest.mark.parametrize("space", DISCRETE_SPACES, ids=str)
def test_discrete_observations_stay_discrete(space):
    agent = XCS(seed=1).learn(Gym(RandomObservations(space), max_steps=3), 1)
    assert agent.task.is_discrete
    assert XCS.from_system(ps.parse(agent.system.to_text())).task.is_discrete


@pytest.mark.parametrize("space", DISCRETE_SPACES + CONTINUOUS_SPACES, ids=str)
def test_trained_and_saved_models_accept_raw_observations(space, tmp_path):
    class Recorder(gymnasium.ObservationWrapper):
        def observation(self, observation):
            observations.append(observation)
            return observation

    observations = []
    task = Gym(Recorder(RandomObservations(space)), max_steps=1)
    agent = XCS(seed=1).learn(task, 10)
    observations.clear()
    encoded = task.sample(40)
    initial_observations = observations[::2]
    rows = [task.inputs.decode(row) for row in encoded]
    np.testing.assert_equal(task.inputs.encode(initial_observations), encoded)
    agent.save(path := tmp_path / "agent.rules")
    expected = agent.predict(rows).tolist()
    for model in (agent, copy.deepcopy(agent), XCS.load(path), ps.load(path)):
        assert model.predict(initial_observations).tolist() == expected
    loaded = XCS.load(path)
    assert loaded.act(observations[0]) == agent.act(rows[0])
    loaded.reward(1, observations[1], truncated=True)
    assert loaded.learn(task, 1).trials == 12


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (spaces.Discrete(500), 500, "at most 499"),
        (spaces.Discrete(500), (1, 2), "does not fit the layout"),
        (spaces.Dict(a=spaces.Discrete(3)), {"b": 1}, "no key 'a'"),
        (spaces.Tuple([spaces.Box(0, 1, (2,))] * 2), ([0, 1], [0]), "does not fit the layout"),
    ],
)
def test_observation_outside_the_space_is_rejected(space, observation, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Gym(RandomObservations(space)).inputs.encode([observation])


@pytest.mark.parametrize("dtype", [np.int8, np.uint64])
def test_actions_keep_their_labels_for_any_dtype(dtype):
    environment = RandomObservations(action_space=spaces.Discrete(100, start=50, dtype=dtype))
    task = Gym(environment, max_steps=4)
    assert task.actions == tuple(range(50, 150))
    assert task.evaluate(lambda rows: [60], episodes=2) == (240, 240, 4, 1)


@pytest.mark.parametrize(
    ("environment", "max_steps", "expected"),
    [
        (RandomObservations(), None, 1000),
        (TimeLimit(RandomObservations(), 7), None, 7),
        (OrderEnforcing(TimeLimit(RandomObservations(), 1500)), None, 1500),
        (TimeLimit(TimeLimit(RandomObservations(), 7), 20), None, 7),
        (TimeLimit(RandomObservations(), 7), 5, 5),
        (TimeLimit(RandomObservations(), 7), 9, 7),
        ("MountainCar-v0", None, 200),
        ("MountainCar-v0", 300, 300),
    ],
)
def test_max_steps_is_the_effective_step_limit(environment, max_steps, expected):
    task = Gym(environment, max_steps)
    assert task.max_steps == task.evaluate(lambda rows: [0], episodes=1).mean_steps == expected


@pytest.mark.parametrize(
    ("learner_class", "settings"),
    [(XCS, {}), (XCS, {"memory": 1}), (XCS, {"specify": False}), (XCSF, {}), (ZCS, {})],
)
def test_masked_actions_are_never_taken(learner_class, settings):
    task = Gym(MaskedChain())
    for trials in (1, 300):
        agent = learner_class(seed=1, **settings).learn(task, trials)
        assert task.evaluate(agent, 20) == task.evaluate(agent.system, 20)


def test_values_bootstrap_from_the_best_allowed_action():
    task = Gym(MaskedChain())
    agent = XCS(seed=1, discount=0.9, learning_rate=0.01).learn(task, 3000)
    best_allowed_reward = (2 + 2 + 1) / 3
    expected = np.arange(3) + 0.9 * best_allowed_reward
    assert agent.system.votes([1])[0] == pytest.approx(expected, abs=0.08)
    assert agent.predict([1, 1], action_mask=[[1, 1, 1], [1, 1, 0]]).tolist() == [2, 1]


def test_act_and_reward_take_masks():
    environment = MaskedChain()
    agent = XCS(seed=1).start(Gym(environment).inputs, 3, max_steps=3)
    for seed in range(50):
        observation, info = environment.reset(seed=seed)
        terminated = False
        while not terminated:
            action = agent.act(observation, action_mask=info["action_mask"])
            observation, reward, terminated, _, info = environment.step(action)
            agent.reward(reward, observation, terminated, action_mask=info["action_mask"])
    assert agent.predict([2]).tolist() == [2]
    for mask, message in [([0, 0, 0], "at least one action"), ([1, 1], r"shape \(3,\)")]:
        with pytest.raises(ps.ProdsysError, match=message):
            agent.act(0, action_mask=mask)


def test_learner_without_mask_support_is_rejected_unless_masks_are_disabled():
    with pytest.raises(ps.ProdsysError, match="use_action_mask=False"):
        Holland(seed=1).learn(Gym("Taxi-v4"), 1)
    agent = Holland(seed=1).learn(Gym("Taxi-v4", 5, use_action_mask=False), 1)
    assert agent.predict([5]).tolist() == agent.predict([[0] * 6 + [1, 0, 1]]).tolist()


def test_unsupported_environment_is_rejected():
    with pytest.raises(ps.ProdsysError, match="needs Discrete actions"):
        Gym("Pendulum-v1")
    with pytest.raises(ps.ProdsysError, match="cannot make"):
        Gym("CartPol-v1")
    with pytest.raises(ps.ProdsysError, match=r"Text.* is not supported"):
        Gym(RandomObservations(spaces.Text(4)))
