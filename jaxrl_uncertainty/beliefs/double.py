"""Two tables of action values, each of which judges the other's choice."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..backend.batching import read, write
from ..backend.keys import subkeys, uniform
from ..backups import Evidence
from ..core import Gaussian, Observation, Transition
from .scalar import TemporalDifference, move


class DoubleState(NamedTuple):
    q_tables: Float[Array, "state action table"]
    table_visits: Int[Array, "state action table"]
    updates: Int[Array, ""]


class DoubleBelief(TemporalDifference):
    """Double Q-learning (van Hasselt 2010): one table chooses the next action, and the other values it."""

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "updates")

    def init(self, key: PRNGKeyArray) -> DoubleState:
        tables = jnp.stack([self.initial_table()] * 2, -1)
        return DoubleState(tables, jnp.zeros(tables.shape, jnp.int32), jnp.int32(0))

    def update(self, key: PRNGKeyArray, state: DoubleState, transition: Transition) -> DoubleState:
        coin_key, tie_key, rounding_key = subkeys(key, 3)
        own = (uniform(coin_key) < 0.5).astype(jnp.int32)
        entry, successor = (transition.observation, transition.action, own), transition.next_observation
        visits, updates = read(state.table_visits, *entry) + 1, state.updates + 1
        first, second = read(state.q_tables, successor).T
        values = jnp.where(own, second, first)
        evidence = Evidence(values, updates=updates, available=self.spaces.available_in(successor))
        mixture = self.backup.mixture(tie_key, values, evidence)
        judged = (mixture.weights * read(state.q_tables, successor, mixture.actions, 1 - own)).sum()
        target = self.target(transition, judged + mixture.shift)
        new = move(rounding_key, read(state.q_tables, *entry), target, self.learning_rate(visits))
        return DoubleState(
            write(state.q_tables, *entry, value=new), write(state.table_visits, *entry, value=visits), updates
        )

    def predict(self, state: DoubleState, observation: Observation) -> Gaussian:
        mean = read(state.q_tables, observation).mean(1)
        return Gaussian(mean, jnp.zeros_like(mean))

    def disagreement(self, state: DoubleState, observation: Observation) -> Float[Array, " action"]:
        """The standard deviation of the two tables, which is too rough to serve as a spread."""
        first, second = read(state.q_tables, observation).T
        return jnp.abs(first - second) / 2

    def visits(self, state: DoubleState, observation: Observation) -> Int[Array, ""]:
        return read(state.table_visits, observation).sum()

    def offers(self) -> set[str]:
        return super().offers() - {"spread"} | {"disagreement"}
