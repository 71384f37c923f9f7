import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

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


@pytest.mark.parametrize("dof", [1.5, 2.2, 3, 30, 6000, 1e9])
def test_student_t_vpi_is_the_integral_of_the_gain(dtype, dof):
    means, scales = [1, 0, 0.5, -40, 1], [2, 1, 3, 0.5, 0.01]
    vpi = jax.jit(ju.numerics.student_t_vpi)(np.array(means, dtype), np.array(scales, dtype), dtype(dof))
    assert vpi.dtype == dtype
    for action, (mean, scale) in enumerate(zip(means, scales, strict=True)):
        # By parts, the gain's mean is the area under the tail beyond the rival's mean, which is 1.
        area = integrate.quad(lambda t: special.stdtr(dof, -t), abs(mean - 1) / scale, np.inf)[0]
        assert vpi[action] == pytest.approx(scale * area, abs=1e-6 * scale)


def test_student_t_vpi_matches_a_thirty_digit_solution():
    vpi = ju.numerics.student_t_vpi([1, 0, 0.5], [2, 1, 3], 3)
    np.testing.assert_allclose(vpi, [0.8754723, 0.2179956, 1.4192544], atol=1e-6)


def test_nothing_is_gained_when_certain_or_without_a_choice():
    assert ju.numerics.gaussian_vpi([1.0, 1.0, 0.0], [0.0, 0.0, 0.0]).tolist() == [0, 0, 0]
    assert ju.numerics.gaussian_vpi([1.0], [2.0]).tolist() == [0]
    assert ju.numerics.student_t_vpi([1.0, 1.0, 0.0], [0.0, 0.0, 0.0], 3).tolist() == [0, 0, 0]
    assert ju.numerics.student_t_vpi([1.0], [2.0], 3).tolist() == [0]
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
        ju.StudentT(jnp.array([1.0, -2.0]), jnp.array([0.5, 3.0]), jnp.array([7.0, 1e6])),
        ju.Discrete(jnp.array([[0.0, 1.0, 5.0]] * 2), jnp.array([[0.2, 0.8, 0.0], [0.5, 0.1, 0.4]])),
    ],
)
def test_samples_have_the_stated_moments(values):
    draws = jax.vmap(values.sample)(jax.random.split(jax.random.key(0), 10_000))
    for found, stated in ((draws.mean(0), values.mean), (draws.std(0), values.std)):
        np.testing.assert_array_less(abs(found - stated), 4 * values.std / 100)
