import warnings

import gymnasium
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.defaults import default_support
from jaxrl_uncertainty.exact.distributions import sample_returns


def corridor(reward, discount, reward_std=0.0, length=30):
    state = np.arange(length)
    ends = state == length - 1
    return ju.sparse_mdp(state, 0, state + ~ends, reward, 1, reward_std, ends, discount)


def ring(rewards, discount, reward_std=0.0):
    return ju.tabular_mdp(np.full((2, 1, 2), 0.5), np.reshape(rewards, (2, 1)), discount, reward_std)


HARD_CASES = {
    "costs with no discount": corridor(-1, 1),
    "gains with no discount": corridor(1e4, 1),
    "a late prize": corridor([-1] * 29 + [50], 0.99, 0.5),
    "noise alone": ring([0, 0], 0.95, 1),
    "tiny and noisy": ring([-1e-3, 2e-3], 0.99, 1e-3),
    "noise on the worst state": ju.tabular_mdp(np.eye(2)[:, None], [[1000], [1010]], 0.9, [[3], [0]]),
    "one reward": ring([-5, -5], 0.9),
}


@pytest.mark.parametrize("optimistic", [False, True])
@pytest.mark.parametrize("num_atoms", [3, 12, 51])
@pytest.mark.parametrize("mdp", HARD_CASES.values(), ids=HARD_CASES)
def test_default_supports_keep_the_mean_through_every_projection(mdp, num_atoms, optimistic):
    atoms = np.linspace(*default_support(mdp.spec, num_atoms, optimistic), num_atoms)
    means = ju.return_distributions(mdp, atoms) @ atoms
    np.testing.assert_allclose(means, ju.solve(mdp).q_values, atol=0.002 * np.ptp(mdp.spec.return_range()))


def test_the_range_of_returns_alone_would_clip():
    mdp = HARD_CASES["costs with no discount"]
    atoms = np.linspace(*mdp.spec.return_range(), 12)
    assert ju.return_distributions(mdp, atoms)[0, 0] @ atoms > -30 + 2


def test_a_time_limit_does_not_bound_undiscounted_returns():
    with pytest.raises(ju.InputError, match="no bound at discount 1"):
        ju.make_agent("bcql", ju.from_gymnasium(gymnasium.make("Taxi-v4"), discount=1))


def test_sampled_returns_have_the_exact_moments():
    mdp, atoms = ring([0, 1], 0.9, 0.5), np.linspace(-5, 15, 401)
    probs, returns = ju.return_distributions(mdp, atoms).mean((0, 1)), sample_returns(mdp, 0.9)
    std = np.sqrt(probs @ (atoms - probs @ atoms) ** 2)
    assert returns.mean() == pytest.approx(probs @ atoms, abs=4 * std / np.sqrt(len(returns)))
    assert returns.std() == pytest.approx(std, rel=4 / np.sqrt(2 * len(returns)))


def test_a_users_support_that_clips_is_reported_and_a_tight_one_that_does_not_is_not():
    cliff = ju.from_gymnasium(gymnasium.make("CliffWalking-v1"), discount=0.9)
    lottery = ju.sparse_mdp(0, 0, [0, 0], [0, 1000], [0.997, 0.003], terminated=True)
    with pytest.warns(ju.ClippingWarning, match=r"support \(-20, 0\) clips .* from -106.7 to -1,"):
        ju.make_agent("bcql", cliff, support=(-20, 0))
    with pytest.warns(ju.ClippingWarning, match=r"clips 0.\d+% "):
        ju.make_agent("bcql", lottery, support=(0, 10))
    with pytest.warns(ju.ClippingWarning):
        ju.make_agent("bcql", ring([1, 1], 0.5), support=(0, 3), discount=0.9)
    with warnings.catch_warnings(action="error"):
        ju.make_agent("bcql", cliff, support=(-110, 0))
        ju.make_agent("bcql", ju.make_env("modified-loop"))
