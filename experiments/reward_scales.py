"""Each tabular agent, with default settings, on one MDP whose rewards are scaled or shifted."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from .common import Output, run_script, tabular_agents

CHANGES = {"as is": (1, 0), "x 1e-3": (1e-3, 0), "x 1e4": (1e4, 0), "- 100": (1, -100), "+ 1e4": (1, 1e4)}
METRICS = ["regret", "greedy_bias"]


def make_task(scale: float, offset: float) -> ju.TabularMDP:
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.full(4, 0.5), (4, 2)), rng.uniform(-1, 1, (4, 2))
    return ju.tabular_mdp(transitions, scale * rewards + offset, 0.9, reward_std=0.3 * scale)


def main(
    out: Path = Path("results/reward-scales"),
    seeds: int = 16,
    steps: int = 10_000,
    agent: list[str] | None = None,
) -> None:
    output, summaries, differences = Output(out), [], []
    for name in agent or tabular_agents():
        runs = []
        for change, (scale, offset) in CHANGES.items():
            mdp = make_task(scale, offset)
            agents = {f"{name} {change}": ju.make_agent(name, mdp)}
            results = ju.sweep(agents, mdp, seeds, steps, record_every=steps, diagnostics=["greedy_bias"])
            runs.append(results.assign({x: results[x] / scale for x in METRICS}).isel(step=-1))
        together = xr.concat(runs, "agent", data_vars="all", coords="minimal", compat="override")
        summaries.append(ju.summarize(together, METRICS))
        differences.append(ju.paired_differences(together, f"{name} as is", METRICS))
    output.write(summaries, {})
    output.table("differences", pd.concat(differences))


if __name__ == "__main__":
    run_script(main)
