import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logsumexp

import jaxrl_uncertainty as ju

NAMES = ["q", "double-q", "soft-q", "eql", "uql"]
DISCOUNT = 0.8


def small_mdp(scale=1.0):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2))
    return ju.tabular_mdp(moves, scale * rewards, DISCOUNT, scale * 0.5, terminal=[3], time_limit=3)


def run(name, steps=300, **parameters):
    """The final state, and each step's pair, reward, successor and discount."""
    agent = ju.make_agent(name, small_mdp(), initial_value=1.0, decay=0.6, **parameters)
    state, t = jax.device_get(ju.rollout(agent, small_mdp(), 0, steps))
    assert t.terminated.any() and t.truncated.any()
    pairs = zip(t.observation, t.action, strict=True)
    return state, zip(pairs, t.reward, t.next_observation, DISCOUNT * ~t.terminated, strict=True)


def fox_softmax(values, beta):
    first = expit(beta * (values[0] - values[1]))
    return first * values[0] + (1 - first) * values[1]


@pytest.mark.parametrize(
    ("name", "parameters", "value"),
    [
        ("q", {}, lambda row, time: row.max()),
        (
            "soft-q",
            {"slope": 0.02, "prior_policy": [1, 3]},
            lambda row, time: logsumexp(0.02 * time * row, b=[0.25, 0.75]) / (0.02 * time),
        ),
    ],
)
def test_scalar_agents_follow_their_updates(x64, name, parameters, value):
    state, steps = run(name, **parameters)
    q, visits = np.ones((4, 2)), np.zeros((4, 2))
    for time, (pair, reward, successor, discount) in enumerate(steps, 1):
        visits[pair] += 1
        q[pair] += visits[pair] ** -0.6 * (reward + discount * value(q[successor], time) - q[pair])
    np.testing.assert_allclose(state.q_mean, q, rtol=1e-9)


def test_the_moments_follow_their_recurrences(x64):
    state, steps = run("eql", form="moments", initial_std=3.0, multiplier=0.5)
    q, average, variance, start, visits = (np.full((4, 2), x) for x in (1.0, 1.0, 9.0, 3.0, 0))
    for pair, reward, successor, discount in steps:
        beta = abs(np.subtract(*average[successor])) / variance[successor].sum()
        first = expit(beta * np.subtract(*q[successor]))
        error = reward + discount * fox_softmax(q[successor], beta) - q[pair]
        visits[pair] += 1
        rate = visits[pair] ** -0.6
        q[pair] += rate * error
        average[pair] += 2 / (visits[pair] + 1) * (q[pair] - average[pair])
        variance[pair] = (1 - rate) ** 2 * variance[pair] + (rate * error) ** 2
        start[pair] += rate * (discount * start[successor] @ [first, 1 - first] - start[pair])
    np.testing.assert_allclose(state, [q, average, variance, start, visits], rtol=1e-6)


def test_independent_members_follow_the_papers_update(x64):
    options = {"form": "independent", "num_members": 3, "initial_std": 0.0, "exploration": "epsilon-greedy:1"}
    state, steps = run("eql", **options)
    q, visits = np.ones((4, 2, 3)), np.zeros((4, 2), int)
    for pair, reward, successor, discount in steps:
        earlier, member = divmod(visits[pair], 3)
        gaps = np.subtract(*q[successor])
        beta = 2 * abs(gaps.mean()) / gaps.var(ddof=1) if gaps.any() else 0
        target = reward + discount * fox_softmax(q[successor, :, member], beta)
        q[pair][member] += (earlier + 1) ** -0.6 * (target - q[pair][member])
        visits[pair] += 1
    np.testing.assert_allclose(state.members, q, rtol=1e-6)


@pytest.mark.slow
def test_the_spreads_match_the_errors_of_a_sample_mean():
    bandit = ju.tabular_mdp([[[1.0]]], [[5.0]], reward_std=2.0, terminal=[0])
    agents = {
        "moments": ju.make_agent("eql", bandit, form="moments", decay=1, prior_noise=0),
        "bootstrap": ju.make_agent("eql", bandit, form="bootstrap", decay=0.7),
    }
    last = ju.sweep(agents, bandit, 512, 2000, diagnostics=["q_mean", "q_std"]).isel(step=-1)
    ratio = np.sqrt((last["q_std"] ** 2).mean("seed") / ((last["q_mean"] - 5) ** 2).mean("seed"))
    np.testing.assert_allclose(ratio, 1, atol=0.1 + 3 / np.sqrt(2 * 512))  # ten members read 10% low


@pytest.mark.slow
def test_q_and_double_q_agree_with_mushroom_rl():
    env = ju.make_env("noisy-grid")
    agents = {name: ju.make_agent(name, env) for name in ("q", "double-q")}
    q_mean = ju.sweep(agents, env, 512, 10_000, diagnostics=["q_mean"], record_every=10_000)["q_mean"]
    best = q_mean.isel(step=-1, state=env.start.argmax()).max("action")
    error = np.hypot(best.std("seed") / np.sqrt(512), np.array([0.6, 0.5]))  # MushroomRL 1.10.2, over 40 runs
    assert (abs(best.mean("seed") - [6.3, -2.7]) < 2.5 * error).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "seeds"),
    [("fox-grid", 30_000, 32), ("maximization-bias", 1000, 256)],
)
def test_eql_has_at_most_half_of_q_learnings_bias(name, steps, seeds):
    env = ju.make_env(name)
    agents = {agent: ju.make_agent(agent, env) for agent in ("eql", "q")}
    results = ju.sweep(agents, env, seeds, steps, diagnostics=["bias"], record_every=steps)
    eql, q = abs(results["bias"].isel(step=-1).mean("seed"))
    assert eql < q / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_defaults_scale_with_the_rewards(name):
    def outcome(scale):  # powers of two near 1e-3 and 1e4 round alike, so the paths must be the same
        agent = ju.make_agent(name, small_mdp(scale))
        state, transitions = ju.rollout(agent, small_mdp(scale), 0, 500)
        return transitions.action, jax.vmap(agent.belief.predict, (None, 0))(
            state, jnp.arange(4)
        ).mean / scale

    actions, values = outcome(1.0)
    for scale in (2.0**-10, 2.0**13):
        scaled_actions, scaled_values = outcome(scale)
        np.testing.assert_array_equal(scaled_actions, actions)
        np.testing.assert_allclose(scaled_values, values, rtol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_learning_goes_on_in_float32_after_twenty_million_visits(name):
    form = {"form": "moments"} if name == "eql" else {}
    belief = ju.make_agent(name, small_mdp(), initial_value=1000.0, decay=0.8, **form).belief
    belief = dataclasses.replace(belief, initial_std=0.0) if name == "uql" else belief
    old = jax.tree.map(lambda x: x + 20_000_000 * (x.dtype == jnp.int32), belief.init(jax.random.key(0)))
    step, count = ju.Transition(0, 0, 1001.0, 0, True, False), 20_000

    def learn(state, key):
        return belief.update(key, state, step), None

    new, _ = eqx.filter_jit(jax.lax.scan)(learn, old, jax.random.split(jax.random.key(1), count))
    moved = belief.predict(new, 0).mean[0] - 1000
    # Each step is a fortieth of the spacing of floats here. Double Q-learning moves one table of two.
    assert moved == pytest.approx(count * 2e7**-0.8 / (2 if name == "double-q" else 1), rel=0.2)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("eql", {"form": "moment"}, "did you mean 'moments'"),
        ("eql", {"multiplier": 1, "backup": "max"}, "not both"),
        ("eql", {"backup": "mellowmax"}, "needs an ensemble"),
        ("uql", {"num_members": 1}, "from 2"),
        ("soft-q", {"slope": 1, "beta": 1}, "not both"),
        ("q", {"backup": "softmax"}, "needs uncertainty"),
        ("q", {"exploration": "vpi"}, "needs a spread"),
        ("double-q", {"decay": 2}, r"in \[0, 1\]"),
    ],
)
def test_bad_parameters_are_refused(name, parameters, message):
    with pytest.raises(ju.InputError, match=message):
        ju.make_agent(name, small_mdp(), **parameters)
