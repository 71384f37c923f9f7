"""Files that a full disk cut short or a bad one changed, and folders that cannot be written."""

import contextlib
import importlib
import os
import shutil
import tempfile
from pathlib import Path

import equinox as eqx
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.storage.checksums import ENDING_BYTES
from tests.storage.test_resuming import stopped_copies
from tests.sweeps.learner import sweep

FORMAT_1_AGENT = Path(__file__).with_name("format-1-agents") / "q.npz"
NOBODY = 65534


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1 << position % 8]) + content[position + 1 :]


def damaged(content, flips):
    yield from (b"", content[: len(content) // 2], bytes(len(content)))
    yield from (
        flipped(content, x) for x in np.linspace(0, len(content) - ENDING_BYTES - 1, flips, dtype=int)
    )


def test_a_damaged_tile_or_checkpoint_is_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: [0], raising=False)
    unbroken, copies = sweep(), stopped_copies(tmp_path / "out", monkeypatch)
    for stopped in (copies[3], copies[-3]):  # with a checkpoint, and with a finished tile
        (tile,) = stopped.glob("results.partial/*.npz")
        for number, content in enumerate(damaged(tile.read_bytes(), 2)):
            tile.write_bytes(content)
            xr.testing.assert_equal(sweep(shutil.copytree(stopped, f"{stopped}-{number}")), unbroken)


@pytest.mark.parametrize(
    "content", [b"", b'{"files": ["res', b'{"files": [1], "configuration": {}}', b"\xff"]
)
def test_a_damaged_record_is_named_and_nothing_is_lost(tmp_path, content):
    (tmp_path / "experiment.json").write_bytes(content)
    with pytest.raises(ju.InputError, match=r"experiment\.json .* is damaged"):
        sweep(tmp_path)
    assert (tmp_path / "experiment.json").read_bytes() == content


def test_any_flipped_bit_in_the_results_is_refused(tmp_path):
    results, file = sweep(tmp_path), tmp_path / "results.nc"
    whole = file.read_bytes()
    labels_and_attributes = (flipped(whole, whole.index(text)) for text in (b"slow", b"precision"))
    for content in (*damaged(whole, 200), *labels_and_attributes):
        file.write_bytes(content)
        with pytest.raises(ju.InputError, match=r"results\.nc (fails its checksum|is not a readable)"):
            ju.load_results(tmp_path)
    file.write_bytes(flipped(whole, whole.index(results["regret"].values.tobytes())))
    with pytest.raises(OSError, match="filter"):  # HDF5's own checksum, for other readers
        xr.load_dataset(file)


def test_results_that_a_user_added_to_still_load(tmp_path):
    sweep(tmp_path)
    xr.Dataset({"mine": 1.0}).to_netcdf(tmp_path / "results.nc", mode="a")
    assert ju.load_results(tmp_path)["mine"] == 1


@pytest.mark.parametrize("format", [1, 2])
def test_a_damaged_agent_is_refused_unless_all_of_it_survives(tmp_path, format):
    saved, file = ju.load_agent(FORMAT_1_AGENT), tmp_path / "agent.npz"
    saved.save(file)
    for content in damaged((FORMAT_1_AGENT if format == 1 else file).read_bytes(), 60):
        file.write_bytes(content)
        with contextlib.suppress(ju.InputError):
            assert eqx.tree_equal(ju.load_agent(file), saved)
            assert format == 1  # where a flip may fall in a date


@contextlib.contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes another user meanwhile."""
    paths, is_root = [folder, *folder.rglob("*")], os.getuid() == 0
    for path in paths:
        path.chmod(0o555)
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        for path in paths:
            path.chmod(0o755)


def test_a_read_only_folder_loads_and_is_reported_elsewhere(command, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        shared, chdir = Path(name), monkeypatch.chdir
        shared.chmod(0o777)
        monkeypatch.setattr(monkeypatch, "chdir", lambda _: chdir(shared))  # tmp_path is private
        learner = "tests.sweeps.learner"
        run = f"run --env {learner}:ENV --agent {learner}:recipe --seeds 50 --steps 90 --out kept/run".split()
        results = sweep(shared / "kept/sweep")
        assert command(*run).returncode == 0
        importlib.import_module("jaxrl_uncertainty.storage.merging")  # while the source can be read
        (shared / "kept/empty").mkdir()
        with read_only(shared / "kept"):
            xr.testing.assert_equal(sweep("kept/sweep"), results)
            xr.testing.assert_equal(ju.load_results("kept/sweep"), results)
            again, report = command(*run), command("report", "kept/run")
            with pytest.raises(ju.InputError, match="read-only"):
                sweep("kept/empty")
        assert again.returncode == 0 and "95% interval" in again.stdout and "read-only" in again.stdout
        assert report.returncode == 0 and (shared / "results/report-1/report.png").exists()
