"""Compare VPI on the epistemic spread with VPI on the aleatoric spread, where rewards are noisy."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
import xarray as xr

import jaxrl_uncertainty as ju

from ..common import Output, run_script
from . import held_out, write_panels

BANDIT = "noisy-bandit"
ENVS = [BANDIT, "modified-loop"]
WEIGHTS = [1, 3]  # the first is Dearden's rule


class AleatoricVPI(ju.VPI):
    """Mistakes the spread of returns for uncertainty about their mean."""

    def values(self, belief: Any, state: Any, observation: Any) -> ju.ActionValues:
        return ju.Gaussian(
            belief.predict(state, observation).mean, belief.spread(state, observation).aleatoric
        )


def noisy_bandit() -> ju.TabularMDP:
    """One arm pays 1 for sure. Three pay less on average, with standard deviation 4."""
    return ju.TabularMDP(
        probability=np.ones((1, 4, 1)),
        next_state=0,
        reward_mean=np.array([[1.0], [0.0], [0.0], [0.0]]),
        reward_std=np.array([[0.0], [4.0], [4.0], [4.0]]),
        terminated=True,
        discount=0.0,
        name=BANDIT,
    )


def measure(name: str, seeds: int, steps: int) -> xr.Dataset:
    env = noisy_bandit() if name == BANDIT else ju.make_env(name)
    agents = {
        f"{kind}, weight {weight}": ju.make_agent(
            "boot-dqn", env, head="quantile", novelty=0, exploration=rule(weight)
        )
        for kind, rule in [("epistemic", ju.VPI), ("aleatoric", AleatoricVPI)]
        for weight in WEIGHTS
    }
    return ju.sweep(agents, env, held_out(seeds), steps, progress=True)


def main(
    env: Annotated[list[str] | None, typer.Option(help="Repeat it for several environments.")] = None,
    seeds: int = 10,
    steps: int = 4000,
    out: Path = Path("results/networks/noise"),
) -> None:
    """Every agent is the same ensemble of quantile networks. Only the spread that VPI reads differs."""
    output = Output(out)
    sweeps = [measure(name, seeds, steps) for name in env or ENVS]
    pairs = [
        r.sel(agent=[f"epistemic, weight {w}", f"aleatoric, weight {w}"]) for r in sweeps for w in WEIGHTS
    ]
    output.table(
        "differences", pd.concat(ju.paired_differences(p, p["agent"][0].item(), ["regret"]) for p in pairs)
    )
    write_panels(output, sweeps, ["regret"], "cumulative_regret")


if __name__ == "__main__":
    run_script(main)
