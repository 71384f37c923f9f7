"""BQL, CatQL and QQL, each followed step by step with another implementation of its update."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from scipy import stats

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backups import ConstantTemperature, Mellowmax

DISCOUNT = 0.8
RNG = np.random.default_rng(0)
MDP = ju.tabular_mdp(RNG.dirichlet(np.ones(4), (4, 3)), RNG.normal(size=(4, 3)), DISCOUNT, 1.0, terminal=[3])
SETTINGS = {"support": (-4, 4), "prior": RNG.uniform(0.1, 2, (4, 3, 400))}  # no two pairs tie


def run(name, **parameters):
    """The first state, the last, and each step's pair, reward, discount and successor."""
    agent = ju.make_agent(name, MDP, **SETTINGS | parameters)
    last, (state, action, reward, successor, terminated, _) = jax.device_get(ju.rollout(agent, MDP, 0, 60))
    assert terminated.any()
    steps = zip(zip(state, action, strict=True), reward, DISCOUNT * ~terminated, successor, strict=True)
    return jax.tree.map(np.array, agent.init(jax.random.key(0))), last, steps


@pytest.mark.filterwarnings("ignore::jaxrl_uncertainty.ClippingWarning")  # clipping must match too
def test_catql_follows_rlax():
    first, last, steps = run(
        "catql", num_atoms=9, learning_rate=0.7, decay=0.6, prior=SETTINGS["prior"][..., :9]
    )
    probs, counts, atoms = first.probs, np.zeros((4, 3)), np.linspace(-4, 4, 9)
    project = jax.jit(rlax.categorical_l2_project)
    for pair, reward, discount, successor in steps:
        counts[pair] += 1
        target = project(
            reward + discount * atoms, probs[successor, (probs[successor] @ atoms).argmax()], atoms
        )
        probs[pair] += 0.7 * counts[pair] ** -0.6 * (target - probs[pair])
    np.testing.assert_allclose(last.probs, probs, atol=1e-5)
    np.testing.assert_allclose(last.q_mean, probs @ atoms, atol=1e-5)


def test_qql_follows_rlax():
    first, last, steps = run("qql", num_quantiles=40, learning_rate=0.57)
    quantiles, levels = first.quantiles, (jnp.arange(40) + 0.5) / 40
    gradient = jax.jit(jax.grad(rlax.quantile_q_learning))
    for (state, action), reward, discount, successor in steps:
        following = quantiles[successor].T
        slope = gradient(quantiles[state].T, levels, action, reward, discount, following, following)
        quantiles[state] -= 0.57 * slope.T
    np.testing.assert_allclose(last.quantiles, quantiles, atol=1e-5)
    np.testing.assert_allclose(last.q_mean, quantiles.mean(-1), atol=1e-5)


def test_bql_acts_by_vpi_and_learns_from_the_best_successor():
    first, last, steps = run("bql")
    table = np.stack(jax.tree.leaves(first), -1)
    for pair, reward, discount, successor in steps:
        mean, count, shape, rate = np.float64(table[pair[0]].T)
        scale, gap = np.sqrt(rate / (shape * count)), np.abs(mean - np.sort(mean)[-1 - (mean == mean.max())])
        t, dof = gap / scale, 2 * shape
        vpi = scale * (stats.t.pdf(t, dof) * (dof + t * t) / (dof - 1) - t * stats.t.sf(t, dof))
        assert pair[1] == (mean + vpi).argmax()
        following = table[successor, table[successor, :, 0].argmax()]
        table[pair] = ju.numerics.normal_gamma_mixture_update(table[pair], reward, discount, following)
    np.testing.assert_allclose(np.stack(jax.tree.leaves(last), -1), table, rtol=1e-4, atol=1e-5)


def test_priors_match_the_meta_prior():
    env, atoms = ju.make_env("modified-loop"), np.linspace(-5, 15, 50)
    probs = ju.meta_prior(env, atoms)[0, 0]
    mean, key = probs @ atoms, jax.random.key(0)
    bql, qql = (ju.make_agent(name, env, prior="meta").belief for name in ("bql", "qql"))
    values, returns = bql.predict(bql.init(key), 0), bql.returns(bql.init(key), 0)
    np.testing.assert_allclose(
        [values.mean[0], values.std[0] ** 2, returns.std[0] ** 2],
        [mean, 6.45, probs @ (atoms - mean) ** 2],
        rtol=1e-3,
    )
    levels = (np.arange(23) + 0.5) / 23
    np.testing.assert_allclose(
        qql.prior[0, 0], np.quantile(atoms, levels, weights=probs, method="inverted_cdf")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters"),
    [("bql", {"updating": "moment"}), ("catql", {"decay": 0.5}), ("qql", {"learning_rate": 1, "decay": 0.5})],
)
def test_a_soft_backup_gives_its_own_fixed_point(name, parameters):
    mdp = ju.tabular_mdp(
        [[[0, 1, 0]] * 2, [[0, 0, 1]] * 2, [[0, 0, 1]] * 2], [[0, 0], [0, 2], [0, 0]], 1, terminal=[2]
    )
    backup = Mellowmax(ConstantTemperature(1.0))
    agent = ju.make_agent(
        name, mdp, support=(-2, 4), backup=backup, exploration="epsilon-greedy:1", **parameters
    )
    state, _ = ju.rollout(agent, mdp, 0, 20_000)
    np.testing.assert_allclose(state.q_mean[0], np.log((1 + np.exp(2)) / 2), atol=0.06)  # the max is 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bql", "catql", "qql"])
def test_defaults_scale_with_the_rewards(name):
    def values(scale):
        mdp = ju.tabular_mdp(np.full((2, 2, 2), 0.5), scale * np.array([[0, 1], [3, -1]]), 0.8, scale * 1.0)
        return ju.rollout(ju.make_agent(name, mdp), mdp, 0, 200)[0].q_mean / scale

    for scale in (2.0**-10, 2.0**14):
        np.testing.assert_allclose(values(scale), values(1), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("bql", {"updating": "moments"}, "did you mean 'moment'"),
        ("bql", {"prior_variance": 0}, "above 0"),
        ("bql", {"prior_shape": 1}, "prior_shape"),
        ("bql", {"prior": [0, 1, 0]}, "variance"),
        ("bql", {"exploration": ju.EpsilonGreedy(ju.PowerDecay(1, 0.5))}, "count of visits"),
        ("catql", {"learning_rate": 1.5}, r"in \[0, 1\]"),
        ("catql", {"backup": "softmax"}, "uncertainty"),
        ("qql", {"num_quantiles": 0}, "num_quantiles"),
        ("qql", {"learning_rate": -1}, "learning_rate"),
        ("qql", {"prior": 3}, "shape"),
    ],
)
def test_bad_parameters_are_refused(name, parameters, message):
    with pytest.raises(ju.InputError, match=message):
        ju.make_agent(name, MDP, **parameters)
