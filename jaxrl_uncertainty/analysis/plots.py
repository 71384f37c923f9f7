"""Figures from a results Dataset."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core import InputError
from .statistics import aggregate, comparable_envs, each_env, env_name, mean_interval, usable_runs
from .style import agent_styles, label_axes

LABELS = {
    "cumulative_regret": "Cumulative regret",
    "reward_to_go": "Discounted reward-to-go",
    "optimal_episode_share": "Share of optimal episodes",
    "total_reward": "Total reward",
    "episode_return": "Return per episode",
    "greedy_return": "Return per greedy episode",
    "late_return": "Return per episode, last tenth",
    "q_mean": "Estimated Q",
    "q_variance": "Variance of the belief about Q",
    "vpi": "Value of perfect information",
    "bias": "Bias of Q",
    "abs_error": "Absolute error of Q",
    "greedy_abs_error": "Absolute error of max Q",
    "coverage": "Share of 90% intervals that hold Q*",
    "wasserstein": "Wasserstein distance",
}
MAX_DOTS = 200  # runs drawn one by one
MARKERS = "osD^vPX"  # to tell apart the points of agents that lie close together, or share a colour


def plot_report(results: xr.Dataset) -> Figure:
    """Regret, reward-to-go and optimal episodes, as means with 95% intervals, in a row for each `env`.

    Args:
        results: From `sweep` or `load_results`.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> results = ju.sweep(["q"], ju.make_env("chain"), seeds=4, steps=100)
    >>> figure = ju.plot_report(results)
    """
    return draw_each_env(_draw_report, results, (12, 3.8))


def plot_exploration(results: xr.Dataset) -> Figure:
    """Reward-to-go, optimal episodes, and each half's reward, as in Antonov and Dayan's Figure 2.

    Args:
        results: From `sweep` or `load_results`.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> results = ju.sweep(["q"], ju.make_env("chain"), seeds=4, steps=100)
    >>> figure = ju.plot_exploration(results)
    """
    return draw_each_env(_draw_exploration, results, (10, 7))


def plot_aggregate(results: xr.Dataset, metric: str = "regret") -> Figure:
    """Each agent's mean over the lowest one, in each environment and in geometric mean with a 95% interval.

    Args:
        results, metric: As for `aggregate`.

    Returns:
        The figure.

    >>> runs = {"env": ["a", "b"], "agent": ["old", "new"], "seed": [0, 1]}
    >>> regret = xr.DataArray(np.arange(1.0, 9).reshape(2, 2, 2), runs)
    >>> figure = plot_aggregate(regret.to_dataset(name="regret"))
    """
    overall, envs = aggregate(results, metric).set_index("agent"), comparable_envs(results, metric)
    means = mean_interval(usable_runs(results.sel(env=envs), metric))["mean"]
    ratios, unit = means / means.min("agent"), np.exp(np.log(means.min("agent")).mean().item())
    figure = Figure(figsize=(7.5, 1.8 + 0.35 * len(envs)), layout="constrained")
    axes, styles = figure.subplots(), agent_styles(overall.index)
    shifts = np.linspace(-0.25, 0.25, len(styles) + 2)[1:-1]
    for shift, (agent, style) in zip(shifts, styles.items(), strict=True):
        mean, low, high = overall.loc[agent, ["mean", "ci_low", "ci_high"]] / unit
        places = np.arange(len(envs) + 1) + shift
        axes.plot([*ratios.sel(agent=agent).values, mean], places, "o", color=style["color"], label=agent)
        axes.hlines(places[-1], low, high, style["color"])
    axes.axhline(len(envs) - 0.5, color="#BBBBBB", lw=0.8)
    axes.set_yticks(range(len(envs) + 1), [*envs, "Geometric mean"], parse_math=False)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(None, max(axes.get_xlim()[1], 2.1)), ylim=(len(envs) + 0.5, -0.5))
    label_axes(axes, f"Mean {metric}, as a multiple of the lowest in each environment")
    add_legend(figure, axes)
    return figure


def draw_each_env(
    draw: Callable[[Any, xr.Dataset], None], results: xr.Dataset, size: tuple[float, float]
) -> Figure:
    """`draw(figure, results)` for each environment, one below another, each of this size in inches."""
    parts = each_env(results)
    figure = Figure(figsize=(size[0], size[1] * len(parts)), layout="constrained")
    panels = figure.subfigures(len(parts), squeeze=False)[:, 0] if len(parts) > 1 else [figure]
    for panel, part in zip(panels, parts, strict=True):
        draw(panel, part)
    return figure


def _draw_report(figure: Figure, results: xr.Dataset) -> None:
    regret, to_go, share = figure.subplots(1, 3)
    solved = results["regret"].notnull().any()  # otherwise only returns can tell good from bad
    plot_curve(regret, results, "cumulative_regret" if solved else "episode_return")
    plot_curve(to_go, results, "reward_to_go")
    per_episode = "optimal_episode_share" if solved else "late_return"
    plot_bars(share, results, per_episode if results["episodes"].any() else "total_reward")
    add_legend(figure, regret)
    _add_title(figure, results)


def _draw_exploration(figure: Figure, results: xr.Dataset) -> None:
    (to_go, share), (halves, means) = figure.subplots(2, 2)
    plot_curve(to_go, results, "reward_to_go")
    plot_bars(share, results, "optimal_episode_share", dots=True)

    reward = usable_runs(results, "cumulative_reward")
    middle = reward.sel(step=reward["step"][-1] / 2, method="nearest")
    first, second = middle.drop_vars("step"), (reward.isel(step=-1, drop=True) - middle).drop_vars("step")
    styles = agent_styles(results["agent"].values)
    for (agent, style), marker in zip(styles.items(), itertools.cycle(MARKERS)):
        runs = [half.sel(agent=agent) for half in (first, second)]
        halves.scatter(*(x.values.ravel()[:MAX_DOTS] for x in runs), 9, style["color"], alpha=0.6, lw=0)
        x, y = map(mean_interval, runs)
        margins = [half["ci_high"] - half["mean"] for half in (y, x)]
        means.errorbar(x["mean"], y["mean"], *margins, fmt="none", color=style["color"])
        means.plot(x["mean"], y["mean"], marker=marker, label=agent, **style)
    centre = np.mean(halves.get_xlim())  # the axes stretch to hold this point, so it is not the origin
    halves.axline((centre, centre), slope=1, color="#BBBBBB", lw=0.8, zorder=0)
    early, late = (f"{word} step {int(middle['step']):,}" for word in ("up to", "after"))
    label_axes(halves, f"Reward {early}", f"Reward {late}")
    label_axes(means, f"Mean reward {early}", f"Mean reward {late}")
    for letter, axes in zip("ABCD", figure.axes, strict=True):
        axes.set_title(letter, loc="left", fontweight="bold")
    add_legend(figure, means)
    _add_title(figure, results)


def plot_curve(axes: Axes, results: xr.Dataset, metric: str) -> None:
    """Each agent's mean of a metric over `step`, with its 95% interval.

    Args:
        axes: Where to draw.
        results: Of one environment, from `sweep` or `same_stream`.
        metric: A variable over `agent`, `seed` and `step`, such as "cumulative_regret".

    >>> bias = xr.DataArray([[[3, 1], [5, 2]]], {"agent": ["q"], "seed": [0, 1], "step": [0, 100]})
    >>> plot_curve(Figure().subplots(), bias.to_dataset(name="bias"), "bias")
    """
    _check_one_env(results)
    for agent, style in agent_styles(results["agent"].values).items():
        curve = mean_interval(usable_runs(results.sel(agent=agent), metric))
        axes.plot(curve["step"], curve["mean"], label=agent, **style)
        axes.fill_between(
            curve["step"], curve["ci_low"], curve["ci_high"], color=style["color"], alpha=0.25, lw=0
        )
    label_axes(axes, "Step", LABELS.get(metric, metric))


def plot_bars(axes: Axes, results: xr.Dataset, metric: str, dots: bool = False) -> None:
    """Each agent's mean of a metric, with its 95% interval.

    Args:
        axes: Where to draw.
        results: Of one environment, from `sweep`.
        metric: A variable with one number for each run.
        dots: Also draw the first 200 runs, one by one.

    >>> regret = xr.DataArray([[10, 50, 90], [9, 49, 95]], {"agent": ["old", "new"], "seed": [0, 1, 2]})
    >>> plot_bars(Figure().subplots(), regret.to_dataset(name="regret"), "regret")
    """
    _check_one_env(results)
    runs = usable_runs(results, metric)
    bars, styles = mean_interval(runs), agent_styles(runs["agent"].values)
    for position, (agent, style) in enumerate(styles.items()):
        bar = bars.sel(agent=agent)
        axes.barh(position, bar["mean"], 0.6, xerr=bar["ci_high"] - bar["mean"], color=style["color"])
        if dots:
            values = runs.sel(agent=agent).values.ravel()[:MAX_DOTS]
            axes.scatter(
                values, position + np.linspace(-0.25, 0.25, len(values)), 5, "#333333", alpha=0.5, lw=0
            )
    axes.set_yticks(range(len(styles)), list(styles), parse_math=False)
    axes.set_ylim(len(styles) - 0.3, -0.7)
    label_axes(axes, LABELS.get(metric, metric))


def add_legend(figure: Figure, axes: Axes) -> None:
    """The lines of `axes`, named to the right of the figure, where they cover no data."""
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    legend = figure.legend(lines, [""] * len(lines), loc="outside right center", frameon=False)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def _check_one_env(results: xr.Dataset) -> None:
    if "env" in results.dims:
        raise InputError("a panel shows one environment; choose it with results.sel(env=...)")


def _add_title(figure: Figure, results: xr.Dataset) -> None:
    counts = mean_interval(usable_runs(results, "total_reward"))["runs"].values  # a merge makes them differ
    runs = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    title = f"{env_name(results)}: means of {runs} runs, with 95% intervals"
    figure.suptitle(title, parse_math=False)
