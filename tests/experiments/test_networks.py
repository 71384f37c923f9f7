import pandas as pd
import pytest

from experiments.networks import bias, cartpole, deep_sea, noise, speed


def means(folder, metric):
    summary = pd.read_csv(folder / "summary.csv")
    return summary[summary["metric"] == metric].set_index(["env", "agent"])["mean"]


def test_ensembles_solve_deep_sea_and_dithering_does_not(tmp_path):
    deep_sea.main(size=[10], seeds=1, patience=1.5, out=tmp_path)
    solved = means(tmp_path, "solved")["deep-sea 10"]
    assert solved[["boot-dqn", "boot-dqn vpi", "dqn"]].tolist() == [1, 1, 0]


def test_the_temperature_lowers_the_bias(tmp_path, monkeypatch):
    monkeypatch.delitem(bias.AGENTS, "deep-eql backup=max")
    bias.main(env=["fox-grid"], seeds=1, steps=1500, out=tmp_path)
    found = means(tmp_path, "late_abs_bias")["fox-grid"]
    assert found["deep-eql"] < found["dqn"] / 2


def test_aleatoric_vpi_never_stops_exploring(tmp_path):
    noise.main(env=["noisy-bandit"], seeds=1, steps=2000, out=tmp_path)
    regret = means(tmp_path, "regret")["noisy-bandit"]
    assert regret["epistemic, weight 1"] < regret["aleatoric, weight 1"]
    assert regret["epistemic, weight 3"] < 500 and regret["aleatoric, weight 3"] > 1900


@pytest.mark.gymnax
def test_agents_balance_for_longer_than_chance(tmp_path, monkeypatch):
    monkeypatch.setattr(cartpole, "AGENTS", ["dqn", "c51"])
    cartpole.main(seeds=1, steps=6000, out=tmp_path)
    returns = means(tmp_path, "late_return")
    assert len(returns) == 2 and (returns > 60).all()  # random actions last about 22 steps


@pytest.mark.gymnax
def test_speed_times_both_libraries():
    row = speed.measure(seeds=1, steps=2500, buffer_size=100, repeats=1)
    assert row["steps_per_s"] > 0 and row["rejax_steps_per_s"] > 0
