import jax
import numpy as np
import pytest
from scipy import stats

from jaxrl_uncertainty.backend.keys import bits, integers, normal, seed_key, uniform
from jaxrl_uncertainty.core.draws import run_keys, step_keys

SEEDS = np.arange(1_000_000, dtype=np.uint32)


def test_a_million_seeds_give_a_million_keys_for_every_purpose():
    keys = jax.jit(jax.vmap(lambda seed: run_keys(seed_key(seed))))(SEEDS)
    numbers = np.concatenate([np.asarray(jax.random.key_data(key)).view(np.uint64) for key in keys])
    assert len(np.unique(numbers)) == len(keys) * len(SEEDS)


def test_draws_are_uniform_and_independent_across_seeds_steps_and_purposes():
    def draws(seed, time):
        keys = step_keys(run_keys(seed_key(seed)).steps, time)
        return jax.numpy.append(uniform(keys.act), uniform(keys.env, (2,)))

    table = np.asarray(jax.jit(jax.vmap(jax.vmap(draws, (None, 0)), (0, None)))(SEEDS[:600], SEEDS[:600]))
    assert 0 < table.min() < table.max() < 1 and stats.kstest(table.ravel(), "uniform").pvalue > 1e-3
    for axis in range(3):
        for lag in range(1, 3):
            rows = np.moveaxis(table, axis, 0)
            counts = np.histogram2d(rows[:-lag].ravel(), rows[lag:].ravel(), 32)[0]
            assert stats.chi2_contingency(counts).pvalue > 1e-3


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey, seed_key])
def test_users_consecutive_keys_draw_well(make_key):
    def draws(seed):
        return normal(make_key(seed)), integers(make_key(seed), 7), bits(make_key(seed))

    gaussian, dice, words = jax.jit(jax.vmap(draws))(SEEDS[:50_000])
    assert stats.kstest(gaussian, "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount(dice)).pvalue > 1e-3
    ones = np.unpackbits(np.asarray(words).view(np.uint8)).reshape(-1, 32).mean(0)
    assert np.abs(ones - 0.5).max() < 4.5 * 0.5 / 50_000**0.5
