"""Fox's open question: what it costs to estimate beta, in one backup and in learning on the grid."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.plots import add_legend

from .common import Output, run_script
from .unbiased_grid import ERRORS, iterate, paper_ensemble

GAPS = np.linspace(0, 4, 17)  # between two actions' values, in standard deviations of its estimate
DRAWS = 2000  # for each seed


class OracleEnsemble(ju.EnsembleBelief):
    """Its beta uses the true gap between the actions. The variance is still the members'."""

    def evidence(
        self, members: Float[Array, "action member"], successor: Array, updates: Array
    ) -> ju.Evidence:
        optimal = jnp.asarray(self.initial_value)[successor]  # paper_ensemble starts at the optimal values
        return super().evidence(members, successor, updates)._replace(mean=optimal)


def one_backup(sizes: list[int], seeds: int) -> xr.Dataset:
    """The bias of one Gaussian estimate's backup, with the true beta or one from a sample that holds it."""

    def biases(key: PRNGKeyArray, gap: Float[ArrayLike, ""]) -> dict[str, Array]:
        mean, std = jnp.array([gap, 0.0]), jnp.full(2, 0.5**0.5)
        members = mean[:, None] + std[:, None] * jax.random.normal(key, (2, max(sizes)))
        own = members[:, 0]
        sources = {"true beta": ju.Evidence(mean, std), "own gap, true variance": ju.Evidence(own, std)}
        sources |= {f"{size} members": ju.Evidence.of_ensemble(members[:, :size]) for size in sizes}
        values = {label: ju.Softmax().value(own, evidence) for label, evidence in sources.items()}
        # Less the better action's own estimate, which has the right mean and most of the noise.
        return {label: value - own[0] for label, value in (values | {"hard max": own.max()}).items()}

    @jax.jit
    def mean_biases(seed: int) -> dict[str, Array]:
        draw = jax.vmap(jax.vmap(biases, (0, None)), (None, 0))
        return jax.tree.map(lambda x: x.mean(1), draw(jax.random.split(jax.random.key(seed), DRAWS), GAPS))

    batches = [mean_biases(seed) for seed in range(seeds)]
    bias = [[batch[label] for batch in batches] for label in batches[0]]
    coords = {"agent": list(batches[0]), "seed": range(seeds), "step": GAPS}
    return xr.Dataset({"bias": xr.DataArray(np.array(bias), coords)}, attrs={"env": "one backup"})


def on_the_grid(sizes: list[int], runs: int, iterations: int) -> xr.Dataset:
    env, results = ju.make_env("fox-grid", binary=True), []
    for size in sizes:
        agent = paper_ensemble(env, size)
        oracle = ju.BeliefAgent(OracleEnsemble(**vars(agent.belief)), agent.exploration)
        agents = {f"{size} members": agent, f"{size} members, true gap": oracle}
        results.append(iterate(agents, env, runs, iterations, ERRORS)[[*ERRORS, "finite"]])
    return xr.concat(results, "agent")


def plot_costs(single: xr.Dataset, grid: xr.Dataset, sizes: list[int]) -> Figure:
    figure = Figure(figsize=(12.5, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    ju.plot_curve(left, single, "bias")
    ju.label_axes(left, "True gap (s.d. of its estimate)", "Bias of one backup (s.d.)")
    colours = ju.agent_styles(single["agent"].values)
    for size in sizes:
        for suffix, dashes in [("", "-"), (", true gap", "--")]:
            bias = grid["bias"].sel(agent=f"{size} members{suffix}")
            style: dict[str, Any] = colours[f"{size} members"] | {"linestyle": dashes}
            right.plot(bias["step"] / 1000, bias.mean("seed"), label=bias["agent"].item(), **style)
    ju.label_axes(right, "Iteration (thousands)", "Bias of Q on fox-grid")
    left.legend(frameon=False)
    add_legend(figure, right)
    return figure


def main(
    out: Path = Path("results/estimated_beta"),
    runs: int = 16,
    iterations: int = 200_000,
    members: list[int] | None = None,
) -> None:
    """Repeat --members for each ensemble size to try. By default they are 2, 5 and 20."""
    output, sizes = Output(out), sorted(set(members or [2, 5, 20]))
    grid, single = on_the_grid(sizes, runs, iterations), one_backup(sizes, runs)
    gaps = xr.Dataset({f"bias_at_gap_{gap}": single["bias"].sel(step=gap, drop=True) for gap in (0, 1, 2)})
    summaries = [ju.summarize(gaps.assign_attrs(single.attrs), list(map(str, gaps)))]
    summaries.append(ju.summarize(grid.isel(step=-1), ERRORS))
    output.write(summaries, {"estimated-beta": plot_costs(single, grid, sizes)})


if __name__ == "__main__":
    run_script(main)
