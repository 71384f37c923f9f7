import itertools
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.exact import linear

NEARLY_ONE = 1 - Fraction(1, 10**50)  # stands for 1, with any value over 1e25 standing for infinity
REWARDS = [0, 0, 0, 1, -1, 1, -1, 5, -3, 1e-6, -1e-6, 1e10, -1e10, -np.inf]


def evaluate(transitions, rewards, discount, policy):
    """One policy's values, by Gauss-Jordan elimination in exact fractions."""
    size = len(policy)
    rows = [
        [(s == t) - discount * Fraction(transitions[s, a, t]) for t in range(size)]
        + [Fraction(float(rewards[s, a]))]
        for s, a in enumerate(policy)
    ]
    for s in range(size):
        pivot = [x / rows[s][s] for x in rows[s]]
        rows = [[x - row[s] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[s] = pivot
    return [row[-1] for row in rows]


def to_floats(fractions):
    values = np.array(fractions, float)
    return np.where(np.abs(values) > 1e25, np.copysign(np.inf, values), values)


def random_tables(seed):
    """A few states and then a terminal one. Chances are quarters, so that ties and free loops are exact."""
    rng = np.random.default_rng(seed)
    size, actions = int(rng.integers(1, 5)), rng.integers(2, 4)
    reached = rng.integers(size + 1, size=(size + 1, actions, 4))
    reached = np.where(rng.random((size + 1, actions, 1)) < 0.6, reached[..., :1], reached)
    rewards = rng.choice(np.array(REWARDS)[: rng.choice([7, 9, 14])], (size + 1, actions))
    rewards[:, 0] = np.where(np.isinf(rewards[:, 0]), 0, rewards[:, 0])
    rewards[-1] = 0
    reached[-1] = size
    return np.eye(size + 1)[reached].mean(2), rewards


def build(transitions, rewards, discount):
    """It starts in the terminal state, so every other one is unreachable and may be worth infinity."""
    last = len(rewards) - 1
    return ju.tabular_mdp(transitions, rewards, discount, start=last, terminal=[last])


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([1, 1, 1, 1, 0, 0.9, 0.999999]))
def test_solve_finds_the_best_of_all_policies(seed, discount):
    transitions, rewards = random_tables(seed)
    solution, factor = ju.solve(build(transitions, rewards, discount)), min(Fraction(discount), NEARLY_ONE)
    transitions, rewards = transitions[:-1, :, :-1], rewards[:-1]
    policies = itertools.product(*(np.flatnonzero(np.isfinite(row)) for row in rewards))
    best = [max(x) for x in zip(*(evaluate(transitions, rewards, factor, p) for p in policies), strict=True)]

    # A state may be out by the rounding of the rewards that its own policy collects, and no more.
    policy, expected = solution.policy[:-1], to_floats(best)
    rounding = 1e-14 * np.array(
        evaluate(transitions, abs(rewards), min(factor, Fraction(0.999)), policy), float
    )
    for found in (solution.values[:-1], to_floats(evaluate(transitions, rewards, factor, policy))):
        assert np.isclose(found, expected, rtol=1e-9, atol=rounding + 1e-20).all()
    for s, a in np.argwhere(np.isfinite(rewards) & np.isfinite(expected)[:, None]):
        later = sum(Fraction(p) * value for p, value in zip(transitions[s, a], best, strict=True))
        gap = to_floats(best[s] - Fraction(rewards[s, a]) - factor * later)
        slack = 100 * (rounding[s] + transitions[s, a] @ rounding) + 1e-12 * abs(expected[s])
        assert solution.gaps[s, a] == (0 if gap < 1e-20 else pytest.approx(gap, rel=1e-8, abs=slack))


def test_a_batch_is_solved_as_its_members_are():
    tables = [x for x in map(random_tables, range(200)) if x[1].shape == (5, 2) and np.isfinite(x[1]).all()]
    settings = {"next_state": np.arange(5), "terminated": np.arange(5) == 4, "start": 4}
    mdps = [
        ju.TabularMDP(probability=p, reward_mean=r[..., None], discount=(1, 0.9)[i % 2], **settings)
        for i, (p, r) in enumerate(tables)
    ]
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *mdps)
    for options in ({}, {"horizon": 3}, {"policy": np.ones(5, int)}):
        expected = [ju.solve(mdp, **options).q_values for mdp in mdps]
        np.testing.assert_allclose(ju.solve(batch, **options).q_values, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("cost", "value", "action"), [(3, 2, 1), (6, 0, 0)])
def test_waiting_for_nothing_is_chosen_only_if_it_is_best(cost, value, action):
    rows = ([0, 0, 1], [0, 1, 0], [0, 1, 2], [0, 5, -cost])
    solution = ju.solve(ju.sparse_mdp(*rows, terminated=[0, 0, 1], discount=1))
    assert (solution.values[0], solution.policy[0]) == (value, action)


@pytest.mark.parametrize(("back", "value"), [(2e-6, np.inf), (1e-6, -0.5e-6), (0, -1e10)])
def test_a_loop_of_tiny_rewards_is_seen_beside_a_huge_one(back, value):
    rows = ([1, 1, 1, 2, 2], [0, 1, 2, 0, 1], [0, 2, 2, 1, 1], [-1e10, -1e10, -1e-6, -1e-6, back])
    mdp = ju.sparse_mdp(*(np.append(x, 0) for x in rows), terminated=[1, 0, 0, 0, 0, 1], discount=1)
    assert ju.solve(mdp).values[1] == pytest.approx(value)


def test_the_policy_reaches_the_goal_though_every_move_ties():
    maze = ju.grid_world("S...\n.##.\n...G", discount=1)
    assert (ju.solve(maze, policy=ju.solve(maze).policy).values == 1).all()


def test_a_far_larger_reward_elsewhere_hides_no_gap():
    bandit = ju.tabular_mdp(np.eye(2)[:, None].repeat(3, 1), [[1, 0.5, 0], [-1e10] * 3])
    np.testing.assert_allclose(ju.solve(bandit).gaps[0], [0, 0.5, 1])


def test_an_infinite_value_is_refused_only_at_a_start():
    walled = ju.solve(ju.grid_world("S.G#.", discount=1, step_reward=-1))
    assert walled.values.tolist() == [-1, 0, 1, -np.inf] and not walled.gaps[3].any()
    for text, reward in (("S#G", -1), ("S.G", 1)):
        with pytest.raises(ju.InputError, match="lower the discount"):
            ju.solve(ju.grid_world(text, discount=1, step_reward=reward))


@pytest.mark.parametrize("discount", [0.9999, 0.999999])
def test_a_large_ring_near_discount_1(discount):
    size = 20_001
    state, action = np.divmod(np.arange(2 * size), 2)
    one_way = ju.sparse_mdp(state, action, (state + 1) % size, 2.0, discount=discount)
    np.testing.assert_allclose(ju.solve(one_way).values, 2 / (1 - discount), rtol=1e-13)
    both_ways = ju.sparse_mdp(state, action, (state + 2 * action - 1) % size, state == 0, discount=discount)
    distance = np.minimum(np.arange(size), size - np.arange(size))
    np.testing.assert_allclose(ju.solve(both_ways).values, discount**distance / (1 - discount**2), rtol=1e-9)


@pytest.mark.parametrize(("discount", "ending"), [(0.9, 0), (0.999999, 0), (0.95, 0.1), (1, 0.01)])
def test_iteration_agrees_with_factorising_and_keeps_its_tolerance(discount, ending, monkeypatch):
    rng, shape = np.random.default_rng(0), (300, 3, 4)
    mdp = ju.TabularMDP(
        probability=rng.dirichlet(np.ones(4), shape[:2]),
        next_state=rng.integers(300, size=shape),
        reward_mean=rng.normal(size=shape) - 2 * (discount == 1),
        terminated=rng.random(shape) < ending,
        discount=discount,
    )
    exact = ju.solve(mdp)
    for tolerance in (0.1, 1e-6):
        assert np.abs(ju.solve(mdp, tolerance=tolerance).q_values - exact.q_values).max() <= tolerance
    monkeypatch.setattr(linear, "SMALL", 0)
    monkeypatch.setattr(linear, "FLOPS_PER_ENTRY", 1)
    monkeypatch.setattr(linear, "splu", None)
    np.testing.assert_allclose(ju.solve(mdp).q_values, exact.q_values, rtol=1e-12, atol=1e-12)


def test_a_given_policy_is_evaluated():
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3))
    mdp, chances = ju.tabular_mdp(transitions, rewards, 0.8), rng.dirichlet(np.ones(3), 4)
    moves = np.einsum("sa,sat->st", chances, transitions)
    values = np.linalg.solve(np.eye(4) - 0.8 * moves, (chances * rewards).sum(1))
    np.testing.assert_allclose(ju.solve(mdp, policy=chances).q_values, rewards + 0.8 * transitions @ values)
    np.testing.assert_allclose(ju.solve(mdp, policy=chances, horizon=100).values[0], values)
    with pytest.raises(ju.InputError, match="policy must have shape"):
        ju.solve(mdp, policy=[0, 1])
    with pytest.raises(ju.InputError, match="action 0 in state 0, where it is unavailable"):
        ju.solve(ju.grid_world("SG", mask_walls=True), policy=[0, 0])


def test_a_finite_horizon_gives_the_published_totals():
    assert ju.solve(ju.make_env("chain", discount=1), horizon=1000).values[0, 0] == pytest.approx(
        3665.83, abs=0.01
    )
    river = ju.solve(ju.make_env("river-swim", discount=1), horizon=20)
    assert river.values[0, 0] == pytest.approx(3.39726, abs=1e-5)
    assert river.policy[[0, -1], 0].tolist() == [1, 0]  # with no time left, take the small reward
