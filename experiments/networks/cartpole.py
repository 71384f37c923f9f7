"""Train each network agent on gymnax's CartPole-v1, with its default settings."""

from pathlib import Path

from matplotlib.figure import Figure

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.analysis.plots import add_legend

from ..common import Output, run_script
from . import held_out

AGENTS = ["dqn", "c51", "qr-dqn", "boot-dqn", "deep-eql"]


def main(seeds: int = 10, steps: int = 50_000, out: Path = Path("results/networks/cartpole")) -> None:
    """`late_return` is the return per training episode, exploration included, in the last tenth."""
    output, env = Output(out), ju.from_gymnax("CartPole-v1")
    agents = {name: ju.make_agent(name, env) for name in AGENTS}
    results = ju.sweep(agents, env, held_out(seeds), steps, record_every=1000, progress=True)
    figure = Figure(figsize=(10.5, 3.4), layout="constrained")
    curves, bars = figure.subplots(1, 2)
    ju.plot_curve(curves, results, "episode_return")
    ju.plot_bars(bars, results, "late_return", dots=True)
    add_legend(figure, curves)
    output.write([ju.summarize(results, ["late_return"])], {"cartpole": figure})


if __name__ == "__main__":
    run_script(main)
