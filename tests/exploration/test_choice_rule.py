import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.numerics.probit import probit_log_probs


@pytest.mark.parametrize(
    ("mean", "std"),
    [([0, 1, -1, 0.5], [1, 1, 1, 1]), ([0, 0.3, -2, 9], [0.02, 1, 2, 1]), ([0, -6, 1, 0], [1, 1, 1, 1])],
)
def test_the_highest_of_several_gaussians_agrees_with_quadrature(mean, std, x64):
    def chance(action):
        others = [x for x in range(3) if x != action]
        rivals = stats.norm(np.take(mean, others), np.take(std, others))

        def density(z):
            return stats.norm.pdf(z) * rivals.cdf(mean[action] + std[action] * z).prod()

        return integrate.quad(density, -9, 9, epsabs=1e-13, limit=200)[0]

    found = jax.jit(probit_log_probs)(jnp.array(mean, float), jnp.array(std, float), jnp.arange(4) < 3)
    np.testing.assert_allclose(found, [*np.log([chance(action) for action in range(3)]), -np.inf], atol=1e-3)


def test_a_weight_of_1_is_thompson_sampling_and_choices_follow_the_probabilities():
    values = ju.Gaussian(jnp.array([0.0, 1.0, 0.5]), jnp.array([2.0, 0.3, 1.0]))
    rule, keys = ju.ChoiceRule("thompson", thompson_weight=1), jax.random.split(jax.random.key(0), 20_000)
    probs = np.exp(jax.jit(lambda: rule.log_probs(values))())
    sampled = np.random.default_rng(0).normal(values.mean, values.std, (len(keys), 3)).argmax(1)
    for choices in (sampled, jax.jit(jax.vmap(lambda key: rule.select(key, values)))(keys)):
        assert (
            stats.chisquare(np.bincount(choices), len(keys) * probs / probs.sum(), sum_check=False).pvalue
            > 1e-3
        )


def test_any_agent_takes_a_choice_rule_by_name():
    env = ju.make_env("chain")
    rule = ju.make_agent("bql", env, exploration="softmax+bonus:3").exploration
    assert (rule.inverse_temperature, rule.bonus_weight) == (3, 1)
    with pytest.raises(ju.InputError, match="needs a spread"):
        ju.make_agent("delta", env, exploration="hybrid")
    with pytest.raises(ju.InputError, match="did you mean 'bonus'"):
        ju.make_agent("bql", env, exploration="softmax+bonsu")
