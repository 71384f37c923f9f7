import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from scipy import special

from jaxrl_uncertainty.numerics import MinkaSolver, dirichlet_mixture_update

EXAMPLE = (np.arange(4.0), 0.25, 0.9, np.array([0.4, 0.3, 0.2, 0.1]))


@mp.workdps(30)
def exact_update(alpha, atoms, reward, discount, weights):
    """Theorem 1 by Newton's method, until the 30-digit residual vanishes."""
    alpha, weights = ([mp.mpf(float(x)) for x in xs] for xs in (alpha, weights))
    low, last = mp.mpf(float(atoms[0])), len(atoms) - 1
    spacing = (float(atoms[-1]) - low) / last
    expected_log = [mp.digamma(a) - mp.digamma(sum(alpha) + 1) for a in alpha]
    x = list(alpha)
    for j, weight in enumerate(w / sum(weights) for w in weights):
        position = min(max((float(reward) + float(discount) * (low + j * spacing) - low) / spacing, 0), last)
        below = min(int(position), last - 1)
        for m, count in ((below, below + 1 - position), (below + 1, position - below)):
            expected_log[m] += weight * (mp.digamma(alpha[m] + count) - mp.digamma(alpha[m]))
            x[m] += weight * count
    for _ in range(50):
        of_total = mp.digamma(sum(x))
        residual = np.array(
            [float(mp.digamma(v) - of_total - t) for v, t in zip(x, expected_log, strict=True)]
        )
        if np.abs(residual).max() < 1e-19:
            return np.array(x, float)
        point = np.array(x, float)
        step = np.linalg.solve(
            np.diag(special.polygamma(1, point)) - special.polygamma(1, point.sum()), residual
        )
        x = [max(v - s, v / 2) for v, s in zip(x, step, strict=True)]
    raise AssertionError("the reference did not converge")


def hard_cases(size, count):
    rng = np.random.default_rng(size)
    atoms = np.linspace(-5, 15, size)
    ends = np.eye(size)[0] + np.eye(size)[-1]
    yield np.ones(size), atoms, 0.0, 1.0, ends / 2
    yield np.ones(size) + np.eye(size)[0] * (1e5 - size), atoms, 0.0, 1.0, ends / 2
    for case in range(count):
        evidence = 1e5 - size if case % 5 == 0 else 10 ** rng.uniform(-2, 5)
        alpha = 1 + evidence * rng.dirichlet(np.full(size, rng.choice([0.02, 0.3, 5])))
        reward = rng.choice([0, rng.choice(atoms), rng.uniform(-10, 20), rng.normal(), -50, 50])
        discount = [0, 1, 0.99, 1e-4, 0.5, 2 / 3, rng.random()][case % 7]
        yield alpha, atoms, reward, discount, rng.dirichlet(np.full(size, rng.choice([0.05, 1, 10])))


@pytest.mark.parametrize(("size", "count"), [(2, 70), (3, 70), (12, 42), (51, 14), (101, 14)])
def test_matches_mpmath(dtype, size, count):
    cases = [[np.asarray(x, dtype) for x in case] for case in hard_cases(size, count)]
    updated = jax.vmap(dirichlet_mixture_update)(*map(np.stack, zip(*cases, strict=True)))
    assert updated.dtype == dtype
    for case, result in zip(cases, np.asarray(updated), strict=True):
        exact = exact_update(*case)
        tolerance = 1e-4 * np.maximum(1, np.abs(exact - case[0])) + np.spacing(exact.astype(dtype))
        np.testing.assert_array_less(np.abs(result - exact), tolerance)


@pytest.mark.parametrize(
    ("scale", "increment"),
    [
        (1, [0.1621564, 0.1642883, -0.0194609, -0.2186217]),
        (1000, [0.2145787, 0.1842418, -0.0161119, -0.2364595]),
    ],
)
def test_reference_values(x64, scale, increment):
    alpha = scale * np.arange(1.0, 5.0)
    np.testing.assert_allclose(dirichlet_mixture_update(alpha, *EXAMPLE) - alpha, increment, atol=1e-5)


def test_concentrations_below_the_floor(x64):
    alpha = np.array([0.5, 0.7, 0.5, 20])
    np.testing.assert_allclose(
        dirichlet_mixture_update(alpha, *EXAMPLE), exact_update(alpha, *EXAMPLE), atol=1e-4
    )


def test_keeps_float32_when_float64_is_available(x64):
    assert dirichlet_mixture_update(np.ones(4, np.float32), *EXAMPLE).dtype == np.float32


def test_minka_solver_agrees_where_it_converges(x64):
    alpha = np.arange(1.0, 5.0)
    result = dirichlet_mixture_update(alpha, *EXAMPLE, solver=MinkaSolver(tolerance=1e-10))
    np.testing.assert_allclose(result, exact_update(alpha, *EXAMPLE), atol=1e-5)


def test_minka_fits_any_expected_log_and_obeys_its_cap(x64):
    alpha = np.array([[0.05, 3.0, 0.4], [7.0, 1.0, 20.0]])
    expected_log = special.digamma(alpha) - special.digamma(alpha.sum(1, keepdims=True))
    np.testing.assert_allclose(jax.vmap(MinkaSolver(1e-10).fit)(expected_log), alpha, rtol=1e-7)
    once = MinkaSolver(max_iterations=1).fit(expected_log[1])
    np.testing.assert_allclose(special.digamma(np.asarray(once)), special.digamma(3) + expected_log[1])


@pytest.mark.parametrize(
    ("alpha", "atoms", "discount", "message"),
    [
        ([1, 1, 0.1], [0, 1, 2], 0.9, "at least"),
        ([1, 1, 1], [0, 1, 5], 0.9, "evenly"),
        ([1, 1, 1], [0, 1, 2], 1.5, "discount"),
    ],
)
def test_input_outside_its_domain_never_gives_a_number(alpha, atoms, discount, message):
    arguments = (jnp.array(alpha, float), jnp.array(atoms, float), 0.0, discount, jnp.ones(3) / 3)
    with pytest.raises(ValueError, match=message):
        dirichlet_mixture_update(*arguments)
    assert np.isnan(jax.jit(dirichlet_mixture_update)(*arguments)).all()
