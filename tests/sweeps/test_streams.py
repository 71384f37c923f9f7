import numpy as np
import pytest
from scipy import stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.sweeps import streams

ENV = ju.make_env("modified-loop")
POLICY = np.array([[0.5, 0.5]] * 5 + [[1, 0]] * 4)
AGENTS = {name: ju.make_agent(name, ENV, prior="uniform") for name in ("catql", "qql")}


@pytest.fixture(scope="module")
def results():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BATCH_RUNS", 2)
        return ju.same_stream(
            AGENTS, ENV, [5, 3, 9], 250, policy=POLICY, record_every=100, distributions=True
        )


def test_every_agent_meets_the_policys_own_stream(results):
    assert results["step"].values.tolist() == [0, 100, 200, 250]
    _, stream = ju.rollout(streams.FixedPolicy(POLICY.cumsum(1), ENV.spaces), ENV, 9, 250)
    counts = np.zeros((9, 2))
    np.add.at(counts, (stream.observation, stream.action), 1)
    assert counts[5:, 0].all() and not counts[5:, 1].any()
    assert (results["updates"].sel(seed=9, step=250) == counts).all()


def test_distances_are_scipys_to_each_seeds_own_truth(results):
    mdp, atoms = ju.sample_env(ENV, 9), results["true_return"].values
    np.testing.assert_allclose(results["true_q"].sel(seed=9), ju.solve(mdp).q_values, rtol=1e-5)
    truth = ju.return_distributions(mdp, atoms)[8, 0]
    for agent in AGENTS:
        pair = results.sel(agent=agent, seed=9, step=200, state=8, action=0).dropna("point")
        expected = stats.wasserstein_distance(pair["return_points"], atoms, pair["return_probs"], truth)
        assert pair["wasserstein"] == pytest.approx(expected, rel=1e-4)


def test_the_plot_shows_each_agents_values_and_returns(results):
    figure = ju.plot_learning(results, state=8)
    assert len(figure.axes) == 6
    expected = results["q_mean"].sel(agent="qql", state=8, action=0).mean("seed")
    np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), expected, rtol=1e-5)
    assert sum(bar.get_height() * bar.get_width() / 0.9 for bar in figure.axes[4].patches) == pytest.approx(
        1, 1e-4
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"policy": [0.5, 0.5]}, "shape"), ({"policy": 2 * POLICY}, "sum to 1"), ({"seeds": 10**9}, "memory")],
)
def test_bad_streams_are_refused(arguments, message):
    with pytest.raises(ju.InputError, match=message):
        ju.same_stream(AGENTS, ENV, **arguments)


def test_the_policy_keeps_to_available_actions():
    env = ju.tabular_mdp(np.full((2, 2, 2), 0.5), [[1, -np.inf], [0, 1]], discount=0.5)
    agents = {"q": ju.make_agent("delta", env, learning_rate=1)}
    values = ju.same_stream(agents, env, steps=200, record_every=200)["q_mean"].squeeze()[-1]
    assert np.isneginf(values[0, 1]) and np.allclose(values.values.ravel()[[0, 2, 3]], [2, 1, 2])
    with pytest.raises(ju.InputError, match="takes action 1 in state 0"):
        ju.same_stream(agents, env, policy=np.full((2, 2), 0.5))


def test_the_plot_refuses_an_unavailable_pair(results):
    with pytest.raises(ju.InputError, match="action 0 of state 8 is unavailable"):
        ju.plot_learning(results.assign(true_q=results["true_q"].where(results["state"] != 8, -np.inf)), 8)
