"""A world that switches or drifts from one MDP to the next."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ..backend.batching import read
from ..core import Action, Environment, Feedback, InputError, Observation, Spaces, Spec
from ..core.errors import check_count, check_flag
from ..core.tracing import is_traced
from .arrays import MAX_TABLE_ENTRIES
from .tabular import Position, TabularMDP

DRIFT_STAGES = 100  # at most, from one MDP to the next. Each is solved exactly.
MAX_PERIOD = 2**31 - 1
TABLES = ("probability", "next_state", "reward_mean", "reward_std", "terminated")

Outcomes = dict[str, np.ndarray]  # TABLES, each of shape [state, action, outcome]


class StagePosition(NamedTuple):
    state: Int[Array, ""]  # of `ChangingMDP.stages`
    elapsed: Int[Array, ""]  # in this episode
    remaining: Int[Array, ""]  # of this stage


class ChangingMDP(Environment):
    """MDPs that take turns. `changing_mdp` builds one.

    Attributes:
        stages: All of them side by side, as one MDP whose state is stage * num_states + state. None of its
            outcomes leaves a stage, so its solution holds each stage's own optimal values.
        durations: The steps that each stage lasts.
    """

    stages: TabularMDP
    durations: Int[np.ndarray | Array, " stage"]
    spaces: Spaces = eqx.field(static=True)
    spec: Spec = eqx.field(static=True)
    name: str = eqx.field(static=True)

    def reset(self, key: PRNGKeyArray) -> tuple[StagePosition, Observation]:
        return self.restart(key, StagePosition(jnp.int32(0), jnp.int32(0), jnp.asarray(self.durations)[0]))

    def restart(self, key: PRNGKeyArray, state: StagePosition) -> tuple[StagePosition, Observation]:
        size = self.spaces.num_states
        position, observation = self.stages.reset(key)
        stage, observation = state.state // size, observation % size
        return StagePosition(stage * size + observation, position.elapsed, state.remaining), observation

    def step(self, key: PRNGKeyArray, state: StagePosition, action: Action) -> tuple[StagePosition, Feedback]:
        size = self.spaces.num_states
        position, feedback = self.stages.step(key, Position(state.state, state.elapsed), action)
        is_over, observation = state.remaining == 1, position.state % size
        stage = (state.state // size + is_over) % len(self.durations)
        remaining = jnp.where(is_over, read(self.durations, stage), state.remaining - 1)
        after = StagePosition(stage * size + observation, position.elapsed, remaining)
        return after, feedback._replace(observation=observation)

    def at(self, step: int) -> TabularMDP:
        """The MDP in force after this many steps of a run."""
        ends, size = np.cumsum(self.durations, dtype=np.int64), self.spaces.num_states
        first = size * np.searchsorted(ends, check_count("step", step, low=0) % ends[-1], "right")
        rows = {name: getattr(self.stages, name)[first : first + size] for name in TABLES}
        start = self.stages.start.reshape(-1, size).sum(0)
        return _like(self.stages, rows | {"next_state": rows["next_state"] % size}, start, self.name)


def changing_mdp(
    mdps: Sequence[TabularMDP], period: int | Sequence[int], drift: bool = False, name: str = "changing-mdp"
) -> ChangingMDP:
    """Each MDP in turn, and then the first again. Agents are not told of a change.

    Regret is against the optimal values of the MDP in force, as if it would last. So are errors and coverage.
    Every seed meets the same schedule, and all stages together must fit the limit on one MDP's size.
    `same_stream`, uniform sampling and meta-priors need a fixed MDP.

    Args:
        mdps: With the same states, available actions, discount, start and time limit.
        period: The steps that each lasts, across episodes: one number, or one for each. For a random walk,
            give an MDP for each step and a period of 1.
        drift: Move towards the next MDP throughout each period, in up to 100 equal stages, instead of
            switching at its end. Probabilities move in a straight line, and so do the rewards of the
            outcomes that both MDPs list in the same place.
        name: For results and plots.

    Returns:
        The environment. Its `at(step)` gives the MDP in force.

    >>> from jaxrl_uncertainty import solve, tabular_mdp
    >>> arms = [tabular_mdp(np.ones((1, 2, 1)), [pay], terminal=[0]) for pay in ([1, 0], [0, 1])]
    >>> solve(changing_mdp(arms, period=100, drift=True).at(25)).q_values
    array([[0.75, 0.25]])
    """
    first = _check_alike(mdps)
    periods = _check_periods(period, len(mdps))
    counts = [min(steps, DRIFT_STAGES) if check_flag("drift", drift) else 1 for steps in periods]
    width = max(mdp.next_state.shape[-1] for mdp in mdps)
    if sum(counts) * np.prod(first.spaces, dtype=float) * width * (1 + drift) > MAX_TABLE_ENTRIES:
        raise InputError(
            f"{sum(counts):,} stages of this MDP exceed the limit of {MAX_TABLE_ENTRIES:,} entries"
        )

    tables = [_padded(mdp, width) for mdp in mdps]
    stages, durations = [], []
    for now, then, steps, count in zip(tables, [*tables[1:], tables[0]], periods, counts, strict=True):
        begins = np.arange(count) * steps // count
        stages += [_between(now, then, begin / steps) for begin in begins] if drift else [now]
        durations += np.diff(begins, append=steps).tolist()
    rows = {table: np.concatenate([stage[table] for stage in stages]) for table in TABLES}
    size = first.spaces.num_states
    rows["next_state"] += np.arange(len(stages) * size, dtype=np.int32)[:, None, None] // size * size
    joined = _like(first, rows, np.tile(first.start, len(stages)) / len(stages), name)
    # An episode that spans a change may outlast the horizon of either MDP, unless that is one step.
    horizon = 1 if all(mdp.horizon == 1 for mdp in mdps) else None
    spec = dataclasses.replace(joined.spec, spaces=first.spaces, horizon=horizon)
    return ChangingMDP(joined, np.array(durations, np.int32), first.spaces, spec, str(name))


def _check_alike(mdps: Any) -> TabularMDP:
    """The first of them."""
    is_list = isinstance(mdps, Sequence) and len(mdps) > 0 and not is_traced(mdps)
    if not (is_list and all(isinstance(mdp, TabularMDP) and mdp.next_state.ndim == 3 for mdp in mdps)):
        raise InputError("mdps must be a list of single tabular MDPs, built outside jit")
    shared = {
        "available": "states or available actions",
        "discount": "discount",
        "start": "start",
        "time_limit": "time limit",
    }
    for index, mdp in enumerate(mdps):
        for field, words in shared.items():
            if not np.array_equal(getattr(mdp, field), getattr(mdps[0], field)):
                raise InputError(f"mdps[{index}] differs from mdps[0] in its {words}, which cannot change")
    return mdps[0]


def _check_periods(period: Any, count: int) -> list[int]:
    periods = np.ravel(period).tolist() * (count if np.ndim(period) == 0 else 1)
    if len(periods) != count:
        raise InputError(f"period must be one number, or one for each of the {count} MDPs")
    return [check_count("period", steps, high=MAX_PERIOD) for steps in periods]


def _padded(mdp: TabularMDP, width: int) -> Outcomes:
    margins = [(0, 0), (0, 0), (0, width - mdp.next_state.shape[-1])]
    return {name: np.pad(getattr(mdp, name), margins) for name in TABLES}


def _between(now: Outcomes, then: Outcomes, share: float) -> Outcomes:
    """Both lists of outcomes, with the second drawn this `share` of the time."""
    is_shared = (now["next_state"] == then["next_state"]) & (now["terminated"] == then["terminated"])
    for side in (now, then):
        is_shared &= (side["probability"] > 0) & np.isfinite(side["reward_mean"])
    rewards = {}
    for name in ("reward_mean", "reward_std"):
        old, new = (np.where(is_shared, side[name], 0) for side in (now, then))
        rewards[name] = old + share * (new - old)
    halves = [
        side
        | {name: np.where(is_shared, moved, side[name]) for name, moved in rewards.items()}
        | {"probability": weight * side["probability"]}
        for side, weight in ((now, 1 - share), (then, share))
    ]
    return {name: np.concatenate([half[name] for half in halves], -1) for name in TABLES}


def _like(mdp: TabularMDP, rows: Outcomes, start: np.ndarray, name: str) -> TabularMDP:
    """An MDP with the discount and time limit of `mdp`."""
    limit = None if mdp.time_limit is None else int(mdp.time_limit)
    tables: dict[str, Any] = rows
    return TabularMDP(**tables, discount=mdp.discount, start=start, time_limit=limit, name=name)
