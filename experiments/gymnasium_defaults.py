"""How soon each tabular agent, with default settings, finds a near-optimal policy on Gymnasium's tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

import jaxrl_uncertainty as ju

from .common import Output, run_script, tabular_agents

DISCOUNT = 0.9
# The steps allowed, and the value of a policy that never finishes but avoids every penalty.
TASKS = {"FrozenLake-v1": (500_000, 0.0), "CliffWalking-v1": (250_000, -10.0), "Taxi-v4": (1_000_000, -10.0)}
NEAR_OPTIMAL = 0.95  # of the way from that value to the optimal one
POINTS = 50
PLANNER_SHARE = 20  # planners need fewer steps, and each costs more


def main(
    out: Path = Path("results/gymnasium-defaults"),
    seeds: int = 8,
    agent: list[str] | None = None,
    share_of_steps: float = 1.0,
) -> None:
    output, summaries, rows = Output(out), [], []
    for task, (allowed, idle_value) in TASKS.items():
        mdp = ju.make_env(f"gym:{task}", discount=DISCOUNT)
        assert isinstance(mdp, ju.TabularMDP)
        optimal = mdp.start @ ju.solve(mdp).values
        for name in agent or tabular_agents():
            learner = ju.make_agent(name, mdp)
            stride = max(
                1, int(allowed * share_of_steps / POINTS / (1 if learner.small_steps else PLANNER_SHARE))
            )
            results = ju.sweep(
                {name: learner}, mdp, seeds, stride * POINTS, record_every=stride, diagnostics=["q_mean"]
            )
            q_values = results["q_mean"].values[0]
            score = (greedy_value(mdp, q_values) - idle_value) / (optimal - idle_value)
            results["greedy_score"] = xr.DataArray(score[None, :, -1], dims=("agent", "seed"))
            summaries.append(ju.summarize(results, ["greedy_score", "regret"]))
            first = np.where(score >= NEAR_OPTIMAL, results["step"].values, np.inf).min(-1)
            rows.append(
                {
                    "env": task,
                    "agent": name,
                    "median_steps": np.quantile(first, 0.5, method="higher"),
                    "reached": np.isfinite(first).sum(),
                    "near_at_end": (score[:, -1] >= NEAR_OPTIMAL).sum(),
                    "runs": seeds,
                    "steps": stride * POINTS,
                    "learnt_value": np.mean(q_values[:, -1].max(-1) @ mdp.start),
                    "optimal_value": optimal,
                }
            )
    output.write(summaries, {})
    output.table("steps", pd.DataFrame(rows))


def greedy_value(
    mdp: ju.TabularMDP, q_values: Float[np.ndarray, "*batch state action"]
) -> Float[np.ndarray, "*batch"]:
    """What an episode is worth under each table's greedy policy, with ties broken at random."""
    best = q_values == q_values.max(-1, keepdims=True)
    policies = (best / best.sum(-1, keepdims=True)).reshape(-1, *mdp.spaces)
    return np.reshape([ju.solve(mdp, policy=x).values @ mdp.start for x in policies], best.shape[:-2])


if __name__ == "__main__":
    run_script(main)
