"""Algorithm C1 of Antonov and Dayan in NumPy and SciPy, with the corrections in docs/bcql.md."""

import time

import numpy as np
from scipy.special import digamma, ndtr, zeta

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.core import Problem


def inverse_digamma(y: np.ndarray, tolerance: float) -> np.ndarray:
    x = 1 / np.log1p(np.exp(-y))
    while True:
        step = (y - digamma(x)) / zeta(2, x)
        x = x + step
        if np.abs(step).max() < tolerance:
            return x


def unit_counts(atoms: np.ndarray, values: np.ndarray) -> np.ndarray:
    distance = np.abs(np.clip(values, atoms[0], atoms[-1])[..., None] - atoms)
    return np.maximum(1 - distance / (atoms[1] - atoms[0]), 0)


def moments(alpha: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = alpha.sum(-1)
    mean = alpha @ atoms / total
    return mean, np.sqrt((alpha @ atoms**2 / total - mean**2) / (total + 1))


def scores(alpha: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Each action's mean plus VPI."""
    mean, std = moments(alpha, atoms)
    second, best = np.sort(mean)[-2:]
    z = np.abs(mean - np.where(mean == best, second, best)) / std
    return mean + std * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))


def update(
    alpha: np.ndarray, atoms: np.ndarray, discount: float, step: ju.Transition, tolerance: float = 1e-5
) -> None:
    pair = (step.observation, step.action)
    if step.terminated:
        alpha[pair] += unit_counts(atoms, np.asarray(step.reward))
        return
    options = alpha[step.next_observation]
    successor = options[moments(options, atoms)[0].argmax()]
    posteriors = alpha[pair] + unit_counts(atoms, float(step.reward) + discount * atoms)
    expected_log = successor / successor.sum() @ digamma(posteriors) - digamma(alpha[pair].sum() + 1)
    new, change = alpha[pair], np.inf
    while change >= tolerance:
        old, new = new, inverse_digamma(digamma(new.sum()) + expected_log, tolerance)
        change = np.abs(new - old).max()
    alpha[pair] = np.maximum(new, 1)


def steps_per_second(agent: ju.BeliefAgent, env: Problem, steps: int = 1000) -> float:
    """One run on one core. Updates slow down as evidence grows, so a short run flatters it."""
    belief, mdp, rng = agent.belief, ju.sample_env(env, 0), np.random.default_rng(0)
    assert isinstance(belief, ju.DirichletBelief) and isinstance(mdp, ju.TabularMDP)
    prior, (low, high) = np.asarray(belief.prior), np.asarray(belief.support)
    alpha = np.broadcast_to(prior, (*env.spaces, prior.shape[-1])).copy()
    atoms, discount = np.linspace(low, high, prior.shape[-1]), env.spec.discount
    tables = (mdp.cumulative, mdp.next_state, mdp.reward_mean, mdp.reward_std, mdp.terminated)
    cumulative, next_state, reward_mean, reward_std, terminated = map(np.asarray, tables)
    state, started = 0, time.perf_counter()
    for _ in range(steps):
        action = scores(alpha[state], atoms).argmax()
        outcome = (state, action, cumulative[state, action].searchsorted(rng.random(), "right"))
        reward = rng.normal(reward_mean[outcome], reward_std[outcome])
        step = (state, action, reward, next_state[outcome], terminated[outcome], False)
        update(alpha, atoms, discount, ju.Transition._make(step))
        state = 0 if terminated[outcome] else next_state[outcome]
    return steps / (time.perf_counter() - started)
