import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxrl_uncertainty.numerics import project_categorical
from jaxrl_uncertainty.numerics.projection import bellman_target, project_target

ATOMS = np.linspace(-2, 4, 7, dtype=np.float32)
weights = arrays(np.float32, 7, elements=st.floats(2**-10, 1, width=32))
numbers = st.one_of(st.floats(-9, 9, width=32), st.sampled_from(ATOMS.tolist()))
project = jax.jit(project_categorical)


def projector():
    return jax.jit(lambda *step: project_target(bellman_target(ATOMS[[0, -1]], *step)))


@given(arrays(np.float32, 7, elements=numbers), weights, st.booleans())
def test_keeps_mass_and_the_mean_of_clipped_values(values, weights, evenly):
    atoms = ATOMS if evenly else ATOMS**3 / 8
    probs = np.asarray(project(atoms, values, weights))
    assert (probs >= 0).all()
    assert probs.sum() == pytest.approx(weights.sum(), rel=1e-5)
    assert probs @ atoms == pytest.approx(weights @ values.clip(atoms[0], atoms[-1]), abs=1e-4)


@pytest.mark.parametrize("platform", ["cpu", "default"])
def test_bellman_targets_match_the_general_projection(platform, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda **branches: branches[platform]())
    project_step = projector()

    @given(numbers, st.one_of(st.floats(0, 1, width=32), st.sampled_from([0.0, 0.5, 1.0])), weights)
    def check(reward, discount, weights):
        expected = project(ATOMS, reward + discount * ATOMS, weights / weights.sum())
        np.testing.assert_allclose(project_step(reward, discount, weights), expected, atol=3e-6)

    check()


def test_runs_with_different_discounts_batch_together():
    discounts, probs = jnp.array([[0.0, 0.05], [0.7, 1.0]]), jnp.arange(7.0) / 21
    batched = jax.vmap(jax.vmap(lambda discount: projector()(0.3, discount, probs)))(discounts)
    expected = [project(ATOMS, 0.3 + discount * ATOMS, probs) for discount in discounts.ravel()]
    np.testing.assert_allclose(batched.reshape(4, 7), expected, atol=1e-6)
