import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.numerics.softmax import matched_inverse_temperature

KEY = jax.random.key(0)


@jax.jit
def softmax_at(gaps, mean, std, multiplier):
    """The backup of the values (gap, 0), when the first is known to be drawn from N(mean, std^2)."""
    backup = ju.Softmax(ju.UnbiasedTemperature(multiplier))
    evidence = ju.Evidence(jnp.array([mean, 0]), std * jnp.array([0.6, 0.8]))
    return jax.vmap(lambda gap: backup.value(jnp.array([gap, 0]), evidence))(gaps)


@pytest.mark.parametrize("std", [1e-3, 0.3, 1.0, 1e4])
@pytest.mark.parametrize("ratio", [-2.0, -0.5, 0.05, 0.3, 1.0, 3.0])
def test_proposition_1_holds_at_beta_and_fails_at_twice_and_half(x64, ratio, std):
    z = np.linspace(-12, 12, 4001)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    def bias(multiplier):
        backed_up = softmax_at(std * (ratio + z), std * ratio, std, multiplier)
        return integrate.simpson(density * backed_up, x=z) / std - max(ratio, 0)

    assert abs(bias(1.0)) < 1e-10
    assert bias(2.0) > 1e-4 and bias(0.5) < -1e-4


def test_the_inverse_temperature_is_finite_and_keeps_its_dtype(dtype):
    beta = ju.numerics.unbiased_inverse_temperature(dtype([-3, 0, 0, 1]), dtype([4, 2, 0, 0]))
    assert beta.dtype == dtype and beta.tolist() == [1.5, 0, 0, np.finfo(dtype).max]


@pytest.mark.parametrize("operator", [ju.Softmax, ju.Mellowmax])
@pytest.mark.parametrize("temperature", [ju.UnbiasedTemperature(2), ju.MatchedTemperature(2)])
@pytest.mark.parametrize("values", [[1e4, -2e4, 3e4], [5, 5, -100], [0, 0, 0], [7]])
def test_members_that_agree_give_the_hard_max(operator, temperature, values):
    values = jnp.array(values, float)
    evidence = ju.Evidence.of_ensemble(jnp.stack([values, values], 1))
    backup = operator(temperature)
    mixture = backup.mixture(KEY, values, evidence)
    assert backup.value(values, evidence) == values.max()
    np.testing.assert_allclose(mixture.weights, (values == values.max()) / (values == values.max()).sum())
    assert mixture.shift == 0


def test_a_tie_in_the_means_gives_the_plain_average():
    evidence = ju.Evidence(jnp.ones(2), jnp.zeros(2))
    assert ju.Softmax().value(jnp.array([1.0, 4.0]), evidence) == 2.5


@pytest.mark.parametrize("beta", [0, 1e-30, 1e-6, 1e-2, 1, 50, 1e8, 1e38])
@pytest.mark.parametrize("prior", [[1, 1, 1], [1e-9, 0.3, 0.7], [0, 1, 3]])
def test_soft_operators_match_their_definitions_in_float32(beta, prior):
    values, temperature = [12.0, 9.5, -4.0], ju.ConstantTemperature(beta)
    with mpmath.workdps(80):
        b = mpmath.mpf(beta or 1e-50)
        powers = [mpmath.exp(b * value) for value in values]
        mellow = float(mpmath.log(mpmath.fdot(prior, powers) / mpmath.fsum(prior)) / b)
        soft = float(mpmath.fdot(values, powers) / mpmath.fsum(powers))
    q = jnp.array(values)
    for backup, expected in [(ju.Softmax(temperature), soft), (ju.Mellowmax(temperature, prior), mellow)]:
        mixture = backup.mixture(KEY, q, ju.Evidence(q))
        assert backup.value(q, ju.Evidence(q)) == pytest.approx(expected, abs=1e-5)
        assert mixture.weights @ q[mixture.actions] + mixture.shift == pytest.approx(expected, abs=1e-5)


def test_the_linear_temperature_follows_the_count():
    q = jnp.array([1.0, 0.0])
    value = ju.Softmax(ju.LinearTemperature(0.25)).value(q, ju.Evidence(q, updates=jnp.int32(8)))
    assert value == pytest.approx(special.expit(2))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize("gap", [0.03, 0.3, 1])
def test_the_matched_temperature_is_the_root(scale, gap):
    noise = np.random.default_rng(0).normal(size=(6, 10))
    members = scale * (10 + noise - noise.mean(1, keepdims=True) + gap * np.arange(6)[:, None])
    prior = np.arange(1, 7) / 21

    def excess(beta):
        return special.logsumexp(beta * members, 0, prior[:, None]).mean() / beta - members.mean(1).max()

    root = optimize.brentq(excess, 1e-3 / scale, 1e4 / scale)
    assert jax.jit(matched_inverse_temperature)(members, prior) == pytest.approx(root, rel=1e-3)


def test_many_uncertain_actions_are_backed_up_with_little_bias():
    mean = jnp.array([0.0, 0.0, -0.3, -0.3, -1.0, -1.0, -2.0, -50.0])
    draws = mean + jax.random.normal(KEY, (100_000, 8))
    soft = jax.vmap(ju.Softmax().value, (0, None))(draws, ju.Evidence(mean, jnp.ones(8)))
    assert abs(soft.mean()) < 0.1 * draws.max(1).mean()


def test_bcql_mixes_its_successors_by_the_softmax_of_its_own_posterior(x64):
    mdp = ju.tabular_mdp(np.full((2, 2, 2), 0.5), np.zeros((2, 2)), 0.9)
    prior = np.array([[[1, 2, 3, 4.0]] * 2, [[1, 5, 9, 3], [2, 2, 1, 1]]])
    belief = ju.make_agent(
        "bcql", mdp, support=(0, 3), prior=prior, solver="published", backup="softmax"
    ).belief
    state = belief.init(KEY)
    gap, variance = state.q_mean[1, 0] - state.q_mean[1, 1], (state.q_std[1] ** 2).sum()
    first = special.expit(2 * gap**2 / variance)
    mixed = np.array([first, 1 - first]) @ (prior[1] / prior[1].sum(1, keepdims=True))
    expected = ju.numerics.dirichlet_mixture_update(prior[0, 0], np.arange(4.0), 0.25, 0.9, mixed)
    updated = jax.jit(type(belief).update)(belief, KEY, state, ju.Transition(0, 0, 0.25, 1, False, False))
    assert 0.6 < first < 0.99
    np.testing.assert_allclose(updated.concentration[0, 0], np.maximum(expected, 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("backup", "message"),
    [
        (lambda: "softmux", "did you mean 'softmax'"),
        (lambda: "mellowmax", "needs an ensemble"),
        (lambda: ju.Softmax(ju.LinearTemperature(1)), "count of updates"),
        (lambda: ju.Softmax(2.0), "ConstantTemperature"),
        (lambda: ju.Softmax(ju.ConstantTemperature(-1)), "at least 0"),
        (lambda: ju.Mellowmax(ju.ConstantTemperature(1), [1, 2]), "each of 4 actions"),
        (lambda: ju.Mellowmax(prior=[0, 0]), "at least one action"),
    ],
)
def test_a_backup_that_does_not_fit_is_refused(backup, message):
    with pytest.raises(ju.InputError, match=message):
        ju.make_agent("bcql", ju.make_env("noisy-grid"), solver="published", backup=backup())


def test_members_follow_vpi_to_the_doubtful_action_and_keep_most_of_their_spread():
    members = jnp.array([[0.9, 1.0, 1.1], [-1.0, 0.5, 2.0]])  # the second action's VPI is 0.38
    evidence = ju.Evidence.of_ensemble(members)

    def backed_up(backup):
        mixtures = [backup.mixture(KEY, own, evidence) for own in members.T]
        values = [backup.value(own, evidence) for own in members.T]
        np.testing.assert_allclose(
            [own[m.actions[0]] + m.shift for own, m in zip(members.T, mixtures, strict=True)], values
        )
        return values

    np.testing.assert_allclose(backed_up(ju.FollowVPI(weight=2, fade=0.2)), [-0.7, 0.5, 1.7], rtol=1e-6)
    np.testing.assert_allclose(backed_up(ju.FollowVPI(weight=1, fade=0)), members[0])
    with pytest.raises(ju.InputError, match="needs an ensemble"):
        ju.make_agent("q", ju.make_env("chain"), backup=ju.FollowVPI())
