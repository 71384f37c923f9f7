"""Agents saved in format 1, after 60 steps on `chain`. Never write these files again."""

import dataclasses
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.storage.descriptions import describe, difference
from tests.sweeps.learner import ENV, Learner, Memory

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
        saved_again = [
            x.tobytes() for name in new for x in (new[name], new[name].T)
        ]  # names and axes may move
        assert all(old[name].tobytes() in saved_again for name in set(old) - {"header"})
    assert eqx.tree_equal(ju.load_agent(tmp_path / "again.npz"), loaded)
    step = ju.Transition._make(map(jax.numpy.asarray, (0, 1, 2.0, 0, False, False)))
    updated = jax.eval_shape(lambda state: loaded.agent.update(seed_key(0), state, step), loaded.state)
    assert jax.tree.structure(updated) == jax.tree.structure(loaded.state)


def test_an_ensemble_saved_before_priors_could_be_correlated_keeps_its_own():
    loaded = ju.load_agent(FOLDER / "boot-dqn.npz")
    np.testing.assert_allclose(loaded.values(0).std, [613.44, 788.72], rtol=1e-4)


def test_a_state_of_numpy_arrays_is_saved_whole(tmp_path):
    agent, state = ju.load_agent(FOLDER / "bcql.npz")
    ju.TrainedAgent(agent, jax.device_get(state)).save(tmp_path / "agent.npz")
    assert eqx.tree_equal(ju.load_agent(tmp_path / "agent.npz").state, state)


class Mixed(Learner):
    """Its state has a key, Python numbers, a type that NumPy lacks, and two arrays of one name."""

    def init(self, key):
        return {"key": key, "count": 0, "on": False, "half": jnp.bfloat16(0), "two": (Memory(0.0), Memory(0))}

    def act(self, key, state, observation):
        return jnp.int32(0)

    def update(self, key, state, transition):
        return state | {"key": key, "count": state["count"] + 1}


def test_any_kind_of_leaf_is_saved(tmp_path):
    state = {"key": seed_key(7), "count": 3, "on": True, "half": jnp.bfloat16(1.5)}
    state["two"] = Memory(np.float32(0.25)), Memory(0.5)
    ju.TrainedAgent(Mixed(), state).save(tmp_path / "agent.npz")
    loaded = ju.load_agent(tmp_path / "agent.npz", agent=Mixed()).state
    assert jax.tree.all(jax.tree.map(lambda x, y: x == y, loaded, state))
    run = ju.sweep(Mixed(), ENV, [4], 9, final_state=True).squeeze(("agent", "seed"))
    swept = ju.TrainedAgent.from_results(Mixed(), run).state
    assert swept["count"] == 9 and swept["key"] == ju.rollout(Mixed(), ENV, 4, 9)[0]["key"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: None,
        lambda state: (state, state),
        lambda state: ju.load_agent(FOLDER / "bcql.npz").state,
        lambda state: jax.tree.map(lambda x: x[None], state),
        lambda state: state._replace(q_mean="high"),
        lambda state: state._replace(updates=state.updates + 0.5),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_the_old_file_kept(tmp_path, spoil):
    agent, state = ju.load_agent(FOLDER / "q.npz")
    (tmp_path / "agent.npz").write_text("old")
    with pytest.raises(ju.InputError, match="does not fit this agent"):
        ju.TrainedAgent(agent, spoil(state)).save(tmp_path / "agent.npz")
    assert (tmp_path / "agent.npz").read_text() == "old"


def test_available_actions_are_saved_and_described(tmp_path):
    agent, state = ju.load_agent(FOLDER / "q.npz")
    mask = np.ones(agent.spaces, bool)
    mask[0, ju.TrainedAgent(agent, state).action(0)] = False
    spaces = ju.Spaces.with_available(mask)
    masked = dataclasses.replace(agent, belief=dataclasses.replace(agent.belief, spaces=spaces))
    ju.TrainedAgent(masked, state).save(tmp_path / "agent.npz")
    loaded = ju.load_agent(tmp_path / "agent.npz")
    assert loaded.agent.spaces == spaces and mask[0, loaded.action(0)]
    assert describe(masked)["belief"]["spaces"]["available"] == mask.tolist()
    assert difference(describe(spaces), describe(ju.Spaces.with_available(mask[::-1])))


class Reporter(ju.Agent):
    """Has no belief, and reports its state as its values."""

    spaces = ju.Spaces(2, 2)
    init = act = update = None

    def diagnostics(self, state):
        return {"q_mean": state}


def test_an_agent_of_your_own_answers_from_its_diagnostics():
    trained = ju.TrainedAgent(Reporter(), jax.numpy.array([[0.0, 1.0], [3.0, 2.0]]))
    assert [trained.action(0), trained.action(1)] == [1, 0] and trained.values(1).mean.tolist() == [3, 2]


def test_an_agent_of_your_own_never_answers_with_an_unavailable_action():
    class Masked(Reporter):
        spaces = ju.Spaces.with_available([[True, False], [True, True]])

    assert ju.TrainedAgent(Masked(), np.array([[0.0, 1.0], [2.0, 3.0]])).action(0) == 0


def test_a_planner_answers_with_the_values_of_its_model():
    mdp = ju.make_env("loop")
    agent = ju.make_agent("ucbvi", mdp)
    trained = ju.TrainedAgent(agent, ju.rollout(agent, mdp, 0, 500)[0])
    np.testing.assert_allclose(trained.values(0).mean, ju.solve(mdp).q_values[0], rtol=1e-4)
    assert trained.action(0) == ju.solve(mdp).policy[0] and trained.returns(0) is None
