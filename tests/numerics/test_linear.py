import jax
import numpy as np
import pytest

from jaxrl_uncertainty.numerics.linear import solve_dominant


@pytest.mark.parametrize("size", [1, 9, 40])
def test_agrees_with_numpy_and_never_factorises_a_batch_on_a_cpu(size, x64):
    rng = np.random.default_rng(0)
    systems = np.eye(size) - 0.999 * rng.dirichlet(np.full(size, 0.05), (3, size))
    right = rng.normal(size=(3, size))
    solve = jax.jit(jax.vmap(solve_dominant))
    np.testing.assert_allclose(solve(systems, right), np.linalg.solve(systems, right[..., None])[..., 0])
    calls = [line for line in solve.lower(systems, right).as_text().splitlines() if "@lapack" in line]
    assert bool(calls) == (size == 40) and not any("tensor<3x" in line for line in calls)
