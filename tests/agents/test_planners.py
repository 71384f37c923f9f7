import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.planning import BernsteinBonus, Experience, Model, PosteriorSample, _solve
from jaxrl_uncertainty.backend.keys import seed_key

# One action. State 0 has led three times to itself, once to state 1, and twice to the end.
EXPERIENCE = Experience(
    counts=jnp.array([[[3, 1, 2]], [[0, 0, 0]]]),
    reward=jnp.array([[2.0], [0.0]]),
    scatter=jnp.array([[3.0], [0.0]]),
)


def test_posterior_samples_have_the_conjugate_moments():
    rule = PosteriorSample(np.array([0.5, 1.0]), 1.0, 0.5, np.array([1.0, 1.0]), noise_count=10.0)
    keys = jax.random.split(seed_key(0), 40_000)
    transitions, rewards = jax.jit(jax.vmap(lambda key: rule.model(key, EXPERIENCE, jnp.zeros(2))))(keys)
    mean, total = np.array([[3.5 / 8, 1.5 / 8], [0.25, 0.25]]), np.array([[8], [2]])
    np.testing.assert_allclose(transitions.mean(0)[:, 0], mean, atol=0.005)
    np.testing.assert_allclose(transitions.var(0)[:, 0], mean * (1 - mean) / (total + 1), rtol=0.04)
    # The prior is worth 4 rewards, so the posterior is normal-gamma(1.6, 10, 8, 7.7).
    np.testing.assert_allclose(rewards.mean(0)[:, 0], [1.6, 1], atol=0.012)
    np.testing.assert_allclose(rewards.var(0)[:, 0], [7.7 / 7 / 10, 5 / 4 / 4], rtol=0.04)


def test_bernstein_bonus_by_hand():
    model = BernsteinBonus(2.0, 3.0, 50.0, 0.0).model(seed_key(0), EXPERIENCE, jnp.array([4.0, 6.0]))
    variance = np.var([4, 4, 4, 6, 0, 0]) + 3 / 6
    np.testing.assert_allclose(model.rewards[:, 0], [2 + 2 * (variance / 6) ** 0.5 + 3 / 6, 50], rtol=1e-6)
    np.testing.assert_allclose(model.transitions[:, 0], [[3 / 6, 1 / 6], [0, 0]], rtol=1e-6)


@pytest.mark.parametrize("name", ["psrl", "ucbvi"])
def test_regret_is_sublinear_on_river_swim(name):
    env = ju.make_env("river-swim")
    results = ju.sweep(ju.make_agent(name, env), env, 8, 16_000, record_every=4000, diagnostics=True)
    regret = results["cumulative_regret"].mean(["agent", "seed"])
    assert regret.sel(step=16_000) < 2 * regret.sel(step=4000), "slower than the square root"
    values = results["q_mean"].isel(step=-1).max("action").mean(["agent", "seed"])
    np.testing.assert_allclose(values, ju.solve(env).values, rtol=0.05)


def test_psrl_solves_deep_sea_at_size_20():
    env = ju.make_env("deep-sea", size=20)
    results = ju.sweep(ju.make_agent("psrl", env), env, 1, 20 * 120, record_every=20)
    assert np.isfinite(ju.deep_sea_solved_at(results["episode_return"][..., 1:] < 0.5, 20)).all()


@pytest.mark.parametrize("name", ["psrl", "ucbvi", "dyna-bcql"])
def test_an_endless_undiscounted_problem_is_refused(name):
    with pytest.raises(ju.InputError, match="discount below 1"):
        ju.make_agent(name, ju.make_env("loop", discount=1))


def test_a_model_too_large_to_hold_is_refused():
    with pytest.raises(ju.InputError, match="use dyna-bcql"):
        ju.make_agent("psrl", ju.make_env("deep-sea", size=200))


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize(("name", "settings"), [("river-swim", {"num_states": 200}), ("flag-maze", {})])
def test_a_bounded_number_of_rounds_finds_the_optimal_values(name, settings, x64):
    mdp = ju.make_env(name, discount=0.999, **settings)
    transitions = np.zeros((*mdp.spaces, mdp.spaces.num_states))
    np.add.at(transitions, (*np.indices(mdp.next_state.shape)[:2], mdp.next_state), mdp.probability)
    model = Model(jnp.array(transitions), jnp.array((mdp.probability * mdp.reward_mean).sum(-1)))
    found = _solve(ju.make_agent("ucbvi", mdp), model, jnp.zeros(mdp.spaces))
    np.testing.assert_allclose(found, ju.solve(mdp).q_values, rtol=1e-8)
