"""Policy iteration that is exact at every discount up to 1 (Veinott 1969; Puterman 1994, chapter 10).

Actions are compared by gain, then by bias, then by how soon they collect it. Where every policy stops,
only the bias differs, and this is Howard's method.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .chain import Chain
from .graphs import Mask, head_for, recurring
from .model import ROUNDING, Model, Policy, Rounded, row_max

FIRST_SWEEPS, MAX_SWEEPS = 8, 1024  # of improvement after an evaluation; they double each time
SCALE_STEP = 1e4  # between the sizes of reward among which loops are sought


class Evaluated(NamedTuple):
    policy: Policy
    gain: Rounded
    bias: Rounded


def iterate(model: Model, policy: Policy, allowed: Mask) -> Evaluated:
    """The best policy of allowed actions, starting from one."""
    seen, sweeps, settled = set(), FIRST_SWEEPS, None
    while True:
        seen.add(hash(policy.tobytes()))
        rows = model.chosen(policy)
        chain = Chain(model.moves(rows), model.stop.take(rows), model.states_per_mdp)
        found = Evaluated(policy, *chain.earnings(Rounded(*(x.take(rows) for x in model.rounded_rewards))))
        tied = allowed
        for rewards, values, is_tie_break in _criteria(model, chain, found):
            settled = found if is_tie_break else settled
            policy = _improve(model, policy, tied, rewards, values, sweeps)
            if (policy != found.policy).any():
                break
            q_values = model.back_up(rewards, values)
            tied = tied & (q_values.value + q_values.error >= (values.value - values.error)[:, None])
        else:
            return found
        if hash(policy.tobytes()) in seen:  # a tie that was broken was none, though rounding hid that
            return settled or found
        sweeps = min(2 * sweeps, MAX_SWEEPS)


def undiscounted_start(model: Model) -> Policy:
    """A policy that stays for ever where that costs nothing or pays, and otherwise heads for an end.

    Iteration would find such loops too, but not one whose rewards are lost in the rounding of a far
    larger one beside it. So they are sought here first among the smallest rewards, and then upwards.
    """
    rewards = model.rounded_rewards.value
    policy = head_for(model, model.available & (model.stop > 0), model.available.argmax(1))
    free = recurring(model, model.available & (rewards >= 0))
    policy = np.where(free.any(1), free.argmax(1), policy)
    if not ((rewards > 0) & (model.stop == 0)).any():
        return policy
    sizes = np.abs(rewards[(rewards != 0) & (model.stop == 0)])
    scales = SCALE_STEP ** (np.unique(np.floor(np.log(sizes) / np.log(SCALE_STEP))) + 1)
    for loops in (free, *(recurring(model, model.available & (np.abs(rewards) <= x)) for x in scales)):
        if (loops & (rewards > 0)).any():
            inside, current = loops.any(1), np.arange(model.num_actions) == policy[:, None]
            first = np.where(inside & ~(loops & current).any(1), loops.argmax(1), policy)
            best = iterate(model, first, np.where(inside[:, None], loops, current))
            policy = np.where(best.gain.value >= 0, best.policy, policy)
    return policy


def _criteria(model: Model, chain: Chain, found: Evaluated) -> Iterator[tuple[Rounded, Rounded, bool]]:
    """In order: the rewards and the values whose backup ranks actions, and whether it only breaks ties."""
    _, gain, bias = found
    rewards = model.rounded_rewards
    if gain.value.any():
        yield Rounded(np.zeros(1), np.zeros(1)), gain, False
        rewards = Rounded(rewards.value - gain.value[:, None], rewards.error + gain.error[:, None])
    yield rewards, bias, False
    # A loop whose rewards cancel ties with leaving it, though staying may be worth more.
    looping = model.rounded_rewards.value[model.stop == 0]
    if (looping > 0).any() and (looping < 0).any():
        delay = Rounded(-bias.value, bias.error)
        yield Rounded(delay.value[:, None], delay.error[:, None]), chain.bias(delay), True


def _improve(
    model: Model, policy: Policy, allowed: Mask, rewards: Rounded, values: Rounded, sweeps: int
) -> Policy:
    """Sweeps of value iteration, in which an action replaces another only if it is surely better.

    So a tie never makes the policy wait for ever.
    """
    policy, low, high = policy.copy(), values.value - values.error, values.value + values.error
    surely_paid = np.where(allowed, rewards.value - rewards.error, -np.inf)
    for _ in range(sweeps):
        q_values = surely_paid + model.ahead(low - ROUNDING * np.abs(low))
        best = row_max(q_values)
        better = best > high
        changed = np.flatnonzero(better & (best > q_values.take(model.chosen(policy))))
        if not len(changed):
            break
        policy[changed] = q_values[changed].argmax(1)
        low, high = np.where(better, best, low), np.where(better, best, high)
    return policy
