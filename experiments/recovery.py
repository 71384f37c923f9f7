"""Recover the parameters of simulated subjects: `python -m experiments.recovery`."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxrl_uncertainty as ju

from .common import Output, choose, run_script

ARM_STD, NOISE_STD, TRIALS = 2.0, 1.0, 20
SUPPORT = (-10, 10)
# For each agent: the ranges that subjects are drawn from, and the settings that they share.
MODELS: dict[str, tuple[dict[str, tuple[float, float]], dict[str, Any]]] = {
    "delta": ({"learning_rate": (0.1, 0.9), "inverse_temperature": (0.3, 2)}, {}),
    "kalman": (
        {"noise_variance": (0.5, 6), "thompson_weight": (0.5, 1.5), "bonus_weight": (0, 1)},
        {"prior_mean": 0, "prior_variance": 4, "exploration": "hybrid"},
    ),
    "bql": (
        {"prior_variance": (10, 30), "inverse_temperature": (0.3, 2), "stickiness": (-1, 1)},
        {"support": SUPPORT},
    ),
    "bcql": (
        {"prior_strength": (1.5, 8), "inverse_temperature": (0.5, 2), "vpi_weight": (0, 2)},
        {"support": SUPPORT, "reward_range": (-16, 16), "num_atoms": 5, "exploration": "vpi"},
    ),
}


def two_arms(key: jax.Array) -> ju.TabularMDP:
    """A Gaussian bandit with arms of its own."""
    means = ARM_STD * jax.random.normal(key, (1, 2, 1))
    return ju.TabularMDP(
        probability=jnp.ones((1, 2, 1)),
        next_state=0,
        reward_mean=means,
        reward_std=NOISE_STD,
        terminated=True,
        discount=0.95,
    )


def recover(name: str, subjects: int, blocks: int, seed: int = 0, hierarchical: bool = False) -> pd.DataFrame:
    """Subjects act in the environment, and are estimated from their log alone."""
    (ranges, settings), random = MODELS[name], np.random.default_rng(seed)
    true = pd.DataFrame({parameter: random.uniform(*ends, subjects) for parameter, ends in ranges.items()})
    log = ju.simulate(ju.MDPPrior(two_arms), name, true, trials=TRIALS, blocks=blocks, seed=seed, **settings)
    bounds = {"prior_variance": (1, 33)} if name == "bql" else None  # the prior's whole variance is 34.7
    found = ju.estimate(
        log,
        name,
        columns={"reset": "block"},
        free=list(ranges),
        bounds=bounds,
        hierarchical=hierarchical,
        **settings,
    )
    return found.against(true)


def main(
    agent: list[str] | None = None,
    subjects: int = 100,
    blocks: int = 30,
    hierarchical: bool = False,
    out: Path = Path("results/recovery"),
) -> None:
    output, rows = Output(out), []
    for name in choose("agent", agent, MODELS):
        table = recover(name, subjects, blocks, hierarchical=hierarchical)
        ju.save_figure(ju.plot_recovery(table), out / name)
        for parameter, own in table.groupby("parameter", sort=False):
            rows.append(
                (name, parameter, own["true"].corr(own["estimate"], method="spearman"), own["covers"].mean())
            )
    output.table(
        "recovery", pd.DataFrame(rows, columns=["agent", "parameter", "rank_correlation", "coverage"])
    )


if __name__ == "__main__":
    run_script(main)
