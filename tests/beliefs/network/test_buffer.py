import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.beliefs.network import buffer

CAPACITY, STEPS, DRAWS = 8, 3, 4000
TERMINATED, TRUNCATED = {2, 14}, {11}


def experience(t):
    numbers = (t, 0, 1.0 + t, 0.5 * (t not in TERMINATED), 100 + t, t in TERMINATED | TRUNCATED)
    return buffer.Experience(*map(jnp.array, (*numbers, [1.0 * t], [2.0 * t], [[3.0 * t]])))


@pytest.mark.parametrize("count", [1, 5, 8, 16, 18])
def test_stretches_stop_at_episode_ends_and_at_the_newest_step(count):
    stored = buffer.empty(CAPACITY, experience(0))
    for t in range(count):
        stored = jax.jit(buffer.add)(stored, t, experience(t))
    batch = jax.jit(buffer.sample, static_argnums=(3, 4))(seed_key(0), stored, count, DRAWS, STEPS)
    batch = jax.tree.map(np.asarray, batch)
    kept = range(max(0, count - CAPACITY), count)
    assert set(batch.observation) == set(kept)
    for first in kept:
        last = min(first + STEPS - 1, count - 1, *(t for t in TERMINATED | TRUNCATED if t >= first), 99)
        rows, share = batch.observation == first, 1 / len(kept)
        assert abs(rows.mean() - share) <= 4 * np.sqrt(share * (1 - share) / DRAWS)
        assert set(batch.reward[rows]) == {sum(0.5 ** (t - first) * (1 + t) for t in range(first, last + 1))}
        assert set(batch.discount[rows]) == {0.5 ** (last - first + 1) * (last not in TERMINATED)}
        assert set(batch.next_observation[rows]) == {100 + last}
        assert (set(batch.prior[rows, 0]), set(batch.next_prior[rows, 0, 0])) == ({2 * first}, {3 * last})
