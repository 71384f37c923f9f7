import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxrl_uncertainty as ju


def gain(value, action, means):
    """Equation 2.1 of Antonov and Dayan."""
    best, second = np.argsort(-np.asarray(means), kind="stable")[:2]
    return max(means[second] - value, 0) if action == best else max(value - means[best], 0)


@pytest.mark.parametrize("means", [[1, 0, 0.5], [2, 2, -1], [100, 104, 99], [0, 30, -30]])
def test_gaussian_vpi_is_the_integral_of_the_gain(dtype, means):
    stds = np.array([2, 1, 3], dtype)
    vpi = jax.jit(ju.numerics.gaussian_vpi)(np.array(means, dtype), stds)
    assert vpi.dtype == dtype
    for action, (mean, std) in enumerate(zip(means, stds.tolist(), strict=True)):
        integral = stats.norm(mean, std).expect(
            lambda x, action=action: gain(x, action, means),
            lb=mean - 12 * std,
            ub=mean + 12 * std,
            points=means,
        )
        assert vpi[action] == pytest.approx(integral, abs=1e-6 * std)


def test_nothing_is_gained_when_certain_or_without_a_choice():
    assert ju.numerics.gaussian_vpi([1.0, 1.0, 0.0], [0.0, 0.0, 0.0]).tolist() == [0, 0, 0]
    assert ju.numerics.gaussian_vpi([1.0], [2.0]).tolist() == [0]
    assert ju.Discrete(jnp.array([[0.0, 1.0]]), jnp.array([[0.5, 0.5]])).vpi().tolist() == [0]


def test_discrete_vpi_is_the_expected_gain():
    rng = np.random.default_rng(0)
    points, probs = rng.normal(size=(3, 6)), rng.dirichlet(np.ones(6), 3)
    means = (points * probs).sum(1)
    expected = [probs[a] @ [gain(x, a, means) for x in points[a]] for a in range(3)]
    np.testing.assert_allclose(ju.Discrete(jnp.array(points), jnp.array(probs)).vpi(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        ju.Gaussian(jnp.array([1.0, -2.0]), jnp.array([0.5, 3.0])),
        ju.Discrete(jnp.array([[0.0, 1.0, 5.0]] * 2), jnp.array([[0.2, 0.8, 0.0], [0.5, 0.1, 0.4]])),
    ],
)
def test_samples_have_the_stated_moments(values):
    draws = jax.vmap(values.sample)(jax.random.split(jax.random.key(0), 10_000))
    for found, stated in ((draws.mean(0), values.mean), (draws.std(0), values.std)):
        np.testing.assert_array_less(abs(found - stated), 4 * values.std / 100)
