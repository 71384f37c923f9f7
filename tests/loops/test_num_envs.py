"""Several environments within one run."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.sweeps import workers

ENVS = 4
SMALL = {"network": 8, "batch_size": 16, "buffer_size": 500, "num_envs": ENVS}
# Action 0 stays for nothing. Action 1 pays 1 and moves on, or ends the episode from the last state.
STAIRS = ju.TabularMDP(
    probability=np.ones((3, 2, 1)),
    next_state=np.array([[0, 1], [1, 2], [2, 0]])[..., None],
    reward_mean=np.array([[0.0, 1.0]] * 3)[..., None],
    terminated=np.array([[False, False], [False, False], [False, True]])[..., None],
    discount=0.9,
    time_limit=6,
)
AGENT = ju.make_agent("dqn", STAIRS, update_every=3, **SMALL)


def test_a_sweep_tallies_the_streams_of_a_rollout():
    state, steps = jax.tree.map(np.asarray, ju.rollout(AGENT, STAIRS, 3, 200))
    assert steps.action.shape == (50, ENVS) and len({tuple(own) for own in steps.action.T}) == ENVS
    ended = steps.terminated | steps.truncated
    assert (steps.observation[1:] == np.where(ended, 0, steps.next_observation)[:-1]).all()
    assert (state.steps, state.learner.optimizer[0].count) == (200, len(range(12, 201, 3)))

    results = ju.sweep(AGENT, STAIRS, [3], 200, record_every=80).squeeze()
    assert results["step"].values.tolist() == [0, 80, 160, 200]
    assert results["cumulative_reward"].values.tolist() == [steps.reward[:n].sum() for n in (0, 20, 40, 50)]
    assert results["episodes"] == ended.sum()
    regret = ju.solve(STAIRS).gaps[steps.observation, steps.action].sum()
    to_go = [(0.9 ** np.arange(50 - n) @ steps.reward[n:]).mean() for n in (0, 20, 40, 50)]
    np.testing.assert_allclose([results["regret"], *results["reward_to_go"]], [regret, *to_go], rtol=1e-5)
    earned, late = np.zeros(ENVS), []
    for time, (reward, is_over) in enumerate(zip(steps.reward, ended, strict=True)):
        earned += reward
        late += earned[is_over].tolist() if time >= 40 else []
        earned[is_over] = 0
    assert results["late_return"] == pytest.approx(np.mean(late))


@pytest.mark.slow
def test_long_targets_sum_the_rewards_of_one_environment():
    """Episodes differ in length, so the environments are out of step and would mix their rewards."""
    transitions = [[[0.5, 0.5, 0]], [[0, 0, 1]], [[1, 0, 0]]]
    env = ju.tabular_mdp(transitions, [[0.0], [0.0], [1.0]], discount=0.5, time_limit=7)
    agent = ju.make_agent("dqn", env, target_steps=4, decay_steps=2000, **SMALL | {"buffer_size": 4000})
    trained = ju.TrainedAgent(agent, ju.rollout(agent, env, 0, 4000)[0])
    found = [trained.values(state).mean for state in range(3)]
    np.testing.assert_allclose(found, ju.solve(env).q_values, atol=0.04)


@pytest.mark.slow
def test_each_environment_follows_its_own_member():
    env = ju.tabular_mdp(np.ones((1, 2, 1)), [[0, 1]], discount=0.9, time_limit=10)
    agent = ju.make_agent("boot-dqn", env, learning_rate=0, novelty=0, **SMALL)
    steps = ju.rollout(agent, env, 0, 200 * ENVS)[1]
    values = ju.replay(agent, steps)[1]
    followed = np.take_along_axis(values.members, np.asarray(values.leader)[..., None, None], -2)
    assert (followed[..., 0, :].argmax(-1) == steps.action).all()
    episodes = np.asarray(steps.action).reshape(20, 10, ENVS)
    assert not np.ptp(episodes, axis=1).any() and np.ptp(episodes[:, 0], axis=1).mean() > 0.5


@pytest.mark.slow
def test_an_ensemble_keeps_the_contract():
    env = ju.grid_world("S.G", mask_walls=True)
    ju.check_agent(ju.make_agent("boot-dqn", env, num_cells=16, **SMALL), env, steps=20)


class OwnTables(ju.Agent):
    """Each environment has a table of its own, which prefers action 1."""

    spaces, num_envs = STAIRS.spaces, ENVS

    def init(self, key):
        return jnp.zeros((ENVS, *self.spaces)).at[..., 1].set(1)

    def in_env(self, state, index):
        return state[index]

    def action_values(self, state, observation):
        assert state.ndim == 2
        return ju.Gaussian(state[observation], jnp.zeros(2))

    def act(self, key, state, observation):
        return self.action_values(state, observation).mean.argmax()

    def update(self, key, state, transition):
        return state


def test_checks_greedy_episodes_and_queries_see_the_state_of_one_environment():
    agent = OwnTables()
    ju.check_agent(agent, STAIRS, steps=3)
    assert (ju.sweep(agent, STAIRS, 1, ENVS, eval_episodes=1)["greedy_return"] == 3).all()
    assert ju.TrainedAgent(agent, agent.init(seed_key(0))).action(0) == 1


@pytest.mark.slow
def test_a_stopped_sweep_resumes_and_a_saved_agent_loads(tmp_path, monkeypatch):
    def stop(run, step, metrics):
        if step == 800:
            raise RuntimeError("stopped")

    settings = {"record_every": 400, "eval_episodes": 2, "diagnostics": True, "final_state": True}
    unbroken = ju.sweep(AGENT, STAIRS, 1, 1200, **settings)
    assert unbroken["greedy_return"].sel(step=1200) == 3
    monkeypatch.setattr(workers, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(RuntimeError, match="stopped"):
        ju.sweep(AGENT, STAIRS, 1, 1200, out=tmp_path, callback=stop, **settings)
    seen = []
    resumed = ju.sweep(
        AGENT, STAIRS, 1, 1200, out=tmp_path, callback=lambda *x: seen.append(x[1]), **settings
    )
    assert seen == [800, 1200]
    xr.testing.assert_equal(resumed, unbroken)
    trained = ju.TrainedAgent.from_results(AGENT, resumed.isel(agent=0, seed=0))
    trained.save(tmp_path / "agent.npz")
    loaded = ju.load_agent(tmp_path / "agent.npz")
    assert eqx.tree_equal(loaded, trained) and loaded.action(0) == 1


@pytest.mark.slow
def test_the_command_takes_several_environments_and_greedy_episodes(command, tmp_path):
    arguments = ["--env", "deep-sea", "-e", "size=3", "--agent", "dqn", "--seeds", 2, "--steps", 600]
    finished = command(
        "run", *arguments, "-p", "num_envs=1", "-p", "num_envs=4", "--eval-episodes", 2, "--out", "out"
    )
    assert finished.returncode == 0, finished.stderr
    assert "greedy_return" in (tmp_path / "out/summary.csv").read_text()
    assert (ju.load_results(tmp_path / "out")["episodes"] == 200).all()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ju.make_agent("bcql", STAIRS, num_envs=2), "num_envs"),
        (lambda: ju.make_agent("dqn", STAIRS, num_envs=0), "num_envs"),
        (lambda: ju.make_agent("dqn", STAIRS, num_envs=8, target_steps=2, buffer_size=15), "buffer_size"),
        (lambda: ju.rollout(AGENT, STAIRS, 0, 10), "multiple of 4, such as 12"),
        (lambda: ju.sweep(AGENT, STAIRS, 1, 10), "multiple of 4, such as 12"),
        (lambda: ju.sweep(AGENT, STAIRS, 1, 12, record_every=6), "record_every"),
        (lambda: AGENT.update(seed_key(0), None, ju.Transition(0, 0, 0.0, 0, False, False)), "num_envs=1"),
        (lambda: ju.replay(AGENT, ju.Transition(*np.zeros((6, 8), int))), "num_envs=1"),
        (lambda: ju.same_stream({"dqn": AGENT}, STAIRS), "num_envs=1"),
    ],
)
def test_what_does_not_fit_is_refused(attempt, message):
    with pytest.raises(ju.InputError, match=message):
        attempt()
