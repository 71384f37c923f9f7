"""The vectorised sweep against its formulas, worked out pair by pair from the raw transitions."""

import collections

import jax
import numpy as np

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.beliefs.dyna.rebuilding import Onward, rebuild

STATES, ACTIONS, NOISE = 4, 3, (0.2, 0.1)


def by_hand(prior, state, log, onward, revisit_weight):
    (low, high), seen = prior.reward_range, np.flatnonzero(state.visits)
    middle, rows = (low + high) / 2, collections.defaultdict(list)
    for here, action, reward, there, ended, _ in zip(*log, strict=True):
        there = STATES if ended else there
        rows[action, here].append((reward, reward + onward.mean[there], onward.std[there], NOISE[int(ended)]))
    rows = {pair: np.array(own) for pair, own in rows.items()}

    def variance_and_freedom(states):
        return np.sum([(x[:, 1].var(), 1 - 1 / len(x)) for (_, s), x in rows.items() if s in states], 0)

    unfound = prior.headroom * max(high - state.found_reward.max(), 0)
    unknown = prior.scale**2 / 12 + onward.mean[seen].var() + unfound**2
    mean, std = np.zeros((2, ACTIONS, STATES))
    for action, here in np.ndindex(ACTIONS, STATES):
        usual = state.visits[here] / ACTIONS
        if (action, here) not in rows:
            bonus = max((log.reward - middle).sum() / (1 + len(log.reward)), 0)
            mean[action, here] = middle + bonus + onward.mean[seen].mean()
            std[action, here] = (
                prior.untried_std * (unknown * (1 + usual) ** 0.5) ** 0.5 + onward.std[seen].mean()
            )
            continue
        rewards, targets, inherited, noises = rows[action, here].T
        n, noise, inherited = len(rewards), np.mean(noises**2), inherited.mean()
        reward_variance = rewards.var() + noise / n
        weight = reward_variance / (reward_variance + n * (high - low) ** 2 / 12)
        (local, local_freedom), (every, freedom) = map(variance_and_freedom, ([here], seen))
        pooled, rarity = (
            (local + every / (1 + freedom)) / (1 + local_freedom),
            (1 + len(log.reward) / len(rows) / n) ** 0.5,
        )
        scatter = (
            n * max(targets.var(), noise) * (1 + usual / (4 * n)) ** 0.5
            + noise
            + prior.pooled_count * pooled * rarity
        )
        own = ((1 - weight) * scatter + prior.surprise_count * unknown * rarity) ** 0.5 / n
        recurring = min(revisit_weight * state.revisits[here] * own, inherited)
        mean[action, here] = targets.mean() + weight * (middle - rewards.mean())
        std[action, here] = (own**2 + 2 * own * recurring + inherited**2) ** 0.5
    return mean, std


def test_a_sweep_gives_what_the_formulas_do(x64, unoptimised):
    rng, steps = np.random.default_rng(0), 120
    here, action = np.divmod(rng.integers(8, size=steps), ACTIONS)  # one pair and one state stay untried
    ended = rng.random(steps) < 0.2
    log = ju.Transition(here, action, rng.random(steps), rng.integers(STATES, size=steps), ended, 0 * ended)
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(STATES, ACTIONS), 0.9, (0, 1), (0, 1), *NOISE))
    belief = ju.make_agent("dyna-bcql", env).belief
    state = jax.device_get(ju.replay(belief, log)[0])
    onward = Onward(*np.pad(rng.random((2, STATES)), ((0, 0), (0, 1))))
    found = jax.jit(rebuild)(belief.prior, state, onward, 0.8, ACTIONS)
    np.testing.assert_allclose(found, by_hand(belief.prior, state, log, onward, 0.8), rtol=1e-9)
