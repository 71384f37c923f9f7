"""Forgetting, against beliefs that weight each observation by its age."""

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju

RNG, STEPS, LOST = np.random.default_rng(0), 40, 0.1
BANDIT = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 2), 0.9, None, (0, 1)))
ZEROS = np.zeros(STEPS, int)
LOG = ju.Transition(ZEROS, RNG.integers(2, size=STEPS), RNG.random(STEPS), ZEROS, ZEROS == 0, ZEROS == 1)
WEIGHTS = (LOG.action == np.arange(2)[:, None]) * (1 - LOST) ** np.arange(STEPS, 0, -1)  # [action, step]


def trained(name, **settings):
    agent = ju.make_agent(name, BANDIT, forgetting=LOST, **settings)
    return ju.TrainedAgent(agent, ju.replay(agent, LOG)[0])


def test_bql_has_the_posterior_of_weighted_observations(tmp_path):
    trained("bql", updating="moment").save(tmp_path / "agent.npz")
    agent = ju.load_agent(tmp_path / "agent.npz")
    start, prior_count, shape, rate = map(np.squeeze, agent.agent.belief.prior)
    count = prior_count + WEIGHTS.sum(1)
    mean = (prior_count * start + WEIGHTS @ LOG.reward) / count
    rate = rate + (WEIGHTS @ LOG.reward**2 + prior_count * start**2 - count * mean**2) / 2
    std = np.sqrt(rate / (shape + WEIGHTS.sum(1) / 2 - 1) / count)
    np.testing.assert_allclose([agent.values(0).mean, agent.values(0).std], [mean, std], rtol=1e-4)


def test_the_published_bcql_has_weighted_counts():
    agent = trained("bcql", solver="published", num_atoms=2, support=(0, 1))
    chance = (1 + WEIGHTS @ LOG.reward) / (2 + WEIGHTS.sum(1))
    np.testing.assert_allclose([agent.values(0).mean, agent.returns(0).mean], [chance] * 2, rtol=1e-4)


def test_bcql_has_a_weighted_mean_and_the_prior_that_so_few_visits_leave():
    mean, prior_share = WEIGHTS @ LOG.reward / WEIGHTS.sum(1), 0.5 ** WEIGHTS.sum(1)
    np.testing.assert_allclose(trained("bcql").values(0).mean, mean + prior_share * (1 - mean), rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "forgetting"), [("bcql", 0.02), ("bql", 0.15), ("dyna-bcql", 0.02)])
def test_the_better_arm_is_followed_through_reversals(name, forgetting):
    env = ju.make_env("reversal-bandit")
    results = ju.sweep(ju.make_agent(name, env, forgetting=forgetting), env, range(500, 516), 2000)
    assert results["optimal_episode_share"].mean() > 0.85


@pytest.mark.parametrize("name", ["bcql", "bql"])
def test_the_default_keeps_no_clock_and_total_forgetting_is_refused(name):
    agents = [ju.make_agent(name, BANDIT, forgetting=x) for x in (0, LOST)]
    sizes = [len(jax.tree.leaves(jax.eval_shape(agent.init, jax.random.key(0)))) for agent in agents]
    assert sizes[0] == sizes[1] - 2
    with pytest.raises(ju.InputError, match="below 1"):
        ju.make_agent(name, BANDIT, forgetting=1)
