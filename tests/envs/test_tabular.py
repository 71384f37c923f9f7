import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, stats

import jaxrl_uncertainty as ju

STAY = np.ones((1, 1, 1))


def test_steps_follow_the_tables():
    transitions = np.array([[[0.2, 0.0, 0.8]], [[1, 0, 0]], [[1, 0, 0]]])
    rewards = np.arange(9.0).reshape(3, 1, 3)
    mdp = ju.tabular_mdp(transitions, rewards, reward_std=0.5, terminal=[2], start=[0.75, 0.25, 0])
    _, steps = jax.device_get(ju.rollout(ju.make_agent("bcql", mdp), mdp, 0, 20_000))
    from_first = steps.observation == 0
    assert stats.binomtest(steps.terminated[from_first].sum(), from_first.sum(), 0.8).pvalue > 1e-3
    noise = steps.reward - rewards[steps.observation, 0, steps.next_observation]
    assert stats.kstest(noise, stats.norm(0, 0.5).cdf).pvalue > 1e-3
    assert np.array_equal(steps.terminated, steps.next_observation == 2)
    restarts = steps.observation[1:][steps.terminated[:-1]]
    assert stats.binomtest(restarts.sum(), len(restarts), 0.25).pvalue > 1e-3


def test_a_time_limit_truncates_without_terminating():
    mdp = ju.tabular_mdp(STAY, [[1.0]], time_limit=3)
    _, steps = ju.rollout(ju.make_agent("bcql", mdp), mdp, 0, 7)
    assert np.flatnonzero(steps.truncated).tolist() == [2, 5]
    assert not steps.terminated.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": STAY * 0.9}, r"transitions\[0, 0\] must sum to 1, not 0.9"),
        ({"transitions": -STAY}, "at least 0"),
        ({"transitions": np.ones((2, 1))}, "shape"),
        ({"transitions": [[[1], [1, 0]]]}, "numeric"),
        ({"rewards": [[np.nan]]}, r"rewards\[0, 0\] must be finite"),
        ({"rewards": [1.0, 2.0]}, "rewards must have shape"),
        ({"discount": 1.01}, r"discount must be in \[0, 1\]"),
        ({"reward_std": -1}, "reward_std must be at least 0"),
        ({"start": 1}, "start must be a whole number from 0 to 0"),
        ({"terminal": [3]}, "terminal state"),
        ({"terminal": [False, True]}, "mask of 2 entries, for 1 states"),
        ({"rewards": [[np.inf]]}, "must be finite"),
        ({"rewards": [[-np.inf]]}, "state 0 has no available action"),
        ({"transitions": sparse.csr_array(np.ones((3, 2)))}, "state x action"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_bad_tables_are_refused_in_one_line(arguments, message):
    with pytest.raises(ju.InputError, match=message) as error:
        ju.tabular_mdp(**{"transitions": STAY, "rewards": [[1.0]], **arguments})
    assert "\n" not in str(error.value)


CHAIN = np.eye(4)[[1, 2, 3, 3], None]
PAYS_AT_THE_END = [[0], [0], [1], [0]]


@pytest.mark.parametrize("terminal", [[3], {3}, np.array([0, 0, 0, 1]), [0.0, 0, 0, 1], np.arange(4) == 3])
def test_terminal_is_a_list_or_a_mask(terminal):
    mdp = ju.tabular_mdp(CHAIN, PAYS_AT_THE_END, 0.9, terminal=terminal)
    np.testing.assert_allclose(ju.solve(mdp).values, [0.81, 0.9, 1, 0])


def test_terminal_is_refused_where_it_could_be_either():
    with pytest.raises(ju.InputError, match="mask or a list"):
        ju.tabular_mdp(np.eye(2)[[1, 1], None], 1, terminal=[0, 1])
    with pytest.raises(ju.InputError, match="mask of 3 entries"):
        ju.tabular_mdp(CHAIN, 1, terminal=[0, 0, 1])


@pytest.mark.parametrize("start", [0, np.array([0.5, 0, 0, 0.5])])
@pytest.mark.parametrize(("row", "reward"), [([0, 0, 0, 0], 0), ([0, 0, 0, 1], -1), ([1, 0, 0, 0], 7)])
def test_a_terminal_state_is_worth_nothing_whatever_its_rows(row, reward, start):
    transitions, rewards = np.concatenate([CHAIN[:3], [[row]]]), np.array([[2], [2], [3], [reward]])
    mdps = [ju.tabular_mdp(transitions, rewards, 0.5, start=start, terminal=[3])]
    if np.ndim(start) == 0:
        state, action, reached = np.nonzero(transitions)
        mdps.append(ju.sparse_mdp(state, action, reached, rewards[state, 0], 1, 0, reached == 3, 0.5))
    for mdp in mdps:
        np.testing.assert_allclose(ju.solve(mdp).values, [3.75, 3.5, 3, 0])
        assert ju.return_distributions(mdp, [-8, 0, 8])[3, 0].tolist() == [0, 1, 0]
        assert mdp.horizon == 3 and mdp.spec.reward_range() == (0 if np.ndim(start) else 2, 3)


@pytest.mark.parametrize(
    "layout",
    [
        lambda table: sparse.csr_matrix(table.reshape(-1, 4)),
        lambda table: sparse.dok_array(table.reshape(-1, 4)),
        lambda table: [sparse.csc_array(table[:, action]) for action in range(2)],
        sparse.coo_array,
    ],
)
def test_sparse_tables_give_what_dense_ones_do(layout):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.multinomial(4, [0.25] * 4, (4, 2)) / 4, rng.normal(size=(4, 2, 4))
    expected = (transitions * rewards).sum(-1)
    dense = ju.solve(ju.tabular_mdp(transitions, rewards)).q_values
    for given in (layout(rewards), rewards, expected, expected.ravel(), sparse.csr_array(expected)):
        np.testing.assert_allclose(ju.solve(ju.tabular_mdp(layout(transitions), given)).q_values, dense)


def test_a_sparse_matrix_is_never_made_dense():
    assert ju.tabular_mdp(sparse.eye_array(200_000), 1.0).next_state.shape == (200_000, 1, 1)


def test_modified_loop_draws_its_generative_model():
    loops = ju.sample_env(ju.make_env("modified-loop", mode_offset=3), np.arange(3000))
    mean, std = np.asarray(loops.reward_mean), np.asarray(loops.reward_std)
    draws = [loops.probability[:, 8, 0, 0], mean[:, 4, 0, 0], std[:, 4, 0, 0], *std[:, 8, 0].T]
    for values, law in zip(
        draws, [stats.uniform(), stats.uniform(0, 10), *[stats.gamma(3)] * 3], strict=True
    ):
        assert stats.kstest(values, law.cdf).pvalue > 1e-3
    assert np.abs(np.corrcoef(draws) - np.eye(5)).max() < 4 / np.sqrt(3000)
    np.testing.assert_allclose(mean[:, 8, 1], mean[:, 4, 0, :1] + jnp.array([-3, 3]), atol=1e-6)


@pytest.mark.parametrize("terminal_reset", [False, True])
def test_leaving_the_left_loop_ends_the_episode_by_default(terminal_reset):
    loop = ju.sample_env(
        ju.make_env("modified-loop", **{} if terminal_reset else {"terminal_reset": False}), 0
    )
    values = ju.solve(loop)
    assert values.q_values[6, 1] == pytest.approx(0 if terminal_reset else 0.99 * values.values[0])
