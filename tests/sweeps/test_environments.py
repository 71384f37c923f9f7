"""A sweep over several environments, against a sweep of each."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import gmean

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.sweeps import jobs
from tests.sweeps.learner import ENV, Learner, sweep

DEARER = ju.tabular_mdp([[[0.5, 0.5], [0.1, 0.9]]] * 2, [[0, 30], [10, 0]], reward_std=1.0, time_limit=7)
ENVS = {"plain": ENV, "[/dearer]": DEARER}
AGENTS = {"plain": {"slow": Learner(0.1), "fast": Learner(0.5)}, "[/dearer]": {"fast": Learner(0.4)}}


def test_each_environment_has_the_runs_of_its_own_sweep():
    results = sweep(agents=AGENTS, env=ENVS, progress=True)
    alone = [sweep(agents=AGENTS[label], env=env) for label, env in ENVS.items()]
    for label, expected in zip(ENVS, alone, strict=True):
        xr.testing.assert_equal(results.sel(env=label, agent=expected["agent"], drop=True), expected)
    assert not results["finite"].sel(env="[/dearer]", agent="slow").any()
    tables = [ju.summarize(x).assign(env=label) for label, x in zip(ENVS, alone, strict=True)]
    pd.testing.assert_frame_equal(ju.summarize(results), pd.concat(tables, ignore_index=True))
    assert set(ju.paired_differences(results, "slow")["env"]) == {"plain"}
    with pytest.warns(UserWarning, match="left out"):
        assert ju.aggregate(results)["env"][0] == "1 of 2 environments"
    assert len(ju.plot_exploration(results).subfigs) == 2


def test_a_single_agent_under_each_label_runs_only_there():
    agents = {label: own["fast"] for label, own in AGENTS.items()}
    expected = sweep(agents=AGENTS, env=ENVS)["regret"].sel(agent="fast")
    np.testing.assert_array_equal(sweep(agents=agents, env=ENVS)["regret"].sel(agent="agent"), expected)


def test_it_resumes_merges_and_knows_a_changed_environment(tmp_path, monkeypatch):
    counts, run_tasks = [], jobs.run_tasks

    def stop_once(tasks, *arguments):
        counts.append(len(tasks))
        if len(counts) == 2:
            raise KeyboardInterrupt
        run_tasks(tasks, *arguments)

    whole = sweep(env=ENVS, seeds=50, diagnostics=False, final_state=False)
    monkeypatch.setattr(jobs, "run_tasks", stop_once)
    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path / "first", env=ENVS)
    sweep(tmp_path / "first", env=ENVS)
    assert counts[2:] == [0, counts[1]]
    sweep(tmp_path / "more", env=ENVS, seeds=range(25, 50))
    xr.testing.assert_equal(ju.load_results(tmp_path / "first", tmp_path / "more")[list(whole)], whole)
    with pytest.raises(ju.InputError, match="different experiment"):
        sweep(tmp_path / "first", env=ENVS | {"plain": DEARER})


def test_the_aggregate_is_a_geometric_mean_whose_interval_covers():
    rng, truth, covered = np.random.default_rng(0), np.array([[1, 2], [1e3, 8e3], [0.1, 0.05]]), 0
    axes = {"env": list("abc"), "agent": ["old", "new"], "seed": range(40)}
    for _ in range(60):
        regret = truth[..., None] * rng.exponential(size=(3, 2, 40))
        results = xr.DataArray(regret, axes).to_dataset(name="regret")
        ratio = ju.aggregate(results, baseline="old").iloc[0]
        covered += ratio["ci_low"] < 2 < ratio["ci_high"]
    assert covered >= 53  # 57 are expected, with a standard deviation of 1.7
    means = gmean(regret.mean(-1))
    np.testing.assert_allclose([*ju.aggregate(results)["mean"], ratio["mean"]], [*means, means[1] / means[0]])
    wins = ju.probability_of_improvement(results, "old").set_index("env")["mean"]
    assert wins["all environments"] == pytest.approx(np.mean(regret[:, 1] < regret[:, 0]))


def test_the_command_builds_agents_for_each_shape(command, tmp_path):
    words = "run --env chain --env loop -e discount=0.9 -e chain.slip=0.1 --agent q -p decay=0.5 -p decay=0.6"
    assert (
        "geometric mean"
        in command(*words.split(), *["--seeds", "3", "--steps", "50", "--save-agents", "--out", "o"]).stdout
    )
    results = ju.load_results(tmp_path / "o")
    assert results["final_q_mean"].count(["seed", "state", "action", "agent"]).values.tolist() == [60, 108]
    assert ju.load_agent(tmp_path / "o/agents/loop-q decay=0.5-seed2.npz").agent.spaces == (9, 2)
    assert command("report", "o", "--baseline", "q decay=0.5").returncode == 0
    expected = ju.aggregate(results, baseline="q decay=0.5")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "o/aggregate.csv"), expected, check_dtype=False)
    assert (tmp_path / "o/aggregate.png").exists()


@pytest.mark.parametrize(
    ("agents", "envs", "message"),
    [
        (["q"], [ENV, DEARER], "same name"),
        ("qq", ENVS, "unknown agent 'qq'"),
        ([Learner()], ENVS, "holds their names"),
        (["q"], [], "one or more"),
        (["q"], ["chain"], "must be an environment"),
        ({"plain": ["q"]}, ENVS, "none for the environment"),
        ({"plane": ["q"]}, ENVS, "did you mean 'plain'"),
        (Learner(), [ENV, ju.make_env("chain")], "chain"),
    ],
)
def test_what_does_not_match_is_refused(agents, envs, message):
    with pytest.raises(ju.InputError, match=message):
        ju.sweep(agents, envs)
