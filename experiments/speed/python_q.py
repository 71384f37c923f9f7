"""Q-learning on the modified loop as a plain Python loop, over lists."""

import bisect
import random
from typing import Any

import jaxrl_uncertainty as ju

from .timing import seconds

EPSILON, LEARNING_RATE = 0.1, 0.2


def learn(mdp: Any, steps: int) -> list[list[float]]:
    """The action values after one run from state 0."""
    tables = (mdp.cumulative, mdp.next_state, mdp.reward_mean, mdp.reward_std, mdp.terminated)
    cumulative, successors, means, stds, ends = (table.tolist() for table in tables)
    values, state = [[0.0] * mdp.spaces.num_actions for _ in cumulative], 0
    draws, discount = random.Random(0), float(mdp.discount)
    for _ in range(steps):
        row = values[state]
        action = draws.randrange(len(row)) if draws.random() < EPSILON else row.index(max(row))
        outcome = bisect.bisect(cumulative[state][action], draws.random())
        reward = draws.gauss(means[state][action][outcome], stds[state][action][outcome])
        ended, successor = ends[state][action][outcome], successors[state][action][outcome]
        target = reward if ended else reward + discount * max(values[successor])
        row[action] += LEARNING_RATE * (target - row[action])
        state = 0 if ended else successor
    return values


def steps_per_second(steps: int) -> float:
    mdp = ju.sample_env(ju.make_env("modified-loop"), 0)
    return steps / seconds(lambda: learn(mdp, steps))
