import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.parts import make_rule
from jaxrl_uncertainty.backend.keys import seed_key

DRAWS = 20_000
MEAN, STD = np.array([1.0, 0.0]), np.array([0.5, 2.0])


class Fixed(ju.Belief):
    """A belief that never learns, and whose state is its count of visits."""

    spaces = ju.Spaces(1, 2)

    def init(self, key):
        return 0

    def update(self, key, state, transition):
        return state

    def predict(self, state, observation):
        return ju.Gaussian(jnp.array(MEAN), jnp.array(STD))

    def visits(self, state, observation):
        return state

    def returns(self, state, observation):
        return ju.Discrete(jnp.array([[7.0, -5.0], [-1.0, 1.0]]), jnp.full((2, 2), 0.5))


class Bare(Fixed):
    def offers(self):
        return set()


@pytest.mark.parametrize(
    ("rule", "second"),
    [
        (ju.Greedy(), 0),
        (ju.UCB(0.6), 0),
        (ju.UCB(0.7), 1),
        (ju.Thompson(), stats.norm.sf(1 / np.hypot(*STD))),
        (ju.EpsilonGreedy(0.3), 0.15),
        (ju.EpsilonGreedy(ju.PowerDecay(1, 0.5)), 0.25),
        (ju.Boltzmann(0), 0),
        (ju.Boltzmann(2), special.expit(-1 / 2)),
        (ju.Boltzmann(ju.LinearDecay(3, 1, 3)), special.expit(-1)),
        (ju.CVaR(1, ju.Greedy()), 0),
        (ju.CVaR(0.5, ju.EpsilonGreedy(ju.PowerDecay(1, 0.5))), 0.75),
    ],
)
def test_each_rule_takes_the_second_action_as_often_as_it_should(rule, second):
    agent = ju.BeliefAgent(Fixed(), rule)
    act = eqx.filter_jit(jax.vmap(lambda seed: agent.act(seed_key(seed), jnp.int32(3), jnp.int32(0))))
    assert abs(np.mean(act(np.arange(DRAWS))) - second) <= 4 * np.sqrt(second * (1 - second) / DRAWS) + 1e-6


@pytest.mark.parametrize("level", [0.01, 0.25, 0.62, 1.0])
def test_cvar_is_the_mean_of_the_worst_outcomes(level):
    points, counts = np.array([3.0, -2.0, 10.0, 0.5]), np.array([30, 5, 25, 40])
    worst = np.sort(np.repeat(points, counts))[: round(100 * level)]
    returns = ju.Discrete(jnp.array([points]), jnp.array([counts / 100]))
    np.testing.assert_allclose(returns.cvar(level), worst.mean(), atol=1e-5)


@pytest.mark.parametrize(
    ("rule", "lack"),
    [
        (ju.VPI(), "spread"),
        (ju.Thompson(), "spread"),
        (ju.UCB(), "spread"),
        (ju.CVaR(), "returns"),
        (ju.EpsilonGreedy(ju.PowerDecay(1, 0.5)), "visits"),
    ],
)
def test_a_rule_that_the_belief_cannot_serve_is_refused(rule, lack):
    with pytest.raises(ju.InputError, match=lack):
        ju.BeliefAgent(Bare(), rule)


def test_rules_by_name():
    small, large = (ju.tabular_mdp([[[1], [1]]], [[0, reward]]).spec for reward in (1, 1000))
    assert make_rule("ucb:1.5", small).width == 1.5
    assert make_rule("boltzmann", large).temperature == 1000 * make_rule("boltzmann", small).temperature
    for name, message in {
        "ubc": "'ucb'",
        "thompson:2": "no number",
        "ucb:x": "numeric",
        "cvar:0": "level",
    }.items():
        with pytest.raises(ju.InputError, match=message):
            make_rule(name, small)
