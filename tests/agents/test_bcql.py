import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from experiments.speed import paper_bcql


@pytest.mark.parametrize("solver", ["published", ju.numerics.MinkaSolver(1e-8, 100_000)])
def test_follows_algorithm_c1_step_by_step(x64, solver):
    rng = np.random.default_rng(0)
    mdp = ju.tabular_mdp(rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3)), 0.8, 1.0, terminal=[3])
    prior, atoms = rng.uniform(1, 2, (4, 3, 9)), np.linspace(-4, 4, 9)
    agent = ju.make_agent("bcql", mdp, num_atoms=9, support=(-4, 4), prior=prior, solver=solver)
    state, steps = jax.device_get(ju.rollout(agent, mdp, 0, 60))
    alpha = prior / prior.min(-1, keepdims=True)
    for step in map(ju.Transition._make, zip(*steps, strict=True)):
        assert step.action == paper_bcql.scores(alpha[step.observation], atoms).argmax()
        paper_bcql.update(alpha, atoms, 0.8, step, tolerance=1e-8)
    assert (alpha == 1).any(), "the floor should have been reached"
    np.testing.assert_allclose(state.concentration, alpha, rtol=1e-4)
    np.testing.assert_allclose((state.q_mean, state.q_std), paper_bcql.moments(alpha, atoms), atol=1e-4)


@pytest.mark.slow
def test_learns_the_bimodal_chain_as_in_figure_e2():
    env, atoms = ju.make_env("bimodal-chain"), np.linspace(-2, 6, 12)
    agent, truth = ju.make_agent("bcql", env, num_atoms=12), ju.return_distributions(env, atoms)
    distances, spreads = [], []
    for steps in (1, 200, 2000, 20_000):
        results = ju.sweep(agent, env, 32, steps, final_state=True).squeeze("agent")
        probs = results["final_concentration"] / results["final_concentration"].sum("atom")
        distances.append(np.abs((probs.values - truth).cumsum(-1)).sum(-1).mean(0) * 8 / 11)
        spreads.append(results["final_q_std"].mean("seed").values)
    assert (np.diff(distances, axis=0) < 0).all() and (np.diff(spreads, axis=0) < 0).all()
    assert (distances[-1] < 0.3 * distances[0]).all() and (spreads[-1] < 0.3 * spreads[0]).all()


@pytest.mark.slow
def test_the_pooled_prior_escapes_the_trap_of_the_per_pair_one():
    env = ju.make_env("modified-loop", terminal_reset=False)
    agents = {"default": ju.make_agent("bcql", env), "per pair": ju.make_agent("bcql", env, prior="meta")}
    episodes = ju.sweep(agents, env, 32, 4000)["episodes"]
    assert (episodes.sel(agent="default") > 0).all() and (episodes.sel(agent="per pair") == 0).all()


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("bqcl", {}, "did you mean 'bcql'"),
        ("bcql", {"atoms": 3}, "did you mean 'num_atoms'"),
        ("bcql", {"support": (2, 2)}, "is empty"),
        ("bcql", {"support": (0, np.nan)}, "must be finite"),
        ("bcql", {"num_atoms": 1}, "num_atoms"),
        ("bcql", {"discount": -0.1}, r"in \[0, 1\]"),
        ("bcql", {"prior": [1, 2]}, "shape"),
        ("bcql", {"prior": "meta"}, "needs a distribution"),
        ("bcql", {"prior_strength": [1, 2]}, "one number"),
        ("bcql", {"solver": "minca"}, "did you mean 'minka'"),
    ],
)
def test_bad_parameters_are_refused_in_one_line(name, parameters, message):
    with pytest.raises(ju.InputError, match=message) as error:
        ju.make_agent(name, ju.make_env("bimodal-chain"), **parameters)
    assert "\n" not in str(error.value)
