import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from tests.sweeps.learner import Learner

PERIODS = [7, 4]


def two_states(seed, **changes):
    rng = np.random.default_rng(seed)
    options = {"discount": 0.8, "time_limit": 3, "start": [0.5, 0.5]} | changes
    return ju.tabular_mdp(rng.dirichlet([1, 1], (2, 2)), rng.normal(size=(2, 2)), **options)


MDPS = [two_states(0), two_states(1)]


class Knowing(Learner):
    """Its values are the second MDP's."""

    def diagnostics(self, state):
        return {"q_mean": jax.numpy.asarray(ju.solve(MDPS[1]).q_values)}


def test_rewards_regret_and_errors_follow_the_mdp_in_force_across_episodes():
    env, steps = ju.changing_mdp(MDPS, PERIODS), 30
    turns = np.resize(np.repeat([0, 1], PERIODS), steps + 1)
    log = ju.rollout(Knowing(), env, seed=1, steps=steps)[1]
    at = (turns[:-1], log.observation, log.action)
    np.testing.assert_allclose(log.reward, np.array([x.reward_mean[..., 0] for x in MDPS])[at], rtol=1e-6)
    assert np.flatnonzero(log.truncated).tolist() == list(range(2, steps, 3))
    run = ju.sweep(Knowing(), env, [1], steps, diagnostics=["abs_error"]).squeeze()
    gaps = np.array([ju.solve(mdp).gaps for mdp in MDPS])[at]
    np.testing.assert_allclose(run["cumulative_regret"][1:], gaps.cumsum(), rtol=1e-5)
    np.testing.assert_array_equal(run["abs_error"] < 1e-5, turns == 1)
    featured = ju.with_features(env)
    state = featured.step(key := jax.random.key(0), featured.reset(key)[0], 0)[0]
    assert featured.restart(key, state)[0].remaining == PERIODS[0] - 1


@pytest.mark.parametrize("step", [0, 3, 7, 10, 14])
def test_a_drift_is_a_straight_line_between_the_tables(step):
    rng = np.random.default_rng(0)
    moves, pay = rng.dirichlet([1, 1], (2, 2, 2)), rng.normal(size=(2, 2, 2))
    env = ju.changing_mdp([ju.tabular_mdp(*x) for x in zip(moves, pay, strict=True)], PERIODS, drift=True)
    weights = np.interp(step % 11, [0, 7, 11], [1, 0, 1]) * np.array([1, -1]) + [0, 1]
    expected = ju.tabular_mdp(np.tensordot(weights, moves, 1), np.tensordot(weights, pay, 1))
    np.testing.assert_allclose(ju.solve(env.at(step)).q_values, ju.solve(expected).q_values)


def test_a_drift_mixes_outcomes_that_differ_and_keeps_actions_unavailable():
    ends = ju.sparse_mdp(0, [0, 1], 0, [4, -np.inf], terminated=True, discount=0.5)
    loops = ju.sparse_mdp(0, [0, 0, 1], 0, [0, 2, -np.inf], [0.5, 0.5, 1], discount=0.5)
    env = ju.changing_mdp([ends, loops], 1000, drift=True)
    assert env.spaces == ends.spaces and env.spec.reward_range() == (0, 4)
    np.testing.assert_allclose(ju.solve(env.at(509)).q_values, [[2.5 / (1 - 0.25), -np.inf]])


@pytest.mark.parametrize(
    ("mdps", "period", "message"),
    [
        ([], 1, "a list of single"),
        (MDPS[0], 1, "a list of single"),
        ([MDPS[0], ju.make_env("chain")], 1, "states or available actions"),
        ([MDPS[0], two_states(0, discount=0.5)], 1, "discount"),
        ([MDPS[0], two_states(0, time_limit=None)], 1, "time limit"),
        (MDPS, [1, 2, 3], "one for each"),
        (MDPS, 0, "whole number"),
        ([ju.make_env("flag-maze")] * 100, 100, "limit"),
    ],
)
def test_what_cannot_take_turns_is_refused(mdps, period, message):
    with pytest.raises(ju.InputError, match=message):
        ju.changing_mdp(mdps, period, drift=True)
