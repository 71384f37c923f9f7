import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.exact.distributions import sample_returns

AVAILABLE = np.array([[0, 0, 1, 0, 1], [1, 1, 0, 1, 0], [0, 0, 0, 1, 0]], bool)
RNG = np.random.default_rng(0)
TRANSITIONS = RNG.dirichlet(np.ones(3), (3, 5)) * AVAILABLE[..., None]
REWARDS = np.where(AVAILABLE, RNG.uniform(-2, -1, (3, 5)), -np.inf)  # so that a stray 0 would look best
MDP = ju.tabular_mdp(TRANSITIONS, REWARDS, 0.5)


def optimal_q_values():
    q_values = np.zeros((3, 5))
    for _ in range(60):
        q_values = REWARDS + 0.5 * TRANSITIONS @ q_values.max(1)
    return q_values


def test_every_input_gives_the_same_mask_and_solution(tmp_path):
    places = np.nonzero(TRANSITIONS)
    np.savez(tmp_path / "task.npz", transitions=TRANSITIONS, rewards=REWARDS, discount=0.5)
    table = {"next_state": np.arange(3), "reward_mean": REWARDS[..., None], "discount": 0.5}
    for mdp in (
        MDP,
        ju.make_env(tmp_path / "task.npz"),
        ju.sparse_mdp(*places, REWARDS[places[:2]], TRANSITIONS[places], discount=0.5),
        ju.TabularMDP(probability=TRANSITIONS, **table),
    ):
        solution = ju.solve(mdp)
        assert mdp.spaces == mdp.spec.spaces == ju.Spaces.with_available(AVAILABLE)
        assert mdp.spec.step_rewards == (REWARDS[AVAILABLE].min(), REWARDS.max())
        assert mdp.spec.final_rewards is None
        np.testing.assert_allclose(solution.q_values, optimal_q_values())
        np.testing.assert_array_equal(solution.gaps == np.inf, ~AVAILABLE)


def test_minus_infinity_on_an_impossible_outcome_marks_nothing():
    mdp = ju.TabularMDP(probability=[[[1, 0]]], next_state=0, reward_mean=[1, -np.inf], discount=0.5)
    assert mdp.spaces.available is None and ju.solve(mdp).values[0] == pytest.approx(2)


def test_returns_stay_finite():
    atoms = np.linspace(-5, 0, 11)
    means = ju.return_distributions(MDP, atoms) @ atoms
    np.testing.assert_allclose(means, np.maximum(optimal_q_values(), -5))
    returns = sample_returns(MDP, 0.5)
    expected = optimal_q_values()[AVAILABLE].mean()
    assert returns.mean() == pytest.approx(expected, abs=4 * returns.std() / np.sqrt(len(returns)))


def test_taking_an_unavailable_action_pays_minus_infinity():
    position, _ = MDP.reset(key := jax.random.key(0))
    assert jax.jit(ju.TabularMDP.step)(MDP, key, position, 0)[1].reward == -np.inf


def test_binary_codes_lead_only_to_available_actions():
    binary = ju.binary_actions(MDP)
    np.testing.assert_allclose(ju.solve(binary).values[:3], optimal_q_values().max(1))
    assert binary.spaces.available[2::3][[0, 1, 4]].tolist() == [[1, 0], [0, 1], [0, 1]]  # action 3 is 011


def test_a_map_can_mask_its_walls():
    maze = ju.grid_world("S.#.\n#G##", 0.5, mask_walls=True)
    assert maze.spaces.available.tolist() == [[0, 1, 0, 0], [0, 0, 1, 1], [1] * 4, [1] * 4]
    np.testing.assert_allclose(ju.solve(maze).values, [0.25, 0.5, 0, 1])


def test_a_prior_keeps_one_mask():
    def draw(key):
        return ju.tabular_mdp(TRANSITIONS, REWARDS + jax.random.uniform(key), 0.5)

    def fickle(key):
        offered = jnp.array([[True, jax.random.bernoulli(key)]])
        return ju.tabular_mdp(np.ones((1, 2, 1)), jnp.where(offered, 1, -jnp.inf))

    prior, atoms = ju.MDPPrior(draw), np.linspace(-5, 1, 7)
    assert prior.spaces == ju.sample_env(prior, np.arange(50)).spaces == MDP.spaces
    means = ju.meta_prior(prior, atoms, samples=50) @ atoms
    np.testing.assert_allclose(means[AVAILABLE], optimal_q_values()[AVAILABLE] + 1, atol=4 * 0.58 / 7)
    assert means.mean() == pytest.approx(means[AVAILABLE].mean())
    with pytest.raises(ju.InputError, match="action 1 of state 0 is available in only some samples"):
        ju.MDPPrior(fickle)


def test_features_cannot_carry_the_mask():
    with pytest.raises(ju.InputError, match="unavailable actions"):
        ju.with_features(MDP)
