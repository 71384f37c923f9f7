"""Whole commands in new processes: with an empty compilation cache, then with a full one."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .timing import seconds

LOG_ROWS = 100_000


def rows(agents: Sequence[str]) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = np.random.default_rng(0).integers(10, size=(LOG_ROWS, 4))
        pd.DataFrame(columns, columns=["state", "action", "reward", "next_state"]).to_csv(
            folder / "log.csv", index=False
        )
        commands = [
            "--help",
            *(f"run --agent {agent} --seeds 40" for agent in agents),
            "run",
            "report results/run-1",
        ]
        commands += ["tune --agent bcql", "fit log.csv --agent bcql"]
        yield _time("import and load sweep", ["-c", "from jaxrl_uncertainty import sweep"], folder)
        for command in commands:
            yield _time(command, ["-m", "jaxrl_uncertainty", *command.split()], folder)


def _time(name: str, arguments: list[str], folder: Path) -> dict[str, Any]:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": tempfile.mkdtemp(dir=folder)}

    def run() -> None:
        if "report" not in arguments:  # a command would load its finished results, and not run again
            shutil.rmtree(folder / "results", ignore_errors=True)
        subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True
        )

    return {"command": name, "cold_s": round(seconds(run), 2), "warm_s": round(seconds(run), 2)}
