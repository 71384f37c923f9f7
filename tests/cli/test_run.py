import pandas as pd
import pytest
import xarray as xr

import jaxrl_uncertainty as ju


def test_run_writes_what_the_library_computes(command, tmp_path):
    settings = "-p prior_strength=1 -p bcql.prior-strength=3 -p support=-4,12 -e discount=0.9"
    result = command(*f"run --agent bcql --seeds 32 --steps 300 {settings} --out out".split())
    assert result.returncode == 0 and "95% interval" in result.stdout
    env = ju.make_env("modified-loop", discount=0.9)
    expected = ju.sweep(ju.make_grid("bcql", env, prior_strength=[1, 3], support=[(-4, 12)]), env, 32, 300)
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "out/results.nc"), expected)
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert list(summary) == ["env", "agent", "metric", "mean", "ci_low", "ci_high", "runs"]
    pd.testing.assert_frame_equal(summary, ju.summarize(expected), check_dtype=False)
    assert (tmp_path / "out/report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent bqcl", "did you mean 'bcql'"),
        ("--env modified_loop", "did you mean 'modified-loop'"),
        ("-p support=3,3", "is empty"),
        ("-p num_atom=3", "did you mean 'num_atoms'"),
        ("-p num_atoms", "NAME=VALUE"),
        ("-e discount=1.5", "[0, 1]"),
        ("-e discount=nan", "finite"),
        ("--seeds 4000000000", "GB of memory"),
    ],
)
def test_bad_arguments_get_one_line(command, arguments, message):
    result = command("run", *arguments.split())
    assert result.returncode == 2 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_list_shows_names_and_parameters(command):
    result = command("list")
    shown = result.stdout
    assert result.returncode == 0
    assert all(word in shown for word in ("bcql", "num_atoms=12", "modified-loop", "mode_offset=5.0"))


def test_list_explains_one_name(command):
    assert "prior_strength: At least 1" in command("list", "bcql").stdout
    assert "buffer_size: Transitions" in command("list", "boot-dqn").stdout
    assert "slip=0.2" in command("list", "chain").stdout
    assert "did you mean 'bcql'" in command("list", "bqcl").stderr


def test_help_does_not_import_jax(python):
    result = python("-X", "importtime", "-m", "jaxrl_uncertainty", "--help")
    assert "run" in result.stdout and "jaxlib" not in result.stderr
