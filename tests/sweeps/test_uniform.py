import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrl_uncertainty as ju

ERRORS = ["bias", "abs_error", "greedy_bias", "greedy_abs_error"]


@pytest.fixture(scope="module")
def env():
    return ju.make_env("modified-loop")


@pytest.fixture(scope="module")
def results(env):
    agents = ju.make_grid("q", env, decay=[0.5, 0.8])
    options = {"diagnostics": ["q_mean", *ERRORS], "final_state": True, "record_every": 900}
    return ju.sweep(agents, env, 16, 1800, sampling="uniform", **options)


def test_every_pair_is_drawn_equally_and_alike_for_every_agent(results):
    first, second = results["final_visits"].values
    np.testing.assert_array_equal(first, second)
    assert 0.001 < stats.chisquare(first.ravel(), ddof=15).pvalue < 0.999


def test_errors_are_against_each_seeds_own_solution(env, results):
    optimal = ju.solve(ju.sample_env(env, results["seed"].values)).q_values[:, None]
    q_mean = results["q_mean"].values
    pairs, states = q_mean - optimal, q_mean.max(-1) - optimal.max(-1)
    expected = [pairs.mean((3, 4)), abs(pairs).mean((3, 4)), states.mean(3), abs(states).mean(3)]
    np.testing.assert_allclose(results[ERRORS].to_dataarray(), expected, atol=1e-5)


def test_bootstrapping_carries_on_from_one_draw_to_the_next(results):
    error = results["abs_error"].sel(agent="q decay=0.5").mean("seed").values
    assert error[-1] < 0.35 * error[0]


def test_an_unknown_mode_is_refused(env):
    with pytest.raises(ju.InputError, match="did you mean 'uniform'"):
        ju.sweep(ju.make_agent("q", env), env, sampling="unifrom")


def test_the_command_reports_the_errors(command, tmp_path, results):
    options = ["--agent", "q", "-p", "decay=0.5", "-p", "decay=0.8", "--seeds", 16, "--steps", 1800]
    assert command("run", *options, "--sampling", "uniform", "--errors", "--out", "out").returncode == 0
    table = pd.read_csv(tmp_path / "out" / "summary.csv").query("metric == 'bias'")
    np.testing.assert_allclose(table["mean"], results["bias"].isel(step=-1).mean("seed"), rtol=1e-4)
