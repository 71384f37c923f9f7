import shlex
import sys

import pandas as pd
import pytest

from experiments.networks import bias, cartpole, control, deep_sea, noise, race, sparse, speed


def means(folder, metric):
    summary = pd.read_csv(folder / "summary.csv")
    return summary[summary["metric"] == metric].set_index(["env", "agent"])["mean"]


@pytest.mark.slow
def test_ensembles_solve_deep_sea_and_dithering_does_not(tmp_path):
    deep_sea.main(size=[10], encoding=["rotated"], agent=["thompson", "dqn"], seeds=1, out=tmp_path)
    solved = means(tmp_path, "solved")["deep-sea 10, rotated"]
    assert solved[["thompson", "dqn"]].tolist() == [1, 0]


@pytest.mark.slow
def test_ensembles_open_the_lock_for_half_the_regret(tmp_path):
    sparse.main(env=["lock"], seeds=1, out=tmp_path)
    regret = means(tmp_path, "regret")["lock"]
    assert (regret[["boot-dqn", "boot-dqn vpi"]] < regret["dqn"] / 2).all()


@pytest.mark.slow
@pytest.mark.gymnax
def test_a_reward_range_does_not_stop_the_ensemble_from_catching(tmp_path):
    control.main(env=["Catch-bsuite"], seeds=1, steps=15_000, out=tmp_path)
    assert (means(tmp_path, "late_return") > 0.8).all()


@pytest.mark.slow
def test_the_temperature_lowers_the_bias(tmp_path, monkeypatch):
    monkeypatch.delitem(bias.AGENTS, "deep-eql backup=max")
    bias.main(env=["fox-grid"], seeds=1, steps=1500, out=tmp_path)
    found = means(tmp_path, "late_abs_bias")["fox-grid"]
    assert found["deep-eql"] < found["dqn"] / 2


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.gymnax
def test_the_race_trains_on_a_game_and_reads_the_peer(tmp_path):
    script = "import json, sys; print(json.dumps({'seconds': 1, 'greedy_return': int(sys.argv[2])}))"
    peer = shlex.join([sys.executable, "-c", script])
    race.main(peer, game=["Breakout-MinAtar"], seed=[7], steps=32_000, num_envs=[32], out=tmp_path)
    found = pd.read_csv(tmp_path / "means.csv", index_col="entrant")["greedy_return"]
    assert found["peer"] == 7 and found["dqn num_envs=32"] > 2  # random actions score about 0.5


@pytest.mark.gymnax
def test_speed_times_both_libraries():
    row = speed.measure(seeds=1, steps=2500, buffer_size=100, repeats=1)
    assert row["steps_per_s"] > 0 and row["rejax_steps_per_s"] > 0
