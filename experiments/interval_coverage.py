"""How often a 95% interval from a few runs holds the value over very many, when bad runs are rare."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import trim_mean

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.statistics import mean_interval

from .common import Output, run_script

SIZES = (5, 10, 40)


def coverage(population: np.ndarray, size: int, samples: int) -> dict[str, float]:
    """For each kind of interval, the share of samples in which it holds the population's value."""
    drawn = np.random.default_rng(size).choice(population, (samples, size))
    runs = xr.DataArray(drawn, {"agent": np.arange(samples).astype(str), "seed": range(size)})
    results = runs.to_dataset(name="regret")
    intervals = {
        "mean": (ju.summarize(results, ["regret"]), population.mean()),
        "student": (mean_interval(runs).to_dataframe(), population.mean()),
        "iqm": (ju.summarize(results, ["regret"], statistic="iqm"), trim_mean(population, 0.25)),
    }
    return {
        kind: ((table["ci_low"] <= truth) & (truth <= table["ci_high"])).mean()
        for kind, (table, truth) in intervals.items()
    }


def main(out: Path = Path("results/interval_coverage"), runs: int = 20_000, samples: int = 1000) -> None:
    """The population is BCQL's regret on the modified loop."""
    output = Output(out)
    results = ju.sweep(["bcql"], ju.make_env("modified-loop"), runs, 4000, progress=True)
    regret = results["regret"].values.ravel()
    output.write([pd.DataFrame({"runs": size, **coverage(regret, size, samples)} for size in SIZES)], {})


if __name__ == "__main__":
    run_script(main)
