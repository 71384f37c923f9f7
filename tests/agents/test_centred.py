"""The default BCQL's parts, each against something that is computed another way."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.batching import runs_last
from jaxrl_uncertainty.beliefs.centred import estimate
from jaxrl_uncertainty.numerics.projection import Target, project_any_slope

RNG, STEPS = np.random.default_rng(0), 200


def log_of(rewards, states=0, successors=0, terminated=True):
    zeros = np.zeros(len(rewards), int)
    return ju.Transition(
        zeros + states, zeros, rewards, zeros + successors, (zeros + terminated) > 0, zeros > 0
    )


def test_the_estimate_is_q_learning_from_the_start_that_was_fitted_last(x64):
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(3, 1), 0.9, (0, 1), (0, 1)))
    log = log_of(RNG.random(STEPS), *RNG.integers(3, size=(2, STEPS)), RNG.random(STEPS) < 0.1)
    state = ju.replay(ju.make_agent("eql", env), log)[0]
    table, visits = np.full(3, float(state.pooled.origin + state.level.value)), np.zeros(3)
    for s, _, reward, successor, ended, _ in zip(*log, strict=True):
        visits[s] += 1
        table[s] += 4 / (visits[s] + 3) * (reward + 0.9 * ~ended * table[successor] - table[s])
    assert abs(state.level.value) > 0.1
    np.testing.assert_allclose(state.pooled.origin + estimate(state.pairs, state.level)[:, 0], table)


def test_an_arm_has_its_samples_moments_and_a_count_for_each():
    rewards = RNG.exponential(size=STEPS)
    agent = ju.make_agent("bcql", ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.9, None, (0, 10))))
    state = ju.replay(agent, log_of(rewards))[0]
    returns, values = agent.belief.returns(state, 0), agent.belief.predict(state, 0)
    found = [returns.mean[0], returns.std[0], state.concentration.sum()]
    np.testing.assert_allclose(found, [rewards.mean(), rewards.std(), STEPS + 1], rtol=1e-4)
    assert 1 < values.std[0] / (rewards.std() / np.sqrt(STEPS)) < 1.5
    # A Gaussian of these moments would give -0.3.
    assert returns.cvar(0.25)[0] == pytest.approx(np.sort(rewards)[: STEPS // 4].mean(), abs=0.15)


def test_a_support_and_a_prior_place_the_atoms():
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.9, None, (0, 4)))
    agent = ju.make_agent("bcql", env, support=(0, 4), prior=[1, 0, 0, 0, 3], prior_strength=4)
    state, values = ju.replay(agent, log_of(np.array([1.0, 1.5, 3.0])))
    np.testing.assert_allclose([values.mean[0, 0], values.std[0, 0] > 1], [3, 1])
    np.testing.assert_allclose(state.concentration[0, 0], [1, 1.5, 0.5, 1, 3], rtol=1e-5)
    np.testing.assert_allclose(agent.belief.returns(state, 0).points[0], range(5))


def test_a_step_into_a_state_never_acted_in_stays_uncertain():
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(3, 1), 0.95, (0, 100), None))
    agent, states = ju.make_agent("bcql", env, optimistic=False), np.arange(STEPS) >= STEPS - 20
    state = ju.replay(agent, log_of(100.0 * ~states, states, 2 * states, False))[0]
    often_paid, unknown = (agent.belief.predict(state, s).std[0] for s in (0, 1))
    assert unknown > 300 > 5 * often_paid


def test_the_projection_takes_any_slope():
    probs, offsets = RNG.dirichlet(np.ones(9), 5), RNG.uniform(-3, 10, 5)
    slopes, atoms = np.array([0, 1e-6, 0.3, 1, 40]), np.arange(9.0)
    found = jax.jit(jax.vmap(runs_last(project_any_slope)))(Target(3 * probs, offsets, slopes))
    landings = offsets[:, None] + slopes[:, None] * atoms
    expected = jax.vmap(ju.numerics.project_categorical, (None, 0, 0))(atoms, landings, probs)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_learning_goes_on_in_float32_after_twenty_million_visits():
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.9, None, (0, 2000)))
    belief, count, visits = ju.make_agent("eql", env).belief, 20_000, 20_000_000
    state, ones = belief.init(jax.random.key(0)), jnp.ones((1, 1))
    pairs = state.pairs._replace(from_rewards=-1000 * ones, level_share=0 * ones, prior_share=0 * ones)
    old = jax.tree.map(lambda x: x + visits * (x.dtype == jnp.int32), state._replace(pairs=pairs))

    def learn(state, key):
        return belief.update(key, state, ju.Transition(0, 0, 1100.0, 0, True, False)), None

    new, _ = eqx.filter_jit(jax.lax.scan)(learn, old, jax.random.split(jax.random.key(1), count))
    # Each step is a twelfth of the spacing of floats here.
    assert belief.predict(new, 0).mean[0] - 1000 == pytest.approx(100 * count / visits, rel=0.1)
