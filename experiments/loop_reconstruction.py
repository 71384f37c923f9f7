"""How far Antonov and Dayan's ranking depends on what we had to reconstruct."""

import itertools
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.envs.builtin.bimodal import LEFT_END, MAX_CENTRE, RIGHT_END, ModifiedLoop

from .common import Output, run_script
from .loop_meta_prior import ATOMS, moments
from .loop_readings import AGENTS

# The left loop's two modes are a * the right loop's mean + b * U[0, 10] + c.
MODES = {
    "mean -/+ 5": (1.0, 0.0, (-5.0, 5.0)),
    "each U[0, 10]": (0.0, 1.0, (0.0, 0.0)),
    "0 and 10": (0.0, 0.0, (0.0, 10.0)),
}
NOISE_POWERS = {"deviation": 1.0, "variance": 0.5}  # what is drawn from Gamma(3, 1)
ENDINGS = {"reset": True, "no reset": False}


class Reconstruction(ModifiedLoop):
    """Its numbers are arrays, so all the readings share their compiled programs."""

    modes: tuple[np.ndarray, ...]
    noise_power: np.ndarray

    def __init__(self, ending: str, modes: str, noise: str) -> None:
        super().__init__(terminal_reset=ENDINGS[ending])
        self.modes, self.noise_power = tuple(map(np.array, MODES[modes])), np.array(NOISE_POWERS[noise])

    def sample(self, key: PRNGKeyArray) -> ju.TabularMDP:
        mdp: Any = super().sample(key)
        follows, varies, offsets = self.modes
        drawn = jax.random.uniform(jax.random.fold_in(key, 1), (2,), maxval=MAX_CENTRE)
        modes = follows * mdp.reward_mean[RIGHT_END] + varies * drawn + offsets
        changed = (mdp.reward_mean.at[LEFT_END].set(modes), mdp.reward_std**self.noise_power)
        return eqx.tree_at(lambda mdp: (mdp.reward_mean, mdp.reward_std), mdp, changed)


def main(out: Path = Path("results/loop_reconstruction"), seeds: int = 1000, steps: int = 4000) -> None:
    """Every reading has Table D1's settings and the paper's prior, which is each pair's own."""
    output, summaries, differences = Output(out), [], []
    for reading in itertools.product(ENDINGS, MODES, NOISE_POWERS):
        env, name = Reconstruction(*reading), "; ".join(reading)
        left_loop = ju.return_distributions(ju.sample_env(env, np.arange(seeds)), ATOMS)[:, 0, 0]
        agents = {agent: ju.make_agent(agent, env, prior="meta") for agent in AGENTS}
        results = ju.sweep(agents, env, seeds, steps).assign_attrs(env=name)
        summaries += [moments({"prior at (s0, a0)": left_loop}, name), ju.summarize(results)]
        differences.append(ju.paired_differences(results, AGENTS[0]))
    output.table("differences", pd.concat(differences))
    output.write(summaries, {})


if __name__ == "__main__":
    run_script(main)
