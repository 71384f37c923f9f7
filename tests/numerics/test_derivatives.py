import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from jaxrl_uncertainty import numerics

THREE, SPREADS, PROBS = np.array([1.0, 0.1, 0.5]), np.array([2.0, 1.0, 3.0]), np.array([0.5, 0.2, 0.3])
BELIEF = numerics.NormalGamma(4.59, 2.95, 1.51, 9.68)
EXACT_MINKA = numerics.MinkaSolver(1e-13, 10_000)


def dirichlet_update(solver):
    return lambda alpha, *rest: numerics.dirichlet_mixture_update(alpha, np.arange(3.0), *rest, solver)


CALLS = {
    "inverse_digamma": (numerics.inverse_digamma, THREE),
    "project_categorical": (numerics.project_categorical, np.array([0.0, 0.7, 2.0]), THREE, PROBS),
    "increment": (dirichlet_update(None), SPREADS, 0.25, 0.8, PROBS),
    "minka": (dirichlet_update(EXACT_MINKA), SPREADS, 0.25, 0.8, PROBS),
    "normal_gamma": (numerics.normal_gamma_mixture_update, BELIEF, 1.0, 0.9, BELIEF),
    "gaussian_vpi": (numerics.gaussian_vpi, THREE, SPREADS),
    "student_t_vpi": (numerics.student_t_vpi, THREE, SPREADS, 3.0),
    "beta": (numerics.unbiased_inverse_temperature, THREE, SPREADS),
    "mellowmax": (numerics.mellowmax, THREE, 2.0, PROBS),
    "wasserstein": (
        lambda x, y: numerics.wasserstein(x, PROBS, y, np.full(3, 1 / 3)),
        THREE,
        np.sort(SPREADS) / 4.3,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_derivatives_match_finite_differences(x64, name):
    function, *arguments = CALLS[name]
    check_grads(jax.jit(function), arguments, order=1, eps=1e-5, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("value", [0.0, 1.0, 1.5, 2.0])
def test_projection_moves_the_mean_one_for_one_even_on_an_atom(value):
    atoms = jnp.arange(3.0)
    assert jax.grad(lambda x: numerics.project_categorical(atoms, x[None], jnp.ones(1)) @ atoms)(value) == 1

    def mean_gained(reward, discount):
        return numerics.dirichlet_mixture_update(jnp.ones(3), atoms, reward, discount, PROBS) @ atoms

    if value < 2:
        np.testing.assert_allclose(jax.grad(mean_gained, (0, 1))(value, 0.0), [1, PROBS @ atoms], rtol=1e-4)


@pytest.mark.parametrize(("beta", "by_beta", "by_values"), [(0, 1 / 3, [1 / 3] * 3), (np.inf, 0, [0, 0, 1])])
def test_mellowmax_has_its_limits_derivatives(beta, by_beta, by_values):
    gradient = jax.grad(numerics.mellowmax, (0, 1))(jnp.arange(3.0), float(beta))
    np.testing.assert_allclose(np.append(*gradient), [*by_values, by_beta], atol=1e-6)


def test_vpi_has_finite_derivatives_with_no_rival_or_no_spread():
    for mean, std in [([1.0], [2.0]), ([1.0, 1.0, 0.0], [0.0, 0.0, 0.0])]:
        for vpi in (numerics.gaussian_vpi, lambda loc, scale: numerics.student_t_vpi(loc, scale, 3.0)):
            chex.assert_tree_all_finite(jax.jit(jax.jacrev(vpi, (0, 1)))(np.array(mean), np.array(std)))


BATCH = np.ones((2, 3))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (numerics.gaussian_vpi, (BATCH, BATCH)),
        (numerics.student_t_vpi, (BATCH, BATCH, 3)),
        (numerics.mellowmax, (BATCH, 1.0)),
        (numerics.mellowmax, (THREE, THREE)),
        (numerics.random_argmax, (jax.random.key(0), BATCH)),
        (numerics.project_categorical, (THREE, BATCH, BATCH)),
        (numerics.wasserstein, (BATCH, BATCH, THREE, PROBS)),
        (numerics.dirichlet_mixture_update, (BATCH, THREE, 0, 0, BATCH)),
        (numerics.normal_gamma_mixture_update, (BELIEF, THREE, 0.9, BELIEF)),
    ],
)
def test_a_batch_is_refused_rather_than_reduced_along_the_wrong_axis(function, arguments):
    with pytest.raises(AssertionError, match="rank"):
        function(*arguments)


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True, without_device=True)
    def test_reference_values(self):
        mean, spread = np.array([1.0, 0.0, 0.5]), SPREADS
        found = (
            self.variant(numerics.gaussian_vpi)(mean, spread),
            self.variant(numerics.student_t_vpi)(mean, spread, 3.0),
        )
        expected = np.array([0.5726894, 0.0833155, 0.9634111]), np.array([0.8754723, 0.2179956, 1.4192544])
        chex.assert_trees_all_close(found, expected, rtol=1e-5)


def test_mellowmax_takes_a_negative_beta_and_unavailable_actions():
    assert numerics.mellowmax([0, 1, 2], -1.0) == pytest.approx(-np.log(np.exp([0, -1, -2]).mean()), rel=1e-5)
    gradient = jax.grad(numerics.mellowmax)(jnp.array([0, 1, -np.inf]), 0.0)
    np.testing.assert_allclose(gradient, [0.5, 0.5, 0], atol=1e-6)
