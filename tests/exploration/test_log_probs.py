import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

import jaxrl_uncertainty as ju

DRAWS = 40_000
MEAN, STD = np.array([0.3, 0.0, 0.3, 0.9]), np.array([0.0, 2.0, 0.0, 0.4])
MASK = np.array([True, True, True, False])
GAUSSIAN = ju.Gaussian(MEAN, STD)
ATOMS = ju.Discrete(np.tile([2.0, 0.0, 1.0], (4, 1)), np.random.default_rng(0).dirichlet(np.ones(3), 4))


class Careless(ju.ExplorationRule):
    """A user's rule, with no `log_probs`, that pays no heed to what is available."""

    def select(self, key, values):
        return jax.random.categorical(key, jnp.arange(4.0))


CASES = {
    "vpi": (ju.VPI(), GAUSSIAN),
    "ucb": (ju.UCB(0.1), GAUSSIAN),
    "greedy": (ju.Greedy(), GAUSSIAN),
    "epsilon": (ju.EpsilonGreedy(0.3), GAUSSIAN),
    "boltzmann": (ju.Boltzmann(0.5), GAUSSIAN),
    "frozen": (ju.Boltzmann(0.0), GAUSSIAN),
    "cvar": (ju.CVaR(), GAUSSIAN),
    "thompson": (ju.Thompson(), GAUSSIAN),
    "thompson-t": (ju.Thompson(), ju.StudentT(MEAN, STD + 0.2, np.array([2.1, 3.0, 30.0, 5.0]))),
    "thompson-atoms": (ju.Thompson(), ATOMS),
    "own": (Careless(), GAUSSIAN),
}


@eqx.filter_jit
def choose(rule, values, mask):
    values, keys = values.among(mask), jax.random.split(jax.random.key(1), DRAWS)
    return jax.vmap(lambda key: rule.select_available(key, values))(keys), rule.log_probs(values)


@pytest.mark.parametrize("case", CASES)
def test_log_probs_are_the_frequencies_of_choices(case):
    for mask in (MASK, MASK | True):
        actions, log_probs = choose(*CASES[case], mask)
        probs, frequencies = np.exp(log_probs), np.bincount(actions, minlength=4) / DRAWS
        error = np.sqrt(probs * (1 - probs) / (4096 if case == "own" else DRAWS))
        assert (np.abs(frequencies - probs) <= 4.5 * error + 1e-6).all(), (probs, frequencies)
        assert not probs[~mask].any() and not frequencies[~mask].any()


@pytest.mark.parametrize("actions", [2, 3, 20])
def test_thompson_probabilities_match_quadrature(actions):
    rng = np.random.default_rng(actions)
    mean, std = 1000 + rng.normal(size=actions).astype(np.float32), 10 ** rng.uniform(-2, 0.5, actions)

    def density(x, action):
        others = np.delete(stats.norm.cdf(x, mean, std), action).prod()
        return stats.norm.pdf(x, mean[action], std[action]) * others

    spans = zip(mean - 8 * std, mean + 8 * std, strict=True)
    expected = [integrate.quad(density, *span, (a,), points=mean)[0] for a, span in enumerate(spans)]
    found = np.exp(jax.jit(ju.Thompson().log_probs)(ju.Gaussian(mean, std)))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_an_offer_replaces_the_states_own_actions():
    agent = ju.make_agent("q", ju.make_env("noisy-grid"), exploration="epsilon-greedy:0.2")
    log_probs = jax.jit(agent.log_probs)(agent.init(jax.random.key(0)), 0, MASK)
    np.testing.assert_allclose(np.exp(log_probs), MASK / 3, rtol=1e-6)


def test_thompson_keeps_its_accuracy_and_its_gradient_far_in_the_tail():
    def log_prob(gap, std):
        values = ju.Gaussian(jnp.array([0.0, -0.5, -gap]), jnp.array([1.0, 1.0, std]))
        return ju.Thompson().log_probs(values)[2]

    def exact(gap, std):
        x, step = np.linspace(-40, 40, 80_001, retstep=True)
        terms = stats.norm.logpdf(x, -gap, std) + stats.norm.logcdf(x) + stats.norm.logcdf(x + 0.5)
        return special.logsumexp(terms) + np.log(step)

    found = jax.jit(jax.value_and_grad(log_prob))
    for gap, std in [(3.0, 1.0), (8.0, 1.0), (20.0, 1.0), (10.0, 0.02), (150.0, 20.0), (2.5, 0.1)]:
        value, slope = found(gap, std)
        assert value == pytest.approx(exact(gap, std), rel=0.01)
        assert slope == pytest.approx((exact(gap + 1e-3, std) - exact(gap - 1e-3, std)) / 2e-3, rel=0.05)


@pytest.mark.parametrize("available", [[0, 1, 2, 3], [False] * 4])
def test_an_offer_must_be_a_mask_of_some_actions(available):
    with pytest.raises(ju.InputError, match="True or False for each action"):
        GAUSSIAN.among(available)
