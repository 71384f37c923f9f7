from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.envs import ENVIRONMENTS

RNG = np.random.default_rng(0)
TRANSITIONS = RNG.dirichlet(np.ones(4), (4, 2)) * (RNG.random((4, 2, 4)) < 0.5) + 0.1 * np.eye(4)[:, None]
TRANSITIONS /= TRANSITIONS.sum(-1, keepdims=True)
REWARDS = RNG.normal(size=(4, 2, 4))
PLACES = tuple(RNG.permutation(np.argwhere(TRANSITIONS)).T)
ROWS = dict(zip(["state", "action", "next_state"], PLACES, strict=True)) | {
    "reward": REWARDS[PLACES],
    "probability": TRANSITIONS[PLACES],
}


def assert_solves_the_tables(mdp, discount):
    solution = ju.solve(mdp)
    np.testing.assert_allclose(
        solution.q_values, (TRANSITIONS * (REWARDS + discount * solution.values)).sum(-1)
    )


@pytest.mark.parametrize("arrays", [ROWS, {"transitions": TRANSITIONS, "rewards": REWARDS}])
def test_a_file_of_rows_or_of_tables(arrays, tmp_path):
    np.savez_compressed(tmp_path / "task.npz", **arrays, discount=0.8, time_limit=9, start=2)
    mdp = ju.make_env(tmp_path / "task.npz")
    assert_solves_the_tables(mdp, 0.8)
    assert (mdp.name, mdp.spec.time_limit, mdp.start[2], mdp.horizon) == ("task.npz", 9, 1, None)
    assert_solves_the_tables(ju.make_env(tmp_path / "task.npz", discount=0.3), 0.3)


def test_a_map_saved_on_windows(tmp_path):
    (tmp_path / "maze.txt").write_bytes("S.\r\n#G\r\n\r\n".encode("utf-8-sig"))
    assert ju.solve(ju.make_env(tmp_path / "maze.txt", discount=0.5)).values.tolist() == pytest.approx(
        [0.25, 0.5, 1]
    )


def test_a_gymnasium_name_takes_its_own_options():
    mdp = ju.make_env("gym:FrozenLake-v1", discount=0.5, is_slippery=False)
    assert ju.solve(mdp).values[0] == pytest.approx(0.5**5)


def test_the_horizon_is_the_longest_episode():
    diamond = ju.sparse_mdp(
        [0, 0, 1, 2], 0, [1, 2, 2, 3], 1, [0.5, 0.5, 1, 1], terminated=[0, 0, 0, 1], discount=1
    )
    assert diamond.horizon == 3 and diamond.spec.value_range()[1] == 3
    assert ju.solve(diamond).values.tolist() == pytest.approx([2.5, 2, 1, 0])
    assert ju.tabular_mdp(np.eye(3)[[1, 2, 2], None], 1.0, terminal=[False, False, True]).horizon == 2


def test_a_hundred_thousand_states():
    state, size = np.arange(200_000) // 2, 100_000
    action = np.arange(2 * size) % 2
    mdp = ju.sparse_mdp(state, action, (state + action) % size, action * 1.0, discount=0.5)
    assert sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(mdp)) < 80 * size
    results = ju.sweep(ju.make_agent("bcql", mdp), mdp, 2, 1000)
    np.testing.assert_allclose(results["total_reward"] + results["regret"], 1000)  # staying loses exactly 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probability": 0.9}, "state 0, action 0 must sum to 1, not 0.9"),
        ({"next_state": [1, 2]}, "state 2 has no available action"),
        ({"next_state": [1, 2], "terminated": [0, 1], "start": 2}, "start in state 2"),
        ({"state": [0, 0.5]}, "whole numbers, not 0.5"),
        ({"state": [0, -1]}, r"state\[1\] must be in"),
        ({"reward": [1, 2, 3]}, "one length"),
        ({"state": [], "next_state": []}, "at least one outcome"),
        ({"state": [0, 10**7], "action": [0, 10**7]}, "over the limit"),
    ],
)
def test_bad_rows_are_refused(changes, message):
    with pytest.raises(ju.InputError, match=message):
        ju.sparse_mdp(**{"state": [0, 1], "action": 0, "next_state": [1, 0], "reward": 1} | changes)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.npz", "no file absent.npz"),
        ("text.npz", "numpy.savez"),
        ("objects.npz", "numpy.savez"),
        ("unnamed.npz", "no array is named transitions or rewards; it holds: arr_0"),
        ("typo.npz", "did you mean 'discount'"),
        ("array.npy", "neither a map"),
        ("lake.txt", "lake.txt: row 1 of the map holds 'F'"),
        ("gym:Taxy-v4", "Did you mean: `Taxi`"),
        ("gym:Blackjack-v1", "no transition table"),
        ("absent:task", "no module 'absent'"),
        ("task.py:task", "with task:task"),
        ("math:pi", "instance of Environment or EnvironmentDistribution, not float"),
    ],
)
def test_bad_sources_get_one_line(name, message, command, tmp_path):
    (tmp_path / "text.npz").write_text("S.G")
    (tmp_path / "lake.txt").write_text("SFG")
    np.save(tmp_path / "array.npy", REWARDS)
    np.savez(tmp_path / "objects.npz", transitions=np.array([{}]), rewards=0)
    np.savez(tmp_path / "unnamed.npz", TRANSITIONS)
    np.savez(tmp_path / "typo.npz", **ROWS, discont=0.5)
    result = command("run", "--env", name)
    assert result.returncode == 2 and message in result.stderr and len(result.stderr.splitlines()) == 1


def dense_draw(key):
    odds = jax.random.uniform(key, (4, 2, 4))
    return ju.tabular_mdp(odds / odds.sum(-1, keepdims=True), odds[..., 0], 0.8, reward_std=0.1)


def sparse_draw(key):
    chance = jax.random.uniform(key)
    return ju.sparse_mdp(0, [0, 0, 1], 0, [0, 1, 0.5], jnp.array([1 - chance, chance, 1]), terminated=True)


@pytest.mark.slow
@pytest.mark.parametrize("draw", [dense_draw, sparse_draw])
def test_a_prior_samples_what_its_function_builds(draw):
    prior, key = ju.MDPPrior(draw), jax.random.key(0)
    np.testing.assert_allclose(
        ju.solve(jax.jit(prior.sample)(key)).q_values, ju.solve(draw(key)).q_values, rtol=1e-5
    )
    values, (low, high) = ju.solve(ju.sample_env(prior, np.arange(64))).q_values, prior.spec.value_range()
    assert low <= values.min() and values.max() <= high and np.ptp(values, axis=0).max() > 0.5


@pytest.mark.slow
def test_a_prior_may_use_all_of_jax_random():
    def counts(key):
        return ju.tabular_mdp(np.ones((1, 1, 1)), jax.random.poisson(key, 3.0, (1, 1)), terminal=[0])

    values = ju.solve(ju.sample_env(ju.MDPPrior(counts), np.arange(400))).values
    assert values.mean() == pytest.approx(3, abs=4 * np.sqrt(3 / 400))


def test_a_prior_says_when_a_sample_leaves_its_declared_range():
    def heavy_tailed(key):
        return ju.tabular_mdp(np.ones((1, 1, 1)), jax.random.cauchy(key, (1, 1)))

    with pytest.warns(UserWarning, match="wider reward_range"):
        ju.sample_env(ju.MDPPrior(heavy_tailed), np.arange(200_000))
    with pytest.raises(ju.InputError, match="holds the rewards drawn"):
        ju.MDPPrior(heavy_tailed, reward_range=(0, 1))
    with pytest.raises(ju.InputError, match=r"jax\.numpy"):
        ju.MDPPrior(lambda key: ju.tabular_mdp([[[1]]], float(jax.random.normal(key))))


def test_the_docs_list_every_environment():
    page = (Path(__file__).parents[2] / "docs/environments.md").read_text("utf-8")
    assert not [name for name in ENVIRONMENTS if f"| `{name}` |" not in page]
