import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.numerics.choice import draw_index, random_argmax

KEYS = jax.vmap(seed_key)(jnp.arange(20_000))


def assert_frequencies(draws, probs):
    counts, probs = np.bincount(draws, minlength=len(probs)), np.array(probs)
    assert not counts[probs == 0].any()
    assert probs.max() == 1 or stats.chisquare(counts[probs > 0], len(draws) * probs[probs > 0]).pvalue > 1e-3


@pytest.mark.parametrize("scores", [[3], [1, 1], [0, 2], [5, 1, 5, 5, -np.inf], [0] * 17])
def test_ties_break_uniformly(scores):
    best = np.equal(scores, max(scores))
    assert_frequencies(jax.vmap(random_argmax, (0, None))(KEYS, jnp.array(scores, float)), best / best.sum())


@pytest.mark.parametrize("probs", [[1], [0.3, 0.7], [0, 0.5, 0.125, 0, 0.375, 0], [0.125] * 8])
def test_draws_follow_their_distribution(probs):
    assert_frequencies(jax.vmap(draw_index, (0, None))(KEYS, np.cumsum(probs)), probs)
