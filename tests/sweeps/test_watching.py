"""Greedy episodes, the callback, and regret from a declared optimum."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju

# Each episode is three pulls of an arm that pays 0 or one that pays 1.
ARMS = ju.tabular_mdp(np.ones((1, 2, 1)), [[0.0, 1.0]], discount=0.5, time_limit=3)
DITHERING = {"q": ju.make_agent("q", ARMS, exploration="epsilon-greedy:1")}


class OwnArms(ju.Environment):
    """The same with no table."""

    optimal_return: float | None
    name = "own arms"
    spaces = ARMS.spaces
    spec = ARMS.spec

    def reset(self, key):
        return jnp.int32(0), jnp.int32(0)

    def step(self, key, state, action):
        return state + 1, ju.Feedback(action.astype(float), jnp.int32(0), False, state == 2)


class Blind(ju.Agent):
    spaces: ju.Spaces = eqx.field(static=True)

    def init(self, key):
        return ()

    def act(self, key, state, observation):
        return jax.random.randint(key, (), 0, 2)

    def update(self, key, state, transition):
        return state


def test_greedy_episodes_do_not_explore_and_leave_the_run_alone():
    plain = ju.sweep(DITHERING, ARMS, 16, 300, record_every=150)
    results = ju.sweep(DITHERING, ARMS, 16, 300, record_every=150, eval_episodes=50)
    xr.testing.assert_equal(results.drop_vars("greedy_return"), plain)
    assert (results["greedy_return"].sel(step=300) == 3).all() and (results["late_return"] < 3).all()
    # At first the values tie, so each of 16 x 50 episodes is three tosses of a coin.
    assert abs(results["greedy_return"].sel(step=0).mean() - 1.5) < 4 * (0.75 / 800) ** 0.5


@pytest.mark.slow
def test_a_planner_is_evaluated_on_its_estimates():
    results = ju.sweep(["psrl"], ARMS, 2, 300, record_every=300, eval_episodes=2)
    assert (results["greedy_return"].sel(step=300) == 3).all()


def test_the_callback_gets_what_the_results_hold(tmp_path):
    calls = []
    settings = {"record_every": 150, "eval_episodes": 50, "callback": lambda *given: calls.append(given)}
    results = ju.sweep({"arms": DITHERING}, {"arms": ARMS}, range(5, 21), 400, out=tmp_path, **settings)
    assert len(calls) == 16 * 3
    assert [step for run, step, _ in calls if run["seed"] == 7] == [150, 300, 400]
    for run, step, metrics in calls:
        assert metrics.keys() == {"episode_return", "cumulative_reward", "cumulative_regret", "greedy_return"}
        expected = results.sel(**run, step=step)
        assert metrics == pytest.approx({name: float(expected[name]) for name in metrics})


def test_regret_follows_a_declared_optimal_return():
    results = ju.sweep(DITHERING, OwnArms(3.0), 16, 300)
    assert (results["regret"] > 0).all() and results["optimal_episode_share"].isnull().all()
    assert (results["cumulative_regret"] == results["step"] - results["cumulative_reward"]).all()
    assert ju.sweep(DITHERING, OwnArms(None), 16, 300)["regret"].isnull().all()


@pytest.mark.gymnax
def test_gymnax_takes_an_optimal_return():
    env = ju.from_gymnax("Catch-bsuite", optimal_return=1)
    results = ju.sweep(Blind(env.spaces), env, 16, 900)
    np.testing.assert_allclose(results["regret"], results["episodes"] - results["total_reward"])


@pytest.mark.parametrize(
    ("agent", "env", "settings", "message"),
    [
        (["q"], ju.make_env("chain"), {"eval_episodes": 1}, "a time_limit"),
        (DITHERING, ARMS, {"eval_episodes": 1, "sampling": "uniform"}, "online sampling"),
        (DITHERING, ARMS, {"eval_episodes": -1}, "eval_episodes"),
        (Blind(ARMS.spaces), ARMS, {"eval_episodes": 1}, "no action_values"),
        (DITHERING, ARMS, {"callback": "tensorboard"}, "callback must be a function"),
    ],
)
def test_what_cannot_be_watched_is_refused(agent, env, settings, message):
    with pytest.raises(ju.InputError, match=message):
        ju.sweep(agent, env, 1, 10, **settings)
