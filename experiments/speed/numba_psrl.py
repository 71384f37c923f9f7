"""PSRL as compiled scalar code, one run per thread, with the priors and the period of a `psrl` agent."""

from typing import Any

import numba
import numpy as np

import jaxrl_uncertainty as ju

from .timing import seconds

# Numba compiles only NumPy's older random functions.
# ruff: noqa: NPY002


@numba.njit(fastmath=True)
def plan(counts: Any, sums: Any, squares: Any, last: Any, prior: tuple, discount: float) -> Any:
    """Optimal values in one model drawn from the posterior. The last successor is termination."""
    concentration, ending, reward_mean, reward_std, step_noise, final_noise, noise_count = prior
    states, actions = sums.shape
    model, rewards = np.empty(counts.shape), np.empty(sums.shape)
    for s, a in np.ndindex(states, actions):
        for successor in range(states + 1):
            shape = counts[s, a, successor] + (concentration if successor < states else ending)
            boost = np.log(np.random.random()) / shape  # in logarithms, as a small shape underflows
            model[s, a, successor] = np.log(np.random.standard_gamma(shape + 1)) + boost
        row = model[s, a]
        row[:] = np.exp(row - row.max())
        row *= discount / row.sum()
        n = counts[s, a].sum()
        noise = step_noise**2 + counts[s, a, states] / max(n, 1) * (final_noise**2 - step_noise**2)
        weight = noise / reward_std**2
        mean = (weight * reward_mean + sums[s, a]) / (weight + n)
        scatter = noise_count * noise + squares[s, a] + weight * reward_mean**2 - (weight + n) * mean**2
        variance = scatter / np.random.chisquare(noise_count + n)
        rewards[s, a] = np.random.normal(mean, np.sqrt(variance / (weight + n)))

    q_values, system, gains = last.copy(), np.empty((states, states)), np.empty(states)
    policy, changed = last.argmax(1), True
    while changed:
        for s in range(states):
            system[s], gains[s] = -model[s, policy[s], :states], rewards[s, policy[s]]
            system[s, s] += 1
        values, changed = np.linalg.solve(system, gains), False
        for s, a in np.ndindex(states, actions):
            q_values[s, a] = rewards[s, a] + model[s, a, :states] @ values
        for s in range(states):
            if q_values[s].max() > q_values[s, policy[s]] + 1e-9:
                policy[s], changed = q_values[s].argmax(), True
    return q_values


@numba.njit(parallel=True)
def total_rewards(tables: tuple, prior: tuple, discount: float, period: float, steps: int) -> Any:
    cumulative, next_state, reward_mean, reward_std, terminated = tables
    runs, states, actions, _ = cumulative.shape
    totals = np.zeros(runs)
    for run in numba.prange(runs):
        np.random.seed(run)
        counts = np.zeros((states, actions, states + 1))
        sums, squares = np.zeros((states, actions)), np.zeros((states, actions))
        q_values, state, age = plan(counts, sums, squares, sums, prior, discount), 0, 0
        for _ in range(steps):
            action = q_values[state].argmax()
            k = np.searchsorted(cumulative[run, state, action], np.random.random(), side="right")
            reward = np.random.normal(reward_mean[run, state, action, k], reward_std[run, state, action, k])
            ended, successor = terminated[run, state, action, k], next_state[run, state, action, k]
            counts[state, action, states if ended else successor] += 1
            sums[state, action] += reward
            squares[state, action] += reward**2
            totals[run] += reward
            pair, state, age = (state, action), 0 if ended else successor, age + 1
            count = int(counts[pair[0], pair[1]].sum())
            if ended or age >= period or count & (count - 1) == 0:
                q_values, age = plan(counts, sums, squares, q_values, prior, discount), 0
    return totals


def run(agent: Any, env: Any, runs: int, steps: int) -> np.ndarray:
    """Each run's total reward, on a distribution of MDPs that start in state 0."""
    mdp: Any = ju.sample_env(env, np.arange(runs))
    tables = tuple(
        map(np.array, (mdp.cumulative, mdp.next_state, mdp.reward_mean, mdp.reward_std, mdp.terminated))
    )
    rule = agent.rule
    prior = (*rule.concentration, rule.reward_mean, rule.reward_std, *rule.noise, rule.noise_count)
    return total_rewards(tables, tuple(map(float, prior)), float(agent.discount), float(agent.period), steps)


def steps_per_second(agent: Any, env: Any, runs: int, steps: int) -> float:
    run(agent, env, runs, 1)
    return runs * steps / seconds(lambda: run(agent, env, runs, steps))
