"""The vectorised replay against its formulas, worked out pair by pair from the raw transitions."""

import collections

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.beliefs.dyna import rebuilding as constants

ACTIONS, NOISE, DISCOUNT = 3, (0.05, 0.02), 0.7


def by_hand(belief, state, log, value, value_std):
    """Every pair's Q and its uncertainty, given each state's discounted value and its uncertainty."""
    prior, seen, states = belief.prior, np.unique(log.observation), belief.spaces.num_states
    middle, declared, steps = np.mean(prior.reward_range), prior.scale**2 / 12, len(log.reward)
    usual_std = value_std[seen].mean()
    passed = np.minimum(value_std, usual_std + constants.DAMPING * (value_std - usual_std))
    rows = collections.defaultdict(list)
    for here, action, reward, there, ended, _ in zip(*log, strict=True):
        there = states if ended else there
        rows[here, action].append(
            (reward, reward + value[there], passed[there], NOISE[int(ended)] ** 2, there)
        )
    rows = {pair: np.array(own).T for pair, own in rows.items()}

    tallies = np.zeros((6, states))
    for (here, _), (rewards, targets, _, noises, successors) in rows.items():
        n, noise, in_state = len(rewards), noises.mean(), log.reward[log.observation == here]
        weight, freedom = n / (n + constants.CONTRAST_COUNT), 1 - n / len(in_state)
        tallies[:, here] += (
            targets.var() - min(targets.var(), rewards.var(), 4 * noise),
            1 - 1 / n,
            len(set(successors)) > 1,
            n * rewards.var() > noise * (2 * n + 16),
            weight * ((rewards.mean() - in_state.mean()) ** 2 - freedom * max(noise, rewards.var()) / n),
            weight * freedom,
        )
    variance, freedom, branching, varying, contrast, contrast_freedom = tallies.sum(1)
    unfound = max(prior.reward_range[1] - state.found_reward.max(), 0)
    unknown, headroom = declared + value[seen].var(), prior.headroom * unfound
    contrast = constants.CONTRAST_MARGIN * (max(contrast, 0) + declared) / (contrast_freedom + 1)
    contrast += constants.CONTRAST_HEADROOM * unfound**2
    new_successor = ((branching + constants.BRANCHING_COUNT) / (1 + freedom)) ** 0.5
    new_reward = ((varying + constants.VARYING_COUNT) / (1 + freedom)) ** 0.5

    mean, std = np.zeros((2, ACTIONS, states))
    for action, here in np.ndindex(ACTIONS, states):
        usual = np.sum(log.observation == here) / ACTIONS
        if (here, action) not in rows:
            mean[action, here] = (
                middle + max((log.reward - middle).sum() / (1 + steps), 0) + value[seen].mean()
            )
            std[action, here] = (
                prior.untried_std * ((unknown + headroom**2) * (1 + usual) ** 0.5) ** 0.5 + usual_std
            )
            continue
        rewards, targets, inherited, noises, _ = rows[here, action]
        n, noise, inherited = len(rewards), noises.mean(), inherited.mean()

        # The prior on the mean reward is the product of the declared one and the other actions' prediction.
        others, precision, expected = (
            log.reward[(log.observation == here) & (log.action != action)],
            0,
            middle,
        )
        if len(others):
            precision = 1 / (contrast + max(noise, rewards.var()) / len(others))
            expected += (others.mean() - middle) * precision / (precision + 1 / declared)
        precision += 1 / declared
        weight = precision / (precision + n / (prior.shrinkage * (rewards.var() + noise / n)))

        rarity = (1 + steps / len(rows) / n) ** 0.5
        observed = n * max(targets.var() - weight * rewards.var(), (1 - weight) * noise)
        pooled = (tallies[0, here] + variance / (1 + freedom)) / (1 + tallies[1, here])
        scatter = observed * (1 + usual / (constants.PATIENCE * n)) ** 0.5 + (1 - weight) * noise
        surprise = new_successor * (unknown + (constants.SURPRISE_HEADROOM * headroom) ** 2)
        surprise += new_reward * constants.REWARD_SURPRISE * (prior.reward_range[1] - rewards.mean()) ** 2
        scatter += prior.pooled_count * pooled * rarity + prior.surprise_count * surprise * rarity**0.5
        own = constants.NARROWING * scatter**0.5 / n
        recurring = (
            belief.revisit_weight * revisits(log, here) * own + constants.LEAST_CORRELATION * inherited
        )
        mean[action, here] = targets.mean() + weight * (expected - rewards.mean())
        std[action, here] = (own**2 + 2 * own * min(recurring, inherited) + inherited**2) ** 0.5
    return mean, std


def revisits(log, here):
    times = np.flatnonzero(log.observation == here)
    episodes = (np.cumsum(log.terminated) - log.terminated)[times]
    return np.triu(
        (episodes == episodes[:, None]) * DISCOUNT ** np.abs(times - times[:, None]), 1
    ).sum() / len(times)


def random_log(states, steps):
    """The last state and one other pair stay untried. Two pairs in three have one successor."""
    rng = np.random.default_rng(0)
    pair = rng.integers((states - 1) * ACTIONS - 1, size=steps)
    here, action = np.divmod(pair, ACTIONS)
    there = (here + action + (action == 0) * rng.integers(3, size=steps)) % states
    ended, reward = (action == 0) & (rng.random(steps) < 0.3), rng.random(steps) * (action + 0.1) / 2.5
    return ju.Transition(here, action, reward, there, ended, ended & False)


def make_belief(states, **settings):
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(states, ACTIONS), DISCOUNT, (0, 1), (0, 1), *NOISE))
    return ju.make_agent("dyna-bcql", env, num_atoms=2, **settings).belief


@pytest.mark.parametrize("states", [4, pytest.param(150, marks=pytest.mark.slow)], ids=["whole", "queued"])
def test_replay_settles_where_the_formulas_do(states, x64):
    """With nothing more to learn, it goes on until every value fits its successors'."""
    belief, log = make_belief(states), random_log(states, 30 * states)

    def idle(state, _):
        return belief._replay(state, np.int32(0), np.int32(states)), None

    state = jax.device_get(jax.lax.scan(idle, ju.replay(belief, log)[0], length=3000)[0])
    value = state.q_mean.max(0)
    value_std = (state.q_mean + belief.optimism * state.q_std - value).max(0) / belief.optimism
    onward = (DISCOUNT * np.append(x, 0) for x in (value, value_std))
    np.testing.assert_allclose((state.q_mean, state.q_std), by_hand(belief, state, log, *onward), rtol=1e-7)


def test_news_crosses_a_large_table_at_a_state_a_step(unoptimised):
    """A corridor of 200 states, among 20,000, ends in the only reward. A rotation takes 5,000 steps."""
    corridor = np.random.default_rng(0).permutation(20_000)[:200]
    here = np.append(corridor, np.full(400, corridor[-1]))
    ended = here == corridor[-1]
    log = ju.Transition(here, 0 * here, 1.0 * ended, np.roll(here, -1), ended, ended & False)
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(20_000, 1), 0.99, (0, 0), (0, 1)))
    state, _ = ju.replay(ju.make_agent("dyna-bcql", env, num_atoms=2), log)
    np.testing.assert_allclose(state.q_mean[0, corridor], 0.99 ** np.arange(200)[::-1], rtol=1e-4)


def test_forgetting_weights_each_transition_by_its_age(unoptimised):
    log = random_log(3, 60)
    log = log._replace(terminated=np.ones(60, bool))
    state, _ = ju.replay(make_belief(3, forgetting=0.02, shrinkage=0), log)
    weights = (
        (log.observation == 0) * (log.action == np.arange(ACTIONS)[:, None]) * 0.98 ** np.arange(60, 0, -1)
    )
    np.testing.assert_allclose(state.q_mean[:, 0], weights @ log.reward / weights.sum(1), rtol=1e-5)
    assert state.books.tallies[0, 0] == pytest.approx(weights.sum(), rel=1e-5)
