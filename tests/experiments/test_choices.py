import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments import gershman, recovery

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.* for .* subjects")]


@pytest.fixture
def data(tmp_path):
    """Hybrid explorers, in the layout of Gershman's file."""
    true = {"thompson_weight": np.full(16, 1.0), "bonus_weight": np.full(16, 0.3)}
    task = ju.MDPPrior(recovery.two_arms)
    log = ju.simulate(task, "kalman", true, trials=10, blocks=20, exploration="hybrid", **gershman.FILTER)
    log = log[["subject", "block", "action", "reward"]].rename(columns={"action": "choice"})
    log.assign(RT=np.where(log.index == 7, 30_000, 500)).to_csv(tmp_path / "data2.csv", index=False)
    return tmp_path / "data2.csv"


def test_the_page_on_gershmans_data_runs(data, monkeypatch):
    page, names = (Path(__file__).parents[2] / "docs/gershman.md").read_text("utf-8"), {}
    monkeypatch.chdir(data.parent)
    exec("\n".join(re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names)
    assert min(names["found"], key=lambda label: names["found"][label].subjects["bic"].sum()) == "Hybrid"


def test_the_analysis_of_gershmans_task_finds_the_rule_that_made_the_choices(data, tmp_path):
    gershman.main(data, folds=2, out=tmp_path)
    models, weights = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("models", "weights"))
    assert models.set_index("model")["bic"].idxmin() == "Hybrid"
    assert (np.abs(weights["mean"] - [0, 1, 0.3, 0, 1, 0.3, 0]) < 4 * weights["se"]).all()


@pytest.mark.parametrize("name", ["kalman", "bql", "bcql"])
def test_parameters_are_recovered_with_intervals_that_cover(name):
    table = recovery.recover(name, subjects=24, blocks=16)
    assert table["covers"].mean() > 0.95 - 4 * np.sqrt(0.95 * 0.05 / len(table))
    weight = table[table["parameter"] == table["parameter"].iloc[-1]]
    assert weight["true"].corr(weight["estimate"], method="spearman") > 0.6
