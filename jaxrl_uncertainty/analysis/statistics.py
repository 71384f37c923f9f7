"""Means and confidence intervals over the runs of a results Dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from ..core.errors import InputError, check_name, check_number

DEFAULT_METRICS = ("total_reward", "regret", "optimal_episode_share")
SUMMARY_COLUMNS = ["env", "agent", "metric", "mean", "ci_low", "ci_high", "runs"]


def usable_runs(results: xr.Dataset, metric: str) -> xr.DataArray:
    """A metric, with NaN for the runs that became non-finite."""
    check_name("metric", metric, map(str, results.data_vars))
    values = results[metric]
    return values if "finite" not in results or results["finite"].all() else values.where(results["finite"])


def independent_units(values: xr.DataArray) -> xr.DataArray:
    """Values along a `unit` axis. Runs in one environment sample are not independent, so they count once."""
    if values.sizes.get("env_sample", 1) > 1:
        return (values.mean("seed") if "seed" in values.dims else values).rename(env_sample="unit")
    values = values.squeeze("env_sample", drop=True) if "env_sample" in values.dims else values
    return values.rename(seed="unit") if "seed" in values.dims else values.expand_dims("unit")


def mean_interval(values: xr.DataArray, confidence: float = 0.95) -> xr.Dataset:
    """The `mean` over runs, with Student's t interval from `ci_low` to `ci_high`. NaN is left out."""
    level = (1 + float(check_number("confidence", confidence, 0, 1))) / 2
    units = independent_units(values)
    count, mean = units.count("unit"), units.mean("unit", dtype=np.float64)
    dof = (count - 1).where(count > 1)
    squares = ((units - mean.astype(units.dtype)) ** 2).sum("unit", dtype=np.float64)
    margin = stdtrit(dof, level) * np.sqrt(squares / dof / count)
    runs = values.count([axis for axis in ("env_sample", "seed") if axis in values.dims])
    return xr.Dataset({"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "runs": runs})


def summarize(
    results: xr.Dataset, metrics: Sequence[str] = DEFAULT_METRICS, confidence: float = 0.95
) -> pd.DataFrame:
    """One row for each agent and metric: the mean over runs, its confidence interval, and the run count.

    Runs that became non-finite are left out, as are runs with no finished episode from the share of
    optimal episodes. `runs` counts the rest.
    """
    results = results if "agent" in results.dims else results.expand_dims("agent")
    tables = []
    for metric in [metrics] if isinstance(metrics, str) else metrics:
        values = usable_runs(results, metric).astype(np.float64)
        if extra := set(values.dims) - {"agent", "env_sample", "seed"}:
            raise InputError(
                f"{metric} is not one number per run; select a {' and a '.join(map(str, extra))}"
            )
        table = mean_interval(values, confidence).to_dataframe().reset_index()
        tables.append(table.assign(env=results.attrs.get("env", ""), metric=metric))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)[SUMMARY_COLUMNS]
