"""A finite MDP as data, so that samples of it batch like seeds."""

import copy
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..backend.batching import read
from ..backend.keys import normal, subkeys
from ..core import (
    Action,
    Environment,
    EnvironmentDistribution,
    Feedback,
    InputError,
    Observation,
    Spaces,
    Spec,
)
from ..core.errors import check_count, check_number, check_numbers, check_probabilities
from ..core.tracing import array_module, is_traced
from ..numerics.choice import draw_index

Table = np.ndarray | Array  # float64 on the host, so that `solve` is exact; JAX arrays once traced


class Position(NamedTuple):
    state: Int[Array, ""]
    elapsed: Int[Array, ""]


class TabularMDP(Environment):
    """Each state and action has a list of outcomes: a successor, a Gaussian reward, and whether it ends.

    Outcomes may share a successor, which makes the reward a Gaussian mixture. Shorter lists are
    padded with probability 0. The arguments broadcast to [state, action, outcome]. `start` is a
    state or a distribution over states. `horizon`, if given, promises that every episode terminates
    within that many steps.

    A mean reward of -inf marks an action as unavailable in that state, and its probabilities may then
    be all 0. Taking it anyway pays -inf and ends the episode, and `sweep` marks the run as not finite.
    """

    chances: Float[Table, "state action outcome"]
    cumulative: Float[Table, "state action outcome"]  # to draw from; its differences would lose small chances
    next_state: Int[Table, "state action outcome"]
    reward_mean: Float[Table, "state action outcome"]
    reward_std: Float[Table, "state action outcome"]
    terminated: Bool[Table, "state action outcome"]
    start_states: Int[Table, " start"]
    start_cumulative: Float[Table, " start"]
    discount: Float[Table, ""]
    time_limit: Int[Table, ""] | None
    horizon: int | None = eqx.field(static=True)
    name: str = eqx.field(static=True)
    masked_spaces: Spaces | None = eqx.field(static=True)  # None if every action is available
    presets: str | None = eqx.field(static=True)  # the published task that this is; see agents/presets.py
    family: EnvironmentDistribution | None  # that this was drawn from, where its presets depend on that

    def __init__(
        self,
        *,
        probability: Any,
        next_state: Any,
        reward_mean: Any,
        reward_std: Any = 0.0,
        terminated: Any = False,
        discount: Any,
        start: Any = 0,
        time_limit: int | None = None,
        horizon: int | None = None,
        name: str = "mdp",
    ) -> None:
        given = (probability, next_state, reward_mean, reward_std, terminated)
        try:
            shape = np.broadcast_shapes(*map(np.shape, given))
        except ValueError:
            shape = ()
        if len(shape) != 3 or 0 in shape:
            raise InputError("an MDP's tables must broadcast to one shape [state, action, outcome]")

        def table(values: Any, dtype: Any = None) -> Any:
            if is_traced(values):
                return jnp.broadcast_to(values, shape).astype(dtype or values.dtype)
            return np.broadcast_to(values, shape).astype(dtype or np.float64)

        probs, means = table(probability), table(check_rewards("reward_mean", reward_mean))
        unavailable = find_unavailable(probs, means)[..., None]
        probs = where(unavailable, np.arange(shape[-1]) == 0, probs)
        self.chances = check_probabilities("probability", probs)
        self.cumulative = _accumulate(self.chances)
        self.next_state = table(check_indices("next_state", next_state, shape[0] - 1), np.int32)
        self.reward_mean = where(unavailable, -np.inf, where(means == -np.inf, 0.0, means))
        self.reward_std = table(check_numbers("reward_std", reward_std, low=0))
        self.terminated = where(unavailable, True, table(terminated, bool))
        self.start_states, self.start_cumulative = start_distribution(start, shape[0])
        self.discount = check_number("discount", discount, 0, 1)
        self.time_limit = None
        if time_limit is not None:
            self.time_limit = np.array(check_count("time_limit", time_limit, high=2**31 - 1), np.int32)
        self.horizon = None if horizon is None else check_count("horizon", horizon)
        self.name = str(name)
        self.masked_spaces = self.presets = self.family = None
        if not is_traced(unavailable) and np.any(unavailable):
            self.masked_spaces = Spaces.with_available(~np.asarray(unavailable)[..., 0])

    @property
    def spaces(self) -> Spaces:
        return self.masked_spaces or Spaces(*self.next_state.shape[-3:-1])

    @property
    def available(self) -> Bool[np.ndarray, "state action"]:
        return np.asarray(self.reward_mean)[..., 0] != -np.inf

    @property
    def probability(self) -> Float[np.ndarray, "state action outcome"]:
        """In float64, and summing to 1 in that, though the table may have been drawn in float32."""
        probs = np.asarray(self.chances, np.float64)
        return probs if self.chances.dtype == np.float64 else probs / np.einsum("...o->...", probs)[..., None]

    @property
    def start(self) -> Float[np.ndarray, " state"]:
        """The probability of starting in each state."""
        probs = np.diff(np.asarray(self.start_cumulative, np.float64), prepend=0)
        return np.bincount(self.start_states, probs, minlength=len(self.next_state))

    @property
    def spec(self) -> Spec:
        mean, std, ends = map(np.asarray, (self.reward_mean, self.reward_std, self.terminated))
        possible = (self.probability > 0) & self.available[..., None]
        # A terminal state's rows say only that it is worth 0. No agent is ever paid that.
        entered = np.zeros(self.spaces.num_states, bool)
        entered[self.start_states] = entered[np.asarray(self.next_state)[possible & ~ends]] = True
        is_blank = (~possible | (ends & (mean == 0) & (std == 0))).all((-2, -1))
        possible &= (entered | ~is_blank)[..., None, None]

        def reward_range(among: np.ndarray) -> tuple[float, float] | None:
            return (float(mean[among].min()), float(mean[among].max())) if among.any() else None

        return Spec(
            self.spaces,
            float(np.max(self.discount)),  # of a batch, it covers every member
            step_rewards=reward_range(possible & ~ends),
            final_rewards=reward_range(possible & ends),
            step_noise=float(std[possible & ~ends].max(initial=0)),
            final_noise=float(std[possible & ends].max(initial=0)),
            horizon=self.horizon,
            time_limit=None if self.time_limit is None else int(np.max(self.time_limit)),
        )

    def reset(self, key: PRNGKeyArray) -> tuple[Position, Observation]:
        state = read(self.start_states, draw_index(key, self.start_cumulative))
        return Position(state, jnp.int32(0)), state

    def step(self, key: PRNGKeyArray, state: Position, action: Action) -> tuple[Position, Feedback]:
        outcome_key, noise_key = subkeys(key, 2)
        index = (state.state, action, draw_index(outcome_key, self.cumulative, state.state, action))
        noise = normal(noise_key)
        reward = read(self.reward_mean, *index) + read(self.reward_std, *index) * noise
        position = Position(read(self.next_state, *index), state.elapsed + 1)
        terminated = read(self.terminated, *index)
        out_of_time = False if self.time_limit is None else position.elapsed >= self.time_limit
        return position, Feedback(reward, position.state, terminated, out_of_time & ~terminated)


def with_fields(mdp: TabularMDP, **fields: Any) -> TabularMDP:
    """A copy with these fields replaced. `eqx.tree_at` cannot reach static ones."""
    changed = copy.copy(mdp)
    for name, value in fields.items():
        object.__setattr__(changed, name, value)
    return changed


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`np.where`, which keeps float64, unless an argument is traced."""
    return array_module(condition, chosen, otherwise).where(condition, chosen, otherwise)


def find_unavailable(
    probability: Float[Table, "state action outcome"], reward: Float[Table, "state action outcome"]
) -> Bool[Table, "state action"]:
    """The pairs that may pay -inf, or that list it and have no possible outcome."""
    counts = (probability > 0) | (probability == 0).all(-1, keepdims=True)
    return (counts & (reward == -np.inf)).any(-1)


def check_rewards(name: str, value: Any) -> Any:
    """`check_numbers`, which here lets -inf through."""
    if is_traced(value):
        return value
    try:
        rewards = np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numeric") from error
    check_numbers(name, np.where(rewards == -np.inf, 0, rewards))
    return rewards


def check_indices(name: str, value: Any, high: int) -> Any:
    """`value` as whole numbers from 0 to `high`."""
    numbers = check_numbers(name, value, 0, high)
    indices = numbers.astype(np.int32)
    if isinstance(numbers, np.ndarray) and (indices != numbers).any():
        raise InputError(f"{name} must hold whole numbers, not {numbers[indices != numbers][0]:g}")
    return indices


def _accumulate(probs: Table) -> Table:
    """Cumulative probabilities that end on exactly 1, so that padding is never drawn."""
    sums = probs.cumsum(-1)
    return (sums < sums[..., -1:]) * sums + (sums >= sums[..., -1:])


def start_distribution(start: Any, num_states: int) -> tuple[np.ndarray, Table]:
    """The states in which an episode may start, and their cumulative probabilities."""
    if np.ndim(start) == 0:
        return np.array([check_count("start", start, 0, num_states - 1)], np.int32), np.ones(1)
    if np.shape(start) != (num_states,):
        raise InputError(f"start must be a state or {num_states} probabilities, not shape {np.shape(start)}")
    probs = check_probabilities("start", start)
    states = np.flatnonzero(probs) if isinstance(probs, np.ndarray) else np.arange(num_states)
    return states.astype(np.int32), _accumulate(probs[states])
