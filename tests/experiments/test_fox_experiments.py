import pandas as pd
import pytest

from experiments import estimated_beta, estimator_bias, unbiased_grid


def summary(folder):
    return pd.read_csv(folder / "summary.csv").set_index(["env", "metric", "agent"]).sort_index()


@pytest.mark.slow
def test_bias_rises_with_beta_on_the_grid(tmp_path):
    unbiased_grid.main(tmp_path, runs=5, iterations=30_000, members=5)
    table = summary(tmp_path)["mean"]["fox-grid"]
    assert table["bias"].sort_values().index.tolist() == ["eql-x0.5", "eql", "eql-x2", "q"]
    assert table["abs_error", "eql"] < table["abs_error", "q"] / 2
    assert (tmp_path / "figure-1.pdf").exists()


@pytest.mark.slow
def test_an_estimated_beta_overestimates_where_the_true_one_does_not(tmp_path):
    estimated_beta.main(tmp_path, runs=15, iterations=30_000, members=[5])
    table = summary(tmp_path)
    tie, grid = table.loc["one backup", "bias_at_gap_0"]["mean"], table.loc["fox-grid (binary)", "bias"]
    error = 0.5 / (15 * estimated_beta.DRAWS) ** 0.5
    assert abs(tie["true beta"]) < 4 * error
    assert 4 * error < tie["5 members"] < tie["own gap, true variance"] < tie["hard max"]
    assert grid["ci_high"]["5 members, true gap"] < grid["ci_low"]["5 members"]


@pytest.mark.slow
def test_the_estimators_are_compared_in_both_modes(tmp_path):
    estimator_bias.main(tmp_path, ["noisy-grid"], ["eql"], shorten=4)
    table = summary(tmp_path)["mean"]
    for sampling in ("uniform", "online"):
        bias = table[f"noisy-grid, {sampling}", "bias"]
        assert abs(bias["eql"]) < bias["q"] / 2
