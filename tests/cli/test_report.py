import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from tests.sweeps.learner import Learner, sweep


@pytest.mark.slow
def test_runs_without_out_keep_each_others_results(command, tmp_path):
    for steps in (100, 200, 100):
        assert command("run", "--agent", "bcql", "--seeds", 64, "--steps", steps).returncode == 0
    folders = sorted((tmp_path / "results").iterdir())
    assert [ju.load_results(folder)["step"].max() for folder in folders] == [100, 200]

    written = {path: path.read_bytes() for path in folders[0].iterdir()}
    (folders[0] / "report.png").unlink()
    (folders[0] / "summary.csv").unlink()
    assert command("report", "results/run-1").returncode == 0
    assert {path: path.read_bytes() for path in folders[0].iterdir()} == written


def test_report_merges_and_compares(command, tmp_path):
    sweep(tmp_path / "a", agents={"old": Learner(0.1)})
    sweep(tmp_path / "b", agents={"=new": Learner(0.5)})
    result = command("report", "a", "b", "--baseline", "old", "--iqm")
    assert result.returncode == 0 and "against old" in result.stdout
    whole = sweep(agents={"old": Learner(0.1), "'=new": Learner(0.5)})
    expected = {
        "summary": ju.summarize(whole),
        "iqm": ju.summarize(whole, statistic="iqm"),
        "differences": ju.paired_differences(whole, "old"),
        "improvement": ju.probability_of_improvement(whole, "old"),
    }
    for name, table in expected.items():
        found = pd.read_csv(tmp_path / f"results/report-1/{name}.csv")
        pd.testing.assert_frame_equal(found, table, check_dtype=False)
    assert ju.load_results(tmp_path / "results/report-1")["agent"].values.tolist() == ["old", "=new"]


def test_report_keeps_different_tasks_apart(command, tmp_path):
    sweep(tmp_path / "a")
    sweep(tmp_path / "b", steps=50)
    assert command("report", "a", "b", "--out", "both").returncode == 0
    assert pd.read_csv(tmp_path / "both/summary.csv")["env"].unique().tolist() == ["mdp (a)", "mdp (b)"]
    assert (tmp_path / "both/report-2.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report a missing", "there is no missing"),
        ("report a --baseline slwo --out new", "did you mean 'slow'"),
        ("report a", "summary.csv was not written by this experiment"),
        ("report a --out a/summary.csv", "is not a folder"),
        ("run --agent bcql --out a", "different experiment"),
        ("run --agent bcql --seeds 0 --out new/er", "seeds must be"),
    ],
)
def test_a_refused_command_changes_nothing(command, tmp_path, arguments, message):
    sweep(tmp_path / "a")
    (tmp_path / "a/summary.csv").write_text("mine")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    result = command(*arguments.split())
    assert result.returncode == 2 and message in result.stderr and len(result.stderr.splitlines()) == 1
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
