import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.behaviour import logs, trials, visits
from jaxrl_uncertainty.sweeps import replays


@pytest.mark.parametrize("kind", [pytest.param("bandit", marks=pytest.mark.slow), "episodic", "continuing"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (-1e4, 0), (1, 1e4)])
def test_default_values_are_those_of_the_mdp_behind_the_log(simulate, kind, scale, offset):
    log, exact = simulate(kind, 20_000, scale, offset)
    values = ju.fit(log, discount=0.9).values
    assert (np.abs(values["mean"] - exact.ravel()) < 4 * values["std"]).all()
    assert values["std"].max() < 0.1 * np.ptp(exact)


@pytest.mark.slow
@pytest.mark.parametrize("visits_each", [5, 100])
def test_intervals_hold_the_true_chances_of_coins(simulate, visits_each):
    log, chances = simulate("bandit", 64 * 8 * visits_each)
    wins = np.random.default_rng(1).random(len(log)) < chances[log["state"], log["action"]]
    values = ju.fit(log.assign(reward=wins, subject=log.index % 64)).values.dropna()
    errors = values["mean"] - chances[values["state"], values["action"]]
    assert (errors.abs() < 1.96 * values["std"]).mean() > 0.85
    assert values["std"].mean() < 1.5 * errors.std()


def test_values_need_no_terminated_column(simulate):
    log, _ = simulate("episodic", 500)
    with pytest.warns(match="ends an episode: 4"):
        inferred = logs.read_log(log.drop(columns="terminated"))
    np.testing.assert_array_equal(inferred.transitions, logs.read_log(log).transitions)


@pytest.mark.slow
def test_an_undiscounted_log_is_bounded_by_its_longest_episode():
    log = pd.DataFrame(
        {"state": [0, 1, 2] * 50, "action": "go", "reward": -1, "next_state": [1, 2, None] * 50}
    )
    np.testing.assert_allclose(ju.fit(log, discount=1).values["mean"], [-3, -2, -1], atol=1e-3)
    with pytest.raises(ju.InputError, match="discount must be below 1"):
        ju.fit(log.fillna(0), discount=1)


# One of each kind of action values, of those with no spread, of networks, and of agents with no belief.
@pytest.mark.parametrize(
    "name", ["q", "psrl", *(pytest.param(x, marks=pytest.mark.slow) for x in ("bql", "qql", "boot-dqn"))]
)
def test_every_kind_of_belief_fits(simulate, name):
    log, exact = simulate("continuing", 4000, scale=1e-3, offset=-1.0)
    if (belief := getattr(ju.make_agent(name, ju.make_env("chain")), "belief", None)) is None:
        with pytest.raises(ju.InputError, match="holds no belief"):
            ju.fit(log, name)
        return
    fitted = ju.fit(log, name, discount=0.9)
    assert np.abs(fitted.values["mean"] - exact.ravel()).max() < 0.5 * np.ptp(exact)
    assert np.isfinite(fitted.trials["mean"]).all()
    for spread in (fitted.values["std"], fitted.trials["vpi_0"]):
        assert (spread >= 0).all() if "spread" in belief.offers() else spread.isna().all()
    assert len(ju.plot_fit(fitted).axes) == len(exact)


def test_trials_hold_the_conjugate_posterior_before_each_choice():
    log = pd.DataFrame({"state": "s", "action": list("aab"), "reward": [1, 1, 0], "next_state": None})
    fitted = ju.fit(log.set_axis([5, 3, 9]), num_atoms=2, support=(0, 1), solver="increment")
    table, beta_means = fitted.trials, [1 / 2, 2 / 3, 3 / 4]
    assert list(table.index) == [5, 3, 9] and list(table["trial"]) == [1, 2, 3]
    np.testing.assert_allclose(table["mean_a"], beta_means, rtol=1e-5)
    np.testing.assert_allclose(table["mean"], [1 / 2, 2 / 3, 1 / 2], rtol=1e-5)
    std = np.sqrt([3 / 80, 1 / 12])
    vpi = ju.numerics.gaussian_vpi(np.array([3 / 4, 1 / 2]), std)
    np.testing.assert_allclose(table.loc[9, ["vpi_a", "vpi_b"]].astype(float), vpi, rtol=1e-4)
    assert not fitted.hindsight
    final = np.array([3 / 4, 1 / 3]), np.sqrt([3 / 80, 1 / 18])
    np.testing.assert_allclose(fitted.values[["mean", "std"]].T, final, rtol=1e-5)
    np.testing.assert_allclose(fitted.values["vpi"], ju.numerics.gaussian_vpi(*final), rtol=1e-4)
    np.testing.assert_allclose(fitted.returns["probability"], [1 / 4, 3 / 4, 2 / 3, 1 / 3], rtol=1e-5)
    with pytest.warns(ju.ClippingWarning, match="clips 66.7%"):
        ju.fit(log, num_atoms=2, support=(0, 0.5), solver="increment")


@pytest.mark.slow
def test_hindsight_keeps_the_shape_of_returns_and_takes_vpi_among_actions():
    random = np.random.default_rng(0)
    gamble = 100 + 10.0 * (random.random(3000) < 0.3)
    rows = [
        (("start", "wait", 0, "bet"), ("bet", "go", r, None), ("start", "quit", 51.5, None)) for r in gamble
    ]
    log = pd.DataFrame(
        [row for three in rows for row in three], columns=["state", "action", "reward", "next_state"]
    )
    fitted = ju.fit(log, discount=0.5)
    wait = fitted.returns.query("action == 'wait'")
    assert wait["probability"][wait["return"] > 52.5].sum() == pytest.approx(0.3, abs=0.04)
    assert wait["probability"][wait["return"].between(51.5, 53.5)].sum() < 0.1
    start = fitted.values.query("state == 'start' and visits > 0")
    vpi = ju.numerics.gaussian_vpi(start["mean"].to_numpy() - 51.5, start["std"].to_numpy())
    assert vpi.max() > 1e-3
    np.testing.assert_allclose(start["vpi"], vpi, atol=1e-5)


@pytest.mark.parametrize("hindsight", [pytest.param(True, marks=pytest.mark.slow), False])
def test_an_action_never_shown_leaves_no_trace(hindsight):
    """The prior of the missing action in `trap`, near 0, is far above the only real one."""
    episodes = [("s", "a", 0, "trap"), ("trap", "a", -1, None), ("s", "b", 1, None)] * 500
    log = pd.DataFrame(episodes, columns=["state", "action", "reward", "next_state"])
    fitted = ju.fit(log, discount=0.9, hindsight=hindsight)
    values = fitted.values.set_index(["state", "action"])
    assert values.loc[("s", "a"), "mean"] == pytest.approx(-0.9, abs=0.05)
    assert values.loc[("trap", "a"), "vpi"] == 0
    assert values.loc[("trap", "b"), "visits"] == 0 and values.loc[("trap", "b")][1:].isna().all()
    trapped = fitted.trials.query("state == 'trap'")
    assert (trapped["vpi_a"] == 0).all() and trapped["mean_b"].isna().all()


@pytest.mark.slow
def test_subjects_of_any_length_in_any_order_get_what_they_would_alone(simulate):
    lengths = [5000, 1, 300, *range(100, 140)]
    log, _ = simulate("episodic", sum(lengths))
    log["subject"] = np.random.default_rng(0).permutation(np.repeat(np.arange(len(lengths)), lengths))
    prior = {"prior_mean": 1, "prior_variance": 4, "noise_variance": 1}
    table, values = ju.fit(log, "kalman", **prior).trials, ju.fit(log).values
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(4, 2), 0.95, step_rewards=(0, 1), final_rewards=(0, 1)))
    agent = ju.make_agent("kalman", env, **prior)
    for subject in (0, 1, 2, 3, 42):
        own = log[log["subject"] == subject]
        columns = own.drop(columns="subject").assign(next_state=own["next_state"] % 4, truncated=False)
        stream = ju.Transition(*(np.resize(column, max(lengths)) for _, column in columns.items()))
        expected = np.asarray(ju.replay(agent, stream)[1].mean)[: len(own)]
        np.testing.assert_allclose(table.loc[own.index, ["mean_0", "mean_1"]], expected, atol=2e-3)
        if len(own) > 1:
            alone = ju.fit(own).values[["visits", "mean", "std"]]
            np.testing.assert_allclose(values.query("subject == @subject")[list(alone)], alone, rtol=1e-3)


def test_padding_stays_a_bounded_share_of_the_work():
    lengths = np.array([500_000, 100_000, *range(1, 1000)])
    tiles = list(replays._tiles(lengths, 32, 2))
    assert sorted(np.concatenate([tile for tile, _ in tiles])) == list(range(len(lengths)))
    assert sum(width * lengths[tile].max() for tile, width in tiles) < 2 * lengths.sum()


@pytest.mark.slow
def test_large_logs_get_narrower_tables_or_a_refusal(simulate, monkeypatch):
    log = simulate("episodic", 500)[0].query("state != 0 or action != 0")
    full = ju.fit(log)
    monkeypatch.setattr(visits, "FULL_TABLE_ROWS", 7)
    monkeypatch.setattr(trials, "MANY_ACTIONS", 1)
    with pytest.warns(match="only the chosen action"):
        narrow = ju.fit(log)
    pd.testing.assert_frame_equal(narrow.values, full.values[1:].reset_index(drop=True))
    pd.testing.assert_frame_equal(narrow.trials, full.trials.loc[:, :"prediction_error"])
    monkeypatch.setattr(logs, "MAX_PAIRS", 7)
    with pytest.raises(ju.InputError, match="4 states x 2 actions is over the limit"):
        ju.fit(log)
