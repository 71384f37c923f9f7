"""Figures of what beliefs learn, from a `same_stream` Dataset."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.errors import InputError, check_count
from .plots import add_legend, plot_curve
from .style import agent_styles, label_axes

TRUTH = "#444444"
MAX_BARS = 60


def plot_learning(results: xr.Dataset, state: int = 0, action: int = 0) -> Figure:
    """One pair's value, VPI, variance and distance to the truth over time, above its final distributions.

    Curves are means over the seeds, with 95% intervals. Distributions are the first seed's, and need
    `same_stream(..., distributions=True)`.

    Args:
        results: From `same_stream`.
        state, action: The pair to show.

    Returns:
        The figure.

    >>> import jaxrl_uncertainty as ju
    >>> env = ju.make_env("bimodal-chain")
    >>> results = ju.same_stream({"catql": ju.make_agent("catql", env)}, env, steps=60, distributions=True)
    >>> figure = ju.plot_learning(results, state=0, action=0)
    """
    if "true_q" not in results:
        raise InputError("plot_learning needs the results of same_stream")
    given = {"state": state, "action": action}
    pair = results.isel({axis: check_count(axis, x, 0, results.sizes[axis] - 1) for axis, x in given.items()})
    if np.isneginf(pair["true_q"]).all():
        raise InputError(f"action {action} of state {state} is unavailable or worth -inf; choose another")
    pair = pair.assign(q_variance=pair["q_std"] ** 2)
    metrics = [name for name in ("q_mean", "vpi", "q_variance", "wasserstein") if name in pair]
    has_returns = "return_probs" in pair

    figure = Figure(figsize=(12, 6 if has_returns else 3.4), layout="constrained")
    rows = figure.subfigures(1 + has_returns, 1, squeeze=False)[:, 0]
    curves = rows[0].subplots(1, len(metrics))
    for axes, metric in zip(curves, metrics, strict=True):
        plot_curve(axes, pair, metric)
    if pair["q_variance"].max() > 0:
        curves[metrics.index("q_variance")].set_yscale("log")
    curves[0].axhline(float(pair["true_q"].mean()), color=TRUTH, linestyle=":", label="true")
    add_legend(figure, curves[0])
    if has_returns:
        final = pair.isel(seed=0, step=-1).dropna("agent", how="all", subset=["return_probs"])
        panels = rows[1].subplots(1, final.sizes["agent"], sharex=True, sharey=True, squeeze=False)[0]
        styles = agent_styles(results["agent"].values)
        for axes, agent in zip(panels, final["agent"].values, strict=True):
            plot_returns(axes, final.sel(agent=agent), styles[agent]["color"])
            axes.set_title(f"{agent} after {int(final['step']):,} steps", parse_math=False, fontsize="medium")
    figure.suptitle(f"{results.attrs['env']}: state {state}, action {action}", parse_math=False)
    return figure


def plot_returns(axes: Axes, belief: xr.Dataset, colour: str) -> None:
    """The density of returns that one agent predicts for one seed, step and pair, under the true one.

    A Dirichlet belief also shows one standard deviation of each probability.

    Args:
        axes: Where to draw.
        belief: A selection from `same_stream(..., distributions=True)`.
        colour: Of the prediction, in any form that matplotlib takes.

    >>> import jaxrl_uncertainty as ju
    >>> env = ju.make_env("bimodal-chain")
    >>> results = ju.same_stream({"catql": ju.make_agent("catql", env)}, env, steps=60, distributions=True)
    >>> belief = results.sel(agent="catql", seed=0, step=60, state=0, action=0)
    >>> ju.plot_returns(Figure().subplots(), belief, "green")
    """
    points, probs = (belief[name].dropna("point").values for name in ("return_points", "return_probs"))
    atoms, truth = belief["true_return"].values, belief["true_probs"].values
    low, high = atoms[np.searchsorted(truth.cumsum(), [1e-3, 1 - 1e-3]).clip(max=len(atoms) - 1)]
    margin = max((high - low) / 5, atoms[1] - atoms[0])
    spacings = np.diff(points)
    if len(points) > 1 and spacings[0] > 0 and np.allclose(spacings, spacings[0], rtol=1e-2):
        concentration = float(belief["concentration"].sum()) if "concentration" in belief else 0
        errors = np.sqrt(probs * (1 - probs) / (concentration + 1)) / spacings[0] if concentration else None
        axes.bar(points, probs / spacings[0], 0.9 * spacings[0], yerr=errors, color=colour)
    else:
        edges = np.linspace(low - margin, high + margin, min(len(points) + 1, MAX_BARS))
        order = points.argsort()
        cumulative = np.interp(edges, points[order], probs[order].cumsum() - probs[order] / 2, 0, 1)
        axes.stairs(np.diff(cumulative) / np.diff(edges), edges, fill=True, color=colour)
    axes.plot(atoms, truth / (atoms[1] - atoms[0]), color=TRUTH, linestyle=":")
    axes.set_xlim(low - margin, high + margin)
    label_axes(axes, "Return", "Density")
