"""Any tabular MDP with two actions (Fox 2019, section 2)."""

import numpy as np

from ..core import InputError
from .tabular import TabularMDP, with_fields


def binary_actions(mdp: TabularMDP) -> TabularMDP:
    """The MDP in which each action is spelled out bit by bit, from the highest.

    State `prefix * num_states + s` is s with some bits chosen. Prefix 0 has none, and prefix p leads to
    2p + 1 or 2p + 2. So the first `num_states` states are the original ones, and keep their optimal
    values. Codes past the last action wrap around to the first. A bit is unavailable if no available
    action's code goes on with it.

    The discount is shared evenly among the bits, and the reward, paid on the last, is raised to make up
    for its wait. That is the same as discounting on the last bit alone, but for a known factor on the
    values of the states in between, and it lets every agent keep a single discount.

    Args:
        mdp: One tabular MDP.

    Returns:
        An MDP with two actions.

    >>> from jaxrl_uncertainty import grid_world, solve
    >>> solve(binary_actions(grid_world("S.G", discount=0.5))).values[:3]
    array([0.25, 0.5 , 1.  ])
    """
    if not isinstance(mdp, TabularMDP) or mdp.next_state.ndim != 3:
        raise InputError("binary_actions needs one tabular MDP; draw one with sample_env(env, seed)")
    num_states, num_actions, num_outcomes = mdp.next_state.shape
    bits = max(1, (num_actions - 1).bit_length())
    if bits > 1 and mdp.discount == 0:
        raise InputError("binary_actions needs a discount above 0, which it shares among an action's bits")
    discount = float(mdp.discount) ** (1 / bits)
    last_bits = np.arange(2**bits).reshape(-1, 2) % num_actions
    inner_shape = (len(last_bits) - 1, num_states, 2, num_outcomes)

    def table(before_last_bit: object, original: object) -> np.ndarray:
        on_last_bit = np.asarray(original)[:, last_bits].swapaxes(0, 1)
        inner = np.broadcast_to(np.asarray(before_last_bit), inner_shape)
        return np.concatenate([inner, on_last_bit]).reshape(-1, 2, num_outcomes)

    # Which of the two bits can follow each prefix, from the longest prefixes to the empty one.
    offered = [mdp.available[:, last_bits]]
    for _ in range(bits - 1):
        offered.insert(0, offered[0].any(-1).reshape(num_states, -1, 2))
    available = np.concatenate(offered, 1).swapaxes(0, 1).reshape(-1, 2, 1)
    unused = ~available.any(1, keepdims=True)  # no available action has this prefix, so make it terminal
    rewards = np.where(available, table(0, mdp.reward_mean), np.where(unused, 0, -np.inf))

    longer_prefix = np.arange(1, 2**bits - 1).reshape(-1, 1, 2, 1)
    binary = TabularMDP(
        probability=table(np.arange(num_outcomes) == 0, mdp.probability),
        next_state=table(longer_prefix * num_states + np.arange(num_states)[:, None, None], mdp.next_state),
        reward_mean=rewards / discount ** (bits - 1),
        reward_std=available * table(0, mdp.reward_std) / discount ** (bits - 1),
        terminated=table(False, mdp.terminated) | unused,
        discount=discount,
        start=np.pad(mdp.start, (0, num_states * (2**bits - 2))),
        time_limit=None if mdp.time_limit is None else bits * int(mdp.time_limit),
        horizon=None if mdp.horizon is None else bits * mdp.horizon,
        name=f"{mdp.name} (binary)",
    )
    return with_fields(binary, presets=mdp.presets, family=mdp.family)
