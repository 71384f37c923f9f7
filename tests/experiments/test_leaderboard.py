import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from experiments.leaderboard import __main__ as leaderboard
from experiments.leaderboard import studies, suite, tasks, tune


@pytest.mark.slow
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
    regret = np.multiply.outer([[1, 0.125], [1, 2], [1, 0.5]], [1.0, 5, 30])
    labels = {"env": ["a: 0", "a: 1", "b"], "agent": ["old", "new"], "seed": [0, 1, 2]}
    table = studies.relative_regret(xr.DataArray(regret, labels).to_dataset(name="regret"), "old")
    assert list(table) == ["a", "b", "mean", "ci_low", "ci_high"]
    np.testing.assert_allclose(table.loc[["new", "old"]], [[0.5] * 5, [1] * 5])


def test_every_challenger_and_first_guess_builds_on_every_environment():
    assert set(tune.SPACES) == set(suite.ENTRANTS)
    for env in suite.make_suite().values():
        for label in suite.CHALLENGERS:
            assert suite.entrant(label, env).spaces == env.spaces
        for name, spaces in tune.SPACES.items():
            guess = {parameter: space[0] for parameter, space in spaces.items()}
            assert suite.build(name, env, guess).spaces == env.spaces


@pytest.mark.parametrize("family", tasks.DESIGN | tasks.HELD_BACK)
def test_a_familys_tasks_differ_repeat_and_have_choices_that_matter(family):
    first, again, second = (ju.solve(tasks.draw_task(family, number)) for number in (0, 0, 1))
    assert np.array_equal(first.q_values, again.q_values) and first.gaps.max() > 0
    assert first.q_values.shape == second.q_values.shape and not np.allclose(first.q_values, second.q_values)


def test_no_family_is_both_designed_on_and_held_back():
    assert not set(tasks.DESIGN) & set(tasks.HELD_BACK)


def test_a_lock_has_the_value_of_its_prize():
    lock = tasks.draw_task("lock", 0)
    assert ju.solve(lock).values[0] == pytest.approx(lock.discount**11 / (1 - lock.discount**12))


def test_the_surface_finds_the_least_mean_regret_where_rare_runs_get_stuck():
    """Typical runs do best at the lowest setting, but get stuck ever more often there."""
    rng = np.random.default_rng(0)
    points = rng.uniform(-1.5, 1.5, (4, 500, 1))
    usual, chance = np.exp(points), 0.05 * np.exp(-points)
    regrets = usual + 20 * (rng.random((4, 500, 8)) < chance)  # the mean, 2 cosh(x), is least at 0
    grid = np.linspace(-1.5, 1.5, 61)[:, None]
    best = min(grid, key=tune.fit_surface(points, regrets))
    assert abs(best[0]) < 0.2
