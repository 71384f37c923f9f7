"""What a learner believed just before each choice."""

import warnings
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float

from ..agents import BeliefAgent
from ..core import Transition
from .logs import Log
from .roles import MANY_ACTIONS
from .sheets import letters

MAX_WIDE_CELLS = 8_000_000  # rows x actions, for a set of columns for each action
QUANTITIES = ("mean", "std", "vpi", "probability")


class Seen(NamedTuple):
    quantities: Float[Array, "quantity #slot"]
    next_value: Float[Array, ""]


class Observer(eqx.Module):
    """The QUANTITIES of every slot, or of the chosen one. Only available actions are rivals."""

    every_slot: bool = eqx.field(static=True)

    def __call__(
        self, agent: BeliefAgent, state: Any, transition: Transition, available: Bool[Array, " slot"] | None
    ) -> Seen:
        observation = transition.observation
        values = agent.belief.predict(state, observation)
        offered = values.among(agent.spaces.available_in(observation) if available is None else available)
        spread = jnp.stack([values.std, offered.vpi()])
        if "spread" not in agent.belief.offers():  # a zero would claim certainty
            spread = jnp.full_like(spread, jnp.nan)
        seen = jnp.stack([values.mean, *spread, jnp.exp(agent.log_probs(state, observation, available))])
        ahead = agent.action_values(state, transition.next_observation).mean.max()
        return Seen(
            seen if self.every_slot else seen[:, transition.action, None],
            jnp.where(transition.terminated, 0, ahead),
        )


class Trials:
    """Gathers what the observer sees, in any order, into a table."""

    def __init__(self, log: Log) -> None:
        self.log, rows = log, len(log.run)
        self.observer = Observer(len(log.actions) <= min(MANY_ACTIONS, MAX_WIDE_CELLS / rows))
        if not self.observer.every_slot:
            warnings.warn(
                f"the trials show only the chosen action, since columns for every action need at most "
                f"{MANY_ACTIONS} actions and {MAX_WIDE_CELLS:,} rows x actions",
                stacklevel=3,
            )
        slots = len(log.actions) if self.observer.every_slot else 1
        dtype = jnp.result_type(float)
        self.seen = np.empty((rows, len(QUANTITIES), slots), dtype), np.empty(rows, dtype)

    def add(self, rows: np.ndarray, seen: Any) -> None:
        for table, part in zip(self.seen, seen, strict=True):
            table[rows] = part

    def table(self, discount: Any) -> pd.DataFrame:
        """One row for each of the log's, in its order. A missed trial's numbers are blank."""
        log, (seen, next_value) = self.log, self.seen
        columns = dict(
            zip(QUANTITIES, seen[np.arange(len(seen)), :, log.slot % seen.shape[2]].T, strict=True)
        )
        columns["prediction_error"] = log.reward + discount * next_value - columns["mean"]
        for slot, name in enumerate(log.actions if self.observer.every_slot else []):
            values = np.where(log.menu[log.state, slot] >= 0, seen[:, :, slot].T, np.nan)
            columns |= {f"{quantity}_{name}": x for quantity, x in zip(QUANTITIES, values, strict=True)}
        labels = log.label(log.run, log.state, log.action).filter(["state", "action"])
        table = labels.assign(reward=log.reward, **columns).set_axis(log.position)
        table = table.reindex(range(len(log.table))).set_axis(log.table.index)
        if len(log.position) < len(table):
            table = table.astype({name: "Int64" for name in labels if labels[name].dtype.kind == "i"})
            table.insert(len(labels.columns) + 1, "missed", table["reward"].isna().to_numpy())
        table.insert(0, "trial", log.trial)
        if "subject" in log.roles:
            table.insert(0, "subject", log.given_subjects)
        return _with_other_columns(table, log)


def _with_other_columns(table: pd.DataFrame, log: Log) -> pd.DataFrame:
    """The user's trial numbers take the place of ours. Any other column whose name is taken gets a suffix."""
    shown = {name for role, names in log.roles.items() for name in names if letters(name) == letters(role)}
    shown -= {*log.roles.get("reset", []), *log.roles.get("available", [])}
    others = log.table.loc[:, [name not in shown and name != "" for name in log.table]]
    if list(others).count("trial") == 1:
        table, others = table.assign(trial=others["trial"].array), others.drop(columns="trial")
    others = others.rename(columns=lambda name: f"{name}_logged" if name in table else name)
    return pd.concat([table, others], axis=1)
