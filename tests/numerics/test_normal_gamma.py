import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from jaxrl_uncertainty.numerics import NormalGamma, normal_gamma_mixture_update
from jaxrl_uncertainty.numerics.normal_gamma import MIN_SHAPE, add_increment, moment_increment


def by_adaptive_quadrature(belief, reward, discount, successor):
    """Dearden's equations as they stand, in float64, integrated over asinh of the standardised return."""
    (m, n, a, b), (next_m, next_n, next_a, next_b) = belief, successor
    scale, dof = discount * np.sqrt(next_b * (next_n + 1) / (next_a * next_n)), 2 * next_a
    centre = reward + discount * next_m - m

    def integrand(u):
        distance = centre + scale * np.sinh(u)
        growth = 1 + n * distance**2 / (2 * (n + 1) * b)
        density = np.exp(-(dof + 1) / 2 * np.log1p(np.sinh(u) ** 2 / dof)) * np.cosh(u)
        shift = distance / np.sqrt(b)
        return density * np.array([1, 1 / growth, shift / growth, shift**2 / growth, np.log(growth)])

    breaks = [0, np.arcsinh(-centre / scale)] if discount else [0]
    sums = integrate.quad_vec(integrand, -25, 25, epsrel=1e-12, points=breaks)[0]
    precision, first, second, log_growth = sums[1:] / sums[0]
    count = 1 / (1 / (n + 1) + (a + 0.5) * (second - first**2 / precision) / (n + 1) ** 2)
    gap = np.log((a + 0.5) * precision) - special.digamma(a + 0.5) + log_growth
    shape = max(optimize.brentq(lambda x: np.log(x) - special.digamma(x) - gap, 1e-3, a + 1), MIN_SHAPE)
    return m + np.sqrt(b) * first / precision / (n + 1), count, shape, shape * b / ((a + 0.5) * precision)


def random_cases(size):
    """Counts from 1 to 3,000, shapes from 1.1 to 3,000, and spreads up to 100 times apart."""
    rng = np.random.default_rng(0)

    def beliefs():
        count, shape, std = np.exp(rng.uniform(np.log([1, 1.1, 0.1]), np.log([3000, 3000, 10]), (size, 3))).T
        return [rng.normal(0, 3, size), count, shape, shape * std**2]

    columns = [*beliefs(), rng.normal(0, 2, size), rng.choice([0, 0.01, 0.5, 0.9, 0.99, 1], size), *beliefs()]
    return np.float64(np.float32(columns)).T


def update(case):
    return jnp.stack(normal_gamma_mixture_update(NormalGamma(*case[:4]), *case[4:6], NormalGamma(*case[6:])))


@pytest.fixture(scope="module")
def cases_and_answers():
    cases = random_cases(150)
    return cases, np.array([by_adaptive_quadrature(case[:4], *case[4:6], case[6:]) for case in cases])


def test_each_increment_is_within_a_percent_of_adaptive_quadrature(dtype, cases_and_answers):
    cases, expected = cases_and_answers
    updated = jax.jit(jax.vmap(update))(cases.astype(dtype))
    assert updated.dtype == dtype
    allowed = 0.01 * np.abs(expected - cases[:, :4]) + np.finfo(dtype).eps * np.abs(cases[:, :4])
    assert (np.abs(np.float64(updated) - expected) <= allowed).all()


def test_matches_a_thirty_digit_solution():
    belief = NormalGamma(4.59, 2.95, 1.51, 9.68)
    updated = normal_gamma_mixture_update(belief, 1, 0.99, belief)
    np.testing.assert_allclose(updated, (4.752209, 2.959765, 1.505288, 9.760493), rtol=2e-6)


def test_moment_updating_averages_the_conjugate_updates_rate():
    belief, successor = NormalGamma(1.0, 3.0, 2.0, 5.0), NormalGamma(-2.0, 2.0, 3.0, 4.0)
    target = stats.t(6, 0.5 + 0.9 * -2, 0.9 * np.sqrt(4 * 3 / (3 * 2)))
    rate = target.var() / 2 + 3 * (target.mean() - 1) ** 2 / (2 * 4)
    increment = moment_increment(belief, 0.5, 0.9, successor)
    np.testing.assert_allclose(increment, ((target.mean() - 1) / 4, 1, 0.5, rate), rtol=1e-6)


def test_float32_counts_do_not_stall():
    large, draws = NormalGamma(*jnp.full(4, 1e8)), jnp.linspace(0, 1, 1000, endpoint=False)
    added = jax.vmap(lambda draw: add_increment(large, NormalGamma(1, 1, 1, 1), draw))(draws)
    np.testing.assert_allclose(np.mean(np.float64(added) - 1e8, 1), 1, atol=0.02)
