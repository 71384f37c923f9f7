"""Figures from a results Dataset."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .statistics import mean_interval, usable_runs
from .style import agent_styles

LABELS = {
    "cumulative_regret": "Cumulative regret",
    "reward_to_go": "Discounted reward-to-go",
    "optimal_episode_share": "Share of optimal episodes",
    "total_reward": "Total reward",
    "episode_return": "Return per episode",
    "late_return": "Return per episode, last tenth",
}


def plot_report(results: xr.Dataset) -> Figure:
    """Regret, reward-to-go and optimal episodes, as means with 95% intervals."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    regret, to_go, share = figure.subplots(1, 3)
    solved = results["regret"].notnull().any()  # otherwise only returns can tell good from bad
    plot_curve(regret, results, "cumulative_regret" if solved else "episode_return")
    plot_curve(to_go, results, "reward_to_go")
    per_episode = "optimal_episode_share" if solved else "late_return"
    plot_bars(share, results, per_episode if results["episodes"].any() else "total_reward")
    for text in regret.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    title = f"{results.attrs['env']}: means of {results['regret'][0].size:,} runs, with 95% intervals"
    figure.suptitle(title, parse_math=False)
    return figure


def plot_curve(axes: Axes, results: xr.Dataset, metric: str) -> None:
    for agent, style in agent_styles(results["agent"].values).items():
        curve = mean_interval(usable_runs(results.sel(agent=agent), metric))
        axes.plot(curve["step"], curve["mean"], label=agent, **style)
        axes.fill_between(
            curve["step"], curve["ci_low"], curve["ci_high"], color=style["color"], alpha=0.25, lw=0
        )
    axes.set(xlabel="Step", ylabel=LABELS.get(metric, metric))
    axes.spines[["top", "right"]].set_visible(False)


def plot_bars(axes: Axes, results: xr.Dataset, metric: str) -> None:
    bars = mean_interval(usable_runs(results, metric))
    positions = range(bars.sizes["agent"])
    colours = [style["color"] for style in agent_styles(bars["agent"].values).values()]
    axes.barh(positions, bars["mean"], xerr=bars["ci_high"] - bars["mean"], color=colours, height=0.6)
    axes.set_yticks(positions, bars["agent"].values, parse_math=False)
    axes.set(xlabel=LABELS.get(metric, metric), ylim=(len(positions), -1))
    axes.spines[["top", "right"]].set_visible(False)
