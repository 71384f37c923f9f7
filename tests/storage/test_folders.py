import json
import shutil

import equinox as eqx
import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.storage.descriptions import describe, difference
from jaxrl_uncertainty.storage.folders import Destination, claim
from tests.sweeps import learner
from tests.sweeps.learner import ENV, Learner, sweep


def contents(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    sweep(folder)
    return folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 26}, "seeds is 25 there and 26 here"),
        ({"steps": 91}, "steps is 90"),
        ({"final_state": False}, "final_state"),
        ({"agents": {"slow": Learner(0.1), "fast": Learner(0.5000001)}}, r"agents\[1\].parameters.rate"),
        ({"agents": {"fast": Learner(0.5), "slow": Learner(0.1)}}, "label"),
        ({"env": eqx.tree_at(lambda env: env.reward_std, ENV, ENV.reward_std + 1e-9)}, "reward_std"),
    ],
)
def test_a_different_experiment_is_refused(saved, change, message):
    before = contents(saved)
    with pytest.raises(ju.InputError, match=f"different experiment.*{message}"):
        sweep(saved, **change)
    assert contents(saved) == before


def test_edited_code_is_a_different_experiment(saved, monkeypatch):
    monkeypatch.setattr(Learner, "init", lambda self, key: learner.Memory(jax.numpy.ones(())))
    with pytest.raises(ju.InputError, match=r"agents\[0\].code"):
        sweep(saved)


def test_another_precision_is_a_different_experiment(saved, x64):
    with pytest.raises(ju.InputError, match="different experiment"):
        sweep(saved)


def test_results_copied_over_are_not_taken_for_the_folders_own(saved, tmp_path):
    sweep(tmp_path, seeds=26)
    shutil.copy(saved / "results.nc", tmp_path)
    with pytest.raises(ju.InputError, match="different experiment"):
        sweep(tmp_path, seeds=26)


@pytest.mark.parametrize("name", ["results.nc", "results.partial", "experiment.json", "summary.csv"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(ju.InputError, match=f"{name} was not written by this experiment"):
        sweep(Destination(tmp_path, ["summary.csv"]))
    assert contents(tmp_path) == {tmp_path / name: b"[1]"}


def test_a_failure_before_any_result_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), claim(Destination(tmp_path / "a/b", ["x"]), {}):
        raise ZeroDivisionError
    assert not contents(tmp_path)


def test_two_commands_do_not_share_a_folder(tmp_path):
    named, numbered = (
        Destination(tmp_path / "out", ["x"]),
        Destination(tmp_path / "run", ["x"], numbered=True),
    )
    with claim(named, {}), pytest.raises(ju.InputError, match="another command"), claim(named, {}):
        pass
    with claim(numbered, {}) as first, claim(numbered, {}) as second:
        assert (first.name, second.name) == ("run-1", "run-2")


def test_numbered_folders_are_found_again_and_never_refused(tmp_path):
    def write(seeds):
        with claim(Destination(tmp_path / "run", ["x"], numbered=True), {"seeds": seeds}) as folder:
            (folder / "x").touch()
        return folder.name

    (tmp_path / "run-2").write_text("a user's file")
    assert [write(seeds) for seeds in (1, 2, 1, 3, 2)] == ["run-3", "run-4", "run-3", "run-5", "run-4"]


def test_any_pytree_is_described_as_json():
    def tree(weights):
        layer = eqx.nn.Lambda(jax.nn.relu)
        return {"layer": layer, "key": jax.random.key(1), "odd": (np.inf, {2, 1}, object()), "w": weights}

    weights = np.zeros(100_000)
    described = describe(tree(weights))
    assert json.loads(json.dumps(described, allow_nan=False)) == describe(tree(weights.copy()))
    assert described["layer"] == {"class": "Lambda", "fn": "relu"} and len(json.dumps(described)) < 300
    weights[54_321] = 1e-12
    assert "w.digest" in difference(described, describe(tree(weights)))


def test_a_prior_may_differ_by_another_processors_rounding_alone():
    assert not difference({"agents": [1.0, 4.0]}, {"agents": [1.000001, 4.0]})
    assert difference({"agents": [1.0, 4.0]}, {"agents": [1.001, 4.0]})
    assert difference({"agents": [1e6, 1e6 + 1]}, {"agents": [1e6, 1e6 + 2]})
    assert difference({"agents": [1.0, 4.0]}, {"agents": [1.0, 4.0, 5.0]})
