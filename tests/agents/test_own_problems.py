"""Default agents on problems that no paper tuned them for."""

import jax
import numpy as np
import pytest
from scipy import stats

import jaxrl_uncertainty as ju
from experiments.random_mdps import AGENTS, RISK, random_regret, true_shortfall, true_spread
from tests.marks import slow_except

SEEDS = 16
DIAGNOSTICS = ["q_mean", "q_std", "greedy_abs_error", "coverage"]


def five_states(discount, scale=1.0, offset=0.0):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(5), (5, 2)), rng.uniform(0, 1, (5, 2))
    return ju.tabular_mdp(transitions, scale * rewards + offset, discount, reward_std=0.1 * scale)


def run(name, mdp, steps, **settings):
    agent = ju.make_agent(name, mdp, **settings)
    results = ju.sweep(
        agent, mdp, SEEDS, steps, record_every=steps, diagnostics=DIAGNOSTICS, final_state=True
    )
    return agent, results.isel(agent=0, step=-1)


def value_error(results, mdp):
    return results["greedy_abs_error"].mean() / np.ptp(mdp.spec.value_range())


@pytest.mark.parametrize("name", slow_except(AGENTS, "bcql", "eql"))
def test_every_agent_learns_at_a_long_horizon(name):
    mdp = five_states(0.99)
    _, results = run(name, mdp, 100_000)
    assert value_error(results, mdp) < (0.003 if name == "bcql" else 0.015)
    assert results["regret"].mean() < 100_000 * random_regret(mdp) / 4


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e4, -1e6), (1, 1e4)])
def test_bcql_is_right_in_float32_at_any_scale_and_offset(scale, offset):
    mdp = five_states(0.99, scale, offset)
    _, results = run("bcql", mdp, 50_000)
    assert value_error(results, mdp) < 0.003 and results["coverage"].mean() > 0.8


@pytest.mark.parametrize("name", ["bcql", "eql"])
def test_intervals_cover_after_a_long_run(name):
    mdp = five_states(0.9)
    _, results = run(name, mdp, 200_000)
    z = abs(results["q_mean"].values - ju.solve(mdp).q_values) / results["q_std"].values
    assert 0.8 < np.mean(z < 1.645) < 0.99 and np.mean(z < stats.norm.ppf(0.75)) < 0.9
    counted = (z[..., None] < stats.norm.ppf((1 + results["confidence"].values) / 2)).mean((0, 1, 2))
    np.testing.assert_allclose(results["calibration"].mean("seed"), counted, atol=0.02)
    np.testing.assert_array_equal(results["coverage"], results["calibration"].sel(confidence=0.9))


@pytest.mark.slow
@pytest.mark.parametrize("discount", [0.9, 0.99])
def test_bcql_learns_the_spread_and_the_tail_of_its_returns(discount):
    mdp = five_states(discount)
    agent, results = run("bcql", mdp, 50_000)
    best, shortfall = ju.solve(mdp).q_values[0].argmax(), true_shortfall(mdp)
    for seed in range(4):
        returns = ju.TrainedAgent.from_results(agent, results.sel(seed=seed)).returns(0)
        assert returns.std[best] == pytest.approx(true_spread(mdp)[0, best], rel=0.1)
        assert (returns.mean - returns.cvar(RISK))[best] == pytest.approx(shortfall, rel=0.1)


@pytest.mark.parametrize("reward_comes_last", [False, True])
def test_cvar_takes_the_sure_reward(reward_comes_last):
    """A sure 0.4 against 0 or 1, with two empty steps after it or before it."""
    first, last = ([0, 0, 0], [0.4, 0, 1]) if reward_comes_last else ([0.4, 0, 1], [0, 0, 0])
    rows = [(0, min(k, 1), 1 + k, first[k], 1 if k == 0 else 0.5, False) for k in range(3)]
    rows += [(1 + k, action, 4 + k, 0, 1, False) for k in range(3) for action in range(2)]
    rows += [(4 + k, action, 7, last[k], 1, True) for k in range(3) for action in range(2)]
    *columns, ends = map(np.array, zip(*rows, strict=True))
    mdp = ju.sparse_mdp(*columns, terminated=ends)
    results = ju.sweep(ju.make_agent("bcql", mdp, exploration="cvar"), mdp, SEEDS, 6000, final_state=True)
    visits = results["final_values_pairs_visits"].sel(state=0)
    assert (visits.sel(action=0) / visits.sum("action")).mean() > 0.9


@pytest.mark.parametrize(("unreached", "most"), [(0, 5), (-1000, 5), (1000, 25)])
def test_a_loose_range_of_rewards_costs_little(unreached, most):
    mdp = ju.sparse_mdp([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, 0, [1, 0.5, 0, *[unreached] * 3], terminated=True)
    assert ju.sweep(ju.make_agent("bcql", mdp), mdp, SEEDS, 1000)["regret"].mean() < most


@pytest.mark.slow
def test_bcql_retries_an_arm_whose_rare_reward_has_not_come():
    chances = [[[1 - chance, chance] for chance in (0.05, 0.1, 0.2)]]
    mdp = ju.TabularMDP(probability=chances, next_state=0, reward_mean=[0, 1], terminated=True, discount=0.9)
    regret = ju.sweep(ju.make_agent("bcql", mdp), mdp, 64, 3000)["regret"]
    assert (regret > 200).sum() <= 3  # a run that keeps to a worse arm loses at least 300


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bcql", "eql"])
def test_intervals_without_optimism_are_honest_after_one_or_two_visits(name):
    rng, count = np.random.default_rng(0), 1000
    means = rng.normal(0, 1, (count, 1))
    rewards = rng.normal(means, 1, (count, 3))
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.0, None, (-4, 4)))  # it declares no noise
    agent, zeros = ju.make_agent(name, env, optimistic=False), np.zeros(3, int)
    log = ju.Transition(zeros, zeros, None, zeros, zeros == 0, zeros == 1)
    values = jax.jit(jax.vmap(lambda x: ju.replay(agent, log._replace(reward=x))[1]))(rewards)
    assert (np.mean(abs(values.mean[..., 0] - means) < 2 * values.std[..., 0], axis=0) > 0.92).all()


@pytest.mark.parametrize("name", ["q", "double-q", "soft-q", "eql", "uql", "catql", "qql"])
def test_a_given_learning_rate_is_constant_unless_a_decay_is_given(name):
    for env in (five_states(0.9), ju.make_env("noisy-grid")):  # whose presets have a decay
        rates = [
            ju.make_agent(name, env, learning_rate=0.3, **x).belief.learning_rate for x in ({}, {"decay": 1})
        ]
        np.testing.assert_allclose([rate(100) for rate in rates], [0.3, 0.003], rtol=1e-5)


def test_errors_leave_out_terminal_states_and_unavailable_actions():
    mdp = ju.tabular_mdp([[[0, 1]] * 3] * 2, [[1, 3, -np.inf], [0, 0, 0]], terminal=[1])
    agents = {"wide": ju.make_agent("eql", mdp, initial_value=4, initial_std=1)}
    results = ju.sweep(agents, mdp, 2, 1, diagnostics=["coverage", "bias"])
    first = results.sel(agent="wide", seed=0, step=0)
    assert (first["bias"], first["coverage"]) == (2, 0.5)
    figure = ju.plot_calibration(results)
    expected = results["calibration"].sel(agent="wide", step=1).mean("seed")
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), expected)
    with pytest.raises(ju.InputError, match="sweep with diagnostics"):
        ju.plot_calibration(results.drop_vars("calibration"))


def test_errors_leave_out_a_state_of_infinite_value():
    mdp = ju.sparse_mdp([0, 1], 0, [0, 1], [3, -1], terminated=[True, False], discount=1)
    results = ju.sweep(ju.make_agent("q", mdp, initial_value=1), mdp, 2, 1, diagnostics=True).isel(step=0)
    assert (results["greedy_bias"] == -2).all() and (results["abs_error"] == 2).all()
