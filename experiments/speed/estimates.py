"""Time a cold `estimate` beside cpm-toolbox: `python -m experiments.speed.estimates --peer PYTHON`."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from ..common import Output, run_script

TRIALS, WIN_CHANCES = 100, np.array([0.7, 0.3])


def delta_log(subjects: int) -> pd.DataFrame:
    """Delta-rule learners on two arms that pay 1 or -1, simulated without the library."""
    random, everyone = np.random.default_rng(0), np.arange(subjects)
    rate, inverse_temperature = random.uniform(0.1, 0.7, subjects), random.uniform(0.5, 3, subjects)
    values, rows = np.zeros((subjects, 2)), []
    for _ in range(TRIALS):
        action = (
            random.random(subjects) < expit(inverse_temperature * (values[:, 1] - values[:, 0]))
        ).astype(int)
        reward = np.where(random.random(subjects) < WIN_CHANCES[action], 1, -1)
        values[everyone, action] += rate * (reward - values[everyone, action])
        rows.append(pd.DataFrame({"subject": everyone, "action": action, "reward": reward}))
    return pd.concat(rows).sort_values("subject", kind="stable")


def measure(command: list[str], cache: Path) -> dict[str, float]:
    """One process, with nothing compiled beforehand."""
    environment, started = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}, time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        assert child.stdout is not None
        printed, usage = child.stdout.read(), os.wait4(child.pid, 0)[2]
    if not (nll := re.search(r"Total NLL (\d+\.\d+)", printed)):
        raise OSError(f"{' '.join(command)} failed: {printed}")
    seconds = {"wall_s": time.perf_counter() - started, "cpu_s": usage.ru_utime + usage.ru_stime}
    return seconds | {"peak_mb": usage.ru_maxrss / 1e3, "nll": float(nll[1])}


def main(
    subjects: list[int] | None = None, peer: Path | None = None, out: Path = Path("results/speed")
) -> None:
    """`peer` is a Python that has cpm-toolbox."""
    output, rows = Output(out), []
    for count in subjects or [20, 1000]:
        with tempfile.TemporaryDirectory() as folder:
            delta_log(count).to_csv(log := f"{folder}/log.csv", index=False)
            options = ["--bounds", "inverse_temperature=0,5", "--out", f"{folder}/out"]
            commands = {"ours": [sys.executable, "-m", "jaxrl_uncertainty", "estimate", log, *options]}
            if peer:
                commands["cpm-toolbox"] = [
                    str(peer),
                    "-P",
                    str(Path(__file__).with_name("cpm_delta.py")),
                    log,
                ]
            for tool, command in commands.items():
                rows.append({"subjects": count, "tool": tool} | measure(command, Path(folder, "cache")))
    output.table("estimates", pd.DataFrame(rows).astype({"nll": str}))


if __name__ == "__main__":
    run_script(main)
