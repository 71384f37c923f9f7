import json

import equinox as eqx
import jax
import numpy as np
import optax
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.beliefs.network import Codebook
from jaxrl_uncertainty.beliefs.network.ensemble import Ensemble

# One safe arm, one noisy arm, and a state that is never reached.
BANDIT = ju.TabularMDP(
    probability=np.ones((2, 2, 1)),
    next_state=0,
    reward_mean=[[[1.0], [0.0]]],
    reward_std=[[[0.0], [2.0]]],
    terminated=True,
    discount=0.9,
)
SMALL = {"network": 16, "batch_size": 32, "buffer_size": 3000, "decay_steps": 1000}


def make_mlp(spaces, outputs, key):
    return eqx.nn.MLP(spaces.observation_shape[0], outputs, 16, 1, jax.nn.tanh, key=key)


@pytest.fixture(scope="module", params=["categorical", "quantile"])
def trained(request):
    agent = ju.make_agent("boot-dqn", BANDIT, head=request.param, exploration="epsilon-greedy:1", **SMALL)
    results = ju.sweep(agent, BANDIT, 1, 3000, final_state=True)
    return ju.TrainedAgent.from_results(agent, results.isel(agent=0, seed=0))


@pytest.mark.slow
def test_epistemic_spread_follows_ignorance_and_aleatoric_spread_follows_noise(trained):
    seen, unseen = trained.spread(0), trained.spread(1)
    np.testing.assert_allclose(trained.values(0).mean, [1, 0], atol=0.25)
    assert seen.aleatoric[0] < 0.5 and abs(seen.aleatoric[1] - 2) < 0.3
    assert seen.epistemic.max() < 0.25 and unseen.epistemic.min() > 1
    total = seen.aleatoric**2 + seen.epistemic**2 * 7 / 8
    np.testing.assert_allclose(trained.returns(0).std ** 2, total, rtol=1e-3)
    # The noisy arm is known to be worse, so there is nothing to learn, though its return is often higher.
    assert trained.values(0).vpi().max() < 1e-3 and trained.returns(0).vpi()[1] > 0.2


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_priors_have_the_spread_and_correlation_asked_for_and_no_bias(correlation):
    env = ju.make_env("deep-sea", size=20)
    priors = {"prior_scale": 2, "prior_correlation": correlation}
    agent = ju.make_agent("boot-dqn", env, num_members=100, network=Codebook(32), **priors)
    state, (low, high) = agent.init(seed_key(0)), agent.belief.head.span
    members = jax.vmap(lambda s: agent.belief.predict(state, s).members)(np.arange(400, dtype=np.int32))
    units = (members.swapaxes(1, 2).reshape(800, 100) - (low + high) / 2) / ((high - low) / 2)
    np.testing.assert_allclose(units.mean(1), 0, atol=0.02)  # untrained outputs have a spread of 0.03
    np.testing.assert_allclose(units.std(1), 2, atol=0.02)
    assert abs(np.corrcoef(units)[np.triu_indices(800, 1)].mean() - correlation) < 0.01


def test_a_loose_range_of_rewards_does_not_inflate_the_priors():
    """Rewards within 1 allow returns of 100, where independent ones come to 10."""
    spec = ju.Spec(ju.VectorSpaces((3,), 2), 0.99, (-1, 1), (-1, 1))
    belief = ju.make_agent("boot-dqn", ju.DeclaredEnvironment(spec)).belief
    np.testing.assert_allclose([*belief.head.span, belief.novelty.unit], [-10, 10, 10], rtol=1e-5)


def test_a_batch_that_repeats_states_gives_each_its_own_outputs():
    ensemble = Ensemble(Codebook(4), ju.Spaces(3, 2), members=2, size=5)
    weights, states = ensemble.init(seed_key(0)), np.array([2, 0, 0, 1, 2], np.int32)
    expected = np.tanh(weights.codes[:, states]) @ weights.readout / 4
    np.testing.assert_allclose(ensemble(weights, states).reshape(2, 5, 10), expected, atol=1e-6)


def test_a_saved_agent_loads_by_itself(trained, tmp_path):
    trained.save(tmp_path / "agent.npz")
    loaded = ju.load_agent(tmp_path / "agent.npz")
    assert eqx.tree_equal(loaded, trained)
    assert loaded.action(0) == 0
    for observation in (2, -1, 0.5, [0, 1]):
        with pytest.raises(ju.InputError, match="the state must be"):
            loaded.values(observation)


def test_bad_files_are_refused(tmp_path):
    agent, path = ju.make_agent("bcql", BANDIT), tmp_path / "agent.npz"
    ju.TrainedAgent(agent, agent.init(seed_key(0))).save(path)
    assert eqx.tree_equal(ju.load_agent(path).agent, agent)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    header = json.loads(arrays["header"].item())
    foreign = {"module": "pathlib", "class": "Path", "fields": {}}
    for change, message in [
        ({"header": json.dumps(header | {"format": 99})}, "has format 99"),
        ({"header": json.dumps(header | {"agent": foreign})}, "cannot rebuild"),
        ({"header": np.array([header], object)}, "not a saved agent"),
        ({name: np.zeros(7) for name in arrays if name.startswith("final")}, "does not fit"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(ju.InputError, match=message):
            ju.load_agent(path)
    for damaged in (whole[:-100], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(ju.InputError, match="not a saved agent"):
            ju.load_agent(path)


@pytest.mark.slow
def test_own_network_and_optimizer_learn_from_features_at_any_scale(tmp_path):
    own = {"network": make_mlp, "optimizer": optax.chain(optax.clip_by_global_norm(1), optax.adam(3e-3))}
    found = []
    for scale in (1, 1e4):
        mdp = ju.tabular_mdp([[[0, 1]], [[1, 0]]], scale * np.array([[1.0], [0.0]]), discount=0.5)
        env = ju.with_features(mdp, [[1, 0, 1], [0, 1, 1]])
        agent = ju.make_agent("dqn", env, buffer_size=100, **own)
        trained = ju.TrainedAgent(agent, ju.rollout(agent, env, 0, 2000)[0])
        found.append([trained.values(x).mean[0] / scale for x in env.features])
    np.testing.assert_allclose(found, [[4 / 3, 2 / 3]] * 2, atol=0.02)

    trained.save(tmp_path / "own.npz")
    with pytest.raises(ju.InputError, match="pass network="):
        ju.load_agent(tmp_path / "own.npz")
    assert eqx.tree_equal(ju.load_agent(tmp_path / "own.npz", **own), trained)
    assert np.isnan(trained.spread([1, 0, 1])).all() and trained.returns([1, 0, 1]) is None
    with pytest.raises(ju.InputError, match=r"shape \(3,\)"):
        trained.values([1, 0])


@pytest.mark.slow
@pytest.mark.parametrize("episodes", [True, False])
def test_thompson_sampling_follows_one_member_for_an_episode_or_a_horizon(episodes):
    env = ju.tabular_mdp(np.ones((1, 2, 1)), [[0, 1]], discount=0.9, time_limit=10 if episodes else None)
    agent = ju.make_agent("boot-dqn", env, learning_rate=0, novelty=0, **SMALL)
    changes = np.flatnonzero(np.diff(ju.rollout(agent, env, 0, 1000)[1].action)) + 1
    assert 15 < len(changes) < 80  # about half of 100 switches change the action
    assert (changes % 10 == 0).all() == episodes


@pytest.mark.slow
def test_the_command_sweeps_hyperparameters_and_saves_agents(command, tmp_path):
    settings = ["network=8", "buffer_size=64", "update_every=1", "update_every=3"]
    arguments = ["--env", "noisy-grid", "--agent", "dqn", "--seeds", 2, "--steps", 39, "--save-agents"]
    finished = command("run", *arguments, *(f"--param={x}" for x in settings), "--out", "out")
    assert finished.returncode == 0, finished.stderr
    for period, updates in [(1, 30), (3, 10)]:  # from step 10
        loaded = ju.load_agent(tmp_path / f"out/agents/dqn update_every={period}-seed1.npz")
        assert (loaded.state.steps, loaded.state.learner.optimizer[0].count) == (39, updates)


def test_tabular_agents_are_refused_on_vectors():
    env = ju.with_features(BANDIT)
    for attempt in (lambda: ju.make_agent("bcql", env), lambda: ju.sweep(ju.make_agent("q", BANDIT), env)):
        with pytest.raises(ju.InputError, match="use a network agent, such as dqn"):
            attempt()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": "quantiles"}, "did you mean 'quantile'"),
        ({"prior_scale": 1}, "two or more members"),
        ({"prior_correlation": 1.5}, "prior_correlation must be in"),
        ({"exploration": "vpi"}, "needs a spread"),
        ({"backup": "softmax"}, "needs uncertainty"),
        ({"optimizer": "adamm"}, "did you mean 'adam"),
        ({"optimizer": "lbfgs"}, "needs only gradients"),
        ({"optimizer": optax.sgd(0.1), "learning_rate": 0.1}, "its own learning rate"),
        ({"network": (8, 0)}, "each width"),
        ({"network": make_mlp}, "does not fit"),
        ({"network": lambda spaces, outputs, key: eqx.nn.Embedding(2, 5, key=key)}, "vector of 2 outputs"),
        ({"novelty": -1}, "novelty"),
        ({"num_cells": 1}, "num_cells"),
        ({"network": "cnn"}, "conv"),
        ({"update_every": 0}, "update_every"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ju.InputError, match=message):
        ju.make_agent("dqn", BANDIT, **settings)
