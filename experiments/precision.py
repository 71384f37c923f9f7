"""A long run in float32 against the same seed in float64."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
import xarray as xr

import jaxrl_uncertainty as ju

from .common import Output, run_script

AGENTS = ["bcql", "bql", "catql", "qql", "q", "eql"]


class Unpadded(ju.BeliefAgent):
    """One long run is several times faster alone than padded to a full vector register."""

    small_steps = False


def make_task() -> ju.TabularMDP:
    """So few pairs that each of the better ones gathers millions of visits."""
    transitions = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0.05, 0.95]]])
    return ju.tabular_mdp(transitions, np.array([[0.2, 0.1], [0.3, 1.1]]), 0.9, reward_std=0.5, time_limit=10)


def main(
    out: Path = Path("results/precision"),
    steps: int = 20_000_000,
    seeds: int = 1,
    agent: list[str] | None = None,
) -> None:
    output, mdp, summaries, rows = Output(out), make_task(), [], []
    for name in agent or AGENTS:
        runs, made = [], ju.make_agent(name, mdp)
        learner = Unpadded(made.belief, made.exploration) if isinstance(made, ju.BeliefAgent) else made
        for double in (False, True):
            with jax.enable_x64(double):
                runs.append(ju.sweep(learner, mdp, seeds, steps, diagnostics=["q_mean"], final_state=True))
            summaries.append(ju.summarize(runs[-1].assign_coords(agent=[f"{name} float{32 << double}"])))
        single, exact = map(_quantities, runs)
        for quantity in exact:
            difference, size = single[quantity] - exact[quantity], np.abs(exact[quantity].mean())
            rows.append(
                {
                    "agent": name,
                    "quantity": quantity,
                    "float64": exact[quantity].mean(),
                    "relative_difference": difference.mean() / size,
                    "standard_error": pd.Series(difference).sem() / size,
                }
            )
    output.write(summaries, {})
    output.table("differences", pd.DataFrame(rows))


def _quantities(results: xr.Dataset) -> dict[str, np.ndarray]:
    """For each seed: the totals, the learnt value, and the sum of each array in the agent's state."""
    results = results.isel(step=-1).assign(value=results["q_mean"].isel(step=-1).max("action"))
    names = ["total_reward", "regret", "episodes", "value", *(x for x in map(str, results) if "final_" in x)]
    return {x: results[x].values.reshape(results.sizes["seed"], -1).sum(1, np.float64) for x in names}


if __name__ == "__main__":
    run_script(main)
