"""A finite MDP as data, so that samples of it batch like seeds."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..backend.batching import read
from ..backend.keys import normal, subkeys
from ..core import Action, Environment, Feedback, InputError, Observation, Spaces, Spec
from ..core.errors import check_count, check_number, check_numbers, check_probabilities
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
    """

    cumulative: Float[Table, "state action outcome"]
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
            if isinstance(values, jax.core.Tracer):
                return jnp.broadcast_to(values, shape).astype(dtype or values.dtype)
            return np.broadcast_to(values, shape).astype(dtype or np.float64)

        self.cumulative = _accumulate(check_probabilities("probability", table(probability)))
        self.next_state = table(check_numbers("next_state", next_state, 0, shape[0] - 1), np.int32)
        self.reward_mean = table(check_numbers("reward_mean", reward_mean))
        self.reward_std = table(check_numbers("reward_std", reward_std, low=0))
        self.terminated = table(terminated, bool)
        self.start_states, self.start_cumulative = _start_distribution(start, shape[0])
        self.discount = check_number("discount", discount, 0, 1)
        self.time_limit = None
        if time_limit is not None:
            self.time_limit = np.array(check_count("time_limit", time_limit, high=2**31 - 1), np.int32)
        self.horizon = None if horizon is None else check_count("horizon", horizon)
        self.name = str(name)

    @property
    def spaces(self) -> Spaces:
        return Spaces(*self.next_state.shape[-3:-1])

    @property
    def probability(self) -> Float[np.ndarray, "state action outcome"]:
        return np.diff(np.asarray(self.cumulative, np.float64), prepend=0)

    @property
    def start(self) -> Float[np.ndarray, " state"]:
        """The probability of starting in each state."""
        probs = np.diff(np.asarray(self.start_cumulative, np.float64), prepend=0)
        return np.bincount(self.start_states, probs, minlength=len(self.next_state))

    @property
    def spec(self) -> Spec:
        possible, ends = self.probability > 0, np.asarray(self.terminated)
        mean, std = np.asarray(self.reward_mean), np.asarray(self.reward_std)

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


def _accumulate(probs: Table) -> Table:
    """Cumulative probabilities that end on exactly 1, so that padding is never drawn."""
    sums = probs.cumsum(-1)
    return (sums < sums[..., -1:]) * sums + (sums >= sums[..., -1:])


def _start_distribution(start: Any, num_states: int) -> tuple[np.ndarray, Table]:
    if np.ndim(start) == 0:
        return np.array([check_count("start", start, 0, num_states - 1)], np.int32), np.ones(1)
    if np.shape(start) != (num_states,):
        raise InputError(f"start must be a state or {num_states} probabilities, not shape {np.shape(start)}")
    probs = check_probabilities("start", start)
    states = np.flatnonzero(probs) if isinstance(probs, np.ndarray) else np.arange(num_states)
    return states.astype(np.int32), _accumulate(probs[states])
