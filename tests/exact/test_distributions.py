import numpy as np
import pytest
from scipy import stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.exact.distributions import sample_returns


def random_tables(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(4, 0.5), (4, 3)), rng.normal(size=(4, 3))


def test_a_batch_of_loops_has_the_closed_form_values():
    loops = ju.sample_env(ju.make_env("modified-loop"), np.arange(50))
    final = (loops.probability * np.asarray(loops.reward_mean)).sum(-1)[:, [4, 8], 0]
    np.testing.assert_allclose(ju.solve(loops).values[:, 0], 0.99**4 * final.max(1), rtol=1e-6)


def test_return_distributions_match_the_mixture_and_keep_the_mean():
    atoms = np.linspace(-3, 7, 201)
    cumulative = ju.return_distributions(ju.make_env("bimodal-chain", discount=0.8), atoms)[0, 0].cumsum()
    expected = np.mean([stats.norm(0.64 * mode, 0.64 * 0.5).cdf(atoms + 0.025) for mode in (0, 4)], axis=0)
    np.testing.assert_allclose(cumulative, expected, atol=0.005)  # one atom holds up to 0.03

    mdp, atoms = ju.tabular_mdp(*random_tables(2), 0.7, reward_std=0.5), np.linspace(-20, 20, 41)
    probs = ju.return_distributions(mdp, atoms)
    np.testing.assert_allclose(probs.sum(-1), 1)
    np.testing.assert_allclose(probs @ atoms, ju.solve(mdp).q_values, atol=1e-7)


@pytest.mark.parametrize("discount", [0.9999, 0.999999])
def test_return_distributions_near_discount_1(discount):
    mdp = ju.tabular_mdp(*random_tables(2), discount, reward_std=0.5)
    atoms = np.linspace(-8, 8, 21) / (1 - discount)
    np.testing.assert_allclose(ju.return_distributions(mdp, atoms) @ atoms, ju.solve(mdp).q_values, rtol=1e-6)


def test_a_free_loop_is_left_and_a_dead_state_is_lowest():
    probs = ju.return_distributions(ju.grid_world("S.G", discount=1), [-1, 0, 1])
    np.testing.assert_allclose(probs[..., 2], 1)
    walled = ju.grid_world("S.G#.", discount=1, step_reward=-1)
    assert ju.return_distributions(walled, np.arange(-5, 2))[3, 0, 0] == pytest.approx(1)
    assert set(sample_returns(walled, 1.0)) == {-2, -1, 0, 1}


@pytest.mark.parametrize(("size", "mean", "variance"), [(12, 5.88, 25.4), (50, 5.90, 24.5)])
def test_meta_prior_moments(size, mean, variance):
    atoms = np.linspace(-5, 15, size)
    probs = ju.meta_prior(ju.make_env("modified-loop", terminal_reset=False), atoms)[0, 0]
    # Four standard errors of an average over 1,000 environments.
    assert probs @ atoms == pytest.approx(mean, abs=4 * 0.09)
    assert probs @ atoms**2 - (probs @ atoms) ** 2 == pytest.approx(variance, abs=4 * 0.4)
