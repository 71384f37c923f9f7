import json

import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments import (
    chain_evaluation,
    gaussian_approximation,
    loop_exploration,
    loop_learning,
    loop_meta_prior,
    loop_readings,
    loop_reconstruction,
    loop_tuning,
)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Rendering is most of a small experiment's time, and has its own test."""
    monkeypatch.setattr(ju, "save_figure", lambda figure, path: path.with_suffix(".png").touch())


def summary(folder):
    table = pd.read_csv(folder / "summary.csv")
    assert list(table) == ["env", "agent", "metric", "mean", "ci_low", "ci_high", "runs"]
    assert not table.duplicated(["env", "metric", "agent"]).any()
    return table.set_index(["env", "metric", "agent"]).sort_index()["mean"]


def test_the_meta_prior_has_the_generative_models_mean(tmp_path):
    loop_meta_prior.main(tmp_path, samples=400)
    right = summary(tmp_path)["modified-loop", "return_mean", "right loop (s0, a1)"]
    assert right == pytest.approx(5 * 0.99**4, abs=4 * 2.9 / 20)


def test_exact_vpi_agrees_with_sampling():
    concentration, atoms = np.array([1.0, 4, 2]), np.arange(3.0)
    draws = np.random.default_rng(0).dirichlet(concentration, 200_000) @ atoms
    z = (draws - draws.mean()) / draws.std()
    sampled = [np.maximum(np.copysign(1, t) * (z - t), 0).mean() for t in gaussian_approximation.RIVALS]
    np.testing.assert_allclose(gaussian_approximation.exact_vpi(concentration, atoms), sampled, atol=4 / 447)


def test_the_gaussian_approximation_improves_with_atoms(tmp_path):
    gaussian_approximation.main(tmp_path, beliefs=5)
    errors = summary(tmp_path)["random beliefs", "vpi_error_in_stds"]
    assert errors["bcql num_atoms=3"] > errors["bcql num_atoms=15"] > errors["bcql num_atoms=50"]


@pytest.mark.slow
def test_bcql_approaches_the_chains_returns(tmp_path):
    chain_evaluation.main(tmp_path, seeds=2)
    found = summary(tmp_path)["bimodal-chain"]
    assert found["final_wasserstein_s2", "bcql"] < found["first_wasserstein_s2", "bcql"] / 2


def use_agents(monkeypatch, *names):
    """Each agent costs a compilation or two."""
    for module in (loop_readings, loop_tuning, loop_exploration, loop_reconstruction):
        monkeypatch.setattr(module, "AGENTS", names)
    for module in (loop_exploration, loop_learning):
        monkeypatch.setattr(module, "RIVALS", names[:1])


@pytest.mark.slow
def test_tuned_settings_are_written_as_the_exploration_experiment_reads_them(tmp_path, monkeypatch):
    use_agents(monkeypatch, "catql")
    monkeypatch.setitem(loop_tuning.SPACES["catql"], "num_atoms", [10])
    loop_tuning.main(tmp_path, candidates=2, seeds=16, test_seeds=16, steps=400)
    written, kept = (json.loads((x / "tuned.json").read_text()) for x in (tmp_path, loop_exploration.TUNED))
    assert written["catql"].keys() == kept["catql"].keys()
    assert ("modified-loop", "regret", "catql tuned") in summary(tmp_path)


@pytest.mark.slow
def test_exploration_reports_both_readings_at_both_sizes(tmp_path, monkeypatch):
    use_agents(monkeypatch, "bcql", "catql")
    monkeypatch.setattr(loop_exploration, "PAPER_SEEDS", 4)
    settings = {name: {} for name in loop_readings.AGENTS}  # no new shapes to compile
    for reading in loop_readings.READINGS:
        (tmp_path / f"tuned{reading.suffix}.json").write_text(json.dumps(settings))
    loop_exploration.main(tmp_path, seeds=16, steps=400, tuned=tmp_path)
    assert summary(tmp_path).unstack().shape == (2 * 2 * 3, 4)
    assert len(list(tmp_path.glob("figure-2*.png"))) == 8


@pytest.mark.slow
def test_reconstructions_change_what_they_name(tmp_path, monkeypatch):
    use_agents(monkeypatch, "bcql", "catql")
    monkeypatch.setattr(loop_reconstruction, "MODES", {"fixed": loop_reconstruction.MODES["0 and 10"]})
    monkeypatch.setattr(loop_reconstruction, "NOISE_POWERS", {"variance": 0.5})
    loop_reconstruction.main(tmp_path, seeds=16, steps=400)
    means = summary(tmp_path).xs("return_mean", level="metric").droplevel("agent")
    assert means["reset; fixed; variance"] < means["no reset; fixed; variance"]
    sample = ju.sample_env(loop_reconstruction.Reconstruction("reset", "fixed", "variance"), 0)
    default = ju.sample_env(ju.make_env("modified-loop"), 0)
    assert sample.reward_mean[8, 0].tolist() == [0, 10]
    np.testing.assert_allclose(sample.reward_std**2, default.reward_std, rtol=1e-5)


@pytest.mark.slow
def test_vpi_vanishes_at_the_last_state_for_bcql_but_not_catql(tmp_path, monkeypatch):
    use_agents(monkeypatch, "bcql", "catql")
    monkeypatch.setattr(loop_learning, "READINGS", loop_readings.READINGS[:1])
    loop_learning.main(tmp_path, seeds=1)
    vpi = summary(tmp_path)["modified-loop, bimodal samples", "final_vpi_s8"]
    assert vpi["bcql"] < vpi["catql"] / 5
