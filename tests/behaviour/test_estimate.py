import re
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import jaxrl_uncertainty as ju
from experiments.speed.estimates import delta_log
from jaxrl_uncertainty.behaviour import comparison, scoring

pytestmark = pytest.mark.filterwarnings("ignore:.* for .* subjects")
LOG, BOUNDS = delta_log(32).reset_index(drop=True), {"inverse_temperature": (0, 5)}
NAMES = ["learning_rate", "inverse_temperature"]


def plain_nll(theta, rows, counted=slice(None), chance=0):
    values, terms = np.zeros(2), []
    for action, reward in zip(rows["action"], rows["reward"], strict=True):
        terms.append(np.logaddexp(0, theta[1] * (values[1 - action] - values[action])))
        values[action] += theta[0] * (reward - values[action])
    return -np.log((1 - chance) * np.exp(-np.array(terms[counted])) + chance / 2).sum()


def plain_fit(rows, counted=slice(None)):
    return optimize.minimize(plain_nll, [0.3, 1], (rows, counted), bounds=[(0, 1), (0, 5)], tol=1e-12)


@pytest.fixture(scope="module")
def found():
    return ju.estimate(LOG, "delta", bounds=BOUNDS)


@pytest.fixture(scope="module")
def shrunk():
    return ju.estimate(LOG, "delta", bounds=BOUNDS, hierarchical=True)


def test_estimates_and_errors_are_scipys_on_a_plain_loop(found):
    for subject in found.subjects[~found.subjects["on_bound"]].head(4).itertuples():
        rows = LOG[LOG["subject"] == subject.subject]
        best = plain_fit(rows)
        assert subject.nll == pytest.approx(best.fun, abs=1e-6)
        assert subject.bic == pytest.approx(2 * best.fun + 2 * np.log(100))
        np.testing.assert_allclose([subject.learning_rate, subject.inverse_temperature], best.x, rtol=2e-3)
        hessian = optimize.approx_fprime(best.x, optimize.approx_fprime, 1e-4, plain_nll, 1e-4, rows)
        errors = [subject.learning_rate_se, subject.inverse_temperature_se]
        np.testing.assert_allclose(errors, np.sqrt(np.diag(np.linalg.inv(hessian))), rtol=0.02)
    by_trial = -np.log(found.trials["probability"]).groupby(LOG["subject"]).sum()
    np.testing.assert_allclose(by_trial, found.subjects["nll"])


def test_one_large_loss_does_not_narrow_the_default_bounds():
    rare = LOG.assign(reward=LOG["reward"].mask(LOG.index % 100 == 50, -25))
    assert ju.log_likelihood(rare).parameters["inverse_temperature"][1] >= 100


def test_fits_on_a_bound_or_cut_short_are_reported(monkeypatch):
    with pytest.warns(match=r"inverse_temperature is on its upper bound of 0.2 for \d+ of 32 subjects"):
        capped = ju.estimate(LOG, bounds={"inverse_temperature": (0, 0.2)}).subjects
    assert capped["on_bound"][capped["inverse_temperature"] == 0.2].all() and capped["converged"].all()
    monkeypatch.setattr(scoring, "MAX_STEPS", 1)
    with pytest.warns(match="did not converge for"):
        assert not ju.estimate(LOG, starts=1).subjects["converged"].all()


@pytest.mark.slow
def test_empirical_bayes_agrees_with_the_manuals_nuts():
    page = (Path(__file__).parents[2] / "docs/estimate.md").read_text("utf-8")
    blocks, names = re.findall(r"^```py(?:thon)?\n(.*?)^```", page, re.DOTALL | re.MULTILINE), {}
    exec(blocks[0] + blocks[1] + blocks[-1], names)
    group, means = names["shrunk"].group, np.asarray(names["group_means"])
    assert (np.abs(group["mean"] - means.mean(0)) < means.std(0)).all()
    np.testing.assert_allclose(group["se"], means.std(0), rtol=0.35)


def test_the_likelihood_has_a_plain_loops_gradient():
    likelihood, theta = ju.log_likelihood(LOG), np.array([0.3, 1.5])
    gradient = jax.jit(jax.grad(lambda x: -likelihood(learning_rate=x[0], inverse_temperature=x[1])[0]))(
        theta
    )
    np.testing.assert_allclose(gradient, optimize.approx_fprime(theta, plain_nll, 1e-7, LOG[:100]), rtol=1e-3)


def test_simulated_subjects_are_recovered_with_intervals_that_cover(found, shrunk):
    random = np.random.default_rng(0)
    true = pd.DataFrame(
        {"learning_rate": random.uniform(0.1, 0.7, 32), "inverse_temperature": random.uniform(0.5, 3, 32)}
    )
    for model in (found, shrunk):
        table = pd.concat(model.recover(seed, true) for seed in range(4))
        # Shrinkage errs alike on each seed, so there only the subjects count as independent.
        independent = len(table) / (4 if model.hierarchical else 1)
        assert table["covers"].mean() > 0.95 - 3.5 * np.sqrt(0.95 * 0.05 / independent)
        assert all(own["true"].corr(own["estimate"]) > 0.5 for _, own in table.groupby("parameter"))
    assert (shrunk.subjects[NAMES].std() < found.subjects[NAMES].std()).all()
    again = ju.estimate(found.simulate(seed=1), bounds=BOUNDS).subjects[NAMES]
    np.testing.assert_allclose(again.to_numpy().ravel(), found.recover(seed=1)["estimate"])
    assert len(ju.plot_recovery(table).axes) == len(ju.plot_estimate(shrunk).axes) == 2


def test_comparison_finds_the_true_model_and_holds_choices_out(found):
    models = {"delta": found, "chance": ju.estimate(LOG, learning_rate=0, inverse_temperature=0)}
    compared = ju.compare(models, folds=2)
    table = compared.models.set_index("model")
    assert table.loc["delta", "protected_exceedance"] > 0.99 and table["count"].sum() == pytest.approx(34)
    np.testing.assert_allclose(table.loc["chance", ["nll", "held_out_nll"]], 3200 * np.log(2))
    rows, halves = LOG[LOG["subject"] == 1], (slice(50), slice(50, None))
    held_out = sum(
        plain_nll(plain_fit(rows, fit).x, rows, test, 1 / 51) for fit, test in (halves, halves[::-1])
    )
    assert compared.subjects["held_out_nll"][1] == pytest.approx(held_out, abs=0.01)
    confusion = ju.recover_models(models)
    assert np.diag(confusion).min() > 0.75
    assert len(ju.plot_comparison(compared).axes) == 3 and ju.plot_model_recovery(confusion).axes
    with pytest.raises(ju.InputError, match="different choices"):
        ju.compare({"a": found, "b": ju.estimate(LOG.assign(action=1 - LOG["action"]))})


def test_random_effects_against_sampling():
    random = np.random.default_rng(0)
    evidence = 30 * np.eye(3)[[0] * 7 + [1] * 4 + [2]] - 100
    counts, _, risk = comparison.random_effects(evidence)
    np.testing.assert_allclose(counts, [8, 5, 2])
    draws = random.dirichlet(counts, 200_000)
    np.testing.assert_allclose(
        comparison.exceedance(counts), np.bincount(draws.argmax(1)) / len(draws), atol=0.004
    )
    unequal = (random.dirichlet(np.ones(3), 400_000) ** [7, 4, 1]).prod(1).mean()
    assert risk == pytest.approx(3.0**-12 / (3.0**-12 + unequal), rel=0.02)


@pytest.mark.slow
def test_own_beliefs_unequal_subjects_and_a_simulation_in_the_logs_layout():
    """A two-step task with missed trials, and an option that is sometimes withheld."""

    def own(env, gain=0.5):
        return ju.DeltaBelief(jnp.zeros(3), gain, gain, 0.0, 1.0, env.spaces)

    random, count = np.random.default_rng(0), 150
    first, second, offer = (
        random.integers(2, size=count),
        random.integers(2, size=count),
        random.choice(["0 1", "0 1 2"], count),
    )
    steps = [
        row
        for a, b, options in zip(first, second, offer, strict=True)
        for row in (("start", options, a, 0, f"room{a}", False), (f"room{a}", "0 1", b, a + b, None, True))
    ]
    log = pd.DataFrame(steps, columns=["state", "available", "key", "reward", "next_state", "terminated"])
    log = log.assign(rat=np.where(log.index < 260, "x", "y"), rt=log.index / 7).astype({"key": float})
    log.loc[[20, 21], "key"] = np.nan
    with warnings.catch_warnings(action="ignore"):
        found = ju.estimate(log, own, columns={"subject": "rat", "action": "key"}, bounds={"gain": (0, 1)})
    assert found.subjects[["trials", "missed"]].values.tolist() == [[258, 2], [40, 0]]
    assert found.parameters == ["gain", "inverse_temperature"]

    new = found.simulate(parameters={"gain": 0.5, "inverse_temperature": 10})
    assert list(new) == list(log) and new["rt"].equals(log["rt"]) and new["key"].isna().sum() == 2
    new = new.dropna(subset="key")
    assert all(str(int(key)) in options for key, options in zip(new["key"], new["available"], strict=True))
    rooms = new[new["state"].str.startswith("room")]
    assert (rooms["reward"] == rooms["state"].str[-1].astype(int) + rooms["key"]).all()
    goes_on = ~new["terminated"] & (new["rat"] == new["rat"].shift(-1))
    assert (new["next_state"] == new["state"].shift(-1))[goes_on].all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learning_rat": 0.3}, "did you mean 'learning_rate'"),
        ({"learning_rate": 0.3, "free": "learning_rate"}, "both set and to be estimated"),
        ({"bounds": {"learning_rate": (0, 2)}}, r"learning_rate must be in \[0, 1\]"),
        ({"bounds": {"learning_rate": (1, 0)}}, "are empty"),
        ({"exploration": "hybrid"}, "needs a spread"),
        ({"columns": {"choice": "action"}}, "unknown role"),
        ({"reward_range": (0, 1)}, "holds the log's -1 to 1"),
    ],
)
def test_bad_models_are_refused(arguments, message):
    with pytest.raises(ju.InputError, match=message):
        ju.estimate(LOG, **arguments)
