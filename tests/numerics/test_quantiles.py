import jax
import numpy as np
import pytest
from scipy import stats

import jaxrl_uncertainty as ju


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1000, 1), (0, 50)])
def test_wasserstein_matches_scipy(offset, spread):
    rng = np.random.default_rng(0)
    points, probs = np.float32(offset + spread * rng.normal(size=7)), rng.dirichlet(np.ones(7))
    atoms, atom_probs = offset + np.arange(-3.0, 5.0), np.array([0, 1, 3, 0, 0, 4, 2, 0]) / 10
    distance = jax.jit(ju.numerics.wasserstein)(points, probs, atoms, atom_probs)
    assert distance == pytest.approx(stats.wasserstein_distance(points, atoms, probs, atom_probs), rel=1e-5)
