import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.beliefs.dyna.outcomes import Outcomes, remember

ONWARD = np.append(np.linspace(-3, 3, 20), 0)


@jax.jit
def remember_all(successors, rewards):
    def add(known, outcome):
        return remember(known, *outcome, jnp.asarray(ONWARD), jnp.zeros(len(ONWARD)), 0.5), None

    blank = Outcomes(jnp.zeros(4, jnp.int32), jnp.zeros(4, jnp.int32), jnp.zeros(4), jnp.zeros(4))
    return jax.lax.scan(add, blank, (successors.astype(jnp.int32), rewards))[0]


def test_memory_is_exact_while_outcomes_fit():
    outcomes = np.array([(3, -1), (3, -100), (5, -1), (20, 0)])[
        np.random.default_rng(0).integers(4, size=500)
    ]
    known = remember_all(outcomes[:, 0], outcomes[:, 1].astype(float))
    rows, counts = np.unique(outcomes, axis=0, return_counts=True)
    remembered = np.column_stack([known.successor, known.reward, known.count])
    assert sorted(remembered.tolist()) == np.column_stack([rows, counts]).tolist()
    assert not known.scatter.any()


def test_a_full_memory_keeps_the_count_mean_and_variance_of_targets():
    rng = np.random.default_rng(0)
    successors, rewards = rng.integers(21, size=500), rng.normal(size=500)
    count, successor, reward, scatter = map(np.asarray, remember_all(successors, rewards))
    targets, kept = rewards + ONWARD[successors], reward + ONWARD[successor]
    assert count.sum() == 500
    assert count @ kept / 500 == pytest.approx(targets.mean(), abs=1e-5)
    assert (count @ (kept - targets.mean()) ** 2 + scatter.sum()) / 500 == pytest.approx(
        targets.var(), rel=1e-4
    )


@pytest.fixture(scope="module")
def learned():
    """More successors than the memory holds, noisy rewards, and some termination."""
    rng = np.random.default_rng(0)
    mdp = ju.tabular_mdp(
        rng.dirichlet(np.ones(12), (12, 2)), rng.uniform(size=(12, 2)) ** 3, 0.8, reward_std=0.2, terminal=11
    )
    agent = ju.make_agent("dyna-bcql", mdp, exploration="epsilon-greedy:1")
    return mdp, agent.belief, ju.rollout(agent, mdp, 0, 40_000)[0]


@pytest.mark.slow
def test_predictions_are_the_moments_of_the_dirichlet(learned):
    _, belief, state = learned
    values = belief.predict(state, 0)
    for atoms, concentration, mean, std in zip(
        *belief.dirichlet(state, 0), values.mean, values.std, strict=True
    ):
        draws = np.random.default_rng(0).dirichlet(np.maximum(concentration, 1e-9), 20_000) @ atoms
        assert draws.mean() == pytest.approx(float(mean), abs=4 * float(std) / 20_000**0.5)
        assert draws.std() == pytest.approx(float(std), rel=0.025)


def distances_to_truth(mdp, belief, state, states):
    """Wasserstein distances from the dynamic-programming distributions, in their standard deviations."""
    atoms = np.linspace(*mdp.spec.return_range(), 301)
    truth = ju.return_distributions(mdp, atoms)
    return [
        wasserstein_distance(points, atoms, probs, true) / np.cov(atoms, aweights=true, ddof=0) ** 0.5
        for s in states
        for returns in [belief.returns(state, s)]
        for points, probs, true in zip(returns.points, returns.probs, truth[s], strict=True)
    ]


def test_return_distributions_converge_with_loops_and_a_full_memory(learned):
    assert max(distances_to_truth(*learned, range(11))) < 0.1


@pytest.mark.slow
def test_return_distributions_converge_to_two_modes():
    mdp = ju.make_env("bimodal-chain")
    agent = ju.make_agent("dyna-bcql", mdp)
    state, _ = ju.rollout(agent, mdp, 0, 30_000)
    assert max(distances_to_truth(mdp, agent.belief, state, range(3))) < 0.05  # the best Gaussian: 0.3


@pytest.mark.slow
def test_intervals_are_calibrated_on_random_mdps():
    env = ju.make_env("random-mdp")
    results = ju.sweep(ju.make_agent("dyna-bcql", env), env, 128, 2000, record_every=2000, diagnostics=True)
    last = results.isel(agent=0, step=-1)
    error = last["q_mean"] - ju.solve(ju.sample_env(env, range(128))).q_values
    assert 0.85 < (abs(error) < 1.645 * last["q_std"]).mean() < 0.95


@pytest.mark.slow
def test_solves_deep_sea_far_sooner_than_dithering():
    env = ju.make_env("deep-sea", size=20)
    results = ju.sweep(ju.make_agent("dyna-bcql", env), env, 2, 20 * 100, record_every=20)
    assert np.isfinite(ju.deep_sea_solved_at(results["episode_return"][..., 1:] < 0.5, 20)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "steps"), [("FrozenLake-v1", 50_000), ("CliffWalking-v1", 3000)])
def test_reaches_a_near_optimal_policy(name, steps):
    mdp = ju.from_gymnasium(gymnasium.make(name), discount=0.9)
    results = ju.sweep(ju.make_agent("dyna-bcql", mdp), mdp, 8, steps, final_state=True)
    policies, states = results["final_q_mean"].argmax("action").values[0], np.arange(mdp.spaces.num_states)
    values, probability = np.zeros(policies.shape), mdp.probability
    for _ in range(200):
        targets = mdp.reward_mean + 0.9 * ~mdp.terminated * values[:, mdp.next_state]
        values = (probability * targets).sum(-1)[np.arange(8)[:, None], states, policies]
    assert np.mean(values @ mdp.start) == pytest.approx(mdp.start @ ju.solve(mdp).values, rel=0.05)


@pytest.mark.slow
def test_behaviour_ignores_the_scale_and_offset_of_rewards(x64):
    rng = np.random.default_rng(1)
    transitions, rewards = rng.dirichlet(np.ones(4), (4, 3)), rng.uniform(size=(4, 3))

    def run(scale, offset):
        mdp = ju.tabular_mdp(transitions, scale * rewards + offset, 0.9, reward_std=0.3 * scale)
        state, steps = ju.rollout(ju.make_agent("dyna-bcql", mdp), mdp, 0, 500)
        return steps.action, (state.q_mean - offset / 0.1) / scale, state.q_std / scale

    plain = run(1, 0)
    for scale, offset in [(1e-3, 0), (1e4, 0), (1, -100)]:
        for changed, expected in zip(run(scale, offset), plain, strict=True):
            np.testing.assert_allclose(changed, expected, rtol=1e-5)


def test_a_log_is_valued_by_the_actions_that_it_holds():
    mdp = ju.tabular_mdp(np.ones((1, 2, 1)), [[1.0, 9.0]], discount=0.5)
    zeros, never = np.zeros(50, np.int32), np.zeros(50, bool)
    log = ju.Transition(zeros, zeros, np.ones(50), zeros, never, never)
    state, _ = ju.replay(ju.make_agent("dyna-bcql", mdp, optimistic=False), log)
    assert state.q_mean[0, 0] == pytest.approx(2, abs=1e-4)


@pytest.mark.slow
def test_a_tile_of_large_tables_starts():
    """Sums over a blank memory of this size have crashed the compiler's reduction library."""
    env = ju.make_env("flag-maze")
    assert ju.sweep(ju.make_agent("dyna-bcql", env), env, 16, 1)["finite"].all()
