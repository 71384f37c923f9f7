"""The figure of a fit."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..analysis.style import SPARE_COLOURS
from .fitted import Fit
from .visits import DRAWN_ACTIONS, DRAWN_STATES

BINS = 300
TAIL = 0.002  # of each distribution, left out on each side, since a Student-t's reaches very far
LONGEST_LABEL = 30
NOT_KEYS = ["state", "action", "return", "probability"]  # the other columns name a subject and a block


def plot_fit(fit: Fit) -> Figure:
    """A panel for each of the most visited states, with each action's distribution of returns.

    Subjects and blocks count equally. A belief that holds no such distribution shows its values instead.

    Args:
        fit: From `fit`.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> log = pd.DataFrame({"action": ["left", "right"] * 100, "reward": [1, 3] * 100})
    >>> figure = ju.plot_fit(ju.fit(log))
    """
    values, returns = (
        None if x is None else x.assign(state=x.get("state", "")) for x in (fit.values, fit.returns)
    )
    table = _most_visited(values) if returns is None else returns
    states, actions = table["state"].unique(), list(table["action"].unique())
    colours = dict(zip(actions, SPARE_COLOURS, strict=False))
    columns = min(len(states), 3)
    rows = math.ceil(len(states) / columns)
    figure = Figure(figsize=(3.4 * columns + 2.4, 2.4 * rows + 0.6), layout="constrained")
    for number, (state, panel) in enumerate(table.groupby("state", sort=False), 1):
        axes = figure.add_subplot(rows, columns, number)
        (_draw_values if fit.returns is None else _draw_returns)(axes, panel, colours)
        axes.set_title(
            f"State {_short(state)}" * ("state" in fit.values), parse_math=False, fontsize="medium"
        )
        axes.locator_params(nbins=4)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], color=colour) for colour in colours.values()]
    legend = figure.legend(handles, list(map(_short, colours)), title="Action", loc="outside right center")
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(_title(fit, table))
    return figure


def _draw_returns(axes: Axes, panel: pd.DataFrame, colours: dict[Any, str]) -> None:
    curves: dict[Any, list[tuple[np.ndarray, np.ndarray]]] = {}
    for (action, *_), points in panel.groupby(["action", *panel.columns.drop(NOT_KEYS)], sort=False):
        curves.setdefault(action, []).append(_cumulative(points.sort_values("return")))
    ends = [np.interp([TAIL, 1 - TAIL], below, x) for subjects in curves.values() for x, below in subjects]
    edges = np.histogram_bin_edges(ends, BINS)
    for action, subjects in curves.items():
        below = np.mean([np.interp(edges, *curve) for curve in subjects], 0)
        density = np.diff(below) / np.diff(edges)
        axes.stairs(density, edges, color=colours[action])
        axes.stairs(density, edges, color=colours[action], fill=True, alpha=0.08)
    axes.set(xlabel="Return", ylabel="Density")


def _cumulative(points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the distribution function, with each point's mass spread half way to its neighbours."""
    where = np.pad(points["return"].to_numpy(), 1, "reflect", reflect_type="odd")
    return (where[:-1] + where[1:]) / 2, np.pad(points["probability"].cumsum(), (1, 0))


def _draw_values(axes: Axes, panel: pd.DataFrame, colours: dict[Any, str]) -> None:
    for height, (action, own) in enumerate(panel.groupby("action", sort=False)):
        spread = math.sqrt((own["std"].fillna(0) ** 2).mean() + own["mean"].var(ddof=0))
        axes.errorbar(own["mean"].mean(), -height, xerr=spread, fmt="o", color=colours[action])
    axes.set(xlabel="Value, with its standard deviation", yticks=[])
    axes.margins(0.2)


def _most_visited(values: pd.DataFrame) -> pd.DataFrame:
    values = values[values["visits"] > 0]
    for column, most in (("state", DRAWN_STATES), ("action", DRAWN_ACTIONS)):
        values = values[
            values[column].isin(values.groupby(column, sort=False)["visits"].sum().nlargest(most).index)
        ]
    return values


def _title(fit: Fit, drawn: pd.DataFrame) -> str:
    title = "Action values" if fit.returns is None else "Distributions of returns"
    counts = {key: (drawn[key].nunique(), fit.values[key].nunique()) for key in fit.values.columns[:-4]}
    if counts.get("subject", (1, 1))[0] > 1:
        title += ", pooled over subjects"
    parts = [f"{shown:,} of {every:,} {key}s" for key, (shown, every) in counts.items() if shown < every]
    return f"{title}\n(the most frequent {', '.join(parts)})" if parts else title


def _short(label: Any) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
