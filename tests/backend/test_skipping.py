import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_uncertainty.backend.skipping import repeat_while, replace_if

pytestmark = pytest.mark.usefixtures("either_form")


def test_runs_stop_repeating_at_their_own_trips():
    def count_up(goal):
        return repeat_while(
            lambda total: total < goal, lambda trip, total: total + 10 + trip, jnp.int32(0), 3
        )

    assert jax.vmap(jax.vmap(count_up))(jnp.array([[0, 1], [99, 11]])).tolist() == [[0, 10], [33, 21]]


@pytest.mark.parametrize(("runs", "group"), [(1, 4), (5, 1), (40, 4)])
def test_only_the_runs_that_are_due_are_replaced(runs, group):
    def replace(due, gain, old):
        return replace_if(due, lambda inputs, old: inputs[0] * old + inputs[1], (gain, 1.0), old, group)

    rng = np.random.default_rng(0)
    gain, old = rng.normal(size=runs), rng.normal(size=(runs, 3))
    for due in (rng.random(runs) < 0.4, np.ones(runs, bool), np.zeros(runs, bool)):
        expected = np.where(due[:, None], gain[:, None] * old + 1, old)
        np.testing.assert_allclose(jax.vmap(replace)(due, gain, old), expected, atol=1e-6)
        np.testing.assert_allclose(replace(due[0], gain[0], old[0]), expected[0], atol=1e-6)
