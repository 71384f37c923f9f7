import pandas as pd

from experiments.speed.__main__ import CASES, main


def test_speed_reports_every_case(tmp_path):
    main(runs=2, steps=20, repeats=1, out=tmp_path)
    table = pd.read_csv(tmp_path / "speed.csv")
    assert len(table) == len(CASES) and (table[["steps_per_s", "baseline_steps_per_s"]] > 0).all(axis=None)
