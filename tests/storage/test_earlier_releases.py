"""What 0.3.0 wrote for `run --env chain --agent q --steps 20`. Never write these files again."""

import json
import shutil
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core.labels import named_arrays
from jaxrl_uncertainty.storage import blueprints, migrations
from tests.sweeps.learner import sweep

OLD = Path(__file__).with_name("from-0.3.0")
RELEASED_TAGS = json.loads(Path(__file__).with_name("released-tags.json").read_text())  # only ever add to it


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)


def test_finished_folders_load_merge_and_report(old, command):
    xr.testing.assert_identical(
        ju.load_results(old / "finished"), xr.load_dataset(old / "finished/results.nc")
    )
    merged = ju.load_results(old / "finished", old / "more")
    assert merged["seed"].values.tolist() == list(range(8)) and merged["finite"].all()
    assert command("report", "finished").returncode == 0 and (old / "finished/report.png").exists()


def test_agents_load_from_their_files_and_from_the_results():
    loaded = ju.load_agent(OLD / "finished/agents/q-seed0.npz")
    run = ju.load_results(OLD / "finished").sel(agent="q", seed=0)
    np.testing.assert_array_equal(loaded.values(0).mean, run["final_q_mean"][0])
    assert eqx.tree_equal(ju.TrainedAgent.from_results(loaded.agent, run), loaded)
    np.testing.assert_allclose(ju.load_agent(OLD / "codebook.npz").values(0).std, [531.68, 529.83], atol=0.01)


@pytest.mark.parametrize("folder", ["unfinished", "finished"])
def test_a_sweep_of_other_random_streams_is_never_continued(old, folder):
    before = sorted(old.rglob("*"))
    with pytest.raises(ju.InputError, match="random_streams is 1 there and 2 here"):
        sweep(old / folder)
    assert sorted(old.rglob("*")) == before


def test_runs_of_other_random_streams_are_never_pooled_or_paired(tmp_path):
    results = sweep(tmp_path / "new")
    configuration = json.loads(results.attrs["configuration"])
    del configuration["random_streams"]  # the only difference
    results.assign_attrs(configuration=json.dumps(configuration)).to_netcdf(tmp_path / "old.nc")
    with pytest.raises(ju.InputError, match="a seed gives another run"):
        ju.load_results(tmp_path / "old.nc", tmp_path / "new")


@pytest.mark.parametrize("tag", RELEASED_TAGS)
def test_every_released_tag_resolves_with_its_fields(tag):
    """If this fails after a renaming, add a line to storage/migrations.py."""
    fields = {name: {"array": "mask"} for name in RELEASED_TAGS[tag]}
    part = blueprints.build({"class": tag, **fields}, {"mask": np.eye(2, dtype=bool)}, {})
    assert blueprints.draft(part, {})["class"] == tag


def test_format_1_names_only_released_tags():
    assert set(" ".join(migrations.FORMAT_1_CLASSES.values()).split()) <= set(RELEASED_TAGS)
    with pytest.raises(ju.InputError, match="cannot rebuild"):
        blueprints.build({"module": "os", "class": "Max", "fields": {}}, {}, {})


def test_a_renaming_takes_one_line(monkeypatch, tmp_path):
    with np.load(OLD / "finished/agents/q-seed0.npz") as file:
        arrays = dict(file)
    header = arrays.pop("header").item().replace('"Max"', '"Best"').replace('"initial_value"', '"first"')
    arrays["final_table"] = arrays.pop("final_q_mean")
    np.savez(tmp_path / "renamed.npz", header=header, **arrays)
    monkeypatch.setitem(migrations.FORMAT_1_CLASSES, "backups.operators", "Best")
    monkeypatch.setitem(migrations.TAGS, "Max", "Best")
    monkeypatch.setitem(migrations.RENAMED_FIELDS, ("ScalarBelief", "first"), "initial_value")
    monkeypatch.setitem(migrations.FORMER_ARRAY_NAMES, "final_q_mean", "final_table")
    loaded = ju.load_agent(tmp_path / "renamed.npz")
    np.testing.assert_array_equal(loaded.state.q_mean, arrays["final_table"])
    assert isinstance(loaded.agent.belief.backup, ju.Max)


def test_a_large_dyna_agent_is_given_the_bookkeeping_that_it_lacked():
    """Its outcomes had the states last."""
    env = ju.make_env("river-swim", num_states=70)
    agent = ju.make_agent("dyna-bcql", env)
    state = jax.tree.map(np.array, jax.jit(agent.init)(jax.random.key(0)))
    state.outcomes.count[[3, 5], 1, 2], state.outcomes.successor[[3, 5], 1, 2], state.q_mean[1, 4] = 1, 4, 99
    old = state._replace(outcomes=jax.tree.map(np.transpose, state.outcomes), books=None)
    run = xr.Dataset(
        {name: ([f"{name}{i}" for i in range(x.ndim)], x) for name, _, x in named_arrays(old, "final")}
    )
    loaded = ju.TrainedAgent.from_results(agent, run).state
    assert eqx.tree_equal(jax.device_get(loaded._replace(books=None)), state._replace(books=None))
    assert loaded.books.onward.mean[4] == pytest.approx(99 * env.discount)
    assert loaded.books.queues.predecessors[4, :3].tolist() == [3, 5, 70]
