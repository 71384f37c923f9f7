"""Every figure of Antonov and Dayan (2024), each experiment in a folder of its own."""

from pathlib import Path

import pandas as pd

from . import chain_evaluation, gaussian_approximation, loop_exploration, loop_learning, loop_meta_prior
from .common import Output, run_script

EXPERIMENTS = (loop_meta_prior, loop_exploration, loop_learning, gaussian_approximation, chain_evaluation)


def main(out: Path = Path("results/antonov_dayan")) -> None:
    """experiments.loop_tuning and experiments.loop_reconstruction are separate commands."""
    output, summaries = Output(out), []
    for experiment in EXPERIMENTS:
        folder = out / experiment.__name__.rpartition(".")[2]
        experiment.main(folder)
        summaries.append(pd.read_csv(folder / "summary.csv"))
    output.write(summaries, {})


if __name__ == "__main__":
    run_script(main)
