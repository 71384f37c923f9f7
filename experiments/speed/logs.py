"""Time the `fit` command on large logs: `python -m experiments.speed.logs [NAME...]`."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .timing import seconds

ROWS = 1_000_000
# Subjects, states and actions. Where there are several subjects, the k-th has a share 1/k of the rows.
SHAPES = {"one": (1, 10_000, 4), "many": (5000, 20, 4), "wide": (100, 20, 8)}


def random_log(subjects: int, states: int, actions: int) -> pd.DataFrame:
    random, shares = np.random.default_rng(0), 1 / np.arange(1, subjects + 1)
    state, action = random.integers(states, size=ROWS), random.integers(actions, size=ROWS)
    columns = {
        "subject": random.choice(subjects, ROWS, p=shares / shares.sum()),
        "state": state,
        "action": action,
        "reward": random.normal(action).round(6),
        "next_state": (state + action + random.integers(5, size=ROWS)) % states,
        "terminated": random.random(ROWS) < 0.05,
    }
    return pd.DataFrame(columns)


def main(names: list[str]) -> None:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            random_log(*SHAPES[name]).to_csv(Path(folder, "log.csv"), index=False)
            command = [sys.executable, "-m", "jaxrl_uncertainty", "fit", f"{folder}/log.csv", "--out", folder]
            took = seconds(functools.partial(subprocess.run, command, check=True, capture_output=True))
            print(f"{name} {SHAPES[name]}: {took:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
