"""What every registered agent and environment must do. New ones are picked up from the registries."""

import functools

import chex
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
from jaxrl_uncertainty.loops.conformance import check_agent
from jaxrl_uncertainty.loops.rollout import start, step
from tests.marks import slow_except

SEEDS = np.arange(2, dtype=np.uint32)


def compile_both(function, in_axes):
    """For one run and for a batch. They share one trace, and a second is an error."""
    traced = eqx.filter_jit(eqx.debug.assert_max_traces(function, max_traces=1))
    # Light runs take longer to optimise than to run.
    jit = functools.partial(eqx.filter_jit, compiler_options={"xla_backend_optimization_level": 0})
    batched = eqx.filter_vmap(traced, in_axes=in_axes)
    return jit(lambda *arguments: traced(*arguments)), jit(batched)


def two_states(terminated=False):
    """Two equal actions pay 1, cut off every 5 steps. Q is 10, or 3.6 if the cut stops bootstrapping.

    The third action is never available. Rewards of 1.5 in the unvisited state put optimistic priors at 15,
    which is where any backup through that action would hold the values.
    """
    return ju.TabularMDP(
        probability=np.ones((2, 3, 1)),
        next_state=0,
        reward_mean=np.array([[1, 1, -np.inf], [0, 1.5, 1]])[..., None],
        terminated=terminated,
        discount=0.9,
        time_limit=5,
    )


def run_agent(agent, env, seed, steps):
    """Q's estimates in the first state, how often each action was taken, and whether the state is finite."""

    def advance(_, carry):
        run, transition = step(agent, env, carry[0])
        return run, carry[1].at[transition.action].add(1)

    run, taken = jax.lax.fori_loop(0, steps, advance, (start(agent, env, seed_key(seed)), jnp.zeros(3)))
    diagnostics = {name: x for name, _, x in named_arrays(agent.diagnostics(run.agent_state))}
    finite = jnp.array([jnp.isfinite(x).all() for _, _, x in named_arrays(run.agent_state)]).all()
    return diagnostics["q_mean"][0], taken, finite


@pytest.mark.parametrize("name", slow_except(AGENTS, "bcql", "bql", "eql", "q", "psrl", "dqn", "kalman"))
def test_agent_keeps_the_contract(name, unoptimised):
    rewards = [[0.3, -np.inf, 0.6], [-np.inf, 1, -np.inf], [0.2, 0.1, 0.9], [0, 0, 0]]
    env = ju.tabular_mdp(np.full((4, 3, 4), 0.25), rewards, 0.8, reward_std=0.1, terminal=[3])
    check_agent(ju.make_agent(name, env), env, steps=40)


@pytest.mark.parametrize("name", slow_except(AGENTS, "bcql", "q", "dyna-bcql"))
def test_agent_learns_the_values_of_available_actions(name):
    env = two_states()
    agent = ju.make_agent(name, env)
    chex.clear_trace_counter()
    run = eqx.filter_jit(
        eqx.filter_vmap(chex.assert_max_traces(run_agent, n=1), in_axes=(None, None, 0, None))
    )

    steps = np.int32(20_000 if agent.small_steps else 4000)
    values, taken, finite = run(agent, env, SEEDS, steps)
    assert finite.all() and not taken[:, 2].any() and np.isneginf(values[:, 2]).all()
    np.testing.assert_allclose(values.max(-1), 10, atol=0.5)
    # The control: an agent that began at 10 and learned nothing would have passed that.
    assert run(agent, two_states(terminated=True), SEEDS, steps // 2)[0][:, :2].min(-1).max() < 3

    firsts = sum(run(agent, env, SEEDS + 2 * pair, np.int32(1))[1].sum(0) for pair in range(32))
    assert abs(firsts[0] - 32) < 4 * 4, "ties must break at random"
    run(ju.make_agent(name, env, discount=0.85), env, SEEDS, np.int32(1))  # and still one trace


class Careful(ju.Agent):
    """Adds up the states that it reaches, and always takes the first action."""

    spaces = ju.Spaces.with_available([[True, True, False], [True, True, True]])

    def init(self, key):
        return jnp.zeros(())

    def act(self, key, state, observation):
        return jnp.int32(0)

    def update(self, key, state, transition):
        return state + jnp.where(transition.terminated, 0, transition.next_observation)

    def action_values(self, state, observation):
        return ju.Gaussian(jnp.full(3, state), jnp.zeros(3))


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("act", lambda *_: jnp.int32(2), "not available"),
        ("update", lambda *_: jnp.zeros(2), "like the one that init makes"),
        ("update", lambda *_: jnp.float32(jnp.nan), "NaN"),
        ("update", lambda self, key, state, step: state + step.next_observation, "follows termination"),
        ("log_probs", lambda *_: jnp.log(jnp.array([0.9, 0.1, 0])), "frequencies"),
    ],
)
def test_the_check_names_what_a_users_agent_gets_wrong(method, fault, message, unoptimised):
    env = ju.tabular_mdp(np.full((2, 3, 2), 0.5), [[1, 1, -np.inf], [0, 0, 0]], terminal=[1])
    check_agent(Careful(), env)
    with pytest.raises(AssertionError, match=message):
        check_agent(type("Faulty", (Careful,), {method: fault})(), env)


class Table(ju.Belief):
    """Q-learning, with either of two common mistakes."""

    spaces: ju.Spaces = eqx.field(static=True)
    mistake: str = eqx.field(static=True)

    def init(self, key):
        return jnp.zeros(self.spaces)

    def update(self, key, state, step):
        ahead = (self.predict if self.mistake == "mask" else self.action_values)(state, step.next_observation)
        discount = 0.9 * (self.mistake == "ending" or ~step.terminated)
        return state.at[step.observation, step.action].set(step.reward + discount * ahead.mean.max())

    def predict(self, state, observation):
        return ju.Gaussian(state[observation], jnp.zeros(4))


@pytest.mark.parametrize(("mistake", "message"), [("ending", "termination"), ("mask", "backs up through")])
def test_the_check_finds_a_wrong_backup(mistake, message, unoptimised):
    env = ju.grid_world("S.G", mask_walls=True)
    check_agent(ju.BeliefAgent(Table(env.spaces, ""), ju.EpsilonGreedy(1)), env)
    with pytest.raises(AssertionError, match=message):
        check_agent(ju.BeliefAgent(Table(env.spaces, mistake), ju.EpsilonGreedy(1)), env)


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
