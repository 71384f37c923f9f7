"""Whether an agent's uncertainty about its values is honest."""

import xarray as xr
from matplotlib.figure import Figure

from ..core import InputError
from ..core.value_errors import COVERAGE_LEVEL
from .plots import add_legend, draw_each_env, plot_curve
from .statistics import env_name, mean_interval, usable_runs
from .style import agent_styles, label_axes

HONEST = {"color": "#999999", "lw": 0.8, "zorder": 0}


def plot_calibration(results: xr.Dataset) -> Figure:
    """How often each agent's intervals hold the optimal values, as means with 95% intervals.

    The left panel has intervals of every confidence, after the last step. An honest agent lies on the
    diagonal, and one that is too sure of itself below it. The right follows the 90% intervals over the run.

    Args:
        results: Of a `sweep` with `diagnostics=["coverage"]`.

    Returns:
        The figure, without the agents that report no `q_std`.

    >>> import jaxrl_uncertainty as ju
    >>> results = ju.sweep(["bql"], ju.make_env("chain"), seeds=4, steps=100, diagnostics=["coverage"])
    >>> figure = ju.plot_calibration(results)
    """
    if "calibration" not in results or "step" not in results.dims:
        raise InputError('the results have no coverage over steps; sweep with diagnostics=["coverage"]')
    results = results if "agent" in results.dims else results.expand_dims("agent")
    is_known = results["coverage"].notnull().any(set(results["coverage"].dims) - {"agent"})
    if not is_known.any():
        raise InputError(
            "coverage needs an environment that can be solved exactly, and an agent with a q_std"
        )
    return draw_each_env(_draw, results.sel(agent=is_known), (9.5, 3.9))


def _draw(figure: Figure, results: xr.Dataset) -> None:
    levels, steps = figure.subplots(1, 2, sharey=True)
    last = mean_interval(usable_runs(results.isel(step=-1), "calibration"))
    for agent, style in agent_styles(results["agent"].values).items():
        curve, confidence = last.sel(agent=agent), last["confidence"]
        levels.plot(confidence, curve["mean"], marker=".", **style)
        levels.fill_between(
            confidence, curve["ci_low"], curve["ci_high"], color=style["color"], alpha=0.25, lw=0
        )
    levels.axline((0, 0), slope=1, **HONEST)
    levels.set(xlim=(0, 1.02), ylim=(0, 1.02), title=f"After {int(results['step'][-1]):,} steps")
    label_axes(levels, "Confidence of the interval", "Share of intervals that hold Q*")
    plot_curve(steps, results, "coverage")
    steps.axhline(COVERAGE_LEVEL, **HONEST)
    steps.set(ylabel="", title=f"{COVERAGE_LEVEL:.0%} intervals")
    add_legend(figure, steps)
    figure.suptitle(env_name(results), parse_math=False)
