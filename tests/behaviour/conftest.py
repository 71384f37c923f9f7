import numpy as np
import pandas as pd
import pytest

import jaxrl_uncertainty as ju

STATES, ACTIONS = 4, 2


@pytest.fixture(autouse=True)
def quick_to_compile(unoptimised):
    """These logs are short."""


@pytest.fixture
def simulate():
    """A log of uniformly drawn pairs from a small MDP, and that MDP's exact values at discount 0.9."""

    def simulate(kind, rows, scale=1.0, offset=0.0, seed=0):
        random = np.random.default_rng(seed)
        probs = random.dirichlet(np.full(STATES + 1, 0.7), (STATES + 1, ACTIONS))
        ending = {"bandit": 1e9, "episodic": 1, "continuing": 0}[kind]
        probs[..., -1] *= ending
        probs /= probs.sum(-1, keepdims=True)
        means = offset + scale * random.uniform(size=(STATES + 1, ACTIONS))
        exact = ju.solve(ju.tabular_mdp(probs, means, discount=0.9, terminal=[STATES])).q_values[:-1]
        state, action = random.integers(STATES, size=rows), random.integers(ACTIONS, size=rows)
        successor = (probs[state, action].cumsum(1)[:, :-1] < random.random((rows, 1))).sum(1)
        reward = means[state, action] + 0.3 * scale * random.normal(size=rows)
        columns = {"state": state, "action": action, "reward": reward, "next_state": successor}
        return pd.DataFrame(columns | {"terminated": successor == STATES}), exact

    return simulate
