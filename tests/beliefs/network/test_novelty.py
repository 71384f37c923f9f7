import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import ortho_group

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.beliefs.network.novelty import CROWDED_SPREAD, REACH, Novelty

STATES = 20
LEFT, RIGHT = 0, 1
MEMBERS = np.array([[1.0, 3.0], [3.0, 1.0]], np.float32)
ENCODINGS = {
    "index": np.arange(STATES, dtype=np.int32),
    "rotated": ortho_group.rvs(STATES, random_state=0).astype(np.float32),
    "tiny with an offset": 1 + 1e-3 * np.arange(STATES, dtype=np.float32)[:, None],
}


def walk(length, laps=1):
    """Both actions in the first `length` states of a corridor, as rows of state, action and successor."""
    moves = [(s, a, min(max(s + 2 * a - 1, 0), STATES - 1)) for s in range(length) for a in (LEFT, RIGHT)]
    return np.array(moves * laps, np.int32)


def learn(moves, encoding="index", num_cells=32, truncated=False, available=None):
    """The cells after these moves, and the charge for each action in each state."""
    seen = ENCODINGS[encoding]
    spaces = ju.Spaces(STATES, 2) if seen.ndim == 1 else ju.VectorSpaces(seen.shape[1:], 2)
    novelty = Novelty(
        2.0, 0.5, num_cells, spaces if available is None else ju.Spaces.with_available(available)
    )
    state, action, successor = moves.T
    no = np.zeros(len(moves), bool)
    log = ju.Transition(seen[state], action, 0.0 * no, seen[successor], no, no | truncated)

    @jax.jit
    def run():
        cells, _ = jax.lax.scan(
            lambda cells, x: (novelty.record(cells, x), None), novelty.init(seed_key(0)), log
        )
        appeal = jax.lax.fori_loop(0, 50, lambda _, appeal: novelty.plan(cells, appeal), cells.appeal)
        cells = cells._replace(appeal=appeal)
        return cells, jax.vmap(lambda x: MEMBERS - novelty.steer(cells, x, jnp.asarray(MEMBERS)))(seen)

    return run()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_appeal_falls_with_the_distance_to_what_is_untried_in_any_encoding(encoding):
    cells, charges = learn(walk(10, laps=5), encoding)
    assert cells.size == 11 and (cells.counts[:, :10] == 5).all()
    np.testing.assert_allclose(cells.appeal[RIGHT, :10], REACH ** np.arange(10, 0, -1), rtol=1e-5)
    # Going left is a detour of two steps, or of one into the wall. Beyond the walk, all is as new.
    np.testing.assert_allclose(charges[:10, 0, LEFT], [1] + [1 + REACH] * 9, rtol=1e-3)
    np.testing.assert_allclose(charges[:10, :, RIGHT], 0, atol=1e-4)
    np.testing.assert_allclose(charges[10:], 0, atol=1e-4)


def test_nothing_is_charged_once_all_has_been_tried():
    np.testing.assert_array_equal(learn(walk(STATES, laps=5))[1], 0)


def test_what_is_only_reached_as_time_runs_out_has_no_appeal():
    moves = walk(10, laps=5)
    np.testing.assert_array_equal(learn(moves, truncated=moves[:, 2] == 10)[1][:10], 0)


def test_an_unavailable_action_has_no_appeal():
    available = np.ones((STATES, 2), bool)
    available[-1, RIGHT] = False
    moves = walk(STATES, laps=5)
    np.testing.assert_array_equal(
        learn(moves[available[moves[:, 0], moves[:, 1]]], available=available)[1], 0
    )


def test_when_the_cells_run_out_the_members_take_over():
    cells, charges = learn(walk(STATES), num_cells=16)
    assert cells.size == 15
    np.testing.assert_allclose((MEMBERS - charges)[3], 2 + CROWDED_SPREAD * (MEMBERS - 2))
