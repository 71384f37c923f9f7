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


def measure(command: list[str], scratch: Path) -> dict[str, float]:
    """One process, in which JAX has nothing compiled beforehand."""
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": tempfile.mkdtemp(dir=scratch),
        "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    started = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        assert child.stdout is not None
        printed, usage = child.stdout.read(), os.wait4(child.pid, 0)[2]
    if not (nll := re.search(r"Total NLL (\d+\.\d+)", printed)):
        raise OSError(f"{' '.join(command)} failed: {printed}")
    seconds = {"wall_s": time.perf_counter() - started, "cpu_s": usage.ru_utime + usage.ru_stime}
    return seconds | {"peak_mb": usage.ru_maxrss / 1e3, "nll": float(nll[1])}


def run_both(subjects: int, peer: Path | None, scratch: Path) -> list[dict]:
    log = str(scratch / f"{subjects}.csv")
    delta_log(subjects).to_csv(log, index=False)
    options = ["--bounds", "inverse_temperature=0,5", "--out", tempfile.mkdtemp(dir=scratch)]
    commands = {"ours": [sys.executable, "-m", "jaxrl_uncertainty", "estimate", log, *options]}
    if peer:
        commands["cpm-toolbox"] = [str(peer), "-P", str(Path(__file__).with_name("cpm_delta.py")), log]
    return [{"subjects": subjects, "tool": tool} | measure(x, scratch) for tool, x in commands.items()]


def main(
    subjects: list[int] | None = None,
    peer: Path | None = None,
    peer_subjects: int = 1000,
    out: Path = Path("results/speed"),
) -> None:
    """`peer` is a Python that has cpm-toolbox. It is spared logs of more than `peer_subjects`."""
    output, rows = Output(out), []
    with tempfile.TemporaryDirectory() as scratch:
        run_both(2, peer, Path(scratch))  # leaves Python's bytecode for both, as installing with pip does
        for count in subjects or [20, 1000]:
            rows += run_both(count, peer if count <= peer_subjects else None, Path(scratch))
    output.table("estimates", pd.DataFrame(rows).astype({"nll": str}))


if __name__ == "__main__":
    run_script(main)
