"""Experiments with the network agents."""

import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, plot_panels


def held_out(seeds: int, first: int = 100) -> range:
    """Seeds below `first` are for tuning."""
    return range(first, first + seeds)


def write_panels(output: Output, sweeps: list[xr.Dataset], metrics: list[str], curve: str) -> None:
    """Summarise `metrics` at the end of each sweep, and plot `curve` in a panel for each."""
    tables = [ju.summarize(results.isel(step=-1), metrics) for results in sweeps]
    output.write(tables, {curve: plot_panels(sweeps, curve)})
