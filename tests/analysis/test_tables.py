import csv

import numpy as np
import pandas as pd
import pytest

from jaxrl_uncertainty.analysis.tables import write_csv


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_labels_stay_text(tmp_path, dtype):
    formulas, plain = ["=1+1", "+a", "-1+1", "@x", "\t=1"], ["NA", "$x$", "-1", "007", "a,b", "a\r=1", "é"]
    table = pd.DataFrame({"=label": pd.Series(formulas + plain, dtype=dtype), "value": -1.5})
    write_csv(table, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
        labels, values = zip(*csv.reader(file), strict=True)
    assert labels == ("'=label", *(f"'{label}" for label in formulas), *plain)
    assert set(values) == {"value", "-1.5"} and table["=label"][0] == "=1+1"


def test_every_kind_of_column_reads_back_as_pandas_would_write_it(tmp_path):
    table = pd.DataFrame(
        {
            "single": np.array([0.1, np.nan, -np.inf], np.float32),
            "double": [1 / 3, -1e-300, 2.0],
            "count": pd.array([2**40, None, -1], "Int64"),
            "flag": [True, False, True],
            "mixed": [-1e-5, "left", None],
            "time": pd.to_datetime(["2020-01-02 03:04:05", None, "2021-01-01 00:00:00"]),
            "wait": pd.to_timedelta([1, 2, None], unit="s"),
            "keys": [["a", "b"], [], None],
            3: ['say "no"', "two\nlines", ""],
        }
    )
    write_csv(table, tmp_path / "ours.csv")
    table.to_csv(tmp_path / "theirs.csv", index=False)
    ours, theirs = (pd.read_csv(tmp_path / name) for name in ("ours.csv", "theirs.csv"))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_repeated_name_keeps_both_columns(tmp_path):
    write_csv(pd.DataFrame([["=a", "b"]], columns=["note", "note"]), tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").to_numpy().tolist() == [["'=a", "b"]]
