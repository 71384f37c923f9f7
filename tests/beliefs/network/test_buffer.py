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


@pytest.mark.parametrize("rounds", [1, 2, 7])
def test_a_stretch_follows_its_own_environment(rounds):
    """Three environments, in a ring whose size is no multiple of three."""
    stored, count = buffer.empty(CAPACITY, experience(0)), 3 * rounds
    for t in range(0, count, 3):
        new = jax.tree.map(lambda *each: np.stack(each), *map(experience, range(t, t + 3)))
        stored = jax.jit(buffer.add)(stored, t, new)
    batch = jax.jit(buffer.sample, static_argnums=(3, 4, 5))(seed_key(0), stored, count, 200, STEPS, 3)
    expected = set()
    for first in range(max(0, count - CAPACITY), count):
        stretch = [first]
        while len(stretch) < STEPS and stretch[-1] + 3 < count and stretch[-1] not in TERMINATED | TRUNCATED:
            stretch.append(stretch[-1] + 3)
        expected.add((first, sum(0.5**k * (1 + t) for k, t in enumerate(stretch)), 100 + stretch[-1]))
    found = np.column_stack([batch.observation, batch.reward, batch.next_observation])
    assert set(map(tuple, found.tolist())) == expected
