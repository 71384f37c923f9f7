import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments.speed import paper_bcql, python_q, rlax_loops
from experiments.speed.__main__ import main


@pytest.mark.slow
def test_scaling_and_call_tables_are_written(tmp_path):
    main(["scaling", "calls"], ["q"], ["1 run"], steps=20, repeats=1, out=tmp_path)
    for name, rows in {"scaling": 1, "calls": 1}.items():
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert len(table) == rows and table.notna().all(axis=None)


@pytest.mark.parametrize(
    "learner", [rlax_loops.q_learner(), rlax_loops.categorical_learner(10), rlax_loops.quantile_learner(23)]
)
def test_the_rlax_baselines_learn(learner):
    table = np.tile(learner.entry, (2, *[1] * learner.entry.ndim))
    learn = jax.jit(lambda row, _: (row.at[0].set(learner.update(row, 0, 3.0, 0.0, row)), None))
    row, _ = jax.lax.scan(learn, table, length=20_000)
    assert learner.q_values(row)[0] == pytest.approx(3, abs=0.05)


@pytest.mark.slow
def test_the_baselines_run():
    env = ju.make_env("modified-loop")
    assert paper_bcql.steps_per_second(ju.make_agent("bcql", env), env, steps=20) > 0
    assert rlax_loops.steps_per_second(rlax_loops.q_learner(), runs=3, steps=20, repeats=1) > 0


def test_the_python_loop_learns():
    mdp = ju.tabular_mdp([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[0, 0.1], [1, 0]], discount=0.5)
    np.testing.assert_allclose(python_q.learn(mdp, 20_000), ju.solve(mdp).q_values, atol=1e-3)
