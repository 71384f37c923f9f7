import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from experiments.leaderboard import __main__ as leaderboard
from experiments.leaderboard import studies, suite, tune


def test_small_form(tmp_path):
    leaderboard.main(tmp_path, seeds=4, steps=500, agent=["ucbvi", "q"], env=["loop"], part=["regret"])
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("agent")["mean"]
    ratios = pd.read_csv(tmp_path / "leaderboard.csv").set_index("agent")["mean"]
    assert ratios["q"] == pytest.approx(summary["q"] / summary["ucbvi"], rel=1e-4)
    assert (tmp_path / "leaderboard.png").stat().st_size


def test_an_unknown_name_is_refused(tmp_path):
    with pytest.raises(ju.InputError, match="unknown environment 'lop'"):
        leaderboard.main(tmp_path, env=["lop"])


def test_ratios_are_paired_and_averaged_geometrically():
    def runs(ratio):
        regret = np.outer([1, ratio], [1.0, 5, 30])
        return xr.Dataset({"regret": (("agent", "seed"), regret)}, {"agent": ["old", "new"]})

    table = studies.relative_regret({"a": runs(0.125), "b": runs(2)}, "old")
    np.testing.assert_allclose(table.loc["new"], [0.125, 2, 0.5, 0.5, 0.5])


def test_every_setting_and_first_guess_builds_on_every_environment():
    assert suite.SETTINGS.keys() == tune.SPACES.keys()
    for label, env in suite.make_suite().items():
        for name, setting in suite.SETTINGS.items():
            guess = {parameter: space[0] for parameter, space in tune.SPACES[name].items()}
            assert setting.keys() in (guess.keys(), set())
            if (name, label) not in suite.PRESETS:
                assert suite.build(name, env, setting).spaces == suite.build(name, env, guess).spaces
