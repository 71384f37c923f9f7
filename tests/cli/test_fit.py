import pandas as pd
import pytest

from experiments.speed.estimates import delta_log

LOG = "subject,state,action,reward,next_state\n" + "007,NA,=1+1,1,\n007,NA,$x^$,3,\n007,$x^$,=1+1,2,\n" * 20


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_fit_writes_tables_whose_labels_stay_text(command, tmp_path, unoptimised):
    (tmp_path / "log.csv").write_text(LOG)
    assert command("fit", "log.csv", "--agent", "bcql", "--out", "out").returncode == 0
    values, trials = read(tmp_path / "out/values.csv"), read(tmp_path / "out/trials.csv")
    assert list(values) == ["subject", "state", "action", "visits", "mean", "std", "vpi"]
    assert values.iloc[0].tolist() == ["007", "$x^$", "$x^$", "0", "", "", ""]
    assert values.iloc[3, :4].tolist() == ["007", "NA", "'=1+1", "20"]
    assert values["mean"][1:].astype(float).tolist() == pytest.approx([2, 3, 1], abs=1e-3)
    assert len(trials) == 60 and trials["action"][0] == "'=1+1"
    assert (tmp_path / "out/returns.png").read_bytes().startswith(b"\x89PNG")

    written = (tmp_path / "out/values.csv").read_bytes()
    (tmp_path / "log.csv").write_text(LOG.replace(",3,", ",4,"))
    refused = command("fit", "log.csv", "--out", "out")
    assert refused.returncode == 2 and "different experiment" in refused.stderr
    assert (tmp_path / "out/values.csv").read_bytes() == written


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trials.csv", "--out", "."], "trials.csv was not written by this experiment"),
        (["absent.csv"], "absent.csv"),
        (["trials.csv", "--agent", "bcq"], "did you mean 'bcql'"),
        (["trials.csv", "--discount", "2"], "discount must be"),
        (["trials.csv", "-p", "num_atoms=3", "-p", "num_atoms=5"], "set twice"),
        (["trials.csv", "-p", "prior=meta"], "meta-prior needs"),
    ],
)
def test_a_refused_fit_changes_nothing(command, tmp_path, arguments, message):
    (tmp_path / "trials.csv").write_text(LOG)
    refused = command("fit", *arguments)
    assert refused.returncode == 2 and message in refused.stderr and refused.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]
    assert (tmp_path / "trials.csv").read_text() == LOG


def test_estimate_reads_a_labs_columns_and_reports_bounds(command, tmp_path):
    log = delta_log(32).set_axis(["subjID", "choice", "outcome"], axis=1)
    log.iloc[5, 1] = -1
    log.to_csv(tmp_path / "log.txt", sep="\t", index=False)
    columns = [f"--column={x}" for x in ("subject=subjID", "action=choice", "reward=outcome")]
    done = command(
        "estimate",
        "log.txt",
        *columns,
        "--missed=-1",
        "--bounds=inverse_temperature=0,2",
        "--plot",
        "--out=out",
    )
    assert done.returncode == 0 and "32 subjects, 3,199 trials; 1 missed" in done.stdout
    assert "inverse_temperature is on its upper bound of 2" in done.stderr
    subjects = pd.read_csv(tmp_path / "out/subjects.csv")
    assert list(subjects)[:5] == ["subject", "learning_rate", "inverse_temperature", "nll", "bic"]
    assert (
        f"Total NLL {subjects['nll'].sum():.4f}" in done.stdout and (tmp_path / "out/estimates.png").exists()
    )
