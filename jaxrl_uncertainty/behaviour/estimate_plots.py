"""The figures of estimates, comparisons and recoveries."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.style import SPARE_COLOURS, label_axes
from .comparison import Comparison
from .estimates import Estimate

BLUE, ORANGE = SPARE_COLOURS[:2]
PANEL_INCHES = 3.2


def plot_estimate(found: Estimate) -> Figure:
    """Each parameter's estimates in rising order, with their 95% intervals and the group's.

    Args:
        found: From `estimate`.

    Returns:
        The figure, with a panel for each parameter.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> found = ju.estimate(log, "delta", learning_rate=0.5)
    >>> figure = ju.plot_estimate(found)
    """
    figure, panels = _panels(len(found.parameters))
    for axes, group in zip(panels, found.group.itertuples(), strict=False):
        name = group.parameter
        table = found.subjects.sort_values(name)
        _draw_intervals(
            axes, np.arange(len(table)) + 1, *(table[name + end] for end in ("", "_low", "_high"))
        )
        axes.axhline(group.mean, color=ORANGE)
        axes.axhspan(group.low, group.high, color=ORANGE, alpha=0.2, linewidth=0)
        axes.locator_params(axis="x", integer=True, nbins=5)
        label_axes(axes, "Subjects, in order", name)
    figure.suptitle(
        f"{found.likelihood.subject.model.label}: subjects and the group mean",
        parse_math=False,
        fontsize="medium",
        wrap=True,
    )
    return figure


def plot_comparison(comparison: Comparison) -> Figure:
    """Each model's BIC and held-out NLL above the best one's, and its share of the subjects.

    Args:
        comparison: From `compare`.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> models = {f"rate {x}": ju.estimate(log, "delta", learning_rate=x) for x in (0.1, 0.5)}
    >>> figure = ju.plot_comparison(ju.compare(models, folds=0))
    """
    table = comparison.models
    costs = {"bic": "BIC above the best", "held_out_nll": "Held-out NLL above the best"}
    bars = {title: table[name] - table[name].min() for name, title in costs.items() if name in table}
    bars["Share of subjects\n(exceedance probability)"] = table["frequency"]
    figure = Figure(figsize=(PANEL_INCHES * len(bars) + 1, 1.2 + 0.4 * len(table)), layout="constrained")
    panels = figure.subplots(1, len(bars), sharey=True)
    for axes, (title, lengths) in zip(panels, bars.items(), strict=True):
        drawn = axes.barh(-table.index, lengths.where(np.isfinite(lengths), 0), color=BLUE)
        labels = (
            table["exceedance"].map("({:.2f})".format)
            if axes is panels[-1]
            else lengths.map("{:,.0f}".format)
        )
        axes.bar_label(drawn, labels, padding=3)
        axes.margins(x=0.25)
        axes.locator_params(axis="x", nbins=3)
        label_axes(axes, title)
    panels[0].set_yticks(-table.index, table["model"].astype(str), parse_math=False)
    return figure


def plot_recovery(recovered: pd.DataFrame) -> Figure:
    """Estimates against the truth, from `Estimate.recover`.

    Args:
        recovered: From `Estimate.recover` or `Estimate.against`.

    Returns:
        The figure, with a panel for each parameter.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> found = ju.estimate(log, "delta", learning_rate=0.5)
    >>> figure = ju.plot_recovery(found.recover(seed=0))
    """
    figure, panels = _panels(recovered["parameter"].nunique())
    for axes, (name, table) in zip(panels, recovered.groupby("parameter", sort=False), strict=False):
        _draw_intervals(axes, table["true"], table["estimate"], table["low"], table["high"])
        axes.axline((table["true"].median(),) * 2, slope=1, color=ORANGE)
        varies = table[["true", "estimate"]].nunique().min() > 1
        correlation = f"r = {table['true'].corr(table['estimate']):.2f}; " if varies else ""
        axes.set_title(f"{correlation}intervals cover {table['covers'].mean():.0%}", fontsize="medium")
        label_axes(axes, f"True {name}", "Estimate")
    return figure


def plot_model_recovery(shares: pd.DataFrame) -> Figure:
    """The confusion matrix from `recover_models`.

    Args:
        shares: A row for each simulated model, and a column for each best one.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> shares = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], ["delta", "kalman"], ["delta", "kalman"])
    >>> figure = ju.plot_model_recovery(shares)
    """
    figure = Figure(figsize=(2 + 0.8 * len(shares), 1.6 + 0.7 * len(shares)), layout="constrained")
    axes, labels = figure.add_subplot(), [str(label) for label in shares.index]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        axes.text(
            column, row, f"{share:.0%}", ha="center", va="center", color="white" if share > 0.6 else "black"
        )
    axes.set_xticks(range(len(labels)), labels, parse_math=False, rotation=30, ha="right")
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="Lowest BIC", ylabel="Simulated")
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = min(max(count, 1), 3)
    rows = max(math.ceil(count / columns), 1)
    figure = Figure(figsize=(PANEL_INCHES * columns + 0.6, PANEL_INCHES * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _draw_intervals(
    axes: Axes, x: pd.Series | np.ndarray, y: pd.Series, low: pd.Series, high: pd.Series
) -> None:
    """The axes fit the estimates, so that one vast interval does not flatten the rest."""
    reach = np.ptp(y) / 4 + np.median(np.minimum(high - low, np.abs(y).max() + 1)) / 2
    bottom, top = max(y.min() - reach, low.min()), min(y.max() + reach, high.max())
    axes.vlines(x, low.clip(bottom, top), high.clip(bottom, top), color=BLUE, alpha=min(0.35, 30 / len(y)))
    axes.plot(x, y, "o", color=BLUE, markersize=3)
