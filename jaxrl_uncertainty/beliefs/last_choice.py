"""Any belief, with a memory of the last choice in each state."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from ..backend.batching import read, write
from ..core import ActionValues, Belief, Discrete, Observation, Spaces, Transition


class LastChoiceState(NamedTuple):
    learnt: Any
    last_choice: Int[Array, " state"]  # -1 before the first


class WithLastChoice(Belief):
    """Learns as `inner` does, and remembers what a `ChoiceRule` with stickiness needs."""

    inner: Belief

    @property
    def spaces(self) -> Spaces:
        return self.inner.spaces

    @property
    def small_steps(self) -> bool:  # type: ignore[override]
        return self.inner.small_steps

    def init(self, key: PRNGKeyArray) -> LastChoiceState:
        return LastChoiceState(self.inner.init(key), jnp.full(self.spaces.num_states, -1, jnp.int32))

    def update(self, key: PRNGKeyArray, state: LastChoiceState, transition: Transition) -> LastChoiceState:
        last = write(state.last_choice, transition.observation, value=jnp.int32(transition.action))
        return LastChoiceState(self.inner.update(key, state.learnt, transition), last)

    def predict(self, state: LastChoiceState, observation: Observation) -> ActionValues:
        return self.inner.predict(state.learnt, observation)

    def returns(self, state: LastChoiceState, observation: Observation) -> Discrete | None:
        return self.inner.returns(state.learnt, observation)

    def visits(self, state: LastChoiceState, observation: Observation) -> Int[Array, ""] | None:
        return self.inner.visits(state.learnt, observation)

    def last_choice(self, state: LastChoiceState, observation: Observation) -> Int[Array, ""]:
        return read(state.last_choice, observation)

    def offers(self) -> set[str]:
        return self.inner.offers() | {"last_choice"}
