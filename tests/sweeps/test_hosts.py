"""Two processes on loopback, with cluster detection off."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.sweeps import workers
from tests.sweeps.learner import Learner, sweep

SCRIPT = """
import json, sys
import numpy as np
import jaxrl_uncertainty as ju
from jaxrl_uncertainty.sweeps import hosts, jobs
from tests.sweeps.learner import Learner, sweep

coordinator, host = sys.argv[1], int(sys.argv[2])
ju.setup()
hosts.join(coordinator, 2, host)

def allgather(array):  # through files, since JAX's own would listen on the machine's network address
    with hosts.together():
        np.save(f"sent-{host}.npy", array)
    with hosts.together():
        return np.stack([np.load(f"sent-{sender}.npy") for sender in range(2)])

hosts.multihost_utils.process_allgather = allgather
run_tasks, steps, outcomes = jobs.run_tasks, [], {}
jobs.run_tasks = lambda *given: run_tasks(*given[:-1], steps.append)
cases = {
    "memory": {},
    "mismatch": {"seeds": 25 + host},
    "resumed": {"out": "stopped"},
    "refused": {"out": "stopped", "seeds": 3},
    "finished": {"out": "stopped"},
    "odd": {"seeds": 5, "agents": Learner()},
    "apart": {"out": "apart", "seeds": 25 + host},
}
for name, arguments in cases.items():
    steps.clear()
    try:
        sweep(**arguments).to_netcdf(f"{name}-{host}.nc")
        outcomes[name] = sum(steps)
    except ju.InputError as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
"""


@pytest.fixture
def two_hosts(python, monkeypatch):
    """Run Python twice at once. `arguments` is a function of the coordinator and the host's number."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"

    def run(arguments):
        with ThreadPoolExecutor(2) as pool:
            done = list(pool.map(lambda host: python(*arguments(coordinator, host)), range(2)))
        assert [process.returncode for process in done] == [0, 0], [process.stderr for process in done]
        return [process.stdout for process in done]

    return run


def test_two_hosts_halve_the_work_and_give_the_result_of_one(two_hosts, tmp_path, monkeypatch):
    def save_checkpoints_only(folder, runs, checkpoint):
        if checkpoint.progress is None:
            raise OSError
        save_tile(folder, runs, checkpoint)

    alone, save_tile = sweep(), workers.save_tile
    with monkeypatch.context() as patch, pytest.raises(OSError):  # leaves one tile at step 80 of 90
        patch.setattr(os, "sched_getaffinity", lambda _: [0], raising=False)
        patch.setattr("jaxrl_uncertainty.sweeps.workers.CHECKPOINT_SECONDS", 0)
        patch.setattr(workers, "save_tile", save_checkpoints_only)
        sweep(tmp_path / "stopped")

    for host, printed in enumerate(two_hosts(lambda *place: ["-c", SCRIPT, *place])):
        outcomes = json.loads(printed)
        assert [outcomes[name] for name in ("memory", "resumed", "finished")] == [25 * 90, 25 * 10, 0]
        assert f"different sweep (seeds is {26 - host}" in outcomes["mismatch"]
        assert ["different experiment", "no such sweep"][host] in outcomes["refused"]
        assert ["another host stopped", "no such sweep"][host] in outcomes["apart"]
        xr.testing.assert_equal(
            xr.load_dataset(tmp_path / f"odd-{host}.nc"), sweep(seeds=5, agents=Learner())
        )
        for name in ("memory", "resumed", "finished"):
            xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{name}-{host}.nc"), alone)
    xr.testing.assert_equal(ju.load_results(tmp_path / "stopped"), alone)


@pytest.mark.slow
def test_the_command_runs_on_two_hosts(two_hosts, command, tmp_path):
    learner = "tests.sweeps.learner"
    run = f"run --env {learner}:ENV --agent {learner}:recipe --seeds 50 --steps 90".split()
    assert command(*run, "--out", "one").returncode == 0
    program = ["-m", "jaxrl_uncertainty", *run, "--hosts", 2]
    printed = two_hosts(lambda coordinator, host: [*program, "--coordinator", coordinator, "--host", host])
    assert "Wrote results" in printed[0] and not printed[1]
    xr.testing.assert_identical(
        ju.load_results(tmp_path / "results/run-1"), ju.load_results(tmp_path / "one")
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--hosts 2", "together"),
        ("--coordinator 127.0.0.1 --hosts 2 --host 0", "ADDRESS:PORT"),
        ("--coordinator 127.0.0.1:1 --hosts 2 --host 2", "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused_before_connecting(command, monkeypatch, arguments, message):
    monkeypatch.delattr("jax.distributed.initialize")
    result = command("run", *arguments.split())
    assert result.returncode == 2 and message in result.stderr
