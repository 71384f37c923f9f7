import numpy as np
import pytest
import xarray as xr
from scipy import stats

import jaxrl_uncertainty as ju


def summary_row(values, dims):
    results = xr.Dataset({"regret": (("agent", *dims), values[None])}, {"agent": ["a"]})
    return ju.summarize(results, ["regret"]).iloc[0]


def test_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    row = summary_row(np.append(values, np.nan), ["seed"])
    assert (row.ci_low, row.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert (row["mean"], row.runs) == pytest.approx((values.mean(), 12))


def test_seeds_in_one_environment_sample_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=5)
    crossed = summary_row(np.tile(values[:, None], 100), ["env_sample", "seed"])
    assert crossed.ci_high == pytest.approx(summary_row(values, ["seed"]).ci_high)


def test_one_run_has_no_interval():
    assert np.isnan(summary_row(np.ones(1), ["seed"]).ci_low)
