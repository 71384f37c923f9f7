import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import jaxrl_uncertainty as ju


class Corridor(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(1)

    def __init__(self, starts=(1,)):
        self.starts = starts
        self.P = [[[(1.0, min(state + 1, 2), 1.0, state > 0)]] for state in range(3)]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.choice(self.starts), {}


class Walked(Corridor):
    def __init__(self, toll):
        super().__init__(starts=(0,))
        self.toll, self.state = toll, 0

    def reset(self, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        _, self.state, reward, terminated = self.P[self.state][action][0]
        return self.state, reward - self.toll, terminated, False, {}


class CostlyLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


class MovedLake(FrozenLakeEnv):
    def reset(self, seed=None, options=None):
        self.s = 2
        return self.s, {}


@pytest.mark.parametrize(
    ("name", "options", "value", "time_limit"),
    [
        ("FrozenLake-v1", {}, 0.0688909, 100),
        ("CliffWalking-v1", {}, -7.458134, None),
        ("CliffWalking-v1", {"is_slippery": True}, -9.936417, None),
        ("Taxi-v4", {}, -1.263323, 200),
    ],
)
def test_optimal_values(name, options, value, time_limit):
    mdp = ju.from_gymnasium(gymnasium.make(name, **options), discount=0.9)
    assert mdp.start @ ju.solve(mdp).values == pytest.approx(value, abs=1e-6)
    ended_in = mdp.next_state[mdp.terminated & (mdp.probability > 0)]
    assert not ju.solve(mdp).values[ended_in].any()
    assert (mdp.name, mdp.spec.time_limit) == (name, time_limit)


def test_the_slippery_cliff_keeps_both_rewards_of_one_successor():
    mdp = ju.from_gymnasium(gymnasium.make("CliffWalking-v1", is_slippery=True))
    start, up = 36, 0
    assert sorted(mdp.reward_mean[start, up][mdp.next_state[start, up] == start]) == [-100, -1]


def test_an_environment_of_ones_own():
    mdp = ju.from_gymnasium(gymnasium.wrappers.TimeLimit(Corridor(), 7), discount=0.5)
    assert mdp.start.tolist() == [0, 1, 0] and mdp.spec.time_limit == 7
    np.testing.assert_allclose(ju.solve(mdp).values, [1.5, 1, 0])
    assert ju.from_gymnasium(Corridor(starts=(0, 1)), start=[0.5, 0.5, 0]).start[0] == 0.5


def test_what_reset_and_step_do_is_read_or_checked():
    assert ju.from_gymnasium(MovedLake()).start[2] == 1
    assert ju.solve(ju.from_gymnasium(Walked(toll=0), discount=1)).values[0] == 2


def test_actions_that_the_table_lacks_are_unavailable():
    lake = FrozenLakeEnv()
    for actions in lake.P.values():
        del actions[3]
    lake.P[0][0] = []
    available = ju.from_gymnasium(lake).spaces.available
    assert available[:2].tolist() == [[False, True, True, False], [True, True, True, False]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "Taxi-v4", "gymnasium.make"),
        (lambda: gymnasium.make("CartPole-v1"), "no transition table"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: gymnasium.wrappers.ClipReward(Corridor(), 0, 0.5), "ClipReward"),
        (lambda: Corridor(starts=(0, 1)), "give start"),
        (CostlyLake, "overrides step"),
        (lambda: Walked(toll=1), "does not list"),
    ],
)
def test_what_the_table_does_not_show_is_refused(make, message):
    with pytest.raises(ju.InputError, match=message):
        ju.from_gymnasium(make())
