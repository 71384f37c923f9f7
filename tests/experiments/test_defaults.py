import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments import gymnasium_defaults, precision, reward_scales


def test_greedy_value_is_optimal_for_optimal_values_and_averages_ties():
    lake = ju.make_env("gym:FrozenLake-v1", discount=0.9)
    assert gymnasium_defaults.greedy_value(lake, ju.solve(lake).q_values) == pytest.approx(
        0.0688909, rel=1e-4
    )
    bandit = ju.tabular_mdp(np.ones((1, 3, 1)), [[0, 1, 4]], terminal=[0])
    tables = np.array([[[1, 0, 0]], [[0, 1, 1]]])
    assert gymnasium_defaults.greedy_value(bandit, tables).tolist() == [0, 2.5]


@pytest.mark.slow
def test_default_bcql_crosses_the_cliff_and_a_prior_in_the_middle_does_not():
    cliff = ju.make_env("gym:CliffWalking-v1", discount=0.9)
    agents = ju.make_grid("bcql", cliff, optimistic=[True, False])
    results = ju.sweep(agents, cliff, 2, 20_000, record_every=20_000, diagnostics=["q_mean"])
    values = gymnasium_defaults.greedy_value(cliff, results["q_mean"].values[:, :, -1])
    np.testing.assert_allclose(values, [[-7.458134] * 2, [-10] * 2], rtol=1e-4)


def test_gymnasium_table(tmp_path, monkeypatch):
    monkeypatch.setattr(gymnasium_defaults, "TASKS", {"CliffWalking-v1": (50_000, -10.0)})
    gymnasium_defaults.main(tmp_path, seeds=2, agent=["bcql"])
    row = pd.read_csv(tmp_path / "steps.csv").iloc[0]
    assert 0 < row.median_steps <= 20_000 and row.near_at_end == 2


@pytest.mark.slow
def test_bcql_ignores_the_scale_and_offset_of_rewards(tmp_path):
    reward_scales.main(tmp_path, steps=3000, agent=["bcql"])
    summary = pd.read_csv(tmp_path / "summary.csv")
    for _, rows in summary.groupby("metric"):
        assert len(rows) == 5 and np.ptp(rows["mean"]) < (rows["ci_high"] - rows["ci_low"]).max()


def test_precisions_agree(tmp_path):
    precision.main(tmp_path, steps=20_000, agent=["q"])
    differences = pd.read_csv(tmp_path / "differences.csv").set_index("quantity")["relative_difference"]
    assert 0 < abs(differences["value"]) < 1e-3 and abs(differences["total_reward"]) < 1e-3
