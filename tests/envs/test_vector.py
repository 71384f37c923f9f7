import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju


class Fixed(ju.Agent):
    """Acts on the sign of one observed number, or always takes action 0."""

    shapes: tuple
    weights: np.ndarray

    @property
    def spaces(self):
        return self.shapes

    def init(self, key):
        return ()

    def act(self, key, state, observation):
        return ((observation * self.weights).sum() > 0).astype("int32")

    def update(self, key, state, transition):
        return state


def test_features_change_the_observations_and_nothing_else():
    env = ju.make_env("modified-loop")
    features = np.arange(18.0).reshape(9, 2)
    seen = ju.with_features(env, features)
    plain, featured = Fixed(env.spaces, np.zeros(())), Fixed(seen.spaces, np.zeros(2))
    _, indices = ju.rollout(plain, env, 3, 20)
    _, vectors = ju.rollout(featured, seen, 3, 20)
    np.testing.assert_array_equal(vectors.observation, features[indices.observation])
    np.testing.assert_array_equal(vectors.next_observation, features[indices.next_observation])
    expected, results = ju.sweep(plain, env, 16, 100), ju.sweep(featured, seen, 16, 100)
    assert expected["regret"].max() > 0
    for metric in ("regret", "total_reward", "late_return"):
        np.testing.assert_allclose(results[metric], expected[metric], rtol=1e-6)
    # Each episode takes five steps, and pays on the last.
    returns = results["episode_return"].sel(agent="agent", seed=3, step=slice(1, 20))
    np.testing.assert_allclose(returns, np.where(indices.terminated, indices.reward, np.nan), rtol=1e-6)


def test_default_features_are_one_hot():
    env = ju.with_features(ju.make_env("bimodal-chain"))
    np.testing.assert_array_equal(env.reset(jax.random.key(0))[1], [1, 0, 0])


@pytest.mark.parametrize("features", [[1, 2, 3], np.ones((4, 2)), np.full((3, 2), np.nan), np.ones((3, 0))])
def test_bad_features_are_refused(features):
    with pytest.raises(ju.InputError, match="features"):
        ju.with_features(ju.make_env("bimodal-chain"), features)


@pytest.mark.gymnax
def test_gymnax_keeps_termination_apart_from_the_time_limit():
    env = ju.from_gymnax("CartPole-v1", max_steps_in_episode=15)
    _, falling = ju.rollout(Fixed(env.spaces, np.zeros(4)), env, 0, 30)
    assert falling.terminated.sum() >= 2 and not falling.truncated.any()
    fallen = np.abs(falling.next_observation[:, 2]) > np.radians(12)
    np.testing.assert_array_equal(falling.terminated, fallen)  # so this is no observation after a reset

    balancer = Fixed(env.spaces, np.array([0.0, 0.0, 1.0, 1.0]))
    _, balanced = ju.rollout(balancer, env, 0, 30)
    assert np.flatnonzero(balanced.truncated).tolist() == [14, 29] and not balanced.terminated.any()
    continues = (balanced.next_observation[:-1] == balanced.observation[1:]).all(1)
    np.testing.assert_array_equal(continues, ~balanced.truncated[:-1])

    results = ju.sweep(balancer, env, 2, 150)
    assert (results["late_return"] == 15).all()
    assert results["regret"].isnull().all() and results["optimal_episode_share"].isnull().all()


@pytest.mark.gymnax
def test_a_gymnax_task_of_your_own_can_draw_from_poisson():
    from gymnax.environments.classic_control import CartPole

    class Arrivals(CartPole):
        def step_env(self, key, state, action, params):
            observation, state, _, *rest = super().step_env(key, state, action, params)
            return observation, state, jax.random.poisson(key, 4.0).astype(float), *rest

    env = ju.from_gymnax(Arrivals())
    _, steps = ju.rollout(Fixed(env.spaces, np.zeros(4)), env, 0, 400)
    assert steps.reward.mean() == pytest.approx(4, abs=4 * np.sqrt(4 / 400))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Pendulum-v1", {}, "continuous actions"),
        ("CartPole", {}, "did you mean 'CartPole-v1'"),
        ("CartPole-v1", {"gravty": 1}, "did you mean 'gravity'"),
        ("CartPole-v1", {"gravity": "high"}, "gravity must be numeric"),
        ("CartPole-v1", {"reward_range": (1, 0)}, "reward_range"),
    ],
)
@pytest.mark.gymnax
def test_gymnax_refusals(name, settings, message):
    with pytest.raises(ju.InputError, match=message):
        ju.from_gymnax(name, **settings)


@pytest.mark.gymnax
@pytest.mark.parametrize("name", ["DiscountingChain-bsuite", "UmbrellaChain-bsuite", "Catch-bsuite"])
def test_gymnax_runs_in_64_bits(name, x64):
    env = ju.from_gymnax(name)
    _, steps = ju.rollout(Fixed(env.spaces, np.zeros(())), env, 0, 120)
    assert steps.reward.dtype == np.float64 and steps.reward.any()
