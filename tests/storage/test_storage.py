import json
from pathlib import Path

import jax
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from tests.sweeps.learner import Learner, sweep

# Every later release must open this file as it is, so never write it again.
FORMAT_1 = Path(__file__).with_name("format-1.nc")


def test_format_1_still_opens(command, tmp_path):
    results = ju.load_results(FORMAT_1)
    assert dict(results.sizes) == {"agent": 2, "seed": 8, "step": 101}
    assert results["regret"].sel(agent="bcql prior_strength=4", seed=3) == pytest.approx(226.201667)
    assert results["finite"].dtype == bool
    assert command("report", FORMAT_1, "--out", "out").returncode == 0


def test_plain_xarray_sees_how_the_results_were_made(tmp_path):
    results = sweep(tmp_path, seeds=[7, 2**32 - 1], agents={"=é\n": Learner(0.25)})
    opened = xr.load_dataset(tmp_path / "results.nc")
    xr.testing.assert_identical(opened, results)
    configuration = json.loads(opened.attrs["configuration"])
    assert configuration["agents"][0]["parameters"] == {"class": "Learner", "rate": 0.25}
    assert configuration["env"]["parameters"]["discount"] == 0.95
    assert (configuration["seeds"], configuration["steps"]) == ([7, 2**32 - 1], 90)
    assert opened.attrs["format_version"] == 1
    assert json.loads(opened.attrs["versions"])["jax"] == jax.__version__


def test_files_that_cannot_be_read_are_named(tmp_path):
    xr.load_dataset(FORMAT_1).assign_attrs(format_version=2).to_netcdf(tmp_path / "newer.nc")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc")
    (tmp_path / "cut.nc").write_bytes(FORMAT_1.read_bytes()[:5000])
    causes = {
        "newer.nc": "upgrade",
        "foreign.nc": "not written by",
        "cut.nc": "not a readable",
        "": "there is no",
    }
    for name, cause in causes.items():
        with pytest.raises(ju.InputError, match=cause):
            ju.load_results(tmp_path / name)


def test_pieces_merge_into_the_whole_and_count_once(tmp_path):
    sweep(tmp_path / "a", seeds=range(10, 25))
    sweep(tmp_path / "b", seeds=range(14, -1, -1), agents={"fast": Learner(0.5)})
    sweep(tmp_path / "c", seeds=10, agents={"slow": Learner(0.1)})
    xr.testing.assert_equal(ju.load_results(*(tmp_path / name for name in "abc")), sweep())

    partial = ju.load_results(tmp_path / "a", tmp_path / "b")
    assert ju.summarize(partial, ["regret"])["runs"].tolist() == [15, 25]
    partial.to_netcdf(tmp_path / "partial.nc")
    xr.testing.assert_equal(ju.load_results(tmp_path / "c", tmp_path / "partial.nc"), sweep())


def test_sweeps_that_recorded_more_merge_on_what_they_share(tmp_path):
    sweep(tmp_path / "a", seeds=10)
    sweep(tmp_path / "b", seeds=range(10, 25), diagnostics=False, final_state=False)
    merged = ju.load_results(tmp_path / "a", tmp_path / "b")
    xr.testing.assert_equal(merged, sweep().drop_vars(["trace", "final_trace"]))


def test_unlike_sweeps_are_never_pooled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = sweep("a", agents=Learner(0.1)), sweep("b", agents=Learner(0.5))
    merged = ju.load_results("a", "b")
    assert merged["agent"].values.tolist() == ["agent (a)", "agent (b)"]
    np.testing.assert_array_equal(merged["regret"], np.concatenate([first["regret"], second["regret"]]))
    merged.to_netcdf("merged.nc")
    xr.testing.assert_equal(ju.load_results("merged.nc", "a", "b"), merged)
    sweep("c", steps=50)
    with pytest.raises(ju.InputError, match="steps is 90 there and 50 here"):
        ju.load_results("a", "c")
