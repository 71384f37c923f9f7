"""Derivatives through `make_agent`, `replay` and `log_probs`, against central differences in 64 bits."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxrl_uncertainty as ju
from tests.marks import slow_except

RNG, STEPS = np.random.default_rng(3), 40
SPACES = ju.Spaces.with_available([[True, True, True], [True, False, True], [True, True, True]])
ENV = ju.DeclaredEnvironment(ju.Spec(SPACES, 0.8, (0, 1), (0, 1), step_noise=0.1))
PAIRS = RNG.choice(np.argwhere(SPACES.available), STEPS).T
LOG = ju.Transition(
    *PAIRS, RNG.random(STEPS), RNG.integers(3, size=STEPS), RNG.random(STEPS) < 0.2, np.zeros(STEPS, bool)
)
RATES = {"learning_rate": 0.7, "decay": 0.4}
SETTINGS = {
    "bcql": {"support": (-1.1, 6.3), "prior_strength": 1.7, "forgetting": 0.05},
    "bql": {"support": (-1.1, 6.3), "prior_variance": 1.3, "prior_shape": 2.1, "forgetting": 0.05},
    "catql": {"support": (-1.1, 6.3), **RATES},
    "qql": {"support": (-1.1, 6.3), **RATES},
    "eql": {"initial_value": 2.0, "initial_std": 1.0, "multiplier": 0.3, "prior_noise": 0.2, **RATES},
    "q": {"initial_value": 2.0, **RATES},
    "double-q": {"initial_value": 2.0, **RATES},
    "soft-q": {"initial_value": 2.0, "slope": 0.1, **RATES},
    "uql": {"initial_value": 2.0, "initial_std": 0.5, "multiplier": 0.5, **RATES},
    "dyna-bcql": {"optimism": 1.2, "untried_std": 0.7, "surprise_count": 0.1, "shrinkage": 0.9},
}
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def assert_matches_differences(function, point):
    flat, unflatten = ravel_pytree(point)
    value = quick_jit(lambda flat: function(unflatten(flat)))
    gradient = quick_jit(jax.grad(value.__wrapped__))(flat)
    flat = np.asarray(flat)
    differences = [(float(value(flat + h)) - float(value(flat - h))) / 2e-6 for h in 1e-6 * np.eye(len(flat))]
    np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-6, equal_nan=False)
    return unflatten(gradient)


def objective(name, fixed, point):
    agent = ju.make_agent(name, ENV, **fixed, **point["settings"])
    state, values = ju.replay(agent, LOG._replace(reward=point["rewards"]))
    taken = (values.mean + values.std)[np.arange(STEPS), LOG.action]
    return taken.sum() + jnp.exp(agent.log_probs(state, 1))[0] + agent.action_values(state, 1).vpi().sum()


@pytest.mark.parametrize("name", slow_except(SETTINGS, "bcql", "q"))
def test_gradients_by_discount_rewards_and_every_setting(x64, name):
    point = {"settings": {"discount": 0.83, **SETTINGS[name]}, "rewards": LOG.reward}
    gradient = assert_matches_differences(functools.partial(objective, name, {}), point)
    if name != "qql":  # whose steps depend on the targets only through their order
        assert gradient["settings"]["discount"] != 0 and np.count_nonzero(gradient["rewards"]) > STEPS / 2


@pytest.mark.parametrize(
    "name", ["bcql", "bql", "catql", "qql", "eql", "uql", "dyna-bcql", "psrl", "ucbvi", "c51", "boot-dqn"]
)
def test_default_priors_follow_a_traced_discount(x64, name):
    def numbers(discount):
        leaves = jax.tree.leaves(ju.make_agent(name, ENV, discount=discount))
        return jnp.concatenate([jnp.ravel(x) for x in leaves]).astype(float)

    value, slope = quick_jit(lambda x: jax.jvp(numbers, (x,), (1.0,)))(0.8)
    np.testing.assert_allclose(value, numbers(0.8), rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(
        slope, (numbers(0.8 + 1e-7) - numbers(0.8 - 1e-7)) / 2e-7, rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize(("name", "setting"), [("psrl", "noise_scale"), ("boot-dqn", "prior_scale")])
def test_a_traced_setting_gives_the_same_agent(name, setting):
    traced = jax.jit(lambda x: ju.make_agent(name, ENV, **{setting: x}))(0.5)
    expected = ju.make_agent(name, ENV, **{setting: 0.5})
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-5), traced, expected)


def test_a_step_of_exactly_zero_keeps_its_derivative():
    """Q starts at 1 and is paid 1 three times at rate 1/2, so it ends at 1/8 of the start and 7/8 of that."""
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.5, None, (0, 1)))
    zeros, ended = np.zeros(3, int), np.ones(3, bool)

    def final(start, reward):
        agent = ju.make_agent("q", env, initial_value=start, learning_rate=0.5, decay=0)
        log = ju.Transition(zeros, zeros, jnp.full(3, reward), zeros, ended, ~ended)
        return agent.action_values(ju.replay(agent, log)[0], 0).mean[0]

    for differentiate in (jax.grad, jax.jacfwd):
        np.testing.assert_allclose(differentiate(final, (0, 1))(1.0, 1.0), [1 / 8, 7 / 8], rtol=1e-6)


@pytest.mark.slow
def test_a_gradient_passes_through_a_networks_training(x64):
    def values(discount):
        agent = ju.make_agent("dqn", ENV, discount=discount, network=4, batch_size=4, buffer_size=STEPS)
        return ju.replay(agent, LOG)[1].mean[np.arange(STEPS), LOG.action].sum()

    assert_matches_differences(values, 0.83)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["psrl", "ucbvi"])
def test_a_planners_derivative_survives_rewards_with_no_noise(x64, name):
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(3, 3), 0.8, (0, 1), None))
    log, agent = LOG._replace(terminated=LOG.truncated), ju.make_agent(name, env)

    @quick_jit
    def values(scale):
        return ju.replay(agent, log._replace(reward=scale * log.action))[1].mean.sum()

    slope = quick_jit(jax.jacfwd(values.__wrapped__))(0.4)
    np.testing.assert_allclose(slope, (values(0.4 + 1e-7) - values(0.4 - 1e-7)) / 2e-7, rtol=1e-4)
