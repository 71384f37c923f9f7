"""Table D1 of Antonov and Dayan (2024): the four agents' parameters, tuned afresh."""

import json
from pathlib import Path

import pandas as pd

import jaxrl_uncertainty as ju

from .common import Output, run_script
from .loop_readings import AGENTS, READINGS

# Appendix D.1's ranges.
SPACES = {
    "bcql": {"num_atoms": ju.Range(10, 50), "prior_strength": ju.Range(1, 10, log=True)},
    "bql": {"prior_variance": ju.Range(0.1, 10)},
    "catql": {"num_atoms": ju.Range(10, 50), "learning_rate": ju.Range(0.01, 1, log=True)},
    "qql": {"num_quantiles": ju.Range(10, 50), "learning_rate": ju.Range(0.01, 1, log=True)},
}


def main(
    out: Path = Path("results/loop_tuning"),
    terminal_reset: bool = True,
    candidates: int = 100,
    seeds: int = 128,
    test_seeds: int = 1000,
    steps: int = 4000,
    method: str = "batched",
) -> None:
    """Maximise total reward, as the paper does. loop_exploration reads copies of the JSON written here."""
    output, reading = Output(out), READINGS[0 if terminal_reset else 1]
    tunings = {
        name: ju.tune(
            name,
            reading.env,
            SPACES[name],
            candidates=candidates,
            seeds=seeds,
            test_seeds=test_seeds,
            steps=steps,
            method=method,
        )
        for name in AGENTS
    }
    best = {name: tuning.best for name, tuning in tunings.items()}
    (out / f"tuned{reading.suffix}.json").write_text(json.dumps(best, indent=1) + "\n")
    rows = [(name, parameter, best[name][parameter]) for name in AGENTS for parameter in SPACES[name]]
    output.table("table-d1", pd.DataFrame(rows, columns=["agent", "parameter", "tuned"]))
    gains = [ju.paired_differences(tuning.results, name) for name, tuning in tunings.items()]
    output.table("differences", pd.concat(gains).assign(env=reading.name))
    output.write([ju.summarize(tuning.results).assign(env=reading.name) for tuning in tunings.values()], {})


if __name__ == "__main__":
    run_script(main)
