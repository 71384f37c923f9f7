"""The default BCQL with each of our additions taken out in turn, and its cost beside the published one's."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.beliefs.centred import CentredBelief, Level, Pairs, Pooled
from jaxrl_uncertainty.core.schedules import RescaledLinear

from .common import Output, run_script
from .random_mdps import FIRST_SEED, make_task, run_tasks, summarize, tasks

PARTS = ("level", "inherited variance", "prior on the noise", "shared error")
STATES = 12  # of the random MDPs used
WITH_RETURNS = ["default", "no level", "fixed atoms", "published"]


class Ablated(CentredBelief):
    """`has` says which of PARTS are left in. It holds arrays, so that the variants compile once."""

    has: dict[str, np.ndarray] = eqx.field(kw_only=True)

    def fit_level(self, level: Level, share: Array, complement: Array, error: Array, steps: Array) -> Level:
        fitted = super().fit_level(level, share, complement, error, steps)
        return jax.tree.map(lambda new, old: jnp.where(self.has["level"], new, old), fitted, level)

    def moments(
        self, row: Pairs, level: Level, pooled: Pooled, observation: Array
    ) -> tuple[Array, Array, Array]:
        row = row._replace(inherited_variance=self.has["inherited variance"] * row.inherited_variance)
        mean, own, shared = super().moments(row, level, pooled, observation)
        apart = self.has["shared error"] * shared
        return mean, own + (shared - apart), apart

    def prior_noise_variance(self, pooled: Pooled, visits: Array) -> Array:
        return self.has["prior on the noise"] * super().prior_noise_variance(pooled, visits)


def without(part: str, mdp: ju.TabularMDP, **settings: Any) -> Any:
    agent: Any = ju.make_agent("bcql", mdp, **settings)
    fields = {x.name: getattr(agent.belief.values, x.name) for x in dataclasses.fields(CentredBelief)}
    values = Ablated(**fields, has={name: np.array(name != part) for name in PARTS})
    return eqx.tree_at(lambda agent: agent.belief.values, agent, values)


def variants(mdp: ju.TabularMDP) -> dict[str, Any]:
    whole = without("", mdp)
    return {
        "default": whole,
        **{f"no {part}": without(part, mdp) for part in PARTS},
        "a plain mean of targets": eqx.tree_at(
            lambda x: x.belief.values.learning_rate, whole, RescaledLinear(0)
        ),
        "no optimism passed back": eqx.tree_at(lambda x: x.belief.values.prior.reach, whole, np.zeros(())),
        "a count for each atom": without("", mdp, prior_strength=whole.belief.prior.size),
        "unweighted VPI": without("", mdp, exploration="vpi"),
        "fixed atoms": ju.make_agent("bcql", mdp, support=mdp.spec.return_range()),
        "published": ju.make_agent("bcql", mdp, solver="published"),
    }


def hard_tasks(seeds: int, steps: int) -> pd.DataFrame:
    """Regret where a reward lies deep, and where it is rare. Random MDPs need neither kind of exploration."""
    rare = ju.TabularMDP(
        probability=[[[1 - chance, chance] for chance in (0.05, 0.1, 0.2)]],
        next_state=0,
        reward_mean=[0, 1],
        terminated=True,
        discount=0.9,
    )
    envs: dict[str, Any] = {"deep-sea": ju.make_env("deep-sea", size=10), "rare rewards": rare}
    agents = {
        label: {name: x for name, x in variants(env).items() if name != "fixed atoms"}
        for label, env in envs.items()
    }
    return ju.summarize(ju.sweep(agents, envs, seeds, steps), ["regret"])


def cost(num_atoms: int, solver: str | None, runs: int = 256, steps: int = 2000) -> float:
    """Nanoseconds of processor time for one step of one run, once compiled: the least of three tries."""
    mdp = make_task(FIRST_SEED, (STATES, 3), 0.9, episodic=False)
    agent, clock = ju.make_agent("bcql", mdp, num_atoms=num_atoms, solver=solver), [time.process_time()]
    for _ in range(4):
        ju.sweep(agent, mdp, runs, steps, record_every=steps)
        clock.append(time.process_time())
    return np.diff(clock)[1:].min() / (runs * steps) * 1e9


def main(
    out: Path = Path("results/bcql-ablation"),
    repeats: int = 1,
    seeds: int = 4,
    steps: int = 100_000,
    speed: bool = False,
    hard: bool = False,
) -> None:
    """With `speed`, time the default and the published algorithm instead. With `hard`, run `hard_tasks`."""
    output = Output(out)
    if speed:
        rows = [(atoms, cost(atoms, "published"), cost(atoms, None)) for atoms in (3, 12, 51)]
        output.table("speed", pd.DataFrame(rows, columns=["atoms", "published_ns", "default_ns"]))
        return
    if hard:
        output.table("hard", hard_tasks(seeds, steps))
        return
    chosen = (task for task in tasks(repeats, sparse=False) if task[0]["states"] == STATES)
    table = run_tasks(variants, chosen, seeds, steps, WITH_RETURNS)
    table.to_csv(out / "tasks.csv", index=False)
    output.table("summary", summarize(table, ["agent"]))


if __name__ == "__main__":
    run_script(main)
