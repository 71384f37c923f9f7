import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.planning import BernsteinBonus, PosteriorSample
from jaxrl_uncertainty.agents.planning.experience import Experience, Model, no_experience, record
from jaxrl_uncertainty.agents.planning.planner import EXACTLY
from jaxrl_uncertainty.backend.keys import seed_key

# One action. State 0 has led three times to itself, once to state 1, and twice to the end.
EXPERIENCE = Experience(
    counts=jnp.array([[[3, 1, 2]], [[0, 0, 0]]]),
    reward=jnp.array([[2.0], [0.0]]),
    scatter=jnp.array([[3.0], [0.0]]),
)
# The same, in a sparse table.
LISTED = EXPERIENCE._replace(
    counts=EXPERIENCE.counts[..., ::-1], successors=jnp.array([[[2, 1, 0]], [[0, 0, 0]]])
)


@pytest.mark.parametrize("experience", [EXPERIENCE, LISTED], ids=["dense", "sparse"])
def test_posterior_samples_have_the_conjugate_moments(experience):
    is_sparse = experience.successors is not None
    prior = np.array([0.01, 0.01] if is_sparse else [0.5, 1.0])
    rule = PosteriorSample(prior, 1.0, 0.5, np.array([1.0, 1.0]), noise_count=10.0)
    keys = jax.random.split(seed_key(0), 40_000)
    draw = jax.jit(jax.vmap(lambda key: rule.model(key, experience, jnp.zeros(2))))
    transitions, rewards, successors = draw(keys)
    if is_sparse:
        transitions = np.einsum("...k,...ks->...s", transitions, np.eye(3)[successors])
    concentration = EXPERIENCE.counts[:, 0] + prior[[0, 0, 1]]
    total = concentration.sum(-1, keepdims=True)
    mean = concentration / total
    np.testing.assert_allclose(transitions.mean(0)[:, 0], mean, atol=0.008)
    np.testing.assert_allclose(transitions.var(0)[:, 0], mean * (1 - mean) / (total + 1), rtol=0.04)
    # The prior is worth 4 rewards, so the posterior is normal-gamma(1.6, 10, 8, 7.7).
    np.testing.assert_allclose(rewards.mean(0)[:, 0], [1.6, 1], atol=0.012)
    np.testing.assert_allclose(rewards.var(0)[:, 0], [7.7 / 7 / 10, 5 / 4 / 4], rtol=0.04)


def test_bernstein_bonus_by_hand():
    model = BernsteinBonus(2.0, 3.0, 50.0, 0.0).model(seed_key(0), EXPERIENCE, jnp.array([4.0, 6.0]))
    variance = np.var([4, 4, 4, 6, 0, 0]) + 3 / 6
    np.testing.assert_allclose(model.rewards[:, 0], [2 + 2 * (variance / 6) ** 0.5 + 3 / 6, 50], rtol=1e-6)
    np.testing.assert_allclose(model.transitions[:, 0], [[3 / 6, 1 / 6, 2 / 6], [0, 0, 0]], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["psrl", "ucbvi"])
def test_regret_is_sublinear_on_river_swim(name):
    env = ju.make_env("river-swim")
    results = ju.sweep(ju.make_agent(name, env), env, 8, 16_000, record_every=4000, diagnostics=True)
    regret = results["cumulative_regret"].mean(["agent", "seed"])
    assert regret.sel(step=16_000) < 2 * regret.sel(step=4000), "slower than the square root"
    values = results["q_mean"].isel(step=-1).max("action").mean(["agent", "seed"])
    np.testing.assert_allclose(values, ju.solve(env).values, rtol=0.05)


@pytest.mark.slow
def test_psrl_solves_deep_sea_at_size_20():
    env = ju.make_env("deep-sea", size=20)
    results = ju.sweep(ju.make_agent("psrl", env), env, 1, 20 * 120, record_every=20)
    assert np.isfinite(ju.deep_sea_solved_at(results["episode_return"][..., 1:] < 0.5, 20)).all()


@pytest.mark.parametrize("name", ["psrl", "ucbvi", "dyna-bcql"])
def test_an_endless_undiscounted_problem_is_refused(name):
    with pytest.raises(ju.InputError, match="discount below 1"):
        ju.make_agent(name, ju.make_env("loop", discount=1))


def test_a_model_too_large_to_hold_is_refused():
    with pytest.raises(ju.InputError, match="use dyna-bcql"):
        ju.make_agent("psrl", ju.make_env("deep-sea", size=200), num_successors=10**6)


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize(("name", "settings"), [("river-swim", {"num_states": 200}), ("flag-maze", {})])
def test_a_bounded_number_of_rounds_finds_the_optimal_values(name, settings, x64):
    mdp = ju.make_env(name, discount=0.999, **settings)
    transitions = np.zeros((*mdp.spaces, mdp.spaces.num_states + 1))
    np.add.at(transitions, (*np.indices(mdp.next_state.shape)[:2], mdp.next_state), mdp.probability)
    model = Model(jnp.array(transitions), jnp.array((mdp.probability * mdp.reward_mean).sum(-1)))
    found = ju.make_agent("ucbvi", mdp).solve(model, jnp.zeros(mdp.spaces), EXACTLY)
    np.testing.assert_allclose(found, ju.solve(mdp).q_values, rtol=1e-8)


@pytest.mark.parametrize(
    "mdp",
    [
        ju.make_env("flag-maze"),
        ju.sample_env(ju.make_env("deep-sea", size=6, stochastic=True), 0),
        ju.grid_world("S..#\n.#..\n...G", slip=0.1, step_reward=-1, mask_walls=True),
    ],
    ids=["endless", "with a horizon", "with termination and a mask"],
)
def test_a_sparse_model_has_the_optimal_values(mdp, x64):
    rewards = np.where(mdp.available[..., None], mdp.reward_mean, 0) * mdp.probability
    successors = np.where(mdp.terminated, mdp.spaces.num_states, mdp.next_state)
    model = Model(*map(jnp.asarray, (mdp.probability, rewards.sum(-1), successors)))
    found = eqx.filter_jit(ju.make_agent("ucbvi", mdp).solve)(model, jnp.zeros(mdp.spaces), EXACTLY)
    np.testing.assert_allclose(mdp.spaces.restrict(found), ju.solve(mdp).q_values, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("columns", [3, 11])
def test_a_sparse_row_keeps_the_mean_target_and_is_exact_while_successors_fit(columns):
    rng, onward = np.random.default_rng(0), np.linspace(3, 0, 11)
    successors, rewards, zeros = rng.integers(11, size=200), rng.normal(size=200), np.zeros(200, int)
    log = ju.Transition(zeros, zeros, rewards, successors % 10, successors == 10, zeros > 0)
    kept, _ = jax.lax.scan(
        lambda kept, step: (record(seed_key(0), kept, step, jnp.asarray(onward).take), None),
        no_experience(ju.Spaces(10, 1), columns),
        log,
    )
    counts, reward, _, listed = (np.asarray(x)[0, 0] for x in kept)
    assert reward + counts @ onward[listed] / 200 == pytest.approx(
        np.mean(rewards + onward[successors]), rel=1e-5
    )
    assert columns < 11 or np.array_equal(counts, np.bincount(successors)[listed])


def test_it_plans_again_when_a_count_doubles_and_when_the_period_is_over():
    env, zeros = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(1, 1), 0.9, (0, 1), None)), np.zeros(30, int)
    log = ju.Transition(zeros, zeros, zeros + 0.5, zeros, zeros > 0, zeros > 0)
    plans = ju.replay(ju.make_agent("psrl", env, period=0.55), log)[1].mean[:, 0]
    assert (1 + np.flatnonzero(np.diff(plans))).tolist() == [1, 2, 4, 8, 14, 16, 22, 28]
