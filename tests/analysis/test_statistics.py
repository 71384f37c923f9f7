import numpy as np
import pytest
import xarray as xr
from scipy import stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.bootstrap import bootstrap_interval
from jaxrl_uncertainty.analysis.statistics import mean_interval
from jaxrl_uncertainty.cli.output import print_summary


def dataset(**agents):
    values = np.array(list(agents.values()), float)
    dims = ("agent", *("env_sample", "seed")[3 - values.ndim :])
    return xr.Dataset({"regret": (dims, values), "total_reward": (dims, values)}, {"agent": list(agents)})


def summary_row(values, **options):
    return ju.summarize(dataset(a=values), ["regret"], **options).iloc[0]


def test_a_curves_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    found = mean_interval(xr.DataArray(np.append(values, np.nan), dims="seed"))
    assert (found.ci_low, found.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert (found["mean"], found.runs) == pytest.approx((values.mean(), 12))


@pytest.mark.parametrize(("statistic", "trim"), [("mean", 0), ("iqm", 0.25)])
def test_the_bootstrap_agrees_with_scipys(statistic, trim):
    values = np.random.default_rng(0).lognormal(size=200)
    row = summary_row(np.append(values, np.nan), statistic=statistic)
    peer = stats.bootstrap([values], lambda x, axis: stats.trim_mean(x, trim, axis), rng=0)
    assert (row["mean"], row.runs) == pytest.approx((stats.trim_mean(values, trim), 200))
    assert (row.ci_low, row.ci_high) == pytest.approx(
        peer.confidence_interval, abs=0.25 * peer.standard_error
    )


@pytest.mark.parametrize(("statistic", "trim"), [("mean", 0), ("iqm", 0.25)])
def test_pooling_many_runs_keeps_the_standard_error(statistic, trim):
    values = np.sort(np.random.default_rng(0).exponential(size=100_000))
    row = summary_row(values, statistic=statistic)
    error = values.clip(*np.quantile(values, [trim, 1 - trim])).std() / (1 - 2 * trim) / len(values) ** 0.5
    assert row["mean"] == pytest.approx(stats.trim_mean(values, trim))
    assert row.ci_high - row.ci_low == pytest.approx(2 * 1.96 * error, rel=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "trim"), [(3, 0), (10, 0), (10, 0.25)])
def test_intervals_from_few_runs_cover_as_they_claim(runs, trim):
    samples = np.random.default_rng(0).normal(size=(200, runs, 1))
    _, low, high = np.transpose([bootstrap_interval(sample, 0.95, trim) for sample in samples])
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / 200) ** 0.5)


@pytest.mark.parametrize("statistic", ["mean", "iqm"])
def test_seeds_in_one_environment_sample_do_not_narrow_the_interval(statistic):
    values = np.random.default_rng(0).normal(size=8)
    crossed = summary_row(np.tile(values[:, None], 100), statistic=statistic)
    alone = summary_row(values, statistic=statistic)
    assert (crossed.ci_low, crossed.ci_high, crossed.runs) == pytest.approx(
        (alone.ci_low, alone.ci_high, 800)
    )


def test_the_interquartile_mean_drops_whole_runs():
    assert summary_row([*range(7), 50, 90, 100], statistic="iqm")["mean"] == pytest.approx(70 / 6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sign", [1, -1])
def test_infinite_runs_count_in_every_statistic(sign):
    values, columns = sign * np.array([*range(1, 8), np.inf]), ["mean", "ci_low", "ci_high"]
    iqm = summary_row(values, statistic="iqm")
    near, far = sorted(sign * iqm[columns[1:]])  # 7% of resamples hold three infinities or more
    assert (sign * iqm["mean"], iqm.runs, far) == (4.5, 8, np.inf) and 1 < near < 4.5
    assert summary_row(values)[columns].tolist() == [sign * np.inf] * 3
    assert [x.item() for x in mean_interval(xr.DataArray(values, dims="seed"))[columns].values()] == [
        sign * np.inf
    ] * 3
    results = dataset(old=values, new=values + 1)  # the last seed is a tie
    assert ju.paired_differences(results, "old", ["regret"]).loc[0, ["mean", "runs"]].tolist() == [7 / 8, 8]
    assert ju.probability_of_improvement(results, "old", ["regret"]).loc[0, "mean"] == 0.5 / 8
    print_summary(ju.summarize(results, statistic="iqm")), print_summary(ju.summarize(results))


@pytest.mark.parametrize(("share", "is_bounded"), [(0.1, True), (0.248, False)])
def test_many_runs_have_a_finite_interval_while_few_are_infinite(share, is_bounded):
    values = np.random.default_rng(0).normal(size=5000)
    values[: int(share * 5000)] = np.inf
    row = summary_row(values, statistic="iqm")
    assert row["mean"] == pytest.approx(stats.trim_mean(values, 0.25))
    assert (
        row["mean"] - 0.1 < row.ci_low < row["mean"] < row.ci_high and np.isfinite(row.ci_high) == is_bounded
    )


def test_one_run_has_no_interval_and_equal_runs_have_no_spread():
    assert np.isnan(summary_row(np.ones(1)).ci_low)
    assert summary_row(np.full(5, 0.1))[["ci_low", "ci_high"]].tolist() == pytest.approx([0.1, 0.1])


def test_pairing_removes_what_the_agents_share():
    shared, gain = np.random.default_rng(0).normal([[0], [1]], [[100], [1]], size=(2, 400))
    results = dataset(old=[*shared, np.nan], new=[*(shared + gain), 5])
    (row,) = ju.paired_differences(results, "old", ["regret"]).itertuples()
    assert (row.agent, row.baseline, row.runs) == ("new", "old", 400)
    expected = stats.ttest_rel(shared + gain, shared).confidence_interval()
    assert (row.ci_low, row.ci_high) == pytest.approx(expected, abs=0.2 * stats.sem(gain))


def test_improvement_means_more_reward_or_less_regret():
    results = dataset(old=[0, 0, 0, 0], new=[1, 9, 0, -3])
    table = ju.probability_of_improvement(results, "old", ["total_reward", "regret"])
    assert table["mean"].tolist() == [0.625, 0.375]
    assert table["ci_low"].min() >= 0 and table["ci_high"].max() <= 1


def test_improvement_means_less_error_and_a_bias_nearer_zero():
    bias = dataset(old=[2, 2, -2, -2], new=[1, -1, -1, -3])["regret"]
    results = xr.Dataset({"bias": bias, "abs_error": abs(bias)})
    assert ju.probability_of_improvement(results, "old", list(results))["mean"].tolist() == [0.75, 0.75]


def test_winning_a_few_times_is_no_certainty():
    row = ju.probability_of_improvement(dataset(old=[0] * 5, new=[1] * 5), "old", ["total_reward"]).iloc[0]
    assert (row.ci_low, row.ci_high) == pytest.approx(stats.binomtest(5, 5).proportion_ci())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: ju.summarize(results, ["regret"], statistic="median"), "unknown statistic"),
        (lambda results: ju.summarize(results, ["regret"], confidence=95), "between 0 and 1"),
        (lambda results: ju.paired_differences(results, "b", ["regret"]), "unknown baseline"),
        (lambda results: ju.paired_differences(results, "a", ["regret"]), "no other agent"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ju.InputError, match=message):
        call(dataset(a=[1, 2]))


def test_the_interval_of_a_share_stays_between_0_and_1():
    values = xr.DataArray([[0.1, 0.5, 0.95]], {"agent": ["a"], "seed": [0, 1, 2]})
    table = ju.summarize(
        xr.Dataset({"optimal_episode_share": values, "regret": values}), ["regret", "optimal_episode_share"]
    )
    regret, share = table[["ci_low", "ci_high"]].values.tolist()
    assert regret[0] < 0 and regret[1] > 1 and share == [0, 1]
