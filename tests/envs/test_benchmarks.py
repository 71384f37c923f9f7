import numpy as np
import pytest

import jaxrl_uncertainty as ju


def best_total(mdp, steps):
    """The highest expected undiscounted reward in `steps` steps, by backward induction."""
    values, probability = np.zeros(mdp.spaces.num_states), mdp.probability
    for _ in range(steps):
        values = (probability * (mdp.reward_mean + ~mdp.terminated * values[mdp.next_state])).sum(-1).max(-1)
    return mdp.start @ values


@pytest.mark.parametrize(
    ("name", "steps", "known", "tolerance"),
    [
        ("chain", 1000, 3665.83, 0.005),
        ("loop", 1000, 400, 0),
        ("flag-maze", 20_000, 1826, 1),
        ("river-swim", 20, 3.39726, 5e-6),
    ],
)
def test_best_total_reward(name, steps, known, tolerance):
    assert best_total(ju.make_env(name), steps) == pytest.approx(known, abs=tolerance)


def test_six_arms_values():
    best_room = 6000 / 0.05
    hub = 0.95 * 0.01 * best_room / (1 - 0.95 * 0.99)
    solution = ju.solve(ju.make_env("six-arms"))
    np.testing.assert_allclose(solution.values, [hub, *[0.95 * hub] * 4, 1660 / 0.05, best_room])
    np.testing.assert_allclose(
        solution.q_values[1], np.where(np.arange(6) == 4, 0.95 * hub, 50 + 0.95**2 * hub)
    )


@pytest.mark.parametrize("stochastic", [False, True])
def test_deep_sea_value(stochastic):
    mdp = ju.sample_env(ju.make_env("deep-sea", stochastic=stochastic, discount=1), 0)
    success = 0.9 if stochastic else 1  # after a failure, the best policy stops paying
    known = success**9 - 0.001 * sum(success**step for step in range(10))
    assert ju.solve(mdp).values[0] == pytest.approx(known, rel=1e-5)
    noisy = np.flatnonzero(np.asarray(mdp.reward_std).any((1, 2)))
    assert noisy.tolist() == ([90, 99] if stochastic else [])


def test_deep_sea_draws_its_actions_for_each_cell_and_sample():
    right = ju.solve(ju.sample_env(ju.make_env("deep-sea"), range(200))).policy[:, ::11]
    assert right.mean(0) == pytest.approx(0.5, abs=4 * 0.5 / 200**0.5)
    assert len(np.unique(right, axis=0)) > 150


def test_deep_sea_must_be_solved_in_time():
    bad = np.arange(20_000) < np.array([[90], [1100], [9000]])
    np.testing.assert_equal(ju.deep_sea_solved_at(bad, 10), [101, np.inf, np.inf])
    np.testing.assert_equal(ju.deep_sea_solved_at(bad, 50), [101, 1223, np.inf])


@pytest.mark.slow
def test_random_mdps_match_what_they_declare():
    family = ju.make_env("random-mdp", reward_density=0.25)
    samples = ju.sample_env(family, range(50))
    rewards, probability = np.asarray(samples.reward_mean[..., 0]), samples.probability
    assert 0 <= rewards.min() <= rewards.max() <= family.spec.step_rewards[1]
    assert (rewards > 0).mean() == pytest.approx(0.25, abs=0.03)
    assert (probability**2).mean() == pytest.approx(1 / 6, abs=0.005)  # Beta(1, 2)
    assert np.unique(samples.next_state).tolist() == list(range(20))


def test_the_stochastic_deep_sea_is_solved_under_80_percent_and_from_episode_100():
    episode = np.arange(1, 1001)
    bad = [episode <= 90, episode <= 3, episode % 7 > 0]
    assert ju.deep_sea_solved_at(bad, 10).tolist() == [101, 4, 7]
    assert ju.deep_sea_solved_at(bad, 10, stochastic=True).tolist() == [113, 100, np.inf]
