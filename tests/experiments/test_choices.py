import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments import gershman, recovery

pytestmark = pytest.mark.filterwarnings("ignore:.* for .* subjects")


def test_the_analysis_of_gershmans_task_finds_the_rule_that_made_the_choices(tmp_path, monkeypatch):
    true = {"thompson_weight": np.full(16, 1.0), "bonus_weight": np.full(16, 0.3)}
    task = ju.MDPPrior(recovery.two_arms)
    log = ju.simulate(task, "kalman", true, trials=10, blocks=20, exploration="hybrid", **gershman.FILTER)
    log = log[["subject", "block", "action", "reward"]].rename(columns={"action": "choice"})
    log.assign(RT=np.where(log.index == 7, 30_000, 500)).to_csv(tmp_path / "data.csv", index=False)
    # Each rule compiles on its own, so the ones that the script only tabulates share one.
    monkeypatch.setattr(
        gershman, "PUBLISHED", dict.fromkeys(gershman.PUBLISHED, "thompson") | {"Hybrid": "hybrid"}
    )
    monkeypatch.setattr(gershman, "WITH_VPI", dict.fromkeys(gershman.WITH_VPI, "thompson"))
    monkeypatch.setattr(gershman, "REGRESSIONS", {"weights": "hybrid"})
    gershman.main(tmp_path / "data.csv", folds=2, out=tmp_path)
    models, weights = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("models", "weights"))
    assert set(models.set_index("model")[["bic", "held_out_nll"]].idxmin()) == {"Hybrid"}
    assert (np.abs(weights["mean"] - [1, 0.3]) < 4 * weights["se"]).all()


@pytest.mark.parametrize("name", ["bql", "bcql"])
def test_parameters_are_recovered_with_intervals_that_cover(name):
    table = recovery.recover(name, subjects=24, blocks=16)
    assert table["covers"].mean() > 0.95 - 4 * np.sqrt(0.95 * 0.05 / len(table))
    weight = table[table["parameter"] == table["parameter"].iloc[-1]]
    assert weight["true"].corr(weight["estimate"], method="spearman") > 0.6
