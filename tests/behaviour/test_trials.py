"""A trial's values come from the learner's own past, and the values at the end say how sure they are."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import jaxrl_uncertainty as ju

FILTER = {"prior_mean": 0, "prior_variance": 100, "noise_variance": 10}


@pytest.fixture(scope="module")
def explorers():
    """200 blocks of ten trials, by Gershman's hybrid on a Kalman filter, with the filter's values."""
    random, everyone = np.random.default_rng(0), np.arange(200)
    arms, mean, variance, rows = (
        random.normal(0, 10, (200, 2)),
        np.zeros((200, 2)),
        np.full((200, 2), 100.0),
        [],
    )
    for _ in range(10):
        score = -np.diff(mean)[:, 0] / np.sqrt(variance.sum(1)) - 0.2 * np.diff(np.sqrt(variance))[:, 0]
        action = (random.normal(size=200) > score).astype(int)
        at = everyone, action
        reward = random.normal(arms[at], np.sqrt(10))
        known = {"value": mean[at], "spread": np.sqrt(variance[at]), "first": special.ndtr(score)}
        rows.append(
            pd.DataFrame(
                {"subject": everyone // 10, "reset": everyone % 10, "action": action, "reward": reward}
                | known
            )
        )
        gain = variance[at] / (variance[at] + 10)
        mean[at] += gain * (reward - mean[at])
        variance[at] *= 1 - gain
    return pd.concat(rows).sort_values(["subject", "reset"], kind="stable", ignore_index=True)


def test_trials_are_the_filters_own_with_the_users_columns(explorers):
    trials = ju.fit(explorers, "kalman", exploration="hybrid", bonus_weight=0.2, **FILTER).trials
    ours = trials[["mean", "std", "probability_0", "prediction_error"]]
    theirs = trials[["value", "spread", "first"]].assign(error=trials["reward"] - trials["value"])
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.slow
def test_the_default_agent_finds_a_bonus_for_uncertainty(explorers):
    trials = ju.fit(explorers).trials
    value, bonus = trials["mean_0"] - trials["mean_1"], trials["std_0"] - trials["std_1"]
    signed = np.c_[value, bonus, value / np.hypot(trials["std_0"], trials["std_1"])] * (
        1 - 2 * trials[["action"]].values
    )
    found = optimize.minimize(lambda weights: -special.log_ndtr(signed @ weights).sum(), np.zeros(3))
    assert found.x[1] > 3 * np.sqrt(found.hess_inv[1, 1])


def test_nothing_later_and_no_other_subject_changes_a_trial(explorers):
    log = explorers.assign(reward=explorers["reward"].clip(-5, 5))
    changed = log.copy()
    changed.loc[[4, len(log) - 1], "reward"] = [-1250, 100]
    before, after = (ju.fit(x).trials.filter(regex="^(mean|std|vpi|probability)") for x in (log, changed))
    assert (before != after).any(axis=1).to_numpy().nonzero()[0].tolist() == [5, 6, 7, 8, 9]
    assert after.loc[0, "mean"] == pytest.approx(0, abs=1e-6)


def test_an_option_changes_only_what_it_names(explorers):
    plain, thompson = ju.fit(explorers), ju.fit(explorers, exploration="thompson", updating="mixture")
    pd.testing.assert_frame_equal(plain.values, thompson.values)
    pd.testing.assert_series_equal(plain.trials["mean"], thompson.trials["mean"], atol=1e-4)
    table = thompson.trials
    expected = stats.norm.cdf(
        table["mean_0"] - table["mean_1"], scale=np.hypot(table["std_0"], table["std_1"])
    )
    np.testing.assert_allclose(table["probability_0"], expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("visits", "most"), [(1, 0.995), (2, 0.975)])
def test_two_stds_hold_the_truth_after_few_visits(visits, most):
    """With one visit each, noise cannot be told from the arms' differences, so intervals are wide."""
    random = np.random.default_rng(1)
    truth = random.normal(0, 0.5, (200, 8))
    subject, action, _ = np.indices((200, 8, visits)).reshape(3, -1)
    log = pd.DataFrame(
        {"subject": subject, "action": action, "reward": random.normal(truth[subject, action])}
    )
    values = ju.fit(log).values
    assert 0.93 < (np.abs(values["mean"] - truth.ravel()) < 2 * values["std"]).mean() < most


def test_a_step_into_the_unknown_is_very_uncertain():
    rows = [("casino", "play", 100, "casino")] * 200 + [("casino", "leave", 0, "street")]
    with pytest.warns(match="never acts there"):
        values = ju.fit(pd.DataFrame(rows, columns=["state", "action", "reward", "next_state"])).values
    leave, play = values.itertuples()
    assert leave.std >= 0.99 * leave.mean and play.mean == pytest.approx(2000, rel=1e-3) and play.std < 100


@pytest.mark.slow
def test_a_self_loop_is_solved_near_discount_1():
    log = pd.DataFrame({"state": ["s"] * 20, "action": "a", "reward": 2, "next_state": "s"})
    assert ju.fit(log, discount=0.9999).values["mean"].item() == pytest.approx(20_000, rel=1e-3)


def test_the_delta_rule_by_hand_with_a_missed_trial_and_an_absent_option():
    log = pd.DataFrame(
        {
            "action": ["a", "NA", "a", "b", "c"],
            "reward": [4, 0, 0, 1, 1],
            "available": ["a b c"] * 3 + ["a b", "a c"],
            "mean": 7,
        }
    )
    rates = {"learning_rate": 0.5, "loss_learning_rate": 0.25, "forgetting": 0.1}
    fitted = ju.fit(log, "delta", inverse_temperature=2, stickiness=1, lapse=0.1, **rates)
    trials = fitted.trials
    assert fitted.missed == 1 and trials["trial"].tolist() == [1, 2, 3, 4, 5] and trials["missed"][1]
    np.testing.assert_allclose(trials["mean_a"], [0, np.nan, 2, 1.5, 1.35], rtol=1e-6)
    stays = 0.9 * special.expit(2 * 1.5 + 1) + 0.05
    np.testing.assert_allclose(trials.filter(like="probability_").loc[3], [stays, 1 - stays, 0], atol=1e-6)
    assert (trials["mean_logged"] == 7).all()


def test_a_drifting_filter_with_a_prior_for_each_action():
    log = pd.DataFrame({"action": ["safe", "risky", "safe"], "reward": [1, 5, 1]})
    prior = {"prior_mean": [2, 1], "prior_variance": [3, 0], "noise_variance": 4, "drift_variance": [1, 0]}
    trials = ju.fit(log, "kalman", **prior).trials
    np.testing.assert_allclose(trials[["mean_risky", "mean_safe"]], [[2, 1], [2, 1], [3.5, 1]])
    np.testing.assert_allclose(trials["std_risky"] ** 2, [3, 4, 3], rtol=1e-6)
    with pytest.raises(ju.InputError, match="one for each of the 2 actions"):
        ju.fit(log, "kalman", prior_mean=[1, 2, 3])


def test_a_rate_given_to_q_is_constant():
    log = pd.DataFrame({"action": ["a"] * 5 + ["b"], "reward": 1})
    errors = ju.fit(log, "q", learning_rate=0.3).trials["prediction_error"][:5]
    np.testing.assert_allclose(errors, errors[0] * 0.7 ** np.arange(5), rtol=1e-5)


def test_the_figure_is_not_stretched_by_far_tails(explorers):
    low, high = ju.plot_fit(ju.fit(explorers)).axes[0].get_xlim()
    assert high - low < 20 * np.ptp(explorers["reward"])
