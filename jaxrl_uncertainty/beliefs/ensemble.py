"""EQL's belief as particles (Fox 2019, section 4.3), and UQL's (Liang et al. 2021)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import materialise, read, write
from ..backend.keys import normal, subkeys, uniform
from ..backups import Evidence
from ..core import Discrete, Observation, Transition
from .scalar import TemporalDifference, move


class EnsembleState(NamedTuple):
    members: Float[Array, "state action member"]
    visits: Int[Array, "state action"]
    updates: Int[Array, ""]


class EnsembleBelief(TemporalDifference):
    """Tables that start apart, and that each bootstrap from their own values at a shared temperature.

    Members that all learned from every transition would collapse into one. With `bootstrap`, each
    transition goes to a random half of them, at twice the learning rate. Without, a pair's transitions
    are dealt to the members in turn, so that each has experience of its own, as in the paper.
    """

    initial_std: Float[ArrayLike, ""]
    num_members: int = eqx.field(static=True)
    bootstrap: bool = eqx.field(static=True)

    def __check_init__(self) -> None:
        self.backup.check(self.spaces, "std", "members", "updates")

    def init(self, key: PRNGKeyArray) -> EnsembleState:
        noise = normal(key, (*self.spaces, self.num_members))
        members = self.initial_table()[..., None] + noise * self.initial_std
        return EnsembleState(members, jnp.zeros(self.spaces, jnp.int32), jnp.int32(0))

    def update(self, key: PRNGKeyArray, state: EnsembleState, transition: Transition) -> EnsembleState:
        share_key, rounding_key = subkeys(key, 2)
        pair, updates = (transition.observation, transition.action), state.updates + 1
        ahead = read(state.members, transition.next_observation)
        evidence = self.evidence(ahead, transition.next_observation, updates)
        visits = read(state.visits, *pair)
        if self.bootstrap:
            entry: tuple = pair
            next_value = jax.vmap(self.backup.value, (1, None))(ahead, evidence)
            is_chosen = uniform(share_key, (self.num_members,)) < 0.5
            rate = is_chosen * materialise(jnp.minimum(2 * self.learning_rate(visits + 1), 1))
        else:
            rounds, member = jnp.divmod(visits, self.num_members)
            entry, rate = (*pair, member), self.learning_rate(rounds + 1)
            next_value = self.backup.value(ahead[:, member], evidence)
        new = move(rounding_key, read(state.members, *entry), self.target(transition, next_value), rate)
        return EnsembleState(
            write(state.members, *entry, value=new), write(state.visits, *pair, value=visits + 1), updates
        )

    def evidence(
        self, members: Float[Array, "action member"], successor: Observation, updates: Array
    ) -> Evidence:
        """What sets the temperature at `successor`. An experiment may override it with an oracle."""
        return Evidence.of_ensemble(members, updates, self.spaces.available_in(successor))

    def predict(self, state: EnsembleState, observation: Observation) -> Discrete:
        members = read(state.members, observation)
        return Discrete(members, jnp.full_like(members, 1 / self.num_members))

    def disagreement(self, state: EnsembleState, observation: Observation) -> Float[Array, " action"]:
        """The standard deviation of the members."""
        return self.predict(state, observation).std

    def offers(self) -> set[str]:
        return super().offers() | {"disagreement"}

    def visits(self, state: EnsembleState, observation: Observation) -> Int[Array, ""]:
        return read(state.visits, observation).sum()
