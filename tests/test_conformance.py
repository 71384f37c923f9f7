"""What every registered agent and environment must do. New ones are picked up from the registries."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.backend.keys import seed_key, subkeys
from jaxrl_uncertainty.core.labels import named_arrays
from jaxrl_uncertainty.envs import ENVIRONMENTS
from jaxrl_uncertainty.loops.rollout import start, step

SEEDS = np.arange(2, dtype=np.uint32)


def compile_both(function, in_axes, heavy=False):
    """For one run and for a batch. They share one trace, and a second is an error."""
    traced = eqx.filter_jit(eqx.debug.assert_max_traces(function, max_traces=1))
    # Light runs take longer to optimise than to run.
    jit = functools.partial(eqx.filter_jit, compiler_options={"xla_backend_optimization_level": 0})
    batched = eqx.filter_vmap(traced, in_axes=in_axes)
    return jit(lambda *arguments: traced(*arguments)), (eqx.filter_jit if heavy else jit)(batched)


def one_state(terminated=False):
    """Two equal actions that pay 1, cut off every 5 steps. Q is 10, or 3.6 if the cut stops bootstrapping."""
    return ju.TabularMDP(
        probability=np.ones((1, 2, 1)),
        next_state=0,
        reward_mean=1,
        terminated=terminated,
        discount=0.9,
        time_limit=5,
    )


def run_agent(agent, env, seed, steps):
    """Q's estimates, how often the second action was taken, and whether the state is finite."""

    def advance(_, carry):
        run, transition = step(agent, env, carry[0])
        return run, carry[1] + transition.action

    run, seconds = jax.lax.fori_loop(0, steps, advance, (start(agent, env, seed_key(seed)), jnp.int32(0)))
    diagnostics = {name: x for name, _, x in named_arrays(agent.diagnostics(run.agent_state))}
    finite = jnp.array([jnp.isfinite(x).all() for _, _, x in named_arrays(run.agent_state)]).all()
    return diagnostics["q_mean"], seconds, finite


@pytest.mark.parametrize("name", AGENTS)
def test_agent(name):
    env = one_state()
    agent = ju.make_agent(name, env)
    alone, together = compile_both(run_agent, in_axes=(None, None, 0, None), heavy=not agent.small_steps)

    values, _, _ = together(agent, env, SEEDS, np.int32(12))
    looped = [alone(agent, env, seed, np.int32(12)) for seed in SEEDS]
    np.testing.assert_allclose(values.mean(-1), [row[0].mean(-1) for row in looped], rtol=1e-3, atol=1e-4)

    first_actions = [int(alone(agent, env, np.uint32(seed), np.int32(1))[1]) for seed in range(64)]
    assert abs(np.mean(first_actions) - 0.5) < 4 * 0.5 / 8, "ties must break at random"

    steps = np.int32(20_000 if agent.small_steps else 4000)
    values, _, finite = together(agent, env, SEEDS, steps)
    assert finite.all()
    np.testing.assert_allclose(
        values.max(-1), 10, atol=0.5, err_msg="a time limit must not stop bootstrapping"
    )
    # The control: an agent that began at 10 and learned nothing would have passed that.
    assert together(agent, one_state(terminated=True), SEEDS, steps // 2)[0].min(-1).max() < 3

    together(ju.make_agent(name, env, discount=0.85), env, SEEDS, np.int32(1))  # and still one trace


def run_env(problem, seed):
    sample_key, reset_key, action_key, step_key = subkeys(seed_key(seed), 4)
    env = problem.sample(sample_key) if isinstance(problem, ju.EnvironmentDistribution) else problem
    actions = jax.random.randint(action_key, (30,), 0, env.spaces.num_actions)
    inputs = jax.random.split(step_key, len(actions)), actions
    return jax.lax.scan(lambda state, x: env.step(x[0], state, x[1]), env.reset(reset_key)[0], inputs)[1]


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_environment(name):
    env = ju.make_env(name)
    alone, together = compile_both(run_env, in_axes=(None, 0))
    looped = jax.tree.map(lambda *x: np.stack(x), *(alone(ju.make_env(name), seed) for seed in SEEDS))
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-6), together(env, SEEDS), looped
    )
    assert np.isfinite(looped.reward).all() and not (looped.terminated & looped.truncated).any()
    if isinstance(env.spaces, ju.Spaces):
        assert 0 <= looped.observation.min() <= looped.observation.max() < env.spaces.num_states
        for agent in AGENTS:
            numbers = jax.tree.leaves(eqx.filter(ju.make_agent(agent, env), eqx.is_array))
            assert not any(np.isnan(x).any() for x in numbers), f"{agent}'s defaults on {name}"
