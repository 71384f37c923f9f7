import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from experiments.common import tabular_agents
from experiments.leaderboard import __main__ as leaderboard
from experiments.leaderboard import studies, suite, tune, unseen


def test_small_form(tmp_path):
    leaderboard.main(tmp_path, seeds=4, steps=500, agent=["ucbvi", "q"], env=["loop"], part=["regret"])
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("agent")["mean"]
    ratios = pd.read_csv(tmp_path / "leaderboard.csv").set_index("agent")["mean"]
    assert ratios["ucbvi"] == pytest.approx(summary["ucbvi"] / summary["q"], rel=1e-4)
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


def test_every_challenger_and_first_guess_builds_on_every_environment():
    assert set(tune.SPACES) == set(tabular_agents())
    for env in (suite.make_suite() | unseen.make_unseen()).values():
        for label in suite.CHALLENGERS:
            assert suite.entrant(label, env).spaces == env.spaces
        for name, spaces in tune.SPACES.items():
            guess = {parameter: space[0] for parameter, space in spaces.items()}
            assert suite.build(name, env, guess).spaces == env.spaces


def test_unseen_tasks_have_the_values_that_can_be_worked_out():
    tasks = unseen.make_unseen()
    assert ju.solve(tasks["two-step"]).values[0] == pytest.approx(0.7 * 0.7 + 0.3 * 0.55)
    assert ju.solve(tasks["gambler"]).values[7] == pytest.approx(0.4), "from 8 coins, stake them all"
    best_leaf = np.sin(np.arange(13, 40) ** 2).max()
    assert ju.solve(tasks["tree"]).values[0] == pytest.approx(0.95**2 * best_leaf)


def test_the_surface_finds_the_least_mean_regret_where_rare_runs_get_stuck():
    """Typical runs do best at the lowest setting, but get stuck ever more often there."""
    rng = np.random.default_rng(0)
    points = rng.uniform(-1.5, 1.5, (4, 500, 1))
    usual, chance = np.exp(points), 0.05 * np.exp(-points)
    regrets = usual + 20 * (rng.random((4, 500, 8)) < chance)  # the mean, 2 cosh(x), is least at 0
    grid = np.linspace(-1.5, 1.5, 61)[:, None]
    best = min(grid, key=tune.fit_surface(points, regrets))
    assert abs(best[0]) < 0.2
