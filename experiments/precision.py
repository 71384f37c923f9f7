"""A long run in float32 against the same seed in float64."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core.labels import named_arrays

from .common import Output, run_script

AGENTS = ["bcql", "bql", "catql", "qql", "q", "eql"]


def make_task() -> ju.TabularMDP:
    """So few pairs that each of the better ones gathers millions of visits."""
    transitions = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0.05, 0.95]]])
    return ju.tabular_mdp(transitions, np.array([[0.2, 0.1], [0.3, 1.1]]), 0.9, reward_std=0.5, time_limit=10)


def main(
    out: Path = Path("results/precision"), steps: int = 20_000_000, agent: list[str] | None = None
) -> None:
    output, tables = Output(out), {}
    for name in agent or AGENTS:
        single, double = (_quantities(name, steps, x64) for x64 in (False, True))
        difference = (single - double) / double.abs()
        tables[name] = pd.DataFrame({"float64": double, "relative_difference": difference})
    output.table("differences", pd.concat(tables, names=["agent", "quantity"]).reset_index())


def _quantities(name: str, steps: int, x64: bool) -> pd.Series:
    """The total reward, the learnt value, and the sum of each array in the agent's state."""
    mdp = make_task()
    agent = ju.make_agent(name, mdp)
    with jax.enable_x64(x64):
        state, transitions = ju.rollout(agent, mdp, 0, steps)
        value = ju.TrainedAgent(agent, state).values(0).mean.max()
    arrays: dict[str, Any] = {"total_reward": transitions.reward, "value": value}
    arrays |= {label: array for label, _, array in named_arrays(state, "final")}
    return pd.Series({label: np.asarray(array).sum(dtype=np.float64) for label, array in arrays.items()})


if __name__ == "__main__":
    run_script(main)
