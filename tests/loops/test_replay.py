import jax
import numpy as np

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
