"""Figure 1 of Antonov and Dayan (2024): the meta-prior over optimal returns on the modified loop."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju

from .common import Output, run_script

ATOMS = np.linspace(-5, 15, 50)


def moments(views: dict[str, np.ndarray], env: str) -> pd.DataFrame:
    """The mean and variance of each mixture of return distributions, given as [sample, atom]."""
    stacked = xr.DataArray(list(views.values()), {"agent": list(views)}, ("agent", "seed", "atom"))
    mean = (stacked * ATOMS).sum("atom")
    variance = (stacked * (xr.DataArray(ATOMS, dims="atom") - mean.mean("seed")) ** 2).sum("atom")
    found = xr.Dataset({"return_mean": mean, "return_variance": variance}, attrs={"env": env})
    return ju.summarize(found, list(map(str, found)))


def main(out: Path = Path("results/loop_meta_prior"), samples: int = 1000) -> None:
    """The means over samples of the return distributions at the start, and of all pairs' together."""
    output, env = Output(out), ju.make_env("modified-loop")
    probs = ju.return_distributions(ju.sample_env(env, np.arange(samples)), ATOMS)
    views = {
        "left loop (s0, a0)": probs[:, 0, 0],
        "right loop (s0, a1)": probs[:, 0, 1],
        "pooled": probs.mean((1, 2)),
    }

    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (name, view) in zip(figure.subplots(1, 3, sharey=True), views.items(), strict=True):
        margin = 1.96 * view.std(0) / np.sqrt(samples)
        axes.bar(
            ATOMS,
            view.mean(0),
            0.9 * (ATOMS[1] - ATOMS[0]),
            yerr=margin,
            color="#999999",
            error_kw={"lw": 0.8},
        )
        axes.set_title(name)
        ju.label_axes(axes, "Return", "Probability")
    figure.suptitle(f"The meta-prior over {samples:,} samples, with 95% intervals; the ends hold the tails")
    output.write([moments(views, env.name)], {"figure-1": figure})


if __name__ == "__main__":
    run_script(main)
