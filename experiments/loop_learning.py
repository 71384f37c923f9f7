"""Figures 3 and E3 of Antonov and Dayan (2024): four agents learning from one stream of experience."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from .common import Output, run_script
from .loop_readings import READINGS

RIVALS = ("bcql", "bql")  # the others are compared with each of these
FIGURES = {"figure-3": 0, "figure-e3": 8}  # the state that each shows, with action 0
# The paper does not say who acts. This policy enters either loop evenly, and mostly finishes the left one.
POLICY = np.array([[0.5, 0.5]] * 5 + [[0.9, 0.1]] * 4)


def bimodal_seeds(env: Any, count: int) -> list[int]:
    """Samples like the paper's: the left loop is best, and its two modes are both likely and stand apart."""
    samples: Any = ju.sample_env(env, np.arange(100 * count))
    distinct = (samples.probability[:, 8, 0] > 0.25) & (np.asarray(samples.reward_std[:, 8, 0]) < 2.5)
    return np.flatnonzero(distinct.all(-1) & (ju.solve(samples).policy[:, 0] == 0))[:count].tolist()


def measures(results: xr.Dataset) -> xr.Dataset:
    """One number for each run. Fluctuation is the typical change between records in the second half."""
    found = {}
    for state in FIGURES.values():
        pair = results.isel(state=state, action=0, drop=True)
        late = pair.isel(step=slice(pair.sizes["step"] // 2, None))
        for name in ("vpi", "q_std", "wasserstein"):
            found[f"final_{name}_s{state}"] = pair[name].isel(step=-1, drop=True)
        for name in ("q_mean", "wasserstein"):
            found[f"{name}_fluctuation_s{state}"] = (late[name].diff("step") ** 2).mean("step") ** 0.5
    return xr.Dataset(found)


def main(out: Path = Path("results/loop_learning"), seeds: int = 256, steps: int = 4000) -> None:
    """The figures show one clearly bimodal sample. The tables cover many such, and many of any kind."""
    output, summaries, differences, figures = Output(out), [], [], {}
    for reading in READINGS:
        agents, bimodal = reading.agents(), bimodal_seeds(reading.env, seeds)
        for name, ids in {
            reading.name: list(range(seeds)),
            f"{reading.name}, bimodal samples": bimodal,
        }.items():
            results = ju.same_stream(
                agents, reading.env, ids, steps, policy=POLICY, record_every=-(-steps // 20)
            )
            found = measures(results).assign_attrs(env=name)
            metrics = list(map(str, found))
            summaries.append(ju.summarize(found, metrics))
            differences += [ju.paired_differences(found, rival, metrics) for rival in RIVALS]
        one = ju.same_stream(agents, reading.env, bimodal[:1], steps, policy=POLICY, distributions=True)
        one = one.assign_attrs(env=f"{reading.name}, sample {bimodal[0]}")
        for name, state in FIGURES.items():
            figures[name + reading.suffix] = ju.plot_learning(one, state)
    output.table("differences", pd.concat(differences))
    output.write(summaries, figures)


if __name__ == "__main__":
    run_script(main)
