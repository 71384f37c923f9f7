import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju
from experiments import bcql_ablation, random_mdps


def test_the_true_spread_and_shortfall_agree_with_dynamic_programming():
    mdp = random_mdps.make_task(1, (4, 2), 0.8, episodic=True)
    atoms = np.linspace(*mdp.spec.return_range(), 801)
    probs = ju.return_distributions(mdp, atoms)[0]
    returns, best = (
        ju.Discrete(np.broadcast_to(atoms, probs.shape), probs),
        ju.solve(mdp).q_values[0].argmax(),
    )
    np.testing.assert_allclose(random_mdps.true_spread(mdp)[0], returns.std, rtol=0.01)
    shortfall = (returns.mean - returns.cvar(random_mdps.RISK))[best]
    np.testing.assert_allclose(random_mdps.true_shortfall(mdp), shortfall, rtol=4 / random_mdps.SAMPLES**0.5)


@pytest.mark.slow
def test_the_ablation_shows_that_a_long_horizon_needs_the_level(tmp_path, monkeypatch):
    variants = bcql_ablation.variants
    monkeypatch.setattr(random_mdps, "SIZES", [(5, 2)])
    monkeypatch.setattr(bcql_ablation, "STATES", 5)
    monkeypatch.setattr(random_mdps, "DISCOUNTS", [0.99])
    monkeypatch.setattr(bcql_ablation, "WITH_RETURNS", [])
    monkeypatch.setattr(bcql_ablation, "variants", lambda mdp: dict(list(variants(mdp).items())[:2]))
    bcql_ablation.main(tmp_path, steps=20_000)
    errors = pd.read_csv(tmp_path / "summary.csv").set_index("agent")["value_error"]
    assert errors["default"] < errors["no level"] / 5
