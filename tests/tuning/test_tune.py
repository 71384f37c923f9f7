import json

import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.tuning.search import METHODS
from jaxrl_uncertainty.tuning.spaces import check_space, default_space

ENV = ju.make_env("modified-loop")
SMALL = {"seeds": 16, "test_seeds": 16, "steps": 400}


@pytest.mark.parametrize("method", METHODS)
def test_a_search_finds_a_known_optimum_within_its_budget(method):
    def loss(x):
        return np.log10(x["rate"] / 0.03) ** 2 + (x["shift"] - 2) ** 2 + (x["kind"] != "b")

    tried = []
    space = {"rate": ju.Range(1e-3, 1, log=True), "shift": ju.Range(0, 3), "kind": ["a", "b", "c"]}
    METHODS[method](space, 90, lambda batch: tried.extend(batch) or -np.array(list(map(loss, batch))), 0)
    assert len(tried) == 90 and min(map(loss, tried)) < 0.03
    assert all(1e-3 <= x["rate"] <= 1 and 0 <= x["shift"] <= 3 for x in tried)


def test_scores_come_from_training_seeds_and_the_report_from_others():
    space = {"learning_rate": [0.0, 0.5]}
    tuning = ju.tune("catql", ENV, space, fixed={"decay": 0.1}, metric="regret", **SMALL)
    agents = ju.make_grid("catql", ENV, decay=[0.1], **space)
    regrets = ju.sweep(agents, ENV, range(2**31, 2**31 + 16), 400)["regret"].mean("seed").values
    np.testing.assert_allclose(tuning.trials["regret"], np.sort(regrets), rtol=1e-5)
    assert tuning.best == {"decay": 0.1, "learning_rate": space["learning_rate"][regrets.argmin()]}
    assert tuning.results["seed"].values.tolist() == list(range(16))
    assert tuning.results["agent"].values.tolist() == ["catql", "catql tuned"]


def test_only_whole_number_parameters_are_cut_to_a_few_levels():
    space = check_space(
        "bcql", ENV, {"num_atoms": ju.Range(2, 50), "prior_strength": ju.Range(1, 10)}, {"prior": "uniform"}
    )
    assert space == {"num_atoms": [2, 4, 8, 15, 28, 50], "prior_strength": ju.Range(1, 10)}


@pytest.mark.parametrize("name", ["bcql", "bql", "catql", "qql"])
def test_default_spaces_suit_rewards_of_any_size(name):
    mdp = ju.tabular_mdp([[[1], [1]]], [[0, 1e-4]])
    assert check_space(name, mdp, default_space(name, mdp, {}), {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"rate": [1]}}, "parameter 'rate'"),
        ({"space": {"decay": (0, 1)}}, "Range"),
        ({"space": {"decay": ju.Range(0, 2)}}, r"in \[0, 1\]"),
        ({"space": {"num_atoms": ju.Range(2.5, 9)}}, "whole number"),
        ({"space": {"decay": [0]}, "fixed": {"decay": 1}}, "both fixed and searched"),
        ({"space": {}}, "nothing to search"),
        ({"metric": "regrets"}, "did you mean 'regret'"),
        ({"candidates": 0}, "candidates"),
    ],
)
def test_bad_searches_are_refused(arguments, message):
    with pytest.raises(ju.InputError, match=message):
        ju.tune("catql", ENV, **arguments)


def test_the_command_writes_the_best_settings_and_keeps_other_results(command, tmp_path):
    arguments = "tune --agent catql -s learning_rate=log:0.01..1 -s decay=0,0.5 -p discount=0.9 --out out"
    arguments += " --candidates 3 --seeds 16 --test-seeds 16 --steps"
    assert command(*arguments.split(), 400).returncode == 0
    best, trials = (
        json.loads((tmp_path / "out/best.json").read_text()),
        pd.read_csv(tmp_path / "out/trials.csv"),
    )
    assert len(trials) == 3
    winner = trials.loc[trials["total_reward"].idxmax()]
    assert best == {"catql": {"discount": 0.9, "learning_rate": winner.learning_rate, "decay": winner.decay}}
    assert ju.load_results(tmp_path / "out")["agent"].values.tolist() == ["catql", "catql tuned"]
    assert "different experiment" in command(*arguments.split(), 500).stderr
    assert "low end must be below" in command("tune", "-s", "decay=1..0").stderr
