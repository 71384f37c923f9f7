import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.numerics.gamma import log_gamma_draw

DRAWS = 100_000


@pytest.mark.parametrize("shape", [1e-4, 0.3, 1, 7, 1e4])
def test_draws_follow_the_gamma_distribution(shape):
    draws = np.asarray(jax.jit(log_gamma_draw)(seed_key(0), jnp.full(DRAWS, shape, float)), np.float64)
    assert stats.kstest(draws, stats.loggamma(shape).cdf).statistic < 2 / DRAWS**0.5
    assert abs(stats.spearmanr(draws[1:], draws[:-1]).statistic) < 4 / DRAWS**0.5
