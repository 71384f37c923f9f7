import errno
import os
import shutil
import signal
import threading

import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.sweeps import workers
from tests.sweeps.learner import sweep

RUNS, STEPS = 50, 90


@pytest.fixture(scope="module")
def unbroken():
    return sweep()


@pytest.fixture
def cores(monkeypatch):
    return lambda count: monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(count), raising=False)


@pytest.fixture
def steps_taken(monkeypatch):
    """A list of the steps that sweeps take, over all their runs."""
    taken, run_tasks = [], workers.run_tasks
    monkeypatch.setattr(
        "jaxrl_uncertainty.sweeps.jobs.run_tasks", lambda *given: run_tasks(*given[:-1], taken.append)
    )
    return taken


def stopped_copies(folder, monkeypatch):
    """Sweep, keeping the folder as a kill would leave it before and after each file lands."""
    copies, lock, replace = [], threading.Lock(), os.replace

    def copy():
        copies.append(folder.with_name(f"{folder.name}-{len(copies)}"))
        shutil.copytree(folder, copies[-1])

    def replace_and_copy(draft, path):
        with lock:
            copy()
            replace(draft, path)
            copy()

    with monkeypatch.context() as patch:
        patch.setattr(workers, "CHECKPOINT_SECONDS", 0)
        patch.setattr(os, "replace", replace_and_copy)
        sweep(folder)
    return copies


@pytest.mark.parametrize(("before", "after"), [(1, 4), (4, 1)])
def test_a_sweep_resumes_from_any_moment_on_other_cores(
    tmp_path, monkeypatch, cores, steps_taken, unbroken, before, after
):
    cores(before)
    copies = stopped_copies(tmp_path / "out", monkeypatch)
    cores(after)
    work = []
    for folder in copies:
        steps_taken.clear()
        xr.testing.assert_equal(sweep(folder), unbroken)
        xr.testing.assert_equal(ju.load_results(folder), unbroken)
        assert {path.name for path in folder.iterdir()} <= {
            "results.nc",
            "experiment.json",
            ".experiment.lock",
        }
        work.append(sum(steps_taken))
    assert work == sorted(work, reverse=True) and (work[0], work[-1]) == (RUNS * STEPS, 0)
    assert len(set(work)) == 3 * before + 1  # every checkpoint of every tile spared work


def test_a_resumed_sweep_can_stop_again(tmp_path, monkeypatch, cores, unbroken):
    cores(1)
    stopped = stopped_copies(tmp_path / "out", monkeypatch)[3]
    cores(4)
    copies = stopped_copies(stopped, monkeypatch)
    cores(2)
    for folder in copies[1::4]:
        xr.testing.assert_equal(sweep(folder), unbroken)


def test_a_killed_process_leaves_a_folder_that_resumes(python, tmp_path, steps_taken, unbroken):
    script = """if True:
        import os, signal, jaxrl_uncertainty as ju
        from jaxrl_uncertainty.sweeps import workers
        from tests.sweeps.learner import sweep
        ju.setup()
        workers.CHECKPOINT_SECONDS = 0
        save = workers.save_tile
        workers.save_tile = lambda *given: (save(*given), os.kill(os.getpid(), signal.SIGKILL))
        sweep("out")
    """
    assert python("-c", script).returncode == -signal.SIGKILL
    with pytest.raises(ju.InputError, match="unfinished"):
        ju.load_results(tmp_path / "out")
    xr.testing.assert_equal(sweep(tmp_path / "out"), unbroken)
    assert 0 < sum(steps_taken) < RUNS * STEPS


def test_ctrl_c_saves_the_tiles_in_hand(tmp_path, monkeypatch, cores):
    taken, run_tasks, steps = [], workers.run_tasks, 40_000

    def count_and_interrupt(count):
        taken.append(count)
        if len(taken) == 3:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(
        "jaxrl_uncertainty.sweeps.jobs.run_tasks", lambda *given: run_tasks(*given[:-1], count_and_interrupt)
    )
    cores(1)
    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path, steps=steps, record_every=400)
    resumed = sweep(tmp_path, steps=steps, record_every=400)
    assert sum(taken) == RUNS * steps
    xr.testing.assert_equal(resumed, sweep(steps=steps, record_every=400))


@pytest.mark.parametrize("largest_file", [100, 3000, 15_000], ids=["record", "tile", "results"])
def test_a_full_disk_stops_a_sweep_and_spoils_nothing(tmp_path, cores, unbroken, largest_file):
    resource = pytest.importorskip("resource")
    cores(4)
    sweep()  # compile while the cache can be written
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        with pytest.raises(OSError) as error:
            sweep(tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno == errno.EFBIG and not (tmp_path / "out/results.nc").exists()
    assert error.value.filename.endswith({100: ".json", 3000: ".npz", 15_000: ".nc"}[largest_file])
    xr.testing.assert_equal(sweep(tmp_path / "out"), unbroken)
