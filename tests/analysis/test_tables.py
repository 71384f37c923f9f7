import csv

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
