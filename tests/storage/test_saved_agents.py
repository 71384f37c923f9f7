"""Agents saved in format 1, after 60 steps on `chain`. Never write these files again."""

from pathlib import Path

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key

FOLDER = Path(__file__).with_name("format-1-agents")
VALUES_WHEN_SAVED = {
    "bcql": [982.9, 983.65],
    "bql": [967.44, 960.98],
    "catql": [962.5, 961.69],
    "qql": [965.85, 962.96],
    "eql": [963.0, 962.67],
    "q": [966.89, 965.58],
    "double-q": [968.25, 963.58],
    "soft-q": [966.61, 965.22],
    "uql": [974.56, 968.15],
    "dyna-bcql": [217.45, 215.6],
    "dqn": [436.05, 576.99],
    "c51": [556.75, 524.12],
    "qr-dqn": [568.51, 641.23],
    "boot-dqn": [377.47, 714.9],
    "deep-eql": [415.65, 665.77],
}


@pytest.mark.parametrize("name", [*VALUES_WHEN_SAVED, "psrl", "ucbvi"])
def test_format_1_opens_whole_and_can_go_on_learning(name, tmp_path):
    loaded = ju.load_agent(FOLDER / f"{name}.npz")
    if name in VALUES_WHEN_SAVED:
        np.testing.assert_allclose(loaded.values(0).mean, VALUES_WHEN_SAVED[name], atol=0.01)
    loaded.save(tmp_path / "again.npz")
    with np.load(FOLDER / f"{name}.npz") as old, np.load(tmp_path / "again.npz") as new:
        for key in set(old) - {"header"}:
            np.testing.assert_array_equal(new[key], old[key])
    step = ju.Transition._make(map(jax.numpy.asarray, (0, 1, 2.0, 0, False, False)))
    updated = jax.eval_shape(lambda state: loaded.agent.update(seed_key(0), state, step), loaded.state)
    assert jax.tree.structure(updated) == jax.tree.structure(loaded.state)


def test_an_ensemble_saved_before_priors_could_be_correlated_keeps_its_own():
    loaded = ju.load_agent(FOLDER / "boot-dqn.npz")
    np.testing.assert_allclose(loaded.values(0).std, [613.44, 788.72], rtol=1e-4)


class Reporter(ju.Agent):
    """Has no belief, and reports its state as its values."""

    spaces = ju.Spaces(2, 2)
    init = act = update = None

    def diagnostics(self, state):
        return {"q_mean": state}


def test_an_agent_of_your_own_answers_from_its_diagnostics():
    trained = ju.TrainedAgent(Reporter(), jax.numpy.array([[0.0, 1.0], [3.0, 2.0]]))
    assert [trained.action(0), trained.action(1)] == [1, 0] and trained.values(1).mean.tolist() == [3, 2]


def test_a_planner_answers_with_the_values_of_its_model():
    mdp = ju.make_env("loop")
    agent = ju.make_agent("ucbvi", mdp)
    trained = ju.TrainedAgent(agent, ju.rollout(agent, mdp, 0, 500)[0])
    np.testing.assert_allclose(trained.values(0).mean, ju.solve(mdp).q_values[0], rtol=1e-4)
    assert trained.action(0) == ju.solve(mdp).policy[0] and trained.returns(0) is None
