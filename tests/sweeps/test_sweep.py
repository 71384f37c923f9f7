import gc
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend import programs
from jaxrl_uncertainty.backend.devices import share_out, worker_devices
from tests.sweeps import learner


@pytest.fixture(scope="module")
def env():
    return ju.make_env("modified-loop")


@pytest.fixture(scope="module")
def agent(env):
    return ju.make_agent("bcql", env)


class Total(NamedTuple):
    total: jax.Array


class Counter(ju.Agent):
    """Acts at random, and multiplies its total by `growth` at each step."""

    growth: float = 1.0
    spaces = ju.Spaces(9, 2)

    def init(self, key):
        return Total(jnp.ones((), float))

    def act(self, key, state, observation):
        return jax.random.bernoulli(key, jnp.float32(0.2)).astype(jnp.int32)

    def update(self, key, state, transition):
        return Total(state.total * self.growth)


@pytest.mark.parametrize("record_every", [7, 1100, 2500])
def test_metrics_match_their_definitions(env, record_every):
    _, steps = jax.device_get(ju.rollout(Counter(), env, 5, 2345))
    results = ju.sweep(Counter(), env, [5], 2345, record_every=record_every).squeeze(("agent", "seed"))
    q_values, points = ju.solve(ju.sample_env(env, 5)).q_values, results["step"].values
    gaps = q_values.max(1)[steps.observation] - q_values[steps.observation, steps.action]
    episodes = np.split(gaps, np.flatnonzero(steps.terminated) + 1)[:-1]
    expected = {
        "total_reward": steps.reward.sum(),
        "regret": gaps.sum(),
        "episodes": len(episodes),
        "optimal_episode_share": np.mean([episode.max() < 1e-9 for episode in episodes]),
        "cumulative_reward": [steps.reward[:t].sum() for t in points],
        "cumulative_regret": [gaps[:t].sum() for t in points],
        "reward_to_go": [steps.reward[t:] @ 0.99 ** np.arange(2345 - t) for t in points],
    }
    assert points[-1] == 2345 and 0 < expected["optimal_episode_share"] < 1
    for name, values in expected.items():
        np.testing.assert_allclose(results[name], values, rtol=1e-4, err_msg=name)


def test_a_seed_gives_the_same_run_in_any_company(env, agent):
    def run(seeds, devices):
        return ju.sweep(
            {"a": agent}, env, seeds, 1000, devices=jax.devices("cpu")[:devices], final_state=True
        )

    crowd = run(1000, devices=1)
    xr.testing.assert_identical(run(1000, devices=2), crowd)
    for seeds in ([3], [999], list(range(900, 0, -23))):
        xr.testing.assert_allclose(run(seeds, devices=1), crowd.sel(seed=seeds), rtol=1e-4, atol=1e-4)


def test_rollout_makes_the_run_that_sweep_does(env, agent, x64):
    state, _ = ju.rollout(agent, env, 3, 1000)
    swept = ju.sweep(agent, env, [3], 1000, final_state=True)
    np.testing.assert_allclose(state.concentration, swept["final_concentration"][0, 0], rtol=1e-8)


def test_numbers_compile_nothing(env, agent, compilations):
    ju.sweep(agent, env, 64, 50, devices=jax.devices("cpu")[:1])
    compilations.clear()
    other = ju.make_env("modified-loop", discount=0.3, mode_offset=1)
    changed = ju.make_agent("bcql", other, prior_strength=4, support=(0, 9), discount=0.5)
    ju.sweep(changed, other, range(100, 164), 77, devices=jax.devices("cpu")[:1])
    assert not compilations
    ju.sweep(ju.make_agent("bcql", env, num_atoms=5, prior="uniform"), env, 1, 1)
    assert compilations


def test_a_grid_gives_each_agent_its_own_result(env):
    agents = ju.make_grid("bcql", env, prior_strength=[1, 8], num_atoms=[12, 6])
    together = ju.sweep(agents, env, 32, 200, final_state=True)
    for label in list(agents)[1:3]:
        alone = ju.sweep({label: agents[label]}, env, 64, 200, final_state=True).isel(seed=slice(32))
        xr.testing.assert_allclose(together.sel(agent=[label]).dropna("atom"), alone, rtol=1e-4, atol=1e-4)


def test_seeds_can_be_crossed_with_environment_samples(env):
    results = ju.sweep(Counter(), env, 3, 2000, env_samples=[4, 9])
    assert results["regret"].dims == ("agent", "env_sample", "seed")
    assert len(np.unique(results["total_reward"])) == 6
    part = ju.sweep(Counter(), env, [2], 2000, env_samples=[9])
    xr.testing.assert_allclose(part, results.sel(env_sample=[9], seed=[2]))


def test_diagnostics_run_from_the_prior_to_the_final_state(env, agent):
    agents = {"bcql": agent, "counter": Counter()}
    results = ju.sweep(agents, env, 64, 130, record_every=50, diagnostics=["q_mean"], final_state=True)
    q_mean = results["q_mean"].sel(agent="bcql")
    assert q_mean.dims == ("seed", "step", "state", "action") and "vpi" not in results
    np.testing.assert_allclose(q_mean[0, 0], agent.init(None).q_mean, rtol=1e-6)
    np.testing.assert_array_equal(q_mean.sel(step=130), results["final_q_mean"].sel(agent="bcql"))
    assert results["q_mean"].sel(agent="counter").isnull().all()


def test_a_diverging_run_is_flagged_and_spares_the_rest(env):
    with pytest.warns(UserWarning, match="2 of 4 runs"):
        results = ju.sweep({"steady": Counter(1.0), "diverging": Counter(10.0)}, env, 2, 400)
    assert results["finite"].values.tolist() == [[True, True], [False, False]]
    assert ju.summarize(results, ["regret"])["runs"].tolist() == [2, 0]


def test_float64_reaches_the_workers(env, x64):
    assert ju.sweep(Counter(1 + 1e-12), env, 2, 10, final_state=True)["final_total"].min() > 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": []}, "number of seeds"),
        ({"seeds": [1, 2, 1]}, "holds 1 twice"),
        ({"seeds": [-1]}, "each of seeds"),
        ({"steps": np.nan}, "steps must be"),
        ({"seeds": 4 * 10**9}, "GB of memory"),
        ({"steps": 2 * 10**9, "record_every": 1}, "GB of memory"),
        ({"diagnostics": ["vip"]}, "unknown diagnostic"),
        ({"env": ju.make_env("bimodal-chain")}, "was built for"),
        ({"env": "modified-loop"}, "make_env"),
        ({"agents": {"a": "bcql"}}, "make_agent"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(env, agent, compilations, arguments, message):
    with pytest.raises(ju.InputError, match=message) as error:
        ju.sweep(**{"agents": agent, "env": env, **arguments})
    assert "\n" not in str(error.value) and not compilations


def test_importing_changes_no_jax_setting(python):
    code = "import jax; old = dict(jax.config.values); from jaxrl_uncertainty import *; "
    result = python("-c", code + "assert all(jax.config.values[name] == old[name] for name in old)")
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_only_the_least_recent_of_our_programs_is_dropped(monkeypatch, compilations):
    monkeypatch.setattr(programs, "MAX_PROGRAMS", 2)
    ours, users = programs.BoundedJit(lambda x, _: x + 1), jax.jit(lambda x: x + 2)
    users(np.zeros(1)), ours(np.zeros(1))
    executables = jax.devices()[0].client.live_executables
    held = []
    for size in range(2, 6):
        ours(np.zeros(size))
        gc.collect()
        held.append(len(executables()))
    assert len(set(held)) == 1
    compilations.clear()
    users(np.zeros(1)), ours(np.zeros(4)), ours(np.zeros(5))
    assert not compilations


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("debug_nans", True),
        ("debug_infs", True),
        ("disable_jit", True),
        ("default_matmul_precision", "highest"),
        ("default_device", "cpu"),
        ("numpy_rank_promotion", "raise"),
        ("transfer_guard_host_to_device", "log"),
    ],
)
def test_the_callers_settings_reach_the_workers(name, value):
    seen = []
    with getattr(jax, name)(value):
        share_out(lambda *_: seen.append(dict(jax.config.values)), range(3), worker_devices())
        assert seen == [jax.config.values] * 3 and seen[0][f"jax_{name}"] == value


def test_a_sweep_runs_on_the_default_device():
    with jax.default_device(jax.devices("cpu")[1]):
        assert set(worker_devices()) == {jax.devices("cpu")[1]}


def test_without_jit_an_agent_sees_every_step(monkeypatch, tmp_path):
    arguments = {"agents": learner.Learner(), "seeds": 1, "steps": 3}
    compiled, update, calls = learner.sweep(tmp_path, **arguments), learner.Learner.update, []
    monkeypatch.setattr(learner.Learner, "update", lambda *given: calls.append(1) or update(*given))
    with jax.disable_jit():
        xr.testing.assert_allclose(learner.sweep(**arguments), compiled)
        assert len(calls) == 3
        learner.sweep(tmp_path, **arguments)  # still the same experiment


class Unsolved(ju.Environment):
    """Has no exact values, so its regret is NaN."""

    name, spaces, spec = "unsolved", learner.ENV.spaces, learner.ENV.spec

    def reset(self, key):
        return (), jnp.int32(0)

    def step(self, key, state, action):
        return (), ju.Feedback(jnp.ones(()), jnp.int32(0), jnp.array(True), jnp.array(False))


def test_debug_nans_stops_at_an_agents_nan_and_at_none_of_ours():
    env = Unsolved()
    with jax.debug_nans():
        results = ju.sweep(learner.Learner(0.5), env, 2, 2)
        with pytest.raises(FloatingPointError):
            ju.sweep(learner.Learner(np.inf), env, 2, 2)
    assert results["regret"].isnull().all() and results["optimal_episode_share"].isnull().all()
    assert ju.summarize(results)["metric"].tolist() == ["total_reward", "late_return"]
