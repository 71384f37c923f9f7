import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from scipy.special import digamma

from jaxrl_uncertainty.numerics import inverse_digamma, special


def test_inverse_digamma(dtype):
    x = np.geomspace(1e-6, 1e9, 300)
    result = jax.vmap(inverse_digamma)(digamma(x).astype(dtype))
    assert result.dtype == dtype
    np.testing.assert_allclose(result, x, rtol=40 * np.finfo(dtype).eps)


@mp.workdps(40)
@pytest.mark.parametrize("x", [0.5, 1.0, 1.7, 30.0, 1e5])
def test_fits_match_mpmath(x64, x):
    def remainder(x):
        return mp.exp(mp.digamma(x)) - x + 0.5

    start = mp.mpf(x)
    assert special.exp_digamma_remainder(jnp.array(x)) == pytest.approx(
        float(remainder(start)), rel=6e-7, abs=0
    )
    for c in (0.01, 0.5, 0.9):
        above = mp.digamma(start + c) - mp.digamma(start) - c / start
        assert special.digamma_above_chord(jnp.array(x), c) == pytest.approx(float(above), rel=7e-6, abs=0)
        y, moved = (mp.exp(mp.digamma(v)) for v in (start, start + c))
        change = special.remainder_change(jnp.array(float(y)), float(moved - y))
        assert change == pytest.approx(float(remainder(start + c) - remainder(start)), rel=2e-4, abs=0)


def test_unbiased_addition_keeps_counting_where_float32_stalls():
    draws = jax.random.uniform(jax.random.key(0), (10_000,))
    total, _ = jax.lax.scan(lambda x, u: (special.add_unbiased(x, 0.3, u), None), jnp.float32(2e7), draws)
    # Each step rounds up by 2 with probability 0.15.
    assert float(total) - 2e7 == pytest.approx(3000, abs=4 * 2 * np.sqrt(10_000 * 0.15 * 0.85))
