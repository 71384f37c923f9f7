import chex
import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju


def test_replaying_a_run_reaches_the_state_that_the_run_did():
    env = ju.make_env("bimodal-chain")
    agent = ju.make_agent("bcql", env)
    expected, transitions = ju.rollout(agent, env, seed=0, steps=4)
    state, values = ju.replay(agent, transitions)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), state, expected)
    prior = agent.belief.predict(agent.init(jax.random.key(0)), 0).mean
    np.testing.assert_allclose(values.mean[0], prior, rtol=1e-6)
    np.testing.assert_allclose(values.mean[3], state.q_mean[0], rtol=0.05)
    assert values.mean[3] != values.mean[0]


CHAIN = ju.make_env("loop")
GOOD = ju.Transition(*map(np.array, ([0, 1], [1, 0], [1.0, 2.0], [1, 2], [False] * 2, [False] * 2)))
BAD = [("action", 2), ("action", -1), ("observation", 9), ("observation", -1), ("next_observation", 9)]


def spoil(field, index):
    return GOOD._replace(**{field: np.array([getattr(GOOD, field)[0], index])})


@pytest.mark.parametrize(("field", "index"), BAD)
def test_an_index_out_of_range_is_refused(field, index):
    agent = ju.make_agent("q", CHAIN)
    with pytest.raises(ju.InputError, match=rf"{field}\[1\] must be from 0 to \d, not {index}"):
        ju.replay(agent, spoil(field, index))
    with pytest.raises(ju.InputError, match=f"{field} must be from"):
        agent.update(jax.random.key(0), None, jax.tree.map(lambda x: x[1].item(), spoil(field, index)))


@pytest.mark.parametrize("name", ["q", "ucbvi"])
def test_a_traced_index_out_of_range_teaches_nothing_and_shows_as_nan(name):
    agent = ju.make_agent(name, CHAIN, **({"initial_value": 0} if name == "q" else {}))
    replay = jax.jit(chex.assert_max_traces(lambda log: ju.replay(agent, log), n=1))
    chex.clear_trace_counter()
    first, _ = ju.replay(agent, jax.tree.map(lambda x: x[:1], GOOD))
    for field, index in BAD:
        state, values = replay(spoil(field, index))
        chex.assert_trees_all_close(state[:2], first[:2], rtol=1e-5)
        assert np.isnan(values.mean).all(1).tolist() == [False, True]


def test_a_jitted_update_never_writes_to_another_pair():
    agent, key = ju.make_agent("q", CHAIN), jax.random.key(0)
    state, update = agent.init(key), jax.jit(agent.update)
    for field, index in BAD:
        after = update(key, state, jax.tree.map(lambda x: x[1], spoil(field, index)))
        chex.assert_trees_all_equal(after[:2], state[:2])


def test_fractions_and_unequal_lengths_are_refused():
    agent = ju.make_agent("q", CHAIN)
    with pytest.raises(ju.InputError, match="action must be an integer"):
        ju.replay(agent, GOOD._replace(action=[0.5, 1.0]))
    with pytest.raises(AssertionError, match="action has the wrong shape"):
        ju.replay(agent, GOOD._replace(action=[0]))


class Corridor(ju.Environment):
    """Answers with Python's own numbers and flags."""

    name, spaces = "corridor", ju.Spaces(2, 2)
    spec = ju.Spec(spaces, 0.9, None, (0, 1))

    def reset(self, key):
        return (), 0

    def step(self, key, state, action):
        return state, ju.Feedback(1, 1, True, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["q", "boot-dqn"])
def test_an_environment_may_answer_with_python_numbers(name):
    agent = ju.make_agent(name, Corridor())
    _, transitions = ju.rollout(agent, Corridor(), 0, 3)
    assert transitions.reward.tolist() == [1, 1, 1] and transitions.observation.tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", [0.7, -1, jax.numpy.array(-1), jax.random.key(0), jax.random.PRNGKey(0)])
def test_a_seed_is_one_whole_number(seed):
    with pytest.raises(ju.InputError, match="seed"):
        ju.rollout(ju.make_agent("q", CHAIN), CHAIN, seed, 3)


def test_several_environments_must_match_the_agent():
    one, two = (ju.make_agent("dqn", CHAIN, num_envs=count) for count in (1, 2))
    pairs = ju.Transition(*(np.stack([field, field], -1) for field in GOOD))
    with pytest.raises(ju.InputError, match="give the agent the num_envs"):
        ju.replay(one, pairs)
    with pytest.raises(ju.InputError, match="terminated must have a last axis of 2"):
        ju.replay(two, pairs._replace(terminated=False))
