"""Statistics with confidence intervals, over the runs of a results Dataset."""

import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from ..core.errors import InputError, check_name, check_number
from .bootstrap import bootstrap_interval

DEFAULT_METRICS = ("total_reward", "regret", "optimal_episode_share")
SUMMARY_COLUMNS = ["env", "agent", "metric", "mean", "ci_low", "ci_high", "runs"]
PAIRED_COLUMNS = [*SUMMARY_COLUMNS[:2], "baseline", *SUMMARY_COLUMNS[2:]]
TRIMS = {"mean": 0.0, "iqm": 0.25}
LOWER_IS_BETTER = ("regret", "cumulative_regret", "abs_error", "greedy_abs_error", "wasserstein")
ZERO_IS_BEST = ("bias", "greedy_bias")
ALL_ENVS = "all environments"
RUN_AXES = ("env_sample", "seed")


def main_metrics(results: xr.Dataset) -> list[str]:
    """The default metrics that some run has, with `late_return` where there is no exact regret."""
    found = [x for x in (*DEFAULT_METRICS, "late_return") if x in results and results[x].notnull().any()]
    return [x for x in found if x != "late_return" or "regret" not in found] or ["total_reward"]


def env_name(results: xr.Dataset) -> str:
    is_selected = "env" in results.coords and "env" not in results.dims
    return results["env"].item() if is_selected else results.attrs.get("env", "")


def each_env(results: xr.Dataset) -> list[xr.Dataset]:
    """The results in each environment, for the agents that ran there."""
    if "env" not in results.dims:
        return [results]
    parts = [results.isel(env=index) for index in range(results.sizes["env"])]
    if "agent" not in results.dims or "episodes" not in results:
        return parts
    return [
        part.sel(agent=part["episodes"].count(set(part["episodes"].dims) - {"agent"}) > 0) for part in parts
    ]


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
    level = (1 + _check_confidence(confidence)) / 2
    units = independent_units(values)
    count, mean = units.count("unit"), units.mean("unit", dtype=np.float64)
    dof = (count - 1).where(count > 1)
    squares = ((units - mean.astype(units.dtype)) ** 2).sum("unit", dtype=np.float64)
    margin = (stdtrit(dof, level) * np.sqrt(squares / dof / count)).where(~np.isinf(mean), 0)
    runs = values.count([axis for axis in RUN_AXES if axis in values.dims])
    return xr.Dataset({"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "runs": runs})


def summarize(
    results: xr.Dataset,
    metrics: Sequence[str] | None = None,
    confidence: float = 0.95,
    statistic: str = "mean",
) -> pd.DataFrame:
    """A row for each environment, agent and metric: the mean over runs, its interval, and the run count.

    Runs that became non-finite are left out, as are those with NaN for a metric. An infinite value counts,
    and makes the mean infinite, though the interquartile mean can stay finite.

    The interval is a seeded BCa bootstrap of 4,000 resamples, widened for few runs by the ratio of Student's
    interval to the normal one. Beyond 1,000 runs, they are pooled at random into 1,000 blocks, after being
    winsorised for the interquartile mean. Where infinities leave BCa undefined, it uses plain percentiles.

    Args:
        results: From `sweep` or `load_results`.
        metrics: Variables with one number for each run. By default, the main ones that the results have.
        confidence: The interval's level.
        statistic: "mean", or "iqm" for the interquartile mean, `scipy.stats.trim_mean(runs, 0.25)`.

    Returns:
        A table with the columns env, agent, metric, mean, ci_low, ci_high and runs.

    >>> regret = xr.DataArray([[10, 50, 90], [9, 49, 95]], {"agent": ["old", "new"], "seed": [0, 1, 2]})
    >>> summarize(regret.to_dataset(name="regret"))["mean"].tolist()
    [50.0, 51.0]
    """
    check_name("statistic", statistic, TRIMS)
    table = _tabulate_each(each_env(results), metrics, confidence, lambda values: values, TRIMS[statistic])
    shares, ends = table["metric"] == "optimal_episode_share", ["ci_low", "ci_high"]
    table.loc[shares, ends] = table.loc[shares, ends].clip(0, 1)  # with few runs, they are stretched far
    return table[SUMMARY_COLUMNS]


def paired_differences(
    results: xr.Dataset, baseline: str, metrics: Sequence[str] | None = None, confidence: float = 0.95
) -> pd.DataFrame:
    """Each other agent minus `baseline` on the same seed.

    Args:
        results, metrics, confidence: As for `summarize`.
        baseline: An agent's label.

    Returns:
        A table with the columns of `summarize`, and `baseline`.

    >>> regret = xr.DataArray([[10, 50, 90], [9, 49, 89]], {"agent": ["old", "new"], "seed": [0, 1, 2]})
    >>> paired_differences(regret.to_dataset(name="regret"), "old", ["regret"])
      env agent baseline  metric  mean  ci_low  ci_high  runs
    0       new      old  regret  -1.0    -1.0     -1.0     3
    """
    table = _tabulate_each(
        _with_rivals(results, baseline), metrics, confidence, lambda values: _minus(values, baseline)
    )
    return table.assign(baseline=baseline)[PAIRED_COLUMNS]


def probability_of_improvement(
    results: xr.Dataset,
    baseline: str,
    metrics: Sequence[str] | None = None,
    confidence: float = 0.95,
    lower_is_better: Collection[str] = LOWER_IS_BETTER,
) -> pd.DataFrame:
    """How often each other agent beats `baseline` on the same seed. A tie counts as half.

    Args:
        results, baseline, metrics, confidence: As for `paired_differences`.
        lower_is_better: The metrics that should be low. A bias should be near 0, and the rest high.

    Returns:
        A table like that of `paired_differences`, whose `mean` is the share of seeds. Several environments
        also get their average, as the env "all environments", wherever both agents have the metric in each.

    >>> regret = xr.DataArray([[10, 50, 90], [9, 49, 95]], {"agent": ["old", "new"], "seed": [0, 1, 2]})
    >>> probability_of_improvement(regret.to_dataset(name="regret"), "old")["mean"].round(2).tolist()
    [0.67]
    """

    def wins(values: xr.DataArray) -> xr.DataArray:
        if values.name in lower_is_better:
            values = -values
        elif values.name in ZERO_IS_BEST:
            values = -abs(values)
        return (1 + _minus(values, baseline).pipe(np.sign)) / 2

    table = _tabulate_each(_with_rivals(results, baseline), metrics, confidence, wins)
    if "env" in results.dims:
        overall = _tabulate(
            results, metrics, confidence, lambda values: wins(values).mean("env", skipna=False)
        )
        table = pd.concat([table, overall[overall["runs"] > 0].assign(env=ALL_ENVS)], ignore_index=True)
    # Resampling cannot see an outcome that never came up. This is the exact bound for winning every time.
    certain = ((1 - confidence) / 2) ** (1 / table["units"])
    low, high = table["ci_low"].clip(0, certain), table["ci_high"].clip(1 - certain, 1)
    return table.assign(baseline=baseline, ci_low=low, ci_high=high)[PAIRED_COLUMNS]


def aggregate(
    results: xr.Dataset, metric: str = "regret", baseline: str | None = None, confidence: float = 0.95
) -> pd.DataFrame:
    """The geometric mean over environments of each agent's mean, so that their units do not matter.

    An environment where some agent's mean is missing or not above 0 is left out, with a warning. The interval
    resamples seeds, in the linear approximation of the logarithm. It takes the environments as given.

    Args:
        results: Of a sweep over several environments.
        metric: A variable with one number for each run.
        baseline: An agent's label, to give each agent's ratio to it.
        confidence: The interval's level.

    Returns:
        A table like that of `summarize`, or with a baseline that of `paired_differences`.

    >>> regret = xr.DataArray([[1, 2], [100, 800]], {"env": ["a", "b"], "agent": ["old", "new"]})
    >>> aggregate(regret.to_dataset(name="regret"), baseline="old")["mean"].round(6).tolist()
    [4.0]
    """
    if "env" not in results.dims:
        raise InputError("aggregate needs the results of a sweep over several environments")
    results = results if "agent" in results.dims else results.expand_dims("agent")
    kept = comparable_envs(results, metric)
    if not kept:
        raise InputError(
            f"in no environment is every agent's {metric} above 0; try probability_of_improvement"
        )
    if left_out := [env for env in results["env"].values if env not in kept]:
        warnings.warn(f"left out {', '.join(left_out)}, where an agent has no {metric} above 0", stacklevel=2)

    def log_mean(values: xr.DataArray) -> xr.DataArray:
        """A score for each run, whose mean is the logarithm of the geometric mean."""
        values = values.where(values.notnull().all("env"))
        if baseline is not None:
            check_name("baseline", baseline, values["agent"].values.tolist())
            values = values.where(values.sel(agent=baseline, drop=True).notnull())
        mean = values.mean(RUN_AXES)
        scores = (values / mean - 1 + np.log(mean)).mean("env", skipna=False)
        return scores if baseline is None else _minus(scores, baseline)

    table = _tabulate(results.sel(env=kept), [metric], confidence, log_mean)
    table[["mean", "ci_low", "ci_high"]] = np.exp(table[["mean", "ci_low", "ci_high"]])
    name = f"{len(kept)} of {results.sizes['env']} environments" if left_out else ALL_ENVS
    return table.assign(env=name, baseline=baseline)[SUMMARY_COLUMNS if baseline is None else PAIRED_COLUMNS]


def comparable_envs(results: xr.Dataset, metric: str) -> list[str]:
    """Those where every agent's mean is positive and finite, as a geometric mean needs."""
    means = _one_per_run(results, metric).mean(RUN_AXES)
    return results["env"].values[((means > 0) & (means < np.inf)).all("agent")].tolist()


def _with_rivals(results: xr.Dataset, baseline: str) -> list[xr.Dataset]:
    """The environments in which the baseline and another agent both ran. If none, `_minus` says why."""
    parts = each_env(results)
    return [x for x in parts if x.sizes.get("agent", 1) > 1 and baseline in x["agent"].values] or parts


def _tabulate_each(parts: Sequence[xr.Dataset], *arguments: Any) -> pd.DataFrame:
    return pd.concat([_tabulate(part, *arguments) for part in parts], ignore_index=True)


def _tabulate(
    results: xr.Dataset,
    metrics: Sequence[str] | None,
    confidence: float,
    score: Callable[[xr.DataArray], xr.DataArray],
    trim: float = 0.0,
) -> pd.DataFrame:
    """The trimmed mean of each agent's `score` of each metric."""
    confidence = _check_confidence(confidence)
    results = results if "agent" in results.dims else results.expand_dims("agent")
    metrics, tables = main_metrics(results) if metrics is None else metrics, []
    if not len(metrics):
        raise InputError("name one or more metrics")
    for metric in [metrics] if isinstance(metrics, str) else metrics:
        scores = score(_one_per_run(results, metric))
        # Runs in one environment sample are not independent, so the samples are what is resampled.
        by_agent = scores.values if scores.sizes["env_sample"] > 1 else scores.values.swapaxes(1, 2)
        present = ~np.isnan(by_agent)
        intervals = [bootstrap_interval(values, confidence, trim) for values in by_agent]
        table = pd.DataFrame(intervals, columns=["mean", "ci_low", "ci_high"])
        counts = {"runs": present.sum((1, 2)), "units": present.any(2).sum(1)}
        tables.append(table.assign(agent=scores["agent"].values, metric=metric, **counts))
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    return table.assign(env=env_name(results))


def _one_per_run(results: xr.Dataset, metric: str) -> xr.DataArray:
    """A metric with the axes agent, env_sample and seed, after any `env`."""
    values = usable_runs(results, metric).astype(np.float64)
    if extra := set(values.dims) - {"env", "agent", *RUN_AXES}:
        raise InputError(f"{metric} is not one number per run; select a {' and a '.join(map(str, extra))}")
    missing = [axis for axis in RUN_AXES if axis not in values.dims]
    return values.expand_dims(missing).transpose(..., "agent", *RUN_AXES)


def _minus(values: xr.DataArray, baseline: str) -> xr.DataArray:
    check_name("baseline", baseline, values["agent"].values.tolist())
    if values.sizes["agent"] < 2:
        raise InputError(f"the results hold no other agent to compare with {baseline!r}")
    others, base = values.drop_sel(agent=baseline), values.sel(agent=baseline, drop=True)
    return (others - base).where(others != base, 0)  # equal infinities tie, as when neither solves a task


def _check_confidence(confidence: float) -> float:
    if not 0 < check_number("confidence", confidence) < 1:
        raise InputError(f"confidence must be between 0 and 1, such as 0.95, not {confidence}")
    return float(confidence)
