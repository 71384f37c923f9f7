"""The leaderboard's figures."""

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import jaxrl_uncertainty as ju


def plot_ratios(table: pd.DataFrame, baseline: str) -> Figure:
    """A table from `relative_regret`: each ratio, and their geometric mean with its interval."""
    figure = Figure(figsize=(12, 2 + 0.32 * len(table)), layout="constrained")
    cells, means = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    ratios = table.drop(columns=["mean", "ci_low", "ci_high"])
    cells.imshow(ratios.clip(0.02, 50), cmap="RdBu_r", norm=LogNorm(0.02, 50), aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"
        cells.text(
            column, row, text, ha="center", va="center", color="black" if 0.1 < ratio < 10 else "white"
        )
    cells.set_xticks(range(ratios.shape[1]), ratios.columns, rotation=30, ha="right")
    cells.set_yticks(range(len(table)), table.index)
    cells.set_title(f"Mean regret, relative to {baseline}")

    means.hlines(range(len(table)), table["ci_low"], table["ci_high"], color="black")
    means.plot(table["mean"], range(len(table)), "o", color="black", markersize=4)
    means.axvline(1, color="grey", linewidth=0.8)
    means.set_xscale("log")
    means.set_xlim(left=min(0.45, means.get_xlim()[0]))  # so that at least two ticks show
    means.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    means.xaxis.set_major_formatter("{x:g}")
    means.xaxis.set_minor_formatter(NullFormatter())
    ju.label_axes(means, "Geometric mean, with 95% interval")
    return figure


def plot_deep_sea(runs: pd.DataFrame) -> Figure:
    """A table from `dive`. Crosses are runs that did not meet bsuite's rule in the episodes given."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for agent, style in ju.agent_styles(runs["agent"].unique()).items():
        own = runs[runs["agent"] == agent]
        axes.plot(own.groupby("size")["regret"].mean(), marker=".", label=agent, **style)
        unsolved = own[np.isinf(own["solved_at"])]
        axes.scatter(unsolved["size"], unsolved["regret"], marker="x", color=style["color"])
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    ju.label_axes(axes, "Size of deep-sea (a cross is an unsolved run)", "Regret")
    return figure
