"""Figure 1 of Fox (2019): EQL against mis-scaled temperatures and Q-learning, on the binary grid."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.envs.builtin.overestimation import FOX_MAP, fox_grid

from .common import Output, run_script

ERRORS = ["abs_error", "bias", "greedy_abs_error", "greedy_bias"]
SCHEDULES: dict[str, dict[str, Any]] = {
    "eql": {"multiplier": 1.0},
    "eql-x2": {"multiplier": 2.0},
    "eql-x0.5": {"multiplier": 0.5},
    "q": {"backup": "max"},
}
MARKED = 0  # the top left cell; the paper's text does not say which one it marks


def paper_ensemble(env: Any, members: int, **schedule: Any) -> Any:
    """Independent estimates that start at the optimal values, plus noise of variance 1."""
    start = {"initial_value": ju.solve(env).q_values, "initial_std": 1.0}
    return ju.make_agent("eql", env, form="independent", num_members=members, **start, **schedule)


def iterate(
    agents: dict[str, Any], env: Any, runs: int, iterations: int, diagnostics: list[str]
) -> xr.Dataset:
    """Run ensembles of one size. An iteration is one uniformly drawn transition for each member."""
    members = next(iter(agents.values())).belief.num_members
    stride = members * -(-iterations // 100)
    options: dict[str, Any] = {"sampling": "uniform", "record_every": stride, "diagnostics": diagnostics}
    results = ju.sweep(agents, env, runs, members * iterations, progress=True, **options)
    return results.assign_coords(step=results["step"] // members)


def plot_values(axes: Axes, values: np.ndarray) -> None:
    is_open = np.array([list(row) for row in FOX_MAP.split()]) != "#"
    image = np.full(is_open.shape, np.nan)
    image[is_open] = values[: is_open.sum()]
    axes.figure.colorbar(axes.imshow(image, "Reds"), label="Optimal value", shrink=0.7)
    axes.plot(*np.argwhere(is_open)[MARKED][::-1], "o", color="#009E73")
    axes.set(facecolor="black", xticks=[], yticks=[])


def plot_bands(axes: Axes, centre: xr.DataArray, spread: xr.DataArray, label: str) -> None:
    for agent, style in ju.agent_styles(centre["agent"].values).items():
        line, margin = centre.sel(agent=agent), spread.sel(agent=agent)
        axes.plot(line["step"] / 1000, line, label=agent, **style)
        axes.fill_between(
            line["step"] / 1000, line - margin, line + margin, color=style["color"], alpha=0.12, lw=0
        )
    ju.label_axes(axes, "Iteration (thousands)", label)


def plot_figure_1(results: xr.Dataset, env: Any) -> Figure:
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    grid, errors, marked = figure.subplots(1, 3)
    solution, error = ju.solve(env), results["greedy_abs_error"]
    pair = results.isel(state=MARKED, action=solution.policy[MARKED])
    plot_values(grid, solution.values)
    plot_bands(errors, error.mean("seed"), error.std("seed"), "Absolute error of max Q")
    spread = ((pair["q_std"] ** 2).mean("seed") + pair["q_mean"].var("seed")) ** 0.5
    plot_bands(marked, pair["q_mean"].mean("seed") - solution.values[MARKED], spread, "Bias of Q")
    marked.axhline(0, color="black", lw=0.8)
    errors.set_ylim(bottom=0)
    errors.legend(frameon=False, loc="right", bbox_to_anchor=(1, 0.62))
    titles = ["a  The grid", "b  All states, ± s.d. over runs", "c  The marked cell, ± s.d. over estimates"]
    for axes, title in zip((grid, errors, marked), titles, strict=True):
        axes.set_title(title, loc="left")
    return figure


def main(
    out: Path = Path("results/unbiased_grid"), runs: int = 10, iterations: int = 200_000, members: int = 20
) -> None:
    """The tables hold the errors after the last iteration, and the marked cell's change since 5% of them."""
    output, env = Output(out), fox_grid(binary=True)
    agents = {label: paper_ensemble(env, members, **schedule) for label, schedule in SCHEDULES.items()}
    results = iterate(agents, env, runs, iterations, [*ERRORS, "q_mean", "q_std"]).assign_attrs(
        env="fox-grid"
    )
    last = results.isel(step=-1)
    output.table("differences", ju.paired_differences(last, "eql", ERRORS))
    marked = results["q_mean"].isel(state=MARKED, action=ju.solve(env).policy[MARKED])
    last["marked_bias_change"] = marked.isel(step=-1) - marked.isel(step=marked.sizes["step"] // 20)
    output.write(
        [ju.summarize(last, [*ERRORS, "marked_bias_change"])], {"figure-1": plot_figure_1(results, env)}
    )


if __name__ == "__main__":
    run_script(main)
